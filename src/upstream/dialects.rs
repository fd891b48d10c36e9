//! Remembers what this isolate has learnt of each model's dialect, so that only its first request is refused.

use std::cell::RefCell;
use std::collections::BTreeMap;

use baton_provider::dialect::Dialect;

use crate::config::agent::{Route, RouteKey};

#[derive(Default)]
pub struct Dialects(RefCell<BTreeMap<RouteKey, Dialect>>);

impl Dialects {
    pub fn of(&self, route: &Route) -> Dialect {
        let learnt = self.0.borrow().get(&route.key()).cloned();
        learnt.unwrap_or_else(|| Dialect::known_for(&route.provider.base_url))
    }

    pub fn remember(&self, route: &Route, dialect: Dialect) {
        self.0.borrow_mut().insert(route.key(), dialect);
    }
}
