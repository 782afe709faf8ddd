//! Markdown, for a job's summary or a pull request.

use std::fmt::Write;

use mcprove_base::text;
use mcprove_model::{
    Report, Severity,
    report::{Status, Verdict},
    tested::{Property, Tested},
};

use crate::{compared, details, evals, load, summary, tested};

/// GitHub refuses a summary over 1 MiB, and nobody reads further than this.
const MOST_ROWS: usize = 100;

/// Text that cannot turn into markup, a link or a mention, even in a table. A name between backticks stays code.
pub fn escape(said: &str) -> String {
    let parts: Vec<&str> = said.split('`').collect();
    let is_name = |part: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        !part.is_empty() && part.chars().all(is_plain)
    };
    // Two backticks in a row would open another kind of span.
    let has_only_names = parts.len() % 2 == 1
        && parts.iter().skip(1).step_by(2).all(|it| is_name(it))
        && !said.contains("``");
    if !has_only_names {
        return escape_all(said);
    }
    let written = parts.iter().enumerate().map(|(at, part)| match at % 2 {
        0 => escape_all(part),
        _ => format!("`{part}`"),
    });
    written.collect()
}

fn escape_all(said: &str) -> String {
    let mut escaped = String::new();
    for c in text::escape_line(said).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' => escaped.push_str("@<!-- -->"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '!' | '$' => {
                escaped.extend(['\\', c])
            }
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}

pub fn render(report: &Report) -> String {
    let mark = if report.verdict == Verdict::Passed {
        "✅"
    } else {
        "❌"
    };
    let mut page = format!(
        "## {mark} mcprove {}: {}\n\n",
        report.command,
        summary::verdict(report).to_lowercase()
    );
    if let Some(opening) = summary::opening(report) {
        let _ = writeln!(page, "> {opening}\n");
    }
    let said = std::iter::once(summary::counts(report)).chain(summary::further_reasons(report));
    let _ = writeln!(
        page,
        "**{}**\n",
        escape(&said.collect::<Vec<_>>().join("; "))
    );
    let servers = report
        .servers
        .iter()
        .map(|server| ("server", summary::server(server)));
    let not_checked = summary::not_checked(report, 6)
        .into_iter()
        .map(|line| ("not checked", line));
    let unnoticed = summary::survivors(report)
        .into_iter()
        .map(|(test, changes)| ("unnoticed", format!("{test}: {}", text::list(&changes, 4))));
    let gates = report.gates.iter().filter_map(|gate| {
        Some((
            "gate",
            format!("{}: {}", gate.name, summary::shortfall(gate)?),
        ))
    });
    for (label, line) in servers
        .chain(gates)
        .chain(summary::measures(report, 10))
        .chain(not_checked)
        .chain(unnoticed)
        .take(MOST_ROWS)
    {
        let _ = writeln!(page, "- {label}: {}", escape(&line));
    }
    let figures = report
        .load
        .iter()
        .flat_map(load::rows)
        .map(|row| row.iter().map(|cell| escape(cell)).collect());
    table(&mut page, &load::HEADS, figures.collect());
    let scores = report.evals.iter().flat_map(evals::rows);
    let scores = scores.map(|row| row.iter().map(|cell| escape(cell)).collect());
    table(&mut page, &evals::HEADS, scores.collect());
    let failed = report
        .cases
        .iter()
        .filter(|case| case.status == Status::Fail);
    let row = |case: &mcprove_model::report::Case| {
        let lines = case.failures.iter().flat_map(|failure| {
            details(failure)
                .lines()
                .take(12)
                .map(escape)
                .collect::<Vec<_>>()
        });
        vec![escape(&case.name), lines.collect::<Vec<_>>().join("<br>")]
    };
    table(
        &mut page,
        &["Failed test", "Why"],
        failed.map(row).collect(),
    );
    let row = |it: &mcprove_model::Finding| {
        vec![
            it.severity.to_string(),
            escape(&it.rule),
            escape(
                &it.subject
                    .iter()
                    .cloned()
                    // With no subject, it is only the top of the server's script.
                    .chain(
                        it.location
                            .iter()
                            .filter(|_| it.subject.is_some() || report.servers.is_empty())
                            .map(ToString::to_string),
                    )
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
            escape(&it.message),
            escape(&it.remedy),
        ]
    };
    table(
        &mut page,
        &["Severity", "Rule", "Subject", "Problem", "Fix"],
        report
            .findings
            .iter()
            .filter(|it| it.severity > Severity::Info && !compared::is_difference(it))
            .map(row)
            .collect(),
    );
    compared::add_markdown(&mut page, report);
    if let Some(tested) = &report.tested {
        add_tested(&mut page, tested);
    }
    if report.reach.is_some() {
        page.push_str("\n<details><summary>Tools</summary>\n");
        let rows = report
            .tools
            .iter()
            .map(|tool| vec![escape(&tool.name), escape(&crate::tools::row(tool))]);
        table(
            &mut page,
            &["Tool", "Calls, findings and effects"],
            rows.collect(),
        );
        page.push_str("\n</details>\n");
    }
    let others: Vec<_> = report
        .cases
        .iter()
        .filter(|case| case.status != Status::Fail)
        .collect();
    if !others.is_empty() {
        let _ = writeln!(
            page,
            "\n<details><summary>Passed and skipped tests</summary>"
        );
        let row = |case: &&mcprove_model::report::Case| {
            vec![
                escape(&case.name),
                if case.status == Status::Pass {
                    "passed"
                } else {
                    "skipped"
                }
                .to_owned(),
            ]
        };
        table(
            &mut page,
            &["Test", "Result"],
            others.iter().map(row).collect(),
        );
        page.push_str("\n</details>\n");
    }
    page
}

fn add_tested(page: &mut String, all: &Tested) {
    page.push_str("\n<details><summary>What was tested</summary>\n");
    for kind in all.kinds.iter().take(MOST_ROWS) {
        let _ = writeln!(page, "\n**{}**", escape(&tested::title(kind)));
        let row = |it: &Property| {
            let grounds = tested::grounds(it);
            let cells = [it.fault.property(), tested::word(&it.outcome), &grounds];
            cells.map(escape).to_vec()
        };
        let rows = kind.properties.iter().map(row).collect();
        table(page, &["Property", "Outcome", "Why"], rows);
        let changes = kind.changes.iter().map(|it| vec![escape(it)]);
        table(page, &["Changes of state that worked"], changes.collect());
    }
    if all.kinds.len() > MOST_ROWS {
        page.push_str("\nMore kinds are in the JSON report.\n");
    }
    let rows = (all.unfollowed.iter()).map(|it| vec![escape(&it.operation), escape(&it.reason)]);
    table(page, &["Not followed", "Why"], rows.collect());
    page.push_str("\n</details>\n");
}

pub fn table(page: &mut String, heads: &[&str], rows: Vec<Vec<String>>) {
    if rows.is_empty() {
        return;
    }
    let _ = writeln!(
        page,
        "\n| {} |\n|{}",
        heads.join(" | "),
        "---|".repeat(heads.len())
    );
    page.extend(
        rows.iter()
            .take(MOST_ROWS)
            .map(|row| format!("| {} |\n", row.join(" | "))),
    );
    if rows.len() > MOST_ROWS {
        let _ = writeln!(
            page,
            "\n{} more are in the JSON report.",
            rows.len() - MOST_ROWS
        );
    }
}
