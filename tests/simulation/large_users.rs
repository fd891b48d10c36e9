//! Exports and erases a user with 20,000 conversations, on a runtime that has Cloudflare's limit on subrequests.
//! Local workerd has no such limit, and the world of the other simulations is too slow with so many objects.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Bound::Excluded;
use std::rc::Rc;

use baton::api::{self, Handling};
use baton::conversation::Conversation;
use baton::deployment::Deployment;
use baton::ledger::Ledger;
use baton::platform::http::{Incoming, Outgoing, Payload, Response, Via, set_header};
use baton::platform::store::{Storage, Store, Write};
use baton::platform::{Host, KvPage, Metric, Pending};
use baton_protocol::error::Result;
use baton_protocol::time::{Duration, Instant, milliseconds};
use futures::TryStreamExt;
use serde_json::Value;

use crate::client::ADMIN_TOKEN;
use crate::clock::{Clock, OUTSIDE};
use crate::host::{bytes, request};
use crate::pipe::whole;
use crate::{configuration, world};

const CONVERSATIONS: usize = 20_000;
const SUBREQUEST_LIMIT: u32 = 10_000;

#[derive(Default)]
struct Rows(RefCell<BTreeMap<String, Vec<u8>>>);

impl Storage for Rows {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.borrow().get(key).cloned())
    }

    fn scan(&self, after: &str, before: &str, limit: usize) -> Result<Vec<(String, Vec<u8>)>> {
        let rows = self.0.borrow();
        let in_range = rows.range::<str, _>((Excluded(after), Excluded(before)));
        Ok(in_range.take(limit).map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    fn write(&self, writes: &[Write]) -> Result<()> {
        for (key, value) in writes {
            match value {
                Some(value) => self.0.borrow_mut().insert(key.clone(), value.to_vec()),
                None => self.0.borrow_mut().remove(key),
            };
        }
        Ok(())
    }

    fn set_alarm(&self, _: Option<Instant>) -> Result<()> {
        Ok(())
    }

    fn sync(&self) -> Pending<Result<()>> {
        Box::pin(async { Ok(()) })
    }

    fn clear(&self) -> Pending<Result<()>> {
        self.0.take();
        self.sync()
    }
}

struct Runtime {
    clock: Rc<Clock>,
    deployment: Rc<Deployment>,
    disks: RefCell<BTreeMap<String, Rc<Rows>>>,
}

/// Each request, to the Worker or to an object, gets one of these, and so its own count of subrequests.
struct Invocation {
    runtime: Rc<Runtime>,
    subrequests: Cell<u32>,
}

impl Invocation {
    fn new(runtime: &Rc<Runtime>) -> Rc<Self> {
        Rc::new(Self { runtime: runtime.clone(), subrequests: Cell::new(0) })
    }

    fn count<T: 'static>(&self, work: impl Future<Output = T> + 'static) -> Pending<Result<T>> {
        self.subrequests.update(|count| count + 1);
        assert!(self.subrequests.get() <= SUBREQUEST_LIMIT, "too many subrequests");
        Box::pin(async { Ok(work.await) })
    }
}

async fn received(response: Response) -> Incoming {
    let (head, payload) = response.into_parts();
    let body = match payload {
        Payload::Stream { chunks, .. } => chunks.try_concat().await.unwrap(),
        other => bytes(other),
    };
    Incoming::from_parts(head, whole(&body))
}

impl Host for Invocation {
    fn fetch(&self, outgoing: Outgoing) -> Pending<Result<Incoming>> {
        let store = Store(self.runtime.disks.borrow_mut().entry(format!("{:?}", outgoing.via)).or_default().clone());
        let (host, deployment) = (Self::new(&self.runtime), self.runtime.deployment.clone());
        self.count(async move {
            let response = match outgoing.via {
                Via::Ledger(_) => Ledger::new(host, deployment, store).handle(request(outgoing).into_body()).await,
                _ => Conversation::new(host, deployment, store).handle(request(outgoing)).await,
            };
            received(response).await
        })
    }

    fn now(&self) -> Instant {
        Instant(self.runtime.clock.now.get())
    }

    fn random(&self) -> [u8; 10] {
        [0; 10]
    }

    fn sleep(&self, duration: Duration) -> Pending<()> {
        self.runtime.clock.sleep(milliseconds(duration))
    }

    fn spawn(&self, task: Pending<()>) {
        self.runtime.clock.spawn(OUTSIDE, task);
    }

    fn log(&self, _: &str) {}

    fn measure(&self, _: &Metric) {}

    fn is_within_rate(&self, _: &str, _: &str) -> Pending<Result<bool>> {
        self.count(async { true })
    }

    fn kv_get(&self, _: &str) -> Pending<Result<Option<String>>> {
        self.count(async { None })
    }

    fn kv_put(&self, _: &str, _: &str, _: &str) -> Pending<Result<()>> {
        self.count(async {})
    }

    fn kv_delete(&self, _: &str) -> Pending<Result<()>> {
        self.count(async {})
    }

    fn kv_list(&self, _: &str, _: Option<&str>, _: usize) -> Pending<Result<KvPage>> {
        self.count(async { KvPage { entries: Vec::new(), cursor: None } })
    }
}

async fn as_operator(runtime: &Rc<Runtime>, method: &str, path: &str) -> String {
    let mut outgoing = Outgoing::new(method.parse().unwrap(), format!("http://baton.test/v1/admin/users/big{path}"));
    set_header(&mut outgoing.headers, "authorization", &format!("Bearer {ADMIN_TOKEN}"));
    let host = Invocation::new(runtime);
    let mut reply = match api::handle(host.clone(), runtime.deployment.clone(), request(outgoing)).await {
        Handling::Reply(response) => received(response).await,
        Handling::Forward(forward) => {
            host.fetch(Outgoing { body: Payload::Bytes(b"{}".into()), ..forward.request }).await.unwrap()
        }
    };
    let text = String::from_utf8(reply.body_mut().read(usize::MAX).await.unwrap()).unwrap();
    assert!(reply.status().is_success(), "{text}");
    text
}

#[test]
fn a_user_with_20000_conversations_is_exported_and_erased_within_the_limit_on_subrequests() {
    let clock = Rc::new(Clock::default());
    clock.now.set(1_800_000_000_000);
    let deployment = world::deploy(&configuration::plain());
    let runtime = Rc::new(Runtime { clock: clock.clone(), deployment, disks: RefCell::default() });
    clock.spawn(OUTSIDE, async move {
        for number in 0..CONVERSATIONS {
            as_operator(&runtime, "PUT", &format!("/conversations/c{number}/settings")).await;
            runtime.clock.sleep(1).await;
        }
        let export = as_operator(&runtime, "GET", "/export").await;
        let id_of =
            |line| serde_json::from_str::<Value>(line).unwrap()["conversation"]["id"].as_str().map(str::to_owned);
        let mut ids: Vec<_> = export.lines().filter_map(id_of).collect();
        ids.sort();
        ids.dedup();
        assert_eq!((ids.len(), export.lines().count()), (CONVERSATIONS, CONVERSATIONS + 1));

        let mut erased = 0;
        loop {
            let erasure: Value = serde_json::from_str(&as_operator(&runtime, "DELETE", "").await).unwrap();
            erased += erasure["conversations"].as_u64().unwrap() as usize;
            if erasure["done"] == true || erased > CONVERSATIONS {
                break assert_eq!(erased, CONVERSATIONS);
            }
        }
    });
    while clock.step() {}
    assert_eq!(clock.count(OUTSIDE), 0, "a task is stuck");
}
