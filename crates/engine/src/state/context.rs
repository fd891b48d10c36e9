//! The context is what the model knows of one path through the turns. Each turn inherits it from the one it follows.

use std::ops::Range;

use baton_protocol::ids::{ResponseId, TurnNumber};
use baton_protocol::time::Instant;
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

/// A position is the place just before one segment of one turn's Items. Along any path the turn numbers rise, so
/// positions on the same path can be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub turn: TurnNumber,
    pub segment: u32,
}

impl Position {
    pub fn start_of(turn: TurnNumber) -> Self {
        Self { turn, segment: 0 }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Context {
    pub pointer: Option<Pointer>,
    pub checkpoint: Option<Checkpoint>,
    /// A provider has given a complete reply to everything before this position. What follows may yet be refused.
    pub accepted: Position,
    /// This is the size of the context up to `accepted`.
    pub tokens: Tokens,
    pub omissions: Vec<Omission>,
}

/// The provider holds everything before `covers` under this response id, so only later Items need to be sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pointer {
    pub response_id: ResponseId,
    /// A request may continue from the response only if it has the same chain key as the request that made it.
    pub chain_key: String,
    pub covers: Position,
    pub made_at: Instant,
}

/// A summary stands in for everything before `covers`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub summary: SummaryId,
    pub covers: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SummaryId {
    pub turn: TurnNumber,
    pub index: u32,
}

/// An omission keeps one kind of material in one stretch of the transcript from being sent to the model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Omission {
    pub what: Omit,
    pub range: Range<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Omit {
    /// Reasoning, hosted calls and the provider's ids are left out. The text and function calls stay.
    NativeItems,
    Attachments,
    /// Each message, answer and tool output is replaced by an explanation.
    Content,
}

impl Context {
    pub fn response_id(&self) -> Option<ResponseId> {
        self.pointer.as_ref().map(|pointer| pointer.response_id.clone())
    }

    /// A request that does not use the pointer begins here, after the summary if there is one.
    pub fn beginning(&self) -> Position {
        self.checkpoint.as_ref().map(|checkpoint| checkpoint.covers).unwrap_or_default()
    }

    /// The next request begins here.
    pub fn first_unsent(&self) -> Position {
        self.pointer.as_ref().map_or(self.beginning(), |pointer| pointer.covers)
    }

    pub fn omits(&self, what: Omit, at: Position) -> bool {
        self.omissions.iter().any(|omission| omission.what == what && omission.range.contains(&at))
    }

    /// Also drops the pointer if it covers any of the range, because the provider's copy still holds that material.
    pub fn omit(&mut self, what: Omit, range: Range<Position>) {
        self.pointer.take_if(|pointer| range.start < pointer.covers);
        let is_within = |old: &Omission| range.start <= old.range.start && old.range.end <= range.end;
        self.omissions.retain(|old| old.what != what || !is_within(old));
        self.omissions.push(Omission { what, range });
    }

    /// Puts a summary in place of everything that the checkpoint covers. `tokens` is the context's new size.
    pub fn summarise(&mut self, checkpoint: Checkpoint, tokens: Tokens) {
        self.omissions.retain(|omission| omission.range.end > checkpoint.covers);
        self.accepted = self.accepted.max(checkpoint.covers);
        self.pointer = None;
        self.checkpoint = Some(checkpoint);
        self.tokens = tokens;
    }
}
