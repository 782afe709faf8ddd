//! Noise: the places where the base differs from itself, such as ids, times and order.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{Delta, Run, Runs, Script, Seen, Steps, delta::Kind, seen::Part};

/// A subject's answers and its refusals each have places of their own.
type Scope = (String, bool, Part);

/// Where in a line of text a value stands: the word before it, and how many words lie between.
type AfterWord = (String, usize);

#[derive(Default)]
pub struct Noise {
    /// Values of the server's own that vary. One that does so in any call may do so in all.
    values: HashSet<(Scope, String, Option<AfterWord>)>,
    /// Each with its script: lists whose items come and go, and places where our own values vary.
    /// These mostly follow from how that script went, so they hide nothing in another.
    shapes: HashSet<(usize, Scope, Kind, String)>,
    /// The steps that the base sometimes answers and sometimes does not, by script.
    outcomes: HashSet<(usize, usize)>,
    names: BTreeSet<String>,
}

/// One step of one script.
#[derive(Clone, Copy)]
pub(crate) struct At<'s> {
    pub number: usize,
    pub script: &'s Script,
    pub step: usize,
}

impl At<'_> {
    fn scope(&self, seen: &Seen, delta: &Delta) -> Scope {
        (
            self.script.steps[self.step].call.subject.clone(),
            seen.is_real,
            delta.part,
        )
    }
}

impl Noise {
    /// The steps to run on the base again: the first few that differ in each place, and the writes before them.
    pub fn worth_repeating(script: &Script, runs: &Runs) -> Steps {
        const SAMPLES: usize = 4;
        let (mut times_seen, mut chosen) = (HashMap::new(), Steps::new());
        for (at, step) in script.steps.iter().enumerate() {
            let Some((base, head)) = runs.at(at) else {
                continue;
            };
            for delta in Delta::all_between(base, head) {
                let is_ours = script.is_ours(&delta.before);
                let place = (delta.part, delta.kind, delta.pointer, delta.after_word);
                let steps: &mut Steps = times_seen
                    .entry((&step.call.subject, base.is_real, is_ours, place))
                    .or_default();
                if steps.len() < SAMPLES {
                    steps.insert(at);
                    chosen.insert(at);
                }
            }
            // The first run did not read them.
            chosen.extend(head.has_contents().then_some(at));
        }
        let writes = chosen.last().map(|&last| script.writes_up_to(last));
        script.with_all_needed(
            chosen
                .into_iter()
                .chain(writes.into_iter().flatten())
                .collect(),
        )
    }

    /// From two runs of a script on the base. `number` is the script's.
    pub fn learn_from(&mut self, (number, script): (usize, &Script), one: &Run, other: &Run) {
        for (step, sights) in one.iter().zip(other).enumerate() {
            if let (Some(one), Some(other)) = sights {
                let at = At {
                    number,
                    script,
                    step,
                };
                self.learn(at, one, other);
            }
        }
    }

    fn learn(&mut self, at: At, one: &Seen, other: &Seen) {
        let At {
            number,
            script,
            step,
        } = at;
        for delta in Delta::all_between(one, other) {
            let scope = at.scope(one, &delta);
            match delta.kind {
                // The first run did not read them.
                _ if delta.part == Part::Contents && !other.has_contents() => {}
                _ if delta.is_of_outcome() => drop(self.outcomes.insert((number, step))),
                Kind::Replaced if !script.is_ours(&delta.before) => {
                    self.names.extend(delta.name().filter(|_| one.is_real));
                    self.values.insert((scope, delta.pointer, delta.after_word));
                }
                Kind::Reordered => {
                    self.names.insert("order".to_owned());
                    self.values
                        .insert((scope, format!("{}/*order", delta.pointer), None));
                }
                kind => drop(self.shapes.insert((
                    number,
                    scope,
                    without_direction(kind),
                    delta.pointer,
                ))),
            }
        }
    }

    /// `base` is what the delta starts from.
    pub(crate) fn covers(&self, at: At, base: &Seen, delta: &Delta) -> bool {
        let scope = at.scope(base, delta);
        let has_shape = |kind, pointer: &str| {
            self.shapes
                .contains(&(at.number, scope.clone(), kind, pointer.to_owned()))
        };
        let lists_around = delta
            .pointer
            .match_indices("/*")
            .map(|(end, _)| &delta.pointer[..end]);
        let is_in_changing_list =
            (lists_around.chain([delta.pointer.as_str()])).any(|it| has_shape(Kind::ItemAdded, it));
        let varies = match delta.kind {
            Kind::Replaced if !at.script.is_ours(&delta.before) => (self.values).contains(&(
                scope.clone(),
                delta.pointer.clone(),
                delta.after_word.clone(),
            )),
            Kind::Reordered => {
                (self.values).contains(&(scope.clone(), format!("{}/*order", delta.pointer), None))
            }
            kind => has_shape(without_direction(kind), &delta.pointer),
        };
        varies || is_in_changing_list || self.outcomes.contains(&(at.number, at.step))
    }

    /// The members and labels whose values vary.
    pub fn names(&self) -> Vec<String> {
        self.names.iter().cloned().collect()
    }
}

/// What one run adds, the next may lack.
fn without_direction(kind: Kind) -> Kind {
    match kind {
        Kind::ItemRemoved => Kind::ItemAdded,
        Kind::MemberRemoved => Kind::MemberAdded,
        other => other,
    }
}
