//! A maker must be sent a new key each time, or it makes only one record.

use mcprove_state::map::{Fill, Recipe};

use super::Reach;
use crate::{Standing, Stop, server::attempt};

impl Reach<'_> {
    /// A text that was taken from a reader may have worked only because any text does, as a new record's key.
    pub(super) async fn try_new_keys(&mut self, recipe: Recipe) -> Result<(), Stop> {
        let operation = self.walk.operation(&recipe.operation).clone();
        let is_doubtful = |(pointer, from, _): &(&str, &str, &str)| {
            let source = self.walk.operation(from);
            source.is_quiet
                && source.filled_by.is_none()
                && operation.parameter(pointer).is_some_and(|it| it.is_text())
        };
        let Some((pointer, ..)) = recipe.links().find(is_doubtful) else {
            return Ok(());
        };
        if operation.name.sounds_like_updating()
            || self.walk.standing(&operation.title) != Standing::Free
        {
            return Ok(());
        }
        let guesses = operation
            .parameter(pointer)
            .map(|it| self.walk.explorer.guesses(&operation, it));
        let Some(new) = guesses
            .into_iter()
            .flatten()
            .find(|it| matches!(it, Fill::Text(_) | Fill::Drawn))
        else {
            return Ok(());
        };
        let recipe = recipe.with(pointer, new);
        let plan = self.walk.plan(&recipe, &mut self.scope).await?;
        if let Some(step) = attempt(self.walk.accepted(&plan).await)? {
            self.adopt(recipe, step);
        }
        Ok(())
    }

    /// A key that must fit a pattern, as a version does, has no room for a marker. Its first value works only once.
    pub(super) async fn try_drawn_keys(&mut self, title: &str) -> Result<(), Stop> {
        let (operation, fixed) = (
            self.walk.operation(title),
            self.walk.explorer.best_recipe(title),
        );
        let mut drawn = fixed.clone();
        for parameter in operation.parameters.iter().filter(|it| it.is_open()) {
            let is_fixed = matches!(
                fixed.arguments.get(&parameter.pointer),
                Some(Fill::Value(_))
            );
            if is_fixed && parameter.schema.get("pattern").is_some() {
                drawn = drawn.with(&parameter.pointer, Fill::Drawn);
            }
        }
        if drawn == fixed || self.walk.standing(title) != Standing::Free {
            return Ok(());
        }
        // The record of its first call may have been removed since.
        if self.walk.accepts(&fixed).await? && self.walk.accepts(&fixed).await? {
            return Ok(());
        }
        let plan = self.walk.plan(&drawn, &mut self.scope).await?;
        if let Some(step) = attempt(self.walk.accepted(&plan).await)? {
            self.adopt(drawn, step);
        }
        Ok(())
    }
}
