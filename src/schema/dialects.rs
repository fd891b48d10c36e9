//! Rewrites what OpenAPI 3.0, draft 4 and schema generators write, so that one validator reads it all.

use serde_json::{Value, json};

use super::subschemas::{Keywords, edit_each, referred, require_also};
use baton_protocol::json::string_at;

/// pydantic writes a recursive model as a lone `$ref`, but providers need `type` and `properties` at the top.
pub fn with_root_in_place(mut schema: Value) -> Value {
    let target = referred(&schema, &schema).and_then(Value::as_object).cloned();
    if let (Some(target), Some(root)) = (target, schema.as_object_mut())
        && !root.contains_key("type")
    {
        root.shift_remove("$ref");
        root.extend(target);
    }
    schema
}

pub fn standard(mut schema: Value) -> Value {
    // These drafts are read as they are, because a `$ref` may point into one of their tuples.
    let has_old_tuples = ["draft-07", "2019-09"].iter().any(|draft| string_at(&schema, "/$schema").contains(draft));
    edit_each(&mut schema, &mut |keywords| {
        if !has_old_tuples {
            keywords.shift_remove("$schema");
            rename_tuple(keywords);
        }
        fold_exclusive(keywords, "minimum", "exclusiveMinimum");
        fold_exclusive(keywords, "maximum", "exclusiveMaximum");
        if keywords.get("nullable") == Some(&Value::Bool(true)) {
            allow_null(keywords);
        }
    });
    schema
}

fn rename_tuple(keywords: &mut Keywords) {
    if keywords.get("items").is_some_and(Value::is_array) {
        for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
            if let Some(value) = keywords.shift_remove(old) {
                keywords.insert(new.to_owned(), value);
            }
        }
    }
}

/// In the older dialects the exclusive keyword is a flag on the other one, and not a bound of its own.
fn fold_exclusive(keywords: &mut Keywords, inclusive: &str, exclusive: &str) {
    let Some(is_exclusive) = keywords.get(exclusive).and_then(Value::as_bool) else { return };
    keywords.shift_remove(exclusive);
    if is_exclusive && let Some(bound) = keywords.shift_remove(inclusive) {
        keywords.insert(exclusive.to_owned(), bound);
    }
}

/// Only the keywords that can refuse a null are moved. The rest stay where a `$ref` may expect them.
fn allow_null(keywords: &mut Keywords) {
    let mut unless_null = Keywords::new();
    for keyword in ["type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not"] {
        unless_null.extend(keywords.shift_remove_entry(keyword));
    }
    require_also(keywords, json!({ "if": { "type": "null" }, "else": unless_null }));
}
