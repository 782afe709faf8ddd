use mcprove_model::{Endpoint, doc::Source, target::Target};
use mcprove_rules::Gate;
use mcprove_runner::{check, config};

use super::{
    Outcome,
    connection::{Calls, Connection},
    console::Progress,
    reporting::{EmitTests, Reporting, SaveTranscript},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove check --demo
  mcprove check -- node server.js
  mcprove check http://localhost:3000/mcp --report report.html
  mcprove check --allow 'search_*' --gates security -- python server.py")]
pub struct Args {
    /// A URL, a target in mcprove.yaml, FILE#NAME in a client's configuration, a contract or a transcript
    target: Option<String>,
    /// Check a small flawed server that is built in
    #[arg(long, conflicts_with_all = ["target", "command"])]
    demo: bool,
    /// By number or name: 1 protocol, 2 security, 3 behaviour, 9 resources, 10 prompts [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = Gate::parse)]
    gates: Vec<Gate>,
    /// `strict` stops at the first gate that fails [default: lenient]
    #[arg(long, value_name = "strict|lenient", value_parser = config::parse_mode)]
    mode: Option<bool>,
    /// List the server and say what would be called, but call nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    calls: Calls,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    emit: EmitTests,
    #[command(flatten)]
    transcript: SaveTranscript,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Outcome {
    let mut config = args.connection.config()?;
    args.calls.apply(&mut config);
    if !args.gates.is_empty() {
        config.settings.gates = args.gates;
    }
    config.settings.stop_at_failed_gate = args.mode.unwrap_or(config.settings.stop_at_failed_gate);
    let target = if args.demo {
        Target::Server(Endpoint::command(&[own_command()?, "demo-server".to_owned()])?)
    } else {
        args.connection.target(args.target.as_deref(), &config)?
    };
    let settings = &config.settings;
    let reporter = args.reporting.prepare(config.strict, &settings.wire.limits)?;
    let endpoint = match target {
        Target::Path(path) => {
            return reporter.finish(check::file(&Source::read(&path, &settings.wire.limits)?, settings)?);
        }
        Target::Server(endpoint) => endpoint,
    };
    let progress = Progress::start(args.reporting.quiet);
    let (report, transcript) = check::server(&endpoint, settings, args.dry_run, &progress.control()).await;
    drop(progress);
    let saved = args.transcript.write(&transcript).and(args.emit.write(&report, &endpoint));
    let code = reporter.finish(report)?;
    Ok(saved.map(|()| code)?)
}

/// This program as it was called, which makes for a short line to repeat a finding with.
fn own_command() -> std::io::Result<String> {
    let own = std::env::current_exe()?;
    let called =
        std::env::args_os().next().map(std::path::PathBuf::from).filter(|called| called.file_stem() == own.file_stem());
    Ok(called.unwrap_or(own).to_string_lossy().into_owned())
}
