//! Two records that are alike: in all but their key, in all but their owner, or in how their keys begin.
//! A write to one must leave the other alone.
//!
//! Records with the same texts are not judged by the store, for which one marker means one record.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    habits::Habit,
    map::{self, Field, Fill, Recipe, Role, Use},
    marker,
    store::{Record, Sort},
    verdict::Violation,
};
use serde_json::Value;

use super::{Walker, writes::Odd};
use crate::{Stop, server::attempt, walk::Scope};

impl Walker<'_> {
    pub(super) async fn write_to_twins(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        attempt(self.write_beside_sibling(kind, by).await)?;
        if self.used(kind, by).role == Role::Move {
            return Ok(());
        }
        attempt(self.write_beside_wider_key(kind, by).await)?;
        attempt(self.write_beside_lookalike(kind, by).await)?;
        attempt(self.write_beside_longer_key(kind, by).await)?;
        self.write_beside_cousin(kind, by).await
    }

    async fn write_beside_sibling(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let is_read = |it: &Use| it.role == Role::Read;
        if !self.kind(kind).uses.iter().any(is_read) {
            return Ok(());
        }
        let model = self.new_target(kind).await?;
        self.tracker.store.retire(model);
        let twin = self
            .make_twin(model, self.shared_scope(kind), false)
            .await?;
        self.expect_untouched(by, twin, &[model], "with the same values", is_read)
            .await
    }

    /// With the bystander's dates and numbers but texts of its own, a record needs no read to be told from that.
    async fn write_beside_lookalike(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let (bystander, used) = (self.bystander(kind).await?, self.used(kind, by));
        let values = &self.tracker.store.records[bystander].values;
        let shared = |it: &Field| {
            let is_shared = matches!(it.fill, Fill::Date(_) | Fill::Number)
                && !self.kind(kind).is_key(&it.name);
            let value = &values.get(&it.name)?.value;
            is_shared.then(|| (it.clone(), Sort::Common, value.clone()))
        };
        let odd: Vec<Odd> = self
            .kind(kind)
            .maker()
            .fields
            .iter()
            .filter_map(shared)
            .collect();
        if odd.is_empty() || !values.values().any(|it| it.is_text()) {
            return Ok(());
        }
        let (recipe, scope) = (self.tracker.rich_recipe(kind), self.shared_scope(kind));
        let record = self.make(kind, &recipe, scope, &odd).await?;
        if used.role == Role::Remove {
            return self.remove(by, &[record]).await.map(drop);
        }
        if let Some(text) = used.first_text_field() {
            self.change(by, record, std::slice::from_ref(text), &[])
                .await?;
        }
        Ok(())
    }

    /// A key that is matched as a substring also hits one that ends in it, which any view can tell by its start.
    async fn write_beside_wider_key(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let (maker, used) = (self.used(kind, 0), self.used(kind, by));
        let operation = self.tracker.walk.operation(used.title());
        // A parameter that is named otherwise may be meant as a pattern.
        let is_key = |field: &&Field| {
            let mut links = used.call.taken_from(maker.title());
            matches!(field.fill, Fill::Text(_))
                && links.any(|(pointer, take)| {
                    take == map::sent(&field.parameter)
                        && operation
                            .parameter(pointer)
                            .is_some_and(|it| it.label == field.name)
                })
        };
        let key = maker.fields.iter().find(is_key);
        if used.has(Habit::MatchesPart) || used.has(Habit::QuerySyntax) {
            return Ok(());
        }
        let Some(key) = key else {
            return Ok(());
        };
        let short = self.spare_in(kind, self.shared_scope(kind)).await?;
        let own = self.tracker.store.records[short].values.get(&key.name);
        let wider = format!(
            "{}{}",
            marker::PLACE,
            own.map_or("", |it| json::text(&it.value))
        );
        let recipe = self
            .tracker
            .rich_recipe(kind)
            .with(&key.parameter, Fill::Text(wider));
        let long = self
            .tracker
            .make(kind, &recipe, self.tracker.scope_beside(short))
            .await?;
        self.tracker.store.retire(long);
        let is_witness = |it: &Use| it.role == Role::Read || it.paging.is_none();
        self.expect_untouched(by, short, &[long], "whose key only ends alike", is_witness)
            .await
    }

    /// A key that is matched as a prefix also hits the longer ones, and their parts.
    async fn write_beside_longer_key(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let (known, used) = (self.kind(kind).clone(), self.used(kind, by));
        let is_chosen = |it: &&Field| matches!(it.fill, Fill::Text(_)) && known.is_key(&it.name);
        // A parameter that is named otherwise than the read's may be meant as a prefix.
        let is_keyed_alike = |read: &Use| read.call.links().eq(used.call.links());
        let is_exact = !used.has(Habit::MatchesPart)
            && !used.has(Habit::QuerySyntax)
            && known
                .with_role(Role::Read)
                .any(|(_, it)| is_keyed_alike(it));
        if !is_exact {
            return Ok(());
        }
        let Some(key) = known.maker().fields.iter().find(is_chosen) else {
            return Ok(());
        };
        let short = self.new_target(kind).await?;
        self.tracker.store.retire(short);
        let made_at = self.tracker.store.records[short].made_at;
        let sent = self.tracker.walk.steps[made_at]
            .plan
            .values
            .get(&key.parameter);
        let sent = sent.and_then(Value::as_str).unwrap_or_default();
        let Some(word) = marker::first_in(sent) else {
            return Ok(());
        };
        let longer = Fill::Text(sent.replace(&word, &format!("{word}{}", marker::PLACE)));
        let recipe = self.tracker.rich_recipe(kind).with(&key.parameter, longer);
        let scope = self.tracker.scope_beside(short);
        let long = self.tracker.make(kind, &recipe, scope).await?;
        let mut others = vec![long];
        for parts in self.tracker.map.children_of(kind).collect::<Vec<_>>() {
            let (recipe, scope) = (self.tracker.rich_recipe(parts), self.tracker.scope_of(long));
            others.extend(attempt(self.tracker.make(parts, &recipe, scope).await)?);
        }
        self.tracker.store.retire(long);
        // A list of this kind would show the short key too, which cannot be told from the long one.
        let is_witness = |view: &Use| {
            let mut lists = known.views().filter(|(_, it)| it.role != Role::Read);
            view.call.taken_from(known.maker().title()).next().is_some()
                && lists.all(|(_, it)| it.call != view.call)
        };
        self.expect_untouched(
            by,
            short,
            &others,
            "whose key only begins alike",
            is_witness,
        )
        .await
    }

    /// Parts are often numbered or named only within their owner, so the first parts of two new owners are much alike.
    async fn write_beside_cousin(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let Some(owners) = self.tracker.map.parent_of(kind) else {
            return Ok(());
        };
        let owners_maker = self.kind(owners).maker().title().to_owned();
        let names_owner = |it: &Use| it.call.taken_from(&owners_maker).next().is_some();
        if !names_owner(&self.used(kind, by)) {
            return Ok(());
        }
        let (other, owner) = (
            self.spare_in(owners, self.shared_scope(owners)).await?,
            self.spare_in(owners, self.shared_scope(owners)).await?,
        );
        let model = self.spare_in(kind, self.tracker.scope_of(other)).await?;
        let scope = self.tracker.scope_of(owner);
        let twin = match attempt(self.make_twin(model, scope.clone(), true).await)? {
            Some(twin) => twin,
            None => {
                self.tracker
                    .make(kind, &self.tracker.rich_recipe(kind), scope)
                    .await?
            }
        };
        self.tracker.store.retire(twin);
        self.expect_untouched(by, twin, &[model], "with the same values", names_owner)
            .await
    }

    async fn make_twin(
        &mut self,
        model: usize,
        mut scope: Scope,
        has_same_key: bool,
    ) -> Result<usize, Stop> {
        let Record { kind, made_at, .. } = self.tracker.store.records[model];
        let known = self.kind(kind).clone();
        // An id that is looked up by its text could be the other's.
        if known.id_from.is_some() {
            return Err(Stop::Lacking(known.maker().title().to_owned()));
        }
        let mut plan = self
            .tracker
            .walk
            .plan(&self.tracker.rich_recipe(kind), &mut scope)
            .await?;
        let is_shared = |it: &&Field| {
            !matches!(it.fill, Fill::Link { .. }) && (has_same_key || !known.is_key(&it.name))
        };
        for field in known.maker().fields.iter().filter(is_shared) {
            if let Some(value) = self.tracker.walk.steps[made_at]
                .plan
                .values
                .get(&field.parameter)
            {
                plan = plan.with(&field.parameter, value.clone());
            }
        }
        let step = self.tracker.walk.accepted(&plan).await?;
        let twin = self.tracker.note_made(kind, step, &[]).await?;
        self.tracker.store.retire(twin);
        Ok(twin)
    }

    /// The values by which a call names a record.
    async fn key_in(&mut self, call: &Recipe, record: usize) -> Result<Vec<Value>, Stop> {
        let plan = self.tracker.aim(call, record).await?;
        Ok(call
            .links()
            .map(|(pointer, ..)| self.tracker.walk.value_in(&plan, pointer))
            .collect())
    }

    /// `others` are the record that is like the twin, and any parts of it.
    async fn expect_untouched(
        &mut self,
        by: usize,
        twin: usize,
        others: &[usize],
        likeness: &str,
        is_witness: impl Fn(&Use) -> bool,
    ) -> Result<(), Stop> {
        let model = others[0];
        let kind = self.tracker.store.records[model].kind;
        let used = self.used(kind, by);
        if self.key_in(&used.call, twin).await? == self.key_in(&used.call, model).await? {
            return Ok(());
        }
        let is_new = |it: &&Field| {
            matches!(it.fill, Fill::Text(_) | Fill::Date(_)) && !self.kind(kind).is_key(&it.name)
        };
        let fields: Vec<Field> = used.fields.iter().filter(is_new).cloned().collect();
        let plan = self.plan_change(by, twin, &fields, &[]).await?;
        let before = self.tracker.look(others, &[]).await?;
        let step = self.tracker.walk.accepted(&plan).await?;
        let after = self.tracker.look(others, &[]).await?;
        let pairs = before
            .iter()
            .zip(&after)
            .filter(|(old, new)| others.contains(&old.record) && new.record == old.record);
        for (old, new) in pairs.filter(|(old, _)| old.entry.is_some()) {
            let view = self.tracker.kind_of(old.record).uses[old.view].clone();
            if !is_witness(&view) {
                continue;
            }
            let store = &self.tracker.store;
            let values = store.records[old.record]
                .values
                .iter()
                .filter(|(_, it)| it.sign().is_some() || it.sort == Sort::Plain);
            let shown = values.filter_map(|(field, it)| {
                Some(store.claim(old, store.showing(old, field, it)?, it))
            });
            let claims: Vec<Claim> = old.is_there().into_iter().chain(shown).collect();
            let message = format!(
                "after {} on one {name}, {} shows that another {name} {likeness} has {}",
                used.title(),
                view.title(),
                if used.role == Role::Remove && old.record == model {
                    "gone too"
                } else {
                    "changed too"
                },
                name = self.kind(kind).name,
            );
            let fault = if used.role == Role::Remove {
                Fault::Removal
            } else {
                Fault::Update
            };
            let violation = Violation::new(fault, used.title(), "others", message)
                .given(old.step, claims.clone())
                .given(step, [Claim::Accepted]);
            self.expect(Some(kind), violation.then(new.step, claims))
                .await?;
        }
        Ok(())
    }
}
