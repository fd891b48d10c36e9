//! Builds Baton's HTTP replies.

use baton_protocol::error::{Code, Error, ErrorReply, Result};
use baton_protocol::ids::RequestId;
use baton_protocol::json;
use http::StatusCode;
use serde::Serialize;
use serde_json::json;

use crate::allowance::Share;
use crate::allowance::outflow::{self, Parcel};
use crate::platform::Host;
use crate::platform::http::{Chunks, JSON, Payload, Response, set_header};

pub const JSON_LINES: &str = "application/x-ndjson";

pub fn with_headers<Text: AsRef<str>>(
    mut response: Response,
    headers: impl IntoIterator<Item = (Text, Text)>,
) -> Response {
    headers.into_iter().for_each(|(name, value)| set_header(response.headers_mut(), name.as_ref(), value.as_ref()));
    response
}

pub fn with_status(mut response: Response, status: StatusCode) -> Response {
    *response.status_mut() = status;
    response
}

pub fn empty() -> Response {
    with_status(Response::new(Payload::Empty), StatusCode::NO_CONTENT)
}

pub fn json(value: &impl Serialize) -> Response {
    json_text(json::text(value))
}

pub fn json_text(text: String) -> Response {
    json_payload(Payload::Bytes(text.into_bytes()))
}

/// Replies with JSON that may be large, and so stays counted against the allowance until the client has taken it.
pub async fn large_json(share: Share, json: Parcel) -> Result<Response> {
    Ok(json_payload(outflow::payload(share, json).await?))
}

fn json_payload(payload: Payload) -> Response {
    with_headers(Response::new(payload), [("content-type", JSON), ("cache-control", "no-store")])
}

pub fn json_line(value: &impl Serialize) -> Vec<u8> {
    [json::text(value).as_bytes(), b"\n"].concat()
}

/// Compression would hold events back, so the headers rule it out.
pub fn stream(content_type: &str, chunks: Chunks) -> Response {
    let headers = [
        ("content-type", content_type),
        ("cache-control", "no-cache, no-store, no-transform"),
        ("content-encoding", "identity"),
    ];
    with_headers(Response::new(Payload::Stream { chunks, length: None }), headers)
}

/// Gives an error's reply. Its cause, if it has one, goes only to the log.
pub fn failure(host: &dyn Host, error: &Error, request_id: &RequestId) -> Response {
    if let Some(cause) = &error.cause {
        let line = json!({ "event": "error", "request_id": request_id, "code": error.code, "cause": cause });
        host.log(&json::text(&line));
    }
    let status = StatusCode::from_u16(error.code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = with_status(json(&ErrorReply { error: error.detail(request_id) }), status);
    if let Some(seconds) = error.retry_after_seconds {
        set_header(response.headers_mut(), "retry-after", &seconds.to_string());
    }
    if error.code == Code::Unauthorized {
        set_header(response.headers_mut(), "www-authenticate", "Bearer");
    }
    response
}
