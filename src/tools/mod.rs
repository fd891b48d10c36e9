//! Tools, and the places where they run. Whether a call may run at all is the engine's decision.

mod arithmetic;
pub mod builtin;
mod builtin_source;
mod calculator;
pub mod client;
mod current_time;
mod decoding;
pub mod endpoint;
mod field_name;
pub mod hosted;
mod http_reply;
pub mod http_source;
pub mod pick;
pub mod request;
mod tool;
mod toolbox;

pub use builtin_source::Builtin;
pub use tool::{CallContext, Tool, ToolSource};
pub use toolbox::Toolbox;
