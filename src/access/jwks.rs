//! Fetches and keeps the public keys of the operator's sign-in service.

use std::cell::{Cell, RefCell};

use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::Jwk;
use serde_json::Value;

use crate::platform::Host;
use crate::platform::http::Outgoing;
use baton_protocol::error::{Error, Result};
use baton_protocol::json::{array_at, string_at};
use baton_protocol::limits;
use baton_protocol::time::{DAY, Duration, Instant};

const FRESH_FOR: Duration = Duration::from_secs(10 * 60);
/// Keys go on being used for this long while their issuer cannot be reached.
const USABLE_FOR: Duration = DAY;
/// Made-up key ids must not turn into a flood of requests to the issuer.
const FETCH_GAP: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct KeyCache {
    keys: RefCell<Vec<(Option<String>, DecodingKey)>>,
    fetched_at: Cell<Instant>,
    tried_at: Cell<Instant>,
    fetching: Cell<bool>,
}

impl KeyCache {
    pub async fn find(&self, host: &dyn Host, url: &str, id: Option<&str>) -> Result<Option<DecodingKey>> {
        let age = |at: &Cell<Instant>| host.now().since(at.get());
        // Another request's fetch cannot be awaited, so it is watched.
        while self.fetching.get() && age(&self.tried_at) < FETCH_TIMEOUT && self.cached(id).is_none() {
            host.sleep(Duration::from_millis(20)).await;
        }
        let is_stale = self.cached(id).is_none() || age(&self.fetched_at) >= FRESH_FOR;
        if is_stale && age(&self.tried_at) >= FETCH_GAP {
            self.tried_at.set(host.now());
            self.fetching.set(true);
            if let Some(keys) = host.within(FETCH_TIMEOUT, fetch(host, url)).await.flatten() {
                self.keys.replace(keys);
                self.fetched_at.set(host.now());
            }
            self.fetching.set(false);
        }
        if age(&self.fetched_at) >= USABLE_FOR {
            return Err(Error::unavailable("AUTH_JWKS_URL did not answer with keys"));
        }
        Ok(self.cached(id))
    }

    fn cached(&self, id: Option<&str>) -> Option<DecodingKey> {
        let keys = self.keys.borrow();
        let matches = |own: &Option<String>| own.as_deref() == id || (id.is_none() && keys.len() == 1);
        keys.iter().find(|(own, _)| matches(own)).map(|(_, key)| key.clone())
    }
}

/// A key of a kind that Baton does not use is skipped, so that it cannot spoil the set.
async fn fetch(host: &dyn Host, url: &str) -> Option<Vec<(Option<String>, DecodingKey)>> {
    let mut reply =
        host.fetch(Outgoing::new(http::Method::GET, url)).await.ok().filter(|reply| reply.status().is_success())?;
    let set: Value = serde_json::from_slice(&reply.body_mut().read(limits::BODY_BYTES).await.ok()?).ok()?;
    let signs =
        |key: &&Value| matches!(string_at(key, "/kty"), "RSA" | "EC" | "OKP") && string_at(key, "/use") != "enc";
    let read = |key: &Value| {
        let key: Jwk = serde_json::from_value(key.clone()).ok()?;
        Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?))
    };
    set.get("keys").map(|_| array_at(&set, "/keys").iter().filter(signs).filter_map(read).collect())
}
