//! What must hold after any run, judged from the outside.

use std::collections::{BTreeMap, BTreeSet};

use baton_protocol::error::Code;
use baton_protocol::event::{Event, Notice, Status};
use baton_protocol::fold::Fold;
use baton_protocol::ids::CallId;
use baton_protocol::json::wire_name;
use serde_json::{Value, json};

use crate::client::{ADMIN_CHAT, CHAT, Client, Tab};
use crate::provider::{Answered, markers};
use crate::world::World;

/// The markers of a turn, as its user saw them.
#[derive(Default)]
struct Seen {
    parent: Option<String>,
    /// The input, and then each step.
    parts: Vec<Vec<String>>,
    is_rejected: bool,
    was_repaired: bool,
    has_failed: bool,
}

fn fold(events: &[Event]) -> Vec<Event> {
    let mut fold = Fold::default();
    events.iter().for_each(|event| fold.push(event.clone()));
    fold.events
}

pub async fn turns_hold(client: &Client, tabs: Vec<Tab>, approved: &[String]) {
    let world = &client.world;
    let mut seen = BTreeMap::new();
    let mut allowed = approved.to_vec();
    for mut tab in tabs {
        let turn_id = tab.turn_id().unwrap().to_owned();
        let mut replay = Tab::default();
        tab.follow(client, &turn_id).await;
        replay.follow(client, &turn_id).await;
        assert!(replay.has_ended(), "a turn has no end");
        let events = fold(&replay.events);
        assert_eq!(fold(&tab.events), events, "a tab that followed the turn differs from one that replays it");

        each_call_has_one_result(&events);
        note_events(world, &tab.events);
        allowed.extend(events.iter().flat_map(|event| match event {
            Event::ToolCalled { name, arguments, .. } if name == "write" => markers(&arguments.to_string()),
            _ => Vec::new(),
        }));
        if client.get(&format!("{ADMIN_CHAT}/turns/{turn_id}/trace")).await["recoveries"] != 0 {
            world.note("recovery");
        }
        seen.insert(turn_id, read(&events));
    }

    let effects = world.effects.borrow();
    assert_eq!(effects.len(), effects.iter().collect::<BTreeSet<_>>().len(), "a side effect ran twice: {effects:?}");
    assert!(effects.iter().all(|effect| allowed.contains(effect)), "a call ran without leave: {effects:?}");
    let provider = world.provider.borrow();
    provider.answered.iter().for_each(|request| context_is_whole(request, &seen, provider.has_seen_poison));
}

fn each_call_has_one_result(events: &[Event]) {
    let ids = |pick: fn(&Event) -> Option<&CallId>| {
        let mut ids: Vec<_> = events.iter().filter_map(pick).collect();
        ids.sort();
        ids
    };
    let started = ids(|event| if let Event::ToolStarted { call_id, .. } = event { Some(call_id) } else { None });
    let results = ids(|event| if let Event::ToolResult { call_id, .. } = event { Some(call_id) } else { None });
    assert_eq!(started, results, "calls and results do not pair up");
    assert!(started.windows(2).all(|pair| pair[0] != pair[1]), "two calls share an id");
}

fn read(events: &[Event]) -> Seen {
    let mut seen = Seen::default();
    for event in events {
        match event {
            Event::TurnStarted { parent, input, .. } => {
                seen.parent = parent.as_ref().map(ToString::to_string);
                seen.parts.push(markers(&json!(input).to_string()));
            }
            Event::StepStarted { .. } => seen.parts.push(Vec::new()),
            Event::TextDelta { delta, .. } | Event::RefusalDelta { delta, .. } => {
                seen.parts.last_mut().unwrap().extend(markers(delta))
            }
            Event::ToolCalled { arguments, .. } => {
                seen.parts.last_mut().unwrap().extend(markers(&arguments.to_string()))
            }
            Event::Notice { code: Notice::ContextRepaired, .. } => seen.was_repaired = true,
            Event::TurnEnded { error: Some(error), .. } => {
                seen.has_failed = true;
                seen.is_rejected =
                    seen.parts.len() == 2 && matches!(error.code, Code::InputRejected | Code::ContextOverflow);
            }
            _ => {}
        }
    }
    seen
}

/// The model saw all that the user saw on this branch, once and in order, and nothing else.
fn context_is_whole(request: &Answered, turns: &BTreeMap<String, Seen>, has_seen_poison: bool) {
    let input = request.saw.iter().rfind(|marker| marker.starts_with("<u")).unwrap();
    let turn = turns.values().find(|turn| turn.parts[0].contains(input)).expect("a request belongs to no turn");
    let path: Vec<_> = std::iter::successors(Some(turn), |turn| turn.parent.as_ref().map(|id| &turns[id])).collect();
    let earlier = path.iter().skip(1).rev().filter(|turn| !turn.is_rejected).flat_map(|turn| turn.parts.concat());
    let earlier: Vec<_> = earlier.collect();

    // Refused text is left out with a notice, which a request that streamed nothing does not get to give.
    let step = turn.parts.iter().position(|part| part.iter().any(|marker| request.wrote.contains(marker)));
    let was_stuck = path[1..].windows(2).any(|pair| pair.iter().all(|turn| turn.has_failed));
    let may_omit = (has_seen_poison || was_stuck) && (step.is_none() || path.iter().any(|turn| turn.was_repaired));
    let fits = |parts: usize| {
        let mut expected = earlier.iter().chain(turn.parts[..parts].iter().flatten());
        if may_omit {
            request.saw.iter().all(|marker| expected.any(|it| it == marker))
        } else {
            expected.eq(&request.saw)
        }
    };
    let is_whole = step.map_or_else(|| (1..turn.parts.len()).any(fits), fits);
    assert!(is_whole, "the model saw {:?}, but the user saw {earlier:?} and {:?}", request.saw, turn.parts);
}

fn note_events(world: &World, events: &[Event]) {
    for event in events {
        world.note(&match event {
            Event::TurnEnded { error: Some(error), .. } => format!("failed {}", wire_name(error.code)),
            Event::TurnEnded { status: Status::Cancelled, reason, .. } => {
                format!("cancelled {}", wire_name(reason))
            }
            Event::TurnEnded { status, .. } => wire_name(status),
            Event::ToolResult { status, .. } => format!("tool {}", wire_name(status)),
            Event::Notice { code, .. } => wire_name(code),
            Event::StepDiscarded { .. } => "step.discarded".to_owned(),
            Event::TurnWaiting { .. } => "turn.waiting".to_owned(),
            _ => continue,
        });
    }
}

/// KV and the ledgers have caught up with the conversation.
pub async fn copies_agree(client: &Client) {
    let history = client.get(CHAT).await;
    let last = history["turns"].as_array().unwrap().last().unwrap()["turn_id"].as_str().unwrap();
    let trace = client.get(&format!("{ADMIN_CHAT}/turns/{last}/trace")).await;
    let published = client.world.kv.borrow().values().next().and_then(|(value, _)| value.clone());
    let pointer: Value = serde_json::from_str(&published.expect("no pointer was published")).unwrap();
    assert_eq!(
        (&pointer["response_id"], &pointer["updated_at"]),
        (&trace["response_id"], &history["updated_at"]),
        "KV is behind"
    );

    let list = client.get("/v1/conversations").await;
    assert_eq!(list["conversations"].as_array().unwrap().len(), 1);
    assert_eq!(list["conversations"][0]["updated_at"], history["updated_at"], "the list is behind");
    assert_eq!(client.get("/v1/admin/reviews").await["reviews"], json!([]), "a review outlived its turn");

    let total = |usage: &Value| usage["total_tokens"].as_u64().unwrap();
    let rows = client.world.disk.borrow().current.rows.clone();
    let turns = rows
        .iter()
        .filter(|(key, _)| key.starts_with("turn/"))
        .map(|(_, row)| serde_json::from_slice::<Value>(row).unwrap());
    let spent: u64 = turns
        .flat_map(|turn| turn["trace"]["requests"].as_array().unwrap().clone())
        .map(|it| total(&it["usage"]))
        .sum();
    let report = client.get("/v1/admin/usage").await;
    assert_eq!(
        report["rows"].as_array().unwrap().iter().map(|row| total(&row["usage"])).sum::<u64>(),
        spent,
        "usage was lost or doubled"
    );
}

pub fn nothing_is_left(world: &World) {
    let disk = world.disk.borrow();
    assert!(disk.current.rows.is_empty() && disk.current.alarm.is_none(), "the object was not cleared");
    assert!(world.kv.borrow().values().all(|(value, _)| value.is_none()), "the pointer came back to KV");
    let is_listed = |key: &String| key.starts_with("recent/") || key.starts_with("review/");
    assert!(
        !world.ledgers.borrow().values().any(|ledger| ledger.borrow().current.rows.keys().any(is_listed)),
        "a ledger still lists it"
    );
}
