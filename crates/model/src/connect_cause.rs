//! Why there was no connection.

use serde::{Deserialize, Serialize};

/// Why we gave up on reaching a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConnectCause {
    /// Its program could not be started.
    CannotStart,
    /// It exited before it answered.
    Exited,
    TimedOut,
    /// It wants credentials (HTTP 401).
    NotSignedIn,
    /// It is there, but turned down this transport or revision.
    Refused,
    /// It answers HTTP 429 or 503, or names a rate limit.
    Busy,
    /// One of its services, or its `reset`, failed.
    Surroundings,
    #[serde(other)]
    Other,
}
