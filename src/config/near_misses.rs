//! Finds bindings that Baton ignores, but whose names are almost ones that it reads.

use strsim::osa_distance;

use super::bindings::{self, Bindings};
use super::problem::Problem;

const PREFIXES: [&str; 3] = ["AGENT", "TOOL", "PROVIDER"];
const VARIABLES: [&str; 14] = [
    "ADMIN_TOKEN",
    "ALLOWED_ORIGINS",
    "AUTH_ALGORITHMS",
    "AUTH_AUDIENCE",
    "AUTH_HEADER",
    "AUTH_ISSUER",
    "AUTH_JWKS_URL",
    "AUTH_SECRET",
    "NOTICE",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OPENAI_MODEL",
    "REVIEW_WEBHOOK_SECRET",
    "REVIEW_WEBHOOK_URL",
];
/// Other tools use these names for the same settings, and they are too far off to be found by their spelling.
const SYNONYMS: [(&str, &[&str]); 3] = [
    ("OPENAI_API_KEY", &["OPENAI_KEY", "OPENAI_SECRET_KEY", "OPENAI_TOKEN", "OPENAI_API_TOKEN"]),
    ("OPENAI_BASE_URL", &["OPENAI_API_BASE", "OPENAI_API_BASE_URL", "OPENAI_API_URL", "OPENAI_URL", "OPENAI_ENDPOINT"]),
    ("OPENAI_MODEL", &["OPENAI_MODEL_NAME", "OPENAI_API_MODEL"]),
];
/// A required binding is not here, because its absence is an error already.
const RESOURCES: [&str; 3] = ["ADDRESS_RATE_LIMIT", "METRICS", "USER_RATE_LIMIT"];

pub fn find(bindings: &Bindings) -> Vec<Problem> {
    let mut guesses = Vec::new();
    for (name, value) in &bindings.values {
        let as_table = bindings::table(value).ok().and_then(|_| with_right_prefix(name));
        let as_setting = || nearest(name, &VARIABLES, |known| bindings.values.contains_key(known));
        guesses.extend(as_table.or_else(|| by_synonym(name)).or_else(as_setting).map(|meant| (name, meant)));
    }
    for name in &bindings.resources {
        guesses.extend(nearest(name, &RESOURCES, |known| bindings.has_resource(known)).map(|meant| (name, meant)));
    }
    let unused = guesses.into_iter().filter(|(name, _)| !is_named_by_a_table(name, bindings));
    unused.map(|(name, meant)| format!("{name}: Baton does not read this name. Did you mean {meant}?")).collect()
}

fn with_right_prefix(name: &str) -> Option<String> {
    let name = name.to_uppercase();
    let (start, rest) = name.split_once(['_', '-', '.']).unwrap_or((&name, "NAME"));
    let prefix = PREFIXES.iter().find(|prefix| osa_distance(prefix, start) <= 1)?;
    (!name.starts_with(&format!("{prefix}_"))).then(|| format!("{prefix}_{rest}"))
}

fn by_synonym(name: &str) -> Option<String> {
    let upper = name.to_uppercase();
    SYNONYMS.iter().find(|(_, others)| others.contains(&upper.as_str())).map(|(meant, _)| (*meant).to_owned())
}

fn nearest(name: &str, known: &[&str], is_set: impl Fn(&str) -> bool) -> Option<String> {
    let upper = name.to_uppercase();
    let is_near = |known: &&&str| match osa_distance(known, &upper) {
        // Beside the real thing, `OAUTH_SECRET` or `ADMIN_TOKEN_2` is more likely the operator's own.
        distance if is_set(known) => distance <= 1 && known.get(..1) == upper.get(..1),
        distance => distance <= if known.len() > 10 { 2 } else { 1 },
    };
    if known.contains(&name) { None } else { known.iter().find(is_near).map(|known| (*known).to_owned()) }
}

/// A table can name any secret or service, so `OPENAI_API_KEY2` is no slip if a provider uses it.
fn is_named_by_a_table(name: &str, bindings: &Bindings) -> bool {
    let mut tables = bindings.values.values().filter_map(|value| bindings::table(value).ok());
    tables.any(|table| table.to_string().split('"').any(|text| text.trim() == name))
}
