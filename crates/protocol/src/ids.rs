//! Each kind of id is a type, so that one cannot be passed for another.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

macro_rules! text_ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        #[schemars(inline, description = "")]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

text_ids! {
    /// The client chooses a conversation's id. It is unique only among one user's conversations.
    ConversationId,
    /// A turn's id holds its number, so finding the turn needs no index, and a random nonce.
    TurnId,
    /// Baton makes the id of each tool call, because providers reuse theirs.
    CallId,
    /// The deltas of one piece of text or reasoning share an item id.
    ItemId,
    /// An attachment or a generated file goes by this id within its conversation.
    FileId,
    /// Some clients give each of the user's messages an id, and later refer to the message by it.
    MessageId,
    /// A provider names each response. A later request can continue from that name.
    ResponseId,
    /// Each HTTP request to Baton gets an id, which finds its lines in the log.
    RequestId,
}

impl ConversationId {
    pub fn parse(text: &str) -> Result<Self> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if (1..=128).contains(&text.len()) && text.bytes().all(is_allowed) {
            return Ok(Self::new(text));
        }
        Err(Error::invalid("A conversation's id is 1 to 128 of A-Z, a-z, 0-9, _ and -."))
    }
}

/// A user's message that came without an id goes by the id of its turn, with this after it.
const INPUT_SUFFIX: &str = "_input";

impl MessageId {
    pub fn for_input_of(turn: &TurnId) -> Self {
        Self(format!("{turn}{INPUT_SUFFIX}"))
    }

    /// Gives the turn that the id names, if it has the form of one that Baton made.
    pub fn turn(&self) -> Option<TurnId> {
        self.0.starts_with("turn_").then(|| TurnId::new(self.0.trim_end_matches(INPUT_SUFFIX)))
    }
}

impl TurnId {
    pub fn from_parts(number: TurnNumber, nonce: &str) -> Self {
        Self(format!("turn_{number}_{nonce}"))
    }

    /// An id that a client made up may have no number.
    pub fn number(&self) -> Option<TurnNumber> {
        let (number, _nonce) = self.0.strip_prefix("turn_")?.split_once('_')?;
        number.parse().ok().map(TurnNumber)
    }

    /// The nonce makes the ids of a turn's calls unique across conversations.
    pub fn nonce(&self) -> &str {
        self.0.rsplit('_').next().unwrap_or_default()
    }
}

/// A conversation's turns are numbered from 1, in the order in which they began, whatever their branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TurnNumber(pub u32);

impl TurnNumber {
    /// The first turn of a branch has this as its parent. No turn has this number.
    pub const START: Self = Self(0);

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// Every turn up to and including this one, oldest first.
    pub fn all_so_far(self) -> impl Iterator<Item = Self> {
        (1..=self.0).map(Self)
    }
}

impl fmt::Display for TurnNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A restart raises the epoch, so events that were sent but never stored cannot share an id with later ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EventId {
    pub epoch: u32,
    pub sequence: u32,
}

impl EventId {
    pub fn parse(text: &str) -> Option<Self> {
        let (epoch, sequence) = text.trim().split_once('-')?;
        Some(Self { epoch: epoch.parse().ok()?, sequence: sequence.parse().ok()? })
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.epoch, self.sequence)
    }
}
