//! An encoder turns a turn's one log of events into what one kind of client reads.

use std::ops::ControlFlow;

use crate::error::Result;
use crate::event::Entry;
use crate::ids::TurnId;

pub const EVENT_STREAM: &str = "text/event-stream";

pub trait Encoder {
    /// Writes one entry to `out`. It breaks if the client must be sent nothing more.
    fn entry(&mut self, entry: &Entry, out: &mut String) -> Result<ControlFlow<()>>;

    /// Is called first if the client already has the turn's earlier events.
    fn rejoin(&mut self, _turn: &TurnId, _out: &mut String) {}

    /// The reply carries these headers besides those of any stream.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Writes something that the client ignores, to keep a silent connection open.
    fn heartbeat(&self, out: &mut String) {
        out.push_str(":\n\n");
    }

    /// Pads each write to a multiple of 32 bytes, so that its size tells an eavesdropper little of the tokens.
    fn pad(&self, out: &mut String) {
        const BLOCK: usize = 32;
        const EMPTY_COMMENT: usize = ":\n\n".len();
        if !out.len().is_multiple_of(BLOCK) {
            let spaces = (out.len() + EMPTY_COMMENT).next_multiple_of(BLOCK) - out.len() - EMPTY_COMMENT;
            out.push(':');
            out.extend(std::iter::repeat_n(' ', spaces));
            out.push_str("\n\n");
        }
    }
}
