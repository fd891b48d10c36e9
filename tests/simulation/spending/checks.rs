//! What must hold of spending. The provider's bill is the measure.

use std::rc::Rc;

use baton::ledger::{Page, UsageQuery, client};
use baton_protocol::identity::Identity;
use serde_json::{Value, json};

use super::bill::{Limits, OUTPUT_CAP, Scope};
use super::ledgers;
use super::people::Person;
use super::provider::WORD;
use super::run::{INSTRUCTIONS_TOKENS, Scene};
use crate::clock::DAY;
use crate::host::FakeHost;
use crate::objects::{Name, Object};

/// A ledger has just said that a budget is used up. That must not be for what is only held or lent.
pub fn refusal_is_true(scene: &Scene, message: &Value) {
    let number = |value: &Value| value.as_u64().unwrap();
    let (subject, limits, wish) = match (&message["statement"], &message["advance"]) {
        (Value::Null, advance) => {
            let key = advance["user_key"].as_str().unwrap();
            let person = scene.people.iter().find(|person| key == person.key()).unwrap();
            (person.subject.as_str(), &advance["limits"], &advance["wish"])
        }
        (statement, _) => {
            (statement["user"]["subject"].as_str().unwrap(), &statement["lease"][0], &statement["lease"][1])
        }
    };
    let [each_user, everyone, all_visitors] = ["each_user", "everyone", "all_visitors"].map(|it| number(&limits[it]));
    let (limits, input) = (Limits { each_user, everyone, all_visitors }, number(&wish["input"]));
    let is_used_up = |scope: &Scope| {
        // A request that is still under way has been counted only if it was stopped and is being measured.
        let lines = scene.bill.lines(scope);
        let ended = lines.iter().filter(|line| line.is_over.get() || line.has_new_attachment);
        let most: u64 = ended.map(|line| line.most_so_far()).sum();
        most.saturating_sub(ledgers::counted(scene, scope).0) + input > scope.limit(limits)
    };
    // The ledger may have decided just before midnight.
    let is_midnight = scene.world.clock.now.get() % DAY < 20;
    assert!(
        is_midnight || Scope::all_of(subject).iter().any(is_used_up),
        "{subject} was told that a budget was used up, though {input} tokens fit"
    );
}

/// Each request, with all that were sent before it that day, may pass the limit of its time by one answer.
pub fn no_budget_was_passed(scene: &Scene) {
    let users = scene.people.iter().map(|person| Scope::User(person.subject.clone()));
    for scope in users.chain([Scope::Visitors, Scope::Everyone]) {
        let (mut day, mut spent) = (0, 0);
        let margin = OUTPUT_CAP + if matches!(scope, Scope::User(_)) { 0 } else { scene.lent_blindly.get() };
        for line in scene.bill.lines(&scope).iter().filter(|line| line.foreseen_cost() > 0) {
            spent = line.foreseen_cost() + if line.day() == day { spent } else { 0 };
            day = line.day();
            let limit = scope.limit(line.limits);
            if spent > limit {
                scene.world.note("budget passed");
            }
            let is_excused = line.was_lent_blindly && !matches!(scope, Scope::User(_));
            assert!(
                is_excused || spent <= limit + margin,
                "the budget of {scope:?} was passed: {spent} of {limit} by {line:?}"
            );
        }
    }
}

pub fn stopping_hid_no_attachment(scene: &Scene) {
    for line in scene.bill.0.borrow().iter().filter(|line| line.has_new_attachment && !line.is_probe) {
        let outcome = line.outcome.borrow();
        let is_hidden = outcome.was_abandoned && outcome.billed > 0 && !outcome.was_forgotten;
        assert!(!is_hidden, "stopping hid the cost of an attachment: {line:?}");
        if outcome.was_measured && outcome.figures_read.is_some() {
            scene.world.note("stopped attachment measured");
        }
    }
}

fn conversations(scene: &Scene, person: &Person) -> Vec<Rc<Object>> {
    let is_theirs = |name: &Name| matches!(name, Name::Conversation(key) if key.starts_with(&person.key()));
    scene.world.objects().into_iter().filter(|object| is_theirs(&object.name)).collect()
}

/// Once all is quiet, both ledgers have the same usage, and it is what the provider billed.
pub async fn usage_agrees(scene: &Scene, person: &Person) {
    let (host, user) = (FakeHost::outside(&scene.world), Identity::new("", &person.subject));
    let query = || UsageQuery { page: Page { cursor: None, limit: 1000 }, ..UsageQuery::default() };
    let own = client::usage(&host, Some(&user), query()).await.unwrap().rows;
    let mut copied = client::usage(&host, None, query()).await.unwrap().rows;
    copied.retain(|row| row.user.as_ref() == Some(&user));
    assert_eq!(json!(own), json!(copied), "the operator's usage differs from the user's");

    let subject = &person.subject;
    let rows: Vec<_> = conversations(scene, person).iter().flat_map(|object| object.rows("turn/")).collect();
    let turns = rows.len() as u64 + scene.deleted_turns.borrow().get(subject).unwrap_or(&0);
    assert_eq!(own.iter().map(|row| row.turns).sum::<u64>(), turns, "a turn of {subject} was lost or doubled");
    if rows.iter().any(|row| row["turn"]["phase"]["ended"].to_string().contains("superseded")) {
        scene.world.note("superseded");
    }

    let lines = scene.bill.lines(&Scope::User(subject.clone()));
    let (least, most) = lines.iter().map(|line| line.fair_count()).fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    lines.iter().for_each(|line| scene.world.trace(&format!("{:?} {line:?}", line.fair_count())));
    let counted: u64 = own.iter().map(|row| row.usage.total_tokens.0).sum();
    assert!(
        (least..=most).contains(&counted),
        "usage differs from the provider's bill: {subject} has {counted}, and not {least} to {most}"
    );
    if least == most && least > 0 {
        scene.world.note("usage exact");
    }
}

pub fn files_agree(scene: &Scene, person: &Person) {
    let files = conversations(scene, person).into_iter().flat_map(|object| object.rows("file/"));
    let stored: u64 = files.map(|file| file["info"]["bytes"].as_u64().unwrap()).sum();
    let counted = ledgers::journal(scene, person)["file_bytes"].as_u64().unwrap_or_default();
    assert_eq!(counted, stored, "the ledger of {} counts other bytes than are stored", person.subject);
}

/// Once all is quiet, nothing that was held or lent may keep out a message that takes all that is left.
pub async fn what_is_left_can_be_spent(scene: &Scene, person: &Person, id: &str) {
    let left = |scope: &Scope| scope.limit(scene.limits.get()).saturating_sub(ledgers::counted(scene, scope).1);
    let left = Scope::all_of(&person.subject).iter().map(left).min().unwrap();
    if left <= INSTRUCTIONS_TOKENS {
        return;
    }
    let input = WORD.repeat((left - INSTRUCTIONS_TOKENS) as usize);
    let mut reply = person.post(id, input.into()).await.expect("a message failed though nothing was wrong");
    let text = String::from_utf8(reply.body_mut().read(usize::MAX).await.unwrap()).unwrap();
    let end = text.trim_end().lines().rfind(|line| line.contains('{')).unwrap_or_default();
    assert!(
        text.contains("\"status\":\"completed\""),
        "a hold leaked: {} has {left} left, but got {end}",
        person.subject
    );
    scene.world.note("last of the budget admitted");
}
