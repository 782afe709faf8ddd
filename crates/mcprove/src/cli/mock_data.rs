//! `mock-data`: writes a mock's answers as files to edit.

use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use mcprove_ai::llm::{self, Model};
use mcprove_base::{files, json, text};
use mcprove_mock::data::{self, Sample};

use super::{
    Outcome,
    console::{self, Progress},
    limits::LimitFlags,
    llm::LlmFlags,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove mock-data contract.json --output mock-data
  mcprove mock-data contract.json --ai --llm-command 'copilot -p {prompt}'")]
pub struct Args {
    /// A contract
    file: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
pub struct Flags {
    /// The folder to write
    #[arg(long, short, value_name = "DIR", default_value = "mock-data")]
    pub output: PathBuf,
    /// Fixes the generated data
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
    /// Replace files that exist. Without this they are kept, and only missing ones are added
    #[arg(long)]
    pub force: bool,
    /// Have a model write the data. What it gets wrong is generated as usual
    #[arg(long)]
    ai: bool,
    /// Name each file that is written
    #[arg(long, short)]
    pub verbose: bool,
    #[command(flatten)]
    llm: LlmFlags,
    #[command(flatten)]
    limits: LimitFlags,
}

pub async fn run(args: Args) -> Outcome {
    write(&args.file, args.flags).await
}

pub async fn write(contract: &Path, args: Flags) -> Outcome {
    if !args.ai && args.llm.model.names_a_model() {
        return Err("a model is used only with --ai".into());
    }
    let limits = args.limits.limits();
    let model = args
        .ai
        .then(|| {
            args.llm
                .spec()
                .model(mcprove_ai::llm::Replies::Short, limits, None)
        })
        .transpose()?;
    let (kept, mut fresh): (Vec<_>, Vec<_>) = data::samples(contract, args.seed, &limits)?
        .into_iter()
        .partition(|it| !args.force && args.output.join(&it.path).exists());
    let mut said = String::new();
    if let Some(model) = model {
        let progress = Progress::start(false);
        let improved = progress
            .control()
            .unless_stopped(join_all(
                fresh.iter_mut().map(|sample| improve(sample, &model)),
            ))
            .await;
        drop(progress);
        args.llm.spec().save_transcript(&model)?;
        let Some(improved) = improved else {
            console::error("interrupted");
            return Ok(3);
        };
        let (count, usage) = (
            improved.into_iter().filter(|is_new| *is_new).count(),
            model.usage(),
        );
        said = format!(
            " {} wrote {count} of them, with {} tokens.",
            model.name(),
            usage.input_tokens.saturating_add(usage.output_tokens)
        );
    }
    for sample in &fresh {
        files::write_atomic(
            &args.output.join(&sample.path),
            &(json::pretty(&sample.payload) + "\n"),
        )?;
        if args.verbose {
            console::notice(&files::portable(&sample.path));
        }
    }
    let kept = if kept.is_empty() {
        String::new()
    } else {
        format!(
            ", and kept {} that existed (--force replaces them)",
            kept.len()
        )
    };
    let line = format!(
        "Wrote {} to {}{kept}.{said}",
        text::count(fresh.len(), "file"),
        args.output.display()
    );
    console::out(&(text::escape_line(&line) + "\n"))?;
    Ok(0)
}

/// Whether the model's data replaced the generator's.
async fn improve(sample: &mut Sample, model: &Model) -> bool {
    let (Some(definition), name) = (&sample.invented_for, files::portable(&sample.path)) else {
        return false;
    };
    let answer = llm::sample_answer(model, &name, definition).await;
    let answer = answer
        .inspect_err(|why| console::notice(&format!("{name} has generated data instead: {why}")));
    answer.map(|payload| sample.payload = payload).is_ok()
}
