//! From scripts to causes: learns the noise, and confirms, shrinks and blames what is left.

use std::{
    collections::{BTreeMap, HashSet},
    time::Instant,
};

use futures_util::future::{BoxFuture, join_all};
use mcprove_base::text;
use mcprove_compare::{
    Cause, Noise, Runs, Script, Steps, Suspect, Wordings, blamed_step, groups, suspects,
};
use mcprove_explore::shrink::{Shrinkable, shrunk};
use mcprove_model::{
    change::{Change, Compared, Weight},
    report::{SkipCause, Skipped},
};

use super::replay::{Side, Versions};
use crate::Control;

/// For one cause. Each is a start of both versions.
const MOST_TRIES: usize = 10;
/// Of one group of suspects. A race may not show in each.
const MOST_REPEATED: usize = 4;
/// Later ones are shown with the calls that they need, which have not been run by themselves.
const MOST_SHRUNK: usize = 10;

pub struct Inquiry<'i> {
    versions: &'i Versions<'i>,
    scripts: &'i [Script],
    control: &'i Control,
    /// Nothing is shrunk after this.
    deadline: Instant,
    /// Of each whole script.
    runs: Vec<Runs>,
    noise: Noise,
    /// Of the base, and of the head.
    wordings: [Wordings; 2],
    causes: Vec<Cause>,
}

impl<'i> Inquiry<'i> {
    pub fn new(
        versions: &'i Versions<'i>,
        scripts: &'i [Script],
        control: &'i Control,
        deadline: Instant,
    ) -> Self {
        Self {
            versions,
            scripts,
            control,
            deadline,
            runs: Vec::new(),
            noise: Noise::default(),
            wordings: Default::default(),
            causes: Vec::new(),
        }
    }

    pub async fn run(&mut self) -> Vec<Change> {
        self.run_each_script().await;
        let suspects = self.suspects_after_another_run().await;
        for group in groups(suspects, self.scripts) {
            if group[0].is_confirmed {
                self.look_into(group).await;
            }
        }
        let told = self
            .causes
            .iter()
            .map(|it| it.tell(&self.scripts[it.suspect.script]));
        told.collect()
    }

    async fn run_each_script(&mut self) {
        let calls = self.scripts.iter().map(|it| it.steps.len()).sum();
        self.control.progress(&format!(
            "making {} on both versions",
            text::count(calls, "call")
        ));
        let versions = self.versions;
        let run = async |script: &Script| {
            let first = Vec::from_iter(
                script
                    .steps
                    .iter()
                    .map(|it| Some(versions.as_first_seen(it))),
            );
            let head = versions.run(Side::Head, script, &script.all_steps()).await;
            let mut runs = Runs { base: first, head };
            let samples = Noise::worth_repeating(script, &runs);
            if samples.is_empty() {
                return (runs, Vec::new());
            }
            // The head ran between the base's two runs, so whatever the clock changes is noise.
            let mut again = versions.run(Side::Base, script, &samples).await;
            for (own, first) in again.iter_mut().zip(&mut runs.base) {
                if own.is_some() {
                    std::mem::swap(own, first);
                }
            }
            (runs, again)
        };
        for (number, (runs, first)) in join_all(self.scripts.iter().map(run))
            .await
            .into_iter()
            .enumerate()
        {
            self.runs.push(runs);
            self.learn_noise(number, &first);
            let (script, Runs { base, head }) = (&self.scripts[number], &self.runs[number]);
            for (wordings, run) in self.wordings.iter_mut().zip([base, head]) {
                for (at, seen) in run.iter().enumerate() {
                    seen.iter().for_each(|it| wordings.learn(script, at, it));
                }
            }
        }
    }

    /// From another run of the script on the base.
    fn learn_noise(&mut self, number: usize, other: &mcprove_compare::Run) {
        for (at, sights) in self.runs[number].base.iter().zip(other).enumerate() {
            if let (Some(one), Some(other)) = sights {
                self.noise
                    .learn((number, &self.scripts[number]), at, one, other);
            }
        }
    }

    fn suspects_in(&self, number: usize, runs: &Runs) -> Vec<Suspect> {
        suspects(
            (number, &self.scripts[number]),
            runs,
            &self.noise,
            &self.wordings,
        )
    }

    fn all_suspects(&self) -> Vec<Suspect> {
        let in_script = |(number, runs)| self.suspects_in(number, runs);
        self.runs.iter().enumerate().flat_map(in_script).collect()
    }

    /// Runs both versions once more, as far as the first few suspects of each group.
    async fn suspects_after_another_run(&mut self) -> Vec<Suspect> {
        let (versions, scripts, first) = (self.versions, self.scripts, self.all_suspects());
        let mut last_steps: BTreeMap<usize, usize> = BTreeMap::new();
        for mut group in groups(first.clone(), scripts) {
            group.sort_by_key(|it| it.step);
            for suspect in group.iter().take(MOST_REPEATED) {
                let last = last_steps.entry(suspect.script).or_default();
                *last = suspect.step.max(*last);
            }
        }
        self.control.progress("confirming the differences");
        let repeat = async |(&number, &last): (&usize, &usize)| {
            let steps = scripts[number].with_all_needed((0..=last).collect());
            (number, versions.run_on_both(&scripts[number], &steps).await)
        };
        let mut repeated = HashSet::new();
        for (number, runs) in join_all(last_steps.iter().map(repeat)).await {
            self.learn_noise(number, &runs.base);
            repeated.extend(
                (0..runs.base.len())
                    .filter(|&at| runs.at(at).is_some())
                    .map(|at| (number, at)),
            );
            self.runs[number].replace_with(runs);
        }
        let mut again = self.all_suspects();
        for suspect in again
            .iter_mut()
            .filter(|it| repeated.contains(&(it.script, it.step)))
        {
            suspect.is_confirmed = first
                .iter()
                .any(|it| it.script == suspect.script && is_same(it, suspect));
        }
        again
    }

    async fn look_into(&mut self, group: Vec<Suspect>) {
        if let Some(known) = self
            .causes
            .iter()
            .position(|it| shows_only_with(&group, it))
        {
            return self.causes[known].explained.extend(group);
        }
        let suspect = group
            .iter()
            .take(40)
            .find(|it| it.is_confirmed && self.earlier_cause(it).is_none())
            .unwrap_or(&group[0])
            .clone();
        let (script, whole) = (&self.scripts[suspect.script], &self.runs[suspect.script]);
        let mut cause = Cause {
            steps: suspect.shortest_story(script),
            runs: whole.clone(),
            blamed: suspect.subject.clone(),
            suspect,
            explained: group,
        };
        if let Some(known) = self.same_race(&cause) {
            return self.causes[known].explained.extend(cause.explained);
        }
        let has_time = self.causes.len() < MOST_SHRUNK
            && (self.causes.is_empty() || Instant::now() < self.deadline);
        if cause.suspect.weight >= Weight::OtherReason && has_time {
            self.control.progress(&format!(
                "shrinking a difference in {}",
                cause.suspect.subject
            ));
            let mut shrinking = Shrinking {
                inquiry: self,
                cause: &mut cause,
                tried: Vec::new(),
            };
            if !shrinking.run().await {
                // It needs what went wrong before it, or else it was chance.
                if let Some(known) = self.earlier_in_script(&cause.suspect) {
                    self.causes[known].explained.extend(cause.explained);
                }
                return;
            }
        }
        self.blame(&mut cause);
        match self.same_race(&cause).or(self.same_cause(&cause)) {
            Some(known) => self.causes[known].explained.extend(cause.explained),
            None => self.causes.push(cause),
        }
    }

    fn blame(&self, cause: &mut Cause) {
        let Suspect {
            script: number,
            weight,
            ..
        } = cause.suspect;
        if weight >= Weight::OtherReason {
            let others = self.suspects_in(number, &self.runs[number]);
            let script = &self.scripts[number];
            let at = blamed_step(
                &cause.suspect,
                &cause.steps,
                script,
                &self.runs[number],
                &others,
            );
            cause.blamed.clone_from(&script.steps[at].call.subject);
        }
    }

    /// A cause that has shown in one of the calls that a suspect needs.
    fn earlier_cause(&self, suspect: &Suspect) -> Option<usize> {
        let story = suspect.shortest_story(&self.scripts[suspect.script]);
        self.cause_among(suspect, |step| {
            step != suspect.step && story.contains(&step)
        })
    }

    fn earlier_in_script(&self, suspect: &Suspect) -> Option<usize> {
        self.cause_among(suspect, |step| step <= suspect.step)
    }

    fn cause_among(&self, suspect: &Suspect, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let is_there = |it: &Suspect| {
            it.script == suspect.script && it.weight == Weight::Changed && is_wanted(it.step)
        };
        self.causes
            .iter()
            .position(|cause| cause.explained.iter().any(is_there))
    }

    /// Calls at once that collide mostly lack one and the same lock.
    fn same_race(&self, new: &Cause) -> Option<usize> {
        let is_race = |it: &Cause| {
            let script = &self.scripts[it.suspect.script];
            it.suspect.weight >= Weight::OtherReason
                && it.steps.iter().any(|&at| script.steps[at].is_with_previous)
        };
        self.causes
            .iter()
            .position(|known| is_race(known) && is_race(new))
    }

    /// One that explains this too: its write comes before, or the same call is to blame for what others show.
    fn same_cause(&self, new: &Cause) -> Option<usize> {
        let (suspect, script) = (&new.suspect, &self.scripts[new.suspect.script]);
        let earlier = self.suspects_in(suspect.script, &new.runs);
        let earlier = Vec::from_iter(
            earlier
                .iter()
                .filter(|it| it.step < suspect.step && new.steps.contains(&it.step)),
        );
        self.causes.iter().position(|known| {
            let is_indirect =
                |it: &Cause| it.blamed != it.suspect.subject || !it.suspect.is_of_named_value();
            let follows = |it: &&Suspect| {
                script.steps[it.step].may_write
                    && known.explained.iter().any(|own| {
                        own.is_kin_of(it) && (is_indirect(new) || own.shows_same_value(suspect))
                    })
            };
            known.suspect.weight == Weight::Changed
                && suspect.weight >= Weight::OtherReason
                && (earlier.iter().any(follows)
                    || (known.blamed == new.blamed && (is_indirect(known) || is_indirect(new))))
        })
    }

    pub fn compared(&self) -> Compared {
        let in_script = |runs: &Runs| (0..runs.base.len()).filter_map(|at| runs.at(at)).count();
        Compared {
            calls: self.runs.iter().map(in_script).sum(),
            noise: self.noise.names(),
            ..Compared::default()
        }
    }

    pub fn skipped(&self) -> Option<Skipped> {
        let planned: usize = self.scripts.iter().map(|it| it.steps.len()).sum();
        let left_out = planned - self.compared().calls;
        let reason =
            "a version stopped answering before them, or the call policy rules them out there";
        (left_out > 0).then(|| {
            Skipped::new(
                SkipCause::EarlierFailure,
                &text::count(left_out, "call"),
                reason,
                None,
            )
        })
    }
}

fn is_same(one: &Suspect, other: &Suspect) -> bool {
    one.step == other.step && one.delta.is_like(&other.delta)
}

/// Whether a group differs only in calls where a known cause shows as well.
fn shows_only_with(group: &[Suspect], cause: &Cause) -> bool {
    let places: HashSet<_> = cause
        .explained
        .iter()
        .map(|it| (it.script, it.step))
        .collect();
    let (own, known) = (&group[0], &cause.suspect);
    // Two members may each have changed for a reason of their own, in the very same answers.
    let is_apart = own.is_of_named_value()
        && known.is_of_named_value()
        && own.weight == Weight::Changed
        && !own.shows_same_value(known);
    let is_outweighed = own.weight == known.weight
        || (own.weight == Weight::Reworded && known.weight == Weight::Changed);
    is_outweighed
        && !is_apart
        && group
            .iter()
            .all(|it| places.contains(&(it.script, it.step)))
}

struct Shrinking<'s, 'i> {
    inquiry: &'s Inquiry<'i>,
    cause: &'s mut Cause,
    tried: Vec<Steps>,
}

impl Shrinking<'_, '_> {
    /// Whether any steps show the suspect once more. The cause then holds the fewest that did.
    async fn run(&mut self) -> bool {
        let (inquiry, suspect) = (self.inquiry, &self.cause.suspect);
        let mut stories = suspect.stories(&inquiry.scripts[suspect.script]);
        // The longer ones would show it only because they hold the earlier cause.
        if inquiry.earlier_in_script(suspect).is_some() {
            stories.truncate(2);
        }
        for steps in stories {
            if self.still_fails(&steps).await {
                shrunk(self, steps).await;
                return true;
            }
        }
        false
    }
}

impl Shrinkable for Shrinking<'_, '_> {
    type Item = Steps;

    fn simpler(&self, steps: &Steps) -> Vec<Steps> {
        let suspect = &self.cause.suspect;
        let mut shorter = self.inquiry.scripts[suspect.script].shorter(steps, suspect.step);
        shorter.retain(|it| !self.tried.contains(it));
        shorter
    }

    fn has_time(&self) -> bool {
        self.tried.len() < MOST_TRIES && Instant::now() < self.inquiry.deadline
    }

    fn still_fails<'f>(&'f mut self, steps: &'f Steps) -> BoxFuture<'f, bool> {
        Box::pin(async move {
            let (inquiry, number) = (self.inquiry, self.cause.suspect.script);
            self.tried.push(steps.clone());
            let runs = inquiry
                .versions
                .run_on_both(&inquiry.scripts[number], steps)
                .await;
            let mut shown = inquiry.suspects_in(number, &runs).into_iter();
            let Some(again) = shown.find(|it| {
                is_same(it, &self.cause.suspect) && it.weight == self.cause.suspect.weight
            }) else {
                return false;
            };
            (self.cause.suspect, self.cause.steps, self.cause.runs) = (again, steps.clone(), runs);
            true
        })
    }
}
