//! A share is one work's part of the allowance. Dropping it gives that part back.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use baton_protocol::error::{Code, Error, Result};
use baton_protocol::identity::Identity;
use baton_protocol::ids::RequestId;
use baton_protocol::time::{Duration, MINUTE};

use super::holding::{Holding, State};
use super::rules::Growth;
use crate::platform::Host;

/// Work of this size or less is not counted and never waits, so ordinary turns go on whatever else is under way.
pub const SMALL_BYTES: usize = 64 * 1024;
/// A task must never be woken by another request's, so work that waits for room looks for it this often.
const POLL_EVERY: Duration = Duration::from_millis(25);
const LONGEST_WAIT: Duration = MINUTE;

/// This lists the large works of one isolate.
#[derive(Default)]
pub struct Allowance(RefCell<Vec<Weak<RefCell<Holding>>>>);

impl Allowance {
    fn list(&self, holding: &Rc<RefCell<Holding>>) {
        let mut holdings = self.0.borrow_mut();
        holdings.retain(|other| other.strong_count() > 0 && other.as_ptr() != Rc::as_ptr(holding));
        holdings.push(Rc::downgrade(holding));
    }

    fn holdings(&self) -> Vec<Rc<RefCell<Holding>>> {
        self.0.borrow().iter().filter_map(Weak::upgrade).collect()
    }
}

/// A tenant is one caller's access to the isolate: to its allowance, and to its clock and network.
#[derive(Clone)]
pub struct Tenant {
    pub host: Rc<dyn Host>,
    pub allowance: Rc<Allowance>,
    pub owner: Identity,
}

pub struct Share {
    pub(super) host: Rc<dyn Host>,
    allowance: Rc<Allowance>,
    holding: Rc<RefCell<Holding>>,
}

fn no_room() -> Error {
    Code::Unavailable.because("Too many large requests are under way. Try again.").retry_after(5)
}

impl Tenant {
    /// Gives an empty share for bytes that come from or go to the caller, who may stall or be greedy.
    pub fn share(&self) -> Share {
        self.share_in(State::moving(self.host.now()))
    }

    /// Gives an empty share for bytes that come from or go to a tool or a provider. A timeout bounds such work, and
    /// displacing it would fail a turn, so it never gives way.
    pub fn firm_share(&self) -> Share {
        self.share_in(State::in_use(self.host.now()))
    }

    /// Counts bytes that are already in memory, whether or not there is room. Other work then waits the longer.
    pub fn share_of_what_is_held(&self, bytes: usize) -> Share {
        let share = self.firm_share();
        share.holding.borrow_mut().bytes = bytes;
        self.allowance.list(&share.holding);
        share
    }

    fn share_in(&self, state: State) -> Share {
        let holding = Rc::new(RefCell::new(Holding::new(self.owner.clone(), state)));
        Share { host: self.host.clone(), allowance: self.allowance.clone(), holding }
    }
}

impl Share {
    /// Changes the holding. It is an error if the work has been displaced.
    pub(super) fn edit<T>(&self, edit: impl FnOnce(&mut Holding) -> T) -> Result<T> {
        let mut holding = self.holding.borrow_mut();
        if holding.state == State::Displaced { Err(no_room()) } else { Ok(edit(&mut holding)) }
    }

    /// From now on the work cannot be displaced.
    pub(super) fn put_in_use(&self) {
        self.edit(|holding| holding.state = State::in_use(self.host.now())).ok();
    }

    /// Makes the share exactly this large, if there is room for that now.
    pub fn try_resize(&self, bytes: usize) -> bool {
        self.resize_after(bytes, Duration::ZERO)
    }

    /// Makes the share exactly this large, and waits for up to a minute if there is no room.
    pub async fn resize(&self, bytes: usize) -> Result<()> {
        let began_at = self.host.now();
        while !self.resize_after(bytes, self.host.now().since(began_at)) {
            self.edit(|holding| holding.state = holding.state.renewed(self.host.now()))?;
            if self.host.now() >= began_at + LONGEST_WAIT {
                return Err(no_room());
            }
            self.host.sleep(POLL_EVERY).await;
        }
        Ok(())
    }

    /// Makes something whose size is not known beforehand. If there is no room for it, it is dropped rather than kept
    /// waiting, and is made again once there is.
    pub async fn make<T>(&self, make: impl Fn() -> Result<T>, size_of: impl Fn(&T) -> usize) -> Result<T> {
        let made = make()?;
        let bytes = size_of(&made);
        if self.try_resize(bytes) {
            return Ok(made);
        }
        drop(made);
        self.edit(|holding| holding.expected_bytes = Some(bytes))?;
        self.resize(bytes).await?;
        make()
    }

    fn resize_after(&self, bytes: usize, waited: Duration) -> bool {
        let bytes = if bytes <= SMALL_BYTES { 0 } else { bytes };
        let Ok(held) = self.edit(|holding| holding.bytes) else { return false };
        if bytes > held && !self.make_room(bytes, waited) {
            return false;
        }
        let mut holding = self.holding.borrow_mut();
        holding.bytes = bytes;
        // Work that is moving has to earn more time, unless it has only now become large.
        if bytes > 0 && (held == 0 || matches!(holding.state, State::InUse { .. })) {
            holding.state = holding.state.renewed(self.host.now());
        }
        true
    }

    fn make_room(&self, to_bytes: usize, waited: Duration) -> bool {
        let mut others = self.allowance.holdings();
        others.retain(|other| !Rc::ptr_eq(other, &self.holding));
        self.allowance.list(&self.holding);
        loop {
            let borrowed: Vec<_> = others.iter().map(|other| other.borrow()).collect();
            let seen: Vec<_> = borrowed.iter().map(|other| &**other).collect();
            let growth = Growth { work: &self.holding.borrow(), to_bytes, others: &seen, now: self.host.now() };
            let Some(obstacle) = growth.obstacle() else { return true };
            let Some(displaced) = growth.work_to_displace(obstacle, waited).and_then(|index| others.get(index)) else {
                return false;
            };
            drop(borrowed);
            displaced.borrow_mut().displace();
        }
    }

    /// Notes that the bytes are on their way to a conversation's object.
    pub fn pass_on_in(&self, request: &RequestId) {
        self.edit(|holding| holding.passed_on_in = Some(request.clone())).ok();
    }

    /// If the Worker that read this request is in the same isolate, its share becomes this one. Were the bytes counted
    /// twice, the object could wait for room that only its own reply would free.
    pub fn take_over_from_worker(&self, request: &RequestId) {
        let holdings = self.allowance.holdings();
        if let Some(workers) = holdings.iter().find(|other| other.borrow().passed_on_in.as_ref() == Some(request)) {
            self.holding.borrow_mut().bytes = std::mem::take(&mut workers.borrow_mut().bytes);
            self.allowance.list(&self.holding);
        }
    }
}
