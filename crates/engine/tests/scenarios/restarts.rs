//! A restart loses the draft and every task, and nothing else.

use baton_engine::{Ask, Effect, Question, RestartCause, Task};
use baton_protocol::error::Code;
use baton_protocol::event::{Event, Notice};
use baton_provider::fault::Cause;

use crate::chat::Chat;

#[test]
fn a_step_that_was_streaming_is_discarded_and_asked_again() {
    let mut chat = Chat::default();
    chat.send("One").stream("lost").restart();
    assert!(chat.events.contains(&Event::StepDiscarded { step: 1 }));
    assert_eq!(chat.reply("Kept").send("Two").seen, ["user: One", "assistant: Kept", "user: Two"]);
}

#[test]
fn only_an_idempotent_call_runs_again() {
    let mut chat = Chat::default();
    chat.send("Go").call(&[("send_mail", "{}"), ("look_up", "{}")]).restart().tools_return("found");
    assert_eq!(chat.ran, ["send_mail", "look_up", "look_up"]);
    assert_eq!(chat.results(), ["unknown", "ok"]);
}

#[test]
fn a_fourth_restart_in_one_step_ends_the_turn() {
    let mut chat = Chat::default();
    assert_eq!(chat.send("One").restart().restart().restart().ending(), "running");
    assert_eq!((chat.restart().ending(), chat.requests), ("failed: turn_crashed".to_owned(), 4));
}

#[test]
fn restarts_that_other_work_caused_are_not_held_against_the_turn() {
    let mut chat = Chat::default();
    chat.send("One").restart().restart().restart();
    for _ in 0..5 {
        chat.restart_for(RestartCause::Neighbour);
    }
    assert_eq!(chat.reply("Done").ending(), "completed");
}

#[test]
fn an_agent_that_is_switched_off_during_a_call_ends_the_turn_as_disabled() {
    let mut chat = Chat::default();
    chat.send("Go").call(&[("send_mail", "{}"), ("look_up", "{}")]);
    chat.agent_error = Some(Code::AgentDisabled.because("off"));
    assert_eq!(chat.restart().ending(), "failed: agent_disabled");
    assert_eq!((chat.results(), chat.ran.len()), (vec!["unknown".to_owned(), "cancelled".to_owned()], 2));
}

#[test]
fn a_finished_summary_is_not_paid_for_again() {
    let mut chat = Chat::default();
    chat.send("I am Ada").reply("Hello").send("Go on").refuse(Cause::Overflow, Code::ContextOverflow);
    chat.restart().reply("They are Ada").restart().reply("Fine");
    assert_eq!((chat.summary_requests, chat.notices()), (2, vec![Notice::ContextCompacted]));
    assert!(chat.has_seen("They are Ada"));
}

#[test]
fn a_background_response_is_followed_again_and_cancelled_if_the_user_stops() {
    let mut chat = Chat::default();
    chat.agent.settings.is_background = true;
    chat.send("One").stream("Work").restart().stop();
    assert_eq!(chat.requests, 1);
    assert!(
        matches!(&chat.effects[..], [Effect::Run(Task::Ask(Ask { question: Question::Rejoin(id), .. })), Effect::CancelResponse(stored)] if stored.id == *id),
        "{:?}",
        chat.effects
    );
}

#[test]
fn an_mcp_call_is_still_shown_if_the_user_stops_before_the_response_is_followed_again() {
    let mut chat = Chat::default();
    chat.agent.settings.is_background = true;
    chat.send("Close the ticket").run_mcp_call("close").restart();
    chat.events.clear();
    assert_eq!(chat.stop().results(), ["ok"]);
}
