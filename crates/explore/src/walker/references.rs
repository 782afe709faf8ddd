//! Removing a record that others point to leaves every reader working.

use mcprove_model::{
    ItemKind,
    trial::{Claim, Fault},
};
use mcprove_state::{
    map::{Recipe, Role},
    verdict::Violation,
};

use super::Walker;
use crate::{
    Operation, Standing, Stop,
    server::attempt,
    walk::{Plan, Scope},
};

/// Of the calls that may point to the record, and of the readers.
const MOST_CALLS: usize = 8;

impl Walker<'_> {
    pub(super) async fn remove_what_is_referred_to(
        &mut self,
        kind: usize,
        by: usize,
    ) -> Result<(), Stop> {
        let (remover, referrers) = (self.used(kind, by), self.referrers(kind, by));
        if referrers.is_empty() {
            return Ok(());
        }
        // One that works before the record is made does not merely refuse to list nothing.
        let readers = self.working_readers().await?;
        let record = self.new_target(kind).await?;
        self.tracker.store.retire(record);
        for recipe in &referrers {
            if let Some(plan) = attempt(self.tracker.aim(recipe, record).await)? {
                attempt(self.tracker.walk.accepted(&plan).await)?;
            }
        }
        let mut still_working = Vec::new();
        for (plan, first) in readers {
            let step = self.tracker.walk.look(&plan).await?;
            let is_working = self.tracker.walk.steps[step].answer.is_real;
            still_working.extend(is_working.then_some((plan, first)));
        }
        let plan = self.tracker.aim(&remover.call, record).await?;
        let Some(removal) = attempt(self.tracker.walk.accepted(&plan).await)? else {
            return Ok(());
        };
        for (plan, first) in still_working {
            let last = self.tracker.walk.look(&plan).await?;
            let message = format!(
                "after it removed one {} that another call had named, {} fails",
                self.kind(kind).name,
                plan.operation,
            );
            let violation =
                Violation::new(Fault::Breakage, remover.title(), "later calls", message)
                    .given(first, [Claim::Accepted])
                    .given(removal, [Claim::Accepted]);
            self.expect(Some(kind), violation.then(last, [Claim::Accepted]))
                .await?;
        }
        Ok(())
    }

    /// The writers that take the record's key under the name that its removal does, and do not only change it.
    fn referrers(&self, kind: usize, by: usize) -> Vec<Recipe> {
        let (walk, known) = (&self.tracker.walk, self.kind(kind));
        let removal = &known.uses[by].call;
        let Some((pointer, _)) = removal.taken_from(known.maker().title()).next() else {
            return Vec::new();
        };
        let key = walk.operation(&removal.operation).parameter(pointer);
        let may_refer = |it: &&Operation| {
            let mut own = known.uses.iter().filter(|used| used.title() == it.title);
            it.kind == ItemKind::Tool
                && it.has_worked()
                && !it.only_reads()
                && !it.name.sounds_like_removing()
                && walk.standing(&it.title) == Standing::Free
                && own.all(|used| used.role == Role::Move)
        };
        let operations = walk.explorer.operations.iter().filter(may_refer);
        let recipes = operations.filter_map(|operation| {
            let mut parameters = operation.parameters.iter();
            let parameter = parameters.find(|it| key.is_some_and(|key| key.name == it.name))?;
            let (usual, link) = (operation.recipe.as_ref()?, &removal.arguments[pointer]);
            Some(walk.explorer.with_part(usual, parameter, link.clone()))
        });
        recipes.take(MOST_CALLS).collect()
    }

    /// Those that name no record, each with its step.
    async fn working_readers(&mut self) -> Result<Vec<(Plan, usize)>, Stop> {
        let walk = &mut self.tracker.walk;
        let is_reader =
            |it: &&Operation| it.only_reads() && walk.standing(&it.title) == Standing::Free;
        let readers = walk.explorer.operations.iter().filter(is_reader);
        let recipes = readers.filter_map(|it| it.recipe.clone());
        let recipes = recipes.filter(|it| it.links().next().is_none() && it.after.is_empty());
        let mut working = Vec::new();
        for recipe in recipes.take(MOST_CALLS).collect::<Vec<_>>() {
            let plan = walk.plan(&recipe, &mut Scope::new()).await?;
            let step = walk.look(&plan).await?;
            working.extend(walk.steps[step].answer.is_real.then_some((plan, step)));
        }
        Ok(working)
    }
}
