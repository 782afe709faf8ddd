//! Remembers whose the values in the traffic are.
//!
//! A secret that was once seen under its key may be quoted later without it, as a failed expectation
//! does. And a password that we made up is no secret: a finding could not be repeated without it.

use std::{
    collections::{BTreeMap, VecDeque},
    hash::{DefaultHasher, Hasher},
    ops::Range,
    sync::Mutex,
};

use serde_json::Value;

use super::keyed;
use crate::{json, lock};

/// Each slows all redaction, so the oldest gives way. Under its key it is still hidden.
const MOST_SECRETS: usize = 256;
const LONGEST_SECRET: usize = 4096;
/// Past this, what we make up is hidden like any other value.
const MOST_OWNERS: usize = 500_000;

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Us,
    Another,
}

/// By digest. Whoever used a value first owns it.
static OWNERS: Mutex<BTreeMap<u64, Owner>> = Mutex::new(BTreeMap::new());
static SECRETS: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());

/// The same however often the value was escaped, for JSON or for a shell.
fn digest(value: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    let mut bytes = value.bytes();
    let mut is_escaped = false;
    while let Some(byte) = bytes.next() {
        match byte {
            b'u' if is_escaped => drop(bytes.nth(3)),
            b'n' | b'r' | b't' | b'b' | b'f' if is_escaped => {}
            _ if byte.is_ascii_alphanumeric() => hasher.write_u8(byte),
            _ => {}
        }
        is_escaped = byte == b'\\';
    }
    hasher.finish()
}

fn claim(value: &str, claimant: Owner) -> Owner {
    let (digest, mut owners) = (digest(value), lock(&OWNERS));
    if owners.len() < MOST_OWNERS {
        *owners.entry(digest).or_insert(claimant)
    } else {
        owners.get(&digest).copied().unwrap_or(Owner::Another)
    }
}

/// For arguments that we generated. What they took from an answer stays a secret.
pub fn note_invented(arguments: &Value) {
    json::each_string(arguments, &mut |value| {
        if value.len() <= LONGEST_SECRET && value.contains(|c: char| c.is_ascii_alphanumeric()) {
            claim(value, Owner::Us);
        }
    });
    json::each_leaf(arguments, &mut |_, leaf| {
        let digits = leaf.as_u64().map(|number| number.to_string());
        if let Some(digits) = digits.filter(|it| it.len() >= keyed::SHORTEST_NUMBER) {
            claim(&digits, Owner::Us);
        }
    });
}

/// For text from anyone else. From now on, the secrets under its keys are also hidden without them.
pub fn note_secrets_in(text: &str) {
    for place in keyed::find(text) {
        let value = &text[place];
        if claim(value, Owner::Another) == Owner::Another && is_distinctive(value) {
            let mut secrets = lock(&SECRETS);
            if !secrets.iter().any(|known| known == value) {
                secrets.truncate(MOST_SECRETS - 1);
                secrets.push_front(value.to_owned());
            }
        }
    }
}

/// A word or a number could stand elsewhere by chance.
fn is_distinctive(value: &str) -> bool {
    (8..=LONGEST_SECRET).contains(&value.len())
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic())
        && !value.contains("[REDACTED")
}

pub(super) fn is_invented(value: &str) -> bool {
    lock(&OWNERS).get(&digest(value)) == Some(&Owner::Us)
}

pub(super) fn places_of_secrets(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    for secret in lock(&SECRETS).iter().filter(|it| text.contains(*it)) {
        let found = text.match_indices(secret);
        places.extend(found.map(|(at, _)| at..at + secret.len()));
    }
    places
}

#[test]
fn a_secret_is_known_without_its_key_and_what_we_made_up_is_none() {
    use serde_json::json;

    note_secrets_in(r#"{"token": "theirs-4711"}"#);
    let sent = json!({"password": "' OR 'ours'='ours", "token": "theirs-4711"});
    note_invented(&sent);
    note_secrets_in(&sent.to_string());
    assert_eq!(super::text("it is theirs-4711"), "it is [REDACTED]");
    assert_eq!(
        super::value(&sent),
        json!({"password": "' OR 'ours'='ours", "token": "[REDACTED]"})
    );
}
