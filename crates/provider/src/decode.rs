//! A provider's bytes go in. Updates, and at last a reply or a fault, come out.

use std::borrow::Cow;
use std::num::NonZeroUsize;

use baton_protocol::limits;
use sse_core::{SseDecoder, SseEvent};

use crate::api::Api;
use crate::assembly::Assembly;
use crate::fault::Fault;
use crate::image_sieve::{ImageSieve, Passed};
use crate::model_api::{EventReader, Heard, StreamEnd};
use crate::reply::Reply;
use crate::split_characters::CharacterJoiner;

/// The library keeps a buffer of the size of its largest event, so it is replaced after one that is larger than this.
const LARGE_EVENT_BYTES: usize = 16 * 1024;

fn sse_decoder() -> SseDecoder {
    SseDecoder::with_limit(NonZeroUsize::MIN.saturating_add(limits::UPSTREAM_EVENT_BYTES - 1))
}

pub struct Decoder {
    sieve: ImageSieve,
    sse: SseDecoder,
    /// This many bytes have been fed since the last whole event.
    unfinished_bytes: usize,
    joiner: CharacterJoiner,
    reader: Box<dyn EventReader>,
    pub assembly: Assembly,
}

impl Decoder {
    pub fn new(api: Api) -> Self {
        Self {
            sieve: ImageSieve::default(),
            sse: sse_decoder(),
            unfinished_bytes: 0,
            joiner: CharacterJoiner::default(),
            reader: api.rules().event_reader(),
            assembly: Assembly::default(),
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<Heard, Fault> {
        let mut heard = Heard::KeepAlive;
        while !bytes.is_empty() {
            let heard_now = match self.sieve.sift(&mut bytes, self.reader.expects_image(), &mut self.assembly) {
                Passed::Unchanged(passed) => self.feed_sifted(passed)?,
                Passed::Replaced(passed) => self.feed_sifted(&passed)?,
            };
            match heard_now {
                Heard::KeepAlive => {}
                Heard::Progress => heard = Heard::Progress,
                finished => return Ok(finished),
            }
        }
        Ok(heard)
    }

    fn feed_sifted(&mut self, mut bytes: &[u8]) -> Result<Heard, Fault> {
        let mut heard = Heard::KeepAlive;
        self.unfinished_bytes += bytes.len();
        while let Some(event) = self.sse.next(&mut bytes) {
            let too_large =
                |_| Fault::invalid(format!("an event is larger than {} bytes", limits::UPSTREAM_EVENT_BYTES));
            let SseEvent::Message(message) = event.map_err(too_large)? else { continue };
            self.unfinished_bytes = bytes.len();
            if message.data.len() > LARGE_EVENT_BYTES {
                self.sse = sse_decoder();
            }
            match self.event(&message.data)? {
                Heard::KeepAlive => {}
                Heard::Progress => heard = Heard::Progress,
                finished => return Ok(finished),
            }
        }
        Ok(heard)
    }

    /// Gives the size of the event that is arriving. The library's buffer for it grows by doubling.
    pub fn unfinished_bytes(&self) -> usize {
        (2 * self.unfinished_bytes).min(limits::UPSTREAM_EVENT_BYTES) + self.sieve.held_bytes()
    }

    pub fn event(&mut self, data: &str) -> Result<Heard, Fault> {
        match data.trim() {
            "" => Ok(Heard::KeepAlive),
            "[DONE]" => self.finish(StreamEnd::Announced).map(|reply| Heard::Finished(Box::new(reply))),
            data => self.read(data),
        }
    }

    fn read(&mut self, data: &str) -> Result<Heard, Fault> {
        let streamed_before = self.assembly.streamed_bytes;
        let mended = self.joiner.mend(data);
        let heard = self.reader.event(&mended, &mut self.assembly);
        if matches!(mended, Cow::Borrowed(_)) && self.assembly.streamed_bytes > streamed_before {
            // Other text has come between, so a half that is still held has lost its partner.
            self.joiner = CharacterJoiner::default();
        }
        heard
    }

    /// Is called when the connection closes. If there was no terminal event, that is a failure.
    pub fn close(&mut self) -> Result<Reply, Fault> {
        // A last event may lack its blank line. If it was cut instead, it will not parse.
        match self.feed(b"\n\n") {
            Ok(Heard::Finished(reply)) => Ok(*reply),
            Err(fault) if fault.provider_code.is_some() => Err(fault),
            Err(_) => Err(Fault::disconnected()),
            Ok(_) => self.finish(StreamEnd::ConnectionClosed),
        }
    }

    /// Forgets half an event, before the stream is resumed.
    pub fn reconnect(&mut self) {
        self.sieve.reconnect();
        self.sse.clear();
        self.unfinished_bytes = 0;
        self.assembly.resumed_after = self.assembly.sequence;
    }

    fn finish(&mut self, how: StreamEnd) -> Result<Reply, Fault> {
        self.reader.end(how, &mut self.assembly)?.ok_or_else(Fault::disconnected)
    }
}
