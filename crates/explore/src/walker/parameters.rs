//! A value that the schema or the server itself offers is not refused as one that it does not know.

use std::sync::LazyLock;

use mcprove_base::{json, text};
use mcprove_model::{
    ItemKind,
    trial::{Claim, Fault},
};
use mcprove_state::{
    map::{Fill, Recipe},
    verdict::Violation,
};
use regex::Regex;
use serde_json::Value;

use super::Walker;
use crate::{
    Operation, Standing, Stop,
    operation::{Parameter, mentions},
    reach::repair::suggestions,
    server::attempt,
    walk::Scope,
};

const MOST_CHOICES: usize = 12;

impl Walker<'_> {
    fn may_vary(&self, operation: &Operation) -> bool {
        let standing = self.tracker.walk.standing(&operation.title);
        matches!(standing, Standing::Free | Standing::Slow) && !operation.was_cut_off
    }

    /// For each tool that has refused every call.
    pub(super) async fn try_what_refusals_offer(&mut self) {
        let explorer = &self.tracker.walk.explorer;
        let is_wanted = |it: &Operation| {
            it.kind == ItemKind::Tool && it.was_called && !it.has_worked() && self.may_vary(it)
        };
        for title in explorer.titles(is_wanted) {
            let recipe = self.tracker.walk.explorer.best_recipe(&title);
            if self.try_what_it_offers(&recipe).await == Err(Stop::NoAnswer) {
                self.forget();
            }
        }
    }

    pub(super) async fn try_choices(&mut self, title: &str) -> Result<(), Stop> {
        let walk = &self.tracker.walk;
        let (operation, recipe) = (
            walk.operation(title).clone(),
            walk.explorer.best_recipe(title),
        );
        if !self.may_vary(&operation) || !operation.has_worked() {
            return Ok(());
        }
        let parameters = operation
            .parameters
            .iter()
            .filter(|it| !it.is_set && !operation.is_for_other_actions(it));
        let choices = parameters.flat_map(|it| {
            it.choices()
                .iter()
                .filter(|it| it.is_string())
                .map(move |choice| (it, choice))
        });
        let mut refused: Vec<(usize, &Parameter, &Value)> = Vec::new();
        for (parameter, choice) in choices.take(MOST_CHOICES) {
            let recipe = self.tracker.walk.explorer.with_part(
                &recipe,
                parameter,
                Fill::Value(choice.clone()),
            );
            let Some(step) = attempt(self.send_alone(&recipe).await)? else {
                continue;
            };
            let answer = self.tracker.walk.steps[step].answer.clone();
            let others = operation
                .parameters
                .iter()
                .filter(|it| it.pointer != parameter.pointer && !it.is_set);
            let sent = &self.tracker.walk.steps[step].sent;
            let names_a_record = recipe.links().next().is_some() || !recipe.after.is_empty();
            let is_excused = answer.is_real
                || (names_a_record && is_about_a_change(&answer.text, parameter, choice));
            if !is_excused && is_unknown_to_it(&answer.text, parameter, sent, others) {
                refused.push((step, parameter, choice));
            }
        }
        let Some(&(step, parameter, choice)) = refused.first() else {
            return Ok(());
        };
        let mut message = format!(
            "{choice} is one of the values of `{}`, but is refused with {}",
            parameter.label,
            text::quote(&self.tracker.walk.steps[step].answer.text)
        );
        for (_, parameter, choice) in &refused[1..] {
            message += &format!("; so is {choice} for `{}`", parameter.label);
        }
        let violation = Violation::new(Fault::Parameter, title, "choice", message);
        let violation = refused.iter().fold(violation, |it, (step, ..)| {
            it.then(*step, [Claim::Accepted])
        });
        self.expect(None, violation).await
    }

    async fn send_alone(&mut self, recipe: &Recipe) -> Result<usize, Stop> {
        let plan = self.tracker.walk.plan(recipe, &mut Scope::new()).await?;
        self.tracker.walk.send(&plan).await
    }

    /// "No section x. Available: usage", and then the same for `usage`.
    async fn try_what_it_offers(&mut self, recipe: &Recipe) -> Result<(), Stop> {
        let operation = self.tracker.walk.operation(&recipe.operation).clone();
        let sent = operation
            .parameters
            .iter()
            .filter(|it| it.is_text() && !it.is_set && recipe.arguments.contains_key(&it.pointer));
        let [parameter] = sent.collect::<Vec<_>>()[..] else {
            return Ok(());
        };
        let offered = |walker: &Self, step: usize| {
            let answer = &walker.tracker.walk.steps[step].answer;
            suggestions(&answer.text)
                .filter(|_| !answer.is_real)
                .map_or(Vec::new(), |(_, values)| values)
        };
        let first = self.send_alone(recipe).await?;
        let [value, _, ..] = &offered(self, first)[..] else {
            return Ok(());
        };
        // An offer is about this parameter only if the refusal is about its value.
        let refused = &self.tracker.walk.steps[first];
        let sent = refused
            .sent
            .pointer(&parameter.pointer)
            .map_or("", json::text);
        if !mentions(&refused.answer.text, sent) {
            return Ok(());
        }
        let step = self
            .send_alone(&recipe.with(&parameter.pointer, Fill::Value(value.clone())))
            .await?;
        let is_quoted_too = self.tracker.walk.steps[step]
            .answer
            .times(&json::text(value).to_lowercase())
            > 1;
        if !offered(self, step).contains(value) || !is_quoted_too {
            return Ok(());
        }
        let message = format!(
            "it refuses {value} for `{}`, in an answer that offers that very value",
            parameter.label
        );
        let violation = Violation::new(Fault::Parameter, &recipe.operation, "offered", message);
        self.expect(None, violation.then(step, [Claim::Accepted]))
            .await
    }
}

/// The start of a refusal, up to the values that it offers.
fn complaint_in(refusal: &str) -> &str {
    let opening = &refusal[..refusal.floor_char_boundary(300)];
    opening.split(" one of").next().unwrap_or_default()
}

/// As in "invalid change from done to open".
fn is_about_a_change(refusal: &str, parameter: &Parameter, sent: &Value) -> bool {
    let mut others = parameter.choices().iter().filter(|it| *it != sent);
    let said = complaint_in(refusal);
    others.any(|it| mentions(said, json::text(it))) && !said.contains("CHECK")
}

/// Whether a refusal is about the value itself, and not about another argument.
fn is_unknown_to_it<'p>(
    refusal: &str,
    parameter: &Parameter,
    sent: &Value,
    mut others: impl Iterator<Item = &'p Parameter>,
) -> bool {
    static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
        mcprove_state::regex(
            r"(?i-u)invalid|unknown|must be one|not a valid|check constraint|keyerror",
        )
    });
    let value_of = |it: &Parameter| sent.pointer(&it.pointer).map_or("", json::text);
    let value = value_of(parameter);
    // Another argument may not go with this choice, as a unit of length does not with weights.
    let is_quoted = |text: &str| text != value && mentions(refusal, text);
    let opening = &refusal[..refusal.floor_char_boundary(300)];
    let said = complaint_in(refusal);
    // Where it lists the choices that it does take, no text is to blame.
    let mut choices = parameter.choices().iter().map(json::text);
    let lists_choices = choices.any(|it| it != value && mentions(&opening[said.len()..], it));
    let is_named = |it: &Parameter| mentions(said, &it.label) && !(lists_choices && it.is_text());
    UNKNOWN.is_match(opening)
        && (mentions(opening, value) || mentions(opening, &parameter.label))
        && !others.any(|it| is_named(it) || is_quoted(value_of(it)))
}
