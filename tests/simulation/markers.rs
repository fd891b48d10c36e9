//! Every piece of text holds a marker, so that what the model saw can be compared with what the user saw.
//!
//! `<u3>` is a user's message, `<f3>` its attachment, `<a3>` a model's words, `<c3>` a call's arguments and `<r3>` its
//! result. Baton's own sentences are turned into markers too, so that they survive in a summary.

use base64::prelude::{BASE64_STANDARD, Engine};

/// The provider refuses any request that holds this word.
pub const POISON: &str = "POISON";
/// The provider gives an empty `content_filter` reply to any step that holds this word.
pub const FILTERED: &str = "FILTERED";

/// Baton begins a tool's result with these words when it asks for a summary.
pub const RESULT_LEAD: &str = "Tool result:";
pub const RESULT: &str = "<result>";
pub const MESSAGE_WITHHELD: &str = "<message withheld>";
pub const OUTPUT_WITHHELD: &str = "<output withheld>";
/// This word stands for arguments or a result that a note no longer has.
pub const ERASED: &str = "erased";
/// The base64 of every attachment begins with this.
pub const ATTACHMENT_START: &str = "JVBERi1zaW11bGF0aW9u";

pub fn markers(text: &str) -> Vec<String> {
    text.split('<').skip(1).filter_map(|rest| Some(format!("<{}>", rest.split_once('>')?.0))).collect()
}

/// Gives the markers of a model's context, including those that stand for Baton's own sentences.
pub fn markers_of_context(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for line in text.lines() {
        if let Some(marker) = read_note_heading(line).or_else(|| read_note_entry(line)) {
            found.push(marker);
            continue;
        }
        let line = line
            .replace(RESULT_LEAD, RESULT)
            .replace("A message was left out here", MESSAGE_WITHHELD)
            .replace("its output is withheld", OUTPUT_WITHHELD);
        found.extend(markers(&line));
    }
    found
}

/// A note on the calls that a branch leaves behind begins with their number, and the names of their tools.
pub fn note_heading(count: usize, names: &str) -> String {
    format!("<note {count} {names}>")
}

/// The note then describes each call. The arguments and the result are each one word.
pub fn note_entry(name: &str, arguments: &str, status: &str, result: &str) -> String {
    let word = |text: &str| match markers(text).first() {
        Some(marker) => marker.replace(['<', '>'], ""),
        None if text == "(not kept)" => ERASED.to_owned(),
        None => "unmarked".to_owned(),
    };
    format!("<left {name} {} {status} {} >", word(arguments), word(result))
}

fn read_note_heading(line: &str) -> Option<String> {
    let (before, after) = line.split_once(" call(s) to these tools already ran, or may have: ")?;
    Some(note_heading(before.rsplit(' ').next()?.parse().ok()?, after.split_once('.')?.0))
}

fn read_note_entry(line: &str) -> Option<String> {
    let (call, outcome) = line.split_once(" ended as ")?;
    let (name, arguments) = call.split_once(' ')?;
    let (status, result) = outcome.split_once(": ")?;
    Some(note_entry(name, arguments, status, result))
}

/// An attachment's bytes follow from its name, so the provider can tell that it arrived whole.
pub fn attachment_url(filename: &str) -> String {
    let repeats = filename.bytes().map(usize::from).sum::<usize>() % 97;
    let bytes = format!("%PDF-simulation{}", filename.repeat(repeats));
    format!("data:application/pdf;base64,{}", BASE64_STANDARD.encode(bytes))
}
