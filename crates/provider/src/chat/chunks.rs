//! Reads Chat Completions chunks, in the dialects that servers really send.

use baton_protocol::event::CutReason;
use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Map, Value};

use super::request::{assistant_message, tool_call};
use crate::assembly::Assembly;
use crate::fault::Fault;
use crate::item::Native;
use crate::model_api::{EventReader, Heard, StreamEnd};
use crate::reply::{Callee, Change, Channel, Part, Reply, RequestedCall};
use baton_protocol::json::{self, array_at, string_at};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    id: Option<String>,
    choices: Option<Vec<Choice>>,
    usage: Value,
    x_groq: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: Value,
    refusal: Option<String>,
    reasoning: Value,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    annotations: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
}

#[derive(Default)]
struct OpenCall {
    slot: usize,
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// This holds Gemini's thought signature, which must go back with the call.
    extra_content: Option<Value>,
}

#[derive(Default)]
pub struct Chunks {
    message: Option<usize>,
    reasoning: Option<usize>,
    calls: Vec<OpenCall>,
    /// Providers want their reasoning back in one of these two forms during a tool loop.
    reasoning_content: String,
    reasoning_details: Vec<Map<String, Value>>,
    finish_reason: Option<String>,
    usage: Option<Value>,
}

fn slot(own: &mut Option<usize>, assembly: &mut Assembly) -> Result<usize, Fault> {
    Ok(*own.insert(own.map_or_else(|| assembly.open_slot(), Ok)?))
}

impl EventReader for Chunks {
    fn event(&mut self, data: &str, assembly: &mut Assembly) -> Result<Heard, Fault> {
        let chunk: Chunk = serde_json::from_str(data).map_err(|_| Fault::garbled("an event is not a chat chunk"))?;
        // OpenRouter reports the token limit twice: as the finish reason, and then as an error.
        if !chunk.error.is_null() && self.finish_reason.as_deref() != Some("length") {
            return Err(Fault::from_json(&chunk.error, None));
        } else if assembly.response_id.is_none() {
            assembly.note_response_id(chunk.id);
        }
        let usage = [Some(&chunk.usage), chunk.x_groq.get("usage")].into_iter().flatten().find(|it| it.is_object());
        self.usage = usage.cloned().or(self.usage.take());

        let before = assembly.streamed_bytes;
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(Heard::KeepAlive) };
        self.finish_reason = self.finish_reason.take().or(choice.finish_reason.filter(|reason| !reason.is_empty()));
        self.delta(choice.delta.unwrap_or_default(), assembly)?;
        Ok(if assembly.streamed_bytes > before { Heard::Progress } else { Heard::KeepAlive })
    }

    /// Usage follows the finish reason, so the reply waits for the end. One server sends no reason at all.
    fn end(&mut self, how: StreamEnd, assembly: &mut Assembly) -> Result<Option<Reply>, Fault> {
        let is_empty = self.message.is_none() && self.calls.is_empty();
        let incomplete = match self.finish_reason.as_deref() {
            None if how == StreamEnd::ConnectionClosed || is_empty => return Ok(None),
            None
            | Some("stop" | "tool_calls" | "function_call" | "end_turn" | "eos" | "eos_token" | "stop_sequence") => {
                None
            }
            Some("error") => return Err(Fault::from_json(&"the stream finished with an error".into(), None)),
            Some("length" | "model_length" | "max_tokens") => Some(CutReason::MaxOutputTokens),
            Some(reason) => Some(CutReason::from_provider(reason)),
        };
        if let Some(slot) = self.message {
            assembly.complete(slot, Channel::Answer, "")?;
        }
        let mut reply = Reply { incomplete, ..assembly.reply(self.usage.as_ref()) };
        let said = self.message.map(|slot| assembly.said(slot)).unwrap_or_default();
        reply.item_types.extend(self.reasoning.map(|_| "reasoning".to_owned()));
        reply.item_types.extend(self.message.map(|_| "message".to_owned()));
        reply.parts.extend(self.message.map(|slot| (slot, Part::Said(said.clone()))));

        let mut calls = Vec::new();
        for OpenCall { slot, id, name, arguments, extra_content, .. } in std::mem::take(&mut self.calls) {
            if name.is_empty() && reply.incomplete.is_none() {
                return Err(Fault::garbled("a tool call has no name"));
            }
            let provider_id = if id.is_empty() { format!("call{slot:05}") } else { id };
            calls.push(with(tool_call(&provider_id, &name, &arguments), [("extra_content", extra_content)]));
            reply.item_types.push("function_call".to_owned());
            reply
                .parts
                .push((slot, Part::Call(RequestedCall { callee: Callee::Function(name), provider_id, arguments })));
        }
        let in_tool_loop = !calls.is_empty();
        let kept = |value: Value, is_empty: bool| (in_tool_loop && !is_empty).then_some(value);
        let reasoning = [
            ("reasoning_content", kept(self.reasoning_content.as_str().into(), self.reasoning_content.is_empty())),
            ("reasoning_details", kept(self.reasoning_details.clone().into(), self.reasoning_details.is_empty())),
        ];
        if in_tool_loop {
            let raw = to_raw_value(&with(assistant_message(&said, calls), reasoning));
            reply.native.extend(raw.map(|raw| Native { raw, result: None }));
        }
        Ok(Some(reply))
    }
}

fn with<const N: usize>(mut object: Value, more: [(&str, Option<Value>); N]) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.extend(more.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    }
    object
}

impl Chunks {
    fn delta(&mut self, delta: Delta, assembly: &mut Assembly) -> Result<(), Fault> {
        let details = delta.reasoning_details.unwrap_or_default();
        let detailed = details.iter().filter_map(|detail| detail.get("text").or(detail.get("summary"))?.as_str());
        let detailed: String = detailed.collect();
        let content = delta.reasoning_content.unwrap_or_default();
        // A server may send the same reasoning in two of these.
        let dialects = [content.as_str(), delta.reasoning.as_str().unwrap_or_default(), &detailed];
        self.write(
            Channel::Reasoning,
            dialects.into_iter().find(|text| !text.is_empty()).unwrap_or_default(),
            assembly,
        )?;
        self.reasoning_content.push_str(&content);
        details.into_iter().for_each(|detail| self.keep_detail(detail));

        self.write(Channel::Answer, delta.content.as_str().unwrap_or_default(), assembly)?;
        for part in array_at(&delta.content, "") {
            self.write(Channel::Answer, string_at(part, "/text"), assembly)?;
            for thought in array_at(part, "/thinking") {
                self.write(Channel::Reasoning, string_at(thought, "/text"), assembly)?;
            }
        }
        self.write(Channel::Refusal, &delta.refusal.unwrap_or_default(), assembly)?;
        for citation in delta.annotations.iter().flatten().filter_map(|annotation| annotation.get("url_citation")) {
            let slot = slot(&mut self.message, assembly)?;
            assembly.cite(slot, citation)?;
        }
        delta.tool_calls.iter().flatten().try_for_each(|fragment| self.call_fragment(fragment, assembly))
    }

    fn write(&mut self, channel: Channel, text: &str, assembly: &mut Assembly) -> Result<(), Fault> {
        if text.is_empty() {
            return Ok(());
        }
        let slot = slot(if channel == Channel::Reasoning { &mut self.reasoning } else { &mut self.message }, assembly)?;
        assembly.delta(slot, channel, text)
    }

    /// A detail's text comes in fragments, and its signature last.
    fn keep_detail(&mut self, detail: Map<String, Value>) {
        let continues = |last: &&mut Map<String, Value>| {
            ["type", "index"].iter().all(|key| last.get(*key) == detail.get(*key)) && !detail.contains_key("data")
        };
        let Some(last) = self.reasoning_details.last_mut().filter(continues) else {
            return self.reasoning_details.push(detail);
        };
        for (key, value) in detail.into_iter().filter(|(_, value)| !value.is_null() && value != "") {
            match (last.get_mut(&key), value) {
                (Some(Value::String(text)), Value::String(more)) if key == "text" || key == "summary" => {
                    text.push_str(&more)
                }
                (_, value) => drop(last.insert(key, value)),
            }
        }
    }

    /// The index may be missing, or the same for every call, so a new id or a second name also begins a call.
    fn call_fragment(&mut self, fragment: &Value, assembly: &mut Assembly) -> Result<(), Fault> {
        let index = fragment.get("index").and_then(Value::as_u64);
        let (id, name) = (string_at(fragment, "/id"), json::cut(string_at(fragment, "/function/name"), 128));
        let arguments =
            fragment.pointer("/function/arguments").filter(|it| !it.is_null()).map(json::plain).unwrap_or_default();
        let is_whole = |call: &OpenCall| json::foreign(&call.arguments).is_ok();
        let same_place =
            |call: &OpenCall| call.index == index && (id.is_empty() || call.id.is_empty() || call.id == id);
        let begins_again = |call: &OpenCall| !name.is_empty() && arguments.starts_with('{') && is_whole(call);
        let found = self.calls.iter().rposition(same_place).filter(|at| !self.calls.get(*at).is_some_and(begins_again));
        if found.is_none() {
            self.calls.push(OpenCall { slot: assembly.open_slot()?, index, ..OpenCall::default() });
        }
        let position = found.unwrap_or(self.calls.len().saturating_sub(1));
        let Some(call) = self.calls.get_mut(position) else { return Ok(()) };

        if call.id.is_empty() {
            call.id = id.to_owned();
        }
        call.extra_content = fragment.get("extra_content").cloned().or(call.extra_content.take());
        call.arguments.push_str(&arguments);
        if call.name.is_empty() && !name.is_empty() {
            call.name = name.to_owned();
            assembly.push(call.slot, Change::CallStarted(Callee::Function(name.to_owned())))?;
        }
        if call.name.is_empty() { Ok(()) } else { assembly.complete(call.slot, Channel::Arguments, &call.arguments) }
    }
}
