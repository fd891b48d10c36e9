//! A strict provider with both APIs. Every piece of text holds a marker such as `<u3>`, so the context that a request
//! resolves to can be compared with what the user saw.

mod context;
mod script;

use std::collections::BTreeMap;
use std::rc::Rc;

use baton::platform::http::{Incoming, Outgoing, header, set_header};
use baton_protocol::error::{Error, Result};
use serde_json::{Value, json};

use crate::clock::OUTSIDE;
use crate::host::{bytes, incoming};
use crate::pipe::{pipe, whole};
use crate::world::World;

/// Text that the provider refuses, wherever it stands.
pub const POISON: &str = "POISON";

#[derive(Default)]
pub struct Provider {
    pub keeps_responses: bool,
    /// In Items.
    pub window: usize,
    pub stored: BTreeMap<String, Stored>,
    /// Reasoning older than this can no longer be replayed.
    pub reasoning_valid_from: u64,
    pub answered: Vec<Answered>,
    pub has_seen_poison: bool,
}

pub struct Stored {
    key: String,
    /// None if it cannot be chained from.
    context: Option<Vec<Value>>,
    /// Of a background response.
    events: Vec<Value>,
}

/// A request that was accepted: the markers that the model saw, and those that it wrote.
pub struct Answered {
    pub saw: Vec<String>,
    pub wrote: Vec<String>,
}

pub fn markers(text: &str) -> Vec<String> {
    text.split('<').skip(1).filter_map(|rest| Some(format!("<{}>", rest.split_once('>')?.0))).collect()
}

fn reply(status: u16, body: Value) -> Result<Incoming> {
    let mut reply = incoming(status, whole(body.to_string().as_bytes()));
    set_header(reply.headers_mut(), "content-type", "application/json");
    Ok(reply)
}

fn refuse(status: u16, code: &str) -> Result<Incoming> {
    reply(status, json!({ "error": { "code": code, "message": "no" } }))
}

pub async fn serve(world: Rc<World>, request: Outgoing) -> Result<Incoming> {
    match world.chance(world.weather.provider).then(|| world.below(6)) {
        Some(0) => return Err(Error::unavailable("the network failed")),
        Some(1) => return refuse(500, "server_error"),
        Some(2) => return refuse(429, if world.chance(300) { "insufficient_quota" } else { "rate_limit_exceeded" }),
        _ => {}
    }
    let key = header(&request.headers, "authorization").unwrap_or_default();
    let (path, query) = request.url.split_once('?').unwrap_or((&request.url, ""));
    match (request.method.as_str(), path.split('/').skip(4).collect::<Vec<_>>().as_slice()) {
        ("POST", ["responses"] | ["chat", "completions"]) => {
            create(world, key, serde_json::from_slice(&bytes(request.body)).unwrap())
        }
        ("POST", ["responses", _, "cancel"]) => reply(200, json!({})),
        ("DELETE", ["responses", id]) => {
            reply(world.provider.borrow_mut().stored.remove(*id).map_or(404, |_| 200), json!({}))
        }
        ("GET", ["responses", id]) => {
            let events = world.provider.borrow().stored.get(*id).filter(|it| it.key == key).map(|it| it.events.clone());
            let Some(events) = events else { return refuse(404, "not_found") };
            world.note("background resumed");
            match query.split_once("starting_after=") {
                _ if query.is_empty() => reply(200, events.last().unwrap()["response"].clone()),
                _ if world.chance(300) => refuse(400, "too_old"),
                after => Ok(stream(
                    world,
                    events.into_iter().skip(after.map_or(0, |(_, it)| it.parse::<usize>().unwrap() + 1)).collect(),
                )),
            }
        }
        other => panic!("unexpected request {other:?}"),
    }
}

fn create(world: Rc<World>, key: String, mut body: Value) -> Result<Incoming> {
    // As Ollama does: a server that keeps nothing takes an id without a word.
    if !world.provider.borrow().keeps_responses {
        body["previous_response_id"] = Value::Null;
    }
    world.trace(&format!("request previous={} {}{}", body["previous_response_id"], body["input"], body["messages"]));
    let mut context = match context::resolve(&mut world.provider.borrow_mut(), &key, &body) {
        Ok(context) => context,
        Err(code) => return refuse(400, code),
    };
    let (is_chat, is_summary) = (body["messages"].is_array(), body["tools"].is_null());
    let saw = markers(&Value::from(context.clone()).to_string());
    let output = if is_summary {
        vec![script::message(&world, saw.concat())]
    } else {
        script::output(&world, &context, &key, is_chat)
    };
    let is_complete = is_summary || !world.chance(40);
    let (id, stores) = (
        format!("resp_{}", world.clock.next_serial()),
        world.provider.borrow().keeps_responses && body["store"] != false && !is_chat,
    );
    let events = if is_chat {
        script::chunks(&output, is_complete)
    } else {
        script::events(&id, stores, &output, is_complete, context.len())
    };

    let mut provider = world.provider.borrow_mut();
    if !is_summary {
        assert!(body.to_string().contains("Be kind."), "a step was sent without its instructions");
        provider.answered.push(Answered { saw, wrote: markers(&Value::from(output.clone()).to_string()) });
    }
    context.extend(output);
    if stores || body["background"] == true {
        provider
            .stored
            .insert(id, Stored { key, context: (is_complete && stores).then_some(context), events: events.clone() });
    }
    drop(provider);
    Ok(stream(world, events))
}

/// Plays events, or some of them, in pieces of any size.
fn stream(world: Rc<World>, mut events: Vec<Value>) -> Incoming {
    let fault = world.chance(world.weather.provider).then(|| world.below(4)).filter(|_| !events.is_empty());
    if fault.is_some() {
        events.truncate(world.below(events.len() as u64) as usize);
    }
    if fault == Some(0) {
        events.push(json!({ "type": "error", "error": { "code": "server_error", "message": "no" } }));
    }
    let text: String = events
        .iter()
        .map(|event| format!("data: {}\n\n", event.as_str().map_or(event.to_string(), String::from)))
        .collect();
    let ((writer, body), clock, pace) = (pipe(), world.clock.clone(), if world.chance(200) { 900 } else { 30 });
    clock.spawn(OUTSIDE, async move {
        for piece in text.as_bytes().chunks(100 + world.below(400) as usize) {
            world.pause(pace).await;
            writer.write(piece);
        }
        match fault {
            Some(1) => world.clock.sleep(30_000).await,
            Some(2) => {}
            _ => writer.close(),
        }
    });
    incoming(200, body)
}
