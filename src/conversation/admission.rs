//! Admits one turn at a time. Everything that can refuse it comes before anything changes.

use std::rc::Rc;

use baton_engine::{Author, Relation, Reservation, Speaker, Start, StateMode, Trigger};
use baton_protocol::digest::Checksum;
use baton_protocol::error::{Error, Result};
use baton_protocol::event::CancelReason;
use baton_protocol::ids::{MessageId, TurnId, TurnNumber};
use baton_protocol::requests::{Placement, TurnRequest};
use baton_protocol::time;
use baton_protocol::usage::Tokens;

use super::driver::Driver;
use super::message::{self, Message};
use super::state::State;
use super::stored::alias::Alias;
use super::stored::log::Log;
use super::stored::outbox::Chore;
use super::{history, placement, settings};
use crate::access::permission::ensure_may_use;
use crate::command::Command;
use crate::config::agent::Agent;
use crate::ledger::reservations;
use crate::platform::store::Store;

/// This is a turn that has passed every check.
struct Admitted<'a> {
    agent: Rc<Agent>,
    parent: TurnNumber,
    message: Message<'a>,
    message_id: Option<MessageId>,
    speaker: Speaker,
    alias: Option<(String, Checksum)>,
    reservation: Option<Reservation>,
}

/// Gives the turn that the request started, now or when it was first sent.
pub async fn start(
    driver: &Rc<Driver>,
    command: &Command,
    request: TurnRequest<'_>,
    placement: &Placement,
) -> Result<TurnId> {
    let _gate = driver.gate.lock().await;
    let (host, store) = (&*driver.services.host, &driver.services.store);
    let caller = &command.owner;
    let agent =
        settings::choose_agent(driver, request.agent.as_deref(), |agent| ensure_may_use(caller, agent).is_ok())?;
    ensure_may_use(caller, &agent)?;

    // A request that is delivered again must not supersede the turn that it started, even if it has no key.
    let same_request = |state: &State| {
        state.latest_turn().filter(|turn| turn.request_id == command.request_id).map(|turn| turn.id.clone())
    };
    if let Some(first) = driver.look(same_request)?.flatten() {
        return Ok(first);
    }
    let alias = placement::alias_key(placement).map(|key| (key, request.checksum()));
    if let Some((key, checksum)) = &alias
        && let Some(first) = placement::repeated_turn(store, placement, key, &request, checksum)?
    {
        return Ok(first);
    }
    let speaker = Speaker { claims: caller.claims.clone(), timezone: timezone_of(&request)? };
    let parent = match driver.look(|state| placement::parent(Some(state), store, placement, &request))? {
        Some(parent) => parent?,
        None => placement::parent(None, store, placement, &request)?,
    };
    let mut message = message::read(&driver.services, request.input, request.context)?;
    // A title would keep the first message's words after they were erased.
    message.title.take_if(|_| agent.fields.state == StateMode::Pointer);
    let message_id = match placement {
        Placement::Stated { .. } => None,
        Placement::ByMessageIds(ids) => ids.new.clone(),
    };

    let reservation = reserve(driver, command, &agent, parent, &message).await?;
    let admitted = Admitted { agent, parent, message, message_id, speaker, alias, reservation: reservation.clone() };
    let started = begin(driver, command, admitted).await;
    if let Some(unused) = reservation.filter(|_| started.is_err()) {
        reservations::release(host, unused).await;
    }
    started
}

fn timezone_of(request: &TurnRequest) -> Result<Option<String>> {
    let zone = request.timezone.as_deref().map(time::zone).transpose();
    let zone = zone.map_err(|problem| Error::invalid(format!("`timezone` is wrong: {problem}.")))?;
    Ok(zone.and_then(|zone| zone.iana_name().map(str::to_owned)))
}

/// The first request is paid for here, so that a budget that is used up is an HTTP error and leaves no turn behind.
async fn reserve(
    driver: &Driver,
    command: &Command,
    agent: &Agent,
    parent: TurnNumber,
    message: &Message<'_>,
) -> Result<Option<Reservation>> {
    if !agent.settings().has_budget {
        return Ok(None);
    }
    driver.until_idle(Chore::Settle).await;
    let context_tokens =
        |state: &State| Ok(state.row(&driver.services.store, parent)?.map(|row| row.turn.context.tokens));
    let so_far: Option<Tokens> = if parent == TurnNumber::START { None } else { driver.read(context_tokens)? };
    let input = so_far.unwrap_or_default() + Tokens::in_bytes(message.item.weight());
    reservations::reserve(&*driver.services.host, agent, &command.owner.identity, input).await.map(Some)
}

async fn begin(driver: &Rc<Driver>, command: &Command, admitted: Admitted<'_>) -> Result<TurnId> {
    let Admitted { agent, parent, message, message_id, speaker, alias, reservation } = admitted;
    let Message { item, shown, files, title } = message;
    let new_record = settings::register_if_new(driver, command, &agent, title.clone()).await?;
    driver.cancel_open_turn(CancelReason::Superseded)?;
    // The old turn's readers will go on reading it from storage, where its end must be durable by then.
    if driver.look(|state| state.latest.as_ref().is_some_and(|latest| latest.log.is_holding_back()))? == Some(true) {
        driver.until_durable().await?;
    }
    let is_new = new_record.is_some();
    if let Some(record) = new_record {
        driver.create(record);
    }

    let store = &driver.services.store;
    let turn_id = driver.commit(|change| {
        let latest = change.state.latest_turn().cloned();
        let older_parent = if latest.as_ref().is_some_and(|latest| latest.number == parent) {
            None
        } else {
            Some(change.state.row(store, parent)?.map(|row| row.into_owned().turn))
        };
        let start = Start {
            conversation_id: command.conversation_id.clone(),
            nonce: driver.services.host.nonce(),
            trigger: Trigger::Message { author: Author::User, id: message_id },
            request_id: command.request_id.clone(),
            item,
            shown,
            speaker,
            reservation,
            parent: older_parent.as_ref().unwrap_or(&latest).as_ref(),
            latest: latest.as_ref(),
            relation: relation_to(change.state, store, parent)?,
        };
        // A new conversation has just been listed as it is.
        if !is_new {
            let record = change.state.record.edit();
            record.title = record.title.take().or(title);
            record.note_activity(&agent, change.now);
        }
        files.iter().for_each(|(file, data)| change.keep_file(file, data));
        let turn_id = change.start_turn(start)?;
        if let Some((key, checksum)) = alias {
            change.batch.put(&key, &Alias::new(change.state.record.latest_turn, checksum));
        }
        Ok(turn_id)
    })?;
    driver.readers.set(0);
    Ok(turn_id)
}

fn relation_to(state: &State, store: &Store, parent: TurnNumber) -> Result<Relation> {
    let Some(latest) = state.latest.as_ref().map(|latest| &latest.row) else { return Ok(Relation::Continues) };
    if parent == latest.turn.number || history::children(store, parent, Some(&latest.turn))?.is_empty() {
        return Ok(Relation::Continues);
    }
    let can_go_on = latest.turn.retry_point.is_some() && !latest.are_events_erased;
    let fold = can_go_on.then(|| Log::open(latest.turn.number, latest.events).fold(store)).transpose()?;
    Ok(Relation::Replaces { latest_events: fold.map(|(fold, _)| fold.events) })
}
