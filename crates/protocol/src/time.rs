//! Points in time. Nothing here reads a clock: the caller always passes the time in.

use std::ops::{Add, Sub};
pub use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(60 * 60);
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// A longer duration could lead past the last date that JavaScript can hold.
const LONGEST: Duration = DAY.saturating_mul(100 * 365);

/// An instant is a count of milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Instant(pub u64);

impl Instant {
    /// The result is zero if `earlier` is in fact later, as it can be when two machines' clocks differ.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    pub fn unix_seconds(self) -> u64 {
        self.0 / 1000
    }

    pub fn in_zone(self, zone: TimeZone) -> ZonedDateTime {
        Timestamp::from_millisecond(self.0 as i64).unwrap_or_default().to_zoned_datetime(zone)
    }

    /// Writes the day as `YYYY-MM-DD`.
    pub fn utc_day(self) -> String {
        self.in_zone(TimeZone::UTC).date().to_string()
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(milliseconds(duration)))
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(milliseconds(duration)))
    }
}

pub fn milliseconds(duration: Duration) -> u64 {
    duration.min(LONGEST).as_millis() as u64
}

/// Turns a configured number, such as 0.5 hours, into a duration. A number that is too large gives a century.
pub fn count_of(count: f64, unit: Duration) -> Duration {
    Duration::try_from_secs_f64(count * unit.as_secs_f64()).unwrap_or(LONGEST).min(LONGEST)
}

pub fn zone(name: &str) -> Result<TimeZone, String> {
    let found = TimeZone::get(&name.trim().replace(' ', "_")).ok().filter(|zone| !zone.is_unknown());
    found.ok_or_else(|| "it is not an IANA time zone, such as Europe/Paris".to_owned())
}
