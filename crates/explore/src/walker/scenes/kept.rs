//! What a write was sent, or says that it did, is what the views then show.

use mcprove_base::{json, text};
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    answer::Answer,
    facts::{Difference, Fact},
    map::Fill,
    verdict::Violation,
};

use super::{
    Stage,
    repertoire::Write,
    scene::{Scene, Turn},
};
use crate::{Stop, operation::Parameter, walker::Walker};

/// Unlike any id or count in a scene.
const AMOUNTS: [f64; 2] = [73.0, 86.0];

fn labels_of<'a>(answer: &'a Answer, owner: &Option<String>) -> Vec<&'a str> {
    let own = answer.facts().iter().filter(|it| it.owner == *owner);
    own.map(|it| it.cell.label.as_str()).collect()
}

impl Walker<'_> {
    /// A call that is sent only a key, and answers with the record in a new state, has put it in that state.
    pub(super) async fn expect_answer_kept(
        &mut self,
        scene: &Scene,
        write: &Write,
        turn: &Turn,
    ) -> Result<(), Stop> {
        let operation = self.tracker.walk.operation(write.title());
        let is_sent_only_keys = write.recipe.links().count() == write.recipe.arguments.len();
        if !is_sent_only_keys || operation.seems_to_read() || self.has_changed(turn) {
            return Ok(());
        }
        let own = self.answer(turn.step);
        for looks in turn.looks() {
            if !self
                .tracker
                .walk
                .operation(&self.title_at(looks.after))
                .only_reads()
            {
                continue;
            }
            let shown = self.answer(looks.after);
            let is_same_record = |it: &Difference| {
                let Some((said, kept)) = it.sides() else {
                    return false;
                };
                let labels = labels_of(&own, &said.owner);
                said.is_repeatable()
                    && said.cell.lead.is_some()
                    && own.in_place_of(said).is_some()
                    && labels.len() > 2
                    && labels == labels_of(&shown, &kept.owner)
            };
            let differences = own.differences(&shown);
            let Some((said, kept)) = differences
                .iter()
                .find(|it| is_same_record(it))
                .and_then(Difference::sides)
            else {
                continue;
            };
            // A sentence about the record is no copy of it.
            if differences.iter().any(|it| {
                it.fact().owner == said.owner
                    && it.fact().amount().is_none()
                    && !shown.is_json()
                    && !it.fact().is_in_place_of(said)
            }) {
                continue;
            }
            let message = format!(
                "its own answer shows {}, but {} still shows {}",
                said.labelled(),
                self.title_at(looks.after),
                text::quote(&kept.cell.value),
            );
            let violation = Violation::new(Fault::Update, write.title(), "stale", message)
                .given_accepted(self.causes(scene, looks.question, kept))
                .given(turn.step, [Claim::Accepted, said.is_shown()])
                .then(
                    looks.after,
                    [Claim::Shows(kept.pattern_with(&said.cell.value))],
                );
            self.expect_in_scene(violation).await?;
        }
        Ok(())
    }

    /// Where a view shows each amount that a write is sent, it shows 0 too.
    pub(super) async fn expect_zero_kept(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        write: &Write,
    ) -> Result<(), Stop> {
        let operation = self.tracker.walk.operation(write.title()).clone();
        let is_amount = |it: &&Parameter| {
            let said = format!("{} {}", it.description, operation.description());
            matches!(
                write.recipe.arguments.get(&it.pointer),
                Some(Fill::Value(_) | Fill::Number)
            ) && it.is_open()
                && it.bounds().0 == 0.0
                && it.bounds().1 >= AMOUNTS[1]
                && !text::has_word(&said, &["0", "zero"])
        };
        let amount = operation.parameters.iter().find(is_amount);
        if write.known_as.is_some() {
            return Ok(());
        }
        let Some(amount) = amount else {
            return Ok(());
        };
        let mut turns = Vec::new();
        for number in AMOUNTS.into_iter().chain([0.0]) {
            let plan = self.plan_write_in(stage, scene, write).await?;
            turns.push(
                self.play(
                    stage,
                    scene,
                    write,
                    &plan.with(&amount.pointer, json::number(number)),
                )
                .await?,
            );
        }
        for looks in turns[1].looks() {
            let (question, after) = (looks.question, looks.after);
            let is_set = |it: &Difference| {
                it.sides()
                    .is_some_and(|(was, now)| [was, now].map(Fact::amount) == AMOUNTS.map(Some))
            };
            let set = self
                .differences(looks)
                .into_iter()
                .filter(is_set)
                .filter_map(|it| it.now);
            let Some(&last) = turns[2].after.get(&question) else {
                continue;
            };
            let Some(fact) = set.into_iter().find(|it| self.answer(last).has(it)) else {
                continue;
            };
            let message = format!(
                "{} shows the `{}` that {} was sent, unless that is 0",
                self.title_at(last),
                amount.label,
                write.title(),
            );
            let violation = Violation::new(Fault::Altered, write.title(), "value", message)
                .given_accepted([turns[1].step, turns[2].step])
                .given(after, [fact.is_shown()])
                .then(last, [Claim::Shows(fact.pattern_with("0"))]);
            self.expect_in_scene(violation).await?;
        }
        Ok(())
    }
}
