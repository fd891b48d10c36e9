//! Judging calls, and taking answers.

use baton_engine::{Effect, Input, Task};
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
fn a_request_asks_the_budget_only_if_its_lease_is_short_and_a_refusal_ends_the_turn() {
    let mut chat = Chat::default();
    chat.agent.settings.reserved_output = Some(Tokens(900));
    assert_eq!(chat.send("Go").requests, 0);
    chat.input(Input::Reserved(Ok(Tokens(999)))).call(&[("look_up", "{}")]).leased = Tokens(999);
    chat.tools_return("found").call(&[("look_up", "{}")]).leased = Tokens(899);
    chat.tools_return("found").input(Input::Reserved(Err(Code::BudgetExceeded.because("spent"))));
    assert_eq!((chat.ending(), chat.requests), ("failed: budget_exceeded".to_owned(), 2));
    assert!(matches!(&chat.effects[..], [Effect::Run(Task::Reserve(_)), Effect::Run(Task::Reserve(_))]));
}
