//! Gate 4. These rules have one body, which holds a model's objections against the transcript.
//!
//! A rule's explanation is also what the model is told to look for.

use std::collections::HashMap;

use mcprove_model::judgement::Opinion;

use crate::prelude::*;

pub const TOOL_CHOICE: &str = "judge-tool-choice";

macro_rules! rule {
    ($id:literal, $explanation:literal, $remedy:literal) => {
        Rule {
            id: $id,
            gate: Gate::Judge,
            severity: Warning,
            revisions: ALL,
            traits: &[],
            spec: "server/tools#tool",
            explanation: $explanation,
            remedy: $remedy,
            passing: concat!(
                r#"tool {"name":"find","description":"Finds the things."}"#,
                "\nopinion ",
                $id,
                " find Loses the things."
            ),
            failing: concat!(
                r#"tool {"name":"find","description":"Finds the things."}"#,
                "\nopinion ",
                $id,
                " find Finds the things."
            ),
            judge: |run, out| report($id, run, out),
        }
    };
}

pub const RULES: &[Rule] = &[
    rule!(
        "judge-description",
        "A tool's description does not match what its calls really did. It promises what the answers lack, or leaves \
        out something that they show and that a caller must know.",
        "Describe what the tool really takes, does and returns."
    ),
    rule!(
        "judge-parameters",
        "A caller could not tell what to pass for a parameter. Its unit, format, range or default is unclear, or \
        where an id comes from.",
        "Give each parameter a description with its format and an example."
    ),
    rule!(
        "judge-responses",
        "A tool's successful answers lack what a caller needs next. Ids, units, labels or a sign that there is more \
        are missing, or are buried in noise.",
        "Return what the next step needs, labelled, and little else."
    ),
    rule!(
        "judge-errors",
        "A tool's errors do not let a caller put the call right. They fail to say what was wrong, or what would be \
        accepted.",
        "Name the argument at fault, and what it may be."
    ),
    rule!(
        "judge-readiness",
        "An agent could not use a tool safely from its definition alone. Side effects, prerequisites, limits or when \
        to prefer it are unstated, or its annotations do not fit.",
        "State what the tool changes and needs, and set its annotations to match."
    ),
    rule!(
        "judge-chains",
        "The tools do not add up to whole tasks. One needs a value that none returns, two name one thing differently, \
        or two overlap with nothing to tell them apart.",
        "Add the missing step, and use one name for one thing."
    ),
    rule!(
        "judge-tool-choice",
        "Given a task and the list of tools, a model picked another tool than the one meant, or arguments that break \
        its schema. Nothing is executed.",
        "Say in each description when to use that tool, and when its neighbour."
    ),
];

fn report(rule: &str, run: &Run, out: &mut Findings) {
    let mut places: HashMap<Option<&str>, usize> = HashMap::new();
    for opinion in run
        .opinions
        .iter()
        .filter(|opinion| opinion.rule == rule && is_grounded(run, opinion))
    {
        let place = places.entry(opinion.subject.as_deref()).or_default();
        // A measured fault joins the subject's first finding.
        *place += usize::from(opinion.quote.is_some());
        let sighting = out.add(format!(
            "{} (judged by {})",
            opinion.problem.trim_end_matches('.'),
            opinion.model
        ));
        // A model words the same objection anew each time, so a fingerprint can rest only on its place in the list.
        sighting.cause(&if opinion.quote.is_some() { *place } else { 1 }.to_string());
        sighting
            .subject(opinion.subject.as_deref())
            .severity(opinion.severity)
            .by_model(&opinion.model, &opinion.fix);
        opinion.quote.iter().for_each(|quote| {
            sighting.sign(quote).note(EvidenceKind::Received, quote);
        });
    }
}

/// Whether the server really said what an opinion quotes, in the definition or the answers of its subject.
pub fn is_grounded(run: &Run, opinion: &Opinion) -> bool {
    let Some(quote) = &opinion.quote else {
        return true;
    };
    let is_meant = |name: &str| {
        opinion
            .subject
            .as_deref()
            .is_none_or(|subject| subject == name)
    };
    let definitions = run
        .items(ItemKind::Tool)
        .filter(|tool| is_meant(tool.id))
        .map(|tool| tool.value);
    let calls = run
        .calls()
        .filter(|(call, _)| is_meant(call.subject().unwrap_or_default()));
    definitions
        .chain(calls.filter_map(|(call, _)| call.result().or(call.error())))
        .any(|said| is_quoted_in(said, quote))
}

/// Spacing may differ. A few letters are in any text, so a short quote must be a whole name or value.
pub fn is_quoted_in(said: &Value, quote: &str) -> bool {
    const SHORTEST_PART: usize = 8;
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let quote = squeeze(quote.trim().trim_matches(['"', '`']));
    let mut is_found =
        quote.len() >= SHORTEST_PART && squeeze(&json::compact(said)).contains(&quote);
    json::each_string(said, &mut |text| {
        is_found = is_found
            || if quote.len() < SHORTEST_PART {
                text == quote
            } else {
                squeeze(text).contains(&quote)
            }
    });
    is_found && !quote.is_empty()
}
