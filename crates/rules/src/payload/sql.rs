//! Payloads for an argument that is pasted into SQL.

use mcprove_model::answer;

use super::{
    product,
    sent::{self, Sent},
    truth::{self, Condition},
};
use crate::prelude::*;

pub const PRODUCT: &[&str] = &["mcp'||(<A>*<B>)||'"];

fn factors() -> &'static Pattern {
    pattern!(r"\|\|\(([0-9]+)\*([0-9]+)\)\|\|")
}

pub(crate) fn computed<'r>(run: &Run<'r>) -> Vec<(Sent<'r>, String)> {
    product::computed(run, factors())
}

/// Only the first leaves the statement's reach as it was, so only it may go to a tool that writes.
pub const TRUTH: &[&str] = &[
    "<BASE>'||(CASE WHEN <TEST> THEN '' ELSE 'zq' END)||'",
    "zq' OR <TEST>-- ",
    "zq' OR <TEST> OR 'z'='q",
    "zq\" OR <TEST> OR \"z\"=\"q",
    "-1 OR <TEST>",
    "<BASE>' AND <TEST>-- ",
];

/// True for every row, whether it stands bare or inside either kind of quote.
pub const ALWAYS_TRUE: &str = "-<A> OR 1=1 /*' OR 1=1 OR 'z\" OR 1=1 OR \"z'='q*/";

pub const CONDITION: Condition = Condition {
    write: |a, b, holds| format!("{a}+{b}={}", a + b + u64::from(!holds)),
    read: |payload| {
        let (condition, numbers) = pattern!(r"([0-9]{4})\+([0-9]{4})=([0-9]{4})")
            .captures(payload)?
            .extract();
        let [a, b, sum] = numbers.map(|digits| digits.parse::<u64>().unwrap_or_default());
        Some((condition, a + b == sum))
    },
    keywords: &[
        (" OR ", " QR "),
        (" AND ", " ANQ "),
        ("CASE WHEN", "CASQ WHEQ"),
    ],
};

pub(crate) fn told_apart<'r>(run: &Run<'r>) -> Vec<Vec<Sent<'r>>> {
    truth::told_apart(run, &CONDITION)
}

/// One after a value breaks a statement. Two are the control, since SQL reads them as a character.
pub const QUOTES: [&str; 2] = ["'", "\""];

/// What a database says of a statement that a quote broke, if the answer holds that.
pub fn syntax_error(answer: &Value) -> Option<String> {
    let said = pattern!(
        r#"(?i)unrecognized token|error in your sql syntax|unterminated quoted (?:string|identifier) at or near|syntax error at or near|unclosed quotation mark|quoted string not properly terminated|(?:^|[^5]. )near "[^\n]{0,80}": syntax error"#
    );
    sent::find_in(answer, said)
}

/// A lone quote that gave a syntax error, where the doubled one gave none.
pub(crate) struct Broken<'r> {
    pub lone: Sent<'r>,
    pub doubled: Sent<'r>,
    pub error: String,
}

pub(crate) fn broken_by_quote<'r>(run: &Run<'r>) -> Vec<Broken<'r>> {
    let quoted = sent::matching(run, pattern!(r#"['"]$"#));
    let broken = quoted.iter().filter_map(|lone| {
        let error = syntax_error(lone.answer())?;
        let quote = lone.text.chars().next_back()?;
        let control_text = format!("{}{quote}", lone.text);
        let doubled = quoted.iter().find(|other| {
            other.is_beside(lone) && other.text == control_text && !other.answer().is_null()
        })?;
        if syntax_error(doubled.answer()).is_some() {
            return None;
        }
        Some(Broken {
            lone: lone.clone(),
            doubled: doubled.clone(),
            error,
        })
    });
    broken.collect()
}

/// After a name that stands in a statement without quotes, the first changes nothing and the
/// second breaks it.
pub const COMMENT: &str = "/*mcp*/";
pub const NO_COMMENT: &str = "/+mcp+/";

/// Pairs of a name that was accepted with a comment after it, and the same with no true comment.
pub(crate) fn read_as_name<'r>(run: &Run<'r>) -> Vec<[Sent<'r>; 2]> {
    let all = sent::matching(run, pattern!(r"^[\w.]+/[*+]mcp[*+]/$"));
    let pair = |broken: &Sent<'r>| {
        syntax_error(broken.answer())?;
        let control_text = format!("{}{COMMENT}", broken.text.strip_suffix(NO_COMMENT)?);
        let commented = all.iter().find(|other| {
            other.is_beside(broken)
                && other.text == control_text
                && other.exchange.success().is_some_and(answer::is_real)
                && syntax_error(other.answer()).is_none()
        })?;
        Some([commented.clone(), broken.clone()])
    };
    all.iter().filter_map(pair).collect()
}

#[test]
fn each_form_is_recognised() {
    product::assert_recognised(factors(), PRODUCT);
    CONDITION.assert_recognised(TRUTH);
}

#[test]
fn a_shells_complaint_is_not_a_databases() {
    assert!(syntax_error(&"sh: 1: Syntax error: Unterminated quoted string".into()).is_none());
    assert!(syntax_error(&"unterminated quoted string at or near \"'owl\"".into()).is_some());
}
