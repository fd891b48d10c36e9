//! The runtime's part for each conversation and ledger: it keeps the object in memory, restarts it, and rings its alarm.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use baton::conversation::Conversation;
use baton::ledger::Ledger;
use baton::platform::http::{Incoming, Outgoing};
use baton::platform::store::Store;
use baton_protocol::error::Result;
use futures::channel::oneshot;
use serde_json::Value;

use crate::clock::OUTSIDE;
use crate::disk::{Disk, FakeStorage};
use crate::host::{FakeHost, lost, request};
use crate::world::World;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Conversation(String),
    Ledger(String),
}

#[derive(Clone)]
enum Instance {
    Conversation(Rc<Conversation>),
    Ledger(Rc<Ledger>),
}

pub struct Object {
    pub name: Name,
    pub disk: Rc<RefCell<Disk>>,
    /// The object gets a new number at each restart.
    pub process: Cell<u32>,
    /// This counts the restarts and the failed writes, each of which costs the object what it had in memory.
    pub upsets: Cell<u32>,
    instance: RefCell<Option<Instance>>,
    alarm_timer: Cell<Option<u64>>,
}

impl Object {
    pub fn new(name: Name, process: u32) -> Self {
        let mut disk = Disk::default();
        disk.end_transaction();
        let (upsets, instance, alarm_timer) = Default::default();
        Self { name, disk: Rc::new(disk.into()), process: process.into(), upsets, instance, alarm_timer }
    }

    pub fn is_ledger(&self) -> bool {
        matches!(self.name, Name::Ledger(_))
    }

    /// Gives the rows in the order of their keys. Reading them does not wake the object.
    pub fn rows(&self, prefix: &str) -> Vec<Value> {
        let disk = self.disk.borrow();
        let rows = disk.current.rows.iter().filter(|(key, _)| key.starts_with(prefix));
        rows.map(|(_, row)| serde_json::from_slice(row).unwrap()).collect()
    }

    pub fn store(self: &Rc<Self>, world: &Rc<World>) -> Store {
        Store(Rc::new(FakeStorage { world: world.clone(), object: self.clone() }))
    }

    fn host(self: &Rc<Self>, world: &Rc<World>) -> FakeHost {
        FakeHost { world: world.clone(), process: self.process.get(), object: Some(self.clone()) }
    }

    fn instance(self: &Rc<Self>, world: &Rc<World>) -> Instance {
        let create = || {
            let (host, store) = (Rc::new(self.host(world)), self.store(world));
            let deployment = world.deployment.borrow().clone();
            match self.name {
                Name::Conversation(_) => Instance::Conversation(Conversation::new(host, deployment, store).into()),
                Name::Ledger(_) => Instance::Ledger(Ledger::new(host, deployment, store).into()),
            }
        };
        self.instance.borrow_mut().get_or_insert_with(create).clone()
    }

    /// The reply leaves only once the object's writes are durable.
    pub async fn serve(self: Rc<Self>, world: Rc<World>, outgoing: Outgoing) -> Result<Incoming> {
        let (instance, host, store) = (self.instance(&world), self.host(&world), self.store(&world));
        let (sender, receiver) = oneshot::channel();
        world.clock.spawn(host.process, async move {
            let response = match instance {
                Instance::Conversation(conversation) => conversation.handle(request(outgoing)).await,
                Instance::Ledger(ledger) => ledger.handle(request(outgoing).into_body()).await,
            };
            store.0.sync().await.unwrap();
            drop(sender.send(host.deliver(response)));
        });
        receiver.await.map_err(|_| lost())
    }

    /// A task of the object itself must not call this.
    pub fn crash(&self, world: &World) {
        world.note(if self.is_ledger() { "ledger restarted" } else { "crash" });
        self.disk.borrow_mut().end_transaction();
        world.clock.kill(self.process.replace(world.next_process()));
        self.evict();
        self.upsets.update(|upsets| upsets + 1);
        self.disk.borrow_mut().crash(&mut world.random.borrow_mut());
        world.observer().inspect(|observer| observer.restarted(self));
    }

    pub fn evict(&self) {
        self.instance.take();
    }

    /// The world calls this between polls. An object may crash after any write.
    pub fn after_poll(self: &Rc<Self>, world: &Rc<World>) {
        let has_written = self.disk.borrow().is_dirty;
        self.disk.borrow_mut().end_transaction();
        let rate = if self.is_ledger() { world.fault_rates.ledger_crashes } else { world.fault_rates.crashes };
        if has_written && world.chance(rate) {
            let (object, own, delay) = (self.clone(), world.clone(), world.below(2) * world.below(40));
            if delay == 0 {
                self.crash(world);
            } else {
                world.clock.spawn(OUTSIDE, async move {
                    own.clock.sleep(delay).await;
                    object.crash(&own);
                });
            }
        }
        self.watch_alarm(world);
    }

    /// An alarm stays set until its handler has succeeded, so it rings at least once.
    fn watch_alarm(self: &Rc<Self>, world: &Rc<World>) {
        let alarm = self.disk.borrow().current.alarm;
        let Some(at) = alarm.filter(|_| self.alarm_timer.get() != alarm) else { return };
        self.alarm_timer.set(alarm);
        let (object, own) = (self.clone(), world.clone());
        world.clock.spawn(OUTSIDE, async move {
            own.clock.sleep(at.saturating_sub(own.clock.now.get())).await;
            while object.disk.borrow().current.alarm == alarm {
                object.ring(&own, alarm).await;
                own.clock.sleep(2000).await;
            }
            object.alarm_timer.set(object.alarm_timer.get().filter(|timer| *timer != at));
        });
    }

    async fn ring(self: &Rc<Self>, world: &Rc<World>, alarm: Option<u64>) {
        let (instance, disk, (running, ended)) = (self.instance(world), self.disk.clone(), oneshot::channel::<()>());
        world.clock.spawn(self.process.get(), async move {
            let alarms_set = disk.borrow().alarms_set;
            let result = match instance {
                Instance::Conversation(conversation) => conversation.alarm(),
                Instance::Ledger(ledger) => ledger.alarm().await,
            };
            let mut disk = disk.borrow_mut();
            if result.is_ok() && disk.current.alarm == alarm && disk.alarms_set == alarms_set {
                disk.change().alarm = None;
            }
            drop(running);
        });
        ended.await.ok();
    }
}
