//! A transcript is a list of Items. They are stored in these forms, so a change here is a change of stored format.

use baton_protocol::ids::CallId;
use baton_protocol::json::escaped_length;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// An Item is one entry of a transcript, in a form that any API can be sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    User(Vec<Content>),
    Assistant(String),
    /// Baton tells the model something, in the user's role. If a provider refuses the details, the gist still goes.
    Note {
        gist: String,
        details: String,
    },
    Call {
        id: CallId,
        name: String,
        arguments: String,
    },
    Output {
        call: CallRef,
        text: String,
    },
    /// This answers a hosted MCP call's request for approval.
    Approval {
        call: CallRef,
        approve: bool,
        reason: Option<String>,
    },
    /// This is a completed response. The same account gets its own Items back untouched. Any other gets `plain`: the
    /// text and the calls, under Baton's ids. The group is kept or dropped whole, so no reasoning is ever orphaned.
    Reply {
        #[serde(rename = "origin")]
        account: Account,
        native: Vec<Native>,
        plain: Vec<Item>,
    },
}

/// This hash stands for a server, its API and the credentials. A response id or a native Item means nothing to any
/// other account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Account(pub String);

impl Item {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User(vec![Content::Text(text.into())])
    }

    pub fn has_attachment(&self) -> bool {
        matches!(self, Self::User(parts) if parts.iter().any(|part| part.text().is_none()))
    }

    /// Estimates how much of the context the Item takes, in bytes of text.
    pub fn weight(&self) -> usize {
        match self {
            Self::User(parts) => parts.iter().map(Content::weight).sum(),
            Self::Assistant(text) | Self::Output { text, .. } | Self::Call { arguments: text, .. } => text.len(),
            Self::Note { gist, details } => gist.len() + details.len(),
            Self::Approval { .. } => 0,
            Self::Reply { plain, .. } => plain.iter().map(Self::weight).sum(),
        }
    }

    /// Estimates how many bytes the Item takes in a request, without the data of its files.
    pub fn request_bytes(&self) -> usize {
        const NAMES_AND_IDS: usize = 100;
        let content = match self {
            Self::User(parts) => parts.iter().map(Content::request_bytes).sum(),
            Self::Assistant(text) | Self::Output { text, .. } | Self::Call { arguments: text, .. } => {
                escaped_length(text)
            }
            Self::Note { gist, details } => gist.len() + escaped_length(details),
            Self::Approval { reason, .. } => reason.as_deref().map_or(0, escaped_length),
            Self::Reply { native, .. } => native.iter().map(|item| item.raw.get().len()).sum(),
        };
        NAMES_AND_IDS + content
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallRef {
    pub id: CallId,
    /// This is None when the call is sent in its plain form, under Baton's id.
    pub provider_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Native {
    pub raw: Box<RawValue>,
    /// A generated image is kept apart from its Item, and is put back as `result` when the Item is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<StoredFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Image(Media),
    File { media: Media, filename: String },
}

impl Content {
    fn weight(&self) -> usize {
        const ATTACHMENT: usize = 4000;
        /// A page of text is about this many times larger in a PDF, as base64, than what the model reads of it.
        const DOCUMENT_OVERHEAD: usize = 21;
        match self {
            Self::Text(text) => text.len(),
            Self::File { media: Media::Stored(file), .. } => ATTACHMENT.max(file.length as usize / DOCUMENT_OVERHEAD),
            Self::File { .. } | Self::Image(_) => ATTACHMENT,
        }
    }

    fn request_bytes(&self) -> usize {
        const NAMES_AND_TYPES: usize = 300;
        match self {
            Self::Text(text) => escaped_length(text),
            Self::Image(Media::Url(url)) | Self::File { media: Media::Url(url), .. } => NAMES_AND_TYPES + url.len(),
            Self::Image(_) | Self::File { .. } => NAMES_AND_TYPES,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Media {
    Url(String),
    Stored(StoredFile),
}

/// A stored file is base64 in the conversation's rows, and is streamed from there into requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredFile {
    pub key: String,
    pub length: u64,
    pub media_type: String,
}
