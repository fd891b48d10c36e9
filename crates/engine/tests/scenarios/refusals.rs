//! A refusal ends well whatever its words are, because its cause is found by trying.

use std::cell::Cell;

use baton_engine::{Effect, Input, Phase, StateMode};
use baton_protocol::error::Code;
use baton_protocol::event::{CutReason, Notice};
use baton_protocol::time::{MINUTE, SECOND};
use baton_provider::fault::{Cause, Fault};
use baton_provider::item::Account;

use crate::chat::Chat;

type Objection = fn(&mut Chat) -> &mut Chat;

const UNEXPLAINED: Objection = |chat| chat.refuse(Cause::Unexplained, Code::UpstreamRejected);
const OBJECTIONS: [Objection; 6] = [
    UNEXPLAINED,
    |chat| chat.refuse(Cause::Input, Code::InputRejected),
    |chat| chat.refuse(Cause::Attachment, Code::InputRejected),
    |chat| chat.refuse(Cause::Item, Code::UpstreamRejected),
    |chat| chat.refuse(Cause::Policy, Code::PolicyViolation),
    |chat| chat.cut(CutReason::ContentFilter),
];

fn has_poison(text: &str) -> bool {
    text.contains("poison")
}

fn acquainted() -> Chat {
    let mut chat = Chat::default();
    chat.send("I am Ada").reply("Hello").send("Nice day").reply("It is");
    chat
}

#[test]
fn a_refusal_of_the_key_or_a_setting_loses_no_message() {
    let mut chat = acquainted();
    assert_eq!(chat.send("Third").object(|_| true, UNEXPLAINED).ending(), "failed: upstream_rejected");
    assert_eq!((chat.notices(), chat.summary_requests), (vec![], 0));
    assert_eq!(chat.send("Fourth").seen[3..], ["assistant: It is", "user: Third", "user: Fourth"]);
    assert!(!chat.effects.iter().any(|effect| matches!(effect, Effect::MarkDown(_))));
}

#[test]
fn a_fallback_gets_the_whole_conversation_before_anything_is_left_out() {
    let mut chat = acquainted();
    chat.agent.accounts.push(Account("second".to_owned()));
    chat.send("Third");
    while chat.turn().work.route == 0 {
        UNEXPLAINED(&mut chat);
    }
    assert_eq!((chat.reply("Here").notices(), chat.seen.len()), (vec![Notice::ProviderFallback], 5));
}

#[test]
fn a_message_is_blamed_only_when_it_is_refused_by_itself() {
    for objection in OBJECTIONS {
        let mut chat = acquainted();
        assert_ne!(chat.send("poison").object(has_poison, objection).ending(), "running");
        assert!(chat.send("Next").has_seen("It is") && !chat.has_seen("poison"), "{:?}", chat.seen);
    }
    assert_eq!(Chat::default().send("poison").object(has_poison, UNEXPLAINED).ending(), "failed: input_rejected");
    assert_eq!(acquainted().send("poison").object(has_poison, UNEXPLAINED).ending(), "failed: input_rejected");
}

#[test]
fn a_refusal_that_does_not_come_again_leaves_nothing_out() {
    for objection in OBJECTIONS {
        let mut chat = acquainted();
        objection(chat.send("Third")).object(|_| false, objection).reply("Fine");
        assert_eq!((chat.ending().as_str(), chat.seen.len(), chat.summary_requests), ("completed", 5, 0));
    }
}

#[test]
fn a_refused_output_is_withheld_and_nothing_else_is() {
    for objection in OBJECTIONS {
        let mut chat = acquainted();
        chat.send("Look").call(&[("look_up", "{}")]).tools_return("poison").object(has_poison, objection);
        assert!(chat.reply("Sorry").notices().ends_with(&[Notice::ContextRepaired]));
        assert!(chat.seen.len() == 7 && chat.seen[6].contains("withheld"), "{:?}", chat.seen);
    }
}

#[test]
fn the_models_own_last_answer_is_left_out_if_that_is_what_it_refuses() {
    for objection in OBJECTIONS {
        let mut chat = acquainted();
        chat.send("Third").reply("poison").send("Fourth").stop().send("Fifth").object(has_poison, objection);
        assert!(chat.reply("Fine").notices().ends_with(&[Notice::ContextRepaired]));
        assert!(chat.seen[5].contains("left out"), "{:?}", chat.seen);
        assert_eq!([&chat.seen[4], &chat.seen[6], &chat.seen[7]], ["user: Third", "user: Fourth", "user: Fifth"]);
        assert!(!chat.send("Sixth").has_seen("poison"));
    }
}

#[test]
fn old_text_that_comes_to_be_refused_is_left_out_of_a_summary() {
    for objection in OBJECTIONS {
        let mut chat = Chat::default();
        chat.send("I am Ada").reply("Hello").send("poison").reply("Hm").send("Ada likes tea").reply("Good");
        chat.send("More").reply("More").send("Who am I?").object(has_poison, objection).reply("Ada");
        assert!(chat.notices().ends_with(&[Notice::ContextRepaired, Notice::ContextCompacted]));
        assert!(chat.has_seen("I am Ada") && chat.has_seen("Ada likes tea"), "{:?}", chat.seen);
    }
}

#[test]
fn an_overflow_in_unknown_words_is_summarised_with_no_gap() {
    let mut chat = Chat::default();
    chat.send("I am Ada").reply("Hello");
    for _ in 0..40 {
        chat.send(&"word ".repeat(100)).reply("Yes");
    }
    chat.send("Who am I?").object(|text| text.len() > 8000, UNEXPLAINED).reply("Ada");
    assert_eq!(chat.notices(), [Notice::ContextCompacted]);
    assert!(chat.has_seen("I am Ada"), "{:?}", chat.seen);
}

#[test]
fn a_provider_that_refuses_every_summary_does_not_cost_the_conversation_its_past() {
    let mut chat = acquainted();
    chat.send("Third").refuse(Cause::Overflow, Code::ContextOverflow);
    chat.object(|text| !text.starts_with("user: "), UNEXPLAINED);
    assert!(chat.ending() != "running" && chat.send("Fourth").has_seen("I am Ada"), "{:?}", chat.seen);
}

#[test]
fn a_restart_in_the_middle_of_a_probe_asks_it_again() {
    let mut chat = acquainted();
    chat.send("poison").refuse(Cause::Policy, Code::PolicyViolation).reply("Hi").restart();
    assert_eq!(chat.last_request, "user: poison");
    assert_eq!(chat.object(has_poison, UNEXPLAINED).ending(), "failed: policy_violation");
}

#[test]
fn a_blank_answer_to_a_user_is_retried_and_fails_but_one_to_a_tool_is_enough() {
    let mut chat = Chat::default();
    chat.send("Hello").reply("").pass(MINUTE).reply(" \n").pass(MINUTE).reply("");
    assert_eq!(chat.ending(), "failed: upstream_invalid");
    chat.send("Look").call(&[("look_up", "{}")]).tools_return("found").reply("");
    assert_eq!(
        (chat.ending().as_str(), &chat.seen[..2]),
        ("completed", &["user: Hello".to_owned(), "user: Look".to_owned()][..])
    );
}

#[test]
fn a_refusal_that_names_the_messages_but_meets_a_greeting_too_loses_no_message() {
    for objection in OBJECTIONS {
        let mut chat = acquainted();
        assert_eq!(chat.send("Third").object(|_| true, objection).ending(), "failed: upstream_rejected");
        assert!(chat.send("Fourth").has_seen("Third"));
    }
}

#[test]
fn a_fallback_that_is_broken_does_not_stop_the_repair() {
    let mut chat = acquainted();
    chat.agent.accounts.push(Account("second".to_owned()));
    chat.send("Third").reply("poison").send("Fourth");
    while chat.turn().work.route == 0 {
        UNEXPLAINED(&mut chat);
    }
    chat.refuse(Cause::Provider, Code::QuotaExceeded).object(has_poison, UNEXPLAINED).reply("Fine");
    assert_eq!((chat.ending().as_str(), chat.turn().work.route), ("completed", 0));
}

fn with_status(status: u16, code: Code) -> Input {
    Input::Faulted(Fault { http_status: Some(status), ..Fault::new(Cause::Provider, code, "no") })
}

#[test]
fn a_firewall_that_stops_old_text_is_found_out_at_the_third_failure_and_costs_no_message() {
    let mut chat = Chat::default();
    chat.send("I am Ada").reply("poison").send("More").reply("More");
    for text in ["One", "Two", "Three"] {
        chat.send(text).object(has_poison, |chat| chat.input(with_status(403, Code::UpstreamAuth)));
    }
    assert_eq!(chat.reply("Fine").ending(), "completed");
    assert!(chat.has_seen("I am Ada") && chat.has_seen("Three"), "{:?}", chat.seen);
}

/// Gives a 500, and waits out the pause before a retry.
fn crash(chat: &mut Chat) -> &mut Chat {
    let fault = Fault { http_status: Some(500), ..Fault::new(Cause::Transient, Code::UpstreamError, "no") };
    chat.input(Input::Faulted(fault)).pass(2 * SECOND)
}

#[test]
fn a_server_that_always_crashes_on_old_text_is_found_out() {
    let mut chat = Chat::default();
    chat.send("I am Ada").reply("poison").send("More").reply("More");
    for text in ["One", "Two", "Three"] {
        chat.send(text).object(has_poison, crash);
    }
    assert_eq!(chat.reply("Fine").ending(), "completed");
    assert!(chat.has_seen("I am Ada") && chat.has_seen("Three"), "{:?}", chat.seen);
}

#[test]
fn one_more_crash_at_the_end_of_an_outage_is_no_proof_against_the_conversation() {
    let mut chat = acquainted();
    chat.send("One").object(|_| true, crash).send("Two").object(|_| true, crash).send("Three");
    while !matches!(chat.turn().phase, Phase::Probing(..)) {
        crash(&mut chat);
    }
    let has_crashed = Cell::new(false);
    chat.object(|request| request.contains("Two") && !has_crashed.replace(true), crash).reply("Fine");
    assert_eq!(chat.ending(), "completed");
    assert!(has_crashed.get() && ["It is", "One", "Two"].iter().all(|text| chat.has_seen(text)), "{:?}", chat.seen);
}

#[test]
fn an_outage_during_a_repair_does_not_lead_to_a_harsher_one() {
    let mut chat = acquainted();
    chat.send("One").object(|_| true, crash).send("poison").object(|_| true, crash);
    chat.send("Three").object(has_poison, UNEXPLAINED);
    while !matches!(chat.turn().phase, Phase::Ended { .. } | Phase::Probing(..)) {
        crash(&mut chat);
    }
    assert_eq!(chat.ending(), "failed: upstream_error");
}

#[test]
fn failures_of_the_key_cast_no_suspicion_on_a_message() {
    let mut chat = acquainted();
    chat.send("One")
        .input(with_status(401, Code::UpstreamAuth))
        .send("Two")
        .input(with_status(401, Code::UpstreamAuth));
    assert_eq!(chat.send("Three").input(with_status(503, Code::UpstreamError)).ending(), "failed: upstream_error");
}

#[test]
fn under_pointer_refused_text_that_is_erased_tells_the_user_to_start_afresh() {
    let mut chat = Chat::default();
    chat.agent.settings.state = StateMode::Pointer;
    chat.send("Hello").reply("poison").erase().send("More").object(has_poison, UNEXPLAINED);
    assert_eq!(chat.ending(), "failed: context_lost");
}
