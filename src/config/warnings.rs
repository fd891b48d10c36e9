//! Finds what loads but is probably a mistake, or will fail only once deployed.
//!
//! A warning never makes the Worker refuse users, since the configuration may be meant as it is.

use baton_protocol::json;
use serde_json::Value;
use url::{Host, Url};

use super::bindings::{self, Bindings};
use super::problem::Problem;
use super::{near_misses, placeholders};

const VARIABLE_BYTES: usize = 5 * 1024;
const VARIABLES: usize = 128;
const URL_VARIABLES: [&str; 3] = ["OPENAI_BASE_URL", "AUTH_JWKS_URL", "REVIEW_WEBHOOK_URL"];

pub fn find(bindings: &Bindings) -> Vec<Problem> {
    let mut warnings = near_misses::find(bindings);
    if bindings.values.len() > VARIABLES {
        let count = bindings.values.len();
        warnings.push(format!("There are too many variables and secrets: {count}, where Cloudflare takes {VARIABLES}"));
    }
    for (name, value) in &bindings.values {
        let bytes = json::plain(value).len();
        if bytes > VARIABLE_BYTES {
            let fix = "Shorten it, or move an agent's instructions to KV";
            warnings.push(format!("{name}: it is {bytes} bytes, and Cloudflare takes 5 KB at most. {fix}"));
        }
    }
    for name in URL_VARIABLES {
        let url = bindings.text(name).unwrap_or_default();
        warnings.extend(bare_address(&url).map(|problem| format!("{name}: {problem}")));
    }
    for name in URL_VARIABLES.into_iter().chain(["NOTICE"]) {
        let text = bindings.text(name).unwrap_or_default();
        warnings.extend(placeholders::in_fixed_text(&text).map(|problem| format!("{name}: {problem}")));
    }
    for prefix in ["AGENT_", "TOOL_", "PROVIDER_"] {
        for (variable, _, value) in bindings.with_prefix(prefix) {
            let table = bindings::table(value).unwrap_or_default();
            let found = in_table(prefix, variable, &table);
            warnings.extend(found.into_iter().map(|problem| format!("{variable}: {problem}")));
        }
    }
    warnings
}

fn in_table(prefix: &str, variable: &str, table: &Value) -> Vec<Problem> {
    let mut found = placeholders::in_table(prefix, table);
    for pointer in ["/http/url", "/base_url"] {
        let field = pointer.trim_start_matches('/').replace('/', ".");
        found.extend(bare_address(json::string_at(table, pointer)).map(|problem| format!("{field}: {problem}")));
    }
    found.extend(["http", "service"].into_iter().filter_map(|kind| mislabelled_body(kind, table.get(kind)?)));

    // Instructions that name `getOrder` would send the model after a tool that it knows as `getorder`.
    let changed = |name: &str| {
        format!("the model sees this name in lower case, as `{}`. Part its words with _", name.to_lowercase())
    };
    let name = variable.get(prefix.len()..).unwrap_or_default();
    if prefix == "TOOL_" && name.contains(char::is_lowercase) && name.contains(char::is_uppercase) {
        found.push(changed(name));
    }
    let is_camel_case = |name: &&String| {
        name.chars().zip(name.chars().skip(1)).any(|(first, second)| first.is_lowercase() && second.is_uppercase())
    };
    let tools = table.get("tools").and_then(Value::as_object).into_iter().flat_map(|tools| tools.keys());
    found.extend(tools.filter(is_camel_case).map(|name| format!("tools.{name}: {}", changed(name))));
    found
}

fn mislabelled_body(kind: &str, endpoint: &Value) -> Option<Problem> {
    let method = json::string_at(endpoint, "/method").trim().to_uppercase();
    let mut headers = endpoint.get("headers")?.as_object()?.iter();
    let (name, value) = headers.find(|(name, _)| name.trim().eq_ignore_ascii_case("content-type"))?;
    let is_wrong = !matches!(method.as_str(), "GET" | "DELETE") && !value.as_str()?.to_lowercase().contains("json");
    is_wrong.then(|| format!("{kind}.headers.{name}: the body is always sent as JSON, whatever this header says"))
}

/// Loopback is left alone, because that is how a local Worker reaches a local model or API.
fn bare_address(url: &str) -> Option<&'static str> {
    let is_loopback = match Url::parse(url.trim()).ok()?.host()? {
        Host::Domain(_) => return None,
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    (!is_loopback).then_some("a deployed Worker cannot fetch a bare IP address. Give the server a host name")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_bare_address_is_reported_unless_it_is_loopback() {
        for (host, expected) in
            [("192.0.2.1", 3), ("[2001:db8::1]", 3), ("127.0.0.1", 0), ("[::1]", 0), ("localhost", 0)]
        {
            let url = format!("http://{host}/v1");
            let variables = json!({ "OPENAI_BASE_URL": url, "PROVIDER_A": { "base_url": url }, "TOOL_A": { "http": { "url": url } } });
            let warnings = find(&Bindings { values: variables.as_object().unwrap().clone(), resources: Vec::new() });
            assert_eq!(warnings.iter().filter(|warning| warning.contains("bare IP")).count(), expected, "{host}");
        }
    }
}
