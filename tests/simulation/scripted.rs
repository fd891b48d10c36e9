//! Short scenarios of things that take time, in a world where nothing goes wrong by chance.

use std::rc::Rc;

use baton::platform::http::{Incoming, header};
use baton_protocol::event::{CancelReason, Event, Reason, Status};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::checks::shown::text_of;
use crate::checks::storage;
use crate::client::{CHAT, Client, Tab};
use crate::clock::{DAY, HOUR};
use crate::configuration;
use crate::markers::markers;
use crate::objects::Name;
use crate::provider::Provider;
use crate::world::{FaultRates, World};

const SECOND: u64 = 1000;

/// Plays a scene with an agent that has these fields, and a model that falls silent for a while in each reply.
fn play(fields: Value, silence: u64, scene: impl AsyncFnOnce(Client, Rc<World>) + 'static) -> Rc<World> {
    let mut variables = configuration::plain();
    variables["PROVIDER_OPENAI"]["idle_timeout_ms"] = (silence + 5 * SECOND).into();
    variables["AGENT_CHAT"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let provider = Provider { keeps_responses: true, window: usize::MAX, silence, ..Provider::default() };
    let world = World::new(Rng::with_seed(0), FaultRates::default(), variables, provider);
    world.is_calm.set(true);
    let (client, shared) = (Client::new(&world), world.clone());
    world.play(async move { scene(client, shared).await });
    world
}

async fn post(client: &Client) -> Incoming {
    client.send("POST", &format!("{CHAT}/turns"), None, &json!({ "input": "<u0>" })).await
}

async fn read(world: &World, reply: Incoming) -> Tab {
    let mut tab = Tab::default();
    tab.read(world, reply.into_body()).await;
    tab
}

async fn open_another_tab(client: &Client) -> Incoming {
    let history = client.get(CHAT).await;
    let turn_id = history["turns"][0]["turn_id"].as_str().unwrap();
    client.send("GET", &format!("{CHAT}/turns/{turn_id}/events"), None, &Value::Null).await
}

/// Gives what has arrived on a stream since it was last read.
fn arrived(reply: &mut Incoming) -> String {
    String::from_utf8(reply.body_mut().0.take().unwrap().unwrap()).unwrap()
}

fn assert_completed_in_full(tab: &Tab) {
    let Some(Event::TurnEnded { status: Status::Completed, output_text, .. }) = tab.events.last() else {
        panic!("the turn did not complete: {:?}", tab.events.last());
    };
    assert!(!markers(output_text).is_empty() && *output_text == text_of(&tab.events));
}

#[test]
fn leaving_does_not_cancel_a_turn_while_another_tab_is_reading() {
    play(json!({ "on_disconnect": "cancel" }), 60 * SECOND, async |client, world| {
        let first = post(&client).await;
        let other = open_another_tab(&client).await;
        drop(first);
        assert_completed_in_full(&read(&world, other).await);
    });
}

#[test]
fn leaving_cancels_a_turn_once_the_last_tab_has_gone() {
    play(json!({ "on_disconnect": "cancel" }), 60 * SECOND, async |client, world| {
        drop((post(&client).await, open_another_tab(&client).await));
        world.clock.sleep(3 * SECOND).await;
        let tab = read(&world, open_another_tab(&client).await).await;
        let disconnected = Some(Reason::Cancelled(CancelReason::Disconnected));
        assert!(matches!(tab.events.last(), Some(Event::TurnEnded { reason, .. }) if *reason == disconnected));
    });
}

#[test]
fn a_stream_has_heartbeats_in_a_silence() {
    play(json!({}), 60 * SECOND, async |client, world| {
        let mut reply = post(&client).await;
        world.clock.sleep(2 * SECOND).await;
        assert!(arrived(&mut reply).contains("text.delta"));
        for _ in 0..3 {
            world.clock.sleep(15 * SECOND).await;
            let heartbeat = arrived(&mut reply);
            let mut events = heartbeat.lines().filter(|line| line.starts_with("data:"));
            assert!(
                heartbeat.lines().any(|line| line.starts_with(':'))
                    && events.all(|line| line.contains("provider_slow")),
                "{heartbeat:?}"
            );
        }
        let rest = read(&world, reply).await;
        assert!(matches!(rest.events.last(), Some(Event::TurnEnded { status: Status::Completed, .. })));
    });
}

#[test]
fn retention_spares_a_running_turn_and_counts_from_its_end() {
    let world = play(json!({ "retention_days": 1, "turn_timeout_ms": 2 * DAY }), DAY + HOUR, async |client, world| {
        // The first turn leaves an expiry behind, which falls due while the second is running.
        for _ in 0..2 {
            assert_completed_in_full(&read(&world, post(&client).await).await);
        }
        world.clock.sleep(DAY - SECOND).await;
        assert!(!storage::is_deleted(&world));
        world.clock.sleep(2 * SECOND).await;
        assert!(storage::is_deleted(&world) && world.provider.borrow().stored.is_empty());
    });
    storage::nothing_is_left(&world);
}

#[test]
fn a_deleted_id_stays_in_use_until_a_late_write_to_kv_has_been_undone() {
    let world = play(json!({}), 0, async |client, world| {
        world.kv_put_delay.set(20 * SECOND);
        read(&world, post(&client).await).await;
        assert_eq!(client.call("DELETE", CHAT, Value::Null).await.0, 204);
        world.clock.sleep(15 * SECOND).await;
        let (status, refusal) = client.call("POST", &format!("{CHAT}/turns"), json!({ "input": "<u1>" })).await;
        assert_eq!((status, &refusal["error"]["code"]), (409, &json!("conversation_deleted")));
    });
    storage::nothing_is_left(&world);
}

#[test]
fn a_spent_budget_refuses_until_midnight_and_then_starts_afresh() {
    play(json!({ "budget": { "user_daily_tokens": 30 } }), 0, async |client, world| {
        assert_completed_in_full(&read(&world, post(&client).await).await);
        world.clock.sleep(DAY - world.clock.now.get() % DAY - 10 * SECOND).await;
        let refusal = post(&client).await;
        assert_eq!((refusal.status().as_u16(), header(refusal.headers(), "retry-after")), (429, Some("10".to_owned())));
        world.clock.sleep(10 * SECOND).await;
        assert_completed_in_full(&read(&world, post(&client).await).await);
    });
}

#[test]
fn later_turns_within_the_budget_wait_for_no_ledger() {
    play(json!({ "visitors": true }), 0, async |client, world| {
        assert_completed_in_full(&read(&world, post(&client).await).await);
        world.clock.sleep(SECOND).await;
        let ledgers = world.objects().into_iter().filter(|object| object.is_ledger());
        let standby = Name::Ledger("standby".to_owned());
        world.unreachable.replace(ledgers.map(|ledger| ledger.name.clone()).chain([standby]).collect());
        for _ in 0..3 {
            assert_completed_in_full(&read(&world, post(&client).await).await);
        }
        world.unreachable.take();
    });
}
