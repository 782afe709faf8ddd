use std::path::PathBuf;

use mcprove_model::{
    Endpoint, Report,
    artifact::Profile,
    doc::Source,
    report::{Skipped, Status},
    target::Target,
};
use mcprove_rules::{FILE_GATES, Gate, SERVER_GATES};
use mcprove_runner::{
    artifacts, check,
    config::{self, Config},
    merge,
};

use super::{
    Outcome, Usage,
    connection::{self, Calls, Connection},
    console::Progress,
    reporting::{EmitTests, Reporting, SaveTranscript},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove check --demo
  mcprove check -- node server.js
  mcprove check http://localhost:3000/mcp --report report.html
  mcprove check --allow 'search_*' --gates security -- python server.py
  mcprove check .
  mcprove check notes.mcpb
  mcprove check --package-path . --audit -- node dist/index.js")]
pub struct Args {
    /// A URL, a target in mcprove.yaml, FILE#NAME in a client's configuration, or a path: a folder, an archive,
    /// a manifest, a contract or a transcript
    target: Option<String>,
    /// Check a small flawed server that is built in
    #[arg(long, conflicts_with_all = ["target", "command"])]
    demo: bool,
    /// By number or name: 1 protocol, 2 security, 3 behaviour, 6 skills, 7 extensions, 8 packages,
    /// 9 resources, 10 prompts [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = Gate::parse)]
    gates: Vec<Gate>,
    /// `strict` stops at the first gate that fails [default: lenient]
    #[arg(long, value_name = "strict|lenient", value_parser = config::parse_mode)]
    mode: Option<bool>,
    /// List the server and say what would be called, but call nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    files: FileFlags,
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

#[derive(clap::Args)]
#[command(next_help_heading = "Skills, extensions and packages")]
struct FileFlags {
    /// A skill, or a folder of skills (repeatable)
    #[arg(long, value_name = "PATH")]
    skill_path: Vec<PathBuf>,
    /// An MCP bundle, a Claude Code plugin or a client's list of servers (repeatable)
    #[arg(long, value_name = "PATH")]
    extension_path: Vec<PathBuf>,
    /// An npm, Python or Cargo package, or a server.json (repeatable)
    #[arg(long, value_name = "PATH")]
    package_path: Vec<PathBuf>,
    /// Whose rules skills follow [default: claude-code inside .claude or a plugin, else agent-skills]
    #[arg(long, value_name = "agent-skills|claude-code")]
    profile: Option<Profile>,
    /// Look up known vulnerabilities with npm audit, pip-audit or cargo audit, which use the network
    #[arg(long)]
    audit: bool,
}

pub async fn run(args: Args) -> Outcome {
    let mut config = args.connection.config()?;
    args.calls.clone().apply(&mut config);
    if !args.gates.is_empty() {
        config.settings.gates = args.gates.clone();
    }
    config.settings.stop_at_failed_gate = args.mode.unwrap_or(config.settings.stop_at_failed_gate);
    let ((target, files), settings) = (subjects(&args, &config)?, &config.settings);
    let reporter = args.reporting.prepare(config.strict, &settings.wire.limits)?;
    let progress = Progress::start(args.reporting.quiet);
    let control = progress.control();
    // First, so that a path that cannot be read costs no waiting.
    let of_files =
        if files.paths.is_empty() { None } else { Some(artifacts::check(&files, settings, &control).await?) };
    let mut saved = Ok(());
    let of_target = match target {
        None => None,
        Some(Target::Path(path)) => Some(check::file(&Source::read(&path, &settings.wire.limits)?, settings)?),
        Some(Target::Server(endpoint)) => {
            let (report, transcript) = check::server(&endpoint, settings, args.dry_run, &control).await;
            progress.0.finish_and_clear();
            saved = args.transcript.write(&transcript).and(args.emit.write(&report, &endpoint));
            Some(report)
        }
    };
    drop(progress);
    let named = of_target.iter().chain(&of_files).find_map(|report| report.target.clone());
    let mut report = Report { target: named, ..merge::merge(of_target.into_iter().chain(of_files).collect()) };
    if settings.stop_at_failed_gate {
        stop_at_failed_gate(&mut report);
    }
    let code = reporter.finish(report)?;
    Ok(saved.map(|()| code)?)
}

/// The server, contract or transcript, and the files.
fn subjects(args: &Args, config: &Config) -> Result<(Option<Target>, artifacts::Request), Usage> {
    let flags = &args.files;
    let by_gate = [&flags.skill_path, &flags.extension_path, &flags.package_path].into_iter().zip(FILE_GATES);
    let mut paths: Vec<_> =
        by_gate.flat_map(|(paths, gate)| paths.iter().map(move |it| (it.clone(), Some(gate)))).collect();
    let mut positional = args.target.as_deref();
    if let Some(Target::Path(path)) = positional.map(|word| connection::resolve(word, config)).transpose()?
        && artifacts::is_meant(&path, &config.settings.wire.limits)
    {
        paths.insert(0, (path, None));
        positional = None;
    }
    let target = if args.demo {
        Some(Target::Server(Endpoint::command(&[own_command()?, "demo-server".to_owned()])?))
    } else if paths.is_empty() {
        Some(args.connection.target(positional, config)?)
    } else {
        // The default target of mcprove.yaml is not started: a check of files runs nothing unless it is told to.
        args.connection.named_target(positional, config)?.map(|it| args.connection.with_flags(it)).transpose()?
    };
    let is_for_files = |gate: &&Gate| FILE_GATES.contains(&gate.number);
    if let Some(gate) =
        args.gates.iter().find(|gate| if is_for_files(gate) { paths.is_empty() } else { target.is_none() })
    {
        let needed = if is_for_files(&gate) { "a PATH" } else { "a server" };
        return Err(format!("gate {} ({}) needs {needed}", gate.number, gate.name).into());
    }
    if paths.is_empty() && (flags.audit || flags.profile.is_some()) {
        return Err("--audit and --profile are about files, so they need a PATH".into());
    }
    let is_wanted = |gates: &[u8]| gates.iter().any(|&gate| config.settings.has_gate(gate));
    let target = target.filter(|_| is_wanted(&SERVER_GATES));
    if target.is_none() && paths.is_empty() {
        return Err("`gates` in mcprove.yaml names no gate for a server; choose with --gates".into());
    }
    Ok((target, artifacts::Request { paths, profile: flags.profile, audit: flags.audit }))
}

/// The gates for files cost nothing to run, so they are run, and then left out.
fn stop_at_failed_gate(report: &mut Report) {
    let Some(failed) = report.gates.iter().find(|gate| gate.status == Status::Fail).map(|gate| gate.number) else {
        return;
    };
    let is_later = |gate: u8| gate > failed && FILE_GATES.contains(&gate);
    report.findings.retain(|finding| !is_later(finding.gate));
    for gate in report.gates.iter_mut().filter(|gate| is_later(gate.number) && gate.status != Status::Skip) {
        gate.status = Status::Skip;
        let (subject, reason) = (format!("gate {}", gate.number), format!("gate {failed} failed"));
        report.skipped.push(Skipped { subject, reason, flag: Some("--mode lenient".into()) });
    }
}

/// This program as it was called, which makes for a short line to repeat a finding with.
fn own_command() -> std::io::Result<String> {
    let own = std::env::current_exe()?;
    let called =
        std::env::args_os().next().map(std::path::PathBuf::from).filter(|called| called.file_stem() == own.file_stem());
    Ok(called.unwrap_or(own).to_string_lossy().into_owned())
}
