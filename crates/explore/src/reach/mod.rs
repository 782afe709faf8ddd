//! Finds, for each operation, a call that gets a real answer.

mod analogy;
pub mod guesses;
mod learn;
mod new_keys;
mod paths;
pub mod pool;
pub mod repair;

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

pub use guesses::NO_SUCH_RECORD;
use mcprove_model::{ItemKind, Probe};
use mcprove_state::map::{Fill, Recipe};
use repair::Search;
use serde_json::Value;

use crate::{
    Explorer, Operation, Server, Standing, Stop,
    operation::is_within,
    server::attempt,
    walk::{Scope, Walk},
};

/// In each round after the first, in which every operation has one.
const TRIES: [usize; 4] = [3, 6, 10, 4];
/// In all, for a tool whose calls may cost money.
const FEW_TRIES: usize = 3;
/// A tool that gives one refusal to this many different calls is not waiting for better arguments.
const SAME_REFUSALS: usize = 4;
/// With this many, later rounds get only a share of the time.
const MANY_OPERATIONS: usize = 20;
const MOST_IDLE_PARTS: usize = 12;

struct Reach<'w> {
    walk: Walk<'w>,
    scope: Scope,
    /// No call is made twice in it, not even to have a record that is new.
    is_first_round: bool,
    /// By operation, the earlier tries with their refusals, which are not sent again.
    tried: HashMap<String, Vec<(Recipe, String)>>,
    /// What each try by analogy began with. It is made again only once more is known.
    analogies: HashSet<String>,
}

impl Explorer {
    /// Gives every tool a first call before any gets a second.
    ///
    /// If that falls behind the time, it may stop early. It then gives the operations that are left.
    pub async fn reach(&mut self, server: &mut dyn Server, may_stop_early: bool) -> Vec<String> {
        let mut order = self.titles(|it| it.kind == ItemKind::Tool);
        order.sort_by_key(|it| turn_of(self.operation(it)));
        let mut reach = Reach::new(self, server);
        let (began, patience) = (Instant::now(), reach.walk.share_of_time(6));
        for (done, title) in order.iter().enumerate() {
            let left = began.elapsed() * (order.len() - done) as u32 / done.max(1) as u32;
            let is_behind = patience.is_some_and(|it| Instant::now() > it)
                && Some(Instant::now() + left) > reach.walk.share_of_time(2);
            if may_stop_early && is_behind && order.len() >= MANY_OPERATIONS {
                return order[done..].to_vec();
            }
            if !reach.walk.operation(title).was_called {
                reach.turn(title, 1, false).await;
            }
        }
        reach.later_rounds(&order).await;
        Vec::new()
    }

    /// Tries arguments that a model proposed for a tool which has not answered: with our own ids, and as they are.
    pub async fn try_arguments(&mut self, server: &mut dyn Server, tool: &str, arguments: &Value) {
        let is_meant = |it: &&Operation| {
            let mut set = it.parameters.iter().filter(|it| it.is_set);
            it.id == tool
                && !it.has_worked()
                && set.all(|it| {
                    arguments
                        .pointer(&it.pointer)
                        .is_none_or(|own| *own == it.sample)
                })
        };
        let Some(operation) = self.operations.iter().find(is_meant).cloned() else {
            return;
        };
        let usual = self.best_recipe(&operation.title);
        let mut proposed = usual.clone();
        proposed.arguments.retain(|pointer, _| {
            operation
                .parameter(pointer)
                .is_some_and(|it| it.is_required())
        });
        for parameter in &operation.parameters {
            if let Some(value) = arguments.pointer(&parameter.pointer) {
                proposed = self.with_part(&proposed, parameter, Fill::Value(value.clone()));
            }
        }
        let linked = usual.links().fold(proposed.clone(), |it, (pointer, ..)| {
            it.with(pointer, usual.arguments[pointer].clone())
        });
        let (mut recipes, mut reach) = (vec![linked, proposed], Reach::new(self, server));
        recipes.dedup();
        for recipe in recipes {
            if let Ok(plan) = reach.walk.plan(&recipe, &mut reach.scope).await
                && let Ok(step) = reach.walk.accepted(&plan).await
            {
                reach.adopt(recipe, step);
                return self.doubt_map();
            }
        }
    }

    /// One call, with no second try.
    pub async fn call_once(&mut self, server: &mut dyn Server, title: &str) {
        Reach::new(self, server).turn(title, 1, false).await;
    }

    /// Takes over what a copy has learned of an operation.
    pub fn adopt_from(&mut self, other: &Self, title: &str) {
        *self.operation_mut(title) = other.operation(title).clone();
    }

    /// The recipe that works, or else the likeliest.
    pub(crate) fn best_recipe(&self, title: &str) -> Recipe {
        let operation = self.operation(title);
        let guessed = || Search::new(self, operation).recipe(operation);
        operation.recipe.clone().unwrap_or_else(guessed)
    }
}

impl<'w> Reach<'w> {
    fn new(explorer: &'w mut Explorer, server: &'w mut dyn Server) -> Self {
        Self {
            walk: Walk::new(explorer, server, Probe::Valid),
            scope: Scope::new(),
            is_first_round: true,
            tried: HashMap::new(),
            analogies: HashSet::new(),
        }
    }

    async fn later_rounds(&mut self, order: &[String]) {
        let (end, share) = (self.walk.until, self.walk.share_of_time(3));
        let is_few = order.len() < MANY_OPERATIONS;
        (self.walk.until, self.is_first_round) = (if is_few { end } else { share }, false);
        // The tools that remove came last, and may have taken what the scope names.
        self.scope.clear();
        for title in order {
            let outcome = self.follow_up(title).await;
            self.recover(outcome);
        }
        for (round, tries) in TRIES.into_iter().enumerate() {
            self.walk.until = if is_few && round < 2 { end } else { share };
            for title in order {
                if !self.walk.operation(title).has_worked() {
                    self.turn(title, tries, round == 2).await;
                    let outcome = self.follow_up(title).await;
                    self.recover(outcome);
                } else if round < 2 {
                    self.reconsider(title).await;
                }
            }
        }
    }

    /// A made-up id may have worked by chance, before the operation that gives real ones was known.
    async fn reconsider(&mut self, title: &str) {
        let operation = self.walk.operation(title);
        let Some(known) = &operation.recipe else {
            return;
        };
        let is_made_up = |pointer: &str| {
            operation
                .parameter(pointer)
                .is_some_and(|it| it.is_identifier())
                && matches!(
                    known.arguments.get(pointer),
                    Some(Fill::Value(_) | Fill::Text(_))
                )
        };
        if !known.arguments.keys().any(|it| is_made_up(it))
            || self.walk.standing(title) != Standing::Free
        {
            return;
        }
        let guessed = Search::new(self.walk.explorer, operation).recipe(operation);
        if guessed.links().any(|(pointer, ..)| is_made_up(pointer)) {
            self.turn(title, 1, false).await;
        }
    }

    fn recover(&mut self, outcome: Result<(), Stop>) {
        if outcome == Err(Stop::NoAnswer) {
            self.walk.clear();
            self.scope.clear();
        }
    }

    fn lacks_network(&self, title: &str) -> bool {
        self.walk.operation(title).was_cut_off && !self.walk.explorer.has_stand_in
    }

    async fn turn(&mut self, title: &str, tries: usize, may_seek_enabler: bool) {
        let operation = self.walk.operation(title);
        let is_hopeless = !operation.has_arguments || self.lacks_network(title);
        if self.walk.is_out_of_time()
            || is_hopeless
            || self.walk.standing(title) == Standing::Broken
        {
            return;
        }
        self.walk.server.announce(&format!("calling {title}"));
        let mut outcome = self.search(title, tries).await;
        if outcome.is_ok() && !self.is_first_round && !self.walk.operation(title).has_worked() {
            outcome = self.try_by_analogy(title).await;
        }
        if outcome.is_ok() && may_seek_enabler && !self.walk.operation(title).has_worked() {
            outcome = self.try_after_others(title).await;
        }
        self.recover(outcome);
    }

    async fn search(&mut self, title: &str, mut tries: usize) -> Result<(), Stop> {
        let operation = self.walk.operation(title).clone();
        if self.walk.standing(title) == Standing::Costly {
            let made = self.tried.get(title).map_or(0, Vec::len);
            tries = tries.min(FEW_TRIES.saturating_sub(made));
        }
        let mut search = Search::new(self.walk.explorer, &operation);
        let (first, mut refusals) = (search.recipe(&operation), Vec::new());
        while tries > 0 {
            let recipe = search.recipe(&operation);
            let (mut sent, mut refusal) = (Value::Null, String::new());
            if let Some(plan) = attempt(self.walk.plan(&recipe, &mut self.scope).await)? {
                sent = self.walk.filled(&self.walk.written(&plan)).arguments;
                let tried = self.tried.entry(title.to_owned()).or_default();
                if let Some((_, known)) = tried.iter().find(|(known, _)| *known == recipe) {
                    refusal = known.clone();
                } else if let Some(step) = attempt(self.walk.send(&plan).await)? {
                    if self.walk.steps[step].answer.is_real {
                        let plainer = self.without_luck(&first, &recipe).await?;
                        let working = plainer.unwrap_or((recipe, step));
                        let (recipe, step) = self.without_idle(working, search.unasked()).await?;
                        self.note_what_worked(&operation, &first, &recipe);
                        self.adopt(recipe, step);
                        return Ok(());
                    }
                    tries -= 1;
                    refusal = self.walk.steps[step].answer.text.clone();
                    // In the first round, its record may only have been used up by another tool.
                    if !self.is_first_round || recipe.links().next().is_none() {
                        tried.push((recipe, refusal.clone()));
                    }
                }
            }
            refusals.push(refusal.clone());
            let same = refusals.iter().filter(|it| **it == refusal).count();
            if same >= SAME_REFUSALS + operation.parameters.len().min(4)
                || self.lacks_network(title)
                || !search.repair(self.walk.explorer, &operation, &sent, &refusal)
            {
                break;
            }
        }
        Ok(())
    }

    /// A search changes several things on its way, and a worse link may have worked by chance.
    /// This tries the first guess's links and parts again, with the other values that were found.
    async fn without_luck(
        &mut self,
        first: &Recipe,
        found: &Recipe,
    ) -> Result<Option<(Recipe, usize)>, Stop> {
        let mut plainer = found.clone();
        plainer
            .arguments
            .retain(|pointer, _| first.arguments.contains_key(pointer));
        for (pointer, ..) in first.links() {
            plainer = plainer.with(pointer, first.arguments[pointer].clone());
        }
        let mut tried = self.tried.get(&found.operation).into_iter().flatten();
        if plainer == *found
            || tried.any(|(it, _)| *it == plainer)
            || self.walk.standing(&found.operation) != Standing::Free
        {
            return Ok(None);
        }
        let step = self.accepted_step(&plainer).await?;
        Ok(step.map(|step| (plainer, step)))
    }

    async fn accepted_step(&mut self, recipe: &Recipe) -> Result<Option<usize>, Stop> {
        match attempt(self.walk.plan(recipe, &mut self.scope).await)? {
            Some(plan) => attempt(self.walk.accepted(&plan).await),
            None => Ok(None),
        }
    }

    /// Of the optional parts that were added all at once, a call may need only one. The others would hide its effect.
    async fn without_idle(
        &mut self,
        (mut recipe, mut step): (Recipe, usize),
        parts: &[String],
    ) -> Result<(Recipe, usize), Stop> {
        if self.walk.standing(&recipe.operation) != Standing::Free {
            return Ok((recipe, step));
        }
        for part in parts.iter().rev().take(MOST_IDLE_PARTS) {
            let mut fewer = recipe.clone();
            fewer
                .arguments
                .retain(|pointer, _| !is_within(pointer, part));
            if fewer != recipe
                && let Some(accepted) = self.accepted_step(&fewer).await?
            {
                (recipe, step) = (fewer, accepted);
            }
        }
        Ok((recipe, step))
    }

    fn note_what_worked(&mut self, operation: &Operation, first: &Recipe, recipe: &Recipe) {
        for (pointer, fill) in &recipe.arguments {
            let took_finding = first.arguments.get(pointer).is_some_and(|it| it != fill);
            if let Some(parameter) = operation.parameter(pointer)
                && took_finding
                && !matches!(fill, Fill::Text(_))
            {
                self.walk
                    .explorer
                    .worked
                    .insert(parameter.label.clone(), fill.clone());
            }
        }
    }

    async fn try_after_others(&mut self, title: &str) -> Result<(), Stop> {
        let mut recipe = self.walk.explorer.best_recipe(title);
        let plan = self.walk.plan(&recipe, &mut self.scope).await?;
        let mut step = self.walk.send(&plan).await?;
        if !self.walk.steps[step].answer.is_real {
            let enabler;
            (enabler, step) = self.walk.seek_enabler(&plan, &mut self.scope).await?;
            recipe.after.push(enabler);
        }
        self.adopt(recipe, step);
        Ok(())
    }
}

/// Readers that need nothing go first, since their answers hold what others need, and then the makers.
fn turn_of(operation: &Operation) -> (u8, usize) {
    let needed = operation
        .parameters
        .iter()
        .filter(|it| it.is_required() && !it.is_set);
    let references = needed.clone().filter(|it| it.is_identifier()).count();
    let rank = match operation.name.sounds_like_removing() {
        true => 4,
        false if operation.seems_to_read() && needed.count() == 0 => 0,
        false if operation.name.sounds_like_making() && !operation.is_read_only => 1,
        false if operation.seems_to_read() && references == 0 => 2,
        false => 3,
    };
    (rank, references)
}
