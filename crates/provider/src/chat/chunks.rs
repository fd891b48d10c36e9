//! Reads Chat Completions chunks, in the dialects that servers really send.

use baton_protocol::error::Code;
use baton_protocol::event::CutReason;
use baton_protocol::json::{array_at, string_at};
use baton_protocol::usage::Tokens;
use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Map, Value};

use super::calls::Calls;
use super::request::assistant_message;
use crate::assembly::Assembly;
use crate::fault::{Cause, Fault};
use crate::item::Native;
use crate::model_api::{EventReader, Heard, StreamEnd};
use crate::reply::{Channel, Part, Reply};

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
pub struct Chunks {
    message: Option<usize>,
    reasoning: Option<usize>,
    calls: Calls,
    /// Providers want their reasoning back in one of these two forms. DeepSeek wants even an empty one.
    reasoning_content: Option<String>,
    reasoning_details: Vec<Map<String, Value>>,
    finish_reason: Option<String>,
}

fn slot(own: &mut Option<usize>, assembly: &mut Assembly) -> Result<usize, Fault> {
    Ok(*own.insert(own.map_or_else(|| assembly.open_slot(), Ok)?))
}

impl EventReader for Chunks {
    fn event(&mut self, data: &str, assembly: &mut Assembly) -> Result<Heard, Fault> {
        let chunk: Chunk = serde_json::from_str(data).map_err(|_| Fault::garbled("an event is not a chat chunk"))?;
        let Chunk { id, choices, usage, x_groq, error } = chunk;
        if assembly.response_id.is_none() && error.is_null() {
            assembly.note_response_id(id);
        }
        let before = assembly.streamed_bytes;
        // OpenRouter reports the token limit twice: as the finish reason, and then as an error.
        let has_failed = !error.is_null() && self.finish_reason.as_deref() != Some("length");
        if let Some(choice) = choices.into_iter().flatten().next().filter(|_| !has_failed) {
            self.finish_reason = self
                .finish_reason
                .take()
                .or(choice.finish_reason.filter(|reason| !reason.is_empty()).map(|it| it.to_lowercase()));
            self.delta(choice.delta.unwrap_or_default(), assembly)?;
        }
        if let Some(usage) = [Some(&usage), x_groq.get("usage")].into_iter().flatten().find(|it| it.is_object()) {
            assembly.note_usage(usage);
        }
        if has_failed {
            return Err(Fault::from_json(&error, None));
        }
        Ok(if assembly.streamed_bytes > before { Heard::Progress } else { Heard::KeepAlive })
    }

    /// Usage follows the finish reason, so the reply waits for the end. One server sends no reason at all.
    fn end(&mut self, how: StreamEnd, assembly: &mut Assembly) -> Result<Option<Reply>, Fault> {
        let is_empty = self.message.is_none() && self.calls.is_empty();
        // A model may spend its whole limit on reasoning that it does not show.
        let has_counted_output = assembly.usage_so_far().is_some_and(|usage| usage.output_tokens > Tokens::ZERO);
        let incomplete = match self.finish_reason.as_deref() {
            None if how == StreamEnd::ConnectionClosed || is_empty => return Ok(None),
            Some("tool_calls" | "function_call") if self.calls.is_empty() => {
                return Err(Fault::garbled("the response ended in order to call a tool, but it has no call"));
            }
            None
            | Some("stop" | "tool_calls" | "function_call" | "end_turn" | "eos" | "eos_token" | "stop_sequence") => {
                None
            }
            Some("error") => return Err(Fault::from_json(&"the stream finished with an error".into(), None)),
            Some("model_context_window_exceeded") if assembly.streamed_bytes == 0 => {
                return Err(Fault::new(Cause::Overflow, Code::ContextOverflow, "the context window is exceeded"));
            }
            Some("length") if assembly.streamed_bytes == 0 && !has_counted_output => {
                return Err(Fault::invalid("the response reached its limit of tokens before the first"));
            }
            Some("length" | "model_length" | "max_tokens" | "model_context_window_exceeded") => {
                Some(CutReason::MaxOutputTokens)
            }
            Some("content_filter" | "sensitive" | "safety" | "prohibited_content") => Some(CutReason::ContentFilter),
            Some(_) if is_empty => {
                return Err(Fault::garbled("the response stopped short, before it had said anything"));
            }
            Some(reason) => Some(CutReason::from_provider(reason)),
        };
        if let Some(slot) = self.message {
            assembly.complete(slot, Channel::Answer, "")?;
        }
        let mut reply = Reply { incomplete, ..assembly.reply() };
        let said = self.message.map(|slot| assembly.said(slot)).unwrap_or_default();
        reply.item_types.extend(self.reasoning.map(|_| "reasoning".to_owned()));
        reply.item_types.extend(self.message.map(|_| "message".to_owned()));
        reply.parts.extend(self.message.map(|slot| (slot, Part::Said(said.clone()))));

        let calls = std::mem::take(&mut self.calls).add_to(&mut reply, assembly)?;
        reply.native.extend(self.native_message(&said, calls));
        Ok(Some(reply))
    }
}

impl Chunks {
    fn delta(&mut self, delta: Delta, assembly: &mut Assembly) -> Result<(), Fault> {
        let details = delta.reasoning_details.unwrap_or_default();
        let detailed = details.iter().filter_map(|detail| detail.get("text").or(detail.get("summary"))?.as_str());
        let detailed: String = detailed.collect();
        let content = delta.reasoning_content.as_deref();
        // A server may send the same reasoning in two of these.
        let dialects = [content.unwrap_or_default(), delta.reasoning.as_str().unwrap_or_default(), &detailed];
        self.write(
            Channel::Reasoning,
            dialects.into_iter().find(|text| !text.is_empty()).unwrap_or_default(),
            assembly,
        )?;
        if let Some(content) = content {
            self.reasoning_content.get_or_insert_default().push_str(content);
        }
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
        delta.tool_calls.iter().flatten().try_for_each(|fragment| self.calls.add(fragment, assembly))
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

    /// Gives the message as this server wants it back, or None if its plain form says as much.
    fn native_message(&mut self, said: &str, calls: Vec<Value>) -> Option<Native> {
        let in_tool_loop = !calls.is_empty();
        if !in_tool_loop && (said.is_empty() || self.reasoning_content.is_none()) {
            return None;
        }
        let mut message = assistant_message(said, calls);
        if let Some(reasoning) = self.reasoning_content.take() {
            message.insert("reasoning_content".to_owned(), reasoning.into());
        }
        if in_tool_loop && !self.reasoning_details.is_empty() {
            message.insert("reasoning_details".to_owned(), std::mem::take(&mut self.reasoning_details).into());
        }
        Some(Native { raw: to_raw_value(&message).ok()?, result: None })
    }
}
