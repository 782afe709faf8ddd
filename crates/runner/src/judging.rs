//! Gate 4: puts a model's opinions into a report, at the severities that the user set.

use mcprove_ai::judge::{Hearing, Plan};
use mcprove_model::{Contract, Gate, Report, traffic::Traffic};
use mcprove_rules::Run;

use crate::{Control, Settings, assess};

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
        let opinions = hearing.opinions(&run, is_on).await;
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
