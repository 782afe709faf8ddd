//! `Request`: everything that a run needs, as plain data.

use std::{path::PathBuf, time::Duration};

use mcprove_ai::llm::ModelSpec;
use mcprove_artifacts::Profile;
use mcprove_model::{ServerSpec, load::Bounds};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Settings, bench, fuzz, verdict::Policy};

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub job: Job,
    #[serde(default)]
    pub settings: Settings,
    #[serde(default)]
    pub policy: Policy,
    /// For the `agent` steps of `test` and `compare`.
    #[serde(default)]
    pub model: Option<ModelSpec>,
    /// A saved baseline or report to compare with.
    pub baseline: Option<PathBuf>,
    #[serde(default)]
    pub save: Save,
    /// A run that takes longer is stopped, as if by Ctrl-C.
    #[serde(default, with = "mcprove_base::span::optional")]
    pub time_limit: Option<Duration>,
}

impl Request {
    pub fn new(job: Job, settings: Settings) -> Self {
        Self {
            job,
            settings,
            policy: Policy::default(),
            model: None,
            baseline: None,
            save: Save::default(),
            time_limit: None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Check(Check),
    Test(mcprove_suite::Plan),
    Fuzz(Fuzz),
    Bench(Bench),
    Init(Init),
    Map(ServerSpec),
    Compare(Box<Compare>),
    Call(Call),
    Dump(Target),
    Diff(Diff),
    Report(Merge),
}

/// The files that a run writes, if it is asked to.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Save {
    pub baseline: Option<PathBuf>,
    /// Writes the baseline in another tool's format.
    #[serde(skip)]
    pub baseline_format: Option<fn(&mcprove_model::Report) -> String>,
    pub transcript: Option<PathBuf>,
    /// The folder for a test of each finding.
    pub tests: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "there are two at most")]
pub enum Target {
    Server(ServerSpec),
    /// A contract, a transcript or a report.
    Path(PathBuf),
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    pub target: Option<Target>,
    /// The server is listed, and nothing is called.
    pub dry_run: bool,
    /// Folders, archives and manifests, whose kinds are detected.
    pub paths: Vec<PathBuf>,
    pub skill_paths: Vec<PathBuf>,
    pub extension_paths: Vec<PathBuf>,
    pub package_paths: Vec<PathBuf>,
    pub profile: Option<Profile>,
    /// Look up known vulnerabilities of packages, which uses the network.
    pub audit: bool,
    pub ai: Option<Ai>,
    pub judge: Judge,
    pub review: Review,
}

/// Has a model write tests.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ai {
    /// Gate 4 asks the same one, within the same budget.
    pub model: ModelSpec,
    /// Files that it is shown, such as the README.
    pub sources: Vec<PathBuf>,
}

/// For gate 4.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Judge {
    pub model: ModelSpec,
    /// A lower score is an error.
    pub threshold: Option<f64>,
    /// Zero counts as one.
    pub trials: u8,
    pub tasks: Option<PathBuf>,
}

/// For gate 5.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    pub db_dir: PathBuf,
    pub auto_approve: Option<f64>,
}

impl Default for Review {
    fn default() -> Self {
        Self {
            db_dir: ".mcprove".into(),
            auto_approve: None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fuzz {
    pub server: ServerSpec,
    #[serde(default)]
    pub budget: fuzz::Budget,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bench {
    pub mix: Mix,
    #[serde(default)]
    pub plan: bench::Plan,
}

/// What the load consists of.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[expect(clippy::large_enum_variant, reason = "there is one for a whole run")]
pub enum Mix {
    /// Tools with their arguments, which are generated where absent. With no tools, the server's lists.
    Tools {
        server: ServerSpec,
        #[serde(default)]
        tools: Vec<(String, Option<Value>)>,
    },
    Tests(mcprove_suite::Plan),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Init {
    pub target: Target,
    /// Its name in `mcprove.yaml`, which the tests then give in place of a copy of it.
    #[serde(default)]
    pub target_name: Option<String>,
    pub output: PathBuf,
    /// Replace files that exist.
    #[serde(default)]
    pub force: bool,
    #[serde(default)]
    pub ai: Option<Ai>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Call {
    pub server: ServerSpec,
    pub tool: String,
    pub arguments: serde_json::Map<String, Value>,
    /// More arguments, as a person typed them. The tool's schema gives each its type.
    pub typed: Vec<(String, String)>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    pub before: Target,
    pub after: Target,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Compare {
    pub base: Base,
    pub head: ServerSpec,
    /// Tests whose calls are compared too.
    pub suite: Option<mcprove_suite::Plan>,
}

/// The earlier version.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[expect(clippy::large_enum_variant, reason = "there is one for a whole run")]
pub enum Base {
    Server(ServerSpec),
    /// The head's own command, in a checkout of this ref that a shell command has built.
    Git {
        reference: String,
        build: Option<String>,
    },
}

/// Saved reports, to be judged as one.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Merge {
    pub files: Vec<PathBuf>,
    /// In place of those that a run of `bench` had.
    pub bounds: Bounds,
}
