//! For `compare`: calls whose right answer only the other version knows.
//!
//! Each write is made with each argument varied, and after each other write to the same record. Every
//! such case has new records of its own, and ends with a look at them.

use mcprove_model::Probe;
use mcprove_state::map::Fill;

use crate::{
    Explorer, Server, Standing, Stop,
    operation::Parameter,
    server::attempt,
    values,
    walk::{Scope, Walk},
};

const MOST_CASES: usize = 120;
/// After each case.
const MOST_LOOKS: usize = 3;

enum Case {
    /// The pointer of an argument, and what it gets in place of the usual.
    Varied(String, Fill),
    /// The write that comes first.
    After(String),
}

impl Explorer {
    pub async fn try_combinations(&mut self, server: &mut dyn Server) {
        let mut writers = self.titles(|it| it.has_worked() && !it.only_reads());
        writers.retain(|it| server.standing(&self.operation(it).id) == Standing::Free);
        // The writers take turns, so that each has had some cases when the time is up.
        let mut cases = Vec::new();
        for title in &writers {
            for own in [
                self.variations_of(title),
                self.forerunners_of(title, &writers),
            ] {
                cases.extend(
                    own.into_iter()
                        .enumerate()
                        .map(|(turn, case)| (turn, title, case)),
                );
            }
        }
        cases.sort_by_key(|(turn, ..)| *turn);
        let can_start_afresh = self.is_sandboxed || self.data.has_reset;
        if cases.is_empty() || !can_start_afresh || server.start_afresh().await.is_err() {
            return;
        }
        let walk = &mut Walk::new(self, server, Probe::Story);
        for (_, title, case) in cases.into_iter().take(MOST_CASES) {
            match walk.try_case(title, case).await {
                Err(Stop::OutOfTime | Stop::Busy) => return,
                Err(Stop::NoAnswer) => walk.clear(),
                _ => {}
            }
        }
    }

    fn variations_of(&self, title: &str) -> Vec<Case> {
        let (operation, recipe) = (self.operation(title), self.best_recipe(title));
        let mut cases = Vec::new();
        for parameter in &operation.parameters {
            let usual = recipe.arguments.get(&parameter.pointer);
            if parameter.is_set || operation.is_for_other_actions(parameter) {
                continue;
            }
            let mut fills = other_fills(parameter);
            if usual.is_none() && fills.is_empty() {
                fills.extend(self.guesses(operation, parameter).into_iter().next());
            }
            if parameter.name.is_path() {
                // A whole folder, in place of one thing in it.
                let folders = self.files.folders().into_iter().take(2);
                fills.extend(folders.map(|it| Fill::Value(it.into())));
            } else if let Some(Fill::Text(text)) = usual {
                fills.extend(values::awkward_texts().map(|it| Fill::Text(format!("{text}{it}"))));
            }
            fills.retain(|it| Some(it) != usual);
            let varied = |fill| Case::Varied(parameter.pointer.clone(), fill);
            cases.extend(fills.into_iter().map(varied));
        }
        cases
    }

    /// The writers that act on a record which this one acts on, itself included.
    fn forerunners_of(&self, title: &str, writers: &[String]) -> Vec<Case> {
        let makers = &self.writes_before(title);
        let shares_a_record = |other: &&String| {
            self.writes_before(other)
                .iter()
                .any(|it| makers.contains(it))
        };
        let others = writers.iter().filter(shares_a_record);
        others.cloned().map(Case::After).collect()
    }

    fn writes_before(&self, title: &str) -> Vec<String> {
        let earlier = self.chain(title).into_iter().skip(1);
        let writes = earlier.filter(|it| !self.operation(it).only_reads());
        writes.map(str::to_owned).collect()
    }
}

fn other_fills(parameter: &Parameter) -> Vec<Fill> {
    if parameter.is_identifier() {
        return Vec::new();
    }
    let is_amount = parameter.is_open() && parameter.sample.is_number();
    let edges = values::edges(parameter).into_iter();
    let edges = edges.map(|(_, value)| Fill::Value(value));
    is_amount
        .then_some(Fill::Number)
        .into_iter()
        .chain(edges)
        .collect()
}

impl Walk<'_> {
    async fn try_case(&mut self, title: &str, case: Case) -> Result<(), Stop> {
        let (mut recipe, scope) = (self.explorer.best_recipe(title), &mut Scope::new());
        match case {
            Case::Varied(pointer, fill) => drop(recipe.arguments.insert(pointer, fill)),
            Case::After(first) => {
                self.provide(&first, scope).await?;
                // Whether it works without those is part of the question.
                recipe.after.clear();
            }
        }
        let plan = self.plan(&recipe, scope).await?;
        scope.push(self.accepted(&plan).await?);
        self.look_at(scope).await
    }

    /// Calls the readers that take nothing but what is in scope. Those that name the most come first.
    async fn look_at(&mut self, scope: &Scope) -> Result<(), Stop> {
        let is_in_scope = |title: &String| {
            scope
                .iter()
                .any(|&it| self.steps[it].plan.operation == *title)
        };
        let mut readers = self
            .explorer
            .titles(|it| it.has_worked() && it.only_reads());
        readers.retain(|it| {
            self.standing(it) == Standing::Free
                && self.explorer.writes_before(it).iter().all(is_in_scope)
        });
        readers.sort_by_cached_key(|it| std::cmp::Reverse(self.explorer.writes_before(it).len()));
        for reader in readers.iter().take(MOST_LOOKS) {
            let recipe = self.explorer.best_recipe(reader);
            if let Some(plan) = attempt(self.plan(&recipe, &mut scope.clone()).await)? {
                attempt(self.look(&plan).await)?;
            }
        }
        Ok(())
    }
}
