//! A step is one reply from a model. This begins a step, chooses its model, and closes it.

use baton_protocol::admin::Purpose;
use baton_protocol::event::{Event, Notice, Status};
use baton_protocol::usage::Usage;

use super::compaction::{self, Keep};
use super::transition::{Conclusion, Next, Transition, Unfinished};
use crate::agent::Health;
use crate::commit::Effect;
use crate::state::attempt::Attempt;
use crate::state::call::Call;
use crate::state::draft::Draft;
use crate::state::turn::WayBack;
use crate::transcript::StorageError;

pub fn begin(t: &mut Transition, delegated: Vec<Call>) -> Result<Next, StorageError> {
    t.turn.work.step += 1;
    t.turn.work.step_started_at = t.now;
    t.turn.work.step_usage = Usage::default();
    t.turn.work.last_answer = String::new();
    t.turn.work.delays_told.clear();
    t.turn.work.way_back = WayBack::None;
    t.turn.draft = Draft::default();
    t.emit(Event::StepStarted { step: t.turn.work.step });
    begin_attempt(t, Purpose::Step, delegated)
}

/// Begins an attempt on the turn's route, or on the first later one that is not known to be down.
pub fn begin_attempt(t: &mut Transition, purpose: Purpose, delegated: Vec<Call>) -> Result<Next, StorageError> {
    let mut attempt = Attempt::new(purpose, t.turn.context.clone(), delegated);
    let agent = match t.agent {
        Ok(agent) => agent,
        Err(error) => return Ok(Next::End(Conclusion::Failed(error.clone()), Unfinished::Step(attempt))),
    };
    t.turn.agent = agent.name().to_owned();

    // The last route is always tried in full, since there is nothing to fall back to.
    while has_fallback(t) {
        match agent.route(t.turn.work.route).map(|route| route.health) {
            Some(Health::Down) => {
                fall_back(t);
                attempt.purpose = Purpose::Fallback;
            }
            Some(Health::Untested) => {
                // Other turns go on skipping the model while this one tries it, once.
                t.start(Effect::MarkDown(t.turn.work.route));
                attempt.retries_left = 0;
                break;
            }
            Some(Health::Up) | None => break,
        }
    }

    let is_first_attempt = t.turn.work.step == 1 && attempt.purpose == Purpose::Step;
    if is_first_attempt && attempt.trial.tokens > agent.settings().compact_at {
        attempt.summary = compaction::plan(t, &attempt, Keep::RecentTurns, None)?;
    }
    Ok(Next::Request(attempt))
}

pub fn has_fallback(t: &Transition) -> bool {
    t.turn.work.way_back != WayBack::Taken && t.agent.is_ok_and(|agent| agent.route(t.turn.work.route + 1).is_some())
}

pub fn fall_back(t: &mut Transition) {
    t.turn.work.route += 1;
    t.emit(Notice::ProviderFallback);
}

/// Has readers drop what the step has streamed, if it has streamed anything.
pub fn discard_draft(t: &mut Transition) {
    if t.turn.draft.was_shown {
        start_over(t);
    }
}

pub fn start_over(t: &mut Transition) {
    let step = t.turn.work.step;
    t.turn.draft = Draft::default();
    t.emit(Event::StepDiscarded { step });
    t.emit(Event::StepStarted { step });
}

pub fn finish(t: &mut Transition, status: Status) {
    t.emit(Event::StepFinished { step: t.turn.work.step, status, usage: t.turn.work.step_usage });
    t.turn.work.reply_bytes += t.turn.draft.streamed_bytes;
    t.turn.work.last_answer = std::mem::take(&mut t.turn.draft).into_answer();
    t.turn.work.restarts = 0;
}

/// Tells the user of the attempt's repairs, now that a provider has begun to answer a request that has them.
pub fn note_answered(t: &mut Transition, attempt: &mut Attempt) {
    attempt.is_trial_answered = true;
    attempt.untold.dedup();
    attempt.untold.drain(..).for_each(|notice| t.emit(notice));
}

/// Saves what it can from an attempt that ends with no complete reply, so that the next turn need not repeat it.
/// An omission is kept only on the evidence that a provider answered with it. A summary needs no evidence.
pub fn keep_repairs_that_worked(t: &mut Transition, attempt: &Attempt) {
    if attempt.is_trial_answered {
        t.turn.context = attempt.trial.clone();
    } else if let Some(checkpoint) = attempt.trial.checkpoint.clone()
        && attempt.trial.checkpoint != t.turn.context.checkpoint
    {
        t.turn.context.summarise(checkpoint, attempt.trial.tokens);
        let concerns_summary = |notice: &&Notice| matches!(notice, Notice::ContextCompacted | Notice::ContextRepaired);
        attempt.untold.iter().filter(concerns_summary).for_each(|notice| t.emit(*notice));
    }
}
