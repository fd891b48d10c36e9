//! Writes history as UI messages.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::parts::{Piece, error_text, metadata, ran_before_part, review_part, source_part, without_nulls};
use crate::event::{Event, Need, Runs, ToolStatus};
use crate::ids::{CallId, MessageId, TurnId};
use crate::raw::RawJson;
use crate::replies::{History, HistoryTurn};
use crate::requests::{Input, PartKind, ShownPart};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UseChatMessages")]
pub struct MessageList {
    /// The AI SDK's `UIMessage`s, oldest first.
    pub messages: Vec<RawJson>,
    pub before: Option<TurnId>,
}

#[derive(Serialize)]
struct AssistantMessage {
    id: TurnId,
    role: &'static str,
    metadata: Value,
    parts: Vec<Piece>,
}

pub fn of_history(history: History, base_url: &str) -> MessageList {
    let files_url = format!("{base_url}/v1/conversations/{}/files/", history.conversation.id);
    let turns = history.turns.into_iter().filter(|turn| !turn.erased);
    MessageList { messages: turns.flat_map(|turn| of_turn(turn, &files_url)).collect(), before: history.before }
}

/// Gives the user's message and then the assistant's. A file's address is `files_url` followed by its id.
fn of_turn(turn: HistoryTurn, files_url: &str) -> [RawJson; 2] {
    let input = match turn.input {
        Input::Text(text) => vec![json!({ "type": "text", "text": text })],
        Input::Parts(parts) => parts.into_iter().map(|part| input_part(part, files_url)).collect(),
    };
    let mut metadata = turn.events.last().map(metadata).unwrap_or_default();
    merge(&mut metadata, json!({ "turn_id": turn.turn_id }));
    let mut parts = Vec::new();
    turn.events.into_iter().for_each(|event| add(&mut parts, event, files_url));
    let message_id = turn.message_id.unwrap_or_else(|| MessageId::for_input_of(&turn.turn_id));
    [
        RawJson::of(&json!({ "id": message_id, "role": "user", "parts": input })),
        RawJson::of(&AssistantMessage { id: turn.turn_id, role: "assistant", metadata, parts }),
    ]
}

fn input_part(part: ShownPart, files_url: &str) -> Value {
    let media_type = match part.kind {
        PartKind::Text => return json!({ "type": "text", "text": part.text }),
        PartKind::Image => "image/*",
        PartKind::File => "application/pdf",
    };
    let url = part.file_id.map(|id| format!("{files_url}{id}")).or(part.url);
    let media_type = part.media_type.unwrap_or(media_type.into());
    without_nulls(json!({ "type": "file", "url": url, "mediaType": media_type, "filename": part.filename }))
}

fn merge(part: &mut Value, more: Value) {
    if let (Some(fields), Value::Object(more)) = (part.as_object_mut(), without_nulls(more)) {
        fields.extend(more);
    }
}

fn part_of<'a>(parts: &'a mut [Piece], call_id: &CallId) -> Option<&'a mut Piece> {
    parts.iter_mut().rfind(|part| part.fields.get("toolCallId").is_some_and(|id| id == call_id.as_str()))
}

fn update(parts: &mut [Piece], call_id: &CallId, more: Value) {
    if let Some(part) = part_of(parts, call_id) {
        merge(&mut part.fields, more);
    }
}

fn add_result(part: &mut Piece, status: ToolStatus, output: Option<RawJson>) {
    let more = match status {
        ToolStatus::Ok => {
            part.set_output(output);
            json!({ "state": "output-available" })
        }
        ToolStatus::Denied if part.fields.get("approval").is_some() => json!({ "state": "output-denied" }),
        status => {
            part.ensure_input();
            json!({ "state": "output-error", "errorText": error_text(status) })
        }
    };
    merge(&mut part.fields, more);
}

fn add(parts: &mut Vec<Piece>, event: Event, files_url: &str) {
    let part = match event {
        Event::StepStarted { .. } => json!({ "type": "step-start" }),
        Event::TextDelta { delta, phase, .. } => {
            let phase = phase.map(|phase| json!({ "baton": { "phase": phase } }));
            json!({ "type": "text", "text": delta, "state": "done", "providerMetadata": phase })
        }
        Event::RefusalDelta { delta, .. } => json!({ "type": "text", "text": delta, "state": "done" }),
        Event::ReasoningDelta { delta, .. } => json!({ "type": "reasoning", "text": delta, "state": "done" }),
        Event::Citation { source, .. } if parts.iter().all(|part| part.fields != source_part(&source)) => {
            source_part(&source)
        }
        Event::File { file, .. } => {
            json!({ "type": "file", "url": format!("{files_url}{}", file.file_id), "mediaType": file.media_type, "filename": file.filename })
        }
        Event::Notice { code, message } if !code.is_passing() => {
            json!({ "type": "data-notice", "data": { "code": code, "message": message } })
        }
        Event::TurnEnded { error: Some(error), .. } => json!({ "type": "data-error", "data": error }),
        Event::ToolStarted { call_id, name, label, runs } => json!({
            "type": format!("tool-{name}"),
            "toolCallId": call_id,
            "state": "input-streaming",
            "title": label,
            "providerExecuted": runs != Runs::Client,
        }),
        Event::ToolCalled { call_id, arguments, .. } => {
            part_of(parts, &call_id).into_iter().for_each(|part| part.set_input(&arguments));
            return update(parts, &call_id, json!({ "state": "input-available" }));
        }
        Event::ToolAnswered { call_id, approved: false, .. } => {
            return update(parts, &call_id, json!({ "approval": { "id": call_id, "approved": false } }));
        }
        Event::ToolResult { call_id, status, output, .. } => {
            if let Some(part) = part_of(parts, &call_id) {
                add_result(part, status, output);
            }
            return;
        }
        Event::TurnWaiting { calls, .. } => {
            for call in calls {
                let id = &call.call_id;
                match call.needs {
                    Need::Approval => {
                        update(parts, id, json!({ "state": "approval-requested", "approval": { "id": id } }))
                    }
                    Need::Review => parts.push(review_part(&call).into()),
                    Need::Output => {}
                }
                parts.extend(ran_before_part(&call).map(Piece::from));
            }
            return;
        }
        _ => return,
    };
    parts.push(part.into());
}
