//! Holds a tool's arguments to what its schema declares.
//!
//! JSON Schema allows any field that it does not mention. But few authors mean to let a model add `role` or `_method`.

use baton_protocol::decimal::Decimal;
use baton_protocol::json::{array_at, cut, string_at};
use serde_json::{Number, Value};

use super::prejudged::ecmascript;
use super::subschemas::{Keywords, members, referred};
use super::validator::Validator;

/// Refuses a field that nothing declares, and writes each integer as plain digits.
pub fn conform(root: &Value, validator: &Validator, arguments: &mut Value) -> Result<(), String> {
    let outside = Place { root, validator, schemas: Vec::new(), path: String::new() };
    outside.enter(vec![root], String::new(), arguments).conform(arguments)
}

/// A place within the arguments has every schema that applies there. A branch that the value does not fit is left
/// out, so that one case of a union cannot carry the fields of another.
struct Place<'a> {
    root: &'a Value,
    validator: &'a Validator,
    schemas: Vec<&'a Value>,
    path: String,
}

impl<'a> Place<'a> {
    fn enter(&self, mut unvisited: Vec<&'a Value>, path: String, value: &Value) -> Self {
        let Self { root, validator, .. } = *self;
        let mut schemas: Vec<&Value> = Vec::new();
        while let Some(schema) = unvisited.pop() {
            if schemas.iter().any(|known| std::ptr::eq(*known, schema)) {
                continue;
            }
            schemas.push(schema);
            unvisited.extend(referred(root, schema));
            unvisited.extend(array_at(schema, "/allOf"));
            let branches = array_at(schema, "/anyOf").iter().chain(array_at(schema, "/oneOf"));
            unvisited.extend(branches.filter(|branch| validator.fits(branch, value)));
            if let Some(condition) = schema.get("if") {
                unvisited.extend(schema.get(if validator.fits(condition, value) { "then" } else { "else" }));
            }
            let dependent = members(schema, "dependentSchemas").chain(members(schema, "dependencies"));
            unvisited.extend(dependent.filter(|(name, _)| value.get(name).is_some()).map(|(_, schema)| schema));
        }
        Self { root, validator, schemas, path }
    }

    fn conform(&self, value: &mut Value) -> Result<(), String> {
        match value {
            _ if self.schemas.is_empty() => {}
            Value::Object(fields) => self.conform_fields(fields)?,
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let schemas = self.schemas.iter().filter_map(|schema| of_item(schema, index)).collect();
                    self.enter(schemas, format!("{}/{index}", self.path), item).conform(item)?;
                }
            }
            Value::Number(number) if self.has_type("integer") && !self.has_type("number") => {
                *number = as_integer(number).ok_or_else(|| format!("at {}, it is not an integer", self.path))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn conform_fields(&self, fields: &mut Keywords) -> Result<(), String> {
        // An inner object that lists no properties is a free-form value, such as a map of labels.
        let is_closed = self.path.is_empty() || self.schemas.iter().any(|schema| schema.get("properties").is_some());
        for (name, field) in fields {
            let schemas: Vec<_> = self.schemas.iter().flat_map(|schema| of_field(schema, name)).collect();
            let is_required = |schema: &&Value| array_at(schema, "/required").iter().any(|it| it == name);
            if is_closed && schemas.is_empty() && !self.schemas.iter().any(is_required) {
                let place = if self.path.is_empty() { "the top level" } else { &self.path };
                return Err(format!("at {}, the schema declares no `{}`", cut(place, 200), cut(name, 100)));
            }
            self.enter(schemas, format!("{}/{name}", self.path), field).conform(field)?;
        }
        Ok(())
    }

    fn has_type(&self, name: &str) -> bool {
        let names = |schema: &&Value| {
            string_at(schema, "/type") == name || array_at(schema, "/type").iter().any(|it| it == name)
        };
        self.schemas.iter().any(names)
    }
}

fn of_field<'a>(schema: &'a Value, name: &str) -> Vec<&'a Value> {
    // The validator alone can read a pattern in Rust's own syntax, so such a one is taken to match.
    let matches = |pattern: &str| ecmascript(pattern).map_or(true, |regex| regex.find(name).is_some());
    let by_pattern = members(schema, "patternProperties").filter(|(pattern, _)| matches(pattern));
    let mut found: Vec<_> = by_pattern.map(|(_, schema)| schema).collect();
    found.extend(schema.get("properties").and_then(|properties| properties.get(name)));
    if found.is_empty() {
        let for_others = schema.get("additionalProperties").or(schema.get("unevaluatedProperties"));
        found.extend(for_others.filter(|schema| **schema != false));
    }
    found
}

fn of_item(schema: &Value, index: usize) -> Option<&Value> {
    match schema.get("items") {
        Some(Value::Array(tuple)) => tuple.get(index).or(schema.get("additionalItems")),
        for_the_rest => array_at(schema, "/prefixItems").get(index).or(for_the_rest),
    }
}

fn as_integer(number: &Number) -> Option<Number> {
    Decimal::parse(number.as_str()).filter(Decimal::is_whole)?.to_string().parse().ok()
}
