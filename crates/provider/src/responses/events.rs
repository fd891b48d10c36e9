//! Reads the Responses API's stream events. Unknown ones are skipped; a damaged one that matters is a failure.

use std::borrow::Cow;

use baton_protocol::event::CutReason;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::output::{Header, Output, read};
use super::outputs::{Address, Outputs};
use crate::assembly::Assembly;
use crate::call_identity;
use crate::fault::Fault;
use crate::model_api::{EventReader, Heard, StreamEnd};
use crate::reply::{Change, Channel, Reply};
use baton_protocol::json::{self, string_at};

/// Every field but the type is left unparsed until the type is known to use it.
#[derive(Deserialize)]
struct Wire<'a> {
    #[serde(rename = "type", default, borrow)]
    kind: Cow<'a, str>,
    sequence_number: Option<&'a RawValue>,
    output_index: Option<&'a RawValue>,
    summary_index: Option<&'a RawValue>,
    item_id: Option<&'a RawValue>,
    delta: Option<&'a RawValue>,
    arguments: Option<&'a RawValue>,
    item: Option<&'a RawValue>,
    annotation: Option<&'a RawValue>,
    response: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Response<'a> {
    id: Option<String>,
    status: Option<String>,
    store: Option<bool>,
    #[serde(borrow)]
    output: Option<Vec<&'a RawValue>>,
    #[serde(default)]
    usage: Value,
    #[serde(default)]
    incomplete_details: Value,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn number(raw: Option<&RawValue>) -> Option<u64> {
    raw?.get().parse().ok()
}

impl<'a> Wire<'a> {
    fn address(&self, kind: &'a str) -> Address<'a> {
        let index = number(self.output_index);
        let id = self.item_id.filter(|_| index.is_none()).and_then(|id| read::<Text>(Some(id)).ok());
        Address { kind, index, id: id.map(|id| id.0).unwrap_or_default() }
    }
}

#[derive(Default)]
pub struct Events {
    outputs: Outputs,
}

impl EventReader for Events {
    fn event(&mut self, data: &str, assembly: &mut Assembly) -> Result<Heard, Fault> {
        let wire: Wire = serde_json::from_str(data).map_err(|_| Fault::garbled("an event is not a JSON object"))?;
        let sequence = number(wire.sequence_number);
        if sequence.is_some() && sequence <= assembly.resumed_after && wire.response.is_none() {
            return Ok(Heard::KeepAlive);
        }
        assembly.sequence = assembly.sequence.max(sequence);
        match wire.kind.strip_prefix("response.").unwrap_or(&wire.kind) {
            "output_text.delta" => {
                if let Some(message) = self.receiver(&wire, "message", assembly)? {
                    assembly.delta(message.slot, message.channel, &read::<Text>(wire.delta)?.0)?;
                }
            }
            "refusal.delta" => {
                if let Some(message) = self.receiver(&wire, "message", assembly)? {
                    assembly.delta(message.slot, Channel::Refusal, &read::<Text>(wire.delta)?.0)?;
                }
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta" => {
                self.reasoning(&wire, assembly)?;
            }
            "function_call_arguments.delta" => {
                self.arguments(&wire, "function_call", &read::<Text>(wire.delta)?.0, assembly)?
            }
            "function_call_arguments.done" => {
                if let Some((call, arguments)) =
                    self.outputs.find_mut(&wire.address("function_call")).zip(read::<Text>(wire.arguments).ok())
                {
                    call.note_arguments(&arguments.0);
                }
            }
            "mcp_call_arguments.delta" => self.arguments(&wire, "mcp_call", &read::<Text>(wire.delta)?.0, assembly)?,
            "code_interpreter_call_code.delta" => self.code(&wire, Some(&read::<Text>(wire.delta)?.0), assembly)?,
            "code_interpreter_call_code.done" => self.code(&wire, None, assembly)?,
            "output_text.annotation.added" => {
                if let Some(message) = self.receiver(&wire, "message", assembly)? {
                    message.annotate(&read(wire.annotation).unwrap_or_default(), assembly)?;
                }
            }
            "output_item.added" => {
                self.outputs.open(&read::<Header>(wire.item)?, number(wire.output_index), assembly)?
            }
            "output_item.done" => self.outputs.close(read(wire.item)?, number(wire.output_index), assembly)?,
            kind @ ("created" | "queued" | "in_progress" | "completed" | "incomplete" | "failed" | "polled") => {
                return self.lifecycle(kind, read(wire.response)?, assembly);
            }
            "keepalive" | "ping" => return Ok(Heard::KeepAlive),
            kind if kind == "error" || (kind.is_empty() && wire.error.is_some()) => {
                return Err(Fault::from_json(&json::foreign_or_string(data), None));
            }
            kind => {
                if let Some((kind, stage @ ("in_progress" | "searching" | "interpreting" | "generating"))) =
                    kind.split_once('.')
                    && let Some(call) = self.announced(&wire, kind)
                {
                    assembly.push(call, Change::HostedProgress(stage.to_owned()))?;
                }
            }
        }
        Ok(Heard::Progress)
    }

    fn expects_image(&self) -> bool {
        self.outputs.of_kind("image_generation_call").next().is_some()
    }

    fn end(&mut self, _: StreamEnd, _: &mut Assembly) -> Result<Option<Reply>, Fault> {
        Ok(None)
    }
}

impl Events {
    /// Gives the output that a delta belongs to, or None if the delta may have been heard before.
    fn receiver(&mut self, wire: &Wire, kind: &str, assembly: &mut Assembly) -> Result<Option<&mut Output>, Fault> {
        let output = self.outputs.find_or_add(&wire.address(kind), assembly)?;
        Ok(Some(output).filter(|output| !output.may_be_repeat))
    }

    /// Gives the slot of a call whose start has been passed on.
    fn announced(&self, wire: &Wire, kind: &str) -> Option<usize> {
        let call = self.outputs.find(&wire.address(kind))?;
        (call.is_running() && !call.may_be_repeat).then_some(call.slot)
    }

    fn reasoning(&mut self, wire: &Wire, assembly: &mut Assembly) -> Result<(), Fault> {
        let Some(reasoning) = self.receiver(wire, "reasoning", assembly)? else { return Ok(()) };
        let part = number(wire.summary_index);
        if reasoning.summary_part.is_some() && reasoning.summary_part != part {
            assembly.delta(reasoning.slot, Channel::Reasoning, "\n\n")?;
        }
        reasoning.summary_part = part;
        assembly.delta(reasoning.slot, Channel::Reasoning, &read::<Text>(wire.delta)?.0)
    }

    fn arguments(&self, wire: &Wire, kind: &str, delta: &str, assembly: &mut Assembly) -> Result<(), Fault> {
        self.announced(wire, kind).map_or(Ok(()), |slot| assembly.delta(slot, Channel::Arguments, delta))
    }

    /// Streams code as the JSON arguments `{"code":"..."}`. Passing no code closes the JSON.
    fn code(&self, wire: &Wire, code: Option<&str>, assembly: &mut Assembly) -> Result<(), Fault> {
        let Some(slot) = self.announced(wire, "code_interpreter_call") else { return Ok(()) };
        let begun = assembly.heard(slot, Channel::Arguments) > 0;
        let quoted = json::text(&code);
        let escaped = quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default();
        match (code, begun) {
            (Some(_), false) => assembly.delta(slot, Channel::Arguments, &format!(r#"{{"code":"{escaped}"#)),
            (Some(_), true) => assembly.delta(slot, Channel::Arguments, escaped),
            (None, true) => assembly.delta(slot, Channel::Arguments, "\"}"),
            (None, false) => Ok(()),
        }
    }

    fn lifecycle(&mut self, kind: &str, response: Response, assembly: &mut Assembly) -> Result<Heard, Fault> {
        assembly.note_response_id(response.id);
        assembly.note_usage(&response.usage);
        assembly.stored = response.store == Some(true);
        // Some servers have no `response.incomplete`, and put the status in `response.completed`.
        let incomplete = match (kind, response.status.as_deref()) {
            ("created" | "queued" | "in_progress", _) => return Ok(Heard::Progress),
            ("failed", _) | (_, Some("failed" | "cancelled")) => return Err(Fault::from_json(&response.error, None)),
            ("incomplete", _) | (_, Some("incomplete")) => true,
            ("completed", _) | (_, Some("completed")) => false,
            _ => return Ok(Heard::Progress),
        };

        let reconciled = std::mem::take(&mut self.outputs).reconcile(&response.output.unwrap_or_default(), assembly)?;
        let mut reply = Reply { inconsistent_calls: reconciled.inconsistent_calls, ..assembly.reply() };
        let reason = string_at(&response.incomplete_details, "/reason");
        reply.incomplete = incomplete.then(|| CutReason::from_provider(reason));
        let can_be_replayed = reconciled.outputs.iter().all(|output| output.can_be_replayed(&reply));
        for output in reconciled.outputs {
            output.add_to(&mut reply, assembly)?;
        }
        let has_usable_ids = call_identity::are_usable_ids(reply.calls().map(|(_, call)| call.provider_id.as_str()));
        reply.stored &= has_usable_ids;
        if !can_be_replayed || !has_usable_ids {
            reply.native.clear();
        }
        Ok(Heard::Finished(Box::new(reply)))
    }
}
