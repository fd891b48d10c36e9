//! Counts usage by day, agent and user. A user's ledger counts it, and the operator's holds a copy of every row.

use baton_protocol::admin::{UsageReport, UsageRow};
use baton_protocol::error::Result;
use baton_protocol::identity::Identity;
use baton_protocol::usage::Usage;

use super::message::UsageQuery;
use super::paging::scan;
use super::rows::DailyUsage;
use crate::platform::store::{Batch, Store};

const PREFIX: &str = "usage/";

fn key(day: &str, agent: &str, user: Option<&Identity>) -> String {
    format!("{PREFIX}{day}.{agent}.{}", user.map(Identity::key).unwrap_or_default())
}

pub fn put(batch: &mut Batch, row: &DailyUsage) {
    batch.put(&key(&row.day, &row.agent, row.user.as_ref()), row);
}

/// Gives an empty row if none is stored.
pub fn row(store: &Store, day: &str, agent: &str, user: Option<&Identity>) -> Result<DailyUsage> {
    let empty =
        || DailyUsage { day: day.into(), agent: agent.into(), user: user.cloned(), turns: 0, usage: Usage::default() };
    Ok(store.get(&key(day, agent, user))?.unwrap_or_else(empty))
}

/// Rows only grow, so a copy that arrives late is the smaller.
pub fn copy(store: &Store, batch: &mut Batch, new: &DailyUsage) -> Result<()> {
    let old = row(store, &new.day, &new.agent, new.user.as_ref())?;
    if (new.turns, new.usage.total_tokens) > (old.turns, old.usage.total_tokens) {
        put(batch, new);
    }
    Ok(())
}

/// The rows are one user's, so no two share a day and agent.
pub fn anonymise(store: &Store, batch: &mut Batch, rows: &[UsageRow]) -> Result<()> {
    for UsageRow { day, agent, user, .. } in rows {
        let key = key(day, agent, user.as_ref());
        let Some(copy) = store.get::<DailyUsage>(&key)? else { continue };
        let mut total = row(store, day, agent, None)?;
        total.add(copy.turns, copy.usage);
        put(batch, &total);
        batch.delete(&key)?;
    }
    Ok(())
}

/// The `recent` rows are newer than any that are stored under their keys.
pub fn report(store: &Store, recent: Vec<DailyUsage>, query: &UsageQuery) -> Result<UsageReport> {
    let unfiled = recent.into_iter().map(|row| (key(&row.day, &row.agent, row.user.as_ref()), row)).collect();
    let (mut rows, next_cursor) = scan::<DailyUsage>(store, unfiled, PREFIX, (&query.from, &query.to), &query.page)?;
    rows.retain(|row| query.agent.as_ref().is_none_or(|agent| *agent == row.agent));
    Ok(UsageReport { rows: rows.into_iter().map(Into::into).collect(), next_cursor })
}
