//! A ledger's object, which hands each message to the code for its kind of ledger.

use std::rc::Rc;

use baton_protocol::error::{Error, Result};
use serde::Serialize;

use super::books::Books;
use super::message::{MESSAGE_BYTES, Message};
use super::operator::{lending, retention, reviews};
use super::user::{bulletins, export, journal, list, statements};
use super::{standby, usage};
use crate::deployment::Deployment;
use crate::platform::Host;
use crate::platform::http::{Body, Response};
use crate::platform::store::Store;
use crate::reply;

pub struct Ledger(Rc<Books>);

/// The client reads each reply as a `Result`.
fn ok(reply: impl Serialize) -> Response {
    reply::json(&Ok::<_, ()>(reply))
}

impl Ledger {
    pub fn new(host: Rc<dyn Host>, deployment: Rc<Deployment>, store: Store) -> Self {
        Self(Books::new(host, deployment, store))
    }

    pub async fn handle(&self, body: Body) -> Response {
        answer(&self.0, body).await.unwrap_or_else(|error| reply::json(&Err::<(), _>(error)))
    }

    /// If this returns an error, the runtime rings the alarm again.
    pub async fn alarm(&self) -> Result<()> {
        let books = &self.0;
        books.format()?;
        bulletins::send_when_due(books).await?;
        retention::continue_sweep(&*books.host, &books.store, &books.deployment.config).await
    }
}

async fn answer(books: &Rc<Books>, mut body: Body) -> Result<Response> {
    let message = serde_json::from_slice(&body.read(MESSAGE_BYTES).await?);
    let message = message.map_err(|_| Error::unavailable("a ledger's message cannot be read"))?;
    books.format()?;
    let store = &books.store;
    let check_retention =
        || books.write(|batch| retention::check(store, batch, &books.deployment.config, books.host.now()));
    Ok(match message {
        Message::Statement(statement) => ok(statements::receive(books, *statement).await?),
        Message::Unlist { conversation_id, created_by } => {
            ok(journal::edit(books, |edit| edit.unlist(&conversation_id, created_by))?)
        }
        Message::List(page) => ok(list::page(store, &journal::load(store)?.recent, &page)?),
        Message::Recall(recall) => ok(bulletins::give_back_lease(books, &recall).await?),
        Message::SendBulletin => ok(bulletins::send(books).await?),
        Message::Export(batch) => export::stream(books.host.clone(), batch),
        Message::Erase => ok(journal::erase(books).await?),

        Message::Bulletin(bulletin) => {
            // Active users send these, so the ledger also learns when `retention_days` has been taken away.
            check_retention()?;
            ok(lending::renew(books, &bulletin)?)
        }
        Message::Advance(request) => ok(lending::advance(books, &request).await?),
        Message::AnonymiseUsage(rows) => ok(books.write(|batch| {
            lending::forget_user(books, batch, &rows)?;
            usage::anonymise(store, batch, &rows)
        })?),
        Message::SetReviews { conversation, reviews, sent_at } => ok(books.write(|batch| {
            let now = books.host.now();
            reviews::ensure_in_order(store, batch, &conversation, sent_at.unwrap_or(now), now)?;
            reviews::replace(store, batch, &conversation, reviews)
        })?),
        Message::Reviews(page) => ok(reviews::page(store, &page)?),
        Message::CheckRetention => ok(check_retention()?),

        Message::Draw(request) => ok(standby::draw(books, &request)?),
        Message::CloseStandby { agent } => ok(standby::close(books, &agent)?),

        Message::Usage(query) => {
            let recent = journal::load(store)?.tallies.into_iter().map(|tally| tally.row).collect();
            ok(usage::report(store, recent, &query)?)
        }
    })
}
