//! The runtime APIs that `worker` and `web_sys` have no bindings for, and the conversion of JavaScript's errors.

use wasm_bindgen::prelude::*;
use worker::js_sys::{Promise, Uint8Array};
use worker::wasm_bindgen_futures::JsFuture;
use worker::web_sys::TransformStream;

use baton_protocol::error::{Error, Result};
use baton_protocol::json;

const MAX_ERROR_LENGTH: usize = 200;

#[wasm_bindgen]
extern "C" {
    /// This is a Durable Object's storage, seen through its synchronous methods.
    pub type SyncStorage;
    #[wasm_bindgen(method, getter)]
    pub fn kv(this: &SyncStorage) -> SyncKv;

    /// This is the key-value table in a Durable Object's SQLite database. `worker` reaches it only through promises.
    pub type SyncKv;
    #[wasm_bindgen(method, catch)]
    pub fn get(this: &SyncKv, key: &str) -> Result<Option<Uint8Array>, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn put(this: &SyncKv, key: &str, value: &Uint8Array) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn delete(this: &SyncKv, key: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn list(this: &SyncKv, options: &JsValue) -> Result<JsValue, JsValue>;

    /// This is a KV namespace. `worker` takes metadata only as a `Value`, whose exact numbers it would write as objects.
    pub type KvNamespace;
    #[wasm_bindgen(method, catch)]
    pub fn put(this: &KvNamespace, key: &str, value: &str, options: &JsValue) -> Result<Promise, JsValue>;

    /// The runtime holds back each write to this stream until the Durable Object's earlier storage writes are durable.
    /// The stream that `worker::Response::from_stream` makes has no such guarantee.
    #[wasm_bindgen(extends = TransformStream)]
    pub type IdentityTransformStream;
    #[wasm_bindgen(constructor, catch)]
    pub fn new() -> Result<IdentityTransformStream, JsValue>;
}

/// To Baton, anything that the runtime throws is a passing fault of the platform.
pub fn thrown(error: impl Into<worker::Error>) -> Error {
    Error::unavailable(json::cut(&error.into().to_string(), MAX_ERROR_LENGTH))
}

/// Waits for the promise that a call returned, and treats a throw from the call like a rejection.
///
/// The handlers are attached at once, so the runtime reports no unhandled rejection if the future is never polled.
pub fn settled(call: Result<Promise, JsValue>) -> impl Future<Output = Result<JsValue>> {
    let outcome = call.map(JsFuture::from);
    async { outcome.map_err(thrown)?.await.map_err(thrown) }
}
