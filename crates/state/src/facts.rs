//! Reads an answer as facts, so that two answers can be compared with no map of the server.

use mcprove_base::{json, text};
use mcprove_model::trial::Claim;

use serde_json::Value;

use crate::{
    answer::{Answer, timeless},
    entry::{Cell, Layout, WORD, spelling},
    marker,
    name::Name,
    pattern::{self, loosely},
};

const MOST_FACTS: usize = 4_000;
/// Numbers that may rise with any call.
pub const BOOKKEEPING: [&str; 6] = ["version", "revision", "rev", "seq", "etag", "id"];

/// One plain value of an answer. Times are left out.
#[derive(Clone, Debug)]
pub struct Fact {
    /// The marker of the record in which it stands, if there is one.
    pub owner: Option<String>,
    pub cell: Cell,
    /// In prose, what is written before and after it on its line.
    line: Option<(String, String)>,
    /// In JSON, its owner is the key of what holds it.
    is_under_key: bool,
}

/// One way in which a later answer differs. At least one side is there.
#[derive(Clone, Debug)]
pub struct Difference {
    pub was: Option<Fact>,
    pub now: Option<Fact>,
}

impl Fact {
    pub fn is_in_place_of(&self, other: &Self) -> bool {
        self.owner == other.owner && self.cell.label == other.cell.label
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.is_in_place_of(other) && self.cell.value == other.cell.value
    }

    pub fn marker(&self) -> Option<String> {
        marker::first_in(&self.cell.value)
    }

    /// A number of a record that is neither an id nor a version.
    pub fn amount(&self) -> Option<f64> {
        let name = self.cell.name();
        let is_amount = self.owner.is_some() && !name.is_identifier() && !name.has(&BOOKKEEPING);
        self.cell.number().filter(|_| is_amount)
    }

    /// Whether it is about a record, and more than a count of the writes to that.
    pub fn is_telling(&self) -> bool {
        let name = self.cell.name();
        self.owner.is_some() && (name.is_identifier() || !name.has(&BOOKKEEPING))
    }

    /// Whether another run of the same calls gives it too, as it would not a random id.
    pub fn is_repeatable(&self) -> bool {
        let is_word =
            !self.cell.value.is_empty() && self.cell.value.chars().all(char::is_alphabetic);
        self.marker().is_some() || self.amount().is_some() || (is_word && self.owner.is_some())
    }

    /// Matches an answer that has this value in the fact's place.
    pub fn pattern_with(&self, value: &str) -> String {
        let owner = self.owner.as_deref().unwrap_or_default();
        let Some((before, after)) = &self.line else {
            let inner = pattern::in_cell(&self.cell, &value.into());
            return match value.contains(owner) {
                true => format!("(?i){inner}"),
                false if self.is_under_key => format!(r#"(?i){owner}[^"]*":\s*\{{[^{{}}]*{inner}"#),
                false => pattern::within(Layout::Json, owner, &inner),
            };
        };
        let value = regex::escape(value);
        match (before.find(owner), after.find(owner)) {
            _ if value.contains(owner) => format!(r"(?im)^{}{value}", loosely(before)),
            (Some(start), _) => format!(r"(?i){}{value}\b", loosely(&before[start..])),
            (_, Some(end)) => format!(r"(?i)\b{value}{}", loosely(&after[..end + owner.len()])),
            _ => pattern::within(
                Layout::Lines,
                owner,
                &format!(r"^{}{value}\b", loosely(before)),
            ),
        }
    }

    pub fn is_shown(&self) -> Claim {
        Claim::Shows(self.pattern_with(&self.cell.value))
    }

    /// For a message.
    pub fn labelled(&self) -> String {
        let value = text::quote(&self.cell.value);
        match self.cell.label.split('#').next() {
            None | Some("") => value,
            Some(label) => format!("{value} for `{label}`"),
        }
    }
}

impl Difference {
    /// The earlier side, or else the later.
    pub fn fact(&self) -> &Fact {
        let mut sides = self.was.iter().chain(&self.now);
        sides.next().expect("one side is there")
    }

    pub fn sides(&self) -> Option<(&Fact, &Fact)> {
        self.was.as_ref().zip(self.now.as_ref())
    }

    /// What the earlier answer meets, and the later does not.
    pub fn is_as_it_was(&self) -> Claim {
        let fact = self.fact();
        let pattern = fact.pattern_with(&fact.cell.value);
        match self.was {
            Some(_) => Claim::Shows(pattern),
            None => Claim::Lacks(pattern),
        }
    }

    /// Goes on from a view's name.
    pub fn told(&self) -> String {
        match (&self.was, &self.now) {
            (Some(was), Some(now)) => {
                let old = text::quote(&was.cell.value);
                format!("shows {}, in place of {old}", now.labelled())
            }
            (Some(was), None) => format!("no longer shows {}", was.labelled()),
            (None, _) => format!("also shows {}", self.fact().labelled()),
        }
    }
}

impl Answer {
    pub fn facts(&self) -> &[Fact] {
        self.facts.get_or_init(|| {
            let mut facts = Vec::new();
            match &self.tree {
                _ if !self.is_real => {}
                Some(tree) => add_json(tree, "", None, &mut facts),
                None => self
                    .lower
                    .split("\n\n")
                    .for_each(|it| add_prose(it, &mut facts)),
            }
            facts.truncate(MOST_FACTS);
            facts
        })
    }

    /// The fact in the place of this one, if there is just one.
    pub fn in_place_of(&self, fact: &Fact) -> Option<&Fact> {
        let mut there = self.facts().iter().filter(|it| it.is_in_place_of(fact));
        there.next().filter(|_| there.next().is_none())
    }

    pub fn has(&self, fact: &Fact) -> bool {
        self.facts().iter().any(|it| it.is_same(fact))
    }

    /// The order of records is none. Those about our own texts come first.
    pub fn differences(&self, later: &Self) -> Vec<Difference> {
        if self.text == later.text {
            return Vec::new();
        }
        let mut new: Vec<&Fact> = later.facts().iter().collect();
        let mut gone = Vec::new();
        for fact in self.facts() {
            match new.iter().position(|it| it.is_same(fact)) {
                Some(at) => drop(new.remove(at)),
                None => gone.push(fact),
            }
        }
        let mut differences = Vec::new();
        for was in gone {
            let heir = new.iter().position(|it| it.is_in_place_of(was));
            differences.push(Difference {
                was: Some(was.clone()),
                now: heir.map(|at| new.remove(at).clone()),
            });
        }
        differences.extend(new.into_iter().map(|it| Difference {
            was: None,
            now: Some(it.clone()),
        }));
        differences.sort_by_key(|it| (it.fact().marker().is_none(), !it.fact().is_repeatable()));
        differences
    }
}

/// What has no text of its own belongs to the record around it.
fn add_json(value: &Value, key: &str, owner: Option<&str>, facts: &mut Vec<Fact>) {
    match value {
        _ if facts.len() >= MOST_FACTS => {}
        Value::Array(items) => items.iter().for_each(|it| add_json(it, key, owner, facts)),
        Value::Object(members) => {
            let own = members
                .values()
                .find_map(|it| marker::first_in(json::text(it)));
            for (key, member) in members {
                // In a table that is kept by name, the key is a fact too.
                let name = marker::first_in(key);
                let owner = name.as_deref().or(own.as_deref()).or(owner);
                if let Some(name) = &name {
                    add_json(&name.as_str().into(), "", owner, facts);
                }
                let first = facts.len();
                add_json(member, if name.is_some() { "" } else { key }, owner, facts);
                for fact in facts[first..].iter_mut().filter(|_| name.is_some()) {
                    fact.is_under_key = fact.owner == name;
                }
            }
        }
        leaf => {
            let cell = Cell {
                label: key.to_owned(),
                value: spelling(leaf),
                lead: Some(key.to_owned()).filter(|it| !it.is_empty()),
            };
            if !cell.is_time() {
                facts.push(Fact {
                    owner: owner.map(str::to_owned).or(marker::first_in(&cell.value)),
                    line: None,
                    is_under_key: false,
                    cell,
                });
            }
        }
    }
}

/// A line belongs to the last marker so far. Those above the first do too, where the paragraph is a form.
fn add_prose(paragraph: &str, facts: &mut Vec<Fact>) {
    let is_form = paragraph.lines().all(|it| it.contains(": "));
    let mut owner = marker::first_in(paragraph).filter(|_| is_form);
    let heading = paragraph.lines().find(|it| it.matches('|').count() > 1);
    let heading = heading.filter(|it| !marker::is_in(it));
    for line in paragraph.lines().filter(|it| it.len() < 600) {
        // A form's later texts, such as a colour, are not what it goes by.
        if !is_form || paragraph.lines().count() < 2 || is_list_of_forms(paragraph) {
            owner = marker::first_in(line).or(owner);
        }
        let (mut word_before, mut labels) = ("", Vec::new());
        let line = timeless(line);
        for word in WORD.find_iter(&line) {
            let (before, after) = (&line[..word.start()], &line[word.end()..]);
            let column = heading.filter(|_| line.contains('|'));
            let column = column.and_then(|it| it.split('|').nth(before.matches('|').count()));
            // "1 visit" and "2 visits" lead to the same next word.
            let label = Name::of(column.unwrap_or(word_before)).words().join(" ");
            labels.push(label.clone());
            let nth = labels.iter().filter(|it| **it == label).count();
            facts.push(Fact {
                owner: owner.clone(),
                line: Some((before.to_owned(), after.to_owned())),
                is_under_key: false,
                cell: Cell {
                    lead: Some(label.clone()).filter(|it| !it.is_empty()),
                    label: if nth > 1 {
                        format!("{label}#{nth}")
                    } else {
                        label
                    },
                    value: word.as_str().to_owned(),
                },
            });
            let is_label = word.as_str().chars().all(|c| c.is_alphabetic() || c == '_');
            word_before = if is_label { word.as_str() } else { "" };
        }
    }
}

/// Whether its lines are records of their own, as they are when they all begin alike or with no word.
fn is_list_of_forms(paragraph: &str) -> bool {
    let starts: Vec<&str> = paragraph
        .lines()
        .filter_map(|it| it.split(": ").next())
        .collect();
    let is_label = |it: &&str| !marker::is_in(it) && !it.contains(|c: char| c.is_ascii_digit());
    !starts.iter().all(is_label) || starts[1..].contains(&starts[0])
}

#[test]
fn a_changed_number_is_one_difference_in_each_shape_of_answer() {
    let shapes = [
        r#"{"notes":[{"title":"cedar10001","stars":N},{"title":"cedar10002","stars":4}]}"#,
        r#"[{"title":"cedar10001","marks":{"stars":N}},{"title":"cedar10002","marks":{"stars":4}}]"#,
        r#"{"cedar10001":{"stars":N},"cedar10002":{"stars":4}}"#,
        "| No | Title | Stars |\n|---|---|---|\n| 4 | cedar10001 | N |\n| 5 | cedar10002 | 4 |",
        "- #4 cedar10001 (4 pages, N stars)\n- #5 cedar10002 (4 pages, 4 stars)",
        "1. cedar10001\n   Stars: N\n2. cedar10002\n   Stars: 4",
        "Stars: N\nTitle: cedar10001\n\nStars: 4\nTitle: cedar10002",
    ];
    for shape in shapes {
        let [old, new] = ["4", "7"].map(|stars| {
            let text = shape.replace("No", "Id").replace('N', stars);
            Answer::of_result(&serde_json::json!({"content": [{"type": "text", "text": text}]}))
        });
        let [difference] = &old.differences(&new)[..] else {
            panic!("{shape}: {:?}", old.differences(&new))
        };
        let (was, now) = difference.sides().expect(shape);
        assert_eq!(was.owner.as_deref(), Some("cedar10001"), "{shape}");
        assert_eq!(
            (was.amount(), now.amount()),
            (Some(4.0), Some(7.0)),
            "{shape}"
        );
        let holds = |it| crate::claims::holds(&difference.is_as_it_was(), it, |_| None);
        assert_eq!(
            (holds(&old), holds(&new)),
            (Some(true), Some(false)),
            "{shape}"
        );
    }
}
