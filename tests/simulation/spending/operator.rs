//! What befalls everyone at once: a changed budget, and an outage of the provider or of the operator's ledger.

use std::rc::Rc;

use serde_json::{Value, json};

use super::bill::Limits;
use super::run::Scene;
use crate::objects::Name;

pub fn write_limits(budget: &mut Value, limits: Limits) {
    budget["user_daily_tokens"] = json!(limits.each_user);
    budget["daily_tokens"] = json!(limits.everyone);
    budget["visitor_daily_tokens"] = json!(limits.all_visitors);
}

pub async fn disturb_now_and_then(scene: Rc<Scene>) {
    let world = &scene.world;
    for _ in 0..world.below(4) {
        world.pause(30_000).await;
        match world.below(4) {
            0 => {
                world.note("provider outage");
                scene.is_provider_down.set(true);
                world.pause(40_000).await;
                scene.is_provider_down.set(false);
            }
            1 => {
                world.note("operator's ledger down");
                world.unreachable.borrow_mut().insert(Name::Ledger("operator".to_owned()));
                world.pause(120_000).await;
                world.unreachable.take();
            }
            2 => change_limits(&scene, "budget lowered", |limit| limit / 2),
            _ => change_limits(&scene, "budget raised", |limit| limit * 3 / 2),
        }
    }
}

fn change_limits(scene: &Scene, what: &str, change: fn(u64) -> u64) {
    let mut limits = scene.limits.get();
    if scene.world.below(2) == 0 {
        limits.each_user = change(limits.each_user);
    } else {
        (limits.everyone, limits.all_visitors) = (change(limits.everyone), change(limits.all_visitors));
    }
    scene.world.note(what);
    scene.world.edit_agent(|agent| write_limits(&mut agent["budget"], limits));
    scene.limits.set(limits);
}
