//! `diff`: asks the engine what changed, and writes that in each format.

use std::path::PathBuf;

use mcprove_base::{files, json, redact, text};
use mcprove_model::{
    Report,
    contract::diff::{Bump, Change},
};
use mcprove_report::{
    markdown,
    terminal::{GREEN, Page, RED, paint},
};
use mcprove_runner::engine::{Job, Product, Request, request::Diff};
use serde_json::{Value, json};

use super::{
    Outcome,
    connection::{self, Connection},
    console,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove diff released.json -- node server.js
  mcprove diff old.yaml new.yaml --report changes.md
  mcprove diff main-report.json branch-report.json")]
#[command(mut_args(super::help::everyday("format report env")))]
pub struct Args {
    /// The earlier contract, live server or report
    before: String,
    /// The later one, unless it is a command after `--`
    after: Option<String>,
    /// What goes to stdout
    #[arg(long, value_enum, default_value = "text")]
    format: Style,
    /// Also write a .md or .json file (repeatable)
    #[arg(long, value_name = "FILE", value_parser = report_file)]
    report: Vec<(PathBuf, Style)>,
    /// For reports, fail on new warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Style {
    Text,
    Json,
    Markdown,
}

fn report_file(path: &str) -> Result<(PathBuf, Style), String> {
    match path.rsplit_once('.') {
        Some((_, "md")) => Ok((path.into(), Style::Markdown)),
        Some((_, "json")) => Ok((path.into(), Style::Json)),
        _ => Err("its name must end in .md or .json".into()),
    }
}

/// What changed, ready for any format.
struct Comparison {
    fails: bool,
    verdict: String,
    rows: Vec<(&'static str, String)>,
    json: Value,
}

pub async fn run(args: Args) -> Outcome {
    let config = args.connection.config()?;
    let before = connection::resolve(&args.before, &config)?;
    let job = Diff {
        before: args.connection.with_flags(before, &config)?,
        after: args.connection.target(args.after.as_deref(), &config)?,
    };
    let mut request = Request::new(Job::Diff(job), config.settings);
    request.policy.strict = args.strict;
    let finished = console::run(&request, false).await?;
    let is_worse = finished.exit_code() != 0;
    let comparison = match finished.product {
        Some(Product::Changes(changes)) => of_contracts(&changes),
        Some(Product::Comparison(found)) => of_reports(found, is_worse),
        _ => return Ok(console::explain_failure(&finished.report)),
    };
    console::out(&comparison.render(args.format))?;
    args.report
        .iter()
        .try_for_each(|(path, style)| files::write_atomic(path, &comparison.render(*style)))?;
    Ok(comparison.fails.into())
}

fn of_contracts(changes: &[Change]) -> Comparison {
    let breaking = changes.iter().filter(|change| change.breaking).count();
    let bump = changes
        .iter()
        .map(|change| change.bump)
        .max()
        .unwrap_or_default();
    let verdict = match bump {
        Bump::None if changes.is_empty() => "No change".to_owned(),
        Bump::None => "The definitions are the same, but some answers are not; `mcprove compare` tells those from noise".to_owned(),
        _ => format!(
            "{}, {breaking} breaking; suggested version bump: {}",
            text::count(changes.len(), "change"),
            json::text(&json!(bump))
        ),
    };
    let row = |change: &Change| {
        (
            match change.bump {
                Bump::Major => "breaking",
                Bump::None => "answer",
                _ => "compatible",
            },
            format!("{}: {}", change.subject, change.message),
        )
    };
    let json = json!({"breaking": breaking > 0, "bump": bump, "changes": changes});
    Comparison {
        fails: breaking > 0,
        verdict,
        rows: changes.iter().map(row).collect(),
        json,
    }
}

fn of_reports(found: mcprove_model::report::Comparison, fails: bool) -> Comparison {
    let json = json::with(&json!(found), "/worse", Some(fails.into()));
    let rows = mcprove_report::summary::measures(
        &Report {
            baseline: Some(found),
            ..Report::default()
        },
        0,
    );
    Comparison {
        fails,
        verdict: if fails { "Worse" } else { "No worse" }.to_owned(),
        rows,
        json,
    }
}

impl Comparison {
    fn render(&self, style: Style) -> String {
        match style {
            Style::Json => json::pretty(&redact::value(&self.json)) + "\n",
            Style::Markdown => {
                let mut page = format!(
                    "## {} {}\n",
                    if self.fails { "❌" } else { "✅" },
                    self.verdict
                );
                let row = |(label, line): &(&str, String)| {
                    vec![(*label).to_owned(), markdown::escape(&redact::text(line))]
                };
                markdown::table(
                    &mut page,
                    &["Kind", "Change"],
                    self.rows.iter().map(row).collect(),
                );
                page
            }
            Style::Text => {
                let mut page = Page::new(&console::view(false));
                self.rows
                    .iter()
                    .for_each(|(label, line)| page.prose(12, label, line));
                page.line(paint(if self.fails { RED } else { GREEN }, &self.verdict));
                page.text
            }
        }
    }
}
