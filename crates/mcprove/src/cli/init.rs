use std::path::PathBuf;

use mcprove_model::{
    doc::{DocError, Source},
    files, recording,
    target::Target,
    text,
};
use mcprove_runner::{
    init,
    verdict::{self, Policy},
};

use super::{
    Outcome,
    connection::{Calls, Connection},
    console::{self, Progress},
    test::USUAL_FOLDERS,
};
use crate::output::terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove init -- node server.js
  mcprove init http://localhost:3000/mcp --output tests/mcp --allow 'get_*'")]
pub struct Args {
    /// A URL, a target in mcprove.yaml, FILE#NAME in a client's configuration, or a recording
    target: Option<String>,
    /// The folder to write
    #[arg(long, short, value_name = "DIR", default_value = USUAL_FOLDERS[0])]
    output: PathBuf,
    /// Replace files that exist. Without this they are kept, and only missing ones are added
    #[arg(long, alias = "overwrite")]
    force: bool,
    #[command(flatten)]
    calls: Calls,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Outcome {
    let mut config = args.connection.config()?;
    args.calls.apply(&mut config);
    let target = args.connection.target(args.target.as_deref(), &config)?;
    let drafted = match &target {
        Target::Server(endpoint) => init::draft(endpoint, &config.settings, &Progress::start(false).control()).await,
        Target::Path(path) => {
            let transcript = recording::load(&Source::read(path, &config.settings.wire.limits)?)?;
            Ok(init::from_recording(
                &transcript.ok_or_else(|| DocError::new(path, "not a recording; to run it, put it after `--`"))?,
                &config.settings,
            ))
        }
    };
    let draft = match drafted {
        Ok(draft) if draft.files.is_empty() => {
            console::error("the server offers nothing to test");
            return Ok(3);
        }
        Ok(draft) => draft,
        Err(mut report) => {
            verdict::decide(&mut report, &Policy::default());
            console::note(&terminal::ending(&report, &console::view(false)));
            return Ok(report.verdict.exit_code());
        }
    };
    let (kept, fresh): (Vec<_>, Vec<_>) =
        draft.files.iter().partition(|(name, _)| !args.force && args.output.join(name).exists());
    fresh.iter().try_for_each(|(name, contents)| files::write_atomic(&args.output.join(name), contents))?;
    let folder = terminal::safe(&text::shell_word(&args.output.to_string_lossy()));
    let mut said = format!("Wrote {} to {folder}", text::count(fresh.len(), "file"));
    if kept.is_empty() {
        said += &format!(": {} and {}.\n", text::count(draft.tests, "test"), text::count(draft.stubs, "skipped stub"));
    } else {
        said += &format!(", and kept {} that existed (--force replaces them).\n", kept.len());
    }
    if draft.stubs > 0 {
        said +=
            "A stub is a tool that was not called, or that gave no real answer; --allow GLOB lets init call more.\n";
    }
    console::out(&format!("{said}Run them with: mcprove test {folder}\n"))?;
    Ok(0)
}
