//! An encoder turns a turn's one log of events into what one kind of client reads.

use std::ops::ControlFlow;

use crate::error::Result;
use crate::event::Entry;
use crate::ids::{FileId, TurnId};

pub const EVENT_STREAM: &str = "text/event-stream";

/// A file's base64 belongs at this offset in what an encoder wrote. It is put there while that is being sent.
pub struct Gap {
    pub at: usize,
    pub file: FileId,
}

/// Writes the data of one server-sent event. It makes room for the padding too, so a large event is not moved again.
pub(crate) fn write_data(out: &mut String, json: &str) {
    out.reserve(json.len() + 128);
    out.extend(["data: ", json, "\n\n"]);
}

pub trait Encoder {
    /// Writes one entry to `out`. It breaks if the client must be sent nothing more.
    fn entry(&mut self, entry: &Entry, out: &mut String) -> Result<ControlFlow<()>>;

    /// A reader need not find memory for an entry that is left out.
    fn leaves_out(&self, _entry: &Entry) -> bool {
        false
    }

    /// Is called first if the client already has the turn's earlier events.
    fn rejoin(&mut self, _turn: &TurnId, _out: &mut String) {}

    /// Gives the gaps in what has been written since it was last called.
    fn take_gaps(&mut self) -> Vec<Gap> {
        Vec::new()
    }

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
