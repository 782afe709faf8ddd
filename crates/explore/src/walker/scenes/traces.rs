//! A record that was made and removed leaves nothing behind, whatever was done with it in between.

use mcprove_base::text;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    facts::{Difference, Fact},
    habits::Habit,
    marker,
    name::Name,
    pattern,
    verdict::Violation,
};

use super::{
    Stage,
    life::Life,
    repertoire::Write,
    scene::{Picture, Scene, Turn, looks},
};
use crate::{Stop, walker::Walker};

impl Walker<'_> {
    /// A number that is named after just what was removed counts those that there are.
    pub(super) async fn expect_counts_undone(
        &mut self,
        scene: &Scene,
        life: &Life,
    ) -> Result<(), Stop> {
        let remover = self.title_at(life.removal.step);
        let removed = self.tracker.walk.operation(&remover).name.clone();
        let own = self.names_of(life.record);
        for looks in life.end_to_end() {
            let is_left_counting = |it: &&Difference| {
                let name = it.fact().cell.name();
                let mut nouns = name.words().iter().filter(|it| *it != "count");
                it.sides().is_some_and(|(was, now)| {
                    was.amount()
                        .is_some_and(|it| now.amount() == Some(it + 1.0))
                }) && nouns.next().is_some_and(|it| removed.holds(it))
                    && nouns.next().is_none()
            };
            let (differences, answer) = (self.differences(looks), self.answer(looks.after));
            // What is removed only softly may rightly be counted.
            let has_gone = own.iter().all(|it| !marker::is_in(it) || !answer.shows(it));
            if !has_gone || !answer.is_json() {
                continue;
            }
            let Some(difference) = differences.iter().find(is_left_counting) else {
                continue;
            };
            let message = format!(
                "after one {} is made and removed, {} {}",
                self.tracker.kind_of(life.record).name,
                self.title_at(looks.after),
                difference.told(),
            );
            let violation = Violation::new(Fault::Views, &remover, "count", message)
                .given_accepted([life.removal.step]);
            self.expect_in_scene(self.then_as_before(violation, scene, looks, difference))
                .await?;
        }
        Ok(())
    }

    /// What the removal of a plain record undoes, that of an edited one does too.
    pub(super) async fn expect_undone_alike(
        &mut self,
        scene: &Scene,
        control: &Life,
        life: &Life,
    ) -> Result<(), Stop> {
        let own = self.names_of(life.record);
        for looks in life.end_to_end() {
            let in_control =
                |picture: &Picture| picture.get(&looks.question).map(|&it| self.answer(it));
            let (Some(unborn), Some(new), Some(gone)) = (
                in_control(&control.unborn),
                in_control(&control.new),
                in_control(&control.removal.after),
            ) else {
                continue;
            };
            let (made, left) = (unborn.differences(&new), unborn.differences(&gone));
            let last = life
                .removal
                .before
                .get(&looks.question)
                .map(|&it| self.answer(it));
            let is_left_over = |it: &&Difference| {
                let fact = it.fact();
                let is_like = |other: &Difference| match fact.marker() {
                    Some(_) => {
                        other.fact().marker().is_some()
                            && other.fact().cell.label == fact.cell.label
                    }
                    None => other.fact().is_in_place_of(fact),
                };
                let is_ours = it.was.is_none() && fact.marker().is_some_and(|it| own.contains(&it));
                // A record that is shown otherwise than before may be shown as removed.
                let is_unmarked = || {
                    let shown = self.answer(looks.after);
                    let mut row = shown.facts().iter().filter(|it| it.owner == fact.owner);
                    fact.owner == fact.marker()
                        && row.all(|it| last.as_ref().is_some_and(|last| last.has(it)))
                };
                ((is_ours && is_unmarked())
                    || it
                        .sides()
                        .is_some_and(|(was, now)| was.amount().and(now.amount()).is_some()))
                    && made.iter().any(is_like)
                    && !left.iter().any(is_like)
            };
            let differences = self.differences(looks);
            let Some((difference, edit)) =
                differences.iter().find(is_left_over).zip(life.turns.last())
            else {
                continue;
            };
            let title = self.title_at(edit.step);
            let message = format!(
                "a {} that is made and removed leaves no trace, but with {title} in between {} {}",
                self.tracker.kind_of(life.record).name,
                self.title_at(looks.after),
                difference.told(),
            );
            let steps = life.turns.iter().chain([&life.removal]).map(|it| it.step);
            let violation =
                Violation::new(Fault::Views, &title, "stale", message).given_accepted(steps);
            self.expect_in_scene(self.then_as_before(violation, scene, looks, difference))
                .await?;
        }
        Ok(())
    }

    /// The turns of a life in which a question came to name the record, or changed at all.
    fn turns_seen_by(&self, life: &Life, question: usize) -> Vec<usize> {
        let is_seen = |turn: &&Turn| !self.differences_in(turn, question).is_empty();
        life.turns
            .iter()
            .filter(is_seen)
            .map(|it| it.step)
            .collect()
    }

    pub(super) async fn expect_readers_to_work(&mut self, life: &Life) -> Result<(), Stop> {
        for looks in life.end_to_end() {
            let Some(&last) = life.removal.before.get(&looks.question) else {
                continue;
            };
            let (answer, hole) = (self.answer(looks.after), "undefined");
            let (what, claim) = match answer.is_real {
                false => ("fails".to_owned(), Claim::Accepted),
                true => (
                    format!("shows {}", text::quote(hole)),
                    Claim::Lacks(pattern::sign(hole)),
                ),
            };
            let message = format!(
                "after it removed one {} that another call had named, {} {what}",
                self.tracker.kind_of(life.record).name,
                self.title_at(looks.after),
            );
            let violation = Violation::new(
                Fault::Breakage,
                &self.title_at(life.removal.step),
                "later calls",
                message,
            )
            .given_accepted(self.turns_seen_by(life, looks.question))
            .given_accepted([life.removal.step])
            // One that worked before the record was made does not merely refuse to list nothing.
            .given(looks.before, [claim.clone()])
            .given(last, [claim.clone()]);
            self.expect_in_scene(violation.then(looks.after, [claim]))
                .await?;
        }
        Ok(())
    }

    /// Where a removal's description speaks of what another write makes, as in "and all their marks", that goes too.
    pub(super) async fn expect_promised_removals(
        &mut self,
        scene: &Scene,
        remover: &Write,
        life: &Life,
    ) -> Result<(), Stop> {
        let operation = self.tracker.walk.operation(remover.title());
        let keeping = [
            "keep", "kept", "remain", "stay", "leave", "not", "only", "unless", "refused",
            "refuse", "fail", "cannot",
        ];
        let sentences = operation
            .description()
            .split(['.', ';', '\n'])
            .map(Name::of);
        let promises = sentences.filter(|it| !it.has(&keeping));
        let said = promises.fold(Name::default(), |all, it| all.and(&it));
        let removed = operation.name.clone();
        let own = self.names_of(life.record);
        for turn in &life.turns {
            let (walk, title) = (&self.tracker.walk, self.title_at(turn.step));
            let parameters = walk
                .operation(&title)
                .parameters
                .iter()
                .filter(|it| it.is_identifier());
            let about = parameters.fold(walk.operation(&title).name.clone(), |all, it| {
                all.and(&it.name)
            });
            let is_promised = |it: &&String| {
                it.len() > 3
                    && said.holds(it)
                    && !removed.holds(it)
                    && !Name::of(&self.tracker.kind_of(life.record).name).holds(it)
            };
            let Some(noun) = about.nouns().find(is_promised).cloned() else {
                continue;
            };
            for looks in life.end_to_end() {
                let seen = self.differences_in(turn, looks.question);
                let new: Vec<Fact> = seen.into_iter().filter_map(|it| it.now).collect();
                let differences = self.differences(looks);
                let is_new = |it: &&Difference| {
                    it.now
                        .as_ref()
                        .is_some_and(|now| new.iter().any(|it| it.is_same(now)))
                };
                let names_it = |it: &Difference| {
                    it.now
                        .as_ref()
                        .is_some_and(|now| own.contains(&now.cell.value) && now.amount().is_none())
                };
                if !differences.iter().filter(is_new).any(names_it) {
                    continue;
                }
                let Some(first) = differences.iter().find(is_new) else {
                    continue;
                };
                let message = format!(
                    "its description speaks of each {noun}, but {} still names the removed {} as {title} left it",
                    self.title_at(looks.after),
                    self.tracker.kind_of(life.record).name,
                );
                let violation =
                    Violation::new(Fault::Removal, remover.title(), "still shown", message)
                        .given_accepted([turn.step, life.removal.step]);
                self.expect_in_scene(self.then_as_before(violation, scene, looks, first))
                    .await?;
            }
        }
        Ok(())
    }

    /// A view may rightly keep a removed record. One that drops it with the next write was only stale.
    pub(super) async fn expect_gone_at_once(
        &mut self,
        stage: &Stage,
        scene: &mut Scene,
        life: &Life,
    ) -> Result<(), Stop> {
        let mut own = self.names_of(life.record);
        own.retain(|it| {
            marker::is_in(it)
                && life
                    .removal
                    .after
                    .values()
                    .any(|&look| self.answer(look).is_real && self.answer(look).shows(it))
        });
        if own.is_empty() {
            return Ok(());
        }
        let kind = self.tracker.store.records[life.record].kind;
        let next = self
            .tracker
            .make(kind, &stage.repertoire.makers[kind], scene.scope.clone())
            .await?;
        self.tracker.store.retire(next);
        for looks in looks(&life.removal.after, &self.picture(scene).await?) {
            let (stale, fresh) = (self.answer(looks.before), self.answer(looks.after));
            // In a list of the latest few, the new record takes its place.
            let shows_no_more =
                fresh.is_real && marker::all_in(&fresh.text).all(|it| stale.shows(&it));
            let Some(sign) = own
                .iter()
                .find(|it| shows_no_more && stale.shows(it) && !fresh.shows(it))
            else {
                continue;
            };
            let remover = self.title_at(life.removal.step);
            let message = format!(
                "after {remover}, {} still shows the {}, until the next write",
                self.title_at(looks.before),
                self.kind(kind).name,
            );
            let asked_before = life.removal.before.get(&looks.question).copied();
            let violation = Violation::new(Fault::Removal, &remover, "still shown", message)
                .given_accepted(self.turns_seen_by(life, looks.question))
                .given_accepted(
                    asked_before
                        .into_iter()
                        .chain([life.removal.step, looks.before]),
                );
            self.expect_in_scene(violation.then(looks.before, [Claim::Lacks(pattern::sign(sign))]))
                .await?;
        }
        Ok(())
    }

    /// A new record with the key of a removed one does not get what that was given.
    pub(super) async fn expect_no_heirloom(
        &mut self,
        scene: &Scene,
        remover: &Write,
        life: &Life,
    ) -> Result<(), Stop> {
        let may_keep = remover
            .known_as
            .iter()
            .any(|(_, it)| it.has(Habit::KeepsParts) && it.also_removes.is_empty());
        if may_keep {
            return Ok(());
        }
        let made_at = self.tracker.store.records[life.record].made_at;
        let mut own = Vec::new();
        for looks in looks(&life.new, &life.removal.before) {
            let question = &scene.questions[looks.question];
            if question.scope == [made_at] {
                own.push((looks, self.put(question).await?));
            }
        }
        let plan = self.tracker.walk.steps[made_at].plan.clone();
        let again = self.tracker.walk.accepted(&plan).await?;
        for (looks, gone) in own {
            let look = self.put(&scene.questions[looks.question]).await?;
            let (first, old, new) = (
                self.answer(looks.before),
                self.answer(looks.after),
                self.answer(look),
            );
            let Some(sign) = marker::all_in(&old.text).find(|it| new.shows(it) && !first.shows(it))
            else {
                continue;
            };
            let message = format!(
                "a new {} with the key of one that it removed has what the old one was given in {}",
                self.tracker.kind_of(life.record).name,
                self.title_at(look),
            );
            let violation = Violation::new(Fault::Removal, remover.title(), "still shown", message)
                .given_accepted(self.turns_seen_by(life, looks.question))
                .given_accepted([life.removal.step, again])
                // One that is removed only softly is still shown, whatever is made next.
                .given(gone, [Claim::Lacks(pattern::sign(&sign))])
                .given(looks.after, [Claim::Shows(pattern::sign(&sign))]);
            self.expect_in_scene(violation.then(look, [Claim::Lacks(pattern::sign(&sign))]))
                .await?;
        }
        Ok(())
    }
}
