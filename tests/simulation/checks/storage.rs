//! Checks on what is stored: in the conversation's object, in KV and in the ledgers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::client::{ADMIN_CHAT, CHAT, Client};
use crate::markers::{ATTACHMENT_START, markers};
use crate::world::World;

fn turn_rows(world: &World) -> Vec<Value> {
    let disk = world.disk.borrow();
    let rows = disk.current.rows.iter().filter(|(key, _)| key.starts_with("turn/"));
    rows.map(|(_, row)| serde_json::from_slice(row).unwrap()).collect()
}

/// This reads the rows, because a request would wake the object and so hide a turn that was stuck.
pub fn every_turn_has_ended(world: &World, turns_sent: usize) {
    let rows = turn_rows(world);
    assert!(rows.iter().all(|row| row["turn"]["phase"]["ended"].is_object()), "a turn did not end by itself");
    assert_eq!(rows.len(), turns_sent, "one request made two turns");
}

pub fn is_deleted(world: &World) -> bool {
    !world.disk.borrow().current.rows.keys().any(|key| key.starts_with("turn/"))
}

/// Gives every marker in the object's rows, and `ATTACHMENT_START` if they hold the bytes of any file.
pub fn stored_content(world: &World) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for row in world.disk.borrow().current.rows.values() {
        let text = String::from_utf8_lossy(row);
        found.extend(markers(&text));
        if text.contains(ATTACHMENT_START) {
            found.insert(ATTACHMENT_START.to_owned());
        }
    }
    found
}

/// KV and the ledgers have caught up with the conversation.
pub async fn copies_agree(client: Client) {
    let history = client.get(CHAT).await;
    let last = history["turns"].as_array().unwrap().last().unwrap()["turn_id"].as_str().unwrap();
    let trace = client.get(&format!("{ADMIN_CHAT}/turns/{last}/trace")).await;
    if trace["recoveries"] != 0 {
        client.world.note("recovery");
    }
    let published = client.world.kv.borrow().values().next().and_then(|row| Some(row.stored.as_ref()?.text.clone()));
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
    let spent: u64 = turn_rows(&client.world)
        .iter()
        .flat_map(|turn| turn["trace"]["requests"].as_array().unwrap().clone())
        .map(|it| total(&it["usage"]))
        .sum();
    // A user who waits for a budget can take longer than the 30 days that a report covers by default.
    let report = client.get("/v1/admin/usage?from=2027-01-01").await;
    assert_eq!(
        report["rows"].as_array().unwrap().iter().map(|row| total(&row["usage"])).sum::<u64>(),
        spent,
        "usage was lost or doubled"
    );
}

pub fn nothing_is_left(world: &World) {
    let disk = world.disk.borrow();
    assert!(disk.current.rows.is_empty() && disk.current.alarm.is_none(), "the object was not cleared");
    assert!(world.kv.borrow().values().all(|row| row.stored.is_none()), "the pointer came back to KV");
    let is_listed = |key: &String| key.starts_with("recent/") || key.starts_with("review/");
    for ledger in world.objects().iter().filter(|object| object.is_ledger()) {
        let has_recent = ledger.rows("journal").iter().any(|journal| journal["recent"] != json!([]));
        assert!(!has_recent && !ledger.disk.borrow().current.rows.keys().any(is_listed), "a ledger still lists it");
    }
}
