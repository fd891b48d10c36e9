//! Tells the operator of calls that wait for review, by a list in their ledger and by a signed webhook.

use base64::prelude::{BASE64_STANDARD, Engine};
use baton_engine::{Call, shown_arguments};
use baton_protocol::admin::Review;
use baton_protocol::digest::hmac;
use baton_protocol::error::{Error, Result};
use baton_protocol::json;
use baton_protocol::time::{Duration, Instant};
use http::Method;
use serde_json::json;

use crate::config::webhook::Webhook;
use crate::conversation::driver::Driver;
use crate::conversation::state::State;
use crate::ledger;
use crate::platform::http::{JSON, Outgoing, Payload, set_header};

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(15);

fn reviews(state: &State) -> Vec<Review> {
    let Some(turn) = state.latest_turn() else { return Vec::new() };
    let review = |call: &Call| Review {
        user: state.record.owner.clone(),
        conversation_id: state.record.id.clone(),
        turn_id: turn.id.clone(),
        agent: turn.agent.clone(),
        call_id: call.id.clone(),
        name: call.callee.name().to_owned(),
        arguments: shown_arguments(&call.arguments),
        expires_at: call.deadline().unwrap_or_default(),
        ran_before: call.ran_before,
    };
    turn.open_calls().iter().filter(|call| state.record.outbox.reviews.contains(&call.id)).map(review).collect()
}

pub async fn list(driver: &Driver) -> Result<Option<Instant>> {
    let (key, reviews) = driver.read(|state| Ok((state.record.key(), reviews(state))))?;
    ledger::client::set_reviews(&*driver.services.host, key, reviews).await?;
    Ok(None)
}

/// A review is announced until the webhook takes it, or until the call no longer waits.
pub async fn announce(driver: &Driver) -> Result<Option<Instant>> {
    let (host, config) = (&*driver.services.host, &driver.services.deployment.config);
    let (mut reviews, announced) = driver.read(|state| Ok((reviews(state), state.record.outbox.announced.clone())))?;
    reviews.retain(|review| !announced.contains(&review.call_id));
    let Some(webhook) = &config.webhook else {
        // A webhook with a mistake in its settings has not been removed, so its reviews wait for it.
        return if reviews.is_empty() { Ok(None) } else { config.ensure_valid().map(|()| None) };
    };
    for review in reviews {
        let reply = host.within(WEBHOOK_TIMEOUT, host.fetch(signed(webhook, &review, host.now()))).await;
        if !matches!(reply, Some(Ok(reply)) if reply.status().is_success()) {
            return Err(Error::unavailable("REVIEW_WEBHOOK_URL did not answer with a 2xx"));
        }
        driver.note_progress(|record| record.outbox.announced.push(review.call_id))?;
    }
    Ok(None)
}

/// The request is signed as the Standard Webhooks specification says, so that its libraries can verify it.
fn signed(webhook: &Webhook, review: &Review, now: Instant) -> Outgoing {
    let body = json::text(&json!({ "type": "review.requested", "data": review }));
    let timestamp = now.unix_seconds().to_string();
    let signature = hmac(&webhook.key, &format!("{}.{timestamp}.{body}", review.call_id)).unwrap_or_default();
    let mut request = Outgoing { body: Payload::Bytes(body.into_bytes()), ..Outgoing::new(Method::POST, &webhook.url) };
    set_header(&mut request.headers, "content-type", JSON);
    set_header(&mut request.headers, "webhook-id", review.call_id.as_str());
    set_header(&mut request.headers, "webhook-timestamp", &timestamp);
    set_header(&mut request.headers, "webhook-signature", &format!("v1,{}", BASE64_STANDARD.encode(signature)));
    request
}
