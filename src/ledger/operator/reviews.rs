//! The operator's index of calls that wait for review. Each conversation remains the authority on its own.

use std::collections::BTreeMap;

use crate::ledger::message::Page;
use crate::ledger::paging::scan;
use crate::ledger::rows::WaitingReview;
use crate::platform::store::{Batch, Store};
use baton_protocol::admin::{Review, ReviewList};
use baton_protocol::error::{Error, Result};
use baton_protocol::limits::CALLS_PER_STEP;
use baton_protocol::time::{Duration, Instant, MINUTE};

const PREFIX: &str = "review/";
const LATELY_SENT_KEY: &str = "reviews_sent_at";
/// The sender of a message that is this late has long given up on it, so the order of older ones need not be kept.
const TOO_LATE: Duration = MINUTE;

/// Refuses a list that has been overtaken by a later one, since it would bring back reviews that have ended.
pub fn ensure_in_order(
    store: &Store,
    batch: &mut Batch,
    conversation: &str,
    sent_at: Instant,
    now: Instant,
) -> Result<()> {
    let mut lately: BTreeMap<String, Instant> = store.get(LATELY_SENT_KEY)?.unwrap_or_default();
    lately.retain(|_, at| now < *at + TOO_LATE);
    if now >= sent_at + TOO_LATE || lately.insert(conversation.to_owned(), sent_at) > Some(sent_at) {
        return Err(Error::unavailable("a list of reviews came too late"));
    }
    batch.put(LATELY_SENT_KEY, &lately);
    Ok(())
}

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
