//! Ledgers are the objects that count across conversations. There is one for each user (list, usage, budget), a few
//! for each agent (budget), and one for the operator (usage, reviews, retention).

mod budget;
pub mod client;
mod list;
mod message;
mod object;
mod paging;
pub mod reservations;
mod retention;
mod reviews;
mod rows;
mod usage;

pub use message::{Page, UsageQuery};
pub use object::Ledger;
pub use rows::{ListEntry, Listing};
