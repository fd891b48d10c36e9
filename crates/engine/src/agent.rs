//! What the engine needs to know of an agent. It asks afresh for every decision, so a deploy takes effect at once.

use baton_protocol::event::Runs;
use baton_protocol::policy::Policy;
use baton_protocol::time::{Duration, Instant};
use baton_protocol::usage::Tokens;
use baton_provider::item::Account;
use baton_provider::prompt::InstructionsAs;
use baton_provider::reply::Callee;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::outcome::Outcome;
use crate::state::turn::Speaker;

pub trait Agent {
    fn name(&self) -> &str;

    fn settings(&self) -> Settings;

    /// Route 0 is the agent's own model, and its fallbacks follow.
    fn route(&self, index: usize) -> Option<Route<'_>>;

    /// Gives the instructions with their placeholders filled in. If the agent keeps them in KV, it gives None until
    /// their text has been `fetched`.
    fn instructions(&self, fetched: Option<&str>, speaker: &Speaker, turn_started_at: Instant) -> Option<String>;

    fn tool(&self, callee: &Callee) -> Option<ToolRules<'_>>;

    /// Names the tools that the model is told of.
    fn offered_tools(&self) -> Vec<&str>;

    /// Parses a call's arguments, or gives the outcome of a call that could not be sent as it is written.
    fn read_arguments(&self, callee: &Callee, arguments: &str, speaker: &Speaker) -> Result<Value, Outcome>;

    /// Parses the final answer if the agent has an output schema, or says how it misses that schema.
    fn read_answer(&self, text: &str) -> Result<Option<Value>, String>;
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub state: StateMode,
    pub instructions_as: InstructionsAs,
    pub is_background: bool,
    /// If the agent has a budget, each request reserves this much for its answer.
    pub reserved_output: Option<Tokens>,
    pub max_steps: u32,
    pub compact_at: Tokens,
    pub turn_timeout: Duration,
    pub wait_limit: Duration,
}

/// The `state` setting says who keeps the context.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateMode {
    /// Both the provider and Baton keep it.
    Chain,
    /// Only Baton keeps it.
    Replay,
    /// Only the provider keeps it, once Baton has erased its copy.
    Pointer,
}

/// A route is one model at one provider.
pub struct Route<'a> {
    pub provider: &'a str,
    pub model: &'a str,
    pub account: &'a Account,
    /// The provider's API can continue from a response id.
    pub can_chain: bool,
    pub health: Health,
}

/// Health is shared between conversations, so that turns with a fallback do not each wait to learn of an outage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Up,
    Down,
    /// The model was down a while ago, and one turn should now try it.
    Untested,
}

/// These are the rules for one tool, under the policy that is in force for this conversation.
#[derive(Clone, Copy)]
pub struct ToolRules<'a> {
    pub name: &'a str,
    pub label: Option<&'a str>,
    pub policy: Policy,
    pub runs: Runs,
    pub is_idempotent: bool,
    pub shows_output: bool,
    pub max_output_bytes: usize,
}
