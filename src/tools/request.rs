//! Turns a call into an HTTP request. The model's words stay text: they cannot change the host, climb the path,
//! add a header or replace a fixed field. A call is sent whole or refused, because a part of it is another call.

use serde_json::{Map, Value};

use super::endpoint::{BodyValue, CONVERSATION_HEADER, Endpoint, IDEMPOTENCY_HEADER, USER_HEADER};
use super::field_name;
use super::tool::CallContext;
use crate::platform::http::{JSON, Outgoing, Payload, header_text, set_header, url_component};
use crate::template::{Placeholder, Template};
use baton_engine::Outcome;
use baton_protocol::identity::Caller;
use baton_protocol::json;
use http::HeaderMap;

/// If the request cannot be made, the error is the outcome of the call.
pub fn build(endpoint: &Endpoint, arguments: &Value, context: &CallContext) -> Result<Outgoing, Outcome> {
    let mut request = fill(endpoint, arguments, &context.caller)?;
    set_header(&mut request.headers, USER_HEADER, &header_text(&context.caller.identity.subject));
    set_header(&mut request.headers, CONVERSATION_HEADER, context.conversation_id.as_str());
    set_header(&mut request.headers, IDEMPOTENCY_HEADER, context.call_id.as_str());
    Ok(request)
}

/// Makes all of the request but Baton's own headers.
pub fn fill(endpoint: &Endpoint, arguments: &Value, caller: &Caller) -> Result<Outgoing, Outcome> {
    let filler = Filler { arguments, caller };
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
    let rest = unplaced(endpoint, arguments)?;
    if endpoint.has_body() {
        body.extend(rest);
    } else {
        query.extend(rest);
    }
    let query = query_string(&query)?;
    if !query.is_empty() {
        url = format!("{url}?{query}");
    }

    let mut headers = HeaderMap::new();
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

/// A null cannot be sent in a query or a header. Without that filter, or a header such as `If-Match`, the call would
/// reach further than the one that was shown.
pub fn ensure_no_condition_is_lost(endpoint: &Endpoint, arguments: &Value) -> Result<(), Outcome> {
    let preconditions = endpoint.headers.iter().filter(|(name, _)| name.starts_with("if-"));
    let conditions: Vec<_> = endpoint.query.iter().chain(preconditions).filter_map(|(_, value)| value.only()).collect();
    let is_condition = |name: &String| {
        conditions.contains(&&Placeholder::Named(name.clone()))
            || !(endpoint.has_body() || endpoint.placed.contains(name))
    };
    match arguments.as_object().into_iter().flatten().find(|(name, value)| value.is_null() && is_condition(name)) {
        Some((name, _)) => Err(Outcome::invalid(&format!(
            "`{}` cannot be null, since the call would then be sent without that condition",
            json::cut(name, 100)
        ))),
        None => Ok(()),
    }
}

/// Gives the arguments that are sent under their own names.
fn unplaced(endpoint: &Endpoint, arguments: &Value) -> Result<Vec<(String, Value)>, Outcome> {
    let mut rest = Vec::new();
    for (name, value) in arguments.as_object().into_iter().flatten() {
        if endpoint.placed.contains(name) {
            continue;
        }
        let mut fixed = endpoint.query.iter().map(|(name, _)| name).chain(endpoint.body.iter().map(|(name, _)| name));
        if fixed.any(|fixed| field_name::overlap(fixed, name)) {
            let name = json::cut(name, 100);
            return Err(Outcome::invalid(&format!("`{name}` clashes with a field that the tool sets itself")));
        }
        rest.push((name.clone(), value.clone()));
    }
    Ok(rest)
}

/// A list repeats its name. Null is left out, since that is how a query says that there is no value.
fn query_string(pairs: &[(String, Value)]) -> Result<String, Outcome> {
    let mut encoded = Vec::new();
    for (name, value) in pairs.iter().filter(|(_, value)| !value.is_null()) {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        // Leaving such a list out would turn "none of them" into "all of them".
        if values.is_empty() || values.contains(&Value::Null) {
            let name = json::cut(name, 100);
            return Err(Outcome::invalid(&format!("`{name}` goes in a query, so it cannot be empty or hold a null")));
        }
        let pair = |value| format!("{}={}", url_component(name), url_component(&json::plain(value)));
        encoded.extend(values.iter().map(pair));
    }
    Ok(encoded.join("&"))
}

struct Filler<'a> {
    arguments: &'a Value,
    caller: &'a Caller,
}

impl Filler<'_> {
    fn value(&self, placeholder: &Placeholder) -> Result<Option<Value>, Outcome> {
        match placeholder {
            Placeholder::User => Ok(Some(self.caller.identity.subject.as_str().into())),
            Placeholder::Named(name) => Ok(self.arguments.get(name).filter(|value| !value.is_null()).cloned()),
            // A blank claim would drop the filter that it stands for.
            Placeholder::Claim(path) => match self.caller.claim(path) {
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
            // A null is kept, because in a body it can mean "clear this field".
            Some(Placeholder::Named(name)) => Ok(self.arguments.get(name).cloned()),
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
