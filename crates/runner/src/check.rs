//! `check`: audits a live server, a transcript or a contract.

use std::time::Instant;

use mcprove_base::{files, json};
use mcprove_doc::{DocError, Source};
use mcprove_model::{
    Contract, Finding, Gate, ItemKind, Recorder, Report, ServerSpec, Transcript, apps, contract,
    recording,
    report::{Command, Server, SkipCause, Skipped, millis},
    server::SandboxMode,
    traffic::Traffic,
    transcript::ConnectCause,
};

use crate::{
    Control, Settings, assess,
    probe::{Prober, probe_the_door},
    schedule, written,
};

/// Stands as the rule of a finding about mcpdesc itself, which no traffic can show.
const CONTRACT_FORMAT: &str = "contract-format";

/// With `dry_run`, the server is listed and nothing is called. The error is a fault in the spec, or a
/// `--tool` that matches nothing.
pub(crate) async fn server(
    server: &ServerSpec,
    settings: &Settings,
    dry_run: bool,
    writer: Option<&written::Plan>,
    control: &Control,
) -> Result<(Report, Transcript), String> {
    let (mut report, began) = (Report::begin(Command::Check), Instant::now());
    let recorder = Recorder::default();
    let mut settings = settings.clone();
    settings.wire.budget = Some(settings.budget);
    settings.wire.sees_inside = settings.instrument && !dry_run;
    let settings = &settings;
    let mut as_host = server.clone();
    as_host.client_capabilities.apps = true;
    let given_map = crate::map_file::GivenMap::load(settings)?;
    let connector = Prober::connector(&as_host, settings, &recorder)?;
    if dry_run {
        connector.host().forgo_fetching("--dry-run fetches nothing");
    }
    let is_sandboxed = connector.host().is_sandboxed();
    let as_isolated = match is_sandboxed {
        true => server.with_sandbox(SandboxMode::Require),
        false => server.clone(),
    };
    let mut gates_run = Vec::new();
    let work = async {
        let started = Prober::start(connector, settings, control).await;
        let was_turned_away = || {
            Traffic::of(&recorder.transcript())
                .connect_failures
                .iter()
                .any(|(cause, _)| *cause == ConnectCause::NotSignedIn)
        };
        if !started.as_ref().is_some_and(Prober::is_fit)
            && !dry_run
            && settings.has_gate(Gate::Security)
            && server.is_over_http()
            && was_turned_away()
            && let Ok(connector) = Prober::connector(&as_isolated, settings, &recorder)
        {
            probe_the_door(&connector, None).await;
        }
        let Some(mut prober) = started else {
            return Ok(());
        };
        prober.has_chosen_tools()?;
        if prober.is_fit() {
            given_map.give_to(&mut prober.explorer)?;
        }
        if dry_run {
            prober.note_plan();
        } else {
            report.real_calls = !is_sandboxed;
            prober.note_what_the_sandbox_hides();
            let (mut drafts, mut budget_began) = (None, began);
            if let Some(plan) = writer.filter(|_| prober.is_fit()) {
                drafts = Some(written::Drafts::write(&mut prober, plan, |_| true).await);
                budget_began = Instant::now();
            }
            schedule::run_gates(&mut prober, budget_began, &mut gates_run).await;
            if let Some(drafts) = drafts {
                drafts.run_apart(&mut prober).await;
            }
        }
        schedule::finish(prober, began).await;
        Ok::<(), String>(())
    };
    report.partial = control.unless_stopped(work).await.transpose()?.is_none();
    let transcript = recorder.transcript();
    control.progress("judging");
    let applicable = add_judgement(&mut report, &transcript, settings);
    if let Some(last) = gates_run.last().filter(|_| settings.stop_at_failed_gate) {
        report.findings.retain(|finding| finding.gate <= *last);
    }
    assess::add_gates(&mut report, &Gate::FOR_SERVERS, |gate| {
        gates_run.contains(&gate) && applicable.contains(&gate)
    });
    assess::add_reproductions(&mut report, server);
    crate::left_behind::settle(&mut report, server);
    crate::locate::in_server_source(&mut report, server);
    (report.target, report.seed, report.duration_ms) = (
        Some(server.to_string()),
        settings.seed,
        millis(began.elapsed()),
    );
    Ok((report, transcript))
}

/// The gates that have anything to judge.
fn applicable_gates(traffic: &Traffic, contract: &Contract) -> Vec<Gate> {
    let has = |kind| !contract.items(kind).is_empty();
    let was_sent = |method| {
        traffic
            .exchanges
            .iter()
            .any(|exchange| exchange.method() == method)
    };
    let gates = [
        (Gate::Protocol, true),
        (Gate::Security, true),
        (Gate::Behaviour, !traffic.exchanges.is_empty()),
        (
            Gate::Resources,
            has(ItemKind::Resource)
                || has(ItemKind::Template)
                || apps::is_used_by(contract)
                || was_sent("resources/read"),
        ),
        (
            Gate::Prompts,
            has(ItemKind::Prompt) || was_sent("prompts/get"),
        ),
    ];
    gates
        .into_iter()
        .filter(|(_, applies)| *applies)
        .map(|(gate, _)| gate)
        .collect()
}

/// Gives the gates that had anything to judge.
fn add_judgement(report: &mut Report, transcript: &Transcript, settings: &Settings) -> Vec<Gate> {
    let traffic = Traffic::of(transcript);
    let contract = Contract::seen_in(&traffic);
    let run = mcprove_rules::Run::new(&traffic, &contract, settings.thresholds)
        .with_clients(&settings.clients);
    assess::add_findings(report, assess::findings_in(&run, settings), settings);
    let uses_apps = apps::is_used_by(&contract);
    report
        .findings
        .iter_mut()
        .for_each(|finding| finding.needs_apps = uses_apps);
    add_clients(report, &traffic, &contract, settings);
    crate::activity::add_to(report, &traffic, &contract, settings);
    assess::add_probes_turned_away(report, &traffic);
    assess::add_unchecked_schemas(report, &run);
    report.timings = assess::timings(&traffic);
    report.add_code_coverage(traffic.code_coverage.clone());
    if !contract.revisions.is_empty() {
        report.servers = vec![assess::server_of(&contract, &traffic)];
        report.set_surface(&contract);
    }
    applicable_gates(&traffic, &contract)
}

fn add_clients(report: &mut Report, traffic: &Traffic, contract: &Contract, settings: &Settings) {
    if !contract.tools().is_empty() {
        let run = mcprove_rules::Run::new(traffic, contract, settings.thresholds);
        report.clients = mcprove_rules::clients::fits(&run.with_clients(&settings.clients));
    }
}

/// The contract in a file, and any traffic.
pub fn contents(source: &Source) -> Result<(Contract, Traffic), DocError> {
    match recording::load(source)?.as_ref().map(Traffic::of) {
        Some(traffic) => Ok((Contract::seen_in(&traffic), traffic)),
        None => Ok((Contract::load(source)?, Traffic::default())),
    }
}

/// Judges a saved transcript or a contract, with no server.
pub fn file(source: &Source, settings: &Settings) -> Result<Report, DocError> {
    let (mut report, began) = (Report::begin(Command::Check), Instant::now());
    let target = files::portable(&source.path);
    let applicable =
        if let Some(transcript) = recording::load(source)? {
            add_judgement(&mut report, &transcript, settings)
        } else {
            let file = source.value()?;
            let (contract, traffic) = (Contract::read(&file, source)?, Traffic::default());
            let mut findings = assess::findings(&traffic, &contract, settings);
            findings.extend(contract::validate::flaws(&file).into_iter().map(
                |(pointer, message)| Finding {
                    fingerprint: json::checksum(&format!("{CONTRACT_FORMAT}{pointer}")),
                    pointer: Some(pointer),
                    in_definition: true,
                    ..Finding::about_run(
                        CONTRACT_FORMAT,
                        &message,
                        "Correct the file. `mcprove dump` writes a valid one.",
                    )
                },
            ));
            // Finding lines takes a second, slower reading of the file.
            if let Some(root) = findings
                .iter()
                .find(|finding| finding.pointer.is_some())
                .and_then(|_| source.document().ok())
            {
                findings.iter_mut().for_each(|it| {
                    it.location = it
                        .pointer
                        .as_ref()
                        .map(|pointer| source.location(root.locate(pointer)))
                });
            }
            assess::add_findings(&mut report, findings, settings);
            add_clients(&mut report, &traffic, &contract, settings);
            crate::activity::add_to(&mut report, &traffic, &contract, settings);
            report.servers = vec![Server {
                target: target.clone(),
                ..assess::server_of(&contract, &traffic)
            }];
            // The file is its own record, so the report repeats it only for a review.
            if settings.has_gate(Gate::Review) {
                report.set_surface(&contract);
            }
            report.skipped.push(Skipped::new(
                SkipCause::NotPossible,
                "messages and behaviour",
                "a contract holds only definitions",
                Some("a live TARGET"),
            ));
            applicable_gates(&traffic, &contract)
        };
    assess::add_gates(&mut report, &Gate::FOR_SERVERS, |gate| {
        settings.has_gate(gate) && applicable.contains(&gate)
    });
    (report.target, report.duration_ms) = (Some(target), millis(began.elapsed()));
    Ok(report)
}
