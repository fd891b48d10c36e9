//! An agent's `budget` table.

use baton_protocol::identity::Kind;
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table, such as { daily_tokens = 1000000 }")]
pub struct Budget {
    user_daily_tokens: Option<Tokens>,
    daily_tokens: Option<Tokens>,
    visitor_daily_tokens: Option<Tokens>,
    user_storage_mb: u64,
    visitor_storage_mb: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            user_daily_tokens: None,
            daily_tokens: None,
            visitor_daily_tokens: None,
            user_storage_mb: 1000,
            visitor_storage_mb: 25,
        }
    }
}

/// These are the tokens that may be spent on one agent in a day.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub each_user: Option<Tokens>,
    pub everyone: Option<Tokens>,
    pub all_visitors: Option<Tokens>,
}

impl Limits {
    pub fn has_any(self) -> bool {
        self != Self::default()
    }

    /// Users share such a limit, so no one user's ledger can keep to it alone.
    pub fn has_shared(self) -> bool {
        self.everyone.is_some() || self.all_visitors.is_some()
    }
}

impl Budget {
    /// Anyone can become a visitor, so an agent that admits them is never without limits, and they never get it all.
    pub fn add_defaults_for_visitors(&mut self) {
        self.user_daily_tokens.get_or_insert(Tokens(200_000));
        let Tokens(daily) = *self.daily_tokens.get_or_insert(Tokens(5_000_000));
        self.visitor_daily_tokens.get_or_insert(Tokens(daily - daily / 5));
    }

    pub fn limits(&self) -> Limits {
        Limits {
            each_user: self.user_daily_tokens,
            everyone: self.daily_tokens,
            all_visitors: self.visitor_daily_tokens,
        }
    }

    /// A user of this kind may keep this many megabytes of files, over all their conversations.
    pub fn storage_mb(&self, kind: Kind) -> u64 {
        if kind == Kind::Visitor { self.visitor_storage_mb } else { self.user_storage_mb }
    }
}
