//! The values to try for a parameter, the likeliest first.

use std::sync::LazyLock;

use mcprove_base::{json, text};
use mcprove_schema::words;
use mcprove_state::{
    map::{Fill, Recipe},
    marker,
    name::LIKELY,
};
use regex::Regex;
use serde_json::Value;

use super::{
    paths::{fixed, fresh, is_new_path},
    pool, repair,
};
use crate::{
    Explorer, files,
    found::Source,
    operation::{Operation, Parameter, is_within, mentions},
    values::{FUTURE, PAST, Values},
};

const MOST_LINKS: usize = 4;
/// Above the largest process id of any system that we run on.
pub const NO_SUCH_PROCESS: u32 = 4_194_399;
/// Stands for a record's number where naming a real one could do harm.
pub const NO_SUCH_RECORD: u32 = 987_654_321;

impl Explorer {
    /// Never empty.
    pub(crate) fn guesses(&self, operation: &Operation, parameter: &Parameter) -> Vec<Fill> {
        let sample = Fill::Value(parameter.sample.clone());
        if parameter.is_set {
            return vec![sample];
        }
        let all = if !parameter.choices().is_empty() {
            [
                vec![sample.clone()],
                fixed(parameter.choices().iter().take(6).cloned()),
            ]
            .concat()
        } else if parameter.sample.is_string() || parameter.sample.is_number() {
            let is_usable = |fill: &&Fill| !matches!(fill, Fill::Link { from, .. } if self.needs(from, &operation.title));
            let needs_new_path = parameter.name.is_path() && is_new_path(operation, parameter);
            let may_share = !self.must_spare_others(operation) && !needs_new_path;
            let worked = self
                .worked
                .get(&parameter.label)
                .filter(is_usable)
                .filter(|_| may_share)
                .cloned();
            let mut guesses = self.plain_guesses(operation, parameter);
            // What a maker is sent as a name must be new, and a thing of our own is safer to change.
            let keeps_first = match guesses.first() {
                Some(Fill::Text(_)) => {
                    !operation.seems_to_read()
                        && (parameter.name.is_identifier_or_label() || is_prose(parameter))
                }
                Some(Fill::Link { .. }) => parameter.name.is_path() || parameter.is_identifier(),
                _ => false,
            };
            guesses.splice(usize::from(keeps_first)..usize::from(keeps_first), worked);
            guesses
        } else if let Some(flag) = parameter.sample.as_bool()
            && !self.must_spare_others(operation)
        {
            fixed([flag, !flag])
        } else {
            Vec::new()
        };
        let is_full_valid = operation.generator.accepts(&operation.full);
        let fits = |fill: &Fill| {
            let with = |value| json::with(&operation.full, &parameter.pointer, Some(value));
            !is_full_valid
                || self
                    .example(fill, parameter)
                    .is_some_and(|value| operation.generator.accepts(&with(value)))
        };
        let mut guesses = Vec::new();
        for fill in all {
            if !guesses.contains(&fill) && fits(&fill) {
                guesses.push(fill);
            }
        }
        if guesses.is_empty() {
            guesses.push(sample);
        }
        guesses
    }

    /// The recipe with this parameter too, and the best guess for all else that it then takes.
    pub(crate) fn with_part(&self, recipe: &Recipe, added: &Parameter, fill: Fill) -> Recipe {
        let (operation, mut recipe) = (
            self.operation(&recipe.operation),
            recipe.with(&added.pointer, fill),
        );
        for other in &operation.parameters {
            let is_needed = other.is_required() || is_within(&added.part, &other.part);
            if is_needed && !recipe.arguments.contains_key(&other.pointer) {
                recipe.arguments.insert(
                    other.pointer.clone(),
                    self.guesses(operation, other).remove(0),
                );
            }
        }
        recipe
    }

    fn example(&self, fill: &Fill, parameter: &Parameter) -> Option<Value> {
        match fill {
            Fill::Drawn => Some(parameter.sample.clone()),
            Fill::Link { from, take } => {
                let offers =
                    self.pool
                        .ranked(&parameter.name, &parameter.around, &parameter.schema);
                let (_, offer) = offers
                    .iter()
                    .find(|(_, it)| it.from.as_ref() == Some(from) && it.found.key == *take)?;
                pool::fitted(&offer.found.value, &parameter.schema)
            }
            _ => Values::default().of(fill, parameter, &mut fastrand::Rng::with_seed(0)),
        }
    }

    fn plain_guesses(&self, operation: &Operation, parameter: &Parameter) -> Vec<Fill> {
        let (likely, unlikely) = self.links(operation, parameter);
        if parameter.name.is_process_id() {
            let none = pool::fitted(&NO_SUCH_PROCESS.into(), &parameter.schema);
            return [likely, fixed(none)].concat();
        }
        let must_spare_others = self.must_spare_others(operation);
        let own = if let Some(numbers) = numbers(parameter, must_spare_others) {
            numbers
        } else if let Some(paths) = self.paths(operation, parameter) {
            if self.has_stand_in {
                // To an API, a `repo` or a `path` is mostly a name, and no place on this machine.
                return [vec![fresh("{}")], likely, paths, unlikely].concat();
            }
            let names_its_kind = !files::kinds_in(&parameter.label).is_empty();
            return match (
                is_new_path(operation, parameter),
                operation.seems_to_read() || parameter.name.is_folder() || names_its_kind,
            ) {
                (false, false) => [likely, paths, unlikely].concat(),
                _ => [&paths[..paths.len().min(2)], &likely, &paths, &unlikely].concat(),
            };
        } else {
            texts(operation, parameter, must_spare_others)
        };
        // Any other operation is first sent a new text. If that names something, the refusal says so.
        let only_names = operation.seems_to_read() || operation.name.sounds_like_removing();
        let is_reference = parameter.is_identifier()
            || (parameter.is_text() && only_names && !is_prose(parameter));
        let names_a_parent = parameter.is_text()
            && parameter.name.words().len() > 1
            && parameter.name.is_identifier_or_label()
            && !parameter.name.shares_a_noun_with(&operation.name);
        let is_quantity = parameter.sample.is_number() && !parameter.is_identifier();
        // Whatever it is called, it is named after something that the server gave a new record.
        let ranked = self
            .pool
            .ranked(&parameter.name, &parameter.around, &parameter.schema);
        let is_about_an_id = ranked.first().is_some_and(|(score, offer)| {
            *score >= 9
                && offer.is_made
                && matches!(offer.found.source, Source::Answer(_))
                && parameter.is_required()
                && !marker::is_in(json::text(&offer.found.value))
        });
        // As in "the hash that read_file gave".
        let is_said_to_be_given = ranked.first().is_some_and(|(_, offer)| {
            let source = offer.from.as_deref().map(|it| &self.operation(it).id);
            offer.found.name == parameter.name
                && source.is_some_and(|it| mentions(&parameter.description, it))
        });
        if words::is_duration(&parameter.label) {
            own
        } else if is_about_an_id
            || (is_said_to_be_given && !is_quantity)
            || ((is_reference || names_a_parent) && !is_quantity && !parameter.name.is_search())
        {
            let early = if parameter.is_identifier() {
                1
            } else {
                own.len()
            };
            [likely, own[..early].to_vec(), unlikely, own].concat()
        } else {
            [own[..1].to_vec(), likely, own, unlikely].concat()
        }
    }

    /// What other operations yield: the likely, and the rest.
    fn links(&self, operation: &Operation, parameter: &Parameter) -> (Vec<Fill>, Vec<Fill>) {
        let is_process = parameter.name.is_process_id();
        let must_spare_others =
            self.must_spare_others(operation) && !is_process && !only_refers(operation, parameter);
        let (mut likely, mut unlikely) = (Vec::new(), Vec::new());
        for (score, offer) in
            self.pool
                .ranked(&parameter.name, &parameter.around, &parameter.schema)
        {
            let source = offer.from.as_deref().map(|it| self.operation(it));
            let is_ours = |it: &Operation| {
                offer
                    .found
                    .is_sure_to_be_ours(&it.name, (&parameter.name, &parameter.around))
            };
            let is_no_path =
                parameter.name.is_path() && !json::text(&offer.found.value).contains(['/', '.']);
            if (!offer.is_made && (must_spare_others || is_process || is_no_path))
                || source.is_some_and(|it| {
                    (must_spare_others && !is_ours(it)) || self.needs(&it.title, &operation.title)
                })
            {
                continue;
            }
            let fill = match source {
                Some(source) => Fill::Link {
                    from: source.title.clone(),
                    take: offer.found.key.clone(),
                },
                None => Fill::Value(
                    pool::fitted(&offer.found.value, &parameter.schema).unwrap_or_default(),
                ),
            };
            // As in "the id that create_note gave".
            let is_named = source.is_some_and(|it| parameter.description.contains(&it.id))
                && matches!(offer.found.source, Source::Answer(_))
                && offer.found.name.is_identifier();
            let list = if score >= LIKELY || is_named {
                &mut likely
            } else {
                &mut unlikely
            };
            if list.len() < MOST_LINKS {
                list.push(fill);
            }
        }
        (likely, unlikely)
    }
}

/// Whether a parameter names what a new part of one of our records points to, as an order's line
/// names a product. The record that gets the part comes first, and is named as the operation is.
pub fn only_refers(operation: &Operation, parameter: &Parameter) -> bool {
    let owner = operation
        .parameters
        .iter()
        .find(|it| it.is_identifier() && it.is_required());
    operation.name.sounds_like_making()
        && owner.is_some_and(|it| {
            it.pointer != parameter.pointer && it.name.shares_a_noun_with(&operation.name)
        })
        && !parameter.name.shares_a_noun_with(&operation.name)
}

/// Text that a person writes, as against one that names something.
fn is_prose(parameter: &Parameter) -> bool {
    parameter.name.has(&[
        "text",
        "content",
        "body",
        "description",
        "message",
        "comment",
        "summary",
        "value",
        "new",
    ])
}

fn numbers(parameter: &Parameter, must_spare_others: bool) -> Option<Vec<Fill>> {
    parameter
        .sample
        .is_number()
        .then(|| match must_spare_others && parameter.is_identifier() {
            true => fixed([NO_SUCH_RECORD]),
            false if words::is_duration(&parameter.label) => fixed([parameter.sample.clone()]),
            // Numbering starts at 0 about as often as at the 1 that is tried first.
            false => fixed([parameter.sample.clone(), 0.into(), 2.into()]),
        })
}

/// Never empty.
fn texts(operation: &Operation, parameter: &Parameter, must_spare_others: bool) -> Vec<Fill> {
    let sample = json::text(&parameter.sample);
    let about = format!(
        "{} {} {}",
        operation.id,
        operation.description(),
        parameter.description.as_str()
    );
    let mut guesses = Vec::new();
    if parameter.name.has(&["sql", "query", "statement", "cypher"]) {
        guesses.extend(statements(
            operation,
            &format!("{about} {}", parameter.label),
        ));
    }
    if parameter.name.is_command() {
        // In a list, the first item is the program alone.
        let is_list = parameter.pointer.ends_with("/0");
        guesses.push(match is_list {
            true => Fill::Value("echo".into()),
            false => fresh("echo {}"),
        });
    }
    // As in "Allowed commands: ls, cat".
    let offered = operation
        .description()
        .lines()
        .filter_map(repair::suggestions);
    let mut offered = offered.filter(|(about, _)| parameter.name.shares_a_noun_with(about));
    guesses.extend(fixed(
        offered.next().into_iter().flat_map(|(_, it)| it).take(2),
    ));
    let is_generic = sample.is_empty() || sample == words::string_for(&parameter.label, "", None);
    let marked = if sample.ends_with("@mcprove.invalid") {
        fresh("{}@mcprove.invalid")
    } else if sample.starts_with("https://mcprove.invalid") {
        fresh("https://mcprove.invalid/{}")
    } else {
        fresh("{}")
    };
    let has_form = parameter
        .schema
        .get("pattern")
        .or(parameter.schema.get("format"))
        .is_some();
    let is_free = is_generic
        && (words::is_free_text(&parameter.label)
            || sample.contains("mcprove.invalid/")
            || sample.contains('@'));
    let must_be_new = operation.name.sounds_like_making()
        && (parameter.name.is_identifier_or_label() || is_prose(parameter));
    let names_others = must_spare_others && (parameter.is_identifier() || sample.contains('*'));
    if names_others {
        guesses.extend([marked, Fill::Value(NO_SUCH_RECORD.to_string().into())]);
        return guesses;
    }
    if parameter.name.has(&["pattern", "regex"]) && !text::has_word(&about, &["glob"]) {
        guesses.push(Fill::Value("e".into()));
    }
    let forms = |about: &str| fixed(words::for_description(about));
    let is_wording = is_prose(parameter)
        || parameter.name.is_identifier_or_label()
        || parameter.name.is_search();
    if is_generic && !is_wording && !has_form {
        guesses.extend(
            forms(&format!(
                "{} {}",
                parameter.label,
                parameter
                    .description
                    .as_str()
                    .split('.')
                    .next()
                    .unwrap_or_default()
            ))
            .into_iter()
            .take(1),
        );
    }
    if is_free || must_be_new {
        guesses.push(marked.clone());
    }
    if has_form && must_be_new {
        guesses.push(Fill::Drawn);
    }
    let listed = repair::suggestions(&parameter.description).map(|(_, values)| values);
    guesses.extend(fixed(listed.into_iter().flatten().take(2)));
    guesses.extend(fixed([sample]));
    guesses.extend(fixed(
        repair::quoted(&parameter.description)
            .take(3)
            .filter(|it| !it.contains("://")),
    ));
    guesses.extend(forms(&format!(
        "{} {}",
        parameter.description.as_str(),
        operation.id
    )));
    guesses.push(marked);
    // The one value that the schema suggests may have been used up.
    guesses.extend(parameter.schema.get("pattern").map(|_| Fill::Drawn));
    let dated = guesses
        .into_iter()
        .flat_map(|it| as_dates(it, operation, parameter));
    dated.collect()
}

/// A writer gets a new date each time. A reader's first date is early, and any other one late.
fn as_dates(fill: Fill, operation: &Operation, parameter: &Parameter) -> Vec<Fill> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        mcprove_state::regex(
            r"^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+Z?)?|[0-9]{2}:[0-9]{2})$",
        )
    });
    let Fill::Value(Value::String(sample)) = &fill else {
        return vec![fill];
    };
    if !DATE.is_match(sample) {
        return vec![fill];
    }
    let Some(rest) = sample.get(4..).filter(|it| it.starts_with('-')) else {
        return vec![Fill::Date(sample.clone()), fill];
    };
    let mut earlier = operation
        .parameters
        .iter()
        .take_while(|it| it.pointer != parameter.pointer);
    let is_first = !earlier.any(|it| {
        DATE.is_match(json::text(&it.sample)) || (it.is_text() && it.description.contains("YYYY"))
    });
    match operation.seems_to_read() {
        true => vec![
            Fill::Value(format!("{}{rest}", if is_first { 2001 } else { 2061 }).into()),
            fill,
        ],
        false => vec![
            Fill::Date(format!("{FUTURE}{rest}")),
            Fill::Date(format!("{PAST}{rest}")),
            fill,
        ],
    }
}

fn statements(operation: &Operation, about: &str) -> Vec<Fill> {
    let mut statements = Vec::new();
    if text::has_word(about, &["cypher"]) {
        statements.push(Fill::Value("MATCH (n) RETURN n LIMIT 1".into()));
    }
    if text::has_word(about, &["sql", "sqlite", "duckdb"]) {
        statements.push(Fill::Value("SELECT 1".into()));
        if !operation.seems_to_read() {
            statements.push(fresh("CREATE TABLE {} (id INTEGER, name TEXT)"));
        }
    }
    statements
}
