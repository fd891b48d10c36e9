//! What a provider says, in the same terms for every API. A `slot` numbers one output Item of one response.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::item::{Account, CallRef, Item, Native};
use baton_protocol::event::{CutReason, Source, Status};
use baton_protocol::ids::{CallId, ResponseId};
use baton_protocol::usage::Usage;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Callee {
    Function(String),
    /// This holds the type of a hosted tool, such as `web_search`.
    Hosted(String),
    Mcp {
        server: String,
        name: String,
    },
}

impl Callee {
    pub fn name(&self) -> &str {
        match self {
            Self::Function(name) | Self::Hosted(name) | Self::Mcp { name, .. } => name,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    Answer,
    Commentary,
    Reasoning,
    Refusal,
    Arguments,
}

#[derive(Debug, PartialEq)]
pub struct Update {
    pub slot: usize,
    pub change: Change,
}

#[derive(Debug, PartialEq)]
pub enum Change {
    Delta(Channel, String),
    Citation(Source),
    /// The model began a call that Baton will have to answer.
    CallStarted(Callee),
    /// The provider began to run a call. `approval` is the provider's id of the request that allowed it.
    HostedStarted {
        callee: Callee,
        approval: Option<String>,
    },
    HostedProgress(String),
    HostedFinished {
        arguments: Value,
        /// This is None if the call failed.
        output: Option<Value>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestedCall {
    pub callee: Callee,
    pub provider_id: String,
    pub arguments: String,
}

pub struct InlineImage {
    pub media_type: String,
    pub base64: String,
}

/// A part is what an output Item means, whatever form it has in its API.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Said(String),
    Call(RequestedCall),
    /// The provider ran a call that has side effects, and any other provider must be told of it too.
    Ran {
        name: String,
        arguments: String,
        output: String,
    },
    /// A response numbers its inline images from zero, in the order in which they arrive.
    Image {
        number: usize,
        native_index: Option<usize>,
    },
    ContainerFile {
        container: String,
        file: String,
        filename: String,
    },
}

/// A reply is a response that reached a terminal event other than failure.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// If the provider stopped short, this is its reason.
    pub incomplete: Option<CutReason>,
    pub id: Option<ResponseId>,
    /// The provider said that it keeps the response, so `id` can be chained from.
    pub stored: bool,
    pub usage: Option<Usage>,
    /// The text does not include commentary.
    pub text: String,
    pub refusal: String,
    pub item_types: Vec<String>,
    /// This is empty if the provider could not take its own Items back.
    pub native: Vec<Native>,
    pub parts: Vec<(usize, Part)>,
    /// This counts calls that were streamed and then left out of the final list, or the reverse.
    pub inconsistent_calls: usize,
}

impl Reply {
    pub fn status(&self) -> Status {
        if self.incomplete.is_some() {
            Status::Incomplete
        } else if !self.refusal.is_empty() {
            Status::Refused
        } else {
            Status::Completed
        }
    }

    /// A blank reply claims to be complete, but has only thought and searched, and has no words to show for it.
    pub fn is_blank(&self) -> bool {
        let is_blank = |(_, part): &(usize, Part)| matches!(part, Part::Said(text) if text.trim().is_empty());
        let is_no_deed =
            |kind: &String| matches!(kind.as_str(), "message" | "reasoning" | "web_search_call" | "file_search_call");
        self.status() == Status::Completed && self.parts.iter().all(is_blank) && self.item_types.iter().all(is_no_deed)
    }

    pub fn calls(&self) -> impl Iterator<Item = (usize, &RequestedCall)> {
        self.parts.iter().filter_map(|(slot, part)| match part {
            Part::Call(call) => Some((*slot, call)),
            _ => None,
        })
    }

    /// Makes the reply's entry in the transcript. `call_id` gives Baton's id for the call in a slot.
    pub fn take_item(&mut self, account: Account, call_id: impl Fn(usize) -> CallId) -> Item {
        let mut plain = Vec::new();
        let mut calls = Vec::new();
        for (slot, part) in &self.parts {
            match part {
                Part::Said(text) if !text.is_empty() => plain.push(Item::Assistant(text.clone())),
                Part::Call(RequestedCall { callee, arguments, .. }) => {
                    calls.push(Item::Call {
                        id: call_id(*slot),
                        name: callee.name().into(),
                        arguments: arguments.clone(),
                    });
                }
                Part::Ran { name, arguments, output } => {
                    let id = id_of_hosted_run(&call_id(*slot));
                    plain.push(Item::Call { id: id.clone(), name: name.clone(), arguments: arguments.clone() });
                    plain.push(Item::Output { call: CallRef { id, provider_id: None }, text: output.clone() });
                }
                _ => {}
            }
        }
        // Some providers refuse anything between a call and its output.
        plain.append(&mut calls);
        Item::Reply { account, native: std::mem::take(&mut self.native), plain }
    }
}

/// An approved MCP call appears twice in a plain transcript, as the request and as the run, so the two need their own ids.
pub fn id_of_hosted_run(call: &CallId) -> CallId {
    CallId::new(format!("{call}r"))
}
