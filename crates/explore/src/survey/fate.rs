//! What an experiment did to a record as a whole: renamed, removed or copied it.

use mcprove_base::json;
use mcprove_state::{
    habits::Habit,
    map::{Origin, Recipe, Role, Use},
    marker,
    store::Sight,
};

use super::{Survey, experiment::Experiment, field_of};
use crate::{Stop, values};

impl Survey<'_> {
    /// Whether a record that is no longer found by its key is found by one of the new texts.
    pub(super) async fn is_renamed(
        &mut self,
        kind: usize,
        experiment: &mut Experiment,
        change: &mut Use,
    ) -> Result<bool, Stop> {
        let (known, record) = (&self.tracker.map.kinds[kind], experiment.record);
        let keys = known
            .maker()
            .fields
            .iter()
            .filter(|it| known.is_key(&it.name));
        let keys: Vec<String> = keys.map(|it| it.name.clone()).collect();
        if !experiment.is_gone_from_a_read() {
            return Ok(false);
        }
        if known
            .with_role(Role::Read)
            .any(|(_, it)| it.has(Habit::DerivedKey))
            && experiment.sent.iter().any(|(.., it)| it.is_text())
        {
            change.habits.insert(Habit::ChangesKey);
            self.tracker.store.records[record].has_lost_key = true;
        }
        for (at, key) in
            (0..experiment.sent.len()).flat_map(|at| keys.iter().map(move |key| (at, key)))
        {
            let (parameter, fill, new) = experiment.sent[at].clone();
            let sign = new.sign();
            let Some(old) = new
                .is_text()
                .then(|| self.tracker.set(record, key, new))
                .flatten()
            else {
                continue;
            };
            self.tracker.store.records[record].has_lost_key = false;
            let after = self.tracker.look(&[record], &[]).await?;
            let uses = &self.tracker.map.kinds[kind].uses;
            let (derived, keyed): (Vec<&Sight>, Vec<&Sight>) = after
                .iter()
                .filter(|it| it.record == record && it.role == Role::Read)
                .partition(|it| uses[it.view].has(Habit::DerivedKey));
            let is_sent_new_key = |it: &Sight| {
                let sent = self.tracker.walk.steps[it.step].sent.to_string();
                sign.as_ref().is_some_and(|it| sent.contains(it))
            };
            if keyed
                .iter()
                .any(|it| it.entry.is_some() && is_sent_new_key(it))
            {
                if derived.iter().all(|it| it.entry.is_some()) {
                    change.habits.remove(&Habit::ChangesKey);
                }
                self.tracker.store.records[record].has_lost_key = change.has(Habit::ChangesKey);
                change
                    .fields
                    .push(field_of(&parameter, key, fill, Origin::Experiment));
                experiment.sent.remove(at);
                experiment.after = after;
                return Ok(true);
            }
            self.tracker.set(record, key, old);
            self.tracker.store.records[record].has_lost_key = change.has(Habit::ChangesKey);
        }
        Ok(false)
    }

    pub(super) async fn is_removal(
        &mut self,
        kind: usize,
        key: &str,
        recipe: &Recipe,
        experiment: &Experiment,
    ) -> Result<bool, Stop> {
        let operation = self.tracker.walk.operation(&recipe.operation).clone();
        let mut signs = experiment.sent.iter().filter_map(|(.., it)| it.sign());
        let is_gone = experiment.pairs().any(|(_, after)| after.entry.is_none());
        // With a second owner it has moved, so that its old key no longer finds it.
        let owners = self
            .tracker
            .map
            .parent_of(kind)
            .map(|it| self.tracker.map.kinds[it].maker());
        let is_moved = owners.is_some_and(|it| recipe.taken_from(it.title()).count() > 1)
            && !operation.name.sounds_like_removing();
        if !is_gone
            || is_moved
            || signs.any(|it| experiment.shows(&it))
            || operation.name.sounds_like_updating()
        {
            return Ok(false);
        }
        if experiment.is_gone_from_a_read() || operation.name.sounds_like_removing() {
            return Ok(true);
        }
        let has_reads = self.tracker.map.kinds[kind]
            .with_role(Role::Read)
            .next()
            .is_some();
        let is_in_some_view = experiment.pairs().any(|(_, after)| after.entry.is_some());
        let plan = self.tracker.aim(recipe, experiment.record).await?;
        let id = self.tracker.walk.value_in(&plan, key);
        let unknown = operation
            .parameter(key)
            .and_then(|it| values::unknown_like(&id, it));
        if has_reads || is_in_some_view {
            return Ok(false);
        }
        let Some(unknown) = unknown else {
            return Ok(false);
        };
        // A record that is only hidden is still told from one that never was.
        let mut said = Vec::new();
        for (plan, id) in [
            (plan.clone(), &id),
            (plan.with(key, unknown.clone()), &unknown),
        ] {
            let step = self.tracker.walk.send(&plan).await?;
            said.push(
                self.tracker.walk.steps[step]
                    .answer
                    .text
                    .replace(&*json::plain(id), ""),
            );
        }
        Ok(said[0] == said[1])
    }

    /// Two records with one marker could not be told apart.
    pub(super) fn is_copied(&self, experiment: &Experiment) -> bool {
        let values = self.tracker.store.records[experiment.record]
            .values
            .values();
        let signs: Vec<String> = values.filter_map(|it| it.sign()).collect();
        let mut lists = experiment.pairs().filter(|(_, it)| it.role == Role::List);
        lists.any(|(before, after)| {
            let is_doubled = |sign: &&String| {
                before.answer.shows(sign) && after.answer.times(sign) > before.answer.times(sign)
            };
            // A history names the record again, but does not repeat all that it holds.
            let shown = signs.iter().filter(|it| before.answer.shows(it)).count();
            after.answer.size() > before.answer.size()
                && signs.iter().filter(is_doubled).count() * 2 > shown
        })
    }

    /// A list may show little of a copy. A read of the new key shows what it took over.
    pub(super) async fn is_copied_under_new_key(
        &mut self,
        experiment: &Experiment,
    ) -> Result<bool, Stop> {
        const MOST_KEYS: usize = 2;
        let (record, step) = (experiment.record, experiment.step);
        let read = experiment.pairs().find(|(before, after)| {
            after.role == Role::Read && before.answer.is_like(&after.answer)
        });
        let new = experiment.sent.iter().find_map(|(.., it)| it.sign());
        let (Some((_, read)), Some(new)) = (read, new) else {
            return Ok(false);
        };
        let known = self.tracker.kind_of(record);
        let call = known.uses[read.view].call.clone();
        let Some((pointer, take)) = call.taken_from(known.maker().title()).last() else {
            return Ok(false);
        };
        let walk = &self.tracker.walk;
        let sent = walk.steps[step].sent.to_string().to_lowercase();
        let values = self.tracker.store.records[record].values.values();
        let mut kept: Vec<String> = values.filter_map(|it| it.sign()).collect();
        kept.retain(|it| marker::is_in(it) && read.answer.shows(it) && !sent.contains(it));
        if kept.is_empty() {
            return Ok(false);
        }
        let mut keys = walk.steps[step].found().to_vec();
        keys.sort_by_key(|it| (it.key != take, !it.name.is_identifier_or_label()));
        for key in keys.iter().take(MOST_KEYS) {
            let value = self.tracker.walk.refer_to(step, key);
            let plan = self.tracker.aim(&call, record).await?.with(pointer, value);
            let look = self.tracker.walk.look(&plan).await?;
            let answer = &self.tracker.walk.steps[look].answer;
            // A reply or a subtask may name the record too, but does not repeat most of it.
            let repeated = kept.iter().filter(|it| answer.shows(it)).count();
            if answer.is_real && answer.shows(&new) && repeated * 2 > kept.len() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A maker may give the ids of a record and of its parts. A call that takes both, where no
    /// reader needs both, is about the part.
    pub(super) fn names_more_than_the_record(&self, kind: usize, recipe: &Recipe) -> bool {
        let (kind, operation) = (
            &self.tracker.map.kinds[kind],
            self.tracker.walk.operation(&recipe.operation),
        );
        let ids: Vec<&str> = recipe
            .links()
            .filter(|(pointer, from, _)| {
                *from == kind.maker().title()
                    && operation
                        .parameter(pointer)
                        .is_some_and(|it| it.is_identifier())
            })
            .map(|(.., take)| take)
            .collect();
        let takes_all = |read: &Use| {
            ids.iter()
                .all(|id| read.call.links().any(|(.., take)| take == *id))
        };
        ids.len() > 1 && !kind.with_role(Role::Read).any(|(_, it)| takes_all(it))
    }
}
