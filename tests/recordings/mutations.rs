//! A call runs once however a server words it. Each case drops, repeats and reorders the optional parts of a real
//! recording, and must give the recording's calls exactly.

use baton_provider::api::Api;
use baton_provider::decode::Decoder;
use baton_provider::fault::Fault;
use baton_provider::model_api::Heard;
use baton_provider::reply::{Change, Reply};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{events_of, in_chat, in_responses, list, stream_paths, streams, text};

const CASES: u64 = 150;

type Calls = Vec<(String, String)>;

/// Gives the reply, and how many calls the user was shown.
fn decode(api: Api, events: &[Value]) -> Result<(Reply, usize), Fault> {
    let mut decoder = Decoder::new(api);
    for event in events.iter().map(Value::to_string).chain(["[DONE]".to_owned()]) {
        if let Heard::Finished(reply) = decoder.event(&event)? {
            let shown = decoder.assembly.updates.iter().filter(|it| matches!(it.change, Change::CallStarted(_)));
            return Ok((*reply, shown.count()));
        }
    }
    panic!("[DONE] ends every stream")
}

fn assert_gives(api: Api, events: &[Value], expected: &Calls, case: &str) {
    let stream = || events.iter().map(|event| format!("{event}\n")).collect::<String>();
    let (reply, shown) = decode(api, events).unwrap_or_else(|fault| panic!("{case}: {fault:?}\n{}", stream()));
    let mut calls: Calls = reply.calls().map(|(_, call)| (call.callee.name().into(), call.arguments.clone())).collect();
    let mut expected = expected.clone();
    calls.sort();
    expected.sort();
    assert_eq!((&calls, shown), (&expected, expected.len()), "{case}\n{}", stream());
}

fn with_calls(api: Api) -> Vec<Vec<Value>> {
    let mut all: Vec<_> = stream_paths(api).iter().flat_map(|path| streams(path, api)).collect();
    if api == Api::Responses {
        all.push(include_str!("llama-parallel-calls.sse").to_owned());
    }
    let outcome = if api == Api::Responses { in_responses } else { in_chat };
    let has_calls = |events: &Vec<Value>| outcome(events).status == "completed" && !outcome(events).calls.is_empty();
    all.iter().map(|stream| events_of(stream)).filter(has_calls).collect()
}

/// A script is a Responses stream taken apart: each call's own events, and then the terminal event.
#[derive(Clone)]
struct Script {
    calls: Vec<Vec<Value>>,
    end: Value,
}

impl Script {
    fn of(events: &[Value]) -> Self {
        let mut calls: Vec<Vec<Value>> = Vec::new();
        for event in events.iter().filter(|it| it["item"]["type"] == "function_call" || is(it, "function_call_arg")) {
            let same_id = |call: &&mut Vec<Value>| call[0]["item"]["call_id"] == event["item"]["call_id"];
            match calls.iter_mut().find(same_id) {
                Some(call) => call.push(event.clone()),
                None if event["item"].is_object() => calls.push(vec![event.clone()]),
                None => calls.last_mut().unwrap().push(event.clone()),
            }
        }
        let mut end = events.iter().rfind(|event| event["response"].is_object()).unwrap().clone();
        end["response"]["output"].as_array_mut().unwrap().retain(|item| item["type"] == "function_call");
        Self { calls, end }
    }

    fn listed(&mut self) -> &mut Vec<Value> {
        self.end["response"]["output"].as_array_mut().unwrap()
    }

    /// Adds a call that is like the first in all but its ids.
    fn add_twin(&mut self) {
        let mut twin = self.calls[0].clone();
        for event in &mut twin {
            rename(event, "_twin");
            rename(&mut event["item"], "_twin");
            if event["output_index"].is_number() {
                event["output_index"] = 99.into();
            }
        }
        self.calls.push(twin);
        let mut listed = self.listed()[0].clone();
        rename(&mut listed, "_twin");
        self.listed().push(listed);
    }

    fn events(&self) -> Vec<Value> {
        self.calls.iter().flatten().chain([&self.end]).cloned().collect()
    }
}

fn is(event: &Value, kind: &str) -> bool {
    text(&event["type"]).contains(kind)
}

fn rename(object: &mut Value, suffix: &str) {
    for key in ["id", "call_id", "item_id"] {
        if let Some(Value::String(id)) = object.get_mut(key) {
            id.push_str(suffix);
        }
    }
}

fn remove(object: &mut Value, key: &str) {
    object.as_object_mut().map(|fields| fields.remove(key));
}

fn mutate_responses(mut script: Script, random: &mut Rng) -> Vec<Value> {
    // The calls' final forms must be somewhere, so the closing events and the final list are not both dropped.
    match random.u8(..5) {
        0 => script.listed().clear(),
        1 => script.calls.iter_mut().for_each(|call| call.retain(|event| !is(event, "output_item.done"))),
        2 => script.listed().iter_mut().for_each(|item| rename(item, "_new")),
        3 => {
            let again = script.listed().clone();
            script.listed().extend(again);
        }
        _ => {}
    }
    for call in &mut script.calls {
        let has_closing = call.iter().any(|event| is(event, "output_item.done"));
        match random.u8(..6) {
            0 => call.retain(|event| !is(event, "function_call_arg")),
            1 if has_closing => call.retain(|event| is(event, "output_item.done")),
            2 => call.extend(call.clone()),
            3 => *call = call.iter().flat_map(|it| vec![it.clone(); 1 + usize::from(it["item"].is_object())]).collect(),
            _ => {}
        }
    }

    let mut events = script.events();
    let end = events.pop().unwrap();
    if random.bool() {
        let (mut closings, others): (Vec<_>, Vec<_>) = events.into_iter().partition(|it| is(it, "output_item.done"));
        random.shuffle(&mut closings);
        events = [others, closings].concat();
    }
    if random.bool() {
        events = [&events[..random.usize(..=events.len())], &events].concat();
    }
    events.push(end);
    for key in ["output_index", "sequence_number", "item_id", "id"].into_iter().filter(|_| random.bool()) {
        for event in &mut events {
            remove(event, key);
            event.get_mut("item").into_iter().for_each(|item| remove(item, key));
        }
    }
    events
}

#[test]
fn each_responses_call_is_given_once() {
    for (number, recorded) in with_calls(Api::Responses).iter().enumerate() {
        for seed in 0..CASES {
            let (mut script, mut random) = (Script::of(recorded), Rng::with_seed(seed));
            if !script.calls.is_empty() && random.bool() {
                script.add_twin();
            }
            let expected = in_responses(&script.events()).calls;
            if !script.calls.is_empty() {
                let events = mutate_responses(script, &mut random);
                assert_gives(Api::Responses, &events, &expected, &format!("recording {number}, seed {seed}"));
            }
        }
    }
}

#[test]
fn a_final_list_that_contradicts_the_stream_runs_nothing() {
    let contradictions: [fn(&mut Script); 4] = [
        |script| script.listed()[0]["arguments"] = r#"{"other":1}"#.into(),
        |script| script.listed()[0]["name"] = "another_tool".into(),
        |script| {
            script.add_twin();
            script.calls.pop();
        },
        |script| {
            script.add_twin();
            script.listed().pop();
        },
    ];
    for contradict in contradictions {
        let mut script = Script::of(&events_of(include_str!("llama-parallel-calls.sse")));
        contradict(&mut script);
        assert!(decode(Api::Responses, &script.events()).is_err());
    }
}

fn chunk_with(call: Value) -> Value {
    json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })
}

#[test]
fn each_chat_call_is_given_once() {
    for (number, recorded) in with_calls(Api::Chat).iter().enumerate() {
        let fragments = |chunk: &Value| list(&chunk["choices"][0]["delta"]["tool_calls"]).to_vec();
        let recorded_fragments: Vec<_> = recorded.iter().flat_map(fragments).collect();
        let openings: Vec<_> =
            recorded_fragments.iter().filter(|it| !text(&it["function"]["name"]).is_empty()).collect();
        for seed in 0..CASES {
            let mut random = Rng::with_seed(seed);
            let mut expected = in_chat(recorded).calls;
            let whole = |place: usize| {
                let mut call = openings[place].clone();
                call["function"]["arguments"] = expected[place].1.as_str().into();
                call
            };
            let mut calls = recorded_fragments.clone();
            match random.u8(..4) {
                0 => calls.extend(calls.clone()),
                1 => calls.extend((0..openings.len()).rev().map(whole)),
                2 => {
                    let mut moved = whole(0);
                    moved["index"] = 50.into();
                    calls.push(moved);
                }
                _ => {}
            }
            if random.bool() {
                let mut twin = whole(0);
                rename(&mut twin, "_twin");
                twin["index"] = 99.into();
                calls.push(twin);
                expected.push(expected[0].clone());
            }
            match random.u8(..3) {
                0 => calls.iter_mut().for_each(|call| remove(call, "index")),
                1 => calls.iter_mut().for_each(|call| call["index"] = 0.into()),
                _ => {}
            }
            let mut events: Vec<_> = calls.into_iter().map(chunk_with).collect();
            events.push(json!({ "choices": [{ "finish_reason": "tool_calls" }] }));
            assert_gives(Api::Chat, &events, &expected, &format!("recording {number}, seed {seed}"));
        }
    }
}
