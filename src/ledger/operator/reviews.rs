//! The operator's index of calls that wait for review. Each conversation remains the authority on its own.

use crate::ledger::message::Page;
use crate::ledger::paging::scan;
use crate::ledger::rows::WaitingReview;
use crate::platform::store::{Batch, Store};
use baton_protocol::admin::{Review, ReviewList};
use baton_protocol::error::Result;
use baton_protocol::limits::CALLS_PER_STEP;

const PREFIX: &str = "review/";

pub fn replace(store: &Store, batch: &mut Batch, conversation: &str, reviews: Vec<Review>) -> Result<()> {
    let prefix = format!("{PREFIX}{conversation}.");
    for (key, _) in store.0.scan(&prefix, &format!("{prefix}~"), CALLS_PER_STEP)? {
        batch.delete(&key)?;
    }
    for row in reviews.into_iter().map(WaitingReview::from) {
        batch.put(&format!("{prefix}{}", row.call_id), &row);
    }
    Ok(())
}

pub fn page(store: &Store, page: &Page) -> Result<ReviewList> {
    let (rows, next_cursor) = scan::<WaitingReview>(store, Default::default(), PREFIX, ("", ""), page)?;
    Ok(ReviewList { reviews: rows.into_iter().map(Into::into).collect(), next_cursor })
}
