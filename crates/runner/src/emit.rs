//! Turns findings into tests that fail now and pass once the server is fixed.

use std::sync::LazyLock;

use mcprove_base::{json, text};
use mcprove_model::{Finding, Report, ServerSpec, Severity};
use mcprove_suite::sequence::{Sequence, of_trial};
use regex::Regex;
use serde_json::{Value, json};

use crate::assess;

/// File names and their contents: one for each error or warning that a call can show.
pub fn tests(report: &Report, server: &ServerSpec) -> Vec<(String, String)> {
    let shown = report.findings.iter().filter(|finding| {
        finding.severity > Severity::Info && (!finding.calls.is_empty() || finding.test.is_some())
    });
    let file = |finding: &Finding| {
        let subject = finding.subject.as_deref().unwrap_or("server");
        let name = format!(
            "{}-{}-{}.yaml",
            text::file_stem(subject),
            finding.rule,
            &finding.fingerprint[..6]
        );
        let test = json!({
            "name": format!("{subject} is free of {} ({})", finding.rule, &finding.fingerprint[..6]),
            "server": assess::for_repeating(finding, server).written(),
            "steps": steps(finding),
        });
        (
            name,
            format!(
                "# {}\n# Fix: {}\n{}",
                text::escape_line(&finding.message),
                finding.remedy,
                mcprove_doc::to_yaml(&test)
            ),
        )
    };
    shown.map(file).collect()
}

fn steps(finding: &Finding) -> Value {
    if let Some(steps) = &finding.test {
        return steps.clone();
    }
    if finding.is_contradiction() {
        return of_trial::written(&finding.trial);
    }
    let mut steps = Sequence::written(&finding.calls, &finding.rule);
    if !finding.trial.is_empty() {
        steps = of_trial::written(&finding.trial);
        if let Some(last) = steps.as_array_mut().and_then(|steps| steps.last_mut()) {
            last["expect"]["passes_rules"] = json!([finding.rule]);
        }
    }
    // The listener of the run that found it is long gone; a test starts its own.
    static LISTENER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(":[0-9]+(/mcprove-visit-)").expect("a valid pattern"));
    let with_own_listener = |sent: &str| {
        LISTENER
            .replace_all(sent, ":{{listener_port}}$1")
            .into_owned()
    };
    json::map_strings(&steps, &with_own_listener)
}
