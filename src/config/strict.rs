//! The rules of OpenAI's strict mode, so that a schema is refused when it loads and not in a user's turn.

use serde_json::Value;

use super::problem::{Problem, ensure};
use baton_protocol::json::{array_at, string_at};

const REFUSED: [&str; 21] = [
    "allOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "dependentRequired",
    "dependentSchemas",
    "patternProperties",
    "uniqueItems",
    "dependencies",
    "propertyNames",
    "minProperties",
    "maxProperties",
    "unevaluatedProperties",
    "contains",
    "minContains",
    "maxContains",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
];
const FORMATS: [&str; 9] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
const MAX_LEVELS: usize = 10;

/// Strict mode's other limits are beyond what fits in a 5 KB variable.
pub fn check(schema: &Value) -> Result<(), Problem> {
    let is_object = string_at(schema, "/type") == "object" && schema.get("anyOf").is_none();
    ensure(is_object, "strict mode needs type = \"object\" at the top level. Wrap the schema in an object")?;
    check_at(schema, "", 0)
}

fn check_at(schema: &Value, path: &str, levels: usize) -> Result<(), Problem> {
    let place = if path.is_empty() { "the top level" } else { path };
    let refuse = |rule: String| Err(format!("at {place}, strict mode {rule}"));
    if let Some(keyword) = REFUSED.iter().find(|keyword| schema.get(keyword).is_some()) {
        return refuse(format!("does not allow `{keyword}`. Remove it, or use `anyOf`"));
    }
    if schema.get("format").is_some() && !FORMATS.contains(&string_at(schema, "/format")) {
        return refuse(format!("allows only these formats: {}", FORMATS.join(", ")));
    }
    if ["type", "anyOf", "$ref", "enum", "const"].iter().all(|keyword| schema.get(keyword).is_none()) {
        return refuse("needs a `type`".to_owned());
    }

    let has_type = |name: &str| string_at(schema, "/type") == name || array_at(schema, "/type").contains(&name.into());
    let members = |keyword: &str| schema.get(keyword).and_then(Value::as_object).into_iter().flatten();
    if has_type("array") && schema.get("items").is_none() {
        return refuse("needs `items` for an array".to_owned());
    }
    if has_type("object") {
        if levels >= MAX_LEVELS {
            return refuse(format!("allows only {MAX_LEVELS} levels of objects. Flatten the schema"));
        }
        if schema.get("additionalProperties") != Some(&Value::Bool(false)) {
            return refuse("needs additionalProperties = false".to_owned());
        }
        let required = array_at(schema, "/required");
        if let Some((name, _)) = members("properties").find(|(name, _)| !required.contains(&name.as_str().into())) {
            return refuse(format!("needs `{name}` in `required`. To make it optional, add \"null\" to its type"));
        }
    }

    for (keyword, levels) in [("properties", levels + 1), ("$defs", 0), ("definitions", 0)] {
        members(keyword).try_for_each(|(name, child)| check_at(child, &format!("{path}/{keyword}/{name}"), levels))?;
    }
    for (index, child) in array_at(schema, "/anyOf").iter().enumerate() {
        check_at(child, &format!("{path}/anyOf/{index}"), levels)?;
    }
    schema.get("items").map_or(Ok(()), |items| check_at(items, &format!("{path}/items"), levels))
}
