//! A copy is a record of its own: what the original is given later does not show in it.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    facts::{Difference, Fact},
    marker, pattern,
    verdict::Violation,
};

use super::{
    Stage,
    scene::{Question, Scene, Turn},
};
use crate::{Stop, walk::Plan, walker::Walker};

/// Of the values that a call was sent or answered.
const MOST_KEYS: usize = 2;

impl Walker<'_> {
    fn markers_sent(&self, step: usize) -> Vec<String> {
        marker::all_in(&self.tracker.walk.steps[step].sent.to_string()).collect()
    }

    /// A write has made a copy if it left a record alone, and gave a key by which that one's text is read too.
    pub(super) async fn watch_for_copy(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        turn: &Turn,
    ) -> Result<(), Stop> {
        let sent = self.markers_sent(turn.step);
        for looks in turn.looks() {
            let (walk, question) = (&self.tracker.walk, &scene.questions[looks.question]);
            let (asked, original) = (
                walk.steps[looks.after].plan.clone(),
                self.answer(looks.after),
            );
            let is_named = |it: &usize| walk.steps[turn.step].plan.needs.contains(it);
            let [(pointer, _, take)] = question.reader.links().collect::<Vec<_>>()[..] else {
                continue;
            };
            if !asked.needs.iter().all(is_named)
                || !self.differences(looks).is_empty()
                || question.of_copy.is_some()
            {
                continue;
            }
            let (pointer, own) = (
                pointer.to_owned(),
                json::plain(&walk.value_in(&asked, pointer)).into_owned(),
            );
            let mut keys = walk.steps[turn.step].found().to_vec();
            keys.retain(|it| {
                json::plain(&it.value) != own
                    && (it.key == take || it.name.is_identifier_or_label())
            });
            keys.sort_by_key(|it| it.key != take);
            let reader = question.reader.clone();
            for key in keys.iter().take(MOST_KEYS) {
                let plan = Plan {
                    needs: vec![turn.step],
                    ..asked.with(&pointer, self.tracker.walk.refer_to(turn.step, key))
                };
                let look = self.tracker.walk.look(&plan).await?;
                let copy = self.answer(look);
                let is_taken_over = |it: &Fact| {
                    let mut copied = copy.facts().iter();
                    it.marker().is_some_and(|it| !sent.contains(&it))
                        && copied.any(|other| other.cell == it.cell)
                };
                // The copy of a record with no parts yet may show nothing of it.
                let is_known =
                    stage.copiers.get(&self.title_at(turn.step)) == Some(&key.key) && copy.is_real;
                if (is_known || original.facts().iter().any(is_taken_over))
                    && !copy.is_like(&original)
                {
                    stage
                        .copiers
                        .insert(self.title_at(turn.step), key.key.clone());
                    scene.questions.push(Question {
                        scope: asked.needs.clone(),
                        of_copy: Some(plan),
                        is_over: false,
                        reader,
                    });
                    break;
                }
            }
        }
        Ok(())
    }

    /// What the original is given later does not show in its copy.
    pub(super) async fn expect_copies_apart(
        &mut self,
        scene: &Scene,
        turn: &Turn,
    ) -> Result<(), Stop> {
        for looks in turn.looks() {
            let Some(plan) = &scene.questions[looks.question].of_copy else {
                continue;
            };
            let (before, after) = (self.answer(looks.before), self.answer(looks.after));
            // A text that takes the place of another may be that of a record which both point to.
            let has_lost_none = marker::all_in(&before.text).all(|it| after.shows(&it));
            let needs = &self.tracker.walk.steps[turn.step].plan.needs;
            let is_about_original = scene.questions[looks.question]
                .scope
                .iter()
                .all(|it| needs.contains(it));
            let is_copying = self.title_at(turn.step) == self.title_at(plan.needs[0]);
            let new = marker::all_in(&after.text).find(|it| !before.shows(it));
            let given = new
                .filter(|_| has_lost_none)
                .map(|it| Claim::Lacks(pattern::sign(&it)));
            // A number may be a total over both.
            let own = before.facts().iter().find_map(|it| it.owner.clone());
            let is_state = |it: &&Difference| {
                it.sides().is_some_and(|(was, now)| {
                    was.owner == own
                        && [was, now].iter().all(|it| {
                            it.is_repeatable() && it.marker().is_none() && it.amount().is_none()
                        })
                })
            };
            let differences = self.differences(looks);
            let claim = given.or(differences
                .iter()
                .find(is_state)
                .map(Difference::is_as_it_was));
            if !is_about_original || is_copying {
                continue;
            }
            let Some(claim) = claim else {
                continue;
            };
            let message = format!(
                "the copy shares its parts with the original: {} shows it with what {} gave only to the original",
                plan.operation,
                self.title_at(turn.step),
            );
            let violation = Violation::new(
                Fault::Update,
                &self.title_at(plan.needs[0]),
                "shared",
                message,
            )
            .given_accepted([turn.step, looks.after])
            .given(looks.before, [claim.clone()])
            .then(looks.after, [claim]);
            self.expect_in_scene(violation).await?;
        }
        Ok(())
    }
}
