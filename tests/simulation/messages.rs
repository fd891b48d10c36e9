//! Carries the messages that go to a ledger or come from one. Each can be lost or delayed, and so can its reply.

use std::rc::Rc;

use baton::platform::http::{Incoming, Outgoing, Payload};
use baton_protocol::error::Result;

use crate::host::{bytes, lost};
use crate::objects::Name;
use crate::pipe::whole;
use crate::world::World;

pub async fn carry(world: Rc<World>, to: Name, outgoing: Outgoing) -> Result<Incoming> {
    travel(&world, "message").await?;
    if world.unreachable.borrow().contains(&to) {
        return Err(lost());
    }
    let message = bytes(outgoing.body);
    let outgoing = Outgoing { body: Payload::Bytes(message.clone()), ..outgoing };
    let (head, mut body) = world.object(&to).serve(world.clone(), outgoing).await?.into_parts();
    let reply = body.read(usize::MAX).await?;
    let (message, text) = (String::from_utf8_lossy(&message), String::from_utf8_lossy(&reply));
    world.trace(&format!("{to:?} {message} -> {text}"));
    world.observer().inspect(|observer| observer.overhear(&message, &text));
    travel(&world, "reply").await?;
    Ok(Incoming::from_parts(head, whole(&reply)))
}

/// The longest delays outlast the sender's patience, so that a message can arrive after the one that replaces it.
async fn travel(world: &World, what: &str) -> Result<()> {
    if world.chance(world.fault_rates.ledgers) {
        world.note(&format!("{what} lost"));
        return Err(lost());
    } else if world.chance(world.fault_rates.ledger_delays) {
        world.note(&format!("{what} delayed"));
        world.pause(world.pick(&[300, 3000, 40_000])).await;
    }
    Ok(())
}
