//! The command line. It is in the library only so that it can share the report writers: it is no API.

mod call;
mod check;
mod connection;
mod console;
mod diff;
mod dump;
mod fuzz;
mod init;
mod mock;
mod record;
mod report;
mod reporting;
mod rules;
mod test;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mcprove_model::redact;

/// Test, audit and mock Model Context Protocol servers.
///
/// TARGET is a URL, `-- command args…` at the end of the line, a target named in mcprove.yaml,
/// or FILE#NAME for a server in a client's configuration.
#[derive(Parser)]
#[command(name = "mcprove", version, max_term_width = 110, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str =
    "Start with:  mcprove check --demo\n\nExit codes: 0 passed, 1 failed, 2 bad usage or input, 3 nothing was tested.";

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Test(test::Args),
    Init(init::Args),
    Call(call::Args),
    Fuzz(fuzz::Args),
    Dump(dump::Args),
    Diff(diff::Args),
    Mock(mock::Args),
    MockData(mock::DataArgs),
    Record(record::Args),
    Import(record::ImportArgs),
    Report(report::Args),
    Rules(rules::Args),
    /// The server behind `check --demo`
    #[command(hide = true)]
    DemoServer,
}

/// Our own failure, as opposed to the server's: exit 2.
struct Usage(String);

impl<E: std::fmt::Display> From<E> for Usage {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

/// The exit code.
type Outcome = Result<u8, Usage>;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    redact::protect_environment();
    // JSON is walked recursively, and a debug build's frames are large.
    const STACK: usize = 64 << 20;
    let work = move || -> Outcome {
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK).build()?;
        let outcome = runtime.block_on(run(cli.command));
        // This drops every task, and with them any process that is still running.
        runtime.shutdown_timeout(std::time::Duration::from_millis(50));
        outcome
    };
    let finished = std::thread::Builder::new().stack_size(STACK).spawn(work).map(std::thread::JoinHandle::join);
    let outcome = finished
        .map_err(Usage::from)
        .and_then(|joined| joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    ExitCode::from(outcome.unwrap_or_else(|Usage(message)| {
        console::error(&message);
        2
    }))
}

async fn run(command: Command) -> Outcome {
    match command {
        Command::Check(args) => check::run(args).await,
        Command::Test(args) => test::run(args).await,
        Command::Init(args) => init::run(args).await,
        Command::Call(args) => call::run(args).await,
        Command::Fuzz(args) => fuzz::run(args).await,
        Command::Dump(args) => dump::run(args).await,
        Command::Diff(args) => diff::run(args).await,
        Command::Mock(args) => mock::run(args).await,
        Command::MockData(args) => mock::write_data(&args),
        Command::Record(args) => record::run(args).await,
        Command::Import(args) => record::import(&args),
        Command::Report(args) => report::run(&args),
        Command::Rules(args) => rules::run(&args),
        Command::DemoServer => Ok(mcprove_mock::demo::serve().map(|()| 0)?),
    }
}
