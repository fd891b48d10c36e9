//! A turn's log of events. Readers are sent them from memory, and each commit stores those that are new.
//!
//! A delta leaves at once. An event of a commit is held back, with all that follows it, until the commit is durable.

use std::borrow::Cow;
use std::fmt::Write;

use baton_protocol::error::{Error, Result};
use baton_protocol::event::{Entry, Event};
use baton_protocol::fold::Fold;
use baton_protocol::ids::{EventId, TurnNumber};
use baton_protocol::json;
use serde::{Deserialize, Serialize};

use super::keys;
use crate::allowance::SMALL_BYTES;
use crate::platform::store::{Batch, Store};

/// A reader that is behind loads one row at a time, so rows are kept to about this size.
const ROW_BYTES: usize = 256 * 1024;

/// Each row that is written is billed, so a log's first rows ride in the turn's own row until they fill this much.
const INLINE_BYTES: usize = 4 * 1024;

/// Deltas wait for the next commit, because each row is billed. A long reply stores them sooner, to free their memory.
const MOST_UNSTORED_BYTES: usize = 48 * 1024;

/// An id and the white space of its line take no more than this.
const ID_BYTES: usize = 24;

/// The extent says how much of a log is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Extent {
    pub rows: u32,
    pub last: EventId,
    /// These are the first rows, which have no keys of their own.
    #[serde(default)]
    pub inline_rows: Vec<String>,
}

pub struct Log {
    turn: TurnNumber,
    rows: u32,
    inline_rows: Vec<String>,
    last: EventId,
    epoch: u32,
    /// These are the entries of the last commit and those since, so that readers who keep up never touch storage.
    recent: Vec<Entry>,
    /// This many of the recent entries are stored.
    stored_count: usize,
    unstored_bytes: usize,
    last_before_recent: EventId,
    /// This is the sequence number of the last event that must be durable before it leaves.
    barrier: u32,
    /// This is the sequence number of the last event that may leave.
    released: u32,
}

/// A cursor is all that a reader costs, however far behind it is.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub after: EventId,
    /// No row before this one holds anything that the reader has not seen.
    row: u32,
}

impl Cursor {
    pub fn after(after: EventId) -> Self {
        Self { after, row: 0 }
    }
}

impl Log {
    pub fn open(turn: TurnNumber, extent: &Extent) -> Self {
        let Extent { rows, last, inline_rows } = extent.clone();
        Self {
            turn,
            rows,
            inline_rows,
            last,
            epoch: last.epoch,
            recent: Vec::new(),
            stored_count: 0,
            unstored_bytes: 0,
            last_before_recent: last,
            barrier: last.sequence,
            released: last.sequence,
        }
    }

    /// After a restart, readers may have seen ids that were never stored. New events must not reuse them.
    pub fn begin_epoch(&mut self) {
        self.epoch += 1;
    }

    pub fn last(&self) -> EventId {
        self.last
    }

    pub fn barrier(&self) -> u32 {
        self.barrier
    }

    pub fn is_holding_back(&self) -> bool {
        self.released < self.barrier
    }

    pub fn append_delta(&mut self, event: &Event) {
        self.push(event);
        if !self.is_holding_back() {
            self.released = self.last.sequence;
        }
    }

    pub fn append_committed(&mut self, event: &Event) {
        self.push(event);
        self.barrier = self.last.sequence;
    }

    fn push(&mut self, event: &Event) {
        self.last = EventId { epoch: self.epoch, sequence: self.last.sequence + 1 };
        let json = json::text(event);
        self.unstored_bytes += json.len();
        self.recent.push(Entry { id: self.last, json });
    }

    pub fn should_be_saved(&self) -> bool {
        self.unstored_bytes > MOST_UNSTORED_BYTES
    }

    /// Lets events leave, now that everything up to `barrier` is durable.
    pub fn release(&mut self, barrier: u32) {
        self.released = if barrier == self.barrier { self.last.sequence } else { self.released.max(barrier) };
    }

    /// Adds the entries that are not yet stored to the batch, as lines of an id and an event.
    pub fn save(&mut self, batch: &mut Batch) -> Extent {
        self.forget_stored();
        let mut row = String::new();
        for (index, entry) in self.recent.iter().enumerate() {
            row.reserve(entry.json.len() + ID_BYTES);
            writeln!(row, "{} {}", entry.id, entry.json).ok();
            if row.len() >= ROW_BYTES || index + 1 == self.recent.len() {
                let inline_bytes = self.inline_rows.iter().map(String::len).sum::<usize>() + row.len();
                if self.inline_rows.len() == self.rows as usize && inline_bytes <= INLINE_BYTES {
                    self.inline_rows.push(std::mem::take(&mut row));
                } else {
                    batch.put_bytes(&keys::events(self.turn, self.rows), std::mem::take(&mut row).into_bytes());
                }
                self.rows += 1;
            }
        }
        self.stored_count = self.recent.len();
        self.unstored_bytes = 0;
        // The allowance does not count these entries, so large ones are read from storage by those who want them.
        if self.recent.iter().map(|entry| entry.json.len()).sum::<usize>() > SMALL_BYTES {
            self.forget_stored();
        }
        Extent { rows: self.rows, last: self.last, inline_rows: self.inline_rows.clone() }
    }

    /// Frees the entries that can be read from storage.
    pub fn forget_stored(&mut self) {
        let unstored = self.recent.split_off(self.stored_count.min(self.recent.len()));
        self.last_before_recent = self.recent.last().map_or(self.last_before_recent, |entry| entry.id);
        self.recent = unstored;
        self.stored_count = 0;
    }

    /// Gives the next entries that may leave, a row at a time, and moves the cursor past them. It gives none once the
    /// reader has caught up.
    pub fn read(&self, store: &Store, cursor: &mut Cursor) -> Result<Cow<'_, [Entry]>> {
        let mut entries = self.entries_after(store, cursor)?;
        let released = entries.partition_point(|entry| entry.id.sequence <= self.released);
        match &mut entries {
            Cow::Borrowed(entries) => *entries = entries.get(..released).unwrap_or_default(),
            Cow::Owned(entries) => entries.truncate(released),
        }
        cursor.after = entries.last().map_or(cursor.after, |entry| entry.id);
        Ok(entries)
    }

    fn entries_after(&self, store: &Store, cursor: &mut Cursor) -> Result<Cow<'_, [Entry]>> {
        while cursor.after < self.last_before_recent {
            let mut entries = match self.inline_rows.get(cursor.row as usize) {
                Some(row) => parse_row(row.as_bytes())?,
                None => read_row(store, self.turn, cursor.row)?.ok_or_else(|| Error::not_found("turn"))?,
            };
            entries.retain(|entry| entry.id > cursor.after);
            if entries.last().is_none_or(|last| last.id.sequence <= self.released) {
                cursor.row += 1;
            }
            if !entries.is_empty() {
                return Ok(entries.into());
            }
        }
        let seen = self.recent.partition_point(|entry| entry.id <= cursor.after);
        Ok(self.recent.get(seen..).unwrap_or_default().into())
    }

    /// A wait that is not the last event has been answered, and a reader must not act on it.
    pub fn is_answered_wait(&self, entry: &Entry) -> bool {
        entry.is_wait() && entry.id != self.last
    }

    /// Folds the events that have been released, and gives the id of the last of them.
    pub fn fold(&self, store: &Store) -> Result<(Fold, EventId)> {
        let mut fold = Fold::default();
        let mut cursor = Cursor::default();
        loop {
            let entries = self.read(store, &mut cursor)?;
            if entries.is_empty() {
                return Ok((fold, cursor.after));
            }
            for entry in entries.iter().filter(|entry| !self.is_answered_wait(entry)) {
                fold.push(entry.event()?);
            }
        }
    }
}

pub fn read_row(store: &Store, turn: TurnNumber, row: u32) -> Result<Option<Vec<Entry>>> {
    store.bytes(&keys::events(turn, row))?.map(|bytes| parse_row(&bytes)).transpose()
}

fn parse_row(bytes: &[u8]) -> Result<Vec<Entry>> {
    let entry = |line: &str| {
        let (id, json) = line.split_once(' ')?;
        Some(Entry { id: EventId::parse(id)?, json: json.to_owned() })
    };
    let entries = std::str::from_utf8(bytes).ok().and_then(|text| text.lines().map(entry).collect());
    entries.ok_or_else(|| Error::unavailable("a row of events cannot be read"))
}
