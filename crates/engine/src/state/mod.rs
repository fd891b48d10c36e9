//! The state of a turn. All of it is stored with each commit, except where a field says otherwise.

pub mod attempt;
pub mod call;
pub mod context;
pub mod draft;
pub mod turn;
