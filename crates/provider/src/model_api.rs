//! What Baton needs to know of an API in order to use its models.

use baton_protocol::time::Instant;
use serde_json::{Map, Value};

use crate::assembly::Assembly;
use crate::fault::Fault;
use crate::prompt::Prompt;
use crate::reply::Reply;
use crate::writer::RequestBody;

pub trait ModelApi {
    /// Prompts are posted to this path, under the provider's base URL.
    fn path(&self) -> &'static [&'static str];

    /// Gives the name and value of the header that carries a key.
    fn authorise(&self, key: &str) -> (&'static str, String) {
        ("authorization", format!("Bearer {key}"))
    }

    /// Rewrites an agent's `params`, which use the names of the Responses API. An error names the field.
    fn translate_params(&self, params: Map<String, Value>) -> Result<Map<String, Value>, String> {
        Ok(params)
    }

    /// These parameters limit the length of an answer. The first is the one that Baton prefers.
    fn output_limit_params(&self) -> &'static [&'static str];

    /// Chaining, background mode and hosted tools all need a server that keeps state between requests.
    fn is_stateful(&self) -> bool;

    /// A healthy server of such an API sends an event at once, before its model has begun to think.
    fn acknowledges_requests(&self) -> bool;

    fn encode(&self, prompt: &Prompt) -> Result<RequestBody, Fault>;

    /// Makes a reader for the events of one response.
    fn event_reader(&self) -> Box<dyn EventReader>;

    /// Explains a reply that is not an event stream.
    fn classify(&self, reply: &http::Response<Vec<u8>>, now: Instant) -> Fault {
        Fault::from_reply(reply, now)
    }
}

pub trait EventReader {
    fn event(&mut self, data: &str, assembly: &mut Assembly) -> Result<Heard, Fault>;

    /// The response has begun to generate an image, which will come as base64 in a field named `result`.
    fn expects_image(&self) -> bool {
        false
    }

    /// Gives the reply if the stream could properly end here.
    fn end(&mut self, how: StreamEnd, assembly: &mut Assembly) -> Result<Option<Reply>, Fault>;
}

pub enum Heard {
    /// The server is alive, but the response has not moved on.
    KeepAlive,
    Progress,
    Finished(Box<Reply>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum StreamEnd {
    /// The server sent `[DONE]`.
    Announced,
    ConnectionClosed,
}
