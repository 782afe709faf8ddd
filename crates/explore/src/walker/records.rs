//! Chooses the records that a task works on, and keeps their number small enough for any list.

use mcprove_model::trial::Fault;
use mcprove_state::{
    map::Role,
    store::{Record, Sort},
};

use super::Walker;
use crate::{Stop, server::attempt, walk::Scope};

/// Of one kind, before the plain ones are removed.
const MOST_LIVE: usize = 8;
/// The same for those with awkward text, which a restart should find.
const MOST_AWKWARD: usize = 10;

fn is_plain(record: &Record) -> bool {
    let mut values = record.values.values();
    !record.may_be_hidden && values.all(|it| matches!(it.sort, Sort::Plain | Sort::Common))
}

impl Walker<'_> {
    /// The kind's bystander. It has one part of each kind, and belongs to its parent kind's bystander.
    pub(super) async fn bystander(&mut self, kind: usize) -> Result<usize, Stop> {
        let map = &self.tracker.map;
        let mut owners: Vec<usize> =
            std::iter::successors(Some(kind), |&it| map.parent_of(it)).collect();
        let parts: Vec<usize> = map.children_of(kind).collect();
        owners.reverse();
        for each in owners {
            self.make_bystander(each).await?;
        }
        for part in parts {
            attempt(self.make_bystander(part).await)?;
        }
        self.bystanders.get(&kind).copied().ok_or(Stop::Interrupted)
    }

    async fn make_bystander(&mut self, kind: usize) -> Result<(), Stop> {
        if self
            .bystanders
            .get(&kind)
            .is_some_and(|&it| self.is_usable(it))
        {
            return Ok(());
        }
        self.bystanders.remove(&kind);
        let owner = self
            .tracker
            .map
            .parent_of(kind)
            .and_then(|it| self.bystanders.get(&it));
        let scope = owner.map_or(Scope::new(), |&it| self.tracker.scope_of(it));
        let record = self
            .make(kind, &self.tracker.rich_recipe(kind), scope, &[])
            .await?;
        self.bystanders.insert(kind, record);
        Ok(())
    }

    /// A fault that is known already may have taken it away.
    fn is_usable(&self, record: usize) -> bool {
        let mut sights = self
            .tracker
            .kind_of(record)
            .views()
            .filter_map(|(at, _)| self.tracker.store.latest(record, at));
        self.tracker.store.records[record].is_live() && sights.any(|it| it.entry.is_some())
    }

    /// What a new sibling of the bystander shares with it.
    pub(super) fn shared_scope(&self, kind: usize) -> Scope {
        self.bystanders
            .get(&kind)
            .map_or(Scope::new(), |&it| self.tracker.scope_beside(it))
    }

    /// A new record with every field.
    pub(super) async fn new_target(&mut self, kind: usize) -> Result<usize, Stop> {
        self.make(
            kind,
            &self.tracker.rich_recipe(kind),
            self.shared_scope(kind),
            &[],
        )
        .await
    }

    /// A new record with owners of its own, of which the store expects nothing.
    pub(super) async fn spare(&mut self, kind: usize) -> Result<usize, Stop> {
        self.spare_in(kind, Scope::new()).await
    }

    /// The same, with the owners that are in scope.
    pub(super) async fn spare_in(&mut self, kind: usize, scope: Scope) -> Result<usize, Stop> {
        let recipe = self.tracker.rich_recipe(kind);
        let record = self.tracker.make(kind, &recipe, scope).await?;
        self.tracker.store.retire(record);
        Ok(record)
    }

    /// A plain record with every field: the newest there is, or a new one.
    pub(super) async fn target(&mut self, kind: usize) -> Result<usize, Stop> {
        let (store, bystander) = (&self.tracker.store, self.bystanders.get(&kind).copied());
        let is_like_it = |it: &Record, other: &Record| {
            it.parent == other.parent && it.values.len() >= other.values.len()
        };
        let is_fit = |&it: &usize| {
            let record = &store.records[it];
            let is_sibling = bystander
                .is_some_and(|other| other != it && is_like_it(record, &store.records[other]));
            is_sibling
                && is_plain(record)
                && !self.tracker.has_lost_its_key(it)
                && self.is_usable(it)
        };
        let fit = store.live(kind).rfind(is_fit);
        match fit {
            Some(record) => Ok(record),
            None => self.new_target(kind).await,
        }
    }

    /// Gives a record one part of each kind that it can have.
    pub(super) async fn give_parts(&mut self, record: usize) -> Result<(), Stop> {
        let store = &self.tracker.store;
        let is_lacking = |&kind: &usize| {
            store
                .children(record)
                .all(|it| store.records[it].kind != kind)
        };
        for kind in self
            .tracker
            .map
            .children_of(store.records[record].kind)
            .filter(is_lacking)
            .collect::<Vec<_>>()
        {
            attempt(
                self.make(
                    kind,
                    &self.tracker.rich_recipe(kind),
                    self.tracker.scope_of(record),
                    &[],
                )
                .await,
            )?;
        }
        Ok(())
    }

    /// Those that a write must leave alone: the bystander, the newest sibling, some parts, and their owner.
    pub(super) fn around(&self, kind: usize, targets: &[usize]) -> Vec<usize> {
        let store = &self.tracker.store;
        let has_list = self.kind(kind).with_role(Role::List).next().is_some();
        let newest = store
            .live(kind)
            .rfind(|it| !targets.contains(it) && !has_list);
        let siblings: Vec<usize> = self
            .bystanders
            .get(&kind)
            .copied()
            .into_iter()
            .chain(newest)
            .collect();
        let mut around = siblings.clone();
        for &record in siblings.iter().take(1).chain(targets.iter().take(1)) {
            for part_kind in self.tracker.map.children_of(kind) {
                around.extend(
                    store
                        .children(record)
                        .find(|&it| store.records[it].kind == part_kind),
                );
            }
        }
        around.extend(targets.first().and_then(|&it| store.records[it].parent));
        around.retain(|it| !targets.contains(it) && store.records[*it].is_live());
        around
    }

    /// Makes a record and lists it, to see whether the lists have room for it.
    pub(super) async fn add_unjudged(&mut self, kind: usize) -> Result<(), Stop> {
        let (recipe, scope) = (self.tracker.rich_recipe(kind), self.shared_scope(kind));
        let record = self.tracker.make(kind, &recipe, scope).await?;
        self.tracker.look(&[], &[record]).await.map(drop)
    }

    /// Removes the older records, with an operation that has not been seen to do so wrongly.
    pub(super) async fn make_room(&mut self, kind: usize) -> Result<(), Stop> {
        let (store, confirmed) = (&self.tracker.store, &self.tracker.walk.explorer.confirmed);
        let spare = store
            .live(kind)
            .filter(|it| self.bystanders.get(&kind) != Some(it));
        let (mut plain, awkward): (Vec<usize>, Vec<usize>) = spare.partition(|&it| {
            store.records[it]
                .values
                .values()
                .all(|it| it.sort != Sort::Awkward)
        });
        if plain.len() + awkward.len() < MOST_LIVE {
            return Ok(());
        }
        plain.pop();
        plain.extend(&awkward[..awkward.len().saturating_sub(MOST_AWKWARD)]);
        let removers: Vec<_> = self
            .kind(kind)
            .with_role(Role::Remove)
            .map(|(_, it)| it.call.clone())
            .collect();
        let remover = removers.into_iter().find(|it| {
            confirmed.iter().all(|(fault, operation, ..)| {
                *operation != it.operation && *fault != Fault::Removal
            })
        });
        for record in plain {
            if let Some(recipe) = remover
                .as_ref()
                .filter(|_| !self.tracker.has_lost_its_key(record))
                && let Some(plan) = attempt(self.tracker.aim(recipe, record).await)?
            {
                attempt(self.tracker.walk.send(&plan).await)?;
            }
            self.tracker.store.retire(record);
        }
        Ok(())
    }
}
