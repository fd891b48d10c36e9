//! Exports or erases one user. Their ledger lists every conversation, so both are exact.

use std::rc::Rc;

use baton_protocol::admin::{Erasure, UsageRow};
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::event::Authority;
use baton_protocol::identity::{Caller, Identity};
use baton_protocol::ids::ConversationId;
use futures::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use serde_json::{Value, json};

use super::received::Received;
use crate::command::Action;
use crate::ledger::client::{self, Erased};
use crate::ledger::{Page, UsageQuery};
use crate::platform::Host;
use crate::platform::http::{Body, Chunks, Outgoing, Payload, Response};
use crate::reply;

const PAGE: usize = 1000;
const ERASED_AT_ONCE: usize = 5;

pub async fn export(received: &Received, user: Identity) -> Result<Response> {
    let (ids, usage) = all_that_is_stored(&*received.host, &user, usize::MAX).await?;
    let head = reply::json_line(&json!({ "type": "user", "user": user, "usage": usage }));
    let requests: Vec<_> = ids.into_iter().map(|id| request_for(received, &user, id, Action::Export)).collect();
    let host = received.host.clone();
    let conversations =
        stream::iter(requests).then(move |request| send(host.clone(), request)).map_ok(chunks).try_flatten();
    Ok(reply::stream(reply::JSON_LINES, stream::iter([Ok(head)]).chain(conversations).boxed_local()))
}

pub async fn erase(received: &Received, user: Identity) -> Result<Erasure> {
    let host = &*received.host;
    let (ids, _) = all_that_is_stored(host, &user, PAGE).await?;
    let conversations = ids.len() as u64;
    let deletes =
        stream::iter(ids).map(|id| send(received.host.clone(), request_for(received, &user, id, Action::Delete)));
    deletes.buffer_unordered(ERASED_AT_ONCE).try_for_each(async |_| Ok(())).await?;

    // Each deletion reported its last usage, so the rows are read only now.
    let rows = usage_of(host, &user).await?;
    if !conversations_of(host, &user, 1).await?.is_empty() {
        return Ok(Erasure { conversations, done: false });
    }
    client::send_bulletin(host, &user).await?;
    client::anonymise_usage(host, rows).await?;
    Ok(Erasure { conversations, done: client::erase(host, &user).await? == Erased::Wholly })
}

/// Finding nothing at all is an error, since it most often means the wrong issuer.
async fn all_that_is_stored(
    host: &dyn Host,
    user: &Identity,
    most: usize,
) -> Result<(Vec<ConversationId>, Vec<UsageRow>)> {
    let ids = conversations_of(host, user, most).await?;
    let usage = usage_of(host, user).await?;
    if ids.is_empty() && usage.is_empty() {
        return Err(
            Code::NotFound.because("Nothing is stored for this user. If their tokens have an `iss`, add ?issuer=.")
        );
    }
    Ok((ids, usage))
}

async fn conversations_of(host: &dyn Host, user: &Identity, most: usize) -> Result<Vec<ConversationId>> {
    let mut ids = Vec::new();
    let mut cursor = None;
    loop {
        let list = client::list(host, user, Page { cursor, limit: PAGE.min(most) }).await?;
        ids.extend(list.conversations.into_iter().map(|summary| summary.id));
        cursor = list.next_cursor;
        if cursor.is_none() || ids.len() >= most {
            return Ok(ids);
        }
    }
}

async fn usage_of(host: &dyn Host, user: &Identity) -> Result<Vec<UsageRow>> {
    let mut rows = Vec::new();
    let mut cursor = None;
    loop {
        let query = UsageQuery { page: Page { cursor, limit: PAGE }, ..UsageQuery::default() };
        let mut report = client::usage(host, Some(user), query).await?;
        rows.append(&mut report.rows);
        cursor = report.next_cursor;
        if cursor.is_none() {
            return Ok(rows);
        }
    }
}

fn request_for(received: &Received, user: &Identity, conversation_id: ConversationId, action: Action) -> Outgoing {
    let owner = Caller { identity: user.clone(), claims: Value::Null };
    received.command(owner, Authority::Operator, conversation_id, action).to_request(Payload::Empty)
}

/// There is no body if the conversation has just been deleted.
async fn send(host: Rc<dyn Host>, request: Outgoing) -> Result<Option<Body>> {
    let reply = host.fetch(request).await?;
    match reply.status() {
        status if status.is_success() => Ok(Some(reply.into_body())),
        StatusCode::NOT_FOUND => Ok(None),
        status => Err(Error::unavailable(format!("a conversation answered {}", status.as_u16()))),
    }
}

fn chunks(body: Option<Body>) -> Chunks {
    let next = async |body: Option<Body>| {
        let Some(mut body) = body else { return Ok(None) };
        body.gathered(64 * 1024).await;
        Ok(body.take()?.map(|bytes| (bytes, Some(body))))
    };
    stream::try_unfold(body, next).boxed_local()
}
