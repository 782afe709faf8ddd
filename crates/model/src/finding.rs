//! Something that a rule found.

use std::{collections::HashSet, fmt};

use mcprove_doc::Location;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::trial::Call;
use crate::{Gate, Revision, connect_cause::ConnectCause};

/// Stands as the rule of the finding that says why a run has no verdict.
pub const NOTHING_TESTED: &str = "nothing-tested";

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Info,
    Warning,
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Finding {
    pub rule: String,
    pub gate: Gate,
    pub severity: Severity,
    /// The tool, resource or prompt concerned.
    pub subject: Option<String>,
    // A baseline leaves these three out.
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub remedy: String,
    /// How many times the one cause was seen.
    #[serde(default)]
    pub count: usize,
    /// The same from run to run for the same cause in the same subject.
    pub fingerprint: String,
    /// Findings that have this in common are reported as the `parts` of one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<Revision>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
    /// The tool calls that show it, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// Where the calls build on each other or on earlier ones: all of those, with what each captures and must show.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trial: Vec<crate::trial::Act>,
    /// How `trial` went: what was sent and answered, and which answer is wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// For a test that a model wrote, its steps as a suite has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<Value>,
    /// A command line that repeats the last of `calls`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
    /// Its calls were safe only because they were made in the sandbox, and must be repeated there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_sandbox: bool,
    /// It rests on what the server declares, so that no call is needed to see it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_definition: bool,
    /// Its calls were made by a client that declared MCP Apps, to a server that may care.
    #[serde(skip)]
    pub needs_apps: bool,
    /// For a failure to connect, why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connect_cause: Option<ConnectCause>,
    /// The model whose opinion this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Where one cause shows in several tools, the finding in each. This one repeats the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Finding>,
    /// A JSON pointer into the contract, until it is turned into a location.
    #[serde(skip)]
    pub pointer: Option<String>,
}

impl Finding {
    /// Its parts, or else itself.
    pub fn each(&self) -> &[Self] {
        if self.parts.is_empty() {
            std::slice::from_ref(self)
        } else {
            &self.parts
        }
    }

    /// Every tool, resource or prompt that it touches, each once.
    pub fn subjects(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        let named = self.each().iter().filter_map(|it| it.subject.as_deref());
        named.filter(|name| seen.insert(*name)).collect()
    }

    /// Its evidence, without the messages that its `steps` show already.
    pub fn further_evidence(&self) -> impl Iterator<Item = &Evidence> {
        let is_message = |kind| matches!(kind, EvidenceKind::Sent | EvidenceKind::Received);
        let all = self.evidence.iter();
        all.filter(move |it| self.steps.is_empty() || !is_message(it.kind))
    }

    pub fn is_connection_failure(&self) -> bool {
        self.connect_cause.is_some()
    }

    /// Whether its `trial` shows the fault by its own claims, and is not just the calls with their set-up.
    pub fn is_contradiction(&self) -> bool {
        self.trial
            .iter()
            .flat_map(|act| act.moves())
            .any(|it| !it.conclusions.is_empty())
    }

    /// An error that is about the run itself, and has no traffic behind it.
    pub fn about_run(rule: &str, message: &str, remedy: &str) -> Self {
        Self {
            rule: rule.to_owned(),
            gate: Gate::Protocol,
            severity: Severity::Error,
            message: message.to_owned(),
            remedy: remedy.to_owned(),
            count: 1,
            fingerprint: mcprove_base::json::checksum(rule),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub kind: EvidenceKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EvidenceKind {
    Sent,
    Received,
    Stderr,
    Definition,
    Note,
}

impl fmt::Display for EvidenceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(mcprove_base::json::text(&serde_json::json!(self)))
    }
}

/// One call of a trial, or a restart between two.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub deed: Deed,
    /// The identity that made it, where the trial has several.
    #[serde(rename = "as", skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The tool, or the resource's URI.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub arguments: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// What the earlier version answered, where that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_refused: bool,
    /// It was sent before the step before it had been answered.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_with_previous: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_wrong: bool,
    /// For a wrong answer, each thing that it should have been, as in "a refusal".
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expected: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Deed {
    /// Of a resource.
    Read,
    Restart,
    #[default]
    #[serde(other)]
    Call,
}
