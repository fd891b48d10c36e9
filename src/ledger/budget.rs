//! Counts one day's spending on one agent.

use std::collections::BTreeMap;

use baton_protocol::error::Result;
use baton_protocol::time::{DAY, Duration, HOUR, Instant, milliseconds};
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

use crate::platform::store::{Batch, Store};

/// A reservation this old was most likely never used, so it stops counting. It can still be settled.
const RESERVATION_LAPSES_AFTER: Duration = HOUR;
/// When only running requests stand in the way, they may yet give some back.
const BUSY_RETRY_SECONDS: u64 = 10;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Day {
    /// Days are counted from 1970, in UTC.
    number: u64,
    spent: Tokens,
    #[serde(rename = "holds")]
    reservations: BTreeMap<String, Reserved>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Reserved {
    tokens: Tokens,
    at: Instant,
}

/// Applies `change` to today's row, and writes the row only if that changed it.
pub fn update<T>(
    store: &Store,
    batch: &mut Batch,
    agent: &str,
    now: Instant,
    change: impl FnOnce(&mut Day) -> T,
) -> Result<T> {
    let key = format!("budget/{agent}");
    let today = now.0 / milliseconds(DAY);
    let mut day: Day = store.get(&key)?.unwrap_or_default();
    if day.number != today {
        day.reservations.retain(|_, reserved| reserved.at + DAY > now);
        day.number = today;
        day.spent = Tokens::ZERO;
    }
    let before = day.clone();
    let result = change(&mut day);
    if day != before {
        batch.put(&key, &day);
    }
    Ok(result)
}

impl Day {
    /// If the tokens cannot be reserved, the error is the number of seconds after which to try again.
    pub fn reserve(&mut self, id: String, tokens: Tokens, limit: Tokens, now: Instant) -> Result<(), u64> {
        let running = self.reservations.values().filter(|reserved| reserved.at + RESERVATION_LAPSES_AFTER > now);
        let committed = running.fold(self.spent, |sum, reserved| sum + reserved.tokens);
        if self.spent >= limit {
            return Err(DAY.as_secs() - now.unix_seconds() % DAY.as_secs());
        } else if committed >= limit {
            return Err(BUSY_RETRY_SECONDS);
        }
        self.reservations.insert(id, Reserved { tokens, at: now });
        Ok(())
    }

    pub fn settle(&mut self, id: &str, tokens: Tokens) {
        if self.reservations.remove(id).is_some() {
            self.spent = self.spent + tokens;
        }
    }
}
