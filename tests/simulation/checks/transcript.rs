//! Works out what the model must see in each request, from what the user was shown.

use baton_protocol::event::ToolStatus;

use super::shown::Turn;
use super::side_effects;
use crate::markers::{MESSAGE_WITHHELD, OUTPUT_WITHHELD, RESULT};
use crate::world::World;

/// A piece is a message, a reply, a result or a note. It is sent whole, or withheld whole.
#[derive(Clone, Debug)]
pub struct Piece {
    /// This turn added the piece. A retry shares the pieces of the turn that it goes on from.
    pub turn: usize,
    /// This is the piece's place within that turn.
    pub index: usize,
    pub markers: Vec<String>,
    /// These markers stand in for the piece when it is withheld. A complete reply can never be.
    pub placeholder: Option<Vec<String>>,
}

/// This is what one turn adds to the transcript.
#[derive(Default)]
struct Addition {
    pieces: Vec<Piece>,
    /// The request for each step holds this many of the pieces.
    before_step: Vec<usize>,
    /// The turn's children see this many of the pieces.
    kept: usize,
}

impl Addition {
    fn push(&mut self, turn: usize, markers: Vec<String>, placeholder: Option<&[&str]>) {
        let placeholder = placeholder.map(|markers| markers.iter().map(|marker| marker.to_string()).collect());
        self.pieces.push(Piece { turn, index: self.pieces.len(), markers, placeholder });
    }
}

pub struct Transcript<'a> {
    turns: &'a [Turn],
    additions: Vec<Addition>,
}

impl<'a> Transcript<'a> {
    pub fn new(world: &World, turns: &'a [Turn]) -> Self {
        let mut additions: Vec<Addition> = Vec::new();
        for (number, turn) in turns.iter().enumerate() {
            let mut addition = Addition::default();
            let mut before_input = 0;
            if let Some(failed) = additions.last().filter(|_| turn.steps_shown_again > 0) {
                world.note("retry went on from tool results");
                let shared = failed.before_step.get(turn.steps_shown_again).copied().unwrap_or(failed.pieces.len());
                addition.pieces = failed.pieces[..shared].to_vec();
                addition.before_step = failed.before_step[..turn.steps_shown_again].to_vec();
            } else {
                let note = side_effects::note(world, turns, number);
                if let Some(heading) = note.first() {
                    world.note("note on calls left behind");
                    addition.push(number, note.clone(), Some(&[heading]));
                }
                before_input = addition.pieces.len();
                addition.push(number, turn.input.clone(), Some(&[MESSAGE_WITHHELD]));
            }
            for step in turn.steps_shown_again..turn.steps.len() {
                add_step(&mut addition, number, turn, step);
            }
            addition.kept = if turn.is_rejected() { before_input } else { addition.pieces.len() };
            additions.push(addition);
        }
        Self { turns, additions }
    }

    /// Gives all that a request for this step must hold, in order. Steps are counted from 0.
    pub fn before(&self, turn: usize, step: usize) -> Vec<&Piece> {
        let ancestors = std::iter::successors(self.turns[turn].parent, |index| self.turns[*index].parent);
        let mut pieces = Vec::new();
        for ancestor in ancestors.collect::<Vec<_>>().into_iter().rev().map(|index| &self.additions[index]) {
            pieces.extend(&ancestor.pieces[..ancestor.kept]);
        }
        let own = &self.additions[turn];
        let count = own.before_step.get(step).expect("a request was made for a step that was never shown");
        pieces.extend(&own.pieces[..*count]);
        pieces
    }
}

fn add_step(addition: &mut Addition, number: usize, turn: &Turn, index: usize) {
    let step = &turn.steps[index];
    let result = |output: &[String]| [&[RESULT.to_owned()], output].concat();
    let delegated: Vec<_> = turn.calls.iter().filter(|call| call.was_delegated && call.step + 1 == index).collect();
    // Each MCP call is first answered by its approval, or by the reason why the step lost its result.
    for _ in &delegated {
        addition.push(number, result(&[]), None);
    }
    addition.before_step.push(addition.pieces.len());
    if !step.is_complete {
        // The words of an unfinished reply are the one thing that is withheld with no placeholder.
        return addition.push(number, step.words.clone(), Some(&[]));
    }
    for call in delegated.iter().filter(|call| call.status == ToolStatus::Ok) {
        addition.push(number, [vec![call.marker.clone()], result(&call.output)].concat(), None);
    }
    addition.push(number, [step.words.clone(), step.calls.clone()].concat(), None);
    for call in turn.calls.iter().filter(|call| call.step == index && !call.was_delegated) {
        addition.push(number, result(&call.output), Some(&[RESULT, OUTPUT_WITHHELD]));
    }
}
