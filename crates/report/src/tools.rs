//! Sentences on the tools: how many answered, what they did, and the annotations that they earned.

use std::collections::BTreeMap;

use mcprove_base::{files, text};
use mcprove_model::{Effect, report::ToolOutcome};

/// Labelled lines.
pub fn measures(tools: &[ToolOutcome], names_shown: usize) -> Vec<(&'static str, String)> {
    if tools.is_empty() {
        return Vec::new();
    }
    let mut lines = Vec::new();
    let names_of = |did: fn(&Effect) -> bool| -> Vec<&str> {
        let doers = tools.iter().filter(|tool| tool.effects.iter().any(did));
        doers.map(|tool| tool.name.as_str()).collect()
    };
    for (what, names) in [
        ("wrote files", names_of(|it| it.path().is_some())),
        (
            "started programs",
            names_of(|it| matches!(it, Effect::Started { .. })),
        ),
        ("tried to connect", names_of(Effect::is_connection)),
    ] {
        if !names.is_empty() {
            lines.push((
                "effects",
                format!("{what}: {}", text::list(&names, names_shown)),
            ));
        }
    }
    let mut by_annotation: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for tool in tools {
        for annotation in earned(tool) {
            by_annotation
                .entry(annotation)
                .or_default()
                .push(&tool.name);
        }
    }
    for (annotation, names) in by_annotation {
        lines.push((
            "could add",
            format!("{annotation} to {}", text::list(&names, names_shown)),
        ));
    }
    lines.push(("tools", reach(tools)));
    lines
}

fn reach(tools: &[ToolOutcome]) -> String {
    let called = tools.iter().filter(|tool| tool.calls > 0).count();
    let answered = tools.iter().filter(|tool| tool.answered).count();
    let tokens = tools
        .iter()
        .fold(0usize, |sum, tool| sum.saturating_add(tool.tokens));
    let made_up = tools.iter().filter(|tool| tool.answered_from_stand_in);
    let calls = match (called, made_up.count()) {
        (0, _) => "none called".to_owned(),
        (_, 0) => format!("{called} called, {answered} gave a real answer"),
        (_, made_up) => format!(
            "{called} called, {answered} gave a real answer, {made_up} answered from the stand-in's data"
        ),
    };
    format!("{} listed (about {tokens} tokens), {calls}", tools.len())
}

/// Its calls, findings and effects, or why it was not reached.
pub fn row(tool: &ToolOutcome) -> String {
    let mut parts = Vec::new();
    if tool.calls > 0 {
        parts.push(text::count(tool.calls, "call"));
    }
    if !tool.findings.is_empty() {
        parts.push(rules(tool));
    }
    parts.extend(tool.unreached.clone());
    parts.extend(effects(tool).into_iter().take(2));
    parts.join(" · ")
}

pub fn rules(tool: &ToolOutcome) -> String {
    Vec::from_iter(tool.findings.iter().cloned()).join(", ")
}

/// `readOnlyHint: true`, and so on.
pub fn earned(tool: &ToolOutcome) -> Vec<String> {
    let annotations = tool.earned_annotations.iter();
    annotations
        .map(|(hint, value)| format!("{hint}: {value}"))
        .collect()
}

pub fn effects(tool: &ToolOutcome) -> Vec<String> {
    let told = |effect: &Effect| match effect.path() {
        Some(path) => (effect.to_string()).replacen(path, &files::from_here(path), 1),
        None => effect.to_string(),
    };
    Vec::from_iter(tool.effects.iter().map(|it| text::clip(&told(it), 160)))
}
