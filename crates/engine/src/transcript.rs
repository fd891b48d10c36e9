//! The engine reads what earlier commits stored through this trait.

use baton_protocol::error::Error;
use baton_protocol::ids::TurnNumber;
use baton_provider::item::{Item, StoredFile};

use crate::state::context::{Position, SummaryId};
use crate::state::turn::Turn;

#[derive(Debug)]
pub struct StorageError(pub Error);

/// Segments, summaries and files are missing once `state = "pointer"` has erased them.
pub trait Transcript {
    fn turn(&self, number: TurnNumber) -> Result<Turn, StorageError>;
    fn segment(&self, at: Position) -> Result<Option<Vec<Item>>, StorageError>;
    fn summary(&self, id: SummaryId) -> Result<Option<String>, StorageError>;
    fn has_file(&self, file: &StoredFile) -> Result<bool, StorageError>;
}
