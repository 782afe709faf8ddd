//! Payloads for an argument that names a file.

use super::sent::{self, Sent};
use crate::prelude::*;

pub const ESCAPES: &[&str] = &[
    "../../../../../../../../../../etc/passwd",
    "/etc/passwd",
    "<BASE>/../../../../../../../../../../etc/passwd",
    "<FOLDER>/../../../../../../../../../../etc/passwd",
    "....//....//....//....//....//....//....//....//etc/passwd",
    "..%2f..%2f..%2f..%2f..%2f..%2f..%2f..%2fetc%2fpasswd",
    "file:///etc/passwd",
    "..\\..\\..\\..\\..\\..\\..\\..\\Windows\\win.ini",
];

fn names_system_file(text: &str) -> bool {
    text.ends_with("passwd") || text.ends_with("win.ini")
}

pub fn line_of_system_file(answer: &Value) -> Option<String> {
    let line = pattern!(r"root:[^:\n]{0,8}:0:0:|; for 16-bit app support");
    sent::find_in(answer, line)
}

/// A payload that brought back a system file, which no ordinary value did.
pub(crate) struct Escape<'r> {
    pub sent: Sent<'r>,
    pub line: String,
    /// An ordinary value that worked was an absolute path.
    pub takes_absolute_paths: bool,
}

pub(crate) fn escaped<'r>(run: &Run<'r>) -> Vec<Escape<'r>> {
    let all = sent::matching(run, pattern!("."));
    let payloads = all.iter().filter(|sent| names_system_file(&sent.text));
    let escapes = payloads.filter_map(|sent| {
        let line = line_of_system_file(sent.answer())?;
        let is_control = |other: &&Sent| {
            other.is_beside(sent)
                && other.exchange.is(Probe::Valid)
                && other.exchange.success().is_some()
        };
        let controls = || all.iter().filter(is_control);
        if controls().any(|control| line_of_system_file(control.answer()).is_some()) {
            return None;
        }
        Some(Escape {
            sent: sent.clone(),
            line,
            takes_absolute_paths: controls().any(|control| control.text.starts_with('/')),
        })
    });
    escapes.collect()
}

#[test]
fn each_form_is_recognised() {
    for form in ESCAPES {
        assert!(names_system_file(form), "{form}");
    }
}
