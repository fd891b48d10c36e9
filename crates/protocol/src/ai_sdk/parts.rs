//! The pieces that a stream of chunks and a list of messages have in common.

use serde_json::{Value, json};

use crate::event::{Event, Source, ToolStatus, WaitingCall};
use crate::json::for_javascript;

/// The client refuses null in an optional field.
pub fn without_nulls(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|name, value| !value.is_null() || name == "output" || name == "input");
    }
    value
}

pub fn source_part(source: &Source) -> Value {
    without_nulls(match (&source.url, &source.filename) {
        (Some(url), _) => json!({ "type": "source-url", "sourceId": url, "url": url, "title": source.title }),
        (None, name) => {
            let name = name.as_deref().unwrap_or("document");
            json!({ "type": "source-document", "sourceId": name, "mediaType": "text/plain", "title": name, "filename": name })
        }
    })
}

pub fn error_text(status: ToolStatus) -> &'static str {
    match status {
        ToolStatus::InvalidArguments => "The model's arguments were not valid.",
        ToolStatus::Timeout => "The tool timed out.",
        ToolStatus::Denied => "The call was not allowed.",
        ToolStatus::Cancelled => "The call was cancelled.",
        ToolStatus::Unknown => "The tool did not reply. It may have taken effect.",
        ToolStatus::Error | ToolStatus::Ok => "The tool failed.",
    }
}

pub fn metadata(last: &Event) -> Value {
    match last {
        Event::TurnEnded { turn_id, status, reason, output_json, usage, .. } => {
            let output_json = output_json.as_ref().map(for_javascript);
            without_nulls(
                json!({ "turn_id": turn_id, "status": status, "reason": reason, "output_json": output_json, "usage": usage }),
            )
        }
        Event::TurnWaiting { .. } => json!({ "status": "waiting" }),
        _ => json!({ "status": "running" }),
    }
}

/// Tells the app that a call which awaits a decision has run before.
pub fn ran_before_part(call: &WaitingCall) -> Option<Value> {
    let earlier = call.ran_before?;
    let data = json!({ "call_id": call.call_id, "at": earlier.at, "status": earlier.status });
    Some(json!({ "type": "data-ran-before", "id": call.call_id, "data": data }))
}

pub fn review_part(call: &WaitingCall) -> Value {
    json!({ "type": "data-review", "id": call.call_id, "data": { "call_id": call.call_id, "name": call.name } })
}
