//! Lists a user's conversations by their last activity, and adds what they use to the user's usage.

use baton_protocol::error::Result;
use baton_protocol::identity::Identity;
use baton_protocol::ids::ConversationId;
use baton_protocol::replies::ConversationList;
use baton_protocol::time::Instant;
use serde::{Deserialize, Serialize};

use super::message::Page;
use super::paging::scan;
use super::rows::{DailyUsage, ListEntry, Listing};
use super::usage;
use crate::platform::store::{Batch, Store};

const RECENT: &str = "recent/";

#[derive(Serialize, Deserialize)]
struct Listed {
    listing: Listing,
    /// The conversation's latest usage was counted under this day.
    counted_on: Option<String>,
}

fn key(conversation_id: &ConversationId) -> String {
    format!("conversation/{conversation_id}")
}

fn recent_key(entry: &ListEntry) -> String {
    format!("{RECENT}{:016x}.{}", u64::MAX - entry.updated_at.0, entry.id)
}

pub fn register(store: &Store, batch: &mut Batch, listing: Listing) -> Result<()> {
    unlist(store, batch, &listing.entry.id)?;
    batch.put(&recent_key(&listing.entry), &listing.entry);
    batch.put(&key(&listing.entry.id), &Listed { listing, counted_on: None });
    Ok(())
}

pub fn report(
    store: &Store,
    batch: &mut Batch,
    user: &Identity,
    new: Listing,
    now: Instant,
) -> Result<Option<DailyUsage>> {
    let Some(Listed { listing: old, mut counted_on }) = store.get(&key(&new.entry.id))? else { return Ok(None) };
    if old.entry.created_at != new.entry.created_at {
        return Ok(None);
    }
    let agent = &old.entry.agent;
    if new.revision <= old.revision {
        // The sender may be repeating itself because it could not pass the row on.
        return counted_on.map(|day| usage::row(store, &day, agent, Some(user))).transpose();
    }

    let has_used_more = (new.turns, new.usage) != (old.turns, old.usage);
    if has_used_more {
        counted_on = Some(now.utc_day());
    }
    let mut row = counted_on.as_ref().map(|day| usage::row(store, day, agent, Some(user))).transpose()?;
    if let Some(row) = row.as_mut().filter(|_| has_used_more) {
        usage::add(batch, row, new.turns.saturating_sub(old.turns), new.usage - old.usage);
    }
    if new.entry != old.entry {
        batch.delete(&recent_key(&old.entry))?;
        batch.put(&recent_key(&new.entry), &new.entry);
    }
    batch.put(&key(&old.entry.id), &Listed { listing: new, counted_on });
    Ok(row)
}

pub fn unlist(store: &Store, batch: &mut Batch, conversation_id: &ConversationId) -> Result<()> {
    let Some(Listed { listing, .. }) = store.get(&key(conversation_id))? else { return Ok(()) };
    batch.delete(&recent_key(&listing.entry))?;
    batch.delete(&key(conversation_id))
}

pub fn page(store: &Store, page: &Page) -> Result<ConversationList> {
    let (entries, next_cursor) = scan::<ListEntry>(store, RECENT, ("", ""), page)?;
    Ok(ConversationList { conversations: entries.into_iter().map(Into::into).collect(), next_cursor })
}
