//! New text for a record, even for its key, leaves all that belongs to it in place.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    habits::Habit,
    map::{self, Fill, Role},
    marker, pattern,
    verdict::Violation,
};

use super::{
    repertoire::Write,
    scene::{Looks, Scene, Turn},
};
use crate::{Stop, walker::Walker};

impl Walker<'_> {
    /// After a change of a record's text, even of its key, a question about it still shows all else that it did.
    pub(super) async fn expect_others_kept(
        &mut self,
        scene: &Scene,
        write: &Write,
        turn: &Turn,
    ) -> Result<(), Stop> {
        if write.fields().next().is_none() {
            return Ok(());
        }
        let Some((kind, used)) = write.known_as.as_ref() else {
            return Ok(());
        };
        let is_text_only = write.fields().all(|it| matches!(it.fill, Fill::Text(_)));
        let record = scene
            .cast
            .get(kind)
            .map(|&it| self.tracker.store.records[it].clone());
        if !is_text_only || used.has(Habit::ReplacesWhole) {
            return Ok(());
        }
        let Some(record) = record else {
            return Ok(());
        };
        // Only a maker's text is sure to be another record's, and no field of this one.
        let others = self
            .tracker
            .store
            .records
            .iter()
            .filter(|it| it.kind != *kind);
        let others: Vec<_> = others
            .flat_map(|it| it.signs.iter().map(|sign| (it.kind, sign.clone())))
            .collect();
        for looks in turn.looks() {
            let (before, after) = (self.answer(looks.before), self.answer(looks.after));
            let is_lost = |(part, it): &&(usize, String)| {
                // What was appended to a text goes with that.
                let has_one_field = matches!(&self.kind(*part).maker().fields[..], [own] if write.fields().any(|it| it.name == own.name && !self.kind(*kind).is_key(&it.name)));
                let is_appended = has_one_field
                    || record
                        .signs
                        .iter()
                        .any(|old| marker::runs_on(&before.text, old, it));
                marker::is_in(it) && before.shows(it) && !after.shows(it) && !is_appended
            };
            let is_about_it = scene.questions[looks.question]
                .scope
                .contains(&record.made_at);
            if !is_about_it || !after.is_real {
                continue;
            }
            let Some((part, sign)) = others.iter().find(is_lost) else {
                continue;
            };
            let message = format!(
                "after {} gave the {} new text, {} no longer shows its {}",
                write.title(),
                self.kind(*kind).name,
                self.title_at(looks.after),
                self.kind(*part).name,
            );
            let shown = [Claim::Shows(pattern::sign(sign))];
            let joined = before
                .facts()
                .iter()
                .find(|it| it.marker().as_ref() == Some(sign));
            let violation = Violation::new(Fault::Update, write.title(), "parts", message)
                .given_accepted(
                    joined
                        .into_iter()
                        .flat_map(|it| self.causes(scene, looks.question, it)),
                )
                .given_accepted([turn.step, looks.after])
                .given(looks.before, shown.clone());
            self.expect_in_scene(violation.then(looks.after, shown))
                .await?;
        }
        Ok(())
    }

    /// Once one view has a record's new key in place of its old one, no other still names it by the old.
    pub(super) async fn expect_old_key_gone(
        &mut self,
        scene: &Scene,
        write: &Write,
        turn: &Turn,
    ) -> Result<(), Stop> {
        let Some(kind) = write.kind_with(Role::Change) else {
            return Ok(());
        };
        let (maker, sent) = (
            self.kind(kind).maker(),
            &self.tracker.walk.steps[turn.step].sent,
        );
        let marker_at = |pointer: &str| marker::first_in(json::text(sent.pointer(pointer)?));
        let renaming = write.fields().find_map(|field| {
            let own = maker.fields.iter().find(|it| it.name == field.name)?;
            let mut links = write.recipe.taken_from(maker.title());
            let (key, _) = links.find(|(_, take)| *take == map::sent(&own.parameter))?;
            marker_at(key).zip(marker_at(&field.parameter))
        });
        let Some((old, new)) = renaming else {
            return Ok(());
        };
        let shows = |looks: &Looks| [&old, &new].map(|it| self.answer(looks.after).shows(it));
        let all = turn.looks();
        let stale = all
            .iter()
            .find(|it| self.answer(it.after).is_real && shows(it) == [true, false]);
        let Some((fresh, stale)) = all.iter().find(|it| shows(it) == [false, true]).zip(stale)
        else {
            return Ok(());
        };
        let message = format!(
            "after {} renamed the {}, {} still names it by a key that nothing has",
            write.title(),
            self.kind(kind).name,
            self.title_at(stale.after),
        );
        let answer = self.answer(stale.after);
        let naming = answer
            .facts()
            .iter()
            .filter(|it| it.marker().as_ref() == Some(&old));
        let violation = Violation::new(Fault::Views, write.title(), "stale", message)
            .given_accepted(naming.flat_map(|it| self.causes(scene, stale.question, it)))
            .given_accepted([turn.step, stale.after])
            .given(fresh.after, [Claim::Lacks(pattern::sign(&old))]);
        self.expect_in_scene(violation.then(stale.after, [Claim::Lacks(pattern::sign(&old))]))
            .await
    }
}
