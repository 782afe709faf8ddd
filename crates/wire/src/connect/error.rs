//! Why a server could not be reached, in words that say what to do about it.

use std::io;

use mcprove_base::text;
use mcprove_host::Host;
use mcprove_model::transcript::{ConnectCause, Failure, is_busy};

use crate::RequestError;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ConnectError {
    pub message: String,
    /// The last lines that the process wrote to stderr.
    pub stderr: String,
    pub cause: ConnectCause,
}

impl ConnectError {
    pub fn new(cause: ConnectCause, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            stderr: String::new(),
            cause,
        }
    }

    pub(crate) fn cannot_start(host: &Host, error: &io::Error) -> Self {
        let program = host.process().map_or("", |launch| &launch.program);
        // The system gives one error for a missing program and for a missing folder.
        let folder = host.process().and_then(|launch| launch.cwd.as_ref());
        let cause = match (error.kind(), folder.filter(|it| !it.is_dir())) {
            (_, Some(folder)) => format!("there is no folder {} to start it in", folder.display()),
            (io::ErrorKind::NotFound, _) => "no such command".into(),
            _ => error.to_string(),
        };
        Self::new(
            ConnectCause::CannotStart,
            format!("cannot start {}: {cause}", text::quote(program)),
        )
    }

    pub(super) fn is_refusal(&self) -> bool {
        self.cause == ConnectCause::Refused
    }

    pub(super) fn during(step: &str, status: Option<u16>, error: &RequestError) -> Self {
        use ConnectCause::*;
        match (status, error) {
            (
                _,
                RequestError::Unanswered(Failure::Unauthorized {
                    message,
                    needs_scope,
                }),
            ) => Self::new(if *needs_scope { Other } else { NotSignedIn }, message),
            (Some(403), _) => Self::new(
                Other,
                "the server forbids it (HTTP 403); give credentials with --auth or --header",
            ),
            (Some(status @ 300..=399), _) => Self::new(
                Other,
                format!("the server redirects (HTTP {status}); give the final URL"),
            ),
            (Some(status), _) if is_busy(status) => Self::new(
                Busy,
                format!("the server is too busy: {step} failed with HTTP {status}"),
            ),
            (_, RequestError::Unanswered(Failure::RateLimited)) => Self::new(
                Busy,
                format!("the server is too busy: {step} was refused for a rate limit"),
            ),
            (Some(status @ 500..), _) => {
                Self::new(Other, format!("{step} failed with HTTP {status}"))
            }
            (_, RequestError::Unanswered(failure @ Failure::Timeout { .. })) => Self::new(
                TimedOut,
                format!("no response to {step}: {failure} (allow more with --start-timeout)"),
            ),
            (_, RequestError::Unanswered(Failure::Exited { status })) => Self::new(
                Exited,
                format!("the server exited before it answered ({status})"),
            ),
            (None, RequestError::Unanswered(Failure::Dropped { detail })) => {
                Self::new(Other, format!("cannot connect: {detail}"))
            }
            (_, RequestError::Rpc(_) | RequestError::Unanswered(Failure::Http { .. })) => {
                Self::new(Refused, format!("{step} got {error}"))
            }
            _ => Self::new(Other, format!("{step} failed: {error}")),
        }
    }
}
