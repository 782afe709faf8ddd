//! Two of a thing, where code is apt to be written for one.

use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    habits::Habit,
    map::{Fill, Role},
    marker, pattern,
    store::Sight,
    verdict::Violation,
};

use super::Walker;
use crate::{Stop, server::attempt};

impl Walker<'_> {
    pub(super) async fn give_two_of_each(&mut self, kind: usize) -> Result<(), Stop> {
        attempt(self.make_with_two_items(kind).await)?;
        if self.tracker.map.children_of(kind).next().is_none() {
            return Ok(());
        }
        let record = self.target(kind).await?;
        self.give_parts(record).await?;
        for part in self.tracker.map.children_of(kind).collect::<Vec<_>>() {
            attempt(self.give_another_part(record, part).await)?;
        }
        Ok(())
    }

    /// A list that is joined to a record's parts still shows the record once.
    async fn give_another_part(&mut self, record: usize, part_kind: usize) -> Result<(), Stop> {
        let before = self.tracker.look(&[record], &[]).await?;
        let (recipe, scope) = (
            self.tracker.rich_recipe(part_kind),
            self.tracker.scope_of(record),
        );
        let part = self.make(part_kind, &recipe, scope, &[]).await?;
        let after = self.tracker.look(&[record], &[]).await?;
        let kind = self.tracker.store.records[record].kind;
        for (old, new) in before
            .iter()
            .zip(&after)
            .filter(|(old, new)| old.record == record && new.record == record)
        {
            let (view, part) = (self.used(kind, new.view), &self.tracker.store.records[part]);
            // A part that is listed too may name its owner.
            let sent = self.tracker.walk.steps[part.made_at].sent.to_string();
            let lists_parts = part.signs.iter().any(|it| new.answer.shows(it))
                && (!view.has(Habit::ListsAll) || sent.contains(&old.sign));
            if new.role == Role::Read
                || old.entry.is_none()
                || lists_parts
                || view.has(Habit::KeepsHistory)
                || view.has(Habit::Varies)
            {
                continue;
            }
            let names = [kind, part_kind].map(|it| &self.kind(it).name);
            let message = format!(
                "it shows one {} twice once that has a second {}",
                names[0], names[1]
            );
            let once = [Claim::Lacks(pattern::times(
                &old.sign,
                old.answer.times(&old.sign) + 1,
            ))];
            let violation = Violation::new(Fault::Views, view.title(), "twice", message)
                .given(old.step, once.clone())
                .given(part.made_at, [Claim::Accepted]);
            self.expect(Some(kind), violation.then(new.step, once))
                .await?;
        }
        Ok(())
    }

    /// A view that shows one item of a list that was sent shows the other too.
    async fn make_with_two_items(&mut self, kind: usize) -> Result<(), Stop> {
        let maker = self.used(kind, 0);
        let in_list = maker
            .fields
            .iter()
            .find(|it| it.parameter.contains("/0") && matches!(it.fill, Fill::Text(_)));
        let Some((field, (list, _))) =
            in_list.and_then(|it| Some((it, it.parameter.rsplit_once("/0")?)))
        else {
            return Ok(());
        };
        let recipe = self.tracker.rich_recipe(kind);
        let mut plan = self
            .tracker
            .walk
            .plan(&recipe, &mut self.shared_scope(kind))
            .await?;
        let other = self
            .tracker
            .walk
            .plan(&recipe, &mut self.shared_scope(kind))
            .await?;
        let item = self
            .tracker
            .walk
            .written(&other)
            .arguments
            .pointer(&format!("{list}/0"))
            .cloned();
        plan.second_item = item.map(|it| (list.to_owned(), it));
        let step = self.tracker.walk.accepted(&plan).await?;
        let record = self.tracker.note_made(kind, step, &[]).await?;
        let sights = self.tracker.look(&[record], &[]).await?;
        self.tracker.store.retire(record);
        let signs = [&plan, &other].map(|it| {
            marker::first_in(&it.values[&field.parameter].to_string()).unwrap_or_default()
        });
        let is_whole = |it: &&Sight| match it.role {
            Role::Read => field.parameter.ends_with("/0") && !self.kind(kind).is_key(&field.name),
            role => {
                role == Role::List
                    && !field.parameter.ends_with("/0")
                    && !self.tracker.store.may_be_full(it)
            }
        };
        let shown = |sign: &String| sights.iter().any(|it| it.answer.shows(sign));
        let Some(sight) = sights
            .iter()
            .filter(is_whole)
            .find(|it| signs.iter().any(|sign| it.answer.shows(sign)))
        else {
            return Ok(());
        };
        if signs.iter().all(shown) {
            self.tally.note_held(Some(kind), Fault::Lost);
            return Ok(());
        }
        let message = format!(
            "of two items in `{}`, {} shows only one",
            field.name,
            self.used(kind, sight.view).title()
        );
        let violation = Violation::new(Fault::Lost, maker.title(), "second item", message)
            .given(step, [Claim::Accepted]);
        self.expect(
            Some(kind),
            violation.then(sight.step, signs.map(|it| Claim::Shows(pattern::sign(&it)))),
        )
        .await
    }
}
