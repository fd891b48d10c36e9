//! Reads what `useChat` posts. Only its last message is believed. The ids of the others just find the parent turn.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::ids::{CallId, FileId, MessageId, TurnId};
use crate::json;
use crate::requests::{
    Answer, AnswersRequest, Borrowed, IfUnchanged, Input, MessageIds, Part, PartKind, TurnRequest, present,
};

/// This many ids are enough to reach past messages that never arrived.
const EARLIER_IDS: usize = 16;
const ID_BYTES: usize = 128;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
#[schemars(rename = "UseChatRequest")]
pub struct ChatRequest<'a> {
    /// The conversation's id.
    pub id: String,
    #[serde(borrow)]
    messages: Vec<Message<'a>>,
    /// This is `submit-message` or `regenerate-message`.
    #[serde(default)]
    trigger: Option<String>,
    /// This names the message that the user edited.
    #[serde(default)]
    message_id: Option<String>,
    #[serde(default)]
    context: Option<Value>,
    #[serde(default)]
    timezone: Option<String>,
    /// For `ai` 7: a step that is tried again is taken back with `reset-step`.
    #[serde(default)]
    pub reset_step: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct Message<'a> {
    #[serde(default)]
    id: String,
    role: String,
    #[serde(borrow)]
    parts: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessagePart<'a> {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    #[serde(borrow)]
    url: Option<Borrowed<'a>>,
    media_type: Option<String>,
    filename: Option<String>,
    tool_call_id: Option<CallId>,
    state: Option<String>,
    approval: Option<Approval>,
    #[serde(default, deserialize_with = "present")]
    output: Option<Value>,
    error_text: Option<String>,
    provider_executed: Option<bool>,
}

#[derive(Deserialize)]
struct Approval {
    approved: Option<bool>,
    reason: Option<String>,
}

pub enum Intent<'a> {
    Send(MessageIds, TurnRequest<'a>),
    Answer { turn: TurnId, answers: AnswersRequest },
}

impl Message<'_> {
    fn id(&self) -> Option<MessageId> {
        (!self.id.is_empty()).then(|| MessageId::new(json::cut(&self.id, ID_BYTES)))
    }
}

impl<'a> ChatRequest<'a> {
    fn if_unchanged(&self) -> IfUnchanged {
        match (self.trigger.as_deref(), &self.message_id) {
            (Some("submit-message"), None) => IfUnchanged::Attach,
            (Some("regenerate-message"), _) => IfUnchanged::AnswerAgain,
            _ => IfUnchanged::AttachWhileOpen,
        }
    }

    pub fn intent(mut self, agent: &str) -> Result<Intent<'a>> {
        let last = self.messages.pop().ok_or_else(|| Error::invalid("`messages` is empty."))?;
        let parts: Vec<MessagePart> = json::parse(last.parts.get().as_bytes())
            .map_err(|problem| Error::invalid(format!("The last message's parts are wrong: {problem}.")))?;
        match last.role.as_str() {
            "user" => {
                let earlier = self.messages.iter().rev().filter_map(Message::id).take(EARLIER_IDS).collect();
                let ids = MessageIds { new: last.id(), earlier, if_unchanged: self.if_unchanged() };
                let files_path = format!("/v1/conversations/{}/files/", self.id);
                let request = TurnRequest {
                    input: Input::Parts(parts.into_iter().filter_map(|part| input_part(part, &files_path)).collect()),
                    agent: Some(agent.to_owned()),
                    after: None,
                    parent: None,
                    context: self.context,
                    timezone: self.timezone,
                };
                Ok(Intent::Send(ids, request))
            }
            "assistant" => {
                let answers =
                    AnswersRequest { answers: parts.into_iter().filter_map(answer).collect(), reviewer: None };
                Ok(Intent::Answer { turn: TurnId::new(json::cut(&last.id, ID_BYTES)), answers })
            }
            _ => Err(Error::invalid("The last message must be the user's, or the assistant's with answers.")),
        }
    }
}

/// Other kinds of part are the app's own, and the AI SDK does not show them to a model either.
fn input_part<'a>(part: MessagePart<'a>, files_path: &str) -> Option<Part<'a>> {
    match part.kind.as_str() {
        "text" => Some(Part { text: part.text, ..Part::default() }),
        "file" => {
            let is_image = part.media_type.is_some_and(|media_type| media_type.starts_with("image/"));
            let held =
                part.url.as_ref().and_then(|url| Some(json::cut(&url.0, 1024).split_once(files_path)?.1.to_owned()));
            let held = held.map(FileId::new);
            let kind = if is_image { PartKind::Image } else { PartKind::File };
            Some(Part {
                kind,
                url: part.url.filter(|_| held.is_none()),
                file_id: held,
                filename: part.filename,
                ..Part::default()
            })
        }
        _ => None,
    }
}

fn answer(part: MessagePart) -> Option<Answer> {
    let answer = Answer { call_id: part.tool_call_id?, ..Answer::default() };
    match (part.state.as_deref()?, part.approval) {
        ("approval-responded", Some(Approval { approved, reason })) => Some(Answer { approved, reason, ..answer }),
        _ if part.provider_executed == Some(true) => None,
        ("output-available", _) => Some(Answer { output: Some(part.output.unwrap_or_default()), ..answer }),
        ("output-error", _) => Some(Answer { error: Some(part.error_text.unwrap_or_default()), ..answer }),
        _ => None,
    }
}
