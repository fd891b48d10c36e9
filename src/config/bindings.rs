//! Reads the Worker's variables and secrets, in the forms in which people really write them.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Map, Value};
use url::Url;

use super::problem::{Problem, ensure};
use baton_protocol::json;

pub type Named<T> = BTreeMap<String, Rc<T>>;

#[derive(Clone, Default, PartialEq)]
pub struct Bindings {
    /// These are the variables and secrets.
    pub values: Map<String, Value>,
    /// These name everything else, such as namespaces, services and rate limiters.
    pub resources: Vec<String>,
}

impl Bindings {
    pub(super) fn has_resource(&self, name: &str) -> bool {
        self.resources.iter().any(|resource| resource == name)
    }

    /// The text is trimmed, since a secret is often pasted with its line end. Blank counts as not set.
    pub(super) fn text(&self, name: &str) -> Option<String> {
        let text = json::plain(self.values.get(name).filter(|value| !value.is_null())?);
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Reads a TOML list, the same as JSON text, or words parted by commas or spaces.
    pub(super) fn list(&self, name: &str) -> Result<Vec<String>, Problem> {
        let text = self.text(name).unwrap_or_default();
        let words: Vec<String> = match text.starts_with('[') {
            true => json::parse(text.as_bytes())?,
            false => text.split([',', ' ', '\n']).map(str::to_owned).collect(),
        };
        Ok(words.iter().map(|word| word.trim().to_owned()).filter(|word| !word.is_empty()).collect())
    }

    pub(super) fn secret(&self, name: &str) -> Result<String, Problem> {
        let name = name.trim();
        self.text(name).ok_or_else(|| {
            let is_name = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
            if is_name && (name.contains('_') || name.len() < 16) {
                format!("the secret {name} is not set. Run `wrangler secret put {name}`, or add it to .dev.vars")
            } else {
                "no secret has that name. Give a secret's name, such as MY_API_KEY, and never its value".to_owned()
            }
        })
    }

    /// Gives the text of `{ secret = NAME, prefix = "..." }`, or None if `value` is something else.
    pub(super) fn secret_reference(&self, value: &Value) -> Option<Result<String, Problem>> {
        let (fields, name) = (value.as_object()?, value.get("secret")?.as_str()?);
        let known = fields.keys().all(|key| key == "secret" || key == "prefix");
        let secret = ensure(known, "beside `secret` there may only be `prefix`").and_then(|()| self.secret(name));
        Some(secret.map(|secret| format!("{}{secret}", json::string_at(value, "/prefix"))))
    }

    /// Gives each variable with `prefix`, and the name that it declares.
    pub(super) fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = (&str, String, &Value)> {
        self.values.iter().filter_map(move |(variable, value)| {
            let (start, name) = variable.split_at_checked(prefix.len())?;
            start.eq_ignore_ascii_case(prefix).then(|| (variable.as_str(), name.to_lowercase(), value))
        })
    }

    pub(super) fn declares(&self, prefix: &str, name: &str) -> bool {
        self.with_prefix(prefix).any(|(_, declared, _)| declared == name)
    }
}

pub(super) fn table(value: &Value) -> Result<Value, Problem> {
    match value {
        Value::Object(_) => Ok(value.clone()),
        Value::String(text) if text.trim_start().starts_with('{') => json::parse(text.as_bytes()),
        _ => Err("it must be a TOML table or a JSON object. If it is a secret, rename it without this prefix".into()),
    }
}

/// Trims and lowers the keywords and names at `pointers`, so that `"Allow "` means `"allow"`.
pub(super) fn tidy(table: &mut Value, pointers: &[&str]) {
    fn lower(value: &mut Value) {
        match value {
            Value::String(word) => *word = word.trim().to_lowercase(),
            Value::Object(words) => {
                words.values_mut().for_each(lower);
                *words =
                    std::mem::take(words).into_iter().map(|(key, word)| (key.trim().to_lowercase(), word)).collect();
            }
            _ => {}
        }
    }
    for pointer in pointers {
        if let Some(value) = table.pointer_mut(pointer) {
            lower(value);
        }
    }
}

pub(super) fn web_url(text: &str) -> Result<Url, Problem> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("it must be a whole URL that starts with https:// or http://")?;
    ensure(url.username().is_empty() && url.password().is_none(), "put credentials in a header, not in the URL")?;
    Ok(url)
}

pub(super) fn header_name(name: &str) -> Result<String, Problem> {
    let name = name.trim().to_lowercase();
    let is_token = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    ensure(is_token, "a header's name has only letters, digits, - and _")?;
    Ok(name)
}

pub(super) fn header_value(value: &str) -> Result<(), Problem> {
    ensure(value.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "a header's value must be printable ASCII")
}
