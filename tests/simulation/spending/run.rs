//! One run: two busy spells among faults, each followed by quiet and the checks.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use baton::platform::Pending;
use baton::platform::http::{Incoming, Outgoing};
use baton_protocol::error::Result;
use fastrand::Rng;
use serde_json::{Value, json};

use super::bill::{Bill, Limits, OUTPUT_CAP};
use super::people::Person;
use super::provider::{self, WORD};
use super::{checks, operator};
use crate::client::{ADMIN_TOKEN, SECRET};
use crate::clock::{DAY, OUTSIDE};
use crate::host::FakeHost;
use crate::objects::{Name, Object};
use crate::provider::Provider;
use crate::world::{FaultRates, Observer, World};

pub const INSTRUCTIONS_TOKENS: u64 = 150;

pub struct Scene {
    pub world: Rc<World>,
    pub people: Vec<Person>,
    pub limits: Cell<Limits>,
    pub bill: Bill,
    /// The standby ledger lent this much after a midnight or a cut in the budget, of which it can know nothing.
    pub lent_blindly: Cell<u64>,
    /// The next request of each of these conversations rests on such a loan.
    pub blind_borrowers: RefCell<BTreeSet<Name>>,
    began_on: u64,
    pub is_provider_down: Cell<bool>,
    /// Each person's deleted conversations had this many turns.
    pub deleted_turns: RefCell<BTreeMap<String, u64>>,
}

impl Observer for Scene {
    fn ask_model(self: Rc<Self>, host: &FakeHost, request: Outgoing) -> Pending<Result<Incoming>> {
        provider::ask(self, host, request)
    }

    fn overhear(&self, message: &str, reply: &str) {
        if reply.contains("\"used_up\"") {
            checks::refusal_is_true(self, &serde_json::from_str(message).unwrap());
        } else if message.starts_with("{\"draw\"") && reply.starts_with("{\"Ok\"") && !reply.contains("null") {
            self.world.note("standby lent");
            if self.world.clock.now.get() / DAY > self.began_on
                || self.world.happened.borrow().contains("budget lowered")
            {
                let tokens = serde_json::from_str::<Value>(reply).unwrap()["Ok"].as_u64();
                self.lent_blindly.update(|lent| lent + tokens.unwrap_or_default());
                let draw = serde_json::from_str::<Value>(message).unwrap()["draw"].take();
                let key = ["user_key", "conversation_id"].map(|part| draw[part].as_str().unwrap()).join(":");
                self.blind_borrowers.borrow_mut().insert(Name::Conversation(key));
            }
        } else if message.starts_with("{\"recall\"") {
            self.world.note("lease recalled from a user");
        } else if reply.contains("still_needed") {
            self.world.note("lease recalled from a conversation");
        }
    }

    /// After a restart, a conversation cannot know whether the request that it had stored was ever sent.
    fn restarted(&self, object: &Object) {
        let Some(line) = Bill::stored_request(object, self.world.clock.now.get(), self.limits.get()) else { return };
        if self.bill.0.borrow().iter().all(|known| known.request != line.request) {
            line.is_over.set(true);
            self.bill.0.borrow_mut().push(line.into());
        }
    }
}

/// Returns what happened in it.
pub fn run(seed: u64) -> BTreeSet<String> {
    let scene = new_scene(seed);
    let world = scene.world.clone();
    for spell in 0..2 {
        world.is_calm.set(false);
        for person in &scene.people {
            // A person with many conversations has some that no longer fit in their journal's row.
            for number in 0..if world.chance(20) { 10 } else { world.below(4) } {
                world.clock.spawn(OUTSIDE, person.clone().converse(scene.clone(), format!("c{number}")));
            }
        }
        world.play(operator::disturb_now_and_then(scene.clone()));
        world.is_calm.set(true);
        world.play(check_when_quiet(scene.clone(), spell));
    }
    checks::no_budget_was_passed(&scene);
    checks::stopping_hid_no_attachment(&scene);
    world.end();
    world.happened.take()
}

async fn check_when_quiet(scene: Rc<Scene>, spell: u32) {
    for person in &scene.people {
        checks::usage_agrees(&scene, person).await;
        checks::files_agree(&scene, person);
    }
    // This spends what is left, so after the first spell it is done only now and then.
    if spell == 1 || scene.world.below(4) == 0 {
        checks::what_is_left_can_be_spent(&scene, &scene.world.pick(&scene.people), &format!("last{spell}")).await;
    }
}

fn new_scene(seed: u64) -> Rc<Scene> {
    let mut random = Rng::with_seed(seed);
    let mut rate = |choices: [u32; 4]| random.choice(choices).unwrap();
    let fault_rates = FaultRates {
        crashes: rate([0, 0, 0, 30]),
        write_failures: rate([0, 0, 0, 10]),
        provider: rate([0, 0, 150, 400]),
        ledgers: rate([0, 0, 30, 150]),
        ledger_delays: rate([0, 0, 50, 250]),
        ledger_crashes: rate([0, 0, 20, 100]),
        ..FaultRates::default()
    };
    let everyone = random.choice([5000, 12_000, 30_000, 90_000]).unwrap();
    let each_user = random.choice([3000, 10_000, 40_000]).unwrap();
    let limits = Limits { each_user, everyone, all_visitors: everyone * random.u64(1..4) / 4 };
    let variables = variables(&mut random, limits);
    let world = World::new(random, fault_rates, variables, Provider::default());
    world.trace(&format!("{:?} {}", world.fault_rates, world.agent()));
    if world.chance(400) {
        world.clock.now.update(|now| now.next_multiple_of(DAY) - world.below(world.pick(&[10_000, 90_000])));
    }

    let users = (0..1 + world.below(3)).map(|number| format!("user{number}"));
    let visitors = (0..world.below(4)).map(|number| format!("visitor:{number}"));
    let people = users.chain(visitors).map(|subject| Person::new(&world, subject)).collect();
    let (bill, lent_blindly, blind_borrowers, is_provider_down, deleted_turns) = Default::default();
    let (limits, began_on) = (limits.into(), world.clock.now.get() / DAY);
    let scene = Rc::new(Scene {
        world,
        people,
        limits,
        bill,
        lent_blindly,
        blind_borrowers,
        began_on,
        is_provider_down,
        deleted_turns,
    });
    scene.world.observer.replace(Some(scene.clone()));
    scene
}

fn variables(random: &mut Rng, limits: Limits) -> Value {
    let (api, cap) = random.choice([("responses", "max_output_tokens"), ("chat", "max_tokens")]).unwrap();
    let mut budget = json!({ "visitor_storage_mb": random.u8(..2) });
    operator::write_limits(&mut budget, limits);
    json!({
        "AUTH_SECRET": SECRET,
        "ADMIN_TOKEN": ADMIN_TOKEN,
        "API_KEY": "key",
        "PROVIDER_OPENAI": { "base_url": "http://model.test/v1", "key": "API_KEY", "api": api },
        "AGENT_CHAT": {
            "model": "model",
            "instructions": WORD.repeat(INSTRUCTIONS_TOKENS as usize),
            "params": { cap: OUTPUT_CAP },
            "state": "replay",
            "tools": { "current_time": "allow" },
            "visitors": true,
            "budget": budget,
        },
    })
}
