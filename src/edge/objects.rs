//! The Durable Object classes. Their names are in users' wrangler.toml files, and cannot change.

use std::rc::Rc;

use worker::{DurableObject, Env, Request, Response, Result, State, durable_object, wasm_bindgen};

use super::body::{AbortOnDrop, body};
use super::host::WorkersHost;
use super::traps::Watch;
use super::{env, storage, wire};
use crate::{conversation, ledger};

/// An error has the runtime ring the alarm again.
fn alarm_reply(result: baton_protocol::error::Result<()>) -> Result<Response> {
    result.map_err(|error| error.cause.unwrap_or(error.message))?;
    Response::empty()
}

#[durable_object(alarm)]
pub struct Conversation {
    conversation: conversation::Conversation,
    watch: Rc<Watch>,
}

impl DurableObject for Conversation {
    fn new(state: State, env: Env) -> Self {
        let deployment = env::deployment(&env);
        let store = storage::of(&state);
        let watch = Rc::new(Watch::over(&state.storage()));
        let watch_of_tasks = watch.clone();
        let host = WorkersHost::new(env, move |task| state.wait_until(watch_of_tasks.run(task)));
        Self { conversation: conversation::Conversation::new(host, deployment, store), watch }
    }

    async fn fetch(&self, request: Request) -> Result<Response> {
        let reply = self.watch.run(self.conversation.handle(wire::request(request.inner())?)).await;
        Ok(wire::response(reply)?.into())
    }

    async fn alarm(&self) -> Result<Response> {
        alarm_reply(self.watch.run(async { self.conversation.alarm() }).await)
    }
}

#[durable_object(alarm)]
pub struct Ledger(ledger::Ledger);

impl DurableObject for Ledger {
    fn new(state: State, env: Env) -> Self {
        let deployment = env::deployment(&env);
        let store = storage::of(&state);
        let host = WorkersHost::new(env, move |task| state.wait_until(task));
        Self(ledger::Ledger::new(host, deployment, store))
    }

    async fn fetch(&self, request: Request) -> Result<Response> {
        let reply = self.0.handle(body(request.inner().body(), AbortOnDrop::default())).await;
        Ok(wire::response(reply)?.into())
    }

    async fn alarm(&self) -> Result<Response> {
        alarm_reply(self.0.alarm().await)
    }
}
