//! An operator who sets, changes and removes `retention_days`, and makes mistakes, while the conversation lies idle.

use std::ops::Range;

use serde_json::Value;

use crate::checks::storage;
use crate::client::Client;
use crate::clock::{DAY, HOUR};
use crate::operator::{break_agent, mend_agent, remove_field};
use crate::world::World;

/// Failed chores and sweeps are tried again at least once an hour, and several may fail in a row.
const MOST_DELAY: u64 = 12 * HOUR;

/// The conversation's last turn ended at some time within `last_turn`.
pub async fn change_over_weeks(client: Client, last_turn: Range<u64>) {
    let world = &client.world;
    for _ in 0..2 + world.below(4) {
        let days = world.pick(&[None, Some(1), Some(3), Some(3), Some(30)]);
        set_days(world, days);
        let deployed_at = world.clock.now.get();
        // A Worker runs no code when it is deployed. Other users' requests are what tell it of the change. They
        // must go on for longer than a late message is waited for.
        for _ in 0..12 {
            client.call("GET", "/health", Value::Null).await;
            world.clock.sleep(20_000).await;
        }
        world.pause(2 * DAY).await;

        let now = world.clock.now.get();
        if storage::is_deleted(world) {
            assert!(days.is_some_and(|days| now >= last_turn.start + days * DAY), "retention deleted too early");
            return world.note("deleted by retention");
        }
        let due_at = days.map(|days| deployed_at.max(last_turn.end + days * DAY));
        assert!(due_at.is_none_or(|at| now < at + MOST_DELAY), "retention did not delete an idle conversation");
        if world.chance(400) {
            make_a_mistake(world).await;
        }
    }
}

fn set_days(world: &World, days: Option<u64>) {
    match (world.agent()["retention_days"].as_u64(), days) {
        (None, Some(_)) => world.note("retention set"),
        (Some(old), Some(new)) if new < old => world.note("retention shortened"),
        (Some(_), None) => world.note("retention removed"),
        _ => {}
    }
    match days {
        Some(days) => world.edit_agent(|agent| agent["retention_days"] = days.into()),
        None => remove_field(world, "retention_days"),
    }
}

async fn make_a_mistake(world: &World) {
    // A conversation that does not look between two misnamings takes them for one long one.
    if world.chance(500) || world.happened.borrow().contains("agent misnamed") {
        break_agent(world);
        world.pause(4 * DAY).await;
        assert!(!storage::is_deleted(world), "retention deleted under a broken configuration");
        mend_agent(world);
    } else {
        // A misspelt name leaves a valid configuration, which Baton believes only after a day.
        world.note("agent misnamed");
        rename_variable(world, "AGENT_CHAT", "AGENT_CHTA");
        world.pause(DAY - HOUR).await;
        assert!(!storage::is_deleted(world), "retention deleted while the agent was misnamed");
        rename_variable(world, "AGENT_CHTA", "AGENT_CHAT");
    }
}

fn rename_variable(world: &World, from: &str, to: &str) {
    world.redeploy(|variables| variables[to] = variables.as_object_mut().unwrap().remove(from).unwrap());
}
