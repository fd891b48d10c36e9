//! What every request and object of one isolate shares.

use std::cell::Cell;
use std::rc::Rc;

use baton_protocol::identity::Identity;

use crate::access::jwks::KeyCache;
use crate::allowance::{Allowance, Tenant};
use crate::config::{Bindings, Config};
use crate::instructions::InstructionCache;
use crate::leaseholders::Leaseholders;
use crate::platform::Host;
use crate::upstream::dialects::Dialects;
use crate::upstream::outages::Outages;

/// This holds plain data only. Waking another request's task from here would run it in the wrong I/O context.
pub struct Deployment {
    pub config: Config,
    pub keys: KeyCache,
    pub outages: Outages,
    pub dialects: Dialects,
    pub instructions: InstructionCache,
    pub allowance: Rc<Allowance>,
    pub leaseholders: Leaseholders,
    /// This isolate has asked the operator's ledger to see whether `retention_days` has changed.
    pub has_announced_retention: Cell<bool>,
}

impl Deployment {
    pub fn new(bindings: &Bindings) -> Self {
        Self {
            config: Config::load(bindings),
            keys: KeyCache::default(),
            outages: Outages::default(),
            dialects: Dialects::default(),
            instructions: InstructionCache::default(),
            allowance: Rc::default(),
            leaseholders: Leaseholders::default(),
            has_announced_retention: Cell::new(false),
        }
    }

    pub fn tenant(&self, host: &Rc<dyn Host>, owner: &Identity) -> Tenant {
        Tenant { host: host.clone(), allowance: self.allowance.clone(), owner: owner.clone() }
    }
}
