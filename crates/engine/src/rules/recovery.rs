//! Picks a turn up after a restart, when none of its requests and calls is under way any more.

use baton_protocol::admin::Purpose;
use baton_protocol::error::Code;
use baton_protocol::event::{Status, ToolStatus};
use baton_protocol::time::Duration;

use super::costs::{self, Closing};
use super::transition::{Conclusion, Next, Transition, Unfinished};
use super::{backoff, results, steps};
use crate::commit::{Ask, Question, Task};
use crate::input::RestartCause;
use crate::outcome::Outcome;
use crate::state::attempt::{Attempt, Request};
use crate::state::call::{Call, CallState};
use crate::state::turn::Phase;
use crate::trace::TraceEntry;

/// A step that is interrupted more often than this may itself be what causes the restarts.
const MOST_RESTARTS: u32 = 3;

pub fn recover(t: &mut Transition, phase: Phase, cause: RestartCause) -> Next {
    if cause == RestartCause::Unknown {
        t.turn.work.restarts += 1;
    }
    t.trace(TraceEntry::Restarted);
    if !matches!(phase, Phase::Calling(_)) {
        // Readers may have seen deltas that were never stored, so they start the step again even if it ends here.
        steps::start_over(t);
    }
    match phase {
        Phase::Preparing(attempt) => ask_again(t, attempt, Duration::ZERO),
        Phase::BackingOff { attempt, until } => ask_again(t, attempt, until.since(t.now)),
        Phase::Summarising(attempt, mut request) | Phase::Probing(attempt, mut request) => {
            costs::close(t, &mut request, Closing::Interrupted(Status::Failed));
            ask_again(t, attempt, Duration::ZERO)
        }
        Phase::Asking(attempt, request) => recover_request(t, attempt, request),
        Phase::Calling(calls) => recover_calls(t, calls),
        Phase::Waiting { .. } | Phase::Ended { .. } => Next::Rest(phase),
    }
}

fn may_go_on(t: &Transition) -> bool {
    t.turn.work.restarts <= MOST_RESTARTS
}

fn give_up(unfinished: Unfinished) -> Next {
    let error = Code::TurnCrashed.because("The answer was interrupted, and could not be continued.");
    Next::End(Conclusion::Failed(error), unfinished)
}

/// The request is built in a later commit, even if there is no delay. The count of restarts must be durable first,
/// or a request so large that it crashes the object would do so for ever.
fn ask_again(t: &mut Transition, mut attempt: Attempt, delay: Duration) -> Next {
    if let Err(error) = t.agent {
        return Next::End(Conclusion::Failed(error.clone()), Unfinished::Step(attempt));
    } else if !may_go_on(t) {
        return give_up(Unfinished::Step(attempt));
    }
    attempt.purpose = Purpose::Recovery;
    backoff::wait(t, attempt, delay)
}

fn recover_request(t: &mut Transition, attempt: Attempt, mut request: Request) -> Next {
    let can_rejoin = request.is_background && may_go_on(t) && t.agent.is_ok();
    if let Some(response_id) = request.response_id.clone().filter(|_| can_rejoin) {
        let question = Question::Rejoin(response_id);
        t.run(Task::Ask(Ask { route: t.turn.work.route, question, is_last_chance: true, doubtful_estimate: None }));
        return Next::Rest(Phase::Asking(attempt, request));
    }
    costs::close(t, &mut request, Closing::Interrupted(Status::Failed));
    if !attempt.may_have_acted {
        return ask_again(t, attempt, Duration::ZERO);
    }
    give_up(Unfinished::Step(attempt))
}

fn recover_calls(t: &mut Transition, calls: Vec<Call>) -> Next {
    let mut open = Vec::new();
    for call in calls {
        if call.state != CallState::Sent {
            open.push(call);
        } else if call.is_idempotent && may_go_on(t) && t.agent.is_ok() {
            open.push(Call { state: CallState::Ready, ..call });
        } else {
            let outcome = Outcome::unanswered(call.is_idempotent, ToolStatus::Cancelled, "the server restarted");
            results::give(t, call, outcome);
        }
    }
    if may_go_on(t) { Next::Judge(open) } else { give_up(Unfinished::Calls(open)) }
}
