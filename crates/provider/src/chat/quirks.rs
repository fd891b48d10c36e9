//! Rewrites the parts of a Chat Completions request for a server's dialect.

use baton_protocol::json;
use serde_json::{Map, Value, json};

use crate::dialect::{Dialect, Quirk};

/// Google documents this value for calls that its own model did not make.
const STAND_IN_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn rename_output_limit(fields: &mut Map<String, Value>, dialect: &Dialect) {
    for quirk in dialect.quirks() {
        if let Quirk::NamesOutputLimit(name) = quirk
            && let Some(limit) = super::OUTPUT_LIMITS.iter().find_map(|old_name| fields.shift_remove(*old_name))
        {
            fields.insert(name.to_owned(), limit);
        }
    }
}

/// Gives the request's `response_format`, and what the instructions must then add.
pub fn response_format(format: Value, dialect: &Dialect) -> (Value, Option<String>) {
    if !dialect.has(Quirk::RefusesJsonSchema) {
        return (json!({ "type": "json_schema", "json_schema": format }), None);
    }
    let rule = format!("Answer with JSON that fits this schema: {}", json::text(&format.get("schema")));
    (json!({ "type": "json_object" }), Some(rule))
}

/// A stored message is parsed only if this is true.
pub fn concern_assistant_messages(dialect: &Dialect) -> bool {
    use Quirk::*;
    dialect
        .quirks()
        .any(|quirk| matches!(quirk, RefusesNullContent | NeedsReasoning | RefusesReasoning | NeedsSignatures))
}

pub fn adapt_assistant_message(mut message: Map<String, Value>, dialect: &Dialect) -> Map<String, Value> {
    if dialect.has(Quirk::RefusesNullContent) && message.get("content").is_some_and(Value::is_null) {
        message.insert("content".to_owned(), "".into());
    }
    if dialect.has(Quirk::NeedsReasoning) {
        message.entry("reasoning_content").or_insert("".into());
    } else if dialect.has(Quirk::RefusesReasoning) {
        message.shift_remove("reasoning_content");
    }
    // Of parallel calls, only the first has a signature.
    if dialect.has(Quirk::NeedsSignatures)
        && let Some(Value::Object(call)) = message.get_mut("tool_calls").and_then(|calls| calls.get_mut(0))
    {
        call.entry("extra_content").or_insert_with(|| json!({ "google": { "thought_signature": STAND_IN_SIGNATURE } }));
    }
    message
}
