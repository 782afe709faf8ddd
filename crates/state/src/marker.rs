//! Markers: words that are written once each, so that a value can be followed through any answer.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::{Captures, Regex};

pub const WORD: &str = "cedar";
/// All are equally long, so none is part of another, and they sort in the order of their making.
const FIRST: u32 = 10_001;
/// Stands for a new marker in a text.
pub const PLACE: &str = "<MARKER>";

static ANY: LazyLock<Regex> =
    LazyLock::new(|| crate::regex(&format!("(?i-u)({WORD})([0-9]{{5}})")));

#[derive(Clone, Default)]
pub struct Markers {
    made: u32,
}

impl Markers {
    /// Without a sandbox an earlier run's records may still be there, so each run starts elsewhere.
    pub fn after(skipped: u32) -> Self {
        Self { made: skipped }
    }

    pub fn make(&mut self) -> String {
        self.made += 1;
        format!("{WORD}{}", FIRST + (self.made - 1) % 89_000)
    }

    /// The text with a new marker for each of those in it, in the same order and case.
    pub fn renew(&mut self, text: &str) -> String {
        let old: BTreeSet<String> = all_in(text).collect();
        let new: Vec<String> = old.iter().map(|_| self.make()).collect();
        let renewed = |found: &Captures| {
            let at = old.iter().position(|it| it.ends_with(&found[2]));
            format!("{}{}", &found[1], &new[at.unwrap_or(0)][WORD.len()..])
        };
        ANY.replace_all(text, renewed).into_owned()
    }
}

/// In lower case.
pub fn all_in(text: &str) -> impl Iterator<Item = String> {
    ANY.find_iter(text).map(|it| it.as_str().to_lowercase())
}

pub fn first_in(text: &str) -> Option<String> {
    all_in(text).next()
}

pub fn is_in(text: &str) -> bool {
    ANY.is_match(text)
}

/// The text with something else in place of each marker.
pub fn replaced(text: &str, with: &str) -> String {
    ANY.replace_all(text, regex::NoExpand(with)).into_owned()
}

/// The text with a marker that has not been written in place of each that has.
pub fn unwritten(text: &str) -> String {
    let far_off = |found: &Captures| {
        let first = if found[2].starts_with(['8', '9']) {
            '0'
        } else {
            '9'
        };
        format!("{}{first}{}", &found[1], &found[2][1..])
    };
    ANY.replace_all(text, far_off).into_owned()
}

/// Whether one marker follows another with no word between them, as text that was appended to a field does.
pub fn runs_on(text: &str, first: &str, later: &str) -> bool {
    let text = text.to_lowercase().replace("\\n", " ");
    let after = text.split(first).skip(1);
    let mut between = after.filter_map(|it| Some(it.split_once(later)?.0));
    between
        .any(|it| !replaced(it, "").contains(|c: char| c.is_alphabetic() || c == '"' || c == '|'))
}
