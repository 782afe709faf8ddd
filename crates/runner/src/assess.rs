//! Has the rules judge some traffic, and puts what they say into a report.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use mcprove_base::{json, text};
use mcprove_model::{
    Contract, Finding, Gate, ItemKind, Probe, Report, ServerSpec, Severity,
    finding::Call,
    report::{GateOutcome, Ignored, Server, SkipCause, Skipped, Status, Timing},
    server::SandboxMode,
    traffic::{Exchange, Traffic},
};
use mcprove_rules::{Rule, Run, Trait, has_trait};

use crate::{Settings, settings::Ignore};

/// What the selected gates find, at the severities that the user set.
pub fn findings(traffic: &Traffic, contract: &Contract, settings: &Settings) -> Vec<Finding> {
    findings_in(
        &Run::new(traffic, contract, settings.thresholds).with_clients(&settings.clients),
        settings,
    )
}

pub fn findings_in(run: &Run, settings: &Settings) -> Vec<Finding> {
    let is_about_files = !run.artifacts.trees.is_empty();
    let wanted = |rule: &Rule| {
        let is_selected = settings.has_gate(rule.gate) || rule.has(Trait::InAnyFileGate);
        let is_off = settings.severities.get(rule.id) == Some(&None);
        // Whatever was asked for, the reason why it could not be tested belongs in the report.
        let is_wanted = rule.has(Trait::NoConnection) || (is_selected && !is_off);
        is_wanted && rule.gate.is_for_files() == is_about_files
    };
    let mut findings = mcprove_rules::judge(run, wanted);
    for finding in &mut findings {
        finding.severity = settings
            .severities
            .get(&finding.rule)
            .copied()
            .flatten()
            .unwrap_or(finding.severity);
        if finding.severity == Severity::Warning && settings.strict_gates.contains(&finding.gate) {
            finding.severity = Severity::Error;
        }
    }
    findings
}

pub fn findings_of_gate(run: &Run, gate: Gate, settings: &Settings) -> Vec<Finding> {
    let gates = vec![gate];
    findings_in(
        run,
        &Settings {
            gates,
            ..settings.clone()
        },
    )
    .into_iter()
    .filter(|it| it.gate == gate)
    .collect()
}

/// Whether a finding belongs in a run that is about behaviour, where style advice would be noise.
pub fn is_about_behaviour(finding: &Finding) -> bool {
    finding.severity == Severity::Error
        || (finding.severity == Severity::Warning
            && (finding.pointer.is_none() || finding.gate == Gate::Security))
}

fn is_ignored_by(ignore: &Ignore, finding: &Finding) -> bool {
    let subject = finding.subject.as_deref().unwrap_or_default();
    ignore.rule == finding.rule
        && ignore
            .message
            .iter()
            .all(|part| finding.message.contains(part))
        && ignore.subject.iter().all(|glob| glob.matches(subject))
}

pub fn ignore_reason<'s>(finding: &Finding, settings: &'s Settings) -> Option<&'s str> {
    let applying = settings
        .ignores
        .iter()
        .find(|it| is_ignored_by(it, finding));
    applying.map(|ignore| ignore.reason.as_str())
}

/// One that matches nothing is stale or misspelt, and would hide the fault if it came back.
pub fn add_unused_ignores(report: &mut Report, settings: &Settings) {
    let has_run = |ignore: &&Ignore| {
        let gate = mcprove_rules::find(&ignore.rule).map(|rule| rule.gate);
        report
            .gates
            .iter()
            .any(|it| Some(it.number) == gate && it.status != Status::Skip)
    };
    let is_unused = |ignore: &&Ignore| {
        !report
            .ignored
            .iter()
            .any(|it| is_ignored_by(ignore, &it.finding))
    };
    let unused = settings.ignores.iter().filter(has_run).filter(is_unused);
    report.unused_ignores = unused
        .map(|it| format!("{} ({})", it.rule, it.reason))
        .collect();
}

/// Adds findings to a report, merging those that it has already, and puts what to fix first at the top.
pub fn add_findings(report: &mut Report, findings: Vec<Finding>, settings: &Settings) {
    let mut known: HashMap<String, usize> = report
        .findings
        .iter()
        .enumerate()
        .map(|(at, it)| (it.fingerprint.clone(), at))
        .collect();
    for finding in findings {
        if let Some(reason) = ignore_reason(&finding, settings) {
            if report
                .ignored
                .iter()
                .all(|ignored| ignored.finding.fingerprint != finding.fingerprint)
            {
                report.ignored.push(Ignored {
                    reason: reason.to_owned(),
                    finding,
                });
            }
        } else if let Some(&index) = known.get(&finding.fingerprint) {
            let first = &mut report.findings[index];
            let count = first.count.saturating_add(finding.count);
            if finding.severity > first.severity {
                *first = finding;
            }
            first.count = count;
        } else {
            known.insert(finding.fingerprint.clone(), report.findings.len());
            report.findings.push(finding);
        }
    }
    // Protocol errors break every call; protocol warnings are mostly the SDK's doing.
    let urgency = |finding: &Finding| match (finding.gate, finding.severity) {
        (Gate::Security, _) => 0,
        _ if has_trait(finding, Trait::FindsSecrets) => 0,
        (Gate::Protocol, Severity::Error) => 1,
        (Gate::Protocol, _) if finding.subject.is_none() => 4,
        (Gate::Behaviour, _) => 2,
        _ => 3,
    };
    report
        .findings
        .sort_by_key(|finding| (Reverse(finding.severity), urgency(finding)));
}

/// Gives each finding that a call can show a command line that makes the call.
pub fn add_reproductions(report: &mut Report, server: &ServerSpec) {
    for finding in &mut report.findings {
        let revision = finding.revisions.last().filter(|only| {
            report
                .servers
                .iter()
                .any(|server| server.revisions.last() > Some(only))
        });
        let protocol = revision.map_or(String::new(), |revision| format!(" --protocol {revision}"));
        let server = for_repeating(finding, server);
        // One call cannot repeat a story.
        finding.reproduce = finding
            .calls
            .last()
            .filter(|_| finding.trial.is_empty())
            .map(|call| {
                format!(
                    "mcprove call {}{protocol} {}",
                    call_words(call),
                    server.as_arguments()
                )
            });
    }
}

/// The server as it must be started to repeat a finding's calls.
pub fn for_repeating(finding: &Finding, server: &ServerSpec) -> ServerSpec {
    let mut server = server.clone();
    server.client_capabilities.apps |= finding.needs_apps;
    if finding.needs_sandbox {
        server.sandbox = Some(SandboxMode::Require);
    }
    server
}

fn call_words(call: &Call) -> String {
    // As JSON escapes, hidden characters survive being shown and pasted.
    let escape = |c: char| match c {
        _ if c.is_control() || text::is_invisible(c) => c
            .encode_utf16(&mut [0; 2])
            .iter()
            .map(|unit| format!("\\u{unit:04x}"))
            .collect(),
        _ => c.to_string(),
    };
    let arguments: String = call.arguments.to_string().chars().map(escape).collect();
    format!(
        "{} --args {}",
        text::shell_word(&call.tool),
        text::shell_word(&arguments)
    )
}

/// Adds how each of these gates went. One with no error has passed only if it `ran`.
pub fn add_gates(report: &mut Report, gates: &[Gate], ran: impl Fn(Gate) -> bool) {
    for &gate in gates {
        let has_error = report
            .findings_of(Severity::Error)
            .any(|finding| finding.gate == gate);
        let status = if has_error {
            Status::Fail
        } else if ran(gate) {
            Status::Pass
        } else {
            Status::Skip
        };
        report.gates.push(GateOutcome {
            number: gate,
            name: gate.name().to_owned(),
            status,
            checked: None,
        });
    }
    report.gates.sort_by_key(|gate| gate.number);
}

pub fn add_server(report: &mut Report, server: Server) {
    let is_same = |known: &&mut Server| {
        (&known.name, &known.version, known.transport)
            == (&server.name, &server.version, server.transport)
    };
    match report.servers.iter_mut().find(is_same) {
        Some(known) => {
            known.revisions.extend(server.revisions);
            known.revisions.sort();
            known.revisions.dedup();
        }
        None => report.servers.push(server),
    }
}

pub fn server_of(contract: &Contract, traffic: &Traffic) -> Server {
    let first = traffic
        .connections
        .values()
        .find(|connection| connection.revision.is_some());
    Server {
        sandbox: traffic.connections.values().find_map(|it| it.sandbox),
        name: text::clip(json::text(&contract.info["name"]), 100),
        version: text::clip(json::text(&contract.info["version"]), 100),
        target: first
            .map(|connection| connection.target.clone())
            .unwrap_or_default(),
        transport: first.map(|connection| connection.transport),
        revisions: contract.revisions.clone(),
    }
}

pub fn add_skipped(report: &mut Report, traffic: &Traffic) {
    for skipped in &traffic.skipped {
        if !report.skipped.contains(skipped) {
            report.skipped.push(skipped.clone());
        }
    }
}

/// A probe whose answer we do not wait for is not sent again when a rate limit keeps it out.
pub fn add_probes_turned_away(report: &mut Report, traffic: &Traffic) {
    let sent_as = |probe| traffic.exchanges.iter().filter(move |it| it.is(probe));
    let busy = traffic.exchanges.iter().filter(|it| it.was_too_busy());
    for probe in busy
        .filter_map(|it| it.probe)
        .filter(|it| it.is_irregular())
    {
        let subject = format!("the {} probe", probe.name());
        if sent_as(probe).all(Exchange::was_too_busy)
            && report.skipped.iter().all(|it| it.subject != subject)
        {
            let reason = "the server was too busy (a rate limit)";
            report.skipped.push(Skipped {
                gate: probe.gate().or(Some(Gate::Protocol)),
                ..Skipped::new(SkipCause::Busy, &subject, reason, Some("lift its limit"))
            });
        }
    }
}

/// Names the schemas of called tools that our engine could hold no value against in full.
pub fn add_unchecked_schemas(report: &mut Report, run: &Run) {
    let mut seen = HashSet::new();
    for (call, tool) in run.calls() {
        let name = call.subject().unwrap_or_default();
        if !seen.insert(name) {
            continue;
        }
        for (member, schema) in [
            ("inputSchema", tool.input()),
            ("outputSchema", tool.output()),
        ] {
            if let Some(why) = schema.and_then(|schema| schema.why_unsure()) {
                let reason = format!("a part of its {member}, as {why}");
                let remedy = "a simpler pattern, with maxLength for the length";
                let skipped = Skipped::new(SkipCause::NotPossible, name, &reason, Some(remedy));
                report.skipped.push(skipped);
            }
        }
    }
}

/// The latency of lists and of ordinary calls.
pub fn timings(traffic: &Traffic) -> Vec<Timing> {
    let mut samples: BTreeMap<String, Vec<Duration>> = BTreeMap::new();
    let ordinary = |sent: &&Exchange| {
        matches!(
            sent.probe,
            None | Some(Probe::Valid | Probe::Repeat | Probe::AtOnce)
        ) && sent.reply.is_some()
    };
    for exchange in traffic.exchanges.iter().filter(ordinary) {
        let name = match (exchange.method(), exchange.subject()) {
            ("tools/call", Some(tool)) => text::clip(tool, 100),
            (method, named) if named.is_some() || ItemKind::listed_by(method).is_some() => {
                method.to_owned()
            }
            _ => continue,
        };
        let name = if exchange.is(Probe::AtOnce) {
            format!("{name} (at once)")
        } else {
            name
        };
        samples.entry(name).or_default().extend(exchange.duration());
    }
    samples
        .into_iter()
        .filter_map(|(name, samples)| Timing::of(name, &samples))
        .collect()
}
