//! A part belongs to one owner: a list that is asked for one owner has that one's parts, whatever is renamed or moved.
//!
//! Nothing here is judged by the store, in which a part never changes its owner.

use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    entry::Cell,
    habits::Habit,
    map::{self, Field, Fill, Recipe, Role, Use},
    pattern,
    store::Sight,
    verdict::Violation,
};

use super::Walker;
use crate::{Operation, Standing, Stop, operation::Parameter, server::attempt};

/// How a kind's maker names the owner.
struct Ownership {
    kind: usize,
    owners: usize,
    parameter: Parameter,
    link: Fill,
}

/// An owner, and its only part of the kind.
#[derive(Clone, Copy)]
struct Family {
    owner: usize,
    part: usize,
}

impl Walker<'_> {
    pub(super) async fn follow_owners(&mut self, kind: usize) -> Result<(), Stop> {
        let Some(ownership) = self.ownership(kind) else {
            return Ok(());
        };
        for (view, list) in self.lists_by_owner(&ownership) {
            attempt(self.list_by_owner(&ownership, view, &list).await)?;
        }
        attempt(self.change_amounts(&ownership).await)?;
        attempt(self.inherit(&ownership).await)?;
        for mover in self.movers(&ownership) {
            attempt(self.move_part(&ownership, &mover).await)?;
        }
        Ok(())
    }

    fn ownership(&self, kind: usize) -> Option<Ownership> {
        let (owners, maker) = (self.tracker.map.parent_of(kind)?, self.kind(kind).maker());
        let links = maker.call.taken_from(self.kind(owners).maker().title());
        // With two, such as `from` and `to`, it has no one owner.
        let [(pointer, _)] = links.collect::<Vec<_>>()[..] else {
            return None;
        };
        let operation = self.tracker.walk.operation(maker.title());
        Some(Ownership {
            parameter: operation.parameter(pointer)?.clone(),
            link: maker.call.arguments[pointer].clone(),
            kind,
            owners,
        })
    }

    /// The recipe with the owner too, if it names one already or its operation has a parameter of that name.
    fn naming_owner(&self, ownership: &Ownership, recipe: &Recipe) -> Option<(String, Recipe)> {
        let operation = self.tracker.walk.operation(&recipe.operation);
        let is_owner = |it: &&Parameter| {
            let is_linked = recipe.arguments.get(&it.pointer) == Some(&ownership.link);
            (is_linked || it.name == ownership.parameter.name)
                && !operation.is_for_other_actions(it)
        };
        let parameter = operation.parameters.iter().find(is_owner)?;
        let explorer = &self.tracker.walk.explorer;
        let recipe = explorer.with_part(recipe, parameter, ownership.link.clone());
        Some((parameter.pointer.clone(), recipe))
    }

    fn lists_by_owner(&self, ownership: &Ownership) -> Vec<(usize, Recipe)> {
        let lists = self.kind(ownership.kind).with_role(Role::List);
        lists
            .filter(|(_, it)| !it.has(Habit::KeepsHistory))
            .filter_map(|(view, it)| Some((view, self.naming_owner(ownership, &it.call)?.1)))
            .collect()
    }

    /// The calls that name a part by an id of its own, and an owner. Each comes with the owner's parameter.
    fn movers(&self, ownership: &Ownership) -> Vec<(String, Recipe)> {
        let (walk, known) = (&self.tracker.walk, self.kind(ownership.kind));
        let maker = known.maker().title();
        let needs_owner = |it: &Recipe| it.arguments.values().any(|it| *it == ownership.link);
        let keyed = known.uses.iter().filter(|it| it.role != Role::Search);
        let mut calls = keyed.map(|it| &it.call).filter(|it| !needs_owner(it));
        let by_own_id = calls.find_map(|call| {
            let (pointer, _) = call.taken_from(maker).next()?;
            let parameter = walk.operation(&call.operation).parameter(pointer)?;
            Some((&parameter.name, &call.arguments[pointer]))
        });
        let Some((name, id)) = by_own_id else {
            return Vec::new();
        };
        let may_move = |it: &&Operation| {
            let mut own = known.uses.iter().filter(|used| used.title() == it.title);
            !it.only_reads()
                && !it.name.sounds_like_removing()
                && walk.standing(&it.title) == Standing::Free
                && own.all(|used| matches!(used.role, Role::Change | Role::Move))
        };
        let operations = walk.explorer.operations.iter().filter(may_move);
        let movers = operations.filter_map(|operation| {
            let key = operation.parameters.iter().find(|it| it.name == *name)?;
            let usual = walk.explorer.best_recipe(&operation.title);
            let (pointer, recipe) = self.naming_owner(ownership, &usual)?;
            (pointer != key.pointer).then(|| (pointer, recipe.with(&key.pointer, id.clone())))
        });
        movers.collect()
    }

    async fn new_family(&mut self, ownership: &Ownership) -> Result<Family, Stop> {
        let owner = self.spare(ownership.owners).await?;
        let part = self
            .spare_in(ownership.kind, self.tracker.scope_of(owner))
            .await?;
        Ok(Family { owner, part })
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
        ownership: &Ownership,
        view: usize,
        list: &Recipe,
    ) -> Result<(), Stop> {
        let (kind, asked) = (ownership.kind, (view, list));
        let (one, other) = (
            self.new_family(ownership).await?,
            self.new_family(ownership).await?,
        );
        let plain = self.ask(one.part, view, &[]).await?;
        let own = self.under(one.owner, one.part, asked).await?;
        if own.entry.is_none() {
            return Ok(());
        }
        let [part, owner] = [kind, ownership.owners].map(|it| self.kind(it).name.clone());
        let foreign = self.under(other.owner, one.part, asked).await?;
        let message = format!("asked for one {owner}, it shows the {part} of another too");
        let violation = Violation::new(Fault::Views, &list.operation, "of another record", message)
            .given(own.step, own.is_there())
            .given(foreign.step, [Claim::Accepted]);
        self.expect(Some(kind), violation.then(foreign.step, own.is_gone()))
            .await?;
        if *list != self.used(kind, view).call {
            self.expect_filter_forgotten(&plain, foreign.step).await?;
            let made_at = self.tracker.store.records[other.part].made_at;
            self.count_matches(&plain, &own, made_at).await?;
        }
        for (by, used) in self.kind(ownership.owners).clone().with_role(Role::Change) {
            // A whole replacement may rightly empty it, and a key that the server derives cannot be followed.
            if used.has(Habit::ReplacesWhole) || used.has(Habit::ChangesKey) {
                continue;
            }
            let text = used.first_text_field();
            let before = self.under(one.owner, one.part, asked).await?;
            let (Some(text), Some(_)) = (text, &before.entry) else {
                continue;
            };
            let round = self
                .change(by, one.owner, std::slice::from_ref(text), &[])
                .await?;
            let after = self.under(one.owner, one.part, asked).await?;
            let message = format!(
                "after {} gave the {owner} a new `{}`, {} no longer shows its {part}",
                round.operation, text.name, list.operation,
            );
            let violation = Violation::new(Fault::Update, &round.operation, "parts", message)
                .given(before.step, before.is_there())
                .given(round.steps[0], [Claim::Accepted])
                .given(after.step, [Claim::Accepted]);
            self.expect(Some(kind), violation.then(after.step, before.is_there()))
                .await?;
        }
        Ok(())
    }

    /// Each with its view: the owner's numbers that a new part changes, and that its removal puts back.
    async fn totals(&mut self, ownership: &Ownership) -> Result<Vec<(usize, Cell, Cell)>, Stop> {
        let Some(remover) = self.remover(ownership.kind) else {
            return Ok(Vec::new());
        };
        let owner = self.spare(ownership.owners).await?;
        let empty = self.tracker.look(&[owner], &[]).await?;
        let part = self
            .spare_in(ownership.kind, self.tracker.scope_of(owner))
            .await?;
        let filled = self.tracker.look(&[owner], &[]).await?;
        let plan = self.tracker.aim(&remover.call, part).await?;
        self.tracker.walk.accepted(&plan).await?;
        let emptied = self.tracker.look(&[owner], &[]).await?;
        let mut totals = Vec::new();
        for sight in empty.iter().filter(|it| it.record == owner) {
            let cells = sight.entry.iter().flat_map(|it| &it.cells);
            for zero in cells.filter(|it| it.value == "0" && !it.label.contains('#')) {
                let later = |sights| Some(cell_in(sights, owner, sight.view, &zero.label)?.1);
                if let Some((risen, last)) = later(&filled).zip(later(&emptied))
                    && risen.number() > Some(0.0)
                    && last == zero
                {
                    totals.push((sight.view, zero.clone(), risen.clone()));
                }
            }
        }
        Ok(totals)
    }

    /// A total is back at 0 once its only part is removed, also if that part's amounts were changed in between.
    async fn change_amounts(&mut self, ownership: &Ownership) -> Result<(), Stop> {
        let Some(remover) = self.remover(ownership.kind) else {
            return Ok(());
        };
        let known = self.kind(ownership.kind).clone();
        for (by, used) in known.with_role(Role::Change) {
            let amounts = used.fields.iter().filter(|it| it.fill == Fill::Number);
            let amounts: Vec<Field> = amounts.cloned().collect();
            if amounts.is_empty() {
                continue;
            }
            let totals = self.totals(ownership).await?;
            let Family { owner, part } = self.new_family(ownership).await?;
            let plan = self.plan_change(by, part, &amounts, &[]).await?;
            let change = self.tracker.walk.accepted(&plan).await?;
            let plan = self.tracker.aim(&remover.call, part).await?;
            let removal = self.tracker.walk.accepted(&plan).await?;
            let sights = self.tracker.look(&[owner], &[]).await?;
            for (view, zero, _) in totals {
                let Some((sight, _)) = cell_in(&sights, owner, view, &zero.label) else {
                    continue;
                };
                let message = format!(
                    "`{}` in {} does not follow it: once the changed {} is removed, that is not back at 0",
                    zero.label,
                    self.used(ownership.owners, view).title(),
                    known.name,
                );
                let violation = Violation::new(Fault::Views, used.title(), "count", message)
                    .given(change, [Claim::Accepted])
                    .given(removal, [Claim::Accepted])
                    .given(sight.step, sight.is_there())
                    .then(sight.step, [sight.has(&pattern::cell(&zero))]);
                self.expect(Some(ownership.kind), violation).await?;
            }
        }
        Ok(())
    }

    /// A new owner that takes the key of a removed one does not get its parts.
    async fn inherit(&mut self, ownership: &Ownership) -> Result<(), Stop> {
        let remover = self.remover(ownership.owners);
        let list = self.lists_by_owner(ownership).into_iter().next();
        let is_chosen =
            matches!(&ownership.link, Fill::Link { take, .. } if take.starts_with(&map::sent("")));
        let is_promised = |it: &Use| it.also_removes.contains(&self.kind(ownership.kind).name);
        let remover =
            remover.filter(|it| is_chosen && (is_promised(it) || !it.has(Habit::KeepsParts)));
        let Some((remover, (view, list))) = remover.zip(list) else {
            return Ok(());
        };
        let Family { owner, part } = self.new_family(ownership).await?;
        let before = self.under(owner, part, (view, &list)).await?;
        let plan = self.tracker.aim(&remover.call, owner).await?;
        let walk = &mut self.tracker.walk;
        let removal = walk.accepted(&plan).await?;
        let again = walk.steps[self.tracker.store.records[owner].made_at]
            .plan
            .clone();
        let again = walk.accepted(&again).await?;
        let after = self.under(owner, part, (view, &list)).await?;
        let message = format!(
            "a new {} with the key of one that it removed has the old one's {} in {}",
            self.kind(ownership.owners).name,
            self.kind(ownership.kind).name,
            list.operation,
        );
        let violation = Violation::new(Fault::Removal, remover.title(), "still shown", message)
            .given(before.step, before.is_there())
            .given(removal, [Claim::Accepted])
            .given(again, [Claim::Accepted]);
        self.expect(
            Some(ownership.kind),
            violation.then(after.step, before.is_gone()),
        )
        .await
    }

    async fn move_part(
        &mut self,
        ownership: &Ownership,
        (pointer, mover): &(String, Recipe),
    ) -> Result<(), Stop> {
        let (kind, totals) = (ownership.kind, self.totals(ownership).await?);
        let counter = totals.into_iter().find(|(.., risen)| risen.value == "1");
        let Family { owner, part } = self.new_family(ownership).await?;
        let heir = self.spare(ownership.owners).await?;
        let mut scope = self.tracker.scope_of(part);
        let stays = self.tracker.walk.plan(mover, &mut scope.clone()).await?;
        scope.extend(self.tracker.scope_of(heir));
        let goes = self.tracker.walk.plan(mover, &mut scope).await?;
        let [old, new] = [&stays, &goes].map(|it| self.tracker.walk.value_in(it, pointer));
        let before = self.tracker.look(&[part], &[]).await?;
        let step = self.tracker.walk.accepted(&goes).await?;
        let after = self.tracker.look(&[part], &[]).await?;
        // A call that only links or copies the part leaves its owner as it was.
        let has_moved = before.iter().zip(&after).any(|(before, after)| {
            let entries = before.entry.as_ref().zip(after.entry.as_ref());
            let mut changes = entries.into_iter().flat_map(|(was, is)| was.changes(is));
            before.record == part && changes.any(|(was, is)| was.holds(&old) && is.holds(&new))
        });
        if !has_moved {
            return Ok(());
        }
        let [name, owners] = [kind, ownership.owners].map(|it| self.kind(it).name.clone());
        let stale = |what: String| {
            let moved = format!("{} moved the {name} to another {owners}", mover.operation);
            Violation::new(
                Fault::Views,
                &mover.operation,
                "stale",
                format!("after {moved}, {what}"),
            )
            .given(step, [Claim::Accepted])
        };
        for (view, list) in self.lists_by_owner(ownership) {
            let arrived = self.under(heir, part, (view, &list)).await?;
            let left = self.under(owner, part, (view, &list)).await?;
            let what = format!("{} still shows it under the old one", list.operation);
            let violation = stale(what).given(arrived.step, arrived.is_there());
            self.expect(Some(kind), violation.then(left.step, arrived.is_gone()))
                .await?;
        }
        let sights = self.tracker.look(&[heir], &[]).await?;
        let counted = counter.and_then(|(view, zero, _)| cell_in(&sights, heir, view, &zero.label));
        let Some((sight, cell)) = counted else {
            return Ok(());
        };
        let view = self.used(ownership.owners, sight.view);
        let what = format!(
            "`{}` in {} does not count it there",
            cell.label,
            view.title()
        );
        // In a table the count is a bare number, which cannot be told from another 1 in its row.
        let ones = sight.entry.iter().flat_map(|it| &it.cells);
        let ones = ones.filter(|it| it.value == "1" && it.label != cell.label);
        if cell.lead.is_none() && ones.count() > 0 {
            return Ok(());
        }
        let counts_it = sight.has(&pattern::in_cell(cell, &1.into()));
        self.expect(Some(kind), stale(what).then(sight.step, [counts_it]))
            .await
    }
}

fn cell_in<'s>(
    sights: &'s [Sight],
    record: usize,
    view: usize,
    label: &str,
) -> Option<(&'s Sight, &'s Cell)> {
    let is_wanted = |it: &&Sight| it.record == record && it.view == view;
    let sight = sights.iter().find(is_wanted)?;
    Some((sight, sight.entry.as_ref()?.cell(label)?))
}
