//! Loads an `AGENT_` table.

use std::collections::BTreeMap;
use std::rc::Rc;

use baton_engine::{Settings, StateMode};
use baton_protocol::json;
use baton_protocol::policy::Policy;
use baton_protocol::time::{self, DAY, Duration, HOUR, MINUTE, SECOND};
use baton_protocol::usage::Tokens;
use baton_provider::prompt::InstructionsAs;
use baton_provider::server::Provider;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::bindings::{Bindings, Named, tidy};
use super::budget::Budget;
use super::problem::{Problem, at, ensure};
use super::{provider, strict};
use crate::schema::{self, Schema};
use crate::tools::{Tool, Toolbox};

/// Baton sets these request fields itself. Each comes with what the operator should do instead.
const OWN_PARAMS: [(&str, &str); 13] = [
    ("/model", "Use `model`"),
    ("/instructions", "Use `instructions`"),
    ("/tools", "Use `tools`"),
    ("/store", "Use `state`"),
    ("/background", "Use `background`"),
    ("/text/format", "Use `output_schema`"),
    ("/response_format", "Use `output_schema`"),
    ("/input", "Remove it"),
    ("/messages", "Remove it"),
    ("/stream", "Remove it"),
    ("/n", "Remove it"),
    ("/conversation", "Remove it"),
    ("/previous_response_id", "Remove it"),
];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Fields {
    pub label: Option<String>,
    pub description: Option<String>,
    pub starters: Vec<String>,
    provider: String,
    model: Option<String>,
    params: Map<String, Value>,
    fallback: Vec<RouteFields>,
    pub instructions: Instructions,
    pub instructions_as: InstructionsAs,
    pub tools: BTreeMap<String, Policy>,
    output_schema: Option<Value>,
    pub state: StateMode,
    pub background: bool,
    pub max_steps: u32,
    pub turn_timeout_ms: Option<u64>,
    pub compact_at_tokens: u64,
    pub wait_hours: f64,
    pub resume_seconds: f64,
    pub retention_days: Option<f64>,
    pub on_disconnect: OnDisconnect,
    pub timezone: Option<String>,
    pub enabled: bool,
    pub visitors: bool,
    pub require: Map<String, Value>,
    pub budget: Budget,
}

impl Default for Fields {
    fn default() -> Self {
        Self {
            label: None,
            description: None,
            starters: Vec::new(),
            provider: provider::DEFAULT.to_owned(),
            model: None,
            params: Map::new(),
            fallback: Vec::new(),
            instructions: Instructions::Text(String::new()),
            instructions_as: InstructionsAs::Field,
            tools: BTreeMap::new(),
            output_schema: None,
            state: StateMode::Chain,
            background: false,
            max_steps: 16,
            turn_timeout_ms: None,
            compact_at_tokens: 150_000,
            wait_hours: 24.0,
            resume_seconds: 300.0,
            retention_days: None,
            on_disconnect: OnDisconnect::Continue,
            timezone: None,
            enabled: true,
            visitors: false,
            require: Map::new(),
            budget: Budget::default(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as { provider = \"backup\", model = \"...\" }")]
struct RouteFields {
    provider: Option<String>,
    model: Option<String>,
    params: Option<Map<String, Value>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "it must be text, or { kv = \"KEY\" }")]
pub enum Instructions {
    Text(String),
    Kv { kv: String },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnDisconnect {
    Continue,
    Cancel,
}

/// A route is one model at one provider.
#[derive(Clone)]
pub struct Route {
    pub provider: Rc<Provider>,
    pub model: String,
    /// The parameters have the names that the provider's API uses.
    pub params: Map<String, Value>,
}

/// Agents that use the same model at the same provider share what is learnt of it under this key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct RouteKey {
    provider: String,
    model: String,
}

impl Route {
    pub fn key(&self) -> RouteKey {
        RouteKey { provider: self.provider.name.clone(), model: self.model.clone() }
    }
}

pub struct Agent {
    pub name: String,
    pub fields: Fields,
    pub primary: Rc<Route>,
    pub fallbacks: Vec<Rc<Route>>,
    pub toolbox: Toolbox,
    pub schema: Option<Rc<Schema>>,
}

impl Agent {
    pub(super) fn load(
        name: &str,
        mut table: Value,
        bindings: &Bindings,
        providers: &Named<Provider>,
        tools: &Named<Tool>,
    ) -> Result<Self, Problem> {
        tidy(&mut table, &["/tools", "/state", "/instructions_as", "/on_disconnect"]);
        let mut fields: Fields = json::convert(table)?;
        fields.model = fields.model.or_else(|| bindings.text("OPENAI_MODEL"));
        fields.output_schema = fields.output_schema.map(schema::with_root_in_place);
        let default_timeout = if fields.background { 2 * HOUR } else { 15 * MINUTE };
        fields.turn_timeout_ms.get_or_insert(time::milliseconds(default_timeout));
        if fields.visitors {
            fields.budget.add_defaults_for_visitors();
        }
        fields.check()?;

        let mut offered = Vec::new();
        for (name, &policy) in &fields.tools {
            let tool = find("TOOL_", name, tools, bindings);
            let tool = tool.and_then(|tool| tool.ensure_enforceable(policy).map(|()| tool));
            offered.push((tool.map_err(at(&format!("tools.{name}")))?, policy));
        }
        let hosted = offered.iter().find(|(tool, policy)| tool.is_hosted() && *policy != Policy::Deny);
        let route = |own: &RouteFields| fields.route(own, hosted.map(|(tool, _)| &**tool), providers, bindings);
        let primary = route(&RouteFields { provider: None, model: None, params: None })?;
        let fallbacks = fields.fallback.iter().enumerate();
        let fallbacks = fallbacks.map(|(index, own)| route(own).map_err(at(&format!("fallback[{index}]"))));
        let fallbacks = fallbacks.collect::<Result<_, _>>()?;

        let schema = fields.output_schema.clone().map(Schema::new).map(Rc::new);
        Ok(Self { name: name.to_owned(), fields, primary, fallbacks, toolbox: Toolbox(offered), schema })
    }

    pub fn settings(&self) -> Settings {
        let fields = &self.fields;
        Settings {
            state: fields.state,
            instructions_as: fields.instructions_as,
            is_background: fields.background,
            reserved_output: fields.budget.limits().has_any().then(|| self.longest_answer()),
            max_steps: fields.max_steps,
            compact_at: Tokens(fields.compact_at_tokens),
            turn_timeout: Duration::from_millis(fields.turn_timeout_ms.unwrap_or_default()),
            wait_limit: time::count_of(fields.wait_hours, HOUR),
        }
    }

    /// If the agent sets no limit on its answers, this is a guess.
    fn longest_answer(&self) -> Tokens {
        let names = self.primary.provider.api.rules().output_limit_params();
        Tokens(names.iter().find_map(|name| self.primary.params.get(*name)?.as_u64()).unwrap_or(2048))
    }

    /// A conversation is deleted once it has been idle for this long.
    pub fn retention_period(&self) -> Option<Duration> {
        self.fields.retention_days.map(|days| time::count_of(days, DAY))
    }

    /// Under `state = "pointer"`, a turn's text is erased this long after the turn ends.
    pub fn erasure_delay(&self) -> Option<Duration> {
        (self.fields.state == StateMode::Pointer).then(|| time::count_of(self.fields.resume_seconds, SECOND))
    }
}

impl Fields {
    fn check(&self) -> Result<(), Problem> {
        ensure((1..=256).contains(&self.max_steps), "max_steps: it must be from 1 to 256")?;
        ensure(self.turn_timeout_ms != Some(0), "turn_timeout_ms: it must be above 0")?;
        ensure(self.compact_at_tokens > 0, "compact_at_tokens: it must be above 0")?;
        ensure(self.wait_hours > 0.0, "wait_hours: it must be above 0")?;
        ensure(self.resume_seconds > 0.0, "resume_seconds: it must be above 0")?;
        let retains = self.retention_days.is_none_or(|days| days > 0.0);
        ensure(retains, "retention_days: it must be above 0. Leave it out to keep conversations")?;
        ensure(!self.visitors || self.require.is_empty(), "require: visitors have no claims. Drop this or `visitors`")?;
        // Another provider is sent the whole transcript, and so is the same one when a developer Item changes.
        let replayers = [
            ("fallback", !self.fallback.is_empty()),
            ("instructions_as", self.instructions_as == InstructionsAs::Developer),
        ];
        if let Some((field, _)) = replayers.iter().find(|(_, is_set)| *is_set && self.state == StateMode::Pointer) {
            return Err(format!("{field}: it needs the transcript, which state = \"pointer\" erases. Drop one"));
        }
        self.timezone.as_deref().map(time::zone).transpose().map_err(at("timezone"))?;
        self.output_schema.as_ref().map_or(Ok(()), strict::check).map_err(at("output_schema"))
    }

    fn route(
        &self,
        own: &RouteFields,
        hosted: Option<&Tool>,
        providers: &Named<Provider>,
        bindings: &Bindings,
    ) -> Result<Rc<Route>, Problem> {
        let name = own.provider.as_ref().unwrap_or(&self.provider).trim().to_lowercase();
        let provider = find("PROVIDER_", &name, providers, bindings).map_err(at("provider"))?;
        provider::ensure_usable(&provider, bindings).map_err(at("provider"))?;
        let model = own.model.as_ref().or(self.model.as_ref()).map(|model| model.trim().to_owned());
        let model = model.filter(|model| !model.is_empty()).ok_or("model: it is missing. Set it, or OPENAI_MODEL")?;

        let params = own.params.as_ref().unwrap_or(&self.params).clone();
        let as_value = Value::Object(params.clone());
        if let Some((pointer, fix)) = OWN_PARAMS.iter().find(|(pointer, _)| as_value.pointer(pointer).is_some()) {
            return Err(format!("params{}: Baton sets this itself. {fix}", pointer.replace('/', ".")));
        }
        if !provider.api.rules().is_stateful() {
            let api = json::text(&provider.api);
            let needs_responses = |what: &str| Err(format!("{what} needs the Responses API, and {name} is {api}"));
            if let Some(tool) = hosted {
                return needs_responses(&format!("tools.{}: a hosted tool", tool.name));
            } else if self.background {
                return needs_responses("background: it");
            } else if self.state == StateMode::Pointer {
                return needs_responses("state: \"pointer\"");
            }
        }
        let params = provider.api.rules().translate_params(params)?;
        Ok(Rc::new(Route { provider, model, params }))
    }
}

fn find<T>(prefix: &str, name: &str, loaded: &Named<T>, bindings: &Bindings) -> Result<Rc<T>, Problem> {
    let variable = format!("{prefix}{}", name.to_uppercase());
    loaded.get(name).cloned().ok_or_else(|| {
        if bindings.declares(prefix, name) {
            return format!("fix {variable} first");
        }
        let known = loaded.keys().cloned().collect::<Vec<_>>().join(", ");
        format!("there is no {variable}. Add it, or use one of: {known}")
    })
}
