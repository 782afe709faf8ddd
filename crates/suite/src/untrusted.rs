//! Tests that a language model wrote. They can only use the one server that they are given.

use std::sync::Arc;

use mcprove_base::Limits;
use mcprove_doc::{Source, to_yaml};
use serde_json::Value;

use crate::{
    Test, load,
    sequence::{action::Action, expect::Check, step::Step},
};

/// The part of the format that such tests may use, in a page.
pub const SYNTAX: &str = include_str!("syntax.md");

const KEYS: [&str; 4] = ["name", "description", "tags", "steps"];
const MOST_STEPS: usize = 60;

/// Why a test is not run.
#[derive(Clone, Debug)]
pub enum Flaw {
    Malformed(String),
    /// What it would do.
    Forbidden(String),
}

/// Reads one test.
pub fn read(written: &Value, limits: &Limits) -> Result<Test, Flaw> {
    let test = read_any(written, limits)?;
    match test.agent_step() {
        Some(_) => Err(Flaw::Forbidden("it has an `agent` step".into())),
        None => Ok(test),
    }
}

/// Reads one test that gives a model a task.
pub fn read_eval(written: &Value, limits: &Limits) -> Result<Test, Flaw> {
    let test = read_any(written, limits)?;
    // Each step is expected to succeed, even if it does not say so.
    let can_fail = test
        .sequence
        .all_steps()
        .any(|step| step.expect.iter().any(|it| it.at != step.at));
    match test.agent_step() {
        None => Err(Flaw::Malformed("it has no `agent` step".into())),
        Some(_) if !can_fail => Err(Flaw::Malformed("it expects nothing".into())),
        Some(_) => Ok(test),
    }
}

fn read_any(written: &Value, limits: &Limits) -> Result<Test, Flaw> {
    let mut keys = mcprove_base::json::members(written).map(|(key, _)| key);
    if let Some(key) = keys.find(|it| !KEYS.contains(&it.as_str())) {
        return Err(Flaw::Forbidden(format!(
            "it has `{key}`, where such a test has only {}",
            KEYS.join(", ")
        )));
    }
    let source = Arc::new(Source::new("test.yaml", to_yaml(written)).within(limits));
    let documents = source
        .documents()
        .map_err(|it| Flaw::Malformed(it.into_problem().message))?;
    let tests = load::read_file(&source, &documents).map_err(|it| Flaw::Malformed(it.message))?;
    let test = tests
        .into_iter()
        .next()
        .ok_or(Flaw::Malformed("it is empty".into()))?;
    if test.sequence.all_steps().count() > MOST_STEPS {
        return Err(Flaw::Malformed(format!(
            "it has more than {MOST_STEPS} steps"
        )));
    }
    let forbidden = test.reaches_outside().map(|what| format!("it {what}"));
    match forbidden.or_else(|| test.sequence.all_steps().find_map(forbidden_in)) {
        Some(what) => Err(Flaw::Forbidden(what)),
        None => Ok(test),
    }
}

fn forbidden_in(step: &Step) -> Option<String> {
    let is_plain_use = matches!(
        step.action,
        Action::Call { .. }
            | Action::Read(_)
            | Action::GetPrompt { .. }
            | Action::List { .. }
            | Action::Restart
            | Action::Agent(_)
    );
    if !is_plain_use {
        return Some(format!(
            "it has a step that such a test may not have: {}",
            step.action.describe()
        ));
    }
    let mut expectations = step.expect.iter();
    let outside =
        expectations.find(|it| it.check.looks_outside() || matches!(it.check, Check::Snapshot(_)));
    outside.map(|it| format!("it has `{}`, which looks beyond the answer", it.key))
}
