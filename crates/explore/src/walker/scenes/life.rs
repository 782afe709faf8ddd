//! Makes a record, does things with it, and removes it.
//!
//! One that nothing is done with comes first. It shows what this server's removal undoes.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    facts::Difference,
    map::{Fill, Role},
    marker, pattern,
    verdict::Violation,
};

use super::{
    Stage,
    repertoire::Write,
    scene::{Looks, Picture, Scene, Turn, looks},
};
use crate::{Stop, server::attempt, walker::Walker};

/// One record's life.
pub struct Life {
    pub record: usize,
    /// From before it was made, and just after that.
    pub unborn: Picture,
    pub new: Picture,
    pub removal: Turn,
    /// The writes in between.
    pub turns: Vec<Turn>,
}

impl Life {
    pub fn end_to_end(&self) -> Vec<Looks> {
        looks(&self.unborn, &self.removal.after)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Between {
    Nothing,
    /// Changes of its amounts, and moves to other owners.
    Edits,
    Everything,
}

impl Walker<'_> {
    pub(super) async fn remove_from(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        remover: &Write,
    ) -> Result<(), Stop> {
        let kind = remover.kind_with(Role::Remove);
        if self.is_at_fault(remover.title()) {
            return Ok(());
        }
        let Some(kind) = kind else {
            return Ok(());
        };
        let maker = &stage.repertoire.makers[kind];
        let writes = self.writes_about(stage, kind);
        for recipe in writes.iter().map(|it| &it.recipe).chain([maker]) {
            for other in self.kinds_named_by(recipe) {
                if !self.rests_on(stage, other, kind) && !scene.cast.contains_key(&other) {
                    attempt(self.add_to_cast(stage, scene, other).await)?;
                }
            }
        }
        self.add_questions(stage, scene, &scene.scope.clone());
        let control = self.live(stage, scene, remover, Between::Nothing).await?;
        self.expect_counts_undone(scene, &control).await?;
        for between in [Between::Edits, Between::Everything] {
            if writes.is_empty() && between == Between::Edits {
                continue;
            }
            let Some(life) = attempt(self.live(stage, scene, remover, between).await)? else {
                continue;
            };
            self.expect_readers_to_work(&life).await?;
            self.expect_promised_removals(scene, remover, &life).await?;
            match between {
                Between::Edits => self.expect_undone_alike(scene, &control, &life).await?,
                _ => {
                    self.expect_gone_at_once(stage, scene, &life).await?;
                    self.expect_no_heirloom(scene, remover, &life).await?;
                }
            }
        }
        Ok(())
    }

    /// Whether a kind is the other, or its records cannot be made without one of those.
    fn rests_on(&self, stage: &Stage, kind: usize, other: usize) -> bool {
        let mut owners = vec![kind];
        for at in 0..self.tracker.map.kinds.len() {
            let named = owners
                .get(at)
                .map(|&it| self.kinds_named_by(&stage.repertoire.makers[it]));
            let new: Vec<usize> = named
                .into_iter()
                .flatten()
                .filter(|it| !owners.contains(it))
                .collect();
            owners.extend(new);
        }
        owners.contains(&other)
    }

    /// Those that name a record of the kind, or one that rests on it, and take nothing away.
    fn writes_about(&self, stage: &Stage, kind: usize) -> Vec<Write> {
        let is_about_it = |it: &&Write| {
            let mut named = self.kinds_named_by(&it.recipe).into_iter();
            named.any(|it| self.rests_on(stage, it, kind))
                && it.kind_with(Role::Remove).is_none()
                && !self
                    .tracker
                    .walk
                    .operation(it.title())
                    .name
                    .sounds_like_removing()
        };
        stage
            .repertoire
            .writes
            .iter()
            .filter(is_about_it)
            .cloned()
            .collect()
    }

    async fn live(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        remover: &Write,
        between: Between,
    ) -> Result<Life, Stop> {
        let kind = remover
            .kind_with(Role::Remove)
            .ok_or(Stop::Lacking(remover.title().to_owned()))?;
        let (cast, scope) = (scene.cast.clone(), scene.scope.clone());
        let unborn = self.picture(scene).await?;
        let record = self.add_to_cast(stage, scene, kind).await?;
        let (new, first_turn) = (self.picture(scene).await?, scene.turns.len());
        let mut takers = Vec::new();
        for write in self.writes_about(stage, kind) {
            let others = self.kinds_named_by(&write.recipe).into_iter();
            let holder = others.rev().find(|it| cast.contains_key(it));
            let is_copying = stage.copiers.contains_key(write.title());
            let is_edit = match write.kind_with(Role::Change) {
                Some(own) => {
                    own == kind
                        && write.fields().all(|it| {
                            matches!(it.fill, Fill::Number | Fill::Date(_) | Fill::Link { .. })
                        })
                }
                None => write.known_as.is_none() && holder.is_some(),
            };
            let is_renaming = write.fields().any(|it| matches!(it.fill, Fill::Text(_)));
            match between {
                _ if is_copying || is_renaming => {}
                Between::Everything if stage.takers.contains(write.title()) => takers.push(write),
                Between::Edits if is_edit => drop(attempt(
                    self.edit(stage, scene, &write, record, holder).await,
                )?),
                Between::Everything => drop(attempt(self.play_once(stage, scene, &write).await)?),
                _ => {}
            }
        }
        if between == Between::Everything {
            self.give_lost_parts_again(stage, scene, first_turn).await?;
        }
        let turns = scene.turns[first_turn..].to_vec();
        let mut removal = attempt(self.play_removal(stage, scene, remover, between).await)?;
        // It may have to be given back, or taken out of its holders, first.
        if removal.is_none() && !takers.is_empty() {
            for write in &takers {
                attempt(self.play_once(stage, scene, write).await)?;
            }
            removal = attempt(self.play_removal(stage, scene, remover, between).await)?;
        }
        let made_at = self.tracker.store.records[record].made_at;
        for question in &mut scene.questions {
            question.is_over |= question.scope.iter().any(|&it| it >= made_at);
        }
        (scene.cast, scene.scope) = (cast, scope);
        Ok(Life {
            removal: removal.ok_or(Stop::Refused(remover.title().to_owned()))?,
            record,
            unborn,
            new,
            turns,
        })
    }

    /// A write that was not known to take parts away may have left nothing for the removal to forget.
    async fn give_lost_parts_again(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        first_turn: usize,
    ) -> Result<(), Stop> {
        let (picture, turns) = (
            self.picture(scene).await?,
            scene.turns[first_turn..].to_vec(),
        );
        for turn in turns {
            let sent = self.tracker.walk.steps[turn.step].sent.to_string();
            let is_in = |picture: &Picture, sign: &str| {
                picture.values().any(|&it| self.answer(it).shows(sign))
            };
            let is_lost =
                marker::all_in(&sent).any(|it| is_in(&turn.after, &it) && !is_in(&picture, &it));
            let mut makers = stage
                .repertoire
                .writes
                .iter()
                .filter(|it| it.kind_with(Role::Make).is_some());
            if is_lost
                && let Some(maker) = makers
                    .find(|it| it.title() == self.title_at(turn.step))
                    .cloned()
            {
                attempt(self.play_once(stage, scene, &maker).await)?;
            }
        }
        Ok(())
    }

    async fn play_removal(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        remover: &Write,
        between: Between,
    ) -> Result<Turn, Stop> {
        if between == Between::Everything {
            attempt(self.try_what_changes_nothing(stage, scene, remover).await)?;
        }
        self.play_once(stage, scene, remover).await
    }

    pub(super) async fn play_once(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        write: &Write,
    ) -> Result<Turn, Stop> {
        let plan = self.plan_write_in(stage, scene, write).await?;
        self.play(stage, scene, write, &plan).await
    }

    /// A write that names a `holder` too is made with the scene's, and then with another.
    async fn edit(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        write: &Write,
        record: usize,
        holder: Option<usize>,
    ) -> Result<(), Stop> {
        attempt(self.play_once(stage, scene, write).await)?;
        let Some((holders, &old)) = holder.and_then(|it| Some((it, scene.cast.get(&it)?))) else {
            return Ok(());
        };
        let new = self
            .tracker
            .make(
                holders,
                &stage.repertoire.makers[holders],
                scene.scope.clone(),
            )
            .await?;
        self.tracker.store.retire(new);
        let mut scope = [scene.scope.clone(), self.own_steps(new)].concat();
        self.add_questions(stage, scene, &scope);
        let plan = self.tracker.walk.plan(&write.recipe, &mut scope).await?;
        let turn = self.play(stage, scene, write, &plan).await?;
        self.expect_to_have_left(scene, &turn, record, [old, new])
            .await
    }

    /// The texts of a record, and the ids that its making gave.
    pub(super) fn names_of(&self, record: usize) -> Vec<String> {
        let record = &self.tracker.store.records[record];
        let found = self.tracker.walk.steps[record.made_at].found().iter();
        let ids = found.filter(|it| it.name.is_identifier());
        let ids = ids.map(|it| json::plain(&it.value).to_lowercase());
        let texts = record.signs.iter().filter(|it| marker::is_in(it));
        texts.cloned().chain(ids).collect()
    }

    /// A record that names its new holder in place of its old one has left that.
    async fn expect_to_have_left(
        &mut self,
        scene: &Scene,
        turn: &Turn,
        record: usize,
        holders: [usize; 2],
    ) -> Result<(), Stop> {
        let (own, [old, new]) = (self.names_of(record), holders.map(|it| self.names_of(it)));
        let is_move = |it: Difference| {
            it.sides().is_some_and(|(was, now)| {
                was.owner.as_ref().is_some_and(|it| own.contains(it))
                    && old.contains(&was.cell.value)
                    && new.contains(&now.cell.value)
            })
        };
        if !turn
            .looks()
            .into_iter()
            .flat_map(|it| self.differences(it))
            .any(is_move)
        {
            return Ok(());
        }
        let about = |holder: usize| {
            let made_at = self.tracker.store.records[holder].made_at;
            let looks = turn.looks().into_iter();
            looks.filter(move |it| scene.questions[it.question].scope == [made_at])
        };
        let pairs: Vec<_> = about(holders[0])
            .flat_map(|left| about(holders[1]).map(move |it| (left, it)))
            .collect();
        for (left, arrived) in pairs {
            let has_arrived = |it: &&String| {
                marker::is_in(it)
                    && self.answer(arrived.after).shows(it)
                    && !self.answer(arrived.before).shows(it)
            };
            let is_same_reader =
                scene.questions[left.question].reader == scene.questions[arrived.question].reader;
            if !is_same_reader {
                continue;
            }
            let Some(sign) = own.iter().find(has_arrived) else {
                continue;
            };
            let title = self.title_at(turn.step);
            let message = format!(
                "after {title} moved the {} to another {}, {} still shows it in the old one",
                self.tracker.kind_of(record).name,
                self.tracker.kind_of(holders[0]).name,
                self.title_at(left.after),
            );
            let earlier = scene
                .turns
                .iter()
                .rev()
                .nth(1)
                .filter(|it| self.title_at(it.step) == title);
            let violation = Violation::new(Fault::Views, &title, "stale", message)
                .given_accepted(
                    earlier
                        .map(|it| it.step)
                        .into_iter()
                        .chain([turn.step, left.after]),
                )
                .given(arrived.after, [Claim::Shows(pattern::sign(sign))])
                .then(left.after, [Claim::Lacks(pattern::sign(sign))]);
            self.expect_in_scene(violation).await?;
        }
        Ok(())
    }
}
