//! A pool is the budget that one agent's users share: what they have spent today, and who holds the rest.

use std::collections::BTreeMap;

use baton_protocol::error::Result;
use baton_protocol::identity::Kind;
use baton_protocol::time::Instant;
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

use super::borrower::Borrower;
use crate::config::budget::Limits;
use crate::ledger::lease::{Loan, Outstanding, Room};
use crate::ledger::message::{Bulletin, Draw, Page, UsageQuery};
use crate::ledger::{standby, usage};
use crate::platform::store::{Batch, Store};

const ROWS_PER_READ: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
struct Sums {
    day: String,
    everyone: Share,
    visitors: Share,
    /// Until it is closed for the day, the standby ledger holds a part of each limit without asking.
    is_standby_closed: bool,
    /// The search for loans that have lapsed goes on after this key.
    swept_to: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Share {
    spent: Tokens,
    outstanding: Outstanding,
}

/// This is a pool that is being changed. Nothing is written until it is saved.
pub struct Pool<'a> {
    store: &'a Store,
    agent: &'a str,
    now: Instant,
    sums: Sums,
    changed: BTreeMap<String, Borrower>,
}

fn pool_key(agent: &str) -> String {
    format!("pool/{agent}")
}

impl<'a> Pool<'a> {
    pub fn exists(store: &Store, agent: &str) -> Result<bool> {
        Ok(store.bytes(&pool_key(agent))?.is_some())
    }

    /// A budget that is new today still counts what was spent before it was set.
    pub fn open(store: &'a Store, agent: &'a str, now: Instant) -> Result<Self> {
        let today = now.utc_day();
        let stored: Option<Sums> = store.get(&pool_key(agent))?;
        let is_new = stored.is_none();
        let mut pool = Self { store, agent, now, sums: stored.unwrap_or_default(), changed: BTreeMap::new() };
        if pool.sums.day != today {
            pool.sums.day = today;
            pool.sums.everyone.spent = Tokens::ZERO;
            pool.sums.visitors.spent = Tokens::ZERO;
            pool.sums.is_standby_closed = false;
        }
        if is_new {
            pool.count_usage_so_far()?;
        }
        Ok(pool)
    }

    fn count_usage_so_far(&mut self) -> Result<()> {
        let page = Page { cursor: None, limit: ROWS_PER_READ };
        let day = self.sums.day.clone();
        let mut query = UsageQuery { from: day.clone(), to: day, agent: Some(self.agent.to_owned()), page };
        loop {
            let report = usage::report(self.store, Vec::new(), &query)?;
            for row in report.rows {
                self.spend(row.user.map_or(Kind::User, |user| user.kind), row.usage.total_tokens);
            }
            query.page.cursor = report.next_cursor;
            if query.page.cursor.is_none() {
                return Ok(());
            }
        }
    }

    fn shares(&mut self, kind: Kind) -> impl Iterator<Item = &mut Share> {
        let Sums { everyone, visitors, .. } = &mut self.sums;
        [Some(everyone), (kind == Kind::Visitor).then_some(visitors)].into_iter().flatten()
    }

    fn spend(&mut self, kind: Kind, tokens: Tokens) {
        self.shares(kind).for_each(|share| share.spent = share.spent + tokens);
    }

    /// Gives the rooms in the limit on everyone and in the limit on visitors, beside every loan but `own`.
    pub fn rooms(&self, limits: Limits, own: Tokens) -> [Room; 2] {
        let room = |limit: Option<Tokens>, share: &Share| {
            let standby = limit.filter(|_| !self.sums.is_standby_closed).map(standby::share_of).unwrap_or_default();
            Room::new(limit, share.spent, share.outstanding.total(self.now) - own + standby)
        };
        [room(limits.everyone, &self.sums.everyone), room(limits.all_visitors, &self.sums.visitors)]
    }

    pub fn room_for(&self, kind: Kind, limits: Limits, own: Tokens) -> Room {
        let [everyone, visitors] = self.rooms(limits, own);
        if kind == Kind::Visitor { everyone.within(visitors) } else { everyone }
    }

    fn loan_key(&self, key: &str) -> String {
        format!("loan/{}.{key}", self.agent)
    }

    /// One who has never borrowed has a loan of nothing.
    pub fn borrower(&self, key: &str, kind: Kind) -> Result<Borrower> {
        let known = match self.changed.get(key) {
            Some(changed) => Some(changed.clone()),
            None => self.store.get(&self.loan_key(key))?,
        };
        Ok(known.unwrap_or_else(|| Borrower::new(key, kind)))
    }

    /// Gives some of the borrowers, as they are stored.
    pub fn borrowers(&self, limit: usize) -> Result<Vec<Borrower>> {
        let rows = self.store.scan::<Borrower>(&self.loan_key(""), &self.loan_key("~"), limit)?;
        Ok(rows.into_iter().map(|(_, borrower)| borrower).collect())
    }

    pub fn set_loan(&mut self, mut borrower: Borrower, loan: Loan) {
        let now = self.now;
        self.shares(borrower.kind).for_each(|share| share.outstanding.replace(&borrower.loan, &loan, now));
        borrower.loan = loan;
        self.changed.insert(borrower.key.clone(), borrower);
    }

    pub fn is_standby_closed(&self) -> bool {
        self.sums.is_standby_closed
    }

    /// What the standby lent joins its borrowers' loans, where a recall can correct it.
    pub fn close_standby(&mut self, draws: Vec<Draw>) -> Result<()> {
        for Draw { user_key, kind, advance } in draws {
            let mut borrower = self.borrower(&user_key, kind)?;
            let loan = borrower.add_advance(advance, self.now);
            self.set_loan(borrower, loan);
        }
        self.sums.is_standby_closed = true;
        Ok(())
    }

    /// Counts what a user's bulletin adds to the stored usage, which the caller must then replace with it.
    pub fn hear(&mut self, bulletin: &Bulletin) -> Result<()> {
        let (user, agent) = (&bulletin.user, self.agent);
        let borrower = self.borrower(&user.key(), user.kind)?;
        let mut loan = borrower.loan;
        for row in bulletin.usage.iter().filter(|row| row.agent == agent) {
            let stored = usage::row(self.store, &row.day, self.agent, Some(user))?;
            let more = row.usage.total_tokens - stored.usage.total_tokens;
            loan = loan.after_spending(more);
            if row.day == self.sums.day {
                self.spend(user.kind, more);
            }
        }
        self.set_loan(borrower, loan);
        Ok(())
    }

    pub fn save(mut self, batch: &mut Batch) -> Result<()> {
        self.sweep()?;
        for (key, borrower) in &self.changed {
            if borrower.loan.unspent(self.now) > Tokens::ZERO {
                batch.put(&self.loan_key(key), borrower);
            } else {
                batch.delete(&self.loan_key(key))?;
            }
        }
        batch.put(&pool_key(self.agent), &self.sums);
        Ok(())
    }

    /// Each save looks at two more loans, which is enough to remove those that lapse as fast as new ones come.
    fn sweep(&mut self) -> Result<()> {
        let next = self.store.scan::<Borrower>(&self.loan_key(&self.sums.swept_to), &self.loan_key("~"), 2)?;
        self.sums.swept_to = next.get(1).map(|(_, last)| last.key.clone()).unwrap_or_default();
        for (_, lapsed) in next.into_iter().filter(|(_, it)| it.loan.unspent(self.now) == Tokens::ZERO) {
            self.changed.entry(lapsed.key.clone()).or_insert(lapsed);
        }
        Ok(())
    }
}

/// Counts a user's bulletin in the usage, and in the pool of each agent that has one. `lend` may change each pool more.
pub fn count_bulletin(
    store: &Store,
    batch: &mut Batch,
    bulletin: &Bulletin,
    now: Instant,
    mut lend: impl FnMut(&str, &mut Pool) -> Result<()>,
) -> Result<()> {
    for (agent, of_agent) in &bulletin.agents {
        if of_agent.limits.has_shared() || Pool::exists(store, agent)? {
            let mut pool = Pool::open(store, agent, now)?;
            pool.hear(bulletin)?;
            lend(agent, &mut pool)?;
            pool.save(batch)?;
        }
    }
    bulletin.usage.iter().try_for_each(|row| usage::copy(store, batch, row))
}
