//! Names the cause of an error from its status, its codes and its words. This is only a shortcut: what it does not
//! know is `Unexplained`, and the engine then finds the cause by trying.

use baton_protocol::error::Code;
use baton_protocol::time::{Duration, MINUTE};

use super::cause::Cause;

/// OpenAI gives this code when the request comes from a country that it does not serve.
pub const WRONG_REGION: &str = "unsupported_country_region_territory";

/// These are the parts of an error that say what it is. The texts are in lower case.
pub struct Signs<'a> {
    pub status: Option<u64>,
    pub codes: &'a str,
    pub param: &'a str,
    pub message: &'a str,
    pub wait: Option<Duration>,
}

pub fn classify(Signs { status, codes, param, message, wait }: Signs) -> (Cause, Code) {
    let coded = |parts: &[&str]| parts.iter().any(|part| codes.contains(part));
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| has_phrase(message, phrase));
    // A role is the agent's doing, and no change to a message would help.
    let names_item = (param.starts_with("input") || param.starts_with("messages")) && !param.ends_with(".role");
    let may_be_of_input = param.is_empty() || param == "url" || names_item;
    // Some servers report an overflow as a fault of the limit on the answer, for which the input leaves no room.
    let may_be_of_length = param == "prompt" || (param.starts_with("max_") && param.ends_with("tokens"));
    let is_soon_over = wait.is_some_and(|wait| wait <= MINUTE) && !matches!(status, Some(402 | 500..));
    let is_bad_request = matches!(status, None | Some(400 | 415 | 422));

    match status {
        _ if coded(&["misalignment"]) => (Cause::Halt, Code::PolicyViolation),
        _ if (coded(QUOTA_CODES) && !is_soon_over) || status == Some(402) || says(QUOTA) => {
            (Cause::Provider, Code::QuotaExceeded)
        }
        // "Request too large" comes as a rate limit, but no wait makes it fit.
        _ if coded(OVERFLOW_CODES) || says(&["request too large"]) => (Cause::Overflow, Code::ContextOverflow),
        _ if coded(&["invalid_prompt"]) && says(OVERFLOW) => (Cause::Overflow, Code::ContextOverflow),
        Some(403 | 500..) if says(OVERFLOW) => (Cause::Overflow, Code::ContextOverflow),
        // A 403 under some other policy is about the account, and not about what was said.
        _ if coded(POLICY_CODES) || (coded(&["_policy"]) && status != Some(403)) => {
            (Cause::Policy, Code::PolicyViolation)
        }
        _ if coded(&[WRONG_REGION]) => (Cause::Provider, Code::UpstreamRejected),
        _ if status != Some(401) && (is_soon_over || (status < Some(500) && says(RATE))) => {
            (Cause::Transient, Code::UpstreamRateLimited)
        }
        _ if matches!(status, Some(401 | 403)) || coded(&["api_key", "authentication"]) || says(KEY) => {
            (Cause::Provider, Code::UpstreamAuth)
        }
        _ if status == Some(429) || coded(&["rate_limit", "slow_down"]) => {
            (Cause::Transient, Code::UpstreamRateLimited)
        }
        Some(408 | 409 | 500..) => (Cause::Transient, Code::UpstreamError),
        _ if coded(&["tool_use_failed"]) => (Cause::Transient, Code::UpstreamError),
        _ if coded(&["model_not_found"]) => (Cause::Provider, Code::UpstreamRejected),
        _ if coded(&["previous_response"]) || param == "previous_response_id" || says(CHAIN) => {
            (Cause::Chain, Code::UpstreamRejected)
        }
        _ if coded(&["encrypted_content", "container"]) || says(ITEM) => (Cause::Item, Code::UpstreamRejected),
        _ if status == Some(413) || says(OVERFLOW) => (Cause::Overflow, Code::ContextOverflow),
        _ if !is_bad_request => (Cause::Provider, Code::UpstreamRejected),
        _ if may_be_of_input && (coded(&["image", "_file", "base64"]) || (!param.is_empty() && says(ATTACHMENT))) => {
            (Cause::Attachment, Code::InputRejected)
        }
        // Words alone are enough to try without old attachments, but not to blame the user's message.
        _ if param.is_empty() && says(ATTACHMENT) => (Cause::Attachment, Code::UpstreamRejected),
        None if !coded(&["invalid_"]) => (Cause::Transient, Code::UpstreamError),
        _ if may_be_of_length && !says(SETTING) => (Cause::Unexplained, Code::UpstreamRejected),
        _ if !may_be_of_input || (param.is_empty() && says(SETTING)) => (Cause::Provider, Code::UpstreamRejected),
        _ if param.is_empty() => (Cause::Unexplained, Code::UpstreamRejected),
        _ => (Cause::Input, Code::InputRejected),
    }
}

/// A phrase does not count where it is part of a name, as "image" is of the model "qwen-image".
fn has_phrase(message: &str, phrase: &str) -> bool {
    message.match_indices(phrase).any(|(at, _)| {
        let before = message.get(..at).and_then(|text| text.chars().next_back());
        let after = message.get(at + phrase.len()..).and_then(|text| text.chars().next());
        !before.is_some_and(|letter| letter.is_alphanumeric() || letter == '-') && after != Some('-')
    })
}

const QUOTA_CODES: &[&str] = &["quota", "credit_balance", "spend_limit", "usage_limit", "billing"];
const OVERFLOW_CODES: &[&str] = &["context_length", "context_size", "string_above_max_length"];
const POLICY_CODES: &[&str] = &["content_policy", "content_filter", "invalid_prompt", "moderation", "data_inspection"];

// Many of these errors have no code, so their words are all there is to go by.
const QUOTA: &[&str] = &["credit balance", "insufficient balance", "insufficient credit"];
const RATE: &[&str] = &["rate limit", "too many requests"];
const KEY: &[&str] = &["api key not valid", "incorrect api key", "invalid api key"];
const CHAIN: &[&str] = &["previous_response_id", "previous response", "response with id"];
const ITEM: &[&str] = &[
    "no tool output found",
    "no tool call found",
    "duplicate item",
    "without its required",
    "item with id",
    "encrypted content",
    "container",
    "approval request",
    "thought_signature",
];
const OVERFLOW: &[&str] = &[
    "context length",
    "context window",
    "context size",
    "prompt is too long",
    "input is too long",
    "too many tokens",
    "maximum prompt length",
    "input token count",
];
const ATTACHMENT: &[&str] = &["image", "download", "pdf", "file type", "file data", "uploaded file"];
const SETTING: &[&str] = &["unsupported parameter", "unknown parameter", "unrecognized request argument"];
