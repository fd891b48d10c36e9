//! Keeps apart the numbers that the validator would take for one, since it compares them as doubles.
//!
//! Of 89014103211118510720 and 89014103211118510721, the validator is shown the next double in place of the second.
//! That keeps the order of all numbers, so `uniqueItems`, `enum`, `const` and the bounds are judged by every digit.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use baton_protocol::decimal::Decimal;
use serde_json::{Number, Value};

use super::subschemas::edit_each;

const COMPARING: [&str; 6] = ["const", "enum", "exclusiveMaximum", "exclusiveMinimum", "maximum", "minimum"];

/// This is empty unless two different numbers round to the same double.
#[derive(Default)]
pub struct StandIns(BTreeMap<Decimal, Number>);

impl StandIns {
    pub fn choose(schema: &Value, value: &Value) -> Self {
        let mut numbers = BTreeSet::new();
        gather(schema, &mut numbers);
        gather(value, &mut numbers);
        let mut chosen = BTreeMap::new();
        let mut previous = f64::NEG_INFINITY;
        for number in numbers {
            let Ok(double) = number.to_string().parse::<f64>() else { continue };
            if double > previous {
                previous = double;
            } else {
                previous = previous.next_up();
                chosen.extend(Number::from_f64(previous).map(|stand_in| (number, stand_in)));
            }
        }
        Self(chosen)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn put_in_schema(&self, schema: &mut Value) {
        edit_each(schema, &mut |keywords| {
            let compared = keywords.iter_mut().filter(|(keyword, _)| COMPARING.contains(&keyword.as_str()));
            compared.for_each(|(_, value)| self.replace(value));
        });
    }

    pub fn put_in_value<'a>(&self, value: &'a Value) -> Cow<'a, Value> {
        let mut value = Cow::Borrowed(value);
        if !self.is_empty() {
            self.replace(value.to_mut());
        }
        value
    }

    /// The model must be told of the numbers that were really written.
    pub fn take_out_of(&self, message: String) -> String {
        self.0.iter().fold(message, |message, (real, stand_in)| message.replace(stand_in.as_str(), &real.to_string()))
    }

    fn replace(&self, value: &mut Value) {
        match value {
            Value::Number(number) => {
                if let Some(stand_in) = Decimal::parse(number.as_str()).and_then(|real| self.0.get(&real)) {
                    *number = stand_in.clone();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.replace(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.replace(field)),
            _ => {}
        }
    }
}

fn gather(value: &Value, numbers: &mut BTreeSet<Decimal>) {
    match value {
        Value::Number(number) => numbers.extend(Decimal::parse(number.as_str())),
        Value::Array(items) => items.iter().for_each(|item| gather(item, numbers)),
        Value::Object(fields) => fields.values().for_each(|field| gather(field, numbers)),
        _ => {}
    }
}
