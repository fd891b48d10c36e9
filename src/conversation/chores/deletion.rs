//! Deletes a conversation: its content at once, then its copies elsewhere, and last the object itself.

use std::rc::Rc;

use baton_protocol::error::{Error, Result};
use baton_protocol::event::CancelReason;
use baton_protocol::time::{DAY, Duration, Instant, SECOND};
use futures::future::join_all;

use super::agent_lookup::agent_unless_gone;
use crate::command::Command;
use crate::conversation::driver::Driver;
use crate::conversation::stored::keys;
use crate::conversation::stored::outbox::Chore;
use crate::conversation::stored::record::Tombstone;
use crate::conversation::stored::turn_row::TurnRow;
use crate::ledger;
use crate::upstream::stored;

/// A provider that will not delete a response keeps the conversation's id in use for at most this long.
const GIVE_UP_DELETING_AFTER: Duration = DAY.saturating_mul(7);
const DELETES_AT_ONCE: usize = 5;
const DELETES_PER_RUN: usize = 200;
/// After this many failures to cancel a background response, it has ended by itself.
const GIVE_UP_CANCELLING_AFTER: u32 = 12;

pub async fn delete(driver: &Rc<Driver>, command: &Command) -> Result<()> {
    let _gate = driver.gate.lock().await;
    match driver.look(|state| state.record.is_deleted())? {
        Some(false) => delete_content(driver).await?,
        // The first deletion may have failed to reach the user's list, and this request is how it is tried again.
        Some(true) => driver.commit(|change| {
            change.state.record.edit().revise(change.now);
            Ok(())
        })?,
        None => {
            // A crash between listing a conversation and storing it leaves an entry that only this removes.
            let host = &*driver.services.host;
            ledger::client::unlist(host, &command.owner.identity, command.conversation_id.clone()).await?;
            return Err(Error::not_found("conversation"));
        }
    }
    driver.until_idle(Chore::UpdateLedger).await;
    Ok(())
}

/// Leaves only a tombstone. The caller must hold the gate.
async fn delete_content(driver: &Rc<Driver>) -> Result<()> {
    if driver.read(|state| Ok(state.open_turn().is_some()))? {
        driver.cancel_open_turn(CancelReason::Deleted)?;
        // This lets the turn's readers see its end before its events go.
        driver.until_durable().await?;
        driver.services.host.sleep(Duration::from_millis(10)).await;
    }
    driver.commit(|change| {
        let mut responses = Vec::new();
        for number in change.state.record.latest_turn.all_so_far() {
            let mut row = TurnRow::load(&change.services.store, number)?;
            responses.append(&mut row.turn.stored_responses);
            row.erase_events(&mut change.batch)?;
            row.erase_items(&mut change.batch, row.turn.segments)?;
            row.erase_files(&change.services.store, &mut change.batch)?;
            change.batch.delete(&keys::turn(number))?;
        }
        responses.dedup();
        change.state.latest = None;
        let record = change.state.record.edit();
        record.title = None;
        record.file_bytes = 0;
        record.settings.instructions = None;
        record.tombstone = Some(Tombstone { deleted_at: change.now, responses });
        record.outbox.due.retain(|chore, _| !matches!(chore, Chore::Erase | Chore::Expire));
        record.outbox.schedule(Chore::Purge, change.now);
        record.revise(change.now);
        record.schedule_publication(change.now);
        Ok(())
    })?;
    driver.changed.notify();
    Ok(())
}

/// Moves the conversation's expiry forward if `retention_days` has been set or shortened since it was scheduled.
/// A longer period needs nothing, because `expire` looks at the configuration again before it deletes.
pub fn adopt_shorter_retention(driver: &Rc<Driver>) -> Result<()> {
    let shortening_agent = driver.look(|state| {
        let record = &state.record;
        // The end of an open turn schedules the expiry afresh.
        let is_idle = !record.is_deleted() && state.open_turn().is_none();
        let agent = driver.services.agent(record).ok().filter(|_| is_idle)?;
        let expires_at = record.lifetime.idle_since + agent.retention_period()?;
        record.outbox.due_at(Chore::Expire).is_none_or(|scheduled| expires_at < scheduled).then(|| agent.clone())
    })?;
    let Some(agent) = shortening_agent.flatten() else { return Ok(()) };
    driver.commit(|change| {
        let record = change.state.record.edit();
        record.restart_retention(Some(&agent), record.lifetime.idle_since);
        Ok(())
    })
}

pub async fn expire(driver: &Rc<Driver>) -> Result<Option<Instant>> {
    let gate = driver.gate.lock().await;
    // A conversation whose agent is gone keeps the period that it was last given.
    agent_unless_gone(driver)?;
    let (expires_at, is_idle) = driver
        .read(|state| Ok((state.record.expires_at(), !state.record.is_deleted() && state.open_turn().is_none())))?;
    match expires_at {
        None => {
            // If the same period were set again later, the ledger would see no change unless it saw this one.
            drop(gate);
            ledger::client::check_retention(&*driver.services.host).await.map(|()| None)
        }
        // The end of the open turn schedules this chore again.
        Some(_) if !is_idle => Ok(None),
        Some(at) if at <= driver.services.host.now() => delete_content(driver).await.map(|()| None),
        later => Ok(later),
    }
}

pub async fn cancel_abandoned(driver: &Driver, failures: u32) -> Result<Option<Instant>> {
    for response in driver.read(|state| Ok(state.record.outbox.abandoned.clone()))? {
        let cancelled = stored::cancel(&*driver.services.host, &driver.services.deployment.config, &response).await;
        if failures < GIVE_UP_CANCELLING_AFTER {
            cancelled?;
        }
        driver.note_progress(|record| record.outbox.abandoned.retain(|other| *other != response))?;
    }
    Ok(None)
}

/// Clears the object, once the providers have deleted their copies and every other chore is done.
pub async fn purge(driver: &Driver) -> Result<Option<Instant>> {
    let host = &*driver.services.host;
    driver.until_idle(Chore::CancelAbandoned).await;
    let Some(tombstone) = driver.read(|state| Ok(state.record.tombstone.clone()))? else { return Ok(None) };
    if delete_some_responses(driver, tombstone).await? > 0 {
        return Ok(Some(host.now() + SECOND));
    }

    driver.until_idle(Chore::UpdateLedger).await;
    driver.until_idle(Chore::Publish).await;
    let _gate = driver.gate.lock().await;
    let other_chores_due = driver.read(|state| {
        let others = state.record.outbox.due.iter().filter(|(chore, _)| **chore != Chore::Purge);
        Ok(others.map(|(_, due)| due.at).max())
    })?;
    match other_chores_due {
        Some(at) => Ok(Some(at.max(host.now() + SECOND / 10))),
        None => driver.clear().await.map(|()| None),
    }
}

/// Gives the number of responses that are left for another run.
async fn delete_some_responses(driver: &Driver, Tombstone { deleted_at, mut responses }: Tombstone) -> Result<usize> {
    let (host, config) = (&*driver.services.host, &driver.services.deployment.config);
    let may_try_again = host.now() < deleted_at + GIVE_UP_DELETING_AFTER;
    let mut left = responses.split_off(responses.len().min(DELETES_PER_RUN));
    let mut failure = None;
    for some in responses.chunks(DELETES_AT_ONCE) {
        let results = join_all(some.iter().map(|response| stored::delete(host, config, response))).await;
        for (response, result) in some.iter().zip(results) {
            if let Some(error) = result.err().filter(|_| may_try_again) {
                left.push(response.clone());
                failure = Some(error);
            }
        }
    }
    let count = left.len();
    driver.note_progress(|record| record.tombstone = Some(Tombstone { deleted_at, responses: left }))?;
    failure.map_or(Ok(count), Err)
}
