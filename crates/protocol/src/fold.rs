//! A turn's events as history shows them.

use crate::event::{Event, Phase};

/// A fold joins deltas, and drops discarded steps and what was said of waits that are over.
#[derive(Default)]
pub struct Fold {
    pub events: Vec<Event>,
}

impl Fold {
    pub fn push(&mut self, event: Event) {
        self.events.pop_if(|last| matches!(last, Event::TurnWaiting { .. }));
        self.events.pop_if(|last| matches!(last, Event::Notice { code, .. } if code.is_passing()));
        if let Event::StepDiscarded { step } = event {
            self.discard(step);
        } else if let Some((so_far, more)) = self.events.last_mut().and_then(|last| deltas_to_join(last, &event)) {
            so_far.push_str(more);
        } else {
            self.events.push(event);
        }
    }

    fn discard(&mut self, step: u32) {
        if let Some(start) = self.events.iter().rposition(|event| *event == Event::StepStarted { step }) {
            let discarded = self.events.split_off(start);
            self.events.extend(discarded.into_iter().filter(|event| matches!(event, Event::Notice { .. })));
        }
    }

    /// Gives the text of the last step, without its commentary.
    pub fn answer_so_far(&self) -> String {
        let last_step = self.events.rsplit(|event| matches!(event, Event::StepStarted { .. })).next();
        let texts = last_step.into_iter().flatten().filter_map(|event| match event {
            Event::TextDelta { phase: Some(Phase::Commentary), .. } => None,
            Event::TextDelta { delta, .. } | Event::RefusalDelta { delta, .. } => Some(delta.as_str()),
            _ => None,
        });
        texts.collect()
    }
}

/// Gives the texts of two events if both are deltas of the same thing.
fn deltas_to_join<'a>(first: &'a mut Event, second: &'a Event) -> Option<(&'a mut String, &'a str)> {
    use Event::*;
    match (first, second) {
        (TextDelta { item_id, delta, .. }, TextDelta { item_id: next_id, delta: more, .. })
        | (ReasoningDelta { item_id, delta }, ReasoningDelta { item_id: next_id, delta: more })
        | (RefusalDelta { item_id, delta }, RefusalDelta { item_id: next_id, delta: more }) => {
            (item_id == next_id).then_some((delta, more))
        }
        (ToolArgumentsDelta { call_id, delta }, ToolArgumentsDelta { call_id: next_id, delta: more }) => {
            (call_id == next_id).then_some((delta, more))
        }
        _ => None,
    }
}
