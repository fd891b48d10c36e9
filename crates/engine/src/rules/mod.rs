//! The decisions. Each rule changes the turn through a `Transition`, and returns what must be done `Next`.

pub mod answers;
mod backoff;
pub mod calls;
pub mod compaction;
mod costs;
pub mod delays;
pub mod ending;
pub mod faults;
mod items;
pub mod probes;
pub mod recovery;
pub mod relay;
mod repairs;
pub mod replies;
pub mod requests;
mod results;
mod side_effects;
pub mod start;
pub mod steps;
pub mod transition;
