//! Writes a Responses API request.

use serde_json::{Value, json};

use crate::item::{Content, Item, Media};
use crate::prompt::{InstructionsAs, Prompt, ToolSpec};
use crate::writer::Writer;

pub fn write(prompt: &Prompt) -> Writer {
    let mut fields = prompt.common_fields(prompt.pseudonyms);
    let as_item = prompt.instructions_as == InstructionsAs::Developer;
    let instructions = Some(prompt.instructions).filter(|text| !text.is_empty());
    let tools: Vec<_> = prompt.tools.iter().map(definition).collect();
    let text = prompt.format().map(|format| {
        let format = with(json!({ "type": "json_schema" }), format);
        with(fields.get("text").cloned().unwrap_or_else(|| json!({})), json!({ "format": format }))
    });
    let optional = [
        ("instructions", instructions.filter(|_| !as_item).map(Value::from)),
        ("previous_response_id", prompt.previous.as_ref().map(|id| id.as_str().into())),
        ("tools", (!tools.is_empty()).then_some(tools.into())),
        ("text", text),
        // True is the default, and some servers refuse to be told it.
        ("store", (!prompt.store || prompt.background).then_some(prompt.store.into())),
        ("background", prompt.background.then_some(true.into())),
    ];
    fields.extend(optional.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));

    let mut writer = Writer::open(prompt.without_refused(fields), "input", prompt.items);
    if let Some(instructions) = instructions.filter(|_| as_item && prompt.previous.is_none()) {
        message(&mut writer, "developer").json(instructions).raw("}");
    }
    prompt.items.iter().for_each(|item| write_item(&mut writer, item));
    writer
}

fn with(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}

fn definition(tool: &ToolSpec) -> Value {
    match *tool {
        ToolSpec::Function(ref function) => with(json!({ "type": "function" }), json!(function)),
        ToolSpec::Hosted(definition) => definition.clone(),
        ToolSpec::HostedMcp { definition, needs_approval } => {
            with(definition.clone(), json!({ "require_approval": if needs_approval { "always" } else { "never" } }))
        }
    }
}

/// OpenAI lets the type be left out, but Azure AI Foundry does not.
fn message<'a>(writer: &'a mut Writer, role: &str) -> &'a mut Writer {
    writer.next().raw(r#"{"type":"message","role":"#).json(role).raw(r#","content":"#)
}

fn write_item(writer: &mut Writer, item: &Item) {
    match item {
        Item::User(parts) => {
            message(writer, "user");
            if let [Content::Text(text)] = parts.as_slice() {
                writer.json(text).raw("}");
            } else {
                writer.raw("[");
                parts.iter().for_each(|part| write_content(writer.next(), part));
                writer.raw("]}");
            }
        }
        Item::Note { gist, details } => write_item(writer, &Item::user(format!("{gist}\n{details}"))),
        Item::Assistant(text) => {
            message(writer, "assistant").json(text).raw("}");
        }
        Item::Call { id, name, arguments } => {
            writer
                .next()
                .json(&json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments }));
        }
        Item::Output { call, text } => {
            let id = call.provider_id.as_deref().unwrap_or(call.id.as_str());
            writer.next().raw(r#"{"type":"function_call_output","call_id":"#).json(id);
            writer.raw(r#","output":"#).json(text).raw("}");
        }
        Item::Approval { call, approve, reason } => {
            let answer =
                json!({ "type": "mcp_approval_response", "approval_request_id": call.provider_id, "approve": approve });
            writer.next().json(&with(answer, reason.as_ref().map(|reason| json!({ "reason": reason })).into()));
        }
        Item::Reply { native, .. } => {
            for item in native {
                writer.next().raw(item.raw.get());
                if let Some(image) = &item.result {
                    writer.reopen().next().raw(r#""result":"#).file("", image).raw("}");
                }
            }
        }
    }
}

fn write_content(writer: &mut Writer, part: &Content) {
    match part {
        Content::Text(text) => writer.raw(r#"{"type":"input_text","text":"#).json(text),
        Content::Image(media) => writer.raw(r#"{"type":"input_image","detail":"auto","image_url":"#).url(media),
        Content::File { media: Media::Url(url), .. } => writer.raw(r#"{"type":"input_file","file_url":"#).json(url),
        Content::File { media, filename } => {
            writer.raw(r#"{"type":"input_file","filename":"#).json(filename).raw(r#","file_data":"#).url(media)
        }
    }
    .raw("}");
}
