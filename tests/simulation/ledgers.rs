//! The ledgers' objects, and their alarms. A message or its reply can be lost, but a ledger's storage never fails.

use std::cell::RefCell;
use std::rc::Rc;

use baton::ledger::Ledger;
use baton::platform::http::{Incoming, Outgoing};
use baton::platform::store::Store;
use baton_protocol::error::Result;

use crate::clock::OUTSIDE;
use crate::disk::{Disk, FakeStorage};
use crate::host::{FakeHost, lost, request};
use crate::world::World;

fn open(world: &Rc<World>, disk: &Rc<RefCell<Disk>>) -> Ledger {
    let store = Store(Rc::new(FakeStorage { world: world.clone(), disk: disk.clone(), process: OUTSIDE }));
    Ledger::new(Rc::new(FakeHost::outside(world)), world.deployment.borrow().clone(), store)
}

pub async fn serve(world: Rc<World>, name: String, outgoing: Outgoing) -> Result<Incoming> {
    if world.fault(world.fault_rates.ledgers, "ledger down") {
        return Err(lost());
    }
    let disk = world.ledgers.borrow_mut().entry(name).or_default().clone();
    let alarm_before = disk.borrow().current.alarm;
    let response = open(&world, &disk).handle(request(outgoing).into_body()).await;
    if disk.borrow().current.alarm != alarm_before {
        world.clock.spawn(OUTSIDE, ring_alarms(world.clone(), disk));
    }
    if world.chance(world.fault_rates.ledgers) { Err(lost()) } else { Ok(FakeHost::outside(&world).deliver(response)) }
}

/// Rings each alarm that the ledger sets, until it sets none or a message has replaced one.
async fn ring_alarms(world: Rc<World>, disk: Rc<RefCell<Disk>>) {
    loop {
        let Some(at) = disk.borrow().current.alarm else { return };
        world.clock.sleep(at.saturating_sub(world.clock.now.get())).await;
        if disk.borrow_mut().current.alarm.take_if(|set| *set == at).is_none() {
            return;
        }
        world.note("retention sweep");
        open(&world, &disk).alarm().await.unwrap();
    }
}
