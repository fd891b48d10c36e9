//! JSON writes an emoji as two escapes, such as `\ud83d\ude00`. Programs that count in UTF-16 cut strings between
//! the two, and a parser then refuses the whole text because of the half that is left.

use std::ops::Range;

const ESCAPE_BYTES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Half {
    First,
    Second,
}

fn half_at(json: &[u8], at: usize) -> Option<Half> {
    match json.get(at..at + ESCAPE_BYTES)? {
        [b'\\', b'u', b'd' | b'D', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit) => {
            match digits.first()?.to_ascii_lowercase() {
                b'8'..=b'9' | b'a'..=b'b' => Some(Half::First),
                b'c'..=b'f' => Some(Half::Second),
                _ => None,
            }
        }
        _ => None,
    }
}

/// Finds the first escape, at or after `from`, that is half of a pair and lacks its other half.
pub fn next_lone_half(json: &[u8], mut from: usize) -> Option<(Range<usize>, Half)> {
    loop {
        let at = from + memchr::memchr(b'\\', json.get(from..)?)?;
        from = match (half_at(json, at), half_at(json, at + ESCAPE_BYTES)) {
            (Some(Half::First), Some(Half::Second)) => at + 2 * ESCAPE_BYTES,
            (Some(half), _) => return Some((at..at + ESCAPE_BYTES, half)),
            // The character after a backslash may be another one, which begins no escape.
            (None, _) => at + 2,
        };
    }
}

/// Puts U+FFFD in place of each lone half, as a browser does when it encodes such a string.
pub fn replace_lone_halves(json: &mut [u8]) {
    let mut from = 0;
    while let Some((escape, _)) = next_lone_half(json, from) {
        from = escape.end;
        json.iter_mut().skip(escape.start).zip(br"\ufffd").for_each(|(byte, new)| *byte = *new);
    }
}
