//! Writes a Chat Completions request.

use serde_json::{Map, Value, json};

use super::quirks;
use crate::dialect::{Dialect, Quirk};
use crate::fault::{Cause, Fault};
use crate::item::{Content, Item, Media, Native};
use crate::prompt::{Prompt, ToolSpec};
use crate::writer::Writer;
use baton_protocol::digest::digest;
use baton_protocol::error::Code;
use baton_protocol::ids::CallId;
use baton_protocol::json::{self, string_at};

const RESPONSES_ONLY: [&str; 5] =
    ["include", "context_management", "max_tool_calls", "truncation", "background_options"];

/// Lets one `params` table serve both APIs. Chat's own names pass through.
pub fn translate_params(params: Map<String, Value>) -> Result<Map<String, Value>, String> {
    let mut translated = Map::new();
    for (name, value) in params {
        let (name, value) = match name.as_str() {
            "max_output_tokens" => ("max_completion_tokens", Some(value)),
            "reasoning" => ("reasoning_effort", value.get("effort").cloned()),
            "text" => ("verbosity", value.get("verbosity").cloned()),
            "tool_choice" if value.get("name").is_some() => {
                ("tool_choice", Some(json!({ "type": "function", "function": { "name": string_at(&value, "/name") } })))
            }
            name if RESPONSES_ONLY.contains(&name) => {
                return Err(format!(
                    "params.{name}: Chat Completions has no such field. Give this model its own `params`"
                ));
            }
            name => (name, Some(value)),
        };
        translated.extend(value.map(|value| (name.to_owned(), value)));
    }
    Ok(translated)
}

pub fn write(prompt: &Prompt) -> Result<Writer, Fault> {
    let dialect = prompt.dialect;
    let mut fields = prompt.common_fields(prompt.pseudonyms.filter(|_| dialect.has(Quirk::TakesPseudonyms)));
    fields.entry("stream_options").or_insert_with(|| json!({ "include_usage": true }));
    let tools: Vec<_> = prompt.tools.iter().filter_map(|tool| definition(tool, dialect)).collect();
    if !tools.is_empty() {
        fields.insert("tools".to_owned(), tools.into());
    }
    let (format, rule) = prompt.format().map(|format| quirks::response_format(format, dialect)).unzip();
    fields.extend(format.map(|format| ("response_format".to_owned(), format)));
    let mut fields = prompt.without_refused(fields);
    quirks::rename_output_limit(&mut fields, dialect);

    let mut writer = Writer::open(fields, "messages", prompt.items);
    let with_rule = rule.flatten().map(|rule| format!("{}\n\n{rule}", prompt.instructions));
    let instructions = with_rule.as_deref().map_or(prompt.instructions, str::trim_start);
    if !instructions.is_empty() {
        writer.json(&json!({ "role": "system", "content": instructions }));
    }
    // Many chat templates insist that user and assistant take turns, so neighbours of one role are joined.
    let same_message = |a: &Item, b: &Item| {
        matches!(
            (a, b),
            (Item::User(_), Item::User(_))
                | (Item::Assistant(_) | Item::Call { .. }, Item::Assistant(_) | Item::Call { .. })
        )
    };
    let mut after_tool = false;
    for group in prompt.items.chunk_by(same_message) {
        match group {
            [Item::User(_), ..] => {
                if after_tool {
                    write_assistant(&mut writer, assistant_message("(I was interrupted.)", Vec::new()), dialect);
                }
                write_user(writer.next(), group)?;
            }
            [Item::Output { call, text }] => {
                let id = call.provider_id.clone().unwrap_or_else(|| short_id(&call.id));
                writer.next().json(&json!({ "role": "tool", "tool_call_id": id, "content": text }));
            }
            [Item::Reply { native, .. }] => {
                native.iter().for_each(|message| write_native(&mut writer, message, dialect))
            }
            _ => write_assistant(&mut writer, assistant(group), dialect),
        }
        after_tool = matches!(group, [Item::Output { .. }]);
    }
    Ok(writer)
}

fn definition(tool: &ToolSpec, dialect: &Dialect) -> Option<Value> {
    let ToolSpec::Function(function) = tool else { return None };
    let mut fields = object(json!(function));
    if dialect.has(Quirk::RefusesStrict) && !function.strict {
        fields.shift_remove("strict");
    }
    Some(json!({ "type": "function", "function": fields }))
}

fn write_assistant(writer: &mut Writer, message: Map<String, Value>, dialect: &Dialect) {
    writer.next().json(&quirks::adapt_assistant_message(message, dialect));
}

fn write_native(writer: &mut Writer, message: &Native, dialect: &Dialect) {
    if quirks::concern_assistant_messages(dialect) {
        write_assistant(writer, serde_json::from_str(message.raw.get()).unwrap_or_default(), dialect);
    } else {
        writer.next().raw(message.raw.get());
    }
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(fields) = value { fields } else { Map::new() }
}

/// Mistral takes only ids of nine letters and digits.
fn short_id(id: &CallId) -> String {
    json::cut(&digest(&[id.as_str()]), 9).to_owned()
}

pub(super) fn tool_call(id: &str, name: &str, arguments: &str) -> Map<String, Value> {
    // Servers parse the arguments of earlier calls, and refuse the whole request if a model once garbled them.
    let arguments = if json::foreign(arguments).is_ok_and(|value| value.is_object()) { arguments } else { "{}" };
    object(json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } }))
}

pub(super) fn assistant_message(text: &str, calls: Vec<Value>) -> Map<String, Value> {
    object(match calls.is_empty() {
        true => json!({ "role": "assistant", "content": text }),
        false => {
            json!({ "role": "assistant", "content": Some(text).filter(|text| !text.is_empty()), "tool_calls": calls })
        }
    })
}

fn assistant(group: &[Item]) -> Map<String, Value> {
    let mut texts = Vec::new();
    let mut calls = Vec::new();
    for item in group {
        match item {
            Item::Assistant(text) => texts.push(text.as_str()),
            Item::Call { id, name, arguments } => calls.push(tool_call(&short_id(id), name, arguments).into()),
            _ => {}
        }
    }
    assistant_message(&texts.join("\n\n"), calls)
}

fn write_user(writer: &mut Writer, group: &[Item]) -> Result<(), Fault> {
    let parts = group.iter().flat_map(|item| match item {
        Item::User(parts) => parts.as_slice(),
        _ => &[],
    });
    writer.raw(r#"{"role":"user","content":"#);
    if let Some(texts) = parts.clone().map(Content::text).collect::<Option<Vec<_>>>() {
        writer.joined(&texts, "\n\n").raw("}");
        return Ok(());
    }
    writer.raw("[");
    for part in parts {
        writer.next();
        match part {
            Content::Text(text) => writer.json(&json!({ "type": "text", "text": text })),
            Content::Image(media) => writer.raw(r#"{"type":"image_url","image_url":{"url":"#).url(media).raw("}}"),
            Content::File { media: Media::Url(_), .. } => {
                let problem = "Chat Completions cannot fetch a file by URL; send it inline";
                return Err(Fault {
                    http_status: Some(400),
                    ..Fault::new(Cause::Attachment, Code::InputRejected, problem)
                });
            }
            Content::File { media, filename } => writer
                .raw(r#"{"type":"file","file":{"filename":"#)
                .json(filename)
                .raw(r#","file_data":"#)
                .url(media)
                .raw("}}"),
        };
    }
    writer.raw("]}");
    Ok(())
}
