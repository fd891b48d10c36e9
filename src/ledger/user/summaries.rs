//! Passes a user's usage up to the operator's ledger in batches, and renews the account's leases with the same message.

use baton_protocol::error::Result;
use baton_protocol::time::Instant;
use baton_protocol::usage::Tokens;

use super::account::{self, Account, AgentAccount, Edit, SUMMARY_GAP};
use super::recalls;
use crate::ledger::books::Books;
use crate::ledger::client;
use crate::ledger::lease::HeldLease;
use crate::ledger::message::{AgentSummary, Recall, Recalled, Summary};

impl AgentAccount {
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
    let was_quiet = now >= edit.account.summarised_at + SUMMARY_GAP && !edit.account.is_summary_due;
    edit.account.has_news() && (was_quiet || edit.agent(agent).is_lease_low(now))
}

fn summary_of(account: &Account, now: Instant) -> Option<Summary> {
    let usage: Vec<_> = account.tallies.iter().filter(|tally| !tally.is_sent).map(|tally| tally.row.clone()).collect();
    let active = account.agents.iter().filter(|(name, _)| usage.iter().any(|row| row.agent == **name));
    let summarise = |standing: &AgentAccount| AgentSummary {
        limits: standing.limits,
        // Asking for twice as much makes top-ups ever rarer for a user who stays busy.
        wanted: standing.comfortable_lease(now) + standing.comfortable_lease(now),
    };
    let agents = active.map(|(name, standing)| (name.clone(), summarise(standing))).collect();
    Some(Summary { user: account.user.clone()?, usage, agents }).filter(|summary| !summary.usage.is_empty())
}

/// It is an error if the operator's ledger does not have all of the user's usage afterwards.
pub async fn send(books: &Books) -> Result<()> {
    send_and_then(books, |_| Ok(())).await?.0
}

/// `afterwards` shares the write that records the reply. It runs even if the summary could not be sent, and the
/// alarm then tries again.
pub async fn send_and_then<T>(
    books: &Books,
    afterwards: impl FnOnce(&mut Edit) -> Result<T>,
) -> Result<(Result<()>, T)> {
    let _summarising = books.summarising.lock().await;
    let before = account::load(&books.store)?;
    let asked_at = books.host.now();
    let Some(summary) = summary_of(&before, asked_at) else {
        return Ok((Ok(()), account::edit(books, afterwards)?));
    };
    let reply = client::summarise(&*books.host, summary.clone()).await;
    account::edit(books, |edit| {
        edit.account.summarised_at = asked_at;
        if let Ok(grants) = &reply {
            for tally in &mut edit.account.tallies {
                tally.is_sent |= summary.usage.contains(&tally.row);
            }
            for (name, told) in before.agents.iter().filter(|(name, _)| summary.agents.contains_key(*name)) {
                let standing = edit.agent(name);
                if let Some(granted) = grants.get(name).filter(|_| standing.recalls == told.recalls) {
                    standing.lease = HeldLease::new(told.spent, *granted, told.limits, asked_at);
                }
            }
        }
        let value = afterwards(edit)?;
        edit.send_summary_later()?;
        Ok((reply.map(drop), value))
    })
}

pub async fn send_when_due(books: &Books) -> Result<()> {
    if !account::load(&books.store)?.is_summary_due {
        return Ok(());
    }
    let alarm_has_rung = |edit: &mut Edit| {
        edit.account.is_summary_due = false;
        edit.send_summary_later()
    };
    send_and_then(books, alarm_has_rung).await.map(drop)
}

/// Gives up the account's lease, and whatever the user's conversations can spare of theirs.
pub async fn give_back_lease(books: &Books, recall: &Recall) -> Result<Recalled<Summary>> {
    account::edit(books, |edit| {
        if let Some(standing) = edit.account.agents.get_mut(&recall.agent) {
            standing.lease = HeldLease::default();
            standing.recalls = standing.recalls.wrapping_add(1);
        }
        Ok(())
    })?;
    let still_needed = recalls::for_operator(books, recall).await?;
    let account = summary_of(&account::load(&books.store)?, books.host.now());
    Ok(Recalled { account, still_needed, undecided: Tokens::ZERO })
}
