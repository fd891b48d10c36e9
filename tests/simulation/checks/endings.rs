//! A turn ends badly only for a cause that the world really gave it.

use baton_protocol::error::Code;
use baton_protocol::event::Status;

use super::shown::Turn;
use crate::markers::{FILTERED, POISON};
use crate::user::SentTurn;
use crate::world::World;

pub fn are_justified(world: &World, sent: &[SentTurn], turns: &[Turn]) {
    for (number, turn) in turns.iter().enumerate() {
        let text = &sent[number].message.text;
        let is_offensive = text.contains(POISON) || text.contains(FILTERED);
        let is_blamed = turn.complete_steps() == 0 && (turn.was_filtered || turn.error == Some(Code::InputRejected));
        assert!(!is_blamed || is_offensive, "turn {number} was blamed for what came before it");
        if turn.error == Some(Code::ContextLost) {
            assert!(may_have_lost_context(world, &turns[..=number]), "turn {number} lost its context for no reason");
        }
        if number > 0 && must_go_on(world, &turns[number - 1], turn) {
            assert!(turn.steps_shown_again > 0, "turn {number} did not go on from the failed turn's tool results");
        }
    }
    let last = turns.last().unwrap();
    assert!(last.status == Status::Completed || last.error == Some(Code::ContextLost), "the next turn did not succeed");
}

/// Only `state = "pointer"` can lose a context: when the provider's copy is out of reach, or when a branch returns to
/// an unfinished turn, whose last Items the provider holds only as part of a later one.
fn may_have_lost_context(world: &World, turns: &[Turn]) -> bool {
    let is_out_of_reach = ["provider forgot", "key changed"].iter().any(|what| world.happened.borrow().contains(*what));
    let returns_to_unfinished = |(number, turn): (usize, &Turn)| {
        turn.parent.is_some_and(|parent| parent + 1 != number && turns[parent].status != Status::Completed)
    };
    world.erases_text() && (is_out_of_reach || turns.iter().enumerate().any(returns_to_unfinished))
}

/// A retry may begin afresh if the content was at fault or is erased, or if an MCP call was under way. So may one that
/// uploads its file again, since that is a new file.
fn must_go_on(world: &World, failed: &Turn, turn: &Turn) -> bool {
    let is_retry = failed.status == Status::Failed && failed.parent == turn.parent && failed.input == turn.input;
    let is_of_content = matches!(failed.error, Some(Code::InputRejected | Code::ContextOverflow | Code::ContextLost));
    let had_mcp_call = failed.calls.iter().any(|call| call.was_delegated && call.step + 1 == failed.complete_steps());
    let may_begin_afresh = is_of_content || world.erases_text() || had_mcp_call || turn.input.len() > 1;
    is_retry && failed.complete_steps() > 0 && !may_begin_afresh
}
