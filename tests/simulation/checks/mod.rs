//! What must hold after any run. It is judged from what the user, the provider and the tools each saw.

mod context;
mod endings;
mod erasure;
pub mod shown;
mod side_effects;
pub mod storage;
mod transcript;

use baton_protocol::event::{Event, Status};
use baton_protocol::json::wire_name;

use crate::user::SentTurn;
use crate::world::World;

pub fn turns_hold(world: &World, sent: &[SentTurn]) {
    let turns = shown::read(sent);
    side_effects::hold(world, sent, &turns);
    context::is_whole(world, &turns);
    endings::are_justified(world, sent, &turns);
    if world.erases_text() {
        erasure::is_done(world, &turns);
    }
    sent.iter().for_each(|turn| note_events(world, &turn.tab.events));
}

fn note_events(world: &World, events: &[Event]) {
    if let [_, Event::StepStarted { .. }, Event::StepFinished { .. }, Event::TurnEnded { reason, .. }] = events
        && wire_name(reason) == "user"
    {
        world.note("stopped before the first token");
    }
    for event in events {
        world.note(&match event {
            Event::TurnEnded { error: Some(error), .. } => format!("failed {}", wire_name(error.code)),
            Event::TurnEnded { status: status @ (Status::Cancelled | Status::Incomplete), reason, .. } => {
                format!("{} {}", wire_name(status), wire_name(reason))
            }
            Event::TurnEnded { status, .. } => wire_name(status),
            Event::ToolResult { status, .. } => format!("tool {}", wire_name(status)),
            Event::Notice { code, .. } => wire_name(code),
            Event::StepDiscarded { .. } => "step.discarded".to_owned(),
            Event::TurnWaiting { .. } => "turn.waiting".to_owned(),
            _ => continue,
        });
    }
}
