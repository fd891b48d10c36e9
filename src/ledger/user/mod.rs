//! A user's ledger lists their conversations, counts what those use, and lends them tokens.

pub mod account;
pub mod list;
mod recalls;
pub mod statements;
pub mod summaries;
mod uploads;
