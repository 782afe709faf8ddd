//! What a call that has worked shows of its operation, and what it yields for others.

use mcprove_base::json;
use mcprove_model::Effect;
use mcprove_state::{
    map::{Fill, Recipe},
    marker,
};

use super::Reach;
use crate::{
    Standing, Stop,
    found::{Found, Source},
    server::attempt,
    walk::Plan,
};

impl Reach<'_> {
    /// Keeps a recipe that has worked, and learns what its call yields.
    pub(super) fn adopt(&mut self, recipe: Recipe, step: usize) {
        let writes = self.walk.steps[step]
            .effects
            .iter()
            .any(Effect::is_on_users_data);
        let operation = self.walk.explorer.operation_mut(&recipe.operation);
        let sends_new_text = recipe.arguments.iter().any(|(pointer, fill)| {
            matches!(fill, Fill::Text(_) | Fill::Drawn | Fill::Date(_))
                && operation
                    .parameter(pointer)
                    .is_some_and(|it| !it.name.is_search())
        });
        let is_said_to_write = operation.hint("readOnlyHint") == Some(false)
            || operation.hint("destructiveHint") == Some(true)
            || operation.name.sounds_like_writing()
            || mcprove_rules::sounds_like_writing(
                operation.action.as_deref().unwrap_or(&operation.id),
            );
        operation.is_quiet = operation.is_read_only
            || (!writes && (operation.seems_to_read() || !(is_said_to_write || sends_new_text)));
        let stands_alone =
            recipe.links().next().is_none() && !operation.name.sounds_like_removing();
        let is_kept = operation.only_reads() || operation.name.sounds_like_making() || stands_alone;
        operation.recipe = Some(recipe);
        self.learn_from(step);
        if is_kept || (self.is_first_round && sends_new_text) {
            self.scope.push(step);
        } else if !self.is_first_round {
            // It may have used up or removed what it was given.
            self.scope.clear();
        }
    }

    /// The further calls that tell what an operation is, once it has worked.
    pub(super) async fn follow_up(&mut self, title: &str) -> Result<(), Stop> {
        let (operation, standing) = (self.walk.operation(title), self.walk.standing(title));
        let Some(recipe) = operation.recipe.clone() else {
            return Ok(());
        };
        // A first call often pays for loading things, or sets up the store.
        let is_odd = !operation.is_quiet || standing == Standing::Slow;
        let sends_text = recipe
            .arguments
            .values()
            .any(|it| matches!(it, Fill::Text(_)));
        if operation.seems_to_read() && is_odd && standing != Standing::Costly {
            let plan = self.walk.plan(&recipe, &mut self.scope).await?;
            let again = self.walk.accepted(&plan).await?;
            self.adopt(recipe, again);
        } else if !operation.is_quiet && sends_text && !operation.name.sounds_like_removing() {
            self.try_new_keys(recipe).await?;
            self.try_drawn_keys(title).await?;
            self.look_for_new_record(title).await?;
        } else if !operation.is_quiet && operation.name.sounds_like_making() {
            self.try_drawn_keys(title).await?;
            self.look_for_new_record(title).await?;
        }
        Ok(())
    }

    fn learn_from(&mut self, step: usize) {
        let step = &self.walk.steps[step];
        let operation = self.walk.explorer.operation(&step.plan.operation);
        if operation.name.sounds_like_removing() {
            return;
        }
        let (sent, recipe) = (step.sent.to_string(), operation.recipe.iter());
        let is_same = |pointer: &str, found: &Found| {
            step.sent
                .pointer(pointer)
                .is_some_and(|it| json::plain(it) == json::plain(&found.value))
        };
        let linked: Vec<&str> = recipe.flat_map(Recipe::links).map(|(it, ..)| it).collect();
        let has_marker = |found: &Found| marker::is_in(json::text(&found.value));
        let mut sources = step.plan.needs.clone();
        for at in 0..self.walk.steps.len() {
            let Some(&source) = sources.get(at) else {
                break;
            };
            sources.extend(&self.walk.steps[source].plan.needs);
        }
        let is_copy = |found: &Found| {
            let mut earlier = sources.iter().flat_map(|&it| self.walk.steps[it].found());
            let is_telling = |it: &Found| {
                json::plain(&it.value).len() > 3 || (it.name == found.name && operation.is_quiet)
            };
            !has_marker(found) && earlier.any(|it| it.value == found.value && is_telling(it))
        };
        // What it took from another operation is that one's to offer, and what a reader was sent is no record.
        let is_own = |found: &&Found| {
            let mut parameters = operation.parameters.iter();
            let is_echo = parameters.any(|it| it.name == found.name && is_same(&it.pointer, found));
            let is_link =
                linked.iter().any(|it| is_same(it, found)) && (has_marker(found) || is_echo);
            let is_query = operation.is_quiet
                && marker::first_in(json::text(&found.value)).is_some_and(|it| sent.contains(&it));
            !(is_query
                || is_link
                || is_copy(found)
                || (is_echo && matches!(found.source, Source::Answer(_))))
        };
        let is_made = |found: &Found| match (&found.source, operation.is_quiet) {
            (Source::Argument(_), is_quiet) => {
                !is_quiet && (has_marker(found) || found.name.is_identifier())
            }
            (Source::Answer(_), true) => found.beside.is_some(),
            (Source::Answer(_), false) => {
                operation.name.sounds_like_making() || marker::is_in(&sent)
            }
        };
        let (made, others): (Vec<Found>, Vec<Found>) = step
            .found()
            .iter()
            .filter(is_own)
            .cloned()
            .partition(is_made);
        let (title, name) = (operation.title.clone(), operation.name.clone());
        self.walk.explorer.pool.add(&title, &name, true, &made);
        self.walk.explorer.pool.add(&title, &name, false, &others);
    }

    /// A list that was empty may now show a new record, and with it an id that its maker did not give.
    async fn look_for_new_record(&mut self, maker: &str) -> Result<(), Stop> {
        let explorer = &*self.walk.explorer;
        let lists = explorer.titles(|it| {
            let is_related = it.name.shares_a_noun_with(&explorer.operation(maker).name)
                || explorer.operations.len() <= 16;
            it.only_reads()
                && it.has_worked()
                && it.filled_by.is_none()
                && is_related
                && !explorer.needs(maker, &it.title)
        });
        for title in lists {
            if self.walk.standing(&title) != Standing::Free
                || self.walk.explorer.needs(&title, maker)
            {
                continue;
            }
            let made = self.walk.provide(maker, &mut self.scope).await?;
            let recipe = self.walk.explorer.best_recipe(&title);
            let Some(plan) = attempt(self.walk.plan(&recipe, &mut self.scope).await)? else {
                continue;
            };
            let needs = [&plan.needs[..], &[made]].concat();
            let listing = self.walk.send(&Plan { needs, ..plan }).await?;
            let (made, seen) = (&self.walk.steps[made], &self.walk.steps[listing]);
            let shows_its_text = marker::all_in(&made.sent.to_string())
                .any(|it| seen.answer.shows(&it) && !seen.sent.to_string().contains(&it));
            if seen.answer.is_real && (shows_its_text || seen.answer.lists(&made.answer)) {
                self.walk.explorer.operation_mut(&title).filled_by = Some(maker.to_owned());
                self.scope.push(listing);
                self.learn_from(listing);
            }
        }
        Ok(())
    }
}
