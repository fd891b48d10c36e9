//! Closes the books on a request: its usage, its reservation, its trace, and what the provider may still hold.

use baton_protocol::error::Code;
use baton_protocol::event::Status;
use baton_protocol::usage::{Tokens, Usage};
use baton_provider::fault::Fault;
use baton_provider::reply::Reply;
use baton_provider::server::StoredResponse;

use super::transition::Transition;
use crate::commit::Effect;
use crate::state::attempt::Request;
use crate::trace::{FaultRecord, Heard, RequestEnd, TraceEntry};

#[derive(Clone, Copy)]
pub enum Closing<'a> {
    Reply(&'a Reply),
    Fault(&'a Fault),
    /// A cancel, a deadline or a restart ended the request.
    Interrupted(Status),
}

/// Copies the ids that have been heard from the draft, which is never stored, to state that is.
pub fn keep_ids(t: &mut Transition, request: &mut Request) {
    let draft = &t.turn.draft;
    let heard = Heard {
        response_id: draft.response_id.clone(),
        upstream_request_id: draft.upstream_request_id.clone(),
        first_token_at: draft.first_token_at,
    };
    if let Some(id) = heard.response_id.clone().filter(|id| request.response_id.as_ref() != Some(id)) {
        request.response_id = Some(id.clone());
        if request.may_be_kept_by_provider() {
            t.turn.stored_responses.push(StoredResponse { provider: request.provider.clone(), id });
        }
    }
    t.trace(TraceEntry::RequestHeard(heard));
}

/// Returns what the request used. One that was cut or cancelled counts too, by the provider's last figures or by estimate.
pub fn close(t: &mut Transition, request: &mut Request, closing: Closing) -> Usage {
    keep_ids(t, request);
    let estimate = Usage::estimate(request.input_tokens, Tokens::in_bytes(t.turn.draft.streamed_bytes));
    let reported = t.turn.draft.usage;
    let mut end = RequestEnd {
        at: t.now,
        status: Status::Failed,
        reason: None,
        item_types: Vec::new(),
        usage: reported.unwrap_or(estimate),
        fault: None,
    };
    match closing {
        Closing::Reply(reply) => {
            end.status = reply.status();
            end.reason = reply.incomplete.clone();
            end.item_types = reply.item_types.clone();
            end.usage = reply.usage.unwrap_or(end.usage);
        }
        Closing::Fault(fault) => {
            let Fault { code, http_status, provider_code, message, .. } = fault.clone();
            end.fault = Some(FaultRecord { code, http_status, provider_code, message });
            end.usage = reported.unwrap_or_else(|| cost_of_failure(t, request, fault, estimate));
        }
        Closing::Interrupted(status) => end.status = status,
    }

    let may_still_be_running = request.is_background && !matches!(closing, Closing::Reply(_));
    if let Some(id) = request.response_id.clone().filter(|_| may_still_be_running) {
        t.start(Effect::CancelResponse(StoredResponse { provider: request.provider.clone(), id }));
    }
    let usage = end.usage;
    t.turn.usage += usage;
    t.turn.work.step_usage += usage;
    t.turn.work.reservation = None;
    t.trace(TraceEntry::RequestEnded(end));
    usage
}

/// A request that got an HTTP error before any response began was not billed.
pub fn was_turned_away(request: &Request, fault: &Fault) -> bool {
    fault.http_status.is_some() && request.response_id.is_none()
}

/// A failed request for which the provider gave no figures costs something only if the model may have worked on it.
fn cost_of_failure(t: &Transition, request: &Request, fault: &Fault, estimate: Usage) -> Usage {
    let is_providers_own_error = fault.http_status.is_none()
        && !matches!(fault.code, Code::UpstreamDisconnected | Code::UpstreamTimeout | Code::UpstreamInvalid);
    if t.turn.draft.streamed_bytes > 0 || (request.response_id.is_some() && !is_providers_own_error) {
        estimate
    } else if request.response_id.is_some() && fault.code != Code::UpstreamRateLimited {
        // The response had begun, so that it cost nothing is Baton's own reckoning.
        Usage::estimate(Tokens::ZERO, Tokens::ZERO)
    } else {
        Usage::default()
    }
}
