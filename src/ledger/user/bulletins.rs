//! Passes a user's usage up to the operator's ledger in batches, and renews the journal's leases with the same message.

use baton_protocol::error::Result;
use baton_protocol::time::Instant;
use baton_protocol::usage::Tokens;

use super::journal::{self, BULLETIN_GAP, Edit, Journal, Standing};
use super::recalls;
use crate::ledger::books::Books;
use crate::ledger::client;
use crate::ledger::lease::HeldLease;
use crate::ledger::message::{AgentBulletin, Bulletin, Recall, Recalled};

impl Standing {
    /// This much covers the conversations' loans, and one more conversation.
    fn comfortable_lease(&self, now: Instant) -> Tokens {
        if self.limits.has_shared() { self.outstanding.total(now) + self.wanted } else { Tokens::ZERO }
    }

    fn is_lease_low(&self, now: Instant) -> bool {
        self.lease.left(self.spent, self.limits, now) < self.comfortable_lease(now)
    }
}

/// The first news after a quiet spell is sent at once, which costs less than an alarm would.
pub fn must_send_now(edit: &mut Edit, agent: &str) -> bool {
    let now = edit.now;
    let was_quiet = now >= edit.journal.bulletin_sent_at + BULLETIN_GAP && !edit.journal.is_bulletin_due;
    edit.journal.has_news() && (was_quiet || edit.agent(agent).is_lease_low(now))
}

fn bulletin_of(journal: &Journal, now: Instant) -> Option<Bulletin> {
    let usage: Vec<_> = journal.tallies.iter().filter(|tally| !tally.is_sent).map(|tally| tally.row.clone()).collect();
    let active = journal.agents.iter().filter(|(name, _)| usage.iter().any(|row| row.agent == **name));
    let describe = |standing: &Standing| AgentBulletin {
        limits: standing.limits,
        // Asking for twice as much makes top-ups ever rarer for a user who stays busy.
        wanted: standing.comfortable_lease(now) + standing.comfortable_lease(now),
    };
    let agents = active.map(|(name, standing)| (name.clone(), describe(standing))).collect();
    Some(Bulletin { user: journal.user.clone()?, usage, agents }).filter(|bulletin| !bulletin.usage.is_empty())
}

/// It is an error if the operator's ledger does not have all of the user's usage afterwards.
pub async fn send(books: &Books) -> Result<()> {
    send_and_then(books, |_| Ok(())).await?.0
}

/// `afterwards` shares the write that records the reply. It runs even if the bulletin could not be sent, and the
/// alarm then tries again.
pub async fn send_and_then<T>(
    books: &Books,
    afterwards: impl FnOnce(&mut Edit) -> Result<T>,
) -> Result<(Result<()>, T)> {
    let _sending_bulletin = books.sending_bulletin.lock().await;
    let before = journal::load(&books.store)?;
    let asked_at = books.host.now();
    let Some(bulletin) = bulletin_of(&before, asked_at) else {
        return Ok((Ok(()), journal::edit(books, afterwards)?));
    };
    let reply = client::post_bulletin(&*books.host, bulletin.clone()).await;
    journal::edit(books, |edit| {
        edit.journal.bulletin_sent_at = asked_at;
        if let Ok(grants) = &reply {
            for tally in &mut edit.journal.tallies {
                tally.is_sent |= bulletin.usage.contains(&tally.row);
            }
            for (name, told) in before.agents.iter().filter(|(name, _)| bulletin.agents.contains_key(*name)) {
                let standing = edit.agent(name);
                if let Some(granted) = grants.get(name).filter(|_| standing.recalls == told.recalls) {
                    standing.lease = HeldLease::new(told.spent, *granted, told.limits, asked_at);
                }
            }
        }
        let value = afterwards(edit)?;
        edit.send_bulletin_later()?;
        Ok((reply.map(drop), value))
    })
}

pub async fn send_when_due(books: &Books) -> Result<()> {
    if !journal::load(&books.store)?.is_bulletin_due {
        return Ok(());
    }
    let alarm_has_rung = |edit: &mut Edit| {
        edit.journal.is_bulletin_due = false;
        edit.send_bulletin_later()
    };
    send_and_then(books, alarm_has_rung).await.map(drop)
}

/// Gives up the journal's lease, and whatever the user's conversations can spare of theirs.
pub async fn give_back_lease(books: &Books, recall: &Recall) -> Result<Recalled<Bulletin>> {
    journal::edit(books, |edit| {
        if let Some(standing) = edit.journal.agents.get_mut(&recall.agent) {
            standing.lease = HeldLease::default();
            standing.recalls = standing.recalls.wrapping_add(1);
        }
        Ok(())
    })?;
    let still_needed = recalls::for_operator(books, recall).await?;
    let news = bulletin_of(&journal::load(&books.store)?, books.host.now());
    Ok(Recalled { news, still_needed, undecided: Tokens::ZERO })
}
