//! Takes the commands and alarms that reach a conversation's object.

use std::rc::Rc;

use baton_engine::{Answers, Input};
use baton_protocol::encoding::Encoding;
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::event::{Authority, CancelReason};
use baton_protocol::ids::{EventId, RequestId, TurnId};
use baton_protocol::requests::{self, AnswersRequest, StaleAnswers};

use super::driver::Driver;
use super::state::Services;
use super::{admission, chores, export, history, reader, settings};
use crate::access::permission::{ensure_enabled, ensure_may_use};
use crate::allowance::Tenant;
use crate::allowance::inflow::Arrived;
use crate::allowance::outflow::Parcel;
use crate::command::{Action, Command};
use crate::deployment::Deployment;
use crate::files::File;
use crate::platform::Host;
use crate::platform::http::{Request, Response};
use crate::platform::store::Store;
use crate::reply;
use crate::upload;

pub struct Conversation(Rc<Driver>);

impl Conversation {
    pub fn new(host: Rc<dyn Host>, deployment: Rc<Deployment>, store: Store) -> Self {
        Self(Driver::new(Services { host, deployment, store }, chores::run))
    }

    pub async fn handle(&self, mut request: Request) -> Response {
        let host = &self.0.services.host;
        let command = match Command::from_headers(request.headers()) {
            Ok(command) => command,
            Err(error) => return reply::failure(&**host, &error, &RequestId::default()),
        };
        let response = match carry_out(&self.0, &command, &mut request).await {
            Ok(response) => response,
            Err(error) => {
                let refusal = reply::failure(&**host, &error, &command.request_id);
                upload::refuse_gently(host.clone(), refusal, request.into_body())
            }
        };
        self.0.free_memory_if_idle();
        reply::with_headers(response, command.reply_headers)
    }

    /// If this returns an error, the runtime rings the alarm again.
    pub fn alarm(&self) -> Result<()> {
        self.0.alarm_rang();
        if self.0.look(|_| ())?.is_some() {
            wake(&self.0)?;
            self.0.commit_progress()?;
            self.0.free_memory_if_idle();
        }
        Ok(())
    }
}

fn wake(driver: &Rc<Driver>) -> Result<()> {
    driver.catch_up()?;
    chores::catch_up_on_erasure(driver)?;
    chores::adopt_shorter_retention(driver)
}

async fn carry_out(driver: &Rc<Driver>, command: &Command, request: &mut Request) -> Result<Response> {
    let tenant = driver.services.deployment.tenant(&driver.services.host, &command.owner.identity);
    let upload = read_body(&tenant, command, request).await?;
    wake(driver)?;
    let exists = driver.look(|state| !state.record.is_deleted())? == Some(true);
    if !exists && needs_conversation(&command.action) {
        return Err(Error::not_found("conversation"));
    }

    let store = &driver.services.store;
    match &command.action {
        Action::Start { placement, encoding } => {
            let turn = admission::start(driver, command, &upload.bytes, placement).await?;
            drop(upload);
            reader::follow(driver, &turn, None, *encoding).await
        }
        Action::Answer { turn, stale, after, encoding } => {
            let before_answers = answer(driver, command, turn, &upload.bytes, *stale).await?;
            drop(upload);
            let after = after.map_or(before_answers, |after| after.min(before_answers));
            reader::follow(driver, turn, Some(after), *encoding).await
        }
        Action::Follow { turn, after, encoding } => reader::follow(driver, turn, Some(*after), *encoding).await,
        Action::FollowRecent { encoding } => reader::follow_recent(driver, *encoding).await,
        Action::Cancel { turn } => {
            if driver.read(|state| Ok(state.latest_turn().is_some_and(|latest| latest.id == *turn)))? {
                driver.cancel_open_turn(CancelReason::User)?;
            }
            reader::follow(driver, turn, None, Encoding::LastEvent).await
        }
        Action::CancelOpenTurn => driver.cancel_open_turn(CancelReason::User).map(|()| reply::empty()),
        Action::History { query, encoding, base_url } => {
            let share = tenant.share();
            let page = || Ok(encoding.history(driver.read(|state| history::page(state, store, query))?, base_url));
            let text = share.make(page, String::len).await?;
            reply::large_json(share, Parcel::of_text(text)).await
        }
        Action::File { id } => {
            File::load(store, id)?.ok_or_else(|| Error::not_found("file"))?.serve(store, tenant.share()).await
        }
        Action::Rename => Ok(reply::json(&settings::rename(driver, requests::parse(&upload.bytes)?).await?)),
        Action::Settings => {
            Ok(reply::json(&settings::replace(driver, command, requests::parse(&upload.bytes)?).await?))
        }
        Action::Delete => chores::delete(driver, command).await.map(|()| reply::empty()),
        Action::Trace { turn } => driver.read(|state| {
            let row = state.find(store, turn)?;
            Ok(reply::json(&row.trace.show(&row.turn)))
        }),
        Action::Export => export::stream(driver, tenant.share()).await,
        Action::Wake => Ok(reply::empty()),
        Action::Recall { undecided } => Ok(reply::json(&chores::give_back_lease(driver, undecided.as_deref())?)),
    }
}

/// The other actions either create the conversation, or have an answer of their own when there is none.
fn needs_conversation(action: &Action) -> bool {
    use Action::*;
    !matches!(action, Start { .. } | Settings | Delete | FollowRecent { .. } | CancelOpenTurn | Wake | Recall { .. })
}

async fn read_body(tenant: &Tenant, command: &Command, request: &mut Request) -> Result<Arrived> {
    let share = tenant.share();
    let Some(limit) = command.action.body_limit() else { return Ok(Arrived { bytes: Vec::new(), share }) };
    share.take_over_from_worker(&command.request_id);
    upload::read(&*tenant.host, share, request, limit).await
}

/// Gives the id of the last event before the answers.
async fn answer(
    driver: &Rc<Driver>,
    command: &Command,
    turn: &TurnId,
    body: &[u8],
    stale: StaleAnswers,
) -> Result<EventId> {
    let _gate = driver.gate.lock().await;
    let request: AnswersRequest = requests::parse(body)?;
    driver.catch_up()?;
    let by = command.authority;
    let last_event = driver.read(|state| {
        state.find(&driver.services.store, turn)?;
        let agent = driver.services.agent(&state.record)?;
        match by {
            Authority::User => ensure_may_use(&command.owner, agent)?,
            Authority::Operator => ensure_enabled(agent)?,
        }
        let latest = state.latest.as_ref().filter(|latest| latest.row.turn.id == *turn);
        latest
            .map(|latest| latest.log.last())
            .ok_or_else(|| Code::CallNotWaiting.because("That turn is not waiting for any answer."))
    })?;
    let claims = (by == Authority::User).then(|| command.owner.claims.clone());
    driver.handle(Input::Answered(Answers { request, by, stale, claims }))?;
    Ok(last_event)
}
