//! An outcome is what the model is told of a call.

use baton_protocol::event::ToolStatus;
use baton_protocol::json;
use baton_protocol::raw::RawJson;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub status: ToolStatus,
    pub text: String,
    /// The tool did its work, or may have, even if the status is an error.
    pub may_have_acted: bool,
}

impl Outcome {
    pub fn ok(text: impl Into<String>) -> Self {
        Self { status: ToolStatus::Ok, text: text.into(), may_have_acted: true }
    }

    /// The tool was reached and something went wrong, but it is not known that nothing was done.
    pub fn failed(text: impl Into<String>) -> Self {
        Self { status: ToolStatus::Error, text: text.into(), may_have_acted: true }
    }

    /// The call was never sent, or the tool turned it away.
    pub fn without_effect(status: ToolStatus, text: impl Into<String>) -> Self {
        Self { status, text: text.into(), may_have_acted: false }
    }

    pub fn invalid(problem: &str) -> Self {
        let text =
            format!("The call did not run, because its arguments are wrong: {problem}. Correct them and call again.");
        Self::without_effect(ToolStatus::InvalidArguments, text)
    }

    pub fn denied(why: &str) -> Self {
        Self::without_effect(ToolStatus::Denied, format!("The call did not run: {why}"))
    }

    /// Aborting a request does not undo what it did, so only an idempotent call gets `status`. Any other is `unknown`.
    pub fn unanswered(is_idempotent: bool, status: ToolStatus, why: &str) -> Self {
        if is_idempotent {
            return Self::without_effect(status, format!("The call has no result: {why}."));
        }
        let text = format!(
            "The call was sent, but it has no result: {why}. It may have taken effect. \
             Do not repeat it without checking, or asking the user."
        );
        Self { status: ToolStatus::Unknown, text, may_have_acted: true }
    }

    pub fn cut_to(mut self, bytes: usize) -> Self {
        if self.text.len() > bytes {
            self.text = format!("{}\n[Cut: the output is longer than {bytes} bytes.]", json::cut(&self.text, bytes));
        }
        self
    }
}

/// Models send nothing at all for a tool that has no parameters.
pub fn arguments_text(arguments: &str) -> &str {
    if arguments.trim().is_empty() { "{}" } else { arguments }
}

/// Arguments that are not JSON come as a string.
pub fn parsed_arguments(arguments: &str) -> Value {
    json::foreign_or_string(arguments_text(arguments))
}

/// A person is shown the arguments as they were parsed, so that a field which is written twice cannot mislead them.
pub fn shown_arguments(arguments: &str) -> RawJson {
    RawJson::of(&parsed_arguments(arguments))
}
