//! A stand-in for a tool, which gives a prepared output and does nothing.

use std::rc::Rc;

use baton_engine::Outcome;
use baton_protocol::event::Runs;
use futures::future::LocalBoxFuture;
use serde_json::Value;

use crate::allowance::Tenant;
use crate::tools::{CallContext, Tool, ToolSource};

struct Canned<F>(F);

/// Gives a tool that looks the same to the model. `output` makes each call's result from its arguments.
pub fn instead_of(tool: &Tool, output: impl Fn(&Value) -> String + 'static) -> Rc<Tool> {
    Rc::new(Tool { source: Rc::new(Canned(output)), is_idempotent: true, ..tool.clone() })
}

impl<F: Fn(&Value) -> String> ToolSource for Canned<F> {
    fn runs(&self) -> Runs {
        Runs::Server
    }

    fn describe(&self) -> String {
        "a prepared output".to_owned()
    }

    fn call<'a>(
        &'a self,
        _: &'a Tenant,
        _: &'a Tool,
        arguments: &'a Value,
        _: &'a CallContext,
    ) -> LocalBoxFuture<'a, Outcome> {
        Box::pin(async { Outcome::ok((self.0)(arguments)) })
    }
}
