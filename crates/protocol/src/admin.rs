//! What the operator's routes take and give.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Code, ErrorDetail};
use crate::event::{Authority, CutReason, EarlierRun, Reason, Status, ToolStatus};
use crate::identity::Identity;
use crate::ids::{CallId, ConversationId, RequestId, ResponseId, TurnId};
use crate::policy::Policy;
use crate::raw::RawJson;
use crate::time::Instant;
use crate::usage::Usage;

#[derive(Serialize, JsonSchema)]
pub struct ConfigReport {
    pub problems: Vec<String>,
    /// Each agent is shown as it is in force, with defaults filled in and without secrets.
    pub agents: Map<String, Value>,
    pub tools: Map<String, Value>,
    pub providers: Map<String, Value>,
    pub settings: Map<String, Value>,
}

/// The record that is published to KV.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PointerRecord {
    pub format: u32,
    #[serde(flatten)]
    pub summary: PointerSummary,
    pub instructions: String,
    pub tools: BTreeMap<String, Policy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PointerSummary {
    pub revision: u64,
    pub user: Identity,
    pub conversation_id: ConversationId,
    pub agent: String,
    pub response_id: Option<ResponseId>,
    pub created_at: Instant,
    pub updated_at: Instant,
}

#[derive(Serialize, JsonSchema)]
pub struct PointerList {
    pub pointers: Vec<PointerSummary>,
    pub next_cursor: Option<String>,
}

/// A conversation's own instructions and tool policy. Each `PUT` replaces both.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a JSON object")]
pub struct ConversationSettings {
    /// This is needed only if the conversation is new and there are several agents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// These are added after the agent's instructions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// These may narrow the agent's policy, never widen it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, Policy>,
}

#[derive(Serialize, JsonSchema)]
pub struct Trace {
    pub turn_id: TurnId,
    pub agent: String,
    /// The `request_id` of the turn's log lines and error.
    pub request_id: RequestId,
    pub status: Status,
    /// The response that the next turn would chain from.
    pub response_id: Option<ResponseId>,
    pub usage: Usage,
    pub started_at: Instant,
    pub ended_at: Option<Instant>,
    pub reason: Option<Reason>,
    pub error: Option<ErrorDetail>,
    pub recoveries: u32,
    pub disconnects: u32,
    /// There is one for each request to a provider: a retry or a repair repeats its `step`.
    pub requests: Vec<RequestTrace>,
    pub calls: Vec<CallTrace>,
}

#[derive(Serialize, JsonSchema)]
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
    /// The provider's reason for an incomplete response.
    pub reason: Option<CutReason>,
    pub response_id: Option<ResponseId>,
    pub upstream_request_id: Option<String>,
    /// The provider may be keeping this response.
    pub stored: bool,
    pub item_types: Vec<String>,
    pub usage: Usage,
    pub error: Option<UpstreamError>,
}

/// Why a request was sent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Step,
    Retry,
    Rebuild,
    Repair,
    Fallback,
    Recovery,
    Summary,
    Probe,
}

#[derive(Serialize, JsonSchema)]
pub struct UpstreamError {
    pub code: Code,
    pub http_status: Option<u16>,
    pub provider_code: Option<String>,
    /// The provider's own words. Only the operator sees them, and they are never logged.
    pub message: String,
}

#[derive(Serialize, JsonSchema)]
pub struct CallTrace {
    pub call_id: CallId,
    pub name: String,
    pub step: u32,
    pub started_at: Option<Instant>,
    pub duration_ms: Option<u64>,
    pub status: Option<ToolStatus>,
    /// What the model was told of a call that did not succeed.
    pub explanation: Option<String>,
    pub decisions: Vec<Decision>,
}

#[derive(Serialize, JsonSchema)]
pub struct Decision {
    pub by: Authority,
    pub reviewer: Option<String>,
    pub approved: bool,
    pub reason: Option<String>,
    pub at: Instant,
}

/// A call that waits for the operator. The review webhook's `data` is one of these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub user: Identity,
    pub conversation_id: ConversationId,
    pub turn_id: TurnId,
    pub agent: String,
    pub call_id: CallId,
    pub name: String,
    pub arguments: RawJson,
    pub expires_at: Instant,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran_before: Option<EarlierRun>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReviewList {
    pub reviews: Vec<Review>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UsageRow {
    /// `YYYY-MM-DD`, in UTC.
    pub day: String,
    pub agent: String,
    /// This is null for what erased users spent.
    pub user: Option<Identity>,
    pub turns: u64,
    pub usage: Usage,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UsageReport {
    pub rows: Vec<UsageRow>,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Erasure {
    pub conversations: u64,
    /// If false, ask again: one request erases a bounded number of conversations.
    pub done: bool,
}
