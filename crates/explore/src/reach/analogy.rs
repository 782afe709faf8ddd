//! A parameter that is named as one of a working call is most likely wants what that one takes.

use mcprove_state::map::{Fill, Recipe};

use super::repair::Search;
use crate::{Explorer, Operation, operation::Parameter};

impl Explorer {
    /// The first guess, with the links of other operations: `from_rack` takes what their `rack` does.
    ///
    /// A writer that lends it two links comes first, since it may be what joins those records.
    pub(crate) fn by_analogy(&self, operation: &Operation) -> Recipe {
        let mut recipe = Search::new(self, operation).recipe(operation);
        let mut lent: Vec<&Operation> = Vec::new();
        for parameter in operation.parameters.iter().filter(|it| it.is_open()) {
            let is_sent = recipe.arguments.contains_key(&parameter.pointer);
            let lenders = self.lenders(operation, parameter);
            if let Some((_, link)) = lenders.first().filter(|_| is_sent) {
                recipe = recipe.with(&parameter.pointer, (*link).clone());
                lent.extend(lenders.iter().map(|(it, _)| it));
            }
        }
        let joins = |it: &&&Operation| {
            let links = it.recipe.iter().flat_map(Recipe::links).count();
            let is_writer = !it.is_quiet && !it.name.sounds_like_removing();
            is_writer
                && links > 1
                && lent.iter().filter(|other| other.title == it.title).count() >= links
        };
        let joiners = lent.iter().filter(joins);
        let first = joiners.min_by_key(|it| self.chain(&it.title).len());
        recipe.after.extend(first.map(|it| it.title.clone()));
        recipe
    }

    /// The working calls that take what a writer made under that name, each with its link.
    fn lenders(&self, operation: &Operation, parameter: &Parameter) -> Vec<(&Operation, &Fill)> {
        let mut lenders = Vec::new();
        for other in self
            .operations
            .iter()
            .filter(|it| !self.needs(&it.title, &operation.title))
        {
            let Some(recipe) = &other.recipe else {
                continue;
            };
            for (pointer, from, _) in recipe.links() {
                // A bare `id` or `name` says nothing of its kind.
                let is_named_so = other.parameter(pointer).is_some_and(|it| {
                    parameter.name.words().ends_with(it.name.words())
                        && !["id", "name"].contains(&it.name.words().concat().as_str())
                });
                if is_named_so && !self.operation(from).is_quiet {
                    lenders.push((other, &recipe.arguments[pointer]));
                }
            }
        }
        lenders
    }
}
