//! Under `state = "pointer"`, Baton keeps only the text that it may yet have to send to the provider.

use std::collections::BTreeSet;

use baton_protocol::event::Status;

use super::shown::Turn;
use super::storage;
use crate::markers::ATTACHMENT_START;
use crate::world::World;

pub fn is_done(world: &World, turns: &[Turn]) {
    let completed = (0..turns.len()).filter(|index| turns[*index].status == Status::Completed);
    let at_provider: BTreeSet<_> =
        completed.flat_map(|index| std::iter::successors(Some(index), |index| turns[*index].parent)).collect();

    let mut may_remain = BTreeSet::new();
    for (number, turn) in turns.iter().enumerate().filter(|(number, _)| !at_provider.contains(number)) {
        // If the provider lost the conversation and the rebuilt step never completed, it holds none of the turn.
        let was_lost = turn.was_rebuilt && turn.steps.last().is_some_and(|step| !step.is_complete);
        if was_lost || (turn.complete_steps() == 0 && !turn.is_rejected()) {
            may_remain.extend(turn.input.iter().map(String::as_str));
            may_remain.extend(turn.input.get(1).map(|_| ATTACHMENT_START));
        }
        for step in turn.steps.iter().filter(|step| was_lost || !step.is_complete) {
            may_remain.extend(step.words.iter().chain(&step.calls).map(String::as_str));
        }
        may_remain.extend(turn.calls.iter().flat_map(|call| &call.output).map(String::as_str));
        // The turn's note quotes the calls that it left behind.
        let left_behind = &turns[turn.parent.map_or(0, |parent| parent + 1)..number];
        for call in left_behind.iter().flat_map(|earlier| &earlier.calls) {
            may_remain.extend(call.output.iter().chain([&call.marker]).map(String::as_str));
        }
    }
    let stored = storage::stored_content(world);
    let kept: Vec<_> = stored.iter().filter(|marker| !may_remain.contains(marker.as_str())).collect();
    assert!(kept.is_empty(), "text was not erased: {kept:?}");
    world.note("text erased");
}
