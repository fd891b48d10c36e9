//! Loads a `TOOL_` table.

use std::rc::Rc;

use baton_protocol::time::{Duration, milliseconds};
use baton_protocol::{json, limits};
use serde::Deserialize;
use serde_json::{Value, json};

use super::bindings::Bindings;
use super::endpoint::{self, Kind};
use super::problem::{Problem, at, ensure};
use super::{hosted, strict};
use crate::schema;
use crate::tools::client::Client;
use crate::tools::{Tool, ToolSource};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Fields {
    description: String,
    label: Option<String>,
    show_output: bool,
    strict: bool,
    pick: Vec<String>,
    timeout_ms: Option<u64>,
    max_output_bytes: Option<usize>,
    idempotent: Option<bool>,
    parameters: Option<Value>,
    http: Option<endpoint::Fields>,
    service: Option<endpoint::Fields>,
    client: bool,
    hosted: Option<Value>,
}

pub fn load(name: &str, table: Value, bindings: &Bindings) -> Result<Tool, Problem> {
    let mut fields: Fields = json::convert(table)?;
    let parameters = fields.parameters.clone().map(schema::with_root_in_place);
    let parameters = parameters.unwrap_or_else(|| json!({ "type": "object", "properties": {} }));
    let is_object = json::string_at(&parameters, "/type") == "object";
    ensure(is_object, "parameters: it must be a JSON Schema with type = \"object\"")?;
    if fields.strict {
        strict::check(&parameters).map_err(at("parameters"))?;
    }
    ensure(fields.timeout_ms != Some(0), "timeout_ms: it must be above 0")?;
    if fields.max_output_bytes.is_some_and(|bytes| !(1..=limits::TOOL_REPLY_BYTES).contains(&bytes)) {
        return Err(format!("max_output_bytes: it must be from 1 to {}", limits::TOOL_REPLY_BYTES));
    }
    let can_pick = fields.pick.is_empty() || fields.http.is_some() || fields.service.is_some();
    let source = source(name, &mut fields, &parameters, bindings)?;
    ensure(can_pick, "pick: only an `http` or `service` tool has a reply to pick from")?;

    let defaults = Tool::new(name, parameters, source);
    Ok(Tool {
        label: fields.label,
        description: fields.description,
        strict: fields.strict,
        show_output: fields.show_output,
        pick: fields.pick,
        timeout: fields.timeout_ms.map_or(defaults.timeout, Duration::from_millis),
        max_output_bytes: fields.max_output_bytes.unwrap_or(defaults.max_output_bytes),
        is_idempotent: fields.idempotent.unwrap_or(defaults.is_idempotent),
        ..defaults
    })
}

/// This is the one list of the places where a configured tool can run.
fn source(
    name: &str,
    fields: &mut Fields,
    parameters: &Value,
    bindings: &Bindings,
) -> Result<Rc<dyn ToolSource>, Problem> {
    let endpoint = |table, kind| endpoint::load(table, kind, parameters, bindings);
    match (fields.http.take(), fields.service.take(), fields.client, fields.hosted.take()) {
        (Some(http), None, false, None) => Ok(Rc::new(endpoint(http, Kind::Http).map_err(at("http"))?)),
        (None, Some(service), false, None) => Ok(Rc::new(endpoint(service, Kind::Service).map_err(at("service"))?)),
        (None, None, true, None) => Ok(Rc::new(Client)),
        (None, None, false, Some(definition)) => {
            ensure(fields.parameters.is_none(), "parameters: a hosted tool has its own. Remove them")?;
            Ok(Rc::new(hosted::load(name, definition, bindings).map_err(at("hosted"))?))
        }
        _ => Err("say where it runs, with exactly one of `http`, `service`, `client = true`, `hosted`".into()),
    }
}

/// Shows the operator the tool as it is in force, without any secret.
pub fn describe(tool: &Tool) -> Value {
    json!({
        "description": tool.description,
        "label": tool.label,
        "show_output": tool.show_output,
        "strict": tool.strict,
        "pick": tool.pick,
        "timeout_ms": milliseconds(tool.timeout),
        "max_output_bytes": tool.max_output_bytes,
        "idempotent": tool.is_idempotent,
        "runs": tool.source.describe(),
        "parameters": tool.parameters.json,
    })
}
