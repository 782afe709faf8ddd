//! The commands that take `--suite`.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroUsize,
    path::PathBuf,
    time::Duration,
};

use mcprove_base::{files, text};
use mcprove_model::{ItemKind, report::percent};
use mcprove_report::terminal::safe;
use mcprove_suite::Suite;
use serde_json::{Value, json};

use super::{SERVER_TIMEOUT, SUITE_TIMEOUT, Timeout, defaults, explain_failure, results, stdout};
use crate::cli::{
    Outcome, Usage,
    compat::{pretty, refuse, write_json},
    connection::Connection,
    console,
    dump::contract_of,
    test,
};

#[derive(clap::Args)]
pub struct Selection {
    /// A YAML file or a folder
    #[arg(long)]
    suite: String,
    /// A folder that each server gets a copy of, as {{fixture}}
    #[arg(long, value_name = "DIR")]
    fixture: Option<PathBuf>,
    #[command(flatten)]
    timeout: Timeout,
}

impl Selection {
    fn native(&self) -> Result<test::Args, Usage> {
        let mut native: test::Args = defaults()?;
        self.timeout.apply(SUITE_TIMEOUT, &mut native.connection);
        native.suite = Some(self.suite.clone());
        native.may_skip_all = true;
        native.connection.fixture = self.fixture.clone();
        Ok(native)
    }
}

#[derive(clap::Args)]
pub struct Setting {
    #[command(flatten)]
    selection: Selection,
    /// Replaces the server of every test
    #[arg(long)]
    server: Option<String>,
    /// Run each server in this image
    #[arg(long, value_name = "IMAGE")]
    docker: Option<String>,
}

impl Setting {
    fn native(&self) -> Result<test::Args, Usage> {
        let mut native = self.selection.native()?;
        native.connection.server = self.server.clone().or(native.connection.server);
        native.connection.docker = self.docker.clone();
        Ok(native)
    }
}

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    setting: Setting,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Add a summary to this file
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write a shields.io endpoint
    #[arg(long, value_name = "FILE")]
    badge: Option<PathBuf>,
    /// Compare with this baseline
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Save this run as a baseline
    #[arg(long, value_name = "FILE")]
    save_baseline: Option<PathBuf>,
    /// Give all tests one process
    #[arg(long)]
    reuse_server: bool,
    #[arg(long, hide = true)]
    fix: bool,
}

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    common: Common,
    /// Run each test N times
    #[arg(long, value_name = "N", default_value = "1")]
    trials: NonZeroUsize,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Ci {
    #[command(flatten)]
    common: Common,
    /// The least percentage of tests that must pass
    #[arg(long, default_value = "100", value_parser = clap::value_parser!(u8).range(..=100))]
    threshold: u8,
    /// Also fail on what is worse than in the baseline
    #[arg(long, requires = "baseline")]
    fail_on_regression: bool,
}

pub async fn run(
    Run {
        common,
        trials,
        json,
    }: Run,
) -> Outcome {
    let mut native = common.native()?;
    native.trials = Some(trials);
    if common.baseline.is_some() {
        // Judged against a baseline alone, a known failure would pass.
        native.reporting.threshold = Some(100.0);
        native.reporting.fail_on_regression = true;
    }
    common.run(native, json).await
}

pub async fn ci(
    Ci {
        common,
        threshold,
        fail_on_regression,
    }: Ci,
) -> Outcome {
    let mut native = common.native()?;
    native.may_skip_all = false;
    native.reporting.threshold = Some(threshold.into());
    native.reporting.fail_on_regression = fail_on_regression;
    common.run(native, false).await
}

impl Common {
    fn native(&self) -> Result<test::Args, Usage> {
        refuse(
            self.fix,
            "--fix",
            "mcprove does not try a failed call again with other positions",
        )?;
        let mut native = self.setting.native()?;
        native.reuse_server = self.reuse_server;
        native.reporting.baseline = self.baseline.clone();
        native.reporting.save_baseline = self.save_baseline.clone();
        native.reporting.baseline_format = Some(results::baseline);
        Ok(native)
    }

    async fn run(&self, mut args: test::Args, as_json: bool) -> Outcome {
        args.reporting.format = stdout(as_json);
        let finished = test::run_once(&args, &mut Vec::new()).await?;
        let report = &finished.report;
        if as_json {
            console::out(&pretty(&results::json(report)))?;
            explain_failure(report);
        }
        self.junit
            .iter()
            .try_for_each(|path| files::write_atomic(path, &results::junit(report)))?;
        self.badge
            .iter()
            .try_for_each(|path| write_json(path, &results::badge(report)))?;
        results::add_markdown(self.markdown.as_deref(), report, !as_json)?;
        Ok(finished.exit_code())
    }
}

#[derive(clap::Args)]
pub struct Snapshot {
    #[command(flatten)]
    setting: Setting,
    /// Save the answers as the snapshots
    #[arg(long)]
    update: bool,
}

pub async fn snapshot(args: Snapshot) -> Outcome {
    let mut native = args.setting.native()?;
    native.update_snapshots = args.update;
    native.require_snapshots = true;
    test::run(native).await
}

#[derive(clap::Args)]
pub struct Watch {
    #[command(flatten)]
    selection: Selection,
    /// Replaces the server of every test
    #[arg(long)]
    server: Option<String>,
    /// How often to look for changes
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = text::parse_duration)]
    interval: Duration,
}

pub async fn watch(args: Watch) -> Outcome {
    let mut native = args.selection.native()?;
    native.connection.server = args.server.or(native.connection.server);
    native.watch = true;
    native.watch_interval = args.interval;
    test::run(native).await
}

#[derive(clap::Args)]
pub struct Matrix {
    #[command(flatten)]
    selection: Selection,
    /// The arguments of agent-lsp, one for each run
    #[arg(
        long,
        required = true,
        value_name = "LANG:SERVER,…",
        value_delimiter = ','
    )]
    languages: Vec<String>,
}

pub async fn matrix(args: Matrix) -> Outcome {
    if let Some(bad) = args
        .languages
        .iter()
        .find(|language| !language.contains(':'))
    {
        return Err(format!("--languages takes LANG:SERVER, not {}", text::quote(bad)).into());
    }
    let mut worst = 0;
    for language in &args.languages {
        console::out(&format!("\n{}\n", safe(language)))?;
        let mut native = args.selection.native()?;
        native.connection.command = vec!["agent-lsp".into(), language.clone()];
        let finished = test::run_once(&native, &mut Vec::new()).await?;
        worst = worst.max(finished.exit_code());
        if finished.report.partial {
            break;
        }
    }
    Ok(worst)
}

#[derive(clap::Args)]
pub struct Coverage {
    /// A YAML file or a folder
    #[arg(long)]
    suite: PathBuf,
    /// A command or a URL
    #[arg(long)]
    server: String,
    /// Also write the figures as JSON
    #[arg(long, value_name = "FILE")]
    coverage_json: Option<PathBuf>,
    #[command(flatten)]
    timeout: Timeout,
}

/// Unlike `test --coverage`, this only reads the suite, and calls no tool.
pub async fn coverage(args: Coverage) -> Outcome {
    let mut connection: Connection = defaults()?;
    args.timeout.apply(SERVER_TIMEOUT, &mut connection);
    connection.server = Some(args.server);
    let config = connection.config()?;
    let mut tests: BTreeMap<String, usize> = BTreeMap::new();
    for test in Suite::load(&args.suite, None, &config.settings.wire.limits)?.tests {
        test.tools()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .for_each(|tool| *tests.entry(tool).or_default() += 1);
    }
    let contract =
        match contract_of(connection.target(None, &config)?, &config.settings, false).await? {
            Ok(contract) => contract,
            Err(code) => return Ok(code),
        };
    let tools: BTreeSet<&str> = contract.ids(ItemKind::Tool).collect();
    let (covered, uncovered): (Vec<&str>, Vec<&str>) =
        tools.iter().partition(|tool| tests.contains_key(**tool));
    let percentage = percent(covered.len(), tools.len()) as u64;
    let mut page = format!(
        "{} of {} have tests ({percentage}%)\n",
        covered.len(),
        text::count(tools.len(), "tool")
    );
    page.extend(
        tools
            .iter()
            .map(|tool| format!("{:>6}  {}\n", tests.get(*tool).unwrap_or(&0), safe(tool))),
    );
    console::out(&page)?;
    let counts: Value = covered
        .iter()
        .map(|tool| json!({"name": tool, "assertions": tests[*tool]}))
        .collect();
    let figures = json!({
        "total": tools.len(), "covered": covered.len(), "percentage": percentage,
        "covered_tools": counts, "uncovered_tools": uncovered,
    });
    args.coverage_json
        .iter()
        .try_for_each(|path| write_json(path, &figures))?;
    Ok(0)
}
