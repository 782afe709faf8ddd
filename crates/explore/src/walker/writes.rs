//! Valid writes: making, changing, moving and removing records.

use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    entry::spelling,
    habits::Habit,
    map::{self, Field, Fill, Recipe, Role},
    marker,
    store::{Change, Did, Round, Sort, Written},
    verdict::Violation,
};
use serde_json::Value;

use super::{Sent, Walker};
use crate::{
    Stop,
    server::attempt,
    tracker::{tries_for, written},
    walk::{Plan, Scope},
};

const MANY_CHANGES: usize = 11;

/// A value for a field that is not a plain one. A text has a place for its marker.
pub type Odd = (Field, Sort, Value);

impl Walker<'_> {
    /// The recipe, with these values too.
    fn with_odd(&self, recipe: &Recipe, odd: &[Odd]) -> Recipe {
        odd.iter()
            .fold(recipe.clone(), |recipe, (field, _, value)| {
                let fill = match value.as_str().filter(|it| it.contains(marker::PLACE)) {
                    Some(text) => Fill::Text(text.to_owned()),
                    None => Fill::Value(value.clone()),
                };
                self.tracker.with_field(
                    &recipe,
                    &Field {
                        fill,
                        ..field.clone()
                    },
                )
            })
    }

    pub(super) async fn make(
        &mut self,
        kind: usize,
        recipe: &Recipe,
        mut scope: Scope,
        odd: &[Odd],
    ) -> Result<usize, Stop> {
        let recipe = self.with_odd(recipe, odd);
        let plan = self.tracker.walk.plan(&recipe, &mut scope).await?;
        let mut sent = self.send(kind, Some(0), &[plan], &[]).await?;
        for _ in 1..tries_for(&recipe) {
            if !sent.is_accepted() && odd.is_empty() {
                self.settle(sent, Did::Refused).await?;
                let plan = self.tracker.walk.plan(&recipe, &mut scope).await?;
                sent = self.send(kind, Some(0), &[plan], &[]).await?;
            }
        }
        if !sent.is_accepted() {
            let stop = self.settle_refusal(sent).await;
            // It may take only one for each owner.
            if odd.is_empty()
                && !scope.is_empty()
                && stop.is_local()
                && self.tracker.solitary.insert(kind)
            {
                return Box::pin(self.make(kind, &recipe, Scope::new(), odd)).await;
            }
            return Err(stop);
        }
        let sorts: Vec<(String, Sort)> = odd
            .iter()
            .map(|(field, sort, _)| (field.name.clone(), *sort))
            .collect();
        let record = self
            .tracker
            .note_made(kind, sent.round.steps[0], &sorts)
            .await?;
        self.expect_own_id(record, &sent).await?;
        self.settle(sent, Did::Made(vec![record])).await?;
        Ok(record)
    }

    /// A new record does not get the id of one that is still there.
    async fn expect_own_id(&mut self, record: usize, sent: &Sent) -> Result<(), Stop> {
        let kind = sent.round.kind;
        let known = self.kind(kind).clone();
        let keyed = known
            .with_role(Role::Read)
            .chain(known.with_role(Role::Remove))
            .next();
        let shown = known
            .with_role(Role::Read)
            .chain(known.with_role(Role::List))
            .next();
        let Some(((_, keyed), (view, read))) = keyed.zip(shown) else {
            return Ok(());
        };
        let Some(plan) = self.tracker.plan_look(&keyed.call, record).await? else {
            return Ok(());
        };
        let key = self
            .tracker
            .walk
            .filled(&self.tracker.walk.written(&plan))
            .arguments;
        let mut namesake = None;
        for other in self
            .tracker
            .store
            .live(kind)
            .filter(|&it| it != record)
            .collect::<Vec<_>>()
        {
            let plan = self.tracker.plan_look(&keyed.call, other).await?;
            if plan.is_some_and(|it| {
                self.tracker
                    .walk
                    .filled(&self.tracker.walk.written(&it))
                    .arguments
                    == key
            }) {
                namesake = Some(other);
            }
        }
        let Some(other) = namesake else { return Ok(()) };
        // A removal that goes by some text, and not by an id, may rightly name both.
        if keyed.role == Role::Remove
            && keyed
                .call
                .taken_from(known.maker().title())
                .all(|(_, take)| take.starts_with(&map::sent("")))
        {
            return Ok(());
        }
        let sights = self.tracker.look(&[], &[record, other]).await?;
        let name = &self.kind(kind).name;
        let message = format!(
            "{} gives a new {name} the id of one that is still there, so {} can show only one of them",
            sent.round.operation,
            read.title()
        );
        let violation = Violation::new(Fault::Removal, &sent.round.operation, "id in use", message);
        let own = sights
            .iter()
            .filter(|it| it.view == view && [record, other].contains(&it.record));
        let own = own.map(|it| (self.tracker.store.records[it.record].made_at, it));
        let violation = own.fold(violation, |violation, (made_at, it)| {
            violation
                .given(made_at, [Claim::Accepted])
                .then(it.step, it.is_there())
        });
        self.expect(Some(kind), violation).await
    }

    /// A call that sets these fields: to the odd values, and otherwise to plain ones.
    pub(super) async fn plan_change(
        &mut self,
        by: usize,
        record: usize,
        plain: &[Field],
        odd: &[Odd],
    ) -> Result<Plan, Stop> {
        let call = self.tracker.kind_of(record).uses[by].call.clone();
        let recipe = plain
            .iter()
            .fold(call, |recipe, it| self.tracker.with_field(&recipe, it));
        let mut plan = self
            .tracker
            .aim(&self.with_odd(&recipe, odd), record)
            .await?;
        for (field, ..) in odd.iter().filter(|(.., value)| value.is_array()) {
            let value = plan.values.remove(&field.parameter).unwrap_or_default();
            plan = plan.with(field.parameter.trim_end_matches("/0"), value);
        }
        Ok(plan)
    }

    pub(super) async fn change(
        &mut self,
        by: usize,
        record: usize,
        plain: &[Field],
        odd: &[Odd],
    ) -> Result<Round, Stop> {
        let plan = self.plan_change(by, record, plain, odd).await?;
        self.send_changes(by, &[(record, plan)], odd).await
    }

    pub(super) async fn send_changes(
        &mut self,
        by: usize,
        calls: &[(usize, Plan)],
        odd: &[Odd],
    ) -> Result<Round, Stop> {
        let (mut records, plans): (Vec<usize>, Vec<Plan>) = calls.iter().cloned().unzip();
        records.dedup();
        let kind = self.tracker.store.records[records[0]].kind;
        let sent = self.send(kind, Some(by), &plans, &records).await?;
        if !sent.is_accepted() {
            return Err(self.settle_refusal(sent).await);
        }
        let mut changes = Vec::new();
        for (field, (record, plan)) in self
            .used(kind, by)
            .fields
            .iter()
            .flat_map(|it| calls.iter().map(move |call| (it, call)))
        {
            let own = odd.iter().find(|(it, ..)| it.parameter == field.parameter);
            let Some(value) = plan.values.get(&field.parameter).or(own.map(|(.., it)| it)) else {
                continue;
            };
            let mut new = written(&field.fill, value);
            new.sort = own.map_or(new.sort, |(_, sort, _)| *sort);
            let mut old = self.tracker.set(*record, &field.name, new.clone());
            self.tracker.store.records[*record].has_lost_key |=
                new.is_text() && self.kind(kind).uses[by].has(Habit::ChangesKey);
            if !new.is_text() {
                self.tracker.store.records[*record].may_be_hidden = true;
                old = self.shown_before(&sent, *record, &field.name, old);
            }
            if old
                .as_ref()
                .is_none_or(|it| spelling(&it.value) != spelling(value) || it.is_text())
            {
                changes.push(Change {
                    record: *record,
                    field: field.name.clone(),
                    old,
                    new,
                });
            }
        }
        changes.sort_by_key(|it| it.record);
        if self.kind(kind).uses[by].has(Habit::ReplacesWhole) {
            calls
                .iter()
                .for_each(|(record, plan)| self.forget_unsent_fields(*record, plan));
        }
        let did = if changes.is_empty() {
            Did::Strained(Some(records[0]))
        } else {
            Did::Changed(changes)
        };
        self.settle(sent, did).await
    }

    /// A maker that is also a change replaces all of its fields, and not only those that it was seen to.
    fn forget_unsent_fields(&mut self, record: usize, plan: &Plan) {
        let kind = self.tracker.kind_of(record).clone();
        let uses = kind.uses.iter().filter(|it| it.title() == plan.operation);
        for field in uses.flat_map(|it| &it.fields) {
            if !plan
                .values
                .keys()
                .any(|sent| field.parameter.starts_with(sent))
            {
                self.tracker.unset(record, &field.name);
            }
        }
    }

    /// The old value of a field, which may be the server's own if we never set it.
    fn shown_before(
        &self,
        sent: &Sent,
        record: usize,
        field: &str,
        old: Option<Written>,
    ) -> Option<Written> {
        let store = &self.tracker.store;
        let mut sights = sent.round.before.iter().filter(|it| it.record == record);
        if old.as_ref().is_some_and(|old| {
            sights
                .clone()
                .any(|it| store.showing(it, field, old).is_some())
        }) {
            return old;
        }
        let cell = sights.find_map(|it| store.place(it, field).filter(|_| it.answer.is_json()))?;
        let value = cell
            .value
            .parse::<bool>()
            .map_or(cell.value.clone().into(), Value::from);
        Some(Written {
            value,
            sort: Sort::Common,
        })
    }

    pub(super) async fn remove(&mut self, by: usize, records: &[usize]) -> Result<Round, Stop> {
        let kind = self.tracker.store.records[records[0]].kind;
        let mut plans = Vec::new();
        for &record in records {
            plans.push(self.tracker.aim(&self.used(kind, by).call, record).await?);
        }
        let sent = self.send(kind, Some(by), &plans, records).await?;
        if !sent.is_accepted() {
            return Err(self.settle_refusal(sent).await);
        }
        records
            .iter()
            .for_each(|&it| self.tracker.store.records[it].is_removed = true);
        let outcome = self.settle(sent, Did::Removed(records.to_vec())).await?;
        records.iter().for_each(|&it| self.tracker.store.retire(it));
        Ok(outcome)
    }

    /// Gives the round, whether the call was accepted or not.
    pub(super) async fn send_move(
        &mut self,
        by: usize,
        record: usize,
        plan: &Plan,
        is_repeat: bool,
    ) -> Result<Round, Stop> {
        let kind = self.tracker.store.records[record].kind;
        let sent = self
            .send(kind, Some(by), std::slice::from_ref(plan), &[record])
            .await?;
        let is_idempotent = self
            .tracker
            .walk
            .operation(&plan.operation)
            .hint("idempotentHint")
            == Some(true);
        self.tracker.store.records[record].may_be_hidden |= sent.is_accepted();
        let did = match sent.is_accepted() {
            false => Did::Refused,
            true if is_repeat && is_idempotent => Did::Repeated(record),
            true => Did::Moved(record),
        };
        self.settle(sent, did).await
    }

    pub(super) async fn make_rich_and_bare(&mut self, kind: usize) -> Result<(), Stop> {
        let record = self.new_target(kind).await?;
        self.give_parts(record).await?;
        let bare = self.used(kind, 0).call;
        let record = self.make(kind, &bare, self.shared_scope(kind), &[]).await?;
        // What stands in for a field that was left out may be shared by all such records.
        if self.tracker.map.children_of(kind).next().is_some() {
            self.give_parts(record).await?;
            self.make(kind, &bare, self.shared_scope(kind), &[]).await?;
        }
        Ok(())
    }

    pub(super) async fn change_each_field(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let (fields, mut outcome) = (self.used(kind, by).fields, Ok(()));
        for field in fields
            .iter()
            .filter(|it| !matches!(it.fill, Fill::Value(_)))
        {
            let record = self.target(kind).await?;
            self.give_parts(record).await?;
            match self
                .change(by, record, std::slice::from_ref(field), &[])
                .await
            {
                Ok(round) => self.search_for_old_text(&round).await?,
                Err(stop) if stop.is_local() => {
                    self.tracker.store.retire(record);
                    outcome = Err(stop);
                }
                Err(stop) => return Err(stop),
            }
        }
        outcome
    }

    /// Versions that are compared as text go wrong from the tenth on.
    pub(super) async fn change_many_times(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let fields = self.used(kind, by).fields;
        let is_text =
            |it: &&Field| matches!(it.fill, Fill::Text(_)) && !self.kind(kind).is_key(&it.name);
        let Some(field) = fields.iter().find(is_text) else {
            return Ok(());
        };
        let record = self.new_target(kind).await?;
        for _ in 0..MANY_CHANGES {
            if !self.tracker.has_lost_its_key(record) {
                self.change(by, record, std::slice::from_ref(field), &[])
                    .await?;
            }
        }
        Ok(())
    }

    /// Changes one text of a record in each way there is, or else a number or a date, which must leave its state alone.
    pub(super) async fn touch(&mut self, record: usize) -> Result<(), Stop> {
        let kind = self.tracker.kind_of(record).clone();
        for (by, used) in kind.with_role(Role::Change) {
            let plain = used
                .fields
                .iter()
                .filter(|it| !matches!(it.fill, Fill::Value(_) | Fill::Link { .. }))
                .min_by_key(|it| !matches!(it.fill, Fill::Text(_)));
            if let Some(field) = plain
                && !self.tracker.has_lost_its_key(record)
            {
                attempt(
                    self.change(by, record, std::slice::from_ref(field), &[])
                        .await,
                )?;
            }
        }
        Ok(())
    }

    /// Each change of state twice in a row, in several orders.
    pub(super) async fn move_through_states(&mut self, kind: usize) -> Result<(), Stop> {
        let mut moves: Vec<usize> = self
            .kind(kind)
            .with_role(Role::Move)
            .map(|(at, _)| at)
            .collect();
        for pass in 0..moves.len().min(3) {
            let record = self.new_target(kind).await?;
            self.give_parts(record).await?;
            for &by in &moves {
                let Some(plan) =
                    attempt(self.tracker.aim(&self.used(kind, by).call, record).await)?
                else {
                    continue;
                };
                if self
                    .send_move(by, record, &plan, false)
                    .await?
                    .answer
                    .is_real
                {
                    // The second call may undo the first, so the text is changed in between or not at all.
                    match pass {
                        0 => drop(self.send_move(by, record, &plan, true).await?),
                        _ => self.touch(record).await?,
                    }
                }
            }
            if moves.len() == 1 {
                let other = self.new_target(kind).await?;
                let plan = self
                    .tracker
                    .aim(&self.used(kind, moves[0]).call, other)
                    .await?;
                self.send_move(moves[0], other, &plan, false).await?;
                self.touch(other).await?;
            }
            self.tracker.walk.explorer.rng.shuffle(&mut moves);
        }
        Ok(())
    }

    /// Removes a record from the middle and one with parts, and makes another after each.
    pub(super) async fn remove_and_make(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let middle = self.new_target(kind).await?;
        self.new_target(kind).await?;
        self.remove(by, &[middle]).await?;
        let last = self.new_target(kind).await?;
        if self.tracker.map.children_of(kind).next().is_some() {
            self.give_parts(last).await?;
            attempt(self.remove(by, &[last]).await)?;
            let heir = self.new_target(kind).await?;
            self.give_parts(heir).await?;
        }
        Ok(())
    }

    /// The same call again, of a tool that is marked idempotent.
    pub(super) async fn repeat(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let record = self.new_target(kind).await?;
        let mut step = self.tracker.store.records[record].made_at;
        if by != 0 {
            let fields = self.used(kind, by).fields;
            let plain: Vec<Field> = fields
                .into_iter()
                .filter(|it| {
                    !matches!(it.fill, Fill::Value(_)) && !self.kind(kind).is_key(&it.name)
                })
                .collect();
            step = self.change(by, record, &plain, &[]).await?.steps[0];
        }
        let plan = self.tracker.walk.steps[step].plan.clone();
        let plan = Plan {
            needs: [&plan.needs[..], &[step]].concat(),
            ..plan
        };
        self.send_move(by, record, &plan, true).await?;
        self.tracker.store.retire(record);
        Ok(())
    }
}
