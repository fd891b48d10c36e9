//! Lends from the budgets that users share.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Add;
use std::rc::Rc;

use baton_protocol::admin::UsageRow;
use baton_protocol::error::Result;
use baton_protocol::usage::Tokens;

use super::pool::{self, Pool};
use super::recalls;
use crate::ledger::books::Books;
use crate::ledger::lease::{Loan, Shortage, Wish};
use crate::ledger::message::{AdvanceRequest, Bulletin};
use crate::platform::store::Batch;

/// A borrower is lent at most a sixteenth of what is free, beyond what it needs.
const PARTS: u64 = 16;
/// A request waits for this many rounds of recalls, and is then told that the budget is busy.
const RECALL_ROUNDS: u32 = 2;

/// Counts a user's bulletin, and gives their ledger a lease for each agent that it names.
pub fn renew(books: &Rc<Books>, bulletin: &Bulletin) -> Result<BTreeMap<String, Tokens>> {
    let (user, now) = (&bulletin.user, books.host.now());
    let mut grants = BTreeMap::new();
    let lend = |agent: &str, pool: &mut Pool| {
        let Some(asked) = bulletin.agents.get(agent).filter(|asked| asked.limits.has_shared()) else { return Ok(()) };
        let borrower = pool.borrower(&user.key(), user.kind)?;
        let wish = Wish { wanted: asked.wanted, ..Wish::default() };
        // The user's ledger may lend all of its lease beside the advances that it does not know of.
        let own = borrower.loan.unspent(now);
        let in_doubt = own.min(borrower.advances_in_doubt(now).into_values().fold(Tokens::ZERO, Add::add));
        let room = pool.room_for(user.kind, asked.limits, own - in_doubt);
        let lease = room.offer(wish, own - in_doubt, PARTS).unwrap_or_default();
        let loan = borrower.loan.granted(in_doubt + lease, Tokens::ZERO, now);
        pool.set_loan(borrower, loan);
        grants.insert(agent.to_owned(), lease);
        recalls::relieve(books, agent, asked.limits, pool);
        Ok(())
    };
    books.write(|batch| pool::count_bulletin(&books.store, batch, bulletin, now, lend))?;
    Ok(grants)
}

pub async fn advance(books: &Rc<Books>, request: &AdvanceRequest) -> Result<Result<Tokens, Shortage>> {
    let AdvanceRequest { id, agent, limits, user_key, kind, wish, .. } = request;
    let room = |pool: &Pool| pool.room_for(*kind, *limits, Tokens::ZERO);
    let is_short = |pool: &Pool| room(pool).could_use_recall(*wish);
    if is_short(&Pool::open(&books.store, agent, books.host.now())?) {
        recalls::while_short(books, agent, *limits, Some(id), RECALL_ROUNDS, is_short).await?;
    }

    books.write(|batch| {
        let now = books.host.now();
        let mut pool = Pool::open(&books.store, agent, now)?;
        let offer = room(&pool).offer(*wish, Tokens::ZERO, PARTS);
        if let Ok(granted) = offer {
            let mut borrower = pool.borrower(user_key, *kind)?;
            let loan = borrower.add_advance(request.granted(granted, now), now);
            pool.set_loan(borrower, loan);
            pool.save(batch)?;
        } else if offer == Err(Shortage::UsedUp) && !pool.is_standby_closed() {
            // The standby does not know what has been spent, and would go on lending from a budget that was lowered.
            recalls::relieve(books, agent, *limits, &pool);
        }
        Ok(offer)
    })
}

/// Removes the loans of the user whose usage this is. What they spent stays counted.
pub fn forget_user(books: &Books, batch: &mut Batch, usage: &[UsageRow]) -> Result<()> {
    let Some(user) = usage.iter().find_map(|row| row.user.as_ref()) else { return Ok(()) };
    for agent in usage.iter().map(|row| &row.agent).collect::<BTreeSet<_>>() {
        if !Pool::exists(&books.store, agent)? {
            continue;
        }
        let mut pool = Pool::open(&books.store, agent, books.host.now())?;
        pool.set_loan(pool.borrower(&user.key(), user.kind)?, Loan::default());
        pool.save(batch)?;
    }
    Ok(())
}
