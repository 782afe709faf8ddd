//! A list that is asked for one value of a field shows the records that have it, and no others.

use mcprove_base::text;
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    map::{Field, Fill, Paging, Role},
    marker, pattern,
    store::{Sight, Sort},
    verdict::Violation,
};
use serde_json::Value;

use super::Walker;
use crate::{Stop, server::attempt, values, walk::Scope};

/// As in "false: only the others". Without such a word, `false` may mean "no matter".
fn says_false_narrows(description: &str) -> bool {
    let mut clauses = description
        .split([';', ',', '.'])
        .flat_map(|it| it.split(" or "));
    clauses.any(|it| text::has_word(it, &["false"]) && text::has_word(it, &["only"]))
}

impl Walker<'_> {
    /// What a view shows of a record, with some other arguments.
    pub(super) async fn ask(
        &mut self,
        record: usize,
        view: usize,
        others: &[(&str, Value)],
    ) -> Result<Sight, Stop> {
        let call = self.tracker.kind_of(record).uses[view].call.clone();
        let plan = self
            .tracker
            .plan_look(&call, record)
            .await?
            .ok_or(Stop::Lacking(call.operation))?;
        let plan = others.iter().fold(plan, |plan, (pointer, value)| {
            plan.with(pointer, value.clone())
        });
        let step = self.tracker.walk.look(&plan).await?;
        Ok(self.tracker.read(record, view, step))
    }

    /// A record that has this value, by whichever operation writes the field.
    async fn record_with(
        &mut self,
        kind: usize,
        view: usize,
        name: &str,
        value: Option<&Value>,
    ) -> Result<(usize, usize, Value), Stop> {
        let mut writers = self
            .kind(kind)
            .uses
            .iter()
            .enumerate()
            .filter(|(_, it)| matches!(it.role, Role::Make | Role::Change));
        let writer = writers
            .find_map(|(by, it)| Some((by, it.fields.iter().find(|it| it.name == name)?.clone())));
        let (by, field) = writer.ok_or(Stop::Lacking(name.to_owned()))?;
        let odd: Vec<_> = value
            .map(|it| (field.clone(), Sort::Common, it.clone()))
            .into_iter()
            .collect();
        // A list of owners shows one with all of its parts, if any meets the filter.
        let title = self.kind(kind).uses[view].title();
        let scope = if self.tracker.map.lists_owners_of(kind, title) {
            Scope::new()
        } else {
            self.shared_scope(kind)
        };
        let (recipe, at_first) = (
            self.tracker.rich_recipe(kind),
            if by == 0 { &odd[..] } else { &[] },
        );
        let record = self.make(kind, &recipe, scope, at_first).await?;
        let step = match by {
            0 => self.tracker.store.records[record].made_at,
            _ => self.change(by, record, &[field], &odd).await?.steps[0],
        };
        let held = self.tracker.store.records[record]
            .values
            .get(name)
            .ok_or(Stop::Lacking(name.to_owned()))?;
        Ok((record, step, held.value.clone()))
    }

    /// Each filter shows a record that has its value and no other, also beside a limit or a second filter.
    pub(super) async fn filter(&mut self, kind: usize, view: usize) -> Result<(), Stop> {
        let list = self.used(kind, view);
        let operation = self.tracker.walk.operation(list.title()).clone();
        for filter in &list.fields {
            let Some(parameter) = operation.parameter(&filter.parameter) else {
                continue;
            };
            let choices: Vec<Value> = values::edges(parameter)
                .into_iter()
                .map(|(_, it)| it)
                .collect();
            let wanted: Vec<Option<&Value>> = match filter.fill {
                Fill::Text(_) => vec![None, None],
                _ => choices.iter().map(Some).collect(),
            };
            let mut records = Vec::new();
            for value in wanted {
                if records.len() < 2 {
                    records.extend(attempt(
                        self.record_with(kind, view, &filter.name, value).await,
                    )?);
                }
            }
            if let [one, other] = &records[..] {
                self.filter_by(view, filter, one, other).await?;
                self.filter_by(view, filter, other, one).await?;
                attempt(self.turn_filtered_page(view, filter, one.0, &one.2).await)?;
            }
        }
        Ok(())
    }

    /// Each is a record, the step that gave it its value, and that value.
    async fn filter_by(
        &mut self,
        view: usize,
        filter: &Field,
        own: &(usize, usize, Value),
        other: &(usize, usize, Value),
    ) -> Result<(), Stop> {
        let (record, kind) = (own.0, self.tracker.store.records[own.0].kind);
        let (list, name, pointer) = (
            self.used(kind, view),
            self.kind(kind).name.clone(),
            filter.parameter.as_str(),
        );
        let violation = |what: String| {
            let message = format!("with the filter `{}`, {what}", filter.name);
            let violation = Violation::new(Fault::Paging, list.title(), "filter", message)
                .given(own.1, [Claim::Accepted]);
            Violation {
                needs_few_records: true,
                ..violation
            }
        };
        let plain = self.ask(record, view, &[]).await?;
        // A writer that has not kept the value is at fault, and not the filter.
        if plain.answer.is_json()
            && let Some(kept) = self.tracker.store.place(&plain, &filter.name)
            && !kept.holds(&own.2)
            && !marker::is_in(&kept.value)
        {
            return self.leave_open(kind, Fault::Paging, "a value to filter by was not kept");
        }
        let matching = self.ask(record, view, &[(pointer, own.2.clone())]).await?;
        if matching.entry.is_none() {
            let missed = violation(format!("one {name} that has that very value is not shown"));
            return self
                .expect(
                    Some(kind),
                    missed
                        .given(plain.step, plain.is_there())
                        .given_accepted([matching.step])
                        .then(matching.step, plain.is_there()),
                )
                .await;
        }
        // A search that repeats its query would seem to show it whatever it found.
        if matching.when_missing.is_some() {
            return self.leave_open(kind, Fault::Paging, "a search repeats its query");
        }
        if list.paging.is_some() {
            let value = Some(&other.2).filter(|_| !matches!(filter.fill, Fill::Text(_)));
            let (_, made_at, _) = self.record_with(kind, view, &filter.name, value).await?;
            self.count_matches(&plain, &matching, made_at).await?;
        }
        // A choice may mean "at least", and a flag "these too" or "no matter".
        let reverse = self.ask(other.0, view, &[(pointer, own.2.clone())]).await?;
        let parameter = self.tracker.walk.operation(list.title()).parameter(pointer);
        let widens = parameter
            .is_some_and(|it| text::has_word(&it.description, &["include", "also", "too"]));
        let is_judged = match &other.2 {
            Value::Bool(_) => {
                let is_explained = parameter.is_some_and(|it| says_false_narrows(&it.description));
                filter.default != other.2
                    && !widens
                    && (other.2 == true || reverse.entry.is_none() || is_explained)
            }
            _ => reverse.entry.is_some() || matches!(filter.fill, Fill::Text(_)),
        };
        let against = (pointer, other.2.clone());
        let wrong = self
            .ask(record, view, std::slice::from_ref(&against))
            .await?;
        self.expect_filter_forgotten(&plain, wrong.step).await?;
        if wrong.entry.is_some() && !is_judged {
            let reason = format!("`{}` may be meant to show other values too", filter.name);
            return self.leave_open(kind, Fault::Paging, &reason);
        }
        let ignored = |what, sight: &Sight| {
            violation(what)
                .given(sight.step, [Claim::Accepted])
                .then(sight.step, matching.is_gone())
        };
        let sent = text::clip(&other.2.to_string(), 40);
        self.expect(
            Some(kind),
            ignored(
                format!("asking for {sent} also shows one {name} with another value"),
                &wrong,
            ),
        )
        .await?;
        for second in list
            .fields
            .iter()
            .filter(|it| it.parameter != pointer && wrong.entry.is_none())
        {
            let held = self.tracker.store.records[record]
                .values
                .get(&second.name)
                .map(|it| it.value.clone());
            let cell = self
                .tracker
                .store
                .place(&matching, &second.name)
                .map(|it| Value::from(it.value.clone()));
            let choices = self
                .tracker
                .walk
                .operation(list.title())
                .parameter(&second.parameter)
                .map_or(&[][..], |it| it.choices());
            if let Some(value) = held.or(cell.filter(|it| choices.contains(it))) {
                let both = self
                    .ask(record, view, &[against.clone(), (&second.parameter, value)])
                    .await?;
                self.expect(
                    Some(kind),
                    ignored(
                        format!(
                            "one {name} is shown that meets only the filter `{}` beside it",
                            second.name
                        ),
                        &both,
                    ),
                )
                .await?;
            }
        }
        if let Some(limit) = list.paging.as_ref().and_then(|it| it.limit.as_ref()) {
            let first = self
                .ask(record, view, &[(pointer, own.2.clone()), (limit, 1.into())])
                .await?;
            let is_empty = if first.answer.is_json() {
                first.answer.size() == 0
            } else {
                matching
                    .answer
                    .text
                    .lines()
                    .filter(|it| it.contains(char::is_alphanumeric) && !marker::is_in(it))
                    .count()
                    <= 2
            };
            let cut = violation(
                "a limit of 1 gives nothing, though a larger one gives a match".to_owned(),
            );
            let cut = cut
                .given(other.1, [Claim::Accepted])
                .given(matching.step, matching.is_there())
                .given(first.step, [Claim::Accepted]);
            if is_empty {
                self.expect(
                    Some(kind),
                    cut.then(
                        first.step,
                        [Claim::Shows(pattern::sign(marker::WORD) + "[0-9]")],
                    ),
                )
                .await?;
            }
        }
        Ok(())
    }

    /// A filter holds on the second page too. `record` has the value, and a newer one has not.
    async fn turn_filtered_page(
        &mut self,
        view: usize,
        filter: &Field,
        record: usize,
        value: &Value,
    ) -> Result<(), Stop> {
        let kind = self.tracker.store.records[record].kind;
        let (list, maker) = (self.used(kind, view), self.used(kind, 0));
        let field = maker.fields.iter().find(|it| it.name == filter.name);
        let (
            Some(Paging {
                limit: Some(limit),
                next: Some(next),
            }),
            Some(field),
        ) = (&list.paging, field)
        else {
            return Ok(());
        };
        // Two records then have one marker, or the second takes the place of the first.
        self.tracker.store.retire(record);
        let plan = self
            .plan_new(kind)
            .await?
            .with(&field.parameter, value.clone());
        let second = self.tracker.walk.accepted(&plan).await?;
        let all = self
            .ask(record, view, &[(&filter.parameter, value.clone())])
            .await?;
        let records = self
            .tracker
            .store
            .records
            .iter()
            .filter(|it| it.kind == kind);
        let older = records.filter(|it| it.telling_signs().iter().any(|it| all.answer.shows(it)));
        // The first page ends next to the one that has not, whether the newest stand first or last.
        for size in [1, older.count().max(1)] {
            let small = self.tracker.walk.steps[all.step].plan.with(limit, size);
            let first = self.tracker.walk.look(&small).await?;
            let Some(following) = self.following(&small, next, &[first], size) else {
                continue;
            };
            let page = self.tracker.walk.look(&following).await?;
            let shown = &self.tracker.walk.steps[page].answer.text;
            let Some(stray) = marker::all_in(shown).find(|it| !all.answer.shows(it)) else {
                continue;
            };
            let message = format!(
                "with the filter `{}`, the second page shows one {} that does not meet it",
                filter.name,
                self.kind(kind).name
            );
            let lacks = [Claim::Lacks(pattern::sign(&stray))];
            let violation = Violation::new(Fault::Paging, list.title(), "filter", message)
                .given_accepted([self.tracker.store.records[record].made_at, second, all.step])
                .given(all.step, lacks.clone());
            self.expect(Some(kind), violation.then(page, lacks)).await?;
        }
        Ok(())
    }

    /// The same question as `plain` gets that record again after a `filtered` one.
    pub(super) async fn expect_filter_forgotten(
        &mut self,
        plain: &Sight,
        filtered: usize,
    ) -> Result<(), Stop> {
        let (kind, again) = (
            self.tracker.store.records[plain.record].kind,
            self.ask(plain.record, plain.view, &[]).await?,
        );
        let message = format!(
            "a filter stays in force: after a call with one, a call with none no longer shows the {}",
            self.kind(kind).name
        );
        let violation = Violation::new(
            Fault::Paging,
            self.used(kind, plain.view).title(),
            "filter",
            message,
        )
        .given(plain.step, plain.is_there())
        .given(filtered, [Claim::Accepted])
        .given(again.step, [Claim::Accepted]);
        self.expect(Some(kind), violation.then(again.step, plain.is_there()))
            .await
    }
}
