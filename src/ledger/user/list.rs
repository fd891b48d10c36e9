//! Lists a user's conversations by their last activity. The few newest are in the journal's row, and each of the rest
//! has two rows of its own: one under its id, and one under its time.

use baton_protocol::error::Result;
use baton_protocol::ids::ConversationId;
use baton_protocol::replies::ConversationList;
use serde::{Deserialize, Serialize};

use crate::ledger::lease::Loan;
use crate::ledger::message::Page;
use crate::ledger::paging::scan;
use crate::ledger::rows::{ListEntry, Listing};
use crate::platform::store::{Batch, Store};

const BY_TIME: &str = "recent/";

/// This is all that the ledger knows of one conversation.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listed {
    pub listing: Listing,
    #[serde(default)]
    pub loan: Loan,
    #[serde(default)]
    pub is_hidden: bool,
    /// Format 1 counted the latest usage under this day, and may not have passed that row on to the operator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counted_on: Option<String>,
}

impl Listed {
    pub fn new(listing: Listing) -> Self {
        Self { listing, loan: Loan::default(), is_hidden: false, counted_on: None }
    }

    pub fn entry(&self) -> &ListEntry {
        &self.listing.entry
    }
}

fn key_by_id(conversation_id: &ConversationId) -> String {
    format!("conversation/{conversation_id}")
}

fn key_by_time(entry: &ListEntry) -> String {
    format!("{BY_TIME}{:016x}.{}", u64::MAX - entry.updated_at.0, entry.id)
}

pub fn get_older(store: &Store, conversation_id: &ConversationId) -> Result<Option<Listed>> {
    store.get(&key_by_id(conversation_id))
}

pub fn put_older(batch: &mut Batch, listed: &Listed) {
    batch.put(&key_by_id(&listed.entry().id), listed);
    if !listed.is_hidden {
        batch.put(&key_by_time(listed.entry()), listed.entry());
    }
}

pub fn delete_older(batch: &mut Batch, listed: &Listed) -> Result<()> {
    batch.delete(&key_by_time(listed.entry()))?;
    batch.delete(&key_by_id(&listed.entry().id))
}

pub fn page(store: &Store, recent: &[Listed], page: &Page) -> Result<ConversationList> {
    let shown = recent.iter().filter(|listed| !listed.is_hidden).map(Listed::entry);
    let unfiled = shown.map(|entry| (key_by_time(entry), entry.clone())).collect();
    let (entries, next_cursor) = scan::<ListEntry>(store, unfiled, BY_TIME, ("", ""), page)?;
    Ok(ConversationList { conversations: entries.into_iter().map(Into::into).collect(), next_cursor })
}
