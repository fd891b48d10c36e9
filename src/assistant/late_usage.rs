//! Learns what a request really cost after its turn was stopped. A provider gives its figures only at the end, and an
//! attachment can be worth a hundred times its estimate.

use baton_engine::{Input, Progress};
use baton_protocol::usage::{Tokens, Usage};
use futures::{Stream, StreamExt};

use super::asking::Arrival;

/// This follows one request, and knows what the engine would count for it if it were stopped now.
pub struct LateUsage {
    estimated_input: Tokens,
    counted: Usage,
}

impl LateUsage {
    pub fn new(estimated_input: Tokens) -> Self {
        Self { estimated_input, counted: Usage::estimate(estimated_input, Tokens::ZERO) }
    }

    pub fn note(&mut self, arrival: &Arrival) {
        self.counted = self.usage_in(arrival).unwrap_or(self.counted);
    }

    fn usage_in(&self, arrival: &Arrival) -> Option<Usage> {
        match arrival {
            Arrival::Progress(Progress { usage, streamed_bytes, .. }) => usage
                .or((*streamed_bytes > 0)
                    .then(|| Usage::estimate(self.estimated_input, Tokens::in_bytes(*streamed_bytes)))),
            Arrival::Input(Input::Replied(reply, _)) => reply.usage,
            Arrival::Input(_) | Arrival::File(_) => None,
        }
    }

    /// Reads the rest of the request, and gives what it used beyond what was counted when it was stopped.
    pub async fn beyond_what_was_counted(mut self, mut rest: impl Stream<Item = Arrival> + Unpin) -> Usage {
        let counted = self.counted;
        while let Some(arrival) = rest.next().await {
            self.note(&arrival);
        }
        self.counted - counted
    }
}
