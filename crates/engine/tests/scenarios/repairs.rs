//! Nothing leaves the model's context without evidence, and what has been paid for is not lost.

use baton_protocol::error::Code;
use baton_protocol::event::{CutReason, Notice};
use baton_provider::fault::Cause;
use baton_provider::item::Account;

use crate::chat::Chat;

/// The provider filters every request that holds the word "rude", until the turn ends or gets past it.
fn filter_rudeness(chat: &mut Chat) {
    chat.object(|text| text.contains("rude"), |chat| chat.cut(CutReason::ContentFilter));
}

fn by_policy(chat: &mut Chat) -> &mut Chat {
    chat.refuse(Cause::Policy, Code::PolicyViolation)
}

#[test]
fn a_filtered_message_does_not_take_an_unfinished_turn_with_it() {
    let interruptions: [fn(&mut Chat) -> &mut Chat; 3] = [
        |chat| chat.stop(),
        |chat| chat.stream("Hel").stop(),
        |chat| chat.stream("Hel").cut(CutReason::MaxOutputTokens),
    ];
    for interrupt in interruptions {
        let mut chat = Chat::default();
        filter_rudeness(interrupt(chat.send("I am Ada")).send("Something rude"));
        assert_eq!(chat.ending(), "incomplete: content_filter");
        chat.send("Who am I?");
        assert!(chat.has_seen("I am Ada") && !chat.has_seen("rude"), "{:?}", chat.seen);
    }
}

#[test]
fn an_earlier_message_is_left_out_only_when_that_is_what_helps() {
    let mut chat = Chat::default();
    filter_rudeness(chat.send("I am Ada").stop().send("Something rude").stop().send("Who am I?"));
    assert!(chat.has_seen("I am Ada") && chat.has_seen("Who am I?"), "{:?}", chat.seen);
    assert_eq!(chat.reply("Ada").notices(), [Notice::ContextRepaired]);
}

fn overflowing() -> Chat {
    let mut chat = Chat::default();
    chat.send("I am Ada").reply("Hello").send("More").reply("More").send("Go on");
    chat.refuse(Cause::Overflow, Code::ContextOverflow).reply("They are Ada");
    chat
}

#[test]
fn a_summary_outlasts_a_reply_that_does_not_complete() {
    let interruptions: [fn(&mut Chat) -> &mut Chat; 4] = [
        |chat| chat.stop(),
        |chat| chat.stream("Well").stop(),
        |chat| chat.stream("Well").cut(CutReason::MaxOutputTokens),
        |chat| chat.refuse(Cause::Provider, Code::QuotaExceeded),
    ];
    for interrupt in interruptions {
        let mut chat = overflowing();
        assert_eq!(interrupt(&mut chat).notices(), [Notice::ContextCompacted]);
        chat.send("And?");
        assert!(chat.seen[0].ends_with("They are Ada") && !chat.has_seen("I am Ada"), "{:?}", chat.seen);
        assert_eq!(chat.summary_requests, 1);
    }
}

#[test]
fn a_message_that_can_never_fit_costs_the_conversation_nothing() {
    let mut chat = overflowing();
    while chat.turn().status().is_open() {
        let summaries = chat.summary_requests;
        chat.refuse(Cause::Overflow, Code::ContextOverflow);
        if chat.summary_requests > summaries {
            chat.reply("Shorter still");
        }
    }
    assert_eq!((chat.ending(), chat.notices()), ("failed: context_overflow".to_owned(), vec![]));
    assert_eq!(
        chat.send("Sorry").seen,
        ["user: I am Ada", "assistant: Hello", "user: More", "assistant: More", "user: Sorry"]
    );
}

#[test]
fn a_withheld_output_stays_withheld_once_the_provider_has_answered_without_it() {
    let mut chat = Chat::default();
    chat.send("Look").call(&[("look_up", "{}")]).tools_return("poison");
    chat.object(|text| text.contains("poison"), by_policy);
    assert_eq!(chat.stream("I could").stop().notices(), [Notice::ContextRepaired]);
    assert!(!chat.send("Go on").has_seen("poison"));
}

#[test]
fn an_omission_that_was_never_proved_is_forgotten() {
    let mut chat = Chat::default();
    chat.send("I am Ada").stop().send("Hello").object(|text| text.contains("Ada"), by_policy);
    assert!(!chat.has_seen("Ada"));
    assert_eq!(chat.stop().notices(), []);
    assert!(chat.send("Who am I?").has_seen("I am Ada"));
}

#[test]
fn a_fallback_gets_the_whole_tool_loop_and_the_next_turn_tries_the_first_model_again() {
    let mut chat = Chat::default();
    chat.agent.accounts.push(Account("second".to_owned()));
    chat.send("Look").call(&[("look_up", "{}")]).tools_return("found").refuse(Cause::Provider, Code::QuotaExceeded);
    assert_eq!((chat.turn().work.route, chat.notices()), (1, vec![Notice::ProviderFallback]));
    assert_eq!(chat.seen, ["user: Look", "call: look_up {}", "output: found"]);
    assert_eq!(chat.reply("Found").send("Thanks").turn().work.route, 0);
}

#[test]
fn two_turns_that_ran_out_of_quota_cast_no_suspicion_on_their_messages() {
    let mut chat = Chat::default();
    chat.send("I am Ada").refuse(Cause::Provider, Code::QuotaExceeded);
    chat.send("Hello?").refuse(Cause::Provider, Code::QuotaExceeded);
    chat.send("Anyone?").refuse(Cause::Provider, Code::UpstreamInvalid);
    assert_eq!(chat.ending(), "failed: upstream_invalid");
    assert!(chat.send("Who am I?").has_seen("I am Ada"));
}

#[test]
fn a_message_is_not_blamed_when_both_an_earlier_one_and_a_note_are_refused() {
    let mut chat = Chat::default();
    chat.send("Something rude").stop().send("Mail it").call(&[("send_mail", "{}")]).tools_return("rude reply");
    filter_rudeness(chat.reply("Sent").replace_with("Mail it again"));
    assert!(chat.has_seen("Mail it again") && chat.has_seen("send_mail"), "{:?}", chat.seen);
    assert_eq!(chat.reply("Done").ending(), "completed");
}
