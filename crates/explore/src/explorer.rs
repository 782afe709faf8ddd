//! All that has been learned of a server. It outlives each process, and each walk.

use std::collections::HashMap;

use fastrand::Rng;
use mcprove_base::text;
use mcprove_model::{ItemKind, trial::Fault};
use mcprove_schema::words;
use mcprove_state::{
    map::{Fill, Map, Next, Recipe, Role},
    name::{LIKELY, Name},
};
use serde_json::Value;

use crate::{
    Files, Operation,
    reach::pool::{self, Pool},
    values::Values,
};

/// What the user and the sandbox tell us before any call is made.
#[derive(Clone, Default)]
pub struct Known {
    /// Arguments that a tool accepts, by tool.
    pub arguments: Value,
    /// Values for a parameter of any tool, by its name.
    pub values: Value,
    pub files: Files,
    pub is_sandboxed: bool,
    pub data: Data,
    /// A stand-in answers for the API, so a call that turns to the network can still work.
    pub has_stand_in: bool,
    pub seed: u64,
    /// Markers that an earlier run may have left behind.
    pub skipped_markers: u32,
    /// The identities to keep apart. The first makes the records.
    pub users: Vec<String>,
    /// A walk tests nothing else.
    pub is_only_for_users: bool,
}

/// What the user has said of the server's data.
#[derive(Clone, Copy, Default)]
pub struct Data {
    /// Records that we did not make may be changed and removed, although there is no sandbox.
    pub is_disposable: bool,
    /// A fresh start puts it back, although there is no sandbox.
    pub has_reset: bool,
    /// It may be kept in a service, where no write shows as an effect.
    pub has_services: bool,
}

#[derive(Clone, Default)]
pub struct Explorer {
    pub operations: Vec<Operation>,
    by_title: HashMap<String, usize>,
    /// Absent until the survey has been made, or the user has given one.
    pub(crate) map: Option<Map>,
    pub(crate) is_map_given: bool,
    pub(crate) values: Values,
    pub(crate) rng: Rng,
    pub(crate) pool: Pool,
    /// By parameter name, the last value of any operation that took some finding.
    pub(crate) worked: HashMap<String, Fill>,
    pub(crate) files: Files,
    pub(crate) is_sandboxed: bool,
    pub(crate) users: Vec<String>,
    pub(crate) is_only_for_users: bool,
    pub(crate) data: Data,
    pub(crate) has_stand_in: bool,
    /// Each violation that has been confirmed: its fault, operation, kind of record and cause.
    pub(crate) confirmed: Vec<(Fault, String, Option<usize>, &'static str)>,
}

impl Explorer {
    /// Each item is a tool, a resource or a template, with whether it is known to be read-only.
    pub fn new(items: &[(ItemKind, &Value, bool)], known: &Known) -> Self {
        let mut explorer = Self {
            values: Values::after(known.skipped_markers),
            rng: Rng::with_seed(known.seed),
            files: known.files.clone(),
            is_sandboxed: known.is_sandboxed,
            users: known.users.clone(),
            is_only_for_users: known.is_only_for_users,
            data: known.data,
            has_stand_in: known.has_stand_in,
            ..Self::default()
        };
        for &(kind, definition, is_read_only) in items {
            for operation in
                Operation::all_of(kind, definition, is_read_only, known, &mut explorer.rng)
            {
                let next = explorer.operations.len();
                if *explorer
                    .by_title
                    .entry(operation.title.clone())
                    .or_insert(next)
                    == next
                {
                    explorer.operations.push(operation);
                }
            }
        }
        explorer
    }

    pub fn files(&self) -> &Files {
        &self.files
    }

    pub fn map(&self) -> Option<&Map> {
        self.map.as_ref()
    }

    /// Takes the user's map in place of a survey. The error names what this server does not have.
    pub fn set_map(&mut self, map: Map) -> Result<(), String> {
        for (at, kind) in map.kinds.iter().enumerate() {
            let fault = |what: String| format!("in the kind {}, {what}", text::quote(&kind.name));
            let makers = kind.with_role(Role::Make).map(|(at, _)| at);
            if makers.collect::<Vec<_>>() != [0] {
                return Err(fault(
                    "the first use, and no other, must have the role `make`".into(),
                ));
            }
            if kind.parent.is_some() && map.parent_of(at).is_none() {
                return Err(fault("the parent is no kind that stands before it".into()));
            }
            let is_listed_by = |title: &String| {
                kind.with_role(Role::List)
                    .any(|(_, it)| it.title() == title)
            };
            if kind.id_from.as_ref().is_some_and(|it| !is_listed_by(it)) {
                return Err(fault("`id_from` names none of its lists".into()));
            }
            for used in &kind.uses {
                let paging = used.paging.iter();
                let next = paging.clone().flat_map(|it| &it.next).map(Next::parameter);
                let pointers = used.fields.iter().map(|it| it.parameter.as_str());
                let pointers = pointers
                    .chain(next)
                    .chain(paging.flat_map(|it| it.limit.as_deref()));
                self.vet(&used.call, pointers).map_err(fault)?;
            }
        }
        (self.map, self.is_map_given) = (Some(map), true);
        Ok(())
    }

    fn vet<'r>(
        &self,
        recipe: &'r Recipe,
        more: impl Iterator<Item = &'r str>,
    ) -> Result<(), String> {
        let sources = recipe.links().map(|(_, from, _)| from);
        let after = recipe.after.iter().map(String::as_str);
        for title in sources.chain(after).chain([recipe.operation.as_str()]) {
            if !self.by_title.contains_key(title) {
                let hint = text::did_you_mean(title, self.by_title.keys().map(String::as_str));
                return Err(format!(
                    "{} is no operation that may be called{hint}",
                    text::quote(title)
                ));
            }
        }
        let operation = self.operation(&recipe.operation);
        let mut pointers = recipe.arguments.keys().map(String::as_str).chain(more);
        match pointers.find(|it| operation.parameter(it).is_none()) {
            Some(pointer) => {
                let known = operation.parameters.iter().map(|it| it.pointer.as_str());
                let hint = text::did_you_mean(pointer, known);
                Err(format!(
                    "{} has no parameter {}{hint}",
                    operation.title,
                    text::quote(pointer)
                ))
            }
            None => Ok(()),
        }
    }

    /// Titles come from our own operations, or from a map that `set_map` has vetted.
    pub(crate) fn operation(&self, title: &str) -> &Operation {
        &self.operations[self.by_title[title]]
    }

    pub(crate) fn operation_mut(&mut self, title: &str) -> &mut Operation {
        &mut self.operations[self.by_title[title]]
    }

    /// The first operation of a tool or a resource.
    pub(crate) fn operation_of(&self, id: &str) -> Option<&Operation> {
        let plain = self.by_title.get(id).map(|&at| &self.operations[at]);
        plain.or_else(|| self.operations.iter().find(|it| it.id == id))
    }

    pub(crate) fn titles(&self, is_wanted: impl Fn(&Operation) -> bool) -> Vec<String> {
        let wanted = self.operations.iter().filter(|it| is_wanted(it));
        wanted.map(|it| it.title.clone()).collect()
    }

    /// The operations that are called for the sake of this one.
    pub(crate) fn sources(&self, title: &str) -> Vec<&str> {
        let operation = self.operation(title);
        let mut sources: Vec<&str> = operation.filled_by.as_deref().into_iter().collect();
        if let Some(recipe) = &operation.recipe {
            sources.extend(recipe.after.iter().map(String::as_str));
            sources.extend(recipe.links().map(|(_, from, _)| from));
        }
        sources
    }

    /// The operation, and all that calling it takes.
    pub(crate) fn chain<'e>(&'e self, title: &'e str) -> Vec<&'e str> {
        let (mut seen, mut next) = (vec![title], 0);
        while let Some(&at) = seen.get(next) {
            next += 1;
            for source in self.sources(at) {
                if !seen.contains(&source) {
                    seen.push(source);
                }
            }
        }
        seen
    }

    pub(crate) fn needs(&self, title: &str, other: &str) -> bool {
        self.chain(title).contains(&other)
    }

    pub(crate) fn may_touch_any_record(&self) -> bool {
        self.is_sandboxed || self.data.is_disposable
    }

    /// Otherwise a tool that writes is given only what we made ourselves.
    pub(crate) fn must_spare_others(&self, operation: &Operation) -> bool {
        !self.may_touch_any_record() && !operation.is_read_only
    }

    /// The text with a new marker for each of those in it.
    pub fn with_new_markers(&mut self, text: &str) -> String {
        self.values.markers.renew(text)
    }

    /// A value that the server itself named for a parameter.
    pub fn suggest(&mut self, name: &str, value: &Value) {
        self.pool.suggest(name, value);
    }

    /// The `nth` value seen so far that might suit a parameter of `user`, or else the last.
    pub fn known_value(&self, nth: usize, user: &str, name: &str, schema: &Value) -> Option<Value> {
        if let Some(choices) = schema["enum"].as_array() {
            return choices.iter().cycle().nth(nth + 1).cloned();
        }
        if words::is_duration(name) {
            return None;
        }
        let name = Name::of(name);
        let ranked = self.pool.ranked(&name, &Name::of(user), schema);
        let (likely, unlikely): (Vec<_>, Vec<_>) =
            ranked.iter().partition(|(score, _)| *score >= LIKELY);
        let value = |(_, offer): &(u8, &pool::Offer)| offer.found.value.clone();
        let files = if name.is_path() {
            self.files.existing(&[])
        } else {
            Vec::new()
        };
        let values = likely
            .into_iter()
            .map(value)
            .chain(files.into_iter().map(Value::from));
        let values = values.chain(unlikely.into_iter().map(value));
        values
            .filter_map(|it| pool::fitted(&it, schema))
            .take(nth + 1)
            .last()
    }
}
