//! The operator's ledger holds what concerns all users. It hears of turns only in batches.

mod borrower;
pub mod lending;
mod pool;
mod recalls;
pub mod retention;
pub mod reviews;
