//! Sends each message to the right ledger, and gives its reply a type.

use baton_protocol::admin::{Review, ReviewList, UsageReport, UsageRow};
use baton_protocol::error::{Error, Result};
use baton_protocol::identity::Identity;
use baton_protocol::ids::ConversationId;
use baton_protocol::json;
use baton_protocol::replies::ConversationList;
use baton_protocol::time::Duration;
use serde::de::DeserializeOwned;

use super::message::{MESSAGE_BYTES, Message, Page, UsageQuery};
use super::rows::{DailyUsage, Listing};
use crate::platform::Host;
use crate::platform::http::{Outgoing, Payload, Via};

const OPERATOR: &str = "operator";
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn name_for_user(user: &Identity) -> String {
    format!("user:{}", user.key())
}

pub(super) async fn ask<T: DeserializeOwned>(host: &dyn Host, ledger: &str, message: &Message) -> Result<T> {
    let request = Outgoing::to_object(Via::Ledger(ledger.to_owned()), Payload::Bytes(json::text(message).into_bytes()));
    let exchange = async { host.fetch(request).await?.body_mut().read(MESSAGE_BYTES).await };
    let reply = host.within(TIMEOUT, exchange).await.ok_or_else(|| Error::unavailable("a ledger timed out"))??;
    serde_json::from_slice(&reply).map_err(|_| Error::unavailable("a ledger's reply cannot be read"))?
}

/// Adds a new conversation to its user's list. Nothing else adds one, so a late report cannot undo a deletion.
pub async fn register(host: &dyn Host, user: &Identity, listing: Listing) -> Result<()> {
    ask(host, &name_for_user(user), &Message::Register(listing)).await
}

/// Updates the user's list and usage. The reply is the row that the conversation last added to, if it has.
pub async fn report(host: &dyn Host, user: &Identity, listing: Listing) -> Result<Option<DailyUsage>> {
    ask(host, &name_for_user(user), &Message::Report { user: user.clone(), listing }).await
}

pub async fn unlist(host: &dyn Host, user: &Identity, conversation_id: ConversationId) -> Result<()> {
    ask(host, &name_for_user(user), &Message::Unlist { conversation_id }).await
}

pub async fn list(host: &dyn Host, user: &Identity, page: Page) -> Result<ConversationList> {
    ask(host, &name_for_user(user), &Message::List(page)).await
}

pub async fn copy_usage_to_operator(host: &dyn Host, row: DailyUsage) -> Result<()> {
    ask(host, OPERATOR, &Message::CopyUsage(row)).await
}

/// Moves the operator's copies of one user's rows to the anonymous total of their day and agent.
pub async fn anonymise_usage(host: &dyn Host, rows: Vec<UsageRow>) -> Result<()> {
    ask(host, OPERATOR, &Message::AnonymiseUsage(rows)).await
}

/// Reads one user's usage from their own ledger, or everyone's from the operator's.
pub async fn usage(host: &dyn Host, user: Option<&Identity>, query: UsageQuery) -> Result<UsageReport> {
    ask(host, &user.map_or(OPERATOR.to_owned(), name_for_user), &Message::Usage(query)).await
}

/// Replaces all of one conversation's entries in the operator's list of reviews.
pub async fn set_reviews(host: &dyn Host, conversation_key: String, reviews: Vec<Review>) -> Result<()> {
    ask(host, OPERATOR, &Message::SetReviews { conversation: conversation_key, reviews }).await
}

pub async fn reviews(host: &dyn Host, page: Page) -> Result<ReviewList> {
    ask(host, OPERATOR, &Message::Reviews(page)).await
}

/// Has the operator's ledger see whether `retention_days` has changed, and if so tell the idle conversations.
pub async fn check_retention(host: &dyn Host) -> Result<()> {
    ask(host, OPERATOR, &Message::CheckRetention).await
}

#[derive(PartialEq)]
pub enum Erased {
    Wholly,
    /// The user has begun another conversation in the meantime.
    NotYet,
}

/// Clears a user's ledger, unless it lists a conversation.
pub async fn erase(host: &dyn Host, user: &Identity) -> Result<Erased> {
    let was_empty: bool = ask(host, &name_for_user(user), &Message::Erase).await?;
    Ok(if was_empty { Erased::Wholly } else { Erased::NotYet })
}
