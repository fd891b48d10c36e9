//! Opens a conversation's record in whichever format it has, and rewrites an older conversation in today's.

use std::collections::BTreeMap;

use baton_engine::trace::{CallRecord, Heard, RequestEnd, RequestRecord, Trace};
use baton_engine::{
    Attempt, Author, Call, CallState, Checkpoint, Context, Ending, HostedCall, Phase, Pointer, Position, Request,
    SideEffect, Speaker, SummaryId, Trigger, Turn, Work,
};
use baton_protocol::admin::Purpose;
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::event::{CancelReason, CutReason, Need, Reason, Status, ToolStatus};
use baton_protocol::ids::{CallId, TurnId, TurnNumber};
use baton_protocol::json;
use baton_protocol::time::{Duration, Instant};
use baton_protocol::usage::Usage;
use baton_provider::item::{Account, Item};
use baton_provider::reply::{Callee, id_of_hosted_run};
use baton_provider::server::StoredResponse;
use serde::Deserialize;

use super::log::{self, Extent, Log};
use super::outbox::{Chore, Outbox};
use super::record::{Lifetime, OwnSettings, Publication, Record};
use super::turn_row::{InlineSegments, TurnRow};
use super::{format_1 as old, keys};
use crate::files;
use crate::ledger::HeldLease;
use crate::platform::store::{FORMAT, Store, check_format, decode};

/// Turns are rewritten this many at a time, so that a long conversation is never whole in memory.
const TURNS_PER_WRITE: u32 = 256;

/// The format is read by itself first, because a newer record may have a shape that this release cannot decode.
pub fn open_record(store: &Store) -> Result<Option<Record>> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }

    let Some(bytes) = store.bytes(keys::RECORD)? else { return Ok(None) };
    let Version { format } = decode(keys::RECORD, &bytes)?;
    check_format(format)?;
    if format == FORMAT { decode(keys::RECORD, &bytes) } else { migrate(store, decode(keys::RECORD, &bytes)?) }
        .map(Some)
}

/// The record is written last, so a migration that is cut short runs again, and skips the turns that it has done.
fn migrate(store: &Store, old: old::Record) -> Result<Record> {
    let mut record = convert_record(old);
    let mut batch = store.batch();
    let mut ends = BTreeMap::new();
    let mut untold = BTreeMap::<TurnNumber, Vec<TurnNumber>>::new();
    let mut with_side_effects = Vec::new();
    let turns = if record.is_deleted() { TurnNumber::START } else { record.latest_turn };
    for number in turns.all_so_far() {
        let key = keys::turn(number);
        let bytes = store.bytes(&key)?.ok_or_else(|| Error::unavailable(format!("row {key} is missing")))?;
        let row = match decode::<TurnRow>(&key, &bytes) {
            Ok(already_done) => already_done,
            Err(_) => {
                let old: old::Turn = decode(&key, &bytes)?;
                let announced = old.work.calls.iter().filter(|call| call.announced);
                record.outbox.announced.extend(announced.map(|call| call.id.clone()));
                let follows = ends.get(&old.parent).copied().unwrap_or_default();
                let mut row = convert_turn(store, old, &record.agent, follows)?;
                row.turn.earlier_side_effects = with_side_effects.last().copied();
                let inherited = untold.get(&row.turn.parent).into_iter().flatten();
                let passed_over = with_side_effects.iter().filter(|other| **other > row.turn.parent);
                row.turn.untold_side_effects = inherited.chain(passed_over).copied().collect();
                batch.put(&key, &row);
                row
            }
        };
        for file in &row.files {
            record.file_bytes += files::size_of(store, file)?;
        }
        let reviews = row.turn.open_calls().iter().filter(|call| call.need() == Some(Need::Review));
        record.outbox.reviews.extend(reviews.map(|call| call.id.clone()));
        ends.insert(number, row.turn.end_for_children());
        with_side_effects.extend((!row.turn.side_effects.is_empty()).then_some(number));
        untold.insert(number, row.turn.untold_side_effects);
        if number.0.is_multiple_of(TURNS_PER_WRITE) && number != turns {
            std::mem::replace(&mut batch, store.batch()).commit()?;
        }
    }
    batch.put(keys::RECORD, &record);
    batch.commit()?;
    Ok(record)
}

fn convert_record(old: old::Record) -> Record {
    // Format 1 did not record the agent's periods, but a chore that is due shows what was promised.
    let lifetime = Lifetime {
        idle_since: old.retained_from,
        retention_period: old.chores.get(&Chore::Expire).map(|due| due.at.since(old.retained_from)),
        erasure_delay: old.chores.get(&Chore::Erase).map(|_| Duration::ZERO),
        erased_through: old.erased_through,
        agent_missing_since: None,
        are_periods_guessed: true,
    };
    Record {
        format: FORMAT,
        owner: old.owner,
        id: old.summary.id,
        agent: old.summary.agent,
        title: old.summary.title,
        created_at: old.summary.created_at,
        updated_at: old.summary.updated_at,
        revision: old.revision,
        latest_turn: old.turns,
        has_branches: old.has_branches,
        usage: old.usage,
        lease: HeldLease::default(),
        file_bytes: 0,
        settings: OwnSettings { instructions: old.instructions, tools: old.tools },
        outbox: Outbox { due: old.chores, abandoned: old.abandoned, ..Outbox::default() },
        publication: Publication {
            written_at: old.kv_written_at,
            revision: old.kv_revision,
            repeat_at: old.kv_repeat_at,
            in_doubt_until: old.kv_in_doubt_until,
        },
        lifetime,
        tombstone: old.tombstone,
    }
}

fn convert_turn(store: &Store, old: old::Turn, agent: &str, follows: Position) -> Result<TurnRow> {
    let events = whole_extent(store, &old)?;
    let kept_by_provider = old.timeline.requests.iter().filter(|request| request.stored).filter_map(|request| {
        Some(StoredResponse { provider: request.provider.clone(), id: request.response_id.clone()? })
    });
    let turn = Turn {
        id: TurnId::from_parts(old.number, &old.nonce),
        number: old.number,
        parent: old.parent,
        follows,
        trigger: Trigger::Message { author: Author::User, id: old.message_id.clone() },
        request_id: old.request_id.clone(),
        agent: agent.to_owned(),
        started_at: old.timeline.started_at,
        phase: convert_phase(&old, &events),
        context: convert_context(&old.memory),
        segments: old.segments,
        input_segment: Some(0),
        is_rejected: old.rejected,
        is_beyond_suspicion: false,
        summaries: old.summaries,
        usage: finished_usage(&old, |_| true),
        stored_responses: kept_by_provider.collect(),
        side_effects: side_effects(store, &old)?,
        earlier_side_effects: None,
        untold_side_effects: Vec::new(),
        retry_point: None,
        work: if old.status.is_open() { convert_work(store, &old, &events)? } else { Work::default() },
        draft: Default::default(),
    };
    Ok(TurnRow {
        turn,
        trace: convert_trace(old.timeline, agent),
        files: old.files,
        inline_segments: InlineSegments::default(),
        events,
        are_events_erased: old.events_erased,
        // A rejected turn that was erased must not end the search for earlier text that is still to be erased.
        erased_segments: if old.rejected { 0 } else { old.erased_segments },
    })
}

/// Format 1 stored a running turn's deltas each second, in rows that the turn's own row did not yet count.
fn whole_extent(store: &Store, old: &old::Turn) -> Result<Extent> {
    let mut extent = old.log.clone();
    while old.status == Status::Running
        && let Some(last) = log::read_row(store, old.number, extent.rows)?.and_then(|mut entries| entries.pop())
    {
        extent = Extent { rows: extent.rows + 1, last: last.id, ..extent };
    }
    Ok(extent)
}

fn finished_usage(old: &old::Turn, is_counted: impl Fn(&old::RequestTrace) -> bool) -> Usage {
    let mut usage = Usage::default();
    for request in
        old.timeline.requests.iter().filter(|request| request.status != Status::Running && is_counted(request))
    {
        usage += request.usage;
    }
    usage
}

fn convert_context(old: &old::Memory) -> Context {
    let old::Memory { pointer, checkpoint, accepted, tokens, omissions } = old.clone();
    let convert_checkpoint = |old::Checkpoint { key, covers }| {
        let (turn, index) = key.strip_prefix("summary/")?.split_once('/')?;
        Some(Checkpoint {
            summary: SummaryId { turn: TurnNumber(turn.parse().ok()?), index: index.parse().ok()? },
            covers,
        })
    };
    Context {
        pointer: pointer.map(|old| Pointer {
            made_at: Instant::default(),
            response_id: old.response_id,
            chain_key: old.fingerprint,
            covers: old.covers,
        }),
        checkpoint: checkpoint.and_then(convert_checkpoint),
        accepted,
        tokens,
        omissions,
    }
}

/// Format 1 built ids from the epoch where format 2 uses the request's number, so the numbers begin above any epoch.
fn first_free_request_number(events: &Extent) -> u32 {
    events.last.epoch + 2
}

fn convert_work(store: &Store, old: &old::Turn, events: &Extent) -> Result<Work> {
    let (fold, _) = Log::open(old.number, events).fold(store)?;
    Ok(Work {
        shown_output_bytes: 0,
        reply_bytes: 0,
        speaker: Speaker { claims: old.work.claims.clone(), timezone: old.work.timezone.clone() },
        step: old.work.step,
        // Format 1 has no such time, and this one keeps the step from being called slow.
        step_started_at: old.work.deadline,
        delays_told: Vec::new(),
        step_usage: finished_usage(old, |request| request.step == old.work.step),
        route: old.work.route,
        way_back: Default::default(),
        requests_made: first_free_request_number(events),
        reservation: None,
        restarts: old.work.crashes,
        deadline: old.work.deadline,
        last_answer: fold.answer_so_far(),
        replaces_a_turn: old.parent.next() != old.number,
        message: None,
    })
}

fn convert_phase(old: &old::Turn, events: &Extent) -> Phase {
    let calls = old.work.calls.iter().map(|call| convert_call(call, old.work.expires_at)).collect();
    let ending = match (old.status, old.timeline.reason.clone()) {
        (Status::Running, _) if old.work.stage == old::Stage::Model => return convert_step(old, calls, events),
        (Status::Running, _) => return Phase::Calling(calls),
        (Status::Waiting, _) => {
            let last_request_at =
                old.timeline.requests.last().map_or(old.timeline.started_at, |request| request.started_at);
            return Phase::Waiting { calls, time_left: old.work.deadline.since(last_request_at) };
        }
        (Status::Completed, _) => Ending::Completed,
        (Status::Refused, _) => Ending::Refused,
        (Status::Cancelled, Some(Reason::Cancelled(reason))) => Ending::Cancelled(reason),
        (Status::Cancelled, _) => Ending::Cancelled(CancelReason::User),
        (Status::Incomplete, Some(Reason::Cut(reason))) => Ending::Incomplete(reason),
        (Status::Incomplete, other) => Ending::Incomplete(CutReason::Other(json::wire_name(other))),
        (Status::Failed, _) => {
            Ending::Failed(old.timeline.error.as_ref().map_or(Code::Unavailable, |error| error.code))
        }
    };
    Phase::Ended { ending, at: old.timeline.ended_at.unwrap_or(old.timeline.started_at) }
}

fn convert_call(old: &old::Call, deadline: Option<Instant>) -> Call {
    Call {
        id: old.id.clone(),
        provider_id: old.provider_id.clone(),
        callee: old.callee.clone(),
        arguments: old.arguments.clone(),
        state: match old.state {
            old::CallState::Ready => CallState::Ready,
            old::CallState::Needs(need) => CallState::Awaiting { need, deadline },
            old::CallState::Sent => CallState::Sent,
            old::CallState::Delegated => CallState::Delegated,
        },
        approved_by: old.approved_by,
        // Format 1 did not record this, and assuming the worst never runs a call twice.
        is_idempotent: false,
        ran_before: None,
    }
}

/// Converts a turn that was waiting for the model. The driver then recovers it as it would after any restart.
fn convert_step(old: &old::Turn, delegated: Vec<Call>, events: &Extent) -> Phase {
    let mut attempt = Attempt::new(Purpose::Step, convert_context(&old.memory), delegated);
    let Some(in_flight) = old.timeline.requests.last().filter(|request| request.status == Status::Running) else {
        return Phase::Preparing(attempt);
    };
    let background = old.work.sent_with.as_ref().filter(|_| in_flight.purpose != Purpose::Summary);
    if let Some(sent_with) = background {
        attempt.trial = convert_context(&sent_with.memory);
        attempt.untold = sent_with.notices.clone();
    }
    attempt.may_have_acted = old.work.irrevocable;
    let hosted = old.timeline.calls.iter().filter(|call| old.work.irrevocable && call.step == old.work.step);
    let convert_hosted = |call: &old::CallTrace| HostedCall {
        id: call.call_id.clone(),
        callee: Callee::Mcp { server: String::new(), name: call.name.clone() },
        signature: None,
        status: call.status,
    };
    attempt.hosted = hosted.map(convert_hosted).collect();

    let fingerprint = background.map(|sent_with| sent_with.fingerprint.clone());
    let request = Request {
        number: first_free_request_number(events),
        provider: in_flight.provider.clone(),
        // The fingerprint is the account unless the instructions went as an Item. The reply is then replayed plainly.
        account: Account(fingerprint.clone().unwrap_or_default()),
        chain_key: fingerprint,
        is_background: background.is_some(),
        input_tokens: in_flight.usage.input_tokens,
        response_id: in_flight.response_id.clone(),
        sent_at: in_flight.started_at,
    };
    Phase::Asking(attempt, request)
}

/// Lists every call that ran, or may have. The engine passes over those whose tools are idempotent.
fn side_effects(store: &Store, old: &old::Turn) -> Result<Vec<SideEffect>> {
    let was_turned_away = |call: &old::CallTrace| {
        call.started_at.is_none()
            || call.explanation.as_ref().is_some_and(|text| text.starts_with("The tool failed with HTTP 4"))
    };
    let acted = old.timeline.calls.iter().filter_map(|call| match call.status? {
        status @ (ToolStatus::Ok | ToolStatus::Unknown) => Some((call, status)),
        ToolStatus::Error if !was_turned_away(call) => Some((call, ToolStatus::Error)),
        _ => None,
    });
    let acted: Vec<_> = acted.collect();
    let arguments = if acted.is_empty() { BTreeMap::new() } else { arguments_of_calls(store, old)? };

    let mut effects = Vec::new();
    for (call, status) in acted {
        let found = arguments.get(&call.call_id).or(arguments.get(&id_of_hosted_run(&call.call_id)));
        // A search or a code interpreter's run has no entry in a plain transcript, and changes nothing.
        if found.is_some() || old.erased_segments > 0 || status == ToolStatus::Unknown {
            effects.push(SideEffect {
                call_id: call.call_id.clone(),
                callee: Callee::Function(call.name.clone()),
                is_known_only_by_name: true,
                signature: found.map(|arguments| SideEffect::signature_of(&call.name, arguments)),
                status,
                at: call.started_at.unwrap_or(old.timeline.started_at),
            });
        }
    }
    Ok(effects)
}

fn arguments_of_calls(store: &Store, old: &old::Turn) -> Result<BTreeMap<CallId, String>> {
    let mut found = BTreeMap::new();
    for segment in old.erased_segments..old.segments {
        for item in store.require::<Vec<Item>>(&keys::segment(Position { turn: old.number, segment }))? {
            let Item::Reply { plain, .. } = item else { continue };
            found.extend(plain.into_iter().filter_map(|item| match item {
                Item::Call { id, arguments, .. } => Some((id, arguments)),
                _ => None,
            }));
        }
    }
    Ok(found)
}

fn convert_trace(old: old::Timeline, agent: &str) -> Trace {
    let after = |start: Instant, milliseconds: Option<u64>| Some(start + Duration::from_millis(milliseconds?));
    let convert_request = |old: old::RequestTrace| RequestRecord {
        step: old.step,
        agent: agent.to_owned(),
        purpose: old.purpose,
        provider: old.provider,
        model: old.model,
        was_chained: old.chained,
        may_be_kept_by_provider: old.stored,
        sent_at: old.started_at,
        usage: old.usage,
        heard: Heard {
            response_id: old.response_id,
            upstream_request_id: old.upstream_request_id,
            first_token_at: after(old.started_at, old.first_token_ms),
        },
        end: after(old.started_at, old.duration_ms).map(|at| RequestEnd {
            at,
            status: old.status,
            reason: old.reason,
            item_types: old.item_types,
            usage: old.usage,
            fault: old.error,
        }),
    };
    let convert_call = |old: old::CallTrace| CallRecord {
        id: old.call_id,
        name: old.name,
        step: old.step,
        started_at: old.started_at,
        finished_at: old.started_at.and_then(|start| after(start, old.duration_ms)),
        status: old.status,
        explanation: old.explanation,
        decisions: old.decisions,
    };
    Trace {
        requests: old.requests.into_iter().map(convert_request).collect(),
        calls: old.calls.into_iter().map(convert_call).collect(),
        restarts: old.recoveries,
        disconnects: old.disconnects,
        error_message: old.error.map(|error| error.message),
    }
}
