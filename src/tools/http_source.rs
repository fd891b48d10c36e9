//! An `http` or `service` tool is one HTTP request, whose reply is the call's output.

use baton_engine::Outcome;
use baton_protocol::event::{Runs, ToolStatus};
use baton_protocol::identity::Caller;
use futures::future::LocalBoxFuture;
use http::Method;
use serde_json::Value;

use super::endpoint::Endpoint;
use super::tool::{CallContext, Tool, ToolSource};
use super::{http_reply, request};
use crate::allowance::Tenant;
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

    fn ensure_sendable(&self, tool: &Tool, arguments: &Value, caller: &Caller) -> Result<(), Outcome> {
        // A read may lose a null, which is the only way to skip an optional argument under a strict schema.
        let only_reads = self.method == Method::GET && tool.is_idempotent;
        if !only_reads {
            request::ensure_no_condition_is_lost(self, arguments)?;
        }
        request::fill(self, arguments, caller).map(drop)
    }

    fn call<'a>(
        &'a self,
        tenant: &'a Tenant,
        tool: &'a Tool,
        arguments: &'a Value,
        context: &'a CallContext,
    ) -> LocalBoxFuture<'a, Outcome> {
        Box::pin(async move {
            let request = match request::build(self, arguments, context) {
                Ok(request) => request,
                Err(refusal) => return refusal,
            };
            tenant.host.within(tool.timeout, send(tenant, tool, request)).await.unwrap_or_else(|| {
                let why = format!("it timed out after {} ms", tool.timeout.as_millis());
                Outcome::unanswered(tool.is_idempotent, ToolStatus::Timeout, &why)
            })
        })
    }
}

async fn send(tenant: &Tenant, tool: &Tool, request: Outgoing) -> Outcome {
    match tenant.host.fetch(request).await {
        Ok(reply) => http_reply::read(tenant.firm_share(), tool, reply).await,
        Err(_) => http_reply::lost(tool),
    }
}
