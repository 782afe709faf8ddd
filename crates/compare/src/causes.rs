//! Makes one cause of differences that follow from each other.

use std::collections::HashSet;

use mcprove_model::change::{Change, Weight};

use crate::{Runs, Script, Steps, Suspect, seen::Part};

/// One difference, with all else that it explains.
pub struct Cause {
    pub suspect: Suspect,
    /// The fewest steps that were seen to show it, and how they went.
    pub steps: Steps,
    pub runs: Runs,
    /// The subject of the call that caused it.
    pub blamed: String,
    /// Its kin, and whatever else follows from it.
    pub explained: Vec<Suspect>,
}

/// Those found so far. A method that looks for one gives its place.
pub struct Causes<'s> {
    scripts: &'s [Script],
    all: Vec<Cause>,
}

impl Cause {
    /// It is no value that the blamed call itself gave.
    fn is_indirect(&self) -> bool {
        let own = &self.suspect;
        self.blamed != own.subject || !(own.is_of_named_value() || own.alters_own_text)
    }

    /// Whether a suspect is this very difference, in another call.
    fn is_repeated_by(&self, other: &Suspect) -> bool {
        self.suspect.is_kin_of(other) && !self.suspect.takes_other_options(other)
    }

    /// The very first call of its tool is accepted or refused differently, so no other fault of that tool led to it.
    fn is_of_first_outcome(&self, scripts: &[Script]) -> bool {
        let (own, steps) = (&self.suspect, &scripts[self.suspect.script].steps);
        let mut earlier = self.steps.range(..own.step);
        own.delta.is_of_outcome()
            && self.blamed == own.subject
            && earlier.all(|&at| steps[at].call.subject != own.subject)
    }

    /// Whether two differences that are blamed on one tool come from different branches of it.
    fn is_in_other_branch(&self, other: &Self, scripts: &[Script]) -> bool {
        let (own, theirs) = (&self.suspect, &other.suspect);
        let is_either_of_outcome =
            self.is_of_first_outcome(scripts) || other.is_of_first_outcome(scripts);
        (is_either_of_outcome && !own.is_kin_of(theirs))
            || (self.blamed == own.subject && own.takes_other_options(theirs))
    }

    /// One that shows with no write is about how data is shown, and leaves nothing for later calls to find.
    fn takes_a_write(&self, scripts: &[Script]) -> bool {
        let steps = &scripts[self.suspect.script].steps;
        self.steps.iter().any(|&at| steps[at].may_write)
    }

    fn last_write<'s>(&self, scripts: &'s [Script]) -> Option<&'s str> {
        let steps = &scripts[self.suspect.script].steps;
        let last = self.steps.iter().rfind(|&&at| steps[at].may_write)?;
        Some(&steps[*last].call.subject)
    }

    /// A write that stores differently shows in the readings that follow a call of it.
    fn is_read_back_by(&self, other: &Self, scripts: &[Script]) -> bool {
        self.suspect.delta.part == Part::Effects
            && !other.suspect.may_write
            && other.last_write(scripts) == Some(&self.suspect.subject)
    }

    fn takes_calls_at_once(&self, scripts: &[Script]) -> bool {
        let steps = &scripts[self.suspect.script].steps;
        self.suspect.is_grave() && self.steps.iter().any(|&at| steps[at].is_with_previous)
    }
}

impl<'s> Causes<'s> {
    pub fn new(scripts: &'s [Script]) -> Self {
        Self {
            scripts,
            all: Vec::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn add(&mut self, cause: Cause) {
        self.all.push(cause);
    }

    pub fn explain_by(&mut self, known: usize, suspects: Vec<Suspect>) {
        self.all[known].explained.extend(suspects);
    }

    /// The grave suspects of a script that are only thought to follow from some cause.
    pub fn presumed_in(&self, script: usize) -> Vec<Suspect> {
        let mut presumed = Vec::new();
        for cause in &self.all {
            let own = cause.explained.iter().filter(|it| it.script == script);
            presumed.extend(
                own.filter(|it| it.is_grave() && !cause.is_repeated_by(it))
                    .cloned(),
            );
        }
        presumed
    }

    /// The writes of a script after which the versions may hold different data, for a known cause.
    pub fn parting_writes(&self, script: usize) -> Steps {
        let (steps, mut parting) = (&self.scripts[script].steps, Steps::new());
        for cause in self
            .all
            .iter()
            .filter(|it| it.suspect.weight == Weight::Changed)
        {
            if cause.blamed == cause.suspect.subject && cause.suspect.delta.is_of_outcome() {
                let own = cause
                    .explained
                    .iter()
                    .filter(|it| it.script == script && cause.is_repeated_by(it));
                parting.extend(own.map(|it| it.step));
            } else if let Some(write) = cause.last_write(self.scripts) {
                // Only a refusal tells which of a tool's calls go differently.
                parting.extend((0..steps.len()).filter(|&at| steps[at].call.subject == write));
            }
        }
        parting.retain(|&at| steps[at].may_write);
        parting
    }

    /// For a suspect that has shown without the cause that it was put down to.
    pub fn release(&mut self, suspect: &Suspect) {
        for cause in &mut self.all {
            cause.explained.retain(|it| !it.is_same_as(suspect));
        }
    }

    pub fn told(&self) -> Vec<Change> {
        let told = |it: &Cause| it.tell(&self.scripts[it.suspect.script]);
        self.all.iter().map(told).collect()
    }

    /// One that shows in every call where this group does.
    pub fn always_beside(&self, group: &[Suspect]) -> Option<usize> {
        self.all.iter().position(|cause| {
            let places: HashSet<_> = cause
                .explained
                .iter()
                .map(|it| (it.script, it.step))
                .collect();
            let (own, known) = (&group[0], &cause.suspect);
            // Two members may each have changed for a reason of their own, in the very same answers.
            let is_apart = own.weight == Weight::Changed
                && own.is_of_named_value()
                && (known.is_of_named_value() || known.is_of_whole_member())
                && !own.shows_same_value(known);
            let is_outweighed = own.weight == known.weight
                || (own.weight == Weight::Reworded && known.weight == Weight::Changed);
            is_outweighed
                && !is_apart
                && group
                    .iter()
                    .all(|it| places.contains(&(it.script, it.step)))
        })
    }

    /// One that comes before each of these refusals, and so has left the state that they complain of.
    pub fn before_each_refusal(&self, group: &[Suspect]) -> Option<usize> {
        let follows = |it: &Suspect| it.refusal.as_ref().and(self.before(it));
        group.iter().map(follows).collect::<Option<Vec<_>>>()?.pop()
    }

    /// One that has shown in a call that the suspect needs.
    pub fn in_story_of(&self, suspect: &Suspect) -> Option<usize> {
        let story = suspect.shortest_story(&self.scripts[suspect.script]);
        self.among_steps(suspect, |step| {
            step != suspect.step && story.contains(&step)
        })
    }

    /// One that has shown in the suspect's script by then.
    pub fn before(&self, suspect: &Suspect) -> Option<usize> {
        self.among_steps(suspect, |step| step <= suspect.step)
    }

    fn among_steps(&self, suspect: &Suspect, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let is_there = |it: &Suspect| {
            it.script == suspect.script && it.weight == Weight::Changed && is_wanted(it.step)
        };
        self.all
            .iter()
            .position(|cause| cause.explained.iter().any(is_there))
    }

    /// Calls at once that collide mostly lack one and the same lock.
    pub fn same_race(&self, new: &Cause) -> Option<usize> {
        let is_race = |it: &Cause| it.takes_calls_at_once(self.scripts);
        self.all
            .iter()
            .position(|known| is_race(known) && is_race(new))
    }

    /// One that shows in a write of the new one's, or is blamed on the same call. `beside` are all
    /// the suspects of the new one's runs.
    pub fn behind(&self, new: &Cause, beside: &[Suspect]) -> Option<usize> {
        let is_earlier_write = |it: &&Suspect| {
            it.may_write && it.step < new.suspect.step && new.steps.contains(&it.step)
        };
        let explains = |known: &Cause| {
            let leads_to_it = |earlier: &Suspect| {
                let mut kin = known.explained.iter().filter(|it| it.is_kin_of(earlier));
                let may_follow = new.is_indirect()
                    && !new.suspect.is_of_request()
                    && known.takes_a_write(self.scripts);
                kin.any(|it| may_follow || it.shows_same_value(&new.suspect))
            };
            let shares_blame = known.blamed == new.blamed
                && (known.is_indirect() || new.is_indirect() || known.is_repeated_by(&new.suspect))
                && !known.is_in_other_branch(new, self.scripts);
            let is_read_back = known.is_read_back_by(new, self.scripts)
                || new.is_read_back_by(known, self.scripts);
            shares_blame || is_read_back || beside.iter().filter(is_earlier_write).any(leads_to_it)
        };
        let may_explain =
            |known: &Cause| known.suspect.weight == Weight::Changed && new.suspect.is_grave();
        self.all
            .iter()
            .position(|known| may_explain(known) && explains(known))
    }
}
