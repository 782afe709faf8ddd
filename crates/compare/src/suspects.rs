//! Suspects: the deltas between base and head that are no noise, and which of them look like one cause.

use std::{
    cell::LazyCell,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashSet},
};

use mcprove_model::change::Weight;
use mcprove_state::marker;

use crate::{
    Delta, Noise, Outcome, Run, Script, Seen, Steps, Wordings, delta::Kind, noise::At, seen::Part,
    weight::Scales, words,
};

/// The same steps of one script, on each version.
#[derive(Clone, Default)]
pub struct Runs {
    pub base: Run,
    pub head: Run,
}

impl Runs {
    /// Takes each step that a later run has on both sides.
    pub fn replace_with(&mut self, later: Self) {
        for (at, sights) in later.base.into_iter().zip(later.head).enumerate() {
            if let (Some(base), Some(head)) = sights {
                (self.base[at], self.head[at]) = (Some(base), Some(head));
            }
        }
    }

    pub fn at(&self, step: usize) -> Option<(&Seen, &Seen)> {
        let (base, head) = (self.base.get(step)?, self.head.get(step)?);
        base.as_ref().zip(head.as_ref())
    }
}

#[derive(Clone, Debug)]
pub struct Suspect {
    /// The number of its script.
    pub script: usize,
    pub step: usize,
    pub subject: String,
    pub delta: Delta,
    pub weight: Weight,
    /// The same for all that look like one cause.
    pub(crate) kinship: (Weight, Part, String),
    /// It was seen in a call that writes.
    pub may_write: bool,
    /// The base gave back a text that this very write was the first to send, and the head has altered it.
    pub(crate) alters_own_text: bool,
    /// It has shown in two runs of both versions.
    pub is_confirmed: bool,
    /// Those in either answer.
    all_markers: String,
    /// How the head's refusal begins, where it gave one.
    pub(crate) refusal: Option<String>,
    /// The arguments that its call has, and that some other call of its subject did without.
    options: BTreeSet<String>,
}

/// In the order of the script's steps.
pub fn suspects(
    (number, script): (usize, &Script),
    runs: &Runs,
    noise: &Noise,
    wordings: &[Wordings; 2],
) -> Vec<Suspect> {
    let mut found: Vec<Suspect> = Vec::new();
    for (step, planned) in script.steps.iter().enumerate() {
        let Some((before, after)) = runs.at(step) else {
            continue;
        };
        let (at, subject) = (
            At {
                number,
                script,
                step,
            },
            &planned.call.subject,
        );
        let scales = Scales {
            script,
            step,
            before,
            after,
            wordings,
        };
        let (first, sent) = (found.len(), LazyCell::new(|| planned.call.words()));
        for mut delta in Delta::all_between(before, after) {
            if noise.covers(at, before, &delta)
                || may_follow_from_order(script, step, runs, &delta)
                || found[first..]
                    .iter()
                    .any(|it| it.delta.is_like(&delta) || delta.mirrors(&it.delta))
            {
                continue;
            }
            delta.follows_echo =
                (delta.after_word.as_ref()).is_some_and(|(word, _)| sent.contains(word));
            let weight = scales.weigh(&delta);
            found.push(Suspect {
                script: number,
                step,
                subject: subject.clone(),
                kinship: (
                    weight,
                    delta.part,
                    kin_name(&delta, weight, subject, &sent, (before, after)),
                ),
                may_write: planned.may_write,
                alters_own_text: alters_own_text(script, step, &delta),
                is_confirmed: false,
                all_markers: [before, after]
                    .map(|it| words::markers(&it.said).join(" "))
                    .join(" "),
                refusal: (!after.is_real && !after.said.is_empty())
                    .then(|| opening_words(after, &sent)),
                options: script.options_at(step),
                delta,
                weight,
            });
        }
    }
    found
}

fn alters_own_text(script: &Script, step: usize, delta: &Delta) -> bool {
    let [before, after] = delta.lines.each_ref().map(|it| words::markers(it));
    let is_own = |marker: &String| script.ours.get(marker) == Some(&step) && after.contains(marker);
    script.steps[step].may_write
        && delta.kind == Kind::Replaced
        && !delta.is_of_outcome()
        && before.iter().any(is_own)
}

/// Writes that are sent at once may be served in any order, so only the number of each outcome counts.
fn may_follow_from_order(script: &Script, step: usize, runs: &Runs, delta: &Delta) -> bool {
    let together = script.together_with(step);
    if together.len() == 1 || !together.clone().any(|at| script.steps[at].may_write) {
        return false;
    }
    let sights = Vec::from_iter(together.filter_map(|at| runs.at(at)));
    let has_more_on_head = |outcome: Outcome| {
        let on_base = sights
            .iter()
            .filter(|(it, _)| it.outcome == outcome)
            .count();
        sights
            .iter()
            .filter(|(_, it)| it.outcome == outcome)
            .count()
            > on_base
    };
    let own = runs.at(step).map(|(_, after)| after.outcome);
    !(delta.is_of_outcome() && own.is_some_and(has_more_on_head))
}

/// A member that changes in several tools mostly does so for one reason, and so does a refusal in the same words.
fn kin_name(
    delta: &Delta,
    weight: Weight,
    subject: &str,
    sent: &HashSet<String>,
    (before, after): (&Seen, &Seen),
) -> String {
    let is_of_value = matches!(
        delta.kind,
        Kind::Replaced | Kind::MemberAdded | Kind::MemberRemoved
    );
    match delta.name() {
        _ if matches!(after.outcome, Outcome::Exit | Outcome::Silence) => {
            format!("{:?}", after.outcome)
        }
        _ if delta.is_of_outcome() && before.fails_in_words_like(after) => {
            format!("{:?}", after.outcome)
        }
        _ if delta.is_of_outcome() => {
            let refusal = if before.is_real { after } else { before };
            format!("{:?} {}", after.outcome, opening_words(refusal, sent))
        }
        _ if !before.is_real && !after.is_real && delta.part <= Part::Structured => {
            opening_words(after, sent)
        }
        _ if delta.is_loss_of_structure() => String::new(),
        _ if weight == Weight::Reworded => subject.to_owned(),
        Some(name) if is_of_value && delta.part != Part::Upstream => name,
        _ => subject.to_owned(),
    }
}

/// Enough of a refusal to know it again, in any tool and whatever it repeats of the call.
fn opening_words(seen: &Seen, sent: &HashSet<String>) -> String {
    let is_own = |word: &&str| words::is_plain(word) && !sent.contains(*word);
    // What follows a quote or a slash is mostly a value, in some other form than it was sent in.
    let lead = seen
        .said
        .split(['/', '"', '\''])
        .next()
        .filter(|it| words::words(it).count() > 2);
    let own = words::words(lead.unwrap_or(&seen.said)).filter(is_own);
    Vec::from_iter(own.take(8)).join(" ")
}

impl Suspect {
    /// Ever longer sets of steps that may show it again.
    pub fn stories(&self, script: &Script) -> Vec<Steps> {
        let mut stories = vec![
            self.shortest_story(script),
            script.story_of(self.step, &self.all_markers),
            script.writes_up_to(self.step),
            script.with_all_needed((0..=self.step).collect()),
        ];
        stories.dedup();
        stories
    }

    /// A value that holds no marker, such as a count, may depend on every record in the answer.
    pub fn shortest_story(&self, script: &Script) -> Steps {
        let own = self.delta.lines.join(" ");
        script.story_of(
            self.step,
            if marker::is_in(&own) {
                &own
            } else {
                &self.all_markers
            },
        )
    }

    /// Whether it is about the value of a member or a label, and not about what is there at all.
    pub fn is_of_named_value(&self) -> bool {
        self.delta.kind == Kind::Replaced
            && self.delta.part <= Part::Blocks
            && self.delta.name().is_some()
    }

    pub(crate) fn is_of_whole_member(&self) -> bool {
        matches!(self.delta.kind, Kind::MemberAdded | Kind::MemberRemoved)
    }

    /// Whether it is about what the call sent upstream, which it makes from its own arguments.
    pub fn is_of_request(&self) -> bool {
        self.delta.part == Part::Upstream
    }

    pub fn shows_same_value(&self, other: &Self) -> bool {
        (&self.delta.before, &self.delta.after) == (&other.delta.before, &other.delta.after)
    }

    /// It is more than an addition or a rewording.
    pub fn is_grave(&self) -> bool {
        self.weight >= Weight::OtherReason
    }

    /// Whether another run of its script shows the same.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.script, self.step) == (other.script, other.step) && self.delta.is_like(&other.delta)
    }

    pub fn is_kin_of(&self, other: &Self) -> bool {
        self.kinship == other.kinship
    }

    /// Two differences in one tool's text have two causes if each takes options that the other does without.
    pub(crate) fn takes_other_options(&self, other: &Self) -> bool {
        self.subject == other.subject
            && [self, other].iter().all(|it| {
                !it.options.is_empty() && it.delta.name().is_none() && !it.delta.is_of_outcome()
            })
            && self.options.is_disjoint(&other.options)
    }
}

/// Those that look like one cause together, each group with its simplest first. The gravest and
/// simplest groups come first, since others often only follow from them.
pub fn groups(all: Vec<Suspect>, scripts: &[Script]) -> Vec<Vec<Suspect>> {
    /// Working out a story takes a pass over its script.
    const MOST_WEIGHED: usize = 40;
    let mut by_kinship: BTreeMap<_, Vec<Suspect>> = BTreeMap::new();
    for suspect in all {
        by_kinship
            .entry(suspect.kinship.clone())
            .or_default()
            .push(suspect);
    }
    let effort = |it: &Suspect| {
        let script = &scripts[it.script];
        (
            !it.is_confirmed,
            it.shortest_story(script).len(),
            script.steps[it.step].call.params.to_string().len() > 300,
        )
    };
    let mut groups = Vec::from_iter(by_kinship.into_values());
    for group in &mut groups {
        group.sort_by_key(|it| (!it.is_confirmed, it.step));
        let weighed = group.len().min(MOST_WEIGHED);
        group[..weighed].sort_by_cached_key(effort);
    }
    groups.sort_by_cached_key(|group| {
        (
            Reverse(group[0].weight),
            effort(&group[0]),
            group[0].delta.part,
            group[0].is_of_named_value(),
            Reverse(group.len()),
        )
    });
    groups
}
