//! The one entry point: a [`Request`] goes in, and events and an [`Outcome`] come out.
//!
//! The command line, the old tools' command lines, `serve` and the library only build a request and
//! show what came of it. Nothing here prints.

mod call;
mod check;
mod compare;
mod contracts;
mod ending;
mod init;
mod map;
mod outcome;
pub mod request;
mod test;

pub use check::{Reviewer, Reviews};
use ending::Ending;
pub use ending::may_save_baseline;
use mcprove_base::Limits;
pub use outcome::{Answer, Outcome, Product, Usage, Written};
use request::{Bench, Fuzz, Merge, Mix};
pub use request::{Job, Request, Target};

use crate::{
    Control, baseline,
    bench::{self, Source, Workload},
    fuzz, merge,
};

/// `reviews` opens the database of gate 5, which this crate does not hold.
pub async fn run(request: &Request, control: &Control, reviews: Reviews) -> Result<Outcome, Usage> {
    if request.settings.wire.limits.depth > Limits::DEEPEST {
        return Err(format!("the limit on depth can be {} at most", Limits::DEEPEST).into());
    }
    mcprove_host::forget_seeded_data();
    let work = Box::pin(perform(request, control, reviews));
    let Some(limit) = request.time_limit else {
        return work.await;
    };
    let stop_in_time = async {
        tokio::time::sleep(limit).await;
        control.notice(&format!(
            "Out of time: the run was stopped at its limit of {}.",
            mcprove_base::text::duration(limit)
        ));
        control.stop.send_replace(true);
        std::future::pending().await
    };
    tokio::select! {
        outcome = work => outcome,
        never = stop_in_time => never,
    }
}

async fn perform(request: &Request, control: &Control, reviews: Reviews) -> Result<Outcome, Usage> {
    let (ending, settings) = (Ending::prepare(request, control)?, &request.settings);
    let mut outcome = match &request.job {
        Job::Check(job) => ending.finish(check::run(job, request, control, reviews).await?),
        Job::Test(plan) => test::run(plan, request, &ending, control).await?,
        Job::Fuzz(job) => ending.finish(run_fuzz(job, request, control).await?),
        Job::Bench(job) => ending.finish(run_bench(job, request, control).await?),
        Job::Init(job) => init::run(job, settings, control).await?,
        Job::Map(server) => map::run(server, settings, control).await?,
        Job::Compare(job) => ending.finish(compare::run(job, request, control).await?),
        Job::Call(job) => call::run(job, settings, control).await?,
        Job::Dump(target) => contracts::dump(target, settings, control).await?,
        Job::Diff(job) => contracts::diff(job, request, control).await?,
        Job::Report(job) => run_merge(job, request, ending)?,
    };
    if control.is_stopped() {
        mcprove_wire::farewells().await;
    }
    if let Some(path) = &request.save.transcript {
        let saved = mcprove_base::files::write_atomic(path, &outcome.transcript.to_jsonl());
        outcome.note_saving(saved);
    }
    Ok(outcome)
}

async fn run_fuzz(job: &Fuzz, request: &Request, control: &Control) -> Result<Outcome, Usage> {
    let mut budget = job.budget.clone();
    budget.keep_transcript |= request.save.transcript.is_some();
    let (report, transcript) = fuzz::run(&job.server, &request.settings, &budget, control).await?;
    let mut outcome = Outcome {
        report,
        transcript,
        ..Outcome::default()
    };
    ending::emit_tests(&mut outcome, &job.server, request, control);
    Ok(outcome)
}

async fn run_bench(job: &Bench, request: &Request, control: &Control) -> Result<Outcome, Usage> {
    if request.policy.threshold.is_some() {
        return Err("--threshold counts tests and gates; for load, use --max-errors, --max-p99 and the like".into());
    }
    let workload = match job.mix.clone() {
        Mix::Tools { server, tools } if tools.is_empty() => Workload {
            server,
            source: Source::Discovery,
        },
        Mix::Tools { server, tools } => Workload {
            server,
            source: Source::Tools(tools),
        },
        Mix::Tests(plan) => {
            let suite = plan.load(&request.settings.wire.limits)?;
            Workload::of_suite(&suite, &plan)?
        }
    };
    Ok(bench::run(&workload, &job.plan, &request.settings, control)
        .await?
        .into())
}

fn run_merge(job: &Merge, request: &Request, mut ending: Ending) -> Result<Outcome, Usage> {
    let load = |file: &std::path::PathBuf| baseline::load(file, &request.settings.wire.limits);
    let reports = job.files.iter().map(load).collect::<Result<Vec<_>, _>>()?;
    ending.policy.strict |= reports.iter().any(|report| report.strict);
    let mut merged = merge::merge(reports);
    match &mut merged.load {
        Some(load) => load.bounds = job.bounds.or(load.bounds),
        None if job.bounds != Default::default() => {
            return Err("bounds on load need a report of `bench`, and none of these is one".into());
        }
        None => {}
    }
    Ok(ending.finish(merged.into()))
}
