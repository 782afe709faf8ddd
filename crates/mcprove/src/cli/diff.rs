use std::path::PathBuf;

use mcprove_model::{Report, json};
use mcprove_runner::baseline;

use super::{Outcome, connection::LimitFlags, console, reporting::Stdout};
use crate::output::{
    summary,
    terminal::{GREEN, Page, RED, paint},
};

/// Compare two reports, and fail if the second is worse
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcprove diff main.json branch.json")]
pub struct Args {
    /// The earlier report or baseline
    before: PathBuf,
    /// The later one
    after: PathBuf,
    /// What goes to stdout
    #[arg(long, value_enum, default_value_t, env = "MCPROVE_FORMAT")]
    format: Stdout,
    /// Fail on new warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    limits: LimitFlags,
}

pub async fn run(args: Args) -> Outcome {
    let limits = args.limits.limits();
    reports(&baseline::load(&args.before, &limits)?, &baseline::load(&args.after, &limits)?, &args)
}

fn reports(before: &Report, after: &Report, args: &Args) -> Outcome {
    let comparison = baseline::compare(before, after, |_| false);
    let least = if args.strict { mcprove_model::Severity::Warning } else { mcprove_model::Severity::Error };
    let has_new_fault =
        after.findings.iter().any(|it| it.severity >= least && comparison.new_findings.contains(&it.fingerprint));
    let is_worse = has_new_fault || !comparison.regressions.is_empty();
    if args.format == Stdout::Json {
        console::out(
            &(json::pretty(&json::with(&serde_json::json!(comparison), "/worse", Some(is_worse.into()))) + "\n"),
        )?;
    } else {
        let mut page = Page::new(&console::view(false));
        let changes = summary::measures(&Report { baseline: Some(comparison), ..Report::default() }, 0);
        changes.iter().for_each(|(label, line)| page.prose(13, label, line));
        page.line(if is_worse { paint(RED, "WORSE") } else { paint(GREEN, "NO WORSE") });
        console::out(&page.text)?;
    }
    Ok(is_worse.into())
}
