//! The AI SDK's UI message stream, which `useChat` speaks. An assistant message has the id of its turn.

pub mod chunks;
pub mod messages;
mod parts;
pub mod request;
pub mod trimmer;
