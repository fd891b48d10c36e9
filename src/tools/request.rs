//! Turns a call into an HTTP request. The model's words stay text: they cannot change the host, climb the path,
//! add a header or replace a fixed field.

use serde_json::{Map, Value};

use super::endpoint::{BodyValue, CONVERSATION_HEADER, Endpoint, IDEMPOTENCY_HEADER, USER_HEADER};
use super::tool::CallContext;
use crate::platform::http::{JSON, Outgoing, Payload, header_text, set_header, url_component};
use crate::template::{Placeholder, Template};
use baton_engine::Outcome;
use baton_protocol::json;
use http::HeaderMap;

/// If the request cannot be made, the error is the outcome of the call.
pub fn build(endpoint: &Endpoint, arguments: &Value, context: &CallContext) -> Result<Outgoing, Outcome> {
    let filler = Filler { arguments, context };
    let mut url = endpoint.origin.clone();
    for segment in &endpoint.path {
        url.push('/');
        url.push_str(&filler.segment(segment)?);
    }

    let mut query = Vec::new();
    for (name, template) in &endpoint.query {
        query.extend(filler.json(template)?.map(|value| (name.clone(), value)));
    }
    let mut body = filler.table(&endpoint.body)?;
    let fixed = endpoint.query.iter().map(|(name, _)| name).chain(endpoint.body.iter().map(|(name, _)| name));
    let fixed: Vec<_> = fixed.map(|name| field_identity(name)).collect();
    let rest = arguments.as_object().into_iter().flatten();
    let rest = rest.filter(|(name, _)| !endpoint.placed.contains(name) && !fixed.contains(&field_identity(name)));
    let rest = rest.map(|(name, value)| (name.clone(), value.clone()));
    if endpoint.has_body() {
        body.extend(rest);
    } else {
        query.extend(rest);
    }
    let query = query_string(&query);
    if !query.is_empty() {
        url = format!("{url}?{query}");
    }

    let mut headers = HeaderMap::new();
    set_header(&mut headers, USER_HEADER, &header_text(&context.caller.identity.subject));
    set_header(&mut headers, CONVERSATION_HEADER, context.conversation_id.as_str());
    set_header(&mut headers, IDEMPOTENCY_HEADER, context.call_id.as_str());
    for (name, template) in &endpoint.headers {
        if !filler.is_absent(template)? {
            set_header(&mut headers, name, &filler.text(template, header_text)?);
        }
    }
    if endpoint.has_body() && !headers.contains_key("content-type") {
        set_header(&mut headers, "content-type", JSON);
    }
    let body = if endpoint.has_body() { Payload::Bytes(json::text(&body).into_bytes()) } else { Payload::Empty };
    Ok(Outgoing { via: endpoint.via.clone(), method: endpoint.method.clone(), url, headers, body })
}

/// Servers variously ignore case and punctuation, and read `a[b]` as `a`. Any such twin of a fixed field is dropped.
fn field_identity(name: &str) -> String {
    let name = name.split('[').find(|part| !part.is_empty()).unwrap_or_default();
    name.to_uppercase().replace(|it: char| !it.is_alphanumeric(), "")
}

/// A list repeats its name, and null is left out.
fn query_string(pairs: &[(String, Value)]) -> String {
    let encoded = pairs.iter().flat_map(|(name, value)| {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
        let values = values.filter(|value| !value.is_null());
        values.map(|value| format!("{}={}", url_component(name), url_component(&json::plain(value))))
    });
    encoded.collect::<Vec<_>>().join("&")
}

struct Filler<'a> {
    arguments: &'a Value,
    context: &'a CallContext,
}

impl Filler<'_> {
    fn value(&self, placeholder: &Placeholder) -> Result<Option<Value>, Outcome> {
        match placeholder {
            Placeholder::User => Ok(Some(self.context.caller.identity.subject.as_str().into())),
            Placeholder::Named(name) => Ok(self.arguments.get(name).filter(|value| !value.is_null()).cloned()),
            // A blank claim would drop the filter that it stands for.
            Placeholder::Claim(path) => match self.context.caller.claim(path) {
                Some(claim) if claim != "" && claim.as_array().is_none_or(|all| !all.is_empty()) => {
                    Ok(Some(claim.clone()))
                }
                _ => Err(Outcome::denied(&format!("the user's sign-in lacks the claim `{path}`, which it needs."))),
            },
        }
    }

    /// A parameter, header or field that is just an optional argument goes when the argument does.
    fn is_absent(&self, template: &Template) -> Result<bool, Outcome> {
        template.only().map_or(Ok(false), |only| Ok(self.value(only)?.is_none()))
    }

    fn text(&self, template: &Template, escape: fn(&str) -> String) -> Result<String, Outcome> {
        template.fill(|placeholder| match (self.value(placeholder)?, placeholder) {
            (Some(value), _) => Ok(escape(&json::plain(&value))),
            (None, Placeholder::Named(name)) => Err(Outcome::invalid(&format!("`{name}` is needed"))),
            (None, _) => Ok(String::new()),
        })
    }

    /// A lone placeholder keeps its value's JSON type.
    fn json(&self, template: &Template) -> Result<Option<Value>, Outcome> {
        match template.only() {
            Some(only) => self.value(only),
            None => Ok(Some(self.text(template, str::to_owned)?.into())),
        }
    }

    /// Some servers decode `%2F`, or strip `;...`, before they resolve dots.
    fn segment(&self, template: &Template) -> Result<String, Outcome> {
        let plain = self.text(template, str::to_owned)?;
        let decoded = percent_encoding::percent_decode_str(&plain).decode_utf8_lossy();
        let climbs = decoded.split(['/', '\\', ';']).any(|part| matches!(part.trim(), "." | ".."));
        if template.placeholders().next().is_some() && (climbs || plain.is_empty()) {
            return Err(Outcome::invalid("a value in the address cannot be empty, \".\" or \"..\""));
        }
        self.text(template, url_component)
    }

    fn table(&self, fields: &[(String, BodyValue)]) -> Result<Map<String, Value>, Outcome> {
        let field =
            |(name, value): &(String, _)| Some(self.body(value).transpose()?.map(|value| (name.clone(), value)));
        fields.iter().filter_map(field).collect()
    }

    fn body(&self, value: &BodyValue) -> Result<Option<Value>, Outcome> {
        Ok(match value {
            BodyValue::Fixed(value) => Some(value.clone()),
            BodyValue::Text(template) => self.json(template)?,
            BodyValue::List(items) => {
                Some(items.iter().filter_map(|item| self.body(item).transpose()).collect::<Result<_, _>>()?)
            }
            BodyValue::Table(fields) => Some(self.table(fields)?.into()),
        })
    }
}
