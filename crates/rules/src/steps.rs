//! Tells a finding's trial as steps: each call as it was sent, its answer, and what was expected.

use std::sync::Arc;

use mcprove_base::{json, redact, text};
use mcprove_model::{
    finding::{Deed, Step},
    traffic::{Exchange, Traffic},
    trial::{Act, Claim, Move, SetUp, Trial},
};
use mcprove_state::{answer::Answer, claims};
use regex_syntax::hir::{Hir, HirKind};
use serde_json::Value;

const ANSWER_CHARS: usize = 1200;
/// Stands for any text.
const GAP: &str = "…";

/// There is an exchange and an answer for each of the trial's moves.
pub(crate) fn of_trial(trial: &Trial, exchanges: &[&Exchange], answers: &[Answer]) -> Vec<Step> {
    let moves: Vec<&Move> = trial.moves().collect();
    let captured = |name: &str| {
        moves.iter().zip(answers).find_map(|(call, answer)| {
            let (_, spot) = call.captures.iter().find(|(known, _)| known == name)?;
            claims::captured(spot, answer)
        })
    };
    let mut made = exchanges.iter().zip(answers);
    in_order(&trial.acts, |call| {
        let Some((exchange, answer)) = made.next() else {
            return as_planned(call);
        };
        let broken = (call.conclusions.iter())
            .filter(|claim| claims::holds(claim, answer, captured) == Some(false));
        let expected: Vec<String> = broken.map(|claim| in_words(claim, captured)).collect();
        Step {
            is_wrong: !expected.is_empty(),
            expected,
            ..as_sent(exchange)
        }
    })
}

/// The calls that made what `exchanges` name, and then those, of which the last shows the fault.
pub(crate) fn after_set_up(
    set_up: &Arc<SetUp>,
    exchanges: &[&Exchange],
    traffic: &Traffic,
) -> Vec<Step> {
    let mut made = exchanges_of(set_up, traffic);
    let mut steps = in_order(&set_up.acts, |call| {
        made.pop()
            .flatten()
            .map_or_else(|| as_planned(call), as_sent)
    });
    steps.extend(of_calls(exchanges.iter().copied()));
    steps
}

/// The last one shows the fault.
pub(crate) fn of_calls<'e>(exchanges: impl Iterator<Item = &'e Exchange>) -> Vec<Step> {
    let mut steps: Vec<Step> = exchanges.map(as_sent).collect();
    if let Some(last) = steps.last_mut() {
        last.is_wrong = true;
    }
    steps
}

/// The last move's first. They stand just before the first exchange that has this set-up.
fn exchanges_of<'t>(set_up: &Arc<SetUp>, traffic: &'t Traffic) -> Vec<Option<&'t Exchange>> {
    let has_it = |it: &&Exchange| it.set_up.iter().any(|own| Arc::ptr_eq(own, set_up));
    let Some(first) = traffic.exchanges.iter().find(has_it) else {
        return Vec::new();
    };
    let earlier = traffic.exchanges[..first.index].iter().rev();
    let mut earlier = earlier.filter(|it| it.conn == first.conn && it.success().is_some());
    let moves = set_up.acts.iter().flat_map(Act::moves).rev();
    moves
        .map(|call| earlier.find(|it| it.subject() == Some(name_of(call))))
        .collect()
}

fn in_order(acts: &[Act], mut step_of: impl FnMut(&Move) -> Step) -> Vec<Step> {
    let mut steps = Vec::new();
    for act in acts {
        if let Act::Restart = act {
            steps.push(Step {
                deed: Deed::Restart,
                ..Step::default()
            });
        }
        for (place, call) in act.moves().iter().enumerate() {
            steps.push(Step {
                is_with_previous: place > 0,
                user: call.user.clone(),
                ..step_of(call)
            });
        }
    }
    steps
}

fn name_of(call: &Move) -> &str {
    call.uri.as_deref().unwrap_or(&call.tool)
}

fn as_planned(call: &Move) -> Step {
    Step {
        deed: match call.uri {
            Some(_) => Deed::Read,
            None => Deed::Call,
        },
        name: name_of(call).to_owned(),
        arguments: redact::value(&call.arguments),
        ..Step::default()
    }
}

fn as_sent(exchange: &Exchange) -> Step {
    let result = exchange.result().map(Answer::of_result);
    let answer = result.or(exchange.error().map(Answer::of_error));
    let said = match &answer {
        Some(answer) => Some(on_fewer_lines(&answer.text)),
        None => (exchange.failure.as_ref()).map(|failure| format!("(none: {failure})")),
    };
    Step {
        deed: match exchange.method() {
            "resources/read" => Deed::Read,
            _ => Deed::Call,
        },
        name: text::clip(exchange.subject().unwrap_or(exchange.method()), 300),
        arguments: redact::value(exchange.arguments()),
        answer: said.map(|said| text::clip(&said, ANSWER_CHARS)),
        is_refused: answer.is_some_and(|it| !it.is_real),
        ..Step::default()
    }
}

fn on_fewer_lines(said: &str) -> String {
    // Parsing would round a long integer, which may be the very fault.
    match json::try_parse(said) {
        Some(_) => said.lines().map(str::trim).collect::<Vec<_>>().join(" "),
        None => said.to_owned(),
    }
}

fn in_words(claim: &Claim, captured: impl Fn(&str) -> Option<Value>) -> String {
    let earlier = |name: &str| {
        let value = captured(name).unwrap_or_default();
        text::clip(&on_fewer_lines(&json::plain(&value)), 300)
    };
    match claim {
        Claim::Accepted => "an answer that is no refusal".to_owned(),
        Claim::Refused => "a refusal".to_owned(),
        Claim::Shows(pattern) => format!("an answer with {}", example_of(pattern)),
        Claim::Lacks(pattern) => format!("an answer without {}", example_of(pattern)),
        Claim::Repeats(name) => format!("the same answer as before: {}", earlier(name)),
        Claim::Quotes(name) => format!("an answer with {}", earlier(name)),
    }
}

/// The plainest text that a pattern matches, since the pattern itself is no reading for people.
fn example_of(pattern: &str) -> String {
    // With the flag `i`, each letter would be parsed as a class of two.
    let flagless = ["(?i)", "(?im)", "(?is)"]
        .iter()
        .find_map(|flags| pattern.strip_prefix(flags));
    let Ok(parsed) = regex_syntax::parse(flagless.unwrap_or(pattern)) else {
        return format!("/{}/", text::clip(pattern, 300));
    };
    let sketch = sketch(&parsed);
    let parts: Vec<&str> = sketch.split(GAP).filter(|it| !it.is_empty()).collect();
    format!("\"{}\"", text::clip(&parts.join(GAP), 300))
}

fn sketch(part: &Hir) -> String {
    match part.kind() {
        HirKind::Empty | HirKind::Look(_) => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
        HirKind::Class(_) => GAP.to_owned(),
        HirKind::Capture(group) => sketch(&group.sub),
        HirKind::Concat(parts) => parts.iter().map(sketch).collect(),
        HirKind::Alternation(choices) => choices.iter().take(1).map(sketch).collect(),
        HirKind::Repetition(repeated) => match (repeated.min, repeated.max) {
            (0, Some(1)) => String::new(),
            (0, _) => GAP.to_owned(),
            (least, _) => {
                let once = sketch(&repeated.sub);
                once.repeat((least as usize).min(ANSWER_CHARS / once.len().max(1) + 1))
            }
        },
    }
}

#[test]
fn a_pattern_is_told_by_an_example() {
    use mcprove_state::pattern;
    for (pattern, example) in [
        (pattern::sign("a.b"), "a.b"),
        (pattern::times("x1", 2), "x1…x1"),
        (pattern::intact("it's $$ <b>", true), "it's $$ <b>"),
    ] {
        assert_eq!(example_of(&pattern), format!("\"{example}\""));
    }
}
