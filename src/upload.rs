//! Reads request bodies within their limits, and within the isolate's allowance.

use std::rc::Rc;

use baton_protocol::ai_sdk::trimmer::{self, Trimmer};
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::time::{Duration, MINUTE};
use baton_protocol::{limits, surrogates};
use futures::{FutureExt, StreamExt, stream};
use http::StatusCode;

use crate::allowance::Share;
use crate::allowance::inflow::{Arrived, Inflow, PIECE_BYTES};
use crate::platform::Host;
use crate::platform::http::{Body, Payload, Request, Response, header};

/// Each piece of a body has this long to arrive. The whole has no time limit, so a slow link can send a large file.
const PIECE_TIMEOUT: Duration = MINUTE;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);
const DISCARD_BYTES: usize = 2 * limits::USE_CHAT_BODY_BYTES;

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

/// Reads a JSON body.
pub async fn read(host: &dyn Host, share: Share, request: &mut Request, limit: usize) -> Result<Arrived> {
    let mut inflow = Inflow::new(share, declared_length(request, limit)?);
    while let Some(piece) = next_piece(host, request, limit - inflow.length()).await? {
        if inflow.length() + piece.len() > limit {
            return Err(too_large(limit));
        }
        inflow.note_received(piece.len())?;
        inflow.append(piece).await?;
    }
    finish(inflow)
}

/// Reads what `useChat` posts, but keeps only the ids of its earlier messages.
pub async fn read_use_chat(host: &dyn Host, share: Share, request: &mut Request) -> Result<Arrived> {
    let mut bytes_left = limits::USE_CHAT_BODY_BYTES;
    let mut inflow = Inflow::new(share, declared_length(request, bytes_left)?);
    let mut trimmer = Trimmer::default();
    while let Some(piece) = next_piece(host, request, bytes_left).await? {
        bytes_left = bytes_left.checked_sub(piece.len()).ok_or_else(trimmer::too_large)?;
        inflow.note_received(piece.len())?;
        let edit = trimmer.feed(&piece)?;
        drop(piece);
        inflow.cut_to(edit.cut_to)?;
        inflow.append(edit.append).await?;
    }
    finish(inflow)
}

async fn next_piece(host: &dyn Host, request: &mut Request, bytes_left: usize) -> Result<Option<Vec<u8>>> {
    match host.within(PIECE_TIMEOUT, request.body_mut().next_piece(PIECE_BYTES.min(bytes_left + 1))).await {
        Some(piece) => piece.map_err(|_| Error::invalid("The request's body was cut off.")),
        None => Err(Error::invalid("The request's body stopped arriving for a minute.")),
    }
}

fn finish(inflow: Inflow) -> Result<Arrived> {
    let mut arrived = inflow.finish()?;
    surrogates::replace_lone_halves(&mut arrived.bytes);
    Ok(arrived)
}

/// The runtime closes the connection as soon as a reply is complete, and a client that is still sending then sees a
/// broken pipe instead of the reply. So the refusal of a large body is sent at once, but is held open while the
/// rest is thrown away.
pub fn refuse_gently(host: Rc<dyn Host>, refusal: Response, mut unread: Body) -> Response {
    if !matches!(refusal.status(), StatusCode::PAYLOAD_TOO_LARGE | StatusCode::SERVICE_UNAVAILABLE) {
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
