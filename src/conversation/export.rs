//! Writes everything that a conversation stores as JSON Lines, a turn or a file at a time.

use std::collections::VecDeque;
use std::rc::Rc;

use baton_engine::{Position, StorageError, SummaryId, Transcript};
use baton_protocol::admin::Trace;
use baton_protocol::error::Result;
use baton_protocol::ids::{ConversationId, FileId, TurnNumber};
use baton_protocol::json;
use baton_protocol::replies::HistoryTurn;
use serde::Serialize;
use serde_json::json;

use super::driver::Driver;
use super::history;
use super::stored::keys;
use super::stored::record::OwnSettings;
use super::stored::turn_row::{StoredTranscript, TurnRow};
use crate::allowance::Share;
use crate::allowance::outflow::{Outflow, Parcel};
use crate::files::{self, File};
use crate::platform::http::Response;
use crate::platform::store::Store;
use crate::reply::{self, JSON_LINES, json_line};

const OPEN_ITEMS: &str = r#","items":["#;

#[derive(Serialize)]
#[serde(tag = "type", rename = "turn")]
struct TurnLine {
    conversation_id: ConversationId,
    #[serde(flatten)]
    shown: HistoryTurn,
    trace: Trace,
}

/// A turn's line is written in these parts, so that its transcript is never whole in memory.
enum Part {
    Turn(TurnNumber),
    /// This is what the model was sent and said, including the tool outputs that the user was not shown.
    Items(Position),
    Summaries {
        turn: TurnNumber,
        count: u32,
    },
    File(FileId),
}

/// An export has got this far.
struct Export {
    driver: Rc<Driver>,
    parts: VecDeque<Part>,
    later_turns: Box<dyn Iterator<Item = TurnNumber>>,
    /// The next Items of the turn's line follow this.
    before_items: &'static str,
}

pub async fn stream(driver: &Rc<Driver>, share: Share) -> Result<Response> {
    let record = driver.read(|state| Ok(state.record.clone()))?;
    let OwnSettings { instructions, tools } = &record.settings;
    let head = json!({ "type": "conversation", "conversation": record.summary(), "instructions": instructions, "tools": tools });
    let mut outflow = Outflow::new(share);
    outflow.queue(Parcel::of_text(json_line(&head))).await?;
    let later_turns = Box::new(record.latest_turn.all_so_far());
    let export = Export { driver: driver.clone(), parts: VecDeque::new(), later_turns, before_items: OPEN_ITEMS };
    Ok(reply::stream(JSON_LINES, outflow.into_chunks(export, next_part)))
}

async fn next_part(export: &mut Export, share: &Share) -> Result<Option<Parcel>> {
    let Some(part) = export.parts.pop_front().or_else(|| export.later_turns.next().map(Part::Turn)) else {
        return Ok(None);
    };
    let store = &export.driver.services.store;
    let text = match part {
        Part::Turn(turn) => {
            let row = TurnRow::load(store, turn)?;
            let segments = (row.erased_segments..row.turn.segments).map(|segment| Position { turn, segment });
            export.parts.extend(segments.map(Part::Items).chain([Part::Summaries { turn, count: row.turn.summaries }]));
            export.parts.extend(row.files.into_iter().map(Part::File));
            export.before_items = OPEN_ITEMS;
            share.make(|| start_of_line(&export.driver, turn), String::len).await?
        }
        Part::Items(at) => {
            let text = share.make(|| items(store, at, export.before_items), String::len).await?;
            if !text.is_empty() {
                export.before_items = ",";
            }
            text
        }
        Part::Summaries { turn, count } => {
            let summary = |index| store.get::<String>(&keys::summary(SummaryId { turn, index })).transpose();
            let summaries = (0..count).filter_map(summary).collect::<Result<Vec<_>>>()?;
            let opening = if export.before_items == OPEN_ITEMS { OPEN_ITEMS } else { "" };
            format!("{opening}],\"summaries\":{}}}\n", json::text(&summaries))
        }
        Part::File(id) => {
            return Ok(Some(File::load(store, &id)?.map(|file| file_line(store, &file)).unwrap_or_default()));
        }
    };
    Ok(Some(Parcel::of_text(text)))
}

/// Leaves the line's object open, for its Items and summaries.
fn start_of_line(driver: &Driver, turn: TurnNumber) -> Result<String> {
    let store = &driver.services.store;
    let row = TurnRow::load(store, turn)?;
    let mut line = driver.read(|state| {
        let shown = history::show(state, store, &row, state.row(store, row.turn.parent)?.as_deref())?;
        Ok(json::text(&TurnLine { conversation_id: state.record.id.clone(), shown, trace: row.trace.show(&row.turn) }))
    })?;
    line.pop();
    Ok(line)
}

/// Gives a segment's Items without their list's brackets, or nothing at all if it has none.
fn items(store: &Store, at: Position, before: &str) -> Result<String> {
    let items = StoredTranscript::new(store, &[]).segment(at).map_err(|StorageError(error)| error)?;
    let Some(list) = items.filter(|items| !items.is_empty()).as_ref().map(json::text) else { return Ok(String::new()) };
    Ok([before, list.get(1..list.len() - 1).unwrap_or_default()].concat())
}

fn file_line(store: &Store, file: &File) -> Parcel {
    let info = file.info();
    let head = format!(r#"{{"type":"file","file":{},"url":"data:{};base64,"#, json::text(&info), info.media_type);
    Parcel {
        files: vec![files::enclose(store, &file.stored(), head.len())],
        text: (head
            + "\"}
")
        .into_bytes(),
    }
}
