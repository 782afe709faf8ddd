//! What a write has changed is still so after a restart.
//!
//! The next write that is saved would hide one that was not, so the files are watched too.

use std::sync::Arc;

use mcprove_model::{Effect, trial::Fault};
use mcprove_state::{answer::Answer, facts::Difference, marker, verdict::Violation};

use super::{
    Stage,
    scene::{Looks, Scene, Turn, looks},
};
use crate::{Stop, server::attempt, walker::Walker};

/// Each costs a start of the server.
const MOST_RESTARTS: usize = 3;

/// What each of the server's files holds.
pub type Stored = Vec<Option<Vec<u8>>>;

/// A database's write-ahead log holds what is committed.
fn store_of(effect: &Effect) -> Option<&str> {
    effect
        .data_path()
        .or(effect.path().filter(|it| it.ends_with("-wal")))
}

impl Walker<'_> {
    /// Nothing, once no restart is left to act on it.
    pub(super) fn stored(&self, stage: &mut Stage) -> Stored {
        if stage.restarted_after.len() >= MOST_RESTARTS {
            return Stored::new();
        }
        let walk = &self.tracker.walk;
        let writes = walk.steps.iter().filter(|it| !it.is_look);
        for file in writes.flat_map(|it| &it.effects).filter_map(store_of) {
            if !stage.files.iter().any(|it| it == file) {
                stage.files.push(file.to_owned());
            }
        }
        stage
            .files
            .iter()
            .map(|it| walk.server.read_file(it))
            .collect()
    }

    pub(in crate::walker) fn may_keep_data(&self) -> bool {
        let walk = &self.tracker.walk;
        let mut effects = walk.steps.iter().flat_map(|it| &it.effects);
        !walk.explorer.is_sandboxed
            || walk.explorer.data.has_services
            || effects.any(|it| store_of(it).is_some())
    }

    pub(super) async fn restart_if_unsaved(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        turn: &Turn,
        stored: &Stored,
    ) -> Result<(), Stop> {
        let is_suspect =
            !stored.is_empty() && self.has_changed(turn) && self.stored(stage) == *stored;
        if is_suspect && stage.restarted_after.insert(self.title_at(turn.step)) {
            attempt(self.expect_saved(std::slice::from_mut(scene)).await)?;
        }
        Ok(())
    }

    pub(super) async fn expect_saved(&mut self, scenes: &mut [Scene]) -> Result<(), Stop> {
        let mut pictures = Vec::new();
        for scene in scenes.iter_mut() {
            pictures.push(self.picture(scene).await?);
        }
        let restart = self.tracker.walk.restart().await?;
        let mut has_survivor = false;
        for (scene, before) in scenes.iter_mut().zip(&pictures) {
            let after = self.picture(scene).await?;
            let answers = after
                .values()
                .map(|&it| self.answer(it))
                .filter(|it| it.is_real);
            let survivors: Vec<String> = answers
                .flat_map(|it| marker::all_in(&it.text).collect::<Vec<_>>())
                .collect();
            has_survivor |= !survivors.is_empty();
            for looks in looks(before, &after) {
                // Records that are kept only in memory are no fault.
                let (old, new) = (self.answer(looks.before), self.answer(looks.after));
                let is_about_survivors = match new.is_real {
                    true => marker::is_in(&new.text),
                    false => marker::first_in(&old.text).is_some_and(|it| survivors.contains(&it)),
                };
                if is_about_survivors {
                    self.expect_no_relapse(scene, looks, restart).await?;
                }
            }
        }
        if !has_survivor {
            self.forget();
            return Err(Stop::Interrupted);
        }
        Ok(())
    }

    /// A value that only differs, such as an age, is no fault. One that is back to before a write is.
    async fn expect_no_relapse(
        &mut self,
        scene: &Scene,
        looks: Looks,
        restart: usize,
    ) -> Result<(), Stop> {
        let pictures = scene.turns.iter().flat_map(|it| [&it.before, &it.after]);
        let earlier = pictures.filter_map(|it| it.get(&looks.question));
        let earlier: Vec<_> = earlier.map(|&it| self.answer(it)).collect();
        let is_relapse = |it: &&Difference| {
            let is_as_earlier = |earlier: &Arc<Answer>| match &it.now {
                Some(now) => earlier.has(now),
                None => !earlier
                    .facts()
                    .iter()
                    .any(|other| other.is_in_place_of(it.fact())),
            };
            it.fact().marker().is_some()
                || (it.fact().is_telling() && earlier.iter().any(is_as_earlier))
        };
        for difference in self.differences(looks).iter().filter(is_relapse) {
            let Some(&write) = self.causes(scene, looks.question, difference.fact()).last() else {
                continue;
            };
            let (title, view) = (self.title_at(write), self.title_at(looks.after));
            let (fault, what) = match &difference.was {
                was if was.is_some() || difference.fact().marker().is_none() => {
                    (Fault::Lost, difference.told())
                }
                _ => (
                    Fault::Removal,
                    format!("shows {} again", difference.fact().labelled()),
                ),
            };
            let message = format!("after a restart, what {title} did is undone: {view} {what}");
            let mut violation = Violation::new(fault, &title, "restart", message);
            violation.attempts.push(restart);
            violation.needs_few_records = difference.sides().is_none();
            if self.is_steady(scene, looks).await? {
                self.expect_in_scene(self.then_as_before(violation, scene, looks, difference))
                    .await?;
            }
            break;
        }
        Ok(())
    }
}
