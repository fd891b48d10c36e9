//! The variables with which a run begins.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::client::{ADMIN_TOKEN, SECRET};
use crate::tools::READ;

/// Each turn is begun with a token that has its number as a claim, so the provider learns whose request it has.
pub const INSTRUCTIONS_LEAD: &str = "Be kind in turn ";
/// Under `state = "pointer"`, text is erased this long after its turn.
pub const RESUME_SECONDS: u64 = 3600;

pub fn plain() -> Value {
    let parameters = json!({ "type": "object", "properties": { "note": { "type": "string" } }, "required": ["note"] });
    let tool = |name: &str| {
        json!({
            "parameters": parameters,
            "http": { "url": format!("http://tools.test/{name}"), "headers": { "x-turn": "{claims.turn}" } },
            "idempotent": name == READ,
            "timeout_ms": 2000,
            "show_output": true,
        })
    };
    json!({
        "AUTH_SECRET": SECRET,
        "ADMIN_TOKEN": ADMIN_TOKEN,
        "API_KEY": "first",
        "PROVIDER_OPENAI": { "base_url": "http://model.test/v1", "key": "API_KEY", "idle_timeout_ms": 5000 },
        "PROVIDER_BACKUP": { "base_url": "http://backup.test/v1", "api": "chat", "idle_timeout_ms": 5000 },
        "TOOL_READ": tool(READ),
        "TOOL_WRITE": tool("write"),
        "TOOL_ASK": tool("ask"),
        "TOOL_REVIEW": tool("review"),
        "TOOL_FORBIDDEN": tool("forbidden"),
        "TOOL_CLIENT": { "parameters": parameters, "client": true, "show_output": true },
        "TOOL_REMOTE": { "hosted": { "type": "mcp", "server_url": "http://mcp.test" }, "show_output": true },
        "AGENT_CHAT": {
            "model": "model",
            "instructions": format!("{INSTRUCTIONS_LEAD}{{claims.turn}}."),
            "tools": {
                "read": "allow", "write": "allow", "ask": "ask", "review": "review",
                "client": "allow", "forbidden": "deny", "remote": "ask",
            },
            "max_steps": 4,
            "wait_hours": 0.02,
        },
    })
}

pub fn at_random(random: &mut Rng) -> Value {
    let mut one_in = |count: u8| random.u8(..count) == 0;
    let mut variables = plain();
    let agent = &mut variables["AGENT_CHAT"];
    if one_in(6) {
        agent["state"] = "pointer".into();
        agent["resume_seconds"] = RESUME_SECONDS.into();
    } else if one_in(5) {
        agent["state"] = "replay".into();
    }
    if one_in(6) {
        agent["on_disconnect"] = "cancel".into();
    }
    if one_in(5) {
        agent["compact_at_tokens"] = 60.into();
    }
    if one_in(10) {
        agent["turn_timeout_ms"] = 12_000.into();
    }
    if one_in(4) {
        let user_daily_tokens = if one_in(2) { 200 } else { 10_000_000 };
        agent["budget"] = json!({ "user_daily_tokens": user_daily_tokens, "daily_tokens": 10_000_000 });
    }
    if agent["state"] != "pointer" && one_in(3) {
        agent["fallback"] = json!([{ "provider": "backup" }]);
        agent["tools"]["remote"] = "deny".into();
    } else {
        agent["background"] = one_in(4).into();
    }
    variables
}
