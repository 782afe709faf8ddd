use std::path::PathBuf;

use mcprove_runner::{baseline, merge};

use super::{Outcome, connection::LimitFlags, reporting::Reporting};

/// Merge saved JSON reports, judge them as one, and write them in other formats
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcprove report shard-*.json --report junit.xml --baseline baseline.json --fail-on-regression
  mcprove report check.json --report check.html")]
pub struct Args {
    /// Reports written by --report FILE.json or --format json
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    limits: LimitFlags,
}

pub fn run(args: &Args) -> Outcome {
    let limits = args.limits.limits();
    let reports = args.files.iter().map(|file| baseline::load(file, &limits)).collect::<Result<Vec<_>, _>>()?;
    let was_strict = reports.iter().any(|report| report.strict);
    args.reporting.prepare(was_strict, &limits)?.finish(merge::merge(reports))
}
