//! Finds the schemas within a schema.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

pub type Keywords = Map<String, Value>;

/// These keywords hold values, in which a word such as `pattern` means nothing.
const DATA: [&str; 6] = ["const", "default", "dependentRequired", "enum", "example", "examples"];
/// The keys within these keywords are names that the schema's author chose.
const BY_NAME: [&str; 7] =
    ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties", "schemas"];

/// Edits each schema after those within it, so that what an edit adds is not edited again.
pub fn edit_each(schema: &mut Value, edit: &mut impl FnMut(&mut Keywords)) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(|schema| edit_each(schema, edit)),
        Value::Object(keywords) => {
            for (keyword, inner) in keywords.iter_mut().filter(|(keyword, _)| !DATA.contains(&keyword.as_str())) {
                match inner {
                    Value::Object(named) if BY_NAME.contains(&keyword.as_str()) => {
                        named.values_mut().for_each(|schema| edit_each(schema, edit));
                    }
                    _ => edit_each(inner, edit),
                }
            }
            edit(keywords);
        }
        _ => {}
    }
}

/// Adds a schema that must hold as well. It goes last, so that references into `allOf` stay right.
pub fn require_also(keywords: &mut Keywords, schema: Value) {
    if let Value::Array(all) = keywords.entry("allOf").or_insert(Value::Array(Vec::new())) {
        all.push(schema);
    }
}

/// Gives the schema that the `$ref` of `schema` points to, by a JSON pointer or by an anchor in `$defs`.
pub fn referred<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    let fragment = percent_decode_str(schema.get("$ref")?.as_str()?.strip_prefix('#')?).decode_utf8_lossy();
    let is_anchored = |schema: &&Value| schema.get("$anchor").is_some_and(|anchor| *anchor == *fragment);
    root.pointer(&fragment).or_else(|| root.get("$defs")?.as_object()?.values().find(is_anchored))
}

/// Gives the named schemas within a keyword such as `properties`.
pub fn members<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    schema.get(keyword).and_then(Value::as_object).into_iter().flatten()
}
