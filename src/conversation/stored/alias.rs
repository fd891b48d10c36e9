//! An alias leads from an idempotency key or a client's message id to the turn that it started.

use baton_protocol::digest::Checksum;
use baton_protocol::ids::TurnNumber;
use baton_protocol::requests::TurnRequest;
use serde::{Deserialize, Serialize};

use super::format_1;

#[derive(Serialize, Deserialize)]
pub struct Alias {
    pub turn: TurnNumber,
    #[serde(flatten)]
    request: FirstRequest,
}

#[derive(Serialize, Deserialize)]
enum FirstRequest {
    #[serde(rename = "checksum")]
    Checksum(Checksum),
    /// Format 1 kept only a hash of samples of the request, from which no checksum can be made.
    #[serde(rename = "input")]
    Sampled(String),
}

impl Alias {
    pub fn new(turn: TurnNumber, checksum: Checksum) -> Self {
        Self { turn, request: FirstRequest::Checksum(checksum) }
    }

    pub fn was_made_by(&self, request: &TurnRequest, checksum: &Checksum) -> bool {
        match &self.request {
            FirstRequest::Checksum(first) => first == checksum,
            FirstRequest::Sampled(first) => *first == format_1::sampled_hash(request),
        }
    }
}
