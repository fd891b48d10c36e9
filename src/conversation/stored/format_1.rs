//! The rows of stored format 1 that format 2 replaced. Its Items, events, summaries, files and branches are unchanged.

use std::collections::BTreeMap;

use baton_engine::trace::{Decision, FaultRecord};
use baton_engine::{Omission, Position};
use baton_protocol::admin::Purpose;
use baton_protocol::digest::digest;
use baton_protocol::error::Code;
use baton_protocol::event::{Authority, CutReason, Need, Notice, Reason, Status, ToolStatus};
use baton_protocol::identity::Identity;
use baton_protocol::ids::{CallId, FileId, MessageId, RequestId, ResponseId, TurnNumber};
use baton_protocol::json;
use baton_protocol::policy::Policy;
use baton_protocol::requests::{Borrowed, Input, Part, TurnRequest};
use baton_protocol::time::Instant;
use baton_protocol::usage::{Tokens, Usage};
use baton_provider::reply::Callee;
use baton_provider::server::StoredResponse;
use serde::Deserialize;
use serde_json::Value;

use super::log::Extent;
use super::outbox::{Chore, Due};
use super::record::Tombstone;
use crate::ledger::ListEntry;

#[derive(Deserialize)]
pub struct Record {
    pub owner: Identity,
    pub summary: ListEntry,
    pub revision: u64,
    pub turns: TurnNumber,
    pub has_branches: bool,
    pub usage: Usage,
    pub instructions: Option<String>,
    pub tools: BTreeMap<String, Policy>,
    pub chores: BTreeMap<Chore, Due>,
    pub abandoned: Vec<StoredResponse>,
    pub retained_from: Instant,
    pub kv_written_at: Instant,
    pub kv_revision: u64,
    pub kv_repeat_at: Instant,
    pub kv_in_doubt_until: Instant,
    pub erased_through: TurnNumber,
    pub tombstone: Option<Tombstone>,
}

#[derive(Deserialize)]
pub struct Turn {
    pub number: TurnNumber,
    pub nonce: String,
    pub parent: TurnNumber,
    pub status: Status,
    pub rejected: bool,
    pub memory: Memory,
    pub segments: u32,
    pub erased_segments: u32,
    pub summaries: u32,
    pub files: Vec<FileId>,
    pub log: Extent,
    pub events_erased: bool,
    pub request_id: RequestId,
    pub message_id: Option<MessageId>,
    pub timeline: Timeline,
    pub work: Work,
}

#[derive(Clone, Deserialize)]
pub struct Memory {
    pub pointer: Option<Pointer>,
    pub checkpoint: Option<Checkpoint>,
    pub accepted: Position,
    pub tokens: Tokens,
    pub omissions: Vec<Omission>,
}

#[derive(Clone, Deserialize)]
pub struct Pointer {
    pub response_id: ResponseId,
    pub fingerprint: String,
    pub covers: Position,
}

#[derive(Clone, Deserialize)]
pub struct Checkpoint {
    /// This is the key of the summary's row.
    pub key: String,
    pub covers: Position,
}

#[derive(Deserialize)]
pub struct Work {
    pub claims: Value,
    pub timezone: Option<String>,
    pub step: u32,
    pub stage: Stage,
    pub calls: Vec<Call>,
    pub route: usize,
    /// Only a background request recorded what it was sent with.
    pub sent_with: Option<SentWith>,
    pub irrevocable: bool,
    pub crashes: u32,
    pub deadline: Instant,
    pub expires_at: Option<Instant>,
}

#[derive(Deserialize)]
pub struct SentWith {
    pub memory: Memory,
    pub fingerprint: String,
    pub notices: Vec<Notice>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Model,
    Tools,
}

#[derive(Deserialize)]
pub struct Call {
    pub id: CallId,
    pub provider_id: String,
    pub callee: Callee,
    pub arguments: String,
    pub state: CallState,
    pub approved_by: Option<Authority>,
    pub announced: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallState {
    Ready,
    Needs(Need),
    Sent,
    Delegated,
}

#[derive(Deserialize)]
pub struct Timeline {
    pub started_at: Instant,
    pub ended_at: Option<Instant>,
    pub reason: Option<Reason>,
    pub error: Option<TurnError>,
    pub recoveries: u32,
    pub disconnects: u32,
    pub requests: Vec<RequestTrace>,
    pub calls: Vec<CallTrace>,
}

#[derive(Deserialize)]
pub struct TurnError {
    pub code: Code,
    pub message: String,
}

#[derive(Deserialize)]
pub struct RequestTrace {
    pub step: u32,
    pub purpose: Purpose,
    pub provider: String,
    pub model: String,
    pub chained: bool,
    pub started_at: Instant,
    pub first_token_ms: Option<u64>,
    pub duration_ms: Option<u64>,
    pub status: Status,
    pub reason: Option<CutReason>,
    pub response_id: Option<ResponseId>,
    pub upstream_request_id: Option<String>,
    pub stored: bool,
    pub item_types: Vec<String>,
    pub usage: Usage,
    pub error: Option<FaultRecord>,
}

#[derive(Deserialize)]
pub struct CallTrace {
    pub call_id: CallId,
    pub name: String,
    pub step: u32,
    pub started_at: Option<Instant>,
    pub duration_ms: Option<u64>,
    pub status: Option<ToolStatus>,
    pub explanation: Option<String>,
    pub decisions: Vec<Decision>,
}

/// Hashes a request as the aliases of format 1 did, from its length and two samples of each text.
pub fn sampled_hash(request: &TurnRequest) -> String {
    const SAMPLE_BYTES: usize = 16 * 1024;
    let sample = |text: &str| {
        let second_half = text.get(text.floor_char_boundary(text.len() / 2)..).unwrap_or_default();
        digest(&[&text.len().to_string(), json::cut(text, SAMPLE_BYTES), json::cut(second_half, SAMPLE_BYTES)])
    };
    let of_part = |part: &Part| {
        let url = part.url.map(Borrowed::text);
        sample(
            url.as_deref().or(part.text.as_deref()).or(part.file_id.as_ref().map(FileId::as_str)).unwrap_or_default(),
        )
    };
    let input = match &request.input {
        Input::Text(text) => sample(text),
        Input::Parts(parts) => parts.iter().map(of_part).collect(),
    };
    digest(&[&input, &json::text(&request.parent.as_slice())])
}
