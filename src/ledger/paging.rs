//! Reads rows a page at a time.

use std::collections::BTreeMap;

use baton_protocol::error::Result;
use serde::de::DeserializeOwned;

use super::message::Page;
use crate::platform::store::Store;

/// Gives a page of the rows whose keys begin with `prefix`, from `from` and up to and including `to`, and the next cursor.
/// The `unfiled` rows are treated as if they were stored.
pub fn scan<T: DeserializeOwned>(
    store: &Store,
    unfiled: BTreeMap<String, T>,
    prefix: &str,
    (from, to): (&str, &str),
    page: &Page,
) -> Result<(Vec<T>, Option<String>)> {
    let after = format!("{prefix}{}", page.cursor.as_deref().unwrap_or_default().max(from));
    let before = format!("{prefix}{to}~");
    let stored = if after < before { store.scan(&after, &before, page.limit + 1)? } else { Vec::new() };
    let in_range = unfiled.into_iter().filter(|(key, _)| after < *key && *key < before);
    let mut rows: Vec<_> = stored.into_iter().chain(in_range).collect::<BTreeMap<_, _>>().into_iter().collect();
    let has_more = rows.len() > page.limit;
    rows.truncate(page.limit);
    let cursor = rows.last().filter(|_| has_more).and_then(|(key, _)| key.strip_prefix(prefix)).map(str::to_owned);
    Ok((rows.into_iter().map(|(_, row)| row).collect(), cursor))
}
