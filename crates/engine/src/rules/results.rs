//! Gives each call its one result: in the transcript, in the events and in the trace.

use baton_protocol::digest::Checksum;
use baton_protocol::event::{Event, Runs, ToolStatus};
use baton_protocol::ids::CallId;
use baton_protocol::raw::RawJson;
use baton_protocol::{json, limits};
use baton_provider::item::Item;
use baton_provider::reply::Callee;

use super::side_effects::RecordedResult;
use super::transition::Transition;
use crate::outcome::Outcome;
use crate::state::attempt::Attempt;
use crate::state::call::{Call, SideEffect};
use crate::trace::TraceEntry;

const EXPLANATION_BYTES: usize = 500;
/// An output that was cut to its limit is a little longer than that, because it ends with a mark.
const CUT_MARK_BYTES: usize = 100;
const NOT_SHOWN: &str = "[Not shown: this turn has shown too much tool output. The model was given it.]";
const NOT_RUN_AGAIN: &str = "[This same call was already made in an earlier attempt, so it was not run again.]";
const MAY_BE_A_REPEAT: &str = "[This call was not run, because an earlier attempt already called this tool. That \
                               call's arguments were not kept, so it may be the same one. Its result follows. If the \
                               user wants another call, they must ask for it in a new message.]";

pub fn give(t: &mut Transition, call: Call, Outcome { status, text, may_have_acted }: Outcome) {
    if may_have_acted && !call.is_idempotent {
        record_side_effect(t, call.id.clone(), call.callee.clone(), Some(call.signature()), status);
    }
    let is_ok = status == ToolStatus::Ok;
    let output = if is_ok { shown_output(t, &call.callee, &text) } else { None };
    let explanation = (!is_ok).then(|| json::cut(&text, EXPLANATION_BYTES).to_owned());
    t.trace(TraceEntry::CallFinished { id: call.id.clone(), status, explanation });
    tell_model(t, &call, text);
    t.emit(Event::ToolResult { call_id: call.id, status, output, recorded: false });
}

pub fn give_recorded(t: &mut Transition, call: Call, RecordedResult { status, text, is_certain }: RecordedResult) {
    let reason = if is_certain { NOT_RUN_AGAIN } else { MAY_BE_A_REPEAT };
    let shown_text = text.as_ref().filter(|_| status == ToolStatus::Ok);
    let output = shown_text.and_then(|text| shown_output(t, &call.callee, text));
    t.trace(TraceEntry::CallFinished { id: call.id.clone(), status, explanation: Some(reason.to_owned()) });
    let text = text.unwrap_or_else(|| format!("It ended as {}. Its output was not kept.", json::wire_name(status)));
    tell_model(t, &call, format!("{reason}\n{text}"));
    t.emit(Event::ToolResult { call_id: call.id, status, output, recorded: true });
}

/// The only way to answer an MCP call without the provider running it is to decline it, with a reason.
pub fn tell_model(t: &mut Transition, call: &Call, text: String) {
    t.append_result(match call.callee {
        Callee::Mcp { .. } => Item::Approval { call: call.reference(), approve: false, reason: Some(text) },
        _ => Item::Output { call: call.reference(), text },
    });
}

/// Shows the result of a call that the model needs no answer to, because the provider ran it or never completed it.
pub fn show(t: &mut Transition, id: CallId, status: ToolStatus, output: Option<RawJson>) {
    t.turn.draft.calls.iter_mut().filter(|call| call.id == id).for_each(|call| call.has_result = true);
    t.trace(TraceEntry::CallFinished { id: id.clone(), status, explanation: None });
    t.emit(Event::ToolResult { call_id: id, status, output, recorded: false });
}

/// Gives a result to each call that readers saw begin and that nothing will now finish. `continuing` will go on.
pub fn close_streamed_calls(t: &mut Transition, continuing: &[Call], hosted_status: ToolStatus) {
    for call in t.turn.draft.calls.clone() {
        if !call.has_result && continuing.iter().all(|other| other.id != call.id) {
            let status = if call.runs == Runs::Provider { hosted_status } else { ToolStatus::Cancelled };
            show(t, call.id, status, None);
        }
    }
}

/// Records the MCP calls that the provider was seen to begin. Its other hosted tools change nothing outside it.
pub fn record_hosted_side_effects(t: &mut Transition, attempt: &Attempt) {
    let mut calls: Vec<_> = attempt.hosted.iter().filter(|call| matches!(call.callee, Callee::Mcp { .. })).collect();
    // Side effects are listed in the order of their results, and a call in doubt gets its result last.
    calls.sort_by_key(|call| call.status.is_none());
    for call in calls {
        let approved = attempt.delegated.iter().find(|approved| approved.id == call.id).map(Call::signature);
        let signature = approved.or(call.signature.clone());
        record_side_effect(
            t,
            call.id.clone(),
            call.callee.clone(),
            signature,
            call.status.unwrap_or(ToolStatus::Unknown),
        );
    }
}

fn record_side_effect(
    t: &mut Transition,
    call_id: CallId,
    callee: Callee,
    signature: Option<Checksum>,
    status: ToolStatus,
) {
    if t.turn.side_effects.iter().all(|effect| effect.call_id != call_id) {
        t.turn.side_effects.push(SideEffect {
            call_id,
            callee,
            is_known_only_by_name: false,
            signature,
            status,
            at: t.now,
        });
    }
}

/// Gives what the browser may see of a successful call's output.
pub fn shown_output(t: &mut Transition, callee: &Callee, text: &str) -> Option<RawJson> {
    let tool = t.agent.ok()?.tool(callee).filter(|tool| tool.shows_output)?;
    let output = RawJson::json_or_string(json::cut(text, tool.max_output_bytes.saturating_add(CUT_MARK_BYTES)));
    let shown_bytes = t.turn.work.shown_output_bytes + output.text().len();
    if shown_bytes > limits::SHOWN_OUTPUT_BYTES {
        return Some(RawJson::of(&NOT_SHOWN));
    }
    t.turn.work.shown_output_bytes = shown_bytes;
    Some(output)
}
