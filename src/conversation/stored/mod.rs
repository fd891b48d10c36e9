//! The rows of a conversation. A change to any of them is a change of stored format.

pub mod alias;
mod format_1;
pub mod keys;
pub mod log;
pub mod migration;
pub mod outbox;
pub mod record;
pub mod turn_row;
