//! How much of a server a check got to, and what that leaves of each gate's tick.

use std::collections::{BTreeSet, HashMap};

use mcprove_model::{
    Gate, Report, Severity,
    report::{Checked, Command, Reach, SkipCause, Skipped, Status, ToolOutcome},
    tested::Tested,
};

/// Works from the report alone, so that merged reports get the same treatment.
pub fn add_to(report: &mut Report) {
    // A contract names no transport, and nothing in it could have been called.
    let is_live = report.servers.iter().any(|it| it.transport.is_some());
    let mut broken_rules: HashMap<&str, BTreeSet<String>> = HashMap::new();
    for finding in report
        .findings
        .iter()
        .filter(|it| it.severity > Severity::Info)
    {
        if let Some(subject) = &finding.subject {
            broken_rules
                .entry(subject)
                .or_default()
                .insert(finding.rule.clone());
        }
    }
    let mut tools = std::mem::take(&mut report.tools);
    for tool in &mut tools {
        tool.findings = broken_rules
            .get(tool.name.as_str())
            .cloned()
            .unwrap_or_default();
        tool.unreached = (is_live && !tool.answered).then(|| why_unreached(tool, report));
    }
    report.tools = tools;
    let count = |has: fn(&ToolOutcome) -> bool| report.tools.iter().filter(|it| has(it)).count();
    let reach = Reach {
        tools: report.tools.len(),
        called: count(|tool| tool.calls > 0),
        answered: count(|tool| tool.answered),
        answered_a_probe: count(|tool| tool.answered_a_probe && !tool.answered),
    };
    report.reach = (is_live && reach.tools > 0).then_some(reach);
    if !matches!(report.command, Command::Check | Command::Fuzz) {
        return;
    }
    note_untested_state(report);
    let mut gates = std::mem::take(&mut report.gates);
    for gate in gates.iter_mut().filter(|it| it.status != Status::Skip) {
        gate.checked = Some(checked(gate.number, report, is_live));
        let is_unearned = match gate.checked {
            Some(Checked::Definitions) => is_live,
            Some(Checked::Nothing) => true,
            _ => was_cut_short(gate.number, report) || has_no_answer_to_go_on(gate.number, report),
        };
        if is_unearned && gate.status == Status::Pass {
            gate.status = Status::Skip;
        }
    }
    for gate in &mut gates {
        gate.checked.get_or_insert(Checked::Nothing);
    }
    report.gates = gates;
}

/// A writer that was never called has a line of its own.
fn has_untested_state(report: &Report) -> bool {
    report.tools.iter().any(|it| it.may_write && it.calls > 0)
        && !report.tested.as_ref().is_some_and(Tested::has_verdict)
}

fn note_untested_state(report: &mut Report) {
    let note = Skipped {
        gate: Some(Gate::Behaviour),
        ..Skipped::new(
            SkipCause::NotPossible,
            "what it stores",
            "it has tools that may write, but nothing that they write was read back and compared",
            Some("mcprove map to see what was learned"),
        )
    };
    // Of merged reports, another may have tested what one did not.
    report.skipped.retain(|it| *it != note);
    let mut gates = report.gates.iter();
    if gates.any(|it| it.number == Gate::Behaviour && it.has_judged()) && has_untested_state(report)
    {
        report.skipped.push(note);
    }
}

fn why_unreached(tool: &ToolOutcome, report: &Report) -> String {
    if tool.answered_from_stand_in {
        return "it answered from the stand-in's made-up data".to_owned();
    }
    let own = || report.skipped.iter().filter(|it| it.subject == tool.name);
    let with = |cause| own().find(|it| it.cause == cause);
    let skipped = match tool.calls {
        0 => with(SkipCause::Busy).or(own().next()),
        _ => with(SkipCause::Busy),
    };
    match (skipped, &tool.preview) {
        (Some(skipped), _) => skipped.reason.clone(),
        (None, Some(said)) => format!(
            "no call got a real answer: {}",
            mcprove_base::text::quote(said)
        ),
        (None, None) if tool.calls > 0 => "no call got a real answer".to_owned(),
        (None, None) => "it was not called".to_owned(),
    }
}

fn was_cut_short(gate: Gate, report: &Report) -> bool {
    let cuts = |it: &Skipped| match (it.cause, it.gate) {
        (_, Some(own)) => it.cuts_short() && own == gate,
        // One that names no gate cost us the connection.
        (SkipCause::Busy, None) => Gate::FOR_SERVERS.contains(&gate),
        (SkipCause::Limit, None) => calls_tools(gate),
        _ => false,
    };
    report.skipped.iter().any(cuts)
}

fn calls_tools(gate: Gate) -> bool {
    matches!(gate, Gate::Security | Gate::Behaviour)
}

fn has_no_answer_to_go_on(gate: Gate, report: &Report) -> bool {
    calls_tools(gate) && report.has_no_real_answer()
}

fn checked(gate: Gate, report: &Report, is_live: bool) -> Checked {
    if !Gate::FOR_SERVERS.contains(&gate) {
        return Checked::Fully;
    }
    if !is_live {
        return Checked::Definitions;
    }
    let is_gap = |it: &Skipped| match (it.cause, gate) {
        (SkipCause::Spared, _) => it.gate == Some(gate),
        (SkipCause::NotAllowed, Gate::Security) => it.flag.as_deref() == Some("--active"),
        _ => false,
    };
    let has_gap = was_cut_short(gate, report) || report.skipped.iter().any(is_gap);
    let was_answered = |method| report.timings.iter().any(|it| it.name == method);
    match (gate, report.reach) {
        (Gate::Security, Some(Reach { called: 0, .. })) => Checked::Definitions,
        (Gate::Resources, _) if !was_answered("resources/read") => Checked::Definitions,
        (Gate::Prompts, _) if !was_answered("prompts/get") => Checked::Definitions,
        (Gate::Behaviour, Some(Reach { called: 0, .. })) => Checked::Nothing,
        (Gate::Security | Gate::Behaviour, Some(reach)) if reach.answered < reach.tools => {
            Checked::Partly
        }
        (Gate::Behaviour, _) if has_untested_state(report) => Checked::Partly,
        _ if has_gap => Checked::Partly,
        _ => Checked::Fully,
    }
}
