//! Decides how long to wait before a request is sent again.

use baton_protocol::digest::digest;
use baton_protocol::time::{Duration, MINUTE, SECOND};
use baton_provider::fault::Fault;

use super::transition::{Next, Transition};
use crate::commit::Task;
use crate::state::attempt::{Attempt, RETRIES};
use crate::state::turn::Phase;

/// If a provider asks for a longer wait than this, the step fails or falls back. It never retries early.
const LONGEST_WAIT: Duration = MINUTE;

/// Gives None if no retry is left, or if the provider asks for too long a wait.
pub fn delay(t: &Transition, fault: &Fault, retries_left: u32) -> Option<Duration> {
    if retries_left == 0 {
        return None;
    }
    let doubled = SECOND / 2 * 2_u32.pow(RETRIES.saturating_sub(retries_left));
    // The turn's nonce is random, so turns that fail together do not retry together.
    let noise = digest(&[t.turn.id.as_str(), &t.turn.work.requests_made.to_string()]);
    let jitter = noise.get(..2).and_then(|byte| u32::from_str_radix(byte, 16).ok()).unwrap_or_default();
    let delay = fault.retry_after.unwrap_or(doubled - doubled * jitter / 1024);
    Some(delay).filter(|delay| *delay <= LONGEST_WAIT)
}

pub fn wait(t: &mut Transition, attempt: Attempt, delay: Duration) -> Next {
    let until = t.now + delay;
    t.run(Task::WakeAt(until));
    Next::Rest(Phase::BackingOff { attempt, until })
}
