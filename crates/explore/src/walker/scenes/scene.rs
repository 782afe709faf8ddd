//! A scene's records, its questions, and its turns.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::BoxFuture;
use mcprove_model::trial::Claim;
use mcprove_state::{
    answer::Answer,
    facts::{Difference, Fact},
    map::Recipe,
    verdict::Violation,
};

use super::Stage;
use crate::{
    Stop,
    server::attempt,
    walk::{Plan, Scope},
    walker::Walker,
};

/// By question, the step that answered it.
pub type Picture = BTreeMap<usize, usize>;

#[derive(Default)]
pub struct Scene {
    /// By kind, its record.
    pub cast: BTreeMap<usize, usize>,
    pub scope: Scope,
    pub questions: Vec<Question>,
    pub turns: Vec<Turn>,
    /// The latest picture, and the write after which it was taken.
    latest: (Picture, Option<usize>),
    /// The kinds that are being made, each for the sake of the one before.
    in_the_making: Vec<usize>,
}

pub struct Question {
    pub reader: Recipe,
    /// The steps that it takes values from.
    pub scope: Scope,
    /// For a record that no maker of the map has made, its one plan.
    pub of_copy: Option<Plan>,
    /// What it is about has been removed.
    pub is_over: bool,
}

/// An accepted write.
#[derive(Clone)]
pub struct Turn {
    pub step: usize,
    pub before: Picture,
    pub after: Picture,
}

/// One question's steps in two pictures.
#[derive(Clone, Copy)]
pub struct Looks {
    pub question: usize,
    pub before: usize,
    pub after: usize,
}

pub fn looks(before: &Picture, after: &Picture) -> Vec<Looks> {
    let both = before.iter().filter_map(|(&question, &before)| {
        Some(Looks {
            after: *after.get(&question)?,
            question,
            before,
        })
    });
    both.collect()
}

impl Turn {
    pub fn looks(&self) -> Vec<Looks> {
        looks(&self.before, &self.after)
    }
}

impl Walker<'_> {
    pub(super) fn answer(&self, step: usize) -> Arc<Answer> {
        self.tracker.walk.steps[step].answer.clone()
    }

    pub(super) fn title_at(&self, step: usize) -> String {
        self.tracker.walk.steps[step].plan.operation.clone()
    }

    pub(super) fn differences(&self, looks: Looks) -> Vec<Difference> {
        self.answer(looks.before)
            .differences(&self.answer(looks.after))
    }

    /// What a turn changed in the answer to one question.
    pub(super) fn differences_in(&self, turn: &Turn, question: usize) -> Vec<Difference> {
        match turn.before.get(&question).zip(turn.after.get(&question)) {
            Some((&before, &after)) => self.answer(before).differences(&self.answer(after)),
            None => Vec::new(),
        }
    }

    /// The number that a picture has in the place of a fact.
    pub(super) fn amount_in(&self, picture: &Picture, question: usize, fact: &Fact) -> Option<f64> {
        self.answer(*picture.get(&question)?)
            .in_place_of(fact)?
            .amount()
    }

    pub(super) fn rise_in(&self, turn: &Turn, question: usize, fact: &Fact) -> Option<f64> {
        let [old, new] = [&turn.before, &turn.after].map(|it| self.amount_in(it, question, fact));
        Some(new? - old?)
    }

    pub(super) fn has_changed(&self, turn: &Turn) -> bool {
        turn.looks()
            .into_iter()
            .any(|it| !self.differences(it).is_empty())
    }

    /// Gives the scene a record of each kind that a recipe names, and plans it.
    pub(super) fn plan_in<'f>(
        &'f mut self,
        stage: &'f Stage,
        scene: &'f mut Scene,
        recipe: &'f Recipe,
    ) -> BoxFuture<'f, Result<Plan, Stop>> {
        Box::pin(async move {
            for kind in self.kinds_named_by(recipe) {
                if !scene.cast.contains_key(&kind) && !scene.in_the_making.contains(&kind) {
                    self.add_to_cast(stage, scene, kind).await?;
                }
            }
            self.tracker.walk.plan(recipe, &mut scene.scope).await
        })
    }

    pub(super) async fn add_to_cast(
        &mut self,
        stage: &Stage,
        scene: &mut Scene,
        kind: usize,
    ) -> Result<usize, Stop> {
        let maker = &stage.repertoire.makers[kind];
        scene.in_the_making.push(kind);
        let outcome = self.plan_in(stage, scene, maker).await;
        scene.in_the_making.pop();
        outcome?;
        let record = self.tracker.make(kind, maker, scene.scope.clone()).await?;
        self.cast_as(stage, scene, record);
        Ok(record)
    }

    pub(super) fn cast_as(&mut self, stage: &Stage, scene: &mut Scene, record: usize) {
        self.tracker.store.retire(record);
        scene
            .cast
            .insert(self.tracker.store.records[record].kind, record);
        scene.scope.extend(self.own_steps(record));
        self.add_questions(stage, scene, &scene.scope.clone());
    }

    /// The step that made a record, and any that gave its id.
    pub(super) fn own_steps(&self, record: usize) -> Scope {
        let mut steps = self.tracker.scope_of(record);
        steps.retain(|&it| it >= self.tracker.store.records[record].made_at);
        steps
    }

    /// Each reader that names only what is in scope, unless the scene asks just that already.
    pub(super) fn add_questions(&self, stage: &Stage, scene: &mut Scene, scope: &Scope) {
        let source = |(_, from, _): (_, &str, _)| {
            let mut steps = scope.iter().copied();
            steps.rfind(|&it| self.tracker.walk.steps[it].plan.operation == from)
        };
        for reader in &stage.repertoire.readers {
            let Some(sources) = reader.links().map(source).collect::<Option<Scope>>() else {
                continue;
            };
            // An id is taken from a list by the text of the record that was made just before.
            let is_listed = |&it: &usize| {
                sources
                    .iter()
                    .any(|&source| self.tracker.walk.steps[source].is_look && it + 1 == source)
            };
            let scope: Scope = scope
                .iter()
                .copied()
                .filter(is_listed)
                .chain(sources.clone())
                .collect();
            if !scene
                .questions
                .iter()
                .any(|it| it.reader == *reader && it.scope == scope)
            {
                scene.questions.push(Question {
                    reader: reader.clone(),
                    of_copy: None,
                    is_over: false,
                    scope,
                });
            }
        }
    }

    pub(super) async fn put(&mut self, question: &Question) -> Result<usize, Stop> {
        let walk = &mut self.tracker.walk;
        let plan = match &question.of_copy {
            Some(plan) => plan.clone(),
            None => {
                walk.plan(&question.reader, &mut question.scope.clone())
                    .await?
            }
        };
        walk.look(&plan).await
    }

    /// No question is put again unless something has been written since.
    pub(super) async fn picture(&mut self, scene: &mut Scene) -> Result<Picture, Stop> {
        let last_write = self.tracker.walk.last_write;
        if scene.latest.1 != last_write {
            scene.latest = (Picture::new(), last_write);
        }
        for (at, question) in scene.questions.iter().enumerate() {
            if !question.is_over && !scene.latest.0.contains_key(&at) {
                let step = attempt(self.put(question).await)?;
                scene.latest.0.extend(step.map(|step| (at, step)));
            }
        }
        Ok(scene.latest.0.clone())
    }

    /// The turns that changed what a question shows in the place of a fact.
    pub(super) fn causes(&self, scene: &Scene, question: usize, fact: &Fact) -> Vec<usize> {
        let has_touched = |turn: &&Turn| {
            let differences = self.differences_in(turn, question);
            differences.iter().any(|it| it.fact().is_in_place_of(fact))
        };
        scene
            .turns
            .iter()
            .filter(has_touched)
            .map(|it| it.step)
            .collect()
    }

    /// The violation, with the claim that the later answer is as the earlier in the point of this difference.
    pub(super) fn then_as_before(
        &self,
        violation: Violation,
        scene: &Scene,
        looks: Looks,
        difference: &Difference,
    ) -> Violation {
        let causes = self.causes(scene, looks.question, difference.fact());
        let violation = violation.given_accepted(causes.into_iter().filter(|&it| it < looks.after));
        let by_fact = violation
            .clone()
            .given(looks.before, [Claim::Accepted, difference.is_as_it_was()])
            .then(looks.after, [difference.is_as_it_was()]);
        if difference.fact().is_repeatable() && self.tracker.walk.bears_out(&by_fact) {
            return by_fact;
        }
        violation
            .given(looks.before, [Claim::Accepted])
            .then_repeats(looks.before, looks.after)
    }

    /// Whether a question gets the same answer once more, so that a difference is no noise.
    pub(super) async fn is_steady(&mut self, scene: &Scene, looks: Looks) -> Result<bool, Stop> {
        for question in scene.questions.iter().filter(|it| !it.is_over) {
            // Any reader may be the one that counts its calls.
            attempt(self.put(question).await)?;
        }
        let again = self.put(&scene.questions[looks.question]).await?;
        Ok(self.answer(again).is_like(&self.answer(looks.after)))
    }
}
