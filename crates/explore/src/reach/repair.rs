//! Chooses the next try at an operation from what the refusal of the last one says.

use std::sync::LazyLock;

use mcprove_base::{json, text};
use mcprove_state::{
    map::{Fill, Recipe},
    name::Name,
};
use regex::Regex;
use serde_json::Value;

use super::pool;
use crate::{
    Explorer, found,
    operation::{Operation, Parameter, is_within, mentions},
};

const MOST_SUGGESTIONS: usize = 2;
/// A link that works in another operation is doubted only after this many changes of the other parameters.
const PROVEN: usize = 4;

/// The tries at one operation.
pub struct Search {
    /// One for each parameter, sent or not.
    fills: Vec<Fill>,
    /// The optional parts that are sent.
    parts: Vec<String>,
    after: Vec<String>,
    /// For each parameter, the guesses that have not been tried.
    untried: Vec<Vec<Fill>>,
    /// How often each parameter has been changed, with a head start for one that is proven.
    changes: Vec<usize>,
    advances: usize,
    suggested: Vec<(usize, Value)>,
    /// The optional parts that are sent only because all were added at once.
    unasked: Vec<String>,
    /// Those of them that a refusal has blamed.
    dropped: Vec<String>,
}

impl Search {
    pub fn new(explorer: &Explorer, operation: &Operation) -> Self {
        let guesses = operation
            .parameters
            .iter()
            .map(|it| explorer.guesses(operation, it));
        let mut untried: Vec<Vec<Fill>> = guesses.collect();
        let fills: Vec<Fill> = untried.iter_mut().map(|it| it.remove(0)).collect();
        let pairs = operation.parameters.iter().zip(&fills);
        let head_start = |(it, fill)| PROVEN * usize::from(explorer.works_elsewhere(it, fill));
        Self {
            changes: pairs.map(head_start).collect(),
            fills,
            parts: operation.least_parts.clone(),
            after: Vec::new(),

            untried,
            advances: 0,
            suggested: Vec::new(),
            unasked: Vec::new(),
            dropped: Vec::new(),
        }
    }

    pub fn recipe(&self, operation: &Operation) -> Recipe {
        let pairs = operation.parameters.iter().zip(&self.fills);
        let sent = pairs.filter(|(parameter, _)| self.sends(parameter));
        Recipe {
            operation: operation.title.clone(),
            arguments: sent
                .map(|(it, fill)| (it.pointer.clone(), fill.clone()))
                .collect(),
            after: self.after.clone(),
        }
    }

    /// The optional parts that no refusal has asked for.
    pub fn unasked(&self) -> &[String] {
        &self.unasked
    }

    fn sends(&self, parameter: &Parameter) -> bool {
        parameter.is_required() || self.parts.iter().any(|it| is_within(it, &parameter.part))
    }

    /// Changes the recipe, or says that there is nothing left to try.
    pub fn repair(
        &mut self,
        explorer: &Explorer,
        operation: &Operation,
        sent: &Value,
        refusal: &str,
    ) -> bool {
        // What follows the first lines is mostly a trace, or a copy of the whole schema.
        let refusal = &refusal[..refusal.floor_char_boundary(600)];
        let blamed = self.blamed(operation, sent, refusal);
        if self.drop_blamed_part(operation, &blamed, refusal)
            || self.take_suggestion(operation, sent, refusal, &blamed)
            || self.call_first(explorer, operation, refusal)
            || self.add_named_part(operation, refusal)
        {
            return true;
        }
        if self.advance(&blamed) {
            return true;
        }
        let is_stuck = self.advances >= 2 || !blamed.is_empty();
        let sent: Vec<usize> = self.sent_parameters(operation).collect();
        (is_stuck && self.add_all_parts(operation))
            || self.advance(&sent)
            || self.add_all_parts(operation)
    }

    fn sent_parameters<'s>(&'s self, operation: &'s Operation) -> impl Iterator<Item = usize> + 's {
        (0..operation.parameters.len())
            .filter(|&at| self.sends(&operation.parameters[at]) && !operation.parameters[at].is_set)
    }

    /// The parameters whose values the refusal quotes, or else those that it names.
    fn blamed(&self, operation: &Operation, sent: &Value, refusal: &str) -> Vec<usize> {
        let is_quoted = |&at: &usize| {
            let value = json::plain(
                sent.pointer(&operation.parameters[at].pointer)
                    .unwrap_or(&Value::Null),
            );
            value.len() > 1 && mentions(refusal, &value)
        };
        let quoted: Vec<usize> = self.sent_parameters(operation).filter(is_quoted).collect();
        let said = Name::of(refusal);
        let is_named = |&at: &usize| {
            operation.parameters[at]
                .name
                .words()
                .first()
                .is_some_and(|word| said.has(&[word]))
        };
        if quoted.is_empty() {
            self.sent_parameters(operation).filter(is_named).collect()
        } else {
            quoted
        }
    }

    /// Moves on to the next guess for whichever of these parameters has been changed least.
    fn advance(&mut self, parameters: &[usize]) -> bool {
        let open = parameters
            .iter()
            .filter(|&&at| !self.untried[at].is_empty());
        let Some(&at) = open.min_by_key(|&&at| self.changes[at]) else {
            return false;
        };
        self.changes[at] += 1;
        self.advances += 1;
        self.fills[at] = self.untried[at].remove(0);
        true
    }

    /// "Available sheets: Sales, Costs".
    fn take_suggestion(
        &mut self,
        operation: &Operation,
        sent: &Value,
        refusal: &str,
        blamed: &[usize],
    ) -> bool {
        let (about, values) = suggestions(refusal)
            .unwrap_or_else(|| (Name::default(), quoted_in(refusal, operation, sent)));
        let is_about = |&at: &usize| operation.parameters[at].name.shares_a_noun_with(&about);
        let suspect = blamed
            .iter()
            .copied()
            .chain(self.sent_parameters(operation))
            .find(is_about);
        let Some(at) = suspect.or(blamed.first().copied()) else {
            return false;
        };
        let mut fitting = values
            .iter()
            .filter_map(|value| pool::fitted(value, &operation.parameters[at].schema))
            .filter(|value| operation.parameters[at].accepts(value))
            .take(MOST_SUGGESTIONS);
        let Some(value) = fitting.find(|value| !self.suggested.contains(&(at, value.clone())))
        else {
            return false;
        };
        self.suggested.push((at, value.clone()));
        self.fills[at] = Fill::Value(value);
        true
    }

    /// "Call open_project first".
    fn call_first(&mut self, explorer: &Explorer, operation: &Operation, refusal: &str) -> bool {
        let is_asked_for = |other: &&Operation| {
            other.id != operation.id
                && other.has_worked()
                && !other.is_quiet
                && mentions(refusal, &other.id)
                && !self.after.contains(&other.title)
                && !explorer.needs(&other.title, &operation.title)
        };
        let asked_for = explorer.operations.iter().find(is_asked_for);
        self.after.extend(asked_for.map(|it| it.title.clone()));
        asked_for.is_some()
    }

    /// "key is required for get".
    fn add_named_part(&mut self, operation: &Operation, refusal: &str) -> bool {
        let is_missed = |it: &&Parameter| !self.sends(it) && mentions(refusal, &it.label);
        let missed = operation.parameters.iter().find(is_missed);
        self.parts.extend(missed.map(|it| it.part.clone()));
        missed.is_some()
    }

    fn add_all_parts(&mut self, operation: &Operation) -> bool {
        let recipe = self.recipe(operation);
        let parts = operation.unsent(&recipe).map(|it| it.part.clone());
        let added: Vec<String> = parts.filter(|it| !self.dropped.contains(it)).collect();
        self.parts.extend(added.clone());
        self.unasked.extend(added.clone());
        !added.is_empty()
    }

    /// "Defaults file not found", of a part that nothing had asked for.
    fn drop_blamed_part(&mut self, operation: &Operation, blamed: &[usize], refusal: &str) -> bool {
        let is_unasked = |it: &&Parameter| self.unasked.contains(&it.part);
        let is_named = |it: &&Parameter| {
            mentions(refusal, &it.label) || mentions(refusal, &text::words(&it.label).join(" "))
        };
        let named = operation
            .parameters
            .iter()
            .filter(is_unasked)
            .rfind(is_named);
        // The first is most likely the one that was missing, and only wants another value.
        let mut blamed = blamed.iter().map(|&at| &operation.parameters[at]);
        let spare = match blamed
            .clone()
            .any(|it| Some(&it.part) == self.unasked.first())
        {
            true => None,
            false => blamed.rfind(is_unasked),
        };
        let Some(part) = named.or(spare).map(|it| it.part.clone()) else {
            return false;
        };
        self.parts.retain(|it| *it != part);
        self.unasked.retain(|it| *it != part);
        self.dropped.push(part);
        true
    }
}

/// As in "must be 'code' or 'markdown'": several quoted values that are no part of the call.
fn quoted_in(refusal: &str, operation: &Operation, sent: &Value) -> Vec<Value> {
    let call = format!("{} {sent} {}", operation.id, operation.full);
    let new = quoted(refusal)
        .filter(|it| !mentions(&call, it))
        .map(Value::from);
    let values: Vec<Value> = new.filter(found::may_travel).collect();
    if values.len() > 1 { values } else { Vec::new() }
}

pub fn quoted(text: &str) -> impl Iterator<Item = &str> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| mcprove_state::regex(r#"['"`]([^'"`\s][^'"`\n]{0,60})['"`]"#));
    // The keys of a refusal in JSON offer nothing.
    let prose = if text.starts_with('{') { "" } else { text };
    QUOTED
        .captures_iter(prose)
        .filter_map(|it| Some(it.get(1)?.as_str()))
}

/// The values that a refusal or a description offers, and the words with which it does.
pub fn suggestions(refusal: &str) -> Option<(Name, Vec<Value>)> {
    static OFFER: LazyLock<Regex> = LazyLock::new(|| {
        mcprove_state::regex(
            r"(?i)\b((?:available|valid|supported|allowed|known|existing|choose from|options)[\w ]{0,30}(?::| are)|[\w ]{0,30}(?:one of|did you mean|e\.g\.|for example|such as| like)[:,]?)\s+([^\n]+)",
        )
    });
    // A list in JSON reads as prose once it is on one line, with no quotes around its key.
    static LIST: LazyLock<Regex> =
        LazyLock::new(|| mcprove_state::regex(r#""(\w+)":\s*\[([^\]]*)\]"#));
    let as_prose = |found: &regex::Captures| {
        format!(
            "{}: {}\n",
            &found[1],
            found[2].split_whitespace().collect::<Vec<_>>().join(" ")
        )
    };
    let refusal = LIST.replace_all(refusal, as_prose);
    let offer = OFFER.captures(&refusal)?;
    let list = offer[2]
        .split(". ")
        .next()
        .unwrap_or_default()
        .replace(" or ", ",");
    let items = list
        .split([',', '|'])
        .map(|item| item.trim_matches(|c: char| " '\"`[]().?\\".contains(c)));
    let values = items.map(Value::from).filter(found::may_travel).collect();
    Some((Name::of(&offer[1]), values))
}

#[test]
fn values_are_taken_from_what_a_refusal_offers() {
    for (refusal, first) in [
        (
            "No sheet 'x'. Available sheets: ['Sales 2025', 'Costs']",
            "Sales 2025",
        ),
        ("unit must be one of km, mi", "km"),
        ("{\"valid_columns\": [\n \"TODO\",\n \"DONE\"\n]}", "TODO"),
        ("Unknown zone. Did you mean \"north\"?", "north"),
    ] {
        assert_eq!(suggestions(refusal).expect(refusal).1[0], first);
    }
    assert!(suggestions("Invalid id: 7").is_none());
}
