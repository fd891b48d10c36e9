//! Writes a Chat Completions request.

use serde_json::{Map, Value, json};

use crate::fault::{Cause, Fault};
use crate::item::{Content, Item, Media};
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
    // Other servers often refuse fields that they do not know.
    let mut fields = prompt.common_fields(prompt.pseudonyms.filter(|_| prompt.is_for_openai));
    fields.entry("stream_options").or_insert_with(|| json!({ "include_usage": true }));
    let definition = |tool: &ToolSpec| match tool {
        ToolSpec::Function(function) => Some(json!({ "type": "function", "function": function })),
        ToolSpec::Hosted(_) | ToolSpec::HostedMcp { .. } => None,
    };
    let tools: Vec<_> = prompt.tools.iter().filter_map(definition).collect();
    if !tools.is_empty() {
        fields.insert("tools".to_owned(), tools.into());
    }
    if let Some(format) = prompt.format() {
        fields.insert("response_format".to_owned(), json!({ "type": "json_schema", "json_schema": format }));
    }

    let mut writer = Writer::open(fields, prompt.omit, "messages");
    if !prompt.instructions.is_empty() {
        writer.json(&json!({ "role": "system", "content": prompt.instructions }));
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
                    writer.next().json(&json!({ "role": "assistant", "content": "(I was interrupted.)" }));
                }
                write_user(writer.next(), group)?;
            }
            [Item::Output { call, text }] => {
                let id = call.provider_id.clone().unwrap_or_else(|| short_id(&call.id));
                writer.next().json(&json!({ "role": "tool", "tool_call_id": id, "content": text }));
            }
            [Item::Reply { native, .. }] => {
                for message in native {
                    writer.next().raw(message.raw.get());
                }
            }
            _ => {
                writer.next().json(&assistant(group));
            }
        }
        after_tool = matches!(group, [Item::Output { .. }]);
    }
    Ok(writer)
}

/// Mistral takes only ids of nine letters and digits.
fn short_id(id: &CallId) -> String {
    json::cut(&digest(&[id.as_str()]), 9).to_owned()
}

pub(super) fn tool_call(id: &str, name: &str, arguments: &str) -> Value {
    // Servers parse the arguments of earlier calls, and refuse the whole request if a model once garbled them.
    let arguments = if json::foreign(arguments).is_ok_and(|value| value.is_object()) { arguments } else { "{}" };
    json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } })
}

pub(super) fn assistant_message(text: &str, calls: Vec<Value>) -> Value {
    match calls.is_empty() {
        true => json!({ "role": "assistant", "content": text }),
        false => {
            json!({ "role": "assistant", "content": Some(text).filter(|text| !text.is_empty()), "tool_calls": calls })
        }
    }
}

fn assistant(group: &[Item]) -> Value {
    let mut texts = Vec::new();
    let mut calls = Vec::new();
    for item in group {
        match item {
            Item::Assistant(text) => texts.push(text.as_str()),
            Item::Call { id, name, arguments } => calls.push(tool_call(&short_id(id), name, arguments)),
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
        writer.json(&texts.join("\n\n")).raw("}");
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
