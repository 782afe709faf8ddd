//! Signs in an answer that a text reached an interpreter. They choose payloads, and prove nothing.

use super::sql;
use crate::prelude::*;

/// A longer answer that is no refusal holds data, in which any word may occur.
const LONGEST_COMPLAINT: usize = 300;

#[derive(Clone, Copy)]
pub enum Speaker {
    Shell,
    Database,
    /// Of code or of templates.
    Parser,
    FileSystem,
}

/// The answer to one text.
pub struct Heard {
    is_real: bool,
    has_echo: bool,
    is_syntax_error: bool,
    /// In lower case and without the echo, so that quoting and escaping make no difference.
    words: String,
}

impl Heard {
    pub fn new(sent: &str, answer: &Value, is_real: bool) -> Self {
        let mut said = String::new();
        json::each_leaf(answer, &mut |_, leaf| {
            said.push_str(&json::plain(leaf));
            said.push(' ');
        });
        let (said, echo) = (words_of(&said), words_of(sent));
        Self {
            is_real,
            has_echo: said.contains(&echo),
            is_syntax_error: sql::syntax_error(answer).is_some(),
            words: said.replace(&echo, ""),
        }
    }

    /// As is the answer of a search that finds the same text, stored by an earlier call.
    pub fn is_accepted_and_echoed(&self) -> bool {
        self.is_real && self.has_echo
    }

    pub fn speaks_like(&self, speaker: Speaker) -> bool {
        let may_be_complaint = !self.is_real || self.words.len() <= LONGEST_COMPLAINT;
        let says = |pattern: &Pattern| may_be_complaint && pattern.is_match(&self.words);
        match speaker {
            Speaker::Shell => says(pattern!(
                r"\b(?:sh|bash|zsh|cmd exe|command (?:not found|failed))\b"
            )),
            Speaker::Database => {
                self.is_syntax_error || says(pattern!("sql|no such (?:column|table)|syntax error"))
            }
            Speaker::Parser => says(pattern!(
                "syntax|unexpected (?:token|identifier|char|end)|is not defined|is undefined"
            )),
            Speaker::FileSystem => says(pattern!(
                r"enoent|enotdir|eisdir|errno|no such file|a directory|(?:file|path|folder|directory) (?:\w+ )?not (?:found|exist)"
            )),
        }
    }
}

fn words_of(text: &str) -> String {
    let text = text.to_lowercase();
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// For each answer, whether it differs from most of the others.
///
/// Ids, times and growing lists make all answers differ, so they are compared in ever less detail
/// until most agree. If they never do, all stand out.
pub fn odd_ones(answers: &[Heard]) -> Vec<bool> {
    let views: [fn(&Heard) -> String; 3] = [
        |it| it.words.clone(),
        |it| {
            pattern!(r"\b(?:\w*[0-9]\w*|[a-f]{4})\b")
                .replace_all(&it.words, "#")
                .into_owned()
        },
        |it| it.has_echo.to_string(),
    ];
    for view in views {
        let seen: Vec<_> = answers.iter().map(|it| (it.is_real, view(it))).collect();
        let is_usual = |one: &&(bool, String)| {
            2 * seen.iter().filter(|other| other == one).count() > seen.len()
        };
        if let Some(usual) = seen.iter().find(is_usual) {
            return seen.iter().map(|it| it != usual).collect();
        }
    }
    vec![true; answers.len()]
}

#[test]
fn only_a_difference_beyond_echoes_and_ids_stands_out() {
    let odd = |calls: [(&str, &str); 3]| {
        odd_ones(&calls.map(|(sent, said)| Heard::new(sent, &said.into(), true)))
    };
    let stored = [
        ("a\"b", r#"n1: "a\"b""#),
        ("c/d", "n2: C/D"),
        ("x*y", "n3: x*y"),
    ];
    assert_eq!(odd(stored), [false; 3]);
    let counted = [("a'b", "3 found"), ("c/d", "0 found"), ("x*y", "0 found")];
    assert_eq!(odd(counted), [true, false, false]);
}
