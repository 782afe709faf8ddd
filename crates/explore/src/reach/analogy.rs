//! Gives an operation that keeps being refused the keys that work for others.

use mcprove_base::json;
use mcprove_state::map::{Fill, Recipe};

use super::{Reach, repair::Search};
use crate::{
    Explorer, Operation, Standing, Stop,
    operation::{Parameter, mentions},
    walk::Scope,
};

const MOST_TRIES: usize = 6;

impl Reach<'_> {
    /// A parameter whose text the refusal quotes names something that must exist, so it gets each key in turn.
    /// Where it quotes none, as a database's does not, one text after another gets a key.
    pub(super) async fn try_by_analogy(&mut self, title: &str) -> Result<(), Stop> {
        let operation = self.walk.operation(title).clone();
        let mut recipe = self.walk.explorer.by_analogy(&operation);
        let keys = self.walk.explorer.keys_in_use(title);
        let is_new = self.analogies.insert(format!("{recipe:?} {keys:?}"));
        if !is_new || keys.is_empty() || self.walk.standing(title) != Standing::Free {
            return Ok(());
        }
        // Its records are new, so that no other call has used them up.
        let (mut scope, mut tried) = (Scope::new(), vec![recipe.clone()]);
        for _ in 0..MOST_TRIES {
            let plan = self.walk.plan(&recipe, &mut scope).await?;
            let step = self.walk.send(&plan).await?;
            let sent = &self.walk.steps[step];
            if sent.answer.is_real {
                self.adopt(recipe, step);
                return Ok(());
            }
            let is_quoted = |it: &&Parameter| {
                let text = sent.sent.pointer(&it.pointer).map_or("", json::text);
                it.is_text() && !it.is_set && mentions(&sent.answer.text, text)
            };
            let is_made_up = |it: &&Parameter| {
                matches!(recipe.arguments.get(&it.pointer), Some(Fill::Text(_)))
                    && !it.name.is_path()
            };
            let parameters = || operation.parameters.iter();
            let suspect = parameters()
                .find(is_quoted)
                .or(parameters().find(is_made_up));
            let mut others = suspect
                .iter()
                .flat_map(|it| keys.iter().map(|key| recipe.with(&it.pointer, key.clone())));
            let Some(next) = others.find(|it| !tried.contains(it)) else {
                break;
            };
            tried.push(next.clone());
            recipe = next;
        }
        Ok(())
    }
}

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
            if let Some((_, link)) = lenders.first()
                && is_sent
            {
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

    /// Whether a working call has this link in a parameter of that name.
    pub(super) fn works_elsewhere(&self, parameter: &Parameter, fill: &Fill) -> bool {
        let has_it = |operation: &Operation| {
            let mut namesakes = operation
                .parameters
                .iter()
                .filter(|it| it.label == parameter.label);
            let sent =
                namesakes.find_map(|it| operation.recipe.as_ref()?.arguments.get(&it.pointer));
            sent == Some(fill)
        };
        matches!(fill, Fill::Link { .. }) && self.operations.iter().any(has_it)
    }

    /// The links by which working calls name what a writer made.
    fn keys_in_use(&self, user: &str) -> Vec<Fill> {
        let mut keys = Vec::new();
        for recipe in self.operations.iter().flat_map(|it| &it.recipe) {
            for (pointer, from, _) in recipe.links() {
                let key = &recipe.arguments[pointer];
                if !self.operation(from).is_quiet && !self.needs(from, user) && !keys.contains(key)
                {
                    keys.push(key.clone());
                }
            }
        }
        keys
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
