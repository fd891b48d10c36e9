//! Exports or erases one user. Their ledger lists every conversation, so both are exact.

use baton_protocol::admin::{Erasure, UsageRow};
use baton_protocol::error::{Code, Result};
use baton_protocol::identity::Identity;
use baton_protocol::ids::ConversationId;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::received::Received;
use crate::command::{self, Action};
use crate::ledger::client::{self, Erased};
use crate::ledger::{ExportBatch, Page, UsageQuery};
use crate::platform::Host;
use crate::platform::http::{Body, Response};
use crate::reply;

/// One request may make 10,000 subrequests. An erasure deletes one page of conversations, and is then asked for again.
const PAGE: usize = 1000;
const EXPORTED_AT_ONCE: usize = 500;
const ERASED_AT_ONCE: usize = 5;

pub async fn export(received: &Received, user: Identity) -> Result<Response> {
    let (ids, usage) = all_that_is_stored(&*received.host, &user, usize::MAX).await?;
    let head = reply::json_line(&json!({ "type": "user", "user": user, "usage": usage }));
    let batch_of = |ids: &[ConversationId]| ExportBatch { user: user.clone(), conversation_ids: ids.to_vec() };
    let batches: Vec<_> = ids.chunks(EXPORTED_AT_ONCE).map(batch_of).collect();
    let host = received.host.clone();
    let bodies = stream::iter(batches).then(move |batch| client::export(host.clone(), batch));
    let conversations = bodies.map_ok(Body::into_chunks).try_flatten();
    Ok(reply::stream(reply::JSON_LINES, stream::iter([Ok(head)]).chain(conversations).boxed_local()))
}

pub async fn erase(received: &Received, user: Identity) -> Result<Erasure> {
    let host = &*received.host;
    let (ids, _) = all_that_is_stored(host, &user, PAGE).await?;
    let conversations = ids.len() as u64;
    let deletes = stream::iter(ids).map(|id| command::send_as_operator(host, user.clone(), id, Action::Delete));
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
