//! The options of a list that are no filter by a field: its order, and flags that show what is hidden.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    map::{Field, Fill, Role, Use},
    name::Name,
    store::Sight,
    verdict::Violation,
};
use serde_json::Value;

use super::Walker;
use crate::{Stop, operation::Parameter, server::attempt};

/// Neither in this order, nor sorted as text, do they only rise or only fall.
const NUMBERS: [u32; 4] = [20, 9, 100, 3];
/// The place of each of those, from the smallest.
const RANKS: [usize; 4] = [2, 1, 3, 0];
/// Enough to see `archive` in `archived`.
const STEM: usize = 4;

/// That the signs stand in this order.
fn in_order<'s>(signs: impl Iterator<Item = &'s String>) -> String {
    signs
        .map(|it| regex::escape(it))
        .collect::<Vec<_>>()
        .join(".*")
}

/// The choices of a parameter that say "ascending" and "descending".
fn directions(parameter: &Parameter) -> Option<[&Value; 2]> {
    let starting = |start| {
        parameter
            .choices()
            .iter()
            .find(|it| json::text(it).to_lowercase().starts_with(start))
    };
    Some([starting("asc")?, starting("desc")?]).filter(|_| parameter.choices().len() == 2)
}

impl Walker<'_> {
    pub(super) async fn try_options(&mut self, kind: usize, view: usize) -> Result<(), Stop> {
        let (list, maker) = (self.used(kind, view), self.used(kind, 0));
        let operation = self.tracker.walk.operation(list.title()).clone();
        let options: Vec<&Parameter> = operation.unsent(&list.call).collect();
        for option in &options {
            if option.sample.is_boolean() {
                attempt(self.show_hidden(kind, view, option).await)?;
            } else if let Some(both) = directions(option) {
                attempt(self.reverse(kind, view, option, both).await)?;
            } else if option.name.has(&["sort", "order"]) {
                for choice in option.choices() {
                    let is_named =
                        |it: &&Field| Name::of(&it.name).is_like(&Name::of(json::text(choice)));
                    if let Some(field) = maker.fields.iter().find(is_named) {
                        attempt(self.sort_by(kind, view, field, (option, choice)).await)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes records whose values of a field are out of order, and gives them from the smallest value up.
    async fn make_unsorted(&mut self, kind: usize, field: &Field) -> Result<Vec<usize>, Stop> {
        let (recipe, mut plans) = (self.tracker.rich_recipe(kind), Vec::new());
        // Texts and dates rise in the order of their planning.
        for _ in RANKS {
            plans.push(
                self.tracker
                    .walk
                    .plan(&recipe, &mut self.shared_scope(kind))
                    .await?,
            );
        }
        let mut records = vec![0; RANKS.len()];
        for (rank, number) in RANKS.into_iter().zip(NUMBERS) {
            let plan = match field.fill {
                Fill::Number => plans[rank].with(&field.parameter, number),
                _ => plans[rank].clone(),
            };
            let step = self.tracker.walk.accepted(&plan).await?;
            records[rank] = self.tracker.note_made(kind, step, &[]).await?;
            self.tracker.store.retire(records[rank]);
        }
        Ok(records)
    }

    /// The sign of each record in a list's answer, if it shows them all.
    fn signs_in(&self, records: &[usize], listed: &Sight) -> Option<Vec<String>> {
        let sights = records
            .iter()
            .map(|&it| self.tracker.read(it, listed.view, listed.step));
        sights
            .map(|it| it.entry.is_some().then_some(it.sign))
            .collect()
    }

    async fn sort_by(
        &mut self,
        kind: usize,
        view: usize,
        field: &Field,
        (option, choice): (&Parameter, &Value),
    ) -> Result<(), Stop> {
        if !matches!(field.fill, Fill::Number | Fill::Text(_) | Fill::Date(_)) {
            return Ok(());
        }
        let records = self.make_unsorted(kind, field).await?;
        let listed = self
            .ask(records[0], view, &[(&option.pointer, choice.clone())])
            .await?;
        let Some(signs) = self.signs_in(&records, &listed) else {
            return Ok(());
        };
        let either_way = format!(
            "(?is){}|{}",
            in_order(signs.iter()),
            in_order(signs.iter().rev())
        );
        let message = format!(
            "with {choice} for `{}`, the list is not in the order of `{}`",
            option.label, field.name
        );
        let violation = Violation::new(
            Fault::Paging,
            self.used(kind, view).title(),
            "order",
            message,
        )
        .given(
            listed.step,
            signs
                .iter()
                .map(|it| Claim::Shows(mcprove_state::pattern::sign(it))),
        )
        .then(listed.step, [Claim::Shows(either_way)]);
        self.expect(Some(kind), violation).await
    }

    /// Records that differ in everything stand the other way round in the other direction.
    async fn reverse(
        &mut self,
        kind: usize,
        view: usize,
        option: &Parameter,
        both: [&Value; 2],
    ) -> Result<(), Stop> {
        let records = [self.new_target(kind).await?, self.new_target(kind).await?];
        let rising = self
            .ask(records[0], view, &[(&option.pointer, both[0].clone())])
            .await?;
        let falling = self
            .ask(records[0], view, &[(&option.pointer, both[1].clone())])
            .await?;
        let (Some(mut signs), Some(_)) = (
            self.signs_in(&records, &rising),
            self.signs_in(&records, &falling),
        ) else {
            return Ok(());
        };
        // By a time or a choice they may be level, and a direction may wait for a field to sort by.
        let operation = self.tracker.walk.operation(self.used(kind, view).title());
        let has_other_option = operation
            .parameters
            .iter()
            .any(|it| it.pointer != option.pointer && it.name.has(&["sort", "order"]));
        if has_other_option || !rising.answer.is_like(&falling.answer) || rising.answer.has_times()
        {
            return Ok(());
        }
        signs.sort_by_key(|it| rising.answer.text.to_lowercase().find(it));
        let message = format!(
            "it gives the same order for {} and {} in `{}`",
            both[0], both[1], option.label
        );
        let violation = Violation::new(
            Fault::Paging,
            self.used(kind, view).title(),
            "order",
            message,
        )
        .given(
            rising.step,
            [Claim::Shows(format!("(?is){}", in_order(signs.iter())))],
        )
        .then(
            falling.step,
            [Claim::Shows(format!(
                "(?is){}",
                in_order(signs.iter().rev())
            ))],
        );
        self.expect(Some(kind), violation).await
    }

    /// A record that a change of state has hidden is shown for one value of the flag that is named after that.
    async fn show_hidden(
        &mut self,
        kind: usize,
        view: usize,
        flag: &Parameter,
    ) -> Result<(), Stop> {
        let is_named_after = |used: &Use| {
            let (own, kinds) = (Name::of(used.title()), Name::of(&self.kind(kind).name));
            let mut stems = own
                .words()
                .iter()
                .filter(|it| !kinds.holds(it))
                .filter_map(|it| it.get(..STEM));
            stems.any(|stem| {
                flag.name
                    .words()
                    .iter()
                    .skip(1)
                    .any(|it| it.starts_with(stem))
            })
        };
        let mut moves = self.kind(kind).with_role(Role::Move);
        let found = moves
            .find(|(_, it)| is_named_after(it))
            .map(|(by, it)| (by, it.call.clone()));
        drop(moves);
        let Some((by, call)) = found else {
            return Ok(());
        };
        let record = self.new_target(kind).await?;
        let before = self.ask(record, view, &[]).await?;
        let plan = self.tracker.aim(&call, record).await?;
        let moved = self.send_move(by, record, &plan, false).await?.steps[0];
        let unset = self
            .ask(record, view, &[(&flag.pointer, false.into())])
            .await?;
        let set = self
            .ask(record, view, &[(&flag.pointer, true.into())])
            .await?;
        let message = format!(
            "after {}, it does not show the {} for either value of `{}`",
            call.operation,
            self.kind(kind).name,
            flag.label
        );
        let mut violation = Violation::new(
            Fault::Paging,
            self.used(kind, view).title(),
            "filter",
            message,
        )
        .given(before.step, before.is_there())
        .given(moved, [Claim::Accepted])
        .given(unset.step, before.is_gone())
        .then(set.step, before.is_there());
        violation.needs_few_records = true;
        self.expect(Some(kind), violation).await
    }
}
