//! The one way in which a turn ends, whatever ends it. It leaves a transcript that the next turn can follow.

use std::fmt::Write;

use baton_protocol::error::{Code, Error};
use baton_protocol::event::{CancelReason, CutReason, Event, Need, Runs, ToolStatus};
use baton_protocol::ids::CallId;
use baton_protocol::raw::RawJson;
use baton_provider::item::Item;

use super::costs::{self, Closing};
use super::replies::NOT_IN_FORM;
use super::transition::{Conclusion, Next, Transition, Unfinished};
use super::{relay, results, steps};
use crate::outcome::Outcome;
use crate::state::attempt::Attempt;
use crate::state::call::{Call, CallState};
use crate::state::draft::StreamedCall;
use crate::state::turn::{Ending, Phase, RetryPoint};
use crate::trace::TraceEntry;

/// Ends the turn from outside, in whichever phase it is.
pub fn interrupt(t: &mut Transition, phase: Phase, conclusion: Conclusion) -> Next {
    let unfinished = match phase {
        Phase::Ended { .. } => return Next::Rest(phase),
        Phase::Calling(calls) | Phase::Waiting { calls, .. } => Unfinished::Calls(calls),
        Phase::Preparing(attempt) | Phase::BackingOff { attempt, .. } => Unfinished::Step(attempt),
        Phase::Asking(attempt, mut request)
        | Phase::Summarising(attempt, mut request)
        | Phase::Probing(attempt, mut request) => {
            costs::close(t, &mut request, Closing::Interrupted(ending_of(&conclusion).status()));
            Unfinished::Step(attempt)
        }
    };
    Next::End(conclusion, unfinished)
}

pub fn end(t: &mut Transition, conclusion: Conclusion, unfinished: Unfinished) -> Next {
    let ending = ending_of(&conclusion);
    match unfinished {
        Unfinished::Calls(calls) => {
            calls.into_iter().for_each(|call| abandon_call(t, call, why(&ending)));
            note_retry_point(t, &ending, t.turn.work.step + 1);
        }
        Unfinished::Step(attempt) => {
            if attempt.delegated.is_empty() && !attempt.may_have_acted {
                note_retry_point(t, &ending, t.turn.work.step);
            }
            abandon_step(t, attempt, &ending);
        }
    }

    let (output_json, error) = match conclusion {
        Conclusion::Completed { output_json } => (output_json.as_ref().map(RawJson::of), None),
        Conclusion::Failed(error) => (None, Some(error)),
        Conclusion::Refused | Conclusion::Incomplete(_) | Conclusion::Cancelled(_) => (None, None),
    };
    let cause = error.as_ref().and_then(|error| error.cause.clone());
    t.trace(TraceEntry::TurnEnded { steps: t.turn.work.step, message: error.as_ref().map(message_for_trace), cause });
    let work = std::mem::take(&mut t.turn.work);
    t.emit(Event::TurnEnded {
        turn_id: t.turn.id.clone(),
        status: ending.status(),
        reason: ending.reason(),
        error: error.map(|error| error.detail(&t.turn.request_id)),
        output_text: work.last_answer,
        output_json,
        usage: t.turn.usage,
    });
    Next::Rest(Phase::Ended { ending, at: t.now })
}

fn ending_of(conclusion: &Conclusion) -> Ending {
    match conclusion {
        Conclusion::Completed { .. } => Ending::Completed,
        Conclusion::Refused => Ending::Refused,
        Conclusion::Incomplete(reason) => Ending::Incomplete(reason.clone()),
        Conclusion::Cancelled(reason) => Ending::Cancelled(*reason),
        Conclusion::Failed(error) => Ending::Failed(error.code),
    }
}

/// Explains to the model why a call has no result.
fn why(ending: &Ending) -> &'static str {
    match ending {
        Ending::Cancelled(CancelReason::User) => "the user stopped the turn",
        Ending::Cancelled(CancelReason::Superseded) => "the user sent a new message instead",
        Ending::Cancelled(CancelReason::Expired) => "nobody answered in time",
        Ending::Incomplete(CutReason::MaxSteps) => "the turn reached its limit of steps",
        _ => "the turn was interrupted",
    }
}

/// The trace outlives erased text, and the complaint about an invalid answer quotes that answer.
fn message_for_trace(error: &Error) -> String {
    if error.code == Code::OutputInvalid { NOT_IN_FORM.to_owned() } else { error.message.clone() }
}

/// If the turn failed after tool results, a retry can take up its transcript as it is now, at `step`.
fn note_retry_point(t: &mut Transition, ending: &Ending, step: u32) {
    use Code::*;
    // After one of these the transcript itself is at fault, so a retry must begin afresh.
    let is_of_content =
        |code| matches!(code, InputRejected | PolicyViolation | ContextOverflow | ContextLost | OutputInvalid);
    if step > 1 && matches!(ending, Ending::Failed(code) if !is_of_content(*code)) {
        t.turn.retry_point = t.turn.work.message.clone().map(|message| RetryPoint { message, at: t.turn.end(), step });
    }
}

fn abandon_call(t: &mut Transition, call: Call, why: &str) {
    let outcome = match call.state {
        // The browser runs its tool as soon as it is asked for the output.
        CallState::Sent | CallState::Awaiting { need: Need::Output, .. } => {
            Outcome::unanswered(call.is_idempotent, ToolStatus::Cancelled, why)
        }
        CallState::Ready | CallState::Awaiting { .. } | CallState::Delegated => {
            Outcome::without_effect(ToolStatus::Cancelled, format!("The call did not run: {why}."))
        }
    };
    results::give(t, call, outcome);
}

/// A response that did not complete contributes no calls and no reasoning. Its text stays, because the user saw it.
fn abandon_step(t: &mut Transition, mut attempt: Attempt, ending: &Ending) {
    // What the provider refused from the start leaves the context as it was, even if a summary was made for it.
    let was_refused =
        t.turn.is_rejected || (*ending == Ending::Incomplete(CutReason::ContentFilter) && !t.turn.draft.was_shown);
    if !was_refused {
        steps::keep_repairs_that_worked(t, &attempt);
    }
    if attempt.may_have_acted {
        show_hosted_calls_again(t, &attempt);
    }
    results::record_hosted_side_effects(t, &attempt);
    let hosted_status = if attempt.may_have_acted { ToolStatus::Unknown } else { ToolStatus::Cancelled };
    results::close_streamed_calls(t, &attempt.delegated, hosted_status);

    let mut said = t.turn.draft.said.clone();
    let is_delegated = |id: &CallId| attempt.delegated.iter().any(|call| call.id == *id);
    for call in attempt.hosted.iter().filter(|call| attempt.may_have_acted && !is_delegated(&call.id)) {
        let name = call.callee.name();
        write!(said, "\n[I began a call to {name}, and was interrupted. It may have taken effect.]").ok();
    }
    for call in std::mem::take(&mut attempt.delegated) {
        let has_shown_result = t.turn.draft.calls.iter().any(|shown| shown.id == call.id && shown.has_result);
        if has_shown_result {
            let text = format!("It was approved and has already run, but its result was lost: {}.", why(ending));
            results::tell_model(t, &call, text);
        } else {
            let state = if attempt.may_have_acted { CallState::Sent } else { call.state };
            abandon_call(t, Call { state, ..call }, why(ending));
        }
    }
    if !said.trim().is_empty() {
        t.append(vec![Item::Assistant(said)]);
    }
    steps::finish(t, ending.status());
}

/// A restart discards the step, but the user must still see that the provider ran these calls.
fn show_hosted_calls_again(t: &mut Transition, attempt: &Attempt) {
    for (slot, call) in attempt.hosted.iter().enumerate() {
        if t.turn.draft.calls.iter().any(|shown| shown.id == call.id) {
            continue;
        } else if !relay::is_delegated(attempt, &call.id) {
            t.emit(relay::started(call.id.clone(), &call.callee, t.agent.ok()));
        }
        t.turn.draft.calls.push(StreamedCall { slot, id: call.id.clone(), runs: Runs::Provider, has_result: false });
        if let Some(status) = call.status {
            results::show(t, call.id.clone(), status, None);
        }
    }
}
