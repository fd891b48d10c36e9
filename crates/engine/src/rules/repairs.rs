//! Decides what to change when a provider refuses a request. Each cause has a ladder of repairs, the mildest first.
//! A repair is made once, and is skipped if it would change nothing, so the ladder always ends.

use std::ops::{ControlFlow, Range};

use baton_protocol::admin::Purpose;
use baton_protocol::error::Code;
use baton_protocol::event::Notice;
use baton_protocol::ids::TurnNumber;
use baton_provider::fault::{Cause, Fault};
use baton_provider::item::Item;

use super::compaction::{self, Keep};
use super::items::Walked;
use super::transition::Transition;
use super::{items, steps};
use crate::agent::StateMode;
use crate::state::attempt::{Attempt, Repair, Scope, Summary};
use crate::state::context::{Context, Omit, Position};
use crate::state::turn::{Ending, Turn};
use crate::transcript::StorageError;

const SHORTEN: &[Repair] = &[Repair::SummariseOlderTurns, Repair::SummariseAllTurns, Repair::Withhold(Omit::Content)];

/// Until probes have found the scope of a vague refusal, only repairs that lose no words are tried on it.
fn ladder(fault: &Fault, refused_scope: Option<Scope>) -> impl Iterator<Item = Repair> {
    use Repair::*;
    let by_cause: &[Repair] = match fault.cause {
        Cause::Chain | Cause::Item => &[Rebuild, PlainItems],
        Cause::Overflow => SHORTEN,
        Cause::Attachment => &[Withhold(Omit::Attachments), DropOldAttachments],
        Cause::Input | Cause::Unexplained if refused_scope.is_none() => &[RebuildAsGuess, PlainItemsAsGuess],
        Cause::Transient | Cause::Provider if fault.may_hide_refusal() => &[WithholdSuspect],
        Cause::Input | Cause::Unexplained | Cause::Policy | Cause::Transient | Cause::Provider | Cause::Halt => &[],
    };
    let by_scope: &[Repair] = match refused_scope.filter(|_| fault.cause.is_vague()) {
        None | Some(Scope::Setup) => &[],
        Some(Scope::ThisTurn) => &[WithholdInThisTurn, WithholdLastAnswer],
        Some(Scope::RecentTurns) => {
            &[WithholdNote, WithholdPreviousTurn, Withhold(Omit::Content), WithholdLastAnswer, SummariseAllTurns]
        }
        Some(Scope::Everything) => SHORTEN,
    };
    by_cause.iter().chain(by_scope).copied()
}

/// A repair changes the attempt in one of these ways.
enum Change {
    DropPointer,
    Omit(Omit, Range<Position>),
    Summarise(Box<Summary>),
}

/// Applies the next repair that changes anything, and returns which that was.
pub fn make_next(t: &Transition, attempt: &mut Attempt, fault: &Fault) -> Result<Option<Repair>, StorageError> {
    for repair in ladder(fault, attempt.refused_scope) {
        if attempt.repairs_made.contains(&repair) {
            continue;
        }
        // These two suspect something else than the repairs before them did, so what those left out is put back.
        if fault.cause.is_vague() && matches!(repair, Repair::WithholdLastAnswer | Repair::SummariseAllTurns) {
            forget_unproved(t, attempt);
        }
        let Some(change) = change_for(t, attempt, repair, fault)? else { continue };
        attempt.repairs_made.push(repair);
        attempt.is_trial_answered = false;
        attempt.renew_retries_under_disguise();
        attempt.purpose = Purpose::Repair;
        match change {
            Change::DropPointer => {
                attempt.trial.pointer = None;
                attempt.purpose = Purpose::Rebuild;
                attempt.untold.push(Notice::ContextRebuilt);
            }
            Change::Omit(what, range) => {
                attempt.trial.omit(what, range);
                attempt.untold.push(Notice::ContextRepaired);
            }
            Change::Summarise(summary) => attempt.summary = Some(*summary),
        }
        return Ok(Some(repair));
    }
    Ok(None)
}

/// Undoes the attempt's guesses, since none has helped. What the provider named stays repaired, and so does
/// everything once a summary has been paid for.
pub fn forget_unproved(t: &Transition, attempt: &mut Attempt) {
    if attempt.trial.checkpoint != t.turn.context.checkpoint {
        return;
    }
    attempt.trial = t.turn.context.clone();
    attempt.untold.clear();
    if attempt.repairs_made.contains(&Repair::Rebuild) {
        attempt.trial.pointer = None;
        attempt.untold.push(Notice::ContextRebuilt);
    }
    if attempt.repairs_made.contains(&Repair::PlainItems) {
        attempt.trial.omit(Omit::NativeItems, attempt.trial.beginning()..t.turn.end());
        attempt.untold.push(Notice::ContextRepaired);
    }
}

/// Gives the position of the turn's input, if no provider has yet given a complete reply to it.
pub fn unaccepted_input(t: &Transition, attempt: &Attempt) -> Option<Position> {
    t.turn.input_position().filter(|input| attempt.trial.accepted <= *input)
}

fn change_for(
    t: &Transition,
    attempt: &Attempt,
    repair: Repair,
    fault: &Fault,
) -> Result<Option<Change>, StorageError> {
    let context = &attempt.trial;
    // The turn's own input is never repaired. If it is the cause, the turn is rejected.
    let own_input = unaccepted_input(t, attempt);
    let limit = own_input.unwrap_or(t.turn.end());
    let drop_pointer = context.pointer.as_ref().map(|_| Change::DropPointer);
    let summarise = |keep| {
        let summary = compaction::plan(t, attempt, keep, Some(fault.clone()))?;
        Ok(summary.map(|summary| Change::Summarise(Box::new(summary))))
    };
    match repair {
        Repair::Rebuild => Ok(drop_pointer),
        Repair::RebuildAsGuess => {
            let keeps_transcript = t.agent.is_ok_and(|agent| agent.settings().state != StateMode::Pointer);
            Ok(drop_pointer.filter(|_| keeps_transcript))
        }
        Repair::PlainItems | Repair::PlainItemsAsGuess => {
            omission(t, attempt, Omit::NativeItems, context.first_unsent()..t.turn.end())
        }
        Repair::WithholdNote => {
            own_input.map_or(Ok(None), |input| omission(t, attempt, Omit::Content, t.turn.start_of_message()..input))
        }
        Repair::WithholdPreviousTurn => {
            let start = context.accepted.max(Position::start_of(t.turn.follows.turn));
            own_input.map_or(Ok(None), |input| omission(t, attempt, Omit::Content, start..input))
        }
        Repair::Withhold(what) => omission(t, attempt, what, context.accepted..limit),
        Repair::WithholdInThisTurn => {
            omission(t, attempt, Omit::Content, context.accepted.max(t.turn.start_of_message())..limit)
        }
        Repair::WithholdLastAnswer => {
            let Position { turn, segment } = context.accepted;
            let last_answer = Position { turn, segment: segment.saturating_sub(1) };
            let is_in_scope =
                attempt.refused_scope != Some(Scope::ThisTurn) || last_answer >= t.turn.start_of_message();
            if is_in_scope { omission(t, attempt, Omit::Content, last_answer..context.accepted) } else { Ok(None) }
        }
        Repair::WithholdSuspect => {
            let Some(second_failure) = second_of_two_failures(t)? else { return Ok(None) };
            omission(t, attempt, Omit::Content, context.accepted..Position::start_of(second_failure))
        }
        Repair::DropOldAttachments => omission(t, attempt, Omit::Attachments, context.beginning()..limit),
        Repair::SummariseOlderTurns => summarise(Keep::RecentTurns),
        Repair::SummariseAllTurns => summarise(Keep::Nothing),
    }
}

/// Gives the turn before this one, if it and its parent both failed in a way that content can cause, and this one has
/// no fallback left to try.
pub fn second_of_two_failures(t: &Transition) -> Result<Option<TurnNumber>, StorageError> {
    let Some(previous) = turn_before(t, t.turn)?.filter(may_have_been_refused) else { return Ok(None) };
    let is_second =
        !steps::has_fallback(t) && turn_before(t, &previous)?.is_some_and(|turn| may_have_been_refused(&turn));
    Ok(is_second.then_some(previous.number))
}

/// A turn that failed on a limit, or for want of an agent, casts no suspicion on its content.
fn may_have_been_refused(turn: &Turn) -> bool {
    use Code::*;
    let is_unrelated = |code| {
        matches!(code, QuotaExceeded | UpstreamRateLimited | BudgetExceeded | AgentDisabled | InvalidConfiguration)
    };
    !turn.is_beyond_suspicion && turn.ending().and_then(Ending::error).is_some_and(|code| !is_unrelated(code))
}

fn turn_before(t: &Transition, turn: &Turn) -> Result<Option<Turn>, StorageError> {
    match turn.follows.turn {
        TurnNumber::START => Ok(None),
        number => t.past.turn(number).map(Some),
    }
}

/// Gives the omission only if the range holds something of that kind which is still being sent.
fn omission(
    t: &Transition,
    attempt: &Attempt,
    what: Omit,
    range: Range<Position>,
) -> Result<Option<Change>, StorageError> {
    let pointer = attempt.trial.pointer.clone().filter(|pointer| pointer.covers <= range.start);
    let context = Context { pointer, ..attempt.trial.clone() };
    let route = t.agent.ok().and_then(|agent| agent.route(t.turn.work.route));
    let is_affected = |item: &Item| match (what, item) {
        (Omit::NativeItems, Item::Reply { .. }) => true,
        (Omit::Attachments, item) => item.has_attachment(),
        (Omit::Content, item) => !matches!(item, Item::Approval { .. }),
        _ => false,
    };
    let mut has_any = false;
    let account = route.map(|route| route.account);
    let walked = items::walk_unsent(t, attempt, &context, account, Position::default(), &mut |at, item| {
        has_any |= range.contains(&at) && !context.omits(what, at) && is_affected(&item);
        ControlFlow::Continue(())
    })?;
    Ok((has_any && walked == Walked::ToTheEnd).then_some(Change::Omit(what, range)))
}
