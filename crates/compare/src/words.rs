//! Splits text into words. An id, a date or a number is one word.

use mcprove_state::marker;

/// Words, and each other character by itself. Together they make the whole text.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let is_inner = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | ':' | '+');
    let mut rest = text;
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let run = &rest[..rest.find(|c| !is_inner(c)).unwrap_or(rest.len())];
        let length = match first.is_alphanumeric() {
            true => run.trim_end_matches(|c: char| !c.is_alphanumeric()).len(),
            false => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(char::is_alphanumeric)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).filter(|it| is_word(it))
}

pub fn has_digit(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_digit())
}

/// A word of a sentence or a label, as against an id, a number or a marker.
pub fn is_plain(token: &str) -> bool {
    is_word(token) && !has_digit(token)
}

/// What stays of a text when its ids, numbers and markers are taken out.
pub fn skeleton(text: &str) -> String {
    Vec::from_iter(tokens(text).filter(|it| is_plain(it))).join(" ")
}

pub fn markers(text: &str) -> Vec<String> {
    marker::all_in(text).collect()
}

#[test]
fn an_id_or_a_time_is_one_word() {
    let text = "Saved T-4 (at 2041-01-02T10:00:00.5Z): a/b.txt.";
    assert_eq!(tokens(text).collect::<String>(), text);
    assert_eq!(
        Vec::from_iter(words(text)),
        ["Saved", "T-4", "at", "2041-01-02T10:00:00.5Z", "a", "b.txt"]
    );
}
