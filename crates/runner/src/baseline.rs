//! Saved reports and baselines, and how a later run differs from one.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::Path,
};

use mcprove_base::{Limits, json};
use mcprove_doc::{DocError, Source};
use mcprove_model::{
    Finding, Report, Severity, first_release,
    report::{Case, Command, Comparison, SCHEMA_VERSION, Status},
};
use serde_json::{Value, json};

use crate::{bench, recheck::was_checked_again};

/// The percentage by which measured load may be worse than in a baseline, unless the user says otherwise.
pub const TOLERANCE: f64 = 20.0;

/// Reads a JSON report, one of our baselines, or a baseline of mcp-assert's.
pub fn load(path: &Path, limits: &Limits) -> Result<Report, DocError> {
    from_value(Source::read(path, limits)?.value()?).map_err(|message| DocError::new(path, message))
}

/// Replacing what a later mcprove wrote could lose what only that one knows.
pub fn refuse_newer(path: &Path, limits: &Limits) -> Result<(), DocError> {
    let saved = Some(path)
        .filter(|path| path.is_file())
        .and_then(|path| Source::read(path, limits).ok()?.json().ok());
    saved
        .as_ref()
        .and_then(objection_to_version)
        .map_or(Ok(()), |message| Err(DocError::new(path, message)))
}

fn objection_to_version(saved: &Value) -> Option<String> {
    let version = saved["schema_version"]
        .as_u64()
        .filter(|version| *version > SCHEMA_VERSION)?;
    Some(format!(
        "report format {version} is newer than this mcprove reads ({SCHEMA_VERSION})"
    ))
}

pub fn is_report(value: &Value) -> bool {
    value.get("schema_version").is_some() || value.get("entries").is_some()
}

pub fn from_value(value: Value) -> Result<Report, String> {
    objection_to_version(&value).map_or(Ok(()), Err)?;
    match value["schema_version"].as_u64() {
        Some(_) => serde_json::from_value(value)
            .map(first_release::with_causes)
            .map(|mut report| {
                report.split_findings();
                report
            })
            .map_err(|error| format!("not a valid report: {error}")),
        None if value.get("entries").is_some() => {
            let case = |entry: &Value| {
                let status =
                    serde_json::from_value(json::text(&entry["status"]).to_lowercase().into())
                        .unwrap_or_default();
                Case {
                    name: json::text(&entry["name"]).to_owned(),
                    status,
                    ..Case::default()
                }
            };
            Ok(Report {
                cases: json::items(&value["entries"]).iter().map(case).collect(),
                ..Report::begin(Command::Test)
            })
        }
        None => Err("not a report or a baseline: it has no `schema_version`".into()),
    }
}

/// A report cut down to what comparing needs, so that it changes only when a result does.
pub fn to_json(report: &Report) -> String {
    let cases: Value = report
        .cases
        .iter()
        .map(|case| json!({"name": case.name, "file": case.file, "status": case.status}))
        .collect();
    let finding = |it: &Finding| {
        let known = json!({"rule": it.rule, "gate": it.gate, "severity": it.severity, "subject": it.subject, "fingerprint": it.fingerprint});
        json::with(
            &known,
            "/in_definition",
            it.in_definition.then(|| true.into()),
        )
    };
    let findings: Value = report
        .findings
        .iter()
        .filter(|finding| finding.severity > Severity::Info)
        .map(finding)
        .collect();
    let baseline = json!({"schema_version": SCHEMA_VERSION, "command": report.command, "cases": cases, "findings": findings});
    let load = report.load.as_ref().map(|load| {
        let operations: Value = load.operations.iter().map(|it| json!({"name": it.name})).collect();
        let runs: Value = load.runs.iter().map(|it| json::with(&json!({"rate": it.rate, "concurrency": it.concurrency}), "/sessions", it.sessions.map(Value::from))).collect();
        json!({"throughput": load.total.throughput, "latency": load.total.latency, "operations": operations, "runs": runs})
    });
    json::pretty(&json::with(&baseline, "/load", load)) + "\n"
}

/// Adds to a report what an earlier baseline says of the tests and findings that were not checked this time.
pub fn keep_unrun(report: &mut Report, earlier: Report, was_left_out: impl Fn(&Case) -> bool) {
    if earlier.command != report.command {
        return;
    }
    let suite = report
        .target
        .as_deref()
        .and_then(|path| fs::canonicalize(path).ok());
    let is_in_another_file = |case: &Case| {
        let file = case
            .file
            .as_deref()
            .and_then(|path| fs::canonicalize(path).ok());
        file.zip(suite.as_ref())
            .is_some_and(|(file, suite)| !file.starts_with(suite))
    };
    let ran: HashSet<_> = report
        .cases
        .iter()
        .map(|case| (case.name.clone(), case.file.clone()))
        .collect();
    let place_of: HashMap<_, _> = earlier
        .cases
        .iter()
        .enumerate()
        .map(|(at, case)| ((case.name.clone(), case.file.clone()), at))
        .collect();
    let count = report.cases.len();
    report
        .cases
        .extend(earlier.cases.into_iter().filter(|case| {
            !ran.contains(&(case.name.clone(), case.file.clone()))
                && (was_left_out(case) || is_in_another_file(case))
        }));
    let is_part = report.cases.len() > count;
    if is_part {
        // In the file's order, so that it changes only when a result does.
        report.cases.sort_by_key(|case| {
            *place_of
                .get(&(case.name.clone(), case.file.clone()))
                .unwrap_or(&usize::MAX)
        });
    }
    let known: HashSet<String> = report
        .findings
        .iter()
        .map(|it| it.fingerprint.clone())
        .collect();
    let mut kept = earlier.findings;
    kept.retain(|it| {
        !known.contains(&it.fingerprint) && (is_part || !was_checked_again(it, report))
    });
    report.findings.extend(kept);
}

/// `was_left_out` says that a test of the earlier run still exists, but was not selected for the later one.
pub fn compare(
    before: &Report,
    after: &Report,
    tolerance: f64,
    was_left_out: impl Fn(&Case) -> bool,
) -> Comparison {
    let mut comparison = Comparison::default();
    let mut unmatched: HashMap<&str, Vec<&Case>> = HashMap::new();
    after
        .cases
        .iter()
        .for_each(|case| unmatched.entry(&case.name).or_default().push(case));
    // The file only tells namesakes apart, so that moving a suite loses nothing.
    let mut take = |old: &Case, same_file: bool| {
        let namesakes = unmatched.get_mut(old.name.as_str())?;
        Some(
            namesakes.remove(
                namesakes
                    .iter()
                    .position(|new| !same_file || new.file == old.file)?,
            ),
        )
    };
    let exact: Vec<Option<&Case>> = before.cases.iter().map(|old| take(old, true)).collect();
    for (old, new) in before.cases.iter().zip(exact) {
        let new = if new.is_none() && was_left_out(old) && old.file.is_some() {
            None
        } else {
            new.or_else(|| take(old, false))
        };
        match (old.status, new.map(|new| new.status)) {
            (Status::Pass, Some(Status::Fail)) => comparison
                .regressions
                .push(format!("{}: passed, now fails", old.name)),
            (Status::Pass, Some(Status::Skip)) => comparison
                .regressions
                .push(format!("{}: passed, now skipped", old.name)),
            (Status::Skip, Some(Status::Fail)) => comparison
                .regressions
                .push(format!("{}: was skipped, now fails", old.name)),
            (Status::Pass | Status::Fail, None) if !was_left_out(old) => comparison
                .regressions
                .push(format!("{}: has vanished", old.name)),
            (Status::Fail | Status::Skip, Some(Status::Pass)) => comparison
                .improvements
                .push(format!("{}: now passes", old.name)),
            _ => {}
        }
    }
    let is_new = |case: &&Case| {
        unmatched[case.name.as_str()]
            .iter()
            .any(|left| std::ptr::eq(*left, *case))
    };
    for case in after.cases.iter().filter(is_new) {
        match case.status {
            Status::Fail => comparison
                .regressions
                .push(format!("{}: is new, and fails", case.name)),
            _ => comparison.added.push(format!("{}: is new", case.name)),
        }
    }
    compare_findings(before, after, &mut comparison);
    if let Some(load) = after.load.as_ref().filter(|load| load.total.requests > 0) {
        bench::judge::compare(before.load.as_ref(), load, tolerance, &mut comparison);
    }
    comparison
}

fn compare_findings(before: &Report, after: &Report, comparison: &mut Comparison) {
    let severities = |report: &Report| -> HashMap<String, Severity> {
        report
            .findings
            .iter()
            .map(|finding| (finding.fingerprint.clone(), finding.severity))
            .collect()
    };
    let title = |it: &Finding| {
        format!(
            "{} {}{}",
            it.severity,
            it.rule,
            it.subject
                .as_ref()
                .map_or(String::new(), |subject| format!(" in {subject}"))
        )
    };
    let (old, new) = (severities(before), severities(after));
    for finding in after
        .findings
        .iter()
        .filter(|it| it.severity > old.get(&it.fingerprint).copied().unwrap_or(Severity::Info))
    {
        comparison.new_findings.push(finding.fingerprint.clone());
        comparison.added.push(format!("new {}", title(finding)));
    }
    let ran = |report: &Report| -> HashSet<String> {
        let cases = report.cases.iter().filter(|it| it.status != Status::Skip);
        cases.map(|it| it.name.clone()).collect()
    };
    let ran_all_tests = ran(after).is_superset(&ran(before));
    for finding in &before.findings {
        if finding.severity == Severity::Info || new.contains_key(&finding.fingerprint) {
            continue;
        }
        let title = title(finding);
        if ran_all_tests && was_checked_again(finding, after) {
            comparison.improvements.push(format!("{title}: is gone"));
        } else {
            comparison
                .unchecked
                .push(format!("{title}: was not checked again"));
        }
    }
}
