//! Where the pointer records are in KV.

/// A record's key is this prefix, followed by the name of its conversation's object.
pub const PREFIX: &str = "pointer:";

pub fn key(conversation_key: &str) -> String {
    format!("{PREFIX}{conversation_key}")
}
