//! What the users' routes take.

use std::borrow::Cow;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::digest::Checksum;
use crate::error::{Code, Error, Result};
use crate::ids::{CallId, FileId, MessageId, TurnId};
use crate::lexer::{Outline, abridged};
use crate::raw::{RawJson, ShortList};
use crate::{json, limits};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a JSON object")]
pub struct TurnRequest<'a> {
    #[serde(borrow)]
    pub input: Input<Part<'a>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The turn that the client believes is the last; null for none.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub after: Option<Option<TurnId>>,
    /// The turn to branch from; null for the start.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub parent: Option<Option<TurnId>>,
    /// This describes the page. The model sees it; the chat does not show it.
    #[serde(default, borrow, skip_serializing_if = "Option::is_none")]
    pub context: Option<&'a RawValue>,
    /// The user's IANA time zone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
}

impl<'a> TurnRequest<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self> {
        abridged(body).map(|copy| parse_in_full::<TurnRequest>(&copy).map(drop)).transpose()?;
        parse_in_full(body)
    }

    /// Two requests have the same checksum if they have the same input and the same parent.
    pub fn checksum(&self) -> Checksum {
        let parent = json::text(&self.parent.as_slice());
        let mut texts = vec![parent.as_str()];
        match &self.input {
            Input::Text(text) => texts.push(text),
            Input::Parts(parts) => {
                for part in parts {
                    let url = part.url.map(Borrowed::as_written);
                    let file_id = part.file_id.as_ref().map(FileId::as_str);
                    let fields = [part.text.as_deref(), url, file_id, part.filename.as_deref()];
                    texts.extend(fields.map(Option::unwrap_or_default));
                }
            }
        }
        Checksum::of(texts)
    }
}

/// A new turn finds its place in the conversation in one of these ways.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// The request names its `parent`, or follows the latest turn.
    Stated { idempotency_key: Option<String> },
    /// The client sends its list of messages. Such a client stops a turn merely by disconnecting, so its new message
    /// also supersedes a turn that is still running.
    ByMessageIds(MessageIds),
}

#[derive(Serialize, Deserialize)]
pub struct MessageIds {
    /// This is the id of the message that is being sent.
    pub new: Option<MessageId>,
    /// These are the ids of the messages before it, nearest first.
    pub earlier: Vec<MessageId>,
    pub if_unchanged: IfUnchanged,
}

/// This says what it means when a message arrives again with the same id and the same content.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IfUnchanged {
    /// The request was sent twice, so the client follows the turn that the first one started.
    Attach,
    /// It is a double click while that turn is open, and afterwards a request for another answer.
    AttachWhileOpen,
    AnswerAgain,
}

/// This says what becomes of an answer to a call that is not waiting for it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StaleAnswers {
    Refuse,
    /// Some clients send every answer that a message ever held.
    Ignore,
}

/// Tells a field set to null from one left out.
pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Input<P = ShownPart> {
    Text(String),
    Parts(Vec<P>),
}

// This is written by hand, since `untagged` would buffer an attachment and hide which part is wrong.
impl<'de, P: Deserialize<'de>> Deserialize<'de> for Input<P> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct TextOrParts<P>(std::marker::PhantomData<P>);

        impl<'de, P: Deserialize<'de>> Visitor<'de> for TextOrParts<P> {
            type Value = Input<P>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a string or a list of parts")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(Input::Text(text.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, parts: A) -> Result<Self::Value, A::Error> {
                ShortList::of_at_most(limits::INPUT_PARTS).visit_seq(parts).map(Input::Parts)
            }
        }

        input.deserialize_any(TextOrParts(std::marker::PhantomData))
    }
}

/// A text part has `text`. An image or a file has `url` (https, or base64 data) or `file_id`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a part, such as {\"type\": \"text\", \"text\": \"...\"}")]
#[schemars(rename = "InputPart")]
pub struct PartOf<Url> {
    #[serde(rename = "type")]
    pub kind: PartKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<Url>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_id: Option<FileId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// Baton notes this of a stored file, to recognise it when it is uploaded again. It is never sent or read.
    #[serde(skip)]
    pub content_checksum: Option<Checksum>,
}

impl<Url> PartOf<Url> {
    pub fn of_kind(kind: PartKind) -> Self {
        Self {
            kind,
            text: None,
            url: None,
            file_id: None,
            filename: None,
            media_type: None,
            bytes: None,
            content_checksum: None,
        }
    }
}

pub type Part<'a> = PartOf<Borrowed<'a>>;
pub type ShownPart = PartOf<String>;

/// This text stays in the request's buffer, because a data URL can be many megabytes.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Borrowed<'a>(#[schemars(with = "String")] &'a RawValue);

impl<'de: 'a, 'a> Deserialize<'de> for Borrowed<'a> {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(field)?;
        if json.get().starts_with('"') { Ok(Self(json)) } else { Err(de::Error::custom("expected a string")) }
    }
}

impl<'a> Borrowed<'a> {
    /// Gives the text as the client wrote it, with any escapes.
    pub fn as_written(self) -> &'a str {
        self.0.get().get(1..self.0.get().len() - 1).unwrap_or_default()
    }

    /// Some clients escape each `/` or `+` of base64. Serde would undo that by way of two more copies.
    pub fn text(self) -> Cow<'a, str> {
        let written = self.as_written();
        if !written.contains('\\') {
            return written.into();
        }
        let mut text = String::with_capacity(written.len());
        write!(text, "{}", json_escape::unescape(written).display_utf8_lossy()).ok();
        text.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Text,
    Image,
    File,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a JSON object")]
pub struct AnswersRequest {
    #[serde(deserialize_with = "few_answers")]
    pub answers: Vec<Answer>,
    /// This names who decided, for the record. Only the operator's route takes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<String>,
}

/// A longer list has an answer that no call is waiting for, and is refused for that.
fn few_answers<'de, D: Deserializer<'de>>(field: D) -> Result<Vec<Answer>, D::Error> {
    ShortList::of_at_most(limits::CALLS_PER_STEP).deserialize(field)
}

/// An answer has exactly one of `approved`, `output` and `error`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an answer, such as {\"call_id\": \"...\", \"approved\": true}")]
pub struct Answer {
    pub call_id: CallId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub output: Option<RawJson>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a JSON object")]
pub struct RenameRequest {
    pub title: String,
}

/// Reads a request's JSON. An error names the field, and the line and column.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    abridged(body).map(|copy| parse_in_full::<T>(&copy)).transpose()?;
    parse_in_full(body)
}

/// The caller must first have parsed the abridged body, if there is one.
pub(crate) fn parse_in_full<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T> {
    let outline = Outline::of(body);
    if outline.depth > limits::BODY_DEPTH {
        let field = json::cut(str::from_utf8(outline.deepest_field).unwrap_or_default(), 64);
        let message = format!("The request body is nested deeper than {} levels, at {field}.", limits::BODY_DEPTH);
        return Err(Error::invalid(message));
    } else if outline.text_bytes > limits::BODY_TEXT_BYTES {
        return Err(too_much_text());
    }
    json::parse(body).map_err(|problem| Error::invalid(format!("The request body is wrong: {problem}.")))
}

pub fn too_much_text() -> Error {
    Code::TooLarge.because(format!("`input` may hold at most {} bytes of text.", limits::INPUT_TEXT_BYTES))
}
