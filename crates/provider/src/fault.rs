//! Sorts a provider's failures by what can be done about them.

use baton_protocol::error::{Code, Error};
use baton_protocol::json::{self, string_at};
use baton_protocol::time::{self, Duration, Instant, SECOND};
use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The same request may work in a moment.
    Transient,
    /// This provider will not do it; another might.
    Provider,
    /// It cannot continue from the response id.
    Chain,
    /// It refuses one of the Items that were replayed.
    Item,
    Overflow,
    Attachment,
    Policy,
    /// It refuses the request, and does not say which part.
    Input,
    /// Nothing more may be tried.
    Halt,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub cause: Cause,
    pub code: Code,
    /// This is set if the request was turned away at the door, so that nothing ran and nothing was billed.
    pub http_status: Option<u16>,
    pub provider_code: Option<String>,
    /// This may quote a prompt or a key, so it goes to the operator's trace and never to a log or a browser.
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl Fault {
    pub fn new(cause: Cause, code: Code, message: impl Into<String>) -> Self {
        Self { cause, code, http_status: None, provider_code: None, message: message.into(), retry_after: None }
    }

    pub fn disconnected() -> Self {
        Self::new(
            Cause::Transient,
            Code::UpstreamDisconnected,
            "the connection failed, or closed with no terminal event",
        )
    }

    pub fn timeout(waited: Duration) -> Self {
        Self::new(Cause::Transient, Code::UpstreamTimeout, format!("no progress for {} ms", waited.as_millis()))
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Cause::Provider, Code::UpstreamInvalid, message)
    }

    /// Damage on the way is as likely as a broken server, so this is retried.
    pub fn garbled(message: &str) -> Self {
        Self::new(Cause::Transient, Code::UpstreamInvalid, message)
    }

    pub fn from_reply(reply: &http::Response<Vec<u8>>, now: Instant) -> Self {
        let body = json::foreign_or_string(&String::from_utf8_lossy(reply.body()));
        let error_status = Some(reply.status()).filter(|status| !status.is_success());
        if error_status.is_none() && body.get("error").is_none_or(Value::is_null) {
            return Self::invalid("the reply is not an event stream. Check base_url, and that no gateway buffers it");
        }
        let mut fault = Self::from_json(&body, error_status.map(u16::from));
        fault.retry_after = retry_after(reply.headers(), now);
        fault.cause = match (header(reply.headers(), "x-should-retry"), fault.cause, fault.code) {
            (Some("false"), Cause::Transient, _) => Cause::Provider,
            (Some("true"), Cause::Provider | Cause::Input, Code::UpstreamRejected | Code::InputRejected) => {
                Cause::Transient
            }
            (_, cause, _) => cause,
        };
        fault
    }

    /// Reads an error that is nested under `error`, flat, or a bare string.
    pub fn from_json(body: &Value, http_status: Option<u16>) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let message = error.get("message").or(error.get("detail")).unwrap_or(error);
        let message = json::cut(&json::plain(message), 1000).to_owned();
        let stated = ["/code", "/status_code", "/status"].iter().find_map(|at| error.pointer(at)?.as_u64());
        let status = http_status.map(u64::from).or(stated);
        let code = string_at(error, "/code");
        let kind = string_at(error, "/type");

        let (cause, own_code) = classify(status, [code, kind], string_at(error, "/param"), &message.to_lowercase());
        // It is logged, so it must be a code and not a sentence.
        let is_code = |word: &&str| {
            (1..=64).contains(&word.len()) && word.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
        };
        let provider_code = [code, kind].into_iter().find(is_code).map(str::to_owned);
        Self { http_status, provider_code, ..Self::new(cause, own_code, message) }
    }

    /// Firewalls, crashes and odd 400s can be a refusal of the content. A quota, a key or a stated wait cannot.
    pub fn may_hide_refusal(&self) -> bool {
        self.code != Code::QuotaExceeded && self.http_status != Some(401) && self.retry_after.is_none()
    }

    pub fn for_browser(&self) -> Error {
        self.code.because(match self.code {
            Code::UpstreamDisconnected => "The connection to the model was lost before it finished.",
            Code::UpstreamTimeout => "The model stopped responding.",
            Code::UpstreamRateLimited => "The model is busy. Try again shortly.",
            Code::UpstreamAuth => "The model's provider did not accept this service's credentials.",
            Code::UpstreamRejected => "The model's provider did not accept this agent's model or settings.",
            Code::UpstreamInvalid => "The model's provider sent a reply that could not be used.",
            Code::QuotaExceeded => "This service has used up its quota with the model's provider.",
            Code::InputRejected => "The model could not accept this message. Change it and send it again.",
            Code::PolicyViolation => "The model's provider blocked this under its usage policy.",
            Code::ContextOverflow => "This is too long for the model. Send less at a time.",
            Code::ContextLost => "The provider no longer has this conversation. Start a new one.",
            _ => "The model's provider had an error.",
        })
    }
}

fn classify(status: Option<u64>, codes: [&str; 2], param: &str, message: &str) -> (Cause, Code) {
    let coded = |parts: &[&str]| parts.iter().any(|part| codes.iter().any(|code| code.contains(part)));
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    // A role is the agent's doing, and no change to a message would help.
    let names_item = (param.starts_with("input") || param.starts_with("messages")) && !param.ends_with(".role");
    let about_input = param.is_empty() || param == "url" || names_item;

    match status {
        _ if coded(&["misalignment"]) => (Cause::Halt, Code::PolicyViolation),
        _ if coded(&["quota", "credit_balance", "spend_limit", "usage_limit", "billing"]) || status == Some(402) => {
            (Cause::Provider, Code::QuotaExceeded)
        }
        // "Request too large" comes as a rate limit, but no wait makes it fit.
        _ if coded(&["context_length", "context_size", "string_above_max_length"]) || says(&["request too large"]) => {
            (Cause::Overflow, Code::ContextOverflow)
        }
        _ if coded(&["content_policy", "content_filter", "invalid_prompt", "_policy", "moderation"]) => {
            (Cause::Policy, Code::PolicyViolation)
        }
        _ if matches!(status, Some(401 | 403)) || coded(&["api_key", "authentication"]) => {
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
        _ if about_input && (coded(&["image", "_file", "base64"]) || says(ATTACHMENT)) => {
            (Cause::Attachment, Code::InputRejected)
        }
        None if !coded(&["invalid_"]) => (Cause::Transient, Code::UpstreamError),
        None | Some(400 | 422) if about_input && (!param.is_empty() || !says(SETTINGS)) => {
            (Cause::Input, Code::InputRejected)
        }
        _ => (Cause::Provider, Code::UpstreamRejected),
    }
}

// Many of these errors have no code, so their words are all there is to go by.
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
const OVERFLOW: &[&str] =
    &["context length", "context window", "context size", "prompt is too long", "too many tokens"];
const ATTACHMENT: &[&str] = &["image", "download", "pdf", "file type", "file data", "uploaded file"];
const SETTINGS: &[&str] = &["parameter", "unrecognized", "not supported", "unsupported", "model", "schema"];

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

fn retry_after(headers: &HeaderMap, now: Instant) -> Option<Duration> {
    let count = |name, unit| {
        let number = header(headers, name)?.parse::<f64>().ok().filter(|number| *number >= 0.0)?;
        Some(time::count_of(number, unit))
    };
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header(headers, "retry-after")?).ok()?;
        Some(Instant(u64::try_from(date.as_millisecond()).unwrap_or_default()).since(now))
    };
    count("retry-after-ms", Duration::from_millis(1)).or(count("retry-after", SECOND)).or_else(until_date)
}
