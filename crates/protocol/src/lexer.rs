//! Finds the structure of JSON text without building anything from it. A tree of values can take a hundred times the
//! memory of its text, so limits are checked with this first. It does not validate: serde does that afterwards.

use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    /// This is a bracket or a brace.
    Open,
    Close,
    Comma,
    Colon,
    Space,
    /// This is a number, `true`, `false` or `null`.
    Scalar,
    /// This is a string with its quotes, or as much of one as the piece holds.
    String,
    /// This is more of the string with which the last piece ended.
    RestOfString,
}

/// A lexer can be given its text in pieces, which may end anywhere.
#[derive(Default)]
pub struct Lexer(Place);

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    BetweenTokens,
    InString,
    AfterBackslash,
}

impl Lexer {
    /// Takes the next token from the front of `rest`.
    pub fn next<'a>(&mut self, rest: &mut &'a [u8]) -> Option<(Token, &'a [u8])> {
        let run_of = |belongs: fn(&u8) -> bool| rest.iter().position(|byte| !belongs(byte)).unwrap_or(rest.len());
        let (token, length) = match (self.0, rest.first()?) {
            (Place::InString, _) => (Token::RestOfString, self.end_of_string(rest, 0)),
            (Place::AfterBackslash, _) => (Token::RestOfString, self.end_of_string(rest, 1)),
            (_, b'"') => (Token::String, self.end_of_string(rest, 1)),
            (_, b'[' | b'{') => (Token::Open, 1),
            (_, b']' | b'}') => (Token::Close, 1),
            (_, b',') => (Token::Comma, 1),
            (_, b':') => (Token::Colon, 1),
            (_, byte) if byte.is_ascii_whitespace() => (Token::Space, run_of(u8::is_ascii_whitespace)),
            _ => (Token::Scalar, run_of(is_of_scalar)),
        };
        Some((token, rest.split_off(..length)?))
    }

    fn end_of_string(&mut self, piece: &[u8], mut at: usize) -> usize {
        while let Some(found) = piece.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
            if piece.get(at + found) == Some(&b'"') {
                self.0 = Place::BetweenTokens;
                return at + found + 1;
            }
            at += found + 2;
        }
        self.0 = if at > piece.len() { Place::AfterBackslash } else { Place::InString };
        piece.len()
    }
}

fn is_of_scalar(byte: &u8) -> bool {
    !matches!(byte, b'"' | b'[' | b'{' | b']' | b'}' | b',' | b':') && !byte.is_ascii_whitespace()
}

pub fn tokens(mut json: &[u8]) -> impl Iterator<Item = (Token, &[u8])> {
    let mut lexer = Lexer::default();
    std::iter::from_fn(move || lexer.next(&mut json))
}

/// Gives a copy with a few words in place of each long string, or None if there is no such string.
///
/// Serde's error for a string in the wrong place quotes all of it, at up to six times its length. A body that may be
/// large is therefore parsed in this form first, which has the same mistakes.
pub fn abridged(json: &[u8]) -> Option<Vec<u8>> {
    const LONG_BYTES: usize = 16 * 1024;
    let is_long = |(token, text): (Token, &[u8])| token == Token::String && text.len() > LONG_BYTES;
    if json.len() <= LONG_BYTES || !tokens(json).any(is_long) {
        return None;
    }
    let texts = || tokens(json).map(|token| if is_long(token) { br#""(a long text)""#.as_slice() } else { token.1 });
    let mut copy = Vec::with_capacity(texts().map(<[u8]>::len).sum());
    texts().for_each(|text| copy.extend_from_slice(text));
    Some(copy)
}

/// An outline has the measures of a text that decide what parsing it would cost.
#[derive(Debug, Default, PartialEq)]
pub struct Outline<'a> {
    /// This is the most lists and objects that are open at once.
    pub depth: usize,
    /// This is the name of the top-level field in which that depth is reached, with its quotes.
    pub deepest_field: &'a [u8],
    pub values: usize,
    /// This is the length of all strings but those of fields named `url`, which may hold attachments.
    pub text_bytes: usize,
}

impl<'a> Outline<'a> {
    pub fn of(json: &'a [u8]) -> Self {
        let mut outline = Self::default();
        let mut depth = 0_usize;
        let mut last_string: &[u8] = &[];
        let mut top_level_string: &[u8] = &[];
        let mut is_url = false;
        for (token, text) in tokens(json).filter(|(token, _)| *token != Token::Space) {
            match token {
                Token::Open => depth += 1,
                Token::Close => depth = depth.saturating_sub(1),
                // The string before a colon was a field's name, and not a value.
                Token::Colon => outline.values = outline.values.saturating_sub(1),
                Token::String => {
                    last_string = text;
                    if depth == 1 {
                        top_level_string = text;
                    }
                    outline.text_bytes += if is_url { 0 } else { text.len() };
                }
                _ => {}
            }
            outline.values += usize::from(matches!(token, Token::Open | Token::Scalar | Token::String));
            if depth > outline.depth {
                outline.depth = depth;
                outline.deepest_field = top_level_string;
            }
            is_url = token == Token::Colon && last_string == br#""url""#;
        }
        outline
    }

    /// Says why other people's JSON of this outline may not be built into a tree.
    pub fn ensure_fits_a_tree(&self) -> Result<(), String> {
        if self.depth > limits::JSON_DEPTH {
            Err(format!("nested deeper than {} levels", limits::JSON_DEPTH))
        } else if self.values > limits::JSON_VALUES {
            Err(format!("it has more than {} values", limits::JSON_VALUES))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &[u8] = br#"{"a\\": [1.5, "]\"[", {"url" : "data:,"}], "b":null}"#;

    #[test]
    fn measures_only_what_is_outside_strings() {
        assert_eq!(Outline::of(SAMPLE), Outline { depth: 3, deepest_field: br#""a\\""#, values: 7, text_bytes: 19 });
    }

    #[test]
    fn finds_the_same_structure_wherever_the_text_is_split() {
        let is_structure = |token: &Token| matches!(token, Token::Open | Token::Close | Token::Comma | Token::String);
        let whole: Vec<_> = tokens(SAMPLE).map(|(token, _)| token).filter(is_structure).collect();
        for length in 1..SAMPLE.len() {
            let mut lexer = Lexer::default();
            let mut found = Vec::new();
            for mut piece in SAMPLE.chunks(length) {
                found
                    .extend(std::iter::from_fn(|| lexer.next(&mut piece)).map(|(token, _)| token).filter(is_structure));
            }
            assert_eq!(found, whole, "in pieces of {length}");
        }
    }
}
