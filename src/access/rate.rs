//! Limits how often a caller may start work.

use std::net::IpAddr;

use crate::config::{ADDRESS_RATE_LIMIT, USER_RATE_LIMIT};
use crate::platform::Host;
use baton_protocol::error::{Code, Result};
use baton_protocol::identity::{Identity, Kind};

/// This is the longest period that a Workers rate limiter can have.
const PERIOD_SECONDS: u64 = 60;

/// Anyone can get a new visitor identity, so those who are not signed in are counted by address.
pub async fn admit(host: &dyn Host, identity: Option<&Identity>, address: Option<String>) -> Result<()> {
    let allowed = match identity {
        Some(user) if user.kind == Kind::User => host.is_within_rate(USER_RATE_LIMIT, &user.key()),
        _ => host.is_within_rate(ADDRESS_RATE_LIMIT, &network(&address.unwrap_or_default())),
    };
    if allowed.await? {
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
