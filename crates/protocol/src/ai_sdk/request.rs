//! Reads what `useChat` posts, once it has been trimmed. Only its last message is believed. The ids of the others just find the parent turn.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::de::DeserializeSeed;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::trimmer::EARLIER_IDS;
use crate::error::{Error, Result};
use crate::ids::{CallId, FileId, MessageId, TurnId};
use crate::lexer::abridged;
use crate::raw::{RawJson, ShortList, for_each_member};
use crate::requests::{
    Answer, AnswersRequest, Borrowed, IfUnchanged, Input, MessageIds, Part, PartKind, TurnRequest, parse_in_full,
    present,
};
use crate::{json, limits};

const ID_BYTES: usize = 128;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
#[schemars(rename = "UseChatRequest")]
pub struct ChatRequest<'a> {
    /// The conversation's id.
    pub id: String,
    #[serde(borrow, deserialize_with = "trimmed_messages")]
    messages: Vec<Message<'a>>,
    /// This is `submit-message` or `regenerate-message`.
    #[serde(default)]
    trigger: Option<String>,
    /// This names the message that the user edited.
    #[serde(default)]
    message_id: Option<String>,
    #[serde(default, borrow)]
    context: Option<&'a RawValue>,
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

fn trimmed_messages<'de, D: Deserializer<'de>>(field: D) -> Result<Vec<Message<'de>>, D::Error> {
    let messages = ShortList::of_at_most(EARLIER_IDS + 1).deserialize(field)?;
    if messages.len() > EARLIER_IDS + 1 {
        return Err(serde::de::Error::custom("write this field's name without escapes"));
    }
    Ok(messages)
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
    output: Option<RawJson>,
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

impl<'a> Message<'a> {
    /// Converts the parts one at a time, and keeps the last `most` of those that convert.
    fn last_parts<T>(&self, most: usize, convert: impl Fn(MessagePart<'a>) -> Option<T>) -> Result<Vec<T>> {
        let wrong = |problem: String| Error::invalid(format!("The last message's parts are wrong: {problem}."));
        if !self.parts.get().starts_with('[') {
            return Err(wrong("expected a list".to_owned()));
        }
        let mut kept = Ok(VecDeque::new());
        for_each_member(self.parts, &mut |_, part| {
            let Ok(parts) = &mut kept else { return };
            match json::parse(part.get().as_bytes()) {
                Ok(part) => {
                    parts.extend(convert(part));
                    parts.drain(..parts.len().saturating_sub(most));
                }
                Err(problem) => kept = Err(wrong(problem)),
            }
        });
        kept.map(Vec::from)
    }

    fn id(&self) -> Option<MessageId> {
        (!self.id.is_empty()).then(|| MessageId::new(json::cut(&self.id, ID_BYTES)))
    }
}

impl<'a> ChatRequest<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self> {
        if let Some(copy) = abridged(body) {
            parse_in_full::<ChatRequest>(&copy)?.intent("")?;
        }
        parse_in_full(body)
    }

    fn if_unchanged(&self) -> IfUnchanged {
        match (self.trigger.as_deref(), &self.message_id) {
            (Some("submit-message"), None) => IfUnchanged::Attach,
            (Some("regenerate-message"), _) => IfUnchanged::AnswerAgain,
            _ => IfUnchanged::AttachWhileOpen,
        }
    }

    pub fn intent(mut self, agent: &str) -> Result<Intent<'a>> {
        let last = self.messages.pop().ok_or_else(|| Error::invalid("`messages` is empty."))?;
        match last.role.as_str() {
            "user" => {
                let earlier = self.messages.iter().rev().filter_map(Message::id).take(EARLIER_IDS).collect();
                let ids = MessageIds { new: last.id(), earlier, if_unchanged: self.if_unchanged() };
                let files_path = format!("/v1/conversations/{}/files/", self.id);
                // One part more than the limit is enough for the message to be refused.
                let parts = last.last_parts(limits::INPUT_PARTS + 1, |part| input_part(part, &files_path))?;
                let request = TurnRequest {
                    input: Input::Parts(parts),
                    agent: Some(agent.to_owned()),
                    after: None,
                    parent: None,
                    context: self.context,
                    timezone: self.timezone,
                };
                Ok(Intent::Send(ids, request))
            }
            "assistant" => {
                // Only calls of the last step can be waiting.
                let answers =
                    AnswersRequest { answers: last.last_parts(limits::CALLS_PER_STEP, answer)?, reviewer: None };
                Ok(Intent::Answer { turn: TurnId::new(json::cut(&last.id, ID_BYTES)), answers })
            }
            _ => Err(Error::invalid("The last message must be the user's, or the assistant's with answers.")),
        }
    }
}

/// Other kinds of part are the app's own, and the AI SDK does not show them to a model either.
fn input_part<'a>(part: MessagePart<'a>, files_path: &str) -> Option<Part<'a>> {
    match part.kind.as_str() {
        "text" => Some(Part { text: part.text, ..Part::of_kind(PartKind::Text) }),
        "file" => {
            let is_image = part.media_type.is_some_and(|media_type| media_type.starts_with("image/"));
            let start_of_url = part.url.map(|url| json::cut(url.as_written(), 1024).replace("\\/", "/"));
            let held = start_of_url.and_then(|url| Some(FileId::new(url.split_once(files_path)?.1)));
            let kind = if is_image { PartKind::Image } else { PartKind::File };
            Some(Part {
                url: part.url.filter(|_| held.is_none()),
                file_id: held,
                filename: part.filename,
                ..Part::of_kind(kind)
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
