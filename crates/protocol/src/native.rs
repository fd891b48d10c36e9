//! Baton's own two encodings of a turn.

use std::fmt::Write;
use std::ops::ControlFlow;

use crate::encoder::{Encoder, write_data};
use crate::error::Result;
use crate::event::Entry;

/// Sends each event as a server-sent event, with its id.
pub struct Events;

impl Encoder for Events {
    fn entry(&mut self, entry: &Entry, out: &mut String) -> Result<ControlFlow<()>> {
        writeln!(out, "id: {}", entry.id).ok();
        write_data(out, &entry.json);
        Ok(ControlFlow::Continue(()))
    }
}

/// Sends only the event with which the turn ends or begins to wait, as a JSON document.
pub struct LastEvent;

impl Encoder for LastEvent {
    fn entry(&mut self, entry: &Entry, out: &mut String) -> Result<ControlFlow<()>> {
        if !self.leaves_out(entry) {
            out.push_str(&entry.json);
        }
        Ok(ControlFlow::Continue(()))
    }

    fn leaves_out(&self, entry: &Entry) -> bool {
        !entry.is_end() && !entry.is_wait()
    }

    fn heartbeat(&self, out: &mut String) {
        out.push(' ');
    }

    fn pad(&self, _: &mut String) {}
}
