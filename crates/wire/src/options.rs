//! How to talk to a server.

use std::{path::PathBuf, time::Duration};

use mcprove_base::{Limits, span};
use mcprove_model::Revision;
use serde::{Deserialize, Serialize};

use crate::auth::Auth;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Detected when absent.
    #[serde(rename = "protocol")]
    pub revision: Option<Revision>,
    #[serde(with = "span")]
    pub timeout: Duration,
    /// For each page of a list, where it differs from `timeout`.
    #[serde(with = "span::optional")]
    pub discovery_timeout: Option<Duration>,
    /// From launch to the first answer.
    #[serde(with = "span")]
    pub start_timeout: Duration,
    /// For connecting, and for HTTP 429 and 503. A request that may have been acted on is never repeated.
    #[serde(rename = "retry")]
    pub retries: u32,
    #[serde(with = "span")]
    pub retry_delay: Duration,
    pub ca_cert: Option<PathBuf>,
    pub limits: Limits,
    /// For `Client::notifications`. They go on record either way.
    #[serde(skip)]
    pub keeps_notifications: bool,
    /// Waits out a rate limit, and a loaded machine. For traffic that we make up, which must not
    /// blame a server for either.
    #[serde(skip)]
    pub is_patient: bool,
    /// Sees the exceptions and the lines of a server that we start.
    #[serde(skip)]
    pub sees_inside: bool,
    /// The time for the whole run, of which waiting out a rate limit may take half.
    #[serde(skip)]
    pub budget: Option<Duration>,
    /// Without a `revision`, shake hands even with a server that also speaks the stateless era.
    #[serde(skip)]
    pub shakes_hands: bool,
    #[serde(skip)]
    pub asker: Option<crate::Asker>,
    #[serde(rename = "sign_in")]
    pub auth: Auth,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            revision: None,
            timeout: Duration::from_secs(30),
            discovery_timeout: None,
            start_timeout: Duration::from_secs(30),
            retries: 0,
            retry_delay: Duration::from_secs(1),
            ca_cert: None,
            limits: Limits::default(),
            keeps_notifications: true,
            is_patient: false,
            sees_inside: false,
            budget: None,
            shakes_hands: false,
            asker: None,
            auth: Auth::default(),
        }
    }
}
