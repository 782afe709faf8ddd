//! Why a request of a library's failed, in the form in which it is sent back.

use mcprove_base::redact;
use mcprove_model::transcript::ConnectCause;
use mcprove_runner::engine::Usage;
use mcprove_wire::{ConnectError, RequestError};
use serde_json::{Value, json};

/// Its `code` is one of those that the Rust library gives too.
pub struct Failure(pub Value);

impl Failure {
    fn new(code: &str, message: &str) -> Self {
        Self(json!({"code": code, "message": redact::text(message)}))
    }

    pub fn assertion(message: &str) -> Self {
        Self::new("ASSERTION_FAILED", message)
    }

    pub fn not_run(message: &str) -> Self {
        Self::new("NOT_RUN", message)
    }

    pub fn timeout(message: &str) -> Self {
        Self::new("TEST_TIMEOUT", message)
    }

    pub fn connection(message: &str) -> Self {
        Self::new("CONNECTION_ERROR", message)
    }

    pub fn unknown(method: &str) -> Self {
        format!("the bridge has no method `{method}` here").into()
    }

    pub fn of_connecting(error: ConnectError) -> Self {
        let failure = match error.cause {
            ConnectCause::TimedOut => Self::timeout(&error.message),
            _ => Self::connection(&error.message),
        };
        failure.with_stderr(&error.stderr)
    }

    /// `what` is the request, in words.
    pub fn of_request(what: &str, error: RequestError) -> Self {
        match &error {
            RequestError::Rpc(said) => {
                let mut failure = Self::new("RPC_ERROR", &format!("{what} got {error}"));
                // A test may assert on it, so it is not redacted.
                failure.0["rpc"] = said.clone();
                failure
            }
            RequestError::Unanswered(cause) if cause.is_timeout() => {
                Self::timeout(&format!("{what} got no answer: {error}"))
            }
            _ => Self::connection(&format!("{what} got no answer: {error}")),
        }
    }

    pub fn with_stderr(mut self, stderr: &str) -> Self {
        self.0["stderr"] = super::runs::shown(stderr).into();
        self
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::new("INVALID_CONFIG", &message)
    }
}

impl From<Usage> for Failure {
    fn from(Usage(message): Usage) -> Self {
        message.into()
    }
}

/// The options came as values in a program, so a place in their text would mean nothing.
impl From<mcprove_doc::Problem> for Failure {
    fn from(problem: mcprove_doc::Problem) -> Self {
        problem.message.into()
    }
}

impl From<mcprove_doc::DocError> for Failure {
    fn from(error: mcprove_doc::DocError) -> Self {
        error.to_string().into()
    }
}
