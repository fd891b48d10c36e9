//! Decides what follows a request that failed: a retry, a repair, a probe, another model, or the end of the turn.

use baton_protocol::admin::Purpose;
use baton_protocol::error::Code;
use baton_protocol::event::{CutReason, Notice};
use baton_protocol::time::{Duration, SECOND};
use baton_provider::fault::{Cause, Fault};
use baton_provider::item::Item;

use super::costs::{self, Closing};
use super::transition::{Conclusion, Next, Transition, Unfinished};
use super::{backoff, delays, items, probes, repairs, steps};
use crate::agent::StateMode;
use crate::commit::Effect;
use crate::state::attempt::{Attempt, RETRIES, Request, Scope};
use crate::state::context::{Omit, Position};
use crate::state::turn::WayBack;
use crate::transcript::StorageError;

/// Azure has been seen to find a response only 33 seconds after it completed.
const POINTER_IS_YOUNG_FOR: Duration = Duration::from_secs(45);

pub fn receive(
    t: &mut Transition,
    mut attempt: Attempt,
    mut request: Request,
    fault: Fault,
) -> Result<Next, StorageError> {
    costs::close(t, &mut request, Closing::Fault(&fault));
    // A 4xx shows that the provider did not act on the approvals. A gateway may give a 5xx after it did.
    if costs::was_turned_away(&request, &fault) && fault.http_status < Some(500) && attempt.hosted.is_empty() {
        attempt.may_have_acted = false;
    }
    let fault = attempt.see_through(fault, attempt.retries_left);
    retry_or_repair(t, attempt, fault)
}

pub fn retry_or_repair(t: &mut Transition, mut attempt: Attempt, fault: Fault) -> Result<Next, StorageError> {
    if attempt.may_have_acted {
        return Ok(Next::GiveUp(attempt, fault));
    }
    let delay = match fault.cause {
        Cause::Transient => backoff::delay(t, &fault, attempt.retries_left),
        Cause::Chain => wait_for_pointer(t, &attempt)?,
        _ => None,
    };
    let Some(delay) = delay else { return Ok(Next::Repair(attempt, fault)) };
    steps::discard_draft(t);
    // The first wait for a pointer is usual, and too short to notice.
    if fault.cause == Cause::Transient || attempt.retries_left < RETRIES {
        delays::tell(t, Notice::ProviderRetry);
    }
    attempt.retries_left = attempt.retries_left.saturating_sub(1);
    attempt.purpose = Purpose::Retry;
    Ok(backoff::wait(t, attempt, delay))
}

/// A response can be missing for a while after it completes. Under "pointer" that is worth a retry, and once the
/// transcript is erased it is worth waiting for, since nothing else can save the conversation.
fn wait_for_pointer(t: &Transition, attempt: &Attempt) -> Result<Option<Duration>, StorageError> {
    let Some(pointer) = attempt.trial.pointer.as_ref().filter(|_| keeps_only_pointer(t)) else { return Ok(None) };
    if attempt.retries_left == RETRIES {
        return Ok(Some(SECOND / 2));
    }
    let age = t.now.since(pointer.made_at);
    let must_wait = age < POINTER_IS_YOUNG_FOR && items::is_any_erased(t, attempt)?;
    Ok(must_wait.then_some((age / 2).clamp(SECOND / 2, 4 * SECOND)))
}

pub fn repair_or_give_up(t: &mut Transition, mut attempt: Attempt, fault: Fault) -> Result<Next, StorageError> {
    if repairs::make_next(t, &mut attempt, &fault)?.is_some() {
        steps::discard_draft(t);
        return Ok(Next::Request(attempt));
    }
    match fault.cause {
        // The error may only have seemed to be about an attachment.
        Cause::Attachment if fault.code != Code::InputRejected || !input_has_attachment(t, &attempt)? => {
            Ok(Next::Repair(attempt, Fault { cause: Cause::Unexplained, code: Code::UpstreamRejected, ..fault }))
        }
        // There is no earlier reply that could be the Item.
        Cause::Item if attempt.trial.accepted == Position::default() => Ok(Next::GiveUp(attempt, fault)),
        // Another model may take the conversation whole, which is better than any repair that is left.
        Cause::Unexplained | Cause::Item if steps::has_fallback(t) => Ok(Next::GiveUp(attempt, fault)),
        cause if cause.is_vague() && attempt.refused_scope.is_none() => probes::begin(t, attempt, fault),
        Cause::Transient | Cause::Provider if may_be_disguised_refusal(t, &attempt, &fault)? => {
            attempt.disguise = Some(fault.clone());
            let refusal = attempt.see_through(fault, 0);
            probes::begin(t, attempt, refusal)
        }
        _ => Ok(Next::GiveUp(attempt, fault)),
    }
}

/// A server that hangs or drops the connection is not probed, since each probe could take minutes.
/// Nor is one that has already refused in plain words, since a new search would skip the repairs that were under way.
fn may_be_disguised_refusal(t: &Transition, attempt: &Attempt, fault: &Fault) -> Result<bool, StorageError> {
    if attempt.disguise.is_some() || attempt.refused_scope.is_some() {
        return Ok(false);
    }
    let has_answered = !matches!(fault.code, Code::UpstreamTimeout | Code::UpstreamDisconnected);
    Ok(has_answered && fault.may_hide_refusal() && repairs::second_of_two_failures(t)?.is_some())
}

fn input_has_attachment(t: &Transition, attempt: &Attempt) -> Result<bool, StorageError> {
    let Some(input) = repairs::unaccepted_input(t, attempt) else { return Ok(false) };
    Ok(t.segment(input)?.iter().flatten().any(Item::has_attachment))
}

pub fn give_up(t: &mut Transition, attempt: Attempt, fault: Fault) -> Result<Next, StorageError> {
    if fault.is_outage() {
        t.start(Effect::MarkDown(t.turn.work.route));
    }
    let is_of_provider = matches!(fault.cause, Cause::Transient | Cause::Provider | Cause::Chain);
    let is_vague = matches!(fault.cause, Cause::Item | Cause::Unexplained);
    match t.turn.work.way_back {
        _ if attempt.may_have_acted => {}
        way_back if (is_of_provider || is_vague) && steps::has_fallback(t) => {
            if is_vague && way_back == WayBack::None {
                t.turn.work.way_back = WayBack::ToRoute(t.turn.work.route);
            }
            steps::discard_draft(t);
            steps::keep_repairs_that_worked(t, &attempt);
            steps::fall_back(t);
            return steps::begin_attempt(t, Purpose::Fallback, attempt.delegated);
        }
        WayBack::ToRoute(route) if is_of_provider => {
            steps::discard_draft(t);
            t.turn.work.route = route;
            t.turn.work.way_back = WayBack::Taken;
            return steps::begin_attempt(t, Purpose::Repair, attempt.delegated);
        }
        _ => {}
    }
    if !is_of_provider {
        return Ok(fail_on_content(t, attempt, fault));
    }
    t.turn.is_beyond_suspicion = !fault.may_hide_refusal();
    Ok(Next::End(Conclusion::Failed(fault.for_browser()), Unfinished::Step(attempt)))
}

fn fail_on_content(t: &mut Transition, mut attempt: Attempt, mut fault: Fault) -> Next {
    // The content was refused in spite of the repairs, so none of them worked.
    attempt.is_trial_answered = false;
    let input = repairs::unaccepted_input(t, &attempt);
    let is_newest_to_blame = match attempt.refused_scope {
        // An outage that comes and goes could look the same, so such a fault never costs the user a message.
        _ if attempt.disguise.is_some() => false,
        Some(scope) if fault.cause != Cause::Overflow => scope == Scope::ThisTurn,
        _ => !matches!(fault.cause, Cause::Item | Cause::Unexplained),
    };
    if fault.is_silent_filter() {
        if is_newest_to_blame {
            t.turn.context.omit(Omit::Content, input.unwrap_or(t.turn.context.accepted)..t.turn.end());
            t.emit(Notice::ContextRepaired);
        }
        return Next::End(Conclusion::Incomplete(CutReason::ContentFilter), Unfinished::Step(attempt));
    }
    t.turn.is_rejected = is_newest_to_blame && input.is_some();
    if t.turn.is_rejected && fault.code == Code::UpstreamRejected {
        fault.code = Code::InputRejected;
    }
    let is_of_past = matches!(attempt.refused_scope, Some(Scope::RecentTurns | Scope::Everything));
    let error = if is_of_past && keeps_only_pointer(t) && attempt.disguise.is_none() {
        Code::ContextLost.because("The provider refuses something earlier in this conversation. Start a new one.")
    } else {
        fault.for_browser()
    };
    Next::End(Conclusion::Failed(error), Unfinished::Step(attempt))
}

fn keeps_only_pointer(t: &Transition) -> bool {
    t.agent.is_ok_and(|agent| agent.settings().state == StateMode::Pointer)
}
