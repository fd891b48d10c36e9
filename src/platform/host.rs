//! The clock, the network, KV and the log.

use std::pin::pin;

use baton_protocol::digest::to_hex;
use baton_protocol::error::Result;
use baton_protocol::time::{Duration, Instant};
use futures::future::{Either, LocalBoxFuture, select};

use super::http::{Incoming, Outgoing};

pub type Pending<T> = LocalBoxFuture<'static, T>;

/// Inside an object, `fetch` and the KV calls leave only once its earlier writes are durable.
pub trait Host {
    /// In production the clock moves only after I/O.
    fn now(&self) -> Instant;
    fn random(&self) -> [u8; 10];
    fn sleep(&self, duration: Duration) -> Pending<()>;
    /// Runs `task` to its end, whether or not a client is still connected.
    fn spawn(&self, task: Pending<()>);
    fn log(&self, line: &str);
    fn measure(&self, metric: &Metric);
    /// Sends a request, and never follows a redirect. Dropping the future, or the reply's body, aborts the request.
    fn fetch(&self, request: Outgoing) -> Pending<Result<Incoming>>;
    /// Counts one request against a rate limiter. If the limiter is not bound, every request is within its rate.
    fn is_within_rate(&self, limiter: &str, key: &str) -> Pending<Result<bool>>;
    fn kv_get(&self, key: &str) -> Pending<Result<Option<String>>>;
    fn kv_put(&self, key: &str, value: &str, metadata: &str) -> Pending<Result<()>>;
    fn kv_delete(&self, key: &str) -> Pending<Result<()>>;
    fn kv_list(&self, prefix: &str, cursor: Option<&str>, limit: usize) -> Pending<Result<KvPage>>;
}

impl dyn Host + '_ {
    pub fn nonce(&self) -> String {
        to_hex(&self.random())
    }

    /// Gives None if `work` takes longer than `limit`, and then drops it.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        match select(pin!(work), self.sleep(limit)).await {
            Either::Left((done, _)) => Some(done),
            Either::Right(_) => None,
        }
    }
}

pub struct KvPage {
    pub entries: Vec<KvEntry>,
    pub cursor: Option<String>,
}

pub struct KvEntry {
    pub key: String,
    /// The metadata is JSON text.
    pub metadata: String,
}

/// A metric is one Analytics Engine data point.
pub struct Metric<'a> {
    pub index: &'a str,
    pub blobs: &'a [&'a str],
    pub doubles: &'a [u64],
}
