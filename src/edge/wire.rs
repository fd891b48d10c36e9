//! Converts Baton's requests and responses to and from the runtime's.

use futures::StreamExt;
use http::HeaderMap;
use wasm_bindgen::prelude::*;
use worker::js_sys::{BigInt, Uint8Array};
use worker::wasm_bindgen_futures::spawn_local;
use worker::web_sys::{
    self, ReadableStream, RequestInit, RequestRedirect, ResponseInit, TransformStream, WritableStreamDefaultWriter,
};
use worker::worker_sys::FixedLengthStream;

use super::body::{AbortOnDrop, body};
use super::js::IdentityTransformStream;
use crate::platform::http::{Chunks, Incoming, Outgoing, Payload, Request, Response, set_header};

fn read_headers(headers: &web_sys::Headers) -> Result<HeaderMap, JsValue> {
    let mut map = HeaderMap::new();
    for entry in headers.entries() {
        let (name, value): (String, String) = serde_wasm_bindgen::from_value(entry?)?;
        set_header(&mut map, &name, &value);
    }
    Ok(map)
}

fn write_headers(headers: &HeaderMap) -> Result<JsValue, JsValue> {
    let pairs: Vec<_> =
        headers.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes()))).collect();
    Ok(serde_wasm_bindgen::to_value(&pairs)?)
}

fn invalid(error: impl ToString) -> JsValue {
    error.to_string().into()
}

/// If the runtime takes an address that the `http` crate does not, such as one over 64 KB, it matches no route.
pub fn request(request: &web_sys::Request) -> Result<Request, JsValue> {
    let mut converted = Request::new(body(request.body(), AbortOnDrop::default()));
    *converted.method_mut() = request.method().parse().map_err(invalid)?;
    *converted.uri_mut() = request.url().parse().unwrap_or_default();
    *converted.headers_mut() = read_headers(&request.headers())?;
    Ok(converted)
}

pub fn incoming(response: &web_sys::Response, abort: AbortOnDrop) -> Result<Incoming, JsValue> {
    let mut converted = Incoming::new(body(response.body(), abort));
    *converted.status_mut() = response.status().try_into().map_err(invalid)?;
    *converted.headers_mut() = read_headers(&response.headers())?;
    Ok(converted)
}

/// Builds the options for `fetch`. The body moves into them, which leaves the body of `request` empty.
pub fn request_init(request: &mut Outgoing) -> Result<RequestInit, JsValue> {
    let init = RequestInit::new();
    init.set_method(request.method.as_str());
    init.set_headers(&write_headers(&request.headers)?);
    init.set_redirect(RequestRedirect::Manual);
    match std::mem::replace(&mut request.body, Payload::Empty) {
        Payload::Empty => {}
        Payload::Bytes(bytes) => init.set_body(&Uint8Array::from(bytes.as_slice())),
        Payload::Stream { chunks, length } => init.set_body(&readable(chunks, length)?.into()),
    }
    Ok(init)
}

pub fn response(response: Response) -> Result<web_sys::Response, JsValue> {
    let init = ResponseInit::new();
    init.set_status(response.status().as_u16());
    init.set_headers(&write_headers(response.headers())?);
    match response.into_body() {
        Payload::Empty => web_sys::Response::new_with_opt_str_and_init(None, &init),
        Payload::Bytes(bytes) => {
            web_sys::Response::new_with_opt_js_u8_array_and_init(Some(&Uint8Array::from(bytes.as_slice())), &init)
        }
        Payload::Stream { chunks, length } => {
            web_sys::Response::new_with_opt_readable_stream_and_init(Some(&readable(chunks, length)?), &init)
        }
    }
}

fn readable(chunks: Chunks, length: Option<u64>) -> Result<ReadableStream, JsValue> {
    let pipe: TransformStream = match length {
        Some(length) => FixedLengthStream::new_big_int(BigInt::from(length))?.into(),
        None => IdentityTransformStream::new()?.into(),
    };
    let writer = pipe.writable().get_writer()?;
    spawn_local(async move {
        // A write fails when the reader has left, and then there is nobody to tell.
        write_all(chunks, &writer).await.ok();
    });
    Ok(pipe.readable())
}

/// A write ends only when the other side has read it, so a slow reader holds just one chunk in memory.
async fn write_all(mut chunks: Chunks, writer: &WritableStreamDefaultWriter) -> Result<(), JsValue> {
    while let Some(chunk) = chunks.next().await {
        let Ok(bytes) = chunk.map(|bytes| Uint8Array::from(bytes.as_slice())) else {
            // Aborting tells the reader that the body is incomplete, which closing would hide.
            writer.abort().await?;
            return Ok(());
        };
        writer.write_with_chunk(&bytes).await?;
    }
    // Closing waits for the reader, so whatever produced the chunks is released first.
    drop(chunks);
    writer.close().await?;
    Ok(())
}
