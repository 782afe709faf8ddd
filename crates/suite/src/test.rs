//! One test of a suite.

use std::{path::Path, sync::Arc, time::Duration};

use mcprove_doc::{Position, Source, variables};
use mcprove_model::{
    ServerSpec,
    finding::Call,
    report::{Case, Status},
};

use crate::{
    agent::Manner,
    sequence::{Sequence, action, expect, step::Step},
    trajectory,
    upstream::Stubs,
};

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub source: Arc<Source>,
    pub at: Position,
    pub tags: Vec<String>,
    /// Its share of the mix in `bench`.
    pub weight: usize,
    pub(crate) skip: Option<String>,
    pub(crate) skip_unless_env: Option<String>,
    /// One budget for connecting and for every step but the teardown.
    pub(crate) timeout: Option<Duration>,
    pub(crate) server: Option<ServerSpec>,
    /// Its `server`, where that is one text, which may be the name of a target.
    pub(crate) server_name: Option<String>,
    /// From a row of `cases`.
    pub variables: variables::Variables,
    /// Its file mentions `{{listener_port}}`.
    pub(crate) wants_listener: bool,
    pub(crate) trajectory: Option<trajectory::Trajectory>,
    /// The `run` steps that its set-up opens with, which come before the server's start.
    pub(crate) preparation: Vec<Step>,
    pub(crate) upstream: Option<Stubs>,
    /// How often it is run, unless the plan says.
    pub(crate) trials: Option<usize>,
    /// The share of its trials that must pass. Without one, all must.
    pub(crate) pass_rate: Option<f64>,
    pub(crate) manner: Manner,
    pub sequence: Sequence,
}

impl Test {
    /// With nothing but these steps.
    pub(crate) fn of_steps(
        source: &Arc<Source>,
        at: Position,
        name: String,
        steps: Vec<Step>,
    ) -> Self {
        Self {
            name,
            source: source.clone(),
            at,
            tags: Vec::new(),
            weight: 1,
            skip: None,
            skip_unless_env: None,
            timeout: None,
            server: None,
            server_name: None,
            variables: variables::Variables::default(),
            wants_listener: false,
            trajectory: None,
            preparation: Vec::new(),
            upstream: None,
            trials: None,
            pass_rate: None,
            manner: Manner::default(),
            sequence: Sequence {
                steps,
                ..Sequence::default()
            },
        }
    }

    /// A rule judges all that a connection has carried, which must be this test's alone, and all on record.
    pub(crate) fn judges_by_rule(&self) -> bool {
        self.sequence
            .all_steps()
            .flat_map(|step| &step.expect)
            .any(|it| matches!(it.check, expect::Check::PassesRule(_)))
    }

    /// Whether any fresh copy of its server will do, whenever that was started.
    pub(crate) fn takes_a_spare(&self) -> bool {
        !self.wants_stand_in() && self.preparation.is_empty() && !self.judges_by_rule()
    }

    /// Whether it could notice a server that starts beside it: it times a call, or runs commands.
    pub(crate) fn needs_quiet(&self) -> bool {
        let is_timed = |step: &Step| {
            let mut checks = step.expect.iter().map(|it| &it.check);
            checks.any(|check| matches!(check, expect::Check::MaxDuration(_)))
        };
        let runs_command = |step: &Step| matches!(step.action, action::Action::Run(_));
        !self.preparation.is_empty()
            || self
                .sequence
                .all_steps()
                .any(|step| is_timed(step) || runs_command(step))
    }

    /// Its commands run here.
    pub(crate) fn folder(&self) -> &Path {
        let folder = self
            .source
            .path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        folder.unwrap_or(Path::new("."))
    }

    /// Its own, with those that stand for the server's surroundings.
    pub(crate) fn variables_on(&self, host: &mcprove_host::Host) -> variables::Variables {
        let mut variables = self.variables.clone();
        variables.set_fixture(host.fixture());
        if let Some(url) = host.upstream_url() {
            variables.set(variables::UPSTREAM, url.into());
        }
        variables
    }

    /// Its first `run` step.
    pub fn run_step(&self) -> Option<&Step> {
        self.preparation
            .iter()
            .chain(self.sequence.all_steps())
            .find(|step| matches!(step.action, action::Action::Run(_)))
    }

    /// Only the sandbox can tell them.
    pub(crate) fn expects_effects(&self) -> bool {
        let mut expectations = self.sequence.all_steps().flat_map(|step| &step.expect);
        expectations.any(|it| matches!(it.check, expect::Check::Effects(_)))
    }

    /// The tools that it is about, as opposed to those that set it up.
    pub fn tools(&self) -> impl Iterator<Item = String> {
        self.sequence
            .steps
            .iter()
            .flat_map(Step::parts)
            .filter_map(|step| match &step.action {
                action::Action::Call { tool, .. } => Some(self.variables.text(tool)),
                _ => None,
            })
    }

    /// How it stands before it has run.
    pub fn listed(&self) -> Case {
        let file = Some(mcprove_base::files::portable(&self.source.path));
        Case {
            name: self.name.clone(),
            file,
            line: Some(self.at.line),
            ..Case::default()
        }
    }

    /// Its `trajectory`, if it has one, checked against these calls in place of its own.
    pub fn check_calls(&self, calls: &[Call]) -> Option<Case> {
        let failures = self
            .trajectory
            .as_ref()?
            .verify_calls(self, &self.variables, calls);
        Some(match self.why_skipped() {
            Some(reason) => Case {
                note: Some(reason),
                ..self.listed()
            },
            None => Case {
                status: if failures.is_empty() {
                    Status::Pass
                } else {
                    Status::Fail
                },
                failures,
                ..self.listed()
            },
        })
    }

    pub fn why_skipped(&self) -> Option<String> {
        let is_unset = |name: &&String| std::env::var_os(name).is_none_or(|value| value.is_empty());
        self.skip.clone().or_else(|| {
            self.skip_unless_env
                .as_ref()
                .filter(is_unset)
                .map(|name| format!("{name} is not set"))
        })
    }

    /// A failure at a place in this test's file.
    pub(crate) fn mismatch(
        &self,
        at: Position,
        message: impl Into<String>,
    ) -> mcprove_model::report::Mismatch {
        mcprove_model::report::Mismatch {
            message: message.into(),
            location: Some(self.source.location(at)),
            source: Some(mcprove_base::text::clip(
                self.source.line(at.line).trim(),
                200,
            )),
            ..Default::default()
        }
    }
}
