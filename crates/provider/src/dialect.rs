//! Servers of one API differ in what they accept. Each difference is a quirk, and a server's quirks are its dialect.
//! No quirk changes what a request means, so any of them may be tried when a server's refusal hints at it.

use url::Url;

use crate::fault::{Cause, Fault};

pub const OPENAI_HOST: &str = "api.openai.com";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    /// The server refuses a request that has this field, which Baton can do without.
    Refuses(&'static str),
    /// The limit on an answer's length must have this name.
    NamesOutputLimit(&'static str),
    /// Chat Completions servers other than OpenAI's often refuse the pseudonyms, so they are sent only with this.
    TakesPseudonyms,
    /// A tool must not say `strict: false`.
    RefusesStrict,
    /// A message that has only calls must have `""` as its content. Other servers insist on `null`.
    RefusesNullContent,
    /// Each of the assistant's messages must have `reasoning_content`, even if another model wrote it.
    NeedsReasoning,
    /// The server does not take back the `reasoning_content` that it sent.
    RefusesReasoning,
    /// Each of the assistant's calls must have a thought signature, even if another model made it.
    NeedsSignatures,
    /// The server can be asked for JSON, but its schema must be in the instructions.
    RefusesJsonSchema,
}

/// A refusal that has the words may be caused by the quirk.
const HINTS: &[(&str, Quirk)] = &[
    ("max_completion_tokens", Quirk::NamesOutputLimit("max_tokens")),
    // OpenAI names this one as the remedy. A server that merely names `max_tokens` might ignore any other limit.
    ("max_completion_tokens", Quirk::NamesOutputLimit("max_completion_tokens")),
    ("stream_options", Quirk::Refuses("stream_options")),
    ("prompt_cache_key", Quirk::Refuses("prompt_cache_key")),
    ("safety_identifier", Quirk::Refuses("safety_identifier")),
    ("thought_signature", Quirk::NeedsSignatures),
    ("thought signature", Quirk::NeedsSignatures),
    ("reasoning_content", Quirk::NeedsReasoning),
    ("reasoning_content", Quirk::RefusesReasoning),
    ("response_format type", Quirk::RefusesJsonSchema),
    ("strict", Quirk::RefusesStrict),
    ("content", Quirk::RefusesNullContent),
];

/// A server that finds fault with the size of a limit knows its name, so renaming it could only lose it.
const OF_SIZE: &[&str] = &["<=", ">=", "too large", "exceed", "at least", "at most", "less than", "greater than"];

/// What is known of a vendor saves its first request from being refused.
struct Vendor {
    host: &'static str,
    quirks: &'static [Quirk],
}

const VENDORS: &[Vendor] = &[
    Vendor { host: OPENAI_HOST, quirks: &[Quirk::TakesPseudonyms] },
    Vendor { host: "generativelanguage.googleapis.com", quirks: &[Quirk::NeedsSignatures] },
    Vendor { host: "api.mistral.ai", quirks: &[Quirk::NamesOutputLimit("max_tokens")] },
    Vendor {
        host: "api.deepseek.com",
        quirks: &[Quirk::NamesOutputLimit("max_tokens"), Quirk::NeedsReasoning, Quirk::RefusesJsonSchema],
    },
    Vendor {
        host: "api.groq.com",
        quirks: &[Quirk::Refuses("prompt_cache_key"), Quirk::Refuses("safety_identifier"), Quirk::RefusesReasoning],
    },
    Vendor { host: "api.cloudflare.com", quirks: &[Quirk::RefusesNullContent] },
];

/// Lists the quirks that could explain a refusal, the likeliest first.
pub fn suspects(fault: &Fault) -> Vec<Quirk> {
    let could_be_of_form = matches!(fault.cause, Cause::Unexplained | Cause::Input | Cause::Item | Cause::Provider);
    if !could_be_of_form || !matches!(fault.http_status, Some(400 | 422)) {
        return Vec::new();
    }
    let words = format!("{} {}", fault.message, fault.param).to_lowercase();
    let is_of_size = OF_SIZE.iter().any(|phrase| words.contains(phrase));
    let hinted = HINTS.iter().filter(|(hint, _)| words.contains(hint)).map(|(_, quirk)| *quirk);
    hinted.filter(|quirk| !(is_of_size && matches!(quirk, Quirk::NamesOutputLimit(_)))).collect()
}

impl Quirk {
    fn rules_out(self, other: Self) -> bool {
        use Quirk::*;
        matches!(
            (self, other),
            (NamesOutputLimit(_), NamesOutputLimit(_))
                | (NeedsReasoning, RefusesReasoning)
                | (RefusesReasoning, NeedsReasoning)
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialect(Vec<Quirk>);

impl Dialect {
    pub fn known_for(base_url: &Url) -> Self {
        let vendor = VENDORS.iter().find(|vendor| base_url.host_str() == Some(vendor.host));
        Self(vendor.map(|vendor| vendor.quirks.to_vec()).unwrap_or_default())
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.0.contains(&quirk)
    }

    pub fn quirks(&self) -> impl Iterator<Item = Quirk> {
        self.0.iter().copied()
    }

    /// Adds the quirk. If the dialect has it already, then it may be what the server objects to, and it is removed.
    pub fn toggled(&self, quirk: Quirk) -> Self {
        let kept = self.quirks().filter(|other| *other != quirk && !quirk.rules_out(*other));
        Self(kept.chain((!self.has(quirk)).then_some(quirk)).collect())
    }
}
