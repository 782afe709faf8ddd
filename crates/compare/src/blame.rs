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
    let Some(write) = needed.range(..suspect.step).copied().rfind(writes) else {
        return suspect.step;
    };
    if suspect.may_write || is_own_failure(suspect) {
        return suspect.step;
    }
    let differs = |at: usize| {
        others
            .iter()
            .any(|it| it.step == at && it.weight == suspect.weight)
    };
    let next_write = (suspect.step + 1..script.steps.len()).find(writes);
    let views: Vec<usize> = (write..next_write.unwrap_or(script.steps.len()))
        .filter(|&at| at != suspect.step && is_view_of(script, at, write))
        .collect();
    let is_of_other_tool = |at: usize| script.steps[at].call.subject != suspect.subject;
    if views.iter().any(|&at| differs(at) && is_of_other_tool(at)) {
        return write;
    }
    // The write is cleared by any view that shows, on the head, what this one has lost.
    let is_witness = |&at: &usize| {
        !differs(at)
            && runs
                .at(at)
                .is_some_and(|(_, head)| shows_what_is_lost(&head.said, suspect))
    };
    match views.iter().any(is_witness) {
        true => suspect.step,
        false => write,
    }
}

/// A reading that fails, or stops failing, where no record of ours comes or goes with that.
fn is_own_failure(suspect: &Suspect) -> bool {
    let names_no_record = suspect
        .delta
        .lines
        .iter()
        .all(|it| words::markers(it).is_empty());
    suspect.delta.is_of_outcome() && names_no_record
}

/// A reading that follows the write at once, or that names what it made or touched.
fn is_view_of(script: &Script, at: usize, write: usize) -> bool {
    let step = &script.steps[at];
    let follows_at_once = (write + 1..at).all(|it| !script.steps[it].may_write);
    let names_it =
        step.needs.contains(&write) || !step.needs.is_disjoint(&script.steps[write].needs);
    !step.may_write && (follows_at_once || names_it)
}

fn shows_what_is_lost(said: &str, suspect: &Suspect) -> bool {
    let (lost, markers) = (&suspect.delta.before, words::markers(&suspect.delta.before));
    let is_whole_record = suspect.delta.after.is_empty() || suspect.delta.is_of_outcome();
    match markers.first() {
        Some(marker) if is_whole_record => said.contains(marker),
        Some(_) => said.contains(lost),
        // A short number may be anywhere by chance.
        None => lost.is_empty() || (lost.len() > 3 && words::words(said).any(|it| it == lost)),
    }
}
