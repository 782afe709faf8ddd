//! Reports the trials in which a server contradicted itself.

use mcprove_model::trial::Fault;
use mcprove_state::{answer::Answer, claims::contradiction};

use crate::prelude::*;

/// Reports each trial for this fault in which the server contradicted itself.
pub(crate) fn judge(run: &Run, out: &mut Findings, fault: Fault) {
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
                .map(Answer::of_result)
                .or(call.error().map(Answer::of_error));
            said.filter(|_| planned.uri.is_some() || call.subject() == Some(&planned.tool))
        };
        let answers: Vec<Answer> = trial.moves().zip(&calls).map_while(answer).collect();
        let Some(broken) = contradiction(trial, &answers) else {
            continue;
        };
        let sighting = out
            .on(calls[0], trial.story.clone())
            .subject(Some(&trial.subject))
            .cause(&trial.cause)
            .trial(&trial.acts, crate::steps::of_trial(trial, &calls, &answers));
        // Writes that collide mostly lack one and the same lock.
        if fault == Fault::AtOnce {
            sighting.sign(&trial.cause);
        }
        for call in &calls[1..=broken] {
            sighting.with(call);
        }
    }
}
