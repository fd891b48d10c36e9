//! The main check: the model saw all that the user saw on the branch, once and in order, and nothing else.
//!
//! A piece may be withheld only if no complete reply on the branch ever followed from it, the user was told, and one
//! of these holds:
//!
//! - The provider refused a request that held it, and in the same turn answered one that did not.
//! - It was the newest material of a turn that the content filter ended.
//! - Two turns in a row failed in a way that content can cause, it is older than the second of them, and the next
//!   turn was answered without it.

use baton_protocol::error::Code;

use super::shown::Turn;
use super::transcript::{Piece, Transcript};
use crate::markers::ERASED;
use crate::provider::{Refusal, StepRequest};
use crate::world::World;

/// This is a request whose markers have been matched with the pieces that it had to hold.
struct Matched<'a> {
    turn: usize,
    sent: Vec<&'a Piece>,
    withheld: Vec<&'a Piece>,
    was_answered: bool,
    refusal: Option<Refusal>,
    /// The user was shown the reply, whole.
    was_completed: bool,
}

fn holds(pieces: &[&Piece], piece: &Piece) -> bool {
    pieces.iter().any(|other| other.turn == piece.turn && other.index == piece.index)
}

pub fn is_whole(world: &World, turns: &[Turn]) {
    let transcript = Transcript::new(world, turns);
    let mut so_far: Vec<Matched> = Vec::new();
    for request in &world.provider.borrow().requests {
        let turn = &turns[request.turn];
        let completed = so_far.iter().filter(|earlier| earlier.turn == request.turn && earlier.was_completed).count();
        let step = turn.steps_shown_again + completed;
        let pieces = transcript.before(request.turn, step);
        let Some(mut matched) = match_pieces(world, request, &pieces) else {
            let expected: Vec<_> = pieces.iter().flat_map(|piece| &piece.markers).collect();
            assert!(
                is_probe(world, turns, request, &pieces, &so_far),
                "in turn {} the model saw {:?}, but the user saw {expected:?}",
                request.turn,
                request.saw
            );
            world.note("probe");
            continue;
        };
        let is_shown = matched.was_answered && turn.steps[step].words.first() == request.first_words.as_ref();
        matched.was_completed = is_shown && turn.steps[step].is_complete;
        let withheld = if matched.was_answered { matched.withheld.clone() } else { Vec::new() };
        so_far.push(matched);

        let lineage = lineage(turns, request.turn);
        for piece in withheld {
            let reason = reason_to_withhold(turns, &lineage, &so_far, piece);
            world.note(reason.unwrap_or_else(|| panic!("turn {} withheld {piece:?} for no reason", request.turn)));
            let was_told = lineage.iter().any(|index| turns[*index].was_repaired);
            assert!(was_told || !is_shown, "the user was not told that {piece:?} was withheld");
        }
    }
    for (number, turn) in turns.iter().enumerate() {
        let completed = so_far.iter().filter(|request| request.turn == number && request.was_completed).count();
        assert_eq!(turn.steps_shown_again + completed, turn.complete_steps(), "a step was shown that no model wrote");
    }
}

/// After a refusal, or two failed turns, Baton may send only the end of the conversation, provided that nobody is shown the reply.
fn is_probe(world: &World, turns: &[Turn], request: &StepRequest, pieces: &[&Piece], so_far: &[Matched]) -> bool {
    let turn = &turns[request.turn];
    let follows_failures = lineage(turns, request.turn)
        .get(1..3)
        .is_some_and(|earlier| earlier.iter().all(|index| may_have_failed_by_content(&turns[*index])));
    let follows_refusal = so_far.iter().any(|earlier| earlier.turn == request.turn && !earlier.was_answered);
    let is_shown =
        turn.steps.iter().any(|step| !step.words.is_empty() && step.words.first() == request.first_words.as_ref());
    let is_an_end = (1..=pieces.len()).any(|skipped| match_pieces(world, request, &pieces[skipped..]).is_some());
    (follows_refusal || follows_failures) && !is_shown && is_an_end
}

fn match_pieces<'a>(world: &World, request: &StepRequest, pieces: &[&'a Piece]) -> Option<Matched<'a>> {
    let mut matched = Matched {
        turn: request.turn,
        sent: Vec::new(),
        withheld: Vec::new(),
        was_answered: request.first_words.is_some(),
        refusal: request.refusal,
        was_completed: false,
    };
    let mut rest = request.saw.as_slice();
    for piece in pieces {
        let fits = |form: &&Vec<String>| {
            form.len() <= rest.len() && form.iter().zip(rest).all(|(wanted, seen)| is_same(world, wanted, seen))
        };
        // One form can be the start of the other, so the longer of those that fit is the one that was sent.
        let forms = piece.placeholder.iter().chain([&piece.markers]);
        let form = forms.filter(fits).max_by_key(|form| form.len())?;
        if *form == piece.markers { &mut matched.sent } else { &mut matched.withheld }.push(piece);
        rest = &rest[form.len()..];
    }
    rest.is_empty().then_some(matched)
}

/// Under `state = "pointer"`, a note may lack a call's arguments and result.
fn is_same(world: &World, wanted: &str, seen: &str) -> bool {
    let words_agree = || wanted.split(' ').zip(seen.split(' ')).all(|(wanted, seen)| seen == wanted || seen == ERASED);
    wanted == seen || (world.erases_text() && words_agree())
}

/// Lists the turn and those whose context it inherits, newest first. A retry inherits from the turn that failed.
fn lineage(turns: &[Turn], turn: usize) -> Vec<usize> {
    let before =
        |index: &usize| if turns[*index].steps_shown_again > 0 { Some(index - 1) } else { turns[*index].parent };
    std::iter::successors(Some(turn), before).collect()
}

fn may_have_failed_by_content(turn: &Turn) -> bool {
    use Code::*;
    turn.error.is_some_and(|code| {
        !matches!(code, QuotaExceeded | UpstreamRateLimited | BudgetExceeded | AgentDisabled | InvalidConfiguration)
    })
}

fn reason_to_withhold(turns: &[Turn], lineage: &[usize], requests: &[Matched], piece: &Piece) -> Option<&'static str> {
    let on_branch = || requests.iter().filter(|request| lineage.contains(&request.turn));
    if on_branch().any(|request| request.was_completed && holds(&request.sent, piece)) {
        return None;
    }
    for (position, &number) in lineage.iter().enumerate() {
        let of_turn = || on_branch().filter(|request| request.turn == number);
        let was_refused = of_turn().any(|request| !request.was_answered && holds(&request.sent, piece));
        let was_answered_without = of_turn().any(|request| request.was_answered && holds(&request.withheld, piece));
        let is_own = piece.turn == number || (turns[number].steps_shown_again > 0 && piece.turn < number);
        let is_suspect = lineage.get(position + 1..position + 3).is_some_and(|earlier| {
            piece.turn < earlier[0] && earlier.iter().all(|index| may_have_failed_by_content(&turns[*index]))
        });
        // Without the piece the request was only too long, so a summary was made without it, and that is kept.
        let only_length_remained = of_turn()
            .any(|request| request.refusal == Some(Refusal::Content) && holds(&request.sent, piece))
            && of_turn().any(|request| request.refusal == Some(Refusal::Length) && holds(&request.withheld, piece));
        if (was_refused && was_answered_without) || only_length_remained {
            return Some("withheld after a refusal");
        } else if was_refused && turns[number].was_filtered && is_own {
            return Some("withheld after a filter");
        } else if is_suspect && was_answered_without {
            return Some("withheld after two failures");
        }
    }
    None
}
