//! Works out what is to be checked: a server, files, or both.

use std::path::PathBuf;

use mcprove_artifacts::{Profile, read};
use mcprove_model::Endpoint;
use mcprove_runner::{
    config::Config,
    engine::{Target, request::Check},
};

use super::Args;
use crate::cli::{Usage, connection};

#[derive(clap::Args)]
#[command(next_help_heading = "Skills, extensions and packages")]
pub struct FileFlags {
    /// A skill, or a folder of skills (repeatable)
    #[arg(long, value_name = "PATH")]
    pub skill_path: Vec<PathBuf>,
    /// An MCP bundle, a Claude Code plugin or a client's list of servers (repeatable)
    #[arg(long, value_name = "PATH")]
    pub extension_path: Vec<PathBuf>,
    /// An npm, Python or Cargo package, or a server.json (repeatable)
    #[arg(long, value_name = "PATH")]
    pub package_path: Vec<PathBuf>,
    /// Whose rules skills follow [default: claude-code inside .claude or a plugin, else agent-skills]
    #[arg(long, value_name = "agent-skills|claude-code")]
    profile: Option<Profile>,
    /// Look up known vulnerabilities with npm audit, pip-audit or cargo audit, which use the network
    #[arg(long)]
    audit: bool,
}

/// The server, contract or transcript, and the files.
pub fn subjects(args: &Args, config: &Config) -> Result<Check, Usage> {
    let (flags, limits) = (&args.files, &config.settings.wire.limits);
    let mut job = Check {
        dry_run: args.dry_run,
        skill_paths: flags.skill_path.clone(),
        extension_paths: flags.extension_path.clone(),
        package_paths: flags.package_path.clone(),
        profile: flags.profile,
        audit: flags.audit,
        ..Check::default()
    };
    let mut positional = args.target.as_deref();
    if let Some(word) = positional
        && let Target::Path(path) = connection::resolve(word, config)?
        && read::is_meant(&path, limits)
    {
        job.paths.push(path);
        positional = None;
    }
    if let Some(extra) = args.more.iter().find(|path| !read::is_meant(path, limits)) {
        let advice = "only a folder, an archive or a manifest can follow TARGET, and a command goes after `--`";
        return Err(format!("unexpected `{}`: {advice}", extra.display()).into());
    }
    job.paths.extend(args.more.clone());
    let lists = [
        &job.paths,
        &job.skill_paths,
        &job.extension_paths,
        &job.package_paths,
    ];
    let has_files = lists.iter().any(|paths| !paths.is_empty());
    job.target = if args.demo {
        let demo = Endpoint::command(&[own_command()?, "demo-server".to_owned()])?;
        Some(
            args.connection
                .with_flags(Target::Server(demo.into()), config)?,
        )
    } else if has_files && positional.is_none() && !args.connection.names_a_server() {
        // The default target of mcprove.yaml is not started: a check of files runs nothing unless it is told to.
        None
    } else {
        Some(args.connection.target(positional, config)?)
    };
    for gate in &args.gates {
        let needed = match gate.is_for_files() {
            true if !has_files => "a PATH",
            false if job.target.is_none() => "a server",
            _ => continue,
        };
        return Err(format!("gate {gate} ({}) needs {needed}", gate.name()).into());
    }
    if !has_files && (flags.audit || flags.profile.is_some()) {
        return Err("--audit and --profile are about files, so they need a PATH".into());
    }
    Ok(job)
}

/// This program as it was called, which makes for a short line to repeat a finding with.
fn own_command() -> std::io::Result<String> {
    let own = std::env::current_exe()?;
    let called = std::env::args_os()
        .next()
        .map(std::path::PathBuf::from)
        .filter(|called| called.file_stem() == own.file_stem());
    Ok(called.unwrap_or(own).to_string_lossy().into_owned())
}
