//! The rows that ledgers store. They are apart from the API's types, so that either can change without the other.

use baton_protocol::admin::{Review, UsageRow};
use baton_protocol::event::EarlierRun;
use baton_protocol::identity::Identity;
use baton_protocol::ids::{CallId, ConversationId, TurnId};
use baton_protocol::raw::RawJson;
use baton_protocol::replies::ConversationSummary;
use baton_protocol::time::Instant;
use baton_protocol::usage::Usage;
use serde::{Deserialize, Serialize};

/// A listing is a conversation's description of itself. The counts are totals, so hearing one twice adds nothing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    #[serde(rename = "summary")]
    pub entry: ListEntry,
    pub revision: u64,
    pub turns: u64,
    pub usage: Usage,
    #[serde(default)]
    pub file_bytes: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ListEntry {
    pub id: ConversationId,
    pub agent: String,
    pub title: Option<String>,
    pub created_at: Instant,
    pub updated_at: Instant,
}

impl From<ListEntry> for ConversationSummary {
    fn from(ListEntry { id, agent, title, created_at, updated_at }: ListEntry) -> Self {
        Self { id, agent, title, created_at, updated_at }
    }
}

/// This is what one user spent with one agent on one day. What erased users spent is added up under no user.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DailyUsage {
    pub day: String,
    pub agent: String,
    pub user: Option<Identity>,
    pub turns: u64,
    pub usage: Usage,
}

impl DailyUsage {
    pub fn add(&mut self, turns: u64, usage: Usage) {
        self.turns += turns;
        self.usage += usage;
    }
}

impl From<DailyUsage> for UsageRow {
    fn from(DailyUsage { day, agent, user, turns, usage }: DailyUsage) -> Self {
        Self { day, agent, user, turns, usage }
    }
}

#[derive(Serialize, Deserialize)]
pub struct WaitingReview {
    user: Identity,
    conversation_id: ConversationId,
    turn_id: TurnId,
    agent: String,
    pub call_id: CallId,
    name: String,
    arguments: RawJson,
    expires_at: Instant,
    ran_before: Option<EarlierRun>,
}

impl From<Review> for WaitingReview {
    fn from(review: Review) -> Self {
        let Review { user, conversation_id, turn_id, agent, call_id, name, arguments, expires_at, ran_before } = review;
        Self { user, conversation_id, turn_id, agent, call_id, name, arguments, expires_at, ran_before }
    }
}

impl From<WaitingReview> for Review {
    fn from(row: WaitingReview) -> Self {
        let WaitingReview { user, conversation_id, turn_id, agent, call_id, name, arguments, expires_at, ran_before } =
            row;
        Self { user, conversation_id, turn_id, agent, call_id, name, arguments, expires_at, ran_before }
    }
}
