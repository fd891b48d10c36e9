//! Takes a new or shorter `retention_days` to conversations that are idle, and so would never hear of it.
//!
//! The operator's ledger remembers the periods that it last saw. When one has shrunk, it goes through the pointer
//! records in KV from its alarm, and wakes each conversation of that agent. The conversation does the rest.

use std::collections::{BTreeMap, BTreeSet};

use baton_protocol::admin::PointerSummary;
use baton_protocol::error::{Error, Result};
use baton_protocol::json;
use baton_protocol::time::{Duration, HOUR, Instant, MINUTE, SECOND};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::command::{self, Action};
use crate::config::Config;
use crate::platform::http::Outgoing;
use crate::platform::store::{Batch, Store};
use crate::platform::{Host, KvEntry};
use crate::pointers;

const KEY: &str = "retention";
const POINTERS_PER_ALARM: usize = 200;
const WAKES_AT_ONCE: usize = 5;
const WAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// KV's list can be a minute behind, and an object can run the old configuration for some minutes after a deploy.
/// A second pass finds the conversations that the first missed for either reason.
const SECOND_PASS_AFTER: Duration = MINUTE.saturating_mul(15);
/// A conversation that cannot be woken after this many tries must not keep the others from being reached.
const TRIES_PER_PAGE: u32 = 12;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Retention {
    periods: BTreeMap<String, Duration>,
    sweep: Option<Sweep>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Sweep {
    agents: BTreeSet<String>,
    cursor: Option<String>,
    is_second_pass: bool,
    failures: u32,
}

/// Begins a sweep if any agent now keeps its conversations for less time than it did.
pub fn check(store: &Store, batch: &mut Batch, config: &Config, now: Instant) -> Result<()> {
    let Retention { periods: seen, sweep } = store.get(KEY)?.unwrap_or_default();
    let periods = config.retention_periods();
    if periods == seen || config.ensure_valid().is_err() {
        return Ok(());
    }
    let has_shrunk = |(agent, period): &(&String, &Duration)| seen.get(*agent).is_none_or(|old| *period < old);
    let mut agents: BTreeSet<_> = periods.iter().filter(has_shrunk).map(|(agent, _)| agent.clone()).collect();
    agents.extend(sweep.into_iter().flat_map(|unfinished| unfinished.agents));
    let sweep = (!agents.is_empty()).then(|| Sweep { agents, ..Sweep::default() });
    if sweep.is_some() {
        store.0.set_alarm(Some(now))?;
    }
    batch.put(KEY, &Retention { periods, sweep });
    Ok(())
}

/// Wakes the conversations on the next page of pointers, and sets the alarm for the page after it.
pub async fn continue_sweep(host: &dyn Host, store: &Store, config: &Config) -> Result<()> {
    let before: Retention = store.get(KEY)?.unwrap_or_default();
    let Some(mut sweep) = before.sweep.clone() else { return Ok(()) };
    let mut wait = Duration::from_millis(1);
    let mut is_finished = false;
    match wake_page(host, config, &sweep).await {
        Err(error) => {
            host.log(&json::text(&json!({ "event": "retention_sweep_failed", "cause": error.cause })));
            wait = (SECOND * 2_u32.pow(sweep.failures.min(12))).min(HOUR);
            sweep.failures += 1;
        }
        Ok(next_page) => {
            if next_page.is_none() {
                wait = SECOND_PASS_AFTER;
                is_finished = sweep.is_second_pass;
                sweep.is_second_pass = true;
            }
            sweep.cursor = next_page;
            sweep.failures = 0;
        }
    }

    // The periods may have changed again in the meantime, and the new sweep then has its own alarm.
    if store.get(KEY)?.as_ref() != Some(&before) {
        return Ok(());
    }
    let mut batch = store.batch();
    batch.put(KEY, &Retention { sweep: (!is_finished).then_some(sweep), ..before });
    batch.commit()?;
    store.0.set_alarm((!is_finished).then(|| host.now() + wait))
}

/// Gives the cursor of the next page, if there is one.
async fn wake_page(host: &dyn Host, config: &Config, sweep: &Sweep) -> Result<Option<String>> {
    // A conversation that wakes under a broken configuration learns nothing.
    config.ensure_valid().map_err(Error::unavailable)?;
    let page = host.kv_list(pointers::PREFIX, sweep.cursor.as_deref(), POINTERS_PER_ALARM).await?;
    let requests = page.entries.iter().filter_map(|entry| wake_request(host, entry, &sweep.agents));
    let wakes = stream::iter(requests).map(|request| host.within(WAKE_TIMEOUT, host.fetch(request)));
    let replies: Vec<_> = wakes.buffer_unordered(WAKES_AT_ONCE).collect().await;
    let are_all_awake = replies.iter().all(|reply| matches!(reply, Some(Ok(reply)) if reply.status().is_success()));
    if are_all_awake || sweep.failures >= TRIES_PER_PAGE {
        return Ok(page.cursor);
    }
    Err(Error::unavailable("a conversation could not be woken"))
}

fn wake_request(host: &dyn Host, entry: &KvEntry, agents: &BTreeSet<String>) -> Option<Outgoing> {
    let pointer: PointerSummary = serde_json::from_str(&entry.metadata).ok()?;
    if !agents.contains(&pointer.agent) {
        return None;
    }
    Some(command::to_object_named(host, entry.key.strip_prefix(pointers::PREFIX)?.to_owned(), Action::Wake))
}
