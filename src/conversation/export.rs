//! Writes everything that a conversation stores as JSON Lines, a turn or a file at a time.

use std::rc::Rc;

use baton_engine::{Position, SummaryId};
use baton_protocol::admin::Trace;
use baton_protocol::error::Result;
use baton_protocol::ids::{ConversationId, FileId, TurnNumber};
use baton_protocol::json;
use baton_protocol::replies::HistoryTurn;
use baton_provider::item::Item;
use serde::Serialize;
use serde_json::json;

use super::driver::Driver;
use super::history;
use super::stored::keys;
use super::stored::record::OwnSettings;
use super::stored::turn_row::TurnRow;
use crate::allowance::Share;
use crate::allowance::outflow::{Outflow, Parcel};
use crate::files::{self, File};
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

/// An export has got this far.
struct Export {
    driver: Rc<Driver>,
    turns: Box<dyn Iterator<Item = TurnNumber>>,
    /// These files belong to the turn that was written last.
    files: std::vec::IntoIter<FileId>,
}

pub async fn stream(driver: &Rc<Driver>, share: Share) -> Result<Response> {
    let record = driver.read(|state| Ok(state.record.clone()))?;
    let OwnSettings { instructions, tools } = &record.settings;
    let head = json!({ "type": "conversation", "conversation": record.summary(), "instructions": instructions, "tools": tools });
    let mut outflow = Outflow::new(share);
    outflow.queue(Parcel::of_text(json_line(&head))).await?;
    let turns = Box::new(record.latest_turn.all_so_far());
    let export = Export { driver: driver.clone(), turns, files: Default::default() };
    Ok(reply::stream(JSON_LINES, outflow.into_chunks(export, next_line)))
}

async fn next_line(export: &mut Export, share: &Share) -> Result<Option<Parcel>> {
    let store = &export.driver.services.store;
    for id in export.files.by_ref() {
        if let Some(file) = File::load(store, &id)? {
            return Ok(Some(file_line(store, &file)));
        }
    }
    let Some(turn) = export.turns.next() else { return Ok(None) };
    let (line, files) = share.make(|| turn_line(&export.driver, turn), |(line, _)| line.len()).await?;
    export.files = files.into_iter();
    Ok(Some(Parcel::of_text(line)))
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

fn file_line(store: &Store, file: &File) -> Parcel {
    let info = file.info();
    let head = format!(r#"{{"type":"file","file":{},"url":"data:{};base64,"#, json::text(&info), info.media_type);
    Parcel {
        files: vec![(head.len(), files::base64(store, file.id()))],
        text: (head
            + "\"}
")
        .into_bytes(),
    }
}
