//! Errors as a client sees them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ErrorCode")]
pub enum Code {
    InvalidRequest,
    UnknownAgent,
    Unauthorized,
    Forbidden,
    OriginNotAllowed,
    NotFound,
    MethodNotAllowed,
    TurnInProgress,
    ConversationChanged,
    ConversationDeleted,
    AgentMismatch,
    CallNotWaiting,
    TurnErased,
    TooLarge,
    IdempotencyMismatch,
    RateLimited,
    BudgetExceeded,
    TooManySubscribers,
    InvalidConfiguration,
    Unavailable,
    AgentDisabled,
    UpstreamError,
    UpstreamDisconnected,
    UpstreamTimeout,
    UpstreamRateLimited,
    UpstreamAuth,
    UpstreamRejected,
    UpstreamInvalid,
    QuotaExceeded,
    InputRejected,
    PolicyViolation,
    ContextOverflow,
    ContextLost,
    OutputInvalid,
    TurnTimeout,
    TurnCrashed,
}

impl Code {
    pub fn status(self) -> u16 {
        use Code::*;
        match self {
            InvalidRequest | UnknownAgent => 400,
            Unauthorized => 401,
            Forbidden | OriginNotAllowed => 403,
            NotFound => 404,
            MethodNotAllowed => 405,
            TurnInProgress | ConversationChanged | ConversationDeleted | AgentMismatch | CallNotWaiting => 409,
            TurnErased => 410,
            TooLarge => 413,
            IdempotencyMismatch => 422,
            RateLimited | BudgetExceeded | TooManySubscribers => 429,
            InvalidConfiguration => 500,
            Unavailable | AgentDisabled => 503,
            _ => 502,
        }
    }

    /// After a retryable error, the same request may succeed later.
    pub fn is_retryable(self) -> bool {
        use Code::*;
        matches!(
            self,
            TurnInProgress
                | RateLimited
                | BudgetExceeded
                | TooManySubscribers
                | Unavailable
                | UpstreamError
                | UpstreamDisconnected
                | UpstreamTimeout
                | UpstreamRateLimited
                | OutputInvalid
                | TurnTimeout
                | TurnCrashed
        )
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), retry_after_seconds: None, cause: None }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// A browser may see this, so it never holds a provider's or a tool's words.
    pub message: String,
    pub retry_after_seconds: Option<u64>,
    /// The cause goes only to the log.
    pub cause: Option<String>,
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        Code::InvalidRequest.because(message)
    }

    pub fn not_found(what: &str) -> Self {
        Code::NotFound.because(format!("There is no such {what}."))
    }

    /// Reports a fault of the platform, about which the caller can do nothing but try again.
    pub fn unavailable(cause: impl ToString) -> Self {
        let error = Code::Unavailable.because("The service is unavailable for a moment. Try again.");
        Self { cause: Some(cause.to_string()), ..error }
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after_seconds: Some(seconds), ..self }
    }

    pub fn detail(&self, request_id: &impl ToString) -> ErrorDetail {
        ErrorDetail {
            code: self.code,
            message: self.message.clone(),
            retryable: self.code.is_retryable(),
            request_id: request_id.to_string(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ErrorDetail {
    pub code: Code,
    /// The message is safe to show to the user.
    pub message: String,
    pub retryable: bool,
    pub request_id: String,
}

#[derive(Serialize, JsonSchema)]
pub struct ErrorReply {
    pub error: ErrorDetail,
}
