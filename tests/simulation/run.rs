//! One run: a conversation among faults, a last turn without any, the checks, and then perhaps a deletion.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::checks::{self, storage};
use crate::client::{CHAT, Client};
use crate::clock::OUTSIDE;
use crate::provider::Provider;
use crate::user::User;
use crate::world::{FaultRates, World};
use crate::{configuration, operator, retention};

/// Returns what happened in it.
pub fn run(seed: u64) -> BTreeSet<String> {
    let world = new_world(seed);
    if world.chance(300) {
        world.clock.spawn(OUTSIDE, operator::edit_now_and_then(world.clone()));
    }
    let mut user = User::new(&world);
    let mut user = play(&world, async move {
        user.converse().await;
        user
    });

    world.is_calm.set(true);
    storage::every_turn_has_ended(&world, user.turns.len());
    world.play(storage::copies_agree(Client::new(&world)));
    if world.agent()["budget"].is_object() {
        operator::remove_field(&world, "budget");
    }
    let clock = world.clock.clone();
    let (user, last_turn) = play(&world, async move {
        let began_at = clock.now.get();
        user.take_turn(user.new_message()).await;
        let ended_by = clock.now.get();
        user.read_to_the_end().await;
        (user, began_at..ended_by)
    });
    checks::turns_hold(&world, &user.turns);

    world.is_calm.set(false);
    match seed % 3 {
        0 => world.play(delete(Client::for_turn(&world, user.turns.len()))),
        1 => world.play(retention::change_over_weeks(Client::new(&world), last_turn)),
        _ => {}
    }
    if seed.is_multiple_of(3) || world.agent()["retention_days"].is_number() || storage::is_deleted(&world) {
        storage::nothing_is_left(&world);
    }
    world.end();
    world.happened.take()
}

fn new_world(seed: u64) -> Rc<World> {
    let mut random = Rng::with_seed(seed);
    let variables = configuration::at_random(&mut random);
    let mut rate = |choices: [u32; 4]| random.choice(choices).unwrap();
    let fault_rates = FaultRates {
        crashes: rate([0, 20, 80, 250]),
        write_failures: rate([0, 0, 0, 30]),
        provider: rate([0, 100, 250, 600]),
        tools: rate([0, 0, 200, 500]),
        kv: rate([0, 0, 200, 500]),
        ledgers: rate([0, 0, 0, 200]),
        ledger_delays: rate([0, 0, 0, 100]),
        ledger_crashes: rate([0, 0, 0, 80]),
    };
    // A conversation that keeps only a pointer cannot be summarised, and needs a provider that stores it.
    let keeps_only_pointer = variables["AGENT_CHAT"]["state"] == "pointer";
    let provider = Provider {
        keeps_responses: keeps_only_pointer || random.u8(..6) > 0,
        window: if !keeps_only_pointer && random.u8(..4) == 0 { 16 } else { usize::MAX },
        ..Provider::default()
    };
    let world = World::new(random, fault_rates, variables, provider);
    world.trace(&format!("{:?} {}", world.fault_rates, world.agent()));
    world
}

/// Gives the scene's result, once the world has come to rest.
fn play<T: 'static>(world: &Rc<World>, scene: impl Future<Output = T> + 'static) -> T {
    let result = Rc::new(Cell::new(None));
    let sender = result.clone();
    world.play(async move { sender.set(Some(scene.await)) });
    result.take().unwrap()
}

async fn delete(client: Client) {
    client.world.note("deleted");
    let turn = client.send("POST", &format!("{CHAT}/turns"), None, &json!({ "input": "<u99>" })).await;
    client.world.pause(2000).await;
    assert!(matches!(client.call("DELETE", CHAT, Value::Null).await.0, 204 | 404));
    assert_eq!(client.call("GET", CHAT, Value::Null).await.0, 404);
    drop(turn);
    assert_eq!(storage::stored_content(&client.world), BTreeSet::new(), "text or a file outlived the deletion");
}
