//! Checks JSON against a JSON Schema.

use std::cell::OnceCell;

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

use baton_protocol::json;

/// The schema keeps its keys in the order in which they were written, because models answer in that order.
pub struct Schema {
    pub json: Value,
    compiled: OnceCell<Result<(Schemas, SchemaIndex), String>>,
}

impl Schema {
    pub fn new(json: Value) -> Self {
        Self { json, compiled: OnceCell::new() }
    }

    fn compiled(&self) -> &Result<(Schemas, SchemaIndex), String> {
        self.compiled.get_or_init(|| {
            const LOCATION: &str = "baton://schema/";
            let mut schemas = Schemas::new();
            let mut compiler = Compiler::new();
            compiler.use_loader(Box::new(SchemeUrlLoader::new()));
            compiler.enable_format_assertions();
            let compiled = match compiler.add_resource(LOCATION, self.json.clone()) {
                Ok(()) => compiler.compile(LOCATION, &mut schemas),
                Err(error) => Err(error),
            };
            match compiled {
                Ok(index) => Ok((schemas, index)),
                Err(boon::CompileError::ValidationError { src, .. }) => {
                    Err(format!("it is not a valid JSON Schema: {}", explain(&src)))
                }
                Err(error) => Err(format!("it is not a valid JSON Schema: {error}").replace(LOCATION, "")),
            }
        })
    }

    pub fn problem(&self) -> Option<&String> {
        self.compiled().as_ref().err()
    }

    /// Parses `text`, or says how it misses the schema.
    pub fn read(&self, text: &str) -> Result<Value, String> {
        let value = json::foreign(text).map_err(|problem| format!("it is not JSON ({problem})"))?;
        let (schemas, index) = self.compiled().as_ref().map_err(|problem| format!("its schema is wrong: {problem}"))?;
        schemas.validate(&value, *index).map_err(|error| explain(&error))?;
        Ok(value)
    }
}

fn explain(error: &ValidationError) -> String {
    const SHOWN: usize = 5;
    fn gather(error: &ValidationError, found: &mut Vec<String>) {
        if error.causes.is_empty() && found.len() < SHOWN {
            let place = error.instance_location.to_string();
            let place = if place.is_empty() { "the top level" } else { &place };
            found.push(json::cut(&format!("at {place}, {}", error.kind), 300).to_owned());
        }
        error.causes.iter().for_each(|cause| gather(cause, found));
    }
    let mut found = Vec::new();
    gather(error, &mut found);
    found.join("; ")
}
