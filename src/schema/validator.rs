//! Wraps the library that validates, and puts its errors into words.

use std::collections::BTreeMap;

use baton_protocol::json;
use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::{Value, json};

use super::stand_ins::StandIns;
use super::{branches, formats, prejudged};

const LOCATION: &str = "baton://schema/";

pub struct Validator {
    schemas: Schemas,
    root: SchemaIndex,
    /// These are the negations of the root and of each branch. Under `not`, the library keeps no errors.
    not_root: SchemaIndex,
    not_branches: BTreeMap<u64, SchemaIndex>,
    stand_ins: StandIns,
}

impl Validator {
    pub fn compile(mut schema: Value, stand_ins: StandIns) -> Result<Self, String> {
        stand_ins.put_in_schema(&mut schema);
        let addresses = branches::addresses(&schema, &format!("{LOCATION}#"));
        let mut schemas = Schemas::new();
        let mut compiler = Compiler::new();
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.enable_format_assertions();
        formats::WIDENED.into_iter().for_each(|format| compiler.register_format(format));
        compiler.add_resource(LOCATION, schema).map_err(explain_schema)?;
        let root = compiler.compile(LOCATION, &mut schemas).map_err(explain_schema)?;
        let mut negation = |number: u64, address: &str| {
            let location = format!("baton://negation/{number}");
            compiler.add_resource(&location, json!({ "not": { "$ref": address } })).map_err(explain_schema)?;
            compiler.compile(&location, &mut schemas).map_err(explain_schema)
        };
        let not_root = negation(0, LOCATION)?;
        let mut not_branches = BTreeMap::new();
        for (number, address) in addresses {
            // Only a branch that nothing refers to can fail here, since the root has brought in all the others.
            not_branches.extend(negation(number, &address).ok().map(|index| (number, index)));
        }
        Ok(Self { schemas, root, not_root, not_branches, stand_ins })
    }

    pub fn accepts(&self, value: &Value) -> bool {
        self.schemas.validate(&self.stand_ins.put_in_value(value), self.not_root).is_err()
    }

    pub fn check(&self, value: &Value) -> Result<(), String> {
        let value = self.stand_ins.put_in_value(value);
        self.schemas.validate(&value, self.root).map_err(|error| self.stand_ins.take_out_of(explain(&error)))
    }

    /// Judges a part of the value by one branch of the schema.
    pub fn fits(&self, branch: &Value, part: &Value) -> bool {
        match branches::number_of(branch).and_then(|number| self.not_branches.get(&number)) {
            Some(index) => self.schemas.validate(&self.stand_ins.put_in_value(part), *index).is_err(),
            None => *branch != false,
        }
    }
}

fn explain_schema(error: CompileError) -> String {
    let problem = match error {
        CompileError::ValidationError { src, .. } => explain(&src),
        other => other.to_string().replace(LOCATION, ""),
    };
    format!("it is not a valid JSON Schema: {problem}")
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
