//! Holds the answers to a trial's calls against its claims.

use mcprove_model::{
    answer,
    trial::{Claim, Fault, Spot, Trial},
};

use crate::prelude::*;

/// What a claim needs to know of an answer.
#[derive(Clone, Debug, Default)]
pub struct Said {
    pub text: String,
    pub is_accepted: bool,
}

impl Said {
    pub fn of_result(result: &Value) -> Self {
        Self {
            text: rpc::result_text(result),
            is_accepted: answer::is_real(result),
        }
    }

    pub fn of_error(error: &Value) -> Self {
        Self {
            text: json::text(&error["message"]).to_owned(),
            is_accepted: false,
        }
    }
}

/// `earlier` gives the text that a variable captured. There is no verdict on a claim that makes no sense.
pub fn holds<'t>(
    claim: &Claim,
    said: &Said,
    earlier: impl Fn(&str) -> Option<&'t str>,
) -> Option<bool> {
    let matches = |pattern: &str| Some(regex::Regex::new(pattern).ok()?.is_match(&said.text));
    match claim {
        Claim::Accepted => Some(said.is_accepted),
        Claim::Refused => Some(!said.is_accepted),
        Claim::Shows(pattern) => matches(pattern),
        Claim::Lacks(pattern) => matches(pattern).map(|is_there| !is_there),
        Claim::Repeats(variable) => Some(earlier(variable)?.trim() == said.text.trim()),
    }
}

/// The first move whose conclusion fails, if there is one and every premise holds.
pub fn contradiction(trial: &Trial, answers: &[Said]) -> Option<usize> {
    let moves = || trial.moves().zip(answers);
    let earlier = |variable: &str| {
        let whole = (variable.to_owned(), Spot::Path("$".into()));
        moves()
            .find(|(it, _)| it.captures.contains(&whole))
            .map(|(_, said)| said.text.as_str())
    };
    let verdict = |claim, said| holds(claim, said, earlier);
    let is_founded = moves().all(|(it, said)| {
        it.premises
            .iter()
            .all(|claim| verdict(claim, said) == Some(true))
    });
    let broken = moves().position(|(it, said)| {
        it.conclusions
            .iter()
            .any(|claim| verdict(claim, said) == Some(false))
    });
    broken.filter(|_| is_founded && answers.len() == trial.moves().count())
}

/// Reports each trial for this fault in which the server contradicted itself.
pub(crate) fn judge_trials(run: &Run, out: &mut Findings, fault: Fault) {
    for (trial, indexes) in run
        .traffic
        .trials
        .iter()
        .filter(|(trial, _)| trial.fault == fault)
    {
        let calls: Vec<&Exchange> = indexes
            .iter()
            .map(|&index| &run.traffic.exchanges[index])
            .collect();
        let answer = |(planned, call): (&mcprove_model::trial::Move, &&Exchange)| {
            let said = call
                .result()
                .map(Said::of_result)
                .or(call.error().map(Said::of_error));
            said.filter(|_| call.subject() == Some(&planned.tool))
        };
        let answers: Vec<Said> = trial.moves().zip(&calls).map_while(answer).collect();
        let Some(broken) = contradiction(trial, &answers) else {
            continue;
        };
        let sighting = out
            .on(calls[0], trial.story.clone())
            .subject(Some(&trial.subject))
            .cause(&trial.cause)
            .trial(&trial.acts);
        for call in &calls[1..=broken] {
            sighting.with(call);
        }
    }
}
