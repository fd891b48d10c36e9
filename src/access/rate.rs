//! Limits how often a caller may use a route.

use std::net::IpAddr;

use crate::config::{ADDRESS_RATE_LIMIT, USER_RATE_LIMIT};
use crate::platform::Host;
use baton_protocol::error::{Code, Result};
use baton_protocol::identity::{Identity, Kind};

/// This is the longest period that a Workers rate limiter can have.
const PERIOD_SECONDS: u64 = 60;

/// A binding has one limit, for each key. Spreading a caller's cheap requests over this many keys multiplies it.
const KEYS_FOR_CHEAP_REQUESTS: u8 = 10;

/// Each activity is counted apart, so that a page full of images cannot keep a user from following or stopping a turn.
#[derive(Clone, Copy)]
pub enum Activity {
    /// The request can cost tokens.
    Spending,
    Following,
    Browsing,
}

/// Anyone can get a new visitor identity, so those who are not signed in are counted by address.
pub async fn admit(
    host: &dyn Host,
    activity: Activity,
    identity: Option<&Identity>,
    address: Option<String>,
) -> Result<()> {
    let (limiter, caller) = match identity {
        Some(user) if user.kind == Kind::User => (USER_RATE_LIMIT, user.key()),
        _ => (ADDRESS_RATE_LIMIT, network(&address.unwrap_or_default())),
    };
    let any_key = || host.random()[0] % KEYS_FOR_CHEAP_REQUESTS;
    let key = match activity {
        Activity::Spending => caller,
        Activity::Following => format!("{caller} following {}", any_key()),
        Activity::Browsing => format!("{caller} browsing {}", any_key()),
    };
    if host.is_within_rate(limiter, &key).await? {
        return Ok(());
    }
    Err(Code::RateLimited.because("Too many requests. Wait a minute, then try again.").retry_after(PERIOD_SECONDS))
}

/// One IPv6 subscriber holds a whole /64.
fn network(address: &str) -> String {
    match address.parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(IpAddr::V6(address)) => format!("{:x}/64", address.to_bits() >> 64),
        _ => address.to_owned(),
    }
}
