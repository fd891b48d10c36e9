//! Begins a turn.

use baton_protocol::digest::Checksum;
use baton_protocol::event::Event;
use baton_protocol::ids::{TurnId, TurnNumber};
use baton_protocol::json;
use baton_protocol::requests::{Input, ShownPart};
use baton_protocol::time::Instant;
use baton_protocol::usage::Usage;

use super::side_effects;
use super::transition::{Next, Transition};
use crate::agent::Agent;
use crate::input::{Relation, Start};
use crate::state::draft::Draft;
use crate::state::turn::{MessageRef, Phase, RetryPoint, Turn, Work};
use crate::transcript::StorageError;

pub fn new_turn(start: &Start, agent: &dyn Agent, now: Instant) -> Turn {
    let number = start.latest.map_or(TurnNumber::START, |latest| latest.number).next();
    Turn {
        id: TurnId::from_parts(number, &start.nonce),
        number,
        parent: start.parent_number(),
        follows: start.parent.map(Turn::end_for_children).unwrap_or_default(),
        trigger: start.trigger.clone(),
        request_id: start.request_id.clone(),
        agent: agent.name().to_owned(),
        started_at: now,
        phase: Phase::Calling(Vec::new()),
        context: start.parent.map(|parent| parent.context.clone()).unwrap_or_default(),
        segments: 0,
        input_segment: None,
        is_rejected: false,
        is_beyond_suspicion: false,
        summaries: 0,
        usage: Usage::default(),
        stored_responses: Vec::new(),
        side_effects: Vec::new(),
        earlier_side_effects: start.latest.and_then(Turn::latest_with_side_effects),
        untold_side_effects: Vec::new(),
        retry_point: None,
        work: Work {
            speaker: start.speaker.clone(),
            reservation: start.reservation,
            deadline: now + agent.settings().turn_timeout,
            replaces_a_turn: matches!(start.relation, Relation::Replaces { .. }),
            ..Work::default()
        },
        draft: Draft::default(),
    }
}

pub fn open(t: &mut Transition, start: Start) -> Result<Next, StorageError> {
    let checksum = checksum_of(&start.shown);
    t.emit(Event::TurnStarted {
        turn_id: t.turn.id.clone(),
        conversation_id: start.conversation_id,
        parent: start.parent.map(|parent| parent.id.clone()),
        input: start.shown,
    });

    if let Some(failed) = start.latest.filter(|latest| latest.parent == t.turn.parent)
        && let Some(point) = failed.retry_point.as_ref().filter(|point| point.message.checksum == checksum)
        && let Relation::Replaces { latest_events: Some(events) } = start.relation
    {
        go_on_from(t, failed, point, events);
    } else {
        if let Some(note) = side_effects::note_on_those_left_behind(t, start.parent)? {
            t.append(vec![note]);
        }
        t.turn.work.message = Some(MessageRef { turn: t.turn.number, checksum });
        t.turn.input_segment = Some(t.turn.segments);
        t.append(vec![start.item]);
    }
    Ok(Next::Step { delegated: Vec::new() })
}

/// A file gets a new id each time that it is uploaded, so its content counts instead.
fn checksum_of(input: &Input) -> Checksum {
    let Input::Parts(parts) = input else { return Checksum::of([json::text(input).as_str()]) };
    let text_of = |part: &ShownPart| match &part.content_checksum {
        Some(content) => json::text(&(content, ShownPart { file_id: None, ..part.clone() })),
        None => json::text(part),
    };
    let texts: Vec<_> = parts.iter().map(text_of).collect();
    Checksum::of(texts.iter().map(String::as_str))
}

/// The new turn shares the failed one's transcript up to its last tool result, and shows those steps as its own.
fn go_on_from(t: &mut Transition, failed: &Turn, point: &RetryPoint, events: Vec<Event>) {
    t.turn.follows = point.at;
    t.turn.context = failed.context.clone();
    t.turn.work.message = Some(point.message.clone());
    t.turn.work.step = point.step.saturating_sub(1);

    let failed_step = Event::StepStarted { step: point.step };
    for event in events.into_iter().take_while(|event| *event != failed_step) {
        match event {
            Event::TurnStarted { .. } | Event::TurnEnded { .. } => {}
            // The failed turn has already counted what these steps used.
            Event::StepFinished { step, status, .. } => {
                t.emit(Event::StepFinished { step, status, usage: Usage::default() });
            }
            Event::ToolResult { output: Some(ref output), .. } => {
                t.turn.work.shown_output_bytes += output.text().len();
                t.emit(event);
            }
            Event::TextDelta { ref delta, .. }
            | Event::ReasoningDelta { ref delta, .. }
            | Event::ToolArgumentsDelta { ref delta, .. } => {
                t.turn.work.reply_bytes += delta.len();
                t.emit(event);
            }
            other => t.emit(other),
        }
    }
}
