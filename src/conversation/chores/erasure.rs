//! Under `state = "pointer"`, erases each turn's text once the provider holds it.

use std::borrow::Cow;
use std::rc::Rc;

use baton_engine::Position;
use baton_protocol::error::Result;
use baton_protocol::time::{Duration, Instant};

use super::agent_lookup::agent_unless_gone;
use crate::conversation::change::Change;
use crate::conversation::driver::Driver;
use crate::conversation::state::Row;
use crate::conversation::stored::keys;
use crate::conversation::stored::log::Log;
use crate::conversation::stored::outbox::Chore;
use crate::conversation::stored::turn_row::TurnRow;

/// A conversation from format 1 does not know whether its agent erases, so a turn that ended while the agent could
/// not be read would schedule nothing. This has the chore find out.
pub fn catch_up_on_erasure(driver: &Rc<Driver>) -> Result<()> {
    let must_look = driver.look(|state| {
        let record = &state.record;
        let is_worth_trying = || record.outbox.due_at(Chore::Erase).is_none() || driver.services.agent(record).is_ok();
        record.lifetime.are_periods_guessed && !record.is_deleted() && is_worth_trying()
    })?;
    if must_look != Some(true) {
        return Ok(());
    }
    driver.commit(|change| {
        change.state.record.edit().outbox.schedule(Chore::Erase, change.now);
        Ok(())
    })
}

/// Erases the oldest turn that has not been erased, if its time has come.
pub fn erase_next_turn(driver: &Rc<Driver>) -> Result<Option<Instant>> {
    let lifetime = driver.read(|state| Ok(state.record.lifetime.clone()))?;
    // With no setting to go by, the lookup fails the chore, which is then retried until the agent can be read.
    if lifetime.are_periods_guessed && lifetime.erasure_delay.is_none() && agent_unless_gone(driver)?.is_none() {
        driver.note_progress(|record| record.lifetime.are_periods_guessed = false)?;
    }
    driver.commit(|change| {
        // Erasure is a promise to the user, so while the agent cannot be read, its last known setting applies.
        if let Ok(agent) = change.services.agent(&change.state.record) {
            change.state.record.edit().remember_periods(agent);
        }
        let record = &change.state.record;
        let number = record.lifetime.erased_through.next();
        let Some(delay) = record.lifetime.erasure_delay else { return Ok(None) };
        if number > record.latest_turn || record.is_deleted() {
            return Ok(None);
        }
        let Some(mut row) = change.state.row(&change.services.store, number)?.map(Cow::into_owned) else {
            return Ok(None);
        };
        match row.turn.ended_at().map(|ended_at| ended_at + delay) {
            Some(due_at) if due_at <= change.now => {}
            later_or_never => return Ok(later_or_never),
        }

        change.state.record.edit().lifetime.erased_through = number;
        row.erase_events(&mut change.batch)?;
        let covers = row.turn.context.pointer.as_ref().map(|pointer| pointer.covers).unwrap_or_default();
        erase_path(change, row, covers)?;
        Ok(Some(change.now + Duration::from_millis(1)))
    })
}

/// Erases the Items that the provider holds: this turn's, and those of earlier turns that it had not yet been sent
/// when their own time came.
fn erase_path(change: &mut Change, mut row: TurnRow, covers: Position) -> Result<()> {
    loop {
        let turn = &row.turn;
        let covered = match covers {
            _ if turn.end() <= covers => turn.segments,
            covers if covers.turn == turn.number => covers.segment,
            _ => 0,
        };
        let followed = change.state.row(&change.services.store, turn.follows.turn)?.map(Cow::into_owned);
        // A retry that went on from a failed turn sends that turn's attachments, and never its own copies.
        if covered > 0 || row.turn.is_rejected || row.turn.input_segment.is_none() {
            row.erase_items(&mut change.batch, covered)?;
            let freed = row.erase_files(&change.services.store, &mut change.batch)?;
            change.state.record.edit().free_file_bytes(freed, change.now);
        }
        // No later request needs a rejected input, though one may need the note that comes before it.
        for segment in row.turn.end_for_children().segment..row.turn.segments {
            row.erase_segment(&mut change.batch, segment)?;
        }
        put_back(change, row);
        match followed {
            // A retry that failed again has no segment, and so shows nothing about the turns before it.
            Some(earlier) if earlier.erased_segments < earlier.turn.segments.max(1) => row = earlier,
            _ => return Ok(()),
        }
    }
}

fn put_back(change: &mut Change, row: TurnRow) {
    match change.state.latest.as_mut().filter(|latest| latest.row.turn.number == row.turn.number) {
        Some(latest) => {
            latest.log = Log::open(row.turn.number, &row.events);
            latest.row = Row::new(row);
        }
        None => change.batch.put(&keys::turn(row.turn.number), &row),
    }
}
