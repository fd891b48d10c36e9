//! Errors and calls as servers other than OpenAI's word them. None of these was recorded live.
#![cfg(test)]

use baton_protocol::error::Code;
use baton_provider::api::Api;
use baton_provider::decode::Decoder;
use baton_provider::dialect::{self, Quirk};
use baton_provider::fault::{Cause, Fault};
use baton_provider::model_api::Heard;
use baton_provider::reply::Reply;
use serde_json::{Value, json};

fn fault(status: Option<u16>, error: Value) -> Fault {
    Fault::from_json(&json!({ "error": error }), status)
}

#[test]
fn an_overflow_is_known_under_any_status() {
    for (status, message) in
        [(Some(500), "Context size has been exceeded."), (None, "Input is too long for the model.")]
    {
        assert_eq!(fault(status, message.into()).cause, Cause::Overflow, "{message}");
    }
    let of_limit = json!({ "message": "max_tokens must be at least 1, got -312.", "param": "max_tokens" });
    assert_eq!(fault(Some(400), of_limit).cause, Cause::Unexplained);
}

#[test]
fn an_error_that_states_a_short_wait_is_a_rate_limit() {
    for (status, error) in [
        (Some(429), json!({ "message": "Quota exceeded, try again in 3s.", "code": "Throttling.AllocationQuota" })),
        (Some(400), json!("Rate limit reached. Please try again in 3 seconds.")),
        (Some(498), json!("Capacity exceeded. Try again in 3s")),
        (None, json!("Too many tokens, please wait 3 seconds before trying again.")),
        (Some(429), json!("Try again in 3s. Your daily limit resets in 5 hours.")),
        (Some(429), json!({ "message": "Slow down", "retry_after": 3 })),
    ] {
        let Fault { code, retry_after, .. } = fault(status, error.clone());
        assert_eq!((code, retry_after.map(|wait| wait.as_secs())), (Code::UpstreamRateLimited, Some(3)), "{error}");
    }
}

#[test]
fn a_limit_that_is_too_large_is_not_renamed() {
    for message in ["prompt tokens + max_tokens must be <= 4096", "max_completion_tokens is too large"] {
        let suspects = dialect::suspects(&fault(Some(400), message.into()));
        assert!(!suspects.iter().any(|quirk| matches!(quirk, Quirk::NamesOutputLimit(_))), "{message}");
    }
}

#[test]
fn vendors_that_have_no_responses_api_need_no_api_setting() {
    for url in ["https://generativelanguage.googleapis.com/v1beta/openai", "https://api.mistral.ai/v1"] {
        assert_eq!(Api::usual_at(&url.parse().unwrap()), Api::Chat);
    }
}

const TEA: &str = r#"{"key":"tea"}"#;
const JAM: &str = r#"{"key":"jam"}"#;

fn decode(api: Api, events: impl IntoIterator<Item = Value>) -> Result<Reply, Fault> {
    let mut decoder = Decoder::new(api);
    for event in events {
        if let Heard::Finished(reply) = decoder.event(&event.to_string())? {
            return Ok(*reply);
        }
    }
    decoder.close()
}

fn arguments_of(reply: Reply) -> Vec<String> {
    reply.calls().map(|(_, call)| call.arguments.clone()).collect()
}

/// Each fragment is an index, an id, a name and some arguments.
fn chat_calls(fragments: &[(Option<u64>, &str, &str, &str)]) -> Vec<String> {
    let chunks = fragments.iter().map(|(index, id, name, arguments)| {
        let call = json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments } });
        json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })
    });
    arguments_of(decode(Api::Chat, chunks.chain([json!({ "choices": [{ "finish_reason": "STOP" }] })])).unwrap())
}

#[test]
fn a_chat_call_is_one_call_however_its_fragments_are_labelled() {
    let (first, second) = TEA.split_at(7);
    for fragments in [
        &[(Some(0), "a", "f", TEA), (None, "", "f", TEA)][..],
        &[(Some(0), "a", "f", ""), (Some(0), "", "", TEA), (Some(0), "a", "", TEA)],
        &[(Some(0), "a", "f", ""), (Some(0), "b", "", first), (Some(0), "c", "", second)],
        &[(Some(0), "a", "f", ""), (None, "", "", TEA)],
        &[(Some(0), "a", "f", ""), (Some(1), "a", "", first), (Some(2), "a", "", second)],
        &[(Some(0), "a", "f", "{}"), (Some(0), "", "", first), (Some(0), "", "", second)],
        &[(Some(0), "a", "f", TEA), (Some(1), "", "", "")],
    ] {
        assert_eq!(chat_calls(fragments), [TEA], "{fragments:?}");
    }
    let repeated =
        [(Some(0), "a", "f", TEA), (Some(1), "b", "f", JAM), (Some(2), "", "f", TEA), (Some(3), "", "f", JAM)];
    assert_eq!(chat_calls(&repeated), [TEA, JAM]);
}

#[test]
fn a_responses_item_is_one_call_however_it_is_closed() {
    let closing = |call_id: &str, arguments: &str| {
        let item =
            json!({ "type": "function_call", "id": "fc", "call_id": call_id, "name": "f", "arguments": arguments });
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item })
    };
    let mut opening = closing("a", "");
    opening["type"] = "response.output_item.added".into();
    let arguments = json!({ "type": "response.function_call_arguments.done", "output_index": 0, "arguments": TEA });
    for events in
        [[closing("a", TEA), closing("z", TEA)], [closing("a", TEA), closing("", TEA)], [arguments, closing("a", "")]]
    {
        let end = json!({ "type": "response.completed", "response": {} });
        let reply = decode(Api::Responses, [opening.clone()].into_iter().chain(events.clone()).chain([end]));
        assert_eq!(arguments_of(reply.unwrap()), [TEA], "{events:?}");
    }
}

#[test]
fn a_response_that_stops_before_it_says_anything_is_a_fault() {
    for reason in ["insufficient_system_resource", "length"] {
        assert!(decode(Api::Chat, [json!({ "choices": [{ "finish_reason": reason }] })]).is_err(), "{reason}");
    }
}
