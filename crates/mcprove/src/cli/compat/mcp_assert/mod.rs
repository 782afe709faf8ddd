//! mcp-assert 0.12.3.

mod audit;
mod fuzz;
mod intercept;
mod lint;
mod results;
mod scaffold;
mod suites;

use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand, error::ErrorKind};
use mcprove_base::text::parse_duration;
use mcprove_model::{Finding, Reason, Report, report::millis, traffic::Exchange};

use super::{Stop, native};
use crate::cli::{Outcome, Usage, connection::Connection, console, reporting::Stdout};

/// mcp-assert's command line, run by mcprove
#[derive(Parser)]
#[command(name = "mcp-assert", version = VERSION, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

const VERSION: &str = concat!("0.12.3 (mcprove ", env!("CARGO_PKG_VERSION"), ")");

#[derive(Subcommand)]
enum Command {
    /// Run a suite (mcprove test)
    Run(suites::Run),
    /// Run a suite with a threshold (mcprove test)
    Ci(suites::Ci),
    /// Compare answers with snapshots, or save them (mcprove test)
    Snapshot(suites::Snapshot),
    /// Run a suite whenever it changes (mcprove test --watch)
    Watch(suites::Watch),
    /// Run a suite on agent-lsp, once for each language (mcprove test)
    Matrix(suites::Matrix),
    /// List the tools that a suite has no test for
    Coverage(suites::Coverage),
    /// Write a suite for a server (mcprove init)
    Generate(scaffold::Generate),
    /// Write a template, or a suite and its snapshots (mcprove init)
    Init(scaffold::Init),
    /// Call each read-only tool (mcprove check --gates behaviour)
    Audit(audit::Args),
    /// Call tools with generated input (mcprove fuzz)
    Fuzz(fuzz::Args),
    /// Judge the definitions (mcprove check --dry-run)
    Lint(lint::Args),
    /// Pass stdio through to a server, and check the calls against a trajectory
    Intercept(intercept::Args),
    /// Print the version
    Version,
}

pub fn parse(words: Vec<String>) -> Result<Cli, Stop> {
    let bad_flag = if words.first().is_some_and(|command| command == "intercept") {
        1
    } else {
        2
    };
    super::parse(in_our_spelling(words)).map_err(|stop| match stop {
        Stop::Flags(error, _)
            if matches!(
                error.kind(),
                ErrorKind::UnknownArgument
                    | ErrorKind::ValueValidation
                    | ErrorKind::InvalidValue
                    | ErrorKind::TooManyValues
            ) =>
        {
            Stop::Flags(error, bad_flag)
        }
        other => other,
    })
}

/// Go also reads `-flag`, `--flag=false` and a value that starts with a dash, and takes an empty value for none.
fn in_our_spelling(words: Vec<String>) -> Vec<String> {
    let cli = Cli::command();
    let Some(command) = words.first().and_then(|name| cli.find_subcommand(name)) else {
        return words;
    };
    let (mut given, mut spelled) = (words.into_iter(), Vec::new());
    while let Some(word) = given.next() {
        let flag = word
            .strip_prefix("--")
            .or(word.strip_prefix('-'))
            .unwrap_or_default();
        let (name, attached) = flag
            .split_once('=')
            .map_or((flag, None), |(name, value)| (name, Some(value)));
        let known = command
            .get_arguments()
            .find(|argument| argument.get_long() == Some(name));
        match (
            known.map(|argument| argument.get_action().takes_values()),
            attached,
        ) {
            (Some(true), _) => match attached.map(str::to_owned).or_else(|| given.next()) {
                Some(value) if value.is_empty() => {}
                Some(value) => spelled.push(format!("--{name}={value}")),
                None => spelled.push(format!("--{name}")),
            },
            (Some(false), None | Some("1" | "t" | "T" | "true" | "True" | "TRUE")) => {
                spelled.push(format!("--{name}"))
            }
            (Some(false), Some("0" | "f" | "F" | "false" | "False" | "FALSE")) => {}
            // As one flag, and not a run of letters, so that an error names it.
            _ if flag.len() > 1 => spelled.push(format!("--{flag}")),
            _ => spelled.push(word),
        }
    }
    spelled
}

pub async fn run(cli: Cli) -> Outcome {
    let Some(command) = cli.command else {
        return Ok(console::out(&Cli::command().render_help().to_string()).map(|()| 0)?);
    };
    match command {
        Command::Run(args) => suites::run(args).await,
        Command::Ci(args) => suites::ci(args).await,
        Command::Snapshot(args) => suites::snapshot(args).await,
        Command::Watch(args) => suites::watch(args).await,
        Command::Matrix(args) => suites::matrix(args).await,
        Command::Coverage(args) => suites::coverage(args).await,
        Command::Generate(args) => scaffold::generate(args).await,
        Command::Init(args) => scaffold::init(args).await,
        Command::Audit(args) => audit::run(args).await,
        Command::Fuzz(args) => fuzz::run(args).await,
        Command::Lint(args) => lint::run(args).await,
        Command::Intercept(args) => intercept::run(args).await,
        Command::Version => Ok(console::out(&format!("mcp-assert {VERSION}\n")).map(|()| 0)?),
    }
}

/// The timeouts of the commands that run a suite, and of the others.
const SUITE_TIMEOUT: Duration = Duration::from_secs(30);
const SERVER_TIMEOUT: Duration = Duration::from_secs(15);

/// A native command's arguments, for a [`Timeout`] to be applied to.
fn defaults<A: clap::Args>() -> Result<A, Usage> {
    native::defaults_without(&[native::TIMEOUT, native::START_TIMEOUT])
}

/// With `--json`, stdout holds mcp-assert's JSON and nothing else.
fn stdout(as_json: bool) -> Stdout {
    if as_json {
        Stdout::Nothing
    } else {
        Stdout::Text
    }
}

#[derive(clap::Args)]
struct Timeout {
    /// For starting the server, and for each request
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

impl Timeout {
    fn apply(&self, usual: Duration, connection: &mut Connection) {
        connection.timeout = self.timeout.or(Some(usual));
        connection.start_timeout = connection.timeout;
    }
}

#[derive(clap::Args)]
struct Server {
    /// A command or a URL
    #[arg(long)]
    server: String,
    /// stdio, http or sse [default: by the form of --server]
    #[arg(long, value_parser = ["stdio", "http", "sse"], ignore_case = true)]
    transport: Option<String>,
    /// HTTP headers
    #[arg(long, value_name = "K=V,K=V", value_delimiter = ',')]
    headers: Vec<String>,
    #[command(flatten)]
    timeout: Timeout,
}

impl Server {
    fn apply(&self, connection: &mut Connection) {
        self.timeout.apply(SERVER_TIMEOUT, connection);
        connection.server = Some(self.server.clone());
        if let Some(transport) = &self.transport {
            connection.transport = Some(transport.to_lowercase());
        }
        connection.header = self
            .headers
            .iter()
            .map(|header| header.trim().to_owned())
            .filter(|header| !header.is_empty())
            .collect();
    }
}

fn transport_of(report: &Report) -> Option<mcprove_model::Transport> {
    report.servers.first()?.transport
}

fn errors_about<'r>(tool: &'r str, report: &'r Report) -> impl Iterator<Item = &'r Finding> {
    report
        .findings_of(mcprove_model::Severity::Error)
        .flat_map(Finding::each)
        .filter(move |finding| finding.subject.as_deref() == Some(tool))
}

fn is_call_of(tool: &str, exchange: &Exchange) -> bool {
    exchange.method() == "tools/call" && exchange.subject() == Some(tool)
}

fn whole_millis<'e>(exchanges: impl IntoIterator<Item = &'e Exchange>) -> u64 {
    millis(exchanges.into_iter().filter_map(Exchange::duration).sum()) as u64
}

/// With `--json` the report is not shown, so why it failed would go unsaid.
fn explain_failure(report: &Report) {
    if !report.reasons.is_empty() {
        let unreachable = report
            .findings
            .iter()
            .filter(|finding| finding.is_connection_failure());
        let regressions = report
            .baseline
            .iter()
            .flat_map(|comparison| &comparison.regressions);
        let details = unreachable
            .map(|finding| &finding.message)
            .chain(regressions);
        console::error(
            &details.fold(Reason::joined(&report.reasons), |said, detail| {
                format!("{said}\n  {detail}")
            }),
        );
    }
}
