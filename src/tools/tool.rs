//! A tool is a name and a schema that the model is told of, and a source that carries out its calls.

use std::rc::Rc;

use baton_engine::Outcome;
use baton_protocol::event::{Runs, ToolStatus};
use baton_protocol::identity::Caller;
use baton_protocol::ids::{CallId, ConversationId};
use baton_protocol::policy::Policy;
use baton_protocol::time::{Duration, Instant};
use baton_provider::prompt::{FunctionSpec, ToolSpec};
use baton_provider::reply::Callee;
use futures::future::LocalBoxFuture;
use serde_json::Value;

use crate::allowance::Tenant;
use crate::schema::Schema;

#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub label: Option<String>,
    pub description: String,
    pub parameters: Rc<Schema>,
    pub strict: bool,
    pub show_output: bool,
    pub pick: Vec<String>,
    pub timeout: Duration,
    pub max_output_bytes: usize,
    pub is_idempotent: bool,
    pub source: Rc<dyn ToolSource>,
}

/// Each place where a tool can run implements this in a module of its own. `config/tool.rs` has the list.
pub trait ToolSource {
    fn runs(&self) -> Runs;

    /// Tells the operator where the tool runs, without any secret.
    fn describe(&self) -> String;

    /// The operator can override this with the tool's `idempotent`.
    fn is_idempotent(&self) -> bool {
        false
    }

    fn can_wait_for_approval(&self) -> bool {
        true
    }

    /// Describes the tool to the model.
    fn spec<'a>(&'a self, tool: &'a Tool, _policy: Policy) -> ToolSpec<'a> {
        let Tool { name, description, strict, .. } = tool;
        ToolSpec::Function(FunctionSpec { name, description, parameters: &tool.parameters.json, strict: *strict })
    }

    /// Recognises a call by the model as one that is meant for this tool.
    fn is_called_by(&self, tool: &Tool, callee: &Callee) -> bool {
        matches!(callee, Callee::Function(name) if *name == tool.name)
    }

    /// Refuses a call that could not be carried out as it is written, so that nobody is asked to approve it.
    fn ensure_sendable(&self, _tool: &Tool, _arguments: &Value, _caller: &Caller) -> Result<(), Outcome> {
        Ok(())
    }

    /// Carries out a call. The engine asks for this only if the tool runs on the server.
    fn call<'a>(
        &'a self,
        _tenant: &'a Tenant,
        _tool: &'a Tool,
        _arguments: &'a Value,
        _context: &'a CallContext,
    ) -> LocalBoxFuture<'a, Outcome> {
        Box::pin(async { Outcome::denied("this tool does not run on the server.") })
    }
}

/// This is all that a tool knows besides its arguments. None of it comes from the model.
pub struct CallContext {
    pub caller: Caller,
    pub conversation_id: ConversationId,
    pub call_id: CallId,
    pub timezone: Option<String>,
    pub now: Instant,
}

impl Tool {
    /// Makes a tool with no description, and with the default limits.
    pub fn new(name: &str, parameters: Value, source: Rc<dyn ToolSource>) -> Self {
        Self {
            name: name.to_owned(),
            label: None,
            description: String::new(),
            parameters: Rc::new(Schema::new(parameters)),
            strict: false,
            show_output: false,
            pick: Vec::new(),
            timeout: Duration::from_secs(30),
            max_output_bytes: 64 * 1024,
            is_idempotent: source.is_idempotent(),
            source,
        }
    }

    pub fn is_hosted(&self) -> bool {
        self.source.runs() == Runs::Provider
    }

    pub fn ensure_enforceable(&self, policy: Policy) -> Result<(), String> {
        if policy.needs_a_person() && !self.source.can_wait_for_approval() {
            return Err(
                "the provider runs this tool without asking, so it can only be \"allow\" or \"deny\"".to_owned()
            );
        }
        Ok(())
    }

    pub fn read_arguments(&self, text: &str, caller: &Caller) -> Result<Value, Outcome> {
        let arguments = self.parameters.read_arguments(text).map_err(|problem| Outcome::invalid(&problem))?;
        self.source.ensure_sendable(self, &arguments, caller)?;
        Ok(arguments)
    }

    pub async fn call(&self, tenant: &Tenant, arguments: &Value, context: &CallContext) -> Outcome {
        let outcome = self.source.call(tenant, self, arguments, context).await;
        if outcome.status == ToolStatus::Ok { outcome.cut_to(self.max_output_bytes) } else { outcome }
    }
}
