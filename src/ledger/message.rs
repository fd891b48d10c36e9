//! What can be asked of a ledger. Each message is safe to repeat.
//!
//! For some minutes after a deploy, the sender and the ledger may run different releases. A ledger refuses a message
//! that it cannot read as `unavailable`, and the sender tries again later, so keep these forms stable.

use std::collections::BTreeMap;

use baton_protocol::admin::{Review, UsageRow};
use baton_protocol::identity::{Identity, Kind};
use baton_protocol::ids::ConversationId;
use baton_protocol::time::Instant;
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

use super::lease::{Shortage, Wish};
use super::rows::{DailyUsage, Listing};
use crate::config::budget::Limits;

pub const MESSAGE_BYTES: usize = 32 * 1024 * 1024;

/// Each message has a function in `client`, which says what it does and what the reply is.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    // A user's ledger takes these.
    Statement(Box<Statement>),
    Unlist { conversation_id: ConversationId, created_by: Option<Instant> },
    List(Page),
    Recall(Recall),
    SendBulletin,
    Export(ExportBatch),
    Erase,

    // The operator's ledger takes these.
    Bulletin(Bulletin),
    Advance(AdvanceRequest),
    AnonymiseUsage(Vec<UsageRow>),
    SetReviews { conversation: String, reviews: Vec<Review>, sent_at: Option<Instant> },
    Reviews(Page),
    CheckRetention,

    // The standby ledger takes these.
    Draw(AdvanceRequest),
    CloseStandby { agent: String },

    // A user's ledger and the operator's both take this.
    Usage(UsageQuery),
}

#[derive(Serialize, Deserialize)]
pub struct ExportBatch {
    pub user: Identity,
    pub conversation_ids: Vec<ConversationId>,
}

/// A statement is a conversation's description of itself, and all that it asks of its user's ledger.
#[derive(Clone, Serialize, Deserialize)]
pub struct Statement {
    pub user: Identity,
    pub listing: Listing,
    pub presence: Presence,
    /// This is None if the agent has no budget of tokens.
    pub lease: Option<(Limits, Wish)>,
    pub upload: Option<Upload>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// Nothing else adds a conversation to the list, so a late statement cannot undo a deletion.
    New,
    Listed,
    /// The conversation is deleted, but it may still learn the cost of a request that was stopped.
    Hidden,
    Deleted,
}

/// The conversation is about to store this many more bytes of files.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Upload {
    pub bytes: u64,
    pub quota_mb: u64,
    /// The files come with the turn that will have this number.
    pub turn: u64,
}

impl Statement {
    /// A user is waiting for the reply to such a statement.
    pub fn is_urgent(&self) -> bool {
        let is_needed = self.lease.is_some_and(|(_, wish)| wish.input > Tokens::ZERO);
        self.presence == Presence::New || is_needed || self.upload.is_some()
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The statement asked for no lease, or is of a conversation that is no longer listed.
    Noted,
    Granted(Tokens),
    /// The user's own budget allows this much, but their ledger holds too little of the budget that users share.
    NeedsAdvance(Tokens),
    Short(Shortage),
    OverQuota,
}

/// A conversation asks the operator's ledger for an advance when its user's ledger may have no lease to lend from.
#[derive(Clone, Serialize, Deserialize)]
pub struct AdvanceRequest {
    /// No other request has this id.
    pub id: String,
    pub agent: String,
    pub limits: Limits,
    pub user_key: String,
    pub kind: Kind,
    pub conversation_id: ConversationId,
    pub wish: Wish,
}

impl AdvanceRequest {
    pub fn granted(&self, tokens: Tokens, at: Instant) -> Advance {
        Advance { conversation_id: self.conversation_id.clone(), tokens, at }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Advance {
    pub conversation_id: ConversationId,
    pub tokens: Tokens,
    pub at: Instant,
}

/// A draw is an advance that the standby ledger gave.
#[derive(Clone, Serialize, Deserialize)]
pub struct Draw {
    pub user_key: String,
    pub kind: Kind,
    pub advance: Advance,
}

/// The operator's ledger asks a user's for all that the user is not using, whether it was leased or advanced.
#[derive(Serialize, Deserialize)]
pub struct Recall {
    pub user_key: String,
    pub agent: String,
    /// The user's ledger may not yet have heard of these advances.
    pub advances: BTreeMap<ConversationId, Tokens>,
    /// The request for an advance that has this id is waiting for the recall, and has been granted nothing.
    pub undecided: Option<String>,
}

/// A bulletin is a batch of all that a user's ledger has to tell the operator's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bulletin {
    pub user: Identity,
    pub usage: Vec<DailyUsage>,
    pub agents: BTreeMap<String, AgentBulletin>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AgentBulletin {
    pub limits: Limits,
    pub wanted: Tokens,
}

/// A holder replies to a recall with its latest news, and with how much of its lease is in use.
#[derive(Serialize, Deserialize)]
pub struct Recalled<News> {
    /// This is None if the holder has nothing stored.
    pub news: Option<News>,
    pub still_needed: Tokens,
    /// A conversation needs this much more, but only if the advance that is waiting for the recall is granted.
    pub undecided: Tokens,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Page {
    pub cursor: Option<String>,
    pub limit: usize,
}

/// Both days are included, and an empty one sets no bound.
#[derive(Default, Serialize, Deserialize)]
pub struct UsageQuery {
    pub from: String,
    pub to: String,
    pub agent: Option<String>,
    pub page: Page,
}
