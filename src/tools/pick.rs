//! Filters a tool's reply.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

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
/// as written, so a long id or an exact price is not rounded.
pub fn pick(reply: &str, paths: &[String]) -> Option<Picked> {
    let paths: Vec<_> = paths.iter().map(|path| path.trim()).collect();
    keep(serde_json::from_str(reply).ok()?, &paths, limits::JSON_DEPTH)
}

/// Names a field in which the reply reports errors, as GraphQL and JSON-RPC do under a 200, unless it is picked.
pub fn hidden_errors(reply: &str, paths: &[String]) -> Option<&'static str> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(reply).ok()?;
    let is_filled = |field: &&RawValue| {
        let text: String = field.get().chars().filter(|it| !it.is_whitespace()).take(6).collect();
        !["null", "false", "0", "[]", "{}", "\"\""].contains(&text.as_str())
    };
    let is_picked = |name: &str| paths.iter().any(|path| path.trim().split('.').next() == Some(name));
    ["errors", "error"].into_iter().find(|name| fields.get(*name).is_some_and(is_filled) && !is_picked(name))
}

fn keep(value: &RawValue, paths: &[&str], levels: usize) -> Option<Picked> {
    let levels = levels.checked_sub(1)?;
    if value.get() == "null" {
        return Some(whole(value));
    } else if value.get().starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
        if items.is_empty() {
            return Some(whole(value));
        }
        return Some(joined('[', items.into_iter().filter_map(|item| keep(item, paths, levels)).collect(), ']'));
    }
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(value.get()).ok()?;
    let mut kept = Vec::new();
    for name in paths.iter().filter_map(|path| path.split('.').next()) {
        let Some(field) = fields.remove(name) else { continue };
        let inner: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(name)?.strip_prefix('.')).collect();
        let field = if paths.contains(&name) { Some(whole(field)) } else { keep(field, &inner, levels) };
        kept.extend(field.map(|field| Picked { json: format!("{}:{}", json::text(&name), field.json), ..field }));
    }
    Some(joined('{', kept, '}'))
}

fn whole(value: &RawValue) -> Picked {
    Picked { json: value.get().to_owned(), found: if value.get() == "null" { Found::Null } else { Found::Value } }
}

fn joined(open: char, members: Vec<Picked>, close: char) -> Picked {
    let found = members.iter().map(|member| member.found).max().unwrap_or(Found::Nothing);
    let members: Vec<_> = members.into_iter().map(|member| member.json).collect();
    Picked { json: format!("{open}{}{close}", members.join(",")), found }
}

#[cfg(test)]
mod tests {
    use super::pick;

    fn picked(reply: &str, paths: &[&str]) -> Option<String> {
        pick(reply, &paths.iter().map(|path| path.to_string()).collect::<Vec<_>>()).map(|picked| picked.json)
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
