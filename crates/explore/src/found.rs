//! Takes ids and names out of an answer, be it JSON, a table or prose.

use std::sync::LazyLock;

use mcprove_base::{json, redact};
use mcprove_model::trial::Spot;
use mcprove_state::{answer::Answer, map, marker, name::Name, pattern::loosely, regex as pattern};
use regex::Regex;
use serde_json::{Value, json};

const MOST_VALUES: usize = 400;
const MOST_LINES: usize = 80;

#[derive(Clone, Debug)]
pub struct Found {
    /// The same for this value's counterpart in another answer of the tool.
    pub key: String,
    pub name: Name,
    /// The name of what holds it.
    pub holder: Name,
    pub value: Value,
    pub source: Source,
    /// A marker in its record or on its line, which says whose it is.
    pub beside: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Source {
    Answer(Spot),
    /// We sent it, written like this.
    Argument(Value),
}

/// An address from an answer may name an outside host, and a secret must not travel at all.
pub fn may_travel(value: &Value) -> bool {
    let is_safe = |text: &str| {
        (1..=200).contains(&text.len())
            && !["://", "\n", "{{"].iter().any(|part| text.contains(part))
            && !redact::holds_credential(text)
            && !names_private_file(text)
    };
    json::is_integer(value) || value.as_str().is_some_and(is_safe)
}

/// A bare word with a digit is more likely an id, such as `key-7`.
fn names_private_file(text: &str) -> bool {
    let name = text.rsplit('/').next().unwrap_or_default();
    let is_id = !name.contains('.') && name.contains(|c: char| c.is_ascii_digit());
    // The folders above an absolute path may be those that the user chose.
    let judged = if text.starts_with('/') { name } else { text };
    !is_id && marker::first_in(text).is_none() && mcprove_base::looks_private(judged)
}

pub fn in_answer(answer: &Answer) -> Vec<Found> {
    let mut found = answer.data.as_ref().map(in_json).unwrap_or_default();
    if json::try_parse(&answer.text).is_none_or(|data| !data.is_object() && !data.is_array()) {
        // Structured content may follow a summary.
        let data = answer.data.as_ref().map(|it| format!("\n{it}"));
        let said = data.and_then(|it| answer.text.strip_suffix(&it));
        found.extend(in_text(said.unwrap_or(&answer.text)));
    }
    found.retain(|it| may_travel(&it.value));
    found
}

pub fn in_arguments(written: &Value, sent: &Value) -> Vec<Found> {
    let mut found = in_json(sent);
    for it in &mut found {
        let pointer = it.key.replace('*', "0");
        it.source = Source::Argument(written.pointer(&pointer).unwrap_or(&it.value).clone());
        it.key = map::sent(&pointer);
    }
    // What we made up may travel, however odd it is.
    found.retain(|it| marker::is_in(json::text(&it.value)) || may_travel(&it.value));
    found
}

fn in_json(data: &Value) -> Vec<Found> {
    let mut found = Vec::new();
    json::each_leaf(data, &mut |pointer, leaf| {
        if found.len() >= MOST_VALUES {
            return;
        }
        let steps: Vec<String> = json::segments(pointer).collect();
        let is_index = |step: &String| step.parse::<usize>().is_ok();
        let mut names = steps.iter().rev().filter(|step| !is_index(step));
        let (name, holder) = (names.next(), names.next());
        let record = pointer
            .rsplit_once('/')
            .and_then(|(parent, _)| data.pointer(parent));
        let marked = record
            .into_iter()
            .flat_map(json::members)
            .find(|(_, it)| marker::first_in(json::text(it)).is_some());
        let mut path = "$".to_owned();
        for (at, step) in steps.iter().enumerate() {
            path += &match (is_index(step), marked) {
                // A record's place in a list depends on what else there is.
                (true, Some((member, text))) if at + 2 == steps.len() => {
                    format!("[?@[{}] == {text}]", json!(member))
                }
                (true, _) => format!("[{step}]"),
                _ if step.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
                    && !step.is_empty() =>
                {
                    format!(".{step}")
                }
                _ => format!("[{}]", json!(step)),
            };
        }
        // The items of `"tables": ["users"]` are the names of tables.
        let is_bare = steps.last().is_none_or(is_index);
        let name = Name::of(name.map_or("name", String::as_str));
        found.push(Found {
            key: steps.iter().fold(String::new(), |key, step| {
                json::child(&key, if is_index(step) { "*" } else { step })
            }),
            holder: if is_bare {
                name.clone()
            } else {
                Name::of(holder.map_or("", String::as_str))
            },
            name,
            value: leaf.clone(),
            source: Source::Answer(Spot::Path(path)),
            beside: marker::first_in(json::text(marked.map_or(leaf, |(_, text)| text))),
        });
    });
    found
}

fn in_text(said: &str) -> Vec<Found> {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?:^|[,;(|] ?|[-*•] )\W{0,2}([A-Za-z][A-Za-z_ ]{0,24})\W{0,2} ?[:=]\W{0,4}?([\w/][\w./-]*\w|\w)"#,
        )
    });
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w/][\w./-]*\w|\w"));
    let mut found = Vec::new();
    let mut header: Option<Vec<&str>> = None;
    for line in said
        .lines()
        .take(MOST_LINES)
        .filter(|line| line.len() < 600)
    {
        let mut add = |key: String, name: &str, holder: &str, start: usize, value: &str| {
            found.push(Found {
                key,
                name: Name::of(name),
                holder: Name::of(holder),
                value: value.into(),
                source: Source::Answer(Spot::Regex(regex_for(line, start, value))),
                beside: marker::first_in(line),
            });
        };
        let offset = |part: &str| part.as_ptr() as usize - line.as_ptr() as usize;
        let cells: Vec<&str> = line
            .trim_matches('|')
            .split(['|', '\t'])
            .map(str::trim)
            .collect();
        match &header {
            _ if cells.len() < 2 => header = None,
            Some(names) if names.len() == cells.len() => {
                for (name, cell) in names.iter().zip(&cells) {
                    if let Some(word) = WORD.find(cell) {
                        add(
                            format!("column {name}"),
                            name,
                            "",
                            offset(word.as_str()),
                            word.as_str(),
                        );
                    }
                }
                continue;
            }
            _ => header = Some(cells),
        }
        for pair in LABELLED.captures_iter(line) {
            if let (Some(label), Some(value)) = (pair.get(1), pair.get(2)) {
                let label = label.as_str().trim();
                add(
                    format!("label {label}"),
                    label,
                    "",
                    value.start(),
                    value.as_str(),
                );
            }
        }
        // As in "customers, orders".
        let is_bare_list = line.split(',').all(|it| WORD.find_iter(it).count() == 1);
        let mut before = "";
        for (at, word) in WORD.find_iter(line).enumerate() {
            let text = word.as_str();
            let is_quoted = line[..word.start()].ends_with(['\'', '"', '`'])
                && line[word.end()..].starts_with(['\'', '"', '`']);
            let is_in_brackets =
                line[..word.start()].ends_with('[') && line[word.end()..].starts_with(']');
            let is_whole_line = at == 0 && is_bare_list;
            let is_file = text.rsplit_once('.').is_some_and(|(_, ending)| {
                ending.len() < 5 && ending.chars().all(char::is_alphabetic)
            });
            let name = if text.contains('/') || is_file {
                "path"
            } else if text.contains(|c: char| c.is_ascii_digit())
                && marker::first_in(text).as_deref() != Some(text)
                && !(is_quoted && marker::is_in(text))
            {
                if before.eq_ignore_ascii_case("pid") {
                    "pid"
                } else {
                    "id"
                }
            } else if is_quoted || is_whole_line {
                "name"
            } else if is_id_of_letters(text) || (is_in_brackets && text.len() > 5) {
                "id"
            } else {
                ""
            };
            if !name.is_empty() {
                // An id and a count may both follow a value, but seldom are set off alike.
                let mut openings = ["[", "(", "#", "<"].into_iter();
                let opening = openings.find(|it| line[..word.start()].ends_with(it));
                let key = match before.contains(|c: char| c.is_ascii_digit()) {
                    true => opening.unwrap_or("another"),
                    false => before,
                };
                add(
                    format!("{name} after {key}"),
                    name,
                    before,
                    word.start(),
                    text,
                );
            }
            // As in "saved with slug leek-soup".
            if Name::of(before).is_identifier_or_label() {
                add(
                    format!("word after {before}"),
                    before,
                    "",
                    word.start(),
                    text,
                );
            }
            before = text;
        }
    }
    found
}

/// A short random id sometimes has no digit: `beef`, `note_qwx`.
fn is_id_of_letters(word: &str) -> bool {
    word.len() >= 4 && (word.chars().all(|c| ('a'..='f').contains(&c)) || word.contains('_'))
}

/// Captures the value on a line like this one: its words and markers are kept, and other ids may differ.
fn regex_for(line: &str, start: usize, value: &str) -> String {
    let (before, after) = (&line[..start], &line[start + value.len()..]);
    let whose = marker::first_in(after).filter(|_| marker::first_in(before).is_none());
    let tail = whose.map_or(String::new(), |marker| format!(".*(?i:{marker})"));
    // A file's name may be all that tells its line from the others.
    let own = match marker::first_in(value) {
        Some(marker) => format!(r"[\w./-]*(?i:{marker})(?:[\w./-]*\w)?"),
        None => r"[\w./-]*\w".to_owned(),
    };
    format!(r"(?m)^{}({own}){tail}", loosely(before))
}

#[test]
fn what_is_found_in_text_is_captured_by_its_pattern() {
    let answers = [
        ("Created note 7f3a.", "id", "7f3a"),
        ("Saved \"cedar10001\" (ID: 12)", "ID", "12"),
        (
            "| No | Title |\n|---|---|\n| T-4 | cedar10001 |",
            "No",
            "T-4",
        ),
        ("- #31 other\n- #32 cedar10001", "id", "32"),
        ("Started \"cedar10001\" [pqwxyzrt]", "id", "pqwxyzrt"),
        ("[FILE] notes.md", "path", "notes.md"),
        ("[FILE] a.md\n[FILE] cedar10001.md", "path", "cedar10001.md"),
        ("customers, orders", "name", "customers"),
    ];
    for (said, name, value) in answers {
        let found = in_text(said);
        let it = found
            .iter()
            .find(|it| it.name == Name::of(name) && it.value == value)
            .expect(said);
        let Source::Answer(Spot::Regex(regex)) = &it.source else {
            panic!("{said}")
        };
        assert_eq!(&pattern(regex).captures(said).expect(regex)[1], value);
    }
}
