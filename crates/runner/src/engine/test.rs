//! `test` as a whole: loads a suite, runs or lists it, and writes its snapshots.

use std::collections::HashSet;

use mcprove_base::{files, text};
use mcprove_model::{
    Report,
    report::{Case, Command, Verdict},
};
use mcprove_suite::{Plan, Suite, Test};

use super::{Outcome, Usage, ending::Ending};
use crate::{Control, Settings, suites};

pub async fn run(
    plan: &Plan,
    settings: &Settings,
    ending: &Ending<'_>,
    control: &Control,
) -> Result<Outcome, Usage> {
    let (own, limits) = (plan.clone(), settings.wire.limits);
    let load = move || own.load(&limits);
    let Some(suite) = control.unless_stopped_blocking(load).await.transpose()? else {
        return Ok(ending.finish(Report::interrupted(Command::Test).into()));
    };
    if plan.list {
        return Ok(list(&suite, plan).into());
    }
    let (ran, transcript) = suites::run(&suite, plan, settings, control).await?;
    let left_out = left_out(&suite, plan);
    let was_left_out = |case: &Case| match case.name.rsplit_once(" [") {
        Some((name, _revision)) if plan.every_revision => left_out.contains(name),
        _ => left_out.contains(case.name.as_str()),
    };
    let outcome = Outcome {
        report: ran.report,
        transcript,
        ..Outcome::default()
    };
    let is_first_baseline = ending.starts_a_baseline();
    let mut outcome = ending.finish_part(outcome, &was_left_out);
    if is_first_baseline && !left_out.is_empty() {
        control.notice(&format!(
            "The new baseline lacks {} that this run left out, so losing one would not be noticed.",
            text::count(left_out.len(), "test")
        ));
    }
    for (is_wanted, noun, texts) in [
        (plan.update_snapshots, "snapshot", &ran.snapshot_updates),
        (plan.record_upstream, "recording", &ran.recordings),
    ] {
        if is_wanted && outcome.report.verdict == Verdict::Passed {
            let saved = texts
                .iter()
                .try_for_each(|(path, contents)| files::write_atomic(path, contents));
            if saved.is_ok() {
                control.notice(&format!("Wrote {}.", text::count(texts.len(), noun)));
            }
            outcome.note_saving(saved);
        } else if is_wanted {
            control.notice(&format!("No {noun} was written, as the run did not pass."));
        }
    }
    Ok(outcome)
}

/// The names of the tests that the plan's filters pass over.
fn left_out<'s>(suite: &'s Suite, plan: &Plan) -> HashSet<&'s str> {
    let selected: HashSet<*const Test> = plan
        .select(suite)
        .into_iter()
        .map(std::ptr::from_ref)
        .collect();
    let others = suite
        .tests
        .iter()
        .filter(|test| !selected.contains(&std::ptr::from_ref(*test)));
    others.map(|test| test.name.as_str()).collect()
}

fn list(suite: &Suite, plan: &Plan) -> Report {
    let case = |test: &Test| Case {
        note: Some("only listed".into()),
        ..test.listed()
    };
    let cases: Vec<Case> = plan.select(suite).into_iter().map(case).collect();
    let verdict = if cases.is_empty() {
        Verdict::Untested
    } else {
        Verdict::Passed
    };
    mcprove_report::redacted(&Report {
        cases,
        verdict,
        ..Report::begin(Command::Test)
    })
}
