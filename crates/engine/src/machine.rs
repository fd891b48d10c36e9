//! Says which rule applies to each input in each phase, and follows the rules until the turn must wait again.

use baton_protocol::error::{Code, Error};
use baton_protocol::event::{CancelReason, Event, Notice};
use baton_protocol::time::Instant;

use crate::agent::Agent;
use crate::commit::{Commit, Question, Refusal};
use crate::input::{Input, Progress, Start, Surroundings};
use crate::rules::transition::{Conclusion, Next, Transition, Unfinished};
use crate::rules::{
    answers, calls, compaction, delays, ending, faults, probes, recovery, relay, replies, requests, start, steps,
};
use crate::state::turn::{Phase, Turn};
use crate::transcript::StorageError;

impl Turn {
    /// Makes a new turn, and its first commit.
    pub fn start(start: Start, surroundings: Surroundings) -> Result<(Self, Commit), Refusal> {
        let agent = surroundings.agent.map_err(|error| Refusal::Input(error.clone()))?;
        let mut turn = start::new_turn(&start, agent, surroundings.now);
        let mut transition = Transition::new(&mut turn, surroundings);
        let next = start::open(&mut transition, start)?;
        let commit = run(transition, next)?;
        Ok((turn, commit))
    }

    /// Applies one input. Besides `start`, this is the only function that changes what is stored of a turn.
    pub fn handle(&mut self, input: Input, surroundings: Surroundings) -> Result<Commit, Refusal> {
        if let Input::Answered(given) = &input {
            answers::check(given, self.open_calls()).map_err(Refusal::Input)?;
        }
        // Each rule takes the phase's data by value, so a placeholder stands here until `run` sets the next phase.
        let phase = std::mem::replace(&mut self.phase, Phase::Calling(Vec::new()));
        let mut transition = Transition::new(self, surroundings);
        let next = apply(&mut transition, phase, input)?;
        run(transition, next)
    }

    /// Gives the question of the request that is under way, so that the driver need not keep megabytes while it waits.
    pub fn question_again(&self, surroundings: Surroundings) -> Option<Question> {
        let (Phase::Asking(attempt, _) | Phase::Summarising(attempt, _) | Phase::Probing(attempt, _)) = &self.phase
        else {
            return None;
        };
        requests::question_again(&Transition::new(&mut self.clone(), surroundings), attempt.clone())
    }

    /// Most progress is only deltas, which need no commit. The rest must go to `handle` as [`Input::Streamed`].
    pub fn must_commit(&self, progress: &Progress, now: Instant) -> bool {
        relay::must_commit(&self.phase, progress, now)
    }

    /// Turns deltas into events for the turn's readers. It changes only the draft, which is never stored.
    pub fn relay(&mut self, progress: Progress, now: Instant, agent: Option<&dyn Agent>) -> Vec<Event> {
        relay::without_commit(self, progress, now, agent)
    }
}

fn apply(t: &mut Transition, phase: Phase, input: Input) -> Result<Next, Refusal> {
    let has_run_out = t.now >= t.turn.work.deadline;
    Ok(match (phase, input) {
        (Phase::Preparing(mut attempt), Input::InstructionsFetched(Ok(text))) => {
            attempt.fetched_instructions = Some(text);
            Next::Request(attempt)
        }
        (Phase::Preparing(attempt), Input::Reserved(Ok(reservation))) => {
            t.turn.work.reservation = Some(reservation);
            Next::Request(attempt)
        }
        (Phase::Preparing(attempt), Input::InstructionsFetched(Err(error)) | Input::Reserved(Err(error))) => {
            Next::End(Conclusion::Failed(error), Unfinished::Step(attempt))
        }

        (Phase::Asking(attempt, request), Input::Streamed(progress)) => relay::commit(t, attempt, request, progress),
        (Phase::Asking(attempt, request), Input::Replied(reply, files)) => {
            replies::receive(t, attempt, request, *reply, files)?
        }
        (Phase::Asking(attempt, request), Input::Faulted(fault)) => faults::receive(t, attempt, request, fault)?,

        (Phase::Summarising(attempt, request), Input::Replied(reply, _)) => {
            compaction::receive(t, attempt, request, Ok(*reply))
        }
        (Phase::Summarising(attempt, request), Input::Faulted(fault)) => {
            compaction::receive(t, attempt, request, Err(fault))
        }

        (Phase::Probing(attempt, request), Input::Replied(reply, _)) => {
            probes::receive(t, attempt, request, Ok(*reply))?
        }
        (Phase::Probing(attempt, request), Input::Faulted(fault)) => probes::receive(t, attempt, request, Err(fault))?,

        (Phase::Calling(open), Input::CallsFinished(outcomes)) => calls::receive(t, open, outcomes),
        (Phase::Calling(open), Input::Answered(given)) => answers::receive(t, open, given),
        (Phase::Waiting { calls, time_left }, Input::Answered(given)) => {
            t.turn.work.deadline = t.now + time_left;
            answers::receive(t, calls, given)
        }

        (Phase::Waiting { calls, .. }, Input::Wake) if calls::have_expired(&calls, t.now) => {
            Next::End(Conclusion::Cancelled(CancelReason::Expired), Unfinished::Calls(calls))
        }
        (phase @ (Phase::Waiting { .. } | Phase::Ended { .. }), Input::Wake | Input::Restarted(_)) => Next::Rest(phase),
        (phase, Input::Wake) if has_run_out => {
            let error = Code::TurnTimeout.because("The answer took too long, and was stopped.");
            ending::interrupt(t, phase, Conclusion::Failed(error))
        }
        (Phase::BackingOff { attempt, until }, Input::Wake) if t.now >= until => Next::Request(attempt),
        (phase @ Phase::Calling(_), Input::Wake) => Next::Rest(phase),
        (phase, Input::Wake) => {
            if t.turn.slow_at().is_some_and(|at| at <= t.now) {
                delays::tell(t, Notice::ProviderSlow);
            }
            Next::Rest(phase)
        }
        (phase, Input::Cancel(reason)) => ending::interrupt(t, phase, Conclusion::Cancelled(reason)),
        (phase, Input::Restarted(cause)) => recovery::recover(t, phase, cause),

        (phase, _) => {
            t.turn.phase = phase;
            return Err(Refusal::Input(Error::unavailable("a result arrived that the turn was not waiting for")));
        }
    })
}

fn run(mut transition: Transition, mut next: Next) -> Result<Commit, Refusal> {
    loop {
        next = match next {
            Next::Rest(phase) => return Ok(transition.finish(phase)),
            other => follow(&mut transition, other)?,
        };
    }
}

fn follow(t: &mut Transition, next: Next) -> Result<Next, StorageError> {
    match next {
        Next::Step { delegated } => steps::begin(t, delegated),
        Next::Request(attempt) => requests::send(t, attempt),
        Next::Repair(attempt, fault) => faults::repair_or_give_up(t, attempt, fault),
        Next::GiveUp(attempt, fault) => faults::give_up(t, attempt, fault),
        Next::Judge(open) => calls::judge_all(t, open),
        Next::End(conclusion, unfinished) => Ok(ending::end(t, conclusion, unfinished)),
        Next::Rest(_) => Ok(next),
    }
}
