//! Tells the model what an `http` or `service` tool answered.

use baton_engine::Outcome;
use baton_protocol::event::ToolStatus;
use baton_protocol::{json, limits};
use http::StatusCode;

use super::decoding;
use super::pick::{self, Found};
use super::tool::Tool;
use crate::allowance::{Share, inflow};
use crate::platform::http::{Incoming, header};

pub fn lost(tool: &Tool) -> Outcome {
    Outcome::unanswered(tool.is_idempotent, ToolStatus::Error, "the connection to the tool failed")
}

pub async fn read(share: Share, tool: &Tool, mut reply: Incoming) -> Outcome {
    let status = reply.status();
    let code = status.as_u16();
    let failure = format!("The tool failed with HTTP {code}");
    if status == StatusCode::SEE_OTHER {
        return see_other(tool, &reply);
    } else if status.is_redirection() && !tool.is_idempotent {
        // Frameworks redirect after the work is done with a 302, and some with a 301 or a 307.
        let why = format!("the tool answered with HTTP {code}, a redirect, which is not followed");
        return Outcome::unanswered(false, ToolStatus::Error, &why);
    } else if status.is_redirection() {
        return Outcome::failed(format!("{failure}, a redirect, which is not followed."));
    } else if status.is_server_error() && !tool.is_idempotent {
        // A gateway's 502 or 504, or a crash, may come after the work was done.
        return Outcome::unanswered(false, ToolStatus::Error, &format!("the tool failed with HTTP {code}"));
    } else if !status.is_success() && !status.is_client_error() {
        return Outcome::failed(format!("{failure}."));
    }

    let picks = status.is_success() && !tool.pick.is_empty();
    let limit = if picks { limits::TOOL_REPLY_BYTES } else { tool.max_output_bytes };
    let Ok(inflow::Arrived { bytes, .. }) = inflow::read(share, reply.body_mut(), limit).await else {
        return lost(tool);
    };
    let content_type = header(reply.headers(), "content-type").unwrap_or_default();
    let text = match decoding::text(&content_type, &bytes) {
        // In UTF-16, a reply that was cut for its bytes can be short enough as text to pass for a whole one.
        Some(text) if bytes.len() > limit && text.len() <= limit => {
            format!("{text}\n[Cut: the reply is longer than {limit} bytes.]").into()
        }
        Some(text) => text,
        None => describe_binary(&content_type).into(),
    };

    if status.is_client_error() {
        Outcome::without_effect(ToolStatus::Error, format!("{failure}: {}", json::cut(&text, limit)))
    } else if bytes.is_empty() {
        Outcome::ok(format!("Done (HTTP {code}, with no body)."))
    } else if picks {
        picked(&text, tool)
    } else {
        Outcome::ok(text)
    }
}

/// The path often holds the id of what was made. The host and the query stay hidden, as they may hold a secret.
fn see_other(tool: &Tool, reply: &Incoming) -> Outcome {
    let location = header(reply.headers(), "location").filter(|_| tool.pick.is_empty());
    let target = location.and_then(|location| url::Url::parse("http://tool/").ok()?.join(&location).ok());
    let place = target.map_or("elsewhere".to_owned(), |target| format!("at {}", target.path()));
    Outcome::ok(format!("Done (HTTP 303). The result is {place}, and was not fetched."))
}

fn describe_binary(content_type: &str) -> String {
    let media_type = decoding::media_type(content_type);
    let kind = if media_type.is_empty() { "of no stated type" } else { json::cut(&media_type, 100) };
    format!("[The reply is binary data ({kind}), which cannot be shown as text.]")
}

/// Nothing else of the reply is passed on, since that would leak the fields that `pick` keeps back.
fn picked(reply: &str, tool: &Tool) -> Outcome {
    let paths = &tool.pick;
    let Some(picked) = pick::pick(reply, paths, tool.max_output_bytes) else {
        return Outcome::failed("The tool ran, but its reply is too large or is not the JSON expected.");
    };
    let errors = pick::hidden_errors(reply, paths);
    let note = errors.map(|field| format!("\n[The reply also has `{field}`, which is not passed on.]"));
    match (picked.found, note) {
        (Found::Value | Found::Null, None) => Outcome::ok(picked.json),
        (Found::Value, Some(note)) => Outcome::ok(picked.json + &note),
        (_, note) => Outcome::failed(format!(
            "The tool ran, but its reply has none of the fields expected ({}). It may be an error.{}",
            paths.join(", "),
            note.unwrap_or_default()
        )),
    }
}
