//! Reads how long a provider wants to be left alone, from its headers, its fields or its words.

use baton_protocol::json::{array_at, cut, string_at};
use baton_protocol::time::{self, Duration, HOUR, Instant, MINUTE, SECOND};
use http::HeaderMap;
use serde_json::Value;

const MILLISECOND: Duration = Duration::from_millis(1);
/// A length of time is a wait only if it closely follows one of these. "Limit: 3 per 60 seconds" is not one.
const CUES: &[&str] = &["again", "retry", "wait", "reset", "available in", "back in", "back off"];
const MOST_WORDS_BETWEEN: usize = 4;
const UNITS: &[(&[&str], Duration)] = &[
    (&["ms", "millisecond", "milliseconds"], MILLISECOND),
    (&["s", "sec", "secs", "second", "seconds"], SECOND),
    (&["m", "min", "mins", "minute", "minutes"], MINUTE),
    (&["h", "hr", "hour", "hours"], HOUR),
];

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

pub fn in_headers(headers: &HeaderMap, now: Instant) -> Option<Duration> {
    let count = |name, unit| {
        let number = header(headers, name)?.parse::<f64>().ok().filter(|number| *number >= 0.0)?;
        Some(time::count_of(number, unit))
    };
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header(headers, "retry-after")?).ok()?;
        Some(Instant(u64::try_from(date.as_millisecond()).unwrap_or_default()).since(now))
    };
    count("retry-after-ms", MILLISECOND).or(count("retry-after", SECOND)).or_else(until_date)
}

pub fn in_fields(error: &Value) -> Option<Duration> {
    let seconds = error.get("retry_after").and_then(Value::as_f64).filter(|seconds| *seconds >= 0.0);
    let googles = |detail| length_of_time(cut(string_at(detail, "/retryDelay"), 32));
    seconds
        .map(|seconds| time::count_of(seconds, SECOND))
        .or_else(|| array_at(error, "/details").iter().find_map(googles))
}

/// Reads such phrases as "try again in 1m2.5s" and "retry after 20 seconds". The message must be in lower case.
pub fn in_message(message: &str) -> Option<Duration> {
    let after_cues = CUES.iter().flat_map(|cue| message.match_indices(cue)).filter_map(|(at, _)| message.get(at..));
    let wait_in = |text: &str| {
        let (between, number_onwards) = text.split_at_checked(text.find(|letter: char| letter.is_ascii_digit())?)?;
        length_of_time(number_onwards).filter(|_| between.split_whitespace().count() <= 1 + MOST_WORDS_BETWEEN)
    };
    // A message may go on to say when some longer limit ends, so the first wait is the one that is meant.
    after_cues.filter_map(|text| Some((text.len(), wait_in(text)?))).max().map(|(_, wait)| wait)
}

/// Adds up the numbers with units that the text begins with.
fn length_of_time(text: &str) -> Option<Duration> {
    let (number, rest) = split_while(text.trim_start(), |letter| letter.is_ascii_digit() || letter == '.')?;
    let (name, rest) = split_while(rest.trim_start(), |letter| letter.is_ascii_alphabetic())?;
    let (_, unit) = UNITS.iter().find(|(names, _)| names.contains(&name))?;
    Some(time::count_of(number.parse().ok()?, *unit) + length_of_time(rest).unwrap_or_default())
}

fn split_while(text: &str, belongs: fn(char) -> bool) -> Option<(&str, &str)> {
    text.split_at_checked(text.find(|letter| !belongs(letter)).unwrap_or(text.len()))
}
