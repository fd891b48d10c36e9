//! Reads the body of a request or a response for `platform::http::Source`.
//!
//! It uses `wasm_streams` directly because `worker::ByteStream` reports an aborted stream as one that ended normally.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::AsyncRead;
use wasm_streams::readable::IntoAsyncRead;
use worker::web_sys::{AbortController, ReadableStream};

use crate::platform::http::{Body, Source};
use baton_protocol::error::{Error, Result};

/// Reading pauses once this much has gathered, so that a fast sender cannot fill the isolate's memory.
const MAX_GATHERED_BYTES: usize = 256 * 1024;
/// The first read is small because every streaming turn holds a JavaScript buffer of the size of its reads.
const FIRST_READ_BYTES: usize = 4 * 1024;
/// A request that waits for room has one read in hand, which the allowance has not yet counted.
const MAX_READ_BYTES: usize = 64 * 1024;
const READ_GROWTH_FACTOR: usize = 4;

thread_local! {
    /// All bodies can share this buffer, because a read fills it only in the poll that completes the read. A buffer for
    /// each body would double the wasm memory of an isolate that streams 500 turns.
    static READ_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; MAX_READ_BYTES]);
}

/// Aborts an outgoing request when it is dropped, so that the other side stops work that nobody will read.
#[derive(Default)]
pub struct AbortOnDrop(pub Option<AbortController>);

impl AbortOnDrop {
    fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        if let Some(controller) = &self.0 {
            controller.abort();
        }
    }
}

enum State {
    /// Opening a stream locks it, so that waits for the first poll. Until then the body can still be forwarded.
    Unopened(ReadableStream),
    Reading(IntoAsyncRead<'static>),
    Ended,
    Broken,
}

struct StreamSource {
    state: State,
    read_bytes: usize,
    gathered: Vec<u8>,
    abort: AbortOnDrop,
}

pub fn body(stream: Option<ReadableStream>, abort: AbortOnDrop) -> Body {
    let state = stream.map_or(State::Ended, State::Unopened);
    Body(Box::new(StreamSource { state, read_bytes: FIRST_READ_BYTES, gathered: Vec::new(), abort }))
}

fn open(stream: ReadableStream) -> State {
    match wasm_streams::ReadableStream::from_raw(stream).try_into_async_read() {
        Ok(reader) => State::Reading(reader),
        Err(_) => State::Broken,
    }
}

/// Adds the bytes of one read to `gathered`, and gives their number, which is zero at the end of the stream.
fn poll_read(
    reader: &mut IntoAsyncRead,
    context: &mut Context,
    read_bytes: usize,
    gathered: &mut Vec<u8>,
) -> Poll<io::Result<usize>> {
    READ_BUFFER.with_borrow_mut(|buffer| {
        let buffer = buffer.get_mut(..read_bytes).unwrap_or_default();
        let length = ready!(Pin::new(reader).poll_read(context, buffer))?;
        gathered.extend_from_slice(buffer.get(..length).unwrap_or_default());
        Poll::Ready(Ok(length))
    })
}

impl Source for StreamSource {
    fn poll_gathered(&mut self, context: &mut Context, bytes: usize) -> Poll<()> {
        if let State::Unopened(stream) = &self.state {
            self.state = open(stream.clone());
        }
        while let State::Reading(reader) = &mut self.state
            && self.gathered.len() < bytes.min(MAX_GATHERED_BYTES)
        {
            match ready!(poll_read(reader, context, self.read_bytes, &mut self.gathered)) {
                Ok(0) => self.state = State::Ended,
                // A read that comes back full suggests bulk data, which costs less CPU in fewer and larger reads.
                Ok(length) if length == self.read_bytes => {
                    self.read_bytes = (length * READ_GROWTH_FACTOR).min(MAX_READ_BYTES);
                }
                Ok(_) => {}
                Err(_) => self.state = State::Broken,
            }
        }
        Poll::Ready(())
    }

    fn take(&mut self) -> Result<Option<Vec<u8>>> {
        match self.state {
            State::Ended if self.gathered.is_empty() => Ok(None),
            State::Broken if self.gathered.is_empty() => Err(Error::unavailable("a stream broke")),
            _ => Ok(Some(std::mem::take(&mut self.gathered))),
        }
    }
}

impl Drop for StreamSource {
    fn drop(&mut self) {
        // A request whose reply is over has nothing left to abort, and its connection may be used again.
        if matches!(self.state, State::Ended | State::Broken) {
            self.abort.disarm();
        }
    }
}
