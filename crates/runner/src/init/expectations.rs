//! What can be expected of an answer, going by two of them.

use mcprove_base::{json, redact, text};
use mcprove_model::ItemKind;
use mcprove_suite::sequence::action::text_of;
use serde_json::{Map, Value, json};

use super::clock;

const MOST_FIELDS: usize = 20;

/// Two answers that agree now can still differ tomorrow, if they hold a recent date or a time.
fn is_lasting(said: &str) -> bool {
    !clock::may_be_read_in(said) && !redact::has_marker(said) && !said.contains("{{")
}

/// A member named like a variable of this environment would differ on the next machine.
fn is_portable_key(key: &str) -> bool {
    let is_variable = key.starts_with("MCPROVE_")
        || mcprove_host::OFFLINE.iter().any(|(name, _)| *name == key)
        || (!key.is_empty() && !key.contains(['=', '\0']) && std::env::var_os(key).is_some());
    !key.starts_with('$') && is_lasting(key) && !is_variable
}

/// What both answers have in common.
pub fn expectations(kind: ItemKind, first: &Value, second: &Value) -> Value {
    // Whole, while each secret still stands beside its key.
    let (first, second) = (&redact::value(first), &redact::value(second));
    let (said, said_again) = (text_of(kind, first), text_of(kind, second));
    let mut expect = json!({"not_error": true});
    let as_data =
        |said: &str| json::try_parse(said).filter(|data| data.is_object() || data.is_array());
    let data = |result: &Value, said: &str| {
        result
            .get("structuredContent")
            .cloned()
            .or_else(|| as_data(said))
    };
    // Structured content that only wraps the text says no more than the text does.
    let only_wraps = |data: &Value| {
        json::members(data)
            .map(|(_, it)| it.as_str())
            .eq([Some(said.as_str())])
    };
    let both = data(first, &said)
        .zip(data(second, &said_again))
        .filter(|(data, _)| !only_wraps(data));
    if let Some((data, data_again)) = both {
        expect["json"] = common(&data, &data_again, &mut { MOST_FIELDS });
    }
    if as_data(&said).is_some() {
        return expect;
    }
    let lines = said.lines().map(str::trim).filter(|line| {
        line.len() > 1 && is_lasting(line) && said_again.lines().any(|again| again.trim() == *line)
    });
    let mut lasting: Vec<String> = lines
        .take(5)
        .map(|line| line.chars().take(120).collect())
        .collect();
    if lasting.is_empty() {
        // The words before the first thing that varies.
        let shared = said
            .split(' ')
            .zip(said_again.split(' '))
            .take_while(|(word, again)| {
                word == again && is_lasting(word) && !word.contains(|c: char| c.is_ascii_digit())
            });
        lasting.extend(
            Some(
                shared
                    .take(12)
                    .map(|(word, _)| word)
                    .collect::<Vec<_>>()
                    .join(" "),
            )
            .filter(|start| start.len() > 3 && is_lasting(start)),
        );
    }
    if said == said_again && !said.trim().is_empty() && said.len() <= 400 && is_lasting(&said) {
        expect["equals"] = said.trim().into();
    } else if !lasting.is_empty() {
        expect["contains"] = lasting.into();
    } else if [&said, &said_again]
        .iter()
        .all(|it| !["", "null"].contains(&it.trim()))
    {
        expect["not_empty"] = true.into();
    }
    let types = |result: &Value| {
        json::items(&result["content"])
            .iter()
            .map(|block| json!({"type": block["type"]}))
            .collect::<Vec<_>>()
    };
    if types(first) == types(second) && types(first).iter().any(|block| block["type"] != "text") {
        expect["result"] = json!({"content": types(first)});
    }
    expect
}

/// A matcher for the values that two answers share, and for the types of those that they do not.
fn common(first: &Value, second: &Value, budget: &mut usize) -> Value {
    let of_type = || {
        if json::type_name(first) == json::type_name(second) {
            json!({"$type": json::type_name(first)})
        } else {
            json!({"$exists": true})
        }
    };
    *budget = budget.saturating_sub(1);
    match (first, second) {
        (Value::Object(members), Value::Object(others)) if *budget > 0 => {
            let mut shared = Map::new();
            for (key, member) in members.iter().filter(|(key, _)| is_portable_key(key)) {
                if let Some(other) = others.get(key).filter(|_| *budget > 0) {
                    let is_about_time = text::has_word(
                        key,
                        &[
                            "time",
                            "timestamp",
                            "uptime",
                            "date",
                            "dst",
                            "elapsed",
                            "duration",
                            "ms",
                            "now",
                            "hour",
                            "minute",
                            "day",
                            "month",
                            "pid",
                        ],
                    );
                    let is_clock_value = is_about_time
                        && !member.is_object()
                        && !member.is_array()
                        && !clock::has_old_date(&json::plain(member));
                    shared.insert(
                        key.clone(),
                        if is_clock_value {
                            json!({"$type": json::type_name(member)})
                        } else {
                            common(member, other, budget)
                        },
                    );
                }
            }
            shared.into()
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            match (items.first(), others.first()) {
                (Some(item), Some(other)) if items.len() > 3 || *budget < 4 => {
                    json!({"$length": items.len(), "$[0]": common(item, other, budget)})
                }
                _ => items
                    .iter()
                    .zip(others)
                    .map(|(item, other)| common(item, other, budget))
                    .collect(),
            }
        }
        (Value::Object(_) | Value::Array(_), _) => of_type(),
        _ if first == second
            && json::plain(first).len() <= 200
            && is_lasting(&json::plain(first)) =>
        {
            first.clone()
        }
        _ => of_type(),
    }
}
