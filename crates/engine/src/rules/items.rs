//! A request is the transcript after the pointer. Chaining, rebuilding, replay, Chat Completions, a change of
//! provider and branching are all the one function [`unsent`].

use std::collections::BTreeSet;
use std::ops::ControlFlow::{self, Break, Continue};

use baton_protocol::ids::{CallId, TurnNumber};
use baton_protocol::limits;
use baton_provider::item::{Account, CallRef, Content, Item, Media};

use super::transition::Transition;
use crate::state::attempt::Attempt;
use crate::state::context::{Context, Omit, Position};
use crate::transcript::{StorageError, Transcript};

const SUMMARY_LEAD: &str = "[A summary of the earlier part of this conversation.]";
const MESSAGE_WITHHELD: &str = "[A message was left out here, because the provider refused it.]";
const ANSWER_WITHHELD: &str = "[An answer was left out here, because the provider refused it.]";
const OUTPUT_WITHHELD: &str = "The call has finished, but its output is withheld: the provider refused it, as too \
                               long or as not allowed. Do not repeat the call just to see it.";
const ATTACHMENT_GONE: &str = "[An attachment was here. It is no longer available.]";
const APPROVED: &str = "It was approved. Unless the same call follows with its result, it did not run.";

pub type PlacedItems = Vec<(Position, Item)>;
pub type Visit<'a> = &'a mut dyn FnMut(Position, Item) -> ControlFlow<()>;

/// A transcript can be larger than the isolate's memory, so it is walked a segment at a time. A walk ends in one of
/// these ways.
#[derive(PartialEq)]
pub enum Walked {
    ToTheEnd,
    UntilStopped,
    /// Some of the Items have been erased.
    ToAGap,
}

pub enum Gathered {
    All(PlacedItems),
    /// The Items are more than a request may hold.
    TooLarge,
    Erased,
}

/// Gives what must be sent besides the pointer's id, and reads nothing that the pointer covers.
pub fn unsent(t: &Transition, attempt: &Attempt, account: &Account) -> Result<Gathered, StorageError> {
    gather(|visit| walk_unsent(t, attempt, &attempt.trial, Some(account), Position::default(), visit))
}

/// Gives the plain form of the transcript from `start`.
pub fn plain_from(t: &Transition, attempt: &Attempt, start: Position) -> Result<Gathered, StorageError> {
    gather(|visit| Adapter::new(t, &attempt.trial, None).walk(t, attempt, start, visit))
}

fn gather(walk: impl FnOnce(Visit) -> Result<Walked, StorageError>) -> Result<Gathered, StorageError> {
    let mut items = PlacedItems::new();
    let mut bytes = 0;
    let walked = walk(&mut |at, item| {
        bytes += item.request_bytes();
        items.push((at, item));
        if bytes > limits::PROMPT_BYTES { Break(()) } else { Continue(()) }
    })?;
    Ok(match walked {
        Walked::ToTheEnd => Gathered::All(items),
        Walked::UntilStopped => Gathered::TooLarge,
        Walked::ToAGap => Gathered::Erased,
    })
}

/// Visits what a request with this context would hold, but skips all before `start`. A summary comes first, at the
/// default position. Without an account, every Item comes in its plain form.
pub fn walk_unsent(
    t: &Transition,
    attempt: &Attempt,
    context: &Context,
    account: Option<&Account>,
    start: Position,
    visit: Visit,
) -> Result<Walked, StorageError> {
    let sends_summary = context.pointer.is_none() && start == Position::default();
    if let Some(checkpoint) = context.checkpoint.as_ref().filter(|_| sends_summary) {
        let Some(summary) = t.summary(checkpoint.summary)? else { return Ok(Walked::ToAGap) };
        if visit(start, Item::user(format!("{SUMMARY_LEAD}\n{summary}"))).is_break() {
            return Ok(Walked::UntilStopped);
        }
    }
    Adapter::new(t, context, account).walk(t, attempt, start.max(context.first_unsent()), visit)
}

/// Tells whether a request without the pointer would need Items that have been erased.
pub fn is_any_erased(t: &Transition, attempt: &Attempt) -> Result<bool, StorageError> {
    let adapter = Adapter::new(t, &attempt.trial, None);
    Ok(adapter.walk(t, attempt, attempt.trial.beginning(), &mut |_, _| Continue(()))? == Walked::ToAGap)
}

pub fn has_any_before(t: &Transition, start: Position) -> Result<bool, StorageError> {
    Ok(positions_from(t, Position::default())?.first().is_some_and(|first| *first < start))
}

/// Lists the segments on this turn's path, from `from` to the turn's end.
fn positions_from(t: &Transition, from: Position) -> Result<Vec<Position>, StorageError> {
    let mut newest_first = Vec::new();
    let mut end = t.turn.end();
    while end > from && end.turn != TurnNumber::START {
        let first = if end.turn == from.turn { from.segment } else { 0 };
        newest_first.extend((first..end.segment).rev().map(|segment| Position { turn: end.turn, segment }));
        end = match end.turn {
            number if number == from.turn => break,
            number if number == t.turn.number => t.turn.follows,
            number => t.past.turn(number)?.follows,
        };
    }
    newest_first.reverse();
    Ok(newest_first)
}

/// A withheld reply keeps its calls, so that the model still knows what was done.
fn without_words(item: Item) -> Item {
    match item {
        Item::Assistant(_) => Item::Assistant(ANSWER_WITHHELD.to_owned()),
        Item::Call { id, name, .. } => Item::Call { id, name, arguments: "{}".to_owned() },
        Item::Output { call, .. } => Item::Output { call, text: OUTPUT_WITHHELD.to_owned() },
        other => other,
    }
}

/// The adapter gives stored Items the form that one account needs, and applies the context's omissions.
struct Adapter<'a> {
    past: &'a dyn Transcript,
    context: &'a Context,
    account: Option<&'a Account>,
    /// These calls go under Baton's ids, so their results must too.
    plain_calls: BTreeSet<CallId>,
    /// These have been adapted, and are still to be visited.
    items: PlacedItems,
}

impl<'a> Adapter<'a> {
    fn new(t: &Transition<'a>, context: &'a Context, account: Option<&'a Account>) -> Self {
        Self { past: t.past, context, account, plain_calls: BTreeSet::new(), items: Vec::new() }
    }

    fn walk(
        mut self,
        t: &Transition,
        attempt: &Attempt,
        start: Position,
        visit: Visit,
    ) -> Result<Walked, StorageError> {
        let end = t.turn.end();
        for at in positions_from(t, start)?.into_iter().chain([end]) {
            let segment = if at == end { Some(attempt.approvals()) } else { t.segment(at)? };
            let Some(segment) = segment else { return Ok(Walked::ToAGap) };
            segment.into_iter().try_for_each(|item| self.add(at, item))?;
            if self.items.drain(..).try_for_each(|(at, item)| visit(at, item)).is_break() {
                return Ok(Walked::UntilStopped);
            }
        }
        Ok(Walked::ToTheEnd)
    }

    fn add(&mut self, at: Position, item: Item) -> Result<(), StorageError> {
        let is_withheld = self.context.omits(Omit::Content, at);
        let adapted = match item {
            Item::Reply { plain, .. } if is_withheld => {
                self.add_plain(at, plain.into_iter().map(without_words).collect());
                return Ok(());
            }
            Item::Reply { account, native, plain }
                if Some(&account) != self.account || native.is_empty() || self.context.omits(Omit::NativeItems, at) =>
            {
                self.add_plain(at, plain);
                return Ok(());
            }
            Item::Assistant(_) if is_withheld => return Ok(()),
            Item::User(_) if is_withheld => Item::user(MESSAGE_WITHHELD),
            Item::User(parts) => {
                Item::User(parts.into_iter().map(|part| self.part(at, part)).collect::<Result<_, _>>()?)
            }
            Item::Note { gist, .. } if is_withheld => Item::user(gist),
            Item::Note { gist, details } => Item::user(format!("{gist}\n{details}")),
            Item::Output { call, .. } if is_withheld => self.output(call, OUTPUT_WITHHELD.to_owned()),
            Item::Output { call, text } => self.output(call, text),
            Item::Approval { call, approve, reason } if self.plain_calls.contains(&call.id) => {
                self.output(call, reason.filter(|_| !approve).unwrap_or_else(|| APPROVED.to_owned()))
            }
            unchanged => unchanged,
        };
        self.items.push((at, adapted));
        Ok(())
    }

    fn add_plain(&mut self, at: Position, plain: Vec<Item>) {
        for item in plain {
            if let Item::Call { id, .. } = &item {
                self.plain_calls.insert(id.clone());
            }
            self.items.push((at, item));
        }
    }

    fn output(&self, call: CallRef, text: String) -> Item {
        let provider_id = call.provider_id.filter(|_| !self.plain_calls.contains(&call.id));
        Item::Output { call: CallRef { id: call.id, provider_id }, text }
    }

    fn part(&self, at: Position, part: Content) -> Result<Content, StorageError> {
        let is_gone = match &part {
            Content::Text(_) => false,
            _ if self.context.omits(Omit::Attachments, at) => true,
            Content::Image(Media::Stored(file)) | Content::File { media: Media::Stored(file), .. } => {
                !self.past.has_file(file)?
            }
            _ => false,
        };
        Ok(if is_gone { Content::Text(ATTACHMENT_GONE.to_owned()) } else { part })
    }
}
