//! Runs the suite's evals on both versions, to show whether a change of descriptions helped.

use std::{collections::BTreeSet, time::Instant};

use mcprove_model::{
    Contract, ItemKind, Report, ServerSpec,
    evals::{Evals, Run, Shift, difference},
    report::{SkipCause, Skipped, Status, millis},
    server::SandboxMode,
    traffic::Traffic,
};
use mcprove_suite::{Plan, Suite};

use super::Pair;
use crate::{Control, Settings, evals::Models, suites};

/// What a model did on one version.
struct Side {
    runs: Vec<Run>,
    contract: Contract,
}

/// For a report in which the versions have been compared otherwise.
pub(crate) async fn add_to(
    report: &mut Report,
    pair: &Pair<'_>,
    models: &Models,
    settings: &Settings,
    control: &Control,
) -> Result<(), String> {
    // With no sandbox, the report says already that the suite is left out.
    let (Some((suite, plan)), Some(_), false) = (pair.suite, &report.compared, report.real_calls)
    else {
        return Ok(());
    };
    let mut suite = suite.clone();
    suite
        .tests
        .retain(|it| it.agent_step().is_some() && it.why_skipped().is_none());
    if suite.tests.is_empty() {
        return Ok(());
    } else if models.is_empty() {
        let flag = Some("--llm-provider and --llm-model");
        let skipped = Skipped::new(
            SkipCause::NotPossible,
            "the evals",
            "they take a model",
            flag,
        );
        report.skipped.push(skipped);
        return Ok(());
    }
    control.progress("running the evals on both versions");
    let began = Instant::now();
    let on = |server| Box::pin(run_on(server, &suite, plan, models, settings));
    let both = async { tokio::try_join!(on(pair.base), on(pair.head)) };
    let Some((mut base, head)) = control.unless_stopped(both).await.transpose()? else {
        report.partial = true;
        return Ok(());
    };
    report.duration_ms += millis(began.elapsed());
    base.runs.iter_mut().for_each(|run| run.on_base = true);
    let names: BTreeSet<&str> = head.runs.iter().map(|it| it.model.as_str()).collect();
    let shifts = Vec::from_iter(names.into_iter().filter_map(|it| shift(it, &base, &head)));
    for skipped in left_out(&suite, &base, &head) {
        if !report.skipped.contains(&skipped) {
            report.skipped.push(skipped);
        }
    }
    report.evals = Evals::of([base.runs, head.runs].concat()).map(|it| Evals { shifts, ..it });
    Ok(())
}

async fn run_on(
    server: &ServerSpec,
    suite: &Suite,
    plan: &Plan,
    models: &Models,
    settings: &Settings,
) -> Result<Side, String> {
    let plan = Plan {
        server: server.with_sandbox(SandboxMode::Require),
        ..plan.clone()
    };
    let ran = suites::run(suite, &plan, models, settings, &Control::default()).await;
    let (outcome, transcript) = ran.map_err(|error| error.to_string())?;
    Ok(Side {
        runs: outcome.report.evals.map(|it| it.runs).unwrap_or_default(),
        contract: Contract::seen_in(&Traffic::of(&transcript)),
    })
}

fn left_out(suite: &Suite, base: &Side, head: &Side) -> Vec<Skipped> {
    let skipped =
        |test: &str, reason: &str| Skipped::new(SkipCause::NotPossible, test, reason, None);
    let lacks = |side: &Side, test: &str| {
        let with_model = format!("{test} [");
        !(side.runs.iter()).any(|it| it.test == test || it.test.starts_with(&with_model))
    };
    let unreached = (suite.tests.iter())
        .filter(|it| lacks(base, &it.name) || lacks(head, &it.name))
        .map(|it| skipped(&it.name, "on a version, the eval failed before its task"));
    let not_run = (base.runs.iter().chain(&head.runs))
        .filter(|run| run.status == Status::Skip)
        .map(|run| skipped(&run.test, run.reason.as_deref().unwrap_or_default()));
    unreached.chain(not_run).collect()
}

impl Side {
    /// Those of the same test and model that passed or failed.
    fn runs_like(&self, like: &Run) -> Vec<&Run> {
        let is_like =
            |it: &&Run| (&it.test, &it.file, &it.model) == (&like.test, &like.file, &like.model);
        let runs = self.runs.iter().filter(is_like);
        runs.filter(|it| it.status != Status::Skip).collect()
    }
}

/// Passes and runs.
fn rate(runs: &[&Run]) -> (usize, usize) {
    let passes = runs.iter().filter(|it| it.status == Status::Pass);
    (passes.count(), runs.len())
}

/// Over the tests that ran on both versions.
fn shift(model: &str, base: &Side, head: &Side) -> Option<Shift> {
    let mut tests = Vec::from_iter(head.runs.iter().filter(|it| it.model == model));
    tests.dedup_by_key(|it| (it.test.clone(), it.file.clone()));
    let (mut all_before, mut all_after) = (Vec::new(), Vec::new());
    let (mut worse, mut better, mut used) = (Vec::new(), Vec::new(), BTreeSet::new());
    for test in tests {
        let (before, after) = (base.runs_like(test), head.runs_like(test));
        if before.is_empty() || after.is_empty() {
            continue;
        }
        let (points, _) = difference(rate(&before), rate(&after));
        if points < 0.0 {
            worse.push(test.test.clone());
            let conversations = before.iter().chain(&after).flat_map(|it| &it.conversations);
            used.extend(conversations.flat_map(|it| it.calls()).map(|it| &it.tool));
        } else if points > 0.0 {
            better.push(test.test.clone());
        }
        all_before.extend(before);
        all_after.extend(after);
    }
    if all_before.is_empty() {
        return None;
    }
    let has_changed = |tool: &&String| {
        base.contract.find(ItemKind::Tool, tool) != head.contract.find(ItemKind::Tool, tool)
    };
    let (points, interval) = difference(rate(&all_before), rate(&all_after));
    Some(Shift {
        model: model.to_owned(),
        points,
        interval,
        worse,
        better,
        suspects: used.into_iter().filter(has_changed).cloned().collect(),
    })
}
