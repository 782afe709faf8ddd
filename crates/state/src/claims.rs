//! Holds the answers to a trial's calls against its claims.

use mcprove_base::json;
use mcprove_doc::matcher::Path;
use mcprove_model::trial::{Claim, Spot, Trial};
use regex::Regex;
use serde_json::Value;

use crate::answer::Answer;

/// What a capture takes from an answer.
pub fn captured(spot: &Spot, answer: &Answer) -> Option<Value> {
    match spot {
        Spot::Path(path) if path == "$" => Some(answer.text.clone().into()),
        Spot::Path(path) => Path::parse(path).ok()?.select(answer.data.as_ref()?),
        Spot::Regex(pattern) => {
            let groups = Regex::new(pattern).ok()?.captures(&answer.text)?;
            Some(groups.get(1)?.as_str().into())
        }
    }
}

/// `variable` gives what an earlier call captured. A claim that makes no sense gets no verdict.
pub fn holds(
    claim: &Claim,
    answer: &Answer,
    variable: impl Fn(&str) -> Option<Value>,
) -> Option<bool> {
    let matches = |pattern: &str| Some(Regex::new(pattern).ok()?.is_match(&answer.text));
    match claim {
        Claim::Accepted => Some(answer.is_real),
        Claim::Refused => Some(!answer.is_real),
        Claim::Shows(pattern) => matches(pattern),
        Claim::Lacks(pattern) => matches(pattern).map(|is_there| !is_there),
        Claim::Repeats(name) => Some(json::text(&variable(name)?).trim() == answer.text.trim()),
        Claim::Quotes(name) => Some(answer.text.contains(json::text(&variable(name)?))),
    }
}

/// The first call whose conclusion fails, if there is one and every premise holds.
pub fn contradiction(trial: &Trial, answers: &[Answer]) -> Option<usize> {
    let calls = || trial.moves().zip(answers);
    let variable = |name: &str| {
        calls().find_map(|(call, answer)| {
            let (_, spot) = call.captures.iter().find(|(known, _)| known == name)?;
            captured(spot, answer)
        })
    };
    let is = |verdict, claim, answer| holds(claim, answer, variable) == Some(verdict);
    let is_founded = answers.len() == trial.moves().count()
        && calls().all(|(call, answer)| call.premises.iter().all(|it| is(true, it, answer)));
    if !is_founded {
        return None;
    }
    calls().position(|(call, answer)| call.conclusions.iter().any(|it| is(false, it, answer)))
}
