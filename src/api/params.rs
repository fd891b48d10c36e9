//! Reads what a request says in its path, query and headers.

use baton_protocol::encoder::EVENT_STREAM;
use baton_protocol::encoding::Encoding;
use baton_protocol::error::{Error, Result};
use baton_protocol::ids::{ConversationId, EventId, TurnId};
use baton_protocol::limits;

use super::routes::Placeholders;
use crate::command::HistoryQuery;
use crate::ledger::Page;
use crate::platform::http::{Request, header};

const CURSOR_BYTES: usize = 1024;

pub struct Params {
    placeholders: Placeholders,
    query: Vec<(String, String)>,
}

impl Params {
    pub fn new(request: &Request, placeholders: Placeholders) -> Self {
        let query = request.uri().query().unwrap_or_default();
        Self { placeholders, query: form_urlencoded::parse(query.as_bytes()).into_owned().collect() }
    }

    pub fn placeholder(&self, name: &str) -> Result<&str> {
        let value = self.placeholders.get(name).map(String::as_str);
        value.ok_or_else(|| Error::unavailable(format!("the route has no placeholder called {name}")))
    }

    pub fn conversation_id(&self) -> Result<ConversationId> {
        ConversationId::parse(self.placeholder("id")?)
    }

    pub fn turn_id(&self) -> Result<TurnId> {
        self.placeholder("turn").map(TurnId::new)
    }

    /// Gives a query parameter even if it is empty.
    pub fn raw_query(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(given, _)| given == name).map(|(_, value)| value.trim())
    }

    /// An empty parameter counts as one that was left out.
    pub fn query(&self, name: &str) -> Option<&str> {
        self.raw_query(name).filter(|value| !value.is_empty())
    }

    pub fn page(&self, default: usize, most: usize) -> Result<Page> {
        let parse = |limit: &str| limit.parse().ok().filter(|limit| (1..=most).contains(limit));
        let limit = self.query("limit").map_or(Some(default), parse);
        let limit = limit.ok_or_else(|| Error::invalid(format!("`limit` must be a number from 1 to {most}.")))?;
        match self.query("cursor") {
            Some(cursor) if cursor.len() > CURSOR_BYTES || !cursor.is_ascii() => {
                Err(Error::invalid("`cursor` is not a `next_cursor`."))
            }
            cursor => Ok(Page { cursor: cursor.map(str::to_owned), limit }),
        }
    }

    pub fn history(&self) -> Result<HistoryQuery> {
        let [before, branch] = ["before", "branch"].map(|name| self.query(name).map(TurnId::new));
        Ok(HistoryQuery { limit: self.page(20, 100)?.limit, before, branch })
    }
}

/// Gives the scheme and host at which the Worker was reached.
pub fn base_url(request: &Request) -> String {
    let uri = request.uri();
    format!("{}://{}", uri.scheme_str().unwrap_or_default(), uri.authority().map_or("", |authority| authority.as_str()))
}

/// A blank header counts as one that was left out.
pub fn filled_header(request: &Request, name: &str) -> Option<String> {
    header(request.headers(), name).filter(|value| !value.trim().is_empty())
}

/// A client gets only a turn's last event if it accepts JSON and does not accept a stream.
pub fn accepted_encoding(request: &Request) -> Encoding {
    let accept = filled_header(request, "accept").unwrap_or_default().to_lowercase();
    if accept.contains("application/json") && !accept.contains(EVENT_STREAM) {
        Encoding::LastEvent
    } else {
        Encoding::Events
    }
}

pub fn last_event_id(request: &Request) -> Result<Option<EventId>> {
    let parse = |id: String| EventId::parse(&id).ok_or_else(|| Error::invalid("Last-Event-ID is not an event's id."));
    filled_header(request, "last-event-id").map(parse).transpose()
}

pub fn idempotency_key(request: &Request) -> Result<Option<String>> {
    const MOST: usize = limits::IDEMPOTENCY_KEY_BYTES;
    match filled_header(request, "idempotency-key") {
        Some(key) if key.len() > MOST => {
            Err(Error::invalid(format!("An Idempotency-Key may be at most {MOST} bytes.")))
        }
        key => Ok(key),
    }
}
