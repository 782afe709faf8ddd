//! Tells dates and times that may come from the clock from those that must be data.

use std::{
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use regex::{Captures, Regex};

/// A nearer date may be reckoned from today, as the start of last year is.
const LONG_AGO: Duration = Duration::from_secs(2 * 366 * 24 * 3600);
const DAYS: &str = "(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?";

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern")
}

/// Whether a text holds a date or a time that could be another tomorrow.
pub fn may_be_read_in(said: &str) -> bool {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        regex(&format!(
            r"\d{{4}}-\d\d-\d\d|\d:\d\d|\b(?:1[6-9]\d{{8}}(?:\d{{3}})?|{DAYS})\b"
        ))
    });
    CLOCK.is_match(&without_old_dates(said))
}

pub fn has_old_date(said: &str) -> bool {
    without_old_dates(said) != said
}

/// Each goes with its day of the week and its time of day.
fn without_old_dates(said: &str) -> String {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let year_first = r"(?<first>(?:19|20)\d\d)[-/.](?<day>\d\d[-/.]\d\d)";
        let day_first = r"\d\d?[-/.]\d\d?[-/.]|\d\d? [A-Z][a-z]+ |[A-Z][a-z]+ \d\d?,? ";
        let time = r"(?:(?:T|,? )\d\d?:\d\d[\d:.]*(?: ?[+-]\d\d:?\d\d)?)?";
        regex(&format!(
            r"\b(?:{DAYS},? )?(?:{year_first}|(?:{day_first})(?<last>(?:19|20)\d\d)\b){time}|\b(?<seconds>1\d{{9}})(?:\d{{3}})?\b"
        ))
    });
    let written = |time| humantime::format_rfc3339_seconds(time).to_string();
    let now = SystemTime::now();
    let long_ago = (now - LONG_AGO).max(SystemTime::UNIX_EPOCH);
    let (today, then) = (written(now), written(long_ago));
    let seconds_then = long_ago.duration_since(SystemTime::UNIX_EPOCH);
    let seconds_then = seconds_then.unwrap_or_default().as_secs();
    let is_old = |date: &Captures| match date.name("first").or(date.name("last")) {
        // Such as "five years ago today".
        Some(_)
            if date
                .name("day")
                .is_some_and(|it| it.as_str() == &today[5..10]) =>
        {
            false
        }
        Some(year) => year.as_str() < &then[..4],
        None => date["seconds"]
            .parse()
            .is_ok_and(|it: u64| it < seconds_then),
    };
    let kept = |date: &Captures| match is_old(date) {
        true => String::new(),
        false => date[0].to_owned(),
    };
    DATE.replace_all(said, kept).into_owned()
}

#[test]
fn only_a_recent_date_may_come_from_the_clock() {
    for old in [
        "2020-02-29",
        "paid 2020-02-29T10:15:00+02:00",
        "Sat, 29 Feb 2020 10:15:00 GMT",
        "1600000000123",
    ] {
        assert!(has_old_date(old) && !may_be_read_in(old), "{old}");
    }
    let now = humantime::format_rfc3339_seconds(SystemTime::now());
    assert!(may_be_read_in(&format!("from 2020-02-29 to {now}")));
    assert!(may_be_read_in("at 10:15"));
}
