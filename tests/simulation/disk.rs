//! An object's storage. Writes with no `await` between them stand or fall together, and any that are not yet synced
//! may be lost in a crash.

use std::collections::BTreeMap;
use std::ops::Bound::Excluded;
use std::rc::Rc;

use baton::platform::Pending;
use baton::platform::store::{Storage, Write};
use baton_protocol::error::{Error, Result};
use baton_protocol::time::Instant;

use crate::objects::Object;
use crate::world::World;

#[derive(Clone, Default)]
pub struct Contents {
    pub rows: BTreeMap<String, Rc<Vec<u8>>>,
    pub alarm: Option<u64>,
}

#[derive(Default)]
pub struct Disk {
    pub current: Contents,
    pub is_dirty: bool,
    /// A handler may set its alarm again for the very time at which it rang, and only this count shows that.
    pub alarms_set: u64,
    /// A crash may leave any of these: the last synced contents, and those after each later transaction.
    versions: Vec<(u64, Contents)>,
    latest: u64,
}

impl Disk {
    /// The world calls this between polls.
    pub fn end_transaction(&mut self) {
        if self.is_dirty || self.versions.is_empty() {
            self.latest += 1;
            self.versions.push((self.latest, self.current.clone()));
        }
        self.is_dirty = false;
    }

    /// Makes every transaction so far durable.
    pub fn flush(&mut self) {
        self.versions.drain(..self.versions.len() - 1);
    }

    pub fn crash(&mut self, random: &mut fastrand::Rng) {
        let survivor = self.versions.swap_remove(random.usize(..self.versions.len()));
        self.current = survivor.1.clone();
        self.versions = vec![survivor];
    }

    pub fn change(&mut self) -> &mut Contents {
        self.is_dirty = true;
        &mut self.current
    }
}

pub struct FakeStorage {
    pub world: Rc<World>,
    pub object: Rc<Object>,
}

impl Storage for FakeStorage {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.object.disk.borrow().current.rows.get(key).map(|value| value.to_vec()))
    }

    fn scan(&self, after: &str, before: &str, limit: usize) -> Result<Vec<(String, Vec<u8>)>> {
        let disk = self.object.disk.borrow();
        let rows = disk.current.rows.range::<str, _>((Excluded(after), Excluded(before)));
        Ok(rows.take(limit).map(|(key, value)| (key.clone(), value.to_vec())).collect())
    }

    fn write(&self, writes: &[Write]) -> Result<()> {
        if self.world.fault(self.world.fault_rates.write_failures, "write failed") {
            self.object.upsets.update(|upsets| upsets + 1);
            return Err(Error::unavailable("the disk is full"));
        }
        let mut disk = self.object.disk.borrow_mut();
        for (key, value) in writes {
            match value {
                Some(value) => disk.change().rows.insert(key.clone(), Rc::new(value.to_vec())),
                None => disk.change().rows.remove(key),
            };
        }
        Ok(())
    }

    fn set_alarm(&self, at: Option<Instant>) -> Result<()> {
        let mut disk = self.object.disk.borrow_mut();
        disk.change().alarm = at.map(|at| at.0);
        disk.alarms_set += 1;
        Ok(())
    }

    fn sync(&self) -> Pending<Result<()>> {
        let wanted = self.object.disk.borrow().latest + u64::from(self.object.disk.borrow().is_dirty);
        let (disk, delay) = (self.object.disk.clone(), self.world.pause(8));
        Box::pin(async move {
            delay.await;
            let versions = &mut disk.borrow_mut().versions;
            versions.drain(..versions.iter().rposition(|(version, _)| *version <= wanted).unwrap_or(0));
            Ok(())
        })
    }

    fn clear(&self) -> Pending<Result<()>> {
        *self.object.disk.borrow_mut().change() = Contents::default();
        self.sync()
    }
}
