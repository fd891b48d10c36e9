//! The journal is the one row of a user's ledger that a turn changes. Each row that is written is billed, so the
//! newest conversations and today's usage stay in it, and are filed in rows of their own only when they grow old.

use std::collections::BTreeMap;

use baton_protocol::error::Result;
use baton_protocol::identity::Identity;
use baton_protocol::ids::ConversationId;
use baton_protocol::json;
use baton_protocol::time::{Duration, Instant};
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

use super::list::{self, Listed};
use super::uploads::Uploads;
use crate::config::budget::Limits;
use crate::ledger::books::Books;
use crate::ledger::lease::{HeldLease, Loan, Outstanding, Room};
use crate::ledger::message::Page;
use crate::ledger::rows::{DailyUsage, Listing};
use crate::ledger::usage;
use crate::platform::store::{Batch, Store, decode};

const KEY: &str = "journal";
/// The operator hears of a user's usage within this long, and usually no more often.
pub const BULLETIN_GAP: Duration = Duration::from_secs(45);
const RECENT_CONVERSATIONS: usize = 8;

#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    pub user: Option<Identity>,
    /// The conversation that was heard from last is at the end.
    pub recent: Vec<Listed>,
    pub file_bytes: u64,
    pub uploads: Uploads,
    pub tallies: Vec<Tally>,
    pub agents: BTreeMap<String, Standing>,
    pub bulletin_sent_at: Instant,
    /// The alarm is set to send a bulletin.
    pub is_bulletin_due: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Tally {
    pub row: DailyUsage,
    /// The operator's ledger has the row as it now is.
    pub is_sent: bool,
}

/// This is the user's standing with one agent.
#[derive(Default, Serialize, Deserialize)]
pub struct Standing {
    /// The user's conversations last gave these limits, and last asked for this much.
    pub limits: Limits,
    pub wanted: Tokens,
    /// This is all that the journal has heard of being spent, over its whole life.
    pub spent: Tokens,
    pub outstanding: Outstanding,
    /// This is the journal's own lease of the budget that users share.
    pub lease: HeldLease,
    /// This counts the recalls of that lease, so that a grant which was under way at the time is not used.
    pub recalls: u32,
}

impl Journal {
    pub fn has_news(&self) -> bool {
        self.tallies.iter().any(|tally| !tally.is_sent)
    }
}

pub fn load(store: &Store) -> Result<Journal> {
    Ok(store.get(KEY)?.unwrap_or_default())
}

/// An edit is one batch of writes to a user's ledger.
pub struct Edit<'a, 'batch> {
    pub journal: Journal,
    pub now: Instant,
    store: &'a Store,
    batch: &'a mut Batch<'batch>,
}

pub fn edit<T>(books: &Books, change: impl FnOnce(&mut Edit) -> Result<T>) -> Result<T> {
    books.write(|batch| {
        let before = books.store.bytes(KEY)?.unwrap_or_else(|| json::text(&Journal::default()).into_bytes());
        let mut edit = Edit { journal: decode(KEY, &before)?, now: books.host.now(), store: &books.store, batch };
        let value = change(&mut edit)?;
        edit.file_old_tallies();
        let after = json::text(&edit.journal).into_bytes();
        if after != before {
            batch.put_bytes(KEY, after);
        }
        Ok(value)
    })
}

/// Clears the ledger, unless it lists a conversation. Returns true if it did.
pub async fn erase(books: &Books) -> Result<bool> {
    let _sending_bulletin = books.sending_bulletin.lock().await;
    let store = &books.store;
    let is_empty = list::page(store, &load(store)?.recent, &Page { cursor: None, limit: 1 })?.conversations.is_empty();
    if is_empty {
        store.0.clear().await?;
    }
    Ok(is_empty)
}

impl Edit<'_, '_> {
    pub fn agent(&mut self, name: &str) -> &mut Standing {
        self.journal.agents.entry(name.to_owned()).or_default()
    }

    /// Sets the alarm, if there is news and it is not yet set.
    pub fn send_bulletin_later(&mut self) -> Result<()> {
        if self.journal.has_news() && !self.journal.is_bulletin_due {
            self.journal.is_bulletin_due = true;
            self.store.0.set_alarm(Some(self.now + BULLETIN_GAP))?;
        }
        Ok(())
    }

    pub fn look_up(&self, id: &ConversationId) -> Result<Option<Listed>> {
        match self.journal.recent.iter().find(|listed| listed.entry().id == *id) {
            Some(listed) => Ok(Some(listed.clone())),
            None => list::get_older(self.store, id),
        }
    }

    /// Replaces what is known of a conversation, and keeps the journal's sums in step with it.
    pub fn keep(&mut self, listed: Listed) -> Result<()> {
        self.remove(&listed.entry().id)?;
        let now = self.now;
        self.agent(&listed.entry().agent).outstanding.replace(&Loan::default(), &listed.loan, now);
        self.journal.file_bytes += listed.listing.file_bytes;
        self.journal.recent.push(listed);
        if self.journal.recent.len() > RECENT_CONVERSATIONS {
            list::put_older(self.batch, &self.journal.recent.remove(0));
        }
        Ok(())
    }

    /// Removes a conversation that is gone, unless the one that is listed under its id was created later.
    pub fn unlist(&mut self, id: &ConversationId, created_by: Option<Instant>) -> Result<()> {
        if self.look_up(id)?.zip(created_by).is_some_and(|(listed, by)| listed.entry().created_at > by) {
            return Ok(());
        }
        self.journal.uploads.release(id);
        self.remove(id)
    }

    fn remove(&mut self, id: &ConversationId) -> Result<()> {
        let listed = match self.journal.recent.iter().position(|listed| listed.entry().id == *id) {
            Some(place) => self.journal.recent.remove(place),
            None => {
                let Some(older) = list::get_older(self.store, id)? else { return Ok(()) };
                list::delete_older(self.batch, &older)?;
                older
            }
        };
        let now = self.now;
        self.agent(&listed.entry().agent).outstanding.replace(&listed.loan, &Loan::default(), now);
        self.journal.file_bytes = self.journal.file_bytes.saturating_sub(listed.listing.file_bytes);
        Ok(())
    }

    /// Counts whatever a listing adds to what is known of its conversation. It gives the conversation as it then is,
    /// which the caller must keep or remove, or None if the conversation is not listed.
    pub fn hear(&mut self, new: &Listing) -> Result<Option<Listed>> {
        let is_same = |listed: &Listed| listed.entry().created_at == new.entry.created_at;
        let Some(mut listed) = self.look_up(&new.entry.id)?.filter(is_same) else { return Ok(None) };
        let agent = listed.entry().agent.clone();
        if let Some(day) = listed.counted_on.take() {
            self.add_to_tally(&day, &agent, |_| {})?;
        }
        let known = &mut listed.listing;
        let (turns, usage) = (new.turns.saturating_sub(known.turns), new.usage - known.usage);
        if turns > 0 || usage.total_tokens > Tokens::ZERO {
            self.add_to_tally(&self.now.utc_day(), &agent, |row| row.add(turns, usage))?;
            known.turns += turns;
            known.usage += usage;
        }
        if usage.total_tokens > Tokens::ZERO {
            let standing = self.agent(&agent);
            standing.spent = standing.spent + usage.total_tokens;
            listed.loan = listed.loan.after_spending(usage.total_tokens);
        }
        if new.revision >= known.revision {
            self.journal.uploads.hear(new, self.now);
            *known = Listing { turns: known.turns, usage: known.usage, ..new.clone() };
        }
        Ok(Some(listed))
    }

    /// Gives the room in the user's own budget, beside the loans that the journal counts, less `own`.
    pub fn room(&mut self, agent: &str, own: Tokens) -> Result<Room> {
        let now = self.now;
        let spent_today = self.row(&now.utc_day(), agent)?.usage.total_tokens;
        let standing = self.agent(agent);
        Ok(Room::new(standing.limits.each_user, spent_today, standing.outstanding.total(now) - own))
    }

    fn row(&self, day: &str, agent: &str) -> Result<DailyUsage> {
        match self.journal.tallies.iter().find(|tally| tally.row.day == day && tally.row.agent == agent) {
            Some(tally) => Ok(tally.row.clone()),
            None => usage::row(self.store, day, agent, self.journal.user.as_ref()),
        }
    }

    fn add_to_tally(&mut self, day: &str, agent: &str, add: impl FnOnce(&mut DailyUsage)) -> Result<()> {
        let mut row = self.row(day, agent)?;
        add(&mut row);
        self.journal.tallies.retain(|tally| tally.row.day != day || tally.row.agent != agent);
        self.journal.tallies.push(Tally { row, is_sent: false });
        Ok(())
    }

    fn file_old_tallies(&mut self) {
        let today = self.now.utc_day();
        for old in self.journal.tallies.extract_if(.., |tally| tally.is_sent && tally.row.day != today) {
            usage::put(self.batch, &old.row);
        }
    }
}
