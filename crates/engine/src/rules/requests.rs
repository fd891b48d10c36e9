//! Sends an attempt's next request, once it has its instructions and its reservation.

use baton_protocol::admin::Purpose;
use baton_protocol::digest::digest;
use baton_protocol::error::{Code, Error};
use baton_protocol::event::Notice;
use baton_protocol::limits;
use baton_protocol::usage::{Tokens, Usage};
use baton_provider::fault::{Cause, Fault};
use baton_provider::item::Item;
use baton_provider::prompt::InstructionsAs;

use super::items::Gathered;
use super::transition::{Conclusion, Next, Transition, Unfinished};
use super::{compaction, items, probes, steps};
use crate::agent::{Agent, Route, StateMode};
use crate::commit::{Ask, Question, Task};
use crate::state::attempt::{Attempt, Request};
use crate::state::draft::Draft;
use crate::state::turn::Phase;
use crate::trace::{Heard, RequestRecord, TraceEntry};
use crate::transcript::StorageError;

/// A plan is a request that is ready, but has not been paid for.
struct Plan {
    question: Question,
    input_tokens: Tokens,
    has_new_attachment: bool,
    chain_key: Option<String>,
}

enum Planned {
    Ready(Plan),
    /// No model could take the request, so it is shortened without one being asked.
    TooLarge,
    /// The request would need Items that have been erased.
    Erased,
}

pub fn send(t: &mut Transition, mut attempt: Attempt) -> Result<Next, StorageError> {
    let agent = match t.agent {
        Ok(agent) => agent,
        Err(error) => return Ok(fail(attempt, error.clone())),
    };
    // A deploy may have removed the fallback that the turn was using.
    if agent.route(t.turn.work.route).is_none() {
        t.turn.work.route = 0;
    }
    let Some(route) = agent.route(t.turn.work.route) else {
        return Ok(fail(attempt, Error::unavailable("the agent has no model")));
    };
    let fetched = attempt.fetched_instructions.as_deref();
    let Some(instructions) = agent.instructions(fetched, &t.turn.work.speaker, t.turn.started_at) else {
        t.run(Task::FetchInstructions);
        return Ok(Next::Rest(Phase::Preparing(attempt)));
    };

    let plan = match plan(t, &mut attempt, agent, &route, instructions)? {
        Planned::Ready(plan) => plan,
        Planned::TooLarge => {
            let problem = format!("the request would hold more than {} bytes of text", limits::PROMPT_BYTES);
            return Ok(Next::Repair(attempt, Fault::new(Cause::Overflow, Code::ContextOverflow, problem)));
        }
        Planned::Erased => {
            let error = Code::ContextLost.because("The provider no longer has this conversation. Start a new one.");
            return Ok(fail(attempt, error));
        }
    };
    if let Some(output) = agent.settings().reserved_output {
        let needed = plan.input_tokens + output;
        if t.turn.usage.total_tokens + needed <= t.usage_ceiling {
            t.turn.work.reservation = Some(needed);
        } else if t.turn.work.reservation.is_none_or(|reserved| reserved < needed) {
            t.turn.work.reservation = None;
            t.run(Task::Reserve(plan.input_tokens));
            return Ok(Next::Rest(Phase::Preparing(attempt)));
        }
    }
    Ok(Next::Rest(dispatch(t, attempt, agent, &route, plan)))
}

fn fail(attempt: Attempt, error: Error) -> Next {
    Next::End(Conclusion::Failed(error), Unfinished::Step(attempt))
}

/// Gives the question of the request that the attempt has under way.
pub fn question_again(t: &Transition, mut attempt: Attempt) -> Option<Question> {
    let agent = t.agent.ok()?;
    let fetched = attempt.fetched_instructions.as_deref();
    let instructions = agent.instructions(fetched, &t.turn.work.speaker, t.turn.started_at)?;
    match plan(t, &mut attempt, agent, &agent.route(t.turn.work.route)?, instructions).ok()? {
        Planned::Ready(plan) => Some(plan.question),
        Planned::TooLarge | Planned::Erased => None,
    }
}

fn plan(
    t: &Transition,
    attempt: &mut Attempt,
    agent: &dyn Agent,
    route: &Route,
    instructions: String,
) -> Result<Planned, StorageError> {
    let aside = match compaction::next_question(t, attempt)? {
        None => probes::question(t, attempt, &instructions)?,
        summary => summary,
    };
    let Some((question, input_tokens)) = aside else { return plan_step(t, attempt, agent, route, instructions) };
    let has_new_attachment =
        matches!(&question, Question::Probe { items, .. } if items.iter().any(Item::has_attachment));
    Ok(Planned::Ready(Plan { question, input_tokens, has_new_attachment, chain_key: None }))
}

fn plan_step(
    t: &Transition,
    attempt: &mut Attempt,
    agent: &dyn Agent,
    route: &Route,
    instructions: String,
) -> Result<Planned, StorageError> {
    let settings = agent.settings();
    let store = route.can_chain && settings.state != StateMode::Replay;
    let chain_key = store.then(|| match settings.instructions_as {
        InstructionsAs::Field => route.account.0.clone(),
        // Instructions that are sent as an Item become part of the chain, so new ones need a new chain.
        InstructionsAs::Developer => digest(&[&route.account.0, &instructions]),
    });
    let unusable = attempt.trial.pointer.take_if(|pointer| Some(&pointer.chain_key) != chain_key.as_ref());
    if unusable.is_some() && attempt.purpose != Purpose::Fallback {
        attempt.untold.push(Notice::ContextRebuilt);
    }

    let context = &attempt.trial;
    let placed = match items::unsent(t, attempt, route.account)? {
        Gathered::All(placed) => placed,
        Gathered::TooLarge => return Ok(Planned::TooLarge),
        Gathered::Erased => return Ok(Planned::Erased),
    };
    let is_uncounted = |at| at >= context.accepted || context.tokens == Tokens::ZERO;
    let uncounted_bytes = placed.iter().filter(|(at, _)| is_uncounted(*at)).map(|(_, item)| item.weight()).sum();
    let input_tokens = context.tokens.max(Tokens::in_bytes(instructions.len())) + Tokens::in_bytes(uncounted_bytes);
    let has_new_attachment = placed.iter().any(|(at, item)| is_uncounted(*at) && item.has_attachment());
    let items = placed.into_iter().map(|(_, item)| item).collect();
    let question = Question::Step { instructions, previous: context.response_id(), items, store };
    Ok(Planned::Ready(Plan { question, input_tokens, has_new_attachment, chain_key }))
}

fn dispatch(t: &mut Transition, mut attempt: Attempt, agent: &dyn Agent, route: &Route, plan: Plan) -> Phase {
    let purpose = match plan.question {
        Question::Summary { .. } => Purpose::Summary,
        Question::Probe { .. } => Purpose::Probe,
        Question::Step { .. } | Question::Rejoin(_) => attempt.purpose,
    };
    t.turn.work.requests_made += 1;
    t.turn.draft = Draft::default();
    let request = Request {
        number: t.turn.work.requests_made,
        provider: route.provider.to_owned(),
        account: route.account.clone(),
        chain_key: plan.chain_key,
        is_background: agent.settings().is_background && matches!(plan.question, Question::Step { .. }),
        input_tokens: plan.input_tokens,
        response_id: None,
        sent_at: t.now,
    };
    t.trace(TraceEntry::RequestSent(RequestRecord {
        step: t.turn.work.step,
        agent: agent.name().to_owned(),
        purpose,
        provider: request.provider.clone(),
        model: route.model.to_owned(),
        was_chained: matches!(plan.question, Question::Step { previous: Some(_), .. }),
        may_be_kept_by_provider: request.may_be_kept_by_provider(),
        sent_at: t.now,
        usage: Usage::estimate(plan.input_tokens, Tokens::ZERO),
        heard: Heard::default(),
        end: None,
    }));
    let is_last_chance =
        !attempt.delegated.is_empty() || (attempt.retries_of_next_request() == 0 && !steps::has_fallback(t));
    let is_in_doubt = plan.has_new_attachment && t.turn.work.reservation.is_some() && !request.is_background;
    let doubtful_estimate = is_in_doubt.then_some(plan.input_tokens);
    t.run(Task::Ask(Ask { route: t.turn.work.route, question: plan.question, is_last_chance, doubtful_estimate }));
    match purpose {
        Purpose::Summary => Phase::Summarising(attempt, request),
        Purpose::Probe => Phase::Probing(attempt, request),
        _ => {
            attempt.hosted.clear();
            attempt.may_have_acted = !attempt.delegated.is_empty();
            Phase::Asking(attempt, request)
        }
    }
}
