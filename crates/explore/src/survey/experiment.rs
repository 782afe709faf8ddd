//! One call of an operation with new values, and what the views say became of each.

use mcprove_base::json;
use mcprove_state::{
    habits::Habit,
    map::{Field, Fill, Origin, Recipe, Role, Use},
    name::Name,
    store::{Sight, Written},
};

use super::{Survey, field_of};
use crate::{Stop, operation::Parameter, server::attempt, tracker::written};

/// One accepted call, with what the views showed around it.
pub struct Experiment {
    pub record: usize,
    pub step: usize,
    before: Vec<Sight>,
    pub after: Vec<Sight>,
    /// The new values that it was sent.
    pub sent: Vec<(Parameter, Fill, Written)>,
}

/// What became of one new value.
enum Outcome {
    Sets(String, Origin),
    /// It stands beside those of earlier calls, so each is a record of its own.
    Adds,
    Unseen,
}

impl Experiment {
    /// A search goes by text that may just have changed, so it counts only if there is no other view.
    pub fn pairs(&self) -> impl Iterator<Item = (&Sight, &Sight)> {
        let has_other = self.before.iter().any(|it| it.role != Role::Search);
        let own =
            move |it: &&Sight| it.record == self.record && (it.role != Role::Search || !has_other);
        let before = self
            .before
            .iter()
            .filter(own)
            .filter(|it| it.entry.is_some());
        before.filter_map(|it| {
            Some((
                it,
                self.after
                    .iter()
                    .find(|other| other.record == it.record && other.view == it.view)?,
            ))
        })
    }

    /// A read that still gives the record's form, with none of our text in it, has not lost the record.
    pub fn is_gone_from_a_read(&self) -> bool {
        self.pairs().any(|(before, after)| {
            after.role == Role::Read
                && after.entry.is_none()
                && !after.answer.has_form_of(&before.answer)
        })
    }

    pub fn has_changed(&self) -> bool {
        self.pairs()
            .any(|(before, after)| match (&before.entry, &after.entry) {
                (Some(old), Some(new)) => !old.is_like(new),
                _ => true,
            })
    }

    pub fn shows(&self, sign: &str) -> bool {
        self.pairs()
            .any(|(_, after)| after.answer.is_real && after.answer.shows(sign))
    }

    fn has_dropped(&self, sign: &str) -> bool {
        self.pairs().any(|(before, after)| {
            before.answer.shows(sign) && after.answer.is_real && !after.answer.shows(sign)
        })
    }
}

impl Survey<'_> {
    /// `new` are the parameters whose effect is to be seen, and `known` the fields that it is known to set.
    pub(super) async fn experiment(
        &mut self,
        record: usize,
        recipe: &Recipe,
        new: &[&Parameter],
        known: &[Field],
    ) -> Result<Experiment, Stop> {
        let plan = self.tracker.aim(recipe, record).await?;
        let before = self.tracker.look(&[record], &[]).await?;
        let step = self.tracker.walk.accepted(&plan).await?;
        let sent = new.iter().filter_map(|it| {
            let fill = recipe.arguments.get(&it.pointer)?;
            Some((
                (*it).clone(),
                fill.clone(),
                written(fill, plan.values.get(&it.pointer)?),
            ))
        });
        let sent: Vec<_> = sent.collect();
        for (pointer, value) in &plan.values {
            let fill = &recipe.arguments[pointer];
            match known.iter().find(|it| it.parameter == *pointer) {
                Some(field) => drop(self.tracker.set(record, &field.name, written(fill, value))),
                None if matches!(fill, Fill::Text(_) | Fill::Date(_)) => self.tracker.store.records
                    [record]
                    .signs
                    .extend(written(fill, value).sign()),
                None => {}
            }
        }
        let after = self.tracker.look(&[record], &[]).await?;
        Ok(Experiment {
            record,
            step,
            before,
            after,
            sent,
        })
    }

    /// Notes what became of each new value. Says whether any was seen.
    pub(super) async fn sort_out(
        &mut self,
        kind: usize,
        experiment: &Experiment,
        recipe: &Recipe,
        change: &mut Use,
    ) -> Result<bool, Stop> {
        let (mut is_any_seen, mut outcomes) = (false, Vec::new());
        for (parameter, _, new) in &experiment.sent {
            outcomes.push(self.outcome(kind, experiment, parameter, new));
        }
        // A second call tells a field that had no value from a list that grows.
        let mut again = None;
        if outcomes.iter().any(|it| matches!(it, Outcome::Adds)) {
            again = attempt(
                self.experiment(experiment.record, recipe, &[], &change.fields)
                    .await,
            )?;
        }
        let mut added = None;
        for ((parameter, fill, new), outcome) in experiment.sent.iter().zip(outcomes) {
            let is_replaced = again
                .as_ref()
                .zip(new.sign())
                .is_some_and(|(it, sign)| it.has_dropped(&sign));
            let (name, origin) = match outcome {
                Outcome::Sets(name, origin) => (name, origin),
                Outcome::Adds if is_replaced => {
                    let mut fields = self.tracker.map.kinds[kind].maker().fields.iter();
                    let namesake = fields.find(|it| Name::of(&it.name).is_like(&parameter.name));
                    (
                        namesake.map_or(&parameter.label, |it| &it.name).clone(),
                        Origin::Experiment,
                    )
                }
                Outcome::Adds => {
                    is_any_seen = true;
                    added.get_or_insert(parameter.name.words().join(" "));
                    continue;
                }
                Outcome::Unseen => continue,
            };
            is_any_seen |= origin == Origin::Experiment;
            if origin == Origin::Experiment {
                let old = self.tracker.set(experiment.record, &name, new.clone());
                self.note_histories(
                    kind,
                    experiment,
                    old.and_then(|it| it.sign()).zip(new.sign()),
                );
            }
            change
                .fields
                .push(field_of(parameter, &name, fill.clone(), origin));
        }
        let operation = self.tracker.walk.operation(&recipe.operation);
        if let Some(label) = added
            && again.is_some()
            && operation.title != self.tracker.map.kinds[kind].maker().title()
        {
            let owner = Name::of(&self.tracker.map.kinds[kind].name);
            let own = operation
                .name
                .nouns()
                .find(|it| !owner.holds(it) && !operation.name.sounds_like_updating());
            let is_whole_call = *recipe == change.call;
            // A name of one word is a verb.
            let has_noun = operation.name.words().len() > 1;
            let name = own
                .filter(|_| is_whole_call && has_noun)
                .cloned()
                .unwrap_or(label);
            if is_whole_call
                || !self
                    .makers
                    .iter()
                    .any(|(it, name)| name.is_some() && *it == change.call)
            {
                self.makers.push_front((recipe.clone(), Some(name)));
            }
        }
        Ok(is_any_seen)
    }

    fn outcome(
        &self,
        kind: usize,
        experiment: &Experiment,
        parameter: &Parameter,
        new: &Written,
    ) -> Outcome {
        let (store, maker) = (&self.tracker.store, self.tracker.map.kinds[kind].maker());
        let values = &store.records[experiment.record].values;
        let is_namesake = |it: &&Field| Name::of(&it.name).is_like(&parameter.name);
        let namesake = maker
            .fields
            .iter()
            .find(is_namesake)
            .map(|it| it.name.clone());
        let own_name = namesake.clone().unwrap_or(parameter.label.clone());
        let shown = experiment.pairs().find_map(|(before, after)| {
            let cell = store.showing(after, &own_name, new).or_else(|| {
                let cells = &after.entry.as_ref()?.cells;
                cells
                    .iter()
                    .find(|it| new.value.as_f64() > Some(100.0) && it.holds(&new.value))
            })?;
            store
                .showing(before, &own_name, new)
                .is_none()
                .then_some((before, cell))
        });
        let Some((before, cell)) = shown else {
            let mut places = experiment.pairs().filter_map(|(before, after)| {
                store
                    .place(before, &own_name)
                    .zip(store.place(after, &own_name))
            });
            let is_text_shown = new.sign().is_some_and(|it| experiment.shows(&it));
            return match places.next() {
                _ if is_text_shown && new.is_text() => Outcome::Adds,
                // A text that no record is made with may be a remark on the call, and no field.
                _ if new.is_text() && namesake.is_none() => Outcome::Unseen,
                // A number that was added to the old one is no new value for it.
                Some((old, now)) if old.value == now.value => {
                    Outcome::Sets(own_name, Origin::Wording)
                }
                _ => Outcome::Unseen,
            };
        };
        let is_dropped = |name: &&String| match values[*name].sign() {
            Some(sign) => experiment.has_dropped(&sign),
            None => store
                .showing(before, name, &values[*name])
                .is_some_and(|it| it.label == cell.label),
        };
        let dropped: Vec<&String> = values.keys().filter(is_dropped).collect();
        let in_its_place = dropped.iter().find(|it| {
            store
                .place(before, it)
                .is_some_and(|it| it.label == cell.label)
        });
        let is_unclaimed = |name: &&&String| {
            !experiment
                .sent
                .iter()
                .any(|(other, ..)| Name::of(name).is_like(&other.name))
        };
        let replaced = dropped
            .iter()
            .find(|it| Some(**it) == namesake.as_ref())
            .or(in_its_place);
        let replaced = replaced.or(dropped.iter().find(is_unclaimed).filter(|_| {
            namesake.is_none() && dropped.len() == 1 && new.is_text() && cell.lead.is_none()
        }));
        let was_zero = before
            .entry
            .as_ref()
            .and_then(|it| it.cell(&cell.label))
            .is_some_and(|it| it.number() == Some(0.0));
        match replaced {
            Some(name) => Outcome::Sets((*name).clone(), Origin::Experiment),
            None if new.is_text() => Outcome::Adds,
            None if namesake.is_some() && new.sign().is_some() => {
                Outcome::Sets(own_name, Origin::Experiment)
            }
            // It may have been added to nothing, or be shown as one of the record's events.
            None if new.value.is_number()
                && (was_zero
                    || !cell.name().is_like(&parameter.name)
                    || before
                        .entry
                        .as_ref()
                        .is_some_and(|it| it.cell(&cell.label).is_none())) =>
            {
                Outcome::Unseen
            }
            None if json::text(&new.value).len() > 2
                && !cell.name().is_like(&parameter.name)
                && before.answer.is_json() =>
            {
                Outcome::Unseen
            }
            None => Outcome::Sets(own_name, Origin::Experiment),
        }
    }

    /// A view that shows a field's old text beside its new one tells of the past.
    fn note_histories(
        &mut self,
        kind: usize,
        experiment: &Experiment,
        signs: Option<(String, String)>,
    ) {
        let Some((old, new)) = signs else { return };
        // A key that was made from the old text still holds it.
        if self.tracker.walk.steps[experiment.step]
            .sent
            .to_string()
            .contains(&old)
        {
            return;
        }
        for (_, after) in experiment
            .pairs()
            .filter(|(_, it)| it.answer.shows(&old) && it.answer.shows(&new))
        {
            self.tracker.map.kinds[kind].uses[after.view]
                .habits
                .insert(Habit::KeepsHistory);
        }
    }
}
