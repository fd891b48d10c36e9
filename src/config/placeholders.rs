//! Finds text that looks like a placeholder, but would be sent as it is written.

use serde_json::Value;
use strsim::osa_distance;

use super::problem::Problem;

const STAYS_LITERAL: &str = "a placeholder here is never filled in, and would stay literal text";

/// Gives a problem for each such field of an `AGENT_`, `TOOL_` or `PROVIDER_` table.
pub fn in_table(prefix: &str, table: &Value) -> Vec<Problem> {
    let mut texts = Vec::new();
    gather(table, &mut Vec::new(), &mut texts);
    let is_argument = |name: &str| table.pointer("/parameters/properties").is_some_and(|all| all.get(name).is_some());
    let judge = |(path, text): (Vec<&str>, Text)| {
        let problem = match (prefix, path.as_slice(), text) {
            ("AGENT_", ["instructions"], Text::Value(text)) => in_instructions(text),
            ("TOOL_", ["http" | "service", .., "prefix"], Text::BesideSecret(text))
            | ("TOOL_", ["http" | "service", ..], Text::Key(text))
            | ("TOOL_", ["hosted", "server_url" | "headers", ..], Text::Value(text))
            | ("PROVIDER_", _, Text::Value(text) | Text::BesideSecret(text)) => in_fixed_text(text),
            ("TOOL_", ["http" | "service", "url"], Text::Value(url)) => in_url(url, is_argument),
            ("TOOL_", ["http" | "service", ..], Text::Value(text)) => with_extra_marks(text, |_| true),
            (_, _, Text::Value(text) | Text::Key(text) | Text::BesideSecret(text)) => {
                braced(text).any(is_built_in).then(|| STAYS_LITERAL.to_owned())
            }
        };
        Some(format!("{}: {}", path.join("."), problem?))
    };
    texts.into_iter().filter_map(judge).collect()
}

/// In an address or a header, any word in braces was meant to be replaced.
pub fn in_fixed_text(text: &str) -> Option<Problem> {
    braced(text).next().map(|_| STAYS_LITERAL.to_owned())
}

#[derive(Clone, Copy)]
enum Text<'a> {
    Key(&'a str),
    Value(&'a str),
    BesideSecret(&'a str),
}

fn gather<'a>(value: &'a Value, path: &mut Vec<&'a str>, texts: &mut Vec<(Vec<&'a str>, Text<'a>)>) {
    match value {
        Value::String(text) => texts.push((path.clone(), Text::Value(text))),
        Value::Array(items) => items.iter().for_each(|item| gather(item, path, texts)),
        Value::Object(fields) => {
            for (key, field) in fields {
                texts.push((path.clone(), Text::Key(key)));
                path.push(key);
                match field {
                    Value::String(text) if key == "prefix" && fields.contains_key("secret") => {
                        texts.push((path.clone(), Text::BesideSecret(text)));
                    }
                    _ => gather(field, path, texts),
                }
                path.pop();
            }
        }
        _ => {}
    }
}

/// Gives each word that stands alone in braces.
fn braced(text: &str) -> impl Iterator<Item = &str> {
    let is_word = |word: &&str| {
        word.starts_with(char::is_alphabetic) && word.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it))
    };
    text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.trim())).filter(is_word)
}

fn is_built_in(word: &str) -> bool {
    matches!(word, "user" | "date") || word.starts_with("claims.")
}

/// Other braces are text by design, so only words that are close to a real placeholder count here.
fn in_instructions(text: &str) -> Option<Problem> {
    let is_near = |word: &&str| {
        let lower = word.to_lowercase();
        let start = lower.split(['.', '_']).next().unwrap_or_default();
        let is_alike = ["user", "date", "today", "username", "userid"].contains(&start)
            || ["usr", "uesr", "dtae", "current_date"].contains(&lower.as_str())
            || osa_distance(start, "claims") <= 1;
        is_alike && !is_built_in(word)
    };
    let fix = "The placeholders are {user}, {date} and {claims.NAME}";
    let near = braced(text).find(is_near).map(|word| format!("{{{word}}} would stay literal text. {fix}"));
    near.or_else(|| with_extra_marks(text, is_built_in))
}

/// Such a placeholder is filled in, but the marks that another template language puts around it are left.
fn with_extra_marks(text: &str, is_filled: fn(&str) -> bool) -> Option<Problem> {
    let mut after_dollars = text.split('$').skip(1).filter_map(|rest| rest.get(..=rest.find('}')?));
    let has_dollar = after_dollars.any(|rest| rest.rfind('{') == Some(0) && braced(rest).any(is_filled));
    let problem = "the $ before a placeholder would stay literal text. If it is a currency, put a space after it";
    has_dollar.then(|| problem.to_owned()).or_else(|| doubled(text, is_filled))
}

fn doubled(text: &str, is_filled: impl Fn(&str) -> bool) -> Option<Problem> {
    let mut inner = text.split("{{").skip(1).filter_map(|rest| Some(format!("{{{}}}", rest.split_once("}}")?.0)));
    let is_doubled = inner.any(|inner| !inner.contains(['"', ':']) && braced(&inner).any(&is_filled));
    is_doubled.then(|| "a placeholder has one pair of braces. The second pair would stay literal text".to_owned())
}

fn in_url(url: &str, is_argument: impl Fn(&str) -> bool) -> Option<Problem> {
    let path = url.split('?').next().unwrap_or_default();
    let other_style = |segment: &str| {
        let name = segment.trim_start_matches([':', '<']).trim_end_matches('>');
        let is_escaped = name.to_uppercase().starts_with("%7B") && name.to_uppercase().ends_with("%7D");
        is_escaped || segment.starts_with("${") || (name != segment && (name == "user" || is_argument(name)))
    };
    let problem = "a placeholder is written {name}. In any other style it would stay literal text";
    path.split('/').any(other_style).then(|| problem.to_owned()).or_else(|| with_extra_marks(url, |_| true))
}
