//! The operator's index of calls that wait for review. Each conversation remains the authority on its own.

use std::collections::BTreeMap;

use crate::ledger::message::Page;
use crate::ledger::rows::WaitingReview;
use crate::platform::store::{Batch, Store};
use baton_protocol::admin::{Review, ReviewList};
use baton_protocol::error::{Error, Result};
use baton_protocol::limits::{CALLS_PER_STEP, PAGE_BYTES};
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

/// A review's arguments can be large, so the rows are read one at a time until the page is full.
pub fn page(store: &Store, page: &Page) -> Result<ReviewList> {
    let mut list = ReviewList { reviews: Vec::new(), next_cursor: page.cursor.clone() };
    let mut bytes = 0;
    loop {
        let after = format!("{PREFIX}{}", list.next_cursor.as_deref().unwrap_or_default());
        let Some((key, row)) = store.scan::<WaitingReview>(&after, &format!("{PREFIX}~"), 1)?.pop() else {
            return Ok(ReviewList { next_cursor: None, ..list });
        };
        let review = Review::from(row);
        bytes += review.arguments.text().len();
        if list.reviews.len() >= page.limit || (bytes > PAGE_BYTES && !list.reviews.is_empty()) {
            return Ok(list);
        }
        list.reviews.push(review);
        list.next_cursor = key.strip_prefix(PREFIX).map(str::to_owned);
    }
}
