//! Ledgers are the objects that count across conversations. There is one for each user (list, usage, files, budget),
//! one for the operator (usage, the budgets that users share, reviews, retention), and a standby for that one.

mod books;
pub mod borrowing;
pub mod claims;
pub mod client;
mod lease;
mod message;
mod object;
mod operator;
mod paging;
mod rows;
mod standby;
mod usage;
mod user;

pub use lease::HeldLease;
pub use message::{ExportBatch, Page, Presence, Recalled, Statement, Upload, UsageQuery};
pub use object::Ledger;
pub use rows::{ListEntry, Listing};
