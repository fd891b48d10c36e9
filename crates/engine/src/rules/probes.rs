//! Finds out which part of a request a provider refuses, by sending it ever more of the conversation.
//! A probe is hung up on as soon as it is answered, and nobody sees that answer.

use baton_protocol::error::Code;
use baton_protocol::event::CutReason;
use baton_protocol::usage::Tokens;
use baton_provider::fault::{Cause, Fault};
use baton_provider::item::Item;
use baton_provider::reply::Reply;

use super::costs::{self, Closing};
use super::items::Gathered;
use super::transition::{Next, Transition};
use super::{backoff, items, repairs, steps};
use crate::commit::Question;
use crate::state::attempt::{Attempt, Probe, RETRIES, Request, Scope};
use crate::state::context::Position;
use crate::transcript::StorageError;

const GREETING: &str = "Hello";

pub fn begin(t: &mut Transition, mut attempt: Attempt, refusal: Fault) -> Result<Next, StorageError> {
    repairs::forget_unproved(t, &mut attempt);
    // A provider that cites its policy, and has been sent nothing but this turn, has plainly named it.
    if refusal.cause == Cause::Policy && is_everything(t, &attempt, Scope::ThisTurn)? {
        attempt.refused_scope = Some(Scope::ThisTurn);
        return Ok(Next::Repair(attempt, refusal));
    }
    steps::discard_draft(t);
    attempt.probe = Some(Probe { scope: Scope::Setup, refusal, retries_left: RETRIES });
    Ok(Next::Request(attempt))
}

/// If the attempt is probing, this gives the probe's request, and that request's size.
pub fn question(
    t: &Transition,
    attempt: &Attempt,
    instructions: &str,
) -> Result<Option<(Question, Tokens)>, StorageError> {
    let Some(probe) = &attempt.probe else { return Ok(None) };
    let mut items = items_in(t, attempt, probe.scope)?.unwrap_or_default();
    if !matches!(items.first(), Some(Item::User(_))) {
        items.insert(0, Item::user(GREETING));
    }
    let input_tokens = Tokens::in_bytes(instructions.len() + items.iter().map(Item::weight).sum::<usize>());
    Ok(Some((Question::Probe { instructions: instructions.to_owned(), items }, input_tokens)))
}

pub fn receive(
    t: &mut Transition,
    mut attempt: Attempt,
    mut request: Request,
    result: Result<Reply, Fault>,
) -> Result<Next, StorageError> {
    costs::close(t, &mut request, result.as_ref().map_or_else(Closing::Fault, Closing::Reply));
    let Some(mut probe) = attempt.probe.take() else { return Ok(Next::Request(attempt)) };
    let is_filtered = |reply: &Reply| reply.incomplete == Some(CutReason::ContentFilter);
    match result.map_err(|fault| attempt.see_through(fault, probe.retries_left)) {
        Ok(reply) if !is_filtered(&reply) => widen(t, attempt, probe),
        Err(fault) if matches!(fault.cause, Cause::Transient | Cause::Provider | Cause::Halt) => {
            let delay = backoff::delay(t, &fault, probe.retries_left).filter(|_| fault.cause == Cause::Transient);
            let Some(delay) = delay else { return Ok(Next::GiveUp(attempt, fault)) };
            probe.retries_left -= 1;
            attempt.probe = Some(probe);
            Ok(backoff::wait(t, attempt, delay))
        }
        Ok(_) | Err(_) if probe.scope == Scope::Setup => {
            let of_setup = Fault { cause: Cause::Provider, code: Code::UpstreamRejected, ..probe.refusal };
            let fault = attempt.disguise.clone().unwrap_or(of_setup);
            Ok(Next::GiveUp(attempt, fault))
        }
        Ok(_) | Err(_) => {
            attempt.refused_scope = Some(probe.scope);
            Ok(Next::Repair(attempt, probe.refusal))
        }
    }
}

/// The probe was accepted, so the next one takes in more. When there is no more, the step's own request is sent
/// again: if the refusal was a passing one, nothing needs to be left out.
fn widen(t: &Transition, mut attempt: Attempt, probe: Probe) -> Result<Next, StorageError> {
    let adds_a_turn = start_of(t, &attempt, Scope::RecentTurns) < start_of(t, &attempt, Scope::ThisTurn);
    let scope = match probe.scope {
        Scope::Setup => Scope::ThisTurn,
        Scope::ThisTurn if adds_a_turn && items_in(t, &attempt, Scope::RecentTurns)?.is_some() => Scope::RecentTurns,
        Scope::ThisTurn | Scope::RecentTurns | Scope::Everything => Scope::Everything,
    };
    if is_everything(t, &attempt, scope)? {
        attempt.refused_scope = Some(scope);
        attempt.renew_retries_under_disguise();
    } else {
        attempt.probe = Some(Probe { scope, retries_left: RETRIES, ..probe });
    }
    Ok(Next::Request(attempt))
}

/// Gives None for the scope that has none of the conversation.
fn start_of(t: &Transition, attempt: &Attempt, scope: Scope) -> Option<Position> {
    let this_turn = t.turn.start_of_message();
    let start = match scope {
        Scope::Setup => return None,
        // A note of Baton's own may come before the input, and the user must not be blamed for what that quotes.
        Scope::ThisTurn => repairs::unaccepted_input(t, attempt).unwrap_or(this_turn),
        Scope::RecentTurns => Position::start_of(attempt.trial.accepted.turn).min(this_turn),
        Scope::Everything => Position::default(),
    };
    Some(start.max(attempt.trial.beginning()))
}

/// Gives None if some of the Items have been erased, or if they are too many to send.
fn items_in(t: &Transition, attempt: &Attempt, scope: Scope) -> Result<Option<Vec<Item>>, StorageError> {
    let Some(start) = start_of(t, attempt, scope) else { return Ok(Some(Vec::new())) };
    let Gathered::All(placed) = items::plain_from(t, attempt, start)? else { return Ok(None) };
    Ok(Some(placed.into_iter().map(|(_, item)| item).collect()))
}

/// A probe of such a scope would only repeat the request that was refused.
fn is_everything(t: &Transition, attempt: &Attempt, scope: Scope) -> Result<bool, StorageError> {
    match start_of(t, attempt, scope) {
        _ if scope == Scope::Everything => Ok(true),
        Some(start) if attempt.trial.checkpoint.is_none() => Ok(!items::has_any_before(t, start)?),
        _ => Ok(false),
    }
}
