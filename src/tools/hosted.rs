//! A hosted tool is run by the provider, in the middle of its response.

use baton_protocol::event::Runs;
use baton_protocol::json::string_at;
use baton_protocol::policy::Policy;
use baton_provider::prompt::ToolSpec;
use baton_provider::reply::Callee;
use serde_json::Value;

use super::tool::{Tool, ToolSource};

pub struct Hosted {
    /// The definition may hold secrets, and goes nowhere but to the provider.
    pub definition: Value,
}

impl Hosted {
    fn kind(&self) -> &str {
        string_at(&self.definition, "/type")
    }

    fn is_mcp(&self) -> bool {
        self.kind() == "mcp"
    }
}

impl ToolSource for Hosted {
    fn runs(&self) -> Runs {
        Runs::Provider
    }

    fn describe(&self) -> String {
        format!("hosted {}", self.kind())
    }

    fn can_wait_for_approval(&self) -> bool {
        self.is_mcp()
    }

    fn spec<'a>(&'a self, _: &'a Tool, policy: Policy) -> ToolSpec<'a> {
        if self.is_mcp() {
            ToolSpec::HostedMcp { definition: &self.definition, needs_approval: policy.needs_a_person() }
        } else {
            ToolSpec::Hosted(&self.definition)
        }
    }

    fn is_called_by(&self, _: &Tool, callee: &Callee) -> bool {
        match callee {
            Callee::Mcp { server, .. } => self.is_mcp() && string_at(&self.definition, "/server_label") == server,
            // A tool's type may carry a version, as in `web_search_preview`.
            Callee::Hosted(kind) => self.kind().starts_with(kind.as_str()),
            Callee::Function(_) => false,
        }
    }
}
