//! Implements `platform::store::Storage` on a Durable Object's SQLite storage.

use std::rc::Rc;

use baton_protocol::time::Instant;
use serde::Serialize;
use wasm_bindgen::prelude::*;
use worker::js_sys::{Array, Date, Object, Uint8Array, try_iter};

use super::js::{SyncKv, SyncStorage, settled, thrown};
use crate::platform::Pending;
use crate::platform::store::{Storage, Store, Write};
use baton_protocol::error::{Error, Result};

/// The table is made by the first write, so reading an object that does not exist stores nothing.
///
/// The methods of `worker::Storage` do nothing until they are polled. Its raw bindings are used instead, so that each
/// call takes effect in order with the writes around it.
struct ObjectStorage {
    storage: worker::Storage,
    rows: SyncKv,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListOptions<'a> {
    start_after: &'a str,
    end: &'a str,
    limit: usize,
}

pub fn of(state: &worker::State) -> Store {
    let storage = state.storage();
    let rows = storage.as_raw().unchecked_ref::<SyncStorage>().kv();
    Store(Rc::new(ObjectStorage { storage, rows }))
}

impl ObjectStorage {
    fn apply(&self, writes: &[Write]) -> Result<(), JsValue> {
        for (key, value) in writes {
            match value {
                Some(value) => self.rows.put(key, &Uint8Array::from(*value))?,
                None => self.rows.delete(key)?,
            }
        }
        Ok(())
    }
}

impl Storage for ObjectStorage {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.rows.get(key).map_err(thrown)?.map(|value| value.to_vec()))
    }

    fn scan(&self, after: &str, before: &str, limit: usize) -> Result<Vec<(String, Vec<u8>)>> {
        let options = ListOptions { start_after: after, end: before, limit };
        let listed =
            self.rows.list(&serde_wasm_bindgen::to_value(&options).map_err(Error::unavailable)?).map_err(thrown)?;
        let mut rows = Vec::new();
        for entry in try_iter(&listed).map_err(thrown)?.into_iter().flatten() {
            let entry: Array = entry.map_err(thrown)?.unchecked_into();
            let key = entry.get(0).as_string().unwrap_or_default();
            let value = entry.get(1).unchecked_into::<Uint8Array>().to_vec();
            rows.push((key, value));
        }
        Ok(rows)
    }

    fn write(&self, writes: &[Write]) -> Result<()> {
        // A single write is atomic by itself, so it is spared the cost of a transaction.
        if writes.len() == 1 {
            return self.apply(writes).map_err(thrown);
        }
        self.storage.transaction_sync(|| Ok(self.apply(writes)?)).map_err(thrown)
    }

    fn set_alarm(&self, at: Option<Instant>) -> Result<()> {
        let storage = self.storage.as_raw();
        let stored = match at {
            // The runtime refuses an alarm at time zero.
            Some(at) => storage.set_alarm(Date::new(&JsValue::from(at.0.max(1) as f64)), Object::new()),
            None => storage.delete_alarm(Object::new()),
        };
        // The promise needs no waiting, because the runtime resets the object if the alarm cannot be stored.
        stored.map(drop).map_err(thrown)
    }

    fn sync(&self) -> Pending<Result<()>> {
        let synced = settled(self.storage.as_raw().sync());
        Box::pin(async { synced.await.map(drop) })
    }

    fn clear(&self) -> Pending<Result<()>> {
        let cleared = settled(self.storage.as_raw().delete_all());
        Box::pin(async { cleared.await.map(drop) })
    }
}
