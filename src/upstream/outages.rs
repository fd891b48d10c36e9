//! Remembers the models that lately failed in this isolate, so that turns with a fallback need not each find out.

use std::cell::RefCell;
use std::collections::BTreeMap;

use baton_engine::Health;
use baton_protocol::time::{Duration, Instant};

use crate::config::agent::{Route, RouteKey};

const SKIP_FOR: Duration = Duration::from_secs(30);

/// Each model here is skipped until its time.
#[derive(Default)]
pub struct Outages(RefCell<BTreeMap<RouteKey, Instant>>);

impl Outages {
    pub fn health(&self, route: &Route, now: Instant) -> Health {
        match self.0.borrow().get(&route.key()) {
            None => Health::Up,
            Some(until) if now < *until => Health::Down,
            Some(_) => Health::Untested,
        }
    }

    pub fn mark_down(&self, route: &Route, now: Instant) {
        self.0.borrow_mut().insert(route.key(), now + SKIP_FOR);
    }

    pub fn mark_up(&self, route: &Route) {
        self.0.borrow_mut().remove(&route.key());
    }
}
