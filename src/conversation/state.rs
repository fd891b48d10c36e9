//! The part of a conversation that is kept in memory: its record, and its latest turn.

use std::borrow::Cow;
use std::ops::Deref;
use std::rc::Rc;

use baton_engine::{Question, Surroundings, Turn};
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::event::{Event, Status};
use baton_protocol::fold::Fold;
use baton_protocol::ids::{EventId, TurnId, TurnNumber};
use baton_protocol::time::{Duration, MINUTE};
use baton_protocol::usage::Tokens;
use serde::Serialize;

use super::stored::log::Log;
use super::stored::migration;
use super::stored::outbox::Chore;
use super::stored::record::Record;
use super::stored::turn_row::{StoredTranscript, TurnRow};
use crate::access::permission::ensure_enabled;
use crate::allowance::SMALL_BYTES;
use crate::assistant::Assistant;
use crate::config::agent::Agent;
use crate::deployment::Deployment;
use crate::platform::Host;
use crate::platform::store::{Batch, Store};

/// A write to KV that was lost track of may take this long to land.
pub const KV_DOUBT: Duration = MINUTE;

/// The object is given these when it is made, and they stay the same for as long as it lives.
#[derive(Clone)]
pub struct Services {
    pub host: Rc<dyn Host>,
    pub deployment: Rc<Deployment>,
    pub store: Store,
}

impl Services {
    /// A configuration with a mistake in it is not taken for one from which the agent was removed.
    pub fn agent(&self, record: &Record) -> Result<&Rc<Agent>> {
        let config = &self.deployment.config;
        let Some(agent) = config.agents.get(&record.agent) else {
            config.ensure_valid()?;
            return Err(Code::AgentDisabled.because("This conversation's agent no longer exists."));
        };
        Ok(agent)
    }

    pub fn assistant(&self, record: &Record) -> Result<Rc<Assistant>> {
        let agent = self.agent(record)?;
        ensure_enabled(agent)?;
        Ok(Rc::new(Assistant {
            files: Some(self.store.clone()),
            added_instructions: record.settings.instructions.clone(),
            toolbox: agent.toolbox.narrowed(&record.settings.tools),
            ..Assistant::new(
                self.host.clone(),
                self.deployment.clone(),
                agent.clone(),
                record.owner.clone(),
                record.id.clone(),
            )
        }))
    }
}

/// A row can be changed only through `edit`, so it knows whether the next commit must write it.
pub struct Row<T> {
    value: T,
    is_edited: bool,
}

impl<T: Serialize> Row<T> {
    pub fn stored(value: T) -> Self {
        Self { value, is_edited: false }
    }

    pub fn new(value: T) -> Self {
        Self { value, is_edited: true }
    }

    pub fn edit(&mut self) -> &mut T {
        self.is_edited = true;
        &mut self.value
    }

    pub fn save(&mut self, key: &str, batch: &mut Batch) {
        if self.is_edited {
            batch.put(key, &self.value);
        }
        self.is_edited = false;
    }
}

impl<T> Deref for Row<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

pub struct Latest {
    pub row: Row<TurnRow>,
    pub log: Log,
    /// The turn was running when it was loaded, and the engine has not yet been told of the restart.
    pub was_interrupted: bool,
}

impl Latest {
    /// Relaying changes only the turn's draft, which is never stored, so the row does not count as edited.
    pub fn relay(&mut self, make_events: impl FnOnce(&mut Turn) -> Vec<Event>) -> usize {
        let events = make_events(&mut self.row.value.turn);
        events.iter().for_each(|event| self.log.append_delta(event));
        events.len()
    }
}

pub struct State {
    pub record: Row<Record>,
    pub latest: Option<Latest>,
    /// If the agent is switched off or gone, this is the error with which a turn ends.
    pub assistant: Result<Rc<Assistant>>,
}

impl State {
    /// The conversation comes to exist with the next commit.
    pub fn new(services: &Services, record: Record) -> Self {
        Self { assistant: services.assistant(&record), record: Row::new(record), latest: None }
    }

    pub fn load(services: &Services) -> Result<Option<Self>> {
        let Some(record) = migration::open_record(&services.store)? else { return Ok(None) };
        let mut state = Self { assistant: services.assistant(&record), record: Row::stored(record), latest: None };
        // The object that was here before may have had a write to KV under way.
        if state.record.outbox.due_at(Chore::Publish).is_some() {
            state.record.edit().publication.in_doubt_until = services.host.now() + KV_DOUBT;
        }
        if state.record.latest_turn != TurnNumber::START && !state.record.is_deleted() {
            let row = TurnRow::load(&services.store, state.record.latest_turn)?;
            let was_interrupted = row.turn.status() == Status::Running;
            let mut log = Log::open(row.turn.number, &row.events);
            if was_interrupted {
                log.begin_epoch();
            }
            state.latest = Some(Latest { row: Row::stored(row), log, was_interrupted });
        }
        Ok(Some(state))
    }

    pub fn latest_turn(&self) -> Option<&Turn> {
        self.latest.as_ref().map(|latest| &latest.row.turn)
    }

    pub fn open_turn(&self) -> Option<&Turn> {
        self.latest_turn().filter(|turn| turn.status().is_open())
    }

    pub fn running_turn(&self) -> Option<&Turn> {
        self.latest_turn().filter(|turn| turn.status() == Status::Running)
    }

    /// Only a reply whose calls are waiting can make the state large. It can be loaded again if all of it is durable.
    pub fn is_large_and_stored(&self) -> bool {
        self.latest.as_ref().is_some_and(|Latest { row, log, .. }| {
            row.turn.kept_bytes() > SMALL_BYTES && !self.record.is_edited && !row.is_edited && !log.is_holding_back()
        })
    }

    /// Gives None unless that turn is the one that is running.
    pub fn question_again(&self, services: &Services, number: TurnNumber) -> Option<Question> {
        let turn = self.running_turn().filter(|turn| turn.number == number)?;
        let agent = self.assistant.as_deref().map(|assistant| assistant as &dyn baton_engine::Agent);
        let past = StoredTranscript::new(&services.store, &[]);
        turn.question_again(Surroundings { now: services.host.now(), agent, past: &past, leased: Tokens::ZERO })
    }

    /// Gives a turn's row, from memory if it is the latest. The start of the conversation has none.
    pub fn row(&self, store: &Store, number: TurnNumber) -> Result<Option<Cow<'_, TurnRow>>> {
        match &self.latest {
            _ if number == TurnNumber::START => Ok(None),
            Some(latest) if latest.row.turn.number == number => Ok(Some(Cow::Borrowed(&latest.row))),
            _ => Ok(Some(Cow::Owned(TurnRow::load(store, number)?))),
        }
    }

    pub fn look_up(&self, store: &Store, id: &TurnId) -> Result<Option<Cow<'_, TurnRow>>> {
        match &self.latest {
            Some(latest) if latest.row.turn.id == *id => Ok(Some(Cow::Borrowed(&latest.row))),
            _ => Ok(TurnRow::look_up(store, id)?.map(Cow::Owned)),
        }
    }

    pub fn find(&self, store: &Store, id: &TurnId) -> Result<Cow<'_, TurnRow>> {
        self.look_up(store, id)?.ok_or_else(|| Error::not_found("turn"))
    }

    /// The latest turn's log is read from memory, where it is ahead of storage.
    pub fn with_log<T>(&self, row: &TurnRow, read: impl FnOnce(&Log) -> T) -> T {
        match &self.latest {
            Some(latest) if latest.row.turn.number == row.turn.number => read(&latest.log),
            _ => read(&Log::open(row.turn.number, &row.events)),
        }
    }

    pub fn fold(&self, store: &Store, row: &TurnRow) -> Result<(Fold, EventId)> {
        self.with_log(row, |log| log.fold(store))
    }
}
