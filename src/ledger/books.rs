//! What the code of every kind of ledger works with: its rows, its host, and what it keeps in memory.

use std::cell::Cell;
use std::rc::Rc;

use baton_protocol::error::Result;
use baton_protocol::time::Instant;
use futures::lock::Mutex;

use crate::deployment::Deployment;
use crate::platform::Host;
use crate::platform::store::{Batch, FORMAT, Store, check_format};

const FORMAT_KEY: &str = "format";

pub struct Books {
    pub host: Rc<dyn Host>,
    pub deployment: Rc<Deployment>,
    pub store: Store,
    /// Bulletins leave one at a time, so that none can arrive after the user has been erased.
    pub sending_bulletin: Mutex<()>,
    /// Requests that find a budget short take turns to recall, since one recall may make room for them all.
    pub recalling: Mutex<()>,
    pub looked_for_idle_leases_at: Cell<Instant>,
}

impl Books {
    pub fn new(host: Rc<dyn Host>, deployment: Rc<Deployment>, store: Store) -> Rc<Self> {
        let (sending_bulletin, recalling, looked_for_idle_leases_at) = Default::default();
        Rc::new(Self { host, deployment, store, sending_bulletin, recalling, looked_for_idle_leases_at })
    }

    /// A ledger that has never been written to has no format. The rows of format 1 can be read as they are.
    pub fn format(&self) -> Result<Option<u32>> {
        let format = self.store.get(FORMAT_KEY)?;
        format.map(check_format).transpose()?;
        Ok(format)
    }

    /// Makes one batch of writes, with no `await` inside it.
    pub fn write<T>(&self, edit: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        let mut batch = self.store.batch();
        let value = edit(&mut batch)?;
        if !batch.is_empty() && self.format()? != Some(FORMAT) {
            batch.put(FORMAT_KEY, &FORMAT);
        }
        batch.commit()?;
        Ok(value)
    }
}
