//! A sum over a record's parts is kept up to date by a removal too.

use mcprove_model::trial::Fault;
use mcprove_state::{
    facts::Fact,
    map::{Fill, Role},
    verdict::Violation,
};

use super::{
    Stage,
    repertoire::Write,
    scene::{Scene, Turn},
};
use crate::{Stop, walker::Walker};

impl Walker<'_> {
    /// Two like parts each add as much to a number. If a removal then takes nothing from it, it may
    /// count all that there ever were. But then a third part adds to it again.
    pub(super) async fn expect_totals_fresh(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        remover: &Write,
    ) -> Result<(), Stop> {
        let mut writes = stage.repertoire.writes.iter();
        let maker = writes.find(|it| it.kind_with(Role::Make) == remover.kind_with(Role::Remove));
        let Some(maker) = maker
            .filter(|_| !self.is_at_fault(remover.title()))
            .cloned()
        else {
            return Ok(());
        };
        let first = self.play_once(stage, scene, &maker).await?;
        let second = self.make_alike(stage, scene, &maker, &first).await?;
        let removal = self.play_once(stage, scene, remover).await?;
        let third = self.make_alike(stage, scene, &maker, &first).await?;
        for looks in second.looks() {
            let rise = |turn: &Turn, fact: &Fact| self.rise_in(turn, looks.question, fact);
            let differences = self.differences(looks);
            let is_stale = |it: &&Fact| {
                let step = rise(&first, it).filter(|it| *it != 0.0);
                let later = [&second, &removal, &third].map(|turn| rise(turn, it));
                step.is_some() && later == [step, Some(0.0), Some(0.0)]
            };
            let sums = differences.iter().filter_map(|it| it.sides());
            let Some((alone, both)) = sums.into_iter().find(|(_, it)| is_stale(it)) else {
                continue;
            };
            let after = removal.after[&looks.question];
            let message = format!(
                "after it removed one of two, {} still shows {}, until {} works that out anew",
                self.title_at(after),
                both.labelled(),
                maker.title(),
            );
            let violation = Violation::new(Fault::Views, remover.title(), "count", message)
                .given_accepted([&first, &second, &removal].map(|it| it.step))
                .given(looks.before, [alone.is_shown()])
                .then(after, [alone.is_shown()]);
            self.expect_in_scene(violation).await?;
        }
        Ok(())
    }

    /// With the numbers of an earlier turn, and texts of its own.
    async fn make_alike(
        &mut self,
        stage: &mut Stage,
        scene: &mut Scene,
        maker: &Write,
        model: &Turn,
    ) -> Result<Turn, Stop> {
        let mut plan = self.plan_write_in(stage, scene, maker).await?;
        for (pointer, value) in &self.tracker.walk.steps[model.step].plan.values {
            if maker.recipe.arguments.get(pointer) == Some(&Fill::Number) {
                plan = plan.with(pointer, value.clone());
            }
        }
        self.play(stage, scene, maker, &plan).await
    }
}
