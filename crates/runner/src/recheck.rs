//! Whether a later run looked for a fault again. One that was not tried again is not gone.

use std::collections::HashSet;

use mcprove_model::{
    Finding, Gate, Report, Severity,
    finding::NOTHING_TESTED,
    report::{Checked, SkipCause, Skipped, Status},
};

/// Whether `later` would have shown this earlier finding, had the fault still been there.
pub fn was_checked_again(finding: &Finding, later: &Report) -> bool {
    if later.partial || later.could_not_connect() {
        return false;
    }
    // A suite or a baseline has no gates.
    if later.gates.is_empty() {
        return true;
    }
    let own_gate = later.gates.iter().find(|it| it.number == finding.gate);
    let Some(gate) = own_gate.filter(|gate| gate.has_judged()) else {
        return false;
    };
    if finding.in_definition || !Gate::FOR_SERVERS.contains(&finding.gate) {
        return true;
    }
    let subject = finding.subject.as_deref();
    let tool = later.tools.iter().find(|it| Some(&*it.name) == subject);
    gate.checked != Some(Checked::Definitions)
        && tool.is_none_or(|tool| tool.answered)
        && !later
            .skipped
            .iter()
            .any(|it| could_hide(it, finding, later))
}

fn could_hide(skipped: &Skipped, finding: &Finding, report: &Report) -> bool {
    // A probe of one gate can show a fault of another, as when a payload crashes a tool.
    if Some(&skipped.subject) == finding.subject.as_ref() {
        return match skipped.cause {
            SkipCause::NotAllowed => finding.gate == Gate::Security,
            SkipCause::Spared | SkipCause::EarlierFailure | SkipCause::LeftOut => true,
            _ => skipped.cuts_short(),
        };
    }
    let is_about_another_tool =
        finding.subject.is_some() && report.tools.iter().any(|it| it.name == skipped.subject);
    (skipped.cuts_short() || skipped.cause == SkipCause::LeftOut)
        && !is_about_another_tool
        && skipped.gate.is_none_or(|gate| gate == finding.gate)
}

/// `later`, with the findings and the gates of `earlier` that it did not check again.
pub fn with_unchecked(later: &Report, earlier: &Report) -> Report {
    let seen: HashSet<&String> = later.findings.iter().map(|it| &it.fingerprint).collect();
    let still_stands = |finding: &&Finding| {
        let is_about_the_run = finding.rule == NOTHING_TESTED || finding.gate == Gate::Review;
        !is_about_the_run
            && !seen.contains(&finding.fingerprint)
            && !was_checked_again(finding, later)
    };
    let mut whole = later.clone();
    let standing = earlier.findings.iter().filter(still_stands);
    whole.findings.extend(standing.cloned());
    for gate in &earlier.gates {
        let ran_again = (later.gates.iter()).any(|it| it.number == gate.number && it.has_judged());
        if !ran_again && gate.number != Gate::Review {
            whole.gates.retain(|it| it.number != gate.number);
            whole.gates.push(gate.clone());
        }
    }
    whole.gates.sort_by_key(|gate| gate.number);
    whole.judgement = whole.judgement.or_else(|| earlier.judgement.clone());
    let failed: HashSet<Gate> = whole
        .findings_of(Severity::Error)
        .map(|it| it.gate)
        .collect();
    for gate in &mut whole.gates {
        if failed.contains(&gate.number) {
            gate.status = Status::Fail;
        }
    }
    whole
}
