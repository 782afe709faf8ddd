//! What came of a model's tasks, as a table and labelled lines. They are plain text, still to be escaped.

use mcprove_base::{
    json,
    text::{self, count},
};
use mcprove_model::{
    conversation::{CallOutcome, ToolCall},
    evals::{Advice, Evals, Run, Score, Shift, SlipKind},
    report::Status,
};

use crate::duration;

pub const HEADS: [&str; 8] = [
    "Model",
    "Passed",
    "95% interval",
    "Not run",
    "Calls",
    "Failed calls",
    "Tokens",
    "Time",
];

/// The last four columns are means for a run.
pub fn rows(evals: &Evals) -> Vec<Vec<String>> {
    let row = |score: &Score| {
        let mean = |total: f64| total / score.ran() as f64;
        let about = if score.estimated { "~" } else { "" };
        let figure = |said: String| if score.ran() > 0 { said } else { "-".into() };
        let rate = score.pass_rate.unwrap_or_default();
        vec![
            model(&score.model, score.replayed, score.on_base),
            figure(format!("{} of {} ({rate:.0}%)", score.passed, score.ran())),
            (score.interval).map_or("-".into(), |[low, high]| format!("{low:.0}-{high:.0}%")),
            score.not_run.to_string(),
            figure(format!("{:.1}", mean(score.calls as f64))),
            figure(format!("{:.1}", mean(score.failed_calls as f64))),
            figure(format!("{about}{:.0}", mean(score.tokens as f64))),
            figure(text::duration(duration(
                score.duration_ms / score.ran().max(1) as f64,
            ))),
        ]
    };
    evals.models.iter().map(row).collect()
}

pub fn model(name: &str, is_replayed: bool, is_on_base: bool) -> String {
    match (is_replayed, is_on_base) {
        (true, _) => format!("{name} (replay)"),
        (_, true) => format!("{name} (base)"),
        _ => name.to_owned(),
    }
}

pub fn measures(evals: &Evals, most_shown: usize) -> Vec<(&'static str, String)> {
    let mut lines: Vec<_> = evals
        .shifts
        .iter()
        .flat_map(|it| of_shift(it, most_shown))
        .collect();
    let shown = evals.advice.iter().take(most_shown);
    lines.extend(shown.map(|it| ("to fix", of_advice(it))));
    if let Some(more @ 1..) = evals.advice.len().checked_sub(most_shown) {
        lines.push(("to fix", format!("{more} more, which --verbose shows")));
    }
    lines
}

fn of_advice(Advice { slip, runs }: &Advice) -> String {
    let (tool, runs) = (&slip.tool, count(*runs, "run"));
    let detail = slip.detail.as_deref().unwrap_or_default();
    match (slip.kind, &slip.other) {
        (SlipKind::Confused, Some(other)) => format!(
            "{other} was taken for {tool}, in {runs}. Say in both descriptions when to use which."
        ),
        (SlipKind::Confused | SlipKind::Overlooked, _) => format!(
            "{tool}: it was needed and not called, in {runs}. Say in its description what it is for, in a user's words."
        ),
        (SlipKind::Unwanted, _) => format!(
            "{tool}: it was called where it must not be, in {runs}. Say in its description when not to use it."
        ),
        (SlipKind::Parameter, Some(name)) => format!(
            "{tool}: `{name}` was misused in {runs} ({detail}). Describe the parameter, with an example."
        ),
        (SlipKind::Parameter, None) => format!(
            "{tool}: its arguments were wrong in {runs} ({detail}). Make the schema simpler, or give an example."
        ),
        (SlipKind::Misread, _) => format!(
            "{tool}: its call worked but left the data wrong, in {runs}, as with {detail}. Check that it does what its description says."
        ),
        (SlipKind::Invented, _) => format!(
            "{tool}: there is no such tool, but it was asked for in {runs}. Look for a description that suggests it."
        ),
        (SlipKind::Refused, _) => format!(
            "{tool}: it refused arguments that its schema allows, in {runs}: {}. Say what it needs.",
            text::quote(detail)
        ),
    }
}

fn of_shift(shift: &Shift, most_shown: usize) -> Vec<(&'static str, String)> {
    let (model, points, [low, high]) = (&shift.model, shift.points, shift.interval);
    let verdict = match (shift.is_better(), shift.is_worse()) {
        (true, _) => "the change helped",
        (_, true) => "the change hurt",
        _ => "within chance; more --trials could tell",
    };
    let said = format!("{model}: {points:+.0} points ({low:+.0} to {high:+.0}), {verdict}");
    let lists = [
        ("worse at", &shift.worse),
        ("better at", &shift.better),
        ("look at", &shift.suspects),
    ];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    let lists = lists.map(|(label, names)| (label, text::list(names, most_shown)));
    std::iter::once(("pass rate", said)).chain(lists).collect()
}

pub fn word(run: &Run) -> &'static str {
    match run.status {
        Status::Pass => "pass",
        Status::Fail => "fail",
        Status::Skip => "not run",
    }
}

pub fn figures(run: &Run) -> String {
    let conversations = || run.conversations.iter();
    let tokens = conversations().fold(0, |sum: usize, it| sum.saturating_add(it.tokens()));
    format!(
        "{} · {} · {}",
        model(&run.model, run.replayed, run.on_base),
        count(conversations().flat_map(|it| it.calls()).count(), "call"),
        count(tokens, "token")
    )
}

pub fn arguments(call: &ToolCall) -> String {
    json::plain(&call.arguments).into_owned()
}

pub fn fate(call: &ToolCall) -> Option<&'static str> {
    match call.outcome {
        CallOutcome::Answered => None,
        CallOutcome::Failed => Some("failed"),
        CallOutcome::Invalid => Some("invalid, so not sent"),
        CallOutcome::NotMade => Some("not made"),
    }
}
