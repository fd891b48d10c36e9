//! History is a fold of the events along one path through the tree of turns.

use std::borrow::Cow;

use baton_engine::Turn;
use baton_protocol::error::Result;
use baton_protocol::event::{Event, Status};
use baton_protocol::ids::{TurnId, TurnNumber};
use baton_protocol::limits;
use baton_protocol::replies::{History, HistoryTurn};
use baton_protocol::requests::Input;

use super::state::State;
use super::stored::keys;
use super::stored::turn_row::TurnRow;
use crate::command::HistoryQuery;
use crate::platform::store::Store;

/// Lists a turn's children, oldest first. `at_hand` is any turn that the caller has, which may save reading a row.
pub fn children(store: &Store, parent: TurnNumber, at_hand: Option<&Turn>) -> Result<Vec<TurnId>> {
    let id_if_child = |turn: &Turn| (turn.parent == parent).then(|| turn.id.clone());
    let next_in_order = match at_hand.filter(|turn| turn.number == parent.next()) {
        Some(turn) => id_if_child(turn),
        None => store.get::<TurnRow>(&keys::turn(parent.next()))?.and_then(|row| id_if_child(&row.turn)),
    };
    let others: Vec<TurnId> = store.get(&keys::branches(parent))?.unwrap_or_default();
    Ok(next_in_order.into_iter().chain(others).collect())
}

pub fn page(state: &State, store: &Store, query: &HistoryQuery) -> Result<History> {
    let mut next = match (&query.before, &query.branch) {
        (Some(before), _) => state.row(store, state.find(store, before)?.turn.parent)?,
        (None, Some(branch)) => Some(newest_leaf(state, store, branch)?),
        (None, None) => state.row(store, state.record.latest_turn)?,
    };
    let mut turns = Vec::new();
    let mut bytes = 0;
    while let Some(row) = next.as_ref().filter(|_| turns.len() < query.limit && bytes < limits::PAGE_BYTES) {
        let parent = state.row(store, row.turn.parent)?;
        let shown = show(state, store, row, parent.as_deref())?;
        // The input and the answer are given twice, in the events and on their own.
        let repeated = shown.events.first().map_or(0, Event::estimated_bytes) + shown.output_text.len();
        bytes += repeated + shown.events.iter().map(Event::estimated_bytes).sum::<usize>();
        if bytes <= limits::PAGE_BYTES || turns.is_empty() {
            turns.push(shown);
            next = parent;
        }
    }
    turns.reverse();
    let before = turns.first().filter(|_| next.is_some()).map(|oldest| oldest.turn_id.clone());
    Ok(History { conversation: state.record.summary(), turns, before })
}

fn newest_leaf<'a>(state: &'a State, store: &Store, from: &TurnId) -> Result<Cow<'a, TurnRow>> {
    let mut row = state.find(store, from)?;
    while let Some(newest_child) = children(store, row.turn.number, None)?.pop() {
        row = state.find(store, &newest_child)?;
    }
    Ok(row)
}

pub fn show(state: &State, store: &Store, row: &TurnRow, parent: Option<&TurnRow>) -> Result<HistoryTurn> {
    let turn = &row.turn;
    let folded = if row.are_events_erased { None } else { Some(state.fold(store, row)?) };
    let (fold, last_event_id) = folded.unzip();
    let fold = fold.unwrap_or_default();
    let input = match fold.events.first() {
        Some(Event::TurnStarted { input, .. }) => input.clone(),
        _ => Input::Text(String::new()),
    };
    // A status must not run ahead of the events that are shown with it.
    let (status, output_text) = match fold.events.last() {
        Some(Event::TurnEnded { status, output_text, .. }) => (*status, output_text.clone()),
        Some(Event::TurnWaiting { .. }) => (Status::Waiting, fold.answer_so_far()),
        _ if row.are_events_erased => (turn.status(), String::new()),
        _ => (Status::Running, fold.answer_so_far()),
    };
    Ok(HistoryTurn {
        turn_id: turn.id.clone(),
        parent: parent.map(|parent| parent.turn.id.clone()),
        started_at: turn.started_at,
        status,
        input,
        message_id: turn.message_id().cloned(),
        output_text,
        events: fold.events,
        last_event_id: last_event_id.map(|id| id.to_string()),
        siblings: if state.record.has_branches {
            children(store, turn.parent, Some(turn))?
        } else {
            vec![turn.id.clone()]
        },
        erased: row.are_events_erased,
    })
}
