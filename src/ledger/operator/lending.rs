//! Lends from the budgets that users share.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use baton_protocol::admin::UsageRow;
use baton_protocol::error::Result;
use baton_protocol::usage::Tokens;

use super::pool::{self, Pool};
use super::recalls;
use crate::ledger::books::Books;
use crate::ledger::lease::{Loan, Shortage, Wish};
use crate::ledger::message::{AdvanceRequest, Summary};
use crate::platform::store::Batch;

/// A borrower is lent at most a sixteenth of what is free, beyond what it needs.
const PARTS: u64 = 16;
/// A request waits for this many rounds of recalls, and is then told that the budget is busy.
const RECALL_ROUNDS: u32 = 2;
const ADVANCES_PER_USER: usize = 1000;

/// Counts a user's summary, and gives their ledger a lease for each agent that it names.
pub fn renew(books: &Rc<Books>, summary: &Summary) -> Result<BTreeMap<String, Tokens>> {
    let (user, now) = (&summary.user, books.host.now());
    let mut grants = BTreeMap::new();
    let lend = |agent: &str, pool: &mut Pool| {
        let Some(asked) = summary.agents.get(agent).filter(|asked| asked.limits.has_shared()) else { return Ok(()) };
        let borrower = pool.borrower(&user.key(), user.kind)?;
        let wish = Wish { wanted: asked.wanted, ..Wish::default() };
        let offer = pool.room_for(&borrower, asked.limits).offer(wish, borrower.loan.unspent(now), PARTS);
        let loan = borrower.loan.granted(offer.unwrap_or_default(), Tokens::ZERO, now);
        pool.set_loan(borrower, loan);
        grants.insert(agent.to_owned(), offer.unwrap_or_default());
        recalls::relieve(books, agent, asked.limits, pool);
        Ok(())
    };
    books.write(|batch| pool::count_summary(&books.store, batch, summary, now, lend))?;
    Ok(grants)
}

pub async fn advance(books: &Books, request: &AdvanceRequest) -> Result<Result<Tokens, Shortage>> {
    let AdvanceRequest { agent, limits, kind, conversation_key, spent, wish } = request;
    let is_short =
        |pool: &Pool| Ok(pool.room_for(&pool.borrower(conversation_key, *kind)?, *limits).could_use_recall(*wish));
    if is_short(&Pool::open(&books.store, agent, books.host.now())?)? {
        recalls::while_short(books, agent, *limits, conversation_key, RECALL_ROUNDS, is_short).await?;
    }

    books.write(|batch| {
        let now = books.host.now();
        let mut pool = Pool::open(&books.store, agent, now)?;
        let mut borrower = pool.borrower(conversation_key, *kind)?;
        let has_earlier = borrower.loan.unspent(now) > Tokens::ZERO;
        let before = borrower.spent_before_advance.filter(|_| has_earlier).unwrap_or(*spent).min(*spent);
        // An earlier advance must go on covering what was spent under it, until the user's ledger reports that.
        let unreported = *spent - before;
        let room = pool.room_for(&borrower, *limits).after_spending(unreported);
        let offer = room.offer(*wish, Tokens::ZERO, PARTS);
        if let Ok(granted) = offer {
            borrower.spent_before_advance = Some(before);
            let loan = borrower.loan.granted(unreported + granted, unreported + wish.needed, now);
            pool.set_loan(borrower, loan);
            pool.save(batch)?;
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
        let advances = pool.borrowers(&format!("{}:", user.key()), ADVANCES_PER_USER)?;
        for borrower in advances.into_iter().chain([pool.borrower(&user.key(), user.kind)?]) {
            pool.set_loan(borrower, Loan::default());
        }
        pool.save(batch)?;
    }
    Ok(())
}
