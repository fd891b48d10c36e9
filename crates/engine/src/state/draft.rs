//! The draft is what has streamed of the reply that is under way. It is never stored: a restart discards the step.

use std::ops::Range;

use baton_protocol::event::Runs;
use baton_protocol::ids::{CallId, ResponseId};
use baton_protocol::time::Instant;
use baton_protocol::usage::Usage;

#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub response_id: Option<ResponseId>,
    pub upstream_request_id: Option<String>,
    pub first_token_at: Option<Instant>,
    pub last_token_at: Option<Instant>,
    pub streamed_bytes: usize,
    pub usage: Option<Usage>,
    /// Readers have been sent events that they must drop if the step is tried again.
    pub was_shown: bool,
    /// This is all the text that the user has seen.
    pub said: String,
    /// These stretches of that text are commentary.
    pub commentary: Vec<Range<usize>>,
    pub calls: Vec<StreamedCall>,
}

impl Draft {
    pub fn add_commentary(&mut self, text: &str) {
        let continued = self.commentary.pop_if(|last| last.end == self.said.len());
        let start = continued.map_or(self.said.len(), |last| last.start);
        self.said.push_str(text);
        self.commentary.push(start..self.said.len());
    }

    /// Gives what was said, without its commentary.
    pub fn into_answer(mut self) -> String {
        self.commentary.into_iter().rev().for_each(|range| self.said.replace_range(range, ""));
        self.said.shrink_to_fit();
        self.said
    }
}

#[derive(Clone, Debug)]
pub struct StreamedCall {
    /// This is the number of the call's output Item within the response.
    pub slot: usize,
    pub id: CallId,
    pub runs: Runs,
    pub has_result: bool,
}
