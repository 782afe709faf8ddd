//! Regular expressions for what an answer should show, as claims and written tests hold them.

use std::sync::LazyLock;

use mcprove_base::json;
use regex::Regex;
use serde_json::Value;

use crate::{
    entry::{Cell, Layout, spelling},
    marker,
};

pub fn sign(sign: &str) -> String {
    format!("(?i){}", regex::escape(sign))
}

/// The text with its words and markers, in which ids and numbers may differ.
pub fn loosely(text: &str) -> String {
    static WITH_DIGIT: LazyLock<Regex> = LazyLock::new(|| crate::regex(r"\w*[0-9]\w*"));
    let varied = |found: &regex::Captures| match marker::is_in(&found[0]) {
        true => found[0].to_owned(),
        false => r"\w+".to_owned(),
    };
    // Columns are padded to the width of their values.
    static PADDING: LazyLock<Regex> = LazyLock::new(|| crate::regex(" {2,}"));
    let escaped = regex::escape(text);
    PADDING
        .replace_all(&WITH_DIGIT.replace_all(&escaped, varied), " +")
        .into_owned()
}

/// A sign that stands at least this often.
pub fn times(sign: &str, count: usize) -> String {
    format!("(?is)(?:{}.*){{{count}}}", regex::escape(sign))
}

/// The text, however it is escaped for JSON or for display, and in any case.
pub fn intact(text: &str, is_in_json: bool) -> String {
    let one = |c: char| match c {
        c if c.is_ascii_alphanumeric() => c.to_string(),
        ' ' => " ".to_owned(),
        '\n' => r"(?:\\+[nr]|<br ?/?>|[^a-z0-9\\])+".to_owned(),
        // A table must do something about its own separator.
        '|' if !is_in_json => r"\S{1,6}".to_owned(),
        c if c.is_ascii() && !"\"\\<>&'".contains(c) && is_in_json => regex::escape(&c.to_string()),
        c => {
            let code = |c: char| -> String {
                let units = c.encode_utf16(&mut [0; 2]).to_vec();
                units.iter().map(|it| format!(r"\\u{it:04x}")).collect()
            };
            let mut codes: Vec<String> =
                c.to_lowercase().chain(c.to_uppercase()).map(code).collect();
            codes.dedup();
            let coded = codes.join("|");
            let entity = if is_in_json || !c.is_ascii() {
                ""
            } else {
                "|&#?[a-z0-9]+;"
            };
            format!(r"(?:\\?{}|{coded}{entity})", regex::escape(&c.to_string()))
        }
    };
    let letters: Vec<char> = text.chars().collect();
    let run = |same: &[char]| match same {
        ['\n', ..] | [_] => one(same[0]),
        [c, ..] if same.len() > 3 => format!("{}{{{}}}", one(*c), same.len()),
        _ => one(same[0]).repeat(same.len()),
    };
    let runs = letters.chunk_by(|a, b| a == b).map(run);
    format!("(?i){}", runs.collect::<String>())
}

/// A value in the place of a cell.
pub fn in_cell(cell: &Cell, value: &Value) -> String {
    let spelled = spelling(value);
    let value = match value {
        Value::Bool(true) => "(?:true|1|yes)".to_owned(),
        Value::Bool(false) => "(?:false|0|no)".to_owned(),
        _ if spelled.is_empty() => return format!(r#"{}\W{{1,3}}(?:null|""|\[\])"#, lead(cell)),
        _ if spelled.parse::<f64>().is_ok() => format!(r"{}(?:\.?0+)?", regex::escape(&spelled)),
        _ => regex::escape(&json::plain(value)),
    };
    let end = if spelled.ends_with(char::is_alphanumeric) {
        r"\b"
    } else {
        ""
    };
    match cell.lead {
        Some(_) => format!(r"{}[^\w-]{{1,12}}{value}{end}", lead(cell)),
        None => format!(r"(?:^|[^\w.:-]){value}{end}"),
    }
}

/// A cell with the value that it has.
pub fn cell(cell: &Cell) -> String {
    in_cell(cell, &cell.value.clone().into())
}

/// Captures a number with its label and what follows it.
pub fn number_in(cell: &Cell) -> String {
    match cell.lead {
        Some(_) => format!(r"(?i)({}[^\w-]{{1,12}}[0-9]+(?:\D|$))", lead(cell)),
        None => r"^(\W*[0-9]+(?:\D|$))".to_owned(),
    }
}

fn lead(cell: &Cell) -> String {
    format!(
        r"\b{}",
        regex::escape(cell.lead.as_deref().unwrap_or_default())
    )
}

/// `inner` within the entry that holds the sign, and not in a neighbour.
pub fn within(layout: Layout, sign: &str, inner: &str) -> String {
    let between = match layout {
        Layout::Json => r"(?:[^{}]|\{[^{}]*\})*(?:\{[^{}]*)?",
        Layout::Line => r"[^\n]*",
        Layout::Lines => r"(?:[^\n]|\n[^\n\d#*-])*\n?",
    };
    let sign = regex::escape(sign);
    format!("(?im){sign}{between}{inner}|{inner}{between}{sign}")
}

#[test]
fn text_is_intact_if_it_is_only_escaped() {
    let text = "it's \"so\" a\\b <é>\n$$ 🙂";
    let is_intact = |shown: &str, is_json| crate::regex(&intact(text, is_json)).is_match(shown);
    assert!(is_intact(&Value::from(text).to_string(), true));
    assert!(is_intact(
        r#"it's \"so\" a\\b <\u00e9>\n$$ \ud83d\ude42"#,
        true
    ));
    assert!(is_intact(
        &text.replace('<', "&lt;").replace('\n', " "),
        false
    ));
    assert!(!is_intact(&text.replace('<', "&lt;"), true));
    assert!(!is_intact(&text.replace("$$", "$"), false));
    assert!(!is_intact(&text.replace('\'', "''"), false));
}
