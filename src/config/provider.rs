//! Loads a `PROVIDER_` table.

use baton_protocol::digest::digest;
use baton_protocol::json;
use baton_protocol::time::{Duration, milliseconds};
use baton_provider::api::Api;
use baton_provider::dialect::OPENAI_HOST;
use baton_provider::item::Account;
use baton_provider::server::Provider;
use http::HeaderMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::bindings::{Bindings, header_name, header_value, tidy, web_url};
use super::problem::{Problem, at, ensure};
use crate::platform::http::set_header;

pub const DEFAULT: &str = "openai";
const DEFAULT_KEY: &str = "OPENAI_API_KEY";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Fields {
    base_url: Option<String>,
    api: Option<Api>,
    key: Option<String>,
    headers: Map<String, Value>,
    query: Map<String, Value>,
    omit: Vec<String>,
    idle_timeout_ms: u64,
    first_event_timeout_ms: u64,
}

impl Default for Fields {
    fn default() -> Self {
        Self {
            base_url: None,
            api: None,
            key: None,
            headers: Map::new(),
            query: Map::new(),
            omit: Vec::new(),
            idle_timeout_ms: 300_000,
            first_event_timeout_ms: 30_000,
        }
    }
}

pub fn load(name: &str, mut table: Value, bindings: &Bindings) -> Result<Provider, Problem> {
    tidy(&mut table, &["/api"]);
    let fields: Fields = json::convert(table)?;
    ensure(fields.idle_timeout_ms > 0, "idle_timeout_ms: it must be above 0")?;
    ensure(fields.first_event_timeout_ms > 0, "first_event_timeout_ms: it must be above 0")?;

    let mut base_url = match (&fields.base_url, bindings.text("OPENAI_BASE_URL")) {
        (Some(url), _) => base_url(url).map_err(at("base_url"))?,
        (None, Some(url)) => base_url(&url).map_err(at("OPENAI_BASE_URL"))?,
        (None, None) => base_url(&format!("https://{OPENAI_HOST}/v1"))?,
    };
    let api = fields.api.unwrap_or_else(|| Api::usual_at(&base_url));
    let text = |value: &Value| match value {
        Value::Object(_) | Value::Array(_) | Value::Null => {
            bindings.secret_reference(value).unwrap_or_else(|| Err("it must be text, or { secret = NAME }".into()))
        }
        plain => Ok(json::plain(plain).trim().to_owned()),
    };
    for (name, value) in &fields.query {
        base_url.query_pairs_mut().append_pair(name, &text(value).map_err(at(&format!("query.{name}")))?);
    }
    let mut headers = Vec::new();
    for (name, value) in &fields.headers {
        let header = header_name(name).and_then(|name| Ok((name, text(value)?)));
        headers.push(header.map_err(at(&format!("headers.{name}")))?);
    }

    // OpenAI's key goes by default only where the operator has not named another server.
    let has_own_authorization = headers.iter().any(|(name, _)| name == "authorization");
    let takes_default_key = fields.base_url.is_none() || base_url.host_str() == Some(OPENAI_HOST);
    let key = match &fields.key {
        Some(_) if has_own_authorization => return Err("key: set this or headers.authorization, not both".into()),
        Some(name) => Some(bindings.secret(name).map_err(at("key"))?),
        None => bindings.text(DEFAULT_KEY).filter(|_| takes_default_key && !has_own_authorization),
    };
    if let Some(key) = key {
        let (name, value) = api.rules().authorise(&key);
        headers.push((name.to_owned(), value));
    }
    headers.iter().try_for_each(|(name, value)| header_value(value).map_err(at(name)))?;

    // Stored pointers and replies carry this hash, so the way it is made is part of the stored format.
    let account = Account(digest(&[base_url.as_str(), &json::text(&api), &json::text(&headers)]));
    let mut header_map = HeaderMap::new();
    headers.iter().for_each(|(name, value)| set_header(&mut header_map, name, value));
    Ok(Provider {
        name: name.to_owned(),
        api,
        base_url,
        headers: header_map,
        omit: fields.omit,
        idle_timeout: Duration::from_millis(fields.idle_timeout_ms),
        first_event_timeout: Duration::from_millis(fields.first_event_timeout_ms),
        account,
    })
}

/// The default provider always exists, so its key is asked for only once an agent uses it.
pub fn ensure_usable(provider: &Provider, bindings: &Bindings) -> Result<(), Problem> {
    let has_key = provider.headers.contains_key("authorization");
    if provider.is_openai() && !has_key { bindings.secret(DEFAULT_KEY).map(drop) } else { Ok(()) }
}

/// Shows the operator the provider as it is in force, without any secret.
pub fn describe(provider: &Provider) -> Value {
    json!({
        "base_url": provider.base_url.as_str().split('?').next(),
        "api": provider.api,
        "headers": provider.headers.keys().map(|name| name.as_str()).collect::<Vec<_>>(),
        "omit": provider.omit,
        "idle_timeout_ms": milliseconds(provider.idle_timeout),
        "first_event_timeout_ms": milliseconds(provider.first_event_timeout),
    })
}

/// People paste the endpoint as often as its base.
fn base_url(text: &str) -> Result<Url, Problem> {
    let mut url = web_url(text)?;
    let path = url.path().trim_end_matches('/');
    let path = path.trim_end_matches("/responses").trim_end_matches("/chat/completions").to_owned();
    url.set_path(&path);
    Ok(url)
}
