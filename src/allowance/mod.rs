//! One isolate's 128 MB serve many callers, so all large work in it draws on one allowance of bytes.
//!
//! Work is large while it keeps more than 64 KB across an `await`. What it needs only between two awaits is not
//! counted, since only one task runs at a time, and the limits on each input bound that.

mod holding;
pub mod inflow;
pub mod outflow;
mod rules;
mod share;

pub use share::{Allowance, SMALL_BYTES, Share, Tenant};
