//! Takes answers to waiting calls. An answer is a call's id and a decision. The arguments are never the client's.

use baton_protocol::error::{Code, Error, Result};
use baton_protocol::event::{Authority, Event, Need};
use baton_protocol::limits;
use baton_protocol::requests::{Answer, StaleAnswers};

use super::results;
use super::transition::{Next, Transition};
use crate::input::Answers;
use crate::outcome::Outcome;
use crate::state::call::{Call, CallState};
use crate::trace::{Decision, TraceEntry};

/// The answers are taken all together or not at all, so every one is checked before the turn changes.
pub fn check(Answers { request, by, stale, .. }: &Answers, calls: &[Call]) -> Result<()> {
    let is_long = |text: &Option<String>| text.as_ref().is_some_and(|text| text.len() > limits::REASON_BYTES);
    let is_awaited = |answer: &Answer| awaiting(answer, *by, calls).is_some();
    if *stale == StaleAnswers::Ignore && !request.answers.iter().any(is_awaited) {
        return Err(Code::CallNotWaiting.because("No call of this message is waiting for these answers."));
    } else if request.answers.is_empty() {
        return Err(Error::invalid("`answers` is empty."));
    } else if is_long(&request.reviewer) || (request.reviewer.is_some() && *by == Authority::User) {
        return Err(Error::invalid("`reviewer` is a short name, for the operator's route alone."));
    }

    for (index, answer) in request.answers.iter().enumerate() {
        let given = [answer.approved.is_some(), answer.output.is_some(), answer.error.is_some()];
        let is_repeat = || request.answers.iter().take(index).any(|earlier| earlier.call_id == answer.call_id);
        if *stale == StaleAnswers::Ignore && !is_awaited(answer) {
            continue;
        } else if is_long(&answer.reason) {
            return Err(Error::invalid(format!("answers[{index}]: `reason` is too long.")));
        } else if given.into_iter().filter(|is_given| *is_given).count() != 1 {
            let message = format!("answers[{index}]: give exactly one of `approved`, `output` and `error`.");
            return Err(Error::invalid(message));
        } else if !is_awaited(answer) || is_repeat() {
            let message = format!("answers[{index}]: that call is not waiting for this answer.");
            return Err(Code::CallNotWaiting.because(message));
        }
    }
    Ok(())
}

/// Finds the index of the call that is waiting for this kind of answer from this authority.
fn awaiting(answer: &Answer, by: Authority, calls: &[Call]) -> Option<usize> {
    let need = match (answer.approved, by) {
        (Some(_), Authority::User) => Need::Approval,
        (Some(_), Authority::Operator) => Need::Review,
        (None, Authority::User) => Need::Output,
        (None, Authority::Operator) => return None,
    };
    calls.iter().position(|call| call.id == answer.call_id && call.need() == Some(need))
}

pub fn receive(t: &mut Transition, mut calls: Vec<Call>, Answers { request, by, claims, .. }: Answers) -> Next {
    if let Some(claims) = claims {
        t.turn.work.speaker.claims = claims;
    }
    for answer in request.answers {
        let Some(index) = awaiting(&answer, by, &calls) else { continue };
        let call = calls.remove(index);
        let Some(approved) = answer.approved else {
            take_output(t, call, answer);
            continue;
        };
        let reviewer = request.reviewer.clone();
        let decision = Decision { by, reviewer, approved, reason: answer.reason.clone(), at: t.now };
        t.trace(TraceEntry::CallDecided(call.id.clone(), decision));
        t.emit(Event::ToolAnswered { call_id: call.id.clone(), approved, by });
        if approved {
            calls.insert(index, Call { state: CallState::Ready, approved_by: Some(by), ..call });
        } else {
            results::give(t, call, declined(by, answer.reason));
        }
    }
    Next::Judge(calls)
}

fn take_output(t: &mut Transition, call: Call, answer: Answer) {
    let outcome = match answer.output {
        Some(output) => Outcome::ok(output.plain()),
        None => Outcome::failed(format!("The tool failed: {}", answer.error.unwrap_or_default())),
    };
    let tool = t.agent.ok().and_then(|agent| agent.tool(&call.callee));
    results::give(t, call, outcome.cut_to(tool.map_or(0, |tool| tool.max_output_bytes)));
}

fn declined(by: Authority, reason: Option<String>) -> Outcome {
    let who = if by == Authority::User { "the user" } else { "the operator" };
    let reason = reason.filter(|reason| !reason.trim().is_empty()).map(|reason| format!(" Their reason: {reason}"));
    Outcome::denied(&format!("{who} declined it.{}", reason.unwrap_or_default()))
}
