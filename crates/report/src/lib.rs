//! Internal to mcprove, with no stability promise: use the `mcprove` crate.
//!
//! Writes a report in each format. Every writer escapes the server's text for its own format.

mod badge;
mod chart;
mod clients;
mod code;
mod compared;
mod evals;
pub mod github;
pub mod html;
mod judgement;
mod junit;
mod load;
pub mod markdown;
mod redaction;
mod sarif;
pub mod steps;
pub mod summary;
pub mod terminal;
mod tested;
mod tools;
pub mod written;

use std::{path::Path, time::Duration};

use mcprove_base::{json, text};
use mcprove_model::{Finding, Report, report::Mismatch};

pub use redaction::redacted;

/// A kind of report file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// What the terminal shows, without colour.
    Text,
    /// Everything, as `schemas/report.json` describes it.
    Json,
    /// JUnit XML.
    Junit,
    /// SARIF 2.1.0.
    Sarif,
    /// GitHub-flavoured Markdown.
    Markdown,
    /// One self-contained page.
    Html,
    /// An SVG badge.
    Badge,
    /// The JSON that a shields.io endpoint badge reads.
    Shields,
    /// Which of the server's lines ran, as coverage services read it.
    Lcov,
}

/// The first ending that fits counts.
const ENDINGS: [(&str, Format); 13] = [
    (".sarif", Format::Sarif),
    (".sarif.json", Format::Sarif),
    ("badge.json", Format::Shields),
    ("shields.json", Format::Shields),
    (".json", Format::Json),
    (".xml", Format::Junit),
    (".md", Format::Markdown),
    (".html", Format::Html),
    (".htm", Format::Html),
    (".svg", Format::Badge),
    (".txt", Format::Text),
    (".lcov", Format::Lcov),
    ("lcov.info", Format::Lcov),
];

impl Format {
    #[doc(hidden)]
    pub fn of_path(path: &Path) -> Result<Self, String> {
        let name = path.to_string_lossy().to_lowercase();
        let found = ENDINGS
            .iter()
            .find(|(ending, _)| name.ends_with(ending))
            .map(|(_, format)| *format);
        found.ok_or_else(|| {
            "its name must end in .json, .xml (JUnit), .sarif, .md, .html, .svg, badge.json, .lcov or .txt".into()
        })
    }

    #[doc(hidden)]
    pub fn render(self, report: &Report) -> String {
        match self {
            Self::Text => {
                anstream::adapter::strip_str(&terminal::whole(report, &terminal::View::default()))
                    .to_string()
            }
            Self::Json => json::pretty(&serde_json::json!(report)) + "\n",
            Self::Junit => junit::render(report),
            Self::Sarif => sarif::render(report),
            Self::Markdown => markdown::render(report),
            Self::Html => html::render(report),
            Self::Badge => badge::svg(report),
            Self::Shields => badge::shields(report),
            Self::Lcov => code::lcov(report),
        }
    }
}

/// A saved report may hold any number here.
pub fn duration(millis: f64) -> Duration {
    Duration::try_from_secs_f64(millis / 1e3).unwrap_or_default()
}

pub fn one_line(failure: &Mismatch) -> String {
    let mut line = failure.message.clone();
    line.extend(
        failure
            .expected
            .iter()
            .map(|expected| format!(": expected {}", text::clip(expected, 200))),
    );
    line.extend(
        failure
            .actual
            .iter()
            .map(|actual| format!(", got {}", text::clip(actual, 200))),
    );
    line
}

/// A failure in full, over several lines.
fn details(failure: &Mismatch) -> String {
    let place = failure
        .location
        .as_ref()
        .map_or(String::new(), |location| format!("{location}: "));
    let parts = [
        ("expected", &failure.expected),
        ("actual", &failure.actual),
        ("hint", &failure.hint),
    ];
    let lines = parts
        .into_iter()
        .filter_map(|(label, text)| Some(format!("\n{label}: {}", text.as_ref()?)));
    std::iter::once(format!("{place}{}", failure.message))
        .chain(lines)
        .collect()
}

/// `search: the message`.
pub fn headline(finding: &Finding) -> String {
    finding
        .subject
        .as_ref()
        .map_or(finding.message.clone(), |subject| {
            format!("{subject}: {}", finding.message)
        })
}
