//! Keeps a reply. Only here do calls come to exist, and only here does the pointer move forward.

use baton_protocol::error::Code;
use baton_protocol::event::{CutReason, Event, Notice, Status, ToolStatus};
use baton_protocol::limits;
use baton_protocol::usage::Tokens;
use baton_provider::fault::Fault;
use baton_provider::reply::Reply;

use super::costs::{self, Closing};
use super::relay::Ids;
use super::transition::{Conclusion, Next, Transition, Unfinished};
use super::{faults, results, steps};
use crate::commit::Effect;
use crate::input::GeneratedFiles;
use crate::outcome::shown_arguments;
use crate::state::attempt::{Attempt, Request};
use crate::state::call::{Call, CallState};
use crate::state::context::Pointer;
use crate::trace::TraceEntry;
use crate::transcript::StorageError;

pub fn receive(
    t: &mut Transition,
    mut attempt: Attempt,
    mut request: Request,
    mut reply: Reply,
    files: GeneratedFiles,
) -> Result<Next, StorageError> {
    let usage = costs::close(t, &mut request, Closing::Reply(&reply));
    t.start(Effect::MarkUp(t.turn.work.route));
    // A filter that let nothing through objects to something that was sent, and would stop every later turn too.
    if reply.incomplete == Some(CutReason::ContentFilter) && t.turn.draft.streamed_bytes == 0 {
        return faults::retry_or_repair(t, attempt, Fault::silent_filter());
    }
    // A model may have nothing to add to a tool's result, but it must answer a user.
    if reply.is_blank() && t.turn.work.step == 1 {
        return faults::retry_or_repair(t, attempt, Fault::garbled("the answer is blank"));
    }

    steps::note_answered(t, &mut attempt);
    for (slot, file) in files.kept {
        t.emit(Event::File { item_id: Ids { turn: &t.turn.id, request: request.number }.item(slot), file });
    }
    if files.lost > 0 {
        t.emit(Notice::FileUnavailable);
    }
    if let Some(reason) = reply.incomplete.take() {
        return Ok(Next::End(Conclusion::Incomplete(reason), Unfinished::Step(attempt)));
    }
    let calls = accept(t, attempt, request, &mut reply, usage.total_tokens);
    Ok(conclude(t, calls, &reply))
}

/// Adds a complete reply to the transcript, and returns its calls. `tokens` is the size of the context with it.
fn accept(t: &mut Transition, attempt: Attempt, request: Request, reply: &mut Reply, tokens: Tokens) -> Vec<Call> {
    let call_id = |slot| Ids { turn: &t.turn.id, request: request.number }.call(slot, &t.turn.draft);
    let calls: Vec<_> = reply
        .calls()
        .map(|(slot, requested)| Call {
            id: call_id(slot),
            provider_id: requested.provider_id.clone(),
            callee: requested.callee.clone(),
            arguments: requested.arguments.clone(),
            state: CallState::Ready,
            approved_by: None,
            is_idempotent: false,
            ran_before: None,
        })
        .collect();
    let mut items = attempt.approvals();
    items.push(reply.take_item(request.account, call_id));
    t.append(items);

    results::record_hosted_side_effects(t, &attempt);
    results::close_streamed_calls(t, &calls, ToolStatus::Unknown);
    for unseen in attempt.delegated.iter().filter(|call| attempt.hosted.iter().all(|hosted| hosted.id != call.id)) {
        results::show(t, unseen.id.clone(), ToolStatus::Unknown, None);
    }

    t.turn.context = attempt.trial;
    t.turn.context.accepted = t.turn.end();
    t.turn.context.tokens = tokens;
    if let Some((response_id, chain_key)) = reply.id.clone().zip(request.chain_key).filter(|_| reply.stored) {
        t.turn.context.pointer = Some(Pointer { response_id, chain_key, covers: t.turn.end(), made_at: t.now });
    }

    for call in &calls {
        let name = call.callee.name().to_owned();
        t.trace(TraceEntry::CallMade { id: call.id.clone(), name: name.clone(), step: t.turn.work.step });
        t.emit(Event::ToolCalled { call_id: call.id.clone(), name, arguments: shown_arguments(&call.arguments) });
    }
    steps::finish(t, reply.status());
    calls
}

fn conclude(t: &Transition, calls: Vec<Call>, reply: &Reply) -> Next {
    let conclusion = match t.agent {
        _ if reply.status() == Status::Refused => Conclusion::Refused,
        Err(error) => Conclusion::Failed(error.clone()),
        // Some providers ignore the format, so the answer is checked here.
        Ok(agent) if calls.is_empty() => match agent.read_answer(&reply.text) {
            Ok(output_json) => Conclusion::Completed { output_json },
            Err(problem) => Conclusion::Failed(Code::OutputInvalid.because(format!("{NOT_IN_FORM}: {problem}."))),
        },
        Ok(agent) if t.turn.work.step >= agent.settings().max_steps => Conclusion::Incomplete(CutReason::MaxSteps),
        Ok(_) if t.turn.work.reply_bytes >= limits::TURN_REPLY_BYTES => {
            Conclusion::Incomplete(CutReason::MaxOutputTokens)
        }
        Ok(_) => return Next::Judge(calls),
    };
    Next::End(conclusion, Unfinished::Calls(calls))
}

pub const NOT_IN_FORM: &str = "The answer is not in the expected form";
