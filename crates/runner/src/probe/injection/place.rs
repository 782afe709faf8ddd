//! The parameters of a tool that a payload can be put into.

use mcprove_base::{json, text};
use mcprove_schema::{walk, words};
use serde_json::Value;

use crate::probe::Callable;

/// A text parameter, in a set of arguments that works.
pub(super) struct Place {
    pub arguments: Value,
    pub pointer: String,
    pub name: String,
    pub value: String,
    pub is_address: bool,
}

impl Place {
    pub fn fill(&self, form: &str) -> String {
        let folder = self
            .value
            .rsplit_once('/')
            .map_or(".", |(folder, _)| folder);
        form.replace("<FOLDER>", folder)
            .replace("<BASE>", &self.value)
    }

    /// The list that it is a member of, as a pointer.
    pub fn list(&self) -> Option<&str> {
        let (parent, _) = self.pointer.rsplit_once('/')?;
        self.arguments.pointer(parent)?.is_array().then_some(parent)
    }

    /// A guess from its name and its value. Other parameters may name files too.
    pub fn looks_like_path(&self) -> bool {
        !self.is_address
            && (text::has_word(
                &self.name,
                &[
                    "path",
                    "paths",
                    "file",
                    "files",
                    "filename",
                    "filepath",
                    "dir",
                    "directory",
                    "folder",
                ],
            ) || self.value.contains('/')
                || std::path::Path::new(&self.value)
                    .extension()
                    .is_some_and(|it| it.len() < 5))
    }
}

pub(super) fn places(callable: &Callable) -> Vec<Place> {
    let mut places = Vec::new();
    for (arguments, added) in callable.bases() {
        let mut slots = walk::slots(callable.generator.root(), &arguments);
        slots.retain(|slot| {
            added
                .as_ref()
                .is_none_or(|name| json::segments(&slot.pointer).next().as_ref() == Some(name))
        });
        slots.sort_by_key(|slot| !slot.required);
        for slot in slots.into_iter().filter(|slot| {
            slot.schema
                .get("enum")
                .or(slot.schema.get("const"))
                .is_none()
        }) {
            let Some(value) = slot.value.as_str().map(str::to_owned) else {
                continue;
            };
            let is_address = words::is_address(&slot.name) || value.contains("://");
            if places
                .iter()
                .any(|known: &Place| known.pointer == slot.pointer)
            {
                continue;
            }
            places.push(Place {
                arguments: arguments.clone(),
                pointer: slot.pointer,
                name: slot.name,
                value,
                is_address,
            });
        }
    }

    places
}
