//! A report's row for each tool: how far its calls got, and what they did.

use std::collections::HashMap;

use mcprove_base::text;
use mcprove_model::{
    Contract, Effect, ItemKind, Probe, Report, answer,
    report::{SkipCause, Skipped, ToolOutcome},
    rpc,
    traffic::{Exchange, Traffic},
};
use serde_json::Value;

use crate::{Settings, assess};

/// Of each kind.
const EFFECTS_SHOWN: usize = 3;

/// Adds the rows, what was tested of the state, and what was left unchecked.
pub fn add_to(report: &mut Report, traffic: &Traffic, contract: &Contract, settings: &Settings) {
    let mut calls: HashMap<&str, Vec<&Exchange>> = HashMap::new();
    for call in &traffic.exchanges {
        if call.method() == "tools/call" && call.is_regular() {
            calls
                .entry(call.subject().unwrap_or_default())
                .or_default()
                .push(call);
        }
    }
    if report.tools.is_empty() {
        let row = |tool| ToolOutcome {
            name: text::clip(ItemKind::Tool.id_of(tool), 300),
            tokens: mcprove_rules::estimate_tokens(tool),
            may_write: !settings.is_read_only(tool),
            ..ToolOutcome::default()
        };
        report.tools = contract.tools().iter().map(row).collect();
    }
    for row in &mut report.tools {
        let Some(calls) = calls.get(row.name.as_str()) else {
            continue;
        };
        row.calls += calls.len();
        // A tool that says that it writes may keep what it is sent where we cannot see it.
        let says_it_writes = |tool: &Value| tool["annotations"]["readOnlyHint"] == false;
        if traffic.readers.contains(&row.name) {
            row.may_write = contract
                .find(ItemKind::Tool, &row.name)
                .is_some_and(says_it_writes);
        }
        let mut ordinary = calls.clone();
        ordinary.retain(|call| matches!(call.probe, None | Some(Probe::Valid)));
        add_answer(row, &ordinary);
        // Those of ordinary calls are the first to be shown.
        for effect in ordinary.iter().chain(calls).flat_map(|call| &call.effects) {
            add_effect(row, effect);
            if matches!(effect, Effect::Unlisted { .. }) {
                let reason = format!("some of its effects, as it {effect}");
                let skipped = Skipped::new(SkipCause::NotPossible, &row.name, &reason, None);
                if !report.skipped.contains(&skipped) {
                    report.skipped.push(skipped);
                }
            }
        }
        let mut telling = calls.iter().filter(|call| {
            call.failure.is_some() || matches!(call.probe, None | Some(Probe::Valid))
        });
        if let Some(reason) = telling.find_map(|call| traffic.hindrance(call)) {
            let remedy = "--env to name what it writes to, or --sandbox off";
            let reason = format!("some of its calls, as {reason}");
            let skipped = Skipped::new(SkipCause::NotPossible, &row.name, &reason, Some(remedy));
            if !report.skipped.contains(&skipped) {
                report.skipped.push(skipped);
            }
        }
        if let Some(tool) = contract.find(ItemKind::Tool, &row.name)
            && calls.iter().all(|call| traffic.is_sandboxed(call))
        {
            add_earned_annotations(row, tool, calls, traffic);
        }
    }
    add_answers_to_probes(report, traffic);
    crate::left_behind::add_to(report, traffic);
    for tested in &traffic.tested {
        report.add_tested(tested.clone());
    }
    report.written = traffic.written.clone();
    assess::add_skipped(report, traffic);
}

fn add_answers_to_probes(report: &mut Report, traffic: &Traffic) {
    let mut unanswered: HashMap<String, &mut ToolOutcome> = (report.tools.iter_mut())
        .filter(|row| !row.answered)
        .map(|row| (row.name.clone(), row))
        .collect();
    for call in &traffic.exchanges {
        // To take invalid arguments is no sign that a tool works.
        let is_staged = call.is(Probe::Upstream) || call.is(Probe::Described);
        let counts = is_staged || (call.is_regular() && !call.is(Probe::Invalid));
        if counts
            && call.method() == "tools/call"
            && let Some(row) = unanswered.get_mut(call.subject().unwrap_or_default())
        {
            let is_real = call.result().is_some_and(answer::is_real);
            row.answered_a_probe |= is_real;
            row.answered_from_stand_in |=
                is_real && call.upstream.iter().any(|it| it.gave_made_up_data());
        }
    }
}

fn add_answer(row: &mut ToolOutcome, calls: &[&Exchange]) {
    if row.answered {
        return;
    }
    let real = calls
        .iter()
        .find(|call| call.result().is_some_and(answer::is_real));
    row.answered = real.is_some_and(|call| !call.shows_made_up_data());
    if let Some(call) = real.or(calls.first())
        && (real.is_some() || row.preview.is_none())
    {
        let said = call
            .result()
            .map(rpc::result_text)
            .or(call.error().map(rpc::describe_error));
        let said = said.or(call.failure.as_ref().map(ToString::to_string));
        row.preview = said.map(|said| text::clip(&said, 200));
    }
}

fn add_effect(row: &mut ToolOutcome, effect: &Effect) {
    let is_log_or_cache = effect.path().is_some() && effect.data_path().is_none();
    let same_kind = row
        .effects
        .iter()
        .filter(|known| std::mem::discriminant(*known) == std::mem::discriminant(effect));
    if !is_log_or_cache && same_kind.count() < EFFECTS_SHOWN && !row.effects.contains(effect) {
        row.effects.push(effect.clone());
    }
}

/// Only what a tool was seen to do earns an annotation. That it was not seen to write, or to
/// connect, says nothing of other arguments, so no hint that lowers a client's guard is advised.
fn add_earned_annotations(
    row: &mut ToolOutcome,
    tool: &Value,
    calls: &[&Exchange],
    traffic: &Traffic,
) {
    // What a payload made it do is a fault to be fixed.
    let meant = calls.iter().filter(|call| !call.is(Probe::Injection));
    let effects: Vec<&Effect> = meant.flat_map(|call| &call.effects).collect();
    let mut earned = Vec::new();
    // A reader's first call may have set up the store.
    if effects.iter().any(|it| it.is_on_users_data()) && !traffic.readers.contains(&row.name) {
        earned.push(("readOnlyHint", false));
    }
    let destroys = |effect: &Effect| {
        effect.is_on_users_data()
            && matches!(effect, Effect::Removed { .. } | Effect::Overwrote { .. })
    };
    if calls.iter().any(|call| call.effects.iter().any(destroys)) {
        earned.push(("destructiveHint", true));
    }
    if effects
        .iter()
        .any(|it| it.is_connection() && !it.is_local_connection())
    {
        earned.push(("openWorldHint", true));
    }
    for (hint, value) in earned {
        // Where the author has decided, only a rule may contradict them.
        if tool["annotations"][hint].is_null() {
            row.earned_annotations.insert(hint.to_owned(), value);
        }
    }
}
