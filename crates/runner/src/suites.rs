//! Runs a suite with the user's settings, and has the rules judge its traffic.

use std::time::Instant;

use mcprove_doc::DocError;
use mcprove_model::{
    Contract, Gate, Recorder, Report, Transcript, report::millis, traffic::Traffic,
};
use mcprove_suite::{Inputs, Outcome, Plan, Suite, coverage};

use mcprove_wire::Options;

use crate::{
    Control, Event, Settings, assess,
    evals::{self, Models},
    locate,
};

pub(crate) async fn run(
    suite: &Suite,
    plan: &Plan,
    models: &Models,
    settings: &Settings,
    control: &Control,
) -> Result<(Outcome, Transcript), DocError> {
    let (recorder, began) = (Recorder::default(), Instant::now());
    let with_every_gate = Settings {
        gates: Gate::ALL.to_vec(),
        ..settings.clone()
    };
    let wire = Options {
        sees_inside: settings.instrument,
        ..settings.wire.clone()
    };
    let policy = |host: &_, tools: &_, call: &_| evals::permit(settings, host, tools, call);
    let inputs = Inputs {
        agents: &models.agents(&policy, settings),
        wire: &wire,
        recorder: &recorder,
        judge: &|traffic, contract| assess::findings(traffic, contract, &with_every_gate),
        on_start: &|test| control.progress(&test.name),
        on_end: &|case| control.tell(Event::Case(case)),
    };
    let mut outcome = mcprove_suite::run(suite, plan, &inputs, control.stopped()).await?;
    let transcript = recorder.transcript();
    judge_traffic(&mut outcome.report, &recorder, plan.coverage, settings);
    locate::in_server_source(&mut outcome.report, &plan.server);
    outcome.report.duration_ms = millis(began.elapsed());
    Ok((outcome, transcript))
}

/// Each server is judged against its own tools, since a suite may use several.
pub fn judge_traffic(
    report: &mut Report,
    recorder: &Recorder,
    with_coverage: bool,
    settings: &Settings,
) {
    let whole = Traffic::of(&recorder.transcript());
    report.timings = assess::timings(&whole);
    report.add_code_coverage(whole.code_coverage);
    for transcript in recorder.transcripts_by_server() {
        let traffic = Traffic::of(&transcript);
        assess::add_skipped(report, &traffic);
        let contract = Contract::seen_in(&traffic);
        let mut findings = assess::findings(&traffic, &contract, settings);
        findings.retain(assess::is_about_behaviour);
        assess::add_findings(report, findings, settings);
        if !contract.revisions.is_empty() {
            assess::add_server(report, assess::server_of(&contract, &traffic));
        }
        if with_coverage {
            coverage::add(report.coverage.get_or_insert_default(), &traffic, &contract);
        }
    }
}
