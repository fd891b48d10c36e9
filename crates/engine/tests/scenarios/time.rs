//! Deadlines, waits and back-offs.

use baton_engine::Input;
use baton_protocol::event::Authority;
use baton_protocol::time::{DAY, HOUR, MINUTE, SECOND};
use baton_provider::fault::Fault;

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
