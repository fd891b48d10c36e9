//! Writes everything that a conversation stores as JSON Lines, a turn or a file at a time.

use std::rc::Rc;

use baton_engine::{Position, SummaryId};
use baton_protocol::admin::Trace;
use baton_protocol::error::Result;
use baton_protocol::ids::{ConversationId, FileId, TurnNumber};
use baton_protocol::json;
use baton_protocol::replies::HistoryTurn;
use baton_provider::item::{Item, StoredFile};
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;

use super::driver::Driver;
use super::history;
use super::stored::keys;
use super::stored::record::OwnSettings;
use super::stored::turn_row::TurnRow;
use crate::files::File;
use crate::platform::http::Response;
use crate::platform::store::Store;
use crate::reply::{self, JSON_LINES, json_line};

#[derive(Serialize)]
#[serde(tag = "type", rename = "turn")]
struct TurnLine {
    conversation_id: ConversationId,
    #[serde(flatten)]
    shown: HistoryTurn,
    trace: Trace,
    /// This is what the model was sent and said, including the tool outputs that the user was not shown.
    items: Vec<Item>,
    summaries: Vec<String>,
}

pub fn stream(driver: &Rc<Driver>) -> Result<Response> {
    let record = driver.read(|state| Ok(state.record.clone()))?;
    let OwnSettings { instructions, tools } = &record.settings;
    let head = json!({ "type": "conversation", "conversation": record.summary(), "instructions": instructions, "tools": tools });
    let driver = driver.clone();
    let turns = record.latest_turn.all_so_far().flat_map(move |number| {
        let (line, files) = match turn_line(&driver, number) {
            Ok((line, files)) => (Ok(line), files),
            Err(error) => (Err(error), Vec::new()),
        };
        let store = driver.services.store.clone();
        [line].into_iter().chain(files.into_iter().flat_map(move |id| file_line(&store, &id)))
    });
    Ok(reply::stream(JSON_LINES, stream::iter([Ok(json_line(&head))].into_iter().chain(turns)).boxed_local()))
}

/// Also gives the turn's files, each of which gets a line of its own.
fn turn_line(driver: &Driver, turn: TurnNumber) -> Result<(Vec<u8>, Vec<FileId>)> {
    let store = &driver.services.store;
    let row = TurnRow::load(store, turn)?;
    let mut items = Vec::new();
    for segment in row.erased_segments..row.turn.segments {
        items.extend(row.inline_segments.read(store, Position { turn, segment })?.unwrap_or_default());
    }
    let mut summaries = Vec::new();
    for index in 0..row.turn.summaries {
        summaries.extend(store.get::<String>(&keys::summary(SummaryId { turn, index }))?);
    }
    let line = driver.read(|state| {
        let shown = history::show(state, store, &row, state.row(store, row.turn.parent)?.as_deref())?;
        Ok(TurnLine {
            conversation_id: state.record.id.clone(),
            shown,
            trace: row.trace.show(&row.turn),
            items,
            summaries,
        })
    })?;
    Ok((json_line(&line), row.files))
}

/// The line comes in pieces, so that a large file is never whole in memory.
fn file_line(store: &Store, id: &FileId) -> Box<dyn Iterator<Item = Result<Vec<u8>>>> {
    let file = match File::load(store, id) {
        Ok(Some(file)) => file,
        missing_or_failed => return Box::new(missing_or_failed.err().map(Err).into_iter()),
    };
    let StoredFile { key, media_type, .. } = file.stored();
    let head = format!(r#"{{"type":"file","file":{},"url":"data:{media_type};base64,"#, json::text(&file.info()));
    Box::new([Ok(head.into_bytes())].into_iter().chain(store.pieces(&key)).chain([Ok(b"\"}\n".to_vec())]))
}
