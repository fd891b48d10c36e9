//! Bounds the validator's work before it begins, since it cannot be stopped once it has.
//!
//! It tries every branch of a union on the whole of a value. Under a recursive schema with three branches, each level of
//! nesting then triples its work, and the errors that it keeps.

use serde_json::Value;

use super::subschemas::{members, referred};

/// A step is one schema applied to one value. Past this many, the errors alone could take tens of megabytes.
const MOST_STEPS_WITH_ERRORS: usize = 20_000;
pub const MOST_STEPS: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effort {
    Small,
    /// The value can be judged, but its faults cannot be listed.
    Large,
    TooLarge,
}

pub fn of(root: &Value, value: &Value) -> Effort {
    let mut count = Count { root, steps: 0 };
    match count.apply(root, value, &[]) {
        None => Effort::TooLarge,
        Some(()) if count.steps > MOST_STEPS_WITH_ERRORS => Effort::Large,
        Some(()) => Effort::Small,
    }
}

/// The count is an upper bound: wherever the validator might skip a schema, it is counted.
struct Count<'a> {
    root: &'a Value,
    steps: usize,
}

impl<'a> Count<'a> {
    /// `applying` has the schemas that led to this one without entering the value. The validator stops at a cycle too.
    fn apply(&mut self, schema: &'a Value, value: &Value, applying: &[&'a Value]) -> Option<()> {
        self.steps = Some(self.steps + 1).filter(|steps| *steps <= MOST_STEPS)?;
        if !schema.is_object() || applying.iter().any(|outer| std::ptr::eq(*outer, schema)) {
            return Some(());
        }
        let applying = [applying, &[schema]].concat();
        self.in_place(schema).try_for_each(|inner| self.apply(inner, value, &applying))?;
        match value {
            Value::Object(fields) => fields.iter().try_for_each(|(name, field)| {
                of_field(schema, name).try_for_each(|inner| self.apply(inner, field, &[]))
            }),
            Value::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
                of_item(schema, index).try_for_each(|inner| self.apply(inner, item, &[]))
            }),
            _ => Some(()),
        }
    }

    fn in_place(&self, schema: &'a Value) -> impl Iterator<Item = &'a Value> + use<'a> {
        // A reference that only the validator can follow is taken to lead back to the root.
        let has_reference = ["$ref", "$dynamicRef", "$recursiveRef"].iter().any(|name| schema.get(name).is_some());
        let target = has_reference.then(|| referred(self.root, schema).unwrap_or(self.root));
        let branches =
            ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|name| schema.get(name)?.as_array()).flatten();
        let dependent = members(schema, "dependentSchemas").chain(members(schema, "dependencies"));
        let single = named(schema, &["not", "if", "then", "else"]);
        target.into_iter().chain(branches).chain(single).chain(dependent.map(|(_, inner)| inner))
    }
}

fn named<'a>(schema: &'a Value, keywords: &'static [&str]) -> impl Iterator<Item = &'a Value> + use<'a> {
    keywords.iter().filter_map(|keyword| schema.get(keyword))
}

fn of_field<'a>(schema: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let declared = schema.get("properties").and_then(|properties| properties.get(name));
    let for_others =
        named(schema, &["additionalProperties", "unevaluatedProperties"]).filter(move |_| declared.is_none());
    let by_pattern = members(schema, "patternProperties").map(|(_, inner)| inner);
    declared.into_iter().chain(for_others).chain(by_pattern).chain(schema.get("propertyNames"))
}

fn of_item(schema: &Value, index: usize) -> impl Iterator<Item = &Value> {
    let by_place = ["prefixItems", "items"].into_iter().filter_map(move |tuple| schema.get(tuple)?.get(index));
    by_place.chain(named(schema, &["items", "additionalItems", "unevaluatedItems", "contains"]))
}
