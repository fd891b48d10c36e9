//! Reads a turn's events as the HTTP API's documentation says to. It shares no logic with Baton's own fold.

use std::collections::BTreeSet;

use baton_protocol::error::Code;
use baton_protocol::event::{CutReason, Event, Notice, Reason, Status, ToolStatus};
use baton_protocol::ids::CallId;
use serde_json::json;

use crate::markers::markers;
use crate::user::SentTurn;

/// Drops the steps that were discarded, and the waits and their notices, and joins the deltas of each text.
pub fn fold(events: &[Event]) -> Vec<Event> {
    let mut kept: Vec<Event> = Vec::new();
    for event in events {
        match (event, kept.last_mut()) {
            (Event::TurnWaiting { .. }, _) => {}
            (Event::Notice { code: Notice::ProviderRetry | Notice::ProviderSlow, .. }, _) => {}
            (Event::StepDiscarded { step }, _) => {
                let start = kept.iter().position(|event| *event == Event::StepStarted { step: *step });
                let dropped = kept.split_off(start.expect("a step was discarded that had not started"));
                kept.extend(dropped.into_iter().filter(|event| matches!(event, Event::Notice { .. })));
            }
            (Event::TextDelta { item_id, delta, .. }, Some(Event::TextDelta { item_id: same, delta: so_far, .. }))
                if item_id == same =>
            {
                so_far.push_str(delta)
            }
            _ => kept.push(event.clone()),
        }
    }
    kept
}

pub fn text_of(events: &[Event]) -> String {
    let texts = events.iter().filter_map(|event| match event {
        Event::TextDelta { delta, .. } | Event::RefusalDelta { delta, .. } => Some(delta.as_str()),
        _ => None,
    });
    texts.collect()
}

/// This is one turn, as its user was shown it.
pub struct Turn {
    pub parent: Option<usize>,
    pub input: Vec<String>,
    pub steps: Vec<Step>,
    /// The calls are in the order of their results.
    pub calls: Vec<Call>,
    pub status: Status,
    pub error: Option<Code>,
    pub was_filtered: bool,
    pub was_repaired: bool,
    pub was_rebuilt: bool,
    /// The turn goes on from the failed one before it, and so begins by showing this many of its steps again.
    pub steps_shown_again: usize,
}

#[derive(Default, Debug, PartialEq)]
pub struct Step {
    pub words: Vec<String>,
    /// These are the markers of the calls that the step made, in order.
    pub calls: Vec<String>,
    /// The model's reply reached Baton whole.
    pub is_complete: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: CallId,
    pub name: String,
    pub marker: String,
    /// This is the index of the step that made the call.
    pub step: usize,
    /// The provider was sent the call's approval with the next step, and ran it there if at all.
    pub was_delegated: bool,
    pub status: ToolStatus,
    pub output: Vec<String>,
    pub is_recorded: bool,
}

impl Turn {
    pub fn complete_steps(&self) -> usize {
        self.steps.iter().filter(|step| step.is_complete).count()
    }

    pub fn is_rejected(&self) -> bool {
        self.complete_steps() == 0 && matches!(self.error, Some(Code::InputRejected | Code::ContextOverflow))
    }

    /// Gives the calls that this turn made, and did not merely show again.
    pub fn own_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.step >= self.steps_shown_again)
    }

    /// An MCP call's output is part of the next step's reply, so the model loses it if that reply does not complete.
    pub fn output_for_model<'a>(&self, call: &'a Call) -> &'a [String] {
        if call.was_delegated && !self.steps[call.step + 1].is_complete { &[] } else { &call.output }
    }
}

pub fn read(sent: &[SentTurn]) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for SentTurn { tab, message, .. } in sent {
        let events = fold(&tab.events);
        each_call_has_one_result(&events);
        let Event::TurnStarted { parent, input, .. } = &events[0] else { panic!("a turn has no start") };
        let wanted_parent = message.parent.map(|index| sent[index].id.as_str());
        assert_eq!(parent.as_ref().map(|id| id.as_str()), wanted_parent, "a turn has the wrong parent");
        let input = markers(&json!(input).to_string());
        assert_eq!(input[..1], markers(&message.text), "a turn has the wrong input");

        let mut turn = read_one(&events, message.parent, input);
        if let Some(failed) = turns.last()
            && turn.calls.iter().any(|call| failed.calls.iter().any(|earlier| earlier.id == call.id))
        {
            turn.steps_shown_again = failed.complete_steps();
            let is_retry =
                failed.status == Status::Failed && failed.parent == turn.parent && failed.input == turn.input;
            assert!(is_retry, "a turn went on from one that it does not retry");
            let count = turn.steps_shown_again;
            assert_eq!(turn.steps[..count], failed.steps[..count], "a retry shows other steps than the failed turn");
            assert!(turn.calls.starts_with(&failed.calls), "a retry shows other results than the failed turn");
        }
        turns.push(turn);
    }
    turns
}

fn read_one(events: &[Event], parent: Option<usize>, input: Vec<String>) -> Turn {
    let Some(Event::TurnEnded { status, reason, error, .. }) = events.last() else { panic!("a turn has no end") };
    let mut steps: Vec<Step> = Vec::new();
    let mut made = Vec::new();
    let mut calls = Vec::new();
    for event in events {
        match event {
            Event::StepStarted { step } => {
                steps.push(Step::default());
                assert_eq!(*step as usize, steps.len(), "a step is misnumbered");
            }
            Event::TextDelta { delta, .. } | Event::RefusalDelta { delta, .. } => {
                steps.last_mut().unwrap().words.extend(markers(delta));
            }
            Event::StepFinished { status, .. } => {
                steps.last_mut().unwrap().is_complete = matches!(status, Status::Completed | Status::Refused);
            }
            Event::ToolCalled { call_id, name, arguments } => {
                let marker = markers(arguments.text()).concat();
                steps.last_mut().unwrap().calls.push(marker.clone());
                made.push((call_id, name, marker, steps.len() - 1));
            }
            Event::ToolResult { call_id, status, output, recorded } => {
                // A call that only began to stream has a result too, but the model never made it.
                let Some((_, name, marker, step)) = made.iter().find(|(id, ..)| *id == call_id) else { continue };
                calls.push(Call {
                    id: call_id.clone(),
                    name: name.to_string(),
                    marker: marker.clone(),
                    step: *step,
                    was_delegated: step + 1 < steps.len(),
                    status: *status,
                    output: markers(&json!(output).to_string()),
                    is_recorded: *recorded,
                });
            }
            _ => {}
        }
    }
    let has_notice = |notice| events.iter().any(|event| matches!(event, Event::Notice { code, .. } if *code == notice));
    Turn {
        parent,
        input,
        steps,
        calls,
        status: *status,
        error: error.as_ref().map(|error| error.code),
        was_filtered: *reason == Some(Reason::Cut(CutReason::ContentFilter)),
        was_repaired: has_notice(Notice::ContextRepaired),
        was_rebuilt: has_notice(Notice::ContextRebuilt),
        steps_shown_again: 0,
    }
}

fn each_call_has_one_result(events: &[Event]) {
    let mut started = BTreeSet::new();
    let mut open = BTreeSet::new();
    for event in events {
        match event {
            Event::ToolStarted { call_id, .. } => {
                assert!(started.insert(call_id), "two calls share an id");
                open.insert(call_id);
            }
            Event::ToolResult { call_id, .. } => assert!(open.remove(call_id), "a result has no open call"),
            _ => {}
        }
    }
    assert!(open.is_empty(), "calls have no result: {open:?}");
}
