//! Makes one log line and one data point for each request and each turn. Every field is named here, so that nothing
//! new in the trace can carry a prompt, a key, or a provider's or a tool's words into the log by accident.

use baton_engine::trace::{RequestRecord, Trace};
use baton_engine::{Ending, Turn};
use baton_protocol::json::{self, wire_name};
use baton_protocol::time::{Instant, milliseconds};
use baton_protocol::usage::Usage;
use serde_json::{Value, json};

use super::stored::record::Record;
use crate::platform::{Host, Metric};

/// A report is sent only after its commit, so that a write which fails cannot report a turn twice.
pub struct Report {
    line: Value,
    agent: String,
    /// These are the kind, the status, the error or reason, the provider and the model.
    labels: [String; 5],
    duration_ms: Option<u64>,
    first_token_ms: Option<u64>,
    usage: Usage,
}

impl Report {
    pub fn of_request(record: &Record, turn: &Turn, request: &RequestRecord) -> Self {
        let request = request.show();
        let error = request.error.as_ref().map(|error| {
            json!({ "code": error.code, "http_status": error.http_status, "provider_code": error.provider_code })
        });
        let line = json!({
            "event": "step",
            "step": request.step,
            "purpose": request.purpose,
            "provider": request.provider,
            "model": request.model,
            "chained": request.chained,
            "started_at": request.started_at,
            "first_token_ms": request.first_token_ms,
            "duration_ms": request.duration_ms,
            "status": request.status,
            "reason": request.reason,
            "response_id": request.response_id,
            "upstream_request_id": request.upstream_request_id,
            "stored": request.stored,
            "item_types": request.item_types,
            "usage": request.usage,
            "error": error,
        });
        let detail = request.error.map(|error| wire_name(error.code)).or(request.reason.map(wire_name));
        Self {
            line: with_ids(line, record, turn),
            agent: turn.agent.clone(),
            labels: [
                "step".to_owned(),
                wire_name(request.status),
                detail.unwrap_or_default(),
                request.provider,
                request.model,
            ],
            duration_ms: request.duration_ms,
            first_token_ms: request.first_token_ms,
            usage: request.usage,
        }
    }

    pub fn of_turn(record: &Record, turn: &Turn, trace: &Trace, steps: u32, cause: Option<&str>) -> Self {
        let since_start = |at: Instant| milliseconds(at.since(turn.started_at));
        let duration_ms = turn.ended_at().map(since_start);
        let first_token_ms = trace.requests.iter().find_map(|request| request.heard.first_token_at).map(since_start);
        let reason = turn.ending().and_then(Ending::reason);
        let error = turn.ending().and_then(Ending::error);
        let last = trace.requests.last();
        let item_types = trace.requests.iter().flat_map(|request| &request.end).flat_map(|end| &end.item_types);
        let line = json!({
            "event": "turn",
            "status": turn.status(),
            "reason": reason,
            "error": error,
            "cause": cause,
            "response_id": last.map(|request| &request.heard.response_id),
            "upstream_request_id": last.map(|request| &request.heard.upstream_request_id),
            "item_types": item_types.collect::<Vec<_>>(),
            "steps": steps,
            "calls": trace.calls.len(),
            "recoveries": trace.restarts,
            "disconnects": trace.disconnects,
            "usage": turn.usage,
            "first_token_ms": first_token_ms,
            "duration_ms": duration_ms,
        });
        let detail = error.map(wire_name).or(reason.map(wire_name)).unwrap_or_default();
        let (provider, model) =
            last.map(|request| (request.provider.clone(), request.model.clone())).unwrap_or_default();
        Self {
            line: with_ids(line, record, turn),
            agent: turn.agent.clone(),
            labels: ["turn".to_owned(), wire_name(turn.status()), detail, provider, model],
            duration_ms,
            first_token_ms,
            usage: turn.usage,
        }
    }

    pub fn send(&self, host: &dyn Host) {
        host.log(&json::text(&self.line));
        let doubles = [
            self.duration_ms.unwrap_or_default(),
            self.first_token_ms.unwrap_or_default(),
            self.usage.input_tokens.0,
            self.usage.output_tokens.0,
            self.usage.cached_tokens.0,
            self.usage.reasoning_tokens.0,
        ];
        host.measure(&Metric {
            index: &self.agent,
            blobs: &self.labels.each_ref().map(String::as_str),
            doubles: &doubles,
        });
    }
}

fn with_ids(mut line: Value, record: &Record, turn: &Turn) -> Value {
    let ids = [
        ("request_id", turn.request_id.to_string()),
        ("agent", turn.agent.clone()),
        ("user", record.owner.key()),
        ("conversation_id", record.id.to_string()),
        ("turn_id", turn.id.to_string()),
    ];
    if let Some(fields) = line.as_object_mut() {
        fields.extend(ids.map(|(name, value)| (name.to_owned(), value.into())));
    }
    line
}
