//! A call is the model's request to use a tool. Each gets exactly one result.

use baton_protocol::digest::Checksum;
use baton_protocol::event::{Authority, EarlierRun, Need, ToolStatus};
use baton_protocol::ids::CallId;
use baton_protocol::json;
use baton_protocol::time::Instant;
use baton_provider::item::CallRef;
use baton_provider::reply::Callee;
use serde::{Deserialize, Serialize};

use crate::outcome::parsed_arguments;

/// A turn holds a call only until the call has its result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    pub provider_id: String,
    pub callee: Callee,
    pub arguments: String,
    pub state: CallState,
    pub approved_by: Option<Authority>,
    /// The tool's configuration said, when the call was last judged, that running it twice does no harm.
    pub is_idempotent: bool,
    /// This is shown to whoever is asked to approve the call.
    pub ran_before: Option<EarlierRun>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallState {
    /// The call has yet to be judged under the tool's policy.
    Ready,
    /// The call needs an approval, or a result from the browser. The deadline is set when the turn begins to wait.
    Awaiting { need: Need, deadline: Option<Instant> },
    /// This is stored before the tool is called, so that after a restart it is known that the tool may have run.
    Sent,
    /// The provider will run this MCP call, once the next request brings it the approval.
    Delegated,
}

impl Call {
    pub fn reference(&self) -> CallRef {
        CallRef { id: self.id.clone(), provider_id: Some(self.provider_id.clone()) }
    }

    pub fn need(&self) -> Option<Need> {
        match self.state {
            CallState::Awaiting { need, .. } => Some(need),
            _ => None,
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.state {
            CallState::Awaiting { deadline, .. } => deadline,
            _ => None,
        }
    }

    pub fn signature(&self) -> Checksum {
        SideEffect::signature_of(self.callee.name(), &self.arguments)
    }
}

/// A side effect is a call that is not idempotent, and that ran or may have. Its arguments and result are only in
/// the transcript, so that erasing the transcript erases them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SideEffect {
    pub call_id: CallId,
    pub callee: Callee,
    /// Format 1 recorded a tool's name, but not whether it was a function or which MCP server had it.
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub is_known_only_by_name: bool,
    /// There is none if the arguments were erased under format 1, or never arrived.
    pub signature: Option<Checksum>,
    pub status: ToolStatus,
    pub at: Instant,
}

impl SideEffect {
    /// What is not known of the earlier call is taken to match, because assuming the worst never runs a call twice.
    pub fn may_be(&self, callee: &Callee, signature: &Checksum) -> bool {
        let lacks_server = matches!(&self.callee, Callee::Mcp { server, .. } if server.is_empty());
        let is_same_tool = if self.is_known_only_by_name || lacks_server {
            self.callee.name() == callee.name()
        } else {
            self.callee == *callee
        };
        is_same_tool && self.signature.as_ref().is_none_or(|known| known == signature)
    }

    /// Two calls have the same signature if they name the same tool with the same arguments, in any order.
    pub fn signature_of(name: &str, arguments: &str) -> Checksum {
        Checksum::of([name, &json::text(&json::canonical(&parsed_arguments(arguments), &[]))])
    }
}
