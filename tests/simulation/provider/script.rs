//! What the model says, and how each API streams it.

use serde_json::{Value, json};

use crate::markers::markers;
use crate::tools::Effect;
use crate::world::World;

const TOOLS: [&str; 9] = ["read", "read", "write", "write", "ask", "review", "client", "forbidden", "made_up"];
const MCP_TOOL: &str = "act";

#[derive(Clone)]
pub struct WrittenCall {
    turn: usize,
    name: &'static str,
    arguments: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    Complete,
    TooLong,
    Filtered,
}

pub fn message(world: &World, text: String) -> Value {
    let id = format!("msg_{}", world.clock.next_serial());
    json!({ "type": "message", "id": id, "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
}

pub fn output(world: &World, turn: usize, context: &[Value], key: &str, is_chat: bool) -> Vec<Value> {
    let serial = || world.clock.next_serial();
    let mut output = run_approved_calls(world, turn, context);
    if !is_chat && world.chance(400) {
        let (id, made_at) = (format!("rs_{}", serial()), world.clock.now.get());
        output.push(
            json!({ "type": "reasoning", "id": id, "summary": [], "encrypted_content": key, "made_at": made_at }),
        );
    }
    let mut said = message(world, (0..=world.below(3)).map(|_| format!("<a{}>", serial())).collect());
    if !is_chat && world.chance(20) {
        said["content"] = json!([{ "type": "refusal", "refusal": said["content"][0]["text"] }]);
    }
    output.push(said);
    for index in 0..if world.chance(450) { 1 + world.below(3) } else { 0 } {
        let WrittenCall { name, arguments, .. } = next_call(world, turn, is_chat);
        let id = format!("fc_{}", serial());
        output.push(if name == MCP_TOOL {
            json!({ "type": "mcp_approval_request", "id": id, "server_label": "remote", "name": name, "arguments": arguments })
        } else {
            // Ids repeat from one response to the next, as some providers' do.
            json!({ "type": "function_call", "id": id, "call_id": format!("call_{index}"), "name": name, "arguments": arguments })
        });
    }
    output
}

/// The model often repeats a call of an earlier turn, whatever it has been told. It never makes one twice in a turn.
fn next_call(world: &World, turn: usize, is_chat: bool) -> WrittenCall {
    let calls = &mut world.provider.borrow_mut().calls;
    let is_new_to_turn =
        |call: &&WrittenCall| !calls.iter().any(|other| other.turn == turn && other.arguments == call.arguments);
    let earlier: Vec<_> =
        calls.iter().filter(is_new_to_turn).filter(|call| !is_chat || call.name != MCP_TOOL).collect();
    let call = if !earlier.is_empty() && world.chance(400) {
        WrittenCall { turn, ..world.pick(&earlier).clone() }
    } else {
        let name = if !is_chat && world.chance(120) { MCP_TOOL } else { world.pick(&TOOLS) };
        let field = if world.chance(50) { "wrong" } else { "note" };
        WrittenCall { turn, name, arguments: json!({ field: format!("<c{}>", world.clock.next_serial()) }).to_string() }
    };
    calls.push(call.clone());
    call
}

/// Runs each approved MCP call that the context shows no result for.
fn run_approved_calls(world: &World, turn: usize, context: &[Value]) -> Vec<Value> {
    let find =
        |field: &str, id: &Value, kind: &str| context.iter().find(|item| item[field] == *id && item["type"] == kind);
    let approved = context.iter().filter(|item| item["approve"] == true).map(|item| &item["approval_request_id"]);
    let mut runs = Vec::new();
    for id in approved.filter(|id| find("approval_request_id", id, "mcp_call").is_none()) {
        world.note("MCP call ran");
        let arguments = find("id", id, "mcp_approval_request").unwrap()["arguments"].as_str().unwrap();
        world.effects.borrow_mut().push(Effect { turn, call: markers(arguments).concat(), policy: "ask".to_owned() });
        let serial = world.clock.next_serial();
        runs.push(json!({
            "type": "mcp_call", "id": format!("mcp_{serial}"), "approval_request_id": id, "server_label": "remote",
            "name": MCP_TOOL, "arguments": arguments, "output": format!("<r{serial}>"),
        }));
    }
    runs
}

fn deltas(item: &Value) -> Vec<String> {
    markers(item["content"][0]["text"].as_str().unwrap_or_default())
}

pub fn events(id: &str, store: bool, output: &[Value], finish: Finish, items_seen: usize) -> Vec<Value> {
    let mut events = vec![json!({ "type": "response.created", "response": { "id": id, "store": store } })];
    for (index, item) in output.iter().enumerate() {
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": item }));
        let delta = |delta| json!({ "type": "response.output_text.delta", "output_index": index, "delta": delta });
        events.extend(deltas(item).into_iter().map(delta));
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
    }
    let status = if finish == Finish::Complete { "completed" } else { "incomplete" };
    let usage = json!({ "input_tokens": 10 * items_seen, "output_tokens": 10 });
    let mut response = json!({ "id": id, "store": store, "status": status, "output": output, "usage": usage });
    if finish == Finish::Filtered {
        response["incomplete_details"] = json!({ "reason": "content_filter" });
    }
    events.push(json!({ "type": format!("response.{status}"), "response": response }));
    events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
    events
}

pub fn chunks(output: &[Value], finish: Finish) -> Vec<Value> {
    let chunk = |delta: Value| json!({ "choices": [{ "delta": delta }] });
    let text = output.iter().flat_map(deltas).map(|text| chunk(json!({ "content": text })));
    let calls = output.iter().filter(|item| item["type"] == "function_call").map(|call| {
        chunk(json!({ "tool_calls": [{ "id": call["call_id"], "function": { "name": call["name"], "arguments": call["arguments"] } }] }))
    });
    let reason = match finish {
        Finish::Complete => "stop",
        Finish::TooLong => "length",
        Finish::Filtered => "content_filter",
    };
    let last = json!({ "choices": [{ "finish_reason": reason }] });
    text.chain(calls).chain([last, "[DONE]".into()]).collect()
}
