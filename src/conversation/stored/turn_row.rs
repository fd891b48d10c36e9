//! A turn's row holds the engine's state, and says which other rows belong to the turn.

use baton_engine::trace::Trace;
use baton_engine::{Position, StorageError, SummaryId, Transcript, Turn};
use baton_protocol::error::Result;
use baton_protocol::ids::{FileId, TurnId, TurnNumber};
use baton_provider::item::{Item, StoredFile};
use serde::{Deserialize, Serialize};

use super::keys;
use super::log::Extent;
use crate::files::{self, File};
use crate::platform::store::{Batch, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct TurnRow {
    pub turn: Turn,
    pub trace: Trace,
    pub files: Vec<FileId>,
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

    /// Also erases the few words in the trace that may quote the conversation.
    pub fn erase_events(&mut self, batch: &mut Batch) -> Result<()> {
        if !self.are_events_erased {
            (0..self.events.rows).try_for_each(|row| batch.delete(&keys::events(self.turn.number, row)))?;
        }
        self.are_events_erased = true;
        self.trace.erase_quotations();
        Ok(())
    }

    /// Erases the first `segments` segments, and all of the turn's files and summaries.
    pub fn erase_items(&mut self, batch: &mut Batch, segments: u32) -> Result<()> {
        let turn = self.turn.number;
        for segment in self.erased_segments..segments {
            batch.delete(&keys::segment(Position { turn, segment }))?;
        }
        self.erased_segments = self.erased_segments.max(segments);
        for index in 0..self.turn.summaries {
            batch.delete(&keys::summary(SummaryId { turn, index }))?;
        }
        self.files.drain(..).try_for_each(|id| files::delete(batch, &id))
    }
}

/// The engine reads the conversation's rows through this.
pub struct StoredTranscript<'a> {
    pub store: &'a Store,
    /// These files are part of the commit that is being made, so they are not yet in the store.
    pub new_files: &'a [FileId],
}

impl Transcript for StoredTranscript<'_> {
    fn turn(&self, number: TurnNumber) -> Result<Turn, StorageError> {
        TurnRow::load(self.store, number).map(|row| row.turn).map_err(StorageError)
    }

    fn segment(&self, at: Position) -> Result<Option<Vec<Item>>, StorageError> {
        self.store.get(&keys::segment(at)).map_err(StorageError)
    }

    fn summary(&self, id: SummaryId) -> Result<Option<String>, StorageError> {
        self.store.get(&keys::summary(id)).map_err(StorageError)
    }

    fn has_file(&self, file: &StoredFile) -> Result<bool, StorageError> {
        let id = files::id_of(file);
        Ok(self.new_files.contains(&id) || File::load(self.store, &id).map_err(StorageError)?.is_some())
    }
}
