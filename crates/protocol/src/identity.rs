//! Who is calling.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::digest;
use crate::ids::ConversationId;

/// Tools see only the subject, so no signed-in user's may begin with this.
pub const VISITOR_PREFIX: &str = "visitor:";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "IdentityKind")]
pub enum Kind {
    User,
    Visitor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub kind: Kind,
    /// This is the token's `iss`, or empty if it has none.
    pub issuer: String,
    pub subject: String,
}

impl Identity {
    pub fn new(issuer: &str, subject: &str) -> Self {
        let (kind, issuer) =
            if subject.starts_with(VISITOR_PREFIX) { (Kind::Visitor, "") } else { (Kind::User, issuer) };
        Self { kind, issuer: issuer.trim_end_matches('/').to_owned(), subject: subject.to_owned() }
    }

    /// The key names the user's objects and KV keys, and stands for them in logs and at the provider.
    pub fn key(&self) -> String {
        let kind = if self.kind == Kind::Visitor { "visitor" } else { "user" };
        digest(&[kind, &self.issuer, &self.subject])
    }

    /// Since the owner is part of the name, nobody else's request can reach the conversation.
    pub fn conversation_key(&self, conversation_id: &ConversationId) -> String {
        format!("{}:{conversation_id}", self.key())
    }
}

/// A caller is an identity with the claims of its verified token.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub identity: Identity,
    pub claims: Value,
}

impl Caller {
    pub fn claim(&self, path: &str) -> Option<&Value> {
        /// A claim's own name may hold dots, as Auth0's do.
        fn find<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
            value.get(path).or_else(|| {
                let mut splits = path.match_indices('.').filter_map(|(at, _)| path.split_at_checked(at));
                splits.find_map(|(name, rest)| find(value.get(name)?, rest.strip_prefix('.')?))
            })
        }
        find(&self.claims, path).filter(|claim| !claim.is_null())
    }

    /// A list on either side matches if any of its members does.
    pub fn has_claim(&self, path: &str, wanted: &Value) -> bool {
        fn members(value: &Value) -> &[Value] {
            value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
        }
        match wanted {
            // TOML reads an unquoted dotted key as nested tables.
            Value::Object(inner) => {
                inner.iter().all(|(name, wanted)| self.has_claim(&format!("{path}.{name}"), wanted))
            }
            _ => self.claim(path).is_some_and(|held| {
                // OAuth writes a list of scopes as one string, parted by spaces.
                let scopes = held.as_str().filter(|_| matches!(path, "scope" | "scp")).unwrap_or_default();
                members(held).iter().any(|one| members(wanted).contains(one))
                    || scopes.split_whitespace().any(|scope| members(wanted).iter().any(|one| one == scope))
            }),
        }
    }
}
