//! Everything that outlives a crash, and the runtime's part: restarting the object and ringing its alarm.

use std::cell::{Cell, Ref, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use baton::config::Bindings;
use baton::conversation::Conversation;
use baton::deployment::Deployment;
use baton::platform::Pending;
use baton::platform::store::Store;
use fastrand::Rng;
use serde_json::Value;

use crate::clock::{Clock, OUTSIDE};
use crate::disk::{Disk, FakeStorage};
use crate::host::FakeHost;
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
    pub disk: Rc<RefCell<Disk>>,
    pub ledgers: RefCell<BTreeMap<String, Rc<RefCell<Disk>>>>,
    pub kv: RefCell<BTreeMap<String, KvRow>>,
    /// Every put takes this many milliseconds more to land.
    pub kv_put_delay: Cell<u64>,
    pub provider: RefCell<Provider>,
    pub effects: RefCell<Vec<Effect>>,
    pub happened: RefCell<BTreeSet<String>>,
    pub process: Cell<u32>,
    object: RefCell<Option<Rc<Conversation>>>,
    alarm_timer: Cell<Option<u64>>,
}

fn deploy(variables: &Value) -> Rc<Deployment> {
    let resources = ["CONVERSATIONS", "LEDGERS", "POINTERS"].map(String::from).into();
    Rc::new(Deployment::new(&Bindings { values: variables.as_object().unwrap().clone(), resources }))
}

impl World {
    pub fn new(random: Rng, fault_rates: FaultRates, variables: Value, provider: Provider) -> Rc<Self> {
        let clock = Rc::new(Clock::default());
        clock.now.set(1_800_000_000_000);
        let world = Self {
            clock,
            random: random.into(),
            fault_rates,
            is_calm: false.into(),
            deployment: deploy(&variables).into(),
            variables: variables.into(),
            disk: Rc::default(),
            ledgers: RefCell::default(),
            kv: RefCell::default(),
            kv_put_delay: Cell::default(),
            provider: provider.into(),
            effects: RefCell::default(),
            happened: RefCell::default(),
            process: 1.into(),
            object: RefCell::default(),
            alarm_timer: Cell::default(),
        };
        world.deployment.borrow().config.ensure_valid().unwrap();
        world.disk.borrow_mut().end_transaction();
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

    pub fn object(self: &Rc<Self>) -> Rc<Conversation> {
        let create = || {
            let process = self.process.get();
            let store = Store(Rc::new(FakeStorage { world: self.clone(), disk: self.disk.clone(), process }));
            let host = FakeHost { world: self.clone(), process, gate: Some(store.clone()) };
            Rc::new(Conversation::new(Rc::new(host), self.deployment.borrow().clone(), store))
        };
        self.object.borrow_mut().get_or_insert_with(create).clone()
    }

    /// A task of the object itself must not call this.
    pub fn crash(&self) {
        self.note("crash");
        self.disk.borrow_mut().end_transaction();
        self.clock.kill(self.process.replace(self.process.get() + 1));
        self.object.take();
        self.disk.borrow_mut().crash(&mut self.random.borrow_mut());
    }

    pub fn redeploy(&self, edit: impl FnOnce(&mut Value)) {
        edit(&mut self.variables.borrow_mut());
        self.trace(&format!("deployed {}", self.agent()));
        self.deployment.replace(deploy(&self.variables.borrow()));
        self.crash();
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
                self.disk.borrow_mut().flush();
            }
            if !self.clock.step() {
                assert_eq!(self.clock.count(self.process.get()), 0, "a task of the object is stuck");
                return assert_eq!(self.clock.count(OUTSIDE), 0, "a client is stuck");
            }
            let has_written = self.disk.borrow().is_dirty;
            self.disk.borrow_mut().end_transaction();
            if has_written && self.chance(self.fault_rates.crashes) {
                let (world, delay) = (self.clone(), self.below(2) * self.below(40));
                if delay == 0 {
                    self.crash();
                } else {
                    self.clock.spawn(OUTSIDE, async move {
                        world.clock.sleep(delay).await;
                        world.crash();
                    });
                }
            }
            self.watch_alarm();
        }
        panic!("the world never came to rest");
    }

    /// Breaks the cycle between the world and its object.
    pub fn end(&self) {
        self.object.take();
    }

    /// An alarm stays set until its handler has succeeded, so it rings at least once.
    fn watch_alarm(self: &Rc<Self>) {
        let alarm = self.disk.borrow().current.alarm;
        let Some(at) = alarm.filter(|_| self.alarm_timer.get() != alarm) else { return };
        self.alarm_timer.set(alarm);
        let world = self.clone();
        self.clock.spawn(OUTSIDE, async move {
            world.clock.sleep(at.saturating_sub(world.clock.now.get())).await;
            while world.disk.borrow().current.alarm == alarm {
                let (object, own) = (world.object(), world.clone());
                world.clock.spawn(world.process.get(), async move {
                    let result = object.alarm();
                    let mut disk = own.disk.borrow_mut();
                    if result.is_ok() && disk.current.alarm == alarm {
                        disk.change().alarm = None;
                    }
                });
                world.clock.sleep(2000).await;
            }
            world.alarm_timer.set(world.alarm_timer.get().filter(|timer| *timer != at));
        });
    }
}
