//! An operator who edits the agent while the user is talking to it.

use std::rc::Rc;

use serde_json::Value;

use crate::world::World;

pub async fn edit_now_and_then(world: Rc<World>) {
    for _ in 0..1 + world.below(3) {
        world.pause(8000).await;
        match world.below(4) {
            0 => {
                world.note("policy changed");
                let tool = world.pick(&["write", "ask", "review", "client"]);
                let policy = world.pick(&["allow", "ask", "review", "deny"]);
                world.edit_agent(|agent| agent["tools"][tool] = policy.into());
            }
            1 => {
                world.note("agent disabled");
                world.edit_agent(|agent| agent["enabled"] = false.into());
                world.pause(15_000).await;
                world.edit_agent(|agent| agent["enabled"] = true.into());
            }
            2 => {
                break_agent(&world);
                world.pause(15_000).await;
                mend_agent(&world);
            }
            _ if world.agent()["fallback"].is_array() => {
                world.note("fallback removed");
                remove_field(&world, "fallback");
            }
            _ => {}
        }
    }
}

pub fn double_budget(world: &World) {
    let limit = world.agent()["budget"]["user_daily_tokens"].as_u64().unwrap();
    world.edit_agent(|agent| agent["budget"]["user_daily_tokens"] = (2 * limit).into());
}

pub fn break_agent(world: &World) {
    world.note("configuration broken");
    world.edit_agent(|agent| agent["modle"] = Value::from("model"));
}

pub fn mend_agent(world: &World) {
    remove_field(world, "modle");
}

pub fn remove_field(world: &World, field: &str) {
    world.edit_agent(|agent| drop(agent.as_object_mut().unwrap().remove(field)));
}
