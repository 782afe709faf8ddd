//! Writes that a server may well refuse: odd values, and keys that are in use.

use mcprove_base::json;
use mcprove_model::trial::{Claim, Fault};
use mcprove_schema::words;
use mcprove_state::{
    habits::Habit,
    map::{Field, Fill, Recipe, Role, Use},
    marker, pattern,
    store::{Did, Round, Sight},
    verdict::Violation,
};
use serde_json::Value;

use super::Walker;
use crate::{Stop, operation::Parameter, server::attempt, values, walk::Plan};

const MOST_STRAINS: usize = 7;

/// One way of spoiling a call.
#[derive(Clone)]
enum Strain {
    Value(Value),
    UnknownId,
    /// A list gets a second item, which names nothing.
    SecondItem,
    /// A list holds its item twice.
    SameItem,
}

fn strains(parameter: &Parameter, fill: &Fill, is_own_key: bool) -> Vec<Strain> {
    let (low, high) = parameter.bounds();
    let in_list = parameter
        .pointer
        .contains("/0")
        .then_some(Strain::SecondItem);
    let values: Vec<Value> = match fill {
        Fill::Link { .. } => {
            return in_list
                .into_iter()
                .chain((!is_own_key).then_some(Strain::UnknownId))
                .collect();
        }
        _ if !parameter.is_open() || words::is_duration(&parameter.label) => Vec::new(),
        _ if parameter.sample.is_number() => {
            [high.min(999_999_999.0), low.max(-999_999_999.0).ceil()]
                .map(json::number)
                .into()
        }
        Fill::Date(form) if form.len() >= 10 => ["2041-02-30", "2001-01-01"]
            .map(|it| format!("{it}{}", &form[10..]).into())
            .into(),
        _ => vec![" ".into()],
    };
    values
        .into_iter()
        .map(Strain::Value)
        .chain(in_list)
        .collect()
}

impl Walker<'_> {
    /// A use's recipe with a new value in every field.
    fn fullest(&self, used: &Use) -> Recipe {
        let plain = used
            .fields
            .iter()
            .filter(|it| !matches!(it.fill, Fill::Value(_)));
        plain.fold(used.call.clone(), |recipe, it| {
            self.tracker.with_field(&recipe, it)
        })
    }

    /// A maker has no target.
    async fn plan_write(
        &mut self,
        kind: usize,
        by: usize,
        recipe: &Recipe,
    ) -> Result<(Plan, Option<usize>), Stop> {
        if by == 0 {
            return Ok((
                self.tracker
                    .walk
                    .plan(recipe, &mut self.shared_scope(kind))
                    .await?,
                None,
            ));
        }
        let target = self.target(kind).await?;
        Ok((self.tracker.aim(recipe, target).await?, Some(target)))
    }

    /// Spoils one argument of a call that is otherwise valid. A refusal must change nothing.
    pub(super) async fn strain(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let used = self.used(kind, by);
        let recipe = self.fullest(&used);
        let operation = self.tracker.walk.operation(&recipe.operation).clone();
        let mut all: Vec<(&Parameter, Strain)> = Vec::new();
        let mut has_key = by == 0;
        for parameter in operation.parameters.iter().filter(|it| !it.is_set) {
            // A number that is left out because large ones are refused is the likeliest to be refused late.
            let left_out = used
                .fields
                .iter()
                .find(|it| it.parameter == parameter.pointer);
            let is_amount = parameter.sample.is_number()
                && !parameter.is_identifier()
                && used.role == Role::Move;
            let left_out = left_out
                .map(|it| &it.fill)
                .or(is_amount.then_some(&Fill::Number));
            if let Some(fill) = recipe.arguments.get(&parameter.pointer).or(left_out) {
                let is_own_key =
                    matches!(fill, Fill::Link { .. }) && !std::mem::replace(&mut has_key, true);
                all.extend(
                    strains(parameter, fill, is_own_key)
                        .into_iter()
                        .map(|it| (parameter, it)),
                );
            }
        }
        let in_list = all.iter().find(|(_, it)| matches!(it, Strain::SecondItem));
        if let Some(&(parameter, _)) = in_list {
            all.insert(0, (parameter, Strain::SameItem));
        }
        // Blank text is the least likely to be refused late.
        all.sort_by_key(|(_, it)| matches!(it, Strain::Value(Value::String(text)) if text == " "));
        for (parameter, strain) in all.into_iter().take(MOST_STRAINS) {
            let (mut plan, target) = self.plan_write(kind, by, &recipe).await?;
            let unknown = values::unknown_like(
                &self.tracker.walk.value_in(&plan, &parameter.pointer),
                parameter,
            );
            let is_link = matches!(
                recipe.arguments.get(&parameter.pointer),
                Some(Fill::Link { .. })
            );
            match (strain, unknown) {
                (Strain::Value(value), _) => plan = plan.with(&parameter.pointer, value),
                (Strain::UnknownId, Some(id)) => plan = plan.with(&parameter.pointer, id),
                (Strain::SecondItem, id) => {
                    let spoiled = plan.with(
                        &parameter.pointer,
                        id.filter(|_| is_link).unwrap_or(" ".into()),
                    );
                    let list = parameter.pointer.split("/0").next().unwrap_or_default();
                    plan.second_item = Some((
                        list.to_owned(),
                        self.tracker.walk.value_in(&spoiled, &format!("{list}/0")),
                    ));
                }
                (Strain::SameItem, _) => {
                    let list = parameter.pointer.split("/0").next().unwrap_or_default();
                    let item = self
                        .tracker
                        .walk
                        .written(&plan)
                        .arguments
                        .pointer(&format!("{list}/0"))
                        .cloned();
                    plan.second_item = item.map(|it| (list.to_owned(), it));
                }
                (Strain::UnknownId, None) => continue,
            }
            let Some(sent) = attempt(self.send(kind, Some(by), &[plan], target.as_slice()).await)?
            else {
                continue;
            };
            let did = if sent.is_accepted() {
                Did::Strained(target)
            } else {
                Did::Refused
            };
            if self.settle(sent, did).await?.answer.is_real {
                target
                    .into_iter()
                    .for_each(|it| self.tracker.store.retire(it));
            }
        }
        Ok(())
    }

    /// Sends another record's text as a new one's, exactly and nearly. That record must stay whole.
    pub(super) async fn collide(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let (used, maker) = (self.used(kind, by), self.used(kind, 0));
        let recipe = self.fullest(&used);
        let is_promised = self
            .tracker
            .walk
            .operation(used.title())
            .hint("destructiveHint")
            == Some(false);
        let may_be_unique = |it: &&Field| {
            let is_needed = maker.fields.iter().any(|own| {
                own.name == it.name && maker.call.arguments.contains_key(&own.parameter)
            });
            matches!(it.fill, Fill::Text(_) | Fill::Date(_))
                && (is_needed || it.fill != Fill::Text(marker::PLACE.into()))
        };
        for field in used.fields.iter().filter(may_be_unique).take(2) {
            let mut is_protected = is_promised;
            for spelling in [str::to_owned, str::to_uppercase, |it: &str| {
                format!("{it}!")
            }] {
                let other = self.bystander(kind).await?;
                let Some(taken) = self.tracker.store.records[other].values.get(&field.name) else {
                    continue;
                };
                let taken = spelling(json::text(&taken.value));
                let (plan, target) = self.plan_write(kind, by, &recipe).await?;
                let Some(sent) = attempt(
                    self.send(
                        kind,
                        Some(by),
                        &[plan.with(&field.parameter, taken)],
                        target.as_slice(),
                    )
                    .await,
                )?
                else {
                    break;
                };
                if !sent.is_accepted() {
                    is_protected = true;
                    self.settle(sent, Did::Refused).await?;
                    continue;
                }
                // An update's description says "update" of its own record, which excuses nothing here.
                let may_replace =
                    used.has(Habit::Overwrites) && (by == 0 || used.has(Habit::ReplacesOthers));
                let round = sent.round.clone();
                if is_protected || !may_replace {
                    self.settle(
                        sent,
                        Did::Collided(
                            target,
                            if is_promised {
                                Fault::Annotation
                            } else {
                                Fault::Lost
                            },
                        ),
                    )
                    .await?;
                }
                if by == 0 && !is_protected && !may_replace {
                    self.collide_again(kind, round.steps[0], field).await?;
                } else if by != 0 && !is_protected {
                    attempt(self.expect_still_unique(&round, field, other).await)?;
                }
                // Two records now have one marker.
                target
                    .into_iter()
                    .chain([other])
                    .for_each(|it| self.tracker.store.retire(it));
                if !is_protected {
                    break;
                }
            }
        }
        Ok(())
    }

    /// A change has given a record the text of `other`. If the maker refuses that text, two records must not show it.
    async fn expect_still_unique(
        &mut self,
        round: &Round,
        field: &Field,
        other: usize,
    ) -> Result<(), Stop> {
        let (kind, change) = (round.kind, round.steps[0]);
        let maker = self.used(kind, 0);
        let taken = self.tracker.store.records[other].values[&field.name].clone();
        let own = maker.fields.iter().find(|it| it.name == field.name);
        let is_listing = |it: &&Sight| it.record == other && it.role == Role::List;
        let listing = round.before.iter().find(is_listing);
        let (Some(own), Some(before), Some(sign)) = (own, listing, taken.sign()) else {
            return Ok(());
        };
        let after = self.ask(other, before.view, &[]).await?;
        let times = before.answer.times(&sign);
        if !taken.is_text() || times == 0 || after.answer.times(&sign) != 2 * times {
            return Ok(());
        }
        let (plan, _) = self.plan_write(kind, 0, &self.fullest(&maker)).await?;
        let walk = &mut self.tracker.walk;
        let refused = walk.send(&plan.with(&own.parameter, taken.value)).await?;
        let control = walk.send(&plan).await?;
        let message = format!(
            "it gives one {} the `{}` of another, which {} refuses to do",
            self.kind(kind).name,
            field.name,
            maker.title(),
        );
        let mut violation = Violation::new(Fault::Update, &round.operation, "unique", message)
            .given(before.step, before.is_there())
            .given(refused, [Claim::Refused])
            .given(control, [Claim::Accepted])
            .then(after.step, [Claim::Lacks(pattern::times(&sign, times + 1))]);
        violation.attempts.push(change);
        self.expect(Some(kind), violation).await
    }

    /// The record that a step has made with another's text stays too, when a third gets that text.
    async fn collide_again(&mut self, kind: usize, step: usize, field: &Field) -> Result<(), Stop> {
        let second = self.tracker.note_made(kind, step, &[]).await?;
        let record = &mut self.tracker.store.records[second];
        let Some(shared) = record.values.remove(&field.name) else {
            return Ok(());
        };
        record.signs.retain(|it| Some(it) != shared.sign().as_ref());
        let (plan, _) = self
            .plan_write(kind, 0, &self.fullest(&self.used(kind, 0)))
            .await?;
        let sent = self
            .send(
                kind,
                Some(0),
                &[plan.with(&field.parameter, shared.value)],
                &[second],
            )
            .await?;
        if sent.is_accepted() {
            self.settle(sent, Did::Collided(None, Fault::Lost)).await?;
        }
        self.tracker.store.retire(second);
        Ok(())
    }
}
