//! A test's side of its `agent` steps: where its recording lies, and what a report keeps of a trial.

use std::path::PathBuf;

use mcprove_base::{json, text};
use mcprove_model::{
    conversation::StopCause,
    evals::{Run, Slip},
    report::Case,
};

use super::{
    Agent, Stage,
    checks::{self, Demand},
    slips::{self, Inquest},
};
use crate::{
    Test,
    sequence::{action::Action, step::Step},
};

/// Beside a file of tests.
const FOLDER: &str = "__conversations__";
const REPORTED_ANSWER_CHARS: usize = 4_000;

impl Test {
    pub fn agent_step(&self) -> Option<&Step> {
        let mut steps = self.sequence.all_steps();
        steps.find(|step| matches!(step.action, Action::Agent(_)))
    }

    pub(crate) fn recording_path(&self) -> PathBuf {
        let file = self.source.path.file_name().unwrap_or_default();
        let file = file.to_string_lossy();
        // Two names may have the same stem.
        let checksum = json::checksum(&format!("{file} {}", self.name));
        let name = format!("{}-{}.json", text::file_stem(&self.name), &checksum[..6]);
        self.source.path.with_file_name(FOLDER).join(name)
    }
}

/// The `agent` steps of one run of a test.
pub struct Trial<'t> {
    pub agent: Agent<'t>,
    slips: Vec<Slip>,
    /// Why it has neither passed nor failed.
    pub not_run: Option<String>,
}

impl<'t> Trial<'t> {
    pub fn new(agent: Agent<'t>) -> Self {
        Self {
            agent,
            slips: Vec::new(),
            not_run: None,
        }
    }

    /// The error says why the model gave no answer.
    pub async fn take(&mut self, step: &Step, task: &str, stage: &Stage<'_>) -> Result<(), String> {
        let stop = self.agent.work(task, checks::bounds_of(step), stage).await;
        let (conversations, variables) = (&self.agent.conversations, stage.variables);
        let forbidden = checks::of_step(step)
            .filter(|it| matches!(it.demand, Demand::Never(_)))
            .find_map(|it| it.verify(conversations, variables).pop());
        let reason = match (stop, forbidden) {
            (None, _) => None,
            (Some(stop), _) if stop.cause.is_a_failure() => Some(stop.reason),
            // To ask for it is the fault, whether or not we make the call.
            (Some(stop), Some(miss)) if stop.cause == StopCause::NotAllowed => Some(format!(
                "there was to be {}, but it asked for one",
                miss.expected
            )),
            (Some(stop), _) => return Err(self.not_run.insert(stop.reason).clone()),
        };
        let inquest = Inquest {
            checks: checks::of_step(step).collect(),
            conversations,
            tools: &self.agent.tools,
            variables,
        };
        for slip in inquest.slips() {
            if !self.slips.iter().any(|it| it.is_like(&slip)) {
                self.slips.push(slip);
            }
        }
        reason.map_or(Ok(()), Err)
    }

    /// For when one of the test's own steps has failed.
    pub fn note_wrong_data(&mut self) {
        let slip = slips::of_wrong_data(&self.agent.conversations, &self.agent.tools);
        self.slips.extend(slip);
    }

    /// `case` is what came of the whole test this time.
    pub fn reported(&self, case: &Case) -> Run {
        let mut conversations = self.agent.conversations.clone();
        let turns = conversations.iter_mut().flat_map(|it| &mut it.turns);
        for call in turns.flat_map(|turn| &mut turn.calls) {
            call.answer = text::clip(&call.answer, REPORTED_ANSWER_CHARS);
        }
        let failure = case
            .failures
            .first()
            .map(|it| match (&it.expected, &it.actual) {
                (Some(expected), Some(actual)) => {
                    format!(
                        "{}: expected {expected}, got {}",
                        it.message,
                        text::clip(actual, 200)
                    )
                }
                _ => it.message.clone(),
            });
        Run {
            test: case.name.clone(),
            file: case.file.clone(),
            model: self.agent.recording.model.clone(),
            replayed: self.agent.is_replay(),
            on_base: false,
            status: case.status,
            reason: self.not_run.clone().or(failure),
            duration_ms: case.duration_ms,
            conversations,
            slips: self.slips.clone(),
        }
    }
}
