//! What the Worker asks of a conversation's object, once it knows who is calling.
//!
//! For some minutes after a deploy, the Worker and an object may run different releases. An object that cannot read
//! a command refuses it as `unavailable` and changes nothing. To avoid even that, give a new field a default.

use base64::prelude::{BASE64_STANDARD, Engine};
use baton_protocol::encoding::Encoding;
use baton_protocol::error::{Error, Result};
use baton_protocol::event::Authority;
use baton_protocol::identity::{Caller, Identity};
use baton_protocol::ids::{ConversationId, EventId, FileId, RequestId, TurnId};
use baton_protocol::requests::{Placement, StaleAnswers};
use baton_protocol::{json, limits};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::platform::Host;
use crate::platform::http::{Body, Outgoing, Payload, Via, header, set_header};

/// The command holds the user's claims. Workers Logs records headers, but hides any whose name contains "token".
const HEADER: &str = "baton-command-token";

#[derive(Serialize, Deserialize)]
pub struct Command {
    pub request_id: RequestId,
    /// This is the conversation's owner, even if the operator made the request.
    pub owner: Caller,
    pub authority: Authority,
    pub conversation_id: ConversationId,
    pub action: Action,
    /// The object adds these to its reply, so that the Worker can pass the reply on untouched.
    pub reply_headers: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Start {
        placement: Placement,
        encoding: Encoding,
    },
    Answer {
        turn: TurnId,
        stale: StaleAnswers,
        after: Option<EventId>,
        encoding: Encoding,
    },
    Follow {
        turn: TurnId,
        after: EventId,
        encoding: Encoding,
    },
    /// Follows the latest turn from its start if it is open or ended lately, for a client that has no cursor.
    FollowRecent {
        encoding: Encoding,
    },
    Cancel {
        turn: TurnId,
    },
    CancelOpenTurn,
    History {
        query: HistoryQuery,
        encoding: Encoding,
        base_url: String,
    },
    File {
        id: FileId,
    },
    Rename,
    Delete,
    Settings,
    Trace {
        turn: TurnId,
    },
    Export,
    /// Does nothing but load the conversation, which brings its deadlines into line with the configuration.
    Wake,
    /// A ledger takes back the part of its lease that the conversation is not using.
    Recall {
        /// The recall is to find room for the request for an advance that has this id.
        undecided: Option<String>,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HistoryQuery {
    pub limit: usize,
    pub before: Option<TurnId>,
    pub branch: Option<TurnId>,
}

impl Action {
    /// An action that takes no body has no limit.
    pub fn body_limit(&self) -> Option<usize> {
        match self {
            // Such a client sends the outputs of all its earlier calls again with each answer.
            Self::Start { .. } | Self::Answer { stale: StaleAnswers::Ignore, .. } => Some(limits::TURN_BODY_BYTES),
            Self::Answer { .. } | Self::Rename | Self::Settings => Some(limits::BODY_BYTES),
            _ => None,
        }
    }
}

impl Command {
    pub fn to_request(&self, body: Payload) -> Outgoing {
        let object = Via::Conversation(self.owner.identity.conversation_key(&self.conversation_id));
        let mut request = Outgoing::to_object(object, body);
        set_header(&mut request.headers, HEADER, &BASE64_STANDARD.encode(json::text(self)));
        request
    }

    pub fn from_headers(headers: &HeaderMap) -> Result<Self> {
        let decode = |text: String| serde_json::from_slice(&BASE64_STANDARD.decode(text).ok()?).ok();
        header(headers, HEADER)
            .and_then(decode)
            .ok_or_else(|| Error::unavailable("a conversation's command cannot be read"))
    }
}

/// Gives the body of the reply, or None if the conversation has just been deleted.
pub async fn send_as_operator(
    host: &dyn Host,
    owner: Identity,
    id: ConversationId,
    action: Action,
) -> Result<Option<Body>> {
    let reply = host.fetch(of_operator(host, owner, id, action).to_request(Payload::Empty)).await?;
    match reply.status() {
        status if status.is_success() => Ok(Some(reply.into_body())),
        StatusCode::NOT_FOUND => Ok(None),
        status => Err(Error::unavailable(format!("a conversation answered {}", status.as_u16()))),
    }
}

fn of_operator(host: &dyn Host, owner: Identity, conversation_id: ConversationId, action: Action) -> Command {
    Command {
        request_id: RequestId::new(format!("req_{}", host.nonce())),
        owner: Caller { identity: owner, claims: Value::Null },
        authority: Authority::Operator,
        conversation_id,
        action,
        reply_headers: Vec::new(),
    }
}

/// A ledger may know a conversation only by its key, and can then give only the commands that need no owner.
pub fn to_object_named(host: &dyn Host, conversation_key: String, action: Action) -> Outgoing {
    let command = of_operator(host, Identity::new("", ""), ConversationId::default(), action);
    Outgoing { via: Via::Conversation(conversation_key), ..command.to_request(Payload::Empty) }
}
