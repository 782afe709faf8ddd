//! Whether a live text is the recorded one, but for the times and generated ids of another run.

use std::{collections::HashMap, sync::LazyLock};

use mcprove_base::json;
use regex::{Captures, Regex};

use crate::sequence::mask::{TIMESTAMP, UUID, looks_generated};

/// Each stretch that may differ from run to run.
static STRETCH: LazyLock<Regex> = LazyLock::new(|| {
    let time =
        format!(r"{TIMESTAMP}|\b\d{{1,2}}:\d\d:\d\d(?:\.\d+)?|\b\d{{10}}\.\d+|\b[\d.]+ ?ms\b");
    Regex::new(&format!(
        "(?<time>{time})|(?<uuid>{UUID})|[A-Za-z0-9]{{8,}}"
    ))
    .expect("a valid pattern")
});

/// What each time and id of the recording is in this run.
#[derive(Default)]
pub struct Renames(HashMap<String, String>);

impl Renames {
    /// If the two are alike, it learns how they differ.
    pub fn learn(&mut self, recorded: &str, live: &str) -> bool {
        let in_order = |said: &str| match json::try_parse(said) {
            Some(data) if json::rounded_integer(said).is_none() => json::canonical(&data),
            _ => said.to_owned(),
        };
        let (recorded, live) = (in_order(recorded), in_order(live));
        let mut pairs = STRETCH
            .captures_iter(&recorded)
            .zip(STRETCH.captures_iter(&live));
        STRETCH.split(&recorded).eq(STRETCH.split(&live))
            && pairs.all(|(old, new)| self.learn_one(&old, &new))
    }

    fn learn_one(&mut self, old: &Captures, new: &Captures) -> bool {
        let are_both = |kind| old.name(kind).is_some() && new.name(kind).is_some();
        let (is_time, is_uuid) = (are_both("time"), are_both("uuid"));
        let (old, new) = (&old[0], &new[0]);
        // By chance, a random id may have only digits or only letters.
        let is_id = old.len() == new.len() && (looks_generated(old) || looks_generated(new));
        if !(is_time || is_uuid || is_id) {
            return old == new;
        }
        let earlier = self.0.insert(old.to_owned(), new.to_owned());
        // Two moments may be equal in one run only, but an id names one thing throughout.
        let is_unix_time = old.bytes().all(|it| it.is_ascii_digit());
        is_time || is_unix_time || earlier.is_none_or(|earlier| earlier == new)
    }

    pub fn apply(&self, recorded: &str) -> String {
        let renamed = |old: &Captures| self.0.get(&old[0]).map_or(&old[0], |it| it).to_owned();
        STRETCH.replace_all(recorded, renamed).into_owned()
    }
}

#[test]
fn ids_and_times_may_differ_and_are_carried_over() {
    let mut renames = Renames::default();
    assert!(renames.learn(
        r#"{"id": "n_9f3a01bc", "at": "2026-01-02T03:04:05Z", "count": 2}"#,
        r#"{"count":2,"at":"2027-05-06T07:08:09.5Z","id":"n_77120245"}"#
    ));
    assert_eq!(renames.apply("get n_9f3a01bc"), "get n_77120245");
    for (recorded, live) in [
        ("n_9f3a01bc", "n_00aa11bb"),
        ("total 12345678", "total 12345679"),
        ("id 1", "id 2"),
        ("approved", "rejected"),
        ("one", "one more"),
    ] {
        assert!(!renames.learn(recorded, live), "{live}");
    }
}
