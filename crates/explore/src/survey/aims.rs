//! The ways in which an operation might be pointed at one record.

use mcprove_base::json;
use mcprove_state::{
    map::{Fill, Recipe, Role},
    marker, name,
};

use super::Survey;
use crate::{
    Operation,
    found::{Found, Source},
    operation::Parameter,
    reach::pool,
};

/// With more operations than this, only what names suggest is tried.
const FEW_OPERATIONS: usize = 24;
const MOST_IDS: usize = 4;

/// A value by which a record might be named, with the operation that gives it.
pub struct Handle {
    pub from: String,
    pub found: Found,
}

impl Handle {
    pub fn is_id(&self) -> bool {
        matches!(self.found.source, Source::Answer(_))
    }

    fn fill(&self) -> Fill {
        Fill::Link {
            from: self.from.clone(),
            take: self.found.key.clone(),
        }
    }
}

impl Survey<'_> {
    /// What differs between two records: ids in the answers, and the texts that they were sent.
    pub(super) fn handles(&self, records: [usize; 2]) -> Vec<Handle> {
        let own_steps = |record: usize| {
            let made_at = self.tracker.store.records[record].made_at;
            self.tracker
                .scope_of(record)
                .into_iter()
                .filter(move |&it| it >= made_at)
        };
        let signs = &self.tracker.store.records[records[1]].signs;
        let mut handles: Vec<Handle> = Vec::new();
        for (one, other) in own_steps(records[0]).zip(own_steps(records[1])) {
            let (one, other) = (
                &self.tracker.walk.steps[one],
                &self.tracker.walk.steps[other],
            );
            let sent =
                self.tracker.walk.steps[self.tracker.store.records[records[1]].made_at].found();
            let sent = || {
                sent.iter()
                    .filter(|it| matches!(it.source, Source::Argument(_)))
            };
            for found in other.found() {
                let text = json::plain(&found.value);
                let is_ours =
                    !other.is_look || found.beside.as_ref().is_some_and(|it| signs.contains(it));
                let is_shared = one
                    .found()
                    .iter()
                    .any(|it| it.key == found.key && it.value == found.value)
                    && !other.is_look;
                let is_useful = match found.source {
                    Source::Argument(_) => {
                        !other.is_look && signs.iter().any(|it| text.to_lowercase().contains(it))
                    }
                    // A slug may be just what was sent, but under another name.
                    Source::Answer(_) => {
                        let is_echo = |it: &Found| {
                            json::plain(&it.value).eq_ignore_ascii_case(&text)
                                && (it.name == found.name || !marker::is_in(&text))
                        };
                        !sent().any(is_echo) && !text.contains(':') && text.len() < 80
                    }
                };
                let is_same = |it: &Handle| {
                    it.found.key == found.key
                        || (other.is_look && json::plain(&it.found.value) == text)
                };
                let is_known = handles.iter().any(is_same);
                if is_ours && is_useful && !is_shared && !is_known {
                    handles.push(Handle {
                        from: other.plan.operation.clone(),
                        found: found.clone(),
                    });
                }
            }
        }
        handles.sort_by_key(|it| (!it.is_id(), !it.found.name.is_identifier()));
        let mut ids = 0;
        handles.retain(|it| {
            ids += usize::from(it.is_id());
            !it.is_id() || ids <= MOST_IDS
        });
        handles
    }

    /// Whether a recipe takes something that belongs to one record of the kind.
    pub(super) fn names_own(&self, kind: usize, recipe: &Recipe) -> bool {
        let kind = &self.tracker.map.kinds[kind];
        recipe.links().any(|(_, from, _)| {
            from == kind.maker().title() || Some(from) == kind.id_from.as_deref()
        })
    }

    /// Whether it is about something that a record of this kind must first be given.
    pub(super) fn names_a_part(&self, kind: usize, recipe: &Recipe) -> bool {
        let (kind, explorer) = (&self.tracker.map.kinds[kind], &self.tracker.walk.explorer);
        let maker = kind.maker().title();
        recipe.links().any(|(_, from, _)| {
            from != maker && !explorer.operation(from).is_quiet && explorer.needs(from, maker)
        })
    }

    /// Recipes that give one of the operation's parameters a handle, each with that parameter. The likeliest come first.
    pub(super) fn aims(
        &self,
        kind: usize,
        operation: &Operation,
        handles: &[Handle],
    ) -> Vec<(String, Recipe)> {
        let (explorer, kind) = (&self.tracker.walk.explorer, &self.tracker.map.kinds[kind]);
        let maker = explorer.operation(kind.maker().title());
        let mut base = explorer.best_recipe(&operation.title);
        let is_same_name = |it: &Parameter, handle: &Handle| it.name == handle.found.name;
        // A key may have several parts, such as a folder and a name.
        let keys: Vec<&Fill> = kind
            .with_role(Role::Read)
            .take(1)
            .flat_map(|(_, it)| it.call.arguments.values())
            .collect();
        for parameter in &operation.parameters {
            let is_key = |it: &&Handle| {
                let is_needed =
                    parameter.is_required() || base.arguments.contains_key(&parameter.pointer);
                is_same_name(parameter, it)
                    && is_needed
                    && (keys.contains(&&it.fill()) || operation.only_reads())
            };
            if let Some(handle) = handles.iter().find(is_key)
                && self.may_name_a_record(operation, parameter)
                && !self.is_taken(operation, parameter)
            {
                base = base.with(&parameter.pointer, handle.fill());
            }
        }
        let mut aims = Vec::new();
        for parameter in operation
            .parameters
            .iter()
            .filter(|it| self.may_name_a_record(operation, it))
        {
            // Two operations, such as `add` and `add_many`, may make what one read shows.
            let is_open_to = |handle: &&Handle| {
                !self.is_taken(operation, parameter)
                    || (operation.only_reads()
                        && is_same_name(parameter, handle)
                        && handle.found.value.is_string())
            };
            for handle in handles.iter().filter(is_open_to) {
                let fits = pool::fitted(&handle.found.value, &parameter.schema)
                    .is_some_and(|it| parameter.accepts(&it));
                let around = maker.name.and(&handle.found.holder);
                let affinity = name::affinity(
                    (&parameter.name, &parameter.around),
                    (&handle.found.name, &around),
                );
                let is_sent = base.arguments.get(&parameter.pointer);
                let is_key = keys.contains(&&handle.fill());
                let score = affinity
                    + 6 * u8::from(is_sent == Some(&handle.fill()))
                    + 3 * u8::from(is_sent.is_some())
                    + 6 * u8::from(is_key && !operation.only_reads())
                    + 4 * u8::from(is_same_name(parameter, handle) && operation.only_reads())
                    + 3 * u8::from(parameter.name.is_search() && !handle.is_id());
                let is_related = operation.name.shares_a_noun_with(&maker.name)
                    || affinity >= name::LIKELY
                    || parameter.name.is_search();
                // A number that is not asked for as an id is a limit or an amount.
                let is_amount = parameter.sample.is_number()
                    && !parameter.is_identifier()
                    && (is_sent.is_none() || affinity == 0);
                let is_asked_for = if handle.is_id() {
                    parameter.is_identifier() || affinity >= name::LIKELY
                } else {
                    is_key || (operation.name.sounds_like_removing() && affinity >= name::LIKELY)
                };
                let is_new_value = !operation.only_reads() && !is_asked_for && is_sent.is_none();
                // A writer that is sent some other text of the record may store a copy of it.
                let may_copy = !operation.only_reads()
                    && !handle.is_id()
                    && !is_key
                    && affinity < name::LIKELY
                    && !operation.name.sounds_like_removing()
                    && !keys.is_empty();
                let is_text = handle.is_id() || marker::is_in(json::text(&handle.found.value));
                // A date that is no key is one end of a range, or a new value.
                let may_be_key = is_text
                    || is_key
                    || (operation.only_reads()
                        && parameter.is_required()
                        && is_same_name(parameter, handle));
                // Once a writer has the record's key, its other texts are what it writes.
                let is_content = !operation.only_reads()
                    && !parameter.is_identifier()
                    && matches!(is_sent, Some(Fill::Text(_) | Fill::Value(_)))
                    && is_key
                    && base.arguments.values().any(|it| *it == handle.fill());
                let is_makers_own = operation.title == maker.title && (!is_key || handle.is_id());
                if fits
                    && may_be_key
                    && !is_makers_own
                    && !is_content
                    && !may_copy
                    && !is_amount
                    && !is_new_value
                    && (is_related || explorer.operations.len() <= FEW_OPERATIONS)
                {
                    aims.push((
                        score,
                        parameter.pointer.clone(),
                        explorer.with_part(&base, parameter, handle.fill()),
                    ));
                }
            }
        }
        aims.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));
        aims.into_iter()
            .map(|(_, pointer, recipe)| (pointer, recipe))
            .collect()
    }

    fn may_name_a_record(&self, operation: &Operation, parameter: &Parameter) -> bool {
        parameter.is_open()
            && !parameter.is_place()
            && !parameter.name.is_process_id()
            && !operation.is_for_other_actions(parameter)
    }

    fn is_taken(&self, operation: &Operation, parameter: &Parameter) -> bool {
        self.keys
            .contains(&(operation.title.clone(), parameter.pointer.clone()))
    }

    /// Keeps a way of calling that has been seen to reach a record.
    pub(super) fn note_aim(&mut self, pointer: &str, recipe: &Recipe) {
        if !self
            .keys
            .insert((recipe.operation.clone(), pointer.to_owned()))
        {
            return;
        }
        let operation = self.tracker.walk.explorer.operation(&recipe.operation);
        let is_sent = operation
            .recipe
            .as_ref()
            .is_none_or(|it| it.arguments.contains_key(pointer));
        let explorer = &self.tracker.walk.explorer;
        if is_sent
            && !recipe
                .links()
                .any(|(_, from, _)| explorer.needs(from, &recipe.operation))
        {
            self.tracker
                .walk
                .explorer
                .operation_mut(&recipe.operation)
                .recipe = Some(recipe.clone());
        }
    }
}
