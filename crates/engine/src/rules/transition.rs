//! A transition is the handling of one input: the turn that is being changed, and the commit that is being built.

use baton_protocol::error::Error;
use baton_protocol::event::{CancelReason, CutReason, Event};
use baton_protocol::time::Instant;
use baton_protocol::usage::Tokens;
use baton_provider::fault::Fault;
use baton_provider::item::Item;
use serde_json::Value;

use crate::agent::Agent;
use crate::commit::{Commit, Effect, Task};
use crate::input::Surroundings;
use crate::state::attempt::Attempt;
use crate::state::call::Call;
use crate::state::context::{Position, SummaryId};
use crate::state::turn::{Phase, Turn};
use crate::trace::TraceEntry;
use crate::transcript::{StorageError, Transcript};

/// A rule returns this, so that no rule needs to call the one that follows it.
pub enum Next {
    /// Begin the next step. Its requests carry the approvals of the delegated calls.
    Step {
        delegated: Vec<Call>,
    },
    /// Send the attempt's next request, or first get what that request needs.
    Request(Attempt),
    /// Try the next repair for this fault.
    Repair(Attempt, Fault),
    /// Nothing more can be tried on this model, so fall back or fail.
    GiveUp(Attempt, Fault),
    /// Decide what becomes of each call that has not been sent.
    Judge(Vec<Call>),
    End(Conclusion, Unfinished),
    /// Wait in this phase for the next input.
    Rest(Phase),
}

/// A conclusion is an ending, with the words that go to the user but are not kept on the turn.
pub enum Conclusion {
    Completed { output_json: Option<Value> },
    Refused,
    Incomplete(CutReason),
    Cancelled(CancelReason),
    Failed(Error),
}

/// A turn that ends may still have a step or some calls open, and must close them.
#[expect(clippy::large_enum_variant, reason = "only one exists at a time, and only for a moment")]
pub enum Unfinished {
    /// The step has no reply. No request is under way any more.
    Step(Attempt),
    Calls(Vec<Call>),
}

pub struct Transition<'a> {
    pub turn: &'a mut Turn,
    pub now: Instant,
    pub agent: Result<&'a dyn Agent, &'a Error>,
    pub past: &'a dyn Transcript,
    /// The conversation's lease covers the turn's usage up to this total.
    pub usage_ceiling: Tokens,
    commit: Commit,
}

impl<'a> Transition<'a> {
    pub fn new(turn: &'a mut Turn, Surroundings { now, agent, past, leased }: Surroundings<'a>) -> Self {
        Self { usage_ceiling: turn.usage.total_tokens + leased, turn, now, agent, past, commit: Commit::default() }
    }

    pub fn emit(&mut self, event: impl Into<Event>) {
        self.commit.events.push(event.into());
    }

    pub fn trace(&mut self, entry: TraceEntry) {
        self.commit.trace.push(entry);
    }

    pub fn start(&mut self, effect: Effect) {
        self.commit.effects.push(effect);
    }

    pub fn run(&mut self, task: Task) {
        self.start(Effect::Run(task));
    }

    /// Adds a segment to the transcript.
    pub fn append(&mut self, items: Vec<Item>) {
        self.commit.segments.push((self.turn.end(), items));
        self.turn.segments += 1;
    }

    /// Adds a call's result. Results that come in one commit share a segment, because each row is billed.
    pub fn append_result(&mut self, result: Item) {
        match self.commit.segments.last_mut() {
            Some((_, items)) if matches!(items.last(), Some(Item::Output { .. })) => items.push(result),
            _ => self.append(vec![result]),
        }
    }

    pub fn keep_summary(&mut self, text: String) -> SummaryId {
        let id = SummaryId { turn: self.turn.number, index: self.turn.summaries };
        self.turn.summaries += 1;
        self.commit.summaries.push((id, text));
        id
    }

    /// Reads a segment, whether it is stored or is part of this commit.
    pub fn segment(&self, at: Position) -> Result<Option<Vec<Item>>, StorageError> {
        match self.commit.segments.iter().find(|(position, _)| *position == at) {
            Some((_, items)) => Ok(Some(items.clone())),
            None => self.past.segment(at),
        }
    }

    /// Reads a summary, whether it is stored or is part of this commit.
    pub fn summary(&self, id: SummaryId) -> Result<Option<String>, StorageError> {
        match self.commit.summaries.iter().find(|(new, _)| *new == id) {
            Some((_, text)) => Ok(Some(text.clone())),
            None => self.past.summary(id),
        }
    }

    pub fn finish(self, phase: Phase) -> Commit {
        self.turn.phase = phase;
        self.commit
    }
}
