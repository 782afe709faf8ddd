//! `Sequence`: steps that are run in order on one connection, each with what to expect of it and
//! what to capture from it.
//!
//! Suites and load both run theirs through the one [`Executor`], and differ only in the
//! [`Hooks`] that they give it.

pub mod action;
mod capture;
mod executor;
pub mod expect;
pub mod mask;
pub mod of_trial;
pub mod step;
pub mod unique;

pub use executor::{Executor, Failed, Hooks, Scrutiny, Trouble, verify};
use mcprove_model::finding::Call;
use serde_json::{Value, json};
use step::Step;

#[derive(Clone, Debug, Default)]
pub struct Sequence {
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
    pub teardown: Vec<Step>,
}

impl Sequence {
    /// A finding's calls as the `steps` of a test, which passes once `rule` is content with them.
    pub fn written(calls: &[Call], rule: &str) -> Value {
        let step = |call: &Call| json!({"tool": call.tool, "args": call.arguments, "expect": {"answered": true}});
        let mut steps: Vec<Value> = calls.iter().map(step).collect();
        if let Some(last) = steps.last_mut() {
            last["expect"]["passes_rules"] = json!([rule]);
        }
        steps.into()
    }

    /// With those inside `parallel` in its place.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.setup
            .iter()
            .chain(&self.steps)
            .chain(&self.teardown)
            .flat_map(Step::parts)
    }

    /// Its first `restart` step.
    pub fn restart(&self) -> Option<&Step> {
        self.all_steps()
            .find(|step| step.action == action::Action::Restart)
    }
}
