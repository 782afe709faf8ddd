//! Everything about a run that flags or `mcprove.yaml` can set.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use mcprove_base::{json, text};
use mcprove_model::{Gate, Severity, server::SandboxMode};
use mcprove_rules::Thresholds;
use mcprove_suite::Shard;
use mcprove_wire::Options;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(rename = "connection")]
    pub wire: Options,
    /// For generated calls, where the server itself names no mode.
    pub sandbox: SandboxMode,
    /// Tools that may be called outside the sandbox although they are not marked read-only.
    pub allow: Vec<Glob>,
    /// Unannotated tools that the user knows to be read-only.
    pub reads: Vec<Glob>,
    /// With no sandbox, send injection probes to open-world tools and to other machines too.
    pub active: bool,
    /// `check`, `test` and `compare` see inside a Node or Python server.
    pub instrument: bool,
    pub seed: Option<u64>,
    /// For `check`. No new probe is begun once it is spent.
    #[serde(with = "mcprove_base::span")]
    pub budget: Duration,
    /// The tools to call. All, if empty.
    pub tools: Vec<Glob>,
    /// Only this share of the tools is called.
    pub shard: Option<Shard>,
    pub gates: Vec<Gate>,
    /// What one of these would refuse is an error.
    pub clients: Vec<mcprove_model::client::Client>,
    pub stop_at_failed_gate: bool,
    /// The probes only gather calls for `compare`, so none is repeated or measured.
    #[serde(skip)]
    pub is_for_comparing: bool,
    /// Arguments that a tool is known to accept, by tool.
    pub arguments: Value,
    /// Values for a parameter of any tool, by the parameter's name.
    pub values: Value,
    /// A saved map, to use in place of a survey.
    pub map: Option<PathBuf>,
    /// Stubs or a recording that answer for the server's API.
    pub stubs: Option<PathBuf>,
    pub thresholds: Thresholds,
    /// By rule; `None` turns a rule off.
    pub severities: HashMap<String, Option<Severity>>,
    /// Gates whose warnings become errors.
    pub strict_gates: Vec<Gate>,
    #[serde(rename = "ignore")]
    pub ignores: Vec<Ignore>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            wire: Options::default(),
            sandbox: SandboxMode::Auto,
            allow: Vec::new(),
            reads: Vec::new(),
            active: false,
            instrument: true,
            seed: None,
            budget: Duration::from_secs(60),
            tools: Vec::new(),
            shard: None,
            gates: Gate::ALL
                .into_iter()
                .filter(|gate| !Gate::ON_REQUEST.contains(gate))
                .collect(),
            stop_at_failed_gate: false,
            is_for_comparing: false,
            clients: Vec::new(),
            arguments: Value::Null,
            values: Value::Null,
            map: None,
            stubs: None,
            thresholds: Thresholds::default(),
            severities: HashMap::new(),
            strict_gates: Vec::new(),
            ignores: Vec::new(),
        }
    }
}

impl Settings {
    pub fn has_gate(&self, gate: Gate) -> bool {
        self.gates.contains(&gate)
    }

    /// For a run that makes no call, and so has no use for a sandbox unless the user requires one.
    pub fn forgo_sandbox(&mut self) {
        if self.sandbox == SandboxMode::Auto {
            self.sandbox = SandboxMode::Off;
        }
    }

    /// Whether `tools` and `shard` let the tool at this place in the list be called.
    pub fn is_selected(&self, place: usize, name: &str) -> bool {
        (self.tools.is_empty() || self.tools.iter().any(|glob| glob.matches(name)))
            && self.shard.is_none_or(|shard| shard.has(place))
    }

    /// By its annotations, or by the user's word where it has none.
    pub fn is_read_only(&self, tool: &Value) -> bool {
        let hints = &tool["annotations"];
        let name = json::text(&tool["name"]);
        let is_vouched_for =
            || hints["destructiveHint"] != true && self.reads.iter().any(|glob| glob.matches(name));
        hints["readOnlyHint"]
            .as_bool()
            .unwrap_or_else(is_vouched_for)
    }

    pub fn allows(&self, tool: &str) -> bool {
        self.allow.iter().any(|glob| glob.matches(tool))
    }

    /// Why a tool must get no generated call outside the sandbox, if so.
    pub fn objection_to(&self, tool: &Value) -> Option<&'static str> {
        let name = json::text(&tool["name"]);
        if self.allows(name) {
            None
        } else if !self.is_read_only(tool) {
            Some("not marked read-only")
        } else {
            mcprove_rules::sounds_destructive(name)
                .then_some("marked read-only, but named as if it destroys")
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    pub rule: String,
    pub subject: Option<Glob>,
    /// Text that the finding's message holds.
    pub message: Option<String>,
    pub reason: String,
}

/// A shell-style pattern for names.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Glob(globset::GlobMatcher);

impl Glob {
    pub fn parse(pattern: &str) -> Result<Self, String> {
        let glob = globset::Glob::new(pattern)
            .map_err(|error| format!("{} is not a glob: {}", text::quote(pattern), error.kind()))?;
        Ok(Self(glob.compile_matcher()))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.glob().glob() == name || self.0.is_match(name)
    }
}

impl PartialEq for Glob {
    fn eq(&self, other: &Self) -> bool {
        self.0.glob() == other.0.glob()
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        Self::parse(&pattern)
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.0.glob().glob().to_owned()
    }
}
