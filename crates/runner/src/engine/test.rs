//! `test` as a whole: loads a suite, runs or lists it, and writes its snapshots.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::PathBuf,
};

use mcprove_base::{files, text};
use mcprove_model::{
    Report,
    report::{Case, Command, Verdict},
};
use mcprove_suite::{Plan, Suite, Test};

use super::{Outcome, Request, Usage, ending::Ending};
use crate::{Control, evals::Models, suites};

pub async fn run(
    plan: &Plan,
    request: &Request,
    ending: &Ending<'_>,
    control: &Control,
) -> Result<Outcome, Usage> {
    let settings = &request.settings;
    let (own, limits) = (plan.clone(), settings.wire.limits);
    let load = move || own.load(&limits);
    let Some(suite) = control.unless_stopped_blocking(load).await.transpose()? else {
        return Ok(ending.finish(Report::interrupted(Command::Test).into()));
    };
    if plan.list {
        return Ok(list(&suite, plan).into());
    }
    let has_tasks = plan
        .select(&suite)
        .iter()
        .any(|it| it.agent_step().is_some());
    let models = Models::new(request.model.as_ref().filter(|_| has_tasks), settings)?;
    if plan.record_conversations && has_tasks && models.is_empty() {
        return Err("--record-conversations needs a model: give --llm-provider and --llm-model, or --llm-command".into());
    }
    let (ran, transcript) = suites::run(&suite, plan, &models, settings, control).await?;
    let left_out = left_out(&suite, plan);
    // A case's name may end in its model and its revision.
    let was_left_out = |case: &Case| {
        let ends = case.name.rmatch_indices(" [").map(|(end, _)| end);
        let mut names = std::iter::once(case.name.len())
            .chain(ends)
            .map(|end| &case.name[..end]);
        let is_a_test = |name: &&str| suite.tests.iter().any(|it| it.name == *name);
        names
            .find(is_a_test)
            .is_some_and(|name| left_out.contains(name))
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
            outcome.note_saving(write_all(texts, noun, control));
        } else if is_wanted {
            control.notice(&format!("No {noun} was written, as the run did not pass."));
        }
    }
    outcome.note_saving(models.save_transcript());
    // Each of these is of a test that passed, whatever became of the others.
    if plan.record_conversations && !outcome.report.partial {
        outcome.note_saving(write_all(
            &ran.conversations,
            "recorded conversation",
            control,
        ));
    }
    Ok(outcome)
}

fn write_all(texts: &BTreeMap<PathBuf, String>, noun: &str, control: &Control) -> io::Result<()> {
    for (path, contents) in texts {
        files::write_atomic(path, contents)?;
    }
    control.notice(&format!("Wrote {}.", text::count(texts.len(), noun)));
    Ok(())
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
