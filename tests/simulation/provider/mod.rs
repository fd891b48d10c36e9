//! A strict provider with both APIs. It keeps its own account of what each request showed the model.

mod context;
mod script;

use std::collections::BTreeMap;
use std::rc::Rc;

use baton::platform::http::{Incoming, Outgoing, header, set_header};
use baton_protocol::error::{Error, Result};
use serde_json::{Value, json};

use self::script::Finish;
use crate::clock::OUTSIDE;
use crate::configuration::INSTRUCTIONS_LEAD;
use crate::host::{bytes, incoming};
use crate::markers::{FILTERED, POISON, markers, markers_of_context};
use crate::pipe::{pipe, whole};
use crate::world::World;

#[derive(Default)]
pub struct Provider {
    pub keeps_responses: bool,
    /// A context may have at most this many Items.
    pub window: usize,
    /// Each reply falls silent for this many milliseconds after its first words.
    pub silence: u64,
    pub requests_sent: u32,
    pub stored: BTreeMap<String, Stored>,
    /// Reasoning older than this can no longer be replayed.
    pub reasoning_valid_from: u64,
    /// These are the requests for a step that the provider read, in the order in which they were sent.
    pub requests: Vec<StepRequest>,
    /// The model remembers every call that it has written, so that it can write one again.
    pub calls: Vec<script::WrittenCall>,
}

pub struct Stored {
    key: String,
    /// This is None if the response cannot be chained from.
    context: Option<Vec<Value>>,
    /// A background response can be followed again, through these.
    events: Vec<Value>,
}

pub struct StepRequest {
    /// Requests are numbered as they leave Baton.
    number: u32,
    pub turn: usize,
    /// These are the markers of the whole context, including what a response id stood for.
    pub saw: Vec<String>,
    /// This is the first marker of the reply. There is none if the provider refused or filtered the content.
    pub first_words: Option<String>,
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Refusal {
    Content,
    Length,
}

impl Refusal {
    fn code(self) -> &'static str {
        match self {
            Self::Content => "invalid_value",
            Self::Length => "context_length_exceeded",
        }
    }
}

fn reply(status: u16, body: Value) -> Result<Incoming> {
    let mut reply = incoming(status, whole(body.to_string().as_bytes()));
    set_header(reply.headers_mut(), "content-type", "application/json");
    Ok(reply)
}

fn refuse(status: u16, code: &str) -> Result<Incoming> {
    reply(status, json!({ "error": { "code": code, "message": "no" } }))
}

pub async fn serve(world: Rc<World>, number: u32, request: Outgoing) -> Result<Incoming> {
    match world.chance(world.fault_rates.provider).then(|| world.below(6)) {
        Some(0) => return Err(Error::unavailable("the network failed")),
        Some(1) => return refuse(500, "server_error"),
        Some(2) => return refuse(429, if world.chance(300) { "insufficient_quota" } else { "rate_limit_exceeded" }),
        _ => {}
    }
    let key = header(&request.headers, "authorization").unwrap_or_default();
    let (path, query) = request.url.split_once('?').unwrap_or((&request.url, ""));
    match (request.method.as_str(), path.split('/').skip(4).collect::<Vec<_>>().as_slice()) {
        ("POST", ["responses"] | ["chat", "completions"]) => {
            create(world, number, key, serde_json::from_slice(&bytes(request.body)).unwrap())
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

fn create(world: Rc<World>, number: u32, key: String, mut body: Value) -> Result<Incoming> {
    // As Ollama does: a server that keeps nothing takes an id without a word.
    if !world.provider.borrow().keeps_responses {
        body["previous_response_id"] = Value::Null;
    }
    world.trace(&format!("request previous={} {}{}", body["previous_response_id"], body["input"], body["messages"]));
    let resolved = context::resolve(&world.provider.borrow(), &key, &body);
    let mut context = match resolved {
        Ok(context) => context,
        Err(code) => return refuse(400, code),
    };
    let text = context::text_of(&context);
    let saw = markers_of_context(&text);
    let is_chat = body["messages"].is_array();
    let turn = body["tools"].is_array().then(|| turn_of(&body));
    let refusal = if text.contains(POISON) {
        Some(Refusal::Content)
    } else {
        (context.len() > world.provider.borrow().window).then_some(Refusal::Length)
    };
    let (output, finish) = match turn {
        _ if refusal.is_some() => (Vec::new(), Finish::Filtered),
        None => (vec![script::message(&world, saw.concat())], Finish::Complete),
        Some(_) if text.contains(FILTERED) => (Vec::new(), Finish::Filtered),
        Some(turn) => {
            let finish = if world.chance(40) { Finish::TooLong } else { Finish::Complete };
            (script::output(&world, turn, &context, &key, is_chat), finish)
        }
    };
    let mut provider = world.provider.borrow_mut();
    if let Some(turn) = turn {
        let first_words = markers(&context::text_of(&output)).into_iter().find(|marker| marker.starts_with("<a"));
        // A request from just before a restart can arrive after the one that replaces it.
        let place = provider.requests.partition_point(|request| request.number <= number);
        provider.requests.insert(place, StepRequest { number, turn, saw, first_words, refusal });
    }
    if let Some(refusal) = refusal {
        return refuse(400, refusal.code());
    }

    let id = format!("resp_{}", world.clock.next_serial());
    let stores = provider.keeps_responses && body["store"] != false && !is_chat;
    let events = if is_chat {
        script::chunks(&output, finish)
    } else {
        script::events(&id, stores, &output, finish, context.len())
    };
    context.extend(output);
    if stores || body["background"] == true {
        let context = (finish == Finish::Complete && stores).then_some(context);
        provider.stored.insert(id, Stored { key, context, events: events.clone() });
    }
    drop(provider);
    Ok(stream(world, events))
}

fn turn_of(body: &Value) -> usize {
    let instructions = body["instructions"].as_str().or(body["messages"][0]["content"].as_str());
    let number = instructions.and_then(|text| text.strip_prefix(INSTRUCTIONS_LEAD)?.strip_suffix('.'));
    number.expect("a step was sent without its instructions").parse().unwrap()
}

/// Plays events, or some of them, in pieces of any size.
fn stream(world: Rc<World>, mut events: Vec<Value>) -> Incoming {
    let fault = world.chance(world.fault_rates.provider).then(|| world.below(4)).filter(|_| !events.is_empty());
    if fault.is_some() {
        events.truncate(world.below(events.len() as u64) as usize);
    }
    if fault == Some(0) {
        events.push(json!({ "type": "error", "error": { "code": "server_error", "message": "no" } }));
    }
    let frame = |event: &Value| format!("data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), String::from));
    let first_words = events.iter().position(|event| event["delta"].is_string());
    let (opening, rest) = events.split_at(first_words.map_or(0, |index| index + 1));
    let [opening, rest] = [opening, rest].map(|events| events.iter().map(frame).collect::<String>());
    let silence = world.provider.borrow().silence;
    let ((writer, body), clock, pace) = (pipe(), world.clock.clone(), if world.chance(200) { 900 } else { 30 });
    clock.spawn(OUTSIDE, async move {
        for (text, delay) in [(opening, 0), (rest, silence)] {
            world.clock.sleep(delay).await;
            for piece in text.as_bytes().chunks(100 + world.below(400) as usize) {
                world.pause(pace).await;
                writer.write(piece);
            }
        }
        match fault {
            Some(1) => world.clock.sleep(30_000).await,
            Some(2) => {}
            _ => writer.close(),
        }
    });
    incoming(200, body)
}
