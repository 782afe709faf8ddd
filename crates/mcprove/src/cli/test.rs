//! `test`: its flags as a request for the engine, and each result as it comes.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use mcprove_model::{
    report::{Case, Status},
    target::is_url,
};
use mcprove_report::{Format, terminal};
use mcprove_runner::engine::Job;
use mcprove_suite::{Isolation, Plan, Shard};

use super::{
    Outcome, Usage,
    connection::{CallPolicy, Connection},
    console::{self, Progress},
    llm::ModelFlags,
    reporting::{Finished, Reporting, SaveTranscript, Stdout, percentage},
    watch,
};

pub const USUAL_FOLDERS: [&str; 2] = ["mcp-tests", "evals"];

#[derive(clap::Args, Clone)]
#[command(after_help = "Examples:
  mcprove test mcp-tests
  mcprove test mcp-tests --fixture data -- node server.js '{{fixture}}'
  mcprove test mcp-tests http://localhost:3000/mcp --report junit.xml
  mcprove test --coverage --mutate
  mcprove test evals --llm-provider anthropic --llm-model MODEL --trials 5")]
#[command(mut_args(super::help::everyday(
    "filter jobs update-snapshots coverage watch fixture env report verbose"
)))]
pub struct Args {
    /// A file or a folder [default: mcp-tests, or else evals]
    #[arg(value_name = "SUITE")]
    path: Option<String>,
    /// Replaces the server that the files name
    target: Option<String>,
    /// The same as SUITE
    #[arg(long, value_name = "PATH")]
    pub suite: Option<String>,
    /// Only tests whose name or file contains this, or matches it as a glob (repeatable)
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Only tests with any of these tags
    #[arg(long, value_name = "LIST", value_delimiter = ',', alias = "tags")]
    tag: Vec<String>,
    /// Leave out tests with any of these tags
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    skip_tag: Vec<String>,
    /// Only the Ith of N parts; `report` joins them again
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// List the tests, and run nothing
    #[arg(long)]
    pub list: bool,
    /// Run this many tests at a time, in no fixed order
    #[arg(
        long,
        short,
        value_name = "N",
        default_value = "1",
        env = "MCPROVE_JOBS"
    )]
    jobs: NonZeroUsize,
    /// Give every test its own process
    #[arg(long, conflicts_with = "reuse_server")]
    isolate: bool,
    /// Give all tests one process, even those that write
    #[arg(long)]
    pub reuse_server: bool,
    /// Run each test N times, and report pass@k and pass^k [default: the test's `trials`, or 1]
    #[arg(long, value_name = "N")]
    pub trials: Option<NonZeroUsize>,
    /// Save the answers as the snapshots to compare with
    #[arg(long)]
    pub update_snapshots: bool,
    /// Let tests with a `recording` reach the real upstream, and save its answers
    #[arg(long)]
    record_upstream: bool,
    /// Save what the model did in `agent` steps that pass, so that later runs need no model
    #[arg(long)]
    record_conversations: bool,
    /// Show which tools, parameters, resources and prompts the tests use
    #[arg(long)]
    coverage: bool,
    /// Change each answer in small ways, and list the changes that no expectation notices
    #[arg(long)]
    mutate: bool,
    /// Fail unless this share of the changes is noticed; implies --mutate
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    min_mutation_score: Option<f64>,
    /// Run again whenever the suite, the server's script or any code below this folder changes
    #[arg(long)]
    pub watch: bool,
    /// How often `watch` looks.
    #[arg(skip = watch::INTERVAL)]
    pub watch_interval: Duration,
    /// A tool's answer that has no snapshot fails.
    #[arg(skip)]
    pub require_snapshots: bool,
    /// The run passes although every test is skipped.
    #[arg(skip)]
    pub may_skip_all: bool,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    transcript: SaveTranscript,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    calls: CallPolicy,
}

impl Args {
    /// The suite, and the TARGET if one is given.
    fn positionals(&self) -> Result<(&Path, Option<&str>), Usage> {
        let mut words = self
            .suite
            .iter()
            .chain(&self.path)
            .chain(&self.target)
            .map(String::as_str)
            .peekable();
        let suite = words.next_if(|word| !is_url(word)).or(USUAL_FOLDERS
            .into_iter()
            .find(|folder| Path::new(folder).is_dir()));
        let suite = suite.ok_or(
            "no suite was given, and there is no mcp-tests folder here; `mcprove init` writes one",
        )?;
        match (words.next(), words.next()) {
            (target, None) => Ok((Path::new(suite), target)),
            _ => Err("give the suite once: as SUITE, or with --suite".into()),
        }
    }
}

pub async fn run(args: Args) -> Outcome {
    let mut watched: Vec<PathBuf> = vec![args.positionals()?.0.to_owned()];
    let once = async |watched: &mut Vec<PathBuf>| Ok(run_once(&args, watched).await?.exit_code());
    if args.watch {
        watch::repeat(watched, args.watch_interval, once).await
    } else {
        once(&mut watched).await
    }
}

/// Adds to `watched` the files that the servers' commands name.
pub async fn run_once(args: &Args, watched: &mut Vec<PathBuf>) -> Result<Finished, Usage> {
    let mut connection = args.connection.clone();
    let every_revision = connection
        .protocol
        .take_if(|protocol| protocol == "all")
        .is_some();
    let mut config = connection.config()?;
    args.calls.clone().apply(&mut config);
    let (path, target) = args.positionals()?;
    let plan = Plan {
        suite: path.to_owned(),
        list: args.list,
        filters: args.filter.clone(),
        tags: args.tag.clone(),
        skip_tags: args.skip_tag.clone(),
        shard: args.shard,
        isolation: if args.isolate {
            Isolation::Always
        } else if args.reuse_server {
            Isolation::Never
        } else {
            Isolation::Auto
        },
        jobs: args.jobs.get(),
        trials: args.trials.map_or(0, NonZeroUsize::get),
        every_revision,
        update_snapshots: args.update_snapshots,
        record_upstream: args.record_upstream,
        record_conversations: args.record_conversations,
        require_snapshots: args.require_snapshots,
        coverage: args.coverage,
        mutate: args.mutate || args.min_mutation_score.is_some(),
        ..connection.plan(target, &config)?
    };
    if args.watch
        && let Ok(suite) = plan.load(&config.settings.wire.limits)
    {
        let mut files = plan.server_files(&suite);
        files.retain(|file| !watched.contains(file));
        watched.extend(files);
    }
    let reporting = &args.reporting;
    let mut request = reporting.request(Job::Test(plan), config);
    if args.list {
        return show_list(console::run(&request, true).await?, reporting.format);
    }
    request.model = Some(args.model.spec(args.jobs.get()));
    request.policy.min_mutation_score = args.min_mutation_score;
    request.policy.may_skip_all = args.may_skip_all;
    request.save.transcript = args.transcript.save_transcript.clone();

    let progress = Progress::start(reporting.quiet);
    let (format, quiet, view) = (
        reporting.format,
        reporting.quiet,
        console::view(reporting.verbose),
    );
    let control = progress.control_showing(move |case| {
        let is_shown = format == Stdout::Text && (!quiet || case.status == Status::Fail);
        is_shown.then(|| terminal::case(case, &view))
    });
    let finished = crate::engine::run(&request, &control).await?;
    drop(progress);
    reporting.publish(finished, true)
}

fn show_list(finished: Finished, format: Stdout) -> Result<Finished, Usage> {
    let report = &finished.report;
    let line = |case: &Case| {
        let file = case.file.as_deref().unwrap_or_default();
        terminal::safe(&format!("{file}:{}  {}", case.line.unwrap_or(1), case.name)) + "\n"
    };
    console::out(&match format {
        Stdout::Json => Format::Json.render(report),
        _ => report.cases.iter().map(line).collect(),
    })?;
    if report.cases.is_empty() {
        console::error("no tests");
    }
    Ok(finished)
}
