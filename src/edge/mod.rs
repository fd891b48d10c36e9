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

use worker::{Context, Env, event, web_sys};

use crate::api::{self, Handling};
use host::WorkersHost;

#[event(fetch)]
async fn fetch(request: web_sys::Request, env: Env, context: Context) -> worker::Result<web_sys::Response> {
    let deployment = env::deployment(&env);
    let host = WorkersHost::new(env, move |task| context.wait_until(task));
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
    Ok(wire::response(response)?)
}
