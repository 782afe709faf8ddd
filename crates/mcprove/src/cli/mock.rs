use std::{num::NonZeroUsize, path::PathBuf};

use mcprove_mock::{Files, Mock, Options};
use mcprove_model::{Transport, files, text};
use mcprove_wire::server;

use super::{Outcome, connection::LimitFlags, console};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove mock contract.json
  mcprove mock contract.json --stubs stubs.yaml --port 0
  mcprove mock recording.jsonl --strict")]
pub struct Args {
    /// A contract (mcpdesc), and recordings (our transcripts, mcpmock's JSONL or mcptest logs)
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A further recording (repeatable)
    #[arg(long, value_name = "FILE")]
    replay: Vec<PathBuf>,
    /// Answers and faults for the calls that match (repeatable)
    #[arg(long, value_name = "FILE")]
    stubs: Vec<PathBuf>,
    /// A folder of answers, as `mock-data` writes it
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Serve HTTP on this loopback port, and print the URL; 0 picks a free one
    #[arg(long)]
    port: Option<u16>,
    /// [default: http with --port, else stdio]
    #[arg(long, value_name = "stdio|http|sse")]
    transport: Option<Transport>,
    /// Fixes generated data, and which calls a fault with a `rate` hits
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
    /// Give lists in pages of this many items
    #[arg(long, value_name = "N")]
    page_size: Option<NonZeroUsize>,
    /// How similar a recorded call must be to stand in for another
    #[arg(long, value_name = "PERCENT", default_value = "70", value_parser = clap::value_parser!(u8).range(1..=100))]
    similarity_threshold: u8,
    /// Refuse a call that no stub and no exact recording answers, and exit with 1 in the end
    #[arg(long)]
    strict: bool,
    /// Show how each recorded call scored
    #[arg(long, alias = "verbose")]
    debug: bool,
    /// Add each call to this file, which a trajectory test can use as its audit_log
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitFlags,
}

pub async fn run(args: Args) -> Outcome {
    let port = match (args.transport, args.port) {
        (Some(Transport::Stdio), Some(_)) => {
            return Err("--port means HTTP, so it cannot go with --transport stdio".into());
        }
        (Some(Transport::Http | Transport::Sse), None) => Some(3000),
        (_, port) => port,
    };
    let options = Options {
        seed: args.seed,
        page_size: args.page_size.map(NonZeroUsize::get),
        similarity: args.similarity_threshold,
        strict: args.strict,
        debug: args.debug,
        journal_file: args.journal,
        limits: args.limits.limits(),
        notice: Box::new(console::notice),
    };
    let mock =
        Mock::load(Files { sources: [args.files, args.replay].concat(), stubs: args.stubs, data: args.data }, options)?;
    let interrupted = console::interruption();
    tokio::spawn(mcprove_mock::keep_current(mock.clone()));
    let serve = async {
        let Some(port) = port else { return mock.serve_stdio().await };
        let serving = mock.clone();
        let (port, listening) = server::listen(port, move |request| serving.clone().respond(request)).await?;
        console::out(&format!(
            "http://127.0.0.1:{port}/{}\n",
            if args.transport == Some(Transport::Sse) { "sse" } else { "mcp" }
        ))?;
        listening.await
    };
    tokio::select! {
        biased;
        () = mock.crashed() => return Ok(1),
        served = serve => served?,
        () = interrupted => {}
    }
    let misses = mock.handler.misses();
    if misses > 0 {
        console::error(&format!("{} had no recorded answer", text::count(misses, "call")));
    }
    Ok((misses > 0).into())
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcprove mock-data contract.json --output mock-data")]
pub struct DataArgs {
    /// A contract
    file: PathBuf,
    /// The folder to write
    #[arg(long, short, value_name = "DIR", default_value = "mock-data")]
    output: PathBuf,
    /// Fixes the generated data
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
    /// Replace files that exist. Without this they are kept, and only missing ones are added
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    limits: LimitFlags,
}

pub fn write_data(args: &DataArgs) -> Outcome {
    let all = mcprove_mock::data::files(&args.file, args.seed, &args.limits.limits())?;
    let (kept, fresh): (Vec<_>, Vec<_>) =
        all.iter().partition(|(name, _)| !args.force && args.output.join(name).exists());
    fresh.iter().try_for_each(|(name, contents)| files::write_atomic(&args.output.join(name), contents))?;
    let kept = if kept.is_empty() {
        String::new()
    } else {
        format!(", and kept {} that existed (--force replaces them)", kept.len())
    };
    console::out(&format!(
        "Wrote {} to {}{kept}.\n",
        text::count(fresh.len(), "file"),
        text::escape_line(&args.output.to_string_lossy())
    ))?;
    Ok(0)
}
