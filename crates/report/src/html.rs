//! One self-contained page. The template escapes markup; control characters are spelt out before it.

use std::collections::BTreeMap;

use askama::Template;
use mcprove_base::{json, text};
use mcprove_model::{
    Gate, Report, Severity,
    report::{Status, Timing, Verdict},
};

use crate::{
    chart::{self, Chart},
    duration, load, summary,
};

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'r> {
    report: &'r Report,
    bars: Vec<Bar<'r>>,
    /// What the chart's full width stands for.
    scale: String,
    load_rows: Vec<Vec<String>>,
    charts: Vec<Chart>,
}

/// The parts of the page that the dashboard shows too. Each takes a report that is [`visible`].
#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    opening: Option<&'static str>,
    facts: Vec<(&'static str, String)>,
    tiles: Vec<Tile>,
}

#[derive(Template)]
#[template(path = "findings.html")]
struct Findings<'r> {
    report: &'r Report,
}

#[derive(Template)]
#[template(path = "tools.html")]
struct Tools<'r> {
    report: &'r Report,
}

pub const STYLE: &str = include_str!("../templates/report.css");

pub fn overview(report: &Report) -> String {
    Overview {
        opening: summary::opening(report),
        facts: facts(report),
        tiles: tiles(report),
    }
    .render()
    .unwrap_or_default()
}

pub fn findings(report: &Report) -> String {
    Findings { report }.render().unwrap_or_default()
}

pub fn tools(report: &Report) -> String {
    Tools { report }.render().unwrap_or_default()
}

/// The standing of one gate, or of the tests on one transport.
struct Tile {
    title: String,
    detail: String,
    class: &'static str,
}

/// Positions are percentages of the chart's width.
struct Bar<'r> {
    timing: &'r Timing,
    min: f64,
    mean: f64,
    max: f64,
}

impl Page<'_> {
    fn class(&self, status: &Status) -> &'static str {
        class(*status)
    }

    fn verdict_class(&self) -> &'static str {
        let is_pending = self.report.review.iter().any(|it| it.status.is_open());
        match self.report.verdict {
            Verdict::Passed => "pass",
            Verdict::Untested if is_pending => "info",
            _ => "fail",
        }
    }

    fn time(&self, millis: &f64) -> String {
        text::duration(duration(*millis))
    }
}

fn class(status: Status) -> &'static str {
    match status {
        Status::Pass => "pass",
        Status::Fail => "fail",
        Status::Skip => "skip",
    }
}

/// Escaped, with what stands between backticks as code.
pub fn with_code(said: &str) -> String {
    let Ok(escaped) = askama::filters::escape(said, askama::filters::Html);
    let escaped = escaped.to_string();
    if !escaped.matches('`').count().is_multiple_of(2) {
        return escaped;
    }
    let parts = escaped.split('`').enumerate();
    parts
        .map(|(at, part)| {
            if at % 2 == 1 {
                format!("<code>{part}</code>")
            } else {
                part.to_owned()
            }
        })
        .collect()
}

pub fn link(rule: &str) -> Option<String> {
    mcprove_rules::find(rule).map(mcprove_rules::Rule::link)
}

/// A copy with control and invisible characters spelt out.
pub fn visible(report: &Report) -> Report {
    serde_json::from_value(json::map_strings(
        &serde_json::json!(report),
        &text::escape_block,
    ))
    .unwrap_or_default()
}

fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let mut facts: Vec<(&str, String)> = summary::further_reasons(report)
        .into_iter()
        .map(|reason| ("because", reason))
        .collect();
    facts.extend(report.target.clone().map(|target| ("target", target)));
    facts.extend(
        report
            .servers
            .iter()
            .map(|server| ("server", summary::server(server))),
    );
    facts.extend(summary::measures(report, 30));
    facts.extend(
        summary::not_checked(report, 30)
            .into_iter()
            .map(|line| ("not checked", line)),
    );
    facts.extend(
        summary::survivors(report)
            .into_iter()
            .map(|(test, changes)| ("unnoticed", format!("{test}: {}", changes.join(", ")))),
    );
    facts
}

pub fn render(report: &Report) -> String {
    let report = &visible(report);
    // Latencies span several powers of ten, so the scale is logarithmic, from 0.1 ms.
    let longest = report
        .timings
        .iter()
        .map(|timing| timing.max_ms)
        .fold(1.0, f64::max);
    let at = |millis: f64| (millis.max(0.1) * 10.0).ln() / (longest * 10.0).ln() * 100.0;
    let bars = report.timings.iter().map(|timing| Bar {
        timing,
        min: at(timing.min_ms),
        mean: at(timing.mean_ms),
        max: at(timing.max_ms),
    });
    let page = Page {
        report,
        bars: bars.collect(),
        scale: text::duration(duration(longest)),
        load_rows: report.load.iter().flat_map(load::rows).collect(),
        charts: report.load.iter().flat_map(chart::of_load).collect(),
    };
    page.render().unwrap_or_default()
}

fn tiles(report: &Report) -> Vec<Tile> {
    let gates = report.gates.iter().map(|gate| {
        let with = |severity| {
            report
                .findings_of(severity)
                .filter(|finding| finding.gate == gate.number)
                .count()
        };
        let counts = format!(
            "{}, {}",
            text::count(with(Severity::Error), "error"),
            text::count(with(Severity::Warning), "warning")
        );
        Tile {
            title: format!("Gate {} · {}", gate.number, gate.name),
            detail: match &report.review {
                Some(review) if gate.number == Gate::Review => review.status.as_str().to_owned(),
                _ if let Some(shortfall) = summary::shortfall(gate) => {
                    format!("{counts}; {shortfall}")
                }
                _ if gate.status == Status::Skip => "not run".to_owned(),
                _ => counts,
            },
            class: if gate.status == Status::Pass
                && (with(Severity::Warning) > 0 || summary::shortfall(gate).is_some())
            {
                "warning"
            } else {
                class(gate.status)
            },
        }
    });
    let mut by_transport: BTreeMap<_, Vec<Status>> = BTreeMap::new();
    report
        .cases
        .iter()
        .filter(|case| case.status != Status::Skip)
        .for_each(|case| {
            by_transport
                .entry(case.transport)
                .or_default()
                .push(case.status)
        });
    let transports = by_transport.into_iter().map(|(transport, statuses)| {
        let passed = statuses
            .iter()
            .filter(|status| **status == Status::Pass)
            .count();
        Tile {
            title: transport.map_or("No connection".to_owned(), |transport| {
                format!("Transport · {transport}")
            }),
            detail: format!("{passed} of {} passed", text::count(statuses.len(), "test")),
            class: if passed == statuses.len() {
                "pass"
            } else {
                "fail"
            },
        }
    });
    gates.chain(transports).collect()
}
