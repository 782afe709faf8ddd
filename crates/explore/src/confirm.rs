//! From a violation to a trial on record: the steps that matter, made again on a fresh server.

use std::{collections::BTreeSet, time::Duration};

use futures_util::future::BoxFuture;
use mcprove_base::json;
use mcprove_model::{
    Probe,
    transcript::EventKind,
    trial::{Act, Claim, Fault, Move, Trial},
};
use mcprove_state::{answer::Answer, claims, marker, verdict::Violation};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    Stop, found,
    shrink::{Shrinkable, shrunk},
    walk::{Step, Walk},
};

/// Each is a start of the server.
const MOST_TRIES: usize = 9;
/// For an index that is brought up to date in the background.
const CATCHING_UP: Duration = Duration::from_millis(600);

type Steps = BTreeSet<usize>;

struct Confirmation<'c, 'w> {
    walk: &'c mut Walk<'w>,
    violation: &'c Violation,
    /// Of the walk in which it was seen.
    steps: Vec<Step>,
    /// Without these it could not be stated.
    core: Steps,
    tries: usize,
    /// The shortest trial that has failed, which is also the last that was made if `is_latest`.
    best: Option<Trial>,
    is_latest: bool,
}

impl Walk<'_> {
    fn verdict(&self, violation: &Violation, (step, claim): &(usize, Claim)) -> Option<bool> {
        let capture = |name: &str| violation.captures.iter().find(|(_, it, _)| it == name);
        // Only the same question must get the same answer.
        if let Claim::Repeats(name) = claim
            && self.steps[capture(name)?.0].sent != self.steps[*step].sent
        {
            return None;
        }
        let variable = |name: &str| {
            let (step, _, spot) = capture(name)?;
            claims::captured(spot, &self.steps[*step].answer)
        };
        claims::holds(claim, &self.steps[*step].answer, variable)
    }

    /// Whether this walk meets a violation's premises.
    pub fn is_founded(&self, violation: &Violation) -> bool {
        violation
            .premises
            .iter()
            .all(|it| self.verdict(violation, it) == Some(true))
    }

    /// Whether the claims that stand for a violation say of this walk what the store said.
    pub fn bears_out(&self, violation: &Violation) -> bool {
        violation
            .conclusions
            .iter()
            .any(|it| self.verdict(violation, it) == Some(false))
            && self.is_founded(violation)
    }

    /// Records a trial, if the violation shows again from a fresh start. This ends the walk.
    pub async fn confirm(&mut self, violation: &Violation) -> Result<bool, Stop> {
        self.server
            .announce(&format!("confirming a fault of {}", violation.operation));
        let steps = std::mem::take(&mut self.steps);
        let stated = violation
            .premises
            .iter()
            .chain(&violation.conclusions)
            .map(|(it, _)| *it);
        let stated = stated.chain(violation.captures.iter().map(|(it, ..)| *it));
        let stated = stated.chain(violation.attempts.iter().copied()).collect();
        let mut confirmation = Confirmation {
            walk: self,
            core: with_all_needed(&steps, stated, violation),
            violation,
            steps,
            tries: 0,
            best: None,
            is_latest: false,
        };
        let outcome = confirmation.run().await;
        self.clear();
        outcome
    }

    /// Makes a trial's calls, and gives their answers.
    pub async fn replay(&mut self, acts: &[Act], probe: Probe) -> Result<Vec<Answer>, Stop> {
        self.clear();
        let mut answers = Vec::new();
        for act in acts {
            if let Act::Restart = act {
                self.server.restart().await?;
                continue;
            }
            let calls: Vec<Move> = act.moves().iter().map(|it| self.filled(it)).collect();
            for (call, reply) in act
                .moves()
                .iter()
                .zip(self.server.send(&calls, probe).await?)
            {
                for (name, spot) in &call.captures {
                    let value = claims::captured(spot, &reply.answer);
                    self.variables
                        .capture(name, value.ok_or(Stop::Lacking(call.tool.clone()))?);
                }
                if let Some(operation) = self.explorer.operation_of(&call.tool) {
                    self.server
                        .note_found(&operation.name, &found::in_answer(&reply.answer));
                }
                answers.push(reply.answer);
            }
        }
        Ok(answers)
    }

    /// The same calls with new markers, for a server that has seen them.
    pub fn renewed<T: Serialize + DeserializeOwned>(&mut self, acts: T) -> T {
        let renewed = self.explorer.with_new_markers(&json!(acts).to_string());
        serde_json::from_str(&renewed).unwrap_or(acts)
    }
}

impl Confirmation<'_, '_> {
    async fn run(&mut self) -> Result<bool, Stop> {
        let last = self.core.last().copied().unwrap_or_default();
        let writes = (0..last).filter(|&it| !self.steps[it].is_look);
        let is_related = |&at: &usize| {
            let needs = &self.steps[at].plan.needs;
            needs
                .iter()
                .any(|it| self.core.contains(it) && !self.is_only_an_owner(*it))
        };
        let mut tiers = vec![
            self.core.clone(),
            self.widened(writes.clone().filter(is_related)),
        ];
        if !self.violation.needs_few_records {
            tiers.push(self.widened(writes));
        }
        tiers.dedup();
        // Optional text that no claim is about only lengthens a finding.
        let (lean, whole) = (self.acts(&self.core, true), self.acts(&self.core, false));
        if json!(lean) != json!(whole) && self.fails(lean).await? {
            tiers.clear();
        }
        // A race may need more than one try.
        let is_race = self.violation.fault == Fault::AtOnce;
        for tier in tiers {
            let acts = self.acts(&tier, false);
            if self.fails(acts.clone()).await? || (is_race && self.fails(acts).await?) {
                shrunk(self, tier).await;
                break;
            }
        }
        // The transcript must hold a trial's calls just before it.
        if !self.is_latest
            && let Some(best) = self.best.take()
        {
            self.is_contradicted(best).await?;
        }
        let Some(trial) = self.best.take() else {
            return Ok(false);
        };
        if self.catches_up(&trial).await? {
            return Ok(false);
        }
        self.walk.server.record(EventKind::Trial(Box::new(trial)));
        Ok(true)
    }

    /// Whether a step only made what the violation's records belong to, whose other parts fill lists.
    fn is_only_an_owner(&self, step: usize) -> bool {
        let is_part =
            |&it: &usize| !self.steps[it].is_look && self.steps[it].plan.needs.contains(&step);
        self.violation.needs_few_records && self.core.iter().filter(|it| is_part(it)).count() > 1
    }

    fn widened(&self, more: impl Iterator<Item = usize>) -> Steps {
        with_all_needed(
            &self.steps,
            more.chain(self.core.iter().copied()).collect(),
            self.violation,
        )
    }

    async fn fails(&mut self, acts: Vec<Act>) -> Result<bool, Stop> {
        let Violation {
            fault,
            operation,
            cause,
            message,
            ..
        } = self.violation;
        let trial = Trial {
            subject: self.walk.operation(operation).id.clone(),
            fault: *fault,
            cause: if *fault == Fault::AtOnce {
                "at once"
            } else {
                cause
            }
            .to_owned(),
            story: message.clone(),
            acts,
        };
        self.is_contradicted(trial).await
    }

    async fn is_contradicted(&mut self, mut trial: Trial) -> Result<bool, Stop> {
        if !self.walk.explorer.is_sandboxed {
            trial = self.walk.renewed(trial);
        }
        (self.tries, self.is_latest) = (self.tries + 1, false);
        self.walk.server.start_afresh().await?;
        match self.walk.replay(&trial.acts, Probe::Trial).await {
            Ok(answers) if claims::contradiction(&trial, &answers).is_some() => {
                (self.best, self.is_latest) = (Some(trial), true);
                Ok(true)
            }
            Err(stop @ (Stop::OutOfTime | Stop::Busy)) => Err(stop),
            _ => Ok(false),
        }
    }

    /// Whether a view that was behind is right a moment later.
    async fn catches_up(&mut self, trial: &Trial) -> Result<bool, Stop> {
        let may_lag =
            [Fault::Lost, Fault::Views, Fault::Removal, Fault::AtOnce].contains(&trial.fault);
        let mut steps = self.violation.conclusions.iter();
        if !may_lag || !steps.all(|(it, _)| self.steps[*it].is_look) {
            return Ok(false);
        }
        self.walk.server.pause(CATCHING_UP).await;
        for call in trial.moves().filter(|it| !it.conclusions.is_empty()) {
            let again = [self.walk.filled(call)];
            for reply in self.walk.server.send(&again, Probe::Story).await? {
                let holds = |it| {
                    claims::holds(it, &reply.answer, |name| {
                        self.walk.variables.get(name).cloned()
                    })
                };
                if call.conclusions.iter().any(|it| holds(it) != Some(true)) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn acts(&self, steps: &Steps, is_lean: bool) -> Vec<Act> {
        let mut acts: Vec<Act> = Vec::new();
        for &at in steps {
            let Some(call) = self.call_at(at) else {
                acts.push(Act::Restart);
                continue;
            };
            match acts.last_mut() {
                Some(last) if self.steps[at].is_with_previous && steps.contains(&(at - 1)) => {
                    *last = Act::AtOnce([last.moves(), &[call]].concat());
                }
                _ => acts.push(Act::Call(call)),
            }
        }
        let all = json!(acts).to_string().to_lowercase();
        for call in acts.iter_mut().flat_map(Act::moves_mut) {
            let is_used = |name: &str| {
                ["{{#}}", "{{#.", ":\"#\"}"]
                    .iter()
                    .any(|it| all.contains(&it.replace('#', name)))
            };
            call.captures.retain(|(name, _)| is_used(name));
            if is_lean {
                self.drop_idle_text(call, &format!("{all}{}", self.violation.message));
            }
        }
        acts
    }

    fn call_at(&self, at: usize) -> Option<Move> {
        let (step, violation) = (&self.steps[at], self.violation);
        let own = |claims: &[(usize, Claim)]| {
            let mut own: Vec<Claim> = Vec::new();
            for (_, claim) in claims.iter().filter(|(step, _)| *step == at) {
                if !own.contains(claim) {
                    own.push(claim.clone());
                }
            }
            own
        };
        let mut call = step.call.clone()?;
        if violation.fault == Fault::Users {
            call.user = call.user.or(self.walk.explorer.users.first().cloned());
        }
        (call.premises, call.conclusions) = (own(&violation.premises), own(&violation.conclusions));
        let is_ground =
            self.core.contains(&at) && step.answer.is_real && !violation.attempts.contains(&at);
        if is_ground && call.premises.is_empty() && call.conclusions.is_empty() {
            call.premises.push(Claim::Accepted);
        }
        let captures = violation.captures.iter().filter(|(step, ..)| *step == at);
        call.captures
            .extend(captures.map(|(_, name, spot)| (name.clone(), spot.clone())));
        Some(call)
    }

    /// Leaves out each optional argument whose marker comes up nowhere else in the trial or its message.
    fn drop_idle_text(&self, call: &mut Move, trial: &str) {
        let operation = self.walk.explorer.operation_of(&call.tool);
        let required = operation.map_or(&[][..], |it| {
            json::items(&it.definition["inputSchema"]["required"])
        });
        if let Some(arguments) = call.arguments.as_object_mut().filter(|it| it.len() > 2) {
            arguments.retain(|name, value| {
                let markers: Vec<String> = marker::all_in(&value.to_string()).collect();
                required.contains(&name.as_str().into())
                    || markers.is_empty()
                    || markers.iter().any(|it| trial.matches(it).count() > 1)
            });
        }
    }
}

impl Shrinkable for Confirmation<'_, '_> {
    type Item = Steps;

    /// Without a half of the steps that may not matter, then without a quarter, and so on.
    fn simpler(&self, steps: &Steps) -> Vec<Steps> {
        let spare: Vec<usize> = steps.difference(&self.core).copied().collect();
        let sizes = [2, 4, 8].map(|parts| spare.len().div_ceil(parts).max(1));
        let mut candidates = Vec::new();
        for dropped in sizes.iter().flat_map(|&size| spare.chunks(size)) {
            let mut kept = Steps::new();
            for &at in steps.iter().filter(|it| !dropped.contains(it)) {
                if self.steps[at].plan.needs.iter().all(|it| kept.contains(it)) {
                    kept.insert(at);
                }
            }
            if kept != self.core && !candidates.contains(&kept) {
                candidates.push(kept);
            }
        }
        candidates
    }

    fn has_time(&self) -> bool {
        self.tries < MOST_TRIES && !self.walk.is_out_of_time()
    }

    fn still_fails<'f>(&'f mut self, steps: &'f Steps) -> BoxFuture<'f, bool> {
        Box::pin(async { self.fails(self.acts(steps, false)).await == Ok(true) })
    }
}

/// These steps, those that they take values from, and those that first sent the markers that they name.
fn with_all_needed(steps: &[Step], mut chosen: Steps, violation: &Violation) -> Steps {
    let claims = json!([violation.premises, violation.conclusions]).to_string();
    let mut wanted: BTreeSet<String> = marker::all_in(&claims).collect();
    let sent: Vec<String> = steps
        .iter()
        .map(|it| it.sent.to_string().to_lowercase())
        .collect();
    for at in (0..=chosen.last().copied().unwrap_or_default()).rev() {
        let is_first_to_send = |marker: &String| {
            wanted.contains(marker) && !sent[..at].iter().any(|it| it.contains(marker))
        };
        if chosen.contains(&at) || marker::all_in(&sent[at]).any(|it| is_first_to_send(&it)) {
            chosen.insert(at);
            chosen.extend(&steps[at].plan.needs);
            wanted.extend(marker::all_in(&sent[at]));
        }
    }
    chosen
}
