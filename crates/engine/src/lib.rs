//! What a turn does next, as a state machine with no I/O and no clock. `docs/architecture.md` walks through it.
//!
//! A driver gives [`Turn::handle`] one [`Input`] at a time. It stores the [`Commit`] that comes back together with
//! the turn, and then starts the commit's [`Effect`]s, whose results are the next inputs.
//!
//! `state` holds the types that are stored. `rules` holds the decisions, and `machine` says which applies when.

mod agent;
mod commit;
mod input;
mod machine;
mod memory_transcript;
mod outcome;
mod rules;
mod state;
pub mod trace;
mod transcript;

pub use agent::{Agent, Health, Route, Settings, StateMode, ToolRules};
pub use commit::{Ask, Commit, Effect, Job, Question, Refusal, Task};
pub use input::{Answers, GeneratedFiles, Input, Progress, Relation, RestartCause, Start, Surroundings};
pub use memory_transcript::MemoryTranscript;
pub use outcome::{Outcome, shown_arguments};
pub use state::attempt::{Attempt, HostedCall, Request};
pub use state::call::{Call, CallState, SideEffect};
pub use state::context::{Checkpoint, Context, Omission, Omit, Pointer, Position, SummaryId};
pub use state::turn::{Author, Ending, Phase, Speaker, Trigger, Turn, Work};
pub use transcript::{StorageError, Transcript};
