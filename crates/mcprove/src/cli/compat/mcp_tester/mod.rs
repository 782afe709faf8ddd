//! mcp-tester 2.1.1.

mod report;
mod suites;

use std::time::{Duration, SystemTime};

use clap::{CommandFactory, Parser, ValueEnum};
use mcprove_base::{Limits, files, text};
use mcprove_model::{Endpoint, Gate};
use mcprove_suite::Suite as YamlSuite;
pub use report::tests_as_json;
pub use suites::{Suite, keep_only_rules_of, tests_of};

use super::{native, write_json};
use crate::cli::{Outcome, Usage, agents, check, connection::Connection, console, test};

/// mcp-tester's command line, run by mcprove
#[derive(Parser)]
#[command(name = "mcp-tester", version = concat!("2.1.1 (mcprove ", env!("CARGO_PKG_VERSION"), ")"), args_override_self = true)]
#[command(
    after_help = "A flag that is not listed here, or that follows `--`, goes to a stdio server."
)]
pub struct Cli {
    #[arg(required_unless_present = "claude")]
    transport: Option<Transport>,
    /// A URL, or for stdio a command and its arguments
    #[arg(required_unless_present = "claude")]
    target: Vec<String>,
    /// Show info and evidence
    #[arg(long)]
    verbose: bool,
    /// For starting the server, and for each request
    #[arg(long, value_name = "MS", default_value = "30000")]
    timeout: u32,
    /// Further tries at connecting
    #[arg(long, value_name = "N", default_value = "0")]
    retry: u32,
    /// Also judge how fast it answers
    #[arg(long)]
    performance: bool,
    /// Also judge all of the protocol
    #[arg(long)]
    compliance: bool,
    /// Also judge how it treats bad calls
    #[arg(long)]
    error_handling: bool,
    /// An HTTP header (repeatable)
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// A bearer token
    #[arg(long, value_name = "TOKEN")]
    auth: Option<String>,
    /// Also run these YAML tests, as `mcprove test` does
    #[arg(long, value_name = "PATH")]
    test_file: Option<String>,
    /// Print a reference for AI assistants
    #[arg(long)]
    claude: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Transport {
    Auto,
    Stdio,
    Sse,
    #[value(name = "streamableHttp")]
    StreamableHttp,
}

/// Its flags may stand anywhere among those of a stdio server. This moves the server's words behind `--`.
pub fn own_flags_first(words: Vec<String>) -> Vec<String> {
    let mut cli = Cli::command();
    cli.build();
    let (mut given, mut own, mut rest) = (words.into_iter(), Vec::new(), Vec::new());
    while let Some(word) = given.next() {
        let name = word
            .strip_prefix("--")
            .and_then(|flag| flag.split('=').next());
        let is_in_command = rest.len() > 1 && rest[0] == "stdio";
        match cli
            .get_arguments()
            .find(|argument| name.is_some() && argument.get_long() == name)
        {
            _ if word == "--" => rest.extend(given.by_ref()),
            // These two mean nothing on stdio, so there they are the server's.
            Some(_) if is_in_command && matches!(name, Some("header" | "auth")) => rest.push(word),
            Some(flag) if flag.get_action().takes_values() && !word.contains('=') => {
                own.extend(std::iter::once(word).chain(given.next()))
            }
            None if is_in_command || !word.starts_with('-') => rest.push(word),
            _ => own.push(word),
        }
    }
    [own, vec!["--".to_owned()], rest].concat()
}

pub async fn run(cli: Cli) -> Outcome {
    if cli.claude {
        return agents::run(&agents::Args::default());
    }
    let (connection, began) = (cli.connection()?, SystemTime::now());
    // Read first, so that a slip in the file costs no waiting.
    cli.test_file
        .iter()
        .try_for_each(|path| YamlSuite::load(path.as_ref(), None, &Limits::default()).map(drop))?;
    let chosen = [
        (Suite::Discovery, true),
        (Suite::Stability, true),
        (Suite::Compliance, cli.compliance),
        (Suite::Performance, cli.performance),
        (Suite::ErrorHandling, cli.error_handling),
    ];
    let tests = tests_of(
        &chosen
            .into_iter()
            .filter_map(|(suite, is_on)| is_on.then_some(suite))
            .collect::<Vec<_>>(),
    );
    let mut native: check::Args = defaults()?;
    native.connection = connection.clone();
    native.gates = vec![Gate::Protocol, Gate::Behaviour];
    native.reporting.verbose = cli.verbose;
    let mut config = native.connection.config()?;
    keep_only_rules_of(&tests, &mut config.settings);
    let checked = check::perform(native, config).await?;
    let mut tested = None;
    if cli.test_file.is_some() && !checked.report.partial && !checked.report.servers.is_empty() {
        let mut native: test::Args = defaults()?;
        native.connection = connection;
        native.suite = cli.test_file;
        native.reporting.verbose = cli.verbose;
        tested = Some(test::run_once(&native, &mut Vec::new()).await?);
    }
    let code = tested.iter().fold(checked.exit_code(), |code, tested| {
        code.max(tested.exit_code())
    });
    let stamp = SystemTime::now()
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis();
    let path = std::path::Path::new("test-results").join(format!("mcp-test-report-{stamp}.json"));
    write_json(
        &path,
        &report::as_json(
            &checked,
            &tests,
            tested.as_ref().map(|it| &it.report),
            began,
        ),
    )?;
    console::note(&format!("Wrote {}\n", files::portable(&path)));
    Ok(code)
}

/// mcp-tester has defaults of its own for what these variables set.
fn defaults<A: clap::Args>() -> Result<A, Usage> {
    native::defaults_without(&[native::TIMEOUT, native::START_TIMEOUT, "MCPROVE_RETRY"])
}

impl Cli {
    fn connection(&self) -> Result<Connection, Usage> {
        let mut connection: Connection = defaults()?;
        connection.timeout = Some(Duration::from_millis(self.timeout.into()));
        connection.start_timeout = connection.timeout;
        connection.retry = Some(self.retry);
        let transport = match self.transport {
            Some(Transport::Stdio) if self.auth.is_some() || !self.header.is_empty() => {
                return Err("--header and --auth are for a URL, not for stdio".into());
            }
            Some(Transport::Stdio) => {
                connection.command = self.target.clone();
                return Ok(connection);
            }
            Some(Transport::Sse) => "sse",
            Some(Transport::StreamableHttp) => "http",
            _ => "auto",
        };
        if let Some(extra) = self.target.get(1) {
            return Err(format!("expected one URL, but {} follows it", text::quote(extra)).into());
        }
        let url = self.target.concat();
        Endpoint::url(&url)?;
        connection.server = Some(url);
        connection.transport = Some(transport.to_owned());
        connection.header = self.header.clone();
        connection.auth = self.auth.clone().or(connection.auth);
        Ok(connection)
    }
}
