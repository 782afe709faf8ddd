//! What `compare` has to say beyond its findings, and its differences as Markdown.

use std::fmt::Write;

use mcprove_base::text;
use mcprove_model::{Finding, Report, Severity};

use crate::{headline, markdown, steps};

const MOST_IN_FULL: usize = 20;
/// Of the calls that lead to one difference, the last.
const MOST_CALLS: usize = 8;

/// Whether it has calls with what each version answered.
pub fn is_difference(finding: &Finding) -> bool {
    finding.steps.iter().any(|it| it.before.is_some())
}

/// Labelled lines.
pub fn measures(report: &Report, names_shown: usize) -> Vec<(&'static str, String)> {
    let Some(compared) = &report.compared else {
        return Vec::new();
    };
    let compatible = Vec::from_iter(report.findings_of(Severity::Info).map(headline));
    let mut lines = Vec::from_iter(
        compatible
            .iter()
            .take(names_shown)
            .map(|it| ("compatible", text::clip(it, 200))),
    );
    if compatible.len() > names_shown {
        lines.push((
            "compatible",
            format!("and {} more", compatible.len() - names_shown),
        ));
    }
    lines.push((
        "compared",
        format!(
            "{} with {}",
            text::count(compared.calls, "call"),
            text::clip(&compared.base, 200)
        ),
    ));
    if !compared.noise.is_empty() {
        let names = text::list(&compared.noise, names_shown);
        lines.push(("noise", format!("the base differs from itself in {names}")));
    }
    lines
}

pub fn add_markdown(page: &mut String, report: &Report) {
    let grave = report
        .findings
        .iter()
        .filter(|it| it.severity > Severity::Info && is_difference(it));
    for (place, finding) in grave.enumerate() {
        let subject = markdown::escape(finding.subject.as_deref().unwrap_or_default());
        let location = finding
            .location
            .iter()
            .map(|it| format!(" ({})", markdown::escape(&it.to_string())));
        let _ = writeln!(
            page,
            "\n### {subject}{}\n\n{}\n",
            location.collect::<String>(),
            markdown::escape(&finding.message)
        );
        if place < MOST_IN_FULL {
            page.push_str(&fenced("diff", &calls_as_diff(finding)));
        }
        match finding.remedy.find(": {") {
            Some(at) => {
                let (advice, line) = (&finding.remedy[..at], &finding.remedy[at + 2..]);
                let _ = writeln!(page, "\n{}:\n", markdown::escape(advice));
                page.push_str(&fenced("yaml", &[format!("- {line}")]));
            }
            None => {
                let _ = writeln!(page, "\n{}", markdown::escape(&finding.remedy));
            }
        }
    }
}

fn calls_as_diff(finding: &Finding) -> Vec<String> {
    let (all, mut lines) = (steps::numbered(&finding.steps), Vec::new());
    for it in &all[all.len().saturating_sub(MOST_CALLS)..] {
        lines.push(format!("  {}. {}", it.number, text::clip(&it.sent(), 300)));
        match (&it.step.before, it.answer()) {
            (Some(before), Some(after)) => {
                lines.extend([format!("- {before}"), format!("+ {after}")]);
            }
            // It has the ids that later calls take.
            (None, Some(answer)) => lines.push(format!("     → {}", text::clip(&answer, 120))),
            _ => {}
        }
    }
    lines
}

/// No line can close the block, since each is one line and none starts with a backtick.
fn fenced(language: &str, lines: &[String]) -> String {
    let safe = lines
        .iter()
        .map(|it| text::escape_line(it).replace("```", "'''"));
    format!("```{language}\n{}\n```\n", Vec::from_iter(safe).join("\n"))
}
