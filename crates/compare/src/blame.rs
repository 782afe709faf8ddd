//! Which call caused a difference. One that shows in a reading may be the doing of a write before it.

use crate::{Runs, Script, Steps, Suspect, words};

/// `needed` are the fewest steps that show the suspect, and `others` the script's other suspects.
pub fn blamed_step(
    suspect: &Suspect,
    needed: &Steps,
    script: &Script,
    runs: &Runs,
    others: &[Suspect],
) -> usize {
    let writes = |at: &usize| script.steps[*at].may_write;
    let last_write = needed.range(..suspect.step).copied().rfind(writes);
    let Some(write) = last_write.filter(|_| {
        !suspect.may_write && !suspect.delta.is_of_outcome() || is_gone_or_back(suspect)
    }) else {
        return suspect.step;
    };
    let differs = |at: usize| {
        others
            .iter()
            .any(|it| it.step == at && it.weight == suspect.weight)
    };
    let is_other_view = |&at: &usize| {
        let step = &script.steps[at];
        at != suspect.step
            && !step.may_write
            && (step.needs.contains(&write)
                || !step.needs.is_disjoint(&script.steps[write].needs)
                || (write..at).rfind(writes) == Some(write))
    };
    let next_write = (suspect.step + 1..script.steps.len()).find(writes);
    let views: Vec<usize> = (write..next_write.unwrap_or(script.steps.len()))
        .filter(is_other_view)
        .collect();
    if views
        .iter()
        .any(|&at| differs(at) && script.steps[at].call.subject != suspect.subject)
    {
        return write;
    }
    // The write is cleared by any view that shows, on the head, what this one has lost.
    let lost = words::markers(&suspect.delta.before);
    let is_witness = |&at: &usize| {
        let shows_it = |said: &str| match lost.first() {
            Some(_) => {
                said.contains(&suspect.delta.before)
                    || (suspect.delta.after.is_empty() && said.contains(&lost[0]))
            }
            None => said.contains(&suspect.delta.before),
        };
        !differs(at) && runs.at(at).is_some_and(|(_, head)| shows_it(&head.said))
    };
    match views.iter().any(is_witness) {
        true => suspect.step,
        false => write,
    }
}

/// A reading that is refused on one side only may find a record gone, or still there.
fn is_gone_or_back(suspect: &Suspect) -> bool {
    !suspect.may_write
        && suspect
            .delta
            .lines
            .iter()
            .any(|it| !words::markers(it).is_empty())
}
