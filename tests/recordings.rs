//! Every recorded stream gives the text, calls, usage and status that the recording itself holds, however its bytes
//! are split. The expected values are read from the recordings here, without Baton's decoders.
#![cfg(test)]

use std::path::{Path, PathBuf};

use baton_protocol::error::Code;
use baton_provider::api::Api;
use baton_provider::decode::Decoder;
use baton_provider::fault::{Cause, Fault};
use baton_provider::model_api::Heard;
use baton_provider::reply::{Change, Channel};
use serde_json::Value;

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    status: String,
    /// Commentary included.
    text: String,
    /// Name and arguments.
    calls: Vec<(String, String)>,
    usage: Option<(u64, u64)>,
}

fn recordings(wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    fn walk(folder: &Path) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        entries.flat_map(|path| if path.is_dir() { walk(&path) } else { vec![path] }).collect()
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/recordings");
    if !folder.exists() {
        assert!(std::env::var_os("CI").is_none(), "../shared/recordings is missing");
        // Straight to the terminal, past the test runner's capture.
        std::io::Write::write_all(&mut std::io::stderr(), b"SKIPPED: ../shared/recordings is missing\n").unwrap();
        return Vec::new();
    }
    let found: Vec<_> = walk(&folder)
        .into_iter()
        .filter(|path| wanted(path.strip_prefix(&folder).unwrap().to_str().unwrap()))
        .collect();
    assert!(!found.is_empty());
    found
}

/// A `.chunks.txt` file has no framing, and may hold several responses.
fn streams(path: &Path, api: Api) -> Vec<String> {
    let text = std::fs::read_to_string(path).unwrap();
    if path.extension().unwrap() == "sse" {
        return vec![text];
    }
    let mut streams = Vec::<String>::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if streams.is_empty() || line.contains(r#""type":"response.created""#) {
            streams.push(String::new());
        }
        *streams.last_mut().unwrap() += &format!("data: {line}\n\n");
    }
    streams.into_iter().map(|stream| if api == Api::Chat { stream + "data: [DONE]\n\n" } else { stream }).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn failed() -> Outcome {
    Outcome { status: "failed".into(), ..Outcome::default() }
}

fn in_responses(events: &[Value]) -> Outcome {
    let response = &events.iter().rfind(|event| event["response"].is_object()).unwrap()["response"];
    if response["status"] == "failed" {
        return failed();
    }
    let items = |kinds: &'static [&str]| {
        list(&response["output"]).iter().filter(move |item| kinds.contains(&text(&item["type"])))
    };
    Outcome {
        status: text(&response["status"]).into(),
        text: items(&["message"]).flat_map(|item| list(&item["content"])).map(|part| text(&part["text"])).collect(),
        calls: items(&["function_call", "mcp_approval_request"])
            .map(|it| (text(&it["name"]).into(), text(&it["arguments"]).into()))
            .collect(),
        usage: response["usage"]["input_tokens"].as_u64().zip(response["usage"]["output_tokens"].as_u64()),
    }
}

fn in_chat(chunks: &[Value]) -> Outcome {
    // An error that follows the token limit only says the same again.
    let mut uncut = chunks.iter().take_while(|chunk| chunk["choices"][0]["finish_reason"] != "length");
    if uncut.any(|chunk| chunk["error"].is_object()) {
        return failed();
    }
    let mut outcome = Outcome { status: "completed".into(), ..Outcome::default() };
    for chunk in chunks {
        let (choice, delta) = (&chunk["choices"][0], &chunk["choices"][0]["delta"]);
        outcome.text += text(&delta["content"]);
        outcome.text.extend(list(&delta["content"]).iter().map(|part| text(&part["text"])));
        for function in list(&delta["tool_calls"]).iter().map(|call| &call["function"]) {
            if !text(&function["name"]).is_empty() {
                outcome.calls.push((text(&function["name"]).into(), String::new()));
            }
            outcome.calls.last_mut().unwrap().1 += text(&function["arguments"]);
        }
        if choice["finish_reason"] == "length" {
            outcome.status = "incomplete".into();
        }
        for usage in [&chunk["x_groq"]["usage"], &chunk["usage"]] {
            outcome.usage = usage["prompt_tokens"].as_u64().zip(usage["completion_tokens"].as_u64()).or(outcome.usage);
        }
    }
    outcome
}

/// The text is what was streamed, which is what a user sees.
fn decode(api: Api, stream: &str, mut piece_length: impl FnMut() -> usize) -> Outcome {
    let (mut decoder, mut rest) = (Decoder::new(api), stream.as_bytes());
    let result = loop {
        let Some(piece) = rest.split_off(..piece_length().min(rest.len())).filter(|piece| !piece.is_empty()) else {
            break decoder.close();
        };
        match decoder.feed(piece) {
            Ok(Heard::Finished(reply)) => break Ok(*reply),
            Ok(_) => {}
            Err(fault) => break Err(fault),
        }
    };
    let reply = match result {
        Ok(reply) => reply,
        Err(fault) => {
            assert!(!matches!(fault.code, Code::UpstreamInvalid | Code::UpstreamDisconnected), "{fault:?}");
            return failed();
        }
    };
    let streamed = |channels: &[Channel], slot: Option<usize>| -> String {
        let updates = decoder.assembly.updates.iter().filter(|update| slot.is_none_or(|slot| slot == update.slot));
        let deltas = updates.filter_map(|update| match &update.change {
            Change::Delta(channel, delta) if channels.contains(channel) => Some(delta.as_str()),
            _ => None,
        });
        deltas.collect()
    };
    assert_eq!(streamed(&[Channel::Answer], None), reply.text);
    assert!(reply.calls().all(|(slot, call)| streamed(&[Channel::Arguments], Some(slot)) == call.arguments));
    Outcome {
        status: baton_protocol::json::wire_name(reply.status()),
        text: streamed(&[Channel::Answer, Channel::Commentary], None),
        calls: reply.calls().map(|(_, call)| (call.callee.name().into(), call.arguments.clone())).collect(),
        usage: reply.usage.map(|usage| (usage.input_tokens.0, usage.output_tokens.0)),
    }
}

fn check(api: Api, expected: fn(&[Value]) -> Outcome) {
    let is_stream = |path: &str| path.ends_with(".sse") || path.ends_with(".chunks.txt");
    for path in recordings(|path| is_stream(path) && path.contains("/responses/") == (api == Api::Responses)) {
        for stream in streams(&path, api) {
            let events: Vec<Value> =
                stream.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok()).collect();
            let expected = expected(&events);
            for (seed, longest) in [1, 2, 7, 100, 5000, usize::MAX].into_iter().enumerate() {
                let mut random = fastrand::Rng::with_seed(seed as u64);
                assert_eq!(
                    decode(api, &stream, || random.usize(1..=longest)),
                    expected,
                    "{path:?} in pieces up to {longest}"
                );
            }
            assert_eq!(decode(api, &stream.replace('\n', "\r\n"), || 33), expected, "{path:?} with CRLF");
        }
    }
}

#[test]
fn responses_recordings() {
    check(Api::Responses, in_responses);
}

#[test]
fn chat_recordings() {
    check(Api::Chat, in_chat);
}

#[test]
fn recorded_errors_get_the_right_remedy() {
    for path in recordings(|path| [".400.json", ".404.json", ".429.json"].iter().any(|end| path.ends_with(end))) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let status = name.rsplit('.').nth(1).unwrap().parse().unwrap();
        let expected = match name {
            _ if name.contains("modified_history") || name.contains("interleaved") => Cause::Item,
            _ if name.contains("tool_use_failed") || status == 429 => Cause::Transient,
            _ => Cause::Provider,
        };
        let fault = Fault::from_json(&serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap(), Some(status));
        assert_eq!(fault.cause, expected, "{name}: {fault:?}");
    }
}
