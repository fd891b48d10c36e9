//! The network, KV and the log, as Baton sees them. Each has its faults.

use std::rc::Rc;

use baton::platform::http::{Body, Incoming, Outgoing, Payload, Request, Response, Via};
use baton::platform::{Host, KvEntry, KvPage, Metric, Pending};
use baton_protocol::error::{Error, Result};
use baton_protocol::time::{Duration, Instant, milliseconds};
use futures::channel::oneshot;
use futures::{FutureExt, StreamExt};

use crate::clock::OUTSIDE;
use crate::markers::markers;
use crate::objects::{Name, Object};
use crate::pipe::{pipe, whole};
use crate::world::{KvRow, KvValue, World};
use crate::{messages, provider, tools};

#[derive(Clone)]
pub struct FakeHost {
    pub world: Rc<World>,
    pub process: u32,
    /// Nothing leaves an object before its writes are synced.
    pub object: Option<Rc<Object>>,
}

pub fn incoming(status: u16, body: Body) -> Incoming {
    http::Response::builder().status(status).body(body).unwrap()
}

pub fn request(Outgoing { method, url, headers, body, .. }: Outgoing) -> Request {
    let mut request = http::Request::builder().method(method).uri(url).body(whole(&bytes(body))).unwrap();
    *request.headers_mut() = headers;
    request
}

pub fn bytes(payload: Payload) -> Vec<u8> {
    match payload {
        Payload::Empty => Vec::new(),
        Payload::Bytes(bytes) => bytes,
        Payload::Stream { chunks, length } => {
            let pieces: Vec<_> = chunks.map(Result::unwrap).collect().now_or_never().unwrap();
            let bytes = pieces.concat();
            assert!(length.is_none_or(|length| length == bytes.len() as u64), "a body is not as long as it claims");
            bytes
        }
    }
}

pub fn lost() -> Error {
    Error::unavailable("the network failed")
}

impl FakeHost {
    pub fn outside(world: &Rc<World>) -> Self {
        Self { world: world.clone(), process: OUTSIDE, object: None }
    }

    fn is_ledger(&self) -> bool {
        self.object.as_ref().is_some_and(|object| object.is_ledger())
    }

    /// Once a request has left, it takes effect whatever becomes of its sender.
    pub fn remote<T: 'static>(&self, work: impl Future<Output = Result<T>> + 'static) -> Pending<Result<T>> {
        let world = self.world.clone();
        let gate = self.object.as_ref().map(|object| object.store(&world).0.sync());
        Box::pin(async move {
            futures::future::OptionFuture::from(gate).await;
            let (sender, receiver) = oneshot::channel();
            let there = world.pause(5);
            world.clock.spawn(OUTSIDE, async {
                there.await;
                drop(sender.send(work.await));
            });
            receiver.await.map_err(|_| lost())?
        })
    }

    fn kv_write(&self, key: &str, value: Option<KvValue>) -> Pending<Result<()>> {
        let (world, key) = (self.world.clone(), key.to_owned());
        self.remote(async move {
            if world.fault(world.fault_rates.kv, "KV down") {
                return Err(lost());
            } else if world.fault(world.fault_rates.kv, "late KV write") {
                world.pause(45_000).await;
            }
            if value.is_some() {
                world.clock.sleep(world.kv_put_delay.get()).await;
            }
            let (now, mut kv) = (world.clock.now.get(), world.kv.borrow_mut());
            if kv.get(&key).is_some_and(|row| now < row.written_at + 1000) {
                return Err(Error::unavailable("429"));
            }
            world.trace(&format!("KV {value:?}"));
            kv.insert(key, KvRow { stored: value, written_at: now });
            if world.chance(world.fault_rates.kv) { Err(lost()) } else { Ok(()) }
        })
    }

    pub fn deliver(&self, response: Response) -> Incoming {
        let (head, body) = response.into_parts();
        let Payload::Stream { mut chunks, .. } = body else { return Incoming::from_parts(head, whole(&bytes(body))) };
        let ((writer, body), world) = (pipe(), self.world.clone());
        let is_slow = world.chance(100);
        self.spawn(Box::pin(async move {
            while let Some(chunk) = chunks.next().await {
                if !chunk.is_ok_and(|chunk| writer.write(&chunk)) {
                    return;
                } else if is_slow {
                    world.pause(3000).await;
                }
            }
            writer.close();
        }));
        Incoming::from_parts(head, body)
    }
}

impl Host for FakeHost {
    fn now(&self) -> Instant {
        Instant(self.world.clock.now.get())
    }

    fn random(&self) -> [u8; 10] {
        std::array::from_fn(|_| self.world.below(256) as u8)
    }

    fn sleep(&self, duration: Duration) -> Pending<()> {
        self.world.clock.sleep(milliseconds(duration))
    }

    fn spawn(&self, task: Pending<()>) {
        self.world.clock.spawn(self.process, task);
    }

    fn log(&self, line: &str) {
        assert!(markers(line).is_empty(), "a log line holds conversation text: {line}");
        self.world.trace(line);
    }

    fn measure(&self, _: &Metric) {}

    fn fetch(&self, outgoing: Outgoing) -> Pending<Result<Incoming>> {
        let world = self.world.clone();
        match outgoing.via.clone() {
            Via::Conversation(key) if self.is_ledger() => {
                self.remote(messages::carry(world, Name::Conversation(key), outgoing))
            }
            Via::Conversation(key) => self.remote(world.object(&Name::Conversation(key)).serve(world, outgoing)),
            Via::Ledger(name) => self.remote(messages::carry(world, Name::Ledger(name), outgoing)),
            _ if outgoing.url.starts_with("http://tools.test") => {
                assert!(world.agent()["enabled"] != false, "a disabled agent called a tool");
                let policy = world.agent()["tools"][tools::name_of(&outgoing)].as_str().unwrap().to_owned();
                self.remote(tools::serve(world, outgoing, policy))
            }
            _ => {
                if let Some(observer) = world.observer() {
                    return observer.ask_model(self, outgoing);
                }
                let is_question = outgoing.url.ends_with("/responses") || outgoing.url.ends_with("/completions");
                assert!(!is_question || world.agent()["enabled"] != false, "a disabled agent asked a model");
                // A file is read from storage as it is sent, which is before any later commit can delete it.
                let body = Payload::Bytes(bytes(outgoing.body));
                world.provider.borrow_mut().requests_sent += 1;
                let number = world.provider.borrow().requests_sent;
                self.remote(provider::serve(world, number, Outgoing { body, ..outgoing }))
            }
        }
    }

    fn is_within_rate(&self, _: &str, _: &str) -> Pending<Result<bool>> {
        Box::pin(async { Ok(true) })
    }

    fn kv_get(&self, _: &str) -> Pending<Result<Option<String>>> {
        panic!("a turn read KV, which may be stale")
    }

    fn kv_put(&self, key: &str, value: &str, metadata: &str) -> Pending<Result<()>> {
        self.kv_write(key, Some(KvValue { text: value.to_owned(), metadata: metadata.to_owned() }))
    }

    fn kv_delete(&self, key: &str) -> Pending<Result<()>> {
        self.kv_write(key, None)
    }

    fn kv_list(&self, prefix: &str, _: Option<&str>, _: usize) -> Pending<Result<KvPage>> {
        assert!(self.is_ledger(), "a turn listed KV, which may be stale");
        self.world.note("retention sweep");
        let (world, prefix) = (self.world.clone(), prefix.to_owned());
        self.remote(async move {
            if world.fault(world.fault_rates.kv / 2, "KV down") {
                return Err(lost());
            }
            let entry = |(key, row): (&String, &KvRow)| {
                let stored = row.stored.as_ref().filter(|_| key.starts_with(&prefix))?;
                Some(KvEntry { key: key.clone(), metadata: stored.metadata.clone() })
            };
            Ok(KvPage { entries: world.kv.borrow().iter().filter_map(entry).collect(), cursor: None })
        })
    }
}
