//! Deadlines, waits and back-offs.

use baton_engine::{Input, StateMode};
use baton_protocol::error::Code;
use baton_protocol::event::{Authority, Notice};
use baton_protocol::time::{DAY, HOUR, MINUTE, SECOND};
use baton_provider::fault::{Cause, Fault};

use crate::chat::Chat;

fn busy_for(seconds: u32) -> Input {
    Input::Faulted(Fault { retry_after: Some(seconds * SECOND), ..Fault::disconnected() })
}

#[test]
fn a_retry_waits_as_long_as_the_provider_asks() {
    let mut chat = Chat::default();
    assert_eq!(chat.send("One").input(busy_for(4)).pass(4 * SECOND - SECOND / 1000).requests, 1);
    assert_eq!(chat.pass(SECOND / 1000).requests, 2);
}

#[test]
fn a_cancel_ends_the_wait_before_a_retry_and_none_follows() {
    let mut chat = Chat::default();
    chat.send("One").input(busy_for(4)).stop().pass(HOUR);
    assert_eq!((chat.ending(), chat.requests), ("cancelled: user".to_owned(), 1));
}

#[test]
fn a_step_is_retried_twice_and_not_at_all_if_the_wait_is_too_long() {
    let mut chat = Chat::default();
    chat.send("One").input(busy_for(1)).pass(SECOND).input(busy_for(1)).pass(SECOND).input(busy_for(1));
    assert_eq!((chat.ending(), chat.requests), ("failed: upstream_disconnected".to_owned(), 3));
    assert_eq!(chat.send("Two").input(busy_for(61)).ending(), "failed: upstream_disconnected");
}

#[test]
fn the_turn_timeout_counts_running_time_across_answers_and_not_waits() {
    let mut chat = Chat::default();
    chat.send("Go").pass(10 * MINUTE).call(&[("refund", "{}")]).pass(20 * HOUR).approve();
    assert_eq!(chat.pass(5 * MINUTE - SECOND).ending(), "running");
    assert_eq!(chat.pass(SECOND).ending(), "failed: turn_timeout");
    assert_eq!(chat.results(), ["unknown"]);
}

#[test]
fn answering_one_call_gives_the_other_no_more_time() {
    let mut chat = Chat::default();
    chat.send("Go").call(&[("refund", "{}"), ("pay_out", "{}")]).pass(DAY - MINUTE).decide(Authority::User, false);
    assert_eq!(chat.pass(MINUTE - SECOND).ending(), "waiting");
    assert_eq!(chat.pass(SECOND).ending(), "cancelled: expired");
    assert_eq!((chat.results(), chat.ran.len()), (vec!["denied".to_owned(), "cancelled".to_owned()], 0));
}

#[test]
fn the_user_is_told_once_in_a_step_that_it_is_slow_or_is_being_retried() {
    let mut chat = Chat::default();
    assert_eq!(chat.send("Go").pass(14 * SECOND).stream("Well").pass(14 * SECOND).notices(), []);
    assert_eq!(chat.pass(5 * MINUTE).notices(), [Notice::ProviderSlow]);
    chat.input(busy_for(1)).pass(SECOND).input(busy_for(1)).pass(MINUTE);
    assert_eq!(chat.notices(), [Notice::ProviderSlow, Notice::ProviderRetry]);
    // A tool that takes its time is on show already.
    assert_eq!(chat.call(&[("look_up", "{}")]).pass(MINUTE).notices().len(), 2);
    assert_eq!(chat.tools_return("found").pass(15 * SECOND).notices().len(), 3);
}

fn miss_pointer_for(chat: &mut Chat, seconds: u32) -> &mut Chat {
    let mut refused = 0;
    for _ in 0..2 * seconds {
        if chat.requests > refused && chat.ending() == "running" {
            refused = chat.requests;
            chat.refuse(Cause::Chain, Code::UpstreamRejected);
        }
        chat.pass(SECOND / 2);
    }
    chat.pass(4 * SECOND)
}

#[test]
fn a_young_response_id_is_waited_for_when_nothing_else_has_the_conversation() {
    let mut chat = Chat::default();
    chat.agent.settings.state = StateMode::Pointer;
    miss_pointer_for(chat.send("I am Ada").reply("Hello").erase().send("Who am I?"), 33);
    assert!(chat.has_seen("I am Ada"));
    assert_eq!(miss_pointer_for(chat.reply("Ada").erase().send("And?"), 50).ending(), "failed: context_lost");
    assert_eq!(miss_pointer_for(chat.send("Still?"), 1).ending(), "failed: context_lost");
}
