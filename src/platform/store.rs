//! An object's rows: JSON values of any size, on top of the runtime's bounded ones.

use std::borrow::Cow;
use std::rc::Rc;

use baton_protocol::time::Instant;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::host::Pending;
use baton_protocol::error::{Error, Result};
use baton_protocol::json;

/// This is the version of everything that Baton stores, in objects and in KV.
pub const FORMAT: u32 = 2;

/// A piece is half of SQLite's limit on Workers, and a multiple of 4 so that each piece of base64 decodes alone.
pub const PIECE_BYTES: usize = 1024 * 1024;

/// A write is a key and its new value. If there is no value, the row is deleted.
pub type Write<'a> = (String, Option<&'a [u8]>);

pub trait Storage {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>>;
    /// Gives the rows with `after < key < before`, in order.
    fn scan(&self, after: &str, before: &str, limit: usize) -> Result<Vec<(String, Vec<u8>)>>;
    /// Makes all of the writes, or none of them.
    fn write(&self, writes: &[Write]) -> Result<()>;
    /// The alarm takes effect together with the writes since the last `await`.
    fn set_alarm(&self, at: Option<Instant>) -> Result<()>;
    /// Resolves once earlier writes would survive a crash.
    fn sync(&self) -> Pending<Result<()>>;
    /// Removes every row and the alarm.
    fn clear(&self) -> Pending<Result<()>>;
}

/// A full piece means that another follows, so a small value costs one row and one read.
fn piece_key(key: &str, index: usize) -> String {
    if index == 0 { key.to_owned() } else { format!("~{key}/{index}") }
}

pub fn check_format(format: u32) -> Result<()> {
    if format > FORMAT {
        return Err(Error::unavailable(format!("stored format {format} needs a newer release of Baton")));
    }
    Ok(())
}

#[derive(Clone)]
pub struct Store(pub Rc<dyn Storage>);

impl Store {
    /// Reads a value a piece at a time, so that a large one is never whole in memory.
    pub fn pieces(&self, key: &str) -> impl Iterator<Item = Result<Vec<u8>>> + use<> {
        let storage = self.0.clone();
        let key = key.to_owned();
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let index = next.take()?;
            let piece = storage.get(&piece_key(&key, index)).transpose()?;
            next = piece.as_ref().is_ok_and(|piece| piece.len() == PIECE_BYTES).then_some(index + 1);
            Some(piece)
        })
    }

    pub fn bytes(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let mut pieces = self.pieces(key).collect::<Result<Vec<_>>>()?;
        Ok(if pieces.len() > 1 { Some(pieces.concat()) } else { pieces.pop() })
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.bytes(key)?.map(|bytes| decode(key, &bytes)).transpose()
    }

    pub fn require<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| Error::unavailable(format!("row {key} is missing")))
    }

    pub fn scan<T: DeserializeOwned>(&self, after: &str, before: &str, limit: usize) -> Result<Vec<(String, T)>> {
        let read = |(key, first): (String, Vec<u8>)| {
            let value = if first.len() < PIECE_BYTES { decode(&key, &first)? } else { self.require(&key)? };
            Ok((key, value))
        };
        self.0.scan(after, before, limit)?.into_iter().map(read).collect()
    }

    pub fn batch<'a>(&self) -> Batch<'a> {
        Batch { store: self.clone(), writes: Vec::new() }
    }
}

/// The error leaves out serde's message, which could quote a user's text into the log.
pub fn decode<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|_| Error::unavailable(format!("row {key} cannot be read")))
}

pub struct Batch<'a> {
    store: Store,
    /// A value is cut into pieces only as it is written, so that it is never copied.
    writes: Vec<(String, Option<Cow<'a, [u8]>>)>,
}

impl<'a> Batch<'a> {
    pub fn put(&mut self, key: &str, value: &impl Serialize) {
        self.put_bytes(key, json::text(value).into_bytes());
    }

    pub fn put_bytes(&mut self, key: &str, value: impl Into<Cow<'a, [u8]>>) {
        self.writes.push((key.to_owned(), Some(value.into())));
    }

    pub fn delete(&mut self, key: &str) -> Result<()> {
        for index in 0.. {
            let key = piece_key(key, index);
            if index > 0 && self.store.0.get(&key)?.is_none() {
                break;
            }
            self.writes.push((key, None));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn commit(self) -> Result<()> {
        let mut writes = Vec::new();
        for (key, value) in &self.writes {
            let Some(value) = value else {
                writes.push((key.clone(), None));
                continue;
            };
            let last_if_empty = value.len().is_multiple_of(PIECE_BYTES).then_some(&[][..]);
            let pieces = value.chunks(PIECE_BYTES).chain(last_if_empty);
            writes.extend(pieces.enumerate().map(|(index, piece)| (piece_key(key, index), Some(piece))));
        }
        if writes.is_empty() { Ok(()) } else { self.store.0.write(&writes) }
    }
}
