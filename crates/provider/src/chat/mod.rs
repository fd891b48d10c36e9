//! The Chat Completions API.

mod calls;
mod chunks;
mod quirks;
mod request;

use serde_json::{Map, Value};

use crate::fault::Fault;
use crate::model_api::{EventReader, ModelApi};
use crate::prompt::Prompt;
use crate::writer::RequestBody;

const OUTPUT_LIMITS: &[&str] = &["max_completion_tokens", "max_tokens"];

pub struct ChatCompletions;

impl ModelApi for ChatCompletions {
    fn path(&self) -> &'static [&'static str] {
        &["chat", "completions"]
    }

    fn translate_params(&self, params: Map<String, Value>) -> Result<Map<String, Value>, String> {
        request::translate_params(params)
    }

    fn output_limit_params(&self) -> &'static [&'static str] {
        OUTPUT_LIMITS
    }

    fn is_stateful(&self) -> bool {
        false
    }

    fn acknowledges_requests(&self) -> bool {
        false
    }

    fn encode(&self, prompt: &Prompt) -> Result<RequestBody, Fault> {
        Ok(request::write(prompt)?.finish())
    }

    fn event_reader(&self) -> Box<dyn EventReader> {
        Box::<chunks::Chunks>::default()
    }
}
