//! Joins an agent's configuration to one conversation's owner and settings.

use std::rc::Rc;

use baton_engine::{Outcome, Settings, Speaker, ToolRules};
use baton_protocol::event::Runs;
use baton_protocol::identity::{Caller, Identity};
use baton_protocol::ids::ConversationId;
use baton_protocol::time::Instant;
use baton_provider::prompt::ToolSpec;
use baton_provider::reply::Callee;
use serde_json::Value;

use crate::allowance::Tenant;
use crate::config::agent::{Agent, Instructions, Route};
use crate::deployment::Deployment;
use crate::instructions;
use crate::platform::Host;
use crate::platform::store::Store;
use crate::schema::Schema;
use crate::tools::Toolbox;

/// The last group of fields begins as the agent's own. A conversation or a trial may then change them.
#[derive(Clone)]
pub struct Assistant {
    pub host: Rc<dyn Host>,
    pub deployment: Rc<Deployment>,
    pub agent: Rc<Agent>,
    pub owner: Identity,
    pub conversation_id: ConversationId,
    /// The conversation's attachments are read from here.
    pub files: Option<Store>,
    /// These follow the agent's own instructions.
    pub added_instructions: Option<String>,

    pub instructions: Instructions,
    pub settings: Settings,
    pub routes: Vec<Rc<Route>>,
    pub toolbox: Toolbox,
    pub output_schema: Option<Rc<Schema>>,
}

impl Assistant {
    pub fn new(
        host: Rc<dyn Host>,
        deployment: Rc<Deployment>,
        agent: Rc<Agent>,
        owner: Identity,
        conversation_id: ConversationId,
    ) -> Self {
        Self {
            instructions: agent.fields.instructions.clone(),
            settings: agent.settings(),
            routes: std::iter::once(&agent.primary).chain(&agent.fallbacks).cloned().collect(),
            toolbox: agent.toolbox.clone(),
            output_schema: agent.schema.clone(),
            host,
            deployment,
            agent,
            owner,
            conversation_id,
            files: None,
            added_instructions: None,
        }
    }

    /// The provider could run such a tool at any time while it is still answering.
    pub fn has_hosted_mcp(&self) -> bool {
        self.toolbox.specs().iter().any(|tool| matches!(tool, ToolSpec::HostedMcp { .. }))
    }

    pub fn tenant(&self) -> Tenant {
        self.deployment.tenant(&self.host, &self.owner)
    }

    pub fn caller(&self, speaker: &Speaker) -> Caller {
        Caller { identity: self.owner.clone(), claims: speaker.claims.clone() }
    }

    pub fn timezone<'a>(&'a self, speaker: &'a Speaker) -> Option<&'a str> {
        speaker.timezone.as_deref().or(self.agent.fields.timezone.as_deref())
    }
}

impl baton_engine::Agent for Assistant {
    fn name(&self) -> &str {
        &self.agent.name
    }

    fn settings(&self) -> Settings {
        self.settings
    }

    fn route(&self, index: usize) -> Option<baton_engine::Route<'_>> {
        let route = self.routes.get(index)?;
        Some(baton_engine::Route {
            provider: &route.provider.name,
            model: &route.model,
            account: &route.provider.account,
            can_chain: route.provider.api.rules().is_stateful(),
            health: self.deployment.outages.health(route, self.host.now()),
        })
    }

    fn instructions(&self, fetched: Option<&str>, speaker: &Speaker, turn_started_at: Instant) -> Option<String> {
        let of_agent = match &self.instructions {
            Instructions::Text(text) => text,
            Instructions::Kv { .. } => fetched?,
        };
        let joined = instructions::joined(of_agent, self.added_instructions.as_deref());
        Some(instructions::fill(&joined, &self.caller(speaker), self.timezone(speaker), turn_started_at))
    }

    fn tool(&self, callee: &Callee) -> Option<ToolRules<'_>> {
        let (tool, policy) = self.toolbox.find(callee)?;
        Some(ToolRules {
            name: &tool.name,
            label: tool.label.as_deref(),
            policy: *policy,
            runs: tool.source.runs(),
            is_idempotent: tool.is_idempotent,
            // The browser made a client tool's output itself, so there is nothing to hide from it.
            shows_output: tool.show_output || tool.source.runs() == Runs::Client,
            max_output_bytes: tool.max_output_bytes,
        })
    }

    fn offered_tools(&self) -> Vec<&str> {
        self.toolbox.offered().map(|(tool, _)| tool.name.as_str()).collect()
    }

    fn read_arguments(&self, callee: &Callee, arguments: &str, speaker: &Speaker) -> Result<Value, Outcome> {
        match self.toolbox.find(callee) {
            Some((tool, _)) if !tool.is_hosted() => tool.read_arguments(arguments, &self.caller(speaker)),
            // Only the provider knows a hosted tool's schema.
            _ => Ok(Value::Null),
        }
    }

    fn read_answer(&self, text: &str) -> Result<Option<Value>, String> {
        self.output_schema.as_ref().map(|schema| schema.read(text)).transpose()
    }
}
