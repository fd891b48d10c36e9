//! Judges the keywords that the validator cannot: ECMAScript's look-arounds and back-references, and a `multipleOf`
//! such as 0.01, which doubles get wrong.
//!
//! The validator takes no keywords of ours. So each of these is replaced by a list of those parts of the value that
//! break it. The validator still decides where the keyword applies, as it must within `anyOf` or `not`.

use std::collections::BTreeSet;

use baton_protocol::decimal::Decimal;
use boon::ErrorKind;
use regress::Regex;
use serde_json::{Number, Value, json};

use super::subschemas::{Keywords, edit_each, require_also};

const FAULT: &str = "baton:fault";

#[derive(Default)]
struct Parts<'a> {
    /// Property names are among these, because `propertyNames` and `patternProperties` test them.
    texts: BTreeSet<&'a str>,
    numbers: Vec<&'a Number>,
}

/// Gives a schema that the validator can read, and that judges `value` as `schema` should.
pub fn for_value(schema: &Value, value: &Value) -> Result<Value, String> {
    let mut parts = Parts::default();
    parts.gather(value);
    let mut schema = schema.clone();
    let mut problems = Vec::new();
    edit_each(&mut schema, &mut |keywords| {
        parts.judge_multiple(keywords);
        problems.extend(parts.judge_pattern(keywords).err());
        problems.extend(parts.judge_name_patterns(keywords).err());
    });
    problems.pop().map_or(Ok(schema), Err)
}

/// Gives the words for an error that one of these lists caused.
pub fn fault(kind: &ErrorKind) -> Option<String> {
    let ErrorKind::Const { want } = kind else { return None };
    want.get(FAULT)?.as_str().map(str::to_owned)
}

/// JSON Schema asks for the `u` flag, but many patterns in use have escapes that are allowed only without it.
pub fn ecmascript(pattern: &str) -> Result<Regex, String> {
    let compiled = Regex::with_flags(pattern, "u").or_else(|_| Regex::new(pattern));
    compiled.map_err(|error| format!("it is not a valid JSON Schema: a pattern cannot be read ({error})"))
}

/// The validator keeps every pattern that it can read, because its engine takes linear time on any text.
fn needs_ecmascript(pattern: &str) -> bool {
    regex_syntax::parse(pattern).is_err()
}

impl<'a> Parts<'a> {
    fn gather(&mut self, value: &'a Value) {
        match value {
            Value::String(text) => self.texts.extend([text.as_str()]),
            Value::Number(number) => self.numbers.push(number),
            Value::Array(items) => items.iter().for_each(|item| self.gather(item)),
            Value::Object(fields) => {
                self.texts.extend(fields.keys().map(String::as_str));
                fields.values().for_each(|field| self.gather(field));
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn judge_multiple(&self, keywords: &mut Keywords) {
        let step = keywords.get("multipleOf").and_then(Value::as_number).and_then(|it| Decimal::parse(it.as_str()));
        let Some(step) = step.filter(|step| !step.is_whole()) else { return };
        let fits = |number: &Number| Decimal::parse(number.as_str()).and_then(|number| number.is_multiple_of(&step));
        let misfits = self.numbers.iter().filter(|number| fits(number) != Some(true));
        // Draft 7 wants the members of an `enum` to differ.
        let misfits: BTreeSet<_> = misfits.filter_map(|number| Decimal::parse(number.as_str())).collect();
        keywords.shift_remove("multipleOf");
        let misfits = misfits.iter().filter_map(|number| number.to_string().parse().ok()).collect();
        refuse(keywords, misfits, format!("it is not a multiple of {step}"));
    }

    fn judge_pattern(&self, keywords: &mut Keywords) -> Result<(), String> {
        let pattern = keywords.get("pattern").and_then(Value::as_str);
        let Some(pattern) = pattern.filter(|pattern| needs_ecmascript(pattern)) else { return Ok(()) };
        let regex = ecmascript(pattern)?;
        let misfits = self.texts.iter().filter(|text| regex.find(text).is_none()).map(|text| json!(text)).collect();
        let fault = format!("it does not match the pattern {pattern}");
        keywords.shift_remove("pattern");
        refuse(keywords, misfits, fault);
        Ok(())
    }

    fn judge_name_patterns(&self, keywords: &mut Keywords) -> Result<(), String> {
        let Some(Value::Object(by_pattern)) = keywords.get_mut("patternProperties") else { return Ok(()) };
        for (index, (mut pattern, schema)) in std::mem::take(by_pattern).into_iter().enumerate() {
            if needs_ecmascript(&pattern) {
                let regex = ecmascript(&pattern)?;
                let names = self.texts.iter().filter(|text| regex.find(text).is_some());
                let names: String = names.map(|name| format!("|^{}$", regex_syntax::escape(name))).collect();
                // The first choice matches nothing. Its number keeps two patterns that match the same names apart.
                pattern = format!("{index}^{names}");
            }
            by_pattern.insert(pattern, schema);
        }
        Ok(())
    }
}

fn refuse(keywords: &mut Keywords, misfits: Vec<Value>, fault: String) {
    if !misfits.is_empty() {
        // No text or number equals this constant, which carries the words for the error.
        require_also(keywords, json!({ "if": { "enum": misfits }, "then": { "const": { FAULT: fault } } }));
    }
}
