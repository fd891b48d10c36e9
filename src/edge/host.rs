//! Implements `platform::Host` on the Workers runtime.

use baton_protocol::time::{Duration, Instant};
use std::rc::Rc;

use wasm_bindgen::prelude::*;
use worker::js_sys::{self, Date, JSON, Promise, Reflect};
use worker::web_sys::{self, AbortController, AbortSignal, ReadableStream};
use worker::worker_sys::{DurableObjectNamespace, Fetcher};
use worker::{AnalyticsEngineDataPointBuilder, Env, RateLimiter};

use super::body::AbortOnDrop;
use super::js::{KvNamespace, settled, thrown};
use super::{timer, wire};
use crate::config::{CONVERSATIONS, LEDGERS, METRICS, POINTERS};
use crate::platform::http::{Incoming, Outgoing, Via, set_header};
use crate::platform::{Host, KvEntry, KvPage, Metric, Pending};
use baton_protocol::error::Result;

/// Workers sends no `User-Agent` of its own, and some APIs and firewalls refuse a request that has none.
const USER_AGENT: &str = concat!("Baton/", env!("CARGO_PKG_VERSION"));

pub struct WorkersHost {
    env: Env,
    wait_until: Box<dyn Fn(Pending<()>)>,
}

impl WorkersHost {
    pub fn new(env: Env, wait_until: impl Fn(Pending<()>) + 'static) -> Rc<Self> {
        Rc::new(Self { env, wait_until: Box::new(wait_until) })
    }

    /// Starts a request at once, and gives the runtime's own response. `stream` stands in for the request's own body.
    pub fn send(
        &self,
        request: &mut Outgoing,
        stream: Option<ReadableStream>,
        signal: Option<AbortSignal>,
    ) -> impl Future<Output = Result<web_sys::Response>> + use<> {
        let response = settled(self.start_fetch(request, stream, signal));
        async { Ok(response.await?.unchecked_into()) }
    }

    fn start_fetch(
        &self,
        request: &mut Outgoing,
        stream: Option<ReadableStream>,
        signal: Option<AbortSignal>,
    ) -> Result<Promise, JsValue> {
        let init = wire::request_init(request)?;
        if let Some(stream) = stream {
            init.set_body(&stream);
        }
        init.set_signal(signal.as_ref());
        self.fetcher(&request.via)?.fetch_with_str_and_init(&request.url, &init)
    }

    /// The global scope, a service binding and an object's stub all have the same `fetch`, so one type serves for all.
    fn fetcher(&self, via: &Via) -> Result<Fetcher, JsValue> {
        match via {
            Via::Internet => Ok(js_sys::global().unchecked_into()),
            Via::Service(name) => self.binding(name),
            Via::Conversation(name) => self.stub(CONVERSATIONS, name),
            Via::Ledger(name) => self.stub(LEDGERS, name),
        }
    }

    fn stub(&self, namespace: &str, name: &str) -> Result<Fetcher, JsValue> {
        let namespace: DurableObjectNamespace = self.binding(namespace)?;
        Ok(namespace.get_by_name(name)?.unchecked_into())
    }

    /// `Env::get_binding` checks the name of a binding's class, and so would refuse one that has been wrapped.
    fn binding<T: JsCast>(&self, name: &str) -> Result<T, JsValue> {
        let binding = Reflect::get(&self.env, &name.into())?;
        if binding.is_undefined() {
            return Err(format!("the binding {name} is missing").into());
        }
        Ok(binding.unchecked_into())
    }
}

impl Host for WorkersHost {
    fn now(&self) -> Instant {
        Instant(Date::now() as u64)
    }

    fn random(&self) -> [u8; 10] {
        let mut bytes = [0; 10];
        if getrandom::fill(&mut bytes).is_err() {
            // Carrying on would hand out ids that anyone could guess.
            wasm_bindgen::throw_str("the runtime gave no random bytes");
        }
        bytes
    }

    fn sleep(&self, duration: Duration) -> Pending<()> {
        Box::pin(timer::sleep(duration))
    }

    fn spawn(&self, task: Pending<()>) {
        (self.wait_until)(task);
    }

    fn log(&self, line: &str) {
        web_sys::console::log_1(&line.into());
    }

    fn measure(&self, metric: &Metric) {
        let Ok(dataset) = self.env.analytics_engine(METRICS) else { return };
        let point = AnalyticsEngineDataPointBuilder::new()
            .indexes([metric.index])
            .blobs(metric.blobs.iter().copied())
            .doubles(metric.doubles.iter().map(|&number| number as f64));
        // A lost data point is no reason to fail a request.
        point.write_to(&dataset).ok();
    }

    fn fetch(&self, mut request: Outgoing) -> Pending<Result<Incoming>> {
        if matches!(request.via, Via::Internet | Via::Service(_)) && !request.headers.contains_key("user-agent") {
            set_header(&mut request.headers, "user-agent", USER_AGENT);
        }
        let controller = match request.via {
            Via::Internet | Via::Service(_) => AbortController::new().ok(),
            Via::Conversation(_) | Via::Ledger(_) => None,
        };
        let response = self.send(&mut request, None, controller.as_ref().map(AbortController::signal));
        let abort = AbortOnDrop(controller);
        Box::pin(async { wire::incoming(&response.await?, abort).map_err(thrown) })
    }

    fn is_within_rate(&self, limiter: &str, key: &str) -> Pending<Result<bool>> {
        let Ok(limiter) = self.binding::<RateLimiter>(limiter) else {
            return Box::pin(async { Ok(true) });
        };
        let key = key.to_owned();
        Box::pin(async move { Ok(limiter.limit(key).await.map_err(thrown)?.success) })
    }

    fn kv_get(&self, key: &str) -> Pending<Result<Option<String>>> {
        let kv = self.env.kv(POINTERS).map_err(thrown);
        let key = key.to_owned();
        Box::pin(async move { kv?.get(&key).text().await.map_err(thrown) })
    }

    fn kv_put(&self, key: &str, value: &str, metadata: &str) -> Pending<Result<()>> {
        let kv = self.binding::<KvNamespace>(POINTERS);
        let options = JSON::parse(&format!(r#"{{"metadata":{metadata}}}"#));
        let [key, value] = [key, value].map(str::to_owned);
        Box::pin(async move { settled(kv.and_then(|kv| kv.put(&key, &value, &options?))).await.map(drop) })
    }

    fn kv_delete(&self, key: &str) -> Pending<Result<()>> {
        let kv = self.env.kv(POINTERS).map_err(thrown);
        let key = key.to_owned();
        Box::pin(async move { kv?.delete(&key).await.map_err(thrown) })
    }

    fn kv_list(&self, prefix: &str, cursor: Option<&str>, limit: usize) -> Pending<Result<KvPage>> {
        let kv = self.env.kv(POINTERS).map_err(thrown);
        let prefix = prefix.to_owned();
        let cursor = cursor.map(str::to_owned);
        Box::pin(async move {
            let mut query = kv?.list().prefix(prefix).limit(limit as u64);
            if let Some(cursor) = cursor {
                query = query.cursor(cursor);
            }
            let page = query.execute().await.map_err(thrown)?;
            let entries = page
                .keys
                .into_iter()
                .filter_map(|key| Some(KvEntry { metadata: key.metadata?.to_string(), key: key.name }));
            Ok(KvPage { entries: entries.collect(), cursor: page.cursor.filter(|_| !page.list_complete) })
        })
    }
}
