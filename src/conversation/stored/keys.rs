//! The keys of a conversation's rows. Files have theirs in `files.rs`.

use baton_engine::{Position, SummaryId};
use baton_protocol::digest::digest;
use baton_protocol::ids::{MessageId, TurnNumber};

pub const RECORD: &str = "conversation";
/// This row says that the object last stopped because other work crashed its isolate. It has no content.
pub const BYSTANDER: &str = "bystander";

pub fn turn(number: TurnNumber) -> String {
    format!("turn/{number}")
}

pub fn segment(at: Position) -> String {
    format!("items/{}/{}", at.turn, at.segment)
}

pub fn summary(id: SummaryId) -> String {
    format!("summary/{}/{}", id.turn, id.index)
}

pub fn events(turn: TurnNumber, row: u32) -> String {
    format!("events/{turn}/{row}")
}

/// Nearly every turn follows the one numbered before it, so this row lists only a parent's other children.
pub fn branches(parent: TurnNumber) -> String {
    format!("branches/{parent}")
}

pub fn idempotency_key_alias(key: &str) -> String {
    format!("alias/{}", digest(&["key", key]))
}

pub fn message_alias(id: &MessageId) -> String {
    format!("alias/{}", digest(&["message", id.as_str()]))
}
