//! A provider with both APIs that counts tokens its own way, and notes how much of each reply Baton read.

use std::collections::VecDeque;
use std::rc::Rc;
use std::task::{Context, Poll};

use baton::platform::Pending;
use baton::platform::http::{Body, Incoming, Outgoing, Source, set_header};
use baton_protocol::error::Result;
use serde_json::{Value, json};

use super::bill::{Bill, Line, OUTPUT_CAP};
use super::run::Scene;
use crate::clock::{DAY, OUTSIDE};
use crate::host::{FakeHost, bytes, incoming, lost};
use crate::objects::Object;
use crate::pipe::{pipe, whole};
use crate::world::World;

/// Messages and answers are written in this, and each is worth one token.
pub const WORD: &str = "~~~~";
/// The provider refuses a request that holds a file with this name.
pub const JUNK: &str = "junk.pdf";
/// Baton reckons a small file at 1,000 tokens.
const ATTACHMENT_TOKENS: u64 = 7000;
/// A write is durable well within this many milliseconds.
const DURABLE_WITHIN: u64 = 50;

/// A frame is one event, with the output and the figures that Baton knows once it has read it.
struct Frame {
    text: String,
    output: u64,
    figures: Option<u64>,
}

/// This lives for as long as Baton holds on to the request.
struct Connection {
    world: Rc<World>,
    line: Rc<Line>,
    object: Rc<Object>,
    upsets_before: u32,
    unread: VecDeque<Frame>,
    body: Option<Body>,
    has_ended: bool,
}

impl Connection {
    fn note_if_measured(&self) {
        let line = &self.line;
        let stored = || Bill::stored_request(&self.object, line.sent_at, line.limits).map(|stored| stored.request);
        if line.has_new_attachment && stored().as_ref() != Some(&line.request) {
            line.outcome.borrow_mut().was_measured = true;
        }
    }
}

impl Source for Connection {
    fn poll_gathered(&mut self, context: &mut Context, bytes: usize) -> Poll<()> {
        self.body.as_mut().unwrap().0.poll_gathered(context, bytes)
    }

    fn take(&mut self) -> Result<Option<Vec<u8>>> {
        self.note_if_measured();
        let taken = self.body.as_mut().unwrap().0.take();
        self.has_ended = !matches!(taken, Ok(Some(_)));
        let mut outcome = self.line.outcome.borrow_mut();
        let mut length = taken.as_ref().map_or(0, |bytes| bytes.as_ref().map_or(0, Vec::len));
        while let Some(frame) = self.unread.pop_front_if(|_| length > 0) {
            length -= frame.text.len();
            outcome.output_read += frame.output;
            outcome.figures_read = frame.figures.or(outcome.figures_read);
        }
        taken
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let (world, line, object) = (self.world.clone(), self.line.clone(), self.object.clone());
        let has_figures_to_give = self.body.is_none() || self.unread.iter().any(|frame| frame.figures.is_some());
        line.outcome.borrow_mut().was_abandoned = has_figures_to_give && !self.has_ended;
        line.is_over.set(true);
        if world.clock.now.get() / DAY > line.day() {
            world.note("request across midnight");
        }
        let upsets_before = self.upsets_before;
        self.world.clock.spawn(OUTSIDE, async move {
            world.clock.sleep(DURABLE_WITHIN).await;
            let mut outcome = line.outcome.borrow_mut();
            (outcome.was_forgotten, outcome.is_settled) = (object.upsets.get() != upsets_before, true);
        });
    }
}

pub fn ask(scene: Rc<Scene>, host: &FakeHost, request: Outgoing) -> Pending<Result<Incoming>> {
    let (world, object) = (scene.world.clone(), host.object.clone().unwrap());
    let is_chat = request.url.ends_with("/completions");
    let body = String::from_utf8(bytes(request.body)).unwrap();
    let line = Bill::stored_request(&object, world.clock.now.get(), scene.limits.get());
    let line = line.expect("a request was sent that was never stored");
    let input = 3 + body.matches(WORD).count() as u64 + ATTACHMENT_TOKENS * body.matches(".pdf").count() as u64;
    let has_new_attachment = input > line.estimate + ATTACHMENT_TOKENS / 2;
    let was_lent_blindly = scene.blind_borrowers.borrow_mut().remove(&object.name);
    let line = Rc::new(Line { has_new_attachment, was_lent_blindly, ..line });
    scene.bill.0.borrow_mut().push(line.clone());
    let upsets_before = object.upsets.get();
    let (unread, has_ended) = Default::default();
    let mut connection = Connection { world, line: line.clone(), object, upsets_before, unread, body: None, has_ended };

    let answered = host.remote(async move { Ok(answer(&scene, line, input, is_chat, body.contains(JUNK)).await) });
    Box::pin(async move {
        let status = match answered.await? {
            Ok((frames, body)) => {
                (connection.unread, connection.body) = (frames, Some(body));
                return Ok(incoming(200, Body(Box::new(connection))));
            }
            Err(status) => status,
        };
        connection.note_if_measured();
        connection.has_ended = true;
        connection.line.outcome.borrow_mut().was_refused = true;
        let code = if status == Some(400) { "invalid_value" } else { "server_error" };
        let error = json!({ "error": { "code": code, "message": "no" } }).to_string();
        let mut refusal = incoming(status.ok_or_else(lost)?, whole(error.as_bytes()));
        set_header(refusal.headers_mut(), "content-type", "application/json");
        Ok(refusal)
    })
}

/// The error is the status of a refusal, or None if the request never arrived.
async fn answer(
    scene: &Scene,
    line: Rc<Line>,
    input: u64,
    is_chat: bool,
    is_junk: bool,
) -> Result<(VecDeque<Frame>, Body), Option<u16>> {
    let world = scene.world.clone();
    world.pause(300).await;
    if scene.is_provider_down.get() || world.chance(world.fault_rates.provider / 2) {
        let status = world.pick(&[None, Some(429), Some(500), Some(503)]);
        world.note(if status.is_some() { "request refused" } else { "request never received" });
        return Err(status);
    } else if is_junk {
        world.note("attachment rejected");
        return Err(Some(400));
    }

    let frames = script(&world, input, is_chat);
    let pieces: Vec<_> = frames.iter().map(|frame| (frame.text.clone(), frame.output)).collect();
    let ((writer, body), pace) = (pipe(), world.pick(&[20, 400, 2500]));
    line.outcome.borrow_mut().billed = input;
    scene.world.clock.spawn(OUTSIDE, async move {
        for (text, output) in pieces {
            world.pause(pace).await;
            // The model stops writing, and the provider stops charging, once Baton has hung up.
            if !writer.write(text.as_bytes()) {
                return;
            }
            line.outcome.borrow_mut().billed += output;
        }
        writer.close();
    });
    Ok((frames.into(), body))
}

/// Writes a whole reply, or one that fails or is cut off. A Chat stream may have running usage.
fn script(world: &World, input: u64, is_chat: bool) -> Vec<Frame> {
    let frame = |event: Value, output, figures| Frame { text: format!("data: {event}\n\n"), output, figures };
    let usage = |output: u64| json!({ "input_tokens": input, "output_tokens": output });
    let has_running_usage = is_chat && world.below(2) == 0;
    let is_faulty = world.chance(world.fault_rates.provider);
    let (id, piece) = (format!("resp_{}", world.clock.next_serial()), world.pick(&[5, OUTPUT_CAP / 4, OUTPUT_CAP / 4]));

    let mut frames = Vec::new();
    if !is_chat {
        frames.push(frame(json!({ "type": "response.created", "response": { "id": id } }), 0, None));
    }
    let pieces = if is_faulty { world.below(4) } else { 4 };
    for written in (1..=pieces).map(|count| count * piece) {
        let text = WORD.repeat(piece as usize);
        let mut event = match is_chat {
            true => json!({ "id": id, "choices": [{ "delta": { "content": text } }] }),
            false => json!({ "type": "response.output_text.delta", "output_index": 0, "delta": text }),
        };
        if has_running_usage {
            event["usage"] = usage(written);
        }
        frames.push(frame(event, piece, has_running_usage.then_some(input + written)));
    }

    let (output, error) = (pieces * piece, json!({ "code": "server_error", "message": "no" }));
    if is_faulty {
        let has_figures = world.below(2) == 0;
        if world.below(3) == 0 {
            world.note(if has_running_usage && pieces > 0 { "cut with running usage" } else { "cut" });
            return frames;
        }
        world.note(if has_figures { "failed with figures" } else { "failed without figures" });
        let failure =
            json!({ "id": id, "status": "failed", "error": error, "usage": has_figures.then(|| usage(output)) });
        let event = if is_chat { failure } else { json!({ "type": "response.failed", "response": failure }) };
        frames.push(frame(event, 0, has_figures.then_some(input + output)));
        return frames;
    }

    let calls_tool = world.fault(300, "tool step");
    let call = json!({ "type": "function_call", "call_id": id, "name": "current_time", "arguments": "{}" });
    if is_chat {
        let delta = json!({ "tool_calls": calls_tool.then(|| [json!({ "id": id, "function": call })]) });
        let event = json!({ "choices": [{ "delta": delta, "finish_reason": "stop" }], "usage": usage(output) });
        frames.push(frame(event, 0, Some(input + output)));
        frames.push(Frame { text: "data: [DONE]\n\n".to_owned(), output: 0, figures: None });
    } else {
        let content = json!([{ "type": "output_text", "text": WORD.repeat(output as usize) }]);
        let mut items = vec![json!({ "type": "message", "id": "msg", "role": "assistant", "content": content })];
        items.extend(calls_tool.then_some(call));
        let response = json!({ "id": id, "status": "completed", "output": items, "usage": usage(output) });
        frames.push(frame(json!({ "type": "response.completed", "response": response }), 0, Some(input + output)));
    }
    frames
}
