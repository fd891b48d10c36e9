//! Encodes a turn's events as UI message chunks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::json;

use super::parts::{Piece, error_text, metadata, ran_before_part, review_part, source_part};
use crate::encoder::{Encoder, Gap, write_data};
use crate::error::Result;
use crate::event::{CutReason, Entry, Event, FileInfo, Need, Reason, Runs, Status, ToolStatus, WaitingCall};
use crate::ids::{CallId, FileId, ItemId, TurnId};
use crate::json;
use crate::raw::RawJson;

const RESTARTED: &str = "The answer was interrupted and is being written again. Resume or reload the chat to see it.";

/// Tells whether a file is still stored.
pub type HasFile = Box<dyn Fn(&FileId) -> bool>;

pub struct Chunks {
    /// The client understands `reset-step`, and so can take back a step that is tried again.
    reset_step: bool,
    has_file: HasFile,
    gaps: Vec<Gap>,
    step: Option<u32>,
    /// This holds the kind and id of each text or reasoning part that is open.
    parts: Vec<(&'static str, ItemId)>,
    /// This is the step's text so far.
    shown: String,
    /// After a retry, the new attempt has repeated this many bytes of `shown`.
    repeated: Option<usize>,
    calls: BTreeMap<CallId, StartedCall>,
    /// The client should be asked about these calls at the next wait. It acts each time that it is asked.
    fresh: BTreeSet<CallId>,
    sources: BTreeSet<String>,
}

struct StartedCall {
    runs: Runs,
    label: Option<String>,
}

fn send(out: &mut String, chunk: impl Into<Piece>) {
    write_data(out, &json::text(&chunk.into()));
}

impl Encoder for Chunks {
    fn entry(&mut self, entry: &Entry, out: &mut String) -> Result<ControlFlow<()>> {
        Ok(self.event(entry.event()?, out))
    }

    fn rejoin(&mut self, turn: &TurnId, out: &mut String) {
        start(turn, out);
    }

    fn take_gaps(&mut self) -> Vec<Gap> {
        std::mem::take(&mut self.gaps)
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("x-vercel-ai-ui-message-stream", "v1")]
    }
}

fn start(turn_id: &TurnId, out: &mut String) {
    let metadata = json!({ "turn_id": turn_id, "status": Status::Running });
    send(out, json!({ "type": "start", "messageId": turn_id, "messageMetadata": metadata }));
}

impl Chunks {
    pub fn new(reset_step: bool, has_file: HasFile) -> Self {
        Self {
            reset_step,
            has_file,
            gaps: Vec::new(),
            step: None,
            parts: Vec::new(),
            shown: String::new(),
            repeated: None,
            calls: BTreeMap::new(),
            fresh: BTreeSet::new(),
            sources: BTreeSet::new(),
        }
    }

    fn event(&mut self, event: Event, out: &mut String) -> ControlFlow<()> {
        match event {
            Event::TurnStarted { turn_id, .. } => start(&turn_id, out),
            Event::StepStarted { step } if self.step != Some(step) => {
                self.finish_step(out);
                self.step = Some(step);
                send(out, json!({ "type": "start-step" }));
            }
            Event::StepDiscarded { .. } if self.reset_step => {
                self.parts.clear();
                self.sources.clear();
                send(out, json!({ "type": "reset-step" }));
            }
            Event::StepDiscarded { .. } => self.repeated = Some(0),
            Event::TextDelta { item_id, delta, phase } => return self.text(item_id, &delta, phase.is_some(), out),
            Event::RefusalDelta { item_id, delta } => return self.text(item_id, &delta, false, out),
            Event::ReasoningDelta { .. } if self.repeated.is_some() => {}
            Event::ReasoningDelta { item_id, delta } => self.delta("reasoning", item_id, &delta, false, out),
            Event::StepFinished { status, .. } => {
                if status == Status::Completed && self.repeated.is_some_and(|repeated| repeated < self.shown.len()) {
                    return self.fail(RESTARTED, out);
                }
                self.shown.clear();
                self.repeated = None;
                self.parts
                    .drain(..)
                    .for_each(|(kind, id)| send(out, json!({ "type": format!("{kind}-end"), "id": id })));
            }
            Event::Citation { source, .. } => {
                let part = source_part(&source);
                if self.sources.insert(json::string_at(&part, "/sourceId").to_owned()) {
                    send(out, part);
                }
            }
            Event::File { file, .. } => self.file(file, out),
            Event::Notice { code, message } => {
                let data = json!({ "code": code, "message": message });
                send(
                    out,
                    json!({ "type": "data-notice", "data": data, "transient": code.is_passing().then_some(true) }),
                )
            }
            Event::TurnWaiting { ref calls, .. } => {
                calls.iter().for_each(|call| self.ask(call, out));
                self.finish_step(out);
                send(
                    out,
                    json!({ "type": "finish", "finishReason": "tool-calls", "messageMetadata": metadata(&event) }),
                );
                return done(out);
            }
            Event::TurnEnded { .. } => return self.end(&event, out),
            event => self.tool(event, out),
        }
        Continue(())
    }

    /// `useChat` shows a file from its URL alone, and would send no token with it, so the URL holds the file's data.
    fn file(&mut self, FileInfo { file_id, media_type, .. }: FileInfo, out: &mut String) {
        const END_OF_CHUNK: &str = "\"}\n\n";
        if (self.has_file)(&file_id) {
            let url = format!("data:{media_type};base64,");
            send(out, json!({ "type": "file", "mediaType": media_type, "url": url }));
            self.gaps.push(Gap { at: out.len() - END_OF_CHUNK.len(), file: file_id });
        }
    }

    /// Without `reset-step` the client cannot take text back. A retry that repeats itself goes on unnoticed; one that
    /// says something else ends this stream, since showing it would double the answer.
    fn text(&mut self, item_id: ItemId, mut delta: &str, is_commentary: bool, out: &mut String) -> ControlFlow<()> {
        let mut id = item_id;
        if let Some(repeated) = self.repeated {
            let owed = self.shown.get(repeated..).unwrap_or_default();
            let Some(new) = delta.strip_prefix(owed).or(owed.starts_with(delta).then_some("")) else {
                return self.fail(RESTARTED, out);
            };
            self.repeated = Some(repeated + delta.len());
            delta = new;
            id = self.parts.iter().rfind(|(kind, _)| *kind == "text").map_or(id, |(_, open)| open.clone());
        }
        if !delta.is_empty() {
            self.shown.push_str(delta);
            self.delta("text", id, delta, is_commentary, out);
        }
        Continue(())
    }

    fn delta(&mut self, kind: &'static str, id: ItemId, delta: &str, is_commentary: bool, out: &mut String) {
        let part = (kind, id);
        let id = json::text(&part.1);
        if !self.parts.contains(&part) {
            let phase = is_commentary.then(|| json!({ "baton": { "phase": "commentary" } }));
            send(out, json!({ "type": format!("{kind}-start"), "id": part.1, "providerMetadata": phase }));
            self.parts.push(part);
        }
        write!(out, "data: {{\"type\":\"{kind}-delta\",\"id\":{id},\"delta\":{}}}\n\n", json::text(&delta)).ok();
    }

    /// A call's input streams only if it can be taken back. A client tool's is withheld until the turn waits for it,
    /// because the client runs the tool as soon as its input is available.
    fn tool(&mut self, event: Event, out: &mut String) {
        match event {
            Event::ToolStarted { call_id, name, label, runs } => {
                self.calls.insert(call_id.clone(), StartedCall { runs, label });
                if self.reset_step {
                    send(out, self.input("tool-input-start", &call_id, &name, None));
                }
            }
            Event::ToolArgumentsDelta { call_id, delta } if self.reset_step && self.calls.contains_key(&call_id) => {
                send(out, json!({ "type": "tool-input-delta", "toolCallId": call_id, "inputTextDelta": delta }));
            }
            Event::ToolCalled { call_id, name, arguments } => {
                let is_clients = self.calls.get(&call_id).is_some_and(|call| call.runs == Runs::Client);
                if !is_clients {
                    send(out, self.input("tool-input-available", &call_id, &name, Some(&arguments)));
                } else if !self.reset_step {
                    send(out, self.input("tool-input-start", &call_id, &name, None));
                    send(
                        out,
                        json!({ "type": "tool-input-delta", "toolCallId": call_id, "inputTextDelta": arguments.for_javascript().text() }),
                    );
                }
                self.fresh.insert(call_id);
            }
            Event::ToolAnswered { call_id, .. } => drop(self.fresh.insert(call_id)),
            // A call that began and was never made is one that the client has not been shown.
            Event::ToolResult { call_id, .. }
                if !self.reset_step && self.calls.contains_key(&call_id) && !self.fresh.contains(&call_id) => {}
            Event::ToolResult { call_id, status: ToolStatus::Ok, output, .. } => {
                let mut chunk = Piece::from(json!({ "type": "tool-output-available", "toolCallId": call_id }));
                chunk.set_output(output);
                send(out, chunk);
            }
            Event::ToolResult { call_id, status: ToolStatus::Denied, .. } => {
                send(out, json!({ "type": "tool-output-denied", "toolCallId": call_id }));
            }
            Event::ToolResult { call_id, status, .. } => {
                send(
                    out,
                    json!({ "type": "tool-output-error", "toolCallId": call_id, "errorText": error_text(status) }),
                );
            }
            _ => {}
        }
    }

    /// `providerExecuted` keeps the client from running the tool itself.
    fn input(&self, kind: &str, call_id: &CallId, name: &str, input: Option<&RawJson>) -> Piece {
        let title = self.calls.get(call_id).and_then(|call| call.label.as_deref());
        let fields =
            json!({ "type": kind, "toolCallId": call_id, "toolName": name, "providerExecuted": true, "title": title });
        let mut chunk = Piece::from(fields);
        input.into_iter().for_each(|input| chunk.set_input(input));
        chunk
    }

    fn ask(&self, call: &WaitingCall, out: &mut String) {
        let WaitingCall { call_id, name, arguments, needs, .. } = call;
        if !self.fresh.contains(call_id) {
            return;
        }
        let mut input = self.input("tool-input-available", call_id, name, Some(arguments));
        if let Some(flag) = input.fields.get_mut("providerExecuted") {
            *flag = (*needs != Need::Output).into();
        }
        send(out, input);
        match needs {
            Need::Approval => {
                send(out, json!({ "type": "tool-approval-request", "approvalId": call_id, "toolCallId": call_id }))
            }
            Need::Review => send(out, review_part(call)),
            Need::Output => {}
        }
        if let Some(part) = ran_before_part(call) {
            send(out, part);
        }
    }

    fn finish_step(&mut self, out: &mut String) {
        if self.step.take().is_some() {
            send(out, json!({ "type": "finish-step" }));
        }
    }

    fn end(&mut self, event: &Event, out: &mut String) -> ControlFlow<()> {
        let Event::TurnEnded { status, reason, error, .. } = event else { return Continue(()) };
        self.finish_step(out);
        let finish_reason = match (status, reason) {
            (Status::Completed, _) => "stop",
            (Status::Refused, _) | (_, Some(Reason::Cut(CutReason::ContentFilter))) => "content-filter",
            (_, Some(Reason::Cut(CutReason::MaxOutputTokens))) => "length",
            _ => "other",
        };
        if !matches!(status, Status::Failed | Status::Cancelled) {
            send(out, json!({ "type": "finish", "finishReason": finish_reason, "messageMetadata": metadata(event) }));
            return done(out);
        }
        send(out, json!({ "type": "message-metadata", "messageMetadata": metadata(event) }));
        let Some(error) = error else {
            send(out, json!({ "type": "abort" }));
            return done(out);
        };
        // The client drops whatever follows an error.
        send(out, json!({ "type": "data-error", "data": error }));
        self.fail(&error.message, out)
    }

    fn fail(&self, message: &str, out: &mut String) -> ControlFlow<()> {
        send(out, json!({ "type": "error", "errorText": message }));
        done(out)
    }
}

fn done(out: &mut String) -> ControlFlow<()> {
    out.push_str("data: [DONE]\n\n");
    Break(())
}
