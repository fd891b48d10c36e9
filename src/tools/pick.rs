//! Filters a tool's reply.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use baton_protocol::{json, limits};

/// Keeps the fields of a JSON reply that dotted `paths` name, through any arrays on the way. What is kept is copied
/// as written, so a long id or an exact price is not rounded.
pub fn pick(reply: &str, paths: &[String]) -> Option<String> {
    let paths: Vec<_> = paths.iter().map(|path| path.trim()).collect();
    keep(serde_json::from_str(reply).ok()?, &paths, limits::JSON_DEPTH)
}

fn keep(value: &RawValue, paths: &[&str], levels: usize) -> Option<String> {
    let levels = levels.checked_sub(1)?;
    if value.get().starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
        let kept: Vec<_> = items.into_iter().filter_map(|item| keep(item, paths, levels)).collect();
        return Some(format!("[{}]", kept.join(",")));
    }
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(value.get()).ok()?;
    let mut kept = Vec::new();
    for name in paths.iter().filter_map(|path| path.split('.').next()) {
        let Some(field) = fields.remove(name) else { continue };
        let inner: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(name)?.strip_prefix('.')).collect();
        let field = if paths.contains(&name) { Some(field.get().to_owned()) } else { keep(field, &inner, levels) };
        kept.extend(field.map(|field| format!("{}:{field}", json::text(&name))));
    }
    Some(format!("{{{}}}", kept.join(",")))
}

#[cfg(test)]
mod tests {
    use super::pick;

    fn picked(reply: &str, paths: &[&str]) -> Option<String> {
        pick(reply, &paths.iter().map(|path| path.to_string()).collect::<Vec<_>>())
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
