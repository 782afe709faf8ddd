//! A trial's acts as the steps of a test.

use std::collections::BTreeSet;

use mcprove_model::trial::{Act, Claim, Move, Spot};
use mcprove_state::marker;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::unique;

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

/// The same for a store that outlives the test: each run writes texts of its own.
///
/// A marker becomes two letters and `{{unique}}`, which is as long, and sorts the same way.
pub fn written_with_unique_texts(acts: &[Act]) -> Value {
    let steps = written(acts);
    let said = steps.to_string();
    let markers = Vec::from_iter(BTreeSet::from_iter(marker::all_in(&said)));
    let Ok(any) = Regex::new(&format!("(?i){}[0-9]{{5}}", marker::WORD)) else {
        return steps;
    };
    let renamed = |found: &Captures| {
        let place = markers.partition_point(|it| *it < found[0].to_lowercase());
        let is_upper_case = [0, 1].map(|at| found[0].as_bytes()[at].is_ascii_uppercase());
        let letter = |(number, is_upper_case): (usize, bool)| {
            char::from(if is_upper_case { b'A' } else { b'a' } + (number % 26) as u8)
        };
        let letters = [place / 26, place]
            .into_iter()
            .zip(is_upper_case)
            .map(letter);
        String::from_iter(letters) + unique::PLACEHOLDER
    };
    serde_json::from_str(&any.replace_all(&said, renamed)).unwrap_or(steps)
}

fn written_move(it: &Move) -> Value {
    let claims = || it.premises.iter().chain(&it.conclusions);
    let mut expect = if it.conclusions.contains(&Claim::Refused) {
        json!({"refused": true})
    } else if it.conclusions.contains(&Claim::Accepted) {
        json!({"refused": false})
    } else if it.premises.contains(&Claim::Accepted) {
        json!({"not_error": true})
    } else {
        // A refusal that is only a premise need not outlast the fix.
        json!({"answered": true})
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
    if let (Some(user), Some(members)) = (&it.user, step.as_object_mut()) {
        members.shift_insert(1, "as".into(), json!(user));
    }
    let is_about_text = |claim: &Claim| !matches!(claim, Claim::Accepted | Claim::Refused);
    let takes_text = |(_, spot): &(String, Spot)| !matches!(spot, Spot::Path(path) if path != "$");
    if it.uri.is_none() && (claims().any(is_about_text) || it.captures.iter().any(takes_text)) {
        step["whole_answer"] = true.into();
    }
    for (variable, spot) in &it.captures {
        step["capture"][variable] = match spot {
            Spot::Path(path) => json!(path),
            Spot::Regex(pattern) => json!({"regex": pattern}),
        };
    }
    step
}
