//! What the users' routes give.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::{Event, Status};
use crate::ids::{ConversationId, MessageId, TurnId};
use crate::json::is_default;
use crate::requests::Input;
use crate::time::Instant;

#[derive(Serialize, JsonSchema)]
pub struct Health {
    pub ok: bool,
    pub problems: Vec<String>,
    /// These are likely mistakes. They fail `baton check`, but the Worker goes on serving users.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct VisitorToken {
    pub token: String,
    pub expires_at: Instant,
}

#[derive(Serialize, JsonSchema)]
pub struct AgentList {
    pub agents: Vec<AgentCard>,
    /// A banner for the chat to show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct AgentCard {
    pub name: String,
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub starters: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConversationSummary {
    pub id: ConversationId,
    pub agent: String,
    pub title: Option<String>,
    pub created_at: Instant,
    pub updated_at: Instant,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ConversationList {
    pub conversations: Vec<ConversationSummary>,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct History {
    #[serde(flatten)]
    pub conversation: ConversationSummary,
    /// The oldest turn comes first.
    pub turns: Vec<HistoryTurn>,
    /// The `before` parameter for the page of older turns.
    pub before: Option<TurnId>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct HistoryTurn {
    pub turn_id: TurnId,
    pub parent: Option<TurnId>,
    pub started_at: Instant,
    pub status: Status,
    pub input: Input,
    /// The client gave the user's message this id, as `useChat` does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_id: Option<MessageId>,
    pub output_text: String,
    /// Deltas are joined, and discarded steps and answered waits are left out.
    pub events: Vec<Event>,
    pub last_event_id: Option<String>,
    /// Every turn with this parent, oldest first, this one included.
    pub siblings: Vec<TurnId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: bool,
}
