//! Bindings go in. Validated providers, tools and agents come out.

pub mod agent;
pub mod auth;
mod bindings;
pub mod budget;
pub mod endpoint;
mod hosted;
mod loading;
mod near_misses;
pub mod origins;
mod placeholders;
mod problem;
mod provider;
mod strict;
pub mod tool;
mod warnings;
pub mod webhook;

pub use bindings::Bindings;
pub use loading::{ADDRESS_RATE_LIMIT, CONVERSATIONS, Config, LEDGERS, METRICS, POINTERS, USER_RATE_LIMIT};
