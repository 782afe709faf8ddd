//! Keeps the store in step with a walk: makes records, aims calls at them, and looks at them.

use std::collections::HashSet;

use mcprove_base::json;
use mcprove_state::{
    habits::Habit,
    map::{Field, Fill, Kind, Map, Recipe, Role},
    store::{Record, Sight, Sort, Store, Written},
};
use serde_json::Value;

use crate::{
    Stop,
    server::attempt,
    values::TELLING,
    walk::{Plan, Scope, Walk},
};

pub struct Tracker<'w> {
    pub walk: Walk<'w>,
    pub map: Map,
    pub store: Store,
    /// By record, the steps that made it and what it belongs to.
    scopes: Vec<Scope>,
    /// The kinds of which a second record is refused beside the first.
    pub solitary: HashSet<usize>,
    /// An operation that is not to be used as a view for now.
    pub unused_view: Option<String>,
    /// For now, a kind that has a read is looked at in no other way.
    pub prefers_reads: bool,
}

/// A value that a plan holds for a field.
pub fn written(fill: &Fill, value: &Value) -> Written {
    let is_telling = match fill {
        Fill::Text(_) | Fill::Drawn => true,
        Fill::Date(_) => json::text(value).contains('-'),
        Fill::Number => value.as_f64().is_some_and(|it| it >= TELLING),
        Fill::Value(_) | Fill::Link { .. } => false,
    };
    Written {
        value: value.clone(),
        sort: if is_telling {
            Sort::Plain
        } else {
            Sort::Common
        },
    }
}

/// Numbers and drawn values differ each time, and some of them may break a rule that the schema does not state.
pub fn tries_for(recipe: &Recipe) -> usize {
    const TRIES: usize = 4;
    let mut fills = recipe.arguments.values();
    match fills.any(|it| matches!(it, Fill::Number | Fill::Drawn)) {
        true => TRIES,
        false => 1,
    }
}

impl<'w> Tracker<'w> {
    pub fn new(walk: Walk<'w>, map: Map) -> Self {
        Self {
            walk,
            map,
            store: Store::default(),
            scopes: Vec::new(),
            solitary: HashSet::new(),
            unused_view: None,
            prefers_reads: false,
        }
    }

    /// For a server that no longer has our records, or may not.
    pub fn forget(&mut self) {
        self.walk.clear();
        self.store.forget_records();
        self.scopes.clear();
    }

    pub fn kind_of(&self, record: usize) -> &Kind {
        &self.map.kinds[self.store.records[record].kind]
    }

    pub fn scope_of(&self, record: usize) -> Scope {
        self.scopes[record].clone()
    }

    /// What a new record shares with a sibling: all that it belongs to or points to.
    pub fn scope_beside(&self, record: usize) -> Scope {
        let Record { kind, made_at, .. } = self.store.records[record];
        let mut scope = self.scope_of(record);
        scope.retain(|&it| it < made_at && !self.solitary.contains(&kind));
        scope
    }

    /// The maker's recipe, with every optional field that tells one record from another.
    pub fn rich_recipe(&self, kind: usize) -> Recipe {
        let maker = self.map.kinds[kind].maker();
        let telling = maker
            .fields
            .iter()
            .filter(|it| !matches!(it.fill, Fill::Value(_)));
        telling.fold(maker.call.clone(), |recipe, field| {
            self.with_field(&recipe, field)
        })
    }

    pub fn with_field(&self, recipe: &Recipe, field: &Field) -> Recipe {
        match self
            .walk
            .operation(&recipe.operation)
            .parameter(&field.parameter)
        {
            Some(parameter) => self
                .walk
                .explorer
                .with_part(recipe, parameter, field.fill.clone()),
            None => recipe.clone(),
        }
    }

    pub async fn aim(&mut self, recipe: &Recipe, record: usize) -> Result<Plan, Stop> {
        self.walk.plan(recipe, &mut self.scope_of(record)).await
    }

    /// Makes a record, and judges nothing.
    pub async fn make(
        &mut self,
        kind: usize,
        recipe: &Recipe,
        mut scope: Scope,
    ) -> Result<usize, Stop> {
        for _ in 0..tries_for(recipe) {
            let plan = self.walk.plan(recipe, &mut scope).await?;
            if let Some(step) = attempt(self.walk.accepted(&plan).await)? {
                return self.note_made(kind, step, &[]).await;
            }
        }
        Err(Stop::Refused(recipe.operation.clone()))
    }

    /// Adds the record that a step has made. `odd` has the sorts of the values that are not plain.
    pub async fn note_made(
        &mut self,
        kind: usize,
        step: usize,
        odd: &[(String, Sort)],
    ) -> Result<usize, Stop> {
        let made = &self.walk.steps[step];
        let owners = |&at: &usize| {
            let owner = self.store.records.iter().position(|it| it.made_at == at);
            owner.map_or(
                [&self.walk.steps[at].plan.needs[..], &[at]].concat(),
                |it| self.scopes[it].clone(),
            )
        };
        let mut scope: Scope = made.plan.needs.iter().flat_map(owners).collect();
        let parent_kind = self.map.parent_of(kind);
        let is_parent = |it: &Record| Some(it.kind) == parent_kind && scope.contains(&it.made_at);
        let mut record = Record {
            parent: self.store.records.iter().position(is_parent),
            made_at: step,
            kind,
            ..Record::default()
        };
        let maker = self.map.kinds[kind].maker();
        for field in maker
            .fields
            .iter()
            .filter(|it| !matches!(it.fill, Fill::Link { .. }))
        {
            if let Some(value) = made.plan.values.get(&field.parameter) {
                let mut written = written(&field.fill, value);
                if let Some((_, sort)) = odd.iter().find(|(name, _)| *name == field.name) {
                    written.sort = *sort;
                    record.may_be_hidden |= !written.is_text();
                }
                record.set(&field.name, written);
            }
        }
        scope.push(step);
        let listing = self.map.kinds[kind].id_from.as_ref();
        let list = self.map.kinds[kind]
            .with_role(Role::List)
            .find(|(_, it)| Some(&it.call.operation) == listing);
        if let Some(recipe) = list.map(|(_, it)| it.call.clone()) {
            let mut plan = self.walk.plan(&recipe, &mut scope.clone()).await?;
            plan.needs.push(step);
            scope.push(self.walk.look(&plan).await?);
        }
        self.scopes.push(scope);
        Ok(self.store.add(record))
    }

    /// Later calls name the record by the field's new value. Gives the old one.
    pub fn set(&mut self, record: usize, field: &str, new: Written) -> Option<Written> {
        let fields = &self.map.kinds[self.store.records[record].kind]
            .maker()
            .fields;
        if let Some(own) = fields.iter().find(|it| it.name == field) {
            let made_at = self.store.records[record].made_at;
            self.walk.steps[made_at].replace_sent(&own.parameter, &new.value);
        }
        self.store.records[record].set(field, new)
    }

    /// For a field of which nothing is known any more.
    pub fn unset(&mut self, record: usize, field: &str) {
        let empty = Written {
            value: "".into(),
            sort: Sort::Empty,
        };
        self.set(record, field, empty);
        self.store.records[record].values.remove(field);
    }

    /// A view's call for a record. There is none if it goes by something that the record lacks.
    pub async fn plan_look(
        &mut self,
        recipe: &Recipe,
        record: usize,
    ) -> Result<Option<Plan>, Stop> {
        let scope = &self.scopes[record];
        let is_at_hand = |from: &str| {
            self.walk.operation(from).is_quiet
                || scope
                    .iter()
                    .any(|&it| self.walk.steps[it].plan.operation == from)
        };
        if !recipe.links().all(|(_, from, _)| is_at_hand(from)) {
            return Ok(None);
        }
        attempt(
            self.aim(
                &Recipe {
                    after: Vec::new(),
                    ..recipe.clone()
                },
                record,
            )
            .await,
        )
    }

    /// Reads a step's answer as a view's sight of a record.
    pub fn read(&self, record: usize, view: usize, step: usize) -> Sight {
        let made = &self.walk.steps[step];
        self.store.read(
            &self.map,
            (record, view),
            (step, &made.sent.to_string()),
            &made.answer,
        )
    }

    /// What the views show now: all of them of each target, and the plainest of each bystander.
    ///
    /// A view is not called again if nothing has been written since. A list's answer is read for
    /// every record that it should hold.
    pub async fn look(
        &mut self,
        targets: &[usize],
        bystanders: &[usize],
    ) -> Result<Vec<Sight>, Stop> {
        let mut sights: Vec<Sight> = Vec::new();
        for &record in targets.iter().chain(bystanders) {
            let kind = self.kind_of(record);
            let first_keyed = kind
                .views()
                .find(|(_, it)| it.role != Role::List)
                .map(|(at, _)| at);
            let is_wanted = |at, role| match self.prefers_reads
                && kind.with_role(Role::Read).next().is_some()
            {
                true => role == Role::Read,
                false => targets.contains(&record) || role == Role::List || Some(at) == first_keyed,
            };
            let views = kind.views().filter(|(at, it)| {
                is_wanted(*at, it.role)
                    && self.unused_view.as_deref() != Some(it.title())
                    && self.applies(record, *at)
            });
            let views: Vec<(usize, Recipe)> = views.map(|(at, it)| (at, it.call.clone())).collect();
            for (view, recipe) in views {
                if sights
                    .iter()
                    .any(|it| it.record == record && it.view == view)
                {
                    continue;
                }
                let Some(plan) = self.plan_look(&recipe, record).await? else {
                    continue;
                };
                let step = self.look_unless_current(&plan).await?;
                for shown in self.listed_with(record, view) {
                    if sights
                        .iter()
                        .all(|it| it.record != shown || it.view != view)
                    {
                        let known = self
                            .store
                            .latest(shown, view)
                            .filter(|it| it.step == step)
                            .cloned();
                        let sight = known.unwrap_or_else(|| self.read(shown, view, step));
                        self.store.keep(&sight);
                        sights.push(sight);
                    }
                }
            }
        }
        Ok(sights)
    }

    async fn look_unless_current(&mut self, plan: &Plan) -> Result<usize, Stop> {
        let since = self.walk.last_write.map_or(0, |it| it + 1);
        let is_same = |&at: &usize| {
            let earlier = &self.walk.steps[at].plan;
            earlier.operation == plan.operation
                && earlier.values == plan.values
                && earlier.user == plan.user
        };
        match (since..self.walk.steps.len()).find(is_same) {
            Some(step) => Ok(step),
            None => self.walk.look(plan).await,
        }
    }

    pub fn has_lost_its_key(&self, record: usize) -> bool {
        self.store.records[record].has_lost_key
    }

    fn applies(&self, record: usize, view: usize) -> bool {
        !(self.has_lost_its_key(record) && self.kind_of(record).uses[view].has(Habit::DerivedKey))
    }

    /// The record and, for a list, its live siblings.
    fn listed_with(&self, record: usize, view: usize) -> Vec<usize> {
        let used = &self.kind_of(record).uses[view];
        let source = |of: usize, from: &str| {
            let mut steps = self.scopes[of].iter();
            steps.rfind(|&&it| self.walk.steps[it].plan.operation == from)
        };
        let is_sibling = |&other: &usize| {
            other != record
                && used.role == Role::List
                && (used.call.links().next().is_none()
                    || self.store.records[other].parent == self.store.records[record].parent)
                && used
                    .call
                    .links()
                    .all(|(_, from, _)| source(other, from) == source(record, from))
        };
        let siblings = self
            .store
            .live(self.store.records[record].kind)
            .filter(is_sibling);
        std::iter::once(record).chain(siblings).collect()
    }
}
