//! Small helpers for JSON that came from someone else.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::Limits;

#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error("JSON is nested more than {0} levels deep (raise the limit with --max-depth)")]
    TooDeep(usize),
    #[error(transparent)]
    Syntax(#[from] serde_json::Error),
}

pub fn parse(text: &str, max_depth: usize) -> Result<Value, ParseError> {
    let openings = text
        .bytes()
        .filter(|byte| matches!(byte, b'{' | b'['))
        .count();
    if openings > max_depth
        && text.trim_start().starts_with(['{', '['])
        && nests_deeper_than(text, max_depth)
    {
        return Err(ParseError::TooDeep(max_depth));
    }
    read(text).or_else(|error| match within_range(text) {
        Some(clamped) => read(&clamped).map_err(|_| error.into()),
        None => Err(error.into()),
    })
}

/// JSON has numbers that no float holds, such as `1e400`. If the text has any, gives it with the largest float for each.
fn within_range(text: &str) -> Option<String> {
    let (mut clamped, mut done) = (String::new(), 0);
    for (at, number) in numbers(text).filter(|(_, number)| is_too_large(number)) {
        let sign = if number.starts_with('-') { "-" } else { "" };
        clamped.extend([&text[done..at], sign, "1.7976931348623157e308"]);
        done = at + number.len();
    }
    (done > 0).then(|| clamped + &text[done..])
}

pub(crate) fn is_too_large(number: &str) -> bool {
    number.parse().is_ok_and(f64::is_infinite)
}

fn read(text: &str) -> serde_json::Result<Value> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    let value = Value::deserialize(&mut parser)?;
    parser.end()?;
    Ok(value)
}

/// For text that may or may not be JSON, such as a tool's answer.
pub fn try_parse(text: &str) -> Option<Value> {
    parse(text, Limits::DEEPEST).ok()
}

/// Each byte that is outside the strings, with its offset.
fn outside_strings(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut in_string, mut escaped) = (false, false);
    text.bytes().enumerate().filter(move |&(_, byte)| {
        let was_escaped = std::mem::take(&mut escaped);
        escaped = in_string && !was_escaped && byte == b'\\';
        in_string ^= !was_escaped && byte == b'"';
        !in_string
    })
}

fn nests_deeper_than(text: &str, limit: usize) -> bool {
    let mut depth = 0usize;
    outside_strings(text).any(|(_, byte)| {
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}

/// Each number of a JSON text as it is written, with its offset.
pub fn numbers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let in_number = |byte: u8| byte.is_ascii_digit() || b"+-.eE".contains(&byte);
    let is_start = move |&(at, byte): &(usize, u8)| {
        (byte == b'-' || byte.is_ascii_digit()) && (at == 0 || !in_number(text.as_bytes()[at - 1]))
    };
    outside_strings(text).filter(is_start).map(move |(at, _)| {
        let length = text[at..]
            .bytes()
            .take_while(|&byte| in_number(byte))
            .count();
        (at, &text[at..at + length])
    })
}

/// For JSON that a user wrote to be sent as it is: the offset of an integer that parsing rounds, and what to say of it.
pub fn rounded_integer(text: &str) -> Option<(usize, String)> {
    numbers(text).find_map(|(at, number)| {
        let digits = number.strip_prefix('-').unwrap_or(number);
        let is_integer = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        (number.parse().is_ok_and(f64::is_infinite)
            || (is_integer && number.parse::<i64>().is_err() && number.parse::<u64>().is_err()))
        .then(|| (at, too_large(number)))
    })
}

/// What to say of an integer that parsing would round.
pub fn too_large(integer: &str) -> String {
    const SHOWN: usize = 60;
    let rest = if integer.len() > SHOWN { "…" } else { "" };
    format!(
        "`{integer:.SHOWN$}{rest}` does not fit in 64 bits and would be rounded; quote it to send it as text"
    )
}

/// As `Value::get`, for paths that every message takes: going through a few keys is quicker than hashing one.
pub fn find<'v>(value: &'v Value, key: &str) -> Option<&'v Value> {
    let members = value.as_object()?;
    if members.len() > 8 {
        members.get(key)
    } else {
        members
            .iter()
            .find(|(name, _)| *name == key)
            .map(|(_, it)| it)
    }
}

/// As indexing, by way of [`find`].
pub fn get<'v>(value: &'v Value, key: &str) -> &'v Value {
    find(value, key).unwrap_or(&Value::Null)
}

/// The elements of an array; none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object; none for any other value.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A string's text; empty for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A string without its quotes, or anything else as compact JSON.
pub fn plain(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| compact(value).into(), Cow::Borrowed)
}

pub fn is_integer(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.fract() == 0.0)
}

pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A number written without a fraction where it has none.
pub fn number(value: f64) -> Value {
    const EXACT: f64 = 9_007_199_254_740_992.0;
    if value.fract() == 0.0 && value.abs() <= EXACT {
        Value::from(value as i64)
    } else {
        Value::from(value)
    }
}

/// Equality in which `1` and `1.0` are one number.
pub fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            // An integer that no float holds equals none.
            let is_float = |it: &serde_json::Number| {
                it.as_i128()
                    .is_none_or(|whole| whole as f64 as i128 == whole)
            };
            a.as_f64() == b.as_f64() && is_float(a) && is_float(b)
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| find(right, key).is_some_and(|b| same(a, b)))
        }
        _ => left == right,
    }
}

/// Compact JSON with sorted keys, for use as a key.
pub fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    compact(&sorted)
}

/// The first 16 hex digits of the text's SHA-256.
pub fn checksum(text: &str) -> String {
    hex(&Sha256::digest(text)[..8])
}

pub fn sha256(text: &str) -> String {
    hex(&Sha256::digest(text))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// The same text as `to_string` gives, which takes a slower road.
pub fn compact(value: &Value) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Takes its members as they are, where `json!` would copy each.
pub fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    members.into_iter().collect()
}

pub fn pretty(value: &Value) -> String {
    format!("{value:#}")
}

/// Calls `visit` with every string in a value, object keys included.
pub fn each_string<'v>(value: &'v Value, visit: &mut impl FnMut(&'v str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| each_string(item, visit)),
        Value::Object(members) => members.iter().for_each(|(key, member)| {
            visit(key);
            each_string(member, visit);
        }),
        _ => {}
    }
}

/// Calls `visit` with every scalar in a value and its JSON pointer.
pub fn each_leaf<'v>(value: &'v Value, visit: &mut impl FnMut(&str, &'v Value)) {
    fn walk<'v>(value: &'v Value, pointer: &mut String, visit: &mut impl FnMut(&str, &'v Value)) {
        if !value.is_array() && !value.is_object() {
            return visit(pointer, value);
        }
        let own = pointer.len();
        let indexed = items(value)
            .iter()
            .enumerate()
            .map(|(index, item)| (Cow::from(index.to_string()), item));
        for (step, inner) in indexed.chain(members(value).map(|(key, member)| (key.into(), member)))
        {
            push_step(pointer, &step);
            walk(inner, pointer, visit);
            pointer.truncate(own);
        }
    }
    walk(value, &mut String::new(), visit);
}

/// A copy with every string, keys included, passed through `change`.
pub fn map_strings(value: &Value, change: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => Value::String(change(text)),
        Value::Array(items) => items.iter().map(|item| map_strings(item, change)).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| (change(key), map_strings(member, change)))
            .collect::<Map<_, _>>()
            .into(),
        other => other.clone(),
    }
}

/// The pointer to a member of the value at `pointer`.
pub fn child(pointer: &str, key: &str) -> String {
    let mut child = pointer.to_owned();
    push_step(&mut child, key);
    child
}

fn push_step(pointer: &mut String, key: &str) {
    pointer.push('/');
    if key.contains(['~', '/']) {
        pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
    } else {
        pointer.push_str(key);
    }
}

pub fn segments(pointer: &str) -> impl DoubleEndedIterator<Item = String> {
    let steps = pointer
        .strip_prefix('/')
        .into_iter()
        .flat_map(|rest| rest.split('/'));
    steps.map(|step| step.replace("~1", "/").replace("~0", "~"))
}

/// `/tags/0/name` as people write it: `tags[0].name`.
pub fn dotted(pointer: &str) -> String {
    segments(pointer).fold(String::new(), |path, step| match step.parse::<usize>() {
        Ok(index) => format!("{path}[{index}]"),
        Err(_) if path.is_empty() => step,
        Err(_) => format!("{path}.{step}"),
    })
}

/// A copy with the value at `pointer` replaced, or removed for `None`. Its parent must exist.
pub fn with(value: &Value, pointer: &str, replacement: Option<Value>) -> Value {
    let mut copy = value.clone();
    let (Some((parent, _)), Some(last)) = (pointer.rsplit_once('/'), segments(pointer).next_back())
    else {
        return replacement.unwrap_or_default();
    };
    match (copy.pointer_mut(parent), replacement) {
        (Some(Value::Object(members)), Some(new)) => drop(members.insert(last, new)),
        (Some(Value::Object(members)), None) => drop(members.shift_remove(&last)),
        (Some(Value::Array(items)), new) => match (
            last.parse::<usize>().ok().filter(|&at| at < items.len()),
            new,
        ) {
            (Some(at), Some(new)) => items[at] = new,
            (Some(at), None) => drop(items.remove(at)),
            (None, _) => {}
        },
        _ => {}
    }
    copy
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn depth_is_refused_just_above_the_limit() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse(&nested(128), 128).is_ok());
        assert!(matches!(
            parse(&nested(129), 128),
            Err(ParseError::TooDeep(128))
        ));
        assert!(
            parse(&json!(["[".repeat(500)]).to_string(), 2).is_ok(),
            "brackets in strings do not nest"
        );
    }

    #[test]
    fn pointers_survive_awkward_keys() {
        let value = json!({"a/b": {"~": [1, 2]}});
        let pointer = child(&child("", "a/b"), "~") + "/0";
        assert_eq!(dotted(&pointer), "a/b.~[0]");
        assert_eq!(with(&value, &pointer, None), json!({"a/b": {"~": [2]}}));
    }
}
