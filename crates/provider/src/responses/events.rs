//! Reads the Responses API's stream events. Unknown ones are skipped; a damaged one that matters is a failure.

use std::borrow::Cow;

use baton_protocol::event::CutReason;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::output::{Header, Output, read};
use crate::assembly::Assembly;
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

#[derive(Default)]
pub struct Events {
    /// The outputs are in the order of their slots.
    outputs: Vec<Output>,
}

impl EventReader for Events {
    fn event(&mut self, data: &str, assembly: &mut Assembly) -> Result<Heard, Fault> {
        let wire: Wire = serde_json::from_str(data).map_err(|_| Fault::garbled("an event is not a JSON object"))?;
        assembly.sequence = number(wire.sequence_number).or(assembly.sequence);
        match wire.kind.strip_prefix("response.").unwrap_or(&wire.kind) {
            "output_text.delta" => {
                let message = self.find(&wire, "message", assembly)?;
                assembly.delta(message.slot, message.channel, &read::<Text>(wire.delta)?.0)?;
            }
            "refusal.delta" => {
                let slot = self.find(&wire, "message", assembly)?.slot;
                assembly.delta(slot, Channel::Refusal, &read::<Text>(wire.delta)?.0)?;
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta" => {
                let reasoning = self.find(&wire, "reasoning", assembly)?;
                let part = number(wire.summary_index);
                if reasoning.summary_part.is_some() && reasoning.summary_part != part {
                    assembly.delta(reasoning.slot, Channel::Reasoning, "\n\n")?;
                }
                reasoning.summary_part = part;
                assembly.delta(reasoning.slot, Channel::Reasoning, &read::<Text>(wire.delta)?.0)?;
            }
            "function_call_arguments.delta" => {
                self.arguments(&wire, "function_call", &read::<Text>(wire.delta)?.0, assembly)?
            }
            "mcp_call_arguments.delta" => self.arguments(&wire, "mcp_call", &read::<Text>(wire.delta)?.0, assembly)?,
            "code_interpreter_call_code.delta" => self.code(&wire, Some(&read::<Text>(wire.delta)?.0), assembly)?,
            "code_interpreter_call_code.done" => self.code(&wire, None, assembly)?,
            "output_text.annotation.added" => {
                let annotation = read(wire.annotation).unwrap_or_default();
                self.find(&wire, "message", assembly)?.annotate(&annotation, assembly)?;
            }
            "output_item.added" => {
                let header: Header = read(wire.item)?;
                self.open(number(wire.output_index), &header.kind, assembly)?.begin(&header, assembly)?;
            }
            "output_item.done" => {
                let header: Header = read(wire.item)?;
                let position = self.position(number(wire.output_index), header.id(), &header.kind);
                let position = position.filter(|at| wire.output_index.is_some() || self.could_be(*at, &header));
                self.at(position, number(wire.output_index), &header.kind, assembly)?.finish(
                    &header,
                    read(wire.item)?,
                    assembly,
                )?;
            }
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

    fn end(&mut self, _: StreamEnd, _: &mut Assembly) -> Result<Option<Reply>, Fault> {
        Ok(None)
    }
}

impl Events {
    /// Servers leave out the index, or change the id from event to event, so each is tried in turn.
    fn position(&self, index: Option<u64>, id: &str, kind: &str) -> Option<usize> {
        let last = |wanted: &dyn Fn(&Output) -> bool| self.outputs.iter().rposition(|it| it.kind == kind && wanted(it));
        match index {
            Some(_) => last(&|output| output.index == index),
            None => last(&|output| !id.is_empty() && output.id == id).or_else(|| last(&|output| !output.is_finished())),
        }
    }

    /// With no index, one of several open calls must not be taken for another.
    fn could_be(&self, position: usize, header: &Header) -> bool {
        self.outputs.get(position).is_some_and(|output| output.call_id.is_empty() || output.call_id == header.call_id())
    }

    fn locate(&self, wire: &Wire, kind: &str) -> Option<usize> {
        let index = number(wire.output_index);
        let id = wire.item_id.filter(|_| index.is_none()).and_then(|id| read::<Text>(Some(id)).ok());
        self.position(index, id.as_ref().map_or("", |id| &id.0), kind)
    }

    fn open(&mut self, index: Option<u64>, kind: &str, assembly: &mut Assembly) -> Result<&mut Output, Fault> {
        self.at(None, index, kind, assembly)
    }

    /// Gives the output at `position`. If there is no position, it opens a new output.
    fn at(
        &mut self,
        position: Option<usize>,
        index: Option<u64>,
        kind: &str,
        assembly: &mut Assembly,
    ) -> Result<&mut Output, Fault> {
        if position.is_none() {
            self.outputs.push(Output::new(assembly.open_slot()?, index, kind));
        }
        let position = position.unwrap_or(self.outputs.len().saturating_sub(1));
        self.outputs.get_mut(position).ok_or_else(|| Fault::garbled("an event names no Item"))
    }

    fn find(&mut self, wire: &Wire, kind: &str, assembly: &mut Assembly) -> Result<&mut Output, Fault> {
        self.at(self.locate(wire, kind), number(wire.output_index), kind, assembly)
    }

    /// Gives the slot of a call whose start has been passed on.
    fn announced(&self, wire: &Wire, kind: &str) -> Option<usize> {
        self.locate(wire, kind).filter(|at| self.outputs.get(*at).is_some_and(Output::is_running))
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
        assembly.stored = response.store == Some(true);
        // Some servers have no `response.incomplete`, and put the status in `response.completed`.
        let incomplete = match (kind, response.status.as_deref()) {
            ("created" | "queued" | "in_progress", _) => return Ok(Heard::Progress),
            ("failed", _) | (_, Some("failed" | "cancelled")) => return Err(Fault::from_json(&response.error, None)),
            ("incomplete", _) | (_, Some("incomplete")) => true,
            ("completed", _) | (_, Some("completed")) => false,
            _ => return Ok(Heard::Progress),
        };

        let (order, inconsistent_calls) = self.reconcile(&response.output.unwrap_or_default(), assembly)?;
        let mut reply = Reply { inconsistent_calls, ..assembly.reply(Some(&response.usage)) };
        let reason = string_at(&response.incomplete_details, "/reason");
        reply.incomplete = incomplete.then(|| CutReason::from_provider(reason));
        let mut outputs: Vec<_> = std::mem::take(&mut self.outputs).into_iter().map(Some).collect();
        let mut replayable = true;
        for output in order.into_iter().filter_map(|position| outputs.get_mut(position)?.take()) {
            replayable &= output.can_be_replayed(&reply);
            output.add_to(&mut reply, assembly)?;
        }
        if !replayable {
            reply.native.clear();
        }
        Ok(Heard::Finished(Box::new(reply)))
    }

    /// Either the stream or the final list may lack an Item, so the reply is their union. Gives the outputs' order,
    /// and how many calls only one of the two had.
    fn reconcile(&mut self, listed: &[&RawValue], assembly: &mut Assembly) -> Result<(Vec<usize>, usize), Fault> {
        let headers = listed.iter().map(|raw| read(Some(raw))).collect::<Result<Vec<Header>, _>>()?;
        let mut unclaimed: Vec<usize> = (0..self.outputs.len()).collect();
        unclaimed.sort_by_key(|at| self.outputs.get(*at).and_then(|output| output.index));
        let mut claim = |wanted: &dyn Fn(&Output) -> bool| {
            let found = unclaimed.iter().position(|at| self.outputs.get(*at).is_some_and(wanted))?;
            Some(unclaimed.remove(found))
        };
        let same: Vec<_> = headers.iter().map(|header| claim(&|output| output.is(header))).collect();
        let alike = |(same, header): (Option<usize>, &Header)| {
            same.or_else(|| claim(&|output| output.kind == header.kind && output.call_id.is_empty()))
        };
        let positions: Vec<_> = same.into_iter().zip(&headers).map(alike).collect();

        let mut order = Vec::new();
        let mut inconsistent = 0;
        for ((position, header), raw) in positions.into_iter().zip(&headers).zip(listed) {
            inconsistent += usize::from(position.is_none() && !header.call_id().is_empty());
            let output = self.at(position, None, &header.kind, assembly)?;
            output.finish(header, raw, assembly)?;
            order.push(output.slot);
        }
        inconsistent +=
            unclaimed.iter().filter_map(|at| self.outputs.get(*at)).filter(|it| !it.call_id.is_empty()).count();
        order.append(&mut unclaimed);
        Ok((order, inconsistent))
    }
}
