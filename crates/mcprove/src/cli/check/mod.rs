//! `check`: its flags, as a request for the engine.

mod opinions;
mod subjects;

use std::{path::PathBuf, time::Duration};

use mcprove_base::text::parse_duration;
use mcprove_model::Gate;
use mcprove_runner::{
    Glob,
    config::{self, Config},
    engine::Job,
};
use mcprove_suite::Shard;
use opinions::OpinionFlags;
use subjects::{FileFlags, subjects};

use super::{
    Outcome, Usage,
    connection::{Calls, Connection, sandbox_by_default},
    console::Progress,
    reporting::{EmitTests, Finished, Reporting, SaveTranscript, percentage},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove check --demo
  mcprove check -- node server.js
  mcprove check http://localhost:3000/mcp --report report.html
  mcprove check --ai --llm-command 'claude -p' -- node server.js
  mcprove check .")]
#[command(mut_arg("sandbox", sandbox_by_default))]
#[command(mut_args(super::help::everyday(
    "demo ai client budget allow env strict report verbose"
)))]
pub struct Args {
    /// A URL, a target in mcprove.yaml, FILE#NAME in a client's configuration, or a path: a folder, an archive,
    /// a manifest, a contract or a transcript
    target: Option<String>,
    /// More folders, archives or manifests
    #[arg(value_name = "PATH")]
    more: Vec<PathBuf>,
    /// Check a small flawed server that is built in
    #[arg(long, conflicts_with_all = ["target", "command"])]
    demo: bool,
    /// By number or name: 1 protocol, 2 security, 3 behaviour, 4 judge, 5 review, 6 skills, 7 extensions,
    /// 8 packages, 9 resources, 10 prompts [default: all but 4 and 5]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = Gate::parse)]
    pub gates: Vec<Gate>,
    /// Make it an error if one of these would refuse a tool: claude, chatgpt, cursor, vscode, gemini
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    client: Vec<mcprove_model::client::Client>,
    /// `strict` stops at the first gate that fails [default: lenient]
    #[arg(long, value_name = "strict|lenient", value_parser = config::parse_mode)]
    pub mode: Option<bool>,
    /// List the server and say what would be called, but call nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Begin no new probe after this long [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    budget: Option<Duration>,
    /// Call only tools that match (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = Glob::parse)]
    tool: Vec<Glob>,
    /// Call only this share of the tools, such as 1/3
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Fail unless at least this share of the tools gives a real answer
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    min_reach: Option<f64>,
    #[command(flatten)]
    pub files: FileFlags,
    #[command(flatten)]
    pub opinions: OpinionFlags,
    #[command(flatten)]
    pub calls: Calls,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    emit: EmitTests,
    #[command(flatten)]
    transcript: SaveTranscript,
    #[command(flatten)]
    pub connection: Connection,
    /// A run that takes longer is stopped, as if by Ctrl-C.
    #[arg(skip)]
    pub time_limit: Option<Duration>,
}

pub async fn run(args: Args) -> Outcome {
    let config = args.connection.config()?;
    Ok(perform(args, config).await?.exit_code())
}

pub async fn perform(args: Args, mut config: Config) -> Result<Finished, Usage> {
    args.calls.clone().apply(&mut config);
    if !args.gates.is_empty() {
        config.settings.gates = args.gates.clone();
    }
    config.settings.stop_at_failed_gate = args.mode.unwrap_or(config.settings.stop_at_failed_gate);
    config.settings.clients.extend(&args.client);
    config.settings.budget = args.budget.unwrap_or(config.settings.budget);
    (config.settings.tools, config.settings.shard) = (args.tool.clone(), args.shard);
    // Telling what a large file is takes a while, and Ctrl-C must already end in a report.
    let progress = Progress::start(args.reporting.quiet);
    let control = progress.control();
    let mut job = subjects(&args, &config)?;
    args.opinions.add_to(&mut job, &config.settings)?;
    let mut request = args.reporting.request(Job::Check(job), config);
    request.save.transcript = args.transcript.save_transcript;
    request.save.tests = args.emit.emit_tests;
    request.time_limit = args.time_limit;
    request.policy.min_reach = args.min_reach;
    let outcome = crate::engine::run(&request, &control).await?;
    drop(progress);
    let mut finished = args.reporting.publish(outcome, false)?;
    // The old tools' formats have a row for each tool.
    finished.report.split_findings();
    Ok(finished)
}
