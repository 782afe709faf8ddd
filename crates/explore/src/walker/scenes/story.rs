//! Makes every write in turn on the records of one scene, and spoiled forms of it first.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_schema::words;
use mcprove_state::{
    facts::{BOOKKEEPING, Difference, Fact},
    map::{Fill, Role},
    verdict::Violation,
};

use super::{
    Plot, Stage,
    repertoire::{Write, dry_run_flag},
    scene::{Picture, Scene, Turn, looks},
};
use crate::{Stop, server::attempt, tracker::written, values, walk::Plan, walker::Walker};

/// Enough to tell a number that is multiplied from one that is added to.
const REPEATS: usize = 3;
const MOST_SPOILED: usize = 4;

impl Walker<'_> {
    pub(super) async fn tell_story(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        plot: Plot,
    ) -> Result<(), Stop> {
        let mut writes = stage.repertoire.writes.clone();
        writes.retain(|it| it.kind_with(Role::Remove).is_none());
        match plot {
            Plot::Backwards => writes.reverse(),
            Plot::CopiesFirst if stage.copiers.is_empty() => return Ok(()),
            Plot::CopiesFirst => writes.sort_by_key(|it| !stage.copiers.contains_key(it.title())),
            _ => {}
        }
        for write in &writes {
            if plot == Plot::Forwards {
                attempt(self.try_what_changes_nothing(stage, scene, write).await)?;
            }
            // It names no record, so it is here only for its dry run.
            if self.names_a_record(&write.recipe) {
                attempt(self.play_repeatedly(stage, scene, write).await)?;
            }
            if plot == Plot::Forwards {
                attempt(self.expect_zero_kept(stage, scene, write).await)?;
            }
        }
        Ok(())
    }

    async fn play_repeatedly(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        write: &Write,
    ) -> Result<(), Stop> {
        let mut turns = Vec::new();
        for _ in 0..REPEATS {
            let turn = self.play_once(stage, scene, write).await?;
            if turns.is_empty() {
                self.watch_for_copy(stage, scene, &turn).await?;
                self.expect_answer_kept(scene, write, &turn).await?;
                self.expect_no_second_effect(scene, &turn).await?;
            }
            if !self.has_changed(&turn) || write.kind_with(Role::Change).is_some() {
                return Ok(());
            }
            turns.push(turn);
        }
        self.expect_nothing_multiplied(scene, &turns).await?;
        self.expect_each_listed_once(scene, &turns[1]).await?;
        self.expect_same_at_once(stage, scene, write, &turns).await
    }

    /// A record starts with the first of a field's choices as a rule, so a change takes the last.
    pub(super) async fn plan_write_in(
        &mut self,
        stage: &Stage,
        scene: &mut Scene,
        write: &Write,
    ) -> Result<Plan, Stop> {
        let mut plan = self.plan_in(stage, scene, &write.recipe).await?;
        let operation = self.tracker.walk.operation(write.title());
        for field in write.fields() {
            let choices = operation.parameter(&field.parameter).map(|it| it.choices());
            if let Some(last) = choices.and_then(|it| it.iter().rfind(|it| !it.is_null())) {
                plan = plan.with(&field.parameter, last.clone());
            }
        }
        Ok(plan)
    }

    /// One turn, held to the laws that every turn must keep. A refusal is judged too, and then passed on.
    pub(super) async fn play(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        write: &Write,
        plan: &Plan,
    ) -> Result<Turn, Stop> {
        let (before, stored) = (self.picture(scene).await?, self.stored(stage));
        let step = self.tracker.walk.send(plan).await?;
        if !self.answer(step).is_real {
            self.expect_refusal_harmless(scene, &before, step).await?;
            return Err(Stop::Refused(write.title().to_owned()));
        }
        if let Some(kind) = write
            .kind_with(Role::Make)
            .filter(|it| !scene.cast.contains_key(it))
        {
            let record = self.tracker.note_made(kind, step, &[]).await?;
            self.cast_as(stage, scene, record);
        }
        if let Some(&record) = write
            .kind_with(Role::Change)
            .and_then(|it| scene.cast.get(&it))
        {
            for field in write.fields() {
                let value = plan.values.get(&field.parameter);
                value.and_then(|it| {
                    self.tracker
                        .set(record, &field.name, written(&field.fill, it))
                });
            }
        }
        let turn = Turn {
            after: self.picture(scene).await?,
            before,
            step,
        };
        scene.turns.push(turn.clone());
        let is_of_text =
            |it: &Difference| it.was.iter().chain(&it.now).any(|it| it.marker().is_some());
        let differences = turn.looks().into_iter().flat_map(|it| self.differences(it));
        let texts: Vec<Difference> = differences.filter(is_of_text).collect();
        let gives_text = texts
            .iter()
            .any(|it| it.now.as_ref().is_some_and(|it| it.marker().is_some()));
        if write.known_as.is_none() && !texts.is_empty() && !gives_text {
            stage.takers.insert(write.title().to_owned());
        }
        self.expect_copies_apart(scene, &turn).await?;
        self.expect_others_kept(scene, write, &turn).await?;
        self.expect_old_key_gone(scene, write, &turn).await?;
        self.restart_if_unsaved(stage, scene, &turn, &stored)
            .await?;
        Ok(turn)
    }

    /// The write with one argument spoiled, and as a dry run.
    pub(super) async fn try_what_changes_nothing(
        &mut self,
        stage: &Stage,
        scene: &mut Scene,
        write: &Write,
    ) -> Result<(), Stop> {
        let plan = self.plan_write_in(stage, scene, write).await?;
        for spoiled in self.spoiled(write, &plan).into_iter().take(MOST_SPOILED) {
            let before = self.picture(scene).await?;
            let step = attempt(self.tracker.walk.send(&spoiled).await)?;
            match step {
                Some(step) if self.answer(step).is_real => {
                    let after = self.picture(scene).await?;
                    scene.turns.push(Turn {
                        step,
                        before,
                        after,
                    });
                }
                Some(step) => self.expect_refusal_harmless(scene, &before, step).await?,
                None => {}
            }
        }
        self.rehearse(stage, scene, write).await
    }

    /// The first record that a call names is looked up before anything is done. What comes later may be looked up late.
    fn spoiled(&self, write: &Write, plan: &Plan) -> Vec<Plan> {
        let walk = &self.tracker.walk;
        let (mut spoiled, mut is_first) = (Vec::new(), true);
        for parameter in &walk.operation(write.title()).parameters {
            let (pointer, value) = (&parameter.pointer, walk.value_in(plan, &parameter.pointer));
            let is_amount =
                value.is_number() && parameter.is_open() && !words::is_duration(&parameter.label);
            match write.recipe.arguments.get(pointer) {
                Some(Fill::Link { .. }) => {
                    let Some(unknown) = values::unknown_like(&value, parameter) else {
                        continue;
                    };
                    let missing = plan.with(pointer, unknown);
                    if let Some((list, _)) = pointer.split_once("/0") {
                        let item = walk.value_in(&missing, &format!("{list}/0"));
                        spoiled.push(Plan {
                            second_item: Some((list.to_owned(), item)),
                            ..plan.clone()
                        });
                    } else if !is_first {
                        spoiled.push(missing);
                    }
                    is_first = false;
                }
                // The map's own writes are sent large numbers elsewhere.
                Some(_) if is_amount && write.known_as.is_none() => {
                    let most = parameter.bounds().1.min(999_999.0);
                    spoiled.push(plan.with(pointer, json::number(most)));
                }
                _ => {}
            }
        }
        spoiled
    }

    async fn expect_refusal_harmless(
        &mut self,
        scene: &mut Scene,
        before: &Picture,
        step: usize,
    ) -> Result<(), Stop> {
        let title = self.title_at(step);
        let opening = format!("{title} refused a call, but");
        let violation = Violation::new(Fault::Refusal, &title, "changed", opening)
            .given(step, [Claim::Refused]);
        self.expect_still(scene, before, step, violation).await
    }

    async fn rehearse(
        &mut self,
        stage: &Stage,
        scene: &mut Scene,
        write: &Write,
    ) -> Result<(), Stop> {
        let operation = self.tracker.walk.operation(write.title()).clone();
        let Some(flag) = dry_run_flag(&operation) else {
            return Ok(());
        };
        let explorer = &self.tracker.walk.explorer;
        let mut recipe = explorer.with_part(&write.recipe, flag, Fill::Value(true.into()));
        // A threshold that nothing meets would leave it nothing to do.
        for parameter in operation.unsent(&write.recipe) {
            if parameter.is_open() && parameter.sample.is_number() && !parameter.is_identifier() {
                recipe = explorer.with_part(&recipe, parameter, Fill::Number);
            }
        }
        let plan = self.plan_in(stage, scene, &recipe).await?;
        let before = self.picture(scene).await?;
        let step = self.tracker.walk.accepted(&plan).await?;
        let opening = format!("it was called with `{}`, but", flag.label);
        let violation =
            Violation::new(Fault::Parameter, write.title(), "dry run", opening).with_control();
        self.expect_still(scene, &before, step, violation.given_accepted([step]))
            .await
    }

    async fn expect_no_second_effect(
        &mut self,
        scene: &mut Scene,
        first: &Turn,
    ) -> Result<(), Stop> {
        let walk = &mut self.tracker.walk;
        let plan = walk.steps[first.step].plan.clone();
        if walk.operation(&plan.operation).hint("idempotentHint") != Some(true) {
            return Ok(());
        }
        let before = self.picture(scene).await?;
        let step = self.tracker.walk.send(&plan).await?;
        let opening = "the tool is marked idempotent, but after a second identical call";
        let mut violation = Violation::new(
            Fault::Annotation,
            &plan.operation,
            "idempotentHint",
            opening.into(),
        );
        violation.attempts.push(step);
        self.expect_still(scene, &before, step, violation.given_accepted([first.step]))
            .await
    }

    /// A number about all records, in a view that is known to count them. Any other may count calls.
    fn is_total(&self, look: usize, fact: &Fact) -> bool {
        let mut counts = self
            .tracker
            .map
            .kinds
            .iter()
            .flat_map(|it| it.with_role(Role::Count));
        counts.any(|(_, it)| it.title() == self.title_at(look))
            && fact.cell.number().is_some()
            && !fact.cell.name().has(&BOOKKEEPING)
    }

    /// The picture is as it was before a step. The violation has the opening of its message.
    async fn expect_still(
        &mut self,
        scene: &mut Scene,
        before: &Picture,
        step: usize,
        violation: Violation,
    ) -> Result<(), Stop> {
        let after = self.picture(scene).await?;
        let mut is_still = true;
        for looks in looks(before, &after) {
            let differences = self.differences(looks);
            let is_telling =
                |it: &&Difference| it.fact().is_telling() || self.is_total(looks.after, it.fact());
            let Some(difference) = differences.iter().find(is_telling) else {
                continue;
            };
            is_still = false;
            if self.is_steady(scene, looks).await? {
                let mut violation = violation.clone();
                violation.message +=
                    &format!(" {} {}", self.title_at(looks.after), difference.told());
                self.expect_in_scene(self.then_as_before(violation, scene, looks, difference))
                    .await?;
            }
        }
        // It has done nothing that a later trial could need.
        self.tracker.walk.steps[step].is_look = is_still;
        Ok(())
    }
}
