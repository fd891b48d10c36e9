//! No input panics. Each parser gets valid samples, damaged at random from a fixed seed: as bytes, and as JSON.
#![cfg(test)]

use baton::command::Command;
use baton::config::endpoint::{self, Kind};
use baton::config::{Bindings, Config};
use baton::files::Base64;
use baton::instructions;
use baton::tools::builtin::BUILTINS;
use baton::tools::{CallContext, pick, request};
use baton::trials::cases;
use baton_protocol::ai_sdk::request::ChatRequest;
use baton_protocol::identity::{Caller, Identity};
use baton_protocol::ids::{CallId, ConversationId, EventId};
use baton_protocol::requests::{self, AnswersRequest, TurnRequest};
use baton_protocol::time::Instant;
use baton_provider::api::Api;
use baton_provider::decode::Decoder;
use baton_provider::fault::Fault;
use fastrand::Rng;
use serde_json::{Value, json};

const ROUNDS: u64 = 3000;
const PIECES: &[&str] = &[
    "",
    " ",
    "{",
    "}",
    "[",
    "]",
    "\"",
    "\\",
    "/",
    "..",
    "%2e",
    "%",
    "?",
    "#",
    "&",
    "=",
    "@",
    ":",
    ";",
    ",",
    "\r\n",
    "\n\n",
    "\0",
    "é",
    "😀",
    "\u{E200}",
    "\u{E201}",
    "{user}",
    "{claims.}",
    "{date}",
    "-",
    "1e999",
    "99999999999999999999",
    "(",
    "^",
    "\\ud800",
];

fn damage_text(random: &mut Rng, text: &str) -> String {
    let mut characters: Vec<String> = text.chars().map(String::from).collect();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=characters.len());
        let end = characters.len().min(at + random.usize(..6));
        characters.splice(at..end, [random.choice(PIECES).unwrap().repeat(random.choice([1, 1, 1, 3, 200]).unwrap())]);
    }
    characters.concat()
}

fn damage(random: &mut Rng, value: &mut Value) {
    let goes_deeper = random.u8(..12) > 0;
    match value {
        Value::Object(fields) if goes_deeper && !fields.is_empty() => {
            let key = fields.keys().nth(random.usize(..fields.len())).unwrap().clone();
            match random.u8(..10) {
                0 => drop(fields.remove(&key)),
                1 => drop(fields.insert(damage_text(random, &key), fields[&key].clone())),
                _ => damage(random, &mut fields[&key]),
            }
        }
        Value::Array(items) if goes_deeper && !items.is_empty() => {
            let [at, other] = [(); 2].map(|()| random.usize(..items.len()));
            match random.u8(..8) {
                0 => drop(items.remove(at)),
                1 => items.insert(at, items[other].clone()),
                _ => damage(random, &mut items[at]),
            }
        }
        Value::String(text) if random.u8(..4) > 0 => *text = damage_text(random, text),
        _ => {
            let deep = (0..120).fold(json!(0), |inner, _| json!([inner]));
            let others = [
                json!(null),
                json!(true),
                json!(-1),
                json!(0),
                json!(u64::MAX),
                json!(1e300),
                json!(""),
                json!([]),
                json!({}),
                deep,
            ];
            *value = random.choice(others).unwrap();
        }
    }
}

fn each_value(sample: Value, mut parse: impl FnMut(&mut Rng, Value)) {
    for seed in 0..ROUNDS {
        let (mut random, mut value) = (Rng::with_seed(seed), sample.clone());
        (0..random.usize(1..4)).for_each(|_| damage(&mut random, &mut value));
        parse(&mut random, value);
    }
}

/// `parse` says whether it took the input. Some must be taken and some refused, or the damage proves little.
fn each_text(sample: Value, render: fn(&Value) -> String, parse: impl Fn(&str) -> bool) {
    assert!(parse(&render(&sample)));
    let mut taken = 0;
    each_value(sample, |random, value| {
        let text = render(&value);
        taken += u64::from(parse(&if random.u8(..3) == 0 { damage_text(random, &text) } else { text }));
    });
    assert!((1..ROUNDS).contains(&taken), "{taken} were taken");
}

fn as_events(events: &Value) -> String {
    events.as_array().into_iter().flatten().map(|event| format!("data: {event}\n\n")).collect()
}

fn decodes(api: Api) -> impl Fn(&str) -> bool {
    move |stream| {
        let mut decoder = Decoder::new(api);
        let finished = stream.as_bytes().chunks(61).find_map(|piece| match decoder.feed(piece) {
            Ok(baton_provider::model_api::Heard::Finished(_)) => Some(true),
            heard => heard.err().map(|_| false),
        });
        finished.unwrap_or_else(|| decoder.close().is_ok())
    }
}

fn variables() -> Value {
    let parameters = json!({ "type": "object", "properties": { "id": { "type": "string", "pattern": "^.*$" }, "q": { "type": "string" } } });
    let schema = json!({
        "type": "object", "additionalProperties": false, "required": ["a"],
        "properties": { "a": { "anyOf": [{ "type": "array", "items": { "$ref": "#" } }, { "type": "null" }] } },
    });
    json!({
        "AUTH_SECRET": "0123456789abcdef0123456789abcdef",
        "KEY": "key",
        "ALLOWED_ORIGINS": ["https://shop.example"],
        "PROVIDER_OPENAI": { "base_url": "http://127.0.0.1/v1", "key": "KEY", "headers": { "x-a": { "secret": "KEY" } }, "query": { "v": 1 } },
        "TOOL_ORDER": {
            "parameters": parameters,
            "pick": ["a.b"],
            "http": {
                "url": "http://127.0.0.1:1/shop/{id}/lines?owner={user}",
                "headers": { "x-query": "{q}" },
                "body": { "team": "{claims.team}", "list": ["{q}"] },
            },
        },
        "TOOL_SEARCH": { "hosted": { "type": "mcp", "authorization": { "secret": "KEY" } } },
        "AGENT_A": {
            "model": "m", "instructions": "Today is {date}", "tools": { "order": "ask", "search": "allow" }, "output_schema": schema,
            "timezone": "Europe/Paris", "wait_hours": 1, "params": { "reasoning": { "effort": "low" } }, "fallback": [{ "model": "n" }],
        },
    })
}

fn load(variables: &Value) -> Config {
    let resources = ["CONVERSATIONS", "LEDGERS", "POINTERS"].map(String::from).into();
    Config::load(&Bindings { values: variables.as_object().cloned().unwrap_or_default(), resources })
}

fn context() -> CallContext {
    let caller = Caller { identity: Identity::new("", "user"), claims: json!({ "team": "red" }) };
    CallContext {
        caller,
        conversation_id: ConversationId::new("chat"),
        call_id: CallId::new("call"),
        timezone: None,
        now: Instant(1_800_000_000_000),
    }
}

#[test]
fn responses_streams() {
    let content = json!([{ "type": "output_text", "text": "héllo", "annotations": [{ "type": "url_citation", "url": "https://a.example" }] }]);
    let items = [
        json!({ "type": "reasoning", "id": "r", "summary": [{ "text": "hm" }] }),
        json!({ "type": "message", "id": "m", "phase": "commentary", "content": content }),
        json!({ "type": "function_call", "id": "f", "call_id": "c", "name": "n", "arguments": "{}" }),
        json!({ "type": "code_interpreter_call", "id": "i", "code": "1", "outputs": [{ "url": "data:image/png;base64,AA==" }] }),
        json!({ "type": "image_generation_call", "id": "g", "result": "AA==" }),
        json!({ "type": "mcp_call", "id": "p", "name": "n", "arguments": "{}", "error": { "message": "no" } }),
    ];
    let deltas = [
        "reasoning_summary_text",
        "output_text",
        "function_call_arguments",
        "code_interpreter_call_code",
        "refusal",
        "mcp_call_arguments",
    ];
    let events = items.iter().zip(deltas).enumerate().flat_map(|(index, (item, delta))| {
        [
            json!({ "type": "response.output_item.added", "output_index": index, "item": item }),
            json!({ "type": format!("response.{delta}.delta"), "output_index": index, "summary_index": 0, "delta": "hé" }),
            json!({ "type": "response.output_item.done", "output_index": index, "item": item }),
        ]
    });
    let response =
        json!({ "id": "resp", "store": true, "output": items, "usage": { "input_tokens": 1, "output_tokens": 2 } });
    let events = events.chain([json!({ "type": "response.completed", "response": response })]).collect();
    each_text(events, as_events, decodes(Api::Responses));
}

#[test]
fn chat_streams() {
    let deltas = [
        json!({ "reasoning_content": "hm", "reasoning_details": [{ "type": "reasoning.text", "text": "hm", "index": 0 }] }),
        json!({ "content": [{ "thinking": [{ "text": "hm" }] }, { "text": "hé" }] }),
        json!({ "content": "llo", "annotations": [{ "url_citation": { "url": "https://a.example" } }] }),
        json!({ "tool_calls": [{ "index": 0, "id": "c", "function": { "name": "n", "arguments": "{\"é" } }] }),
        json!({ "tool_calls": [{ "index": 0, "function": { "arguments": "\":1}" } }] }),
    ];
    let last =
        json!({ "choices": [{ "finish_reason": "stop" }], "usage": { "prompt_tokens": 1, "completion_tokens": 2 } });
    let chunks =
        deltas.iter().map(|delta| json!({ "id": "x", "choices": [{ "delta": delta }] })).chain([last]).collect();
    each_text(chunks, as_events, decodes(Api::Chat));
}

#[test]
fn provider_errors_keep_their_words_from_browsers_and_logs() {
    let error =
        json!({ "error": { "type": "invalid_request_error", "code": "bad", "param": "input", "message": "MARKER é" } });
    each_value(error, |random, body| {
        let fault = Fault::from_json(&body, random.bool().then(|| random.u16(..)));
        assert!(!format!("{:?} {:?}", fault.for_browser(), fault.provider_code).contains("MARKER"));
    });
}

#[test]
fn configuration() {
    each_text(variables(), Value::to_string, |text| {
        let config = load(&serde_json::from_str(text).unwrap_or_default());
        config
            .agents
            .values()
            .flat_map(|agent| &agent.schema)
            .for_each(|schema| drop(schema.read(r#"{"a":[{"a":null}]}"#)));
        config.report().problems.is_empty()
    });
}

#[test]
fn request_bodies() {
    let parts = json!([{ "type": "text", "text": "hé" }, { "type": "image", "url": "data:image/png;base64,AA==" }]);
    let turn = json!({ "input": parts, "agent": "a", "after": null, "parent": "turn_1_a", "context": { "a": 1 }, "timezone": "UTC" });
    each_text(turn, Value::to_string, |text| TurnRequest::parse(text.as_bytes()).is_ok());
    let answers =
        json!({ "answers": [{ "call_id": "c", "approved": true, "reason": "é" }, { "call_id": "d", "output": [1] }] });
    each_text(answers, Value::to_string, |text| requests::parse::<AnswersRequest>(text.as_bytes()).is_ok());

    let file =
        json!({ "type": "file", "mediaType": "image/png", "url": "https://a.example/v1/conversations/chat/files/f" });
    let tool =
        json!({ "type": "tool-a", "toolCallId": "c", "state": "approval-responded", "approval": { "approved": true } });
    for role in ["user", "assistant"] {
        let messages = json!([{ "id": "turn_1_é", "role": "assistant", "parts": [] }, { "id": "m", "role": role, "parts": [file, tool] }]);
        each_text(json!({ "id": "chat", "messages": messages }), Value::to_string, |text| {
            ChatRequest::parse(text.as_bytes()).and_then(|chat| chat.intent("a")).is_ok()
        });
    }
}

#[test]
fn small_texts() {
    let plain = baton_protocol::json::plain;
    each_text(json!("12-345"), plain, |text| {
        let mut headers = http::HeaderMap::new();
        baton::platform::http::set_header(&mut headers, "baton-command-token", text);
        EventId::parse(text).is_some() || Command::from_headers(&headers).is_ok()
    });
    each_text(json!("aGVsbG8gdGhlcmU="), plain, |text| Base64::check(text.into()).is_some());
    each_text(json!("Hi {user} of {claims.team}, {date}"), plain, |text| {
        instructions::fill(text, &context().caller, Some(text), Instant(0)).contains("user of red")
    });
    each_text(json!([{ "a": { "b": [1, "é"], "c": 2 } }]), Value::to_string, |text| {
        pick::pick(text, &["a.b".into(), text.into()], 100).is_some()
    });
    let case = json!({ "name": "é", "turns": ["a", "b"], "tool_outputs": { "a": [1] } });
    each_text(case, |case| format!("{case}\n\n{case}"), |text| cases::parse(text.as_bytes()).is_ok());
    for builtin in BUILTINS {
        let arguments = json!({ "expression": "max(1, -2.5e1) ^ (3 % 2) / pi", "timezone": "Asia/Tokyo" });
        each_text(arguments, Value::to_string, |text| {
            (builtin.run)(&baton_protocol::json::foreign_or_string(text), &context()).is_ok()
        });
    }
}

#[test]
fn arguments_cannot_change_a_tools_host_path_or_headers() {
    let tool = &variables()["TOOL_ORDER"];
    let fields = serde_json::from_value(tool["http"].clone()).unwrap();
    let endpoint = &endpoint::load(fields, Kind::Http, &tool["parameters"], &Bindings::default()).unwrap();
    let mut sent = 0;
    each_value(json!({ "id": "..a", "q": "b", "teams": "blue", "owners": "other" }), |_, arguments| {
        let Ok(request) = request::build(endpoint, &arguments, &context()) else { return };
        let url = url::Url::parse(&request.url).unwrap();
        let segments: Vec<_> = url.path_segments().unwrap().collect();
        assert_eq!((url.authority(), url.query(), url.fragment()), ("127.0.0.1:1", Some("owner=user"), None));
        assert!(matches!(segments[..], ["shop", id, "lines"] if !id.is_empty()), "{url}");
        assert!(
            request.headers.iter().all(|(_, value)| value.as_bytes().iter().all(|byte| (b' '..=b'~').contains(byte)))
        );
        let has_query = arguments.get("q").is_some_and(|q| !q.is_null());
        assert_eq!(request.headers.contains_key("x-query"), has_query);
        let baton::platform::http::Payload::Bytes(body) = request.body else { panic!() };
        assert_eq!(serde_json::from_slice::<Value>(&body).unwrap()["team"], "red");
        sent += 1;
    });
    assert!(sent > ROUNDS / 2);
    for fixed in ["team", "owner"] {
        assert!(request::build(endpoint, &json!({ "id": "a", fixed: "other" }), &context()).is_err());
    }
}
