//! `fuzz`: its flags, as a request for the engine.

use std::time::Duration;

use mcprove_base::text::parse_duration;
use mcprove_runner::{
    Glob,
    engine::{Job, request::Fuzz},
    fuzz::Budget,
};

use super::{
    Outcome, Usage,
    connection::{Calls, Connection, sandbox_by_default},
    console,
    reporting::{EmitTests, Finished, Reporting, SaveTranscript},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove fuzz -- node server.js
  mcprove fuzz --tool search --duration 2m --emit-tests mcp-tests/found -- python server.py")]
#[command(mut_arg("sandbox", sandbox_by_default))]
#[command(mut_args(super::help::everyday("runs duration tool emit-tests env report")))]
pub struct Args {
    /// A URL, a target in mcprove.yaml, or FILE#NAME in a client's configuration
    target: Option<String>,
    /// Calls of each tool [default: 300, or no limit with --duration; 10 of an open-world tool with no sandbox]
    #[arg(long, value_name = "N")]
    pub runs: Option<usize>,
    /// Stop after this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Only tools that match (repeatable). One that is not read-only still needs --allow
    #[arg(long, value_name = "GLOB", value_parser = Glob::parse)]
    pub tool: Vec<Glob>,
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
}

pub async fn run(args: Args) -> Outcome {
    Ok(perform(args, false).await?.exit_code())
}

pub async fn perform(args: Args, keep_transcript: bool) -> Result<Finished, Usage> {
    let mut config = args.connection.config()?;
    args.calls.apply(&mut config);
    let server = args.connection.server(args.target.as_deref(), &config)?;
    let seed = *config
        .settings
        .seed
        .get_or_insert_with(|| fastrand::u64(..1_000_000_000));
    if !args.reporting.quiet {
        console::note(&format!("Fuzzing with --seed {seed}\n"));
    }
    let budget = Budget {
        runs: args.runs,
        duration: args.duration,
        tools: args.tool,
        keep_transcript,
    };
    let mut request = args
        .reporting
        .request(Job::Fuzz(Fuzz { server, budget }), config);
    request.save.transcript = args.transcript.save_transcript;
    request.save.tests = args.emit.emit_tests;
    args.reporting.run(&request).await
}
