//! The routes for anyone, and those for a signed-in user or a visitor.

use baton_protocol::ai_sdk::request::{ChatRequest, Intent};
use baton_protocol::encoding::Encoding;
use baton_protocol::error::{Code, Result};
use baton_protocol::event::Authority;
use baton_protocol::identity::{Caller, Identity, Kind, VISITOR_PREFIX};
use baton_protocol::ids::{ConversationId, FileId};
use baton_protocol::json;
use baton_protocol::replies::{AgentCard, AgentList, Health};
use baton_protocol::requests::{Placement, StaleAnswers};
use http::StatusCode;

use super::params::{self, Params};
use super::received::{Forward, Handling, Received};
use super::routes::{Public, User};
use crate::access::permission::ensure_may_use;
use crate::access::rate::{self, Activity};
use crate::access::token;
use crate::allowance::inflow::Arrived;
use crate::command::Action;
use crate::config::Config;
use crate::platform::http::Response;
use crate::{ledger, reply, upload};

/// A client that reconnects has sent no body in which to say that it understands `reset-step`.
const USE_CHAT: Encoding = Encoding::UseChat { reset_step: false };

pub async fn handle_public(received: &Received, operation: Public) -> Result<Response> {
    limit_rate(received, operation.activity(), None).await?;
    match operation {
        Public::Health => {
            let problems = received.deployment.config.all_problems();
            let status = if problems.is_empty() { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR };
            let health = Health { ok: problems.is_empty(), problems, warnings: received.deployment.config.warnings() };
            Ok(reply::with_status(reply::json(&health), status))
        }
        Public::IssueVisitorToken => issue_visitor_token(received).await,
    }
}

pub async fn handle(received: &mut Received, params: &Params, operation: User, caller: Caller) -> Result<Handling> {
    limit_rate(received, operation.activity(), Some(&caller.identity)).await?;
    let request = &received.request;
    let action = match operation {
        User::ListAgents => return Ok(Handling::Reply(list_agents(&received.deployment.config, &caller))),
        User::ListConversations => return list_conversations(received, params, &caller.identity).await,
        User::ChatSend => return forward_use_chat(received, params, caller).await,
        User::StartTurn => Action::Start {
            placement: Placement::Stated { idempotency_key: params::idempotency_key(request)? },
            encoding: params::accepted_encoding(request),
        },
        User::ReadEvents => Action::Follow {
            turn: params.turn_id()?,
            after: params::last_event_id(request)?.unwrap_or_default(),
            encoding: Encoding::Events,
        },
        User::ChatResume => Action::FollowRecent { encoding: USE_CHAT },
        User::AnswerTurn => received.answer_action(params)?,
        User::CancelTurn => Action::Cancel { turn: params.turn_id()? },
        User::ChatStop => Action::CancelOpenTurn,
        User::ReadHistory => history_action(received, params, Encoding::Events)?,
        User::ChatMessages => history_action(received, params, USE_CHAT)?,
        User::Rename => Action::Rename,
        User::Delete => Action::Delete,
        User::ReadFile => Action::File { id: FileId::new(params.placeholder("file")?) },
    };
    received.forward(params, caller, Authority::User, action)
}

pub fn history_action(received: &Received, params: &Params, encoding: Encoding) -> Result<Action> {
    Ok(Action::History { query: params.history()?, encoding, base_url: params::base_url(&received.request) })
}

pub async fn list_conversations(received: &Received, params: &Params, user: &Identity) -> Result<Handling> {
    let list = ledger::client::list(&*received.host, user, params.page(50, 200)?).await?;
    Ok(Handling::Reply(reply::json(&list)))
}

async fn limit_rate(received: &Received, activity: Activity, identity: Option<&Identity>) -> Result<()> {
    rate::admit(&*received.host, activity, identity, params::filled_header(&received.request, "cf-connecting-ip")).await
}

async fn issue_visitor_token(received: &Received) -> Result<Response> {
    let config = &received.deployment.config;
    config.ensure_valid()?;
    let secret = config.auth.secret.as_ref().filter(|_| config.agents.values().any(|agent| agent.fields.visitors));
    let secret = secret.ok_or_else(|| Code::Forbidden.because("No agent here admits visitors. Sign in."))?;
    let subject = match received.bearer() {
        None => format!("{VISITOR_PREFIX}{}", received.host.nonce()),
        Some(token) => match received.verify(&token).await?.identity {
            Identity { kind: Kind::Visitor, subject, .. } => subject,
            _ => return Err(Code::Forbidden.because("Only a visitor's token can be renewed here.")),
        },
    };
    Ok(reply::json(&token::issue_visitor(secret, &subject, received.host.now())?))
}

fn list_agents(config: &Config, caller: &Caller) -> Response {
    let agents = config.agents.values().filter(|agent| ensure_may_use(caller, agent).is_ok()).map(|agent| AgentCard {
        name: agent.name.clone(),
        label: agent.fields.label.clone().unwrap_or_else(|| agent.name.clone()),
        description: agent.fields.description.clone(),
        starters: agent.fields.starters.clone(),
    });
    reply::json(&AgentList { agents: agents.collect(), notice: config.notice.clone() })
}

/// `useChat` puts the conversation's id in the body, so the body is read here. Only its new part is passed on.
async fn forward_use_chat(received: &mut Received, params: &Params, caller: Caller) -> Result<Handling> {
    let share = received.tenant(&caller.identity).share();
    let upload = upload::read_use_chat(&*received.host, share, &mut received.request).await?;
    let chat = ChatRequest::parse(&upload.bytes)?;
    let conversation_id = ConversationId::parse(&chat.id)?;
    let encoding = Encoding::UseChat { reset_step: chat.reset_step };
    let (action, body) = match chat.intent(params.placeholder("agent")?)? {
        Intent::Send(ids, request) => {
            (Action::Start { placement: Placement::ByMessageIds(ids), encoding }, json::text(&request))
        }
        Intent::Answer { turn, answers } => {
            (Action::Answer { turn, stale: StaleAnswers::Ignore, after: None, encoding }, json::text(&answers))
        }
    };
    let mut forward = Forward::new(received.command(caller, Authority::User, conversation_id, action));
    forward.attach(Arrived { bytes: body.into_bytes(), share: upload.share });
    Ok(Handling::Forward(Box::new(forward)))
}
