//! A user's ledger lists their conversations, counts what those use, and lends them tokens.

pub mod bulletins;
pub mod export;
pub mod journal;
pub mod list;
mod recalls;
pub mod statements;
mod uploads;
