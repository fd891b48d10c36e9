//! Everything that comes out of the engine.

use baton_protocol::error::Error;
use baton_protocol::event::Event;
use baton_protocol::ids::{CallId, ResponseId};
use baton_protocol::time::Instant;
use baton_protocol::usage::Tokens;
use baton_provider::item::Item;
use baton_provider::reply::Callee;
use baton_provider::server::StoredResponse;
use serde_json::Value;

use crate::state::context::{Position, SummaryId};
use crate::trace::TraceEntry;
use crate::transcript::StorageError;

/// The driver stores all of this and the turn itself in one write. Events leave, and effects start, after that.
#[derive(Default)]
pub struct Commit {
    pub segments: Vec<(Position, Vec<Item>)>,
    pub summaries: Vec<(SummaryId, String)>,
    pub events: Vec<Event>,
    pub trace: Vec<TraceEntry>,
    pub effects: Vec<Effect>,
}

#[derive(Debug)]
pub enum Refusal {
    /// The input does not fit the turn, which is unchanged.
    Input(Error),
    /// The transcript could not be read. The turn is half changed, and must be loaded again.
    Storage(Error),
}

impl Refusal {
    pub fn into_error(self) -> Error {
        match self {
            Self::Input(error) | Self::Storage(error) => error,
        }
    }
}

impl From<StorageError> for Refusal {
    fn from(StorageError(error): StorageError) -> Self {
        Self::Storage(error)
    }
}

/// An effect is work for the driver.
#[derive(Debug)]
pub enum Effect {
    Run(Task),
    /// Stop a background response that is no longer wanted. This must happen in the end, even after a restart.
    CancelResponse(StoredResponse),
    /// Let other conversations skip the route with this index for a while.
    MarkDown(usize),
    MarkUp(usize),
}

/// A task is an effect whose result comes back as an input. The driver aborts it if the turn stops running.
#[derive(Debug)]
pub enum Task {
    FetchInstructions,
    /// Set aside enough of the budget for a request with this much input.
    Reserve(Tokens),
    Ask(Ask),
    RunCalls(Vec<Job>),
    /// Send [`Input::Wake`](crate::Input::Wake) at this time.
    WakeAt(Instant),
}

#[derive(Debug)]
pub struct Ask {
    pub route: usize,
    pub question: Question,
    /// Nothing will be tried after this, so a server that is slow to say anything is given all its time.
    pub is_last_chance: bool,
    /// The request has a new attachment, so this estimate of its input may be far too low. If the request is aborted,
    /// the driver must still learn what it cost, or stopping would be a way round the budget.
    pub doubtful_estimate: Option<Tokens>,
}

#[derive(Clone, Debug)]
pub enum Question {
    /// Ask for a step's reply, with the agent's tools and format. `previous` covers everything before `items`.
    Step { instructions: String, previous: Option<ResponseId>, items: Vec<Item>, store: bool },
    /// Ask for plain text, with no tools and no limit on its length, and have the provider store nothing.
    Summary { instructions: &'static str, text: String },
    /// Ask as for a step, but let the provider store and do nothing, and hang up as soon as it begins to answer.
    Probe { instructions: String, items: Vec<Item> },
    /// Follow a background response that was asked for before a restart, from its start.
    Rejoin(ResponseId),
}

/// A job is a call that may run now. Its arguments fit the tool's schema.
#[derive(Debug)]
pub struct Job {
    pub call_id: CallId,
    pub callee: Callee,
    pub arguments: Value,
}
