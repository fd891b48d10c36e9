//! Decides which mentions of a call are the same call, for every API. A server may mention one call several times:
//! as it opens, as it closes, again after a resume, and in the list at the end of the response.

use baton_protocol::json;
use serde_json::Value;

use crate::fault::Fault;

/// A mention is one account of a call, as far as it has been heard.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    /// The reader uses this number to find the mention again.
    pub key: usize,
    /// The id is empty if the server gave none.
    pub id: &'a str,
    /// The Responses API also gives an id to the Item that holds the call.
    pub item_id: &'a str,
    /// The server gave the call this place in its response.
    pub index: Option<u64>,
    pub name: &'a str,
    /// This is None if the call was opened and never closed.
    pub arguments: Option<&'a str>,
}

impl Mention<'_> {
    /// This can be told before the arguments have come, so that a reader can keep a likely repeat from the user.
    pub fn may_repeat(&self, earlier: &Self) -> bool {
        let has_same_place = self.index == earlier.index;
        match (earlier.id, self.id) {
            ("", _) => has_same_place,
            // A server that gives its calls ids gives one to each that is new.
            (_, "") => true,
            (first, second) => {
                first == second || (has_same_place && !self.item_id.is_empty() && self.item_id == earlier.item_id)
            }
        }
    }

    /// Servers rewrite the spacing of arguments and the order of their keys, so values are compared, and not text.
    fn parsed_arguments(&self) -> Option<Value> {
        let text = self.arguments.map(|text| if text.trim().is_empty() { "{}" } else { text })?;
        Some(json::canonical(&json::foreign_or_string(text), &[]))
    }

    fn is_alike(&self, other: &Self) -> bool {
        self.name == other.name
            && self.arguments.is_some()
            && (self.arguments == other.arguments || self.parsed_arguments() == other.parsed_arguments())
    }

    fn lacks_arguments(&self) -> bool {
        self.arguments.is_none_or(|text| matches!(text.trim(), "" | "{}"))
    }
}

enum Relation {
    /// The later mention adds nothing to the earlier one.
    Repeats,
    /// The later mention has the arguments that the earlier one lacked.
    Completes,
    Contradicts,
    Unrelated,
}

fn relation(earlier: &Mention, later: &Mention) -> Relation {
    if !later.may_repeat(earlier) || later.name != earlier.name {
        return Relation::Unrelated;
    }
    let has_same_id = !later.id.is_empty() && later.id == earlier.id;
    // Some servers give every call the same id, and then only its place tells one from another.
    let has_other_place = matches!((earlier.index, later.index), (Some(first), Some(second)) if first != second);
    if later.is_alike(earlier) {
        if !earlier.id.is_empty() || later.index.is_some() { Relation::Repeats } else { Relation::Unrelated }
    } else if later.arguments.is_none() || (later.lacks_arguments() && !has_other_place) {
        Relation::Repeats
    } else if has_other_place || !has_same_id {
        Relation::Unrelated
    } else if earlier.lacks_arguments() {
        Relation::Completes
    } else {
        Relation::Contradicts
    }
}

/// Keeps one mention of each call. Calls that are alike but have different ids are different calls.
pub fn distinct<'a>(mentions: impl IntoIterator<Item = Mention<'a>>) -> Result<Vec<Mention<'a>>, Fault> {
    let mut calls: Vec<Mention> = Vec::new();
    'mentions: for later in mentions {
        for earlier in &mut calls {
            match relation(earlier, &later) {
                Relation::Unrelated => continue,
                Relation::Repeats => {}
                Relation::Completes => *earlier = later,
                Relation::Contradicts => return Err(Fault::garbled("one call came twice, with different arguments")),
            }
            continue 'mentions;
        }
        calls.push(later);
    }
    Ok(calls)
}

/// These are the calls of a response that has both a stream and a final list, by the keys of their mentions.
pub struct Agreement {
    pub listed: Vec<ListedCall>,
    pub only_streamed: Vec<usize>,
}

pub struct ListedCall {
    pub key: usize,
    /// This is the key of the same call in the stream, if it was streamed.
    pub streamed: Option<usize>,
}

/// Either side may lack a call. If that could also be one call under two names, the response is refused, since
/// running a call twice is worse than asking again.
pub fn reconcile(streamed: &[Mention], listed: &[Mention]) -> Result<Agreement, Fault> {
    let tests: [fn(&Mention, &Mention) -> bool; 4] = [
        |streamed, listed| streamed.id == listed.id && streamed.is_alike(listed),
        |streamed, listed| {
            let has_one_without = streamed.lacks_arguments() || listed.arguments == Some("");
            streamed.id == listed.id && streamed.name == listed.name && has_one_without
        },
        |streamed, listed| streamed.is_alike(listed),
        |streamed, listed| streamed.name == listed.name && streamed.arguments.is_none(),
    ];
    let mut unmatched = streamed.to_vec();
    let mut pairs: Vec<(&Mention, Option<Mention>)> = listed.iter().map(|call| (call, None)).collect();
    for is_same in tests {
        for (call, twin) in pairs.iter_mut().filter(|(_, twin)| twin.is_none()) {
            *twin = unmatched.iter().position(|other| is_same(other, call)).map(|at| unmatched.remove(at));
        }
    }

    let only_listed: Vec<_> = pairs.iter().filter(|(_, twin)| twin.is_none()).map(|(call, _)| **call).collect();
    let has_look_alike =
        |calls: &[Mention], others: &[Mention]| calls.iter().any(|call| others.iter().any(|it| it.is_alike(call)));
    let both_have_extras = !only_listed.is_empty() && !unmatched.is_empty();
    if both_have_extras || has_look_alike(&only_listed, streamed) || has_look_alike(&unmatched, listed) {
        return Err(Fault::garbled("the stream and the final response do not list the same calls"));
    }
    let listed_call =
        |(call, twin): (&Mention, Option<Mention>)| ListedCall { key: call.key, streamed: twin.map(|twin| twin.key) };
    Ok(Agreement {
        listed: pairs.into_iter().map(listed_call).collect(),
        only_streamed: unmatched.iter().map(|call| call.key).collect(),
    })
}

/// An output is matched to its call by id, so a server's own ids can be sent back only if each call has its own.
pub fn are_usable_ids<'a>(ids: impl IntoIterator<Item = &'a str>) -> bool {
    let mut seen = std::collections::BTreeSet::new();
    ids.into_iter().all(|id| !id.is_empty() && seen.insert(id))
}
