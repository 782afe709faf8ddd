//! mcpmock 1.2.0.

mod jsonl;

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use mcprove_base::{Limits, files, text};
use mcprove_doc::Source;
use mcprove_host::Host;
use mcprove_model::{Contract, Transport, recording, traffic::Traffic};
use mcprove_wire::proxy::Tap;

use super::{native, refuse};
use crate::cli::{
    Outcome, agents, completion, connection::Connection, console, mock, mock_data, record,
};

const USUAL_PORT: u16 = 3000;

/// mcpmock's command line, run by mcprove
#[derive(Parser)]
#[command(name = "mcpmock", version = concat!("1.2.0 (mcprove ", env!("CARGO_PKG_VERSION"), ")"), args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a contract (mcprove mock)
    Run(Run),
    /// Record traffic to an HTTP server as JSONL (mcprove record)
    Record(Record),
    /// Convert an mcptest log into JSONL (mcprove import)
    Import(Import),
    /// Write a data file for each tool (mcprove mock-data)
    Build(Build),
    /// Print a completion script
    Completion {
        /// [default: that of $SHELL]
        shell: Option<Shell>,
    },
    /// Print a reference for AI assistants (mcprove agents)
    Agents(Agents),
}

pub async fn run(cli: Cli) -> Outcome {
    match cli.command {
        Command::Run(args) => serve(args).await,
        Command::Record(args) => record(args).await,
        Command::Import(args) => import(&args),
        Command::Build(args) => build(args).await,
        Command::Completion { shell } => completion::print(
            shell
                .or(Shell::from_env())
                .ok_or("name the shell: bash, zsh or fish")?,
            Cli::command(),
        ),
        Command::Agents(args) => {
            let native = |name: &str| match name {
                "run" => "mock".to_owned(),
                "build" => "mock-data".to_owned(),
                same => same.to_owned(),
            };
            agents::run(&agents::Args {
                command: args.command.as_deref().map(native),
                workflows: args.workflows,
                all: args.all,
                ..Default::default()
            })
        }
    }
}

#[derive(clap::Args)]
struct Run {
    /// An mcpdesc file
    file: PathBuf,
    /// A folder of answers
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A recording
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    /// [default: streamable-http with --port, else stdio]
    #[arg(long, value_parser = ["stdio", "streamable-http"])]
    transport: Option<String>,
    /// The loopback port [default: 3000]
    #[arg(long)]
    port: Option<u16>,
    /// How similar a recorded call must be to stand in for another [default: 70]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=100))]
    similarity_threshold: Option<u8>,
    /// Give lists in pages of this many items
    #[arg(long, value_name = "N")]
    page_size: Option<NonZeroUsize>,
    /// Show how each recorded call scored
    #[arg(long)]
    verbose: bool,
    /// The same
    #[arg(long)]
    debug: bool,
    #[arg(long, hide = true, num_args = 0..=1)]
    example_similarity: Option<Option<String>>,
}

async fn serve(args: Run) -> Outcome {
    let why = "a contract's examples answer only the calls that they match; --similarity-threshold is for --replay";
    refuse(
        args.example_similarity.is_some(),
        "--example-similarity",
        why,
    )?;
    let is_stdio = args.transport.as_deref() == Some("stdio");
    let mut native: mock::Args = native::defaults()?;
    native.files = vec![args.file];
    if args.transport.is_some() {
        native.transport = Some(if is_stdio {
            Transport::Stdio
        } else {
            Transport::Http
        });
    }
    native.port = args.port.filter(|&port| !is_stdio || port != USUAL_PORT);
    native.data = args.data;
    native.replay.extend(args.replay);
    if let Some(threshold) = args.similarity_threshold {
        native.similarity_threshold = threshold;
    }
    native.page_size = args.page_size;
    native.debug = args.debug || args.verbose;
    native.on_every_path = true;
    mock::run(native).await
}

#[derive(clap::Args)]
struct Record {
    /// The server's contract, which is only checked to be readable
    #[arg(long, value_name = "FILE")]
    mcpdesc: PathBuf,
    /// The server
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// The JSONL file to add to
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The loopback port to listen on
    #[arg(long, default_value_t = USUAL_PORT)]
    port: u16,
    /// The path to listen on [default: the server's]
    #[arg(long)]
    path: Option<String>,
    /// A header that must reach the server and the client. Every header does
    #[arg(long, value_name = "NAME")]
    session_header: Option<String>,
    /// Name each exchange on stderr
    #[arg(long)]
    verbose: bool,
}

async fn record(args: Record) -> Outcome {
    mcprove_model::Endpoint::url(&args.upstream)?;
    let mut connection: Connection = native::defaults()?;
    connection.server = Some(args.upstream);
    let config = connection.config()?;
    let host = Host::new(&connection.server(None, &config)?)?;
    let (endpoint, options) = (host.endpoint(), &config.settings.wire);
    Contract::load(&Source::read(&args.mcpdesc, &options.limits)?)?;
    let writer = jsonl::Writer::open(&args.output, args.verbose)?;
    let path = args
        .path
        .map(|path| format!("/{}", path.trim_start_matches('/')));
    let tap = Tap::new(endpoint, move |event| writer.note(event));
    record::relay_until_stopped(&host, args.port, path.as_deref(), options, tap).await
}

#[derive(clap::Args)]
struct Import {
    /// An mcptest log
    #[arg(long, value_name = "FILE")]
    execution_log: PathBuf,
    /// The JSONL file to write
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// Name each call on stderr
    #[arg(long)]
    verbose: bool,
}

fn import(args: &Import) -> Outcome {
    let traffic = Traffic::of(&record::read_log(&args.execution_log, &Limits::default())?);
    let mut pairs = Vec::new();
    for (id, call) in (1..).zip(recording::answers(&traffic)) {
        let request = mcprove_model::rpc::request(id, call.method(), call.params().clone());
        pairs.extend(
            call.reply
                .iter()
                .map(|reply| jsonl::pair(&request, &super::now(), reply)),
        );
        if args.verbose {
            console::notice(&jsonl::describe(&request));
        }
    }
    files::write_atomic(&args.output, &pairs.concat())?;
    console::note(&format!("Imported {}.\n", text::count(pairs.len(), "call")));
    Ok(0)
}

#[derive(clap::Args)]
struct Build {
    /// A contract
    #[arg(long, value_name = "FILE")]
    mcpdesc: PathBuf,
    /// The folder to write
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
    /// Use the generator, as is always done
    #[arg(long)]
    no_ai: bool,
    /// Name each file on stderr
    #[arg(long)]
    verbose: bool,
}

async fn build(args: Build) -> Outcome {
    if !args.no_ai {
        console::note(
            "No model is asked. For that, use: mcprove mock-data FILE --ai --llm-command 'copilot -p {prompt}'\n",
        );
    }
    let mut flags: mock_data::Flags = native::defaults()?;
    flags.output = args.output;
    flags.force = true;
    flags.verbose = args.verbose;
    mock_data::write(&args.mcpdesc, flags).await
}

#[derive(clap::Args)]
struct Agents {
    /// Only this command
    #[arg(long, value_name = "NAME", conflicts_with = "all")]
    command: Option<String>,
    /// Sequences of commands for common jobs
    #[arg(long, conflicts_with = "all")]
    workflows: bool,
    /// Everything
    #[arg(long)]
    all: bool,
}
