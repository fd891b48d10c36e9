//! The built-in tool that tells the time.

use serde_json::{Value, json};

use super::builtin_source::Builtin;
use super::tool::CallContext;
use baton_protocol::json::string_at;
use baton_protocol::time;

pub const TOOL: Builtin = Builtin {
    name: "current_time",
    label: "Current time",
    description: "The date and time now, in the user's time zone or another.",
    parameters: || {
        let timezone = json!({ "type": ["string", "null"], "description": "An IANA zone, such as Asia/Tokyo." });
        json!({ "type": "object", "properties": { "timezone": timezone }, "additionalProperties": false })
    },
    run,
};

fn run(arguments: &Value, context: &CallContext) -> Result<Value, String> {
    let asked = Some(string_at(arguments, "/timezone")).filter(|name| !name.trim().is_empty());
    let zone = time::zone(asked.or(context.timezone.as_deref()).unwrap_or("UTC"));
    let now = context.now.in_zone(zone.map_err(|problem| format!("timezone: {problem}"))?);
    Ok(json!({
        "time": format!("{}T{:.0}{}", now.date(), now.time(), now.strftime("%:z")),
        "weekday": format!("{:?}", now.weekday()),
        "timezone": now.time_zone().iana_name(),
    }))
}
