//! An agent whose settings a scenario can change at any moment, as a deploy would.

use baton_engine::{Agent, Health, Outcome, Route, Settings, Speaker, StateMode, ToolRules};
use baton_protocol::event::Runs;
use baton_protocol::policy::Policy;
use baton_protocol::time::{DAY, Instant, MINUTE};
use baton_protocol::usage::Tokens;
use baton_provider::item::Account;
use baton_provider::prompt::InstructionsAs;
use baton_provider::reply::Callee;
use serde_json::Value;

pub struct TestAgent {
    pub settings: Settings,
    /// There is one route for each account.
    pub accounts: Vec<Account>,
    pub tools: Vec<ToolRules<'static>>,
}

impl Default for TestAgent {
    fn default() -> Self {
        let tool = |name, policy, runs, is_idempotent| ToolRules {
            name,
            label: None,
            policy,
            runs,
            is_idempotent,
            shows_output: true,
            max_output_bytes: 1000,
        };
        Self {
            settings: Settings {
                state: StateMode::Chain,
                instructions_as: InstructionsAs::Field,
                is_background: false,
                reserved_output: None,
                max_steps: 16,
                compact_at: Tokens(100_000),
                turn_timeout: 15 * MINUTE,
                wait_limit: DAY,
            },
            accounts: vec![Account("first".to_owned())],
            tools: vec![
                tool("look_up", Policy::Allow, Runs::Server, true),
                tool("send_mail", Policy::Allow, Runs::Server, false),
                tool("refund", Policy::Ask, Runs::Server, false),
                tool("pay_out", Policy::Review, Runs::Server, false),
                tool("read_cart", Policy::Allow, Runs::Client, false),
            ],
        }
    }
}

impl Agent for TestAgent {
    fn name(&self) -> &str {
        "shop"
    }

    fn settings(&self) -> Settings {
        self.settings
    }

    fn route(&self, index: usize) -> Option<Route<'_>> {
        let account = self.accounts.get(index)?;
        Some(Route { provider: &account.0, model: "model", account, can_chain: true, health: Health::Up })
    }

    fn instructions(&self, _: Option<&str>, _: &Speaker, _: Instant) -> Option<String> {
        Some("Be kind.".to_owned())
    }

    fn tool(&self, callee: &Callee) -> Option<ToolRules<'_>> {
        self.tools.iter().find(|tool| tool.name == callee.name()).copied()
    }

    fn offered_tools(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name).collect()
    }

    fn read_arguments(&self, _: &Callee, arguments: &str, _: &Speaker) -> Result<Value, Outcome> {
        serde_json::from_str(arguments).map_err(|error| Outcome::invalid(&error.to_string()))
    }

    fn read_answer(&self, _: &str) -> Result<Option<Value>, String> {
        Ok(None)
    }
}
