//! The Responses API.

mod events;
mod output;
mod outputs;
mod request;

use crate::fault::Fault;
use crate::model_api::{EventReader, ModelApi};
use crate::prompt::Prompt;
use crate::writer::RequestBody;

pub struct Responses;

impl ModelApi for Responses {
    fn path(&self) -> &'static [&'static str] {
        &["responses"]
    }

    fn output_limit_params(&self) -> &'static [&'static str] {
        &["max_output_tokens", "max_completion_tokens", "max_tokens"]
    }

    fn is_stateful(&self) -> bool {
        true
    }

    fn acknowledges_requests(&self) -> bool {
        true
    }

    fn encode(&self, prompt: &Prompt) -> Result<RequestBody, Fault> {
        Ok(request::write(prompt).finish())
    }

    fn event_reader(&self) -> Box<dyn EventReader> {
        Box::<events::Events>::default()
    }
}
