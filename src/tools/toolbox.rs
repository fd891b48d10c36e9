//! A toolbox is an agent's tools, each with the policy that is in force for one conversation.

use std::collections::BTreeMap;
use std::rc::Rc;

use baton_protocol::policy::Policy;
use baton_provider::prompt::ToolSpec;
use baton_provider::reply::Callee;

use super::tool::Tool;

#[derive(Clone, Default)]
pub struct Toolbox(pub Vec<(Rc<Tool>, Policy)>);

impl Toolbox {
    /// Applies a conversation's own policies, which can narrow the agent's but never widen them.
    pub fn narrowed(&self, by: &BTreeMap<String, Policy>) -> Self {
        let in_force = |(tool, policy): &(Rc<Tool>, Policy)| {
            let policy = by.get(&tool.name).map_or(*policy, |narrower| *narrower.max(policy));
            // The tool may have become a hosted one since the conversation's policy was set.
            (tool.clone(), if tool.ensure_enforceable(policy).is_ok() { policy } else { Policy::Deny })
        };
        Self(self.0.iter().map(in_force).collect())
    }

    /// Gives the tools that the model is told of.
    pub fn offered(&self) -> impl Iterator<Item = &(Rc<Tool>, Policy)> {
        self.0.iter().filter(|(_, policy)| *policy != Policy::Deny)
    }

    pub fn specs(&self) -> Vec<ToolSpec<'_>> {
        self.offered().map(|(tool, policy)| tool.source.spec(tool, *policy)).collect()
    }

    pub fn find(&self, callee: &Callee) -> Option<&(Rc<Tool>, Policy)> {
        self.0.iter().find(|(tool, _)| tool.source.is_called_by(tool, callee))
    }

    pub fn policies(&self) -> BTreeMap<String, Policy> {
        self.0.iter().map(|(tool, policy)| (tool.name.clone(), *policy)).collect()
    }
}
