//! Calls that name a record which is not there.

use mcprove_base::{json, text};
use mcprove_model::trial::{Claim, Fault};
use mcprove_state::{
    answer::timeless,
    habits::Habit,
    map::{Fill, Recipe, Role},
    marker,
    name::Name,
    pattern,
    store::Did,
    verdict::Violation,
};
use serde_json::Value;

use super::Walker;
use crate::{Stop, operation::Parameter, server::attempt, values, walk::Plan};

impl Walker<'_> {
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
            .min_by_key(|(.., take)| !is_read_by(take));
        let operation = self.tracker.walk.operation(used.title()).clone();
        let Some((parameter, take)) =
            key.and_then(|(pointer, _, take)| Some((operation.parameter(pointer)?, take)))
        else {
            return Ok(());
        };
        let mut writers = self
            .kind(owner)
            .uses
            .iter()
            .filter(|it| it.role.is_writer());
        let is_written_by = writers.any(|it| it.call.links().any(|(.., own)| own == take));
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
        // A text of ours by which no write names a record is no key, but something to search for.
        let is_key = is_written_by || !marker::is_in(json::text(&id));
        let start = start.filter(|_| {
            is_key
                && !used.has(Habit::MatchesPart)
                && !is_counted
                && self.tracker.walk.explorer.may_touch_any_record()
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
        if let Some(remover) = remover
            && used.role != Role::Remove
            && !is_renamed
        {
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

    /// The step in which the maker of another kind of part refuses this as the key of its owner.
    async fn refusal_by_another_maker(
        &mut self,
        kind: usize,
        owner: usize,
        key: &Value,
    ) -> Result<Option<usize>, Stop> {
        let owners = self.tracker.store.records[owner].kind;
        let Some(other) = self.tracker.map.children_of(owners).find(|&it| it != kind) else {
            return Ok(None);
        };
        let recipe = self.used(other, 0).call;
        let Some((pointer, _)) = recipe.taken_from(self.kind(owners).maker().title()).next() else {
            return Ok(None);
        };
        let Some(plan) = attempt(self.tracker.aim(&recipe, owner).await)? else {
            return Ok(None);
        };
        let step = self
            .tracker
            .walk
            .send(&plan.with(pointer, key.clone()))
            .await?;
        Ok(Some(step).filter(|&it| !self.tracker.walk.steps[it].answer.is_real))
    }

    /// No experiment tells a key that is not checked from a text that is no key, so its name must say so.
    fn is_named_as_key(&self, kind: usize, call: &Recipe, key: &Parameter) -> bool {
        let (walk, kind) = (&self.tracker.walk, self.kind(kind));
        let link = call.arguments.get(&key.pointer);
        let others = kind.uses.iter().filter(|it| it.title() != call.operation);
        let mut keys = others.flat_map(|used| {
            let parameters = walk.operation(used.title()).parameters.iter();
            parameters.filter(|it| {
                used.role == Role::Make || used.call.arguments.get(&it.pointer) == link
            })
        });
        key.is_identifier()
            || key.name.shares_a_noun_with(&Name::of(&kind.name))
            || keys.any(|it| it.name.last() == key.name.last())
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
        // A write to a path that is not there may make it, and to remove one is common.
        let is_excused = used.has(Habit::IgnoresUnknown)
            || key.name.is_path()
            || !self.is_named_as_key(owner, &used.call, key)
            || (used.role == Role::Remove
                && (is_idempotent || !answer.shows(&json::plain(id).to_lowercase())));
        // A text may be only a label, unless another operation insists that it name a record.
        let is_free_text = by == 0 && marker::is_in(json::text(id));
        let mut denial = None;
        if is_like_success && !is_excused && is_free_text {
            denial = self.refusal_by_another_maker(kind, record, id).await?;
        }
        if !is_like_success {
            self.tally.note_held(Some(kind), Fault::Parameter);
            return Ok(());
        }
        let may_be_meant = format!("{} may be meant to take any `{}`", used.title(), key.label);
        if is_excused || (is_free_text && denial.is_none()) {
            return self.leave_open(kind, Fault::Parameter, &may_be_meant);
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
        if let Some(denial) = denial {
            violation = violation.given(denial, [Claim::Refused]);
        } else if let Some(read) = read
            && used.role != Role::Remove
        {
            let mut plan = self.tracker.aim(&read, record).await?;
            for (pointer, ..) in read.links().filter(|_| id != real_id).take(1) {
                plan = plan.with(pointer, id.clone());
            }
            let look = self.tracker.walk.look(&plan).await?;
            violation = violation.given(look, [Claim::Refused]);
        } else if marker::is_in(json::text(id)) && used.role != Role::Remove {
            return self.leave_open(kind, Fault::Parameter, &may_be_meant);
        }
        self.expect(Some(kind), violation.then(step, [Claim::Refused]))
            .await
    }
}
