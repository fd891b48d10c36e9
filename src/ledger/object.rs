//! A ledger's object, which answers messages.

use std::rc::Rc;

use baton_protocol::error::{Error, Result};
use baton_protocol::json;
use serde::Serialize;

use super::message::{MESSAGE_BYTES, Message, Page};
use super::{budget, list, retention, reviews, usage};
use crate::deployment::Deployment;
use crate::platform::Host;
use crate::platform::http::{Body, Response};
use crate::platform::store::{FORMAT, Store, check_format};
use crate::reply;

const FORMAT_KEY: &str = "format";

pub struct Ledger {
    pub host: Rc<dyn Host>,
    pub deployment: Rc<Deployment>,
    pub store: Store,
}

/// The client reads each reply as a `Result`.
fn ok(reply: impl Serialize) -> String {
    json::text(&Ok::<_, ()>(reply))
}

impl Ledger {
    pub async fn handle(&self, body: Body) -> Response {
        reply::json_text(self.answer(body).await.unwrap_or_else(|error| json::text(&Err::<(), _>(error))))
    }

    /// If this returns an error, the runtime rings the alarm again.
    pub async fn alarm(&self) -> Result<()> {
        self.format()?;
        retention::continue_sweep(&*self.host, &self.store, &self.deployment.config).await
    }

    /// A ledger that has never been written to has no format. The rows of format 1 can be read as they are.
    fn format(&self) -> Result<Option<u32>> {
        let format = self.store.get(FORMAT_KEY)?;
        format.map(check_format).transpose()?;
        Ok(format)
    }

    async fn answer(&self, mut body: Body) -> Result<String> {
        let message = serde_json::from_slice(&body.read(MESSAGE_BYTES).await?);
        let message = message.map_err(|_| Error::unavailable("a ledger's message cannot be read"))?;
        let format = self.format()?;
        let now = self.host.now();
        let store = &self.store;
        let mut batch = store.batch();
        let reply = match message {
            Message::Register(listing) => ok(list::register(store, &mut batch, listing)?),
            Message::Report { user, listing } => ok(list::report(store, &mut batch, &user, listing, now)?),
            Message::Unlist { conversation_id } => ok(list::unlist(store, &mut batch, &conversation_id)?),
            Message::List(page) => ok(list::page(store, &page)?),
            Message::Reserve { agent, reservation, tokens, limit } => {
                ok(budget::update(store, &mut batch, &agent, now, |day| {
                    day.reserve(reservation, tokens, limit, now).err()
                })?)
            }
            Message::Settle { agent, reservation, tokens } => {
                ok(budget::update(store, &mut batch, &agent, now, |day| day.settle(&reservation, tokens))?)
            }
            Message::CopyUsage(row) => {
                // Every turn sends this, so the ledger also learns when `retention_days` has been taken away.
                retention::check(store, &mut batch, &self.deployment.config, now)?;
                ok(usage::copy(store, &mut batch, &row)?)
            }
            Message::AnonymiseUsage(rows) => ok(usage::anonymise(store, &mut batch, &rows)?),
            Message::Usage(query) => ok(usage::report(store, &query)?),
            Message::SetReviews { conversation, reviews } => {
                ok(reviews::replace(store, &mut batch, &conversation, reviews)?)
            }
            Message::Reviews(page) => ok(reviews::page(store, &page)?),
            Message::CheckRetention => ok(retention::check(store, &mut batch, &self.deployment.config, now)?),
            Message::Erase => {
                let is_empty = list::page(store, &Page { cursor: None, limit: 1 })?.conversations.is_empty();
                if is_empty {
                    store.0.clear().await?;
                }
                ok(is_empty)
            }
        };
        if format != Some(FORMAT) && !batch.is_empty() {
            batch.put(FORMAT_KEY, &FORMAT);
        }
        batch.commit()?;
        Ok(reply)
    }
}
