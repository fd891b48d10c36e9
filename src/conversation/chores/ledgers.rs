//! Tells the user's ledger what the conversation has done, and answers a ledger that recalls its lease.

use std::rc::Rc;

use baton_protocol::error::Result;
use baton_protocol::time::Instant;

use crate::conversation::driver::{Driver, WATCHDOG};
use crate::conversation::spending;
use crate::ledger::{HeldLease, Listing, Presence, Recalled};

pub async fn update(driver: &Driver) -> Result<Option<Instant>> {
    let host = &driver.services.host;
    let statement = driver.read(|state| {
        let statement = |presence| spending::statement(&state.record, state.open_turn(), presence);
        Ok(match state.record.is_deleted() {
            false => spending::renewing(statement(Presence::Listed), state),
            true if driver.requests_being_measured.get() > 0 => statement(Presence::Hidden),
            true => statement(Presence::Deleted),
        })
    })?;
    // A hidden conversation must still be removed, even if a crash ends the measuring.
    let again_at = (statement.presence == Presence::Hidden).then(|| host.now() + WATCHDOG);
    let claim = driver.tell_ledger(|| Ok(statement.clone())).await?;
    driver.note_progress(|record| spending::keep_lease(record, &claim, host.now()))?;
    Ok(again_at)
}

/// The reply leaves only once the end of the lease is durable.
pub fn give_back_lease(driver: &Rc<Driver>, undecided: Option<&str>) -> Result<Recalled<Listing>> {
    let undecided = driver.claims.recall(undecided);
    if driver.look(|_| ())?.is_none() {
        return Ok(Recalled { news: None, still_needed: driver.claims.total() - undecided, undecided });
    }
    driver.commit(|change| {
        change.state.record.edit().lease = HeldLease::default();
        let statement = spending::statement(&change.state.record, change.state.open_turn(), Presence::Listed);
        let still_needed = spending::held(change.state, &driver.claims) - undecided;
        Ok(Recalled { news: Some(statement.listing), still_needed, undecided })
    })
}
