//! Numbers the parts of a schema that a value may or may not fit, so that the validator can be asked about each.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::subschemas::edit_each;

/// A branch carries its number, because the validator reads a rewritten copy of the schema.
const NUMBER: &str = "baton:branch";

pub fn numbered(mut schema: Value) -> Value {
    let mut count = 0_u64;
    edit_each(&mut schema, &mut |keywords| {
        let branches = keywords.iter_mut().flat_map(|(keyword, inner)| match (keyword.as_str(), inner) {
            ("anyOf" | "oneOf", Value::Array(branches)) => branches.as_mut_slice(),
            ("if", condition) => std::slice::from_mut(condition),
            _ => &mut [],
        });
        for branch in branches.filter_map(Value::as_object_mut) {
            count += 1;
            branch.insert(NUMBER.to_owned(), count.into());
        }
    });
    schema
}

pub fn number_of(branch: &Value) -> Option<u64> {
    branch.get(NUMBER)?.as_u64()
}

/// Gives each branch's number and address, where `address` is that of `schema` and ends in a JSON pointer.
pub fn addresses(schema: &Value, address: &str) -> Vec<(u64, String)> {
    let within = |key: &str, inner| {
        let key = key.replace('~', "~0").replace('/', "~1");
        addresses(inner, &format!("{address}/{}", utf8_percent_encode(&key, NON_ALPHANUMERIC)))
    };
    let mut found: Vec<_> = match schema {
        Value::Object(fields) => fields.iter().flat_map(|(key, inner)| within(key, inner)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, inner)| within(&at.to_string(), inner)).collect()
        }
        _ => Vec::new(),
    };
    found.extend(number_of(schema).map(|number| (number, address.to_owned())));
    found
}
