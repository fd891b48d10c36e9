//! The operator's routes.

use baton_protocol::admin::PointerList;
use baton_protocol::encoding::Encoding;
use baton_protocol::error::{Error, Result};
use baton_protocol::event::Authority;
use baton_protocol::identity::{Caller, Identity};
use baton_protocol::ids::ConversationId;
use baton_protocol::time::DAY;
use baton_protocol::verify::DoctorRequest;
use baton_protocol::{limits, requests};
use futures::StreamExt;
use serde_json::Value;

use super::params::Params;
use super::received::{Handling, Received};
use super::routes::Admin;
use super::{user, user_data};
use crate::command::Action;
use crate::ledger::{self, UsageQuery};
use crate::platform::http::Response;
use crate::trials::{cases, compare, doctor};
use crate::{pointers, reply, upload};

pub async fn handle(received: &mut Received, params: &Params, operation: Admin) -> Result<Handling> {
    if operation.needs_valid_config() {
        received.deployment.config.ensure_valid()?;
    }
    let named_user = || params.placeholder("user").map(|subject| identity(received, params, subject));
    let forward = |action| {
        let owner = Caller { identity: named_user()?, claims: Value::Null };
        received.forward(params, owner, Authority::Operator, action)
    };
    Ok(Handling::Reply(match operation {
        Admin::ListUserConversations => return user::list_conversations(received, params, &named_user()?).await,
        Admin::ReadUserHistory => return forward(user::history_action(received, params, Encoding::Events)?),
        Admin::SetSettings => return forward(Action::Settings),
        Admin::ReadTrace => return forward(Action::Trace { turn: params.turn_id()? }),
        Admin::AnswerReview => return forward(received.answer_action(params)?),
        Admin::ReadConfig => reply::json(&received.deployment.config.report()),
        Admin::ListPointers => list_pointers(received, params).await?,
        Admin::ReadPointer => {
            let key = pointers::key(&named_user()?.conversation_key(&params.conversation_id()?));
            reply::json_text(received.host.kv_get(&key).await?.ok_or_else(|| Error::not_found("pointer in KV"))?)
        }
        Admin::ListReviews => reply::json(&ledger::client::reviews(&*received.host, params.page(50, 200)?).await?),
        Admin::ReadUsage => read_usage(received, params).await?,
        Admin::ExportUser => user_data::export(received, named_user()?).await?,
        Admin::EraseUser => reply::json(&user_data::erase(received, named_user()?).await?),
        Admin::Doctor => run_doctor(received).await?,
        Admin::Compare => run_compare(received, params).await?,
    }))
}

fn identity(received: &Received, params: &Params, subject: &str) -> Identity {
    let issuer = params.raw_query("issuer").or(received.deployment.config.auth.issuer.as_deref());
    Identity::new(issuer.unwrap_or_default(), subject)
}

fn user_filter(received: &Received, params: &Params) -> Option<Identity> {
    params.query("user").map(|subject| identity(received, params, subject))
}

async fn list_pointers(received: &Received, params: &Params) -> Result<Response> {
    let page = params.page(100, 1000)?;
    let of_user = user_filter(received, params).map(|user| user.conversation_key(&ConversationId::default()));
    let prefix = pointers::key(&of_user.unwrap_or_default());
    let listed = received.host.kv_list(&prefix, page.cursor.as_deref(), page.limit).await?;
    let pointers = listed.entries.iter().filter_map(|entry| serde_json::from_str(&entry.metadata).ok()).collect();
    Ok(reply::json(&PointerList { pointers, next_cursor: listed.cursor }))
}

async fn read_usage(received: &Received, params: &Params) -> Result<Response> {
    let day = |name: &str| {
        let day = params.query(name).map(|day| day.parse::<jiff::civil::Date>().map(|day| day.to_string()));
        day.transpose().map_err(|_| Error::invalid(format!("`{name}` must be a day, such as 2027-01-31.")))
    };
    let query = UsageQuery {
        from: day("from")?.unwrap_or_else(|| (received.host.now() - 29 * DAY).utc_day()),
        to: day("to")?.unwrap_or_default(),
        agent: params.query("agent").map(str::to_lowercase),
        page: params.page(1000, 1000)?,
    };
    Ok(reply::json(&ledger::client::usage(&*received.host, user_filter(received, params).as_ref(), query).await?))
}

async fn body(received: &mut Received) -> Result<Vec<u8>> {
    let share = received.tenant(&Identity::new("", "")).share();
    Ok(upload::read(&*received.host, share, &mut received.request, limits::BODY_BYTES).await?.bytes)
}

async fn run_doctor(received: &mut Received) -> Result<Response> {
    let body = body(received).await?;
    let request: DoctorRequest = requests::parse(if body.is_empty() { b"{}" } else { &body })?;
    let agent = received.deployment.config.agent(request.agent.as_deref(), |_| true)?;
    Ok(reply::json(&doctor::examine(&received.host, &received.deployment, agent).await))
}

async fn run_compare(received: &mut Received, params: &Params) -> Result<Response> {
    let cases = cases::parse(&body(received).await?)?;
    let agent = |side: &str| {
        let name = params.query(side).ok_or_else(|| Error::invalid("Name two agents, as ?a=AGENT&b=AGENT."))?;
        received.deployment.config.agent(Some(name), |_| true)
    };
    let lines = compare::run(&received.host, &received.deployment, [agent("a")?, agent("b")?], cases).await?;
    Ok(reply::stream(reply::JSON_LINES, lines.map(|line| Ok(reply::json_line(&line))).boxed_local()))
}
