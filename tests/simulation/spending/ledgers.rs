//! Reads the users' ledgers from their rows, at moments when a request would be too slow or would disturb them.

use std::collections::BTreeMap;

use baton_protocol::time::Instant;
use serde_json::Value;

use super::bill::Scope;
use super::people::Person;
use super::run::Scene;
use crate::objects::Name;

/// Gives the tokens that the ledgers of these people have counted before today, and today.
pub fn counted(scene: &Scene, scope: &Scope) -> (u64, u64) {
    let today = Instant(scene.world.clock.now.get()).utc_day();
    let mut sums = (0, 0);
    for person in scene.people.iter().filter(|person| scope.includes(&person.subject)) {
        for (day, tokens) in tokens_by_day(scene, person) {
            *(if day < today { &mut sums.0 } else { &mut sums.1 }) += tokens;
        }
    }
    sums
}

fn tokens_by_day(scene: &Scene, person: &Person) -> BTreeMap<String, u64> {
    let filed = rows(scene, person, "usage/");
    let journal = journal(scene, person);
    let recent = journal["tallies"].as_array().into_iter().flatten().map(|tally| &tally["row"]);
    let entry = |row: &Value| (row["day"].as_str().unwrap().to_owned(), row["usage"]["total_tokens"].as_u64().unwrap());
    filed.iter().chain(recent).map(entry).collect()
}

pub fn journal(scene: &Scene, person: &Person) -> Value {
    rows(scene, person, "journal").pop().unwrap_or_default()
}

fn rows(scene: &Scene, person: &Person, prefix: &str) -> Vec<Value> {
    scene.world.object(&Name::Ledger(format!("user:{}", person.key()))).rows(prefix)
}
