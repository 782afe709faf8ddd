//! From scripts to causes: learns the noise, and confirms, shrinks and blames what is left.

use std::{
    collections::{BTreeMap, HashSet},
    time::Instant,
};

use futures_util::future::{BoxFuture, join_all};
use mcprove_base::text;
use mcprove_compare::{
    Cause, Causes, Noise, Runs, Script, Steps, Suspect, Wordings, blamed_step, groups, suspects,
};
use mcprove_explore::shrink::{Shrinkable, shrunk};
use mcprove_model::{
    change::{Change, Compared},
    report::{SkipCause, Skipped},
};

use super::replay::{Side, Versions};
use crate::Control;

/// Each but the first looks for what the causes found so far have hidden.
const MOST_PASSES: usize = 3;
/// For one cause. Each is a start of both versions.
const MOST_TRIES: usize = 10;
/// Of one group of suspects. A race may not show in each.
const MOST_REPEATED: usize = 4;
/// Later ones are shown with the calls that they need, which have not been run by themselves.
const MOST_SHRUNK: usize = 10;
/// Among thousands of calls, chance alone makes a few differ several times in a row.
const LAST_ROUNDS: usize = 3;
/// For calls that are sent at once, since a race may be in both versions.
const LAST_ROUNDS_OF_RACE: usize = 8;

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
    causes: Causes<'i>,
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
            causes: Causes::new(scripts),
        }
    }

    pub async fn run(&mut self) -> Vec<Change> {
        self.run_each_script().await;
        let mut suspects = self.suspects_after_another_run().await;
        for pass in 1..=MOST_PASSES {
            let known = self.causes.count();
            for group in groups(std::mem::take(&mut suspects), self.scripts) {
                if group[0].is_confirmed {
                    self.look_into(group).await;
                }
            }
            // What cannot be shrunk cannot be told from a cause that is known.
            if self.causes.count() == known || pass == MOST_PASSES || !self.has_time_to_shrink() {
                break;
            }
            suspects = self.suspects_hidden_by_causes().await;
        }
        self.causes.told()
    }

    /// Once a write has gone differently, much else does, and a second change is lost among that. So
    /// the scripts run again without such writes. What still differs has a cause of its own.
    async fn suspects_hidden_by_causes(&mut self) -> Vec<Suspect> {
        self.control
            .progress("looking for changes that others hide");
        let rerun = async |(number, script): (usize, &Script)| {
            let (presumed, parting) = (
                self.causes.presumed_in(number),
                self.causes.parting_writes(number),
            );
            let mut steps = script.writes_up_to(presumed.iter().map(|it| it.step).max()?);
            steps.extend(presumed.iter().map(|it| it.step));
            let steps = script.without(&script.with_all_needed(steps), |at| parting.contains(&at));
            let last = presumed
                .iter()
                .map(|it| it.step)
                .filter(|it| steps.contains(it))
                .max()?;
            let steps = steps
                .range(..script.together_with(last).end)
                .copied()
                .collect();
            Some((
                number,
                presumed,
                self.versions.run_on_both(script, &steps).await,
            ))
        };
        let mut hidden = Vec::new();
        let reruns = join_all(self.scripts.iter().enumerate().map(rerun)).await;
        for (number, presumed, runs) in reruns.into_iter().flatten() {
            for mut suspect in self.suspects_in(number, &runs) {
                if presumed.iter().any(|it| it.is_same_as(&suspect)) {
                    self.causes.release(&suspect);
                    suspect.is_confirmed = true;
                    hidden.push(suspect);
                }
            }
            self.runs[number].replace_with(runs);
        }
        hidden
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
        let script = (number, &self.scripts[number]);
        (self.noise).learn_from(script, &self.runs[number].base, other);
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
            suspect.is_confirmed = first.iter().any(|it| it.is_same_as(suspect));
        }
        again
    }

    async fn look_into(&mut self, group: Vec<Suspect>) {
        if let Some(known) = self.causes.always_beside(&group) {
            return self.causes.explain_by(known, group);
        }
        let mut cause = self.simplest_of(group);
        if let Some(known) = self.causes.same_race(&cause) {
            return self.causes.explain_by(known, cause.explained);
        }
        let is_shrunk = cause.suspect.is_grave() && self.has_time_to_shrink();
        if is_shrunk {
            if !self.shrink(&mut cause).await {
                // It needs what went wrong before it, or else it was chance.
                if let Some(known) = self.causes.before(&cause.suspect) {
                    self.causes.explain_by(known, cause.explained);
                }
                return;
            }
        } else if let Some(known) = self.causes.before_each_refusal(&cause.explained) {
            return self.causes.explain_by(known, cause.explained);
        }
        if cause.suspect.is_grave() {
            self.blame(&mut cause);
        }
        let beside = self.suspects_in(cause.suspect.script, &cause.runs);
        match self
            .causes
            .same_race(&cause)
            .or(self.causes.behind(&cause, &beside))
        {
            Some(known) => self.causes.explain_by(known, cause.explained),
            None if is_shrunk && !self.outlasts_chance(&cause).await => {}
            None => self.causes.add(cause),
        }
    }

    /// With a suspect that no known cause comes before, if the group has one.
    fn simplest_of(&self, group: Vec<Suspect>) -> Cause {
        let mut confirmed = group.iter().take_while(|it| it.is_confirmed).take(40);
        let untainted = confirmed.find(|it| self.causes.in_story_of(it).is_none());
        let suspect = untainted.unwrap_or(&group[0]).clone();
        Cause {
            steps: suspect.shortest_story(&self.scripts[suspect.script]),
            runs: self.runs[suspect.script].clone(),
            blamed: suspect.subject.clone(),
            suspect,
            explained: group,
        }
    }

    fn has_time_to_shrink(&self) -> bool {
        let found = self.causes.count();
        found == 0 || (found < MOST_SHRUNK && Instant::now() < self.deadline)
    }

    /// Whether any steps show the suspect once more. The cause then holds the fewest that did.
    async fn shrink(&self, cause: &mut Cause) -> bool {
        let suspect = &cause.suspect;
        self.control
            .progress(&format!("shrinking a difference in {}", suspect.subject));
        let mut stories = suspect.stories(&self.scripts[suspect.script]);
        // The longer ones would show it only because they hold the earlier cause.
        if self.causes.before(suspect).is_some() {
            stories.truncate(2);
        }
        let mut shrinking = Shrinking {
            inquiry: self,
            cause,
            tried: Vec::new(),
        };
        for steps in stories {
            if shrinking.still_fails(&steps).await {
                shrunk(&mut shrinking, steps).await;
                return true;
            }
        }
        false
    }

    /// Runs the fewest steps a few more times. The base must stay as it was, and the head must differ
    /// each time, or in a race at least once.
    async fn outlasts_chance(&mut self, cause: &Cause) -> bool {
        let (number, versions) = (cause.suspect.script, self.versions);
        let script = &self.scripts[number];
        let is_race = (cause.steps.iter()).any(|&at| script.steps[at].is_with_previous);
        let (rounds, needed) = match is_race {
            true => (LAST_ROUNDS_OF_RACE, 1),
            false => (LAST_ROUNDS, LAST_ROUNDS),
        };
        let all = versions.run_unwatched(script, &cause.steps, rounds).await;
        for runs in &all {
            (self.noise).learn_from((number, script), &cause.runs.base, &runs.base);
        }
        let shows = |runs: &&Runs| {
            let shown = self.suspects_in(number, runs);
            shown.iter().any(|it| it.is_same_as(&cause.suspect))
        };
        all.iter().filter(shows).count() >= needed
    }

    fn blame(&self, cause: &mut Cause) {
        let number = cause.suspect.script;
        let (script, runs) = (&self.scripts[number], &self.runs[number]);
        let others = self.suspects_in(number, runs);
        let at = blamed_step(&cause.suspect, &cause.steps, script, runs, &others);
        cause.blamed.clone_from(&script.steps[at].call.subject);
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
            "a version stopped answering or was too busy, or the call policy rules them out there";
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

struct Shrinking<'s, 'i> {
    inquiry: &'s Inquiry<'i>,
    cause: &'s mut Cause,
    tried: Vec<Steps>,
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
                it.is_same_as(&self.cause.suspect) && it.weight == self.cause.suspect.weight
            }) else {
                return false;
            };
            (self.cause.suspect, self.cause.steps, self.cause.runs) = (again, steps.clone(), runs);
            true
        })
    }
}
