//! Sorts a provider's failures by what can be done about them.

mod cause;
mod classify;
mod wait;

use baton_protocol::error::{Code, Error};
use baton_protocol::json::{self, array_at, string_at};
use baton_protocol::time::{Duration, Instant};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use cause::Cause;
use classify::{Signs, WRONG_REGION, classify};

const SILENT_FILTER: &str = "the content filter let nothing through";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub cause: Cause,
    pub code: Code,
    /// This is set if the request was turned away at the door, so that nothing ran and nothing was billed.
    pub http_status: Option<u16>,
    pub provider_code: Option<String>,
    /// This may quote a prompt or a key, so it goes to the operator's trace and never to a log or a browser.
    pub message: String,
    /// The provider named this field of the request. It is empty if none was named.
    pub param: String,
    pub retry_after: Option<Duration>,
}

impl Fault {
    pub fn new(cause: Cause, code: Code, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { cause, code, http_status: None, provider_code: None, message, param: String::new(), retry_after: None }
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

    /// The response ended as filtered before it had said anything, which is a refusal without an error.
    pub fn silent_filter() -> Self {
        Self::new(Cause::Policy, Code::PolicyViolation, SILENT_FILTER)
    }

    pub fn is_silent_filter(&self) -> bool {
        self.message == SILENT_FILTER
    }

    pub fn from_reply(reply: &http::Response<Vec<u8>>, now: Instant) -> Self {
        let body = json::foreign_or_string(&String::from_utf8_lossy(reply.body()));
        let error_status = Some(reply.status()).filter(|status| !status.is_success());
        if error_status.is_none() && body.get("error").is_none_or(Value::is_null) {
            return Self::invalid("the reply is not an event stream. Check base_url, and that no gateway buffers it");
        }
        let mut fault = Self::read(&body, error_status.map(u16::from), wait::in_headers(reply.headers(), now));
        fault.cause = match (wait::header(reply.headers(), "x-should-retry"), fault.cause, fault.code) {
            (Some("false"), Cause::Transient, _) => Cause::Provider,
            (
                Some("true"),
                Cause::Provider | Cause::Input | Cause::Unexplained,
                Code::UpstreamRejected | Code::InputRejected,
            ) => Cause::Transient,
            (_, cause, _) => cause,
        };
        fault
    }

    pub fn from_json(body: &Value, http_status: Option<u16>) -> Self {
        Self::read(body, http_status, None)
    }

    /// Reads an error that is nested under `error`, flat, or a bare string.
    fn read(body: &Value, http_status: Option<u16>, wait_in_headers: Option<Duration>) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let message = words_of(error);
        let stated = ["/code", "/status_code", "/status"].iter().find_map(|at| error.pointer(at)?.as_u64());
        let details = array_at(error, "/details");
        let mut codes = vec![string_at(error, "/code"), string_at(error, "/type")];
        codes.extend(details.iter().map(|detail| string_at(detail, "/reason")));
        let param = json::cut(string_at(error, "/param"), 200).to_owned();

        let in_lower_case = message.to_lowercase();
        let wait = wait_in_headers.or_else(|| wait::in_fields(error)).or_else(|| wait::in_message(&in_lower_case));
        let (cause, own_code) = classify(Signs {
            status: http_status.map(u64::from).or(stated),
            codes: &codes.join(" ").to_lowercase(),
            param: &param,
            message: &in_lower_case,
            wait,
        });
        // It is logged, so it must be a code and not a sentence.
        let is_code = |word: &&str| {
            (1..=64).contains(&word.len()) && word.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
        };
        Self {
            http_status,
            provider_code: codes.into_iter().find(is_code).map(str::to_owned),
            param,
            retry_after: wait,
            ..Self::new(cause, own_code, message)
        }
    }

    /// Firewalls and crashes can be a refusal of the content. A quota, a key, a rate limit or a stated wait cannot.
    pub fn may_hide_refusal(&self) -> bool {
        let is_of_account = matches!(self.code, Code::QuotaExceeded | Code::UpstreamRateLimited)
            || (self.code == Code::UpstreamAuth && self.http_status != Some(403))
            || self.is_of_region();
        !is_of_account && self.retry_after.is_none()
    }

    /// Other conversations would meet an outage too. A 400, a 403 or a garbled reply may be caused by what one
    /// conversation said, or by where it is stored.
    pub fn is_outage(&self) -> bool {
        match self.code {
            Code::QuotaExceeded | Code::UpstreamAuth => !matches!(self.http_status, Some(400 | 403 | 422)),
            Code::UpstreamInvalid => false,
            _ => self.cause == Cause::Transient,
        }
    }

    fn is_of_region(&self) -> bool {
        self.provider_code.as_deref() == Some(WRONG_REGION)
    }

    pub fn for_browser(&self) -> Error {
        self.code.because(match self.code {
            _ if self.is_of_region() => {
                "The model's provider does not serve the region where this conversation is stored."
            }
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

/// A router such as OpenRouter gives a bland message of its own, and the real provider's in `metadata.raw`.
fn words_of(error: &Value) -> String {
    let own = error.get("message").or(error.get("detail")).or(error.pointer("/errors/0/message")).unwrap_or(error);
    let passed_on = error.pointer("/metadata/raw").filter(|raw| !raw.is_null());
    let words = [Some(own), passed_on].into_iter().flatten().map(json::plain).collect::<Vec<_>>().join(": ");
    json::cut(&words, 1000).to_owned()
}
