//! Does the chores in a conversation's outbox. Each gives the time at which it must run again, if it must.

mod agent_lookup;
mod deletion;
mod erasure;
mod ledgers;
mod publication;
mod reviews;

use std::rc::Rc;

use baton_protocol::json;
use baton_protocol::time::{HOUR, SECOND};
pub use deletion::{adopt_shorter_retention, delete};
pub use erasure::catch_up_on_erasure;
pub use ledgers::give_back_lease;
pub use publication::pointer_record;
use serde_json::json;

use super::driver::Driver;
use super::stored::outbox::{Chore, Due};
use crate::platform::Pending;

pub fn run(driver: Rc<Driver>, chore: Chore, began: Due) -> Pending<()> {
    Box::pin(async move {
        let result = match chore {
            Chore::UpdateLedger => ledgers::update(&driver).await,
            Chore::Publish => publication::publish(&driver).await,
            Chore::ListReviews => reviews::list(&driver).await,
            Chore::AnnounceReviews => reviews::announce(&driver).await,
            Chore::CancelAbandoned => deletion::cancel_abandoned(&driver, began.failures).await,
            Chore::Erase => erasure::erase_next_turn(&driver),
            Chore::Expire => deletion::expire(&driver).await,
            Chore::Purge => deletion::purge(&driver).await,
        };
        let host = &driver.services.host;
        let noted = driver.note_progress(|record| match result {
            Ok(again_at) => record.outbox.succeeded(chore, began, again_at),
            Err(error) => {
                let cause = error.cause.unwrap_or(error.message);
                let line =
                    json!({ "event": "chore_failed", "chore": chore, "conversation": record.key(), "cause": cause });
                host.log(&json::text(&line));
                record.outbox.failed(chore, host.now() + (SECOND * 2_u32.pow(began.failures.min(12))).min(HOUR));
            }
        });
        // If the result cannot be noted, the chore is still due in storage.
        noted.ok();
        driver.chore_ended(chore);
    })
}
