//! A transcript can be larger than any model takes, and larger than memory.

use baton_engine::{Outcome, Phase};
use baton_protocol::event::{Event, Notice};
use baton_protocol::limits;

use crate::chat::Chat;

#[test]
fn a_transcript_past_the_limit_is_summarised_without_being_sent_and_no_word_is_skipped() {
    let mut chat = Chat::default();
    let messages: Vec<_> = ["é", "word\n", "😀"].map(|unit| unit.repeat(3_500_000 / unit.len())).into();
    for message in &messages {
        chat.send(message).stop();
    }
    assert_eq!(chat.requests, 3);

    chat.send("Hi");
    let mut summarised = String::new();
    while matches!(chat.turn().phase, Phase::Summarising(..)) {
        summarised += chat.last_request.trim_start_matches("Summary so far: Long.\n\n");
        chat.reply("Long.");
    }
    assert!(summarised == messages.iter().map(|message| format!("User: {message}\n")).collect::<String>());
    assert_eq!((chat.seen.len(), chat.has_seen("Long.")), (2, true));
    assert_eq!(chat.reply("Hello").notices(), [Notice::ContextCompacted]);
}

#[test]
fn outputs_past_what_a_turn_may_show_still_reach_the_model() {
    let mut chat = Chat::default();
    chat.agent.tools[0].max_output_bytes = limits::TOOL_REPLY_BYTES;
    chat.send("Go");
    for letter in ["a", "b", "c"] {
        chat.call(&[("look_up", "{}")]).tools_give(Outcome::ok(letter.repeat(2_000_000)));
    }
    let shown = chat.events.iter().filter_map(|event| match event {
        Event::ToolResult { output, .. } => Some(output.as_ref()?.plain().chars().take(11).collect::<String>()),
        _ => None,
    });
    assert_eq!(shown.collect::<Vec<_>>(), ["aaaaaaaaaaa", "bbbbbbbbbbb", "[Not shown:"]);
    assert!(chat.has_seen("ccc"));
}

#[test]
fn a_turn_takes_no_further_step_once_its_replies_pass_the_limit() {
    let mut chat = Chat::default();
    chat.send("Go").stream(&"a".repeat(1_500_000)).call(&[("look_up", "{}")]).tools_return("found");
    chat.stream(&"b".repeat(1_500_000)).call(&[("look_up", "{}")]);
    assert_eq!((chat.ending().as_str(), chat.ran.len()), ("incomplete: max_output_tokens", 1));
}
