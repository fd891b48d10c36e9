//! Loads a tool's `http` or `service` table.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::bindings::{Bindings, header_name, header_value, web_url};
use super::problem::{Problem, at, ensure};
use crate::platform::http::Via;
use crate::template::{Placeholder, Template};
use crate::tools::endpoint::{BodyValue, CONVERSATION_HEADER, Endpoint, IDEMPOTENCY_HEADER, USER_HEADER};
use baton_protocol::json;
use http::Method;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table, such as { url = \"https://...\" }")]
pub struct Fields {
    binding: Option<String>,
    url: Option<String>,
    method: Option<String>,
    headers: Map<String, Value>,
    query: Map<String, Value>,
    body: Map<String, Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Http,
    Service,
}

pub fn load(fields: Fields, kind: Kind, parameters: &Value, bindings: &Bindings) -> Result<Endpoint, Problem> {
    let service = kind == Kind::Service;
    let via = match fields.binding.as_deref().map(str::trim) {
        Some(name) if service && bindings.has_resource(name) => Via::Service(name.to_owned()),
        _ if service => return Err("binding: it must name a [[services]] binding of this Worker".into()),
        Some(_) => return Err("binding: only a `service` tool has one".into()),
        None => Via::Internet,
    };
    let method = fields.method.as_deref().unwrap_or("POST").trim();
    let method = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE]
        .into_iter()
        .find(|known| known.as_str().eq_ignore_ascii_case(method));
    let method = method.ok_or("method: it must be GET, POST, PUT, PATCH or DELETE")?;

    let url = match fields.url.as_deref().unwrap_or_default().trim() {
        path if service && !path.contains("://") => format!("http://service/{}", path.trim_start_matches('/')),
        url => url.to_owned(),
    };
    let (address, query) = url.split_once('?').unwrap_or((&url, ""));
    let mut segments = address.split('/');
    let origin = segments.by_ref().take(3).collect::<Vec<_>>().join("/");
    ensure(!origin.contains('{'), "url: a placeholder cannot stand in the host. Move it to the path or query")?;
    ensure(!url.contains('#'), "url: a # is never sent to a server. Remove it, or write %23")?;
    let origin = web_url(&origin).map_err(at("url"))?.origin().ascii_serialization();

    let mut reader = Reader { parameters, bindings, placed: Vec::new() };
    let path = segments.map(|segment| reader.template(segment)).collect::<Result<_, _>>().map_err(at("url"))?;
    let in_url = form_urlencoded::parse(query.as_bytes()).map(|(name, value)| (name.into_owned(), value.into()));
    let query = reader.each("query", in_url.chain(fields.query), |reader, name, value| {
        ensure(!name.contains('{'), "a placeholder cannot stand in a parameter's name")?;
        Ok((name, reader.text(&value)?))
    })?;
    let headers = reader.each("headers", fields.headers, Reader::header)?;
    let body = reader.each("body", fields.body, |reader, name, value| Ok((name, reader.body(value)?)))?;

    let endpoint = Endpoint { via, method, origin, path, query, headers, body, placed: reader.placed };
    ensure(endpoint.has_body() || endpoint.body.is_empty(), "body: GET and DELETE have none. Use `query`")?;
    Ok(endpoint)
}

struct Reader<'a> {
    parameters: &'a Value,
    bindings: &'a Bindings,
    placed: Vec<String>,
}

impl Reader<'_> {
    fn each<T>(
        &mut self,
        field: &str,
        values: impl IntoIterator<Item = (String, Value)>,
        read: impl Fn(&mut Self, String, Value) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let read = |(name, value): (String, Value)| {
            let place = format!("{field}.{name}");
            read(self, name, value).map_err(at(&place))
        };
        values.into_iter().map(read).collect()
    }

    fn template(&mut self, text: &str) -> Result<Template, Problem> {
        let declares = |name: &str| self.parameters.get("properties").and_then(|all| all.get(name)).is_some();
        let is_word =
            |name: &str| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it));
        let template = Template::parse(text, is_word);
        for placeholder in template.placeholders() {
            match placeholder {
                Placeholder::Named(name) if declares(name) => self.placed.push(name.clone()),
                Placeholder::Named(name) => {
                    return Err(format!("{{{name}}} is not in parameters.properties. Add it, or fix its spelling"));
                }
                Placeholder::User if declares("user") => {
                    return Err("{user} is the signed-in user, so rename the parameter called `user`".into());
                }
                _ => {}
            }
        }
        Ok(template)
    }

    fn text(&mut self, value: &Value) -> Result<Template, Problem> {
        if let Some(secret) = self.bindings.secret_reference(value) {
            return secret.map(Template::literal);
        }
        ensure(!value.is_object() && !value.is_array(), "it must be text, or { secret = NAME }")?;
        self.template(&json::plain(value))
    }

    fn header(&mut self, name: String, value: Value) -> Result<(String, Template), Problem> {
        let name = header_name(&name)?;
        let own = [USER_HEADER, CONVERSATION_HEADER, IDEMPOTENCY_HEADER, "host", "content-length"];
        ensure(!own.contains(&name.as_str()), "Baton sets this header itself. Remove it")?;
        let value = self.text(&value)?;
        header_value(&value.fill(|_| Ok::<_, Problem>(String::new()))?)?;
        Ok((name, value))
    }

    fn body(&mut self, value: Value) -> Result<BodyValue, Problem> {
        if let Some(secret) = self.bindings.secret_reference(&value) {
            return Ok(BodyValue::Fixed(secret?.into()));
        }
        Ok(match value {
            Value::String(text) => BodyValue::Text(self.template(&text)?),
            Value::Array(items) => {
                BodyValue::List(items.into_iter().map(|it| self.body(it)).collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(name, value)| Ok((name, self.body(value)?)));
                BodyValue::Table(fields.collect::<Result<_, Problem>>()?)
            }
            fixed => BodyValue::Fixed(fixed),
        })
    }
}
