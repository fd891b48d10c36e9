//! A built-in tool is a Rust function that runs inside the Worker.

use std::rc::Rc;

use baton_engine::Outcome;
use baton_protocol::event::{Runs, ToolStatus};
use baton_protocol::json;
use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::tool::{CallContext, Tool, ToolSource};
use crate::allowance::Tenant;

#[derive(Clone, Copy)]
pub struct Builtin {
    pub name: &'static str,
    pub label: &'static str,
    pub description: &'static str,
    pub parameters: fn() -> Value,
    /// The function gets arguments that fit `parameters`. It may be run twice, so it must have no side effect.
    pub run: fn(&Value, &CallContext) -> Result<Value, String>,
}

impl Builtin {
    pub fn as_tool(self) -> Tool {
        Tool {
            label: Some(self.label.to_owned()),
            description: self.description.to_owned(),
            show_output: true,
            ..Tool::new(self.name, (self.parameters)(), Rc::new(self))
        }
    }
}

impl ToolSource for Builtin {
    fn runs(&self) -> Runs {
        Runs::Server
    }

    fn describe(&self) -> String {
        "built in".to_owned()
    }

    fn is_idempotent(&self) -> bool {
        true
    }

    fn call<'a>(
        &'a self,
        _: &'a Tenant,
        _: &'a Tool,
        arguments: &'a Value,
        context: &'a CallContext,
    ) -> LocalBoxFuture<'a, Outcome> {
        Box::pin(async {
            match (self.run)(arguments, context) {
                Ok(output) => Outcome::ok(json::plain(&output)),
                Err(problem) => Outcome::without_effect(ToolStatus::Error, format!("The tool failed: {problem}.")),
            }
        })
    }
}
