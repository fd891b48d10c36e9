//! Loads a tool's `hosted` table.

use serde_json::Value;

use super::bindings::Bindings;
use super::problem::{Problem, ensure};
use crate::tools::hosted::Hosted;
use baton_protocol::json::string_at;

/// The API hands calls of these types back for its client to carry out.
const NOT_HOSTED: [&str; 6] = ["function", "custom", "computer", "computer_use_preview", "local_shell", "apply_patch"];

pub fn load(name: &str, mut definition: Value, bindings: &Bindings) -> Result<Hosted, Problem> {
    resolve_secrets(&mut definition, bindings)?;
    let kind = string_at(&definition, "/type");
    ensure(!kind.is_empty(), "it must be the provider's tool object, such as { type = \"web_search\" }")?;
    ensure(!NOT_HOSTED.contains(&kind), "the provider does not run this type. Use `http`, `service` or `client`")?;
    if let (true, Some(fields)) = (kind == "mcp", definition.as_object_mut()) {
        ensure(!fields.contains_key("require_approval"), "remove `require_approval`: the agent's policy sets it")?;
        fields.entry("server_label").or_insert(name.into());
    }
    Ok(Hosted { definition })
}

fn resolve_secrets(value: &mut Value, bindings: &Bindings) -> Result<(), Problem> {
    if let Some(secret) = bindings.secret_reference(value) {
        *value = secret?.into();
    }
    match value {
        Value::Object(fields) => fields.values_mut().try_for_each(|child| resolve_secrets(child, bindings)),
        Value::Array(items) => items.iter_mut().try_for_each(|child| resolve_secrets(child, bindings)),
        _ => Ok(()),
    }
}
