//! Takes back what borrowers are not using, so that idle leases never cause a refusal.

use std::rc::Rc;

use baton_protocol::error::Result;
use baton_protocol::identity::Kind;
use baton_protocol::time::{Duration, Instant, MINUTE, SECOND};
use baton_protocol::usage::Tokens;
use futures::future::{join, join_all};

use super::borrower::Borrower;
use super::pool::{self, Pool};
use crate::config::budget::Limits;
use crate::ledger::books::Books;
use crate::ledger::client;
use crate::ledger::lease::Room;
use crate::ledger::message::Recall;

const BORROWERS_SEARCHED: usize = 5000;
const RECALLS_PER_ROUND: usize = 16;
/// Nobody waits for recalls that are made in the background, so there may be many more of them.
const BACKGROUND_ROUNDS: u32 = 100;
const IDLE_AFTER: Duration = MINUTE.saturating_mul(2);
const LOOK_FOR_IDLE_EVERY: Duration = SECOND.saturating_mul(20);

/// Recalls loans, the oldest first, for as long as that helps and `is_short` holds. `undecided` is the id of the
/// request for an advance that is waiting for this.
pub async fn while_short(
    books: &Books,
    agent: &str,
    limits: Limits,
    undecided: Option<&str>,
    rounds: u32,
    is_short: impl Fn(&Pool) -> bool,
) -> Result<()> {
    for _ in 0..rounds {
        let _recalling = books.recalling.lock().await;
        let now = books.host.now();
        let pool = Pool::open(&books.store, agent, now)?;
        if !is_short(&pool) {
            break;
        }
        let borrowers = oldest_borrowers(&pool, limits, now, now)?;
        let must_close_standby = !pool.is_standby_closed();
        if borrowers.is_empty() && !must_close_standby {
            break;
        }
        let close = async { if must_close_standby { close_standby(books, agent).await } else { Ok(()) } };
        let (closed, recalled) = join(close, recall_all(books, agent, &borrowers, undecided)).await;
        closed.and(recalled)?;
    }
    Ok(())
}

/// Starts recalls in the background if more is lent than is left, or if idle leases are crowding the pool.
pub fn relieve(books: &Rc<Books>, agent: &str, limits: Limits, pool: &Pool) {
    let is_overdrawn = move |pool: &Pool| pool.rooms(limits, Tokens::ZERO).into_iter().any(Room::is_overdrawn);
    let is_crowded = pool.rooms(limits, Tokens::ZERO).iter().any(|room| room.free().0 < room.left.0 / 4);
    let (books, agent, now) = (books.clone(), agent.to_owned(), books.host.now());
    // A failure here leaves the loans as they were, and the next request that is short recalls them itself.
    if is_overdrawn(pool) {
        books.host.clone().spawn(Box::pin(async move {
            while_short(&books, &agent, limits, None, BACKGROUND_ROUNDS, is_overdrawn).await.ok();
        }));
    } else if is_crowded && now >= books.looked_for_idle_leases_at.get() + LOOK_FOR_IDLE_EVERY {
        books.looked_for_idle_leases_at.set(now);
        let idle = oldest_borrowers(pool, limits, now - IDLE_AFTER, now).unwrap_or_default();
        books.host.clone().spawn(Box::pin(async move {
            recall_all(&books, &agent, &idle, None).await.ok();
        }));
    }
}

/// If visitors have the less room, then only their loans are worth much, and they come first.
fn oldest_borrowers(pool: &Pool, limits: Limits, heard_by: Instant, now: Instant) -> Result<Vec<Borrower>> {
    let [everyone, visitors] = pool.rooms(limits, Tokens::ZERO);
    let are_visitors_shorter = visitors.free() < everyone.free();
    let mut borrowers = pool.borrowers(BORROWERS_SEARCHED)?;
    borrowers.retain(|borrower| borrower.loan.is_worth_recalling(now) && borrower.loan.heard_at() <= heard_by);
    borrowers
        .sort_by_key(|borrower| (are_visitors_shorter && borrower.kind != Kind::Visitor, borrower.loan.heard_at()));
    borrowers.truncate(RECALLS_PER_ROUND);
    Ok(borrowers)
}

async fn close_standby(books: &Books, agent: &str) -> Result<()> {
    let asked_on = books.host.now().utc_day();
    let Ok(draws) = client::close_standby(&*books.host, agent).await else { return Ok(()) };
    let now = books.host.now();
    // The standby opens again at midnight.
    if now.utc_day() != asked_on {
        return Ok(());
    }
    books.write(|batch| {
        let mut pool = Pool::open(&books.store, agent, now)?;
        pool.close_standby(draws)?;
        pool.save(batch)
    })
}

async fn recall_all(books: &Books, agent: &str, borrowers: &[Borrower], undecided: Option<&str>) -> Result<()> {
    join_all(borrowers.iter().map(|borrower| recall(books, agent, borrower, undecided))).await.into_iter().collect()
}

async fn recall(books: &Books, agent: &str, recalled: &Borrower, undecided: Option<&str>) -> Result<()> {
    let recall = Recall {
        user_key: recalled.key.clone(),
        agent: agent.to_owned(),
        advances: recalled.advances_in_doubt(books.host.now()),
        undecided: undecided.map(str::to_owned),
    };
    let reply = client::recall_from_user(&*books.host, recall).await.ok();
    let now = books.host.now();
    if let Some(bulletin) = reply.as_ref().and_then(|reply| reply.news.as_ref()) {
        books.write(|batch| pool::count_bulletin(&books.store, batch, bulletin, now, |_, _| Ok(())))?;
    }
    books.write(|batch| {
        let mut pool = Pool::open(&books.store, agent, now)?;
        let borrower = pool.borrower(&recalled.key, recalled.kind)?;
        let loan = borrower.loan.after_recall(&recalled.loan, reply.map(|reply| reply.still_needed), now);
        pool.set_loan(borrower, loan);
        pool.save(batch)
    })
}
