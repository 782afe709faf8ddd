//! The sentences that several formats share. They are plain text, still to be escaped.

use std::collections::{BTreeMap, BTreeSet};

use mcprove_base::text::{self, count};
use mcprove_model::report::SkipCause;
use mcprove_model::{
    Finding, Gate, Report, SandboxKind, Severity,
    report::{Checked, GateOutcome, Server, Status, Verdict},
};

pub const REAL_CALLS: &str =
    "The calls were real: the server ran without the sandbox, on its own files and services.";

/// What a report says before all else.
pub fn opening(report: &Report) -> Option<&'static str> {
    report.real_calls.then_some(REAL_CALLS)
}

pub fn verdict(report: &Report) -> &'static str {
    match report.verdict {
        Verdict::Passed => "Passed",
        Verdict::Failed => "Failed",
        Verdict::Untested if report.partial => "Incomplete",
        Verdict::Untested
            if report
                .review
                .as_ref()
                .is_some_and(|review| review.status.is_open()) =>
        {
            "Pending"
        }
        Verdict::Untested => "Not tested",
    }
}

/// `3 passed, 1 failed; 2 warnings`.
pub fn counts(report: &Report) -> String {
    let tests = [
        (Status::Pass, "passed"),
        (Status::Fail, "failed"),
        (Status::Skip, "skipped"),
    ];
    let tests = tests
        .map(|(status, word)| (report.cases_with(status), word))
        .into_iter()
        .filter(|(number, _)| *number > 0);
    let tests: Vec<String> = tests
        .map(|(number, word)| format!("{} {word}", count(number, "test")))
        .collect();
    let findings = [Severity::Error, Severity::Warning, Severity::Info]
        .map(|it| (report.findings_of(it).count(), it));
    let shown = findings.into_iter().filter(|(number, severity)| {
        *number > 0
            || (report.cases.is_empty() && report.load.is_none() && *severity > Severity::Info)
    });
    let findings: Vec<String> = shown
        .map(|(number, it)| {
            if it == Severity::Info {
                format!("{number} info")
            } else {
                count(number, &it.to_string())
            }
        })
        .collect();
    let load = report
        .load
        .as_ref()
        .map(crate::load::headline)
        .unwrap_or_default();
    let ignored = report.ignored.iter().map(|it| it.finding.severity);
    let ignored = match ignored.filter(|it| *it == Severity::Error).count() {
        0 => String::new(),
        number => format!("{} ignored", count(number, "error")),
    };
    let parts = [
        load,
        tests.join(", "),
        findings.join(", "),
        ignored,
        scope(report),
    ];
    let said = parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("; ");
    match excuse(report) {
        Some(excuse) => format!("{excuse}: {said}"),
        None => said,
    }
}

/// Why a run has passed in spite of its counts.
fn excuse(report: &Report) -> Option<&'static str> {
    let has_faults = report.cases_with(Status::Fail) > 0
        || (report.cases.is_empty() && report.findings_of(Severity::Error).next().is_some());
    match &report.baseline {
        _ if report.verdict != Verdict::Passed || !has_faults => None,
        Some(changes) if changes.regressions.is_empty() => Some("no worse than the baseline"),
        _ => Some("within the threshold"),
    }
}

/// How much of the server the counts are about.
fn scope(report: &Report) -> String {
    let has_passed_protocol = report
        .gates
        .iter()
        .any(|it| it.number == Gate::Protocol && it.status != Status::Skip);
    match report.reach {
        Some(reach) if reach.called == 0 && has_passed_protocol => {
            format!("{reach}: no tool was called, so only protocol and definitions were checked")
        }
        Some(reach) if reach.called == 0 => format!("{reach}: no tool was called"),
        Some(reach) if report.was_cut_short() => format!("{reach}, and some probes were cut"),
        Some(reach) => reach.to_string(),
        None => String::new(),
    }
}

/// For a gate that did some of its work, but not all.
pub fn shortfall(gate: &GateOutcome) -> Option<&'static str> {
    match gate.checked? {
        Checked::Partly => Some("partly checked"),
        Checked::Definitions => Some("definitions only"),
        Checked::Fully | Checked::Nothing => None,
    }
}

/// The reasons for the verdict that the counts do not give already.
pub fn further_reasons(report: &Report) -> Vec<String> {
    let further = report.reasons.iter().filter(|reason| !reason.is_a_count());
    further.map(ToString::to_string).collect()
}

pub fn server(server: &Server) -> String {
    let revisions = match &server.revisions[..] {
        [first, _, .., last]
            if server.revisions.len() == *last as usize - (*first).min(*last) as usize + 1 =>
        {
            format!("{first} to {last}")
        }
        few => few
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", "),
    };
    let name = format!("{} {}", server.name, server.version)
        .trim()
        .to_owned();
    let parts = [
        name,
        server
            .transport
            .map(|it| it.to_string())
            .unwrap_or_default(),
        revisions,
        // The usual kind goes without saying.
        (server.sandbox.filter(|it| *it != SandboxKind::Namespaces))
            .map_or(String::new(), |it| format!("in {it}")),
    ];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(" · ")
}

/// Each test of a model's, and each change of behaviour, is told by itself.
fn has_own_fix(finding: &Finding) -> bool {
    finding.test.is_some() || crate::compared::is_difference(finding)
}

/// Findings of one rule and severity together, in the report's order.
pub fn by_rule<'r>(findings: impl Iterator<Item = &'r Finding>) -> Vec<Vec<&'r Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        let is_alike = |group: &&mut Vec<&Finding>| {
            (&group[0].rule, group[0].severity) == (&finding.rule, finding.severity)
        };
        match groups
            .iter_mut()
            .find(is_alike)
            .filter(|_| !has_own_fix(finding))
        {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}

/// A line for each reason why something was not checked.
pub fn not_checked(report: &Report, names_shown: usize) -> Vec<String> {
    let mut by_reason: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    report
        .skipped
        .iter()
        .for_each(|skipped| by_reason.entry(&skipped.reason).or_default().push(skipped));
    let line = |(reason, all): (&str, Vec<&mcprove_model::report::Skipped>)| {
        let mut names: Vec<&str> = all.iter().map(|skipped| skipped.subject.as_str()).collect();
        // A tool is there once for each gate that it is missing from.
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(*name));
        let flag = all[0].flag.as_deref().map(|flag| {
            if names.len() > 1 && flag.starts_with("--allow") {
                "--allow GLOB"
            } else {
                flag
            }
        });
        let verb = if all[0].cause == SkipCause::NoSandbox
            && flag.is_some_and(|it| !it.starts_with("--"))
        {
            "to get one,"
        } else {
            "use"
        };
        format!(
            "{}: {reason}{}",
            text::list(&names, names_shown),
            flag.map_or(String::new(), |flag| format!(" ({verb} {flag})"))
        )
    };
    by_reason.into_iter().map(line).collect()
}

/// Labelled lines on coverage, trials and the like, for those that the run has.
pub fn measures(report: &Report, names_shown: usize) -> Vec<(&'static str, String)> {
    let mut lines = report
        .load
        .as_ref()
        .map(crate::load::measures)
        .unwrap_or_default();
    let mut by_kind: BTreeMap<(Gate, &str), Vec<&str>> = BTreeMap::new();
    report.artifacts.iter().for_each(|it| {
        by_kind
            .entry((it.kind.gate(), it.kind.noun()))
            .or_default()
            .push(&it.name)
    });
    for ((_, noun), names) in by_kind {
        lines.push((
            "checked",
            format!(
                "{}: {}",
                count(names.len(), noun),
                text::list(&names, names_shown)
            ),
        ));
    }
    let left = report.left_behind.iter();
    lines.extend(left.map(|it| ("left behind", it.to_string())));
    lines.extend(crate::compared::measures(report, names_shown));
    let evals = report.evals.iter();
    lines.extend(evals.flat_map(|it| crate::evals::measures(it, names_shown)));
    lines.extend(crate::clients::measures(&report.clients, names_shown));
    lines.extend(crate::tools::measures(&report.tools, names_shown));
    for (what, part) in report
        .coverage
        .iter()
        .flat_map(|coverage| coverage.parts())
        .filter(|(_, part)| part.total() > 0)
    {
        let percent = mcprove_model::report::percent(part.covered.len(), part.total());
        let missing = text::list(&part.uncovered.iter().collect::<Vec<_>>(), names_shown);
        let missing = if missing.is_empty() {
            missing
        } else {
            format!("; not {missing}")
        };
        lines.push((
            "coverage",
            format!(
                "{} of {} {what} ({percent}%){missing}",
                part.covered.len(),
                part.total()
            ),
        ));
    }
    lines.extend(report.code_coverage.iter().map(crate::code::measure));
    lines.extend(report.trials.iter().map(|it| {
        (
            "trials",
            format!(
                "pass@{k} {}%, pass^{k} {}%",
                it.pass_at_k,
                it.pass_all_k,
                k = it.k
            ),
        )
    }));
    lines.extend(report.mutation.iter().map(|it| {
        (
            "mutation",
            format!(
                "{} of {} changes caught ({}%)",
                it.caught, it.total, it.score
            ),
        )
    }));
    for difference in &report.differences {
        let mut revisions: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        difference.outcomes.iter().for_each(|(revision, outcome)| {
            revisions
                .entry(outcome)
                .or_default()
                .push(revision.as_str())
        });
        let sides: Vec<String> = revisions
            .iter()
            .map(|(outcome, all)| format!("{} on {}", text::clip(outcome, 60), all.join(", ")))
            .collect();
        lines.push((
            "differs",
            format!("{}: {}", difference.test, sides.join("; ")),
        ));
    }
    if let Some(comparison) = &report.baseline {
        let changes = [
            ("regression", &comparison.regressions),
            ("added", &comparison.added),
            ("better", &comparison.improvements),
            ("unknown", &comparison.unchecked),
        ];
        lines.extend(
            changes
                .iter()
                .flat_map(|(label, all)| all.iter().map(|line| (*label, line.clone()))),
        );
        if changes.iter().all(|(_, all)| all.is_empty()) {
            lines.push(("baseline", "no change".into()));
        }
    }
    lines.extend(
        report
            .written
            .iter()
            .flat_map(|it| crate::written::measures(it, names_shown)),
    );
    lines.extend(
        report
            .judgement
            .iter()
            .flat_map(|it| crate::judgement::measures(it, names_shown)),
    );
    lines.extend(report.review.as_ref().map(crate::judgement::of_review));
    if !report.ignored.is_empty() {
        let errors = report
            .ignored
            .iter()
            .filter(|it| it.finding.severity == Severity::Error)
            .count();
        let among = if errors > 0 {
            format!(" (with {})", count(errors, "error"))
        } else {
            String::new()
        };
        let names = report.ignored.iter().map(|it| match &it.finding.subject {
            Some(subject) => format!("{} in {subject}", it.finding.rule),
            None => it.finding.rule.clone(),
        });
        let names = Vec::from_iter(BTreeSet::from_iter(names));
        lines.push((
            "ignored",
            format!(
                "{}{among}, as mcprove.yaml asks: {}",
                count(report.ignored.len(), "finding"),
                text::list(&names, names_shown)
            ),
        ));
    }
    for unused in &report.unused_ignores {
        lines.push(("unused", format!("this ignore matched nothing: {unused}")));
    }
    lines.extend(report.seed.map(|seed| ("seed", seed.to_string())));
    lines
}

/// For each test with changes that it did not notice: where it is, and what they were.
pub fn survivors(report: &Report) -> Vec<(String, Vec<&str>)> {
    let all = report
        .mutation
        .as_ref()
        .map_or(&[][..], |mutation| &mutation.survivors);
    let by_step = all.chunk_by(|a, b| (&a.test, &a.location) == (&b.test, &b.location));
    by_step
        .map(|step| {
            (
                format!("{} ({})", step[0].test, step[0].location),
                step.iter().map(|it| it.change.as_str()).collect(),
            )
        })
        .collect()
}
