//! `init`: its flags as a request for the engine, and a summary of what was written.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use mcprove_base::{json, text};
use mcprove_model::ServerSpec;
use mcprove_report::terminal;
use mcprove_runner::{
    config::Config,
    engine::{Job, Product, Request, Target, Written, request::Init},
};

use super::{
    Outcome,
    connection::{Calls, Connection, sandbox_by_default},
    console,
    llm::{AiFlags, LlmFlags},
    test::USUAL_FOLDERS,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove init -- node server.js
  mcprove init --ai --llm-command 'claude -p' -- node server.js
  mcprove init http://localhost:3000/mcp --output tests/mcp --allow 'get_*'")]
#[command(mut_arg("sandbox", sandbox_by_default))]
#[command(mut_args(super::help::everyday("output force ai allow env fixture")))]
pub struct Args {
    /// A URL, a target in mcprove.yaml, FILE#NAME in a client's configuration, or a recording
    target: Option<String>,
    /// The folder to write
    #[arg(long, short, value_name = "DIR", default_value = USUAL_FOLDERS[0])]
    pub output: PathBuf,
    /// Replace files that exist. Without this they are kept, and only missing ones are added
    #[arg(long, alias = "overwrite")]
    pub force: bool,
    #[command(flatten)]
    calls: Calls,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    ai: AiFlags,
    #[command(flatten)]
    llm: LlmFlags,
}

pub async fn run(args: Args) -> Outcome {
    perform(args, console::out).await
}

/// `tell` is given what to say of the files that were written.
pub async fn perform(args: Args, tell: impl FnOnce(&str) -> std::io::Result<()>) -> Outcome {
    let mut config = args.connection.config()?;
    args.calls.apply(&mut config);
    let target = args.connection.target(args.target.as_deref(), &config)?;
    let fixture = args.connection.fixture.as_deref();
    if fixture.is_some() && matches!(target, Target::Path(_)) {
        return Err("--fixture is for a live server, not a recording".into());
    }
    // A later run finds only the usual file by itself.
    let target_name = name_in(&config, &target).filter(|_| args.connection.config.is_none());
    let secrets = match target_name {
        Some(_) => BTreeSet::new(),
        None => unset_secrets(&target),
    };
    let ai = args.ai.request(&args.llm);
    if ai.is_none() && args.llm.model.names_a_model() {
        return Err("a model is asked only with --ai".into());
    }
    let job = Job::Init(Init {
        target,
        target_name,
        output: args.output.clone(),
        force: args.force,
        ai,
    });
    let finished = console::run(&Request::new(job, config.settings), false).await?;
    for (label, line) in finished
        .report
        .written
        .iter()
        .flat_map(|it| mcprove_report::written::measures(it, 10))
    {
        console::note(&format!("{label:13} {}\n", terminal::safe(&line)));
    }
    match &finished.product {
        None => console::note(&terminal::ending(&finished.report, &console::view(false))),
        Some(Product::Suite(written)) if finished.exit_code() == 0 => {
            tell(&summary(written, &args.output, fixture, &secrets))?
        }
        Some(_) => return Ok(console::explain_failure(&finished.report)),
    }
    Ok(finished.exit_code())
}

/// The configured target that this is, unless a flag has changed it.
fn name_in(config: &Config, target: &Target) -> Option<String> {
    let Target::Server(server) = target else {
        return None;
    };
    let is_same = |configured: &ServerSpec| {
        let fixture = server.fixture.clone();
        let configured = configured.clone();
        *server
            == ServerSpec {
                fixture,
                ..configured
            }
    };
    let (name, _) = config.targets.iter().find(|(_, it)| is_same(it))?;
    Some(name.clone())
}

/// The variables that stand for secrets in the tests, and that a run from this shell would lack.
fn unset_secrets(target: &Target) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    if let Target::Server(server) = target {
        json::each_string(&server.written(), &mut |value| {
            let name = value
                .split_once("${")
                .and_then(|(_, rest)| rest.strip_suffix('}'));
            names.extend(
                name.filter(|name| std::env::var_os(name).is_none())
                    .map(str::to_owned),
            );
        });
    }
    names
}

fn summary(
    written: &Written,
    folder: &Path,
    fixture: Option<&Path>,
    secrets: &BTreeSet<String>,
) -> String {
    let shown = |path: &Path| terminal::safe(&text::shell_word(&path.to_string_lossy()));
    let folder = shown(folder);
    let mut said = format!("Wrote {} to {folder}", text::count(written.files, "file"));
    if written.kept == 0 {
        said += &format!(
            ": {}, and {} skipped.\n",
            text::count(written.tests, "test"),
            written.stubs
        );
    } else {
        said += &format!(
            ", and kept {} that existed (--force replaces them).\n",
            written.kept
        );
    }
    if written.stubs > 0 {
        said += "Each skipped test says why: it shows a fault, or its tool was not called or gave no real answer.\n";
    }
    if !secrets.is_empty() {
        let names = terminal::safe(&Vec::from_iter(secrets.iter().cloned()).join(", "));
        said += &format!("No secret is written into a test, so set {names} in the environment.\n");
    }
    let fixture = fixture.map_or(String::new(), |path| format!(" --fixture {}", shown(path)));
    format!("{said}Run them with: mcprove test {folder}{fixture}\n")
}
