//! A turn's row holds the engine's state, and says which other rows belong to the turn.

use std::cell::RefCell;
use std::collections::BTreeMap;

use baton_engine::trace::Trace;
use baton_engine::{Position, StorageError, SummaryId, Transcript, Turn};
use baton_protocol::error::{Error, Result};
use baton_protocol::ids::{FileId, TurnId, TurnNumber};
use baton_protocol::json;
use baton_provider::item::{Item, StoredFile};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::keys;
use super::log::Extent;
use crate::files::{self, File};
use crate::platform::store::{Batch, Store, decode};

/// Each row that is written is billed, so a turn's segments ride in its own row until they fill this much.
const INLINE_BYTES: usize = 8 * 1024;

/// These segments, by their numbers, have no keys of their own.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InlineSegments(BTreeMap<u32, Box<RawValue>>);

impl InlineSegments {
    /// Reads a segment of this turn from wherever it is.
    pub fn read(&self, store: &Store, at: Position) -> Result<Option<Vec<Item>>> {
        match self.0.get(&at.segment) {
            Some(items) => decode(&keys::turn(at.turn), items.get().as_bytes()).map(Some),
            None => store.get(&keys::segment(at)),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TurnRow {
    pub turn: Turn,
    pub trace: Trace,
    pub files: Vec<FileId>,
    pub inline_segments: InlineSegments,
    pub events: Extent,
    pub are_events_erased: bool,
    /// This many of the turn's first segments have been erased, and with them its files and summaries.
    pub erased_segments: u32,
}

impl TurnRow {
    pub fn new(turn: Turn) -> Self {
        Self {
            turn,
            trace: Trace::default(),
            files: Vec::new(),
            inline_segments: InlineSegments::default(),
            events: Extent::default(),
            are_events_erased: false,
            erased_segments: 0,
        }
    }

    pub fn load(store: &Store, number: TurnNumber) -> Result<Self> {
        store.require(&keys::turn(number))
    }

    pub fn look_up(store: &Store, id: &TurnId) -> Result<Option<Self>> {
        let Some(number) = id.number() else { return Ok(None) };
        Ok(store.get::<Self>(&keys::turn(number))?.filter(|row| row.turn.id == *id))
    }

    pub fn keep_segment(&mut self, batch: &mut Batch, at: Position, items: &[Item]) -> Result<()> {
        let json = json::text(&items);
        let inline_bytes: usize = self.inline_segments.0.values().map(|items| items.get().len()).sum();
        if inline_bytes + json.len() <= INLINE_BYTES {
            self.inline_segments.0.insert(at.segment, RawValue::from_string(json).map_err(Error::unavailable)?);
        } else {
            batch.put_bytes(&keys::segment(at), json.into_bytes());
        }
        Ok(())
    }

    pub fn erase_segment(&mut self, batch: &mut Batch, segment: u32) -> Result<()> {
        match self.inline_segments.0.remove(&segment) {
            Some(_) => Ok(()),
            None => batch.delete(&keys::segment(Position { turn: self.turn.number, segment })),
        }
    }

    /// Gives the number of bytes that this frees.
    pub fn erase_files(&mut self, store: &Store, batch: &mut Batch) -> Result<u64> {
        self.files.drain(..).map(|id| files::delete(store, batch, &id)).sum()
    }

    /// Also erases the few words in the trace that may quote the conversation.
    pub fn erase_events(&mut self, batch: &mut Batch) -> Result<()> {
        if !self.are_events_erased {
            (self.events.inline_rows.len() as u32..self.events.rows)
                .try_for_each(|row| batch.delete(&keys::events(self.turn.number, row)))?;
        }
        self.events.inline_rows.clear();
        self.are_events_erased = true;
        self.trace.erase_quotations();
        Ok(())
    }

    /// Erases the first `segments` segments, and all of the turn's summaries.
    pub fn erase_items(&mut self, batch: &mut Batch, segments: u32) -> Result<()> {
        let turn = self.turn.number;
        for segment in self.erased_segments..segments {
            self.erase_segment(batch, segment)?;
        }
        self.erased_segments = self.erased_segments.max(segments);
        for index in 0..self.turn.summaries {
            batch.delete(&keys::summary(SummaryId { turn, index }))?;
        }
        Ok(())
    }
}

/// The engine reads the conversation's rows through this.
pub struct StoredTranscript<'a> {
    store: &'a Store,
    /// These files are part of the commit that is being made, so they are not yet in the store.
    new_files: &'a [FileId],
    /// A turn's segments are read one after another, so its row is read only for the first.
    last_read: RefCell<Option<(TurnNumber, InlineSegments)>>,
}

impl<'a> StoredTranscript<'a> {
    pub fn new(store: &'a Store, new_files: &'a [FileId]) -> Self {
        Self { store, new_files, last_read: RefCell::default() }
    }

    fn read_segment(&self, at: Position) -> Result<Option<Vec<Item>>> {
        #[derive(Deserialize)]
        struct OnlySegments {
            inline_segments: InlineSegments,
        }

        let inline = match self.last_read.take().filter(|(turn, _)| *turn == at.turn) {
            Some((_, inline)) => inline,
            None => self.store.require::<OnlySegments>(&keys::turn(at.turn))?.inline_segments,
        };
        let items = inline.read(self.store, at);
        self.last_read.replace(Some((at.turn, inline)));
        items
    }
}

impl Transcript for StoredTranscript<'_> {
    fn turn(&self, number: TurnNumber) -> Result<Turn, StorageError> {
        TurnRow::load(self.store, number).map(|row| row.turn).map_err(StorageError)
    }

    fn segment(&self, at: Position) -> Result<Option<Vec<Item>>, StorageError> {
        self.read_segment(at).map_err(StorageError)
    }

    fn summary(&self, id: SummaryId) -> Result<Option<String>, StorageError> {
        self.store.get(&keys::summary(id)).map_err(StorageError)
    }

    fn has_file(&self, file: &StoredFile) -> Result<bool, StorageError> {
        let id = files::id_of(file);
        Ok(self.new_files.contains(&id) || File::load(self.store, &id).map_err(StorageError)?.is_some())
    }
}
