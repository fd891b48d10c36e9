//! A reader is an HTTP reply that follows a turn's log. It owns nothing, so the turn outlives it.

use std::rc::Rc;

use baton_protocol::encoder::{EVENT_STREAM, Encoder, Gap};
use baton_protocol::encoding::{CatchUp, Encoding};
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::event::{CancelReason, Entry, Event, Status};
use baton_protocol::fold::Fold;
use baton_protocol::ids::{EventId, FileId, TurnId};
use baton_protocol::time::{Duration, MINUTE, SECOND};
use baton_protocol::{json, limits};
use futures::future::{Either, select};

use super::driver::Driver;
use super::state::Services;
use super::stored::log::{Cursor, Log};
use crate::allowance::outflow::{Outflow, Parcel};
use crate::allowance::{SMALL_BYTES, Share};
use crate::config::agent::OnDisconnect;
use crate::files::{self, File};
use crate::platform::Pending;
use crate::platform::http::{JSON, Response};
use crate::reply;

const HEARTBEAT: Duration = Duration::from_secs(15);
/// The runtime notices that a client has left only when something is written to it.
const HEARTBEAT_TO_DETECT_LEAVING: Duration = Duration::from_millis(250);
/// A reload or a dropped connection has this long to come back before `on_disconnect = "cancel"` acts.
const RECONNECT_GRACE: Duration = SECOND;
/// A dead network is never noticed, so a turn that ended this lately may be one that the client lost midway.
const RECENT: Duration = MINUTE.saturating_mul(5);

/// Replies with a turn's events after `after`, or with all of them.
pub async fn follow(
    driver: &Rc<Driver>,
    turn: &TurnId,
    after: Option<EventId>,
    encoding: Encoding,
) -> Result<Response> {
    let store = &driver.services.store;
    let (last, status, is_erased) = driver.read(|state| {
        let row = state.find(store, turn)?;
        Ok((state.with_log(&row, Log::last), row.turn.status(), row.are_events_erased))
    })?;
    if after > Some(last) {
        return Err(Error::invalid("Last-Event-ID is not an event of this turn."));
    } else if after == Some(last) && status != Status::Running && encoding.catch_up() == CatchUp::EveryEvent {
        return Ok(reply::empty());
    } else if is_erased {
        return Err(Code::TurnErased.because("This turn's text has been erased."));
    }

    // The reply to a cancel is given at once, and must not be refused because the turn has many readers.
    let is_brief = status != Status::Running && encoding.catch_up() == CatchUp::LastEventOnly;
    if !is_brief && readers_of(driver, turn) >= limits::READERS {
        let message = format!("A turn can have at most {} readers at once.", limits::READERS);
        return Err(Code::TooManySubscribers.because(message).retry_after(5));
    }
    let Services { host, deployment, .. } = &driver.services;
    let share = driver.read(|state| Ok(deployment.tenant(host, &state.record.owner).share()))?;
    let mut reader = Reader::open(driver, turn, encoding)?;
    match (encoding.catch_up(), after) {
        (CatchUp::LastEventOnly, _) => {
            reader.cursor = Cursor::after(EventId { sequence: last.sequence.saturating_sub(1), ..last });
            return reader.into_json(share).await;
        }
        (CatchUp::Folded, None) => reader.catch_up_folded(&share).await?,
        (CatchUp::EveryEvent, None) => {}
        (_, Some(after)) => {
            reader.cursor = Cursor::after(after);
            reader.output.encoder.rejoin(turn, &mut reader.output.unsent);
        }
    }
    let headers = reader.output.encoder.headers().iter().copied();
    let chunks = Outflow::new(share).into_chunks(reader, Reader::next_write);
    Ok(reply::with_headers(reply::stream(EVENT_STREAM, chunks), headers))
}

pub async fn follow_recent(driver: &Rc<Driver>, encoding: Encoding) -> Result<Response> {
    let now = driver.services.host.now();
    let recent = driver.look(|state| {
        let row = &state.latest.as_ref()?.row;
        let is_recent = row.turn.ended_at().is_none_or(|at| now < at + RECENT);
        (is_recent && !row.are_events_erased).then(|| row.turn.id.clone())
    })?;
    match recent.flatten() {
        Some(turn) => follow(driver, &turn, None, encoding).await,
        None => Ok(reply::empty()),
    }
}

struct Reader {
    driver: Rc<Driver>,
    turn: TurnId,
    cursor: Cursor,
    output: Output,
    on_disconnect: OnDisconnect,
    /// This is the driver's count of resets when the reader was opened.
    resets: u32,
    heartbeat: Option<Pending<()>>,
}

struct Output {
    encoder: Box<dyn Encoder>,
    unsent: String,
    is_finished: bool,
}

impl Output {
    fn add(&mut self, entry: &Entry) -> Result<()> {
        if !self.is_finished {
            // Without room for the framing too, the line end after a large event would double the buffer.
            if entry.json.len() > SMALL_BYTES && !self.encoder.leaves_out(entry) {
                self.unsent.reserve_exact(entry.json.len() + SMALL_BYTES);
            }
            self.is_finished =
                self.encoder.entry(entry, &mut self.unsent)?.is_break() || entry.is_end() || entry.is_wait();
        }
        Ok(())
    }
}

fn readers_of(driver: &Driver, turn: &TurnId) -> u32 {
    driver.readers.borrow().get(turn).copied().unwrap_or_default()
}

fn is_running(driver: &Driver, turn: &TurnId) -> bool {
    matches!(driver.look(|state| state.running_turn().is_some_and(|running| running.id == *turn)), Ok(Some(true)))
}

impl Reader {
    fn open(driver: &Rc<Driver>, turn: &TurnId, encoding: Encoding) -> Result<Self> {
        let on_disconnect = driver.read(|state| {
            Ok(driver.services.agent(&state.record).map_or(OnDisconnect::Continue, |agent| agent.fields.on_disconnect))
        })?;
        let store = driver.services.store.clone();
        let has_file = move |id: &FileId| matches!(File::load(&store, id), Ok(Some(_)));
        *driver.readers.borrow_mut().entry(turn.clone()).or_default() += 1;
        Ok(Self {
            driver: driver.clone(),
            turn: turn.clone(),
            cursor: Cursor::default(),
            output: Output { encoder: encoding.encoder(Box::new(has_file)), unsent: String::new(), is_finished: false },
            on_disconnect,
            resets: driver.resets.get(),
            heartbeat: None,
        })
    }

    async fn catch_up_folded(&mut self, share: &Share) -> Result<()> {
        let store = &self.driver.services.store;
        let fold = || self.driver.read(|state| state.fold(store, &*state.find(store, &self.turn)?));
        let size_of = |(fold, _): &(Fold, _)| fold.events.iter().map(Event::estimated_bytes).sum();
        let (fold, last) = share.make(fold, size_of).await?;
        self.cursor = Cursor::after(last);
        fold.events.into_iter().try_for_each(|event| self.output.add(&Entry { id: last, json: json::text(&event) }))
    }

    async fn into_json(mut self, share: Share) -> Result<Response> {
        // Only a stream of heartbeats can show that the client has left.
        if self.on_disconnect == OnDisconnect::Cancel {
            return Ok(reply::stream(JSON, Outflow::new(share).into_chunks(self, Self::next_write)));
        }
        let mut last_write = Parcel::default();
        while let Some(write) = self.next_write(&share).await? {
            last_write = write;
        }
        reply::large_json(share, last_write).await
    }

    /// Waits until there is something to send, and gives all that is ready as one write.
    async fn next_write(&mut self, share: &Share) -> Result<Option<Parcel>> {
        let driver = self.driver.clone();
        loop {
            let wanted_bytes = self.encode_what_is_ready(share)?;
            let Output { encoder, unsent, is_finished } = &mut self.output;
            if unsent.is_empty() {
                if *is_finished {
                    return Ok(None);
                }
                share.resize(wanted_bytes).await?;
                if wanted_bytes > 0 {
                    continue;
                }
                let period = match self.on_disconnect {
                    OnDisconnect::Continue => HEARTBEAT,
                    OnDisconnect::Cancel => HEARTBEAT_TO_DETECT_LEAVING,
                };
                let heartbeat = self.heartbeat.get_or_insert_with(|| driver.services.host.sleep(period));
                if let Either::Left(_) = select(driver.changed.next(), heartbeat).await {
                    continue;
                }
                self.heartbeat = None;
                encoder.heartbeat(unsent);
            }
            encoder.pad(unsent);
            let store = &driver.services.store;
            let enclose = |Gap { at, file }| {
                let file = File::load(store, &file)?.ok_or_else(|| Error::not_found("file"))?;
                Ok(files::enclose(store, &file.stored(), at))
            };
            let files = encoder.take_gaps().into_iter().map(enclose).collect::<Result<_>>()?;
            return Ok(Some(Parcel { files, text: std::mem::take(unsent).into_bytes() }));
        }
    }

    /// If it stops because the allowance has no room for the next events, it gives their size, and otherwise zero.
    fn encode_what_is_ready(&mut self, share: &Share) -> Result<usize> {
        let Self { driver, turn, cursor, output, .. } = self;
        if output.is_finished {
            return Ok(0);
        } else if self.resets != driver.resets.get() {
            return Err(Error::unavailable("a conversation's storage failed"));
        }
        let store = &driver.services.store;
        let encode = |log: &Log| {
            while !output.is_finished && output.unsent.len() < SMALL_BYTES {
                let mut after_entries = *cursor;
                let entries = log.read(store, &mut after_entries)?;
                let sent = entries.iter().filter(|entry| !output.encoder.leaves_out(entry));
                let bytes = sent.map(|entry| entry.json.len()).sum::<usize>();
                if bytes > SMALL_BYTES && !share.try_resize(output.unsent.len() + bytes) {
                    return Ok(bytes);
                }
                *cursor = after_entries;
                if entries.is_empty() {
                    break;
                }
                entries.iter().filter(|entry| !log.is_answered_wait(entry)).try_for_each(|entry| output.add(entry))?;
            }
            Ok(0)
        };
        driver.read(|state| state.with_log(&*state.find(store, turn)?, encode))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let driver = &self.driver;
        driver.readers.borrow_mut().retain(|turn, readers| {
            *readers -= u32::from(*turn == self.turn);
            *readers > 0
        });
        if !self.output.is_finished && is_running(driver, &self.turn) {
            let left = left_early(driver.clone(), self.turn.clone(), self.on_disconnect);
            driver.services.host.spawn(Box::pin(async { drop(left.await) }));
        }
        driver.free_memory_if_idle();
    }
}

async fn left_early(driver: Rc<Driver>, turn: TurnId, on_disconnect: OnDisconnect) -> Result<()> {
    if !is_running(&driver, &turn) {
        return Ok(());
    }
    driver.commit(|change| {
        change.state.latest.iter_mut().for_each(|latest| latest.row.edit().trace.disconnects += 1);
        Ok(())
    })?;
    if on_disconnect == OnDisconnect::Cancel {
        driver.services.host.sleep(RECONNECT_GRACE).await;
        if readers_of(&driver, &turn) == 0 && is_running(&driver, &turn) {
            driver.cancel_open_turn(CancelReason::Disconnected)?;
        }
    }
    Ok(())
}
