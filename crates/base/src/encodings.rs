//! The ways in which a secret may be written down.

use std::fmt::Write;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::json;

/// A shorter encoded form would match other text by chance.
const SHORTEST: usize = 8;

const ALL_BUT_PLAIN: AsciiSet = NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// As RFC 3986, Python's `quote`, JavaScript's `encodeURIComponent` and HTML forms have it.
const PERCENT_ESCAPED: [&AsciiSet; 4] = [
    &ALL_BUT_PLAIN.remove(b'~'),
    &ALL_BUT_PLAIN.remove(b'~').remove(b'/'),
    &ALL_BUT_PLAIN
        .remove(b'~')
        .remove(b'!')
        .remove(b'*')
        .remove(b'\'')
        .remove(b'(')
        .remove(b')'),
    &ALL_BUT_PLAIN.remove(b'*'),
];

/// The value itself, and each distinct encoding of it.
pub fn forms_of(value: &str) -> Vec<String> {
    let mut plain = vec![value.to_owned(), html(value)];
    for set in PERCENT_ESCAPED {
        let encoded = utf8_percent_encode(value, set).to_string();
        plain.extend([
            encoded.replace("%20", "+"),
            lower_escapes(&encoded),
            encoded,
        ]);
    }
    let mut encoded = base64_forms(value);
    let hex = json::hex(value.as_bytes());
    encoded.extend([hex.to_uppercase(), hex]);
    plain.extend(encoded.into_iter().filter(|form| form.len() >= SHORTEST));
    let mut forms = Vec::new();
    for form in plain {
        // A frame holds it escaped once; JSON inside a text block, twice.
        for once in json_forms(&form) {
            forms.extend([escaped(&once), once]);
        }
        forms.push(form);
    }
    forms.sort();
    forms.dedup();
    forms
}

fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// As most writers escape it, and as Python's, Go's and PHP's do.
fn json_forms(text: &str) -> [String; 4] {
    let usual = escaped(text);
    let by_number = |wanted: fn(char) -> bool| {
        let mut form = String::new();
        for c in usual.chars() {
            if wanted(c) {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    let _ = write!(form, "\\u{unit:04x}");
                }
            } else {
                form.push(c);
            }
        }
        form
    };
    let ascii = by_number(|c| !c.is_ascii());
    [
        by_number(|c| "<>&".contains(c)),
        ascii.replace('/', "\\/"),
        ascii,
        usual,
    ]
}

fn html(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

fn lower_escapes(encoded: &str) -> String {
    let mut lowered = encoded.to_owned();
    for (at, _) in encoded.match_indices('%') {
        lowered[at..at + 3].make_ascii_lowercase();
    }
    lowered
}

/// Inside a longer text, such as `user:password`, the value starts at one of three offsets. Only the
/// characters that do not depend on its neighbours are known.
fn base64_forms(value: &str) -> Vec<String> {
    let mut forms = vec![STANDARD_NO_PAD.encode(value)];
    for offset in 0..3usize {
        let encoded = STANDARD_NO_PAD.encode(" ".repeat(offset) + value);
        let (first, end) = ((offset * 8).div_ceil(6), (offset + value.len()) * 8 / 6);
        forms.extend(encoded.get(first..end).map(str::to_owned));
    }
    let url_safe = |form: &String| form.replace('+', "-").replace('/', "_");
    let more: Vec<String> = forms.iter().map(url_safe).collect();
    [forms, more].concat()
}

pub fn from_base64(text: &str) -> Option<String> {
    String::from_utf8(STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok()?).ok()
}

pub fn from_percent(text: &str) -> String {
    let decoded = percent_encoding::percent_decode_str(text);
    decoded.decode_utf8_lossy().into_owned()
}
