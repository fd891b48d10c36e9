//! The operator's tools. They keep their own account of what they did, which no fault of Baton's can alter.

use std::rc::Rc;

use baton::platform::http::{Incoming, Outgoing, header};
use baton_protocol::error::Result;

use crate::host::{bytes, incoming, lost};
use crate::markers::{FILTERED, POISON, markers};
use crate::pipe::whole;
use crate::world::World;

/// This is the only tool that is idempotent.
pub const READ: &str = "read";

/// A call really had this side effect.
#[derive(Debug)]
pub struct Effect {
    /// Turns are counted from 0, in the order in which they began.
    pub turn: usize,
    /// This is the marker in the call's arguments.
    pub call: String,
    /// The agent gave the tool this policy when the call was sent.
    pub policy: String,
}

pub fn name_of(request: &Outgoing) -> &str {
    request.url.rsplit('/').next().unwrap()
}

pub async fn serve(world: Rc<World>, request: Outgoing, policy: String) -> Result<Incoming> {
    let fault = world.chance(world.fault_rates.tools).then(|| world.below(6));
    if fault == Some(0) {
        return Ok(incoming(404, whole(b"no such thing")));
    }
    if name_of(&request) != READ {
        let turn = header(&request.headers, "x-turn").unwrap().parse().unwrap();
        let call = markers(&String::from_utf8(bytes(request.body)).unwrap()).concat();
        world.effects.borrow_mut().push(Effect { turn, call, policy });
    }
    world.pause(400).await;
    let mut output = format!("<r{}>", world.clock.next_serial());
    match fault {
        Some(1) => return Err(lost()),
        Some(2) => return Ok(incoming(500, whole(b"broken"))),
        Some(3) => output.push_str(POISON),
        Some(4) => output.push_str(FILTERED),
        Some(_) => world.clock.sleep(60_000).await,
        None => {}
    }
    Ok(incoming(200, whole(output.as_bytes())))
}
