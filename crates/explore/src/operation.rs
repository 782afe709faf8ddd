//! An operation: a tool, one `action` of a tool, or a resource, and the way of calling it that works.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use fastrand::Rng;
use mcprove_base::json;
use mcprove_model::{ItemKind, arguments};
use mcprove_schema::{
    generate::{Generator, Style},
    walk::{self, Slot},
};
use mcprove_state::{
    habits::{self, Habit},
    map::Recipe,
    name::Name,
};
use serde_json::{Value, json};

use crate::Known;

const MOST_ACTIONS: usize = 12;
const MOST_PARAMETERS: usize = 60;

#[derive(Clone)]
pub struct Operation {
    /// For a person: `get_note`, or `store (get)`.
    pub title: String,
    /// The tool's name, or the resource's URI or template.
    pub id: String,
    pub kind: ItemKind,
    pub definition: Arc<Value>,
    /// Arguments with every optional part.
    pub full: Value,
    /// Otherwise none could be made that fit its schema.
    pub has_arguments: bool,
    /// The arguments that first worked, or else the first that were sent.
    pub example: Option<Value>,
    pub was_called: bool,
    /// A call wanted the network, which the sandbox does not have.
    pub was_cut_off: bool,
    /// By its annotations, or by the user's word.
    pub is_read_only: bool,
    /// It has shown no sign of changing anything.
    pub(crate) is_quiet: bool,
    pub(crate) generator: Arc<Generator>,
    pub(crate) action: Option<String>,
    /// The action, and the tool's name.
    pub(crate) name: Name,
    pub(crate) parameters: Vec<Parameter>,
    optional_parts: Vec<String>,
    /// The optional parts that the schema cannot do without, such as one of a `oneOf`.
    pub(crate) least_parts: Vec<String>,
    pub(crate) recipe: Option<Recipe>,
    /// The operation whose records it lists.
    pub(crate) filled_by: Option<String>,
    /// Every other operation has been tried before it, to see whether that makes it work.
    pub(crate) has_sought_enabler: bool,
    /// Its name has a verb that a model proposed.
    pub(crate) is_role_guessed: bool,
    /// A call did what its annotations rule out.
    pub(crate) seems_to_break_promise: bool,
}

/// A place in the arguments that takes one plain value.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub pointer: String,
    /// As the schema spells it.
    pub label: String,
    pub name: Name,
    /// The names around it: its operation's, and that of the object that holds it.
    pub around: Name,
    pub schema: Value,
    /// From its schema, its list's, or the line of the tool's description that starts with its name.
    pub description: String,
    /// The generator's choice.
    pub sample: Value,
    /// The pointer of the innermost optional part that holds it, or nothing.
    pub part: String,
    /// The action, or a value that the user gave.
    pub is_set: bool,
}

/// Whether a text holds these characters, and not just as part of a longer word.
pub fn mentions(text: &str, wanted: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let (text, wanted) = (text.to_lowercase(), wanted.to_lowercase());
    let mut places = text.match_indices(&wanted);
    !wanted.is_empty()
        && places.any(|(at, _)| {
            !text[..at].ends_with(is_in_word) && !text[at + wanted.len()..].starts_with(is_in_word)
        })
}

pub fn is_within(inner: &str, outer: &str) -> bool {
    let rest = inner.strip_prefix(outer);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Parameter {
    pub fn choices(&self) -> &[Value] {
        json::items(&self.schema["enum"])
    }

    pub fn is_text(&self) -> bool {
        self.sample.is_string() && self.choices().is_empty()
    }

    /// Whether it takes any text or any number, as an id or a query does.
    pub fn is_open(&self) -> bool {
        !self.is_set
            && self.choices().is_empty()
            && (self.sample.is_string() || self.sample.is_number())
    }

    pub fn is_required(&self) -> bool {
        self.part.is_empty()
    }

    /// By its name, or by the words with which its description opens.
    pub fn is_identifier(&self) -> bool {
        let opening: Vec<&str> = self.description.split_whitespace().take(3).collect();
        // As in "number of the room", though not in "number of rooms".
        let is_of_one = matches!(opening[..], [word, "of", "the" | "a" | "an"] if Name::of(word).is_identifier());
        self.name.is_identifier()
            || is_of_one
            || Name::of(&opening.join(" ")).has(&["id", "identifier", "uuid"])
    }

    /// A place in a list is no key, since it shifts.
    pub fn is_place(&self) -> bool {
        self.name.has(&["index", "position"])
    }

    pub fn bounds(&self) -> (f64, f64) {
        let bound = |own: &str, exclusive: &str, step: f64| {
            self.schema[own]
                .as_f64()
                .or(self.schema[exclusive].as_f64().map(|it| it + step))
        };
        (
            bound("minimum", "exclusiveMinimum", 0.01).unwrap_or(f64::MIN),
            bound("maximum", "exclusiveMaximum", -0.01).unwrap_or(f64::MAX),
        )
    }

    pub fn accepts(&self, value: &Value) -> bool {
        Generator::new(&self.schema).accepts(value)
    }
}

impl Operation {
    /// One for the item, or one for each of its actions.
    pub(crate) fn all_of(
        kind: ItemKind,
        item: &Value,
        is_read_only: bool,
        known: &Known,
        rng: &mut Rng,
    ) -> Vec<Self> {
        let id = kind.id_of(item);
        let generator = Arc::new(Generator::new(&without_empty_defaults(&arguments::schema(
            kind, item,
        ))));
        let mut draw = |style| {
            let value = generator.value(style, rng, &|name, _| known.values.get(name).cloned());
            value.filter(Value::is_object)
        };
        let least = draw(Style::Minimal);
        let given = &known.arguments[id];
        let full = draw(Style::Full).or(least.clone());
        let has_arguments = full.is_some() || generator.root().is_null() || given.is_object();
        let mut full = full.unwrap_or(json!({}));
        for (name, value) in json::members(given) {
            full[name] = value.clone();
        }
        let slots = walk::slots(generator.root(), &full);
        let is_given = |slot: &Slot| {
            json::segments(&slot.pointer)
                .next()
                .is_some_and(|it| given.get(it).is_some())
        };
        let optional: Vec<&str> = slots
            .iter()
            .filter(|it| !it.required && !is_given(it))
            .map(|it| it.pointer.as_str())
            .collect();
        let switch = slots.iter().find(|slot| is_switch(slot) && !is_given(slot));
        let actions: Vec<Option<&Value>> = match switch {
            Some(slot) => json::items(&slot.schema["enum"])
                .iter()
                .take(MOST_ACTIONS)
                .map(Some)
                .collect(),
            None => vec![None],
        };
        let (definition, description) = (Arc::new(item.clone()), json::text(&item["description"]));
        let operation = |action: Option<&Value>| {
            let name = match action {
                Some(action) => Name::of(json::text(action)).and(&Name::of(id)),
                None => Name::of(id).or_verb_of(description),
            };
            let parameter = |slot: &Slot| {
                let action = action.filter(|_| switch.is_some_and(|it| it.pointer == slot.pointer));
                let part = optional
                    .iter()
                    .rfind(|part| action.is_none() && is_within(&slot.pointer, part));
                let holder = json::segments(&slot.pointer)
                    .next()
                    .filter(|it| *it != slot.name);
                Parameter {
                    pointer: slot.pointer.clone(),
                    label: slot.name.clone(),
                    name: Name::of(&slot.name),
                    around: name.and(&Name::of(&holder.unwrap_or_default())),
                    schema: slot.schema.clone(),
                    description: description_of(slot, &slots, description),
                    sample: action.unwrap_or(&slot.value).clone(),
                    part: part.map_or(String::new(), |part| (*part).to_owned()),
                    is_set: action.is_some()
                        || is_given(slot)
                        || known.values.get(&slot.name).is_some()
                        || slot.schema.get("const").is_some(),
                }
            };
            let is_leaf = |slot: &&Slot| {
                json::members(&slot.value).next().is_none() && json::items(&slot.value).is_empty()
            };
            let parameters: Vec<Parameter> = slots.iter().filter(is_leaf).map(parameter).collect();
            let is_needed = |part: &&&str| {
                let has_value =
                    |it: &Parameter| it.part == **part && known.values.get(&it.label).is_some();
                least.as_ref().is_some_and(|it| it.pointer(part).is_some())
                    || parameters.iter().any(has_value)
            };
            let action = action.map(|it| json::plain(it).into_owned());
            Self {
                title: action
                    .as_ref()
                    .map_or(id.to_owned(), |it| format!("{id} ({it})")),
                id: id.to_owned(),
                least_parts: optional
                    .iter()
                    .filter(is_needed)
                    .map(|it| (*it).to_owned())
                    .collect(),
                optional_parts: optional.iter().map(|it| (*it).to_owned()).collect(),
                definition: definition.clone(),
                generator: generator.clone(),
                full: full.clone(),
                name: name.clone(),
                kind,
                action,
                is_read_only,
                has_arguments,
                parameters,
                recipe: None,
                example: None,
                filled_by: None,
                was_called: false,
                was_cut_off: false,
                is_quiet: is_read_only,
                has_sought_enabler: false,
                is_role_guessed: false,
                seems_to_break_promise: false,
            }
        };
        actions.into_iter().map(operation).collect()
    }

    pub fn has_worked(&self) -> bool {
        self.recipe.is_some()
    }

    /// Both its words and what it was seen to do say so.
    pub fn only_reads(&self) -> bool {
        self.is_quiet && self.seems_to_read()
    }

    pub(crate) fn parameter(&self, pointer: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|it| it.pointer == pointer)
    }

    pub(crate) fn description(&self) -> &str {
        json::text(&self.definition["description"])
    }

    pub(crate) fn hint(&self, annotation: &str) -> Option<bool> {
        self.definition["annotations"][annotation].as_bool()
    }

    pub(crate) fn seems_to_read(&self) -> bool {
        let is_for_other_actions = self.action.is_some();
        let is_marked_otherwise =
            self.hint("readOnlyHint").is_some() || self.hint("destructiveHint") == Some(true);
        self.is_read_only
            || (self.name.sounds_like_reading() && (!is_marked_otherwise || is_for_other_actions))
    }

    /// What its name and its descriptions own up to.
    pub(crate) fn habits(&self) -> BTreeSet<Habit> {
        let parameters = self.parameters.iter().map(|it| it.description.as_str());
        let mut habits = habits::described(&parameters.collect::<Vec<_>>().join(". "));
        // A parameter such as `include_deleted` does not describe the calls that leave it out.
        habits.retain(|it| {
            ![
                Habit::KeepsHistory,
                Habit::ShowsRemoved,
                Habit::KeepsParts,
                Habit::Shares,
            ]
            .contains(it)
        });
        let sentences = self.description().split_inclusive(['.', '\n']);
        habits.extend(habits::described(
            &sentences
                .filter(|it| !self.is_about_other_actions(it))
                .collect::<String>(),
        ));
        let named = habits::described(&self.name.words().join(" "));
        habits.extend(
            named
                .into_iter()
                .filter(|it| [Habit::Overwrites, Habit::ChangesOthers, Habit::Shares].contains(it)),
        );
        habits
    }

    /// The parameters that a recipe leaves out, but for those that are described as other actions'.
    pub(crate) fn unsent<'o>(&'o self, recipe: &'o Recipe) -> impl Iterator<Item = &'o Parameter> {
        let parameters = self.parameters.iter().take(MOST_PARAMETERS);
        parameters.filter(|it| {
            !recipe.arguments.contains_key(&it.pointer) && !self.is_for_other_actions(it)
        })
    }

    pub(crate) fn is_for_other_actions(&self, parameter: &Parameter) -> bool {
        self.is_about_other_actions(&parameter.description)
    }

    fn is_about_other_actions(&self, said: &str) -> bool {
        let Some(action) = &self.action else {
            return false;
        };
        let switch = self
            .parameters
            .iter()
            .find(|it| it.is_set && it.sample == **action);
        let is_named = |action: &str| mentions(said, action);
        !is_named(action)
            && switch.is_some_and(|it| it.choices().iter().any(|other| is_named(json::text(other))))
    }

    /// Arguments that hold these values, by pointer, and no optional part besides theirs.
    pub(crate) fn arguments(&self, values: &BTreeMap<String, Value>) -> Value {
        let mut arguments = self.full.clone();
        for (pointer, value) in values {
            if let Some(place) = arguments.pointer_mut(pointer) {
                *place = value.clone();
            }
        }
        for part in &self.optional_parts {
            if !values.keys().any(|it| is_within(it, part)) {
                arguments = json::with(&arguments, part, None);
            }
        }
        arguments
    }
}

/// Whether a parameter chooses what the tool does.
fn is_switch(slot: &Slot) -> bool {
    let choices = json::items(&slot.schema["enum"]);
    let names_a_deed = |choice: &&Value| {
        let name = Name::of(json::text(choice));
        name.sounds_like_reading() || name.sounds_like_writing()
    };
    slot.pointer.matches('/').count() == 1
        && choices.len() > 1
        && (Name::of(&slot.name).has(&["action", "operation", "op"])
            || (choices.iter().filter(names_a_deed).count() * 2 > choices.len() && slot.required))
}

fn description_of(slot: &Slot, slots: &[Slot], of_tool: &str) -> String {
    let list = slots
        .iter()
        .find(|it| Some(it.pointer.as_str()) == slot.pointer.strip_suffix("/0"));
    let own = [Some(slot), list]
        .into_iter()
        .flatten()
        .find_map(|it| it.schema["description"].as_str());
    // As in a docstring's "Args:".
    let line = of_tool.lines().find_map(|line| {
        let rest = line
            .trim_start_matches([' ', '\t', '-', '*', '`'])
            .strip_prefix(slot.name.as_str())?;
        let (between, said) = rest.split_once([':', '-'])?;
        let is_about_it = between.trim_matches([' ', '`']).is_empty() || between.starts_with(" (");
        is_about_it.then_some(said.trim())
    });
    own.or(line).unwrap_or_default().to_owned()
}

/// An empty default shows nothing of what a list holds.
fn without_empty_defaults(schema: &Value) -> Value {
    let empty = walk::subschemas(schema)
        .into_iter()
        .filter(|(_, it)| it["default"] == json!([]));
    empty.fold(schema.clone(), |schema, (pointer, _)| {
        json::with(&schema, &format!("{pointer}/default"), None)
    })
}
