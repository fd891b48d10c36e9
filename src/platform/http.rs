//! Requests and replies, as the `http` crate's types with bodies that stream.

use std::future::poll_fn;
use std::task::{Context, Poll};

use baton_protocol::error::Result;
use futures::stream::{self, LocalBoxStream, StreamExt};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

/// This is a request that Baton has received.
pub type Request = http::Request<Body>;
/// This is a reply that Baton sends.
pub type Response = http::Response<Payload>;
/// This is the reply to a request that Baton sent.
pub type Incoming = http::Response<Body>;
pub type Chunks = LocalBoxStream<'static, Result<Vec<u8>>>;

pub const JSON: &str = "application/json";

/// A source has bytes that arrive over time. It gathers them while it is polled, so that many are handled at once.
pub trait Source {
    /// The source is ready once `bytes` have gathered, or no more will come.
    fn poll_gathered(&mut self, context: &mut Context, bytes: usize) -> Poll<()>;
    /// Takes what has gathered, or gives None at the end.
    fn take(&mut self) -> Result<Option<Vec<u8>>>;
}

pub struct Body(pub Box<dyn Source>);

impl Body {
    pub fn gathered(&mut self, bytes: usize) -> impl Future<Output = ()> + Unpin + '_ {
        poll_fn(move |context| self.0.poll_gathered(context, bytes))
    }

    pub fn take(&mut self) -> Result<Option<Vec<u8>>> {
        self.0.take()
    }

    /// Reads the whole body, or a little more than `limit` bytes of it. A caller's large body goes through `Inflow`.
    pub async fn read(&mut self, limit: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() <= limit
            && let Some(piece) = self.next_piece((limit - bytes.len()).saturating_add(1)).await?
        {
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes)
    }

    /// Waits for about this many bytes, and takes them. It gives None at the end.
    pub async fn next_piece(&mut self, bytes: usize) -> Result<Option<Vec<u8>>> {
        self.gathered(bytes).await;
        self.take()
    }

    /// Passes the body on, with only a piece of it in memory at a time.
    pub fn into_chunks(self) -> Chunks {
        let next = async |mut body: Self| Ok(body.next_piece(64 * 1024).await?.map(|bytes| (bytes, body)));
        stream::try_unfold(self, next).boxed_local()
    }

    /// Reads and throws away the rest of the body, or about `limit` bytes of it.
    pub async fn discard(&mut self, mut limit: usize) {
        while limit > 0 {
            let Ok(Some(bytes)) = self.next_piece(1).await else { return };
            limit = limit.saturating_sub(bytes.len());
        }
    }
}

pub enum Payload {
    Empty,
    Bytes(Vec<u8>),
    Stream { chunks: Chunks, length: Option<u64> },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Via {
    Internet,
    /// The request goes to the service binding with this name.
    Service(String),
    /// The request goes to the conversation's object with this name.
    Conversation(String),
    Ledger(String),
}

pub struct Outgoing {
    pub via: Via,
    pub method: Method,
    pub url: String,
    pub headers: HeaderMap,
    pub body: Payload,
}

impl Outgoing {
    pub fn new(method: Method, url: impl Into<String>) -> Self {
        Self { via: Via::Internet, method, url: url.into(), headers: HeaderMap::new(), body: Payload::Empty }
    }

    pub fn to_object(via: Via, body: Payload) -> Self {
        Self { via, body, ..Self::new(Method::POST, "http://object/") }
    }
}

pub fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// Leaves the header out if HTTP cannot carry it. Text from a user or a model must go through `header_text` first.
pub fn set_header(headers: &mut HeaderMap, name: &str, value: &str) {
    if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
        headers.try_append(name, value).ok();
    }
}

/// Escapes text as one path segment or query value.
pub fn url_component(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Escapes text as a header's value: `%`, and all that is not printable ASCII, is percent-encoded. So are
/// spaces at its ends, which HTTP would trim.
pub fn header_text(text: &str) -> String {
    const UNSAFE: &AsciiSet = &CONTROLS.add(b'%');
    let unindented = text.trim_start_matches(' ');
    let inner = unindented.trim_end_matches(' ');
    let [before, after] = [text.len() - unindented.len(), unindented.len() - inner.len()].map(|it| "%20".repeat(it));
    format!("{before}{}{after}", utf8_percent_encode(inner, UNSAFE))
}
