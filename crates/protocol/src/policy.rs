//! What may happen when the model calls a tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::{Authority, Need};

/// The policies are ordered from the widest to the narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    Allow,
    Ask,
    Review,
    Deny,
}

impl Policy {
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Ask | Self::Review)
    }

    /// Gives the approval that a call still lacks, after the one by `approved_by`.
    pub fn missing_approval(self, approved_by: Option<Authority>) -> Option<Need> {
        match self {
            Self::Ask if approved_by.is_none() => Some(Need::Approval),
            Self::Review if approved_by != Some(Authority::Operator) => Some(Need::Review),
            _ => None,
        }
    }
}
