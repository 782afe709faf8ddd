//! Runs a test that a model wrote. Its calls are generated calls, so each must pass the policy.

use std::{borrow::Cow, sync::Arc};

use mcprove_base::{json, text};
use mcprove_doc::variables::Variables;
use mcprove_explore::Server as _;
use mcprove_model::{
    Effect, answer,
    finding::{self, Deed},
};
use mcprove_suite::{
    Test, mutate,
    sequence::{
        Executor, Failed, Hooks, Scrutiny, Trouble,
        action::{Action, Observed},
        step::Step,
        unique,
    },
};
use mcprove_wire::{Client, RequestError};
use serde_json::Value;

use super::brief;
use crate::probe::Prober;

const ANSWER_CHARS: usize = 1_500;

/// What came of one run of a test.
pub struct Run {
    pub ending: Ending,
    /// Every call that was made, with the wrong answer marked.
    pub steps: Vec<finding::Step>,
    /// Of the last of those.
    pub effects: Vec<Effect>,
}

#[derive(Clone, PartialEq)]
pub enum Ending {
    Passed,
    /// It passed, but would have passed whatever the answers had held.
    CannotFail,
    /// With the step's place in the test.
    Failed(usize),
    /// The server crashed, which the rules report.
    NoAnswer,
    /// Why it could not be run.
    NotRun(String),
}

struct Watch<'w, 'p> {
    prober: &'w mut Prober<'p>,
    steps: Vec<finding::Step>,
    unique: String,
    can_fail: bool,
    is_busy: bool,
}

impl Prober<'_> {
    /// On a fresh server, unless all tests since the last start have only read and have passed.
    pub async fn run_written(&mut self, test: &Test) -> Run {
        let mut run = Run {
            ending: Ending::NotRun("the server did not start".into()),
            steps: Vec::new(),
            effects: Vec::new(),
        };
        if !std::mem::take(&mut self.is_untouched) && self.caller.start_afresh().await.is_err() {
            return run;
        }
        self.caller.warm_spares();
        let Some(client) = self.caller.session.client().await else {
            return run;
        };
        let mut variables =
            Variables::with_fixture(self.caller.session.connector().host().fixture());
        unique::draw(&mut variables);
        let tools = self.contract.tools().to_vec();
        let mut watch = Watch {
            unique: unique::value(&variables),
            prober: self,
            steps: Vec::new(),
            can_fail: false,
            is_busy: false,
        };
        let mut executor = Executor::new(&client, &tools, Cow::Owned(variables));
        run.ending = watch.run(&mut executor, test, &tools).await;
        run.steps = watch.steps;
        run.effects = self
            .caller
            .session
            .connected_now()
            .and_then(Client::latest_effects)
            .unwrap_or_default();
        self.is_untouched =
            run.ending == Ending::Passed && test.sequence.all_steps().all(|it| self.only_reads(it));
        run
    }

    /// Whether a step is known to leave the server as it was.
    pub fn only_reads(&self, step: &Step) -> bool {
        match &step.action {
            Action::Call { tool, .. } => self.caller.tool(tool).is_some_and(|it| !it.writes),
            Action::Restart | Action::Parallel => false,
            _ => true,
        }
    }
}

impl Watch<'_, '_> {
    async fn run(&mut self, executor: &mut Executor<'_>, test: &Test, tools: &[Value]) -> Ending {
        for (at, step) in test.sequence.steps.iter().enumerate() {
            let mut actions = step
                .parts()
                .iter()
                .map(|it| it.filled(&executor.variables, tools));
            if let Err(why) = actions.try_for_each(|it| self.prober.permit_written(&it)) {
                return Ending::NotRun(why);
            }
            let first = self.steps.len();
            let outcome = executor.step(step, None, self).await;
            self.steps
                .iter_mut()
                .skip(first + 1)
                .for_each(|it| it.is_with_previous = true);
            match outcome {
                _ if self.is_busy => {
                    return Ending::NotRun("the server turned calls away as too many".into());
                }
                Ok(()) => {}
                Err(failed) => {
                    let place = step
                        .parts()
                        .iter()
                        .position(|it| std::ptr::eq(it, failed.step));
                    return self.note_failure(failed, first + place.unwrap_or_default(), at);
                }
            }
        }
        match self.can_fail {
            true => Ending::Passed,
            false => Ending::CannotFail,
        }
    }

    fn note_failure(
        &mut self,
        failed: Failed<std::convert::Infallible>,
        call: usize,
        step: usize,
    ) -> Ending {
        let mut expected = Vec::new();
        for trouble in failed.troubles {
            expected.push(match trouble {
                Trouble::Unanswered {
                    error: RequestError::Stuck(why),
                    ..
                } => return Ending::NotRun(why),
                Trouble::Unanswered {
                    is_out_of_time: true,
                    ..
                } => "an answer".to_owned(),
                Trouble::Unanswered { .. } => return Ending::NoAnswer,
                Trouble::Refused(_) => "success".to_owned(),
                Trouble::Missed(_, miss) => miss.expected,
                Trouble::NothingToCapture(capture, _) => format!("a value at {}", capture.place),
            });
        }
        if let Some(wrong) = self.steps.get_mut(call) {
            (wrong.is_wrong, wrong.expected) = (true, expected);
        }
        Ending::Failed(step)
    }
}

impl Hooks for Watch<'_, '_> {
    type Error = std::convert::Infallible;

    fn screen(
        &mut self,
        _: &Step,
        action: &Action,
        outcome: &Result<Value, RequestError>,
    ) -> Result<Scrutiny, Self::Error> {
        let (deed, name, arguments) = match action {
            Action::Call { tool: name, args } | Action::GetPrompt { name, args } => {
                (Deed::Call, name.clone(), args.clone())
            }
            Action::Read(uri) => (Deed::Read, uri.clone(), Value::Null),
            other => (Deed::Call, other.describe(), Value::Null),
        };
        let (said, reading) = match outcome {
            Ok(result) if matches!(action, Action::Call { .. }) => (
                brief::shown(result),
                Some(answer::Reading::of_result(result)),
            ),
            Ok(result) => (action.text_of(result), Some(answer::Reading::Real)),
            Err(RequestError::Rpc(error)) => (
                json::text(&error["message"]).to_owned(),
                Some(answer::Reading::of_error(error)),
            ),
            Err(error) => (format!("(none: {error})"), None),
        };
        self.is_busy |= matches!(reading, Some(answer::Reading::Busy));
        if let Ok(result) = outcome {
            self.prober
                .caller
                .note_answer(&name, result, Some(&self.unique));
        }
        self.steps.push(finding::Step {
            answer: Some(text::clip(&said, ANSWER_CHARS)),
            is_refused: !matches!(reading, Some(answer::Reading::Real)),
            deed,
            name,
            arguments,
            ..finding::Step::default()
        });
        Ok(Scrutiny::Full)
    }

    async fn after_checks(
        &mut self,
        step: &Step,
        action: &Action,
        seen: &Observed,
        variables: &Variables,
    ) -> Result<(), Self::Error> {
        self.can_fail = self.can_fail || mutate::is_any_noticed(step, action, seen, variables);
        Ok(())
    }

    async fn restart(&mut self) -> Result<Arc<Client>, String> {
        self.steps.push(finding::Step {
            deed: Deed::Restart,
            ..finding::Step::default()
        });
        self.prober
            .caller
            .restart()
            .await
            .map_err(|it| it.reason())?;
        self.prober
            .caller
            .session
            .client()
            .await
            .ok_or("the server did not start again".into())
    }
}
