//! The draft is what has streamed of the reply that is under way. It is never stored: a restart discards the step.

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
    /// This is the same text without its commentary.
    pub answer: String,
    pub calls: Vec<StreamedCall>,
}

#[derive(Clone, Debug)]
pub struct StreamedCall {
    /// This is the number of the call's output Item within the response.
    pub slot: usize,
    pub id: CallId,
    pub runs: Runs,
    pub has_result: bool,
}
