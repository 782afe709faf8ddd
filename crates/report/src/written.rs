//! What came of a model's tests, as labelled lines. They are plain text, still to be escaped.

use mcprove_base::text::count;
use mcprove_model::written::Written;

pub fn measures(written: &Written, most_shown: usize) -> Vec<(&'static str, String)> {
    let Written {
        model,
        passed,
        failed,
        discarded,
        questions,
        ..
    } = written;
    let mut outcome = format!(
        "{model} wrote {}: {passed} passed, {failed} failed",
        count(passed + failed + discarded.len(), "test")
    );
    if !discarded.is_empty() {
        outcome += &format!(", {} thrown away", discarded.len());
    }
    let mut lines = vec![("its tests", outcome)];
    // With nothing left, the reasons are all that there is to go by.
    let reasons = discarded
        .iter()
        .take(most_shown)
        .filter(|_| passed + failed == 0);
    lines.extend(reasons.map(|it| ("thrown away", it.clone())));
    let asked = questions.iter().take(most_shown);
    lines.extend(asked.map(|it| ("is it meant?", format!("{}: {}", it.subject, it.cause))));
    if let Some(more @ 1..) = questions.len().checked_sub(most_shown) {
        lines.push((
            "is it meant?",
            format!("{more} more, which --verbose shows"),
        ));
    }
    lines.push(crate::judgement::tokens(&written.usage));
    lines
}
