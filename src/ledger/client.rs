//! Sends each message to the right object, and gives its reply a type.

use std::collections::BTreeMap;
use std::rc::Rc;

use baton_protocol::admin::{Review, ReviewList, UsageReport, UsageRow};
use baton_protocol::error::{Error, Result};
use baton_protocol::identity::Identity;
use baton_protocol::ids::ConversationId;
use baton_protocol::json;
use baton_protocol::replies::ConversationList;
use baton_protocol::time::Duration;
use baton_protocol::usage::Tokens;
use serde::de::DeserializeOwned;

use super::lease::Shortage;
use super::message::{
    AdvanceRequest, Bulletin, Draw, ExportBatch, MESSAGE_BYTES, Message, Page, Recall, Recalled, Statement, UsageQuery,
    Verdict,
};
use super::rows::Listing;
use crate::command::{self, Action};
use crate::platform::Host;
use crate::platform::http::{Body, Outgoing, Payload, Via, header};
use crate::reply::JSON_LINES;

const OPERATOR: &str = "operator";
const STANDBY: &str = "standby";
/// Each of these is longer than the next, since a request may wait for a recall, and that for recalls of its own.
pub(super) const TIMEOUT: Duration = Duration::from_secs(15);
const USER_RECALL_TIMEOUT: Duration = Duration::from_secs(6);
const CONVERSATION_RECALL_TIMEOUT: Duration = Duration::from_secs(4);

fn name_for_user(user: &Identity) -> String {
    name_for_key(&user.key())
}

fn name_for_key(user_key: &str) -> String {
    format!("user:{user_key}")
}

async fn exchange<T: DeserializeOwned>(host: &dyn Host, request: Outgoing, timeout: Duration) -> Result<T> {
    let exchange = async { host.fetch(request).await?.body_mut().read(MESSAGE_BYTES).await };
    let reply = host.within(timeout, exchange).await.ok_or_else(|| Error::unavailable("an object timed out"))??;
    serde_json::from_slice(&reply).map_err(|_| Error::unavailable("an object's reply cannot be read"))
}

fn to_ledger(ledger: &str, message: &Message) -> Outgoing {
    Outgoing::to_object(Via::Ledger(ledger.to_owned()), Payload::Bytes(json::text(message).into_bytes()))
}

async fn ask<T: DeserializeOwned>(host: &dyn Host, ledger: &str, message: &Message) -> Result<T> {
    exchange(host, to_ledger(ledger, message), TIMEOUT).await?
}

/// Updates the user's list, usage and files, and asks for what the statement needs.
pub(super) async fn state(host: &dyn Host, statement: &Statement) -> Result<Verdict> {
    ask(host, &name_for_user(&statement.user), &Message::Statement(Box::new(statement.clone()))).await
}

pub(super) async fn advance(host: &dyn Host, request: &AdvanceRequest) -> Result<Result<Tokens, Shortage>> {
    ask(host, OPERATOR, &Message::Advance(request.clone())).await
}

pub(super) async fn draw_from_standby(host: &dyn Host, request: &AdvanceRequest) -> Result<Option<Tokens>> {
    ask(host, STANDBY, &Message::Draw(request.clone())).await
}

pub(super) async fn close_standby(host: &dyn Host, agent: &str) -> Result<Vec<Draw>> {
    let message = Message::CloseStandby { agent: agent.to_owned() };
    exchange(host, to_ledger(STANDBY, &message), USER_RECALL_TIMEOUT).await?
}

/// Gives a user's usage to the operator's ledger. The reply is a lease for each agent that has a shared budget.
pub(super) async fn post_bulletin(host: &dyn Host, bulletin: Bulletin) -> Result<BTreeMap<String, Tokens>> {
    ask(host, OPERATOR, &Message::Bulletin(bulletin)).await
}

pub(super) async fn recall_from_user(host: &dyn Host, recall: Recall) -> Result<Recalled<Bulletin>> {
    let ledger = name_for_key(&recall.user_key);
    exchange(host, to_ledger(&ledger, &Message::Recall(recall)), USER_RECALL_TIMEOUT).await?
}

pub(super) async fn recall_from_conversation(
    host: &dyn Host,
    conversation_key: String,
    undecided: Option<String>,
) -> Result<Recalled<Listing>> {
    let request = command::to_object_named(host, conversation_key, Action::Recall { undecided });
    exchange(host, request, CONVERSATION_RECALL_TIMEOUT).await
}

/// Has a user's ledger send its bulletin now, and not with its next batch.
pub async fn send_bulletin(host: &dyn Host, user: &Identity) -> Result<()> {
    ask(host, &name_for_user(user), &Message::SendBulletin).await
}

/// Removes a conversation that was never stored. If the message is late, it spares one that has been created since.
pub async fn unlist(host: &dyn Host, user: &Identity, conversation_id: ConversationId) -> Result<()> {
    ask(host, &name_for_user(user), &Message::Unlist { conversation_id, created_by: Some(host.now()) }).await
}

pub async fn list(host: &dyn Host, user: &Identity, page: Page) -> Result<ConversationList> {
    ask(host, &name_for_user(user), &Message::List(page)).await
}

/// Gives the conversations' exports, one after another, as JSON Lines.
pub async fn export(host: Rc<dyn Host>, batch: ExportBatch) -> Result<Body> {
    let reply = host.fetch(to_ledger(&name_for_user(&batch.user), &Message::Export(batch))).await?;
    let is_export = header(reply.headers(), "content-type").is_some_and(|content_type| content_type == JSON_LINES);
    is_export.then(|| reply.into_body()).ok_or_else(|| Error::unavailable("a ledger refused an export"))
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
    ask(host, OPERATOR, &Message::SetReviews { conversation: conversation_key, reviews, sent_at: Some(host.now()) })
        .await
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
