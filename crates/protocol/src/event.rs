//! The events of a turn. They are written once, and every encoding is made from them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorDetail, Result};
use crate::ids::{CallId, ConversationId, EventId, FileId, ItemId, TurnId};
use crate::json::{escaped_length, is_default};
use crate::raw::{RawJson, by_way_of_tree, optional_by_way_of_tree};
use crate::requests::Input;
use crate::time::Instant;
use crate::usage::Usage;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type")]
#[schemars(rename = "TurnEvent")]
pub enum Event {
    #[serde(rename = "turn.started")]
    TurnStarted { turn_id: TurnId, conversation_id: ConversationId, parent: Option<TurnId>, input: Input },
    #[serde(rename = "step.started")]
    StepStarted { step: u32 },
    #[serde(rename = "text.delta")]
    TextDelta {
        item_id: ItemId,
        delta: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        phase: Option<Phase>,
    },
    #[serde(rename = "reasoning.delta")]
    ReasoningDelta { item_id: ItemId, delta: String },
    #[serde(rename = "refusal.delta")]
    RefusalDelta { item_id: ItemId, delta: String },
    #[serde(rename = "citation")]
    Citation {
        item_id: ItemId,
        #[serde(flatten)]
        source: Source,
    },
    #[serde(rename = "file")]
    File {
        item_id: ItemId,
        #[serde(flatten)]
        file: FileInfo,
    },
    #[serde(rename = "tool.started")]
    ToolStarted {
        call_id: CallId,
        name: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        label: Option<String>,
        runs: Runs,
    },
    #[serde(rename = "tool.arguments.delta")]
    ToolArgumentsDelta { call_id: CallId, delta: String },
    #[serde(rename = "tool.progress")]
    ToolProgress { call_id: CallId, status: String },
    #[serde(rename = "tool.called")]
    ToolCalled {
        call_id: CallId,
        name: String,
        #[serde(deserialize_with = "by_way_of_tree")]
        arguments: RawJson,
    },
    #[serde(rename = "tool.answered")]
    ToolAnswered { call_id: CallId, approved: bool, by: Authority },
    #[serde(rename = "tool.result")]
    ToolResult {
        call_id: CallId,
        status: ToolStatus,
        #[serde(default, deserialize_with = "optional_by_way_of_tree", skip_serializing_if = "Option::is_none")]
        output: Option<RawJson>,
        /// The call did not run. This is the result of the same call in an answer that this turn replaces.
        #[serde(default, skip_serializing_if = "is_default")]
        recorded: bool,
    },
    #[serde(rename = "step.finished")]
    StepFinished { step: u32, status: Status, usage: Usage },
    /// Drop all but notices since this step's `step.started`: it is being tried again.
    #[serde(rename = "step.discarded")]
    StepDiscarded { step: u32 },
    #[serde(rename = "notice")]
    Notice { code: Notice, message: String },
    #[serde(rename = "turn.waiting")]
    TurnWaiting { turn_id: TurnId, expires_at: Instant, calls: Vec<WaitingCall> },
    #[serde(rename = "turn.ended")]
    TurnEnded {
        turn_id: TurnId,
        status: Status,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<Reason>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<ErrorDetail>,
        output_text: String,
        #[serde(default, deserialize_with = "optional_by_way_of_tree", skip_serializing_if = "Option::is_none")]
        output_json: Option<RawJson>,
        usage: Usage,
    },
}

impl Event {
    /// Estimates the event's size as JSON, without writing it.
    pub fn estimated_bytes(&self) -> usize {
        use Event::*;
        const NAMES_AND_IDS: usize = 100;
        let length = |json: &Option<RawJson>| json.as_ref().map_or(0, |json| json.text().len());
        let content = match self {
            TextDelta { delta, .. }
            | ReasoningDelta { delta, .. }
            | RefusalDelta { delta, .. }
            | ToolArgumentsDelta { delta, .. } => delta.len(),
            TurnStarted { input: Input::Text(text), .. } => escaped_length(text),
            TurnStarted { input: Input::Parts(parts), .. } => {
                parts.iter().flat_map(|part| part.text.iter().chain(&part.url)).map(|text| escaped_length(text)).sum()
            }
            ToolCalled { arguments, .. } => arguments.text().len(),
            ToolResult { output, .. } => length(output),
            TurnWaiting { calls, .. } => calls.iter().map(|call| call.arguments.text().len()).sum(),
            TurnEnded { output_text, output_json, .. } => output_text.len() + length(output_json),
            _ => 0,
        };
        NAMES_AND_IDS + content
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Commentary,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileInfo {
    pub file_id: FileId,
    pub filename: String,
    pub media_type: String,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Runs {
    Server,
    Client,
    Provider,
}

/// An authority may answer for a call. The operator outranks the user.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    User,
    Operator,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    Ok,
    Error,
    InvalidArguments,
    Timeout,
    Denied,
    Cancelled,
    Unknown,
}

/// `running` and `waiting` appear only in history and traces.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Waiting,
    Completed,
    Incomplete,
    Refused,
    Cancelled,
    Failed,
}

impl Status {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}

/// A turn that is cancelled or incomplete says why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline, with = "String")]
pub enum Reason {
    Cancelled(CancelReason),
    Cut(CutReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CancelReason {
    User,
    Disconnected,
    Superseded,
    Expired,
    Deleted,
}

/// An answer was cut short for this reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline, with = "String")]
pub enum CutReason {
    MaxSteps,
    MaxOutputTokens,
    ContentFilter,
    /// A provider may give any word of its own.
    #[serde(untagged)]
    Other(String),
}

impl CutReason {
    pub fn from_provider(word: &str) -> Self {
        match word {
            "max_output_tokens" => Self::MaxOutputTokens,
            "content_filter" => Self::ContentFilter,
            "" => Self::Other("unknown".to_owned()),
            other => Self::Other(crate::json::cut(other, 64).to_owned()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "NoticeCode")]
pub enum Notice {
    ContextRebuilt,
    ContextRepaired,
    ContextCompacted,
    ProviderFallback,
    ProviderRetry,
    ProviderSlow,
    FileUnavailable,
}

impl Notice {
    /// A passing notice explains a wait. It means nothing once the wait is over, so history leaves it out.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::ProviderRetry | Self::ProviderSlow)
    }
}

impl From<Notice> for Event {
    fn from(code: Notice) -> Self {
        let message = match code {
            Notice::ContextRebuilt => "The conversation was sent to the model again in full.",
            Notice::ContextRepaired => "Earlier material that the model could not accept was left out.",
            Notice::ContextCompacted => "Older messages were summarised for the model. Your history is whole.",
            Notice::ProviderFallback => "A backup model is answering.",
            Notice::ProviderRetry => "The model did not answer, and is being asked again.",
            Notice::ProviderSlow => "The model is taking longer than usual.",
            Notice::FileUnavailable => "A generated file could not be saved.",
        };
        Self::Notice { code, message: message.to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitingCall {
    pub call_id: CallId,
    pub name: String,
    #[serde(deserialize_with = "by_way_of_tree")]
    pub arguments: RawJson,
    pub needs: Need,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran_before: Option<EarlierRun>,
}

/// The same call, with the same arguments, already ran in this conversation, or may have.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EarlierRun {
    pub at: Instant,
    pub status: ToolStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Approval,
    Review,
    Output,
}

/// An entry is an event as it is logged and sent. It is serialised once, however many read it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub id: EventId,
    pub json: String,
}

impl Entry {
    pub fn event(&self) -> Result<Event> {
        /// Serde builds a tree of any tagged event, and a tool's output can be too large for one.
        #[derive(Deserialize)]
        struct Untagged {
            call_id: CallId,
            status: ToolStatus,
            output: Option<RawJson>,
            #[serde(default)]
            recorded: bool,
        }

        let event = if self.json.starts_with(r#"{"type":"tool.result""#) {
            let tagged = |Untagged { call_id, status, output, recorded }| Event::ToolResult {
                call_id,
                status,
                output,
                recorded,
            };
            serde_json::from_str(&self.json).map(tagged)
        } else {
            serde_json::from_str(&self.json)
        };
        event.map_err(|_| Error::unavailable("a stored event cannot be read"))
    }

    // Parsing every delta to find the last event would cost more than sending it. Serde writes the tag first.
    pub fn is_wait(&self) -> bool {
        self.json.starts_with(r#"{"type":"turn.waiting""#)
    }

    pub fn is_end(&self) -> bool {
        self.json.starts_with(r#"{"type":"turn.ended""#)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(event: &Event) -> Entry {
        Entry { id: EventId::default(), json: crate::json::text(event) }
    }

    #[test]
    fn only_a_real_end_or_wait_closes_a_stream() {
        let wait = Event::TurnWaiting { turn_id: TurnId::default(), expires_at: Instant(0), calls: Vec::new() };
        let end = Event::TurnEnded {
            turn_id: TurnId::default(),
            status: Status::Incomplete,
            reason: Some(Reason::Cut(CutReason::from_provider("a_new_word"))),
            error: None,
            output_text: String::new(),
            output_json: None,
            usage: Usage::default(),
        };
        let imitation = Event::TextDelta { item_id: ItemId::default(), delta: entry(&end).json, phase: None };
        let kinds = [&wait, &end, &imitation].map(entry).map(|entry| (entry.is_wait(), entry.is_end()));
        assert_eq!(kinds, [(true, false), (false, true), (false, false)]);
        assert_eq!(entry(&end).event().unwrap(), end);
    }
}
