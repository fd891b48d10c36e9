//! Loads the whole configuration, and reports what is wrong with it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use baton_protocol::admin::ConfigReport;
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::time::Duration;
use baton_provider::server::Provider;
use serde_json::{Map, Value, json};

use super::agent::Agent;
use super::auth::Auth;
use super::bindings::{self, Bindings, Named};
use super::origins::Origins;
use super::problem::{Problem, or_report};
use super::webhook::Webhook;
use super::{provider, tool, warnings};
use crate::tools::Tool;
use crate::tools::builtin::BUILTINS;

pub const CONVERSATIONS: &str = "CONVERSATIONS";
pub const LEDGERS: &str = "LEDGERS";
pub const POINTERS: &str = "POINTERS";
pub const METRICS: &str = "METRICS";
pub const USER_RATE_LIMIT: &str = "USER_RATE_LIMIT";
pub const ADDRESS_RATE_LIMIT: &str = "ADDRESS_RATE_LIMIT";

#[derive(Default)]
pub struct Config {
    pub providers: Named<Provider>,
    pub tools: Named<Tool>,
    pub agents: Named<Agent>,
    pub auth: Auth,
    pub origins: Origins,
    pub webhook: Option<Webhook>,
    pub notice: Option<String>,
    optional_bindings: Vec<&'static str>,
    /// While there is any problem, users are refused.
    problems: Vec<Problem>,
    /// These are kept so that the search for warnings is no part of a cold start.
    bindings: Bindings,
    warnings: OnceCell<Vec<Problem>>,
}

impl Config {
    pub fn load(bindings: &Bindings) -> Self {
        let mut problems = Vec::new();
        for name in [CONVERSATIONS, LEDGERS, POINTERS].into_iter().filter(|name| !bindings.has_resource(name)) {
            problems.push(format!("{name}: this binding is missing. Copy it from the wrangler.toml of `baton init`"));
        }
        let auth = Auth::load(bindings, &mut problems);
        let origins = or_report(Origins::load(bindings, &auth), &mut problems);
        let webhook = or_report(Webhook::load(bindings), &mut problems);

        let mut providers = load_each(bindings, "PROVIDER_", &mut problems, provider::load);
        if !bindings.declares("PROVIDER_", provider::DEFAULT) {
            let default = or_report(provider::load(provider::DEFAULT, json!({}), bindings).map(Some), &mut problems);
            providers.extend(default.map(|provider| (provider.name.clone(), Rc::new(provider))));
        }
        let mut tools: Named<Tool> =
            BUILTINS.iter().map(|builtin| (builtin.name.to_owned(), Rc::new(builtin.as_tool()))).collect();
        tools.extend(load_each(bindings, "TOOL_", &mut problems, tool::load));
        let agents = load_each(bindings, "AGENT_", &mut problems, |name, table, bindings| {
            Agent::load(name, table, bindings, &providers, &tools)
        });
        if bindings.with_prefix("AGENT_").next().is_none() {
            problems.push("AGENT_*: there is no agent. Add a table such as [vars.AGENT_ASSISTANT]".to_owned());
        }
        if auth.secret.is_none() && agents.values().any(|agent| agent.fields.visitors) {
            problems.push("AUTH_SECRET: visitor tokens are signed with it. Set it, or drop `visitors`".to_owned());
        }

        let optional = [USER_RATE_LIMIT, ADDRESS_RATE_LIMIT, METRICS].into_iter();
        let optional_bindings = optional.filter(|name| bindings.has_resource(name)).collect();
        let notice = bindings.text("NOTICE");
        Self {
            providers,
            tools,
            agents,
            auth,
            origins,
            webhook,
            notice,
            optional_bindings,
            problems,
            bindings: bindings.clone(),
            warnings: OnceCell::new(),
        }
    }

    pub fn ensure_valid(&self) -> Result<()> {
        let Some(problem) = self.problems.first() else { return Ok(()) };
        Err(Code::InvalidConfiguration.because(format!("The configuration is wrong. {problem}.")))
    }

    /// This also compiles every schema, which a cold start leaves until one is used.
    pub fn all_problems(&self) -> Vec<Problem> {
        let tools = self.tools.iter().map(|(name, tool)| ("TOOL", name, "parameters", Some(&tool.parameters)));
        let agents = self.agents.iter().map(|(name, agent)| ("AGENT", name, "output_schema", agent.schema.as_ref()));
        let invalid = tools.chain(agents).filter_map(|(prefix, name, field, schema)| {
            Some(format!("{prefix}_{}: {field}: {}", name.to_uppercase(), schema?.problem()?))
        });
        self.problems.iter().cloned().chain(invalid).collect()
    }

    pub fn warnings(&self) -> Vec<Problem> {
        self.warnings.get_or_init(|| warnings::find(&self.bindings)).clone()
    }

    /// Gives the named agent, or the only one that `usable` leaves.
    pub fn agent(&self, name: Option<&str>, usable: impl Fn(&Agent) -> bool) -> Result<&Rc<Agent>> {
        let choices: Vec<_> = self.agents.values().filter(|agent| usable(agent)).collect();
        let names = || choices.iter().map(|agent| agent.name.as_str()).collect::<Vec<_>>().join(", ");
        let only = if self.agents.len() == 1 { self.agents.values().collect() } else { choices.clone() };
        match (name, only.as_slice()) {
            (Some(name), _) => self.agents.get(&name.trim().to_lowercase()).ok_or_else(|| {
                let name = baton_protocol::json::cut(name, 64);
                Code::UnknownAgent.because(format!("There is no agent \"{name}\". The agents are: {}.", names()))
            }),
            (None, [only]) => Ok(only),
            (None, []) => Err(Code::Forbidden.because("There is no agent that you may use.")),
            (None, _) => Err(Error::invalid(format!("Say which `agent` to use: {}.", names()))),
        }
    }

    /// Gives `retention_days` for each agent that sets it.
    pub fn retention_periods(&self) -> BTreeMap<String, Duration> {
        self.agents.values().filter_map(|agent| Some((agent.name.clone(), agent.retention_period()?))).collect()
    }

    pub fn report(&self) -> ConfigReport {
        fn each<T>(named: &Named<T>, describe: impl Fn(&T) -> Value) -> Map<String, Value> {
            named.iter().map(|(name, item)| (name.clone(), describe(item))).collect()
        }
        let settings = [
            ("auth", self.auth.describe()),
            ("allowed_origins", json!(self.origins)),
            ("review_webhook", json!(self.webhook.is_some())),
            ("optional_bindings", json!(self.optional_bindings)),
        ];
        ConfigReport {
            problems: self.all_problems(),
            agents: each(&self.agents, |agent| json!(agent.fields)),
            tools: each(&self.tools, tool::describe),
            providers: each(&self.providers, provider::describe),
            settings: settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
        }
    }
}

fn load_each<T>(
    bindings: &Bindings,
    prefix: &str,
    problems: &mut Vec<Problem>,
    load: impl Fn(&str, Value, &Bindings) -> Result<T, Problem>,
) -> Named<T> {
    let mut loaded = Named::new();
    for (variable, name, value) in bindings.with_prefix(prefix) {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let item = if !is_word || !(1..=64).contains(&name.len()) {
            Err("the name after the prefix must be 1 to 64 letters, digits, _ or -".to_owned())
        } else if loaded.contains_key(&name) {
            Err("another variable has this name in another letter case. Remove one".to_owned())
        } else {
            bindings::table(value).and_then(|table| load(&name, table, bindings))
        };
        match item {
            Ok(item) => {
                loaded.insert(name, Rc::new(item));
            }
            Err(problem) => problems.push(format!("{variable}: {problem}")),
        }
    }
    loaded
}
