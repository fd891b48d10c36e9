//! The outbox holds what a conversation owes to other systems, or to its own future. A chore is stored with the
//! change that calls for it, and is retried from the alarm until it succeeds. No chore can fail a turn.

use std::collections::BTreeMap;

use baton_protocol::ids::CallId;
use baton_protocol::time::Instant;
use baton_provider::server::StoredResponse;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outbox {
    pub due: BTreeMap<Chore, Due>,
    /// These background responses may still be running, and are no longer wanted.
    pub abandoned: Vec<StoredResponse>,
    /// These calls wait for the operator.
    pub reviews: Vec<CallId>,
    /// The webhook has been told of these, among the calls that wait for the operator.
    pub announced: Vec<CallId>,
}

/// A chore acts on the conversation as it is when the chore runs, so asking for one twice does it once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chore {
    /// Send the user's ledger a statement, which brings their list and usage up to date, and renews the lease.
    /// Format 1 had a chore for each.
    #[serde(alias = "report", alias = "settle")]
    UpdateLedger,
    /// Write the pointer record to KV, or delete it there.
    Publish,
    ListReviews,
    AnnounceReviews,
    CancelAbandoned,
    /// Erase the text that `state = "pointer"` does not keep.
    Erase,
    /// Delete the conversation if it has been idle for `retention_days`.
    #[serde(rename = "retention")]
    Expire,
    /// Finish a deletion.
    Purge,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Due {
    pub at: Instant,
    pub failures: u32,
    /// This count rises each time that the chore is asked for, which shows whether that happened while it ran.
    asked: u32,
}

impl Outbox {
    pub fn schedule(&mut self, chore: Chore, at: Instant) {
        let due = self.due.entry(chore).or_insert(Due { at, failures: 0, asked: 0 });
        due.at = at;
        due.asked = due.asked.wrapping_add(1);
    }

    pub fn due_at(&self, chore: Chore) -> Option<Instant> {
        self.due.get(&chore).map(|due| due.at)
    }

    /// Records that a chore has succeeded, unless it was asked for again after it `began`.
    pub fn succeeded(&mut self, chore: Chore, began: Due, again_at: Option<Instant>) {
        if self.due.get(&chore) == Some(&began) {
            match again_at {
                Some(at) => self.due.insert(chore, Due { at, failures: 0, ..began }),
                None => self.due.remove(&chore),
            };
        }
    }

    pub fn failed(&mut self, chore: Chore, retry_at: Instant) {
        if let Some(due) = self.due.get_mut(&chore) {
            due.at = retry_at;
            due.failures += 1;
        }
    }
}
