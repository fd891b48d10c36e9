//! Filters a tool's reply.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use baton_protocol::raw::for_each_member;
use baton_protocol::{json, limits};

pub struct Picked {
    pub json: String,
    pub found: Found,
}

/// This is the most that any path led to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Found {
    Nothing,
    Null,
    /// An empty list counts as a value, since it is how a search says that nothing matched.
    Value,
}

/// Keeps the fields of a JSON reply that dotted `paths` name, through any arrays on the way. What is kept is copied
/// as written, so a long id or an exact price is not rounded. Past `most_bytes` it would be cut, so copying stops there.
pub fn pick(reply: &str, paths: &[String], most_bytes: usize) -> Option<Picked> {
    let paths: Vec<_> = paths.iter().map(|path| path.trim()).collect();
    let mut excerpt = Excerpt { json: String::new(), most_bytes };
    let found = excerpt.keep(serde_json::from_str(reply).ok()?, &paths, limits::JSON_DEPTH)?;
    Some(Picked { json: excerpt.json, found })
}

/// Names a field in which the reply reports errors, as GraphQL and JSON-RPC do under a 200, unless it is picked.
pub fn hidden_errors(reply: &str, paths: &[String]) -> Option<&'static str> {
    const NAMES: [&str; 2] = ["errors", "error"];
    let fields = fields_named(serde_json::from_str(reply).ok()?, &NAMES)?;
    let is_filled = |field: &&RawValue| {
        let text: String = field.get().chars().filter(|it| !it.is_whitespace()).take(6).collect();
        !["null", "false", "0", "[]", "{}", "\"\""].contains(&text.as_str())
    };
    let is_picked = |name: &str| paths.iter().any(|path| path.trim().split('.').next() == Some(name));
    NAMES.into_iter().find(|name| fields.get(name).is_some_and(is_filled) && !is_picked(name))
}

fn fields_named<'a, 'name>(object: &'a RawValue, names: &[&'name str]) -> Option<BTreeMap<&'name str, &'a RawValue>> {
    let mut fields = BTreeMap::new();
    for_each_member(object, &mut |name, field| {
        fields.extend(names.iter().find(|wanted| name == Some(wanted)).map(|name| (*name, field)));
    })?;
    Some(fields)
}

struct Excerpt {
    json: String,
    most_bytes: usize,
}

impl Excerpt {
    /// Gives None for a value in which no field can be picked. Nothing is then written.
    fn keep(&mut self, value: &RawValue, paths: &[&str], levels: usize) -> Option<Found> {
        let levels = levels.checked_sub(1)?;
        match value.get().as_bytes().first() {
            Some(b'n') => Some(self.keep_whole(value)),
            Some(b'[') => self.keep_items(value, paths, levels),
            Some(b'{') => self.keep_fields(value, paths, levels),
            _ => None,
        }
    }

    fn keep_items(&mut self, list: &RawValue, paths: &[&str], levels: usize) -> Option<Found> {
        let mut most_found = None;
        self.write("[");
        for_each_member(list, &mut |_, item| {
            let found = self.keep_member("", |excerpt| excerpt.keep(item, paths, levels));
            most_found = most_found.max(Some(found));
        })?;
        self.write("]");
        Some(most_found.unwrap_or(Found::Value))
    }

    fn keep_fields(&mut self, object: &RawValue, paths: &[&str], levels: usize) -> Option<Found> {
        let names: Vec<_> = paths.iter().filter_map(|path| path.split('.').next()).collect();
        let mut fields = fields_named(object, &names)?;
        let mut most_found = Found::Nothing;
        self.write("{");
        for name in names {
            let Some(field) = fields.remove(name) else { continue };
            let inner: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(name)?.strip_prefix('.')).collect();
            let keep = |excerpt: &mut Self| {
                if paths.contains(&name) {
                    Some(excerpt.keep_whole(field))
                } else {
                    excerpt.keep(field, &inner, levels)
                }
            };
            most_found = most_found.max(self.keep_member(&(json::text(&name) + ":"), keep));
        }
        self.write("}");
        Some(most_found)
    }

    /// Writes a comma and a label before the member, and takes them back if the member is not kept.
    fn keep_member(&mut self, label: &str, keep: impl FnOnce(&mut Self) -> Option<Found>) -> Found {
        let before = self.json.len();
        self.write(if self.json.ends_with(['[', '{']) { "" } else { "," });
        self.write(label);
        keep(self).unwrap_or_else(|| {
            self.json.truncate(before);
            Found::Nothing
        })
    }

    fn keep_whole(&mut self, value: &RawValue) -> Found {
        self.write(value.get());
        if value.get() == "null" { Found::Null } else { Found::Value }
    }

    /// The excerpt runs at least a character past its limit, so that it is seen to need cutting.
    fn write(&mut self, text: &str) {
        if let Some(room) = self.most_bytes.checked_sub(self.json.len()) {
            self.json.push_str(json::cut(text, room + size_of::<char>()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::pick;

    fn picked(reply: &str, paths: &[&str]) -> Option<String> {
        pick(reply, &paths.iter().map(|path| path.to_string()).collect::<Vec<_>>(), 1000).map(|picked| picked.json)
    }

    #[test]
    fn keeps_named_fields_through_arrays() {
        let reply = r#"{"secret":1,"orders":[{"id":12345678901234567890123,"card":"x"},{"id":2}],"total":1.10}"#;
        let kept = r#"{"orders":[{"id":12345678901234567890123},{"id":2}],"total":1.10}"#;
        assert_eq!(picked(reply, &["orders.id", "total", "absent"]).unwrap(), kept);
        assert_eq!(picked(r#" [{"a":1,"b":2}]"#, &["a"]).unwrap(), r#"[{"a":1}]"#);
    }

    #[test]
    fn lets_nothing_through_that_was_not_named() {
        assert_eq!(picked("<html>secret</html>", &["a"]), None);
        assert_eq!(picked(r#""secret""#, &["a"]), None);
        assert_eq!(picked(r#"{"a":"secret"}"#, &["a.b"]).unwrap(), "{}");
    }
}
