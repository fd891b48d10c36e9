//! Turns a provider's updates into Baton's events, under Baton's ids. This is the one filter: what is not copied
//! here never reaches a browser.

use baton_protocol::event::{self, Event, Runs, ToolStatus};
use baton_protocol::ids::{CallId, ItemId, TurnId};
use baton_protocol::json;
use baton_protocol::raw::RawJson;
use baton_protocol::time::{Duration, Instant, SECOND};
use baton_provider::reply::{Callee, Change, Channel, Update};
use serde_json::Value;

use super::transition::{Next, Transition};
use super::{costs, results, steps};
use crate::agent::Agent;
use crate::input::Progress;
use crate::state::attempt::{Attempt, HostedCall, Request};
use crate::state::call::SideEffect;
use crate::state::draft::{Draft, StreamedCall};
use crate::state::turn::{Phase, Turn};
use crate::trace::TraceEntry;

/// A response that takes longer than this has its id stored early, so that a restart cannot hide it from deletion.
const STORE_ID_AFTER: Duration = SECOND;

/// An id is made from the request's number and the output Item's slot, so making one changes no state.
#[derive(Clone, Copy)]
pub struct Ids<'a> {
    pub turn: &'a TurnId,
    pub request: u32,
}

impl Ids<'_> {
    pub fn item(self, slot: usize) -> ItemId {
        ItemId::new(format!("item_{}_{}_{slot}", self.turn.nonce(), self.request))
    }

    /// An approved MCP call keeps the id under which it was approved, which the draft knows.
    pub fn call(self, slot: usize, draft: &Draft) -> CallId {
        let started = draft.calls.iter().find(|call| call.slot == slot).map(|call| call.id.clone());
        started.unwrap_or_else(|| CallId::new(format!("call_{}_{}_{slot}", self.turn.nonce(), self.request)))
    }
}

pub fn must_commit(phase: &Phase, progress: &Progress, now: Instant) -> bool {
    let Phase::Asking(attempt, request) = phase else { return false };
    // A background response's id is stored at once, because it is how a restart avoids paying again.
    let is_id_due = request.is_background || now >= request.sent_at + STORE_ID_AFTER;
    let has_unstored_id = progress.response_id.is_some() && request.response_id.is_none();
    let proves_repairs = !progress.updates.is_empty() && !attempt.untold.is_empty();
    let is_hosted =
        |update: &Update| matches!(update.change, Change::HostedStarted { .. } | Change::HostedFinished { .. });
    (has_unstored_id && is_id_due) || proves_repairs || progress.updates.iter().any(is_hosted)
}

pub fn without_commit(turn: &mut Turn, progress: Progress, now: Instant, agent: Option<&dyn Agent>) -> Vec<Event> {
    let updates = note_progress(&mut turn.draft, progress, now);
    // Nobody is shown the text of a summary or a probe.
    let Phase::Asking(attempt, request) = &turn.phase else {
        turn.draft.last_token_at = None;
        return Vec::new();
    };
    let ids = Ids { turn: &turn.id, request: request.number };
    updates.into_iter().filter_map(|update| translate(update, ids, attempt, &mut turn.draft, agent)).collect()
}

pub fn commit(t: &mut Transition, mut attempt: Attempt, mut request: Request, progress: Progress) -> Next {
    let updates = note_progress(&mut t.turn.draft, progress, t.now);
    costs::keep_ids(t, &mut request);
    if !updates.is_empty() {
        steps::note_answered(t, &mut attempt);
    }
    let turn_id = t.turn.id.clone();
    let ids = Ids { turn: &turn_id, request: request.number };
    for Update { slot, change } in updates {
        match change {
            Change::HostedStarted { callee, approval } => hosted_started(t, &mut attempt, ids, slot, callee, approval),
            Change::HostedFinished { arguments, output } => {
                hosted_finished(t, &mut attempt, ids.call(slot, &t.turn.draft), arguments, output);
            }
            change => {
                let event = translate(Update { slot, change }, ids, &attempt, &mut t.turn.draft, t.agent.ok());
                event.into_iter().for_each(|event| t.emit(event));
            }
        }
    }
    Next::Rest(Phase::Asking(attempt, request))
}

fn note_progress(draft: &mut Draft, progress: Progress, now: Instant) -> Vec<Update> {
    draft.response_id = progress.response_id;
    draft.upstream_request_id = progress.upstream_request_id;
    draft.streamed_bytes = progress.streamed_bytes;
    draft.usage = progress.usage;
    if !progress.updates.is_empty() {
        draft.first_token_at.get_or_insert(now);
        draft.last_token_at = Some(now);
    }
    progress.updates
}

fn translate(
    update: Update,
    ids: Ids,
    attempt: &Attempt,
    draft: &mut Draft,
    agent: Option<&dyn Agent>,
) -> Option<Event> {
    let Update { slot, change } = update;
    draft.was_shown = true;
    match &change {
        Change::Delta(Channel::Answer | Channel::Refusal, delta) => draft.said.push_str(delta),
        Change::Delta(Channel::Commentary, delta) => draft.add_commentary(delta),
        _ => {}
    }
    Some(match change {
        Change::Delta(Channel::Answer, delta) => Event::TextDelta { item_id: ids.item(slot), delta, phase: None },
        Change::Delta(Channel::Commentary, delta) => {
            Event::TextDelta { item_id: ids.item(slot), delta, phase: Some(event::Phase::Commentary) }
        }
        Change::Delta(Channel::Reasoning, delta) => Event::ReasoningDelta { item_id: ids.item(slot), delta },
        Change::Delta(Channel::Refusal, delta) => Event::RefusalDelta { item_id: ids.item(slot), delta },
        Change::Delta(Channel::Arguments, delta) => {
            let call_id = ids.call(slot, draft);
            // The user saw an approved call's arguments when it was asked for.
            if is_delegated(attempt, &call_id) {
                return None;
            }
            Event::ToolArgumentsDelta { call_id, delta }
        }
        Change::Citation(source) => Event::Citation { item_id: ids.item(slot), source },
        Change::HostedProgress(status) => Event::ToolProgress { call_id: ids.call(slot, draft), status },
        Change::CallStarted(callee) => {
            let id = ids.call(slot, draft);
            draft.calls.push(StreamedCall { slot, id: id.clone(), runs: runs(&callee, agent), has_result: false });
            started(id, &callee, agent)
        }
        // These always come in a commit, which handles them itself.
        Change::HostedStarted { .. } | Change::HostedFinished { .. } => return None,
    })
}

pub fn is_delegated(attempt: &Attempt, id: &CallId) -> bool {
    attempt.delegated.iter().any(|call| call.id == *id)
}

/// `approval` is the provider's id for the request to approve this call, if there was one.
fn hosted_started(
    t: &mut Transition,
    attempt: &mut Attempt,
    ids: Ids,
    slot: usize,
    callee: Callee,
    approval: Option<String>,
) {
    let delegated = attempt.delegated.iter().find(|call| Some(&call.provider_id) == approval.as_ref());
    let id = delegated.map_or_else(|| ids.call(slot, &t.turn.draft), |call| call.id.clone());
    if delegated.is_none() {
        let name = shown_name(&callee, t.agent.ok()).to_owned();
        t.trace(TraceEntry::CallMade { id: id.clone(), name, step: t.turn.work.step });
        t.trace(TraceEntry::CallStarted(id.clone()));
        t.emit(started(id.clone(), &callee, t.agent.ok()));
    }
    t.turn.draft.was_shown = true;
    t.turn.draft.calls.push(StreamedCall { slot, id: id.clone(), runs: Runs::Provider, has_result: false });
    attempt.may_have_acted |= matches!(callee, Callee::Mcp { .. });
    attempt.hosted.retain(|call| call.id != id);
    attempt.hosted.push(HostedCall { id, callee, signature: None, status: None });
}

fn hosted_finished(t: &mut Transition, attempt: &mut Attempt, id: CallId, arguments: Value, output: Option<Value>) {
    let was_approved = is_delegated(attempt, &id);
    let Some(call) = attempt.hosted.iter_mut().find(|call| call.id == id) else { return };
    let status = if output.is_some() { ToolStatus::Ok } else { ToolStatus::Error };
    call.status = Some(status);
    call.signature = Some(SideEffect::signature_of(call.callee.name(), &json::plain(&arguments)));
    if !was_approved {
        let name = shown_name(&call.callee, t.agent.ok()).to_owned();
        t.emit(Event::ToolCalled { call_id: id.clone(), name, arguments: RawJson::of(&arguments) });
    }
    let output = output.filter(|output| !output.is_null());
    let shown = output.and_then(|output| results::shown_output(t, &call.callee, &json::plain(&output)));
    results::show(t, id, status, shown);
}

/// A hosted tool goes by the name that the operator gave it, and an MCP call by its server's name for it.
fn shown_name<'a>(callee: &'a Callee, agent: Option<&'a dyn Agent>) -> &'a str {
    match (callee, agent.and_then(|agent| agent.tool(callee))) {
        (Callee::Hosted(_), Some(tool)) => tool.name,
        _ => callee.name(),
    }
}

fn runs(callee: &Callee, agent: Option<&dyn Agent>) -> Runs {
    match callee {
        Callee::Function(_) => agent.and_then(|agent| agent.tool(callee)).map_or(Runs::Server, |tool| tool.runs),
        Callee::Hosted(_) | Callee::Mcp { .. } => Runs::Provider,
    }
}

pub fn started(call_id: CallId, callee: &Callee, agent: Option<&dyn Agent>) -> Event {
    let label = agent.and_then(|agent| agent.tool(callee)?.label).map(str::to_owned);
    Event::ToolStarted { call_id, name: shown_name(callee, agent).to_owned(), label, runs: runs(callee, agent) }
}
