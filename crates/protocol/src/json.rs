//! Small helpers for JSON and text.

use std::io;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::decimal::Decimal;
use crate::lexer::Outline;
use crate::limits;

/// Writes one of Baton's own types. That cannot fail, because all of their map keys are strings.
///
/// A long text is measured first. A buffer that grew by doubling would take up to three times its size.
pub fn text(value: &impl Serialize) -> String {
    const SHORT_BYTES: usize = 256 * 1024;
    let mut sink = Sink { bytes: Vec::with_capacity(128), room: SHORT_BYTES, length: 0 };
    serde_json::to_writer(&mut sink, value).ok();
    if sink.length > sink.room {
        sink = Sink { bytes: Vec::with_capacity(sink.length), room: sink.length, length: 0 };
        serde_json::to_writer(&mut sink, value).ok();
    }
    String::from_utf8(sink.bytes).unwrap_or_default()
}

/// A sink keeps what is written to it while there is room, and only counts the rest.
struct Sink {
    bytes: Vec<u8>,
    room: usize,
    length: usize,
}

impl io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len();
        if self.length <= self.room {
            self.bytes.extend_from_slice(bytes);
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives the length that the text has within a JSON string.
pub fn escaped_length(text: &str) -> usize {
    let length = |byte| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0C => 2,
        ..b' ' => 6,
        _ => 1,
    };
    text.bytes().map(length).sum()
}

/// Parses JSON that a person wrote. An error names the field.
pub fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    let mut reader = serde_json::Deserializer::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes));
    let value = serde_path_to_error::deserialize(&mut reader).map_err(explain)?;
    reader.end().map_err(|error| error.to_string())?;
    Ok(value)
}

/// The value is read from its text, because only then does an error say what kind of number was expected.
pub fn convert<T: for<'a> Deserialize<'a>>(value: Value) -> Result<T, String> {
    let without_position = |problem: String| match problem.rsplit_once(" at line 1 column ") {
        Some((problem, _)) => problem.to_owned(),
        None => problem,
    };
    parse(text(&value).as_bytes()).map_err(without_position)
}

fn explain(error: serde_path_to_error::Error<serde_json::Error>) -> String {
    let message = error.to_string();
    // serde quotes a string of the wrong type, and it may be a secret or megabytes long.
    let unquoted = message
        .split_once("string \"")
        .and_then(|(before, rest)| Some(format!("{before}a string, expected{}", rest.rsplit_once("\", expected")?.1)));
    let message = cut(unquoted.as_deref().unwrap_or(&message), 600).to_owned();
    let plainly =
        |message: String, (rust, plain)| message.replace(&format!("expected {rust}"), &format!("expected {plain}"));
    let whole = ["u32", "u64", "usize"].map(|rust| (rust, "a whole number, 0 or more"));
    whole.into_iter().chain([("f64", "a number"), ("a sequence", "a list")]).fold(message, plainly)
}

pub fn too_deep(value: &Value) -> bool {
    fn deeper_than(value: &Value, levels: usize) -> bool {
        let overflows = |child| levels == 0 || deeper_than(child, levels - 1);
        match value {
            Value::Array(items) => items.iter().any(overflows),
            Value::Object(fields) => fields.values().any(overflows),
            _ => false,
        }
    }
    deeper_than(value, limits::JSON_DEPTH)
}

/// A schema's bounds cannot be checked on such a number.
fn has_infinite_number(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_none(),
        Value::Array(items) => items.iter().any(has_infinite_number),
        Value::Object(fields) => fields.values().any(has_infinite_number),
        _ => false,
    }
}

/// Parses JSON from a model or a tool, and refuses it if it is too deep to store or too large for a tree.
pub fn foreign(text: &str) -> Result<Value, String> {
    Outline::of(text.as_bytes()).ensure_fits_a_tree()?;
    match serde_json::from_str(text) {
        Ok(value) if has_infinite_number(&value) => Err("number out of range".to_owned()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

pub fn foreign_or_string(text: &str) -> Value {
    foreign(text).unwrap_or_else(|_| text.into())
}

/// Gives a string as it is, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Gives at most `bytes` of `text`, ending on a whole character.
pub fn cut(text: &str, bytes: usize) -> &str {
    text.get(..text.floor_char_boundary(bytes)).unwrap_or_default()
}

/// Gives the string at a JSON pointer, or an empty string if there is none.
pub fn string_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// Gives the array at a JSON pointer, or an empty slice if there is none.
pub fn array_at<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default()
}

/// Gives the name that an enum has on the wire, so that the name is written only once.
pub fn wire_name(value: impl Serialize) -> String {
    plain(&serde_json::to_value(value).unwrap_or_default())
}

/// Lets serde leave out a field that holds its default.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Gives equal values the same text: keys come in order, 1.0 is 1, and the fields in `ignored` are left out.
pub fn canonical(value: &Value, ignored: &[String]) -> Value {
    match value {
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().filter(|(name, _)| !ignored.contains(name)).collect();
            fields.sort_by_key(|(name, _)| *name);
            fields.into_iter().map(|(name, value)| (name.clone(), canonical(value, ignored))).collect()
        }
        Value::Array(items) => items.iter().map(|item| canonical(item, ignored)).collect(),
        Value::Number(number) => {
            let plain = Decimal::parse(number.as_str()).and_then(|decimal| decimal.to_string().parse().ok());
            plain.map_or_else(|| value.clone(), Value::Number)
        }
        other => other.clone(),
    }
}
