//! The driver owns a conversation's state. It takes an input, has the engine handle it, commits once, and starts
//! the tasks and chores that follow. A commit is one batch of writes, with no `await` inside it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use baton_engine::{Agent, Input, Progress, Task, Turn};
use baton_protocol::error::{Error, Result};
use baton_protocol::event::CancelReason;
use baton_protocol::ids::{TurnId, TurnNumber};
use baton_protocol::time::{Duration, Instant};
use baton_protocol::usage::Tokens;
use futures::StreamExt;
use futures::future::{AbortHandle, AbortRegistration, Abortable};
use futures::lock::Mutex;
use futures::stream::LocalBoxStream;

use super::change::{Afterwards, Change, Failure};
use super::spending;
use super::state::{Services, State};
use super::stored::outbox::{Chore, Due};
use super::stored::record::Record;
use crate::allowance::{SMALL_BYTES, Share};
use crate::assistant::{self, Arrival, LateUsage, QuestionAgain};
use crate::ledger::claims::{Claim, Claims};
use crate::ledger::{Presence, Statement, borrowing};
use crate::platform::Pending;
use crate::platform::signal::Signal;

/// While work is under way the alarm is never further off than this, so a crash cannot go unnoticed for longer.
pub const WATCHDOG: Duration = Duration::from_secs(10);

/// Chores commit through the driver, so the driver is handed the function that runs them, and need not know them.
pub type ChoreRunner = fn(Rc<Driver>, Chore, Due) -> Pending<()>;

pub struct Driver {
    pub services: Services,
    /// A command holds this across its awaits, because the runtime lets other requests in at each one.
    pub gate: Mutex<()>,
    /// This is notified when events are released, and when a chore ends.
    pub changed: Signal,
    /// This counts the readers of each turn that has any.
    pub readers: RefCell<BTreeMap<TurnId, u32>>,
    /// This counts how often the state was dropped. What is loaded afterwards may not be durable yet, so readers from
    /// before must connect again.
    pub resets: Cell<u32>,
    pub claims: Rc<Claims>,
    /// This counts the requests that were stopped, and are still being read to learn what they cost.
    pub requests_being_measured: Cell<u32>,
    /// This is empty until the state is loaded, and for as long as the conversation does not exist.
    state: RefCell<Option<State>>,
    tasks: RefCell<Vec<AbortHandle>>,
    /// This counts a large reply that the turn keeps while its calls run.
    share_of_turn: RefCell<Option<Share>>,
    running_chores: RefCell<BTreeSet<Chore>>,
    run_chore: ChoreRunner,
    alarm: Cell<Option<Instant>>,
}

impl Driver {
    pub fn new(services: Services, run_chore: ChoreRunner) -> Rc<Self> {
        Rc::new(Self {
            services,
            gate: Mutex::new(()),
            changed: Signal::default(),
            readers: RefCell::default(),
            resets: Cell::default(),
            claims: Rc::default(),
            requests_being_measured: Cell::default(),
            state: RefCell::default(),
            tasks: RefCell::default(),
            share_of_turn: RefCell::default(),
            running_chores: RefCell::default(),
            run_chore,
            alarm: Cell::default(),
        })
    }

    fn with_state<T>(&self, act: impl FnOnce(&mut State) -> T) -> Result<Option<T>> {
        let mut state = self.state.try_borrow_mut().map_err(Error::unavailable)?;
        if state.is_none() {
            *state = State::load(&self.services)?;
        }
        Ok(state.as_mut().map(act))
    }

    /// Gives None if the conversation does not exist.
    pub fn look<T>(&self, look: impl FnOnce(&State) -> T) -> Result<Option<T>> {
        self.with_state(|state| look(state))
    }

    /// It is an error if the conversation does not exist.
    pub fn read<T>(&self, read: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        self.look(read)?.ok_or_else(|| Error::not_found("conversation"))?
    }

    /// Notes a chore's progress in memory, to be stored with the next commit. If a crash loses the note, the chore is
    /// merely done again. Nothing else may change the record without a commit.
    pub fn note_progress(&self, note: impl FnOnce(&mut Record)) -> Result<()> {
        self.with_state(|state| note(state.record.edit())).map(drop)
    }

    /// The conversation comes to exist with the next commit.
    pub fn create(&self, record: Record) {
        self.state.replace(Some(State::new(&self.services, record)));
    }

    /// Makes one commit. If storage fails, memory is dropped, and the next request or alarm recovers from the rows.
    pub fn commit<'data, T>(
        self: &Rc<Self>,
        edit: impl FnOnce(&mut Change<'_, 'data>) -> Result<T, Failure>,
    ) -> Result<T> {
        let committed = self.with_state(|state| {
            let mut change = Change::new(&self.services, &self.claims, state);
            let value = edit(&mut change)?;
            let afterwards = change.write()?;
            self.follow_up(state, afterwards)?;
            Ok(value)
        });
        match committed?.ok_or_else(|| Error::not_found("conversation"))? {
            Ok(value) => Ok(value),
            Err(Failure::Refused(error)) => Err(error),
            Err(Failure::Storage(error)) => {
                self.forget();
                Err(error)
            }
        }
    }

    /// Stores the progress that chores have noted, starts those that are due, and sets the alarm.
    pub fn commit_progress(self: &Rc<Self>) -> Result<()> {
        self.commit(|_| Ok(()))
    }

    pub fn handle(self: &Rc<Self>, input: Input) -> Result<()> {
        self.commit(|change| change.handle(input))
    }

    /// Brings the conversation up to date after a restart, and with the clock. Every command and alarm does this.
    pub fn catch_up(self: &Rc<Self>) -> Result<()> {
        if self.look(|state| state.latest.as_ref().is_some_and(|latest| latest.was_interrupted))? == Some(true) {
            self.commit(|change| change.recover())?;
        }
        let wake_at = self.look(|state| state.latest_turn().and_then(Turn::wake_at))?.flatten();
        if wake_at.is_some_and(|at| at <= self.services.host.now()) {
            self.handle(Input::Wake)?;
        }
        Ok(())
    }

    pub fn cancel_open_turn(self: &Rc<Self>, reason: CancelReason) -> Result<()> {
        self.catch_up()?;
        if self.look(|state| state.open_turn().is_some())? == Some(true) {
            self.handle(Input::Cancel(reason))?;
        }
        Ok(())
    }

    /// Sends a statement to the user's ledger, and gets what it asks for.
    pub async fn tell_ledger(&self, statement: impl Fn() -> Result<Statement>) -> Result<Claim> {
        borrowing::state(&*self.services.host, &self.services.deployment, &self.claims, statement).await
    }

    fn follow_up(self: &Rc<Self>, state: &State, afterwards: Afterwards) -> Result<()> {
        let host = &*self.services.host;
        afterwards.reports.iter().for_each(|report| report.send(host));
        if state.running_turn().is_none() {
            self.abort_tasks();
        }
        let kept_bytes = state.running_turn().map(Turn::kept_bytes).filter(|bytes| *bytes > SMALL_BYTES);
        let tenant = || self.services.deployment.tenant(&self.services.host, &state.record.owner);
        self.share_of_turn.replace(kept_bytes.map(|bytes| tenant().share_of_what_is_held(bytes)));
        if let Some(latest) = state.latest.as_ref().filter(|_| afterwards.has_events) {
            let driver = self.clone();
            let (turn, barrier) = (latest.row.turn.number, latest.log.barrier());
            host.spawn(Box::pin(async move { driver.release_when_durable(turn, barrier).await }));
        }
        afterwards.tasks.into_iter().for_each(|task| self.start_task(state, task));

        let now = host.now();
        for (&chore, &due) in state.record.outbox.due.iter().filter(|(_, due)| due.at <= now) {
            if self.running_chores.borrow_mut().insert(chore) {
                host.spawn((self.run_chore)(self.clone(), chore, due));
            }
        }
        self.set_alarm(state, now)
    }

    async fn release_when_durable(&self, turn: TurnNumber, barrier: u32) {
        if self.until_durable().await.is_err() {
            return;
        }
        let release = |state: &mut State| {
            if let Some(latest) = state.latest.as_mut().filter(|latest| latest.row.turn.number == turn) {
                latest.log.release(barrier);
            }
        };
        self.with_state(release).ok();
        self.changed.notify();
    }

    pub async fn until_durable(&self) -> Result<()> {
        self.services.store.0.sync().await.inspect_err(|_| self.forget())
    }

    fn start_task(self: &Rc<Self>, state: &State, task: Task) {
        let (Ok(assistant), Some(turn)) = (&state.assistant, state.running_turn()) else { return };
        let (handle, registration) = AbortHandle::new_pair();
        self.tasks.borrow_mut().push(handle);
        let late_usage = match &task {
            Task::Reserve(input) => return self.start_reserving(state, *input, registration),
            // A request that could still run a tool must really stop.
            Task::Ask(ask) => ask.doubtful_estimate.filter(|_| !assistant.has_hosted_mcp()).map(LateUsage::new),
            _ => None,
        };
        // The runtime itself holds a request back until the commit is durable, so asking need not wait here.
        let must_wait = !matches!(task, Task::Ask(_));
        let arrivals =
            assistant::perform(assistant.clone(), task, &turn.work.speaker, self.question_again(turn.number));
        let (driver, turn) = (self.clone(), turn.number);
        let output = assistant.settings().reserved_output.unwrap_or_default();
        self.services.host.spawn(Box::pin(async move {
            if !must_wait || driver.until_durable().await.is_ok() {
                driver.follow_task(arrivals, registration, late_usage, turn, output).await;
            }
        }));
    }

    fn question_again(self: &Rc<Self>, turn: TurnNumber) -> QuestionAgain {
        let driver = self.clone();
        Box::new(move || driver.look(|state| state.question_again(&driver.services, turn)).ok()??)
    }

    async fn follow_task(
        self: Rc<Self>,
        mut arrivals: LocalBoxStream<'static, Arrival>,
        registration: AbortRegistration,
        mut late_usage: Option<LateUsage>,
        turn: TurnNumber,
        reserved_output: Tokens,
    ) {
        // A request that is stopped before it is first polled has not been sent, and never will be.
        late_usage.take_if(|_| registration.handle().is_aborted());
        let resets = self.resets.get();
        let mut until_aborted = Abortable::new(&mut arrivals, registration);
        while let Some(arrival) = until_aborted.next().await {
            late_usage.take_if(|_| matches!(arrival, Arrival::Input(_)));
            late_usage.iter_mut().for_each(|late_usage| late_usage.note(&arrival));
            // If this fails then storage has, and the turn is the alarm's to recover.
            self.receive(arrival).ok();
        }
        let Some(late_usage) = late_usage.filter(|_| self.resets.get() == resets) else { return };
        // The turn has let go of its reservation, but the model is still writing.
        let _claim = self.claims.claim(reserved_output);
        self.requests_being_measured.update(|count| count + 1);
        let more = late_usage.beyond_what_was_counted(arrivals).await;
        self.requests_being_measured.update(|count| count.saturating_sub(1));
        if self.commit(|change| Ok(change.count_late_usage(turn, more)?)).is_ok() {
            self.until_durable().await.ok();
        }
    }

    fn start_reserving(self: &Rc<Self>, state: &State, input: Tokens, registration: AbortRegistration) {
        let Ok(assistant) = &state.assistant else { return };
        let (driver, agent) = (self.clone(), assistant.agent.clone());
        let reserve = async move {
            let statement = |state: &State| {
                let statement = spending::statement(&state.record, state.open_turn(), Presence::Listed);
                Ok(spending::asking_for(statement, &agent, input, spending::held(state, &driver.claims)))
            };
            let claim = driver.tell_ledger(|| driver.read(statement)).await;
            driver.commit(|change| {
                if let Ok(claim) = &claim {
                    spending::keep_lease(change.state.record.edit(), claim, change.now);
                }
                change.handle(Input::Reserved(claim.map(|claim| claim.tokens)))
            })
        };
        self.services.host.spawn(Box::pin(async move {
            Abortable::new(reserve, registration).await.ok();
        }));
    }

    fn receive(self: &Rc<Self>, arrival: Arrival) -> Result<()> {
        match arrival {
            Arrival::Progress(progress) => self.receive_progress(progress),
            Arrival::File(file) => self.commit(|change| {
                change.keep_generated_file(&file);
                Ok(())
            }),
            Arrival::Input(input) => self.handle(input),
        }
    }

    /// Deltas go straight to the readers. They are stored with the next commit.
    fn receive_progress(self: &Rc<Self>, progress: Progress) -> Result<()> {
        let now = self.services.host.now();
        if self.look(|state| state.latest_turn().is_some_and(|turn| turn.must_commit(&progress, now)))? == Some(true) {
            return self.handle(Input::Streamed(progress));
        }
        let relayed = self.with_state(|State { latest, assistant, .. }| {
            let agent = assistant.as_deref().ok().map(|assistant| assistant as &dyn Agent);
            latest.as_mut().map(|latest| latest.relay(|turn| turn.relay(progress, now, agent)))
        })?;
        if relayed.flatten().is_some_and(|events| events > 0) {
            self.changed.notify();
        }
        if self.look(|state| state.latest.as_ref().is_some_and(|latest| latest.log.should_be_saved()))? == Some(true) {
            self.commit(|change| {
                change.save_deltas();
                Ok(())
            })?;
        }
        Ok(())
    }

    fn abort_tasks(&self) {
        self.tasks.take().iter().for_each(AbortHandle::abort);
    }

    fn is_running(&self, chore: Chore) -> bool {
        self.running_chores.borrow().contains(&chore)
    }

    pub async fn until_idle(&self, chore: Chore) {
        while self.is_running(chore) {
            self.changed.next().await;
        }
    }

    /// Ends a chore, once its result has been noted.
    pub fn chore_ended(self: &Rc<Self>, chore: Chore) {
        self.running_chores.borrow_mut().remove(&chore);
        // That a chore is done can be stored by a commit that must follow anyway. If that commit never comes, the
        // chore is still due, and the watchdog finds it.
        let can_wait = self.look(|state| {
            let will_commit = state.running_turn().is_some() || !self.running_chores.borrow().is_empty();
            will_commit && state.record.outbox.due_at(chore).is_none()
        });
        if !matches!(can_wait, Ok(Some(true))) {
            self.commit_progress().ok();
        }
        self.free_memory_if_idle();
        self.changed.notify();
    }

    /// The object has one alarm, which is set for the earliest stored deadline.
    fn set_alarm(&self, state: &State, now: Instant) -> Result<()> {
        let waiting_chores = state.record.outbox.due.iter().filter(|(chore, _)| !self.is_running(**chore));
        let is_working = state.running_turn().is_some() || !self.running_chores.borrow().is_empty();
        let deadlines = waiting_chores.map(|(_, due)| due.at).chain(state.latest_turn().and_then(Turn::wake_at));
        let wanted = deadlines.chain(is_working.then_some(now + WATCHDOG)).min();
        // An alarm that is set to the time of the one that is ringing may be taken for it, and be cleared with it.
        let wanted = wanted.map(|at| at.max(now + Duration::from_millis(1)));

        // Each change of the alarm is a billed row, so a watchdog that is still to ring is left alone.
        let set = self.alarm.get();
        if set != wanted && !(is_working && set > Some(now) && set < wanted) {
            self.services.store.0.set_alarm(wanted)?;
            self.alarm.set(wanted);
        }
        Ok(())
    }

    pub fn alarm_rang(&self) {
        self.alarm.set(None);
    }

    /// An idle object lives on for a while, and an evicted one's memory is freed late. So it keeps none of its events
    /// if nobody is reading them, and none of its state if that is large.
    pub fn free_memory_if_idle(&self) {
        let Ok(mut loaded) = self.state.try_borrow_mut() else { return };
        let Some(state) = loaded.as_mut().filter(|state| state.running_turn().is_none()) else { return };
        if self.readers.borrow().is_empty() {
            state.latest.iter_mut().for_each(|latest| latest.log.forget_stored());
        }
        if state.is_large_and_stored() && self.running_chores.borrow().is_empty() {
            *loaded = None;
        }
    }

    /// Removes every row and the alarm. The conversation's id is then free again.
    pub async fn clear(&self) -> Result<()> {
        self.services.store.0.clear().await?;
        self.alarm.set(None);
        self.forget();
        Ok(())
    }

    fn forget(&self) {
        self.abort_tasks();
        self.resets.set(self.resets.get().wrapping_add(1));
        if let Ok(mut state) = self.state.try_borrow_mut() {
            *state = None;
        }
        self.changed.notify();
    }
}
