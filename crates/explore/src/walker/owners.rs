//! A part belongs to one owner: a list that is asked for one owner has that one's parts, and no others.

use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    habits::Habit,
    map::{Recipe, Role},
    store::Sight,
    verdict::Violation,
};

use super::Walker;
use crate::{Stop, operation::Parameter, server::attempt};

impl Walker<'_> {
    pub(super) async fn follow_owners(&mut self, kind: usize) -> Result<(), Stop> {
        let Some(owners) = self.tracker.map.parent_of(kind) else {
            return Ok(());
        };
        for (view, list) in self.kind(kind).clone().with_role(Role::List) {
            let by_owner = self.naming_owner(kind, owners, &list.call);
            if let Some(by_owner) = by_owner
                && !list.has(Habit::KeepsHistory)
            {
                attempt(self.list_by_owner(kind, owners, (view, &by_owner)).await)?;
            }
        }
        Ok(())
    }

    /// The list with the owner too, if it names one already or has a parameter that is named as the maker's is.
    fn naming_owner(&self, kind: usize, owners: usize, list: &Recipe) -> Option<Recipe> {
        let (walk, maker) = (&self.tracker.walk, &self.kind(kind).maker().call);
        let links = maker.taken_from(self.kind(owners).maker().title());
        // With two, such as `from` and `to`, it has no one owner.
        let [(pointer, _)] = links.collect::<Vec<_>>()[..] else {
            return None;
        };
        let (own, link) = (
            walk.operation(&maker.operation).parameter(pointer)?,
            &maker.arguments[pointer],
        );
        let operation = walk.operation(&list.operation);
        let is_owner = |it: &&Parameter| {
            (list.arguments.get(&it.pointer) == Some(link) || it.name == own.name)
                && !operation.is_for_other_actions(it)
        };
        let parameter = operation.parameters.iter().find(is_owner)?;
        Some(walk.explorer.with_part(list, parameter, link.clone()))
    }

    /// What a list that is asked for one owner shows of a part.
    async fn under(
        &mut self,
        owner: usize,
        part: usize,
        (view, list): (usize, &Recipe),
    ) -> Result<Sight, Stop> {
        let plan = self.tracker.aim(list, owner).await?;
        let step = self.tracker.walk.look(&plan).await?;
        Ok(self.tracker.read(part, view, step))
    }

    async fn list_by_owner(
        &mut self,
        kind: usize,
        owners: usize,
        asked: (usize, &Recipe),
    ) -> Result<(), Stop> {
        let (view, list) = asked;
        let (owner, other) = (self.spare(owners).await?, self.spare(owners).await?);
        let part = self.spare_in(kind, self.tracker.scope_of(owner)).await?;
        let plain = self.ask(part, view, &[]).await?;
        let own = self.under(owner, part, asked).await?;
        let foreign = self.spare_in(kind, self.tracker.scope_of(other)).await?;
        if own.entry.is_none() {
            return Ok(());
        }
        let elsewhere = self.under(other, part, asked).await?;
        let message = format!(
            "asked for one {}, it shows the {} of another too",
            self.kind(owners).name,
            self.kind(kind).name,
        );
        let violation = Violation::new(Fault::Views, &list.operation, "of another record", message)
            .given(own.step, own.is_there())
            .given(elsewhere.step, [Claim::Accepted]);
        self.expect(Some(kind), violation.then(elsewhere.step, own.is_gone()))
            .await?;
        if *list != self.used(kind, view).call {
            self.expect_filter_forgotten(&plain, elsewhere.step).await?;
            let made_at = self.tracker.store.records[foreign].made_at;
            self.count_matches(&plain, &own, made_at).await?;
        }
        Ok(())
    }
}
