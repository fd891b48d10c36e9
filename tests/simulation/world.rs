//! Everything that outlives a crash, and the loop that runs it all.

use std::cell::{Cell, Ref, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use baton::config::Bindings;
use baton::deployment::Deployment;
use baton::platform::Pending;
use baton::platform::http::{Incoming, Outgoing};
use baton_protocol::error::Result;
use baton_protocol::identity::Identity;
use fastrand::Rng;
use serde_json::Value;

use crate::clock::{Clock, OUTSIDE};
use crate::disk::Disk;
use crate::host::FakeHost;
use crate::objects::{Name, Object};
use crate::provider::Provider;
use crate::tools::Effect;

/// A write that nobody waits for still becomes durable, once the world has been quiet for this many milliseconds.
const FLUSHED_WITHIN: u64 = 60_000;

/// Each rate is how often one thing goes wrong in a run, in thousandths.
#[derive(Debug, Default)]
pub struct FaultRates {
    pub crashes: u32,
    pub write_failures: u32,
    pub provider: u32,
    pub tools: u32,
    pub kv: u32,
    pub ledgers: u32,
    pub ledger_delays: u32,
    pub ledger_crashes: u32,
}

/// An observer stands in for the provider, and is told of what else it needs to keep accounts of its own.
pub trait Observer {
    fn ask_model(self: Rc<Self>, host: &FakeHost, request: Outgoing) -> Pending<Result<Incoming>>;
    /// A ledger has just sent or answered this message.
    fn overhear(&self, message: &str, reply: &str);
    fn restarted(&self, object: &Object);
}

pub struct KvRow {
    /// This is None once the key has been deleted.
    pub stored: Option<KvValue>,
    pub written_at: u64,
}

#[derive(Debug)]
pub struct KvValue {
    pub text: String,
    pub metadata: String,
}

pub struct World {
    pub clock: Rc<Clock>,
    pub random: RefCell<Rng>,
    pub fault_rates: FaultRates,
    /// Once set, nothing more goes wrong.
    pub is_calm: Cell<bool>,
    pub variables: RefCell<Value>,
    pub deployment: RefCell<Rc<Deployment>>,
    /// This is the disk of the conversation that `client::CHAT` names.
    pub disk: Rc<RefCell<Disk>>,
    objects: RefCell<Vec<Rc<Object>>>,
    pub unreachable: RefCell<BTreeSet<Name>>,
    pub observer: RefCell<Option<Rc<dyn Observer>>>,
    pub kv: RefCell<BTreeMap<String, KvRow>>,
    /// Every put takes this many milliseconds more to land.
    pub kv_put_delay: Cell<u64>,
    pub provider: RefCell<Provider>,
    pub effects: RefCell<Vec<Effect>>,
    pub happened: RefCell<BTreeSet<String>>,
    processes: Cell<u32>,
}

pub fn deploy(variables: &Value) -> Rc<Deployment> {
    let resources = ["CONVERSATIONS", "LEDGERS", "POINTERS"].map(String::from).into();
    Rc::new(Deployment::new(&Bindings { values: variables.as_object().unwrap().clone(), resources }))
}

impl World {
    pub fn new(random: Rng, fault_rates: FaultRates, variables: Value, provider: Provider) -> Rc<Self> {
        let clock = Rc::new(Clock::default());
        clock.now.set(1_800_000_000_000);
        let chat = Object::new(Name::Conversation(format!("{}:chat", Identity::new("", "user").key())), 1);
        let world = Self {
            clock,
            random: random.into(),
            fault_rates,
            is_calm: false.into(),
            deployment: deploy(&variables).into(),
            variables: variables.into(),
            disk: chat.disk.clone(),
            objects: vec![Rc::new(chat)].into(),
            unreachable: RefCell::default(),
            observer: RefCell::default(),
            kv: RefCell::default(),
            kv_put_delay: Cell::default(),
            provider: provider.into(),
            effects: RefCell::default(),
            happened: RefCell::default(),
            processes: 1.into(),
        };
        world.deployment.borrow().config.ensure_valid().unwrap();
        Rc::new(world)
    }

    pub fn below(&self, bound: u64) -> u64 {
        self.random.borrow_mut().u64(..bound)
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize].clone()
    }

    pub fn chance(&self, thousandths: u32) -> bool {
        !self.is_calm.get() && self.below(1000) < thousandths.into()
    }

    pub fn fault(&self, thousandths: u32, what: &str) -> bool {
        let happens = self.chance(thousandths);
        if happens {
            self.note(what);
        }
        happens
    }

    pub fn note(&self, what: &str) {
        self.trace(what);
        self.happened.borrow_mut().insert(what.to_owned());
    }

    /// The line is printed only in a run of one seed.
    pub fn trace(&self, line: &str) {
        thread_local!(static IS_ON: bool = std::env::var("RUNS").is_ok_and(|runs| runs == "1"));
        if IS_ON.with(|is_on| *is_on) {
            println!("{:>9} {line}", self.clock.now.get() % 1_000_000_000);
        }
    }

    pub fn pause(&self, most: u64) -> Pending<()> {
        self.clock.sleep(self.below(most + 1))
    }

    pub fn next_process(&self) -> u32 {
        self.processes.update(|processes| processes + 1);
        self.processes.get()
    }

    pub fn object(&self, name: &Name) -> Rc<Object> {
        let known = self.objects.borrow().iter().find(|object| object.name == *name).cloned();
        known.unwrap_or_else(|| {
            let object = Rc::new(Object::new(name.clone(), self.next_process()));
            self.objects.borrow_mut().push(object.clone());
            object
        })
    }

    pub fn objects(&self) -> Vec<Rc<Object>> {
        self.objects.borrow().clone()
    }

    pub fn observer(&self) -> Option<Rc<dyn Observer>> {
        self.observer.borrow().clone()
    }

    pub fn redeploy(&self, edit: impl FnOnce(&mut Value)) {
        edit(&mut self.variables.borrow_mut());
        self.trace(&format!("deployed {}", self.agent()));
        self.deployment.replace(deploy(&self.variables.borrow()));
        self.objects().iter().for_each(|object| object.crash(self));
    }

    pub fn edit_agent(&self, edit: impl FnOnce(&mut Value)) {
        self.redeploy(|variables| edit(&mut variables["AGENT_CHAT"]));
    }

    pub fn agent(&self) -> Ref<'_, Value> {
        Ref::map(self.variables.borrow(), |variables| &variables["AGENT_CHAT"])
    }

    pub fn erases_text(&self) -> bool {
        self.agent()["state"] == "pointer"
    }

    /// Runs the scene, and then goes on until nothing is left to happen.
    pub fn play(self: &Rc<Self>, scene: impl Future<Output = ()> + 'static) {
        self.clock.spawn(OUTSIDE, scene);
        for _ in 0..2_000_000 {
            if self.clock.next_wake() > self.clock.now.get() + FLUSHED_WITHIN {
                self.objects.borrow().iter().for_each(|object| object.disk.borrow_mut().flush());
            }
            if !self.clock.step() {
                for object in self.objects() {
                    assert_eq!(self.clock.count(object.process.get()), 0, "a task of {:?} is stuck", object.name);
                }
                return assert_eq!(self.clock.count(OUTSIDE), 0, "a client is stuck");
            }
            self.objects.borrow().iter().for_each(|object| object.after_poll(self));
        }
        panic!("the world never came to rest");
    }

    /// Breaks the cycles between the world and what is in it.
    pub fn end(&self) {
        self.objects().iter().for_each(|object| object.evict());
        self.observer.take();
    }
}
