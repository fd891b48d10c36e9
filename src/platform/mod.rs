//! What Baton needs of its runtime. `edge` supplies it on Workers, and tests supply fakes that fail.

mod host;
pub mod http;
pub mod signal;
pub mod store;

pub use host::{Host, KvEntry, KvPage, Metric, Pending};
