//! Numbers in JSON that have more digits than parsing keeps.

use std::{
    borrow::Cow,
    collections::{HashMap, VecDeque},
};

use serde_json::Value;

use crate::json;

/// As many as it takes to tell any two floats apart.
const FLOAT_DIGITS: usize = 17;

/// The same JSON, with each such number as a string that says so. Comparing it then loses nothing.
pub fn spell_out(text: &str) -> Cow<'_, str> {
    quote_after("the number ", text)
}

/// The same JSON, with each such number as a string of its digits.
pub fn quote(text: &str) -> Cow<'_, str> {
    quote_after("", text)
}

/// JSON that was written from what was parsed of `original`, with the digits that it lost.
pub fn unround(written: &str, original: &str) -> String {
    let as_written = |number: &str| json::try_parse(number).map(|it| json::compact(&it));
    let mut lost: HashMap<String, VecDeque<&str>> = HashMap::new();
    for (_, number) in json::numbers(original) {
        // Short ones too, since one of them may be written as a long one is.
        if let Some(rounded) = as_written(number) {
            lost.entry(rounded).or_default().push_back(number);
        }
    }
    let (mut exact, mut done) = (String::new(), 0);
    for (at, number) in json::numbers(written) {
        let whole = lost.get_mut(number).and_then(VecDeque::pop_front);
        if let Some(whole) = whole.filter(|it| is_rounded(it)) {
            exact.extend([&written[done..at], whole]);
            done = at + number.len();
        }
    }
    exact + &written[done..]
}

/// Whether a parsed value holds a number that may have been an integer of over 64 bits.
pub fn may_be_rounded(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.is_f64() && number.as_f64().map(f64::abs) >= Some(i64::MAX as f64)
        }
        Value::Array(items) => items.iter().any(may_be_rounded),
        Value::Object(members) => members.values().any(may_be_rounded),
        _ => false,
    }
}

fn quote_after<'t>(label: &str, text: &'t str) -> Cow<'t, str> {
    let (mut spelt, mut done) = (String::new(), 0);
    for (at, number) in json::numbers(text).filter(|(_, number)| is_rounded(number)) {
        spelt.extend([&text[done..at], "\"", label, number, "\""]);
        done = at + number.len();
    }
    if done == 0 {
        return text.into();
    }
    (spelt + &text[done..]).into()
}

fn is_rounded(number: &str) -> bool {
    if number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok() {
        return false;
    }
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    let digits = mantissa.replace(['-', '.'], "");
    let is_integer = !number.contains(['.', 'e', 'E']);
    is_integer || json::is_too_large(number) || digits.trim_matches('0').len() > FLOAT_DIGITS
}

#[test]
fn only_what_would_be_rounded_is_spelt_out() {
    let exact =
        r#"[18446744073709551615, 0.10000000000000001, 1e300, true, "123456789012345678901234"]"#;
    assert_eq!(spell_out(exact), exact);
    assert_eq!(
        spell_out("[-18446744073709551616, 0.123456789012345678]"),
        r#"["the number -18446744073709551616", "the number 0.123456789012345678"]"#
    );
}
