//! Judging calls, and taking answers.

use baton_engine::{Effect, Input, Reservation, Task};
use baton_protocol::error::Code;
use baton_protocol::event::{Authority, Need};
use baton_protocol::policy::Policy;
use baton_protocol::requests::Answer;
use baton_protocol::usage::Tokens;

use crate::chat::Chat;

#[test]
fn the_turn_waits_only_after_the_calls_that_can_run_have_finished() {
    let mut chat = Chat::default();
    chat.send("Go").call(&[
        ("refund", "{}"),
        ("look_up", "{}"),
        ("read_cart", "{}"),
        ("made_up", "{}"),
        ("look_up", "{"),
    ]);
    assert_eq!(
        (chat.ending(), chat.results()),
        ("running".to_owned(), vec!["error".to_owned(), "invalid_arguments".to_owned()])
    );
    let needs: Vec<_> = chat.tools_return("found").waiting().iter().map(|call| call.needs).collect();
    assert_eq!(needs, [Need::Approval, Need::Output]);
}

#[test]
fn one_wrong_answer_refuses_them_all() {
    let mut chat = Chat::default();
    chat.send("Go").call(&[("refund", "{}"), ("pay_out", "{}")]);
    let approve_all = chat.waiting().iter().map(|call| Answer {
        call_id: call.call_id.clone(),
        approved: Some(true),
        ..Answer::default()
    });
    assert_eq!(chat.try_answers(Authority::User, approve_all.collect()), Err(Code::CallNotWaiting));
    assert_eq!((chat.waiting().len(), chat.ran.len()), (2, 0));
}

#[test]
fn an_approval_does_not_outlast_a_stricter_policy() {
    let mut chat = Chat::default();
    chat.send("Go").call(&[("refund", "{}")]);
    chat.agent.tools.iter_mut().for_each(|tool| tool.policy = Policy::Review);
    assert_eq!(chat.approve().waiting()[0].needs, Need::Review);
    assert_eq!(chat.decide(Authority::Operator, true).ran, ["refund"]);
}

#[test]
fn the_calls_of_the_last_allowed_step_do_not_run() {
    let mut chat = Chat::default();
    chat.agent.settings.max_steps = 1;
    chat.send("Go").call(&[("send_mail", "{}")]);
    assert_eq!((chat.ending(), chat.ran.len()), ("incomplete: max_steps".to_owned(), 0));
    assert!(chat.send("Well?").has_seen("did not run: the turn reached its limit of steps"));
}

#[test]
fn each_request_is_reserved_first_and_a_refusal_ends_the_turn() {
    let mut chat = Chat::default();
    chat.agent.settings.has_budget = true;
    assert_eq!(chat.send("Go").requests, 0);
    let reservation = Reservation { id: "r".into(), agent: "shop".into(), ledgers: Vec::new(), tokens: Tokens(999) };
    chat.input(Input::Reserved(Ok(reservation))).call(&[("look_up", "{}")]).tools_return("found");
    chat.input(Input::Reserved(Err(Code::BudgetExceeded.because("spent"))));
    assert_eq!((chat.ending(), chat.requests), ("failed: budget_exceeded".to_owned(), 1));
    let used = chat.turn().usage.total_tokens;
    assert!(
        matches!(&chat.effects[..], [Effect::Run(Task::Reserve(_)), Effect::Settle(settled), Effect::Run(Task::Reserve(_))] if settled.tokens == used),
        "{:?}",
        chat.effects
    );
}

#[test]
fn a_call_that_the_browser_was_given_may_have_run_whatever_its_policy_becomes() {
    let mut chat = Chat::default();
    chat.send("Go").call(&[("refund", "{}"), ("read_cart", "{}")]);
    chat.agent.tools.iter_mut().for_each(|tool| tool.policy = Policy::Deny);
    assert_eq!(chat.approve().results(), ["denied", "unknown"]);
    assert!(chat.has_seen("may have taken effect"));
}
