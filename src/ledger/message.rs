//! What can be asked of a ledger. Each message is one batch of writes, and is safe to repeat.
//!
//! For some minutes after a deploy, the sender and the ledger may run different releases, so keep these forms stable.

use baton_protocol::admin::{Review, UsageRow};
use baton_protocol::identity::Identity;
use baton_protocol::ids::ConversationId;
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

use super::rows::{DailyUsage, Listing};

pub const MESSAGE_BYTES: usize = 32 * 1024 * 1024;

/// Each message has a function in `client`, which says what it does and what the reply is.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Register(Listing),
    Report {
        user: Identity,
        listing: Listing,
    },
    Unlist {
        conversation_id: ConversationId,
    },
    List(Page),
    Reserve {
        agent: String,
        #[serde(rename = "hold")]
        reservation: String,
        tokens: Tokens,
        limit: Tokens,
    },
    Settle {
        agent: String,
        #[serde(rename = "hold")]
        reservation: String,
        tokens: Tokens,
    },
    CopyUsage(DailyUsage),
    AnonymiseUsage(Vec<UsageRow>),
    Usage(UsageQuery),
    SetReviews {
        conversation: String,
        reviews: Vec<Review>,
    },
    Reviews(Page),
    CheckRetention,
    Erase,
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
