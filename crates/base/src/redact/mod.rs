//! Keeps credentials out of what we write, and changes nothing else.
//!
//! A secret is known in four ways: it was given to us ([`protect`]), it has a vendor's shape
//! (`secrets`), it stands under a key such as `password` (`keyed`), or it once did (`seen`).
//!
//! The lists are global so that no writer can forget to ask for them: a value protected anywhere is
//! protected everywhere.

mod keyed;
mod keys;
mod seen;

use std::{
    ops::Range,
    sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard},
};

use regex::Regex;
use serde_json::Value;

use crate::{encodings, json, secrets};

pub use seen::{note_invented, note_secrets_in};

pub const REDACTED: &str = "[REDACTED]";
/// For a number of JSON. Text in its place would break the answer's schema, in replay and for the rules.
const REDACTED_NUMBER: &str = "999000999";

/// Whether something in it has been redacted.
pub fn has_marker(text: &str) -> bool {
    text.contains("[REDACTED") || text.contains(REDACTED_NUMBER)
}

struct Protected {
    value: String,
    /// As it is, and as it may be encoded.
    forms: Vec<String>,
    /// A person chose it, so it may also be a word that the server uses.
    is_guessable: bool,
    /// The server does use it. It is then hidden only where it is given as a credential.
    is_public: bool,
}

static PROTECTED: RwLock<Vec<Protected>> = RwLock::new(Vec::new());

fn protected() -> RwLockReadGuard<'static, Vec<Protected>> {
    PROTECTED.read().unwrap_or_else(PoisonError::into_inner)
}

/// Hides this value from now on. One too short to be told from ordinary text is left alone.
pub fn protect(value: &str) {
    if value.len() < 6 || is_protected(value) {
        return;
    }
    let entry = Protected {
        value: value.to_owned(),
        forms: encodings::forms_of(value),
        is_guessable: value.len() <= 24 && !secrets::looks_random(value),
        is_public: false,
    };
    let mut all = PROTECTED.write().unwrap_or_else(PoisonError::into_inner);
    all.push(entry);
}

pub fn is_protected(value: &str) -> bool {
    protected().iter().any(|it| it.value == value)
}

/// Whether [`publish_name`] or [`publish_prose`] could do anything with a part of this text.
pub fn holds_guessable(text: &str) -> bool {
    let is_held = |it: &Protected| it.is_guessable && !it.is_public && text.contains(&it.value);
    protected().iter().any(is_held)
}

/// For the name of a tool or a field. Hiding `postgres` there would rename `postgres_version`, and
/// give the password away to anyone who knows the server.
pub fn publish_name(name: &str) {
    publish(name, |_| true);
}

/// For text that every client is shown. Only a single ordinary word is there by chance.
pub fn publish_prose(prose: &str) {
    publish(prose, |value| {
        value.len() <= 12 && value.bytes().all(|byte| byte.is_ascii_alphabetic())
    });
}

fn publish(text: &str, may_be_chance: fn(&str) -> bool) {
    if holds_guessable(text) {
        let mut all = PROTECTED.write().unwrap_or_else(PoisonError::into_inner);
        for it in all.iter_mut() {
            it.is_public |= it.is_guessable && text.contains(&it.value) && may_be_chance(&it.value);
        }
    }
}

/// Where the protected values are, in order and not overlapping.
fn known_places(text: &str) -> Vec<Range<usize>> {
    let mut places: Vec<Range<usize>> = Vec::new();
    for entry in protected().iter() {
        for form in entry.forms.iter().filter(|form| text.contains(*form)) {
            let found = text.match_indices(form).map(|(at, _)| at..at + form.len());
            let is_encoded = *form != entry.value;
            places.extend(found.filter(|place| {
                !entry.is_public || is_encoded || is_given_as_credential(text, place)
            }));
        }
    }
    merged(places)
}

fn merged(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.sort_by_key(|place| place.start);
    places.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    places
}

/// As in `PASSWORD=value`, `"token": "value"`, `--password value` or `user:value@host`.
fn is_given_as_credential(text: &str, place: &Range<usize>) -> bool {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?:([A-Za-z0-9_-]+)[\\"']*(?: ?[=:] ?)|(--[A-Za-z0-9_-]+) |(Bearer) )[\\"']*$"#,
        )
        .expect("a valid pattern")
    });
    let before = &text[text.ceil_char_boundary(place.start.saturating_sub(80))..place.start];
    let after = &text[place.end..];
    if after.starts_with(|c: char| c.is_alphanumeric() || "_-".contains(c)) {
        return false;
    }
    let label = LABEL
        .captures(before)
        .and_then(|found| found.iter().skip(1).flatten().next());
    (before.ends_with(':') && after.starts_with('@'))
        || label.is_some_and(|it| it.as_str() == "Bearer" || secrets::is_secret_name(it.as_str()))
}

/// Hides protected values only: for output that the user asked to see as it is.
pub fn known(text: &str) -> String {
    let (mut safe, mut done) = (String::with_capacity(text.len()), 0);
    for place in known_places(text) {
        safe.extend([&text[done..place.start], REDACTED]);
        done = place.end;
    }
    safe + &text[done..]
}

/// Whether it holds a protected value, or one in a vendor's shape. Such a text is never sent on,
/// while a token that a server handed out may go back to it.
pub fn holds_credential(text: &str) -> bool {
    !known_places(text).is_empty() || !secrets::find(text).is_empty()
}

/// Hides every secret.
pub fn text(text: &str) -> String {
    without_keyed(&known_and_shaped(text))
}

fn known_and_shaped(text: &str) -> String {
    let mut safe = known(text);
    for secret in secrets::find(&safe).into_iter().rev() {
        safe.replace_range(secret.range, &secrets::marker(secret.kind));
    }
    safe
}

/// Where the values are that stand under a secret's key, or once did.
fn keyed_places(text: &str) -> Vec<Range<usize>> {
    let mut places = keyed::find(text);
    places.retain(|place| {
        let value = &text[place.clone()];
        marker_at_start(value) != Some(value)
            && value != REDACTED_NUMBER
            && !seen::is_invented(value)
    });
    places.extend(seen::places_of_secrets(text));
    merged(places)
}

/// It comes last, and keeps a marker that names a kind of secret, since rules read those.
fn without_keyed(text: &str) -> String {
    let (mut safe, mut done) = (String::with_capacity(text.len()), 0);
    for place in keyed_places(text) {
        let value = &text[place.clone()];
        let marker = value
            .find("[REDACTED ")
            .and_then(|at| marker_at_start(&value[at..]));
        let plain = if keyed::is_number(text, &place) {
            REDACTED_NUMBER
        } else {
            REDACTED
        };
        safe.extend([&text[done..place.start], marker.unwrap_or(plain)]);
        done = place.end;
    }
    safe + &text[done..]
}

/// `[REDACTED]`, or `[REDACTED kind]`.
fn marker_at_start(text: &str) -> Option<&str> {
    let kind = text.strip_prefix("[REDACTED")?;
    let is_of_kind = |c: char| c.is_ascii_alphabetic() || c == ' ';
    let rest = kind.trim_start_matches(is_of_kind).strip_prefix(']')?;
    Some(&text[..text.len() - rest.len()])
}

/// Protects the values that stand under a secret's key, so that their encodings are hidden too.
pub fn protect_keyed(text: &str) {
    for place in keyed_places(text) {
        if !keyed::is_number(text, &place) {
            protect(&text[place]);
        }
    }
}

/// Hides every secret. Each part keeps its type, so the value keeps its shape.
pub fn value(value: &Value) -> Value {
    let by_string = json::map_strings(value, &text);
    if !value.is_object() && !value.is_array() {
        return by_string;
    }
    // Written out, each string stands beside its key.
    let written = json::compact(&by_string);
    let safe = without_keyed(&written);
    if safe == written {
        return by_string;
    }
    let hide_all = || json::map_strings(value, &|_| REDACTED.to_owned());
    json::try_parse(&safe).unwrap_or_else(hide_all)
}

/// A message's text. If it is JSON it stays so, although a secret is also one of its numbers.
pub fn frame(frame: &str) -> String {
    let safe = text(frame);
    if safe == frame || json::try_parse(&safe).is_some() {
        return safe;
    }
    json::try_parse(frame).map_or(safe, |message| json::compact(&value(&message)))
}

/// The words of a command line, where a flag and its value stand apart.
pub fn words(words: &[String]) -> Vec<String> {
    let shown = |(at, word): (usize, &String)| {
        let flag = words[..at].last().filter(|flag| flag.starts_with('-'));
        if flag.is_some_and(|flag| secrets::is_secret_name(flag)) && is_protected(word) {
            REDACTED.to_owned()
        } else {
            text(word)
        }
    };
    words.iter().enumerate().map(shown).collect()
}

/// Whether a variable's value may not be written down.
pub fn hides_variable(name: &str, value: &str) -> bool {
    text(value) != value || (secrets::is_secret_name(name) && is_protected(value))
}

/// Whether `live` could be what `stored` was before it was redacted, perhaps on another machine.
pub fn could_be(stored: &str, live: &str) -> bool {
    behind_markers(stored, live).is_some()
}

/// What `live` has in the place of each marker of `stored`, if all else is the same.
pub fn behind_markers<'l>(stored: &str, live: &'l str) -> Option<Vec<&'l str>> {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(
            r"\[REDACTED(?: [A-Za-z ]+)?\]|\b{REDACTED_NUMBER}\b"
        ))
        .expect("a valid pattern")
    });
    if stored == live {
        return Some(Vec::new());
    } else if !has_marker(stored) {
        return None;
    }
    let parts: Vec<&str> = MARKER.split(stored).collect();
    let [first, middle @ .., last] = &parts[..] else {
        return None;
    };
    let mut rest = live.strip_prefix(first)?.strip_suffix(last)?;
    let mut pieces = Vec::new();
    for part in middle {
        let (piece, after) = rest.split_once(part)?;
        pieces.push(piece);
        rest = after;
    }
    pieces.push(rest);
    Some(pieces)
}

/// Gives each redacted value of `stored` what `live` has in its place, if that fits.
pub fn restore(stored: &mut Value, live: &Value) {
    match (stored, live) {
        (Value::String(stored), Value::String(live)) if could_be(stored, live) => {
            stored.clone_from(live)
        }
        (Value::Number(stored), Value::Number(live)) if stored.to_string() == REDACTED_NUMBER => {
            stored.clone_from(live)
        }
        (Value::Array(stored), Value::Array(live)) => {
            for (stored, live) in stored.iter_mut().zip(live) {
                restore(stored, live);
            }
        }
        (Value::Object(stored), Value::Object(live)) => {
            for (key, stored) in stored {
                restore(stored, live.get(key).unwrap_or(&Value::Null));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_of_a_secret_can_be_told_after_redaction() {
        let redacted = text(&format!("id={}{}", "AKIA", "Q7ZM3XW5RT2BK9LP"));
        assert_eq!(redacted, "id=[REDACTED AWS access key]");
        assert_eq!(secrets::kinds_in(&redacted), ["AWS access key"]);
    }

    #[test]
    fn a_word_that_is_also_a_name_is_hidden_only_as_a_credential() {
        protect("owlbase");
        assert_eq!(text("about owlbase"), "about [REDACTED]");
        publish_name("owlbase_version");
        assert_eq!(
            text(
                r#"owlbase_version DB_PASSWORD=owlbase owlbase://a:owlbase@b {"token": "owlbase"}"#
            ),
            r#"owlbase_version DB_PASSWORD=[REDACTED] owlbase://a:[REDACTED]@b {"token": "[REDACTED]"}"#
        );
        protect("q7Zm3Xw5Rt2Bk9Lp");
        publish_name("get_q7Zm3Xw5Rt2Bk9Lp");
        assert_eq!(text("get_q7Zm3Xw5Rt2Bk9Lp"), "get_[REDACTED]");
    }

    #[test]
    fn a_frame_stays_json() {
        protect("73019284");
        assert_eq!(
            frame(r#"{"n": 73019284, "said": "73019284"}"#),
            r#"{"n":73019284,"said":"[REDACTED]"}"#
        );
    }

    #[test]
    fn a_marker_stands_for_any_text_and_the_rest_for_itself() {
        let stored = "a=[REDACTED]&b=[REDACTED GitHub token].";
        assert!(could_be(stored, "a=1&b=2."));
        assert!(!could_be(stored, "a=1&c=2.") && !could_be(stored, "a=1&b=2"));
    }
}
