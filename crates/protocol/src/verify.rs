//! What doctor and compare take and give.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::event::Status;
use crate::usage::Usage;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a JSON object")]
pub struct DoctorRequest {
    /// This may be left out if there is only one agent.
    #[serde(default)]
    pub agent: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct DoctorReport {
    pub agent: String,
    pub provider: String,
    pub api: String,
    pub model: String,
    /// No check failed.
    pub ok: bool,
    pub checks: Vec<Check>,
}

#[derive(Serialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub verdict: Verdict,
    pub evidence: String,
    /// The setting that helps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    Inconclusive,
}

/// One line of compare's reply: `started`, a `case` for each, then `summary`.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum CompareLine {
    Started {
        a: String,
        b: String,
        cases: usize,
    },
    Case {
        line: usize,
        name: String,
        /// This is empty if both agents did the same.
        differences: Vec<String>,
        a: Vec<TurnResult>,
        b: Vec<TurnResult>,
    },
    Summary {
        cases: usize,
        different: usize,
        a: Totals,
        b: Totals,
    },
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct TurnResult {
    pub status: Status,
    /// Why it is incomplete, or the error's code.
    pub reason: Option<String>,
    /// The provider's words, or how the answer misses the schema.
    pub detail: Option<String>,
    pub output_text: String,
    pub output_json: Option<Value>,
    pub calls: Vec<Intent>,
    pub usage: Usage,
    pub duration_ms: u64,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub struct Intent {
    pub name: String,
    pub arguments: Value,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Totals {
    pub usage: Usage,
    pub duration_ms: u64,
}
