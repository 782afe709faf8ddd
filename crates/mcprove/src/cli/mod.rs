//! The command line. It is in the library only so that it can share the report writers: it is no API.

mod agents;
mod assistant;
mod bench;
mod bridge;
mod call;
mod check;
mod compare;
mod compat;
mod completion;
mod connection;
mod console;
mod dashboard;
mod diff;
mod dump;
mod fuzz;
mod help;
mod init;
mod limits;
mod list;
mod llm;
mod login;
mod map;
mod mock;
mod mock_data;
mod record;
mod report;
mod reporting;
mod rules;
mod serve;
mod shell;
mod sign_in;
mod signals;
mod test;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mcprove_base::Limits;
use mcprove_runner::engine::Usage;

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

const EXIT_CODES: &str = "Start with:  mcprove check --demo\n\nExit codes: 0 passed, 1 failed, 2 bad usage or input, 3 nothing was tested.";

// Only the flags of the command that is run get built, which a piped request to the mock would notice.
#[derive(Subcommand)]
#[command(defer = true)]
#[expect(clippy::large_enum_variant, reason = "there is one for a whole run")]
enum Command {
    /// Audit a server, a skill, an extension or a package, with no set-up
    Check(check::Args),
    /// Run YAML tests
    Test(test::Args),
    /// Write a suite from what the server really answers
    Init(init::Args),
    /// Make the same calls on two versions of a server, and show how their behaviour differs
    Compare(compare::Args),
    /// Call one tool, and print its result
    Call(call::Args),
    /// Show the tools, resources and prompts that a server offers
    List(list::Args),
    /// Show the kinds of record that a server keeps, and what each tool does to them
    Map(map::Args),
    /// Call a server by hand on one connection, and save what was done as a test
    Shell(shell::Args),
    /// Call tools with many generated inputs, and shrink what fails
    Fuzz(fuzz::Args),
    /// Put a server under load, and measure throughput, latency and memory
    Bench(bench::Args),
    /// Write a server's contract: its tools, resources and prompts, as mcpdesc
    Dump(dump::Args),
    /// Compare two contracts or two reports, and fail on a breaking change or a regression
    Diff(diff::Args),
    /// Serve a contract, a recording or both as a mock server
    Mock(mock::Args),
    /// Write a mock's answers as files to edit, for `mock --data`
    MockData(mock_data::Args),
    /// Stand between a client and a server, and record their traffic
    Record(record::Args),
    /// Convert another tool's recording into a transcript, or any recording into stubs
    Import(record::ImportArgs),
    /// Merge saved JSON reports, judge them as one, and write them in other formats
    Report(report::Args),
    /// Serve the pages on which people approve or reject what gate 5 submits
    Dashboard(dashboard::Args),
    /// Be an MCP server, so that an assistant can run checks and tests
    Serve(serve::Args),
    /// Sign in to a server with OAuth
    Login(login::Args),
    /// List the rules, or explain one
    Rules(rules::Args),
    /// Print a compact reference for AI assistants
    Agents(agents::Args),
    /// Print a script that completes mcprove's commands in a shell
    Completion(completion::Args),
    /// Take a command line of mcp-assert, mcpmock, mcpqa or mcp-tester
    As(compat::Args),
    /// What the TypeScript and Python libraries talk to
    #[command(hide = true)]
    Bridge(bridge::Args),
    /// The server behind `check --demo`
    #[command(hide = true)]
    DemoServer,
}

/// The exit code.
type Outcome = Result<u8, Usage>;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let command = match compat::Args::of_this_process().map(Command::As) {
        Some(old) => old,
        None => match Cli::try_parse() {
            Ok(cli) => cli.command,
            Err(error) => return console::explain_flags(&error, 2).into(),
        },
    };
    mcprove_base::credentials::in_environment();
    let will_judge_at_length = match &command {
        Command::Check(_) => true,
        Command::Test(test) => !test.list,
        _ => false,
    };
    // The browser that `login` opens must outlive it.
    let adoption = (!matches!(command, Command::Login(_))).then(mcprove_host::Adoption::begin);
    let work = move || -> Outcome {
        // Handing small requests between threads costs more than answering them, and takes a core from the other side.
        let mut builder = match &command {
            Command::Bench(_) | Command::Mock(_) | Command::Bridge(_) => {
                tokio::runtime::Builder::new_current_thread()
            }
            Command::As(old) if old.is_mock() => tokio::runtime::Builder::new_current_thread(),
            _ => tokio::runtime::Builder::new_multi_thread(),
        };
        let runtime = builder
            .enable_all()
            .thread_stack_size(Limits::STACK_BYTES)
            .build()?;
        let outcome = runtime.block_on(run(command));
        // This drops every task, and with them any process that is still running.
        runtime.shutdown_timeout(std::time::Duration::from_millis(50));
        outcome
    };
    let started = std::thread::Builder::new()
        .stack_size(Limits::STACK_BYTES)
        .spawn(work);
    let started = started
        .map_err(|error| format!("cannot start a thread: {error}; is `ulimit -v` or `-d` set?"));
    if will_judge_at_length {
        // This thread has nothing else to do.
        mcprove_rules::warm_up();
    }
    let finished = started.map(std::thread::JoinHandle::join);
    // First, as podman's helpers are among our descendants.
    mcprove_host::remove_containers();
    drop(adoption);
    mcprove_host::remove_fixture_copies();
    let outcome = finished
        .map_err(Usage::from)
        .and_then(|joined| joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    ExitCode::from(outcome.unwrap_or_else(|Usage(message)| {
        console::error(&message);
        2
    }))
}

async fn run(command: Command) -> Outcome {
    signals::survive_file_size_limit();
    match command {
        Command::Check(args) => check::run(args).await,
        Command::Test(args) => test::run(args).await,
        Command::Init(args) => init::run(args).await,
        Command::Compare(args) => compare::run(args).await,
        Command::Call(args) => call::run(args).await,
        Command::List(args) => list::run(args).await,
        Command::Map(args) => map::run(args).await,
        Command::Shell(args) => shell::run(args).await,
        Command::Fuzz(args) => fuzz::run(args).await,
        Command::Bench(args) => bench::run(args).await,
        Command::Dump(args) => dump::run(args).await,
        Command::Diff(args) => diff::run(args).await,
        Command::Mock(args) => mock::run(args).await,
        Command::MockData(args) => mock_data::run(args).await,
        Command::Record(args) => record::run(args).await,
        Command::Import(args) => record::import(&args),
        Command::Report(args) => report::run(args).await,
        Command::Dashboard(args) => dashboard::run(args).await,
        Command::Serve(args) => serve::run(args).await,
        Command::Login(args) => login::run(args).await,
        Command::Agents(args) => agents::run(&args),
        Command::Rules(args) => rules::run(&args),
        Command::Completion(args) => completion::run(&args),
        Command::As(args) => Ok(compat::run(args).await),
        Command::Bridge(args) => bridge::run(args).await,
        Command::DemoServer => Ok(mcprove_mock::demo::serve().map(|()| 0)?),
    }
}
