//! A change is one commit in the making. This turns what the engine decides into rows, chores and tasks.

use baton_engine::trace::TraceEntry;
use baton_engine::{Agent, Commit, Effect, Input, Refusal, RestartCause, Start, Surroundings, Task, Turn};
use baton_protocol::error::Error;
use baton_protocol::event::{Need, Status};
use baton_protocol::ids::{FileId, TurnId, TurnNumber};
use baton_protocol::time::Instant;
use baton_protocol::usage::Usage;

use super::spending;
use super::state::{Latest, Row, Services, State};
use super::stored::keys;
use super::stored::log::{Extent, Log};
use super::stored::outbox::Chore;
use super::stored::turn_row::{StoredTranscript, TurnRow};
use super::telemetry::Report;
use crate::assistant::NewFile;
use crate::files::{Base64, File};
use crate::ledger::claims::Claims;
use crate::platform::store::Batch;

/// The lifetime `'data` lets a file's megabytes be written from where they are, with no copy.
pub struct Change<'a, 'data> {
    pub services: &'a Services,
    pub state: &'a mut State,
    pub batch: Batch<'data>,
    pub now: Instant,
    pub afterwards: Afterwards,
    claims: &'a Claims,
    new_files: Vec<FileId>,
}

/// The driver does these once the batch is written.
#[derive(Default)]
pub struct Afterwards {
    pub tasks: Vec<Task>,
    pub reports: Vec<Report>,
    pub has_events: bool,
}

pub enum Failure {
    /// Nothing has changed, in memory or in storage.
    Refused(Error),
    /// Memory may now differ from storage, so it must be dropped.
    Storage(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Storage(error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Input(error) => Self::Refused(error),
            Refusal::Storage(error) => Self::Storage(error),
        }
    }
}

impl<'a, 'data> Change<'a, 'data> {
    pub fn new(services: &'a Services, claims: &'a Claims, state: &'a mut State) -> Self {
        let batch = services.store.batch();
        Self {
            services,
            state,
            batch,
            now: services.host.now(),
            afterwards: Afterwards::default(),
            claims,
            new_files: Vec::new(),
        }
    }

    /// The file comes to belong to the turn that this change starts, or else to the latest.
    pub fn keep_file(&mut self, file: &File, data: &'data Base64) {
        file.save(&mut self.batch, data);
        self.state.record.edit().file_bytes += file.bytes();
        self.new_files.push(file.id().clone());
    }

    pub fn keep_generated_file(&mut self, NewFile { file, data }: &'data NewFile) {
        self.keep_file(file, data);
        self.state.latest.iter_mut().for_each(|latest| latest.row.edit().files.append(&mut self.new_files));
    }

    pub fn start_turn(&mut self, start: Start) -> Result<TurnId, Failure> {
        let past = StoredTranscript::new(&self.services.store, &self.new_files);
        let agent = self.state.assistant.as_deref().map(|assistant| assistant as &dyn Agent);
        let leased = spending::leased(self.state, self.now) - self.claims.total();
        let (turn, commit) = Turn::start(start, Surroundings { now: self.now, agent, past: &past, leased })?;

        let record = self.state.record.edit();
        record.latest_turn = turn.number;
        if turn.parent.next() != turn.number {
            let key = keys::branches(turn.parent);
            let mut branches: Vec<TurnId> = self.services.store.get(&key)?.unwrap_or_default();
            branches.push(turn.id.clone());
            self.batch.put(&key, &branches);
            record.has_branches = true;
        }
        let id = turn.id.clone();
        let log = Log::open(turn.number, &Extent::default());
        self.state.latest = Some(Latest { row: Row::new(TurnRow::new(turn)), log, was_interrupted: false });
        self.apply(commit, Usage::default())?;
        Ok(id)
    }

    /// Gives the latest turn an input.
    pub fn handle(&mut self, input: Input) -> Result<(), Failure> {
        let leased = spending::leased(self.state, self.now) - self.claims.total();
        let State { latest, assistant, .. } = &mut *self.state;
        let latest = latest.as_mut().ok_or_else(|| Failure::Refused(Error::not_found("turn")))?;
        let past = StoredTranscript::new(&self.services.store, &self.new_files);
        let agent = assistant.as_deref().map(|assistant| assistant as &dyn Agent);
        let turn = &mut latest.row.edit().turn;
        let usage_before = turn.usage;
        let commit = turn.handle(input, Surroundings { now: self.now, agent, past: &past, leased })?;
        latest.was_interrupted = false;
        Ok(self.apply(commit, usage_before)?)
    }

    pub fn save_deltas(&mut self) {
        if let Some(Latest { row, log, .. }) = &mut self.state.latest {
            row.edit().events = log.save(&mut self.batch);
        }
    }

    /// Tells the latest turn that its tasks were lost. A bystander's note excuses only one restart.
    pub fn recover(&mut self) -> Result<(), Failure> {
        if self.services.store.bytes(keys::BYSTANDER)?.is_none() {
            return self.handle(Input::Restarted(RestartCause::Unknown));
        }
        self.batch.delete(keys::BYSTANDER)?;
        self.handle(Input::Restarted(RestartCause::Neighbour))
    }

    /// Counts what the last request of a stopped turn went on to use. The turn's trace shows it too, if that still exists.
    pub fn count_late_usage(&mut self, turn: TurnNumber, more: Usage) -> Result<(), Error> {
        let record = self.state.record.edit();
        record.usage += more;
        record.revise(self.now);
        let add = |row: &mut TurnRow| row.trace.requests.last_mut().into_iter().for_each(|last| last.usage += more);
        if let Some(latest) = self.state.latest.as_mut().filter(|latest| latest.row.turn.number == turn) {
            add(latest.row.edit());
        } else if !self.state.record.is_deleted() {
            let mut row = TurnRow::load(&self.services.store, turn)?;
            add(&mut row);
            self.batch.put(&keys::turn(turn), &row);
        }
        Ok(())
    }

    fn apply(&mut self, commit: Commit, usage_before: Usage) -> Result<(), Error> {
        let State { record, latest: Some(Latest { row, log, .. }), .. } = &mut *self.state else { return Ok(()) };
        let row = row.edit();
        row.files.append(&mut self.new_files);
        for (at, items) in commit.segments {
            row.keep_segment(&mut self.batch, at, &items)?;
        }
        for (id, text) in &commit.summaries {
            self.batch.put(&keys::summary(*id), text);
        }
        let has_events = !commit.events.is_empty();
        if has_events {
            commit.events.into_iter().for_each(|event| log.append_committed(&event));
            row.events = log.save(&mut self.batch);
            self.afterwards.has_events = true;
        }
        let has_spent = row.turn.usage != usage_before;
        if has_spent {
            record.edit().usage += row.turn.usage - usage_before;
        }
        // No model will see a rejected message again, so its files would only fill the user's storage.
        if row.turn.is_rejected && !row.files.is_empty() {
            record.edit().free_file_bytes(row.erase_files(&self.services.store, &mut self.batch)?, self.now);
        }

        for entry in commit.trace {
            let ends_request = matches!(entry, TraceEntry::RequestEnded(_));
            if let TraceEntry::TurnEnded { steps, cause, .. } = &entry {
                self.afterwards.reports.push(Report::of_turn(record, &row.turn, &row.trace, *steps, cause.as_deref()));
            }
            row.trace.add(entry, self.now);
            if let Some(request) = row.trace.requests.last().filter(|_| ends_request) {
                self.afterwards.reports.push(Report::of_request(record, &row.turn, request));
            }
        }
        commit.effects.into_iter().for_each(|effect| self.take_effect(effect));
        if has_events {
            self.schedule_chores();
        }
        if has_spent && spending::is_lease_running_out(self.state, self.now) {
            self.state.record.edit().revise(self.now);
        }
        Ok(())
    }

    fn take_effect(&mut self, effect: Effect) {
        let outages = &self.services.deployment.outages;
        let route = |index: usize| self.state.assistant.as_ref().ok().and_then(|assistant| assistant.routes.get(index));
        match effect {
            Effect::Run(task) => self.afterwards.tasks.push(task),
            Effect::MarkDown(index) => route(index).into_iter().for_each(|route| outages.mark_down(route, self.now)),
            Effect::MarkUp(index) => route(index).into_iter().for_each(|route| outages.mark_up(route)),
            Effect::CancelResponse(response) => {
                let outbox = &mut self.state.record.edit().outbox;
                outbox.abandoned.push(response);
                outbox.schedule(Chore::CancelAbandoned, self.now);
            }
        }
    }

    /// Schedules what other systems must learn of a turn that has just moved on.
    fn schedule_chores(&mut self) {
        let State { record, latest: Some(latest), .. } = &mut *self.state else { return };
        let turn = &latest.row.turn;
        let reviews =
            turn.open_calls().iter().filter(|call| call.need() == Some(Need::Review) && call.deadline().is_some());
        let reviews: Vec<_> = reviews.map(|call| call.id.clone()).collect();
        if reviews != record.outbox.reviews {
            let outbox = &mut record.edit().outbox;
            outbox.announced.retain(|id| reviews.contains(id));
            outbox.reviews = reviews;
            outbox.schedule(Chore::ListReviews, self.now);
            outbox.schedule(Chore::AnnounceReviews, self.now);
        }
        if turn.status() == Status::Running {
            return;
        }

        let record = record.edit();
        record.revise(self.now);
        if let Some(ended_at) = turn.ended_at() {
            record.schedule_publication(self.now);
            record.restart_retention(self.services.agent(record).ok().map(|agent| &**agent), self.now);
            if let Some(delay) = record.lifetime.erasure_delay {
                // An earlier turn may still be waiting to be erased.
                let at = record.outbox.due_at(Chore::Erase).unwrap_or(ended_at + delay);
                record.outbox.schedule(Chore::Erase, at);
            }
        }
    }

    /// Writes the batch, with the record and the latest turn if they were edited.
    pub fn write(mut self) -> Result<Afterwards, Error> {
        self.state.record.save(keys::RECORD, &mut self.batch);
        if let Some(Latest { row, .. }) = &mut self.state.latest {
            row.save(&keys::turn(row.turn.number), &mut self.batch);
        }
        self.batch.commit()?;
        Ok(self.afterwards)
    }
}
