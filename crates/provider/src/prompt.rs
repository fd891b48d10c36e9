//! One request to a model, in the same terms for every API.

use baton_protocol::ids::ResponseId;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::dialect::{Dialect, Quirk};
use crate::item::Item;

/// Instructions, tools and the format are sent every time, because a chain does not carry them.
pub struct Prompt<'a> {
    pub model: &'a str,
    pub params: Map<String, Value>,
    /// The server refuses these fields.
    pub omit: &'a [String],
    pub dialect: &'a Dialect,
    pub instructions: &'a str,
    pub instructions_as: InstructionsAs,
    pub tools: Vec<ToolSpec<'a>>,
    pub output_schema: Option<&'a Value>,
    pub store: bool,
    pub background: bool,
    /// This response covers everything before `items`.
    pub previous: Option<ResponseId>,
    pub items: &'a [Item],
    pub pseudonyms: Option<&'a Pseudonyms>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstructionsAs {
    Field,
    Developer,
}

/// These hashes stand for a conversation and its user, for prompt caching and the provider's abuse checks.
#[derive(Clone)]
pub struct Pseudonyms {
    pub conversation: String,
    pub user: String,
}

/// A tool is described to the model in one of these ways.
pub enum ToolSpec<'a> {
    Function(FunctionSpec<'a>),
    /// The provider runs this tool, and the operator wrote its definition in the provider's own terms.
    Hosted(&'a Value),
    /// The provider calls this MCP server. It is the only kind of hosted tool whose calls can wait for approval.
    HostedMcp {
        definition: &'a Value,
        needs_approval: bool,
    },
}

#[derive(Serialize)]
pub struct FunctionSpec<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub parameters: &'a Value,
    /// This is always sent. If it were left out, the provider might make optional parameters mandatory.
    pub strict: bool,
}

impl Prompt<'_> {
    /// Gives the fields that OpenAI's two APIs share, with `params` on top.
    pub(crate) fn common_fields(&self, pseudonyms: Option<&Pseudonyms>) -> Map<String, Value> {
        let mut fields = Map::from_iter([("model".to_owned(), self.model.into()), ("stream".to_owned(), true.into())]);
        if let Some(Pseudonyms { conversation, user }) = pseudonyms {
            fields.insert("prompt_cache_key".to_owned(), conversation.as_str().into());
            fields.insert("safety_identifier".to_owned(), user.as_str().into());
        }
        fields.extend(self.params.clone());
        // Providers refuse these in a request with no tools.
        if self.tools.is_empty() {
            fields.retain(|name, _| name != "tool_choice" && name != "parallel_tool_calls");
        }
        fields
    }

    /// Takes out the fields that the operator has said to omit, and those that the dialect refuses.
    pub(crate) fn without_refused(&self, mut fields: Map<String, Value>) -> Map<String, Value> {
        let is_omitted = |name: &str| self.omit.iter().any(|omitted| omitted.trim().eq_ignore_ascii_case(name));
        let is_refused =
            |name: &str| self.dialect.quirks().any(|quirk| matches!(quirk, Quirk::Refuses(it) if it == name));
        fields.retain(|name, _| !is_omitted(name) && !is_refused(name));
        fields
    }

    pub(crate) fn format(&self) -> Option<Value> {
        self.output_schema.map(|schema| json!({ "name": "answer", "schema": schema, "strict": true }))
    }
}
