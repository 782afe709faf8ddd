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
    let has_slipped = runs
        .at(suspect.step)
        .is_some_and(|(_, head)| head.raised.is_some());
    if suspect.may_write
        || has_slipped
        || is_own_failure(suspect)
        || takes_a_collection(suspect, needed, write, script)
    {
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
    let Some((_, head)) = runs.at(suspect.step) else {
        return write;
    };
    let shown_by = |at: usize| runs.at(at).filter(|_| !differs(at)).map(|(_, it)| &it.said);
    let agreeing: Vec<&String> = views.iter().filter_map(|&at| shown_by(at)).collect();
    let is_of_other_tool = |at: usize| script.steps[at].call.subject != suspect.subject;
    let shows_elsewhere = views.iter().any(|&at| differs(at) && is_of_other_tool(at));
    // The write is cleared by a view that agrees on both versions, and shows what is in dispute.
    let is_cleared = match disputed(suspect, &head.said) {
        Some(value) if agreeing.iter().any(|said| said.contains(&value)) => true,
        _ => suspect.delta.before.is_empty() && !agreeing.is_empty() && !shows_elsewhere,
    };
    if is_cleared { suspect.step } else { write }
}

/// A marker that only one version shows, or else the base's value. A short one may be anywhere by chance.
fn disputed(suspect: &Suspect, on_head: &str) -> Option<String> {
    let [before, after] = [&suspect.delta.before, &suspect.delta.after];
    let lost = words::markers(before)
        .into_iter()
        .find(|it| !on_head.contains(it));
    let gained = words::markers(after)
        .into_iter()
        .find(|it| !before.contains(it));
    lost.or(gained)
        .or((before.len() > 5).then(|| before.clone()))
}

/// It takes several records, written one by one and not named by the reading, as a fault in paging does.
fn takes_a_collection(suspect: &Suspect, needed: &Steps, write: usize, script: &Script) -> bool {
    let is_alike =
        |at: &&usize| script.steps[**at].call.subject == script.steps[write].call.subject;
    let is_alone = script.together_with(write).len() == 1;
    let is_named = script.steps[suspect.step].needs.contains(&write);
    let is_own_record = needed
        .iter()
        .filter(is_alike)
        .all(|it| !script.steps[write].needs.contains(it));
    is_alone && is_own_record && !is_named && needed.iter().filter(is_alike).count() > 2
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
