//! Finds where a new message belongs in the tree of turns, or that it has been sent before.

use baton_engine::Turn;
use baton_protocol::digest::Checksum;
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::event::{Need, Status};
use baton_protocol::ids::{MessageId, TurnId, TurnNumber};
use baton_protocol::requests::{IfUnchanged, MessageIds, Placement, TurnRequest};

use super::state::State;
use super::stored::alias::Alias;
use super::stored::keys;
use super::stored::turn_row::TurnRow;
use crate::platform::store::Store;

/// Gives the key under which a repeat of the request would look for its turn.
pub fn alias_key(placement: &Placement) -> Option<String> {
    match placement {
        Placement::Stated { idempotency_key } => idempotency_key.as_deref().map(keys::idempotency_key_alias),
        Placement::ByMessageIds(ids) => ids.new.as_ref().map(keys::message_alias),
    }
}

/// If the request is a repeat, this gives the turn that it started the first time.
pub fn repeated_turn(
    store: &Store,
    placement: &Placement,
    alias_key: &str,
    request: &TurnRequest,
    checksum: &Checksum,
) -> Result<Option<TurnId>> {
    let Some(alias) = store.get::<Alias>(alias_key)? else { return Ok(None) };
    let is_unchanged = alias.was_made_by(request, checksum);
    let first = TurnRow::load(store, alias.turn)?.turn;
    let is_repeat = match placement {
        Placement::Stated { .. } if is_unchanged => true,
        Placement::Stated { .. } => {
            return Err(
                Code::IdempotencyMismatch.because("This Idempotency-Key was used for another input, or parent.")
            );
        }
        Placement::ByMessageIds(ids) => match ids.if_unchanged {
            IfUnchanged::Attach => is_unchanged,
            IfUnchanged::AttachWhileOpen => is_unchanged && first.status().is_open(),
            IfUnchanged::AnswerAgain => false,
        },
    };
    Ok(is_repeat.then_some(first.id))
}

fn conversation_changed() -> Error {
    Code::ConversationChanged.because("The conversation has moved on, or no longer exists. Load it again.")
}

/// Gives the new turn's parent, unless the conversation is busy or is not as the client believes.
pub fn parent(
    state: Option<&State>,
    store: &Store,
    placement: &Placement,
    request: &TurnRequest,
) -> Result<TurnNumber> {
    let latest = state.and_then(State::latest_turn);
    latest.map(|latest| ensure_not_busy(latest, placement)).transpose()?;
    let latest_number = latest.map_or(TurnNumber::START, |latest| latest.number);
    let is_stale = request.after.as_ref().is_some_and(|after| after.as_ref() != latest.map(|latest| &latest.id));
    match (placement, &request.parent) {
        (Placement::ByMessageIds(ids), _) => Ok(parent_by_message_ids(store, ids)?.unwrap_or(latest_number)),
        _ if is_stale => Err(conversation_changed()),
        (_, None) => Ok(latest_number),
        (_, Some(None)) => Ok(TurnNumber::START),
        (_, Some(Some(_))) if latest.is_none() => Err(conversation_changed()),
        (_, Some(Some(id))) => match TurnRow::look_up(store, id)? {
            Some(row) => Ok(row.turn.number),
            None => Err(Code::NotFound.because("`parent` is not a turn of this conversation.")),
        },
    }
}

fn ensure_not_busy(latest: &Turn, placement: &Placement) -> Result<()> {
    let doing = if latest.open_calls().iter().any(|call| call.need() == Some(Need::Review)) {
        "waiting for review"
    } else if latest.status() == Status::Running && matches!(placement, Placement::Stated { .. }) {
        "still running"
    } else {
        return Ok(());
    };
    Err(Code::TurnInProgress.because(format!("The last turn, {}, is {doing}.", latest.id)))
}

/// Gives None if the conversation knows none of the messages.
fn parent_by_message_ids(store: &Store, ids: &MessageIds) -> Result<Option<TurnNumber>> {
    // A message that is sent again is an edit or a regeneration, whatever history came with it.
    if let Some(id) = &ids.new
        && let Some(first) = turn_of_message(store, id)?
    {
        return Ok(Some(first.parent));
    }
    for id in &ids.earlier {
        if let Some(nearest) = turn_of_message(store, id)? {
            return Ok(Some(nearest.number));
        }
    }
    Ok(None)
}

fn turn_of_message(store: &Store, id: &MessageId) -> Result<Option<Turn>> {
    let row = match (store.get::<Alias>(&keys::message_alias(id))?, id.turn()) {
        (Some(alias), _) => TurnRow::load(store, alias.turn)?,
        // If one of Baton's own ids is not here, the conversation has expired, and must not start afresh in silence.
        (None, Some(turn)) => TurnRow::look_up(store, &turn)?.ok_or_else(conversation_changed)?,
        (None, None) => return Ok(None),
    };
    Ok(Some(row.turn))
}
