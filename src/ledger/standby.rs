//! The standby ledger gives advances while the operator's ledger cannot be reached. Each day it holds a small part of
//! every shared budget, until the operator's ledger needs that part and closes it.

use baton_protocol::error::Result;
use baton_protocol::identity::Kind;
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

use super::books::Books;
use super::message::AdvanceRequest;

#[derive(Default, Serialize, Deserialize)]
struct Day {
    day: String,
    drawn: Tokens,
    drawn_by_visitors: Tokens,
    is_closed: bool,
}

pub fn share_of(Tokens(limit): Tokens) -> Tokens {
    Tokens(limit / 16)
}

fn edit<T>(books: &Books, agent: &str, change: impl FnOnce(&mut Day) -> T) -> Result<T> {
    let (key, today) = (format!("standby/{agent}"), books.host.now().utc_day());
    books.write(|batch| {
        let stored = books.store.get::<Day>(&key)?.filter(|stored| stored.day == today);
        let mut day = stored.unwrap_or(Day { day: today, ..Day::default() });
        let value = change(&mut day);
        batch.put(&key, &day);
        Ok(value)
    })
}

/// Gives just what the request needs, or None. The standby never hears what was spent, so nothing comes back to it.
pub fn draw(
    books: &Books,
    AdvanceRequest { agent, limits, kind, wish, .. }: &AdvanceRequest,
) -> Result<Option<Tokens>> {
    edit(books, agent, |day| {
        let drawn = day.drawn + wish.needed;
        let by_visitors = day.drawn_by_visitors + if *kind == Kind::Visitor { wish.needed } else { Tokens::ZERO };
        let fits = |tokens, limit: Option<Tokens>| limit.is_none_or(|limit| tokens <= share_of(limit));
        if day.is_closed || !fits(drawn, limits.everyone) || !fits(by_visitors, limits.all_visitors) {
            return None;
        }
        day.drawn = drawn;
        day.drawn_by_visitors = by_visitors;
        Some(wish.needed)
    })
}

/// Gives all that was drawn today.
pub fn close(books: &Books, agent: &str) -> Result<Tokens> {
    edit(books, agent, |day| {
        day.is_closed = true;
        day.drawn
    })
}
