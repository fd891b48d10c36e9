//! A holding is what the allowance knows of one piece of work.

use std::collections::VecDeque;

use baton_protocol::identity::Identity;
use baton_protocol::ids::RequestId;
use baton_protocol::time::{Duration, Instant, MINUTE};

/// While others wait, work must move this many bytes in each `PACE_PERIOD`. That is 128 kbit/s.
const PACE_BYTES: usize = 48 * 1024;
const PACE_PERIOD: Duration = Duration::from_secs(3);
/// The runtime can abandon a request or an object without dropping anything, so work that is in use also lapses.
const LAPSE: Duration = MINUTE;

pub struct Holding {
    pub owner: Identity,
    pub bytes: usize,
    /// This is the size that the work will reach, if that is known.
    pub expected_bytes: Option<usize>,
    pub state: State,
    /// The bytes that are on their way in or out are kept here. Another caller's task can then free them at once, which
    /// it could not do by waking the task that they belong to.
    pub pieces: VecDeque<Vec<u8>>,
    /// The Worker has passed these bytes on to a conversation's object, in this request.
    pub passed_on_in: Option<RequestId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// The bytes are arriving or leaving, or wait for room to do so. By `due`, `owed_bytes` more must have moved.
    Moving { due: Instant, owed_bytes: usize },
    /// Baton, a tool or a provider is working on the bytes, so they cannot be taken away.
    InUse { lapses_at: Instant },
    /// The bytes were thrown away to make room for other work.
    Displaced,
}

impl State {
    pub fn moving(now: Instant) -> Self {
        Self::Moving { due: now + PACE_PERIOD, owed_bytes: PACE_BYTES }
    }

    pub fn in_use(now: Instant) -> Self {
        Self::InUse { lapses_at: now + LAPSE }
    }

    /// Waiting for room is not the work's own fault, so its time starts again.
    pub fn renewed(self, now: Instant) -> Self {
        match self {
            Self::Moving { .. } => Self::moving(now),
            Self::InUse { .. } => Self::in_use(now),
            Self::Displaced => self,
        }
    }

    pub fn after_moving(self, bytes: usize, now: Instant) -> Self {
        match self {
            Self::Moving { due, owed_bytes } if bytes < owed_bytes => {
                Self::Moving { due, owed_bytes: owed_bytes - bytes }
            }
            _ => self.renewed(now),
        }
    }
}

impl Holding {
    pub fn new(owner: Identity, state: State) -> Self {
        Self { owner, bytes: 0, expected_bytes: None, state, pieces: VecDeque::new(), passed_on_in: None }
    }

    pub fn counted_bytes(&self, now: Instant) -> usize {
        if matches!(self.state, State::InUse { lapses_at } if lapses_at <= now) { 0 } else { self.bytes }
    }

    pub fn displace(&mut self) {
        self.state = State::Displaced;
        self.bytes = 0;
        self.pieces = VecDeque::new();
    }
}
