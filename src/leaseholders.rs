//! Remembers which users' ledgers this isolate has lately seen to hold a lease. It is only a hint: if it lacks a user,
//! that costs a needless request, and if it has one wrongly, that costs a second wait.

use std::cell::RefCell;
use std::collections::BTreeMap;

use baton_protocol::identity::Identity;
use baton_protocol::time::{Duration, Instant, MINUTE};

const REMEMBERED_FOR: Duration = MINUTE.saturating_mul(10);
const MOST_USERS: usize = 10_000;

#[derive(Default)]
pub struct Leaseholders(RefCell<BTreeMap<String, Instant>>);

fn key(user: &Identity, agent: &str) -> String {
    format!("{}.{agent}", user.key())
}

impl Leaseholders {
    pub fn includes(&self, user: &Identity, agent: &str, now: Instant) -> bool {
        self.0.borrow().get(&key(user, agent)).is_some_and(|seen_at| now < *seen_at + REMEMBERED_FOR)
    }

    pub fn note(&self, user: &Identity, agent: &str, now: Instant) {
        let mut users = self.0.borrow_mut();
        if users.len() >= MOST_USERS {
            users.clear();
        }
        users.insert(key(user, agent), now);
    }

    pub fn forget(&self, user: &Identity, agent: &str) {
        self.0.borrow_mut().remove(&key(user, agent));
    }
}
