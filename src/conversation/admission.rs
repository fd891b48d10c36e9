//! Admits one turn at a time. Everything that can refuse it comes before anything changes.

use std::rc::Rc;

use baton_engine::{Author, Relation, Speaker, Start, StateMode, Trigger};
use baton_protocol::digest::Checksum;
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::event::CancelReason;
use baton_protocol::ids::{MessageId, TurnId, TurnNumber};
use baton_protocol::requests::{Placement, TurnRequest};
use baton_protocol::time;
use baton_protocol::usage::Tokens;

use super::driver::{Driver, WATCHDOG};
use super::message::{self, Message};
use super::state::{Services, State};
use super::stored::alias::Alias;
use super::stored::log::Log;
use super::stored::outbox::Chore;
use super::stored::record::Record;
use super::{history, placement, settings, spending};
use crate::access::permission::ensure_may_use;
use crate::allowance::SMALL_BYTES;
use crate::command::Command;
use crate::config::agent::Agent;
use crate::ledger::claims::Claim;
use crate::ledger::{self, Presence, Statement, Upload};
use crate::platform::store::Store;

/// This is a turn that has passed every check.
struct Admitted<'a> {
    agent: Rc<Agent>,
    parent: TurnNumber,
    message: Message<'a>,
    message_id: Option<MessageId>,
    speaker: Speaker,
    alias: Option<(String, Checksum)>,
    new_record: Option<Record>,
    claim: Claim,
}

/// A message takes this much of a budget.
struct Size {
    input: Tokens,
    file_bytes: u64,
}

/// Gives the turn that the request started, now or when it was first sent.
pub async fn start<'a>(
    driver: &Rc<Driver>,
    command: &Command,
    body: &'a [u8],
    placement: &Placement,
) -> Result<TurnId> {
    let _gate = driver.gate.lock().await;
    let request = TurnRequest::parse(body)?;
    let store = &driver.services.store;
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
    let read_message = |request: TurnRequest<'a>| {
        let mut message = message::read(&driver.services, request.input, request.context)?;
        // A title would keep the first message's words after they were erased.
        message.title.take_if(|_| agent.fields.state == StateMode::Pointer);
        Ok::<_, Error>(message)
    };
    let message = read_message(request)?;
    let message_id = match placement {
        Placement::Stated { .. } => None,
        Placement::ByMessageIds(ids) => ids.new.clone(),
    };

    let new_record = settings::record_if_new(driver, command, &agent)?
        .map(|record| Record { title: message.title.clone(), ..record });
    let size = Size {
        input: Tokens::in_bytes(message.item.weight()),
        file_bytes: message.files.iter().map(|(file, _)| file.bytes()).sum(),
    };
    // The allowance has counted only the body, so large copies from it are not kept while a ledger is waited for.
    let kept = Some(message).filter(|message| message.copied_bytes() <= SMALL_BYTES);
    let claim = claim_room(driver, &agent, new_record.as_ref(), parent, size).await?;
    let message = kept.map_or_else(|| read_message(TurnRequest::parse(body)?), Ok)?;
    begin(driver, command, Admitted { agent, parent, message, message_id, speaker, alias, new_record, claim }).await
}

fn timezone_of(request: &TurnRequest) -> Result<Option<String>> {
    let zone = request.timezone.as_deref().map(time::zone).transpose();
    let zone = zone.map_err(|problem| Error::invalid(format!("`timezone` is wrong: {problem}.")))?;
    Ok(zone.and_then(|zone| zone.iana_name().map(str::to_owned)))
}

/// Makes sure of a place in the user's list, of storage for the files, and of tokens for the first request. A refusal
/// is then an HTTP error, and leaves no turn behind. It takes one message to the user's ledger, or none.
async fn claim_room(
    driver: &Driver,
    agent: &Agent,
    new_record: Option<&Record>,
    parent: TurnNumber,
    Size { input, file_bytes: bytes }: Size,
) -> Result<Claim> {
    let Services { host, store, .. } = &driver.services;
    let statement_of = |record: &Record, statement, context, held| {
        let quota_mb = agent.fields.budget.storage_mb(record.owner.kind);
        let upload = (bytes > 0).then(|| Upload { bytes, quota_mb, turn: record.latest_turn.next().0.into() });
        let input = spending::first_input(agent, context, input);
        Statement { upload, ..spending::asking_for(statement, agent, input, held) }
    };
    let statement = || match new_record {
        Some(record) => {
            Ok(statement_of(record, spending::statement(record, None, Presence::New), Tokens::ZERO, Tokens::ZERO))
        }
        None => driver.read(|state| {
            let context = state.row(store, parent)?.map(|row| row.turn.context.tokens).unwrap_or_default();
            let statement = spending::statement(&state.record, state.open_turn(), Presence::Listed);
            Ok(statement_of(&state.record, statement, context, spending::held(state, &driver.claims)))
        }),
    };

    if new_record.is_none() && bytes == 0 {
        let wish = statement()?.lease.map(|(_, wish)| wish).unwrap_or_default();
        if wish.needed <= driver.read(|state| Ok(spending::leased(state, host.now())))? - wish.held {
            return Ok(driver.claims.claim(wish.needed));
        }
    }
    let claim = driver.tell_ledger(statement).await;
    // The user's ledger may have listed the conversation before the operator's refused it.
    if let Some(record) = new_record.filter(|_| claim.as_ref().is_err_and(|error| error.code != Code::TooLarge)) {
        ledger::client::unlist(&**host, &record.owner, record.id.clone()).await.ok();
    }
    claim
}

async fn begin(driver: &Rc<Driver>, command: &Command, admitted: Admitted<'_>) -> Result<TurnId> {
    let Admitted { agent, parent, message, message_id, speaker, alias, new_record, claim } = admitted;
    let Message { item, shown, files, title } = message;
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
            reservation: Some(claim.tokens).filter(|tokens| *tokens > Tokens::ZERO),
            parent: older_parent.as_ref().unwrap_or(&latest).as_ref(),
            latest: latest.as_ref(),
            relation: relation_to(change.state, store, parent)?,
        };
        let record = change.state.record.edit();
        spending::keep_lease(record, &claim, change.now);
        drop(claim);
        // A new conversation has just been listed, without its files. Most turns end, and so tell the list, before long.
        if !is_new || !files.is_empty() {
            let gains_title = record.title.is_none() && title.is_some();
            let tell_at = if gains_title { change.now } else { change.now + WATCHDOG };
            let already_due_at = record.outbox.due_at(Chore::UpdateLedger).unwrap_or(tell_at);
            record.outbox.schedule(Chore::UpdateLedger, tell_at.min(already_due_at));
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
    Ok(turn_id)
}

fn relation_to(state: &State, store: &Store, parent: TurnNumber) -> Result<Relation> {
    let Some(latest) = state.latest.as_ref().map(|latest| &latest.row) else { return Ok(Relation::Continues) };
    if parent == latest.turn.number || history::children(store, parent, Some(&latest.turn))?.is_empty() {
        return Ok(Relation::Continues);
    }
    let can_go_on = latest.turn.retry_point.is_some() && !latest.are_events_erased;
    let fold = can_go_on.then(|| Log::open(latest.turn.number, &latest.events).fold(store)).transpose()?;
    Ok(Relation::Replaces { latest_events: fold.map(|(fold, _)| fold.events) })
}
