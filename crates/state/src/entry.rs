//! Reads an answer as records: finds a record's part of it, be it JSON, a table or prose.

use std::sync::LazyLock;

use mcprove_base::json;
use regex::Regex;
use serde_json::Value;

use crate::{
    answer::{Answer, timeless},
    marker,
    name::Name,
};

const MOST_CELLS: usize = 300;

/// One value in prose.
pub(crate) static WORD: LazyLock<Regex> = LazyLock::new(|| {
    crate::regex(r"(?-u:\B-[0-9][0-9.]*\b|\w(?:[\w.:/@+-]*\w)?|\[ \])|[^\x00-\x7F]+")
});

/// The part of an answer that is about one record.
#[derive(Clone, Debug)]
pub struct Entry {
    pub text: String,
    pub cells: Vec<Cell>,
    pub layout: Layout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Json,
    Line,
    Lines,
}

/// One plain value of an entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    /// Its key, its column's heading, or the word before it. Unique within its entry.
    pub label: String,
    /// As `spelling` gives it.
    pub value: String,
    /// What is written just before it, if that is its label.
    pub lead: Option<String>,
}

/// A value in the one form in which values are compared.
pub fn spelling(value: &Value) -> String {
    let text = match value {
        Value::Null | Value::Array(_) | Value::Object(_) => String::new(),
        other => json::plain(other).to_lowercase(),
    };
    if !text.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
        return text;
    }
    let has_leading_zero = text.starts_with('0') && !text.starts_with("0.") && text.len() > 1;
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() && !has_leading_zero => number.to_string(),
        _ => text,
    }
}

impl Cell {
    pub fn number(&self) -> Option<f64> {
        self.value.parse().ok().filter(|it: &f64| it.abs() < 1e9)
    }

    pub fn holds(&self, value: &Value) -> bool {
        match value {
            Value::Bool(true) => ["true", "1", "yes"].contains(&self.value.as_str()),
            Value::Bool(false) => ["false", "0", "no"].contains(&self.value.as_str()),
            _ => self.value == spelling(value),
        }
    }

    pub fn name(&self) -> Name {
        Name::of(self.label.split('#').next().unwrap_or_default())
    }

    /// It changes by itself, or with every write.
    pub fn is_time(&self) -> bool {
        timeless(&self.value) != self.value
    }
}

impl Entry {
    pub fn cell(&self, label: &str) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.label == label)
    }

    /// Each cell that has another value in a later entry, with that entry's cell.
    pub fn changes<'e>(&'e self, later: &'e Self) -> impl Iterator<Item = (&'e Cell, &'e Cell)> {
        let pairs = self.cells.iter();
        let pairs = pairs.filter_map(|cell| Some((cell, later.cell(&cell.label)?)));
        pairs.filter(|(old, new)| old.value != new.value && !old.is_time() && !new.is_time())
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.text == other.text || timeless(&self.text) == timeless(&other.text)
    }
}

impl Answer {
    /// All of it as one entry, for a view that is about one record.
    pub fn whole(&self) -> Entry {
        match &self.tree {
            Some(tree) => json_entry(tree),
            None => prose_entry(&self.lower.lines().collect::<Vec<_>>(), None),
        }
    }

    /// Whether it is JSON with all the labels of another answer's record, and with values in some.
    pub fn has_form_of(&self, other: &Self) -> bool {
        let (own, model) = (self.whole(), other.whole());
        self.is_real
            && self.is_json()
            && own.cells.iter().filter(|it| !it.value.is_empty()).count() > 2
            && model.cells.iter().all(|it| own.cell(&it.label).is_some())
    }

    /// What it says besides the records that it lists, such as their number.
    pub fn summary(&self) -> Entry {
        fn without_records(value: &Value) -> Value {
            let is_kept = |(key, member): &(&String, &Value)| {
                let lists_records = member.is_array() && marker::is_in(&member.to_string());
                !marker::is_in(key) && !lists_records
            };
            match value {
                Value::Object(members) => members
                    .iter()
                    .filter(is_kept)
                    .map(|(key, it)| (key.clone(), without_records(it)))
                    .collect(),
                Value::Array(_) if marker::is_in(&value.to_string()) => Value::Null,
                other => other.clone(),
            }
        }
        match &self.tree {
            Some(tree) => json_entry(&without_records(tree)),
            None => {
                let lines = self.lower.lines().filter(|it| !marker::is_in(it));
                prose_entry(&lines.collect::<Vec<_>>(), None)
            }
        }
    }

    /// The entry that holds these signs, which are in lower case.
    pub fn entry(&self, signs: &[&str]) -> Option<Entry> {
        let shown: Vec<&str> = signs.iter().copied().filter(|it| self.shows(it)).collect();
        if shown.is_empty() {
            return None;
        }
        match &self.tree {
            Some(tree) => Some(json_entry(holder(tree, &shown))),
            None => Some(self.lines_about(&shown)),
        }
    }

    fn lines_about(&self, signs: &[&str]) -> Entry {
        let lines: Vec<&str> = self.lower.lines().collect();
        let own_signs = |line: &str| signs.iter().filter(|it| line.contains(**it)).count();
        // An echo of the query comes before the record's own line.
        let fullest = (0..lines.len()).max_by_key(|&at| own_signs(lines[at]));
        let first = fullest.unwrap_or_default();
        if lines[first].matches('|').count() > 2 {
            let rows = lines[..first].iter().rev();
            let heading = rows.take_while(|it| it.contains('|')).last();
            let heading = heading.copied().filter(|it| !marker::is_in(it));
            return prose_entry(&lines[first..=first], heading);
        }
        let is_text = |line: &&&str| line.contains(char::is_alphanumeric);
        let start = first - lines[..first].iter().rev().take_while(is_text).count();
        let end = first + lines[first..].iter().take_while(is_text).count();
        let paragraph = &lines[start..end.max(first + 1)];
        let is_of_another = |line: &&str| marker::is_in(line) && own_signs(line) == 0;
        if paragraph.len() < lines.len() && !paragraph.iter().any(is_of_another) {
            return prose_entry(paragraph, None);
        }
        let indent = |line: &str| line.len() - line.trim_start().len();
        let first = lines
            .iter()
            .position(|it| own_signs(it) > 0)
            .unwrap_or(first);
        let deeper = lines[first + 1..].iter();
        let deeper = deeper.take_while(|it| indent(it) > indent(lines[first]) || own_signs(it) > 0);
        prose_entry(&lines[first..=first + deeper.count()], None)
    }
}

/// The innermost list item that holds all of the signs, or else the whole value.
fn holder<'v>(tree: &'v Value, signs: &[&str]) -> &'v Value {
    fn is_key(key: &str, sign: &str) -> bool {
        key.len() >= sign.len() && key.to_lowercase().contains(sign)
    }
    fn holds(value: &Value, sign: &str) -> bool {
        match value {
            Value::String(text) => text.contains(sign),
            Value::Array(items) => items.iter().any(|it| holds(it, sign)),
            Value::Object(members) => members
                .iter()
                .any(|(key, it)| holds(it, sign) || is_key(key, sign)),
            _ => false,
        }
    }
    let (mut here, mut found) = (tree, tree);
    loop {
        // In a table that is kept by name, the key is part of the record.
        let by_name = |(key, member): &(&String, &Value)| {
            signs.iter().all(|it| holds(member, it) || is_key(key, it))
        };
        if let Some(item) = json::items(here)
            .iter()
            .find(|item| signs.iter().all(|it| holds(item, it)))
        {
            (here, found) = (item, item);
        } else if let Some((key, member)) = json::members(here)
            .filter(by_name)
            .max_by_key(|(_, it)| !it.is_string())
        {
            here = member;
            let is_table = json::members(member).any(|(key, _)| marker::is_in(key));
            if marker::is_in(key) && !is_table {
                return member;
            }
        } else {
            return found;
        }
    }
}

fn json_entry(value: &Value) -> Entry {
    let mut leaves = Vec::new();
    json::each_leaf(value, &mut |pointer, leaf| {
        let mut keys = json::segments(pointer).filter(|it| it.parse::<usize>().is_err());
        let key = keys.next_back().unwrap_or_default();
        leaves.push((pointer.matches('/').count(), key, spelling(leaf)));
    });
    // A record's own `id` keeps the plain label, and those of its parts are numbered.
    leaves.sort_by_key(|(depth, ..)| *depth);
    let cells = leaves.into_iter().map(|(_, key, value)| Cell {
        lead: Some(key.clone()).filter(|it| !it.is_empty()),
        label: key,
        value,
    });
    Entry {
        text: value.to_string(),
        cells: numbered(cells),
        layout: Layout::Json,
    }
}

fn prose_entry(lines: &[&str], heading: Option<&str>) -> Entry {
    let mut cells = Vec::new();
    for line in lines {
        let columns = heading.map(|heading| heading.split('|').zip(line.split('|')).collect());
        for (title, part) in columns.unwrap_or(vec![("", *line)]) {
            let mut before: Option<&str> = None;
            for word in WORD.find_iter(part).map(|it| it.as_str()) {
                let label = before.unwrap_or(title.trim());
                cells.push(Cell {
                    label: label.to_owned(),
                    value: spelling(&word.into()),
                    lead: before.map(str::to_owned),
                });
                let is_label = word.chars().all(|c| c.is_alphabetic() || c == '_');
                before = Some(word).filter(|_| is_label && heading.is_none());
            }
        }
    }
    Entry {
        text: lines.join("\n"),
        cells: numbered(cells.into_iter()),
        layout: if lines.len() > 1 {
            Layout::Lines
        } else {
            Layout::Line
        },
    }
}

/// The second cell of one label is `label#2`.
fn numbered(cells: impl Iterator<Item = Cell>) -> Vec<Cell> {
    let mut counts = std::collections::HashMap::new();
    let number = |mut cell: Cell| {
        let count = counts.entry(cell.label.clone()).or_insert(0);
        *count += 1;
        if *count > 1 {
            cell.label = format!("{}#{count}", cell.label);
        }
        cell
    };
    cells.take(MOST_CELLS).map(number).collect()
}

#[test]
fn a_record_is_found_in_each_shape_of_answer() {
    let shapes = [
        r#"{"notes":[{"title":"cedar10001","stars":4},{"title":"cedar10002","stars":5}]}"#,
        r#"Found 2: [{"title":"cedar10001","stars":4},{"title":"cedar10002","stars":5}]"#,
        r#"{"cedar10001":{"stars":4},"cedar10002":{"stars":5}}"#,
        "| Title | Stars |\n|---|---|\n| cedar10001 | 4 |\n| cedar10002 | 5 |",
        "- cedar10001 (stars: 4)\n- cedar10002 (stars: 5)",
        "1. cedar10001\n   Stars: 4\n2. cedar10002\n   Stars: 5",
        "Stars: 4\nTitle: cedar10001\n\nStars: 5\nTitle: cedar10002",
    ];
    for text in shapes {
        let result = serde_json::json!({"content": [{"type": "text", "text": text}]});
        let entry = Answer::of_result(&result)
            .entry(&["cedar10002"])
            .expect(text);
        assert_eq!(entry.cell("stars").expect(text).value, "5", "{text}");
    }
}
