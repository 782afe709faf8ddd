//! Tells a confirmed difference: in a sentence, and as numbered calls with before and after.

use mcprove_base::{json, text};
use mcprove_model::{
    ItemKind,
    change::{Change, Weight},
    finding::{self, Deed},
};

use crate::{Cause, Delta, Outcome, Script, Seen, Suspect, delta::Kind, seen::Part};

const ANSWER_CHARS: usize = 600;
/// An SDK's own words, or a path, may come before the reason for a refusal.
const REASON_CHARS: usize = 200;
const MOST_NAMED: usize = 6;

impl Cause {
    pub(crate) fn tell(&self, script: &Script) -> Change {
        let Suspect {
            delta,
            subject,
            weight,
            step,
            ..
        } = &self.suspect;
        let sights = self.runs.at(*step);
        let place = if *subject == self.blamed {
            String::new()
        } else {
            format!("in {subject} afterwards, ")
        };
        let phrase = format!("{}:", self.phrase());
        let mut others: Vec<&str> = self
            .explained
            .iter()
            .map(|it| it.subject.as_str())
            .collect();
        others.retain(|it| it != subject && *it != self.blamed);
        others.sort_unstable();
        others.dedup();
        let likewise = match others.is_empty() {
            true => String::new(),
            false => format!("; it also shows in {}", text::list(&others, MOST_NAMED)),
        };
        let forbidden = match sights {
            Some((before, after)) if after.breaks_schema && !before.breaks_schema => {
                ", and the answer no longer fits its outputSchema"
            }
            _ => "",
        };
        let details = sights
            .map(|it| details(delta, *weight, it))
            .unwrap_or_default();
        Change {
            weight: *weight,
            subject: Some(self.blamed.clone()),
            story: format!("{phrase} {place}{details}{forbidden}{likewise}"),
            phrase,
            steps: self.numbered(script),
            raised: sights.and_then(|(_, after)| after.raised.clone().filter(|_| !after.is_real)),
        }
    }

    /// It names every member that differs with it, so that accepting one does not accept the next.
    fn phrase(&self) -> String {
        let Suspect {
            delta,
            weight,
            script,
            step,
            ..
        } = &self.suspect;
        if self
            .runs
            .at(*step)
            .is_some_and(|(before, after)| after.leaks_unlike(before))
        {
            return "now shows a secret".to_owned();
        }
        let beside = self
            .explained
            .iter()
            .filter(|it| (it.script, it.step, it.delta.part) == (*script, *step, delta.part));
        let mut names: Vec<String> = beside
            .map(|it| &it.delta)
            .chain([delta])
            .filter_map(Delta::name)
            .collect();
        names.sort();
        names.dedup();
        let names = Vec::from_iter(names.iter().map(|it| format!("`{}`", text::clip(it, 40))));
        let of_part = match delta.part {
            Part::Outcome => return self.outcome_phrase().to_owned(),
            Part::Effects => return "changed its effects".to_owned(),
            Part::Contents => return "changed what it writes to a file".to_owned(),
            Part::Upstream => "its request upstream",
            Part::Structured => "its structured content",
            Part::Text | Part::Blocks => "its answer",
        };
        let what = match (names.is_empty(), delta.part) {
            (true, _) => of_part.to_owned(),
            (false, Part::Upstream) => format!("{} in {of_part}", text::list(&names, MOST_NAMED)),
            (false, _) => text::list(&names, MOST_NAMED),
        };
        match weight {
            Weight::Reworded => "reworded its answer".to_owned(),
            Weight::OtherReason => "refuses for another reason".to_owned(),
            Weight::Added if names.is_empty() => format!("added to {what}"),
            Weight::Added => format!("added {what}"),
            _ => format!("changed {what}"),
        }
    }

    fn outcome_phrase(&self) -> &'static str {
        match self
            .runs
            .at(self.suspect.step)
            .map(|(before, after)| (before.outcome, after.outcome))
        {
            Some((_, Outcome::Exit)) => "now ends the server",
            Some((_, Outcome::Silence)) => "now gets no answer",
            Some((Outcome::Exit | Outcome::Silence, _)) => "now gets an answer",
            Some((_, Outcome::Refusal)) => "now gets a refusal",
            _ => "no longer gets a refusal",
        }
    }

    fn numbered(&self, script: &Script) -> Vec<finding::Step> {
        let (mut told, mut next) = (Vec::new(), 0);
        for &at in &self.steps {
            let step = &script.steps[at];
            if !told.is_empty() && script.steps[next..=at].iter().any(|it| it.follows_restart) {
                told.push(finding::Step {
                    deed: Deed::Restart,
                    ..finding::Step::default()
                });
            }
            let (sights, is_wrong) = (self.runs.at(at), at == self.suspect.step);
            let params = sights.map_or(&step.call.params, |(_, after)| &after.sent);
            let shown = |seen: &Seen| match is_wrong {
                true => excerpt(seen, &self.suspect.delta),
                false => text::clip(&in_words(seen), ANSWER_CHARS),
            };
            told.push(finding::Step {
                deed: if step.call.kind == ItemKind::Resource {
                    Deed::Read
                } else {
                    Deed::Call
                },
                name: text::clip(
                    json::text(params.get("uri").unwrap_or(&params["name"])),
                    300,
                ),
                arguments: params["arguments"].clone(),
                answer: sights.map(|(_, after)| shown(after)),
                before: sights.filter(|_| is_wrong).map(|(before, _)| shown(before)),
                is_with_previous: step.is_with_previous && next == at && at > 0,
                is_wrong,
                ..finding::Step::default()
            });
            next = at + 1;
        }
        told
    }
}

pub(crate) fn details(delta: &Delta, weight: Weight, (before, after): (&Seen, &Seen)) -> String {
    let quoted = |said: &str| match json::try_parse(said) {
        Some(_) => text::clip(said, 100),
        None => text::quote_up_to(said, 100),
    };
    // A few changed letters say little without the words around them.
    let [old, new] = match weight {
        Weight::Reworded | Weight::OtherReason => &delta.lines,
        _ => &delta.close_up,
    };
    let [old, new] = from_first_difference(old, new, 30).map(|it| match weight {
        Weight::OtherReason => text::quote_up_to(&it, REASON_CHARS),
        _ => quoted(&it),
    });
    let what = match (delta.kind, delta.name()) {
        (Kind::Replaced | Kind::ItemAdded | Kind::ItemRemoved, Some(name))
            if delta.after_word.is_none() =>
        {
            format!("`{}`", text::clip(&name, 40))
        }
        _ => "it".to_owned(),
    };
    match delta.kind {
        _ if delta.is_of_outcome() && before.fails_in_words_like(after) => {
            let marking = match after.outcome {
                Outcome::Refusal => "is now",
                _ => "is no longer",
            };
            format!(
                "{} {marking} marked as an error",
                quoted(&on_one_line(after))
            )
        }
        _ if delta.is_of_outcome() => {
            let [old, new] = [before, after].map(|it| match it.outcome {
                Outcome::Refusal if !it.said.is_empty() => {
                    text::quote_up_to(&on_one_line(it), REASON_CHARS)
                }
                Outcome::Answer if !it.said.is_empty() => quoted(&on_one_line(it)),
                _ => in_words(it),
            });
            format!("it was {old}, and is now {new}")
        }
        _ if delta.is_loss_of_structure() => "it now has none".to_owned(),
        Kind::Replaced => format!("{what} was {old}, and is now {new}"),
        Kind::Reordered => format!("the order is another, with {new} where {old} was"),
        Kind::ItemAdded | Kind::MemberAdded => format!("{what} now has {new}"),
        Kind::ItemRemoved | Kind::MemberRemoved => format!("{what} no longer has {old}"),
    }
}

/// Both texts from a little before where they part.
fn from_first_difference(one: &str, other: &str, lead: usize) -> [String; 2] {
    let common = one
        .chars()
        .zip(other.chars())
        .take_while(|(a, b)| a == b)
        .count();
    [one, other].map(|it| match common.checked_sub(2 * lead) {
        Some(beyond) => format!("…{}", it.chars().skip(beyond + lead).collect::<String>()),
        None => it.to_owned(),
    })
}

fn on_one_line(seen: &Seen) -> String {
    json::try_parse(&seen.said).map_or(seen.said.clone(), |it| it.to_string())
}

fn in_words(seen: &Seen) -> String {
    let said = on_one_line(seen);
    match seen.outcome {
        Outcome::Answer if said.is_empty() => "(no text)".to_owned(),
        Outcome::Answer => said,
        Outcome::Refusal => format!("refused: {said}"),
        Outcome::Exit => "(the server exits)".to_owned(),
        Outcome::Silence => "(no answer)".to_owned(),
    }
}

/// The part that differs, from a little before the difference.
fn excerpt(seen: &Seen, delta: &Delta) -> String {
    const LEAD: usize = 60;
    let whole = match delta.part {
        Part::Outcome | Part::Text => in_words(seen),
        Part::Effects if !seen.has_written() => "(no effects)".to_owned(),
        part => json::plain(seen.part(part)).into_owned(),
    };
    let sought = [&delta.lines[0], &delta.lines[1]]
        .map(String::clone)
        .into_iter()
        .chain(delta.name());
    let at = sought
        .filter(|it| it.len() > 3)
        .find_map(|it| whole.find(&it));
    match at.filter(|&at| at > 2 * LEAD && whole.len() > 3 * LEAD) {
        Some(at) => format!(
            "…{}",
            text::clip(&whole[whole.floor_char_boundary(at - LEAD)..], ANSWER_CHARS)
        ),
        None => text::clip(&whole, ANSWER_CHARS),
    }
}
