//! Instructions come from the configuration and the conversation as they are now, never from an earlier turn.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;

use baton_protocol::error::{Code, Error, Result};
use baton_protocol::identity::Caller;
use baton_protocol::json;
use baton_protocol::time::{self, Duration, Instant};
use jiff::tz::TimeZone;

use crate::config::agent::{Agent, Instructions};
use crate::platform::Host;
use crate::template::{Placeholder, Template};

const KV_TIMEOUT: Duration = Duration::from_secs(5);

/// This holds the text that was last read under each KV key, for when KV is down.
#[derive(Default)]
pub struct InstructionCache(RefCell<BTreeMap<String, String>>);

impl InstructionCache {
    /// Gives the agent's own instructions, with their placeholders still unfilled.
    pub async fn of_agent(&self, host: &dyn Host, agent: &Agent) -> Result<String> {
        let key = match &agent.fields.instructions {
            Instructions::Text(text) => return Ok(text.clone()),
            Instructions::Kv { kv } => kv.trim(),
        };
        match host.within(KV_TIMEOUT, host.kv_get(key)).await {
            Some(Ok(Some(text))) => {
                self.0.borrow_mut().insert(key.to_owned(), text.clone());
                Ok(text)
            }
            // Answering without the instructions could drop a restriction.
            Some(Ok(None)) => {
                let variable = agent.name.to_uppercase();
                let message = format!("AGENT_{variable}: instructions: POINTERS has no such key.");
                Err(Code::InvalidConfiguration.because(message))
            }
            Some(Err(_)) | None => {
                let last_read = self.0.borrow().get(key).cloned();
                last_read.ok_or_else(|| Error::unavailable("instructions could not be read from KV"))
            }
        }
    }
}

/// Puts the conversation's own instructions after the agent's.
pub fn joined(of_agent: &str, of_conversation: Option<&str>) -> String {
    match of_conversation {
        Some(added) if of_agent.is_empty() => added.to_owned(),
        Some(added) => format!("{of_agent}\n\n{added}"),
        None => of_agent.to_owned(),
    }
}

pub fn fill(text: &str, caller: &Caller, timezone: Option<&str>, now: Instant) -> String {
    let Ok(filled) = Template::parse(text, |name| name == "date").fill(|placeholder| {
        Ok::<_, Infallible>(match placeholder {
            Placeholder::User => caller.identity.subject.clone(),
            // A user can often set their own name, and must not be able to start a new line of instructions with it.
            Placeholder::Claim(path) => {
                caller.claim(path).map_or("unknown".into(), json::plain).replace(char::is_control, " ")
            }
            Placeholder::Named(_) => {
                let zone = timezone.and_then(|name| time::zone(name).ok()).unwrap_or(TimeZone::UTC);
                now.in_zone(zone).date().to_string()
            }
        })
    });
    filled
}
