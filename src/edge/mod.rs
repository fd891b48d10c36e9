//! The only code that touches the Workers runtime: the entry points, and `platform`'s traits.

mod body;
mod env;
mod host;
mod js;
mod objects;
mod storage;
mod timer;
mod traps;
mod wire;

use std::rc::Rc;

use futures::TryFutureExt;
use wasm_bindgen::prelude::*;
use worker::js_sys::Promise;
use worker::wasm_bindgen_futures::future_to_promise;
use worker::{Context, Env, event, web_sys, worker_sys};

use crate::api::{self, Handling};
use crate::deployment::Deployment;
use host::WorkersHost;

#[event(start)]
fn start() {
    console_error_panic_hook::set_once();
}

/// This is exported by hand, because `#[event(fetch)]` keeps the promise that a trap must reject.
#[wasm_bindgen]
pub fn fetch(request: web_sys::Request, env: Env, context: worker_sys::Context) -> Promise {
    let deployment = env::deployment(&env);
    let raw_context = JsValue::from(&context);
    let context = Context::new(context);
    let host = WorkersHost::new(env, move |task| context.wait_until(task));
    let response = future_to_promise(respond(host.clone(), deployment, request).map_ok(JsValue::from));
    host.watch.over_request(&raw_context, &response)
}

async fn respond(
    host: Rc<WorkersHost>,
    deployment: Rc<Deployment>,
    request: web_sys::Request,
) -> Result<web_sys::Response, JsValue> {
    let response = match api::handle(host.clone(), deployment, wire::request(&request)?).await {
        Handling::Reply(response) => response,
        Handling::Forward(mut forward) => {
            // The object's reply is returned as it is, so its stream never enters wasm here.
            let body = request.body().filter(|_| forward.passes_body);
            match host.send(&mut forward.request, body, None).await {
                Ok(response) => return Ok(response),
                Err(_) => forward.failure(&*host),
            }
        }
    };
    wire::response(response)
}
