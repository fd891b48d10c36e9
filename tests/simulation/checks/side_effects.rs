//! What happened stays known, and nothing happens twice. The tools' own account is compared with what was shown.

use std::collections::BTreeSet;

use baton_protocol::event::ToolStatus;
use baton_protocol::json::wire_name;

use super::shown::{Call, Turn};
use crate::markers::{note_entry, note_heading};
use crate::tools::{Effect, READ};
use crate::user::SentTurn;
use crate::world::World;

/// A note describes this many of the newest calls, and only counts the others.
const CALLS_DESCRIBED: usize = 32;

pub fn hold(world: &World, sent: &[SentTurn], turns: &[Turn]) {
    let effects = world.effects.borrow();
    let mut ran = BTreeSet::new();
    for effect @ Effect { turn, call, policy } in effects.iter() {
        assert!(ran.insert((turn, call)), "a side effect ran twice: {effect:?}");
        let has_leave = policy == "allow" || (policy != "deny" && sent[*turn].approved.contains(call));
        assert!(has_leave, "a call ran without leave: {effect:?}");
        let is_repeat = left_behind(world, turns, *turn).iter().any(|(_, earlier)| earlier.marker == *call);
        assert!(!(is_repeat && replaces_a_turn(turns, *turn)), "a replacing turn repeated a side effect: {effect:?}");
        let shown = turns[*turn].own_calls().find(|shown| shown.marker == *call);
        let is_known = shown.is_some_and(|shown| may_have_acted(world, turns, *turn, shown));
        assert!(is_known, "a side effect is shown as not having run: {effect:?} {shown:?}");
    }

    for (number, turn) in turns.iter().enumerate() {
        for call in turn.own_calls() {
            if call.is_recorded {
                world.note("recorded result");
                result_is_as_recorded(world, turns, number, call);
            } else if call.status == ToolStatus::Ok && call.name != READ {
                assert!(ran.contains(&(&number, &call.marker)), "a call that never ran is shown as done: {call:?}");
            }
        }
    }
}

fn result_is_as_recorded(world: &World, turns: &[Turn], number: usize, call: &Call) {
    assert!(replaces_a_turn(turns, number), "a message that asks again did not run its call: {call:?}");
    let left = left_behind(world, turns, number);
    let same = left.iter().rfind(|(_, earlier)| earlier.marker == call.marker);
    let (turn, earlier) = same.unwrap_or_else(|| panic!("a result was recorded for no side effect: {call:?}"));
    let is_erased = world.erases_text() && call.output.is_empty();
    let is_same = call.status == earlier.status && (is_erased || call.output == turn.output_for_model(earlier));
    assert!(is_same, "{call:?} is not the result of {earlier:?}");
}

fn replaces_a_turn(turns: &[Turn], number: usize) -> bool {
    turns[..number].iter().any(|earlier| earlier.parent == turns[number].parent)
}

/// The model must be told of a call that ran or may have. An error counts only if the tool acted before it failed.
fn may_have_acted(world: &World, turns: &[Turn], turn: usize, call: &Call) -> bool {
    let did_act = || world.effects.borrow().iter().any(|effect| effect.turn == turn && effect.call == call.marker);
    match call.status {
        _ if call.name == READ || call.is_recorded => false,
        // A complete reply holds every MCP call that the provider ran, so nothing is in doubt.
        _ if call.was_delegated && turns[turn].steps[call.step + 1].is_complete => did_act(),
        ToolStatus::Ok | ToolStatus::Unknown => true,
        ToolStatus::Error => did_act(),
        _ => false,
    }
}

/// Gives the side effects of the turns between this one's parent and itself, oldest first.
fn left_behind<'a>(world: &World, turns: &'a [Turn], number: usize) -> Vec<(&'a Turn, &'a Call)> {
    let first = turns[number].parent.map_or(0, |parent| parent + 1);
    let mut left = Vec::new();
    for (index, turn) in turns.iter().enumerate().take(number).skip(first) {
        left.extend(turn.own_calls().filter(|call| may_have_acted(world, turns, index, call)).map(|call| (turn, call)));
    }
    left
}

/// Gives the markers of the note that must come before the turn's input. There are none if it leaves nothing behind.
pub fn note(world: &World, turns: &[Turn], number: usize) -> Vec<String> {
    let left = left_behind(world, turns, number);
    if left.is_empty() {
        return Vec::new();
    }
    let names: BTreeSet<_> = left.iter().map(|(_, call)| call.name.as_str()).collect();
    let mut note = vec![note_heading(left.len(), &Vec::from_iter(names).join(", "))];
    for (turn, call) in &left[left.len().saturating_sub(CALLS_DESCRIBED)..] {
        note.push(note_entry(&call.name, &call.marker, &wire_name(call.status), &turn.output_for_model(call).concat()));
    }
    note
}
