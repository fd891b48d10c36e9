//! A turn is one message and all that is done to answer it.

use baton_protocol::digest::Checksum;
use baton_protocol::error::Code;
use baton_protocol::event::{CancelReason, CutReason, Notice, Reason, Status};
use baton_protocol::ids::{MessageId, RequestId, TurnId, TurnNumber};
use baton_protocol::time::{Duration, Instant};
use baton_protocol::usage::{Tokens, Usage};
use baton_provider::server::StoredResponse;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::attempt::{Attempt, Request};
use super::call::{Call, SideEffect};
use super::context::{Context, Position};
use super::draft::Draft;

/// The user is told that the model is slow when it has sent nothing for this long.
const SLOW_AFTER: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub id: TurnId,
    pub number: TurnNumber,
    /// The turns form a tree, and history shows one path through it.
    pub parent: TurnNumber,
    /// The model's transcript continues from here. That is the end of the parent, unless this turn tries a failed
    /// one again, and goes on from its tool results.
    pub follows: Position,
    pub trigger: Trigger,
    /// The HTTP request with this id started the turn. It ties the turn's error to its lines in the log.
    pub request_id: RequestId,
    /// This agent took the turn's latest step.
    pub agent: String,
    pub started_at: Instant,
    pub phase: Phase,
    pub context: Context,
    /// The turn has added this many segments to the transcript. A segment is a list of Items, stored as one row.
    pub segments: u32,
    /// The turn's input is in this segment. A turn that goes on from a failed one has no input of its own.
    pub input_segment: Option<u32>,
    /// The provider refused the input. It stays in history, but no later turn sends it to the model.
    pub is_rejected: bool,
    /// The turn failed for a cause that what was said cannot have, such as a key or a rate limit.
    #[serde(default)]
    pub is_beyond_suspicion: bool,
    pub summaries: u32,
    pub usage: Usage,
    /// Deleting the conversation must delete these at their providers.
    pub stored_responses: Vec<StoredResponse>,
    pub side_effects: Vec<SideEffect>,
    /// This is the nearest earlier turn, on any branch, that had a side effect. The links make a list of them all.
    pub earlier_side_effects: Option<TurnNumber>,
    /// Format 1 wrote no notes, so the context of a turn from then was never told of the side effects of these
    /// turns, which are off its path. They are listed oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untold_side_effects: Vec<TurnNumber>,
    pub retry_point: Option<RetryPoint>,
    /// This is emptied when the turn ends.
    pub work: Work,
    #[serde(skip)]
    pub draft: Draft,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The next request needs instructions from KV, or a reservation from the budget.
    Preparing(Attempt),
    /// A request for the step's reply is under way.
    Asking(Attempt, Request),
    /// A request for a piece of a summary is under way.
    Summarising(Attempt, Request),
    /// A probe is under way, to find out what the provider refuses.
    Probing(Attempt, Request),
    BackingOff {
        attempt: Attempt,
        until: Instant,
    },
    /// At least one of the last reply's calls is running.
    Calling(Vec<Call>),
    /// Nothing is running, and at least one call needs an answer. The turn's clock is stopped at `time_left`.
    Waiting {
        calls: Vec<Call>,
        time_left: Duration,
    },
    Ended {
        ending: Ending,
        at: Instant,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Refused,
    Incomplete(CutReason),
    Cancelled(CancelReason),
    Failed(Code),
}

/// The trigger is what started the turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    Message { author: Author, id: Option<MessageId> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    User,
}

/// A turn needs these only while it is open, whatever its phase.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub speaker: Speaker,
    /// Steps are counted from 1.
    pub step: u32,
    pub step_started_at: Instant,
    pub step_usage: Usage,
    /// These notices of a delay have been sent in this step.
    pub delays_told: Vec<Notice>,
    /// Route 0 is the agent's own model, and its fallbacks follow.
    pub route: usize,
    pub way_back: WayBack,
    pub requests_made: u32,
    /// The budget has set this much aside for the request that is under way, or else for the next one.
    pub reservation: Option<Tokens>,
    /// This counts the restarts since a step last finished.
    pub restarts: u32,
    /// This is the size of the tool outputs that the turn has shown the browser.
    #[serde(default)]
    pub shown_output_bytes: usize,
    /// This is the size of the replies of the steps that have finished.
    #[serde(default)]
    pub reply_bytes: usize,
    /// The turn fails if it is still running at this time.
    pub deadline: Instant,
    /// This is the text of the step that has just finished, which `turn.ended` would repeat.
    pub last_answer: String,
    /// The turn is an edit, a regeneration or a retry, so it must not repeat a side effect that it leaves behind.
    pub replaces_a_turn: bool,
    pub message: Option<MessageRef>,
}

/// A step leaves a model that refuses it vaguely for a fallback. If the fallbacks then fail, it goes back to that
/// model, to find out what it refuses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WayBack {
    #[default]
    None,
    ToRoute(usize),
    /// The step has gone back, and has no fallback any more.
    Taken,
}

/// Instructions and tools are filled in with these facts about the user.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Speaker {
    pub claims: Value,
    pub timezone: Option<String>,
}

/// This identifies the user's message that a turn answers. After a retry, that message is in an earlier turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageRef {
    pub turn: TurnNumber,
    pub checksum: Checksum,
}

/// A turn failed after it had tool results. If the same message is sent again, the new turn goes on from here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RetryPoint {
    pub message: MessageRef,
    pub at: Position,
    pub step: u32,
}

impl Ending {
    pub fn status(&self) -> Status {
        match self {
            Self::Completed => Status::Completed,
            Self::Refused => Status::Refused,
            Self::Incomplete(_) => Status::Incomplete,
            Self::Cancelled(_) => Status::Cancelled,
            Self::Failed(_) => Status::Failed,
        }
    }

    pub fn error(&self) -> Option<Code> {
        match self {
            Self::Failed(code) => Some(*code),
            _ => None,
        }
    }

    pub fn reason(&self) -> Option<Reason> {
        match self {
            Self::Incomplete(reason) => Some(Reason::Cut(reason.clone())),
            Self::Cancelled(reason) => Some(Reason::Cancelled(*reason)),
            Self::Completed | Self::Refused | Self::Failed(_) => None,
        }
    }
}

impl Turn {
    pub fn status(&self) -> Status {
        match &self.phase {
            Phase::Ended { ending, .. } => ending.status(),
            Phase::Waiting { .. } => Status::Waiting,
            _ => Status::Running,
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        match &self.phase {
            Phase::Ended { ending, .. } => Some(ending),
            _ => None,
        }
    }

    pub fn ended_at(&self) -> Option<Instant> {
        match self.phase {
            Phase::Ended { at, .. } => Some(at),
            _ => None,
        }
    }

    /// Gives the calls of the last reply that have no result yet.
    pub fn open_calls(&self) -> &[Call] {
        match &self.phase {
            Phase::Calling(calls) | Phase::Waiting { calls, .. } => calls,
            _ => &[],
        }
    }

    /// The driver must send [`Input::Wake`](crate::Input::Wake) at this time.
    pub fn wake_at(&self) -> Option<Instant> {
        match &self.phase {
            Phase::Ended { .. } => None,
            Phase::Waiting { calls, .. } => calls.iter().filter_map(Call::deadline).min(),
            Phase::Calling(_) => Some(self.work.deadline),
            _ => Some(self.slow_at().map_or(self.work.deadline, |at| at.min(self.work.deadline))),
        }
    }

    /// If the step's model has sent nothing more by this time, the user is told. There is none once that is done.
    pub fn slow_at(&self) -> Option<Instant> {
        let quiet_since = self.draft.last_token_at.unwrap_or(self.work.step_started_at);
        (!self.work.delays_told.contains(&Notice::ProviderSlow)).then_some(quiet_since + SLOW_AFTER)
    }

    /// Gives the size of what the turn keeps of its last reply, while that reply's calls are open.
    pub fn kept_bytes(&self) -> usize {
        self.work.last_answer.len() + self.open_calls().iter().map(|call| call.arguments.len()).sum::<usize>()
    }

    /// The message that this turn answers begins here. After a retry, that is in an earlier turn.
    pub fn start_of_message(&self) -> Position {
        Position::start_of(self.work.message.as_ref().map_or(self.number, |message| message.turn))
    }

    pub fn message_id(&self) -> Option<&MessageId> {
        let Trigger::Message { id, .. } = &self.trigger;
        id.as_ref()
    }

    /// The next segment of this turn goes here.
    pub fn end(&self) -> Position {
        Position { turn: self.number, segment: self.segments }
    }

    pub fn input_position(&self) -> Option<Position> {
        self.input_segment.map(|segment| Position { turn: self.number, segment })
    }

    /// A child of this turn continues the transcript from here.
    pub fn end_for_children(&self) -> Position {
        self.input_position().filter(|_| self.is_rejected).unwrap_or(self.end())
    }

    /// Gives the newest turn with a side effect, among this one and all before it.
    pub fn latest_with_side_effects(&self) -> Option<TurnNumber> {
        if self.side_effects.is_empty() { self.earlier_side_effects } else { Some(self.number) }
    }
}
