//! The operator's ledger holds what concerns all users. It hears of turns only in batches.

pub mod lending;
mod pool;
mod recalls;
pub mod retention;
pub mod reviews;
