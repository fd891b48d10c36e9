//! Checks JSON against a JSON Schema.

mod branches;
mod declared;
mod dialects;
mod effort;
mod formats;
mod prejudged;
mod stand_ins;
mod subschemas;
mod validator;

use std::cell::OnceCell;
use std::rc::Rc;

use serde_json::Value;

use baton_protocol::json;

pub use dialects::with_root_in_place;
use effort::Effort;
use stand_ins::StandIns;
use validator::Validator;

/// The schema keeps its keys in the order in which they were written, because models answer in that order.
pub struct Schema {
    pub json: Value,
    prepared: OnceCell<Result<Prepared, String>>,
}

struct Prepared {
    /// This is the schema in the dialect that the validator reads.
    standard: Value,
    /// A schema that has keywords to prejudge has no validator of its own, since each value needs another.
    validator: Option<Rc<Validator>>,
}

impl Prepared {
    fn validator_for(&self, value: &Value) -> Result<Rc<Validator>, String> {
        let stand_ins = StandIns::choose(&self.standard, value);
        match &self.validator {
            Some(validator) if stand_ins.is_empty() => Ok(validator.clone()),
            _ => Validator::compile(prejudged::for_value(&self.standard, value)?, stand_ins).map(Rc::new),
        }
    }
}

impl Schema {
    pub fn new(json: Value) -> Self {
        Self { json, prepared: OnceCell::new() }
    }

    fn prepared(&self) -> &Result<Prepared, String> {
        self.prepared.get_or_init(|| {
            let standard = branches::numbered(dialects::standard(self.json.clone()));
            let prejudged = prejudged::for_value(&standard, &Value::Null)?;
            let is_reusable = prejudged == standard;
            let validator = Rc::new(Validator::compile(prejudged, StandIns::choose(&standard, &Value::Null))?);
            Ok(Prepared { standard, validator: is_reusable.then_some(validator) })
        })
    }

    fn usable(&self) -> Result<&Prepared, String> {
        self.prepared().as_ref().map_err(|problem| format!("its schema is wrong: {problem}"))
    }

    pub fn problem(&self) -> Option<&String> {
        self.prepared().as_ref().err()
    }

    /// Parses `text`, or says how it misses the schema.
    pub fn read(&self, text: &str) -> Result<Value, String> {
        self.read_with_validator(text).map(|(value, _)| value)
    }

    /// Reads a tool's arguments, which must also be declared. An integer loses any `.0`, which servers refuse.
    pub fn read_arguments(&self, text: &str) -> Result<Value, String> {
        let (mut arguments, validator) = self.read_with_validator(text)?;
        declared::conform(&self.usable()?.standard, &validator, &mut arguments)?;
        Ok(arguments)
    }

    fn read_with_validator(&self, text: &str) -> Result<(Value, Rc<Validator>), String> {
        let value = json::foreign(text).map_err(|problem| format!("it is not JSON ({problem})"))?;
        let prepared = self.usable()?;
        let effort = effort::of(&prepared.standard, &value);
        if effort == Effort::TooLarge {
            return Err(format!("checking it would take more than {} steps. Nest it less deeply", effort::MOST_STEPS));
        }
        let validator = prepared.validator_for(&value)?;
        if effort == Effort::Small {
            validator.check(&value)?;
        } else if !validator.accepts(&value) {
            return Err("it does not fit the schema, and is too large or too deeply nested to say where".to_owned());
        }
        Ok((value, validator))
    }
}
