//! Makes an operation ready for the probes that vary one call.

use mcprove_model::{
    Probe,
    trial::{Act, SetUp},
};
use mcprove_state::map::Fill;
use serde_json::Value;

use crate::{
    Explorer, Server, Standing, Stop,
    server::attempt,
    walk::{Plan, Scope, Walk},
};

/// Arguments that work now: what they name has just been made.
pub struct Prepared {
    /// With no more than it takes.
    pub least: Option<Value>,
    pub full: Value,
    /// Pointers to the texts that must be new in each call, as the name of a new record must.
    pub fresh: Vec<String>,
    /// A finding about the calls that follow can be repeated only after these.
    pub set_up: Option<SetUp>,
}

impl Explorer {
    pub async fn prepare(&mut self, server: &mut dyn Server, index: usize) -> Prepared {
        let operation = self.operations[index].clone();
        let recipe = self.best_recipe(&operation.title);
        let is_fresh =
            |(_, fill): &(&String, &Fill)| matches!(fill, Fill::Text(_)) && !operation.is_quiet;
        let mut prepared = Prepared {
            least: operation.example.clone(),
            full: operation.full.clone(),
            fresh: recipe
                .arguments
                .iter()
                .filter(is_fresh)
                .map(|(it, _)| it.clone())
                .collect(),
            set_up: None,
        };
        let only_reads = self
            .sources(&operation.title)
            .iter()
            .all(|it| self.operation(it).is_quiet);
        let walk = &mut Walk::new(self, server, Probe::Story);
        if walk.standing(&operation.title) == Standing::Costly && only_reads {
            return prepared;
        }
        if let Ok((least, full)) = walk.least_and_full(&operation.title).await {
            let (written, sent) = (walk.written(&full), walk.filled(&walk.written(&full)));
            let link = |pointer: &String| {
                let (value, written) = (
                    sent.arguments.pointer(pointer)?,
                    written.arguments.pointer(pointer)?,
                );
                (value != written).then(|| (pointer.clone(), value.clone(), written.clone()))
            };
            let has_written = walk
                .steps
                .iter()
                .any(|it| !walk.operation(&it.plan.operation).only_reads());
            let calls = walk.steps.iter().filter_map(|it| it.call.clone());
            prepared.set_up = Some(SetUp {
                tool: operation.id.clone(),
                acts: if has_written {
                    calls.map(Act::Call).collect()
                } else {
                    Vec::new()
                },
                links: full.values.keys().filter_map(link).collect(),
            });
            prepared.least = Some(walk.filled(&walk.written(&least)).arguments);
            prepared.full = sent.arguments;
        }
        prepared
    }
}

impl Walk<'_> {
    async fn least_and_full(&mut self, title: &str) -> Result<(Plan, Plan), Stop> {
        let (operation, scope) = (self.operation(title).clone(), &mut Scope::new());
        if let Some(maker) = &operation.filled_by {
            attempt(self.provide(maker, scope).await)?;
        }
        let recipe = self.explorer.best_recipe(title);
        let least = self.plan(&recipe, scope).await?;
        let mut full = least.clone();
        for parameter in operation.unsent(&recipe) {
            let fill = self.explorer.guesses(&operation, parameter).remove(0);
            let mut alone = recipe.clone();
            alone.arguments = [(parameter.pointer.clone(), fill)].into();
            let plan = attempt(self.plan(&alone, scope).await)?;
            let value = plan.and_then(|mut it| it.values.remove(&parameter.pointer));
            full = full.with(
                &parameter.pointer,
                value.unwrap_or(parameter.sample.clone()),
            );
        }
        Ok((least, full))
    }
}
