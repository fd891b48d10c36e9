//! Baton: the back end of an AI chat. `docs/architecture.md` is the map.
//!
//! Only `edge` touches the Workers runtime. Everything else reaches it through the traits in `platform`, and so
//! runs natively under test. The modules are public only so that those tests can reach them.

pub mod access;
pub mod allowance;
pub mod api;
pub mod assistant;
pub mod command;
pub mod config;
pub mod conversation;
pub mod deployment;
#[cfg(target_arch = "wasm32")]
mod edge;
pub mod files;
pub mod instructions;
pub mod leaseholders;
pub mod ledger;
pub mod platform;
pub mod pointers;
pub mod reply;
pub mod schema;
pub mod template;
pub mod tools;
pub mod trials;
pub mod upload;
pub mod upstream;
