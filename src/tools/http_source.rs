//! An `http` or `service` tool is one HTTP request, whose reply is the call's output.

use baton_engine::Outcome;
use baton_protocol::event::{Runs, ToolStatus};
use baton_protocol::{json, limits};
use futures::future::LocalBoxFuture;
use http::Method;
use serde_json::Value;

use super::endpoint::Endpoint;
use super::tool::{CallContext, Tool, ToolSource};
use super::{pick, request};
use crate::platform::Host;
use crate::platform::http::{Outgoing, Via};

impl ToolSource for Endpoint {
    fn runs(&self) -> Runs {
        Runs::Server
    }

    fn describe(&self) -> String {
        match &self.via {
            Via::Service(binding) => format!("{} to {binding}", self.method),
            _ => format!("{} to {}", self.method, self.origin),
        }
    }

    fn is_idempotent(&self) -> bool {
        self.method == Method::GET
    }

    fn call<'a>(
        &'a self,
        host: &'a dyn Host,
        tool: &'a Tool,
        arguments: &'a Value,
        context: &'a CallContext,
    ) -> LocalBoxFuture<'a, Outcome> {
        Box::pin(async move {
            let request = match request::build(self, arguments, context) {
                Ok(request) => request,
                Err(refusal) => return refusal,
            };
            host.within(tool.timeout, send(host, tool, request)).await.unwrap_or_else(|| {
                let why = format!("it timed out after {} ms", tool.timeout.as_millis());
                Outcome::unanswered(tool.is_idempotent, ToolStatus::Timeout, &why)
            })
        })
    }
}

async fn send(host: &dyn Host, tool: &Tool, request: Outgoing) -> Outcome {
    let lost = || Outcome::unanswered(tool.is_idempotent, ToolStatus::Error, "the connection to the tool failed");
    let Ok(mut reply) = host.fetch(request).await else { return lost() };
    let status = reply.status();
    let failure = format!("The tool failed with HTTP {}", status.as_u16());
    if status.is_redirection() {
        return Outcome::failed(format!("{failure}, a redirect, which is not followed."));
    } else if !status.is_success() && !status.is_client_error() {
        return Outcome::failed(format!("{failure}."));
    }

    let picks = status.is_success() && !tool.pick.is_empty();
    let limit = if picks { limits::TOOL_REPLY_BYTES } else { tool.max_output_bytes };
    let Ok(body) = reply.body_mut().read(limit).await else { return lost() };
    let body = String::from_utf8_lossy(&body);
    if status.is_client_error() {
        return Outcome::without_effect(ToolStatus::Error, format!("{failure}: {}", json::cut(&body, limit)));
    } else if body.is_empty() {
        return Outcome::ok(format!("Done (HTTP {}, with no body).", status.as_u16()));
    } else if !picks {
        return Outcome::ok(body);
    }
    // Passing on a reply that cannot be filtered would leak the fields that `pick` keeps back.
    match pick::pick(&body, &tool.pick) {
        Some(picked) => Outcome::ok(picked),
        None => Outcome::failed("The tool ran, but its reply is too large or is not the JSON expected."),
    }
}
