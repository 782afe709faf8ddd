//! JUnit XML: a suite for each file of tests, and one for the findings of each gate.

use std::collections::BTreeMap;

use mcprove_base::text::{escape_block, escape_line};
use mcprove_model::{
    Finding, Gate, Reason, Report, Severity,
    finding::NOTHING_TESTED,
    report::{Command, Status, Verdict},
};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::{details, duration, headline, one_line, summary};

pub fn render(report: &Report) -> String {
    let mut suites: BTreeMap<String, Vec<TestCase>> = BTreeMap::new();
    let mut add = |suite: &str, name: &str, status, millis| {
        let mut case = TestCase::new(escape_line(name), status);
        case.set_classname(escape_line(suite))
            .set_time(duration(millis));
        suites.entry(escape_line(suite)).or_default().push(case);
    };
    for case in &report.cases {
        let (mut status, message) = match case.status {
            Status::Pass => (TestCaseStatus::success(), None),
            Status::Skip => (TestCaseStatus::skipped(), case.note.clone()),
            Status::Fail => (
                TestCaseStatus::non_success(NonSuccessKind::Failure),
                case.failures.first().map(one_line),
            ),
        };
        // The Jenkins schema gives `skipped` no attributes.
        match message.as_deref().map(escape_line) {
            Some(reason) if case.status == Status::Skip => status.set_description(reason),
            Some(message) => status.set_message(message),
            None => &mut status,
        };
        if case.status == Status::Fail {
            let stderr = case
                .stderr
                .iter()
                .map(|stderr| format!("stderr:\n{stderr}"));
            status.set_description(escape_block(
                &case
                    .failures
                    .iter()
                    .map(details)
                    .chain(stderr)
                    .collect::<Vec<_>>()
                    .join("\n\n"),
            ));
        }
        add(
            case.file.as_deref().unwrap_or("mcprove"),
            &case.name,
            status,
            case.duration_ms,
        );
    }
    if let Some(load) = &report.load {
        let mut status = TestCaseStatus::success();
        if report.verdict != Verdict::Passed {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_message(escape_line(&Reason::joined(&report.reasons)))
                .set_description(crate::load::headline(load));
        }
        add("bench", "load", status, report.duration_ms);
    }
    // A finding is a failed case only where it fails the run.
    let counts =
        report.command != Command::Test || report.strict || report.verdict == Verdict::Untested;
    let least = if report.strict {
        Severity::Warning
    } else {
        Severity::Error
    };
    // A run that has no verdict, as while it waits for its review, has not passed.
    let fails = |finding: &&Finding| {
        finding.severity >= least || finding.gate == Gate::Review || finding.rule == NOTHING_TESTED
    };
    for finding in report.findings.iter().filter(|it| counts && fails(it)) {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status
            .set_type(escape_line(&finding.rule))
            .set_message(escape_line(&headline(finding)));
        let steps = crate::steps::lines(&finding.steps);
        let steps: String = steps.iter().map(|line| format!("\n{line}")).collect();
        let evidence = finding
            .further_evidence()
            .map(|it| format!("\n{}: {}", it.kind, it.text))
            .collect::<String>();
        status.set_description(escape_block(&format!(
            "{}\nfix: {}{steps}{evidence}",
            finding.message, finding.remedy
        )));
        let name = format!(
            "{} {} ({})",
            finding.rule,
            finding.subject.as_deref().unwrap_or("server"),
            finding.fingerprint
        );
        add(&format!("gate {}", finding.gate), &name, status, 0.0);
    }
    for gate in report
        .gates
        .iter()
        .filter(|gate| gate.status != Status::Fail)
    {
        let mut status = TestCaseStatus::success();
        if gate.status == Status::Skip {
            status = TestCaseStatus::skipped();
            status.set_description(summary::shortfall(gate).unwrap_or("not checked"));
        }
        add(&format!("gate {}", gate.number), &gate.name, status, 0.0);
    }
    let mut xml = quick_junit::Report::new("mcprove");
    xml.set_time(duration(report.duration_ms));
    for (name, cases) in suites {
        let mut suite = TestSuite::new(name);
        if let Some(reach) = report.reach {
            suite.add_property(("reach", reach.to_string().as_str()));
        }
        suite.add_test_cases(cases);
        xml.add_test_suite(suite);
    }
    // Nor does it allow a count of skips on the root.
    xml.to_string()
        .unwrap_or_default()
        .replacen(&format!(" skipped=\"{}\"", xml.skipped), "", 1)
}
