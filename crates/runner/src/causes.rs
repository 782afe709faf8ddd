//! Makes one finding of a cause that shows in several tools.
//!
//! This comes last, so that `ignore`, baselines and emitted tests still see each tool apart.

use std::collections::{HashMap, HashSet};

use mcprove_base::{json, text};
use mcprove_model::{Finding, Report, Severity};
use mcprove_rules::{Trait, has_trait};

const NAMES_SHOWN: usize = 8;

pub fn merge(report: &mut Report) {
    let mut groups: Vec<Vec<Finding>> = Vec::new();
    let mut group_of_cause = HashMap::new();
    for finding in std::mem::take(&mut report.findings) {
        let at = match finding.cause.clone() {
            Some(cause) => *group_of_cause
                .entry((cause, finding.severity))
                .or_insert(groups.len()),
            None => groups.len(),
        };
        match groups.get_mut(at) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    let new = report.baseline.iter().flat_map(|it| &it.new_findings);
    let new: HashSet<&String> = new.collect();
    for mut parts in groups {
        // The first speaks for all, so it must be a new one if any is, and then the quickest to read.
        parts.sort_by_key(|part| (!new.contains(&part.fingerprint), effort(part)));
        report.findings.push(of_parts(parts));
    }
    explain_by_failed_lines(&mut report.findings);
}

/// An error that comes of a line which is known to fail takes the finding about that line in.
fn explain_by_failed_lines(findings: &mut Vec<Finding>) {
    let is_failed_line =
        |it: &mut Finding| it.severity == Severity::Warning && has_trait(it, Trait::NamesTheLine);
    let error_places: HashSet<String> = findings
        .iter()
        .filter(|it| it.severity == Severity::Error)
        .filter_map(|it| Some(it.location.as_ref()?.to_string()))
        .collect();
    let has_error = |it: &Finding| {
        it.location
            .iter()
            .any(|it| error_places.contains(&it.to_string()))
    };
    let lines = Vec::from_iter(findings.extract_if(.., |it| is_failed_line(it) && has_error(it)));
    for line in lines {
        let follows =
            |it: &&mut Finding| it.severity == Severity::Error && it.location == line.location;
        if let Some(error) = findings.iter_mut().find(follows) {
            error.parts = [error.each(), line.each()].concat();
            error.message += &format!("; the cause: {}", line.message);
            error.remedy = line.remedy;
        }
    }
}

/// The calls that it takes to see a finding, and their arguments.
fn effort(finding: &Finding) -> (usize, usize) {
    let arguments = finding
        .calls
        .iter()
        .map(|it| json::members(&it.arguments).count());
    (finding.steps.len(), arguments.sum())
}

fn of_parts(mut parts: Vec<Finding>) -> Finding {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let mut whole = Finding {
        parts: parts.clone(),
        ..parts[0].clone()
    };
    let mut others = whole.subjects();
    others.retain(|name| Some(*name) != whole.subject.as_deref());
    let ending = match others.is_empty() {
        true => format!("; and {} more of this cause", parts.len() - 1),
        false => format!("; likewise in {}", text::list(&others, NAMES_SHOWN)),
    };
    whole.message += &ending;
    whole.count = parts
        .iter()
        .fold(0, |sum, part| sum.saturating_add(part.count));
    whole
}
