//! The network, KV, the ledgers and the tools, each with its faults.

use std::rc::Rc;

use baton::ledger::Ledger;
use baton::platform::http::{Body, Incoming, Outgoing, Payload, Request, Response, Via};
use baton::platform::store::{Storage, Store};
use baton::platform::{Host, KvPage, Metric, Pending};
use baton_protocol::error::{Error, Result};
use baton_protocol::time::{Duration, Instant, milliseconds};
use futures::StreamExt;
use futures::channel::oneshot;

use crate::clock::OUTSIDE;
use crate::disk::FakeStorage;
use crate::pipe::{pipe, whole};
use crate::provider::{self, markers};
use crate::world::World;

#[derive(Clone)]
pub struct FakeHost {
    pub world: Rc<World>,
    pub process: u32,
    /// In an object, nothing leaves before this is synced.
    pub gate: Option<Store>,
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
        Payload::Stream { .. } => panic!("the simulation sends no files"),
    }
}

fn lost() -> Error {
    Error::unavailable("the network failed")
}

impl FakeHost {
    pub fn outside(world: &Rc<World>) -> Self {
        Self { world: world.clone(), process: OUTSIDE, gate: None }
    }

    /// Once a request has left, it takes effect whatever becomes of its sender.
    fn remote<T: 'static>(&self, work: impl Future<Output = Result<T>> + 'static) -> Pending<Result<T>> {
        let (world, gate) = (self.world.clone(), self.gate.as_ref().map(|store| store.0.sync()));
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

    fn kv_write(&self, key: &str, value: Option<String>) -> Pending<Result<()>> {
        let (world, key) = (self.world.clone(), key.to_owned());
        self.remote(async move {
            if world.fault(world.weather.kv, "KV down") {
                return Err(lost());
            } else if world.fault(world.weather.kv, "late KV write") {
                world.pause(45_000).await;
            }
            let (now, mut kv) = (world.clock.now.get(), world.kv.borrow_mut());
            if kv.get(&key).is_some_and(|(_, at)| now < at + 1000) {
                return Err(Error::unavailable("429"));
            }
            world.trace(&format!("KV {value:?}"));
            kv.insert(key, (value, now));
            if world.chance(world.weather.kv) { Err(lost()) } else { Ok(()) }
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

async fn conversation(world: Rc<World>, outgoing: Outgoing) -> Result<Incoming> {
    let (object, (sender, receiver)) = (world.object(), oneshot::channel());
    let host = FakeHost { world: world.clone(), process: world.process.get(), gate: None };
    world.clock.spawn(host.process, async move {
        let response = object.handle(request(outgoing)).await;
        FakeStorage { world: host.world.clone(), disk: host.world.disk.clone(), process: host.process }
            .sync()
            .await
            .unwrap();
        drop(sender.send(host.deliver(response)));
    });
    receiver.await.map_err(|_| lost())
}

async fn ledger(world: Rc<World>, name: String, outgoing: Outgoing) -> Result<Incoming> {
    if world.fault(world.weather.ledgers, "ledger down") {
        return Err(lost());
    }
    let (host, disk) = (FakeHost::outside(&world), world.ledgers.borrow_mut().entry(name).or_default().clone());
    let store = Store(Rc::new(FakeStorage { world: world.clone(), disk, process: OUTSIDE }));
    let ledger = Ledger { host: Rc::new(host.clone()), deployment: world.deployment.borrow().clone(), store };
    let response = ledger.handle(request(outgoing).into_body()).await;
    if world.chance(world.weather.ledgers) { Err(lost()) } else { Ok(host.deliver(response)) }
}

async fn tool(world: Rc<World>, outgoing: Outgoing) -> Result<Incoming> {
    let arguments = String::from_utf8(bytes(outgoing.body)).unwrap();
    if !outgoing.url.ends_with("/read") {
        world.effects.borrow_mut().extend(markers(&arguments));
    }
    world.pause(400).await;
    let (status, output) = match world.chance(world.weather.tools).then(|| world.below(5)) {
        Some(0) => return Err(lost()),
        Some(1) => (500, "broken"),
        Some(2) => (404, "no such thing"),
        Some(3) => (200, provider::POISON),
        Some(_) => {
            world.clock.sleep(60_000).await;
            (200, "late")
        }
        None => (200, "fine"),
    };
    Ok(incoming(status, whole(output.as_bytes())))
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
            Via::Conversation(_) => self.remote(conversation(world, outgoing)),
            Via::Ledger(name) => self.remote(ledger(world, name, outgoing)),
            _ if outgoing.url.starts_with("http://tools.test") => self.remote(tool(world, outgoing)),
            _ => self.remote(provider::serve(world, outgoing)),
        }
    }

    fn is_within_rate(&self, _: &str, _: &str) -> Pending<Result<bool>> {
        Box::pin(async { Ok(true) })
    }

    fn kv_get(&self, _: &str) -> Pending<Result<Option<String>>> {
        panic!("a turn read KV, which may be stale")
    }

    fn kv_put(&self, key: &str, value: &str, _: &str) -> Pending<Result<()>> {
        self.kv_write(key, Some(value.to_owned()))
    }

    fn kv_delete(&self, key: &str) -> Pending<Result<()>> {
        self.kv_write(key, None)
    }

    fn kv_list(&self, _: &str, _: Option<&str>, _: usize) -> Pending<Result<KvPage>> {
        panic!("a turn listed KV, which may be stale")
    }
}
