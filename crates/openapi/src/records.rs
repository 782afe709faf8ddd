//! The records in a reply: where they stand, what tells them apart, and what was written to them.

use mcprove_base::{json, text};
use serde_json::{Value, json};

use crate::sample::Sample;

/// The last word of a member's name, where each record has a value of its own.
const TELLING: [&str; 7] = ["id", "number", "key", "slug", "name", "title", "subject"];
/// So that a record's number shows nowhere else by chance.
const FIRST_NUMBER: usize = 7_100;
const MOST_REMEMBERED: usize = 500;

/// What the server has written, by the path of each record, the oldest first.
#[derive(Default)]
pub struct Memory {
    /// A record that was removed has no members.
    records: Vec<(Vec<String>, Option<Value>)>,
    made: usize,
}

impl Memory {
    pub fn get(&self, path: &[String]) -> Option<&Value> {
        let (_, members) = self.records.iter().find(|(own, _)| own == path)?;
        members.as_ref()
    }

    /// Whether it was removed, by itself or with what it belongs to.
    pub fn is_gone(&self, path: &[String]) -> bool {
        let mut removed = self.records.iter().filter(|(_, it)| it.is_none());
        removed.any(|(own, _)| path.starts_with(own))
    }

    /// Each with its key.
    pub fn in_collection(&self, collection: &[String]) -> Vec<(&String, &Value)> {
        let mut found = Vec::new();
        for (path, members) in &self.records {
            if let (Some((key, above)), Some(members)) = (path.split_last(), members)
                && above == collection
            {
                found.push((key, members));
            }
        }
        found
    }

    /// Members that are not given stay as they were.
    pub fn write(&mut self, path: &[String], members: &Value) {
        let record = self.entry(path).get_or_insert(json!({}));
        for (name, value) in json::members(members) {
            record[name] = value.clone();
        }
    }

    pub fn remove(&mut self, path: &[String]) {
        *self.entry(path) = None;
    }

    /// The place of a new record among all that were made, after those that a list starts with.
    pub fn next_place(&mut self) -> usize {
        self.made += 1;
        MOST_REMEMBERED + self.made
    }

    fn entry(&mut self, path: &[String]) -> &mut Option<Value> {
        let known = self.records.iter().position(|(own, _)| own == path);
        let place = known.unwrap_or_else(|| {
            if self.records.len() >= MOST_REMEMBERED {
                self.records.remove(0);
            }
            self.records.push((path.to_vec(), None));
            self.records.len() - 1
        });
        &mut self.records[place].1
    }
}

/// The pointer to the record in a body such as `{…}` or `{"ticket": {…}}`.
pub fn place_in(body: &Value) -> String {
    let is_record = json::members(body).any(|(name, it)| is_telling(name) && !it.is_object());
    let mut objects = json::members(body).filter(|(_, member)| member.is_object());
    match (objects.next(), objects.next()) {
        (Some((name, _)), None) if !is_record => json::child("", name),
        _ if body.get("data").is_some_and(Value::is_object) && !is_record => "/data".to_owned(),
        _ => String::new(),
    }
}

fn is_telling(name: &str) -> bool {
    let words = text::words(name);
    words
        .last()
        .is_some_and(|last| TELLING.contains(&last.as_str()))
}

/// The member that a path's variable stands for: `number` for `{issue_number}`.
pub fn key_member<'r>(record: &'r Value, variable: &str) -> Option<&'r str> {
    let wanted = text::words(variable);
    let names = json::members(record)
        .filter(|(_, value)| value.is_string() || value.is_number())
        .map(|(name, _)| name.as_str());
    let fitting = names.filter(|name| wanted.ends_with(&text::words(name)));
    let longest = fitting.max_by_key(|name| name.len());
    longest.or(record.get("id").map(|_| "id"))
}

/// A key from a path, as a value of the type that the record has there.
pub fn key_like(present: &Value, key: &str) -> Value {
    match key.parse::<i64>() {
        Ok(number) if present.is_number() => number.into(),
        _ => key.into(),
    }
}

/// Makes further records like the one at a place in a sample.
pub struct Copier {
    original: Value,
    /// The members that the schema lets differ from one to the next.
    telling: Vec<String>,
}

impl Copier {
    pub fn of(sample: &Sample, pointer: &str) -> Self {
        let original = sample.body.pointer(pointer).cloned().unwrap_or_default();
        let may_differ = |(name, value): &(&String, &Value)| {
            let place = json::child(pointer, name);
            let change = |it| sample.change(&mut sample.body.clone(), &place, Some(it));
            is_telling(name) && numbered(value, 0).is_some_and(change)
        };
        let telling = json::members(&original).filter(may_differ);
        Self {
            telling: telling.map(|(name, _)| name.clone()).collect(),
            original,
        }
    }

    pub fn copy(&self, place: usize) -> Value {
        let mut record = self.original.clone();
        for (name, value) in json::members(&self.marked(place)) {
            record[name] = value.clone();
        }
        record
    }

    /// Only the members in which a copy differs.
    pub fn marked(&self, place: usize) -> Value {
        let member = |name: &String| Some((name.clone(), numbered(&self.original[name], place)?));
        self.telling.iter().filter_map(member).collect()
    }

    /// The texts by which an answer shows a copy.
    pub fn marks(&self, copy: &Value) -> Vec<String> {
        let values = self.telling.iter().map(|name| &copy[name]);
        values
            .map(|value| json::plain(value).into_owned())
            .collect()
    }
}

/// `T-1` gives `T-7100`, and a UUID or a hash keeps its length.
fn numbered(value: &Value, place: usize) -> Option<Value> {
    let number = FIRST_NUMBER + place;
    let Some(text) = value.as_str() else {
        return value.is_number().then(|| number.into());
    };
    let digits = number.to_string();
    let is_hash = text.len() >= 16 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let stem = match is_hash {
        true => text.get(..text.len().saturating_sub(digits.len()))?,
        false => text.trim_end_matches(|c: char| c.is_ascii_digit()),
    };
    Some(format!("{stem}{digits}").into())
}
