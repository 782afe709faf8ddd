//! The kinds of sandbox, and what each gives.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::effect::Kind;

/// In every kind, the server's state is thrown away and it has no network. They differ in what can
/// be seen of it, and in what can answer it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxKind {
    /// Linux's namespaces.
    #[default]
    Namespaces,
    /// Copies of its files, and Linux refuses it all else.
    Copy,
    /// The same on macOS.
    Seatbelt,
    /// Docker or podman.
    Container,
}

impl SandboxKind {
    /// Whether effects of this kind are listed. Where they are not, their absence shows nothing.
    pub fn sees(self, effects: Kind) -> bool {
        effects == Kind::Writes || matches!(self, Self::Namespaces | Self::Copy)
    }

    /// Whether the stand-in can answer wherever the server turns.
    pub fn intercepts(self) -> bool {
        matches!(self, Self::Namespaces | Self::Copy)
    }

    /// Whether the server can reach a listener of ours: that of `{{upstream}}`, or one for callbacks.
    pub fn reaches_us(self) -> bool {
        self != Self::Container
    }

    /// Whether the process that we start is the server, and not an engine's client that stands for it.
    pub fn shows_process(self) -> bool {
        self != Self::Container
    }

    /// Whether the exceptions and lines of Node and Python can be watched.
    pub fn shows_inside(self) -> bool {
        self != Self::Container
    }
}

impl fmt::Display for SandboxKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Namespaces => "the full sandbox",
            Self::Copy => "a confined copy",
            Self::Seatbelt => "a confined copy on macOS",
            Self::Container => "a container",
        })
    }
}
