//! Decides what follows a request that failed: a retry, a repair, another model, or the end of the turn.

use baton_protocol::admin::Purpose;
use baton_protocol::error::Code;
use baton_provider::fault::{Cause, Fault};

use super::accounts::{self, Closing};
use super::transition::{Conclusion, Next, Transition, Unfinished};
use super::{backoff, repairs, steps};
use crate::agent::StateMode;
use crate::commit::Effect;
use crate::state::attempt::{Attempt, RETRIES, Request};
use crate::transcript::StorageError;

pub fn receive(t: &mut Transition, mut attempt: Attempt, mut request: Request, fault: Fault) -> Next {
    accounts::close(t, &mut request, Closing::Fault(&fault));
    // A 4xx shows that the provider did not act on the approvals. A gateway may give a 5xx after it did.
    if accounts::was_turned_away(&request, &fault) && fault.http_status < Some(500) && attempt.hosted.is_empty() {
        attempt.may_have_acted = false;
    }
    if attempt.may_have_acted {
        return Next::GiveUp(attempt, fault);
    }

    // A response can be missing for a moment after it completes, and under "pointer" nothing can rebuild it.
    let keeps_only_pointer = t.agent.is_ok_and(|agent| agent.settings().state == StateMode::Pointer);
    let may_be_early = fault.cause == Cause::Chain && keeps_only_pointer && attempt.retries_left == RETRIES;
    if (fault.cause == Cause::Transient || may_be_early)
        && let Some(delay) = backoff::delay(t, &fault, attempt.retries_left)
    {
        steps::discard_draft(t);
        attempt.retries_left -= 1;
        attempt.purpose = Purpose::Retry;
        return backoff::wait(t, attempt, delay);
    }
    Next::Repair(attempt, fault)
}

pub fn repair_or_give_up(t: &mut Transition, mut attempt: Attempt, fault: Fault) -> Result<Next, StorageError> {
    if repairs::make_next(t, &mut attempt, &fault)?.is_none() {
        return Ok(Next::GiveUp(attempt, fault));
    }
    steps::discard_draft(t);
    Ok(Next::Request(attempt))
}

pub fn give_up(t: &mut Transition, mut attempt: Attempt, fault: Fault) -> Result<Next, StorageError> {
    // A refusal of one conversation's content says nothing of the provider's health.
    if fault.cause == Cause::Transient || matches!(fault.code, Code::QuotaExceeded | Code::UpstreamAuth) {
        t.start(Effect::MarkDown(t.turn.work.route));
    }
    let another_provider_may_do =
        matches!(fault.cause, Cause::Transient | Cause::Provider | Cause::Chain | Cause::Item);
    if another_provider_may_do && steps::has_fallback(t) && !attempt.may_have_acted {
        steps::discard_draft(t);
        steps::keep_repairs_that_worked(t, &attempt);
        steps::fall_back(t);
        return steps::begin_attempt(t, Purpose::Fallback, attempt.delegated);
    }
    if !another_provider_may_do {
        // The content was refused in spite of the repairs, so none of them worked.
        attempt.is_trial_answered = false;
        t.turn.is_rejected = repairs::unaccepted_input(t, &attempt).is_some();
    }
    Ok(Next::End(Conclusion::Failed(fault.for_browser()), Unfinished::Step(attempt)))
}
