//! Everything that can happen to a turn.

use baton_protocol::error::Error;
use baton_protocol::event::{Authority, CancelReason, Event, FileInfo};
use baton_protocol::ids::{CallId, ConversationId, RequestId, ResponseId, TurnNumber};
use baton_protocol::requests::{self, AnswersRequest, StaleAnswers};
use baton_protocol::time::Instant;
use baton_protocol::usage::{Tokens, Usage};
use baton_provider::fault::Fault;
use baton_provider::item::Item;
use baton_provider::reply::{Reply, Update};
use serde_json::Value;

use crate::agent::Agent;
use crate::outcome::Outcome;
use crate::state::turn::{Speaker, Trigger, Turn};
use crate::transcript::Transcript;

/// The engine may consult these while it handles one input.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub now: Instant,
    /// If the agent is switched off or gone, this is the error with which the turn ends at its next step.
    pub agent: Result<&'a dyn Agent, &'a Error>,
    pub past: &'a dyn Transcript,
    /// The conversation may spend this much more without asking the budget.
    pub leased: Tokens,
}

/// A turn begins from this, once the driver has admitted it.
pub struct Start<'a> {
    pub conversation_id: ConversationId,
    /// This random text makes the turn's ids unique.
    pub nonce: String,
    pub trigger: Trigger,
    pub request_id: RequestId,
    /// This is the input as the model gets it.
    pub item: Item,
    /// This is the input as the chat shows it.
    pub shown: requests::Input,
    pub speaker: Speaker,
    /// The budget has set this much aside for the first request.
    pub reservation: Option<Tokens>,
    pub parent: Option<&'a Turn>,
    /// This is the turn that began last, on any branch. It has ended.
    pub latest: Option<&'a Turn>,
    pub relation: Relation,
}

impl Start<'_> {
    pub fn parent_number(&self) -> TurnNumber {
        self.parent.map_or(TurnNumber::START, |parent| parent.number)
    }
}

pub enum Relation {
    /// The parent has no other child.
    Continues,
    /// The parent already has a child, so this is an edit, a regeneration or a retry. If the latest turn has a retry
    /// point, its folded events are given, so that a turn which goes on from there can show them again.
    Replaces { latest_events: Option<Vec<Event>> },
}

pub enum Input {
    /// This answers [`Task::FetchInstructions`](crate::Task::FetchInstructions).
    InstructionsFetched(Result<String, Error>),
    /// This answers [`Task::Reserve`](crate::Task::Reserve).
    Reserved(Result<Tokens, Error>),
    /// Part of a response has arrived, and [`Turn::must_commit`] says that it cannot merely be relayed.
    Streamed(Progress),
    /// The request has ended with a reply.
    Replied(Box<Reply>, GeneratedFiles),
    /// The request has ended without a reply.
    Faulted(Fault),
    /// This answers [`Task::RunCalls`](crate::Task::RunCalls), for some of its calls.
    CallsFinished(Vec<(CallId, Outcome)>),
    Answered(Answers),
    Cancel(CancelReason),
    /// Time has passed, so a deadline or the end of a back-off may have come.
    Wake,
    /// The turn was loaded from storage while it was running, so none of its effects is under way any more.
    Restarted(RestartCause),
}

#[derive(Clone, Copy, PartialEq)]
pub enum RestartCause {
    /// The turn's own work may have caused the restart, and so may cause another.
    Unknown,
    /// Other work crashed the isolate that the turn was sharing.
    Neighbour,
}

/// This is what is known of a response so far, and what has arrived since the last progress.
#[derive(Default)]
pub struct Progress {
    pub response_id: Option<ResponseId>,
    pub upstream_request_id: Option<String>,
    pub streamed_bytes: usize,
    /// This is there only if the provider has given figures.
    pub usage: Option<Usage>,
    pub updates: Vec<Update>,
}

/// The driver has stored the files that a reply made, each as it arrived.
#[derive(Default)]
pub struct GeneratedFiles {
    /// Each file comes with the slot of the output Item that made it.
    pub kept: Vec<(usize, FileInfo)>,
    pub lost: usize,
}

pub struct Answers {
    pub request: AnswersRequest,
    pub by: Authority,
    pub stale: StaleAnswers,
    /// A user's answer brings a newer token, whose claims replace those that the turn began with.
    pub claims: Option<Value>,
}
