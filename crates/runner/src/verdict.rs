//! The one exit policy, for every command that makes a report.

use std::collections::HashSet;

use mcprove_base::text::count;
use mcprove_model::{
    Finding, Gate, Reason, Report, Severity,
    judgement::Standing,
    report::{Command, GateOutcome, SkipCause, Status, Verdict, percent},
    transcript::ConnectCause,
    written::Written,
};

pub use mcprove_model::finding::NOTHING_TESTED;

use crate::{bench, evals};

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Warnings fail the run too, and so do findings in a suite's traffic.
    pub strict: bool,
    /// The least [`Report::score`] that passes.
    pub threshold: Option<f64>,
    /// Judge against the baseline: only what got worse fails.
    pub fail_on_regression: bool,
    pub min_mutation_score: Option<f64>,
    /// The least percentage of the tools that must give a real answer.
    pub min_reach: Option<f64>,
    /// The percentage by which measured load may be worse than in the baseline.
    pub tolerance: f64,
    /// A suite passes although every test is skipped, as in some of mcp-assert's commands.
    #[serde(skip)]
    pub may_skip_all: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            strict: false,
            threshold: None,
            fail_on_regression: false,
            min_mutation_score: None,
            min_reach: None,
            tolerance: crate::baseline::TOLERANCE,
            may_skip_all: false,
        }
    }
}

pub fn decide(report: &mut Report, policy: &Policy) {
    report.strict = policy.strict;
    report
        .findings
        .retain(|finding| finding.rule != NOTHING_TESTED);
    if has_lost_its_surroundings(report) {
        // What a server does once its database has gone says little about the server.
        let is_sound = |it: &Finding| it.in_definition || it.is_connection_failure();
        report.findings.retain(is_sound);
    }
    let failures = why_failed(report, policy);
    let untested = why_untested(report, policy).map(|(reason, remedy)| (reason.to_owned(), remedy));
    let undecided = if failures.is_empty() {
        why_undecided(report).or_else(|| why_too_little_was_seen(report, policy))
    } else {
        None
    };
    let is_waiting =
        untested.is_none() && report.review.as_ref().is_some_and(|it| it.status.is_open());
    let was_rate_limited =
        untested.is_none() && report.skipped.iter().any(|it| it.cause == SkipCause::Busy);
    let Some((reason, remedy)) = untested.or(undecided) else {
        report.verdict = if failures.is_empty() {
            Verdict::Passed
        } else {
            Verdict::Failed
        };
        report.reasons = failures;
        return;
    };
    (report.verdict, report.reasons) = (Verdict::Untested, vec![reason.as_str().into()]);
    if !report.could_not_connect() {
        let mut finding = Finding::about_run(NOTHING_TESTED, &reason, remedy);
        if is_waiting {
            (finding.gate, finding.severity) = (Gate::Review, Severity::Warning);
        } else if was_rate_limited && report.reach.is_some_and(|it| it.answered > 0) {
            // The server works, and to limit our rate is its right.
            finding.severity = Severity::Info;
        }
        report.findings.insert(0, finding);
    }
}

fn has_lost_its_surroundings(report: &Report) -> bool {
    let mut findings = report.findings.iter();
    findings.any(|it| it.connect_cause == Some(ConnectCause::Surroundings))
}

/// The cause, and what to do about it.
fn why_untested<'r>(report: &'r Report, policy: &Policy) -> Option<(&'r str, &'static str)> {
    let is_suite = report.command == Command::Test;
    let unreachable = report.could_not_connect();
    let nothing_ran = report.servers.is_empty() && report.cases_with(Status::Pass) == 0;
    // A shard may hold only skipped tests by chance, so the merged report decides.
    let may_skip_all = !policy.strict && (policy.may_skip_all || report.shard.is_some());
    if report.partial {
        Some((
            "the run is incomplete",
            "Let it finish, or give the reports of all its shards.",
        ))
    } else if report
        .findings
        .iter()
        .any(|it| it.connect_cause == Some(ConnectCause::NotSignedIn))
    {
        Some(("not signed in", "Run `mcprove login`."))
    } else if has_lost_its_surroundings(report) {
        Some(("a service or the reset failed", "See the finding."))
    } else if report
        .skipped
        .iter()
        .any(|skipped| skipped.cause == SkipCause::NothingFound)
    {
        Some((
            "a path has nothing to check",
            "Name a folder or archive with a SKILL.md, manifest.json, .claude-plugin, package.json, pyproject.toml, \
             Cargo.toml, server.json or .mcp.json, and check --gates. Name archives themselves, as in dist/*.",
        ))
    } else if nothing_ran
        && (unreachable || (report.cases.is_empty() && report.artifacts.is_empty() && !is_suite))
    {
        Some(("no connection to the server", "Check the TARGET."))
    } else if is_suite && report.cases.is_empty() {
        Some((
            "no tests",
            "Check the suite's path, and any --filter, --tag or --shard. `mcprove init` writes a first suite.",
        ))
    } else if report.cases_with(Status::Fail) == 0
        && let Some(remedy) = evals::remedy_for_not_run(report)
    {
        Some(("a model's task was not run", remedy))
    } else if is_suite && !may_skip_all && report.cases_with(Status::Skip) == report.cases.len() {
        Some((
            "every test was skipped",
            "Remove `skip`, or set the variables that `skip_unless_env` names.",
        ))
    } else if report.command == Command::Fuzz && report.tools.iter().all(|tool| tool.calls == 0) {
        Some((
            "no tool could be called",
            "Mark tools with readOnlyHint, or name those that may be called with --allow.",
        ))
    } else if let Some(load) = report.load.as_ref().filter(|load| load.total.requests == 0) {
        match &load.cut_short {
            Some(_) if !load.runs.is_empty() => None,
            Some(reason) => Some((
                reason,
                "Make it work once, with `call` or `test`. --args gives a tool its arguments.",
            )),
            None => Some((
                "no request began while measuring",
                "Raise --duration or --rate.",
            )),
        }
    } else {
        None
    }
}

/// Why a run with no fault has still not passed.
fn why_undecided(report: &Report) -> Option<(String, &'static str)> {
    if let Some(review) = report
        .review
        .as_ref()
        .filter(|review| review.status.is_open())
    {
        let remedy = "Have a person decide in `mcprove dashboard`, then run this again.";
        return Some((
            format!("review {} is {}", review.id, review.status.as_str()),
            remedy,
        ));
    }
    if let Some(reason) = report.written.as_ref().and_then(why_no_tests) {
        return Some((
            reason.into(),
            "See why above. --llm-transcript FILE keeps the model's replies.",
        ));
    }
    let Some(judgement) = &report.judgement else {
        return why_no_gate_passed(report);
    };
    let lacks_scores =
        judgement.threshold.is_some() && (judgement.score.is_none() || judgement.unanswered > 0);
    (lacks_scores || report.gates.iter().all(|gate| gate.status == Status::Skip)).then(|| {
        (
            "the model left questions unanswered".into(),
            "See why under \"not checked\". --llm-transcript FILE keeps its replies.",
        )
    })
}

/// Why a model's tests say too little for a pass.
pub(crate) fn why_no_tests(written: &Written) -> Option<&'static str> {
    if written.unanswered > 0 {
        Some("the model left questions unanswered")
    } else {
        (written.passed + written.failed == 0)
            .then_some("the model wrote no test that could be used")
    }
}

fn why_too_little_was_seen(report: &Report, policy: &Policy) -> Option<(String, &'static str)> {
    if !matches!(
        report.command,
        Command::Check | Command::Fuzz | Command::Compare
    ) {
        None
    } else if report.compared.as_ref().is_some_and(|it| it.calls == 0) {
        Some((
            "no call was compared".into(),
            "See \"not checked\" for why. `mcprove diff` compares only the definitions.",
        ))
    } else if report.command == Command::Compare
        && (report.evals.iter().flat_map(|it| &it.models)).any(|it| it.not_run > 0)
    {
        Some((
            "a model's task was not run".into(),
            "See \"not checked\" for why.",
        ))
    } else if report.has_no_real_answer() {
        Some((
            "no tool gave a real answer".into(),
            "See what each tool said. Give the server what it lacks, such as a key or its data, \
             or give a tool `arguments` in mcprove.yaml.",
        ))
    } else if policy.strict && report.was_cut_short() {
        Some((
            "the run was cut short, which --strict does not pass".into(),
            "See \"not checked\" for what was cut, and for what would let it finish.",
        ))
    } else {
        None
    }
}

fn why_no_gate_passed(report: &Report) -> Option<(String, &'static str)> {
    if report.command != Command::Check
        || report.gates.iter().any(|gate| gate.status != Status::Skip)
    {
        return None;
    }
    if report.skipped.iter().any(|it| it.cause == SkipCause::Busy) {
        return Some((
            "the server was too busy for any gate to finish".into(),
            "Try again later, or lift its rate limit for this client.",
        ));
    }
    let remedy = "See \"not checked\" for what stood in the way, and choose gates that fit this target with --gates.";
    (!report.gates.iter().any(GateOutcome::has_judged))
        .then(|| ("no gate had anything to judge".into(), remedy))
}

fn why_failed(report: &Report, policy: &Policy) -> Vec<Reason> {
    let breaches = report.load.iter().flat_map(bench::judge::breaches);
    let mut reasons: Vec<Reason> = breaches.map(Reason::from).collect();
    if let Some(review) = &report.review
        && review.status == Standing::Rejected
    {
        reasons.push(format!("review {} was rejected", review.id).into());
    }
    let shifts = report.evals.iter().flat_map(|it| &it.shifts);
    for shift in shifts.filter(|it| it.is_worse()) {
        reasons.push(format!("{} gets fewer tasks done", shift.model).into());
    }
    let is_suite = !report.cases.is_empty();
    let comparison = if policy.fail_on_regression {
        report.baseline.as_ref()
    } else {
        None
    };
    let (failed, score) = (report.cases_with(Status::Fail), report.score());
    match policy.threshold {
        Some(least) if score < least && (failed > 0 || !is_suite) => {
            reasons.push(format!("{score}% passed, under the threshold of {least}%").into())
        }
        None if failed > 0 && comparison.is_none() => reasons.push(Reason::FailedTests(failed)),
        _ => {}
    }
    if let Some(comparison) = comparison.filter(|comparison| !comparison.regressions.is_empty()) {
        reasons.push(count(comparison.regressions.len(), "regression").into());
    }
    let new: Option<HashSet<&String>> = comparison.map(|it| it.new_findings.iter().collect());
    let is_new = |finding: &&Finding| {
        new.as_ref()
            .is_none_or(|it| it.contains(&finding.fingerprint))
    };
    let errors_count = policy.strict
        || (report.command != Command::Test
            && (is_suite || policy.threshold.is_none() || comparison.is_some()));
    for (severity, counts) in [
        (Severity::Error, errors_count),
        (Severity::Warning, policy.strict),
    ] {
        let number = report.findings_of(severity).filter(is_new).count();
        if counts && number > 0 {
            reasons.push(match comparison {
                Some(_) => count(number, &format!("new {severity}")).into(),
                None => Reason::Findings(severity, number),
            });
        }
    }
    if let Some(least) = policy.min_reach {
        // Tools that could not be called, as a contract's, were not reached.
        let (answered, tools) = report
            .reach
            .map_or((0, report.tools.len()), |it| (it.answered, it.tools));
        let share = percent(answered, tools);
        if tools > 0 && share < least {
            reasons.push(format!("a reach of {share}%, under the minimum of {least}%").into());
        }
    }
    let mutation_score = report.mutation.as_ref().map_or(0.0, |it| it.score);
    if let Some(least) = policy.min_mutation_score
        && mutation_score < least
    {
        let reason =
            format!("a mutation score of {mutation_score}%, under the minimum of {least}%");
        reasons.push(reason.into());
    }
    reasons
}

#[cfg(test)]
mod tests {
    use mcprove_model::report::{Case, Comparison, Server};

    use super::*;

    /// Of a run that reached its server.
    fn report(command: Command, cases: &[Status], findings: &[Severity]) -> Report {
        let server = Server {
            sandbox: None,
            name: "notes".into(),
            version: "1".into(),
            target: "notes".into(),
            transport: None,
            revisions: Vec::new(),
        };
        let case = |&status| Case {
            status,
            ..Case::default()
        };
        let finding = |&severity| Finding {
            severity,
            ..Finding::about_run("crash", "It exited.", "Stay up.")
        };
        Report {
            servers: vec![server],
            cases: cases.iter().map(case).collect(),
            findings: findings.iter().map(finding).collect(),
            ..Report::begin(command)
        }
    }

    fn decided(mut report: Report, policy: &Policy) -> (Verdict, Vec<Reason>) {
        decide(&mut report, policy);
        (report.verdict, report.reasons)
    }

    #[test]
    fn errors_fail_a_check_and_a_suite_only_when_strict() {
        let findings = [Severity::Error, Severity::Warning];
        let [error, warning] = findings.map(|severity| Reason::Findings(severity, 1));
        let (usual, strict) = (
            Policy::default(),
            Policy {
                strict: true,
                ..Policy::default()
            },
        );
        let check = report(Command::Check, &[], &findings);
        assert_eq!(
            decided(check, &usual),
            (Verdict::Failed, vec![error.clone()])
        );
        let suite = report(Command::Test, &[Status::Pass], &findings);
        assert_eq!(decided(suite.clone(), &usual), (Verdict::Passed, vec![]));
        assert_eq!(
            decided(suite, &strict),
            (Verdict::Failed, vec![error, warning])
        );
    }

    #[test]
    fn a_threshold_or_a_baseline_can_excuse_a_failed_test() {
        let mut suite = report(Command::Test, &[Status::Pass, Status::Fail], &[]);
        assert_eq!(
            decided(suite.clone(), &Policy::default()),
            (Verdict::Failed, vec![Reason::FailedTests(1)])
        );
        for (least, verdict) in [(50.0, Verdict::Passed), (50.1, Verdict::Failed)] {
            let policy = Policy {
                threshold: Some(least),
                ..Policy::default()
            };
            assert_eq!(decided(suite.clone(), &policy).0, verdict);
        }
        suite.baseline = Some(Comparison::default());
        let policy = Policy {
            fail_on_regression: true,
            ..Policy::default()
        };
        assert_eq!(decided(suite, &policy), (Verdict::Passed, vec![]));
    }

    #[test]
    fn a_run_that_tested_nothing_says_why_once_however_often_it_is_judged() {
        let mut empty = report(Command::Test, &[], &[]);
        decide(&mut empty, &Policy::default());
        decide(&mut empty, &Policy::default());
        assert_eq!(
            (empty.verdict, empty.reasons),
            (Verdict::Untested, vec!["no tests".into()])
        );
        let rules: Vec<&str> = empty.findings.iter().map(|it| it.rule.as_str()).collect();
        assert_eq!(rules, [NOTHING_TESTED]);
    }

    #[test]
    fn only_the_cause_of_a_failure_to_connect_says_that_we_are_not_signed_in() {
        for (cause, reason) in [
            (ConnectCause::NotSignedIn, "not signed in"),
            (ConnectCause::Other, "no connection to the server"),
        ] {
            let mut report = Report::begin(Command::Check);
            let message = "the server wants credentials (HTTP 401)";
            report.findings.push(Finding {
                connect_cause: Some(cause),
                ..Finding::about_run("connection-failed", message, "")
            });
            assert_eq!(
                decided(report, &Policy::default()),
                (Verdict::Untested, vec![reason.into()])
            );
        }
    }
}
