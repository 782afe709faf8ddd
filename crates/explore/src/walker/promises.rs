//! Holds a tool to its annotations, both in its effects and in what the views show.

use std::time::Duration;

use mcprove_model::{
    Probe,
    effect::planted,
    trial::{Claim, Fault},
};
use mcprove_rules::promises;
use mcprove_state::{
    habits::Habit,
    map::{Fill, Recipe},
    marker,
    store::Did,
    verdict::Violation,
};

use super::Walker;
use crate::{Standing, Stop, server::attempt, walk::Scope};

/// For whatever a server does on its own account after it has started.
const SETTLING: Duration = Duration::from_millis(300);
const MOST_READ_ONLY: usize = 12;

/// A sample file is put in place for the call that names it, which the views may well show.
pub fn brings_a_sample(recipe: &Recipe) -> bool {
    let mut fills = recipe.arguments.values();
    fills.any(|it| matches!(it, Fill::Value(value) if value.to_string().contains(planted::SAMPLE)))
}

impl Walker<'_> {
    /// Each on a record that it has never been called for, since the first call may be the one that changes it.
    pub(super) async fn call_read_only_tools(&mut self, kind: usize) -> Result<(), Stop> {
        let (walk, known) = (&self.tracker.walk, self.kind(kind));
        let marked = walk.explorer.operations.iter().filter(|it| {
            it.hint("readOnlyHint") == Some(true) && walk.standing(&it.title) == Standing::Free
        });
        let recipes = marked.filter_map(|operation| {
            let own = known
                .uses
                .iter()
                .find(|it| it.title() == operation.title)
                .map(|it| &it.call);
            let is_near = |it: &&Recipe| {
                it.links()
                    .all(|(_, from, _)| walk.explorer.needs(known.maker().title(), from))
            };
            let recipe = own.or(operation.recipe.as_ref().filter(is_near));
            recipe.filter(|it| !brings_a_sample(it)).cloned()
        });
        for recipe in recipes.take(MOST_READ_ONLY).collect::<Vec<_>>() {
            self.tracker.unused_view = Some(recipe.operation.clone());
            let outcome = self.call_read_only(kind, &recipe).await;
            self.tracker.unused_view = None;
            attempt(outcome)?;
            // Its plain call has changed nothing, so that may be a witness now.
            if let Some(fuller) = self.with_options(&recipe) {
                attempt(self.call_read_only(kind, &fuller).await)?;
            }
        }
        Ok(())
    }

    /// An option may have a reader convert or sort what it shows, and it may do that to the store itself.
    fn with_options(&self, recipe: &Recipe) -> Option<Recipe> {
        let walk = &self.tracker.walk;
        let options = walk.operation(&recipe.operation).unsent(recipe);
        let fuller = options.fold(recipe.clone(), |fuller, option| {
            let fill = match option.choices().last() {
                Some(choice) => Fill::Value(choice.clone()),
                None if option.sample.is_number() && !option.is_identifier() => Fill::Number,
                None => return fuller,
            };
            walk.explorer.with_part(&fuller, option, fill)
        });
        (fuller != *recipe).then_some(fuller)
    }

    async fn call_read_only(&mut self, kind: usize, recipe: &Recipe) -> Result<(), Stop> {
        // Two that are made out of order show a reader that sorts the store itself.
        let (rich, mut scope) = (self.tracker.rich_recipe(kind), self.shared_scope(kind));
        let earlier = self.tracker.walk.plan(&rich, &mut scope).await?;
        let other = self.tracker.make(kind, &rich, scope).await?;
        // Around a call of any other, the view that sorts them would be taken for a witness.
        let is_view = self
            .kind(kind)
            .views()
            .any(|(_, it)| it.title() == recipe.operation);
        let second = match is_view {
            true => attempt(self.tracker.walk.accepted(&earlier).await)?,
            false => None,
        };
        let record = match second {
            Some(step) => self.tracker.note_made(kind, step, &[]).await?,
            None => other,
        };
        let mut plan = self.tracker.aim(recipe, record).await?;
        plan.needs
            .extend([other, record].map(|it| self.tracker.store.records[it].made_at));
        let sent = self.send(kind, None, &[plan], &[record]).await?;
        if sent.is_accepted() {
            self.settle(sent, Did::Read).await?;
        }
        Ok(())
    }

    /// What needs no record: its effects, and a count in its own answer.
    pub(super) async fn check_promises(&mut self, title: &str) -> Result<(), Stop> {
        let walk = &mut self.tracker.walk;
        let recipe = walk.explorer.best_recipe(title);
        if walk.explorer.is_sandboxed && walk.standing(title) != Standing::Broken {
            let suspect = match walk.operation(title).seems_to_break_promise {
                true => Some(recipe.clone()),
                false => self.overwrites_planted_file(&recipe).await?,
            };
            if let Some(suspect) = suspect
                && self.fresh_starts < 2 * super::MOST_FRESH_STARTS
            {
                self.call_alone(&suspect).await?;
            }
        }
        self.expect_no_counting(&recipe).await
    }

    /// For a tool that is marked not destructive, the recipe by which it overwrites a file, if there is one.
    async fn overwrites_planted_file(&mut self, recipe: &Recipe) -> Result<Option<Recipe>, Stop> {
        let walk = &mut self.tracker.walk;
        let operation = walk.operation(&recipe.operation).clone();
        let new_file = recipe
            .arguments
            .iter()
            .find_map(|(pointer, fill)| match fill {
                Fill::Text(path) if path.contains(&format!("{}.", marker::PLACE)) => {
                    Some((pointer, path))
                }
                _ => None,
            });
        let is_promised =
            operation.hint("destructiveHint") == Some(false) && !operation.is_read_only;
        if !is_promised {
            return Ok(None);
        }
        let Some((pointer, path)) = new_file else {
            return Ok(None);
        };
        let recipe = recipe.with(
            pointer,
            Fill::Value(path.replace(marker::PLACE, planted::FILE).into()),
        );
        let plan = walk.plan(&recipe, &mut Scope::new()).await?;
        let step = walk.send(&plan).await?;
        let broken = promises::broken_by(
            &operation.definition,
            &walk.steps[step].sent,
            &walk.steps[step].effects,
        );
        Ok((!broken.is_empty()).then_some(recipe))
    }

    /// Twice, on a fresh server that has come to rest. The rule judges the effects.
    async fn call_alone(&mut self, recipe: &Recipe) -> Result<(), Stop> {
        self.forget();
        self.fresh_starts += 1;
        let walk = &mut self.tracker.walk;
        walk.server.start_afresh().await?;
        let plan = walk.plan(recipe, &mut Scope::new()).await?;
        walk.server.pause(SETTLING).await;
        walk.probe = Probe::Alone;
        let outcome = async { walk.send(&plan).await.and(walk.send(&plan).await) }.await;
        walk.probe = Probe::Story;
        outcome.map(drop)
    }

    /// A tool that is marked as having no effect does not say each time that it holds one more.
    async fn expect_no_counting(&mut self, recipe: &Recipe) -> Result<(), Stop> {
        let walk = &mut self.tracker.walk;
        let operation = walk.operation(&recipe.operation);
        let promises = [
            ("readOnlyHint", "read-only"),
            ("idempotentHint", "idempotent"),
        ];
        let promise = promises
            .into_iter()
            .find(|(hint, _)| operation.hint(hint) == Some(true));
        let tells_of_calls = operation
            .name
            .has(&["log", "history", "audit", "usage", "stat", "metric"]);
        let is_tried = operation.has_worked()
            && !tells_of_calls
            && walk.standing(&recipe.operation) == Standing::Free;
        if !is_tried {
            return Ok(());
        }
        let Some((hint, said)) = promise else {
            return Ok(());
        };
        let plan = walk.plan(recipe, &mut Scope::new()).await?;
        let steps = [walk.accepted(&plan).await?, walk.accepted(&plan).await?];
        let [first, second] = steps.map(|it| walk.steps[it].answer.whole());
        let mut changes = first.changes(&second);
        let counted = changes.find(|(old, new)| {
            old.name().has(&["length", "count", "size", "total"])
                && old.number().map(|it| it + 1.0) == new.number()
                && new.number().is_some()
        });
        let mut uses = self.tracker.map.kinds.iter().flat_map(|it| &it.uses);
        let is_history =
            uses.any(|it| it.title() == recipe.operation && it.has(Habit::KeepsHistory));
        if is_history {
            return Ok(());
        }
        let Some((cell, _)) = counted else {
            return Ok(());
        };
        let label = cell.lead.as_deref().unwrap_or(&cell.label);
        let message = format!(
            "the tool is marked {said}, but `{label}` in its answer goes up by one with each identical call"
        );
        let violation = Violation::new(Fault::Annotation, &recipe.operation, hint, message)
            .given(steps[0], [Claim::Accepted]);
        self.expect(None, violation.then_repeats(steps[0], steps[1]))
            .await
    }
}
