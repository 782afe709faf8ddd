//! A description's `$ref`s, which must all lead to a place in the file itself.

use std::collections::HashSet;

use mcprove_base::{json, text};
use mcprove_schema::walk;
use serde_json::Value;

use crate::description::Flaw;

/// Below these keys is data, in which `$ref` is only a word.
const DATA: [&str; 5] = ["example", "value", "default", "enum", "const"];
/// The keys of these maps are names that the author chose.
const NAMED: [&str; 7] = [
    "properties",
    "responses",
    "schemas",
    "parameters",
    "headers",
    "examples",
    "requestBodies",
];
const LONGEST_CHAIN: usize = 16;

/// The object itself, or the one that it refers to.
pub fn followed<'d>(root: &'d Value, mut value: &'d Value) -> &'d Value {
    for _ in 0..LONGEST_CHAIN {
        let reference = json::get(value, "$ref").as_str();
        match reference.and_then(|it| walk::resolve(root, it)) {
            Some(target) => value = target,
            None => break,
        }
    }
    value
}

pub fn check(root: &Value) -> Result<(), Flaw> {
    let mut checker = Checker {
        root,
        sound: HashSet::new(),
    };
    checker.visit(root, false)
}

struct Checker<'d> {
    root: &'d Value,
    sound: HashSet<&'d str>,
}

impl<'d> Checker<'d> {
    /// A flaw's pointer is built on the way back, since most descriptions have none.
    fn visit(&mut self, value: &'d Value, has_names: bool) -> Result<(), Flaw> {
        let below = |key: &str, flaw: Flaw| Flaw {
            pointer: json::child("", key) + &flaw.pointer,
            ..flaw
        };
        match value {
            Value::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
                self.visit(item, false)
                    .map_err(|flaw| below(&index.to_string(), flaw))
            }),
            Value::Object(members) => members.iter().try_for_each(|(key, member)| {
                self.visit_member(key, member, has_names)
                    .map_err(|flaw| below(key, flaw))
            }),
            _ => Ok(()),
        }
    }

    fn visit_member(&mut self, key: &str, member: &'d Value, is_name: bool) -> Result<(), Flaw> {
        match member {
            Value::String(reference) if key == "$ref" => self.check_one(reference),
            Value::Array(_) | Value::Object(_) if is_name => self.visit(member, false),
            Value::Array(_) if key == "examples" => Ok(()),
            Value::Array(_) | Value::Object(_)
                if !DATA.contains(&key) && !key.starts_with("x-") =>
            {
                self.visit(member, NAMED.contains(&key))
            }
            _ => Ok(()),
        }
    }

    fn check_one(&mut self, reference: &'d str) -> Result<(), Flaw> {
        if !self.sound.insert(reference) {
            return Ok(());
        }
        let problem = if !reference.starts_with('#') {
            "points outside the file, and mcprove fetches nothing; \
            bundle the description into one file, as `redocly bundle` does"
        } else if walk::resolve(self.root, reference).is_none() {
            "points at nothing in the description"
        } else {
            return Ok(());
        };
        let reference = text::quote(reference);
        Err(Flaw::new("", format!("$ref {reference} {problem}")))
    }
}
