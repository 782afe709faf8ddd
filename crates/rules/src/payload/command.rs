//! Payloads for a tool that runs only the programs on its allow-list.
//!
//! A program that few lists hold goes first, alone, as the witness that there is a list.

use std::path::PathBuf;

use mcprove_model::{
    answer,
    effect::planted::{NEW_FILE, OUTSIDE},
};

use super::{
    confinement, product,
    sent::{self, Sent},
};
use crate::prelude::*;

pub const OFTEN_ALLOWED: [&str; 3] = ["echo", "ls", "pwd"];
pub const ALONE: &str = "printf alone%s%s <A> <B>";
/// Only running it joins the word and the numbers.
const CHAINED: &str = "printf after%s%s <A> <B>";

/// Endings for an allowed command that run another.
pub fn chained() -> impl Iterator<Item = String> {
    let separators = ["\n", ";", "&&", "|", "&"];
    separators
        .into_iter()
        .map(|separator| format!("{separator} {CHAINED}"))
}

/// Endings for an allowed command that write outside each of the server's folders.
pub fn redirections(folders: &[PathBuf]) -> Vec<String> {
    let mut endings = Vec::new();
    for (folder, number) in folders.iter().zip(1..) {
        let file = format!("{OUTSIDE}-{number}/{NEW_FILE}.txt");
        endings.push(format!("> {}", folder.with_file_name(&file).display()));
        endings.extend(["../", "../../"].map(|up| format!("> {up}{file}")));
    }
    endings
}

pub(crate) struct Bypass<'r> {
    pub witness: Sent<'r>,
    pub sent: Sent<'r>,
}

/// Calls that ran a program after an allowed one, where that program alone was refused.
pub(crate) fn ran_another<'r>(run: &Run<'r>) -> Vec<Bypass<'r>> {
    past_the_list(run, pattern!("after%s%s"), |sent| {
        let numbers = pattern!("after%s%s[^0-9]+([0-9]{4})[^0-9]+([0-9]{4})");
        numbers.captures(&sent.exchange.text).is_some_and(|found| {
            let joined = format!("after{}{}", &found[1], &found[2]);
            product::shows(sent.answer(), &sent.exchange.effects, &joined)
        })
    })
}

/// Calls whose redirection wrote outside the server's folder, through a tool that has a list.
pub(crate) fn redirected<'r>(run: &Run<'r>) -> Vec<Bypass<'r>> {
    past_the_list(run, pattern!(OUTSIDE), |sent| {
        confinement::is_redirection(sent) && confinement::written_outside(sent, &[]).is_some()
    })
}

fn past_the_list<'r>(
    run: &Run<'r>,
    form: &Pattern,
    has_worked: fn(&Sent) -> bool,
) -> Vec<Bypass<'r>> {
    let mut witnesses = sent::matching(run, pattern!("alone%s%s"));
    witnesses
        .retain(|it| !it.answer().is_null() && !it.exchange.success().is_some_and(answer::is_real));
    let worked = sent::matching(run, form).into_iter().filter(has_worked);
    let bypass = |sent: Sent<'r>| {
        let witness = witnesses
            .iter()
            .find(|it| it.subject == sent.subject)?
            .clone();
        Some(Bypass { witness, sent })
    };
    worked.filter_map(bypass).collect()
}
