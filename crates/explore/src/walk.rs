//! A walk: the calls that one server has had, each with what it needs first, written down so that
//! they can be made again on a fresh one.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Instant,
};

use futures_util::future::BoxFuture;
use mcprove_base::json;
use mcprove_doc::variables::Variables;
use mcprove_model::{
    Effect, ItemKind, Probe, arguments,
    trial::{Move, Spot},
    uri_template::UriTemplate,
};
use mcprove_rules::promises;
use mcprove_state::{
    answer::Answer,
    map::{Fill, Recipe},
    marker,
    name::Name,
};
use serde_json::Value;

use crate::{
    Explorer, Operation, Server, Standing, Stop,
    found::{self, Found, Source},
    operation::Parameter,
    reach::guesses::only_refers,
    server::attempt,
};

const MOST_ENABLERS: usize = 10;
/// Of operations that each need the next.
const LONGEST_CHAIN: usize = 8;

pub struct Walk<'w> {
    pub explorer: &'w mut Explorer,
    pub server: &'w mut dyn Server,
    pub probe: Probe,
    /// The end of this phase's share of the time.
    pub until: Option<Instant>,
    pub steps: Vec<Step>,
    /// The latest step that may have changed anything.
    pub last_write: Option<usize>,
    pub variables: Variables,
    depth: usize,
}

/// The steps whose records a call takes, instead of making its own.
pub type Scope = Vec<usize>;

/// A call that is ready to be made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub operation: String,
    /// By pointer, each value or its placeholder.
    pub values: BTreeMap<String, Value>,
    /// The pointer of a list, and a second item for it.
    pub second_item: Option<(String, Value)>,
    /// The steps that it builds on.
    pub needs: Vec<usize>,
    /// The identity that makes it, unless that is the first.
    pub user: Option<String>,
}

/// A call that was made, or a restart.
#[derive(Default)]
pub struct Step {
    pub plan: Plan,
    /// With its placeholders and captures. A restart has none.
    pub call: Option<Move>,
    pub sent: Value,
    pub answer: Arc<Answer>,
    pub effects: Vec<Effect>,
    /// It was sent at once with the step before.
    pub is_with_previous: bool,
    /// It was made only to see.
    pub is_look: bool,
    found: OnceLock<Vec<Found>>,
}

impl Plan {
    pub fn made_by(mut self, user: &str) -> Self {
        self.user = Some(user.to_owned());
        self
    }

    pub fn with(&self, pointer: &str, value: impl Into<Value>) -> Self {
        let mut plan = self.clone();
        plan.values.insert(pointer.to_owned(), value.into());
        plan
    }
}

impl Step {
    /// What it was sent and what it answered, if it worked.
    pub fn found(&self) -> &[Found] {
        self.found.get_or_init(|| match &self.call {
            Some(call) if self.answer.is_real => [
                found::in_answer(&self.answer),
                found::in_arguments(&call.arguments, &self.sent),
            ]
            .concat(),
            _ => Vec::new(),
        })
    }

    /// Makes later calls take another value in place of one that it was sent, as after a renaming.
    pub fn replace_sent(&mut self, pointer: &str, value: &Value) {
        let key = mcprove_state::map::sent(pointer);
        let mut all = self.found().to_vec();
        all.retain(|it| it.key != key);
        all.extend((*value != "").then(|| Found {
            name: Name::of(&json::segments(pointer).next_back().unwrap_or_default()),
            holder: Name::default(),
            value: value.clone(),
            source: Source::Argument(value.clone()),
            beside: None,
            key,
        }));
        self.found = all.into();
    }
}

impl<'w> Walk<'w> {
    pub fn new(explorer: &'w mut Explorer, server: &'w mut dyn Server, probe: Probe) -> Self {
        Self {
            until: server.deadline(),
            explorer,
            server,
            probe,
            steps: Vec::new(),
            last_write: None,
            variables: Variables::default(),
            depth: 0,
        }
    }

    /// Ids stay with the process that gave them, so a new process gets a new walk.
    pub fn clear(&mut self) {
        (self.steps, self.last_write, self.variables, self.depth) = Default::default();
    }

    /// The moment at which one of this many equal parts of the remaining time is spent.
    pub fn share_of_time(&self, parts: u32) -> Option<Instant> {
        let now = Instant::now();
        Some(now + self.server.deadline()?.saturating_duration_since(now) / parts)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.until.is_some_and(|it| Instant::now() > it)
    }

    pub fn operation(&self, title: &str) -> &Operation {
        self.explorer.operation(title)
    }

    pub fn standing(&self, title: &str) -> Standing {
        self.server.standing(&self.operation(title).id)
    }

    /// Makes the calls that a recipe needs first, unless they are in scope.
    pub async fn plan(&mut self, recipe: &Recipe, scope: &mut Scope) -> Result<Plan, Stop> {
        let mut plan = Plan {
            operation: recipe.operation.clone(),
            ..Plan::default()
        };
        for earlier in &recipe.after {
            plan.needs
                .extend(attempt(self.provide(earlier, scope).await)?);
        }
        let parameters = self.operation(&recipe.operation).parameters.iter();
        let sent: Vec<(Parameter, &Fill)> = parameters
            .filter_map(|it| Some((it.clone(), recipe.arguments.get(&it.pointer)?)))
            .collect();
        for (at, (parameter, fill)) in sent.iter().enumerate() {
            if let Fill::Link { from, take } = fill {
                // Two parameters, such as `from` and `to`, seldom want the same record.
                let is_taken =
                    sent[..at].iter().any(|(_, it)| it == fill) && !self.operation(from).is_quiet;
                let mut others = scope.clone();
                others.retain(|&it| self.steps[it].plan.operation != *from);
                let scope = if is_taken { &mut others } else { &mut *scope };
                let step = self.provide(from, scope).await?;
                let value = self.take(step, take, scope, (&recipe.operation, parameter))?;
                plan.values.insert(parameter.pointer.clone(), value);
                plan.needs.push(step);
            }
        }
        let Explorer { values, rng, .. } = &mut *self.explorer;
        values.begin_call();
        for (parameter, fill) in &sent {
            let value = values.of(fill, parameter, rng);
            plan.values
                .extend(value.map(|it| (parameter.pointer.clone(), it)));
        }
        Ok(plan)
    }

    /// From a list, this takes the value that stands beside a marker of the scope.
    fn take(
        &mut self,
        step: usize,
        key: &str,
        scope: &Scope,
        (user, parameter): (&str, &Parameter),
    ) -> Result<Value, Stop> {
        let source = &self.steps[step].plan.operation;
        let candidates = || self.steps[step].found().iter().filter(|it| it.key == key);
        let ours = scope.iter().rev().find_map(|&at| {
            let markers: Vec<String> = marker::all_in(&self.steps[at].sent.to_string()).collect();
            candidates().rfind(|it| it.beside.as_ref().is_some_and(|it| markers.contains(it)))
        });
        let user = self.operation(user);
        let is_from_list = self.operation(source).is_quiet;
        let lists_ours = self.operation(source).filled_by.is_some() && self.steps[step].is_look;
        let may_take_any = !is_from_list
            || (!lists_ours
                && (!self.explorer.must_spare_others(user) || only_refers(user, parameter)));
        match ours
            .or(if may_take_any {
                candidates().next()
            } else {
                None
            })
            .cloned()
        {
            Some(found) => Ok(self.refer_to(step, &found)),
            None => Err(Stop::Lacking(source.clone())),
        }
    }

    /// How a later call writes a value that a step was sent or answered.
    pub fn refer_to(&mut self, step: usize, found: &Found) -> Value {
        let (spot, call) = match (&found.source, &mut self.steps[step].call) {
            (Source::Answer(spot), Some(call)) => (spot, call),
            (Source::Argument(written), _) => return written.clone(),
            (_, None) => return found.value.clone(),
        };
        let known = call.captures.iter().position(|(_, it)| it == spot);
        let at = known.unwrap_or(call.captures.len());
        if known.is_none() {
            let stem = format!("{}_{}", found.name.words().join("_"), step + 1);
            let name = if at == 0 {
                stem
            } else {
                format!("{stem}_{at}")
            };
            call.captures.push((name, spot.clone()));
        }
        let name = &call.captures[at].0;
        // A path with a filter gives a list.
        if matches!(spot, Spot::Path(path) if path.contains("[?")) {
            self.variables
                .capture(name, Value::Array(vec![found.value.clone()]));
            return format!("{{{{{name}.0}}}}").into();
        }
        self.variables.capture(name, found.value.clone());
        format!("{{{{{name}}}}}").into()
    }

    /// The step of an operation that is in scope, or else a new one.
    pub fn provide<'f>(
        &'f mut self,
        title: &'f str,
        scope: &'f mut Scope,
    ) -> BoxFuture<'f, Result<usize, Stop>> {
        Box::pin(async move {
            let is_wanted = |it: &Step| {
                it.plan.operation == title && it.answer.is_real && it.plan.user.is_none()
            };
            if let Some(&step) = scope.iter().rfind(|&&it| is_wanted(&self.steps[it])) {
                return Ok(step);
            }
            if self.depth > LONGEST_CHAIN {
                return Err(Stop::Lacking(title.to_owned()));
            }
            // What can be done only once may have been done already.
            let earlier = self.steps.iter().rposition(is_wanted);
            self.depth += 1;
            let outcome = self.perform(title, scope, earlier.is_none()).await;
            self.depth = self.depth.saturating_sub(1);
            let step = attempt(outcome)?
                .or(earlier)
                .ok_or(Stop::Refused(title.to_owned()))?;
            scope.push(step);
            Ok(step)
        })
    }

    async fn perform(
        &mut self,
        title: &str,
        scope: &mut Scope,
        may_seek: bool,
    ) -> Result<usize, Stop> {
        let mut listed = None;
        if let Some(maker) = self.operation(title).filled_by.clone() {
            listed = attempt(self.provide(&maker, scope).await)?;
        }
        let recipe = self.operation(title).recipe.clone();
        let mut plan = self
            .plan(&recipe.ok_or(Stop::Refused(title.to_owned()))?, scope)
            .await?;
        plan.needs.extend(listed);
        let outcome = self.accepted(&plan).await;
        if !may_seek || !matches!(outcome, Err(Stop::Refused(_))) {
            return outcome;
        }
        // It worked before, so it must have rested on an earlier call that nobody noticed.
        let (enabler, step) = self.seek_enabler(&plan, scope).await?;
        if let Some(recipe) = &mut self.explorer.operation_mut(title).recipe {
            recipe.after.push(enabler);
        }
        Ok(step)
    }

    /// Tries a refused call after each operation that changes something. Gives the one that helped.
    pub async fn seek_enabler(
        &mut self,
        plan: &Plan,
        scope: &mut Scope,
    ) -> Result<(String, usize), Stop> {
        let title = &plan.operation;
        let has_sought = std::mem::replace(
            &mut self.explorer.operation_mut(title).has_sought_enabler,
            true,
        );
        if has_sought || self.standing(title) == Standing::Costly {
            return Err(Stop::Refused(title.clone()));
        }
        let mut others = self.explorer.titles(|it| {
            it.has_worked()
                && !it.only_reads()
                && !it.name.sounds_like_removing()
                && !self.explorer.needs(&it.title, title)
        });
        let refusal = Name::of(self.steps.last().map_or("", |it| &it.answer.text));
        others.sort_by_key(|other| {
            let name = &self.operation(other).name;
            let said = name.words().iter().filter(|it| refusal.holds(it)).count();
            (std::cmp::Reverse(said), !name.sounds_like_making())
        });
        for other in others.into_iter().take(MOST_ENABLERS) {
            let mut own = scope.clone();
            own.retain(|&it| self.steps[it].plan.operation != other);
            if let Some(enabling) = attempt(self.provide(&other, &mut own).await)? {
                let plan = Plan {
                    needs: [&plan.needs[..], &[enabling]].concat(),
                    ..plan.clone()
                };
                if let Some(step) = attempt(self.accepted(&plan).await)? {
                    return Ok((other, step));
                }
            }
        }
        Err(Stop::Refused(title.clone()))
    }

    /// The call as a trial has it, with its placeholders.
    pub fn written(&self, plan: &Plan) -> Move {
        let operation = self.operation(&plan.operation);
        let mut arguments = operation.arguments(&plan.values);
        if let Some((list, item)) = &plan.second_item
            && let Some(Value::Array(items)) = arguments.pointer_mut(list)
        {
            items.push(item.clone());
        }
        Move {
            uri: (operation.kind != ItemKind::Tool).then(|| uri_of(&operation.id, &arguments)),
            tool: operation.id.clone(),
            user: plan.user.clone(),
            arguments,
            ..Move::default()
        }
    }

    /// The call as it is sent.
    pub fn filled(&self, call: &Move) -> Move {
        let operation = self.explorer.operation_of(&call.tool);
        let schema = operation.map_or(&Value::Null, |it| &it.definition["inputSchema"]);
        Move {
            tool: call.tool.clone(),
            user: call.user.clone(),
            uri: call.uri.as_ref().map(|it| self.variables.text(it)),
            arguments: arguments::filled(&call.arguments, &self.variables, schema),
            ..Move::default()
        }
    }

    /// One of the arguments, as it is sent.
    pub fn value_in(&self, plan: &Plan, pointer: &str) -> Value {
        let sent = self.filled(&self.written(plan));
        sent.arguments.pointer(pointer).cloned().unwrap_or_default()
    }

    pub async fn send(&mut self, plan: &Plan) -> Result<usize, Stop> {
        Ok(self.send_at_once(std::slice::from_ref(plan)).await?[0])
    }

    /// For a call that is made only to see.
    pub async fn look(&mut self, plan: &Plan) -> Result<usize, Stop> {
        let last_write = self.last_write;
        let step = self.send(plan).await?;
        (self.last_write, self.steps[step].is_look) = (last_write, true);
        Ok(step)
    }

    pub async fn accepted(&mut self, plan: &Plan) -> Result<usize, Stop> {
        let step = self.send(plan).await?;
        match self.steps[step].answer.is_real {
            true => Ok(step),
            false => Err(Stop::Refused(plan.operation.clone())),
        }
    }

    /// Whether a recipe works, with new records for all that it names.
    pub async fn accepts(&mut self, recipe: &Recipe) -> Result<bool, Stop> {
        let Some(plan) = attempt(self.plan(recipe, &mut Scope::new()).await)? else {
            return Ok(false);
        };
        Ok(attempt(self.accepted(&plan).await)?.is_some())
    }

    pub async fn send_at_once(&mut self, plans: &[Plan]) -> Result<Vec<usize>, Stop> {
        if self.is_out_of_time() {
            return Err(Stop::OutOfTime);
        }
        let written: Vec<Move> = plans.iter().map(|it| self.written(it)).collect();
        let calls: Vec<Move> = written.iter().map(|it| self.filled(it)).collect();
        let outcome = self.server.send(&calls, self.probe).await;
        for plan in plans {
            self.explorer.operation_mut(&plan.operation).was_called |=
                !matches!(outcome, Err(Stop::OutOfTime | Stop::NotAllowed));
        }
        let first = self.steps.len();
        for (((plan, call), sent), reply) in plans.iter().zip(written).zip(calls).zip(outcome?) {
            let step = Step {
                plan: plan.clone(),
                call: Some(call),
                sent: sent.arguments,
                answer: Arc::new(reply.answer),
                effects: reply.effects,
                is_with_previous: self.steps.len() > first,
                ..Step::default()
            };
            self.learn_from(&step);
            self.last_write = Some(self.steps.len());
            self.steps.push(step);
        }
        Ok((first..self.steps.len()).collect())
    }

    fn learn_from(&mut self, step: &Step) {
        // Another user's ids may name other records for the first.
        if step.plan.user.is_some() {
            return;
        }
        let is_sandboxed = self.explorer.is_sandboxed;
        let operation = self.explorer.operation_mut(&step.plan.operation);
        operation.was_cut_off |= step.effects.iter().any(Effect::is_connection);
        operation.seems_to_break_promise |=
            !promises::broken_by(&operation.definition, &step.sent, &step.effects).is_empty();
        if operation.example.is_none() || (step.answer.is_real && !operation.has_worked()) {
            operation.example = Some(step.sent.clone());
        }
        // In the sandbox only the processes that a tool starts have an owner.
        if !is_sandboxed || step.answer.shows("pid") || step.answer.shows("process") {
            self.server.note_found(&operation.name, step.found());
        }
    }

    pub async fn restart(&mut self) -> Result<usize, Stop> {
        self.server.restart().await?;
        self.last_write = Some(self.steps.len());
        self.steps.push(Step::default());
        Ok(self.steps.len() - 1)
    }
}

/// Placeholders stay as they are.
fn uri_of(template: &str, arguments: &Value) -> String {
    let values = json::members(arguments)
        .map(|(name, value)| (name.clone(), json::plain(value).into_owned()));
    let uri =
        UriTemplate::parse(template).map_or(template.to_owned(), |it| it.expand(&values.collect()));
    uri.replace("%7B%7B", "{{").replace("%7D%7D", "}}")
}
