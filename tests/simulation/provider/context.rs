//! Resolves a request to its whole context. What a sound client can run into is refused with a code. What only a
//! faulty one would send is a panic, so that Baton's repairs cannot hide it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Provider;
use crate::markers::{RESULT_LEAD, attachment_url};

pub fn resolve(provider: &Provider, key: &str, body: &Value) -> Result<Vec<Value>, &'static str> {
    let mut context = match body["previous_response_id"].as_str().map(|id| provider.stored.get(id)) {
        None => Vec::new(),
        Some(None) => return Err("previous_response_not_found"),
        Some(Some(stored)) => {
            assert_eq!(stored.key, key, "an id was used under another key");
            stored.context.clone().expect("chained from a response that did not complete, or was not stored")
        }
    };
    let input = body["input"].as_array().cloned().unwrap_or_else(|| from_chat(body["messages"].as_array().unwrap()));
    for reasoning in input.iter().filter(|item| item["type"] == "reasoning") {
        assert_eq!(reasoning["encrypted_content"], key, "reasoning was replayed under another key");
        if reasoning["made_at"].as_u64().unwrap() < provider.reasoning_valid_from {
            return Err("invalid_encrypted_content");
        }
    }
    context.extend(input);
    check_pairing(&context);
    Ok(context)
}

/// Writes out all that a model would read in these Items, and checks each attachment on the way.
pub fn text_of(items: &[Value]) -> String {
    let mut lines = Vec::new();
    for item in items {
        lines.extend(item["content"].as_str());
        for part in item["content"].as_array().into_iter().flatten() {
            lines.extend(part["text"].as_str().or(part["refusal"].as_str()));
            let file = part.get("file").unwrap_or(part);
            if let Some(filename) = file["filename"].as_str() {
                assert!(file["file_data"] == attachment_url(filename), "{filename} did not arrive whole");
                lines.push(filename);
            }
        }
        lines.extend(item["arguments"].as_str());
        if item["output"].is_string() || item["type"] == "mcp_approval_response" {
            lines.push(RESULT_LEAD);
            lines.extend(item["output"].as_str().or(item["reason"].as_str()));
        }
    }
    lines.join("\n")
}

fn check_pairing(context: &[Value]) {
    let (mut open, mut ids) = (BTreeSet::new(), BTreeSet::new());
    for (index, item) in context.iter().enumerate() {
        let text = |name: &str| item[name].as_str().unwrap();
        assert!(item["id"].as_str().is_none_or(|id| ids.insert(id)), "a duplicate Item: {item}");
        match item["type"].as_str().unwrap_or_default() {
            "function_call" => assert!(open.insert(text("call_id"))),
            "mcp_approval_request" => assert!(open.insert(text("id"))),
            "function_call_output" => assert!(open.remove(text("call_id")), "an output with no call: {item}"),
            "mcp_approval_response" => {
                assert!(open.remove(text("approval_request_id")), "an approval of nothing: {item}")
            }
            "reasoning" => {
                assert!(context.get(index + 1).is_some_and(|next| next["id"].is_string()), "orphaned reasoning")
            }
            _ => assert!(item["role"] != "user" || open.is_empty(), "calls with no output: {open:?}"),
        }
    }
    assert!(open.is_empty(), "calls with no output: {open:?}");
}

fn from_chat(messages: &[Value]) -> Vec<Value> {
    let items = |message: &Value| {
        if message["role"] == "tool" {
            return vec![
                json!({ "type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"] }),
            ];
        }
        let calls = message["tool_calls"].as_array().into_iter().flatten();
        let calls = calls.map(|call| json!({ "type": "function_call", "call_id": call["id"], "arguments": call["function"]["arguments"] }));
        [json!({ "role": message["role"], "content": message["content"] })].into_iter().chain(calls).collect()
    };
    messages.iter().flat_map(items).collect()
}
