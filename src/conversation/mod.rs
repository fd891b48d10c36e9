//! A conversation's Durable Object.
//!
//! `object` takes commands and alarms. `driver` owns the state, and is the only code that commits. `stored` has the
//! rows. `chores` does what the conversation owes to other systems.

mod admission;
mod change;
mod chores;
mod driver;
mod export;
mod history;
mod message;
mod object;
mod placement;
mod reader;
mod settings;
mod spending;
mod state;
mod stored;
mod telemetry;

pub use object::Conversation;
pub use stored::keys;
