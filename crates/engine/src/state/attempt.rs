//! An attempt is the effort to get one step's reply from one model. It may take several requests.

use baton_protocol::admin::Purpose;
use baton_protocol::digest::Checksum;
use baton_protocol::event::{Notice, ToolStatus};
use baton_protocol::ids::{CallId, ResponseId};
use baton_protocol::time::Instant;
use baton_protocol::usage::Tokens;
use baton_provider::fault::{Cause, Fault};
use baton_provider::item::{Account, Item};
use baton_provider::reply::Callee;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::context::{Context, Omit, Position};

/// A request that fails for a passing reason is sent again this many times.
pub const RETRIES: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// This says why the next request is sent. It is only for the trace.
    pub purpose: Purpose,
    /// This is the turn's context with the attempt's repairs applied. It replaces the turn's own only once a
    /// provider has answered a request that was made from it.
    pub trial: Context,
    /// The provider has begun to answer a request that was made from `trial` as it now is.
    pub is_trial_answered: bool,
    /// The user is told of each repair once a request with that repair is answered.
    pub untold: Vec<Notice>,
    pub repairs_made: Vec<Repair>,
    pub retries_left: u32,
    /// While this is set, the attempt's requests ask for a summary, and not for the step's reply.
    pub summary: Option<Summary>,
    /// While this is set, the attempt's requests are probes, and do not ask for the step's reply.
    pub probe: Option<Probe>,
    /// Probes have shown that this is the least of the conversation that the provider refuses.
    pub refused_scope: Option<Scope>,
    /// Turn after turn has failed like this, so for the rest of the attempt such a fault is taken for a refusal.
    #[serde(default)]
    pub disguise: Option<Fault>,
    /// Each request carries the approvals of these MCP calls.
    pub delegated: Vec<Call>,
    /// The provider has been seen to run these calls.
    pub hosted: Vec<HostedCall>,
    /// The provider may have run an MCP call, so no further request may be sent for this step.
    pub may_have_acted: bool,
    /// Instructions that are kept in KV are fetched once for the attempt. They are not stored.
    #[serde(skip)]
    pub fetched_instructions: Option<String>,
}

impl Attempt {
    pub fn new(purpose: Purpose, context: Context, delegated: Vec<Call>) -> Self {
        Self {
            purpose,
            trial: context,
            is_trial_answered: false,
            untold: Vec::new(),
            repairs_made: Vec::new(),
            retries_left: RETRIES,
            summary: None,
            probe: None,
            refused_scope: None,
            disguise: None,
            delegated,
            hosted: Vec::new(),
            may_have_acted: false,
            fetched_instructions: None,
        }
    }

    /// A fault that may pass by itself is taken for a refusal only once it has outlasted the request's retries.
    pub fn see_through(&self, fault: Fault, retries_left: u32) -> Fault {
        let is_disguise = |disguise: &Fault| (disguise.code, disguise.http_status) == (fault.code, fault.http_status);
        let may_pass = fault.cause == Cause::Transient && retries_left > 0;
        if !may_pass && self.disguise.as_ref().is_some_and(is_disguise) {
            Fault { cause: Cause::Unexplained, ..fault }
        } else {
            fault
        }
    }

    /// Under a disguise each new request is evidence, and only its own retries can tell a refusal from an outage.
    pub fn renew_retries_under_disguise(&mut self) {
        if self.disguise.is_some() {
            self.retries_left = RETRIES;
        }
    }

    /// A summary and a probe each have retries of their own.
    pub fn retries_of_next_request(&self) -> u32 {
        let of_summary = self.summary.as_ref().map(|summary| summary.retries_left);
        of_summary.or(self.probe.as_ref().map(|probe| probe.retries_left)).unwrap_or(self.retries_left)
    }

    /// Approvals join the transcript only with the reply that acts on them. If they were stored sooner, a later turn
    /// would send them again, and the calls would run twice.
    pub fn approvals(&self) -> Vec<Item> {
        let approval = |call: &Call| Item::Approval { call: call.reference(), approve: true, reason: None };
        self.delegated.iter().map(approval).collect()
    }
}

/// A request has been sent to a provider, and has not yet ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// A turn numbers its requests, and builds the ids of streamed text and calls from that number.
    pub number: u32,
    pub provider: String,
    pub account: Account,
    /// If the response can be continued from, its pointer gets this key.
    pub chain_key: Option<String>,
    /// A background response goes on when its connection is lost, and can be followed again by its id.
    pub is_background: bool,
    /// This estimate counts as the request's input if the provider never reports its usage.
    pub input_tokens: Tokens,
    pub response_id: Option<ResponseId>,
    pub sent_at: Instant,
}

impl Request {
    pub fn may_be_kept_by_provider(&self) -> bool {
        self.chain_key.is_some() || self.is_background
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostedCall {
    pub id: CallId,
    pub callee: Callee,
    /// The arguments, and so the signature, are known only once the call has finished.
    pub signature: Option<Checksum>,
    pub status: Option<ToolStatus>,
}

/// A repair changes what is sent, after a provider has refused a request.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    /// Send the transcript in full.
    Rebuild,
    /// Send earlier replies as plain text and calls.
    PlainItems,
    /// This is `Rebuild` when the provider has not named the chain. It is undone if it does not help.
    RebuildAsGuess,
    /// This is `PlainItems` when the provider has not named an Item. It is undone if it does not help.
    PlainItemsAsGuess,
    /// Leave out the details of the note on calls that were left behind, which comes before this turn's input.
    WithholdNote,
    /// Leave out the content of the turn before this one, if no provider has accepted it yet.
    WithholdPreviousTurn,
    /// Leave out this kind of material from all that no provider has accepted yet, other than this turn's input.
    Withhold(Omit),
    /// Leave out the content of this turn that no provider has accepted yet, other than its input.
    WithholdInThisTurn,
    /// Leave out the words of the last complete reply, which the provider has written but never been sent.
    WithholdLastAnswer,
    /// After two turns have failed, with no fallback left, leave out what was new in the first of them.
    WithholdSuspect,
    DropOldAttachments,
    /// Summarise the older turns, and keep the recent ones word for word.
    SummariseOlderTurns,
    SummariseAllTurns,
}

/// A probe asks whether the provider accepts one scope of the conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub scope: Scope,
    /// The provider refused the step's own request with this fault.
    pub refusal: Fault,
    pub retries_left: u32,
}

/// Each scope takes in the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// This is the agent's model, instructions, tools and settings, with a greeting in place of the conversation.
    Setup,
    ThisTurn,
    /// These are the turns from the one that has the last complete reply.
    RecentTurns,
    Everything,
}

/// A summary is written a piece at a time, because the text may be many times the model's window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The provider refused the step with this fault. If there is none, the context has only passed
    /// `compact_at_tokens`, and is still accepted.
    pub refusal: Option<Fault>,
    pub covers: Position,
    /// This is the size of what stays word for word, up to the context's `accepted`.
    pub kept_bytes: usize,
    /// This summarises all before `resume_at`, and the first `done_bytes` of the text from there.
    pub so_far: String,
    pub resume_at: Position,
    pub done_bytes: usize,
    pub piece_bytes: usize,
    pub retries_left: u32,
    /// A piece that the model refuses is halved this many more times before it is skipped.
    pub splits_left: u32,
    pub has_gap: bool,
    /// This is the start of the text that is left. It is not stored, but read from the transcript for each request.
    #[serde(skip)]
    pub upcoming: String,
}
