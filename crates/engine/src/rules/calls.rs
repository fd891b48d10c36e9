//! Decides what becomes of a reply's calls. Those that may run do so together.

use baton_protocol::event::{Event, Need, Runs, ToolStatus, WaitingCall};
use baton_protocol::ids::CallId;
use baton_protocol::policy::Policy;
use baton_protocol::time::Instant;
use serde_json::Value;

use super::results;
use super::side_effects::{self, RecordedResult};
use super::transition::{Conclusion, Next, Transition, Unfinished};
use crate::agent::Agent;
use crate::commit::{Job, Task};
use crate::outcome::{Outcome, arguments_text, shown_arguments};
use crate::state::call::{Call, CallState};
use crate::state::turn::Phase;
use crate::trace::TraceEntry;
use crate::transcript::StorageError;

enum Verdict {
    Run(Value),
    Await(Need),
    Delegate,
    Refuse(Outcome),
    AlreadyRan(RecordedResult),
}

pub fn receive(t: &mut Transition, mut open: Vec<Call>, outcomes: Vec<(CallId, Outcome)>) -> Next {
    for (id, outcome) in outcomes {
        if let Some(index) = open.iter().position(|call| call.id == id && call.state == CallState::Sent) {
            results::give(t, open.remove(index), outcome);
        }
    }
    Next::Judge(open)
}

/// Every call that has not been sent is judged again each time, so an approval does not outlast a change of policy.
pub fn judge_all(t: &mut Transition, calls: Vec<Call>) -> Result<Next, StorageError> {
    let agent = match t.agent {
        Ok(agent) => agent,
        Err(error) => return Ok(Next::End(Conclusion::Failed(error.clone()), Unfinished::Calls(calls))),
    };
    let mut open = Vec::new();
    let mut jobs = Vec::new();
    for mut call in calls {
        if call.state == CallState::Sent {
            open.push(call);
            continue;
        }
        call.is_idempotent = agent.tool(&call.callee).is_some_and(|tool| tool.is_idempotent);
        // The browser runs its tool as soon as it is asked for the output, so it is too late to say that it did not.
        let is_with_browser = call.need() == Some(Need::Output) && call.deadline().is_some();
        match judge(t, agent, &call)? {
            verdict if is_with_browser && !matches!(verdict, Verdict::Await(Need::Output)) => {
                let outcome = Outcome::unanswered(call.is_idempotent, ToolStatus::Denied, "the tool's rules changed");
                results::give(t, call, outcome);
            }
            Verdict::Refuse(outcome) => results::give(t, call, outcome),
            Verdict::AlreadyRan(result) => results::give_recorded(t, call, result),
            Verdict::Await(need) => open.push(make_await(t, call, need)?),
            Verdict::Delegate => {
                t.trace(TraceEntry::CallStarted(call.id.clone()));
                open.push(Call { state: CallState::Delegated, ..call });
            }
            Verdict::Run(arguments) => {
                t.trace(TraceEntry::CallStarted(call.id.clone()));
                jobs.push(Job { call_id: call.id.clone(), callee: call.callee.clone(), arguments });
                open.push(Call { state: CallState::Sent, ..call });
            }
        }
    }
    if !jobs.is_empty() {
        t.run(Task::RunCalls(jobs));
    }

    Ok(if open.iter().any(|call| call.state == CallState::Sent) {
        Next::Rest(Phase::Calling(open))
    } else if open.iter().any(|call| call.need().is_some()) {
        Next::Rest(wait(t, agent, open))
    } else {
        Next::Step { delegated: open }
    })
}

fn judge(t: &Transition, agent: &dyn Agent, call: &Call) -> Result<Verdict, StorageError> {
    let Some(tool) = agent.tool(&call.callee) else {
        let offered = agent.offered_tools().join(", ");
        let text = format!("There is no tool called {}. The tools are: [{offered}].", call.callee.name());
        return Ok(Verdict::Refuse(Outcome::without_effect(ToolStatus::Error, text)));
    };
    if tool.policy == Policy::Deny {
        return Ok(Verdict::Refuse(Outcome::denied("this tool is not allowed in this conversation.")));
    }
    let arguments = match agent.read_arguments(&call.callee, arguments_text(&call.arguments), &t.turn.work.speaker) {
        Ok(arguments) => arguments,
        Err(refusal) => return Ok(Verdict::Refuse(refusal)),
    };
    if !tool.is_idempotent
        && let Some(result) = side_effects::recorded_result(t, call)?
    {
        return Ok(Verdict::AlreadyRan(result));
    }
    Ok(match (tool.policy.missing_approval(call.approved_by), tool.runs) {
        (Some(need), _) => Verdict::Await(need),
        (None, Runs::Client) => Verdict::Await(Need::Output),
        (None, Runs::Provider) => Verdict::Delegate,
        (None, Runs::Server) => Verdict::Run(arguments),
    })
}

fn make_await(t: &Transition, mut call: Call, need: Need) -> Result<Call, StorageError> {
    if call.need() != Some(need) {
        let asks_a_person = need != Need::Output && !call.is_idempotent;
        call.ran_before = if asks_a_person { side_effects::earlier_run(t, &call)? } else { None };
        call.state = CallState::Awaiting { need, deadline: None };
    }
    Ok(call)
}

fn wait(t: &mut Transition, agent: &dyn Agent, mut calls: Vec<Call>) -> Phase {
    // Answering one call gives the others no more time.
    let expires_at = calls.iter().filter_map(Call::deadline).min().unwrap_or(t.now + agent.settings().wait_limit);
    let mut waiting = Vec::new();
    for call in &mut calls {
        let CallState::Awaiting { need, deadline } = &mut call.state else { continue };
        deadline.get_or_insert(expires_at);
        waiting.push(WaitingCall {
            call_id: call.id.clone(),
            name: call.callee.name().to_owned(),
            arguments: shown_arguments(&call.arguments),
            needs: *need,
            ran_before: call.ran_before,
        });
    }
    t.emit(Event::TurnWaiting { turn_id: t.turn.id.clone(), expires_at, calls: waiting });
    Phase::Waiting { calls, time_left: t.turn.work.deadline.since(t.now) }
}

pub fn have_expired(calls: &[Call], now: Instant) -> bool {
    calls.iter().filter_map(Call::deadline).any(|deadline| now >= deadline)
}
