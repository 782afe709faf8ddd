//! The outcome of any run. Every output format is written from this.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::{Duration, SystemTime},
};

use mcprove_base::text;
use mcprove_doc::Location;
use serde::{Deserialize, Serialize};

use crate::{
    Finding, Gate, Reason, Revision, Severity, Transport,
    judgement::{Judgement, Review},
    load::Load,
    tested::Tested,
};

pub const SCHEMA_VERSION: u64 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub schema_version: u64,
    pub mcprove_version: String,
    pub command: Command,
    pub target: Option<String>,
    pub started_at: String,
    pub duration_ms: f64,
    pub verdict: Verdict,
    /// Why the verdict is not a pass.
    pub reasons: Vec<Reason>,
    /// Warnings counted as failures.
    pub strict: bool,
    /// The run was interrupted, or a shard is missing.
    pub partial: bool,
    /// Generated calls went to a server that had no sandbox.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub real_calls: bool,
    pub seed: Option<u64>,
    pub servers: Vec<Server>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    pub gates: Vec<GateOutcome>,
    pub findings: Vec<Finding>,
    pub ignored: Vec<Ignored>,
    /// Each `ignore` that matched nothing, although its rule ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unused_ignores: Vec<String>,
    pub cases: Vec<Case>,
    pub tools: Vec<ToolOutcome>,
    /// Of a live server that has tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
    /// What was put to the test of the records that a server keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested: Option<Tested>,
    /// On a disposable server that no `reset` put back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_behind: Vec<crate::left_behind::LeftBehind>,
    /// What came of the tests that a model wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<crate::written::Written>,
    /// What came of the tasks that a model was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evals: Option<crate::evals::Evals>,
    /// For `compare`, once both versions were reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared: Option<crate::change::Compared>,
    /// What the best-known clients would refuse or cut.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clients: Vec<crate::client::Fit>,
    pub timings: Vec<Timing>,
    pub skipped: Vec<Skipped>,
    /// Such as `2/4`, where this is one part of a suite.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trials: Option<Trials>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// Of a Node or Python server that we started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_coverage: Option<crate::inside::CodeCoverage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mutation: Option<Mutation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<Load>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judgement: Option<Judgement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// What the server offers, so that the report alone can be reviewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub surface: Option<serde_json::Value>,
    /// Taken before redaction, which could hide a change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub surface_hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
    /// Tests whose outcome depends on the protocol revision.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
}

/// What made a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    Check,
    Test,
    Fuzz,
    Bench,
    Init,
    Call,
    Dump,
    Diff,
    Map,
    Compare,
    /// Reports of several commands, merged; or a file that does not say.
    #[default]
    #[serde(other)]
    Report,
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(mcprove_base::json::text(&serde_json::json!(self)))
    }
}

/// Of the tests that ran `k` times, the percentages that passed at least once and every time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trials {
    pub k: usize,
    pub pass_at_k: f64,
    pub pass_all_k: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    pub tools: Covered,
    pub parameters: Covered,
    pub resources: Covered,
    pub prompts: Covered,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Covered {
    pub covered: BTreeSet<String>,
    pub uncovered: BTreeSet<String>,
}

impl Coverage {
    pub fn parts(&self) -> [(&'static str, &Covered); 4] {
        [
            ("tools", &self.tools),
            ("parameters", &self.parameters),
            ("resources", &self.resources),
            ("prompts", &self.prompts),
        ]
    }
}

impl Covered {
    pub fn total(&self) -> usize {
        self.covered.len() + self.uncovered.len()
    }

    /// Something covered anywhere is covered.
    pub fn note(&mut self, name: String, is_covered: bool) {
        if is_covered {
            self.uncovered.remove(&name);
            self.covered.insert(name);
        } else if !self.covered.contains(&name) {
            self.uncovered.insert(name);
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mutation {
    pub total: usize,
    pub caught: usize,
    /// The percentage caught.
    pub score: f64,
    pub survivors: Vec<Survivor>,
}

impl Mutation {
    pub fn add(&mut self, caught: usize, survivors: Vec<Survivor>) {
        self.total = self
            .total
            .saturating_add(caught)
            .saturating_add(survivors.len());
        self.caught = self.caught.saturating_add(caught);
        self.score = percent(self.caught, self.total);
        self.survivors.extend(survivors);
    }
}

/// A change to an answer that no expectation noticed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survivor {
    pub test: String,
    pub location: Location,
    pub change: String,
}

/// How a run differs from an earlier one. Each entry is a line for people to read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Comparison {
    pub regressions: Vec<String>,
    pub improvements: Vec<String>,
    pub added: Vec<String>,
    /// Earlier findings that this run did not look for again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    /// The fingerprints of findings that the earlier run did not have, or had as less severe.
    pub new_findings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    pub test: String,
    pub outcomes: BTreeMap<Revision, String>,
}

/// Rounded down to one decimal, so that 100 means all.
pub fn percent(part: usize, whole: usize) -> f64 {
    (part as u128 * 1000)
        .checked_div(whole as u128)
        .map_or(0.0, |tenths| tenths as f64 / 10.0)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    #[default]
    Untested,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Untested => 3,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Server {
    pub name: String,
    pub version: String,
    pub target: String,
    pub transport: Option<Transport>,
    pub revisions: Vec<Revision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<crate::SandboxKind>,
}

/// A skill, an extension or a package that was checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Artifact {
    pub kind: crate::artifact::Kind,
    pub name: String,
    pub file: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GateOutcome {
    pub number: Gate,
    pub name: String,
    pub status: Status,
    /// Absent from the reports of the first release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checked: Option<Checked>,
}

impl GateOutcome {
    /// Whether its rules had anything to judge, even if too little for a pass.
    pub fn has_judged(&self) -> bool {
        self.status != Status::Skip || self.checked.is_some_and(|it| it != Checked::Nothing)
    }
}

/// How much of a gate's work was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Checked {
    Fully,
    /// Only what the server declares was judged, and none of its answers.
    Definitions,
    Nothing,
    #[serde(other)]
    Partly,
}

/// How many tools there are, and how far generated calls got.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reach {
    pub tools: usize,
    pub called: usize,
    pub answered: usize,
    /// The further tools that answered only a later probe, or beside the stand-in upstream.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub answered_a_probe: usize,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.answered.saturating_add(self.answered_a_probe);
        write!(f, "{all} of {} answered", text::count(self.tools, "tool"))?;
        match self.answered_a_probe {
            0 => Ok(()),
            some => write!(f, " ({some} only a probe or beside the stand-in)"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ignored {
    pub reason: String,
    pub finding: Finding,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    #[default]
    Skip,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub status: Status,
    pub duration_ms: f64,
    pub transport: Option<Transport>,
    pub revision: Option<Revision>,
    /// Whether each trial passed, where there were several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trials: Vec<bool>,
    /// Why it was skipped, or anything unusual about how it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Mismatch>,
    /// The server's last lines, for a failed case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<String>,
}

/// One expectation that did not hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Mismatch {
    pub message: String,
    pub location: Option<Location>,
    /// The line of the suite at `location`.
    pub source: Option<String>,
    pub expected: Option<String>,
    pub actual: Option<String>,
    pub hint: Option<String>,
}

/// How far generated calls got with one tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolOutcome {
    pub name: String,
    pub calls: usize,
    /// At least one call got past validation to a real answer.
    pub answered: bool,
    /// It gave a real answer to a later probe or beside the stand-in upstream, if to no ordinary call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub answered_a_probe: bool,
    /// Such an answer rested on data that the stand-in made up from a description or from stubs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub answered_from_stand_in: bool,
    /// Nothing says that it only reads: not its annotations, the user, or what it was seen to do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_write: bool,
    /// An estimate of what its definition costs in a model's context.
    pub tokens: usize,
    /// The start of its first real answer, or else of its first refusal.
    pub preview: Option<String>,
    /// Why it gave no real answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreached: Option<String>,
    /// The rules that have an error or a warning about it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub findings: BTreeSet<String>,
    /// The first few things that its calls did in the sandbox.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<crate::Effect>,
    /// The annotations that would say what it was seen to do, where its own do not.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub earned_annotations: BTreeMap<String, bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub name: String,
    pub count: usize,
    pub min_ms: f64,
    pub mean_ms: f64,
    pub max_ms: f64,
    /// In square milliseconds.
    pub variance: f64,
}

impl Timing {
    pub fn of(name: String, samples: &[Duration]) -> Option<Self> {
        let samples: Vec<f64> = samples.iter().copied().map(millis).collect();
        let mean =
            |values: &mut dyn Iterator<Item = f64>| values.sum::<f64>() / samples.len() as f64;
        let mean_ms = mean(&mut samples.iter().copied());
        let round = |value: f64| (value * 1e3).round() / 1e3;
        Some(Self {
            name,
            count: samples.len(),
            min_ms: samples.iter().copied().reduce(f64::min)?,
            max_ms: samples.iter().copied().reduce(f64::max)?,
            mean_ms: round(mean_ms),
            variance: round(mean(
                &mut samples.iter().map(|sample| (sample - mean_ms).powi(2)),
            )),
        })
    }
}

/// Something that was not checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub subject: String,
    pub reason: String,
    /// What would have it checked.
    pub flag: Option<String>,
    #[serde(default)]
    pub cause: SkipCause,
    /// The gate that is incomplete without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
}

/// The kind of reason why something was not checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipCause {
    /// The call policy forbids it.
    NotAllowed,
    /// `--tool` or `--shard` chose others.
    LeftOut,
    /// The sandbox was wanted, but could not be had.
    NoSandbox,
    /// No arguments were found that it accepts.
    NoAnswer,
    /// It got fewer probes, to save time or money.
    Spared,
    /// The time, or one of our limits, ran out.
    Limit,
    /// The server kept answering HTTP 429 or 503, or naming a rate limit.
    Busy,
    /// An earlier gate failed, or the server did.
    EarlierFailure,
    /// A path holds nothing that the chosen gates read.
    NothingFound,
    /// It cannot be checked on this target, or with these settings.
    #[default]
    #[serde(other)]
    NotPossible,
}

impl Skipped {
    pub fn new(cause: SkipCause, subject: &str, reason: &str, flag: Option<&str>) -> Self {
        Self {
            subject: text::clip(subject, 300),
            reason: reason.to_owned(),
            flag: flag.map(str::to_owned),
            cause,
            gate: None,
        }
    }

    /// Whether it was meant to be checked, and one of our limits or the server's got in the way.
    pub fn cuts_short(&self) -> bool {
        matches!(self.cause, SkipCause::Limit | SkipCause::Busy)
    }

    /// For a gate that `--mode strict` did not get to.
    pub fn gate(gate: Gate, failed: Gate) -> Self {
        let reason = format!("gate {failed} failed");
        Self::new(
            SkipCause::EarlierFailure,
            &format!("gate {gate}"),
            &reason,
            Some("--mode lenient"),
        )
    }
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}

impl Report {
    pub fn begin(command: Command) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            mcprove_version: crate::VERSION.to_owned(),
            command,
            started_at: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            ..Self::default()
        }
    }

    /// Of a run that was stopped before it had anything to show.
    pub fn interrupted(command: Command) -> Self {
        Self {
            partial: true,
            ..Self::begin(command)
        }
    }

    /// Puts the parts of each merged finding in its place.
    pub fn split_findings(&mut self) {
        self.findings = self
            .findings
            .iter()
            .flat_map(Finding::each)
            .cloned()
            .collect();
    }

    pub fn findings_of(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(move |finding| finding.severity == severity)
    }

    /// The percentage of tests that passed; with no tests, of gates.
    pub fn score(&self) -> f64 {
        let statuses: Vec<Status> = match self.cases.is_empty() {
            true => {
                let judged = self.gates.iter().filter(|gate| gate.has_judged());
                judged
                    .map(|gate| {
                        if gate.status == Status::Fail {
                            Status::Fail
                        } else {
                            Status::Pass
                        }
                    })
                    .collect()
            }
            false => self.cases.iter().map(|case| case.status).collect(),
        };
        let with = |wanted| statuses.iter().filter(|status| **status == wanted).count();
        percent(with(Status::Pass), statuses.len() - with(Status::Skip))
    }

    pub fn add_tested(&mut self, tested: Tested) {
        if !tested.kinds.is_empty() || !tested.unfollowed.is_empty() {
            self.tested.get_or_insert_default().absorb(tested);
        }
    }

    pub fn add_code_coverage(&mut self, more: Option<crate::inside::CodeCoverage>) {
        if let Some(more) = more {
            self.code_coverage.get_or_insert_default().add(more.files);
        }
    }

    pub fn was_cut_short(&self) -> bool {
        self.skipped.iter().any(Skipped::cuts_short)
    }

    /// Whether tools were tried, and none of them gave a real answer to anything.
    pub fn has_no_real_answer(&self) -> bool {
        let was_turned_away = |tool: &ToolOutcome| {
            let is_own = |it: &Skipped| it.cause == SkipCause::Busy && it.subject == tool.name;
            self.skipped.iter().any(is_own)
        };
        let tools = || self.tools.iter();
        !tools().any(|tool| tool.answered || tool.answered_a_probe)
            && tools().any(|tool| tool.calls > 0 || was_turned_away(tool))
    }

    pub fn could_not_connect(&self) -> bool {
        self.findings.iter().any(Finding::is_connection_failure)
    }

    pub fn cases_with(&self, status: Status) -> usize {
        self.cases
            .iter()
            .filter(|case| case.status == status)
            .count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timing_gives_the_population_variance() {
        let timing = Timing::of(
            "t".into(),
            &[2, 4, 4, 4, 5, 5, 7, 9].map(Duration::from_millis),
        )
        .unwrap();
        assert_eq!(
            (
                timing.min_ms,
                timing.mean_ms,
                timing.max_ms,
                timing.variance
            ),
            (2.0, 5.0, 9.0, 4.0)
        );
        assert!(Timing::of("t".into(), &[]).is_none());
    }
}
