//! Runs one test on one connection, and puts what went wrong into words.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, Instant},
};

use mcprove_base::{json, numbers, text};
use mcprove_doc::variables::{FIXTURE, LISTENER_PORT, Variables};
use mcprove_model::{
    Contract, Finding, Recorder, Severity,
    conversation::Conversation,
    report::{Mismatch, Survivor},
    rpc,
    traffic::Traffic,
    upstream::Exchange,
};
use mcprove_wire::{Client, Options};
use serde_json::{Value, json};

use super::{
    Test, mutate,
    outside::Surroundings,
    pool::Instance,
    snapshot::{Snapshots, Update},
};
use crate::{
    agent::{Agents, Stage, trials::Trial},
    hint::hint,
    sequence::{
        self, Executor, Failed, Hooks, Trouble,
        action::{Action, Observed},
        expect::{Check, Miss},
        step::Step,
    },
};

/// What the rules of every gate find in some traffic.
pub type Judge<'j> = dyn Fn(&Traffic, &Contract) -> Vec<Finding> + Sync + 'j;

pub struct Context<'c> {
    pub wire: &'c Options,
    pub judge: &'c Judge<'c>,
    pub recorder: &'c Recorder,
    pub snapshots: &'c Snapshots,
    pub agents: &'c Agents<'c>,
    pub mutates: bool,
}

#[derive(Default)]
pub struct Attempt {
    /// How it had failed on the shared process, if it then passed on a fresh one.
    pub shared_failure: Option<Mismatch>,
    pub failures: Vec<Mismatch>,
    /// The text of the last answer, to compare across revisions.
    pub answer: String,
    pub mutants_caught: usize,
    pub survivors: Vec<Survivor>,
    pub snapshot_updates: Vec<Update>,
    /// What the real upstream was asked, if that is being recorded.
    pub recorded: Option<Vec<Exchange>>,
    /// A request timed out, so the connection may be stuck.
    pub left_hanging: bool,
}

/// What a test adds to its sequence: files, commands, rules, snapshots and mutation.
struct Execution<'e, 't> {
    context: &'e Context<'e>,
    test: &'e Test,
    instance: &'e Instance,
    /// The test's connections before the current one, which restarts have ended.
    earlier: Vec<Arc<Client>>,
    client: Arc<Client>,
    /// The identity that the current step names.
    user: Option<String>,
    /// The place of the current step among the main ones. Set-up and teardown have none.
    main_step: Option<usize>,
    surroundings: Surroundings<'e>,
    trial: &'e mut Trial<'t>,
    attempt: Attempt,
}

/// `began` is when the test's time budget started to run.
pub async fn execute(
    context: &Context<'_>,
    test: &Test,
    instance: &mut Instance,
    trial: &mut Trial<'_>,
    began: Instant,
) -> Attempt {
    let client = &instance.client;
    let mut variables = test.variables_on(instance.connector.host());
    sequence::unique::draw(&mut variables);
    let listener = if test.wants_listener {
        instance.connector.listener().ok()
    } else {
        None
    };
    if let Some(listener) = &listener {
        variables.set(LISTENER_PORT, listener.port.into());
    }
    client.forget_notifications();
    let mut executor = Executor::new(
        client,
        instance.contract.tools(),
        Cow::Owned(variables.resolved()),
    );
    executor.deadline = test.timeout.map(|budget| began + budget);
    let mut execution = Execution {
        context,
        test,
        instance,
        earlier: Vec::new(),
        client: client.clone(),
        user: None,
        main_step: None,
        surroundings: Surroundings::new(instance.connector.host(), test.folder()),
        trial,
        attempt: Attempt::default(),
    };

    let setup = test.sequence.setup.iter().map(|step| (None, step));
    let main = test
        .sequence
        .steps
        .iter()
        .enumerate()
        .map(|(index, step)| (Some(index), step));
    for (index, step) in setup.chain(main) {
        execution.main_step = index;
        if let Err(failed) = executor.step(step, None, &mut execution).await {
            execution.note_failure(failed);
            break;
        }
    }
    // Cleaning up matters most after a failure, which may have used up the time.
    executor.deadline = test.timeout.map(|budget| Instant::now() + budget);
    execution.main_step = None;
    for step in &test.sequence.teardown {
        if execution.client.is_open()
            && let Err(failed) = executor.step(step, None, &mut execution).await
        {
            execution.note_failure(failed);
        }
    }
    let Execution {
        client, attempt, ..
    } = execution;
    instance.client = client;
    attempt
}

impl Hooks for Execution<'_, '_> {
    type Error = Mismatch;

    fn before_sending(&mut self, step: &Step, variables: &Variables, patience: Duration) {
        self.user.clone_from(&step.user);
        self.instance.player.use_variables(variables);
        self.surroundings
            .note_before(&step.expect, variables, patience);
    }

    async fn check_outside(
        &self,
        check: &Check,
        seen: &Observed,
        variables: &Variables,
    ) -> Vec<Miss> {
        match check {
            Check::File(path, check) => self.surroundings.verify_file(path, check, variables),
            Check::Exec(words) => {
                self.surroundings
                    .verify_command(words, seen, variables)
                    .await
            }
            Check::Effects(wanted) => wanted.verify(
                &self.speaker().latest_effects().unwrap_or_default(),
                self.speaker().sandbox_kind(),
                variables,
            ),
            Check::Upstream(wanted) => wanted.verify(&self.speaker().latest_upstream(), variables),
            Check::PassesRule(rule) => self.verify_rule(rule),
            _ => Vec::new(),
        }
    }

    /// Snapshots and mutation, which apply only to a main step.
    async fn after_checks(
        &mut self,
        step: &Step,
        action: &Action,
        seen: &Observed,
        variables: &Variables,
    ) -> Result<(), Mismatch> {
        // A model's words differ from run to run, and are not the server's.
        let (Some(index), false) = (self.main_step, matches!(action, Action::Agent(_))) else {
            return Ok(());
        };
        self.attempt.answer = seen
            .rpc_error
            .as_ref()
            .map_or_else(|| seen.text.clone(), rpc::describe_error);
        if let Some(fixture) = variables.get(FIXTURE) {
            self.attempt.answer = self
                .attempt
                .answer
                .replace(json::text(fixture), "{{fixture}}");
        }
        let opened = match self.test.sequence.steps[index].action {
            // Its answers come in no fixed order.
            Action::Parallel => Ok(None),
            _ => self
                .context
                .snapshots
                .open(self.test, step, index, variables),
        };
        let mut snapshot = opened.map_err(|message| self.test.mismatch(step.at, message))?;
        if let Some(snapshot) = &mut snapshot {
            let exact = self.with_exact_numbers(seen);
            let seen = exact.as_ref().unwrap_or(seen);
            if self.context.snapshots.is_updating() {
                self.attempt.snapshot_updates.extend(snapshot.update(seen));
            } else if let Some(difference) = snapshot.difference(seen) {
                return Err(Mismatch {
                    actual: Some(difference),
                    hint: Some(
                        "if the change is intended, run again with --update-snapshots".into(),
                    ),
                    ..self
                        .test
                        .mismatch(snapshot.at, format!("snapshot {}", snapshot.shown_path()))
                });
            }
        }
        if !self.context.mutates || matches!(action, Action::Run(_)) {
            return Ok(());
        }
        for (change, mutant) in mutate::mutants(action, seen) {
            let is_noticed = !sequence::verify(step, &mutant, variables, self)
                .await
                .is_empty()
                || snapshot
                    .as_ref()
                    .is_some_and(|snapshot| snapshot.difference(&mutant).is_some())
                || step
                    .capture
                    .iter()
                    .any(|capture| capture.value_in(&mutant, variables).is_none());
            if is_noticed {
                self.attempt.mutants_caught += 1;
            } else {
                self.attempt.survivors.push(Survivor {
                    test: self.test.name.clone(),
                    location: self.test.source.location(step.at),
                    change,
                });
            }
        }
        Ok(())
    }

    async fn run(&mut self, words: &[String], patience: Duration) -> Result<Value, String> {
        let ran = self.surroundings.run(words, patience).await?;
        let (Ok(said) | Err(said)) = &ran;
        Ok(json!({"content": [{"type": "text", "text": said.trim_end()}], "isError": ran.is_err()}))
    }

    async fn converse(
        &mut self,
        step: &Step,
        task: &str,
        variables: &Variables,
        patience: Duration,
    ) -> Result<Vec<Conversation>, String> {
        let stage = Stage {
            client: self.client.of_user(self.user.as_deref()),
            host: self.instance.connector.host(),
            variables,
            patience,
        };
        self.trial.take(step, task, &stage).await?;
        Ok(self.trial.agent.conversations.clone())
    }

    async fn restart(&mut self) -> Result<Arc<Client>, String> {
        let connected = self
            .instance
            .connector
            .restart(&self.client, Some(self.client.revision()))
            .await;
        let client =
            connected.map_err(|error| format!("{error}\n{}", error.stderr).trim().to_owned())?;
        self.earlier
            .push(std::mem::replace(&mut self.client, Arc::new(client)));
        Ok(self.client.clone())
    }
}

impl Execution<'_, '_> {
    fn speaker(&self) -> &Client {
        self.client.of_user(self.user.as_deref())
    }

    /// Parsing rounds a long number, so a snapshot goes back to the frame that held it.
    fn with_exact_numbers(&self, seen: &Observed) -> Option<Observed> {
        let own_frame = |frame: &str| {
            (json::try_parse(frame)?.get("result")? == &seen.result)
                .then(|| numbers::spell_out(frame).into_owned())
        };
        let frame = self
            .context
            .recorder
            .find_received(self.speaker().conn(), own_frame)?;
        Some(Observed {
            result: json::try_parse(&frame)?["result"].take(),
            ..seen.clone()
        })
    }

    fn verify_rule(&self, rule: &str) -> Vec<Miss> {
        let clients = || self.earlier.iter().map(Arc::as_ref).chain([self.speaker()]);
        let mut transcript = self.context.recorder.transcript_of(0);
        for client in clients() {
            let events = self.context.recorder.transcript_of(client.conn()).events;
            transcript
                .events
                .extend(events.into_iter().filter(|it| it.conn != 0));
        }
        transcript.events.sort_by_key(|event| event.us);
        let traffic = Traffic::of(&transcript);
        let mut actuals: Vec<String> = (self.context.judge)(&traffic, &self.instance.contract)
            .into_iter()
            .filter(|finding| finding.rule == rule && finding.severity > Severity::Info)
            .map(|finding| finding.message)
            .collect();
        if !clients().all(|client| client.is_on_record()) {
            actuals.push("unknown: too many messages to keep (raise --max-message-size)".into());
        }
        let miss = |actual| Miss {
            expected: format!("no finding of {rule}"),
            actual,
        };
        actuals.into_iter().map(miss).collect()
    }

    fn note_failure(
        &mut self,
        Failed {
            step,
            action,
            troubles,
        }: Failed<Mismatch>,
    ) {
        match action {
            Action::Agent(_) if self.trial.not_run.is_some() => return,
            Action::Agent(_) => {}
            _ if self.main_step.is_some() => self.trial.note_wrong_data(),
            _ => {}
        }
        for trouble in troubles {
            let mut failure = self.explain(step, &action, trouble);
            if let Some(name) = &step.name {
                failure.message = format!("{name}: {}", failure.message);
            }
            self.attempt.failures.push(failure);
        }
        if let Action::Call { tool, args } = &action
            && let Some(last) = self.attempt.failures.last_mut()
            && last.hint.is_none()
        {
            last.hint = hint(tool, args, &self.instance.contract);
        }
    }

    fn explain(&mut self, step: &Step, action: &Action, trouble: Trouble<Mismatch>) -> Mismatch {
        let missed = |at, what: &str, miss: Miss| Mismatch {
            expected: Some(miss.expected),
            actual: Some(miss.actual),
            ..self.test.mismatch(at, what)
        };
        match trouble {
            Trouble::Unanswered {
                error,
                is_out_of_time,
            } => {
                let why = if is_out_of_time {
                    self.attempt.left_hanging = true;
                    let allowed = self.test.timeout.unwrap_or(self.client.options().timeout);
                    format!("timed out after {}", text::duration(allowed))
                } else {
                    error.to_string()
                };
                self.test.mismatch(
                    step.at,
                    format!("{} got no answer: {why}", action.describe()),
                )
            }
            Trouble::Refused(error) => {
                let what = format!("{} was refused", action.describe());
                let mut failure = missed(step.at, &what, Miss::unexpected_error(&error));
                if step
                    .expect
                    .iter()
                    .any(|it| matches!(it.check, Check::IsError(true)))
                {
                    failure.hint = Some(format!(
                        "`is_error` means a result with isError; to expect this, write `rpc_error: {}`",
                        error["code"]
                    ));
                }
                failure
            }
            Trouble::Missed(expectation, miss) => missed(expectation.at, expectation.key, miss),
            Trouble::NothingToCapture(capture, said) => {
                let miss = Miss {
                    expected: format!("a value at {}", capture.place),
                    actual: text::clip(&said, 600),
                };
                missed(
                    capture.at,
                    &format!("capture of `{}`", capture.variable),
                    miss,
                )
            }
            Trouble::Own(failure) => failure,
        }
    }
}
