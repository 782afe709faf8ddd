//! The report for a terminal. It always has colour, which the stream strips where it is not wanted.

mod page;
mod steps;

use mcprove_base::text;
use mcprove_model::{
    Finding, Gate, Report, Severity,
    finding::EvidenceKind,
    report::{Case, Command, GateOutcome, Status, Verdict},
};

use crate::{duration, evals, load, summary, tested};
use page::BLUE;
pub use page::{BOLD, DIM, GREEN, Page, RED, View, YELLOW, paint, safe};

/// Beyond these, a rule gets one line, so that the summary stays on one screen.
const RULES_IN_FULL: usize = 3;
const RULES_SHOWN: usize = 12;
/// With more tools than this, their rows are for `--verbose`.
const TOOLS_SHOWN: usize = 15;

pub fn whole(report: &Report, view: &View) -> String {
    report
        .cases
        .iter()
        .map(|it| case(it, view))
        .chain([ending(report, view)])
        .collect()
}

pub fn case(case: &Case, view: &View) -> String {
    let mut page = Page::new(view);
    let (style, word) = match case.status {
        Status::Pass => (GREEN, "PASS"),
        Status::Fail => (RED, "FAIL"),
        Status::Skip => (YELLOW, "SKIP"),
    };
    let passes = case.trials.iter().filter(|passed| **passed).count();
    let asides = [
        (case.status != Status::Skip).then(|| text::duration(duration(case.duration_ms))),
        (!case.trials.is_empty())
            .then(|| format!("passed {passes} of {} trials", case.trials.len())),
        case.note.clone(),
    ];
    page.line(format!(
        "{}  {}  {}",
        paint(style, word),
        safe(&case.name),
        paint(
            DIM,
            safe(&asides.into_iter().flatten().collect::<Vec<_>>().join(" · "))
        )
    ));
    let most_lines = if view.verbose { usize::MAX } else { 24 };
    for failure in &case.failures {
        let place = failure
            .location
            .as_ref()
            .map_or(String::new(), |location| format!("{location}: "));
        page.line(format!(
            "  {}",
            paint(BOLD, safe(&format!("{place}{}", failure.message)))
        ));
        let parts = [
            ("    line", &failure.source),
            ("    expected", &failure.expected),
            ("    actual", &failure.actual),
        ];
        parts
            .into_iter()
            .filter_map(|(label, part)| Some((label, part.as_ref()?)))
            .for_each(|(label, part)| page.block(14, label, part, most_lines));
        failure
            .hint
            .iter()
            .for_each(|hint| page.prose(14, "    hint", hint));
    }
    case.stderr
        .iter()
        .for_each(|stderr| page.block(14, "    stderr", stderr, most_lines));
    page.text
}

/// All but the list of tests, which is shown as they finish.
pub fn ending(report: &Report, view: &View) -> String {
    let mut page = Page::new(view);
    if let Some(opening) = summary::opening(report) {
        page.line(paint(YELLOW, opening));
    }
    if report.cases.is_empty() {
        report
            .servers
            .iter()
            .for_each(|server| page.line(paint(BOLD, safe(&summary::server(server)))));
    }
    findings(&mut page, report, view);
    page.line("");
    if let Some(rows) = report
        .load
        .as_ref()
        .map(load::rows)
        .filter(|rows| !rows.is_empty())
    {
        page.table(&load::HEADS, &rows);
        page.line("");
    }
    if let Some(all) = &report.evals {
        page.table(&evals::HEADS, &evals::rows(all));
        page.line("");
    }
    tool_rows(&mut page, report, view);
    if view.verbose {
        previews(&mut page, report);
    }
    let names_shown = if view.verbose { usize::MAX } else { 3 };
    let survivors = summary::survivors(report);
    for (test, changes) in survivors
        .iter()
        .take(if view.verbose { usize::MAX } else { 20 })
    {
        page.prose(
            13,
            "unnoticed",
            &format!("{test}: {}", text::list(changes, names_shown)),
        );
    }
    if survivors.len() > 20 && !view.verbose {
        page.prose(
            13,
            "unnoticed",
            &format!("in {} more; --verbose lists them", survivors.len() - 20),
        );
    }
    for (label, line) in (report.tested.iter()).flat_map(|it| tested::lines(it, view.verbose)) {
        page.prose(13, label, &line);
    }
    summary::not_checked(report, names_shown)
        .iter()
        .for_each(|line| page.prose(13, "not checked", line));
    if report.command == Command::Check
        && report
            .gates
            .iter()
            .any(|it| it.number == Gate::Security && it.has_judged())
        && report.reach.is_some_and(|it| it.called == 0)
        && report
            .skipped
            .iter()
            .any(|it| it.flag.iter().any(|flag| flag.starts_with("--allow")))
    {
        let hint = "mark the tools that only read with readOnlyHint: true and openWorldHint: false. \
            --allow really runs the others, so give them data that you can lose";
        page.prose(13, "hint", hint);
    }
    summary::measures(report, names_shown.max(6))
        .iter()
        .for_each(|(label, line)| page.prose(13, label, line));
    let gate = |gate: &GateOutcome| {
        let has_warning = report
            .findings_of(Severity::Warning)
            .any(|it| it.gate == gate.number);
        let (style, mark) = match (gate.status, summary::shortfall(gate)) {
            (Status::Fail, _) => return format!("{} {}", paint(RED, "✗"), safe(&gate.name)),
            (_, Some(shortfall)) => {
                return format!("{} {} ({shortfall})", paint(YELLOW, "~"), safe(&gate.name));
            }
            (Status::Skip, None) => return paint(DIM, format!("- {}", safe(&gate.name))),
            (Status::Pass, None) if has_warning => (YELLOW, "!"),
            (Status::Pass, None) => (GREEN, "✓"),
        };
        format!("{} {}", paint(style, mark), safe(&gate.name))
    };
    if !report.gates.is_empty() && report.verdict != Verdict::Untested {
        page.line(format!(
            "{}{}",
            paint(DIM, "gates        "),
            report.gates.iter().map(gate).collect::<Vec<_>>().join("  ")
        ));
    }
    page.text + &verdict_line(report, view)
}

pub fn verdict_line(report: &Report, view: &View) -> String {
    let style = if report.verdict == Verdict::Passed {
        GREEN
    } else {
        RED
    };
    let mut said = summary::further_reasons(report);
    if report.verdict != Verdict::Untested || !report.cases.is_empty() {
        said.push(summary::counts(report));
    } else {
        said.extend(report.reach.map(|reach| reach.to_string()));
    }
    let mut aside = format!("· {}", text::duration(duration(report.duration_ms)));
    if report.verdict == Verdict::Passed && !report.cases.is_empty() {
        if report.cases_with(Status::Skip) == report.cases.len() {
            aside.push_str(" · nothing ran; --strict would fail this");
        } else if report
            .findings_of(Severity::Error)
            .chain(report.findings_of(Severity::Warning))
            .next()
            .is_some()
            && !report.strict
        {
            aside.push_str(" · findings fail a suite only with --strict");
        }
    }

    if !view.verbose && report.findings_of(Severity::Info).next().is_some() {
        aside.push_str(" · --verbose shows info and evidence");
    }
    format!(
        "{}  {} {}\n",
        paint(style, summary::verdict(report).to_uppercase()),
        safe(&said.join("; ")),
        paint(DIM, aside)
    )
}

pub fn findings(page: &mut Page, report: &Report, view: &View) {
    // A test that could not start has shown this already, though not a fix that fits the cause.
    let is_told = |finding: &Finding| {
        finding.is_connection_failure()
            && report.cases_with(Status::Fail) > 0
            && mcprove_rules::find(&finding.rule).is_some_and(|rule| rule.remedy == finding.remedy)
    };
    let shown = report
        .findings
        .iter()
        .filter(|finding| (view.verbose || finding.severity > Severity::Info) && !is_told(finding));
    let groups = if view.verbose {
        shown.map(|finding| vec![finding]).collect()
    } else {
        summary::by_rule(shown)
    };
    // An error in a file is short, and each must be mended.
    let errors_in_files = groups
        .iter()
        .take_while(|it| it[0].severity == Severity::Error && is_in_files(it[0]))
        .count();
    let in_full_count = match report.command {
        // Each comes with the line that accepts it.
        Command::Compare => RULES_SHOWN,
        _ => RULES_IN_FULL.max(errors_in_files.min(RULES_SHOWN)),
    };
    for (index, group) in groups.iter().enumerate() {
        let first = group[0];
        let style = match first.severity {
            Severity::Error => RED,
            Severity::Warning => YELLOW,
            Severity::Info => BLUE,
        };
        let mut subjects: Vec<&str> = group
            .iter()
            .filter_map(|finding| finding.subject.as_deref())
            .collect();
        subjects.dedup();
        let title = format!(
            "{} {}",
            paint(style, format!("{:7}", first.severity)),
            paint(BOLD, safe(&first.rule))
        );
        if view.verbose || index < in_full_count {
            let place = first
                .location
                .as_ref()
                .filter(|it| it.line > 1 && !is_in_files(first))
                .map_or(String::new(), |it| {
                    paint(DIM, format!("  {}", safe(&it.to_string())))
                });
            page.line(format!("\n{title}  {}{place}", safe(&text::list(&subjects, 4))).trim_end());
            in_full(page, group, view);
        } else if index < RULES_SHOWN {
            let others = if group.len() > 1 {
                format!(" (and {} more)", group.len() - 1)
            } else {
                String::new()
            };
            let room = view
                .width
                .saturating_sub(first.rule.len() + others.len() + 11)
                .max(30);
            page.line(format!(
                "{}{title}  {}{others}",
                if index == in_full_count { "\n" } else { "" },
                text::clip(&safe(&placed(first)), room)
            ));
        }
    }
    if groups.len() > in_full_count && !view.verbose {
        let unlisted = groups.len().saturating_sub(RULES_SHOWN);
        let more = if unlisted > 0 {
            format!("{} more; ", text::count(unlisted, "rule"))
        } else {
            String::new()
        };
        page.line(paint(
            DIM,
            format!("        {more}--verbose shows each with its fix"),
        ));
    }
}

fn is_in_files(finding: &Finding) -> bool {
    finding.gate.is_for_files()
}

/// A finding in a file is known by its place, and any other by its subject.
fn placed(finding: &Finding) -> String {
    match &finding.location {
        Some(place) if is_in_files(finding) => format!("{place}: {}", finding.message),
        _ => crate::headline(finding),
    }
}

fn in_full(page: &mut Page, group: &[&Finding], view: &View) {
    let first = group[0];
    // Each of a model's findings has a fix of its own, so only the first is shown with it.
    let is_alone =
        first.model.is_none() && group.iter().all(|finding| finding.subject == first.subject);
    let shown = if is_in_files(first) {
        5
    } else if is_alone && first.steps.is_empty() {
        3
    } else {
        1
    };
    for finding in group.iter().take(shown) {
        page.prose(
            8,
            "",
            &if is_alone && !is_in_files(first) {
                finding.message.clone()
            } else {
                placed(finding)
            },
        );
    }
    steps::write(page, &first.steps, view);
    if (is_in_files(first) || !first.steps.is_empty()) && group.len() > shown {
        page.prose(
            8,
            "",
            &format!("and {} more; --verbose lists them", group.len() - shown),
        );
    }
    if view.verbose {
        for part in first.parts.iter().skip(1) {
            page.prose(20, "        also", &placed(part));
        }
    }
    for evidence in first.further_evidence() {
        if view.verbose {
            page.block(
                20,
                &format!("        {}", evidence.kind),
                &evidence.text,
                usize::MAX,
            );
        } else if first.model.is_some() {
            page.prose(16, "        quote", &evidence.text);
        } else if evidence.kind == EvidenceKind::Stderr {
            let lines = if first.is_connection_failure() { 12 } else { 2 };
            page.block(
                16,
                "        stderr",
                &text::last_lines(&evidence.text, lines),
                lines,
            );
        }
    }
    let with_own_fix = group
        .iter()
        .take(if is_in_files(first) { shown } else { 1 });
    for (place, finding) in with_own_fix.enumerate() {
        if group[..place]
            .iter()
            .all(|earlier| earlier.remedy != finding.remedy)
        {
            page.prose(16, "        fix", &finding.remedy);
        }
    }
    first
        .reproduce
        .iter()
        .filter(|line| view.verbose || line.len() < 600)
        .for_each(|line| page.block(16, "        try", line, 1));
}

fn tool_rows(page: &mut Page, report: &Report, view: &View) {
    let is_any_called = report.reach.is_some_and(|reach| reach.called > 0);
    if !is_any_called || (report.tools.len() > TOOLS_SHOWN && !view.verbose) {
        return;
    }
    let names: Vec<String> = report
        .tools
        .iter()
        .map(|it| safe(&text::clip(&it.name, 40)))
        .collect();
    let width = names.iter().map(|it| it.chars().count()).max().unwrap_or(0);
    for (tool, name) in report.tools.iter().zip(&names) {
        let mark = match (tool.findings.is_empty(), tool.answered) {
            (false, _) => paint(YELLOW, "!"),
            (true, true) => paint(GREEN, "✓"),
            (true, false) => paint(DIM, "-"),
        };
        let room = if view.verbose {
            1_000
        } else {
            view.width.saturating_sub(width + 6).max(30)
        };
        page.line(format!(
            "{mark} {name:width$}  {}",
            text::clip(&safe(&crate::tools::row(tool)), room)
        ));
    }
    page.line("");
}

fn previews(page: &mut Page, report: &Report) {
    for tool in &report.tools {
        let preview = tool.preview.as_ref().map_or(String::new(), |preview| {
            format!(
                ", {} {}",
                if tool.answered || tool.answered_from_stand_in {
                    "answered"
                } else {
                    "refused:"
                },
                text::quote(preview)
            )
        });
        page.prose(
            13,
            "tool",
            &format!(
                "{}: about {} tokens, {}{preview}",
                tool.name,
                tool.tokens,
                text::count(tool.calls, "call")
            ),
        );
        for effect in crate::tools::effects(tool) {
            page.prose(15, "", &effect);
        }
    }
    for timing in &report.timings {
        let figures = format!(
            "min {:.1}, mean {:.1}, max {:.1} ms, variance {:.2}",
            timing.min_ms, timing.mean_ms, timing.max_ms, timing.variance
        );
        page.prose(
            13,
            "latency",
            &format!(
                "{}: {figures}, over {}",
                timing.name,
                text::count(timing.count, "request")
            ),
        );
    }
    for ignored in &report.ignored {
        page.prose(
            13,
            "ignored",
            &format!(
                "{}, {} ({})",
                ignored.finding.rule,
                crate::headline(&ignored.finding),
                ignored.reason
            ),
        );
    }
}
