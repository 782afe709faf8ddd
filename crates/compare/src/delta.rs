//! The places where two sights of one call differ.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
};

use mcprove_base::json;
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::{
    seen::{Part, Seen},
    words,
};

/// Of one call. More would tell nothing new.
const MOST_DELTAS: usize = 2_000;
/// A longer line is not searched for the words that changed.
const MOST_TOKENS: usize = 1_500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Replaced,
    /// The same items, or lines, in another order.
    Reordered,
    ItemAdded,
    ItemRemoved,
    MemberAdded,
    MemberRemoved,
}

#[derive(Clone, Debug)]
pub struct Delta {
    pub(crate) part: Part,
    pub(crate) kind: Kind,
    /// A JSON pointer, with `*` for any item. It is the same for this place in another call.
    pub(crate) pointer: String,
    /// Within a line of text: the last word before it that stayed, and how many words lie between.
    pub(crate) after_word: Option<(String, usize)>,
    /// The call sent that word, so it is no label of the server's.
    pub(crate) follows_echo: bool,
    pub(crate) before: String,
    pub(crate) after: String,
    /// The whole values or lines that `before` and `after` stand in.
    pub(crate) lines: [String; 2],
    /// The same, cut to a few words around them.
    pub(crate) close_up: [String; 2],
}

impl Delta {
    pub fn is_of_outcome(&self) -> bool {
        self.part == Part::Outcome
    }

    /// Whether it is the same kind of difference in the same place.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.part, self.kind, &self.pointer, &self.after_word)
            == (other.part, other.kind, &other.pointer, &other.after_word)
    }

    pub(crate) fn is_loss_of_structure(&self) -> bool {
        self.part == Part::Structured && self.pointer.is_empty() && self.after == "null"
    }

    /// Whether it only repeats, in the structured content, a difference in the text.
    pub(crate) fn mirrors(&self, other: &Self) -> bool {
        (self.part, other.part) == (Part::Structured, Part::Text)
            && (self.kind, &self.before, &self.after) == (other.kind, &other.before, &other.after)
    }

    /// The member or the label that it is about, if it has one.
    pub(crate) fn name(&self) -> Option<String> {
        match &self.after_word {
            Some((word, 0)) if self.pointer.is_empty() && self.is_label(word) => Some(word.clone()),
            _ => json::segments(&self.pointer).rfind(|it| it != "*"),
        }
    }

    /// As against a word of a sentence.
    fn is_label(&self, word: &str) -> bool {
        let names_a_value = |rest: &str| {
            rest.trim_start_matches(['*', '"', '\'', ' '])
                .starts_with([':', '='])
        };
        !word.is_empty()
            && !self.follows_echo
            && self.lines[0].split(word).skip(1).any(names_a_value)
    }

    /// Where the outcomes differ, so does all else, and that is the only delta.
    pub fn all_between(before: &Seen, after: &Seen) -> Vec<Self> {
        let mut finder = Finder {
            part: Part::Outcome,
            found: Vec::new(),
        };
        if before.outcome != after.outcome {
            finder.add(Kind::Replaced, "", &before.said, &after.said);
            return finder.found;
        }
        for (part, value) in &before.parts {
            finder.part = *part;
            finder.in_values("", value, after.part(*part));
        }
        finder.found
    }
}

struct Finder {
    part: Part,
    found: Vec<Delta>,
}

impl Finder {
    fn add(&mut self, kind: Kind, pointer: &str, before: &str, after: &str) {
        self.found.push(Delta {
            part: self.part,
            kind,
            pointer: pointer.to_owned(),
            after_word: None,
            follows_echo: false,
            before: before.to_owned(),
            after: after.to_owned(),
            close_up: [before.to_owned(), after.to_owned()],
            lines: [before.to_owned(), after.to_owned()],
        })
    }

    fn in_values(&mut self, pointer: &str, before: &Value, after: &Value) {
        if before == after || self.found.len() > MOST_DELTAS {
            return;
        }
        match (before, after) {
            (Value::Object(_), Value::Object(_)) => self.in_objects(pointer, before, after),
            (Value::Array(before), Value::Array(after)) => {
                let [before, after] = [before, after].map(|it| Vec::from_iter(it.iter()));
                self.in_lists(pointer, &before, &after);
            }
            (Value::String(before), Value::String(after)) => self.in_texts(pointer, before, after),
            (Value::Null, _) if pointer.is_empty() => {
                self.add(Kind::MemberAdded, pointer, "", &json::plain(after));
            }
            _ if json::same(before, after) => {}
            // As JSON, so that 5 can be told from "5".
            _ => self.add(
                Kind::Replaced,
                pointer,
                &before.to_string(),
                &after.to_string(),
            ),
        }
    }

    fn in_objects(&mut self, pointer: &str, before: &Value, after: &Value) {
        // Members that are named by ids are the items of a list.
        let mut keyed: [Vec<Value>; 2] = Default::default();
        for (side, (own, other)) in [(before, after), (after, before)].into_iter().enumerate() {
            for (key, value) in json::members(own) {
                let is_id = words::has_digit(key)
                    && (key.len() > 6 || !key.starts_with(char::is_alphabetic));
                let inner = json::child(pointer, if is_id { "*" } else { key });
                match (other.get(key), side) {
                    (Some(theirs), 0) => self.in_values(&inner, value, theirs),
                    (Some(_), _) => {}
                    (None, _) if is_id => keyed[side].push(serde_json::json!([key, value])),
                    (None, 0) => self.add(Kind::MemberRemoved, &inner, &json::plain(value), ""),
                    (None, _) => self.add(Kind::MemberAdded, &inner, "", &json::plain(value)),
                }
            }
        }
        let [before, after] = keyed.each_ref().map(Vec::from_iter);
        self.in_lists(pointer, &before, &after);
    }

    fn in_lists(&mut self, pointer: &str, before: &[&Value], after: &[&Value]) {
        let written =
            |all: &[&Value]| Vec::from_iter(all.iter().map(|it| json::plain(it).into_owned()));
        let inner = json::child(pointer, "*");
        for (one, other) in self.pair(pointer, &written(before), &written(after)) {
            self.in_values(&inner, before[one], after[other]);
        }
    }

    fn in_texts(&mut self, pointer: &str, before: &str, after: &str) {
        let [before, after] =
            [before, after].map(|it| Vec::from_iter(it.split('\n').map(str::to_owned)));
        if let ([one], [other]) = (&before[..], &after[..]) {
            return self.in_lines(pointer, one, other);
        }
        for (one, other) in self.pair(pointer, &before, &after) {
            self.in_lines(pointer, &before[one], &after[other]);
        }
    }

    fn in_lines(&mut self, pointer: &str, before: &str, after: &str) {
        if before == after || self.found.len() > MOST_DELTAS {
            return;
        }
        let [old, new] = [before, after].map(|it| Vec::from_iter(words::tokens(it)));
        // A text with no space is an id, a path or a cursor, whatever else it holds.
        if old.len().max(new.len()) > MOST_TOKENS || !(before.contains(' ') || after.contains(' '))
        {
            self.add(Kind::Replaced, pointer, before, after);
            return;
        }
        let mut landmark = (String::new(), 0);
        for change in capture_diff_slices(Algorithm::Myers, &old, &new) {
            let (tag, gone, come) = change.as_tag_tuple();
            if tag != DiffTag::Equal {
                let close_up = [around(&old, &gone), around(&new, &come)];
                let [gone, come] = [old[gone].concat(), new[come].concat()];
                self.found.push(Delta {
                    part: self.part,
                    kind: Kind::Replaced,
                    pointer: pointer.to_owned(),
                    after_word: Some(landmark.clone()),
                    follows_echo: false,
                    before: gone.clone(),
                    after: come,
                    close_up,
                    lines: [before.to_owned(), after.to_owned()],
                });
                landmark.1 += usize::from(words::words(&gone).next().is_some());
                continue;
            }
            for token in old[gone].iter().filter(|it| words::is_word(it)) {
                landmark = match words::is_plain(token) {
                    true => ((*token).to_owned(), 0),
                    false => (landmark.0, landmark.1 + 1),
                };
            }
        }
    }

    /// Gives the items that stand for each other, and notes those that are left over.
    fn pair(&mut self, pointer: &str, before: &[String], after: &[String]) -> Vec<(usize, usize)> {
        let pairs = pairs_of(before, after);
        let is_whole = pairs.len() == before.len() && pairs.len() == after.len();
        if is_whole && !pairs.is_sorted_by_key(|(_, other)| other) {
            let first = pairs
                .iter()
                .position(|(one, other)| one != other)
                .unwrap_or(0);
            self.add(Kind::Reordered, pointer, &before[first], &after[first]);
        }
        let (mut kept, mut known) = (vec![false; before.len()], vec![false; after.len()]);
        for &(one, other) in &pairs {
            (kept[one], known[other]) = (true, true);
        }
        for (item, _) in before
            .iter()
            .zip(kept)
            .filter(|(_, is_kept)| !is_kept)
            .take(MOST_DELTAS)
        {
            self.add(Kind::ItemRemoved, pointer, item, "");
        }
        for (item, _) in after
            .iter()
            .zip(known)
            .filter(|(_, is_known)| !is_known)
            .take(MOST_DELTAS)
        {
            self.add(Kind::ItemAdded, pointer, "", item);
        }
        pairs
    }
}

fn around(tokens: &[&str], changed: &Range<usize>) -> String {
    const MARGIN: usize = 10;
    let (start, end) = (
        changed.start.saturating_sub(MARGIN),
        tokens.len().min(changed.end + MARGIN),
    );
    let [lead, tail] = [start > 0, end < tokens.len()].map(|is_cut| if is_cut { "…" } else { "" });
    format!("{lead}{}{tail}", tokens[start..end].concat())
}

/// Each item's counterpart is the first that is equal, or else holds its markers, or else reads alike.
fn pairs_of(before: &[String], after: &[String]) -> Vec<(usize, usize)> {
    let is_alike = |(one, other): (&String, &String)| {
        one == other
            || (words::markers(one) == words::markers(other)
                && words::skeleton(one) == words::skeleton(other))
    };
    if before.len() == after.len() && before.iter().zip(after).all(is_alike) {
        return (0..before.len()).map(|at| (at, at)).collect();
    }
    let keys: [fn(&str) -> Option<String>; 5] = [
        |it| Some(it.to_owned()),
        |it| Some(words::markers(it).concat()).filter(|all| !all.is_empty()),
        |it| words::markers(it).into_iter().next(),
        |it| words::markers(it).pop(),
        |it| words::markers(it).is_empty().then(|| words::skeleton(it)),
    ];
    let (mut counterparts, mut is_taken) = (vec![None; before.len()], vec![false; after.len()]);
    for key_of in keys {
        let mut free: HashMap<String, VecDeque<usize>> = HashMap::new();
        for at in (0..after.len()).filter(|&at| !is_taken[at]) {
            if let Some(key) = key_of(&after[at]) {
                free.entry(key).or_default().push_back(at);
            }
        }
        for (item, counterpart) in before.iter().zip(&mut counterparts) {
            if counterpart.is_none() && !free.is_empty() {
                *counterpart = key_of(item).and_then(|key| free.get_mut(&key)?.pop_front());
                counterpart.iter().for_each(|&at| is_taken[at] = true);
            }
        }
    }
    // What is left has changed beyond knowing, and is paired by its place, unless markers tell it apart.
    let mut next = 0;
    for (item, counterpart) in before.iter().zip(&mut counterparts) {
        let is_free = is_taken.get(next) == Some(&false);
        if counterpart.is_none() && is_free && may_be_one(item, &after[next]) {
            (*counterpart, is_taken[next]) = (Some(next), true);
        }
        next = counterpart.map_or(next, |at| at + 1);
    }
    let paired = counterparts.into_iter().enumerate();
    paired
        .filter_map(|(one, other)| Some((one, other?)))
        .collect()
}

/// Two items are different ones if each has markers of its own, or if most of their members differ.
fn may_be_one(one: &str, other: &str) -> bool {
    let [before, after] = [one, other].map(|it| json::try_parse(it).unwrap_or_default());
    let members = json::members(&before).count();
    let differing = json::members(&before).filter(|(name, value)| after.get(name) != Some(value));
    [one, other].iter().any(|it| words::markers(it).is_empty())
        && (members < 4 || 2 * differing.count() <= members)
}

#[test]
fn records_are_paired_by_their_markers_and_words_by_their_labels() {
    let told = |before: &str, after: &str| {
        let seen = |text| {
            Seen::of_result(&serde_json::json!({"content": [{"type": "text", "text": text}]}))
        };
        let deltas = Delta::all_between(&seen(before), &seen(after));
        let line = |it: &Delta| {
            format!(
                "{:?} {} {}>{}",
                it.kind,
                it.name().unwrap_or_default(),
                it.before,
                it.after
            )
        };
        Vec::from_iter(deltas.iter().map(line))
    };
    assert_eq!(
        told(
            r#"[{"t":"cedar10001","n":1},{"t":"cedar10002","n":2}]"#,
            r#"[{"t":"cedar10002","n":3,"new":true}]"#
        ),
        [
            r#"ItemRemoved  {"t":"cedar10001","n":1}>"#,
            "Replaced n 2>3",
            "MemberAdded new >true"
        ]
    );
    assert_eq!(
        told("Order a1\nTotal: 850 cents", "Order a1\nTotal: 900 cents"),
        ["Replaced Total 850>900"]
    );
    // A page that has moved on by one record.
    assert_eq!(
        told(
            r#"[{"s":"new"},{"s":"old"}]"#,
            r#"[{"s":"old"},{"s":"paid"}]"#
        ),
        [
            r#"ItemRemoved  {"s":"new"}>"#,
            r#"ItemAdded  >{"s":"paid"}"#
        ]
    );
    assert_eq!(
        told(r#"[{"s":"cedar10001"}]"#, r#"[{"s":null}]"#),
        [r#"Replaced s "cedar10001">null"#]
    );
    assert_eq!(told("a b\nc d", "c d\na b"), ["Reordered  a b>c d"]);
    assert_eq!(told(r#"{"a": 1, "b": 2.0}"#, r#"{"b":2,"a":1}"#), [""; 0]);
}
