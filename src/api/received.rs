//! What every route's handler is given, and what it gives back.

use std::rc::Rc;

use baton_protocol::error::{Error, Result};
use baton_protocol::event::Authority;
use baton_protocol::identity::{Caller, Identity};
use baton_protocol::ids::{ConversationId, RequestId};
use baton_protocol::requests::StaleAnswers;

use super::params::{self, Params};
use crate::access::token;
use crate::allowance::inflow::Arrived;
use crate::allowance::{Share, Tenant};
use crate::command::{Action, Command};
use crate::deployment::Deployment;
use crate::platform::Host;
use crate::platform::http::{Outgoing, Payload, Request, Response};
use crate::reply;
use crate::upload;

/// A larger body is passed on as a stream, so that the Worker never holds it in memory.
const ATTACHED_BODY_BYTES: usize = 256 * 1024;

/// This is one request to the Worker, with the services that are needed to answer it.
pub struct Received {
    pub host: Rc<dyn Host>,
    pub deployment: Rc<Deployment>,
    pub request: Request,
    pub request_id: RequestId,
    /// Every reply carries these, whoever makes it.
    pub reply_headers: Vec<(String, String)>,
}

pub enum Handling {
    Reply(Response),
    Forward(Box<Forward>),
}

/// This is a request for a conversation's object, whose reply goes back to the client untouched.
pub struct Forward {
    pub request: Outgoing,
    /// The client's body must be sent with the request, unread.
    pub passes_body: bool,
    owner: Identity,
    /// The runtime holds an attached body until the object has read it, so its share is kept until the object replies.
    share: Option<Share>,
    request_id: RequestId,
    reply_headers: Vec<(String, String)>,
}

impl Forward {
    pub fn new(command: Command) -> Self {
        let request = command.to_request(Payload::Empty);
        Self {
            request,
            passes_body: false,
            owner: command.owner.identity,
            share: None,
            request_id: command.request_id,
            reply_headers: command.reply_headers,
        }
    }

    /// Sends these bytes in place of the client's own body.
    pub fn attach(&mut self, Arrived { bytes, share }: Arrived) {
        share.pass_on_in(&self.request_id);
        self.request.body = Payload::Bytes(bytes);
        self.passes_body = false;
        self.share = Some(share);
    }

    /// Gives the reply for when the object cannot be reached.
    pub fn failure(&self, host: &dyn Host) -> Response {
        let error = Error::unavailable("the conversation's object did not answer");
        reply::with_headers(reply::failure(host, &error, &self.request_id), self.reply_headers.clone())
    }
}

impl Received {
    pub fn bearer(&self) -> Option<String> {
        token::bearer(&params::filled_header(&self.request, "authorization")?).map(str::to_owned)
    }

    pub async fn verify(&self, token: &str) -> Result<Caller> {
        token::verify(&*self.host, &self.deployment.config.auth, &self.deployment.keys, token).await
    }

    pub fn tenant(&self, owner: &Identity) -> Tenant {
        self.deployment.tenant(&self.host, owner)
    }

    pub fn command(
        &self,
        owner: Caller,
        authority: Authority,
        conversation_id: ConversationId,
        action: Action,
    ) -> Command {
        let request_id = self.request_id.clone();
        Command { request_id, owner, authority, conversation_id, action, reply_headers: self.reply_headers.clone() }
    }

    /// Hands the request to the conversation that its path names.
    pub fn forward(&self, params: &Params, owner: Caller, authority: Authority, action: Action) -> Result<Handling> {
        if let Some(limit) = action.body_limit() {
            upload::declared_length(&self.request, limit)?;
        }
        let passes_body = action.body_limit().is_some();
        let command = self.command(owner, authority, params.conversation_id()?, action);
        Ok(Handling::Forward(Box::new(Forward { passes_body, ..Forward::new(command) })))
    }

    /// The runtime retries a request that fails to reach an object, but only if its body is not a stream.
    pub async fn attach_small_body(&mut self, forward: &mut Forward) -> Result<()> {
        if forward.passes_body && matches!(upload::declared_length(&self.request, ATTACHED_BODY_BYTES), Ok(Some(_))) {
            let share = self.tenant(&forward.owner).share();
            forward.attach(upload::read(&*self.host, share, &mut self.request, ATTACHED_BODY_BYTES).await?);
        }
        Ok(())
    }

    /// The user's route for answers and the operator's read the same parameters.
    pub fn answer_action(&self, params: &Params) -> Result<Action> {
        Ok(Action::Answer {
            turn: params.turn_id()?,
            stale: StaleAnswers::Refuse,
            after: params::last_event_id(&self.request)?,
            encoding: params::accepted_encoding(&self.request),
        })
    }
}
