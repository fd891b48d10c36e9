//! Widens the formats that pydantic and zod use more loosely than JSON Schema defines them.
//!
//! A value passes if the validator's own check takes it once it is rewritten in the strict form. Only the check sees
//! that form, and the value is sent as it was written.

use std::error::Error;

use boon::{Compiler, Format, SchemaIndex, Schemas};
use percent_encoding::{AsciiSet, utf8_percent_encode};
use serde_json::{Map, Value, json};

pub const WIDENED: [Format; 5] = [
    Format { name: "time", func: |value| check("time", value, |text| whole_time(text, "hh:mm".len())) },
    Format {
        name: "date-time",
        func: |value| check("date-time", value, |text| whole_time(text, "yyyy-mm-ddThh:mm".len())),
    },
    Format { name: "duration", func: |value| check("duration", value, in_whole_seconds) },
    Format { name: "uri", func: |value| check("uri", value, in_ascii) },
    Format { name: "uri-reference", func: |value| check("uri-reference", value, in_ascii) },
];

thread_local! {
    /// The validator's own checks are private, so they are reached through a schema with a field for each format.
    static STRICT: Option<(Schemas, SchemaIndex)> = compile_strict();
}

fn compile_strict() -> Option<(Schemas, SchemaIndex)> {
    const LOCATION: &str = "baton://formats/";
    let fields: Map<_, _> = WIDENED.iter().map(|it| (it.name.to_owned(), json!({ "format": it.name }))).collect();
    let mut schemas = Schemas::new();
    let mut compiler = Compiler::new();
    compiler.enable_format_assertions();
    compiler.add_resource(LOCATION, json!({ "properties": fields })).ok()?;
    let index = compiler.compile(LOCATION, &mut schemas).ok()?;
    Some((schemas, index))
}

fn check(format: &str, value: &Value, strict_form: fn(&str) -> String) -> Result<(), Box<dyn Error>> {
    let Some(text) = value.as_str() else { return Ok(()) };
    let field = json!({ format: strict_form(text) });
    let is_valid = STRICT.with(|strict| strict.iter().any(|(schemas, index)| schemas.validate(&field, *index).is_ok()));
    if is_valid { Ok(()) } else { Err(format!("write it like {}", example_of(format)).into()) }
}

fn example_of(format: &str) -> &'static str {
    match format {
        "time" => "10:30:00",
        "date-time" => "2027-01-05T10:30:00Z",
        "duration" => "P1DT2H30M",
        _ => "https://example.com/a%20b",
    }
}

/// Adds the seconds and the offset, if they are missing.
fn whole_time(text: &str, end_of_minutes: usize) -> String {
    let (start, rest) = text.split_at_checked(end_of_minutes).unwrap_or((text, ""));
    let seconds = if rest.starts_with(':') { "" } else { ":00" };
    let offset = if rest.contains(['Z', 'z', '+', '-']) { "" } else { "Z" };
    format!("{start}{seconds}{rest}{offset}")
}

/// Drops a minus sign, and a fraction of a second.
fn in_whole_seconds(text: &str) -> String {
    let text = text.strip_prefix('-').unwrap_or(text);
    match text.strip_suffix('S').and_then(|text| text.rsplit_once('.')) {
        Some((whole, fraction)) if fraction.bytes().all(|byte| byte.is_ascii_digit()) => format!("{whole}S"),
        _ => text.to_owned(),
    }
}

fn in_ascii(text: &str) -> String {
    utf8_percent_encode(text, &AsciiSet::EMPTY).to_string()
}
