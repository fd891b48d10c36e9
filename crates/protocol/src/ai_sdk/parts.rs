//! The pieces that a stream of chunks and a list of messages have in common.

use serde::Serialize;
use serde_json::{Value, json};

use crate::event::{Event, Source, ToolStatus, WaitingCall};
use crate::raw::RawJson;

/// This is a chunk, or a part of a message. A call's input and output stay text, so they are apart from the rest.
#[derive(Serialize)]
pub struct Piece {
    #[serde(flatten)]
    pub fields: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<RawJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<RawJson>,
}

impl From<Value> for Piece {
    fn from(fields: Value) -> Self {
        Self { fields: without_nulls(fields), input: None, output: None }
    }
}

impl Piece {
    pub fn set_input(&mut self, arguments: &RawJson) {
        self.input = Some(arguments.for_javascript());
    }

    /// The client wants an input on each call that has failed, even if that is null.
    pub fn ensure_input(&mut self) {
        self.input.get_or_insert_default();
    }

    /// An output that is not shown is null.
    pub fn set_output(&mut self, output: Option<RawJson>) {
        self.output = Some(output.as_ref().map(RawJson::for_javascript).unwrap_or_default());
    }
}

/// The client refuses null in an optional field.
pub fn without_nulls(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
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
            let output_json = output_json.as_ref().map(RawJson::for_javascript);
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
