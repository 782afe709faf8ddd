//! The flags that say how a run is judged and where its report goes, and doing that.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use mcprove_base::files;
use mcprove_model::{Report, report::Verdict};
use mcprove_report::{Format, github, terminal};
use mcprove_runner::{
    config::Config,
    engine::{Job, Request},
};

use super::{Usage, console};

pub use mcprove_runner::engine::Outcome as Finished;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Stdout {
    #[default]
    Text,
    Json,
    /// The caller has a format of its own.
    #[value(skip)]
    Nothing,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Results")]
pub struct Reporting {
    /// What goes to stdout
    #[arg(long, value_enum, default_value_t, env = "MCPROVE_FORMAT")]
    pub format: Stdout,
    /// Also write a file: .json, .xml (JUnit), .sarif, .md, .html, .svg, badge.json, .lcov or .txt (repeatable)
    #[arg(long, value_name = "FILE", value_parser = report_file)]
    report: Vec<(PathBuf, Format)>,
    /// Fail on warnings too; for `test`, on any finding in the tests' traffic
    #[arg(long)]
    pub strict: bool,
    /// Pass if at least this share of the tests (for `check`, of the gates) does
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub threshold: Option<f64>,
    /// Compare with a saved baseline or JSON report
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Fail only on what is worse than in the baseline
    #[arg(long, requires = "baseline")]
    pub fail_on_regression: bool,
    /// Save this run as a baseline
    #[arg(long, value_name = "FILE")]
    pub save_baseline: Option<PathBuf>,
    /// Show info, evidence, previews of answers and latencies
    #[arg(long, short, conflicts_with = "quiet")]
    pub verbose: bool,
    /// Leave out progress and passed tests; if the run passes, show only its verdict
    #[arg(long, short)]
    pub quiet: bool,
    /// Writes the baseline in another tool's format.
    #[arg(skip)]
    pub baseline_format: Option<fn(&Report) -> String>,
}

fn report_file(path: &str) -> Result<(PathBuf, Format), String> {
    Ok((path.into(), Format::of_path(path.as_ref())?))
}

pub fn percentage(given: &str) -> Result<f64, String> {
    let number = given.trim_end_matches('%').parse().ok();
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or_else(|| "expected a number from 0 to 100".into())
}

impl Reporting {
    /// A request that is judged as these flags say.
    pub fn request(&self, job: Job, config: Config) -> Request {
        let mut request = Request::new(job, config.settings);
        request.policy.strict = self.strict || config.strict;
        request.policy.threshold = self.threshold;
        request.policy.fail_on_regression = self.fail_on_regression;
        request.baseline = self.baseline.clone();
        request.save.baseline = self.save_baseline.clone();
        request.save.baseline_format = self.baseline_format;
        request
    }

    /// Runs a request, and shows its report.
    pub async fn run(&self, request: &Request) -> Result<Finished, Usage> {
        self.publish(console::run(request, self.quiet).await?, false)
    }

    /// Everything that can be written is, before any failure to write is told.
    pub fn publish(
        &self,
        mut finished: Finished,
        cases_were_shown: bool,
    ) -> Result<Finished, Usage> {
        let report = &finished.report;
        let view = console::view(self.verbose);
        let has_measures = report.coverage.is_some() || report.mutation.is_some();
        let shown = match self.format {
            Stdout::Nothing => String::new(),
            Stdout::Json => Format::Json.render(report),
            Stdout::Text if self.quiet && report.verdict == Verdict::Passed && !has_measures => {
                terminal::verdict_line(report, &view)
            }
            Stdout::Text if self.quiet && !cases_were_shown => {
                let failed = report.cases.iter().filter(|case| !case.failures.is_empty());
                failed
                    .map(|case| terminal::case(case, &view))
                    .chain([terminal::ending(report, &view)])
                    .collect()
            }
            Stdout::Text if cases_were_shown => terminal::ending(report, &view),
            Stdout::Text => terminal::whole(report, &view),
        };
        let mut written = vec![console::out(&shown)];
        written.extend(
            self.report
                .iter()
                .map(|(path, format)| files::write_atomic(path, &format.render(report))),
        );
        if self.format != Stdout::Nothing
            && let Some(path) = github::step_summary()
            && let Err(error) = append_markdown(&path, report)
        {
            console::note(&format!("GITHUB_STEP_SUMMARY: {error}\n"));
        }
        match self.format {
            Stdout::Text if github::is_present() => {
                written.push(console::out_raw(&github::annotations(report)))
            }
            Stdout::Json if github::is_present() => console::note_raw(&github::annotations(report)),
            _ => {}
        }
        written.into_iter().collect::<Result<(), _>>()?;
        match finished.unsaved.take() {
            Some(unsaved) => Err(unsaved),
            None => Ok(finished),
        }
    }
}

pub fn append_markdown(path: &Path, report: &Report) -> Result<(), String> {
    let file = fs::OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| writeln!(file, "{}", Format::Markdown.render(report)))
        .map_err(|error| format!("cannot add to {}: {error}", path.display()))
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Results")]
pub struct SaveTranscript {
    /// Keep every frame in a JSONL file, which `check FILE` can judge again
    #[arg(long, value_name = "FILE")]
    pub save_transcript: Option<PathBuf>,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Results")]
pub struct EmitTests {
    /// Write each finding that a call can show as a test that fails until it is fixed
    #[arg(long, value_name = "DIR")]
    pub emit_tests: Option<PathBuf>,
}
