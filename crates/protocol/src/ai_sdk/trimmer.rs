//! Drops the history from a `useChat` request while it arrives. That client posts every earlier message each time,
//! attachments included, and Baton needs only the ids of the nearest ones.

use std::collections::VecDeque;

use crate::error::{Code, Error, Result};
use crate::lexer::{Lexer, Token};
use crate::limits;

/// This many ids are enough to reach past messages that never arrived.
pub const EARLIER_IDS: usize = 16;
/// A longer string is neither the name of a field that matters here, nor an id that a client would make.
const SHORT_STRING_BYTES: usize = 4 * 1024;

/// These are the numbers of lists and objects that are open at each place in the body.
const IN_BODY: usize = 1;
const IN_MESSAGES: usize = 2;
const IN_MESSAGE: usize = 3;

/// For each piece of the body, this is what to do to the bytes that have been kept so far.
pub struct Edit {
    pub cut_to: usize,
    pub append: Vec<u8>,
}

#[derive(Default)]
pub struct Trimmer {
    lexer: Lexer,
    depth: usize,
    /// This is the last string that was not within a message's own fields, with its quotes.
    string: Vec<u8>,
    field: Field,
    kept_bytes: usize,
    /// While `messages` is open, this is where its first message begins among the bytes that are kept.
    start_of_messages: Option<usize>,
    id: Option<Vec<u8>>,
    earlier_ids: VecDeque<Vec<u8>>,
    /// The message that is arriving is past the limit. That does no harm unless it turns out to be the last.
    is_skipping: bool,
}

/// This is the field whose value comes next.
#[derive(Clone, Copy, Default, PartialEq)]
enum Field {
    Messages,
    Id,
    #[default]
    Other,
}

impl Trimmer {
    pub fn feed(&mut self, piece: &[u8]) -> Result<Edit> {
        let mut edit = Edit { cut_to: self.kept_bytes, append: Vec::new() };
        let mut start_of_latest_message = None;
        let mut rest = piece;
        while let Some((token, text)) = self.lexer.next(&mut rest) {
            let end_of_token = piece.len() - rest.len();
            match token {
                Token::Open => self.open(text, self.kept_bytes + end_of_token),
                Token::Comma | Token::Close if self.depth == IN_MESSAGE => self.end_field(token),
                Token::Comma if self.depth == IN_MESSAGES && self.start_of_messages.is_some() => {
                    self.begin_another_message();
                    start_of_latest_message = self.start_of_messages.map(|start| (start, end_of_token));
                }
                Token::Close if self.depth == IN_MESSAGES && self.is_skipping => return Err(too_large()),
                Token::Close => self.close(),
                Token::Colon if self.depth <= IN_MESSAGE => self.begin_field(),
                Token::String | Token::RestOfString if self.depth <= IN_MESSAGE => self.note_string(token, text),
                _ => {}
            }
        }

        if let Some((start_of_messages, start_in_piece)) = start_of_latest_message {
            edit.cut_to = edit.cut_to.min(start_of_messages);
            edit.append.extend(piece.get(..start_of_messages - edit.cut_to).unwrap_or_default());
            for id in &self.earlier_ids {
                edit.append.extend([br#"{"role":"","parts":[],"id":"#, id.as_slice(), b"},"].concat());
            }
            edit.append.extend(piece.get(start_in_piece..).unwrap_or_default());
        } else if !self.is_skipping {
            edit.append.extend(piece);
        }
        if edit.cut_to + edit.append.len() > limits::TURN_BODY_BYTES {
            let start_of_messages = self.start_of_messages.filter(|start| *start <= edit.cut_to);
            edit = Edit { cut_to: start_of_messages.ok_or_else(too_large)?, append: Vec::new() };
            self.is_skipping = true;
        }
        self.kept_bytes = edit.cut_to + edit.append.len();
        Ok(edit)
    }

    fn open(&mut self, bracket: &[u8], kept_bytes: usize) {
        if self.depth == IN_BODY && self.field == Field::Messages && bracket == b"[" {
            self.start_of_messages = Some(kept_bytes);
        }
        self.field = Field::Other;
        self.depth += 1;
    }

    fn close(&mut self) {
        self.depth = self.depth.saturating_sub(1);
        self.start_of_messages.take_if(|_| self.depth < IN_MESSAGES);
    }

    fn note_string(&mut self, token: Token, text: &[u8]) {
        if token == Token::String {
            self.string.clear();
        }
        let room = SHORT_STRING_BYTES.saturating_sub(self.string.len());
        self.string.extend(text.get(..room).unwrap_or(text));
    }

    fn begin_field(&mut self) {
        self.field = match (self.depth, self.string.as_slice()) {
            (IN_BODY, br#""messages""#) => Field::Messages,
            (IN_MESSAGE, br#""id""#) if self.start_of_messages.is_some() => Field::Id,
            _ => Field::Other,
        };
        self.string.clear();
    }

    fn end_field(&mut self, token: Token) {
        // The shortest string that is not empty has one character between its quotes.
        if self.field == Field::Id && (3..SHORT_STRING_BYTES).contains(&self.string.len()) {
            self.id = Some(self.string.clone());
        }
        self.field = Field::Other;
        if token == Token::Close {
            self.close();
        }
    }

    fn begin_another_message(&mut self) {
        self.is_skipping = false;
        self.earlier_ids.extend(self.id.take());
        if self.earlier_ids.len() > EARLIER_IDS {
            self.earlier_ids.pop_front();
        }
    }
}

pub fn too_large() -> Error {
    let [whole, new] = [limits::USE_CHAT_BODY_BYTES, limits::TURN_BODY_BYTES].map(|bytes| bytes >> 20);
    let message = format!("The request is larger than the limit of {whole} MB, or of {new} MB without its history.");
    Code::TooLarge.because(message)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn trimmed(body: &Value, piece_bytes: usize) -> Result<Value> {
        let mut trimmer = Trimmer::default();
        let mut kept = Vec::new();
        for piece in serde_json::to_vec_pretty(body).unwrap().chunks(piece_bytes) {
            let edit = trimmer.feed(piece)?;
            kept.truncate(edit.cut_to);
            kept.extend(edit.append);
        }
        Ok(serde_json::from_slice(&kept).unwrap())
    }

    fn message(id: &str, text: &str) -> Value {
        json!({ "metadata": { "id": "inner" }, "parts": [{ "id": "part", "text": text }], "id": id, "role": "user" })
    }

    fn stub(id: &str) -> Value {
        json!({ "role": "", "parts": [], "id": id })
    }

    #[test]
    fn keeps_the_last_message_and_the_nearest_ids_however_the_body_is_split() {
        let ids: Vec<_> = (0..20).map(|number| format!("m\"{number}")).collect();
        let last = message("last", r#""messages": [1, 2], \"#);
        let body = |earlier: Vec<Value>| {
            let messages = [earlier, vec![last.clone()]].concat();
            json!({ "before": [{ "id": "no" }, { "messages": [1, 2] }], "messages": messages, "id": "chat" })
        };
        let sent = body(ids.iter().map(|id| message(id, "],}")).chain([json!({ "id": 7 }), json!(null)]).collect());
        let expected = body(ids[4..].iter().map(|id| stub(id)).collect());
        for piece_bytes in (1..200).chain([100_000]) {
            assert_eq!(trimmed(&sent, piece_bytes).unwrap(), expected, "in pieces of {piece_bytes}");
        }
    }

    #[test]
    fn a_message_past_the_limit_is_refused_only_if_it_is_the_last() {
        let [large, small] = [message("large", &"x".repeat(limits::TURN_BODY_BYTES + 100_000)), message("small", "")];
        let body = trimmed(&json!({ "messages": [large, small] }), 65_536).unwrap();
        assert_eq!(body, json!({ "messages": [stub("large"), small] }));
        assert_eq!(trimmed(&json!({ "messages": [small, large] }), 65_536).unwrap_err().code, Code::TooLarge);
    }
}
