//! A trial's acts as the steps of a test.

use mcprove_model::trial::{Act, Claim, Move, Spot};
use serde_json::{Value, json};

/// The `steps` of a test that passes if every claim holds.
pub fn written(acts: &[Act]) -> Value {
    let step = |act: &Act| match act {
        Act::Call(it) => written_move(it),
        Act::AtOnce(moves) => {
            json!({"parallel": moves.iter().map(written_move).collect::<Value>()})
        }
        Act::Restart => json!({"restart": true}),
    };
    acts.iter().map(step).collect()
}

fn written_move(it: &Move) -> Value {
    let claims = || it.premises.iter().chain(&it.conclusions);
    // A refusal may come as an error result, a JSON-RPC error or plain text, so it is not pinned down.
    let mut expect = match claims().any(|claim| *claim == Claim::Accepted) {
        true => json!({"not_error": true}),
        false => json!({"answered": true}),
    };
    for claim in claims() {
        let (key, pattern) = match claim {
            Claim::Accepted | Claim::Refused => continue,
            Claim::Repeats(variable) => {
                expect["equals"] = format!("{{{{{variable}}}}}").into();
                continue;
            }
            Claim::Quotes(variable) => {
                expect["contains"] = json!([format!("{{{{{variable}}}}}")]);
                continue;
            }
            Claim::Shows(pattern) => ("matches_regex", pattern),
            Claim::Lacks(pattern) => ("not_matches_regex", pattern),
        };
        match expect[key].as_array_mut() {
            Some(patterns) => patterns.push(json!(pattern)),
            None => expect[key] = json!([pattern]),
        }
    }
    let mut step = match &it.uri {
        Some(uri) => json!({"read": uri, "expect": expect}),
        None => json!({"tool": it.tool, "args": it.arguments, "expect": expect}),
    };
    for (variable, spot) in &it.captures {
        step["capture"][variable] = match spot {
            Spot::Path(path) => json!(path),
            Spot::Regex(pattern) => json!({"regex": pattern}),
        };
    }
    step
}
