//! Calls that must change nothing, as seen by every reader, whether the map knows it or not.

use mcprove_model::{
    effect::planted,
    trial::{Claim, Fault},
};
use mcprove_state::{
    habits::{self, Habit},
    map::{Fill, Recipe, Role},
    marker, pattern,
    verdict::Violation,
};

use super::Walker;
use crate::{
    Operation, Standing, Stop,
    server::attempt,
    walk::{Plan, Scope},
};

const MOST_READERS: usize = 12;

/// One reader's steps before and after a call.
struct Witness {
    reader: String,
    before: usize,
    after: usize,
}

/// A sample file is put in place for the call that names it, which the views may well show.
pub fn brings_a_sample(recipe: &Recipe) -> bool {
    let mut fills = recipe.arguments.values();
    fills.any(|it| matches!(it, Fill::Value(value) if value.to_string().contains(planted::SAMPLE)))
}

impl Walker<'_> {
    /// A new record of the kind that a recipe is about, of which the store expects nothing.
    async fn spare_record_for(&mut self, recipe: &Recipe) -> Result<(Option<usize>, Scope), Stop> {
        let kinds = 0..self.tracker.map.kinds.len();
        let named = kinds.clone().rfind(|&it| {
            recipe
                .taken_from(self.kind(it).maker().title())
                .next()
                .is_some()
        });
        let Some(kind) = named.or(kinds.min()) else {
            return Ok((None, Scope::new()));
        };
        self.bystander(kind).await?;
        let record = self.new_target(kind).await?;
        self.give_parts(record).await?;
        self.tracker.store.retire(record);
        Ok((named, self.tracker.scope_of(record)))
    }

    /// Makes a call between two looks by each reader that answers alike twice in a row. Gives its step too.
    async fn witness(&mut self, plan: &Plan, scope: &Scope) -> Result<(usize, Vec<Witness>), Stop> {
        let walk = &mut self.tracker.walk;
        let is_at_hand = |from: &str| {
            scope
                .iter()
                .any(|&it| walk.steps[it].plan.operation == from)
        };
        let tells_of_the_past = |it: &Operation| {
            it.habits().contains(&Habit::KeepsHistory)
                || habits::described(&it.name.words().join(" ")).contains(&Habit::KeepsHistory)
        };
        let readers = walk.explorer.operations.iter();
        let readers = readers.filter(|it| {
            it.only_reads() && !tells_of_the_past(it) && walk.standing(&it.title) == Standing::Free
        });
        let recipes = readers
            .filter_map(|it| it.recipe.clone())
            .filter(|it| it.links().all(|(_, from, _)| is_at_hand(from)));
        let mut steady = Vec::new();
        for recipe in recipes.take(MOST_READERS).collect::<Vec<_>>() {
            let Some(look) = attempt(walk.plan(&recipe, &mut scope.clone()).await)? else {
                continue;
            };
            let (first, before) = (walk.look(&look).await?, walk.look(&look).await?);
            if walk.steps[first].answer.text == walk.steps[before].answer.text {
                steady.push((look, before));
            }
        }
        let (step, mut witnesses) = (walk.accepted(plan).await?, Vec::new());
        for (look, before) in steady {
            let after = walk.look(&look).await?;
            witnesses.push(Witness {
                reader: look.operation,
                before,
                after,
            });
        }
        Ok((step, witnesses))
    }

    pub(super) async fn rehearse(&mut self, recipe: &Recipe) -> Result<(), Stop> {
        let operation = self.tracker.walk.operation(&recipe.operation).clone();
        let flag = operation
            .parameters
            .iter()
            .find(|it| it.sample.is_boolean() && it.name.has(&["dry", "dryrun"]));
        let Some(flag) = flag.filter(|_| {
            operation.has_worked() && !operation.only_reads() && !brings_a_sample(recipe)
        }) else {
            return Ok(());
        };
        let (kind, mut scope) = self.spare_record_for(recipe).await?;
        let explorer = &self.tracker.walk.explorer;
        let mut recipe = explorer.with_part(recipe, flag, Fill::Value(true.into()));
        // A threshold that nothing meets would leave it nothing to do.
        for parameter in operation
            .unsent(&recipe.clone())
            .filter(|it| it.is_open() && it.sample.is_number() && !it.is_identifier())
        {
            recipe = explorer.with_part(&recipe, parameter, Fill::Number);
        }
        let plan = self.tracker.walk.plan(&recipe, &mut scope).await?;
        let (step, witnesses) = self.witness(&plan, &scope).await?;
        for Witness {
            reader,
            before,
            after,
        } in witnesses
        {
            let steps = &self.tracker.walk.steps;
            if !steps[before].answer.is_like(&steps[after].answer) {
                let message = format!(
                    "called with `{}`, it still changes what {reader} shows",
                    flag.label
                );
                let violation =
                    Violation::new(Fault::Parameter, &operation.title, "dry run", message)
                        .given(step, [Claim::Accepted]);
                self.expect(kind, violation.then_repeats(before, after))
                    .await?;
            }
        }
        Ok(())
    }

    /// A tool that is marked idempotent, and whose effect no view of the map shows, such as one that puts a record in a queue.
    pub(super) async fn repeat_unmapped(&mut self, recipe: &Recipe) -> Result<(), Stop> {
        let operation = self.tracker.walk.operation(&recipe.operation);
        let mut uses = self.tracker.map.kinds.iter().flat_map(|it| &it.uses);
        let is_mapped = uses.any(|it| it.title() == operation.title && it.role != Role::Move);
        let is_promised = operation.hint("idempotentHint") == Some(true) && !operation.only_reads();
        if is_mapped
            || !is_promised
            || recipe.links().next().is_none()
            || self.tracker.walk.standing(&recipe.operation) != Standing::Free
        {
            return Ok(());
        }
        let (kind, mut scope) = self.spare_record_for(recipe).await?;
        let plan = self.tracker.walk.plan(recipe, &mut scope).await?;
        let first = self.tracker.walk.accepted(&plan).await?;
        let (second, witnesses) = self.witness(&plan, &scope).await?;
        let steps = &self.tracker.walk.steps;
        let sent: String = scope.iter().map(|&it| steps[it].sent.to_string()).collect();
        for Witness {
            reader,
            before,
            after,
        } in witnesses
        {
            let [old, new] = [before, after].map(|it| self.tracker.walk.steps[it].answer.clone());
            let Some(sign) =
                marker::all_in(&sent).find(|it| old.shows(it) && old.times(it) != new.times(it))
            else {
                continue;
            };
            let count = old.times(&sign);
            let claims = [
                Claim::Shows(pattern::times(&sign, count)),
                Claim::Lacks(pattern::times(&sign, count + 1)),
            ];
            let what = if new.times(&sign) > count {
                "shows its effect twice"
            } else {
                "no longer shows its effect"
            };
            let message = format!(
                "the tool is marked idempotent, but after a second identical call {reader} {what}"
            );
            let violation = Violation::new(
                Fault::Annotation,
                &recipe.operation,
                "idempotentHint",
                message,
            )
            .given(first, [Claim::Accepted])
            .given(before, claims.clone())
            .given(second, [Claim::Accepted]);
            self.expect(kind, violation.then(after, claims)).await?;
        }
        Ok(())
    }
}
