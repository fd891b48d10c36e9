//! Checks JSON against a JSON Schema.

mod declared;
mod dialects;
mod prejudged;
mod subschemas;

use std::cell::OnceCell;

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

use baton_protocol::json;

pub use dialects::with_root_in_place;

/// The schema keeps its keys in the order in which they were written, because models answer in that order.
pub struct Schema {
    pub json: Value,
    prepared: OnceCell<Result<Prepared, String>>,
}

struct Prepared {
    /// This is the schema in the dialect that the validator reads.
    standard: Value,
    /// A schema that has keywords to prejudge has no validator of its own, since each value needs another.
    validator: Option<Validator>,
}

struct Validator(Schemas, SchemaIndex);

impl Schema {
    pub fn new(json: Value) -> Self {
        Self { json, prepared: OnceCell::new() }
    }

    fn prepared(&self) -> &Result<Prepared, String> {
        self.prepared.get_or_init(|| {
            let standard = dialects::standard(self.json.clone());
            let prejudged = prejudged::for_value(&standard, &Value::Null)?;
            let is_reusable = prejudged == standard;
            let validator = Validator::compile(prejudged)?;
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
        let value = json::foreign(text).map_err(|problem| format!("it is not JSON ({problem})"))?;
        let Prepared { standard, validator } = self.usable()?;
        match validator {
            Some(validator) => validator.check(&value)?,
            None => Validator::compile(prejudged::for_value(standard, &value)?)?.check(&value)?,
        }
        Ok(value)
    }

    /// Reads a tool's arguments, which must also be declared. An integer loses any `.0`, which servers refuse.
    pub fn read_arguments(&self, text: &str) -> Result<Value, String> {
        let mut arguments = self.read(text)?;
        declared::conform(&self.usable()?.standard, &mut arguments)?;
        Ok(arguments)
    }
}

impl Validator {
    fn compile(schema: Value) -> Result<Self, String> {
        const LOCATION: &str = "baton://schema/";
        let mut schemas = Schemas::new();
        let mut compiler = Compiler::new();
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.enable_format_assertions();
        let compiled = match compiler.add_resource(LOCATION, schema) {
            Ok(()) => compiler.compile(LOCATION, &mut schemas),
            Err(error) => Err(error),
        };
        match compiled {
            Ok(index) => Ok(Self(schemas, index)),
            Err(boon::CompileError::ValidationError { src, .. }) => {
                Err(format!("it is not a valid JSON Schema: {}", explain(&src)))
            }
            Err(error) => Err(format!("it is not a valid JSON Schema: {error}").replace(LOCATION, "")),
        }
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        self.0.validate(value, self.1).map_err(|error| explain(&error))
    }
}

fn explain(error: &ValidationError) -> String {
    const SHOWN: usize = 5;
    fn gather(error: &ValidationError, found: &mut Vec<String>) {
        if error.causes.is_empty() && found.len() < SHOWN {
            let place = error.instance_location.to_string();
            let place = if place.is_empty() { "the top level" } else { &place };
            let fault = prejudged::fault(&error.kind).unwrap_or_else(|| error.kind.to_string());
            found.push(json::cut(&format!("at {place}, {fault}"), 300).to_owned());
        }
        error.causes.iter().for_each(|cause| gather(cause, found));
    }
    let mut found = Vec::new();
    gather(error, &mut found);
    found.join("; ")
}
