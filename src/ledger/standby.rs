//! The standby ledger gives advances while the operator's ledger cannot be reached. Each day it holds a small part of
//! every shared budget, until the operator's ledger needs that part and closes it.

use baton_protocol::error::Result;
use baton_protocol::identity::Kind;
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

use super::books::Books;
use super::lease::COUNTED_FOR;
use super::message::{AdvanceRequest, Draw};

/// The draws share one row, which must stay small enough to write with each of them.
const MOST_DRAWS: usize = 5000;

#[derive(Default, Serialize, Deserialize)]
struct Day {
    day: String,
    drawn: Tokens,
    drawn_by_visitors: Tokens,
    is_closed: bool,
    /// The operator's ledger may not yet have heard how these were spent.
    draws: Vec<Draw>,
}

impl Day {
    fn add(&mut self, draw: Draw) {
        self.drawn = self.drawn + draw.advance.tokens;
        if draw.kind == Kind::Visitor {
            self.drawn_by_visitors = self.drawn_by_visitors + draw.advance.tokens;
        }
        self.draws.push(draw);
    }
}

pub fn share_of(Tokens(limit): Tokens) -> Tokens {
    Tokens(limit / 16)
}

fn edit<T>(books: &Books, agent: &str, change: impl FnOnce(&mut Day) -> T) -> Result<T> {
    let (key, now) = (format!("standby/{agent}"), books.host.now());
    books.write(|batch| {
        let mut day = books.store.get::<Day>(&key)?.unwrap_or_default();
        day.draws.retain(|draw| now < draw.advance.at + COUNTED_FOR);
        if day.day != now.utc_day() {
            // What was drawn late yesterday may be counted as today's spending.
            let yesterday = std::mem::replace(&mut day, Day { day: now.utc_day(), ..Day::default() });
            yesterday.draws.into_iter().for_each(|draw| day.add(draw));
        }
        let value = change(&mut day);
        batch.put(&key, &day);
        Ok(value)
    })
}

/// Gives just what the request needs, or None. The standby never hears what was spent, so nothing comes back to it.
pub fn draw(books: &Books, request: &AdvanceRequest) -> Result<Option<Tokens>> {
    let AdvanceRequest { agent, limits, user_key, kind, wish, .. } = request;
    edit(books, agent, |day| {
        let fits = |drawn, limit: Option<Tokens>| limit.is_none_or(|limit| drawn + wish.needed <= share_of(limit));
        let fits_visitors = *kind != Kind::Visitor || fits(day.drawn_by_visitors, limits.all_visitors);
        if day.is_closed || day.draws.len() >= MOST_DRAWS || !fits(day.drawn, limits.everyone) || !fits_visitors {
            return None;
        }
        let advance = request.granted(wish.needed, books.host.now());
        day.add(Draw { user_key: user_key.clone(), kind: *kind, advance });
        Some(wish.needed)
    })
}

/// Gives the draws that may still be in use.
pub fn close(books: &Books, agent: &str) -> Result<Vec<Draw>> {
    edit(books, agent, |day| {
        day.is_closed = true;
        day.draws.clone()
    })
}
