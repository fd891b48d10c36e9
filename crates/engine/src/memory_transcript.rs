//! A transcript that is kept in memory, for doctor, compare and tests.

use std::collections::BTreeMap;

use baton_protocol::error::Error;
use baton_protocol::ids::TurnNumber;
use baton_provider::item::{Item, StoredFile};

use crate::commit::Commit;
use crate::state::context::{Position, SummaryId};
use crate::state::turn::Turn;
use crate::transcript::{StorageError, Transcript};

#[derive(Default)]
pub struct MemoryTranscript {
    pub turns: BTreeMap<TurnNumber, Turn>,
    pub segments: BTreeMap<Position, Vec<Item>>,
    summaries: BTreeMap<SummaryId, String>,
}

impl MemoryTranscript {
    /// Takes the commit's Items and summaries, and a copy of the turn.
    pub fn keep(&mut self, turn: &Turn, commit: &mut Commit) {
        self.turns.insert(turn.number, turn.clone());
        self.segments.extend(commit.segments.drain(..));
        self.summaries.extend(commit.summaries.drain(..));
    }

    pub fn latest(&self) -> Option<&Turn> {
        self.turns.values().next_back()
    }
}

impl Transcript for MemoryTranscript {
    fn turn(&self, number: TurnNumber) -> Result<Turn, StorageError> {
        self.turns.get(&number).cloned().ok_or_else(|| StorageError(Error::not_found("turn")))
    }

    fn segment(&self, at: Position) -> Result<Option<Vec<Item>>, StorageError> {
        Ok(self.segments.get(&at).cloned())
    }

    fn summary(&self, id: SummaryId) -> Result<Option<String>, StorageError> {
        Ok(self.summaries.get(&id).cloned())
    }

    fn has_file(&self, _: &StoredFile) -> Result<bool, StorageError> {
        Ok(false)
    }
}
