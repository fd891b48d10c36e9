//! Every model API behind one interface: a `Prompt` goes in, and `Update`s and a `Reply` or a `Fault` come out.
//!
//! This crate does no I/O. It writes the bytes of a request, and reads the bytes of the reply.

pub mod api;
pub mod assembly;
mod call_identity;
mod chat;
pub mod decode;
pub mod dialect;
pub mod fault;
mod image_sieve;
pub mod item;
mod markers;
pub mod model_api;
pub mod prompt;
pub mod reply;
mod responses;
pub mod server;
mod split_characters;
mod think_tags;
pub mod writer;
