//! Copies of an answer with one thing changed. A good test fails on each of them.

use mcprove_base::{json, text};
use mcprove_doc::variables::Variables;
use serde_json::Value;

use crate::sequence::{
    action::{Action, Observed},
    expect::Check,
    step::Step,
};

/// For each step, so that one long answer does not decide the whole score.
const MOST_FIELDS: usize = 12;

/// Whether an expectation that its author wrote, and not the implied one of success, would fail on a wrong answer.
pub fn is_any_noticed(
    step: &Step,
    action: &Action,
    seen: &Observed,
    variables: &Variables,
) -> bool {
    let written = || step.expect.iter().filter(|it| it.at != step.at);
    let is_noticed = |(_, mutant): &(String, Observed)| {
        written().any(|it| !it.check.verify(mutant, variables).is_empty())
    };
    // A refusal that is dressed as a success has no flag to flip.
    written().any(|it| matches!(it.check, Check::Refused(true)))
        || mutants(action, seen).iter().any(is_noticed)
}

pub(crate) fn mutants(action: &Action, seen: &Observed) -> Vec<(String, Observed)> {
    let mut mutants = Vec::new();
    if let Some(error) = &seen.rpc_error {
        let other_code = json::with(error, "/code", Some(altered(&error["code"])));
        mutants.push((
            "the error became a result".to_owned(),
            Observed {
                rpc_error: None,
                result: serde_json::json!({}),
                ..seen.clone()
            },
        ));
        mutants.push((
            "the error's code changed".to_owned(),
            Observed {
                rpc_error: Some(other_code),
                ..seen.clone()
            },
        ));
        return mutants;
    }
    let mut add = |change: String, result: Value| {
        if result != seen.result {
            mutants.push((
                change,
                Observed {
                    text: action.text_of(&result),
                    result,
                    ..seen.clone()
                },
            ));
        }
    };
    if matches!(action, Action::Call { .. }) {
        add(
            "isError was flipped".into(),
            json::with(&seen.result, "/isError", Some((!seen.is_error()).into())),
        );
    }
    let texts = text_pointers(&seen.result);
    let with_texts = |result: &Value, change: &dyn Fn(&str) -> String| {
        texts.iter().fold(result.clone(), |result, pointer| {
            json::with(
                &result,
                pointer,
                Some(change(result.pointer(pointer).map_or("", json::text)).into()),
            )
        })
    };
    let structured = seen.result.get("structuredContent");
    let in_text = json::try_parse(&seen.text)
        .filter(|data| texts.len() == 1 && (data.is_object() || data.is_array()));
    // Where the text only repeats the structured content, the two change together, as they would in a server.
    if structured.is_none() || in_text.as_ref() != structured {
        add(
            "the text was emptied".into(),
            with_texts(&seen.result, &|_| String::new()),
        );
    }
    if in_text.is_none() {
        add(
            "the text was altered".into(),
            with_texts(&seen.result, &scrambled),
        );
    }
    let is_whole_result = matches!(
        action,
        Action::List { .. } | Action::Complete(_) | Action::Request { .. }
    );
    let Some(data) = structured
        .or(in_text.as_ref())
        .or(is_whole_result.then_some(&seen.result))
    else {
        return mutants;
    };
    for (change, changed) in field_changes(data) {
        let result = match structured {
            None if is_whole_result => changed,
            None => with_texts(&seen.result, &|_| rewritten(&seen.text, &changed)),
            Some(_) if in_text.as_ref() != structured => {
                json::with(&seen.result, "/structuredContent", Some(changed))
            }
            Some(_) => json::with(
                &with_texts(&seen.result, &|_| rewritten(&seen.text, &changed)),
                "/structuredContent",
                Some(changed),
            ),
        };
        add(change, result);
    }
    mutants
}

fn text_pointers(result: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    json::each_leaf(result, &mut |pointer, leaf| {
        let is_block = ["/content/", "/contents/", "/messages/"]
            .iter()
            .any(|list| pointer.starts_with(list));
        pointers.extend(
            (is_block && pointer.ends_with("/text") && leaf.is_string())
                .then(|| pointer.to_owned()),
        );
    });
    pointers
}

/// Each field dropped, and each scalar altered. Of a list, only the first item counts.
fn field_changes(data: &Value) -> Vec<(String, Value)> {
    let (mut changes, mut pending, mut next) = (Vec::new(), vec![(String::new(), data)], 0);
    while let Some((pointer, value)) = pending.get(next).cloned().filter(|_| next <= MOST_FIELDS) {
        next += 1;
        let name = text::clip(&json::dotted(&pointer), 80);
        if !pointer.is_empty() {
            changes.push((
                format!("`{name}` was dropped"),
                json::with(data, &pointer, None),
            ));
        }
        match value {
            Value::Object(members) => pending.extend(
                members
                    .iter()
                    .filter(|(key, _)| *key != "_meta")
                    .map(|(key, it)| (json::child(&pointer, key), it)),
            ),
            Value::Array(items) => {
                pending.extend(items.first().map(|first| (format!("{pointer}/0"), first)))
            }
            scalar => changes.push((
                format!("`{name}` was altered"),
                json::with(data, &pointer, Some(altered(scalar))),
            )),
        }
    }
    changes
}

fn altered(scalar: &Value) -> Value {
    match scalar {
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => json::number(number.as_f64().unwrap_or_default() * 2.0 + 7.0),
        Value::String(text) if scrambled(text) != *text => scrambled(text).into(),
        _ => "changed".into(),
    }
}

/// The same length and punctuation, with every letter and digit replaced.
fn scrambled(text: &str) -> String {
    let shift = |c: char, first: u8, span: u8| char::from(first + (c as u8 - first + 1) % span);
    let replace = |c: char| match c {
        '0'..='9' => shift(c, b'0', 10),
        'a'..='z' => shift(c, b'a', 26),
        'A'..='Z' => shift(c, b'A', 26),
        _ if c.is_alphanumeric() => 'x',
        _ => c,
    };
    text.chars().map(replace).collect()
}

/// Changed JSON in the layout of the original, lest a mere change of spacing count as caught.
fn rewritten(original: &str, changed: &Value) -> String {
    fn spaced(value: &Value) -> String {
        match value {
            Value::Array(items) => format!(
                "[{}]",
                items.iter().map(spaced).collect::<Vec<_>>().join(", ")
            ),
            Value::Object(members) => {
                format!(
                    "{{{}}}",
                    members
                        .iter()
                        .map(|(key, it)| format!("{}: {}", Value::from(key.as_str()), spaced(it)))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            scalar => scalar.to_string(),
        }
    }
    match original.trim() {
        laid_out if laid_out.contains('\n') => json::pretty(changed),
        one_line
            if json::try_parse(one_line)
                .is_some_and(|data| data.to_string().len() < one_line.len()) =>
        {
            spaced(changed)
        }
        _ => changed.to_string(),
    }
}
