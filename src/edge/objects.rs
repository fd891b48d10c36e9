//! The Durable Object classes. Their names are in users' wrangler.toml files, and cannot change.

use std::rc::Rc;

use baton_engine::RestartCause;
use wasm_bindgen::JsValue;
use worker::{DurableObject, Env, Request, Response, Result, State, durable_object, wasm_bindgen};

use super::body::{AbortOnDrop, body};
use super::host::WorkersHost;
use super::{env, storage, wire};
use crate::{conversation, ledger};

fn host(state: State, env: Env) -> (Rc<WorkersHost>, RestartCause) {
    let state = state._inner();
    let raw_state = JsValue::from(&state);
    let state = State::from(state);
    let host = WorkersHost::new(env, move |task| state.wait_until(task));
    let restart_cause = host.watch.over_object(&raw_state);
    (host, restart_cause)
}

/// An error has the runtime ring the alarm again.
fn alarm_reply(result: baton_protocol::error::Result<()>) -> Result<Response> {
    result.map_err(|error| error.cause.unwrap_or(error.message))?;
    Response::empty()
}

#[durable_object(alarm)]
pub struct Conversation {
    conversation: conversation::Conversation,
    host: Rc<WorkersHost>,
}

impl DurableObject for Conversation {
    fn new(state: State, env: Env) -> Self {
        let deployment = env::deployment(&env);
        let store = storage::of(&state);
        let (host, restart_cause) = host(state, env);
        Self { conversation: conversation::Conversation::new(host.clone(), deployment, store, restart_cause), host }
    }

    async fn fetch(&self, request: Request) -> Result<Response> {
        let reply = self.host.watch.run(self.conversation.handle(wire::request(request.inner())?)).await;
        Ok(wire::response(reply)?.into())
    }

    async fn alarm(&self) -> Result<Response> {
        alarm_reply(self.host.watch.run(async { self.conversation.alarm() }).await)
    }
}

#[durable_object(alarm)]
pub struct Ledger(ledger::Ledger);

impl DurableObject for Ledger {
    fn new(state: State, env: Env) -> Self {
        let deployment = env::deployment(&env);
        let store = storage::of(&state);
        Self(ledger::Ledger::new(host(state, env).0, deployment, store))
    }

    async fn fetch(&self, request: Request) -> Result<Response> {
        let reply = self.0.handle(body(request.inner().body(), AbortOnDrop::default())).await;
        Ok(wire::response(reply)?.into())
    }

    async fn alarm(&self) -> Result<Response> {
        alarm_reply(self.0.alarm().await)
    }
}
