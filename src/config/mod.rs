//! Bindings go in. Validated providers, tools and agents come out.

pub mod agent;
pub mod auth;
mod bindings;
pub mod endpoint;
mod hosted;
mod loading;
pub mod origins;
mod problem;
mod provider;
mod strict;
pub mod tool;
pub mod webhook;

pub use bindings::Bindings;
pub use loading::{ADDRESS_RATE_LIMIT, CONVERSATIONS, Config, LEDGERS, METRICS, POINTERS, USER_RATE_LIMIT};
