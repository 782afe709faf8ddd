//! Evals in other formats, read as tests with `agent` steps.

pub mod mcp_builder;
pub mod mcpjam;
pub mod tasks;

use std::collections::HashSet;

use mcprove_base::text;
use mcprove_doc::Position;

use crate::{
    Test,
    sequence::{
        action::Action,
        expect::{Check, Expectation},
        step::Step,
    },
};

fn agent_step(at: Position, task: &str, key: &'static str, check: Check) -> Step {
    Step {
        expect: vec![Expectation { at, key, check }],
        ..Step::bare(at, Action::Agent(task.to_owned()))
    }
}

/// For a format whose tests have no names.
fn name_from(task: &str) -> String {
    text::clip(&Vec::from_iter(task.split_whitespace()).join(" "), 80)
}

/// These formats allow namesakes, which a baseline or a recording could not tell apart.
fn with_distinct_names(mut tests: Vec<Test>) -> Vec<Test> {
    let mut taken = HashSet::new();
    for (place, test) in tests.iter_mut().enumerate() {
        while !taken.insert(test.name.clone()) {
            test.name += &format!(" #{}", place + 1);
        }
    }
    tests
}
