//! Gate 4: puts a model's opinions into a report, at the severities that the user set.

use mcprove_ai::judge::{Hearing, Plan};
use mcprove_model::{
    Contract, Gate, ItemKind, Report, ServerSpec, evals::Evals, server::SandboxMode,
    traffic::Traffic,
};
use mcprove_rules::Run;

use crate::{Control, Settings, assess, evals::Models, suites};

/// Has the model do the user's tasks as evals, each on a fresh server in the sandbox.
pub async fn do_tasks(
    server: &ServerSpec,
    contract: &Contract,
    plan: &Plan,
    settings: &Settings,
    control: &Control,
) -> Option<Evals> {
    let is_on = settings.severities.get(mcprove_rules::TOOL_CHOICE) != Some(&None);
    let mut suite = plan.tasks.clone().filter(|_| is_on)?;
    let is_listed = |(_, tool): (_, String)| contract.find(ItemKind::Tool, &tool).is_some();
    suite
        .tests
        .retain(|it| it.task_and_tool().is_some_and(is_listed));
    let how = mcprove_suite::Plan {
        server: server.with_sandbox(SandboxMode::Require),
        trials: plan.trials,
        jobs: 2,
        ..Default::default()
    };
    control.progress("the model is doing the tasks");
    let (models, unseen) = (Models::only(&plan.model), Control::default());
    let running = suites::run(&suite, &how, &models, settings, &unseen);
    let (outcome, _) = control.unless_stopped(Box::pin(running)).await?.ok()?;
    outcome.report.evals
}

pub async fn add_to(
    report: &mut Report,
    traffic: &Traffic,
    contract: &Contract,
    plan: &Plan,
    settings: &Settings,
    control: &Control,
) {
    let on_progress = |activity: &str| control.progress(activity);
    let mut hearing = Hearing::new(plan, &on_progress);
    let work = async {
        let run = Run::new(traffic, contract, settings.thresholds);
        let is_on = |rule: &str| settings.severities.get(rule) != Some(&None);
        let executed = report.evals.as_ref().map_or(&[][..], |it| &it.runs);
        let opinions = hearing.opinions(&run, executed, is_on).await;
        let findings =
            assess::findings_of_gate(&run.with_opinions(&opinions), Gate::Judge, settings);
        assess::add_findings(report, findings, settings);
        hearing.rank(report).await;
    };
    let was_stopped = control.unless_stopped(work).await.is_none();
    report.partial |= was_stopped;
    let (judgement, skipped) = hearing.finish();
    assess::add_gates(report, &[Gate::Judge], |_| {
        judgement.score.is_some() || judgement.choice.asked > 0
    });
    report.skipped.extend(skipped);
    report.judgement = Some(judgement);
}
