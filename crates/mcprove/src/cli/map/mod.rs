//! `map`: asks the engine for a server's map, and shows or saves it.

mod shown;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use mcprove_base::{files, json, text::parse_duration};
use mcprove_runner::{
    engine::{Job, Product, Request},
    map_file,
};
use serde_json::Value;

use super::{
    Outcome, Usage,
    connection::{Calls, Connection, sandbox_by_default},
    console,
    reporting::Stdout,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove map -- node server.js
  mcprove map --output map.yaml -- node server.js
  mcprove check --map map.yaml -- node server.js")]
#[command(mut_arg("sandbox", sandbox_by_default))]
#[command(mut_args(super::help::everyday("output map allow env fixture")))]
pub struct Args {
    /// A URL, a target in mcprove.yaml, or FILE#NAME in a client's configuration
    target: Option<String>,
    /// Also save it as a .yaml or .json file, to correct and give back with --map
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// No new experiment is begun after this [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    budget: Option<Duration>,
    /// What stdout gets [default: text]
    #[arg(long, value_enum)]
    format: Option<Stdout>,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    calls: Calls,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Outcome {
    let mut config = args.connection.config()?;
    args.calls.apply(&mut config);
    config.settings.budget = args.budget.unwrap_or(config.settings.budget);
    let server = args.connection.server(args.target.as_deref(), &config)?;
    let writer = args.output.as_deref().map(writer_for).transpose()?;
    let request = Request::new(Job::Map(server), config.settings);
    let finished = console::run(&request, args.quiet).await?;
    let Some(Product::Map(map)) = &finished.product else {
        return Ok(console::explain_failure(&finished.report));
    };
    let written = map_file::written(map);
    console::out(&match args.format {
        Some(Stdout::Json) => as_json(&written),
        _ => shown::page(map, &finished.report, &console::view(false)),
    })?;
    if let Some((path, write)) = args.output.zip(writer) {
        files::write_atomic(&path, &write(&written))?;
    }
    Ok(0)
}

fn as_json(map: &Value) -> String {
    json::pretty(map) + "\n"
}

fn writer_for(path: &Path) -> Result<fn(&Value) -> String, Usage> {
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    match ending.to_str() {
        Some("yaml" | "yml") => Ok(mcprove_doc::to_yaml),
        Some("json") => Ok(as_json),
        _ => Err(format!("{}: its name must end in .yaml or .json", path.display()).into()),
    }
}
