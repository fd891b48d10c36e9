//! A branch can drop words, but not effects.

use baton_engine::Outcome;
use baton_protocol::error::Code;
use baton_protocol::event::{Authority, EarlierRun, ToolStatus};
use baton_protocol::time::MINUTE;
use baton_provider::fault::Cause;
use baton_provider::reply::Callee;

use crate::chat::Chat;

const REFUND: (&str, &str) = ("refund", r#"{"order":7,"amount":20}"#);

fn refunded() -> Chat {
    let mut chat = Chat::default();
    chat.send("Refund me").call(&[REFUND]).approve().tools_return("refund R1 made");
    chat
}

#[test]
fn a_regenerated_turn_is_told_of_the_refund_and_cannot_repeat_it() {
    let mut chat = refunded();
    chat.reply("Done").replace_with("Refund me");
    assert!(chat.seen[0].contains(r#"refund {"order":7,"amount":20} ended as ok: refund R1 made"#), "{:?}", chat.seen);
    assert_eq!(chat.seen[1..], ["user: Refund me"]);
    chat.call(&[("refund", r#"{ "amount": 20.0, "order": 7 }"#)]);
    assert_eq!((chat.results(), &chat.ran), (vec!["recorded ok".to_owned()], &vec!["refund".to_owned()]));
    assert!(chat.seen.last().unwrap().ends_with("refund R1 made"));
}

#[test]
fn it_stays_so_however_often_the_turn_is_replaced() {
    let mut chat = refunded();
    chat.reply("Done");
    for text in ["Refund me", "Please refund me", "Refund me"] {
        chat.replace_with(text).call(&[REFUND]).reply("Done");
        assert_eq!(chat.results(), ["recorded ok"]);
    }
    assert_eq!(chat.ran, ["refund"]);
}

#[test]
fn editing_an_early_message_leaves_a_later_turns_refund_behind_too() {
    let mut chat = Chat::default();
    chat.send("Hello").reply("Hi").send("Refund me").call(&[REFUND]).approve().tools_return("R1").reply("Done");
    chat.send("Thanks").reply("Welcome").send_after(0, "Hello again").call(&[REFUND]);
    assert_eq!((chat.results(), chat.ran.len()), (vec!["recorded ok".to_owned()], 1));
}

#[test]
fn other_arguments_are_another_call() {
    let mut chat = refunded();
    chat.reply("Done").replace_with("Refund order 8").call(&[("refund", r#"{"order":8,"amount":20}"#)]);
    assert_eq!(chat.waiting()[0].ran_before, None);
    assert_eq!(chat.approve().ran, ["refund", "refund"]);
}

#[test]
fn a_later_message_may_ask_again_and_the_approver_sees_that_it_ran() {
    let mut chat = refunded();
    let at = chat.now;
    chat.reply("Done").replace_with("Refund me").reply("That is done").pass(MINUTE);
    chat.send("Do it a second time").call(&[REFUND]);
    assert_eq!(chat.waiting()[0].ran_before, Some(EarlierRun { at, status: ToolStatus::Ok }));
    assert_eq!(chat.approve().ran, ["refund", "refund"]);
}

#[test]
fn a_call_that_may_have_run_is_not_repeated_either() {
    let mut chat = Chat::default();
    chat.send("Mail me").call(&[("send_mail", "{}")]).stop().replace_with("Mail me").call(&[("send_mail", "")]);
    assert_eq!((chat.results(), chat.ran.len()), (vec!["recorded unknown".to_owned()], 1));
    assert!(chat.seen.last().unwrap().contains("may have taken effect"));
}

#[test]
fn calls_that_changed_nothing_leave_nothing_behind() {
    let mut chat = Chat::default();
    chat.send("Go").call(&[("look_up", "{}")]).tools_return("found");
    chat.call(&[("send_mail", "{}")]).tools_give(Outcome::without_effect(ToolStatus::Error, "404"));
    chat.call(&[REFUND]).decide(Authority::User, false).reply("Nothing done").replace_with("Go");
    assert_eq!(chat.seen, ["user: Go"]);
    chat.call(&[("look_up", "{}"), ("send_mail", "{}")]);
    assert_eq!(chat.ran, ["look_up", "send_mail", "look_up", "send_mail"]);
}

#[test]
fn going_back_to_an_old_branch_tells_it_of_the_other_one_once() {
    let mut chat = Chat::default();
    chat.send("Hello")
        .reply("Hi")
        .replace_with("Mail me")
        .call(&[("send_mail", "{}")])
        .tools_return("sent")
        .reply("Ok");
    chat.send_after(1, "Mail me now")
        .call(&[("send_mail", "{}")])
        .tools_return("sent again")
        .reply("Ok")
        .send("Thanks");
    assert_eq!(chat.seen.iter().filter(|line| line.contains("another version")).count(), 1);
    assert_eq!(chat.ran, ["send_mail", "send_mail"]);
}

#[test]
fn the_note_outlives_a_rejected_edit_and_its_details_can_be_withheld() {
    let by_policy: fn(&mut Chat) -> &mut Chat = |chat| chat.refuse(Cause::Policy, Code::PolicyViolation);
    let mut chat = refunded();
    chat.reply("Done").replace_with("Something harmless").object(|text| text.contains("R1"), by_policy);
    assert!(chat.has_seen("refund") && !chat.has_seen("R1"), "{:?}", chat.seen);

    let mut chat = refunded();
    chat.reply("Done").replace_with("Something forbidden").object(|text| text.contains("forbidden"), by_policy);
    assert_eq!(chat.ending(), "failed: policy_violation");
    chat.send("Sorry");
    assert!(chat.has_seen("R1") && !chat.has_seen("forbidden"), "{:?}", chat.seen);
}

#[test]
fn trying_a_failed_turn_again_goes_on_from_its_tool_results() {
    let mut chat = refunded();
    chat.call(&[("look_up", "{}")]).tools_return("found").stream("Your ref");
    let before_failure = chat.seen.clone();
    for _ in 0..2 {
        chat.refuse(Cause::Provider, Code::QuotaExceeded).replace_with("Refund me");
        assert_eq!(chat.seen, before_failure);
        assert_eq!(chat.results(), ["ok", "ok"]);
    }
    chat.reply("All done").send("Thanks");
    assert_eq!(chat.seen[before_failure.len()..], ["assistant: All done", "user: Thanks"]);
    assert_eq!(chat.ran, ["refund", "look_up"]);
}

#[test]
fn a_retry_can_be_rebuilt_in_full_without_the_failed_turns_half_answer() {
    let mut chat = refunded();
    let before_failure = chat.seen.clone();
    chat.stream("Your ref").refuse(Cause::Provider, Code::QuotaExceeded).replace_with("Refund me");
    chat.refuse(Cause::Chain, Code::UpstreamRejected);
    assert_eq!(chat.seen, before_failure);
    assert_eq!(chat.call(&[REFUND]).results(), ["ok", "recorded ok"]);
}

#[test]
fn a_failed_turn_that_is_edited_begins_afresh() {
    let mut chat = refunded();
    chat.refuse(Cause::Provider, Code::QuotaExceeded).replace_with("Never mind");
    assert_eq!((chat.seen.len(), chat.has_seen("R1"), chat.results().len()), (2, true, 0));
}

#[test]
fn a_call_whose_arguments_are_unknown_matches_any_call_to_its_tool() {
    let mut chat = refunded();
    chat.reply("Done").erase().migrate(|turn| turn.side_effects[0].signature = None).replace_with("Refund me");
    chat.call(&[REFUND, ("send_mail", "{}")]).tools_return("sent").reply("Done");
    assert_eq!(chat.results(), ["recorded ok", "ok"]);
    assert!(chat.send("Do it a second time").call(&[REFUND]).waiting()[0].ran_before.is_some());
}

#[test]
fn a_namesake_of_another_tool_matches_only_if_that_is_known_by_its_name_alone() {
    for is_known_only_by_name in [true, false] {
        let mut chat = refunded();
        chat.reply("Done").migrate(|turn| {
            turn.side_effects[0].callee = Callee::Mcp { server: "crm".to_owned(), name: "refund".to_owned() };
            turn.side_effects[0].is_known_only_by_name = is_known_only_by_name;
        });
        chat.replace_with("Refund me").call(&[REFUND]);
        assert_eq!(chat.results() == ["recorded ok"], is_known_only_by_name);
    }
}
