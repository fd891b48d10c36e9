//! Reads request bodies within their limits. Large ones take turns, because one isolate's 128 MB serves many users.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use baton_protocol::error::{Code, Error, Result};
use baton_protocol::time::{Duration, Instant, MINUTE};
use baton_protocol::{limits, surrogates};
use futures::{FutureExt, StreamExt, stream};

use crate::platform::Host;
use crate::platform::http::{Body, Payload, ReadEnd, Request, Response, header};

/// A body of this size or less never waits for its turn.
const SMALL_BYTES: usize = 256 * 1024;
const IN_FLIGHT_BYTES: usize = limits::TURN_BODY_BYTES;
const READ_TIMEOUT: Duration = MINUTE;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(30);
const QUEUE_POLL: Duration = Duration::from_millis(25);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);
const DISCARD_BYTES: usize = 2 * limits::USE_CHAT_BODY_BYTES;

/// A permit is a share of the memory for uploads. Dropping it gives the share back.
pub struct Permit {
    bytes: usize,
    /// The runtime abandons a cancelled request without dropping anything, so a permit also lapses.
    lapses_at: Instant,
}

#[derive(Default)]
pub struct Uploads(RefCell<Vec<Weak<Permit>>>);

#[derive(Default)]
pub struct Upload {
    pub bytes: Vec<u8>,
    pub permit: Option<Rc<Permit>>,
}

impl Uploads {
    fn try_enter(&self, bytes: usize, now: Instant) -> Option<Rc<Permit>> {
        let mut permits = self.0.borrow_mut();
        permits.retain(|permit| permit.upgrade().is_some_and(|permit| permit.lapses_at > now));
        let taken: usize = permits.iter().filter_map(Weak::upgrade).map(|permit| permit.bytes).sum();
        if taken > 0 && taken + bytes > IN_FLIGHT_BYTES {
            return None;
        }
        let permit = Rc::new(Permit { bytes, lapses_at: now + READ_TIMEOUT });
        permits.push(Rc::downgrade(&permit));
        Some(permit)
    }

    async fn enter(&self, host: &dyn Host, bytes: usize) -> Result<Rc<Permit>> {
        let give_up_at = host.now() + QUEUE_TIMEOUT;
        while host.now() < give_up_at {
            match self.try_enter(bytes, host.now()) {
                Some(permit) => return Ok(permit),
                None => host.sleep(QUEUE_POLL).await,
            }
        }
        Err(Code::Unavailable.because("Too many large uploads are under way. Try again.").retry_after(5))
    }
}

fn too_large(limit: usize) -> Error {
    Code::TooLarge.because(format!("The request is larger than the limit of {} MB.", limit >> 20))
}

/// Refuses a body that says it is too large, before any of it is read.
pub fn declared_length(request: &Request, limit: usize) -> Result<Option<usize>> {
    match header(request.headers(), "content-length").and_then(|length| length.trim().parse::<u64>().ok()) {
        Some(length) if length > limit as u64 => Err(too_large(limit)),
        length => Ok(length.map(|length| length as usize)),
    }
}

/// Reads a JSON body. If `uploads` is given, a large one first waits for a permit there.
pub async fn read(host: &dyn Host, uploads: Option<&Uploads>, request: &mut Request, limit: usize) -> Result<Upload> {
    let mut upload = read_bytes(host, uploads, request, limit).await?;
    surrogates::replace_lone_halves(&mut upload.bytes);
    Ok(upload)
}

async fn read_bytes(host: &dyn Host, uploads: Option<&Uploads>, request: &mut Request, limit: usize) -> Result<Upload> {
    let length = declared_length(request, limit)?;
    let unreadable = |_| Error::invalid("The request's body was cut off.");
    let mut upload = Upload::default();
    if request.body_mut().read_into(&mut upload.bytes, SMALL_BYTES).await.map_err(unreadable)? == ReadEnd::Whole {
        return Ok(upload);
    }
    if let Some(uploads) = uploads {
        upload.permit = Some(uploads.enter(host, length.unwrap_or(limit)).await?);
    }
    // Growing by doubling would leave the wasm heap at twice the size for good.
    upload.bytes.reserve_exact(length.unwrap_or(limit + 2 * SMALL_BYTES).saturating_sub(upload.bytes.len()));
    let read = host.within(READ_TIMEOUT, request.body_mut().read_into(&mut upload.bytes, limit)).await;
    match read.ok_or_else(|| Error::invalid("The request's body took too long to arrive."))?.map_err(unreadable)? {
        ReadEnd::Whole => Ok(upload),
        ReadEnd::PastLimit => Err(too_large(limit)),
    }
}

/// The runtime closes the connection as soon as a reply is complete, and a client that is still sending then sees a
/// broken pipe instead of the reply. So a 413 is sent at once, but is held open while the rest is thrown away.
pub fn refuse_gently(host: Rc<dyn Host>, refusal: Response, mut unread: Body) -> Response {
    if refusal.status() != http::StatusCode::PAYLOAD_TOO_LARGE {
        return refusal;
    }
    refusal.map(|payload| {
        let Payload::Bytes(bytes) = payload else { return payload };
        let length = Some(bytes.len() as u64);
        let discard = async move { host.within(DISCARD_TIMEOUT, unread.discard(DISCARD_BYTES)).await };
        let nothing_more = discard.into_stream().filter_map(async |_| None);
        Payload::Stream { chunks: stream::iter([Ok(bytes)]).chain(nothing_more).boxed_local(), length }
    })
}
