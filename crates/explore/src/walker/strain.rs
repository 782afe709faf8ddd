//! Writes that a server may well refuse: odd values, keys that are in use, and ids that nothing has.

use mcprove_base::{json, text};
use mcprove_model::trial::{Claim, Fault};
use mcprove_schema::words;
use mcprove_state::{
    answer::timeless,
    habits::Habit,
    map::{Field, Fill, Recipe, Role, Use},
    marker, pattern,
    store::Did,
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
        let recipe = self.fullest(&self.used(kind, by));
        let operation = self.tracker.walk.operation(&recipe.operation).clone();
        let mut all: Vec<(&Parameter, Strain)> = Vec::new();
        let mut has_key = by == 0;
        for parameter in operation.parameters.iter().filter(|it| !it.is_set) {
            if let Some(fill) = recipe.arguments.get(&parameter.pointer) {
                let is_own_key =
                    matches!(fill, Fill::Link { .. }) && !std::mem::replace(&mut has_key, true);
                all.extend(
                    strains(parameter, fill, is_own_key)
                        .into_iter()
                        .map(|it| (parameter, it)),
                );
            }
        }
        // Blank text is the least likely to be refused late.
        all.sort_by_key(|(_, it)| matches!(it, Strain::Value(Value::String(text)) if text == " "));
        for (parameter, strain) in all.into_iter().take(MOST_STRAINS) {
            let (mut plan, target) = self.plan_write(kind, by, &recipe).await?;
            let unknown = values::unknown_like(
                &self.tracker.walk.value_in(&plan, &parameter.pointer),
                parameter,
            );
            let is_link = matches!(recipe.arguments[&parameter.pointer], Fill::Link { .. });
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
                let step = sent.round.steps[0];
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
                    self.collide_again(kind, step, field).await?;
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

    /// An id that was never given out, the start of one that was, and that of a removed record.
    pub(super) async fn send_unknown_ids(&mut self, kind: usize, by: usize) -> Result<(), Stop> {
        let used = self.used(kind, by);
        let owner = if by == 0 {
            self.tracker.map.parent_of(kind)
        } else {
            Some(kind)
        };
        let Some(owner) =
            owner.filter(|_| by == 0 || used.title() != self.kind(kind).maker().title())
        else {
            return Ok(());
        };
        let sources = [
            Some(self.kind(owner).maker().title()),
            self.kind(owner).id_from.as_deref(),
        ];
        // It may also be sent some of the record's text, as an edit is.
        let is_read_by = |take: &str| {
            let mut reads = self.kind(owner).with_role(Role::Read);
            reads.any(|(_, it)| it.call.links().any(|(.., own)| own == take))
        };
        let key = used
            .call
            .links()
            .filter(|(_, from, _)| sources.contains(&Some(from)))
            .min_by_key(|(.., take)| !is_read_by(take))
            .map(|(it, ..)| it.to_owned());
        let operation = self.tracker.walk.operation(used.title()).clone();
        let Some(parameter) = key.and_then(|it| operation.parameter(&it)) else {
            return Ok(());
        };
        let first_text = used
            .fields
            .iter()
            .find(|it| matches!(it.fill, Fill::Text(_)));
        let recipe = first_text.map_or(used.call.clone(), |it| {
            self.tracker.with_field(&used.call, it)
        });

        let record = self.new_target(owner).await?;
        let plan = self.tracker.aim(&recipe, record).await?;
        let id = self.tracker.walk.value_in(&plan, &parameter.pointer);
        let start = json::text(&id)
            .get(..json::text(&id).len().saturating_sub(1))
            .filter(|it| it.len() > 5 && it.ends_with(char::is_alphanumeric));
        let is_counted = json::text(&id)
            .rsplit(|c: char| !c.is_ascii_alphanumeric())
            .next()
            .is_some_and(|it| it.parse::<u64>().is_ok());
        let start = start.filter(|_| {
            !used.has(Habit::MatchesPart) && !is_counted && self.tracker.walk.explorer.is_sandboxed
        });
        let mut missed = Vec::new();
        for unknown in values::unknown_like(&id, parameter)
            .into_iter()
            .chain(start.map(Value::from))
        {
            let plan = self
                .tracker
                .aim(&recipe, record)
                .await?
                .with(&parameter.pointer, unknown.clone());
            missed.extend(
                self.send_to_nobody(kind, by, &plan, record)
                    .await?
                    .map(|step| (step, unknown)),
            );
        }
        missed.truncate(1);
        if used.role == Role::Read {
            return Ok(());
        }
        // The same call with a real id shows what success looks like.
        let real = self.tracker.walk.accepted(&plan).await?;
        let remover = self
            .kind(owner)
            .with_role(Role::Remove)
            .map(|(_, it)| it.call.clone())
            .next();
        let is_renamed = first_text.is_some_and(|it| by != 0 && self.kind(kind).is_key(&it.name));
        if let Some(remover) = remover.filter(|_| used.role != Role::Remove && !is_renamed) {
            let removal = self.tracker.aim(&remover, record).await?;
            if let Some(removed) = attempt(self.tracker.walk.accepted(&removal).await)? {
                let mut plan = self.tracker.aim(&recipe, record).await?;
                plan.needs.push(removed);
                let step = self.tracker.walk.send(&plan).await?;
                // A change of state may be the one that restores it.
                missed.extend((used.role != Role::Move).then_some((step, id.clone())));
            }
        }
        self.tracker.store.retire(record);
        for (step, unknown) in missed {
            self.expect_no_success(
                (kind, owner, by),
                parameter,
                (real, &id),
                (step, &unknown),
                record,
            )
            .await?;
        }
        Ok(())
    }

    /// No record may be shown or touched by it. Gives the step of a write.
    async fn send_to_nobody(
        &mut self,
        kind: usize,
        by: usize,
        plan: &Plan,
        near: usize,
    ) -> Result<Option<usize>, Stop> {
        let used = self.used(kind, by);
        if used.role != Role::Read {
            let Some(sent) = attempt(
                self.send(kind, Some(by), std::slice::from_ref(plan), &[near])
                    .await,
            )?
            else {
                return Ok(None);
            };
            let did = if sent.is_accepted() {
                Did::Missed
            } else {
                Did::Refused
            };
            return Ok(Some(self.settle(sent, did).await?.steps[0]));
        }
        let step = self.tracker.walk.look(plan).await?;
        let (store, answer) = (&self.tracker.store, &self.tracker.walk.steps[step].answer);
        // "Did you mean" names records without giving one.
        let signs = |record: usize| {
            store.records[record]
                .signs
                .iter()
                .filter(|it| marker::is_in(it) && answer.shows(it))
        };
        let control = store.latest(near, by).map_or(1, |it| {
            marker::all_in(&it.answer.text)
                .collect::<std::collections::BTreeSet<_>>()
                .len()
        });
        let shown = store
            .live(kind)
            .find(|&it| answer.is_real && signs(it).count() >= control.clamp(1, 2));
        let Some(sign) = shown.and_then(|it| signs(it).next()) else {
            self.tally.note_held(Some(kind), Fault::Parameter);
            return Ok(None);
        };
        let message = format!(
            "given an id that nothing has, {} answers with another {}",
            used.title(),
            self.kind(kind).name
        );
        let violation = Violation::new(Fault::Parameter, used.title(), "another record", message);
        self.expect(
            Some(kind),
            violation.then(step, [Claim::Lacks(pattern::sign(sign))]),
        )
        .await?;
        Ok(None)
    }

    /// A write for a record that no view knows is not answered just as one for a record that is there.
    async fn expect_no_success(
        &mut self,
        (kind, owner, by): (usize, usize, usize),
        key: &Parameter,
        (real, real_id): (usize, &Value),
        (step, id): (usize, &Value),
        record: usize,
    ) -> Result<(), Stop> {
        let used = self.used(kind, by);
        let shape = |step: usize, id: &Value| {
            let text = marker::replaced(&timeless(&self.tracker.walk.steps[step].answer.text), "");
            let id = marker::replaced(&json::plain(id), "");
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
            // A new record has an id of its own.
            let words = words
                .filter(|it| *it != id && !(by == 0 && it.contains(|c: char| c.is_ascii_digit())));
            words.collect::<Vec<_>>().concat()
        };
        let answer = self.tracker.walk.steps[step].answer.clone();
        let is_like_success = answer.is_real && shape(step, id) == shape(real, real_id);
        let is_idempotent = self
            .tracker
            .walk
            .operation(used.title())
            .hint("idempotentHint")
            == Some(true);
        // To remove what is not there is no fault, but to say by name that it was removed is.
        let is_excused = used.has(Habit::IgnoresUnknown)
            || (used.role == Role::Remove
                && (is_idempotent || !answer.shows(&json::plain(id).to_lowercase())));
        let is_free_text = by == 0 && marker::is_in(json::text(id));
        if !is_like_success || is_excused || is_free_text {
            self.tally.note_held(Some(kind), Fault::Parameter);
            return Ok(());
        }
        let message = format!(
            "{} was given a `{}` that no {} has, and answered {} just as for one that is there",
            used.title(),
            key.label,
            self.kind(owner).name,
            text::quote(&answer.text),
        );
        let mut violation = Violation::new(Fault::Parameter, used.title(), "unknown id", message);
        // The call may have made the record, as an upsert does.
        let read = self
            .kind(owner)
            .with_role(Role::Read)
            .map(|(_, it)| it.call.clone())
            .next();
        if let Some(read) = read.filter(|_| used.role != Role::Remove) {
            let mut plan = self.tracker.aim(&read, record).await?;
            for (pointer, ..) in read.links().filter(|_| id != real_id).take(1) {
                plan = plan.with(pointer, id.clone());
            }
            let look = self.tracker.walk.look(&plan).await?;
            violation = violation.given(look, [Claim::Refused]);
        } else if marker::is_in(json::text(id)) && used.role != Role::Remove {
            return Ok(());
        }
        self.expect(Some(kind), violation.then(step, [Claim::Refused]))
            .await
    }
}
