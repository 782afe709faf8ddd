//! The warning about a test that passed only when it was run again.

use mcprove_base::json;
use mcprove_model::{
    Finding, Gate, Severity,
    finding::{Evidence, EvidenceKind},
    report::{Case, Mismatch},
};

const RULE: &str = "unsteady-test";

/// `failure` is what went wrong on the shared process.
pub fn finding(case: &Case, failure: Mismatch) -> Finding {
    let message = format!(
        "`{}` passed on a fresh process, but had failed after other tests that only read: {}",
        case.name, failure.message
    );
    let remedy = "Find the read-only tool that changes later answers, or what makes this answer vary. \
                  If that is meant, pass --isolate.";
    let note = |(label, text): (&str, Option<String>)| {
        Some(Evidence {
            kind: EvidenceKind::Note,
            text: format!("{label}: {}", text?),
        })
    };
    let sides = [("expected", failure.expected), ("actual", failure.actual)];
    let file = case.file.as_deref().unwrap_or_default();
    Finding {
        gate: Gate::Behaviour,
        severity: Severity::Warning,
        location: failure.location,
        evidence: sides.into_iter().filter_map(note).collect(),
        fingerprint: json::checksum(&format!("{RULE} {file} {}", case.name)),
        ..Finding::about_run(RULE, &message, remedy)
    }
}
