//! Sentences on what was tested of a server's state. They are plain text, still to be escaped.

use mcprove_base::text;
use mcprove_model::tested::{KindTested, Outcome, Property, Tested};

const KINDS_SHOWN: usize = 5;

pub fn title(kind: &KindTested) -> String {
    format!("{} (made by {})", kind.name, kind.made_by)
}

pub fn word(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Held => "held",
        Outcome::Failed => "failed",
        Outcome::Unchecked => "unchecked",
    }
}

/// What a property's outcome rests on, and why any of it went unchecked.
pub fn grounds(property: &Property) -> String {
    let held = format!("borne out by {}", text::count(property.held, "answer"));
    match (property.outcome, &property.reason) {
        (Outcome::Failed, _) => "an answer contradicted it".to_owned(),
        (Outcome::Held, None) => held,
        (Outcome::Held, Some(reason)) => format!("{held}; in part unchecked: {reason}"),
        (Outcome::Unchecked, Some(reason)) => reason.clone(),
        (Outcome::Unchecked, None) => "no answer could tell".to_owned(),
    }
}

/// `failed: paging; held: updates, removals`.
fn outcomes(kind: &KindTested) -> String {
    let of = |outcome: Outcome| {
        let own = kind.properties.iter().filter(|it| it.outcome == outcome);
        let phrases: Vec<&str> = own.map(|it| it.fault.property()).collect();
        (!phrases.is_empty()).then(|| format!("{}: {}", word(&outcome), phrases.join(", ")))
    };
    let all = [Outcome::Failed, Outcome::Held, Outcome::Unchecked];
    match Vec::from_iter(all.into_iter().filter_map(of)).join("; ") {
        none if none.is_empty() => "nothing was tested".to_owned(),
        some => some,
    }
}

/// Labelled lines for a terminal.
pub fn lines(tested: &Tested, is_verbose: bool) -> Vec<(&'static str, String)> {
    let shown = if is_verbose { usize::MAX } else { KINDS_SHOWN };
    let mut kinds: Vec<&KindTested> = tested.kinds.iter().collect();
    kinds.sort_by_key(|kind| !kind.has(Outcome::Failed));
    let mut lines = Vec::new();
    for kind in kinds.iter().take(shown) {
        lines.push(("tested", format!("{} · {}", kind.name, outcomes(kind))));
        if is_verbose {
            let with_gap = |it: &&Property| it.reason.is_some() && it.outcome != Outcome::Failed;
            let gaps = kind.properties.iter().filter(with_gap);
            lines.extend(gaps.map(|it| ("", format!("{}: {}", it.fault.property(), grounds(it)))));
            lines.extend(kind.changes.iter().map(|it| ("", format!("worked: {it}"))));
        }
    }
    if kinds.len() > shown {
        let more = text::count(kinds.len() - shown, "more kind");
        lines.push(("tested", format!("{more}; --verbose lists them")));
    }
    if is_verbose {
        let each = tested.unfollowed.iter();
        lines.extend(each.map(|it| ("not followed", format!("{}: {}", it.operation, it.reason))));
    } else if !tested.unfollowed.is_empty() {
        let names: Vec<&String> = tested.unfollowed.iter().map(|it| &it.operation).collect();
        let names = text::list(&names, 3);
        lines.push(("not followed", format!("{names}; --verbose says why")));
    }
    lines
}
