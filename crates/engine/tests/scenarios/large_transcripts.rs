//! A transcript can be larger than any model takes, and larger than memory.

use baton_engine::{Outcome, Phase};
use baton_protocol::event::{Event, Notice};
use baton_protocol::limits;

use crate::chat::Chat;

#[test]
fn a_transcript_past_the_limit_is_summarised_without_being_sent_and_no_word_is_skipped() {
    let mut chat = Chat::default();
    let messages: Vec<_> = ["é", "word\n", "😀"].map(|unit| unit.repeat(3_000_000 / unit.len())).into();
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
        chat.call(&[("look_up", "{}")]).tools_give(Outcome::ok(letter.repeat(3_000_000)));
    }
    let shown = chat.events.iter().filter_map(|event| match event {
        Event::ToolResult { output, .. } => Some(output.as_ref()?.plain()[..11].to_owned()),
        _ => None,
    });
    assert_eq!(shown.collect::<Vec<_>>(), ["aaaaaaaaaaa", "bbbbbbbbbbb", "[Not shown:"]);
    assert!(chat.has_seen("ccc"));
}
