//! The operator's record of a turn. The engine only adds to it, and never reads it to decide anything.

use baton_protocol::admin::{self, Purpose};
use baton_protocol::error::Code;
use baton_protocol::event::{Authority, CutReason, Status, ToolStatus};
use baton_protocol::ids::{CallId, ResponseId};
use baton_protocol::time::{Instant, milliseconds};
use baton_protocol::usage::Usage;
use serde::{Deserialize, Serialize};

use crate::state::turn::{Ending, Turn};

pub enum TraceEntry {
    RequestSent(RequestRecord),
    /// This is what has been heard so far of the request that was last sent.
    RequestHeard(Heard),
    RequestEnded(RequestEnd),
    CallMade {
        id: CallId,
        name: String,
        step: u32,
    },
    CallStarted(CallId),
    CallDecided(CallId, Decision),
    CallFinished {
        id: CallId,
        status: ToolStatus,
        explanation: Option<String>,
    },
    Restarted,
    /// `message` quotes nobody, and `cause` is only for the log.
    TurnEnded {
        steps: u32,
        message: Option<String>,
        cause: Option<String>,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trace {
    pub requests: Vec<RequestRecord>,
    pub calls: Vec<CallRecord>,
    pub restarts: u32,
    pub disconnects: u32,
    pub error_message: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RequestRecord {
    pub step: u32,
    pub agent: String,
    pub purpose: Purpose,
    pub provider: String,
    pub model: String,
    pub was_chained: bool,
    pub may_be_kept_by_provider: bool,
    pub sent_at: Instant,
    /// This is an estimate until the request has ended.
    pub usage: Usage,
    pub heard: Heard,
    pub end: Option<RequestEnd>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Heard {
    pub response_id: Option<ResponseId>,
    pub upstream_request_id: Option<String>,
    pub first_token_at: Option<Instant>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RequestEnd {
    pub at: Instant,
    pub status: Status,
    pub reason: Option<CutReason>,
    pub item_types: Vec<String>,
    pub usage: Usage,
    pub fault: Option<FaultRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FaultRecord {
    pub code: Code,
    pub http_status: Option<u16>,
    pub provider_code: Option<String>,
    /// These are the provider's own words, which may quote the conversation.
    pub message: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CallRecord {
    pub id: CallId,
    pub name: String,
    pub step: u32,
    pub started_at: Option<Instant>,
    pub finished_at: Option<Instant>,
    pub status: Option<ToolStatus>,
    pub explanation: Option<String>,
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Decision {
    pub by: Authority,
    pub reviewer: Option<String>,
    pub approved: bool,
    pub reason: Option<String>,
    pub at: Instant,
}

impl Trace {
    pub fn add(&mut self, entry: TraceEntry, now: Instant) {
        match entry {
            TraceEntry::RequestSent(request) => self.requests.push(request),
            TraceEntry::RequestHeard(new) => {
                if let Some(RequestRecord { heard, .. }) = self.requests.last_mut() {
                    // After a restart the draft is empty, so what is already recorded stays.
                    heard.response_id = new.response_id.or(heard.response_id.take());
                    heard.upstream_request_id = heard.upstream_request_id.take().or(new.upstream_request_id);
                    heard.first_token_at = heard.first_token_at.or(new.first_token_at);
                }
            }
            TraceEntry::RequestEnded(end) => {
                if let Some(request) = self.requests.last_mut() {
                    request.usage = end.usage;
                    request.end = Some(end);
                }
            }
            // A background response that is followed again after a restart makes its calls a second time.
            TraceEntry::CallMade { id, .. } if self.call(&id).is_some() => {}
            TraceEntry::CallMade { id, name, step } => self.calls.push(CallRecord {
                id,
                name,
                step,
                started_at: None,
                finished_at: None,
                status: None,
                explanation: None,
                decisions: Vec::new(),
            }),
            TraceEntry::CallStarted(id) => {
                if let Some(call) = self.call(&id) {
                    call.started_at = Some(now);
                }
            }
            TraceEntry::CallDecided(id, decision) => {
                if let Some(call) = self.call(&id) {
                    call.decisions.push(decision);
                }
            }
            TraceEntry::CallFinished { id, status, explanation } => {
                if let Some(call) = self.call(&id) {
                    call.finished_at = Some(now);
                    call.status = Some(status);
                    call.explanation = explanation;
                }
            }
            TraceEntry::Restarted => self.restarts += 1,
            TraceEntry::TurnEnded { message, .. } => self.error_message = message,
        }
    }

    fn call(&mut self, id: &CallId) -> Option<&mut CallRecord> {
        self.calls.iter_mut().rfind(|call| call.id == *id)
    }

    /// Removes the few words that may quote the conversation.
    pub fn erase_quotations(&mut self) {
        for fault in self.requests.iter_mut().filter_map(|request| request.end.as_mut()?.fault.as_mut()) {
            fault.message.clear();
        }
        for call in &mut self.calls {
            call.explanation = None;
            call.decisions.iter_mut().for_each(|decision| decision.reason = None);
        }
    }

    /// Gives the trace as the operator's route shows it.
    pub fn show(&self, turn: &Turn) -> admin::Trace {
        let message = self.error_message.clone().unwrap_or_default();
        let error = turn.ending().and_then(Ending::error).map(|code| code.because(message).detail(&turn.request_id));
        let mut usage = Usage::default();
        self.requests.iter().for_each(|request| usage += request.usage);
        admin::Trace {
            turn_id: turn.id.clone(),
            agent: turn.agent.clone(),
            request_id: turn.request_id.clone(),
            status: turn.status(),
            response_id: turn.context.response_id(),
            usage,
            started_at: turn.started_at,
            ended_at: turn.ended_at(),
            reason: turn.ending().and_then(Ending::reason),
            error,
            recoveries: self.restarts,
            disconnects: self.disconnects,
            requests: self.requests.iter().map(RequestRecord::show).collect(),
            calls: self.calls.iter().map(CallRecord::show).collect(),
        }
    }
}

impl RequestRecord {
    pub fn show(&self) -> admin::RequestTrace {
        let since_sent = |at: Instant| milliseconds(at.since(self.sent_at));
        let end = self.end.as_ref();
        admin::RequestTrace {
            step: self.step,
            purpose: self.purpose,
            provider: self.provider.clone(),
            model: self.model.clone(),
            chained: self.was_chained,
            started_at: self.sent_at,
            first_token_ms: self.heard.first_token_at.map(since_sent),
            duration_ms: end.map(|end| since_sent(end.at)),
            status: end.map_or(Status::Running, |end| end.status),
            reason: end.and_then(|end| end.reason.clone()),
            response_id: self.heard.response_id.clone(),
            upstream_request_id: self.heard.upstream_request_id.clone(),
            stored: self.may_be_kept_by_provider,
            item_types: end.map(|end| end.item_types.clone()).unwrap_or_default(),
            usage: self.usage,
            error: end.and_then(|end| end.fault.clone()).map(
                |FaultRecord { code, http_status, provider_code, message }| admin::UpstreamError {
                    code,
                    http_status,
                    provider_code,
                    message,
                },
            ),
        }
    }
}

impl CallRecord {
    fn show(&self) -> admin::CallTrace {
        let show_decision =
            |Decision { by, reviewer, approved, reason, at }| admin::Decision { by, reviewer, approved, reason, at };
        admin::CallTrace {
            call_id: self.id.clone(),
            name: self.name.clone(),
            step: self.step,
            started_at: self.started_at,
            duration_ms: self.finished_at.zip(self.started_at).map(|(end, start)| milliseconds(end.since(start))),
            status: self.status,
            explanation: self.explanation.clone(),
            decisions: self.decisions.iter().cloned().map(show_decision).collect(),
        }
    }
}
