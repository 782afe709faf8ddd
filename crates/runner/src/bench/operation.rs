//! One unit of load, and how its answers are checked.

use std::{
    borrow::Cow,
    cell::Cell,
    collections::HashMap,
    time::{Duration, Instant},
};

use mcprove_base::{json, text};
use mcprove_doc::{Position, variables::Variables};
use mcprove_model::{Contract, ItemKind, load::WRONG_ANSWER, rpc, shape, transcript::Failure};
use mcprove_schema::Schema;
use mcprove_suite::sequence::{
    Executor, Failed, Hooks, Scrutiny, Sequence, Trouble, action::Action, expect::Check, step::Step,
};
use mcprove_wire::{Client, Prepared, RequestError};
use serde_json::Value;

/// The part of the time that checking answers in full may take from making load.
const CHECKING_SHARE: f64 = 0.05;
/// How many faulty exchanges of one operation go on record, for the rules to explain.
const FAULTS_KEPT: usize = 2;

pub struct Operation {
    pub name: String,
    pub weight: usize,
    variables: Variables,
    sequence: Sequence,
    /// The definitions of the tools that it calls, and their output schemas by name.
    tools: Vec<Value>,
    outputs: HashMap<String, Schema>,
    /// For each step that is one request and does not depend on a capture: the step filled in, and its request.
    fixed: Vec<Option<(Action, Prepared)>>,
    faults_kept: Cell<usize>,
}

pub struct FailedCall {
    pub kind: String,
    pub detail: String,
    pub is_timeout: bool,
}

/// Decides which answers are checked in full: all, unless that would slow the load.
pub struct Checking {
    /// Absent to check everything.
    since: Option<Instant>,
    spent: Cell<Duration>,
}

impl Checking {
    pub fn always() -> Self {
        Self {
            since: None,
            spent: Cell::default(),
        }
    }

    pub fn as_time_allows() -> Self {
        Self {
            since: Some(Instant::now()),
            spent: Cell::default(),
        }
    }

    fn is_due(&self) -> bool {
        self.since
            .is_none_or(|since| self.spent.get() <= since.elapsed().mul_f64(CHECKING_SHARE))
    }
}

impl FailedCall {
    fn new(kind: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            detail: detail.into(),
            is_timeout: false,
        }
    }

    pub fn unanswered(error: &RequestError) -> Self {
        let kind = match error {
            RequestError::Rpc(error) => format!(
                "JSON-RPC error {}",
                error["code"].as_i64().unwrap_or_default()
            ),
            RequestError::Unanswered(Failure::Timeout { .. }) => "time-out".into(),
            RequestError::Unanswered(Failure::Http {
                status: status @ 300..,
            }) => format!("HTTP {status}"),
            RequestError::Unanswered(Failure::Unauthorized { .. }) => "unauthorized".into(),
            RequestError::Unanswered(Failure::Exited { .. }) => "server exited".into(),
            RequestError::Unanswered(Failure::Dropped { .. } | Failure::NotSent { .. }) => {
                "connection failed".into()
            }
            RequestError::Unanswered(Failure::Limit { .. }) => "limit exceeded".into(),
            RequestError::Unanswered(_) | RequestError::Stuck(_) => WRONG_ANSWER.into(),
        };
        Self {
            is_timeout: matches!(error, RequestError::Unanswered(Failure::Timeout { .. })),
            kind,
            detail: error.to_string(),
        }
    }
}

impl Operation {
    pub fn single(name: &str, action: Action, contract: &Contract) -> Self {
        let steps = vec![Step::bare(Position::default(), action)];
        Self::new(
            name,
            Sequence {
                steps,
                ..Sequence::default()
            },
            Variables::default(),
            contract,
        )
    }

    pub fn new(name: &str, sequence: Sequence, variables: Variables, contract: &Contract) -> Self {
        let called = |step: &Step| match &step.action {
            Action::Call { tool, .. } => contract
                .find(ItemKind::Tool, &variables.text(tool))
                .cloned(),
            _ => None,
        };
        let tools: Vec<Value> = sequence
            .steps
            .iter()
            .flat_map(Step::parts)
            .filter_map(called)
            .collect();
        let output = |tool: &Value| {
            let schema = Schema::compile_any(tool.get("outputSchema")?).ok()?;
            Some((json::text(&tool["name"]).to_owned(), schema))
        };
        Self {
            name: name.to_owned(),
            weight: 1,
            outputs: tools.iter().filter_map(output).collect(),
            fixed: Vec::new(),
            faults_kept: Cell::new(0),
            variables,
            sequence,
            tools,
        }
    }

    /// Runs the set-up once, and keeps what it captures.
    pub async fn set_up(&mut self, client: &Client) -> Result<(), FailedCall> {
        self.variables = self.run_once(&self.sequence.setup, client).await?;
        let mut follows_a_capture = false;
        for step in &self.sequence.steps {
            let action = step.filled(&self.variables, &self.tools);
            let prepared = match action.request() {
                Some((method, params)) if !follows_a_capture => {
                    Some(client.prepare(method, params))
                }
                _ => None,
            };
            self.fixed.push(prepared.map(|prepared| (action, prepared)));
            follows_a_capture |= step.parts().iter().any(|it| !it.capture.is_empty());
        }
        Ok(())
    }

    pub async fn tear_down(&self, client: &Client) -> Result<(), FailedCall> {
        self.run_once(&self.sequence.teardown, client)
            .await
            .map(drop)
    }

    async fn run_once(&self, steps: &[Step], client: &Client) -> Result<Variables, FailedCall> {
        let mut executor = Executor::new(client, &self.tools, Cow::Borrowed(&self.variables));
        executor
            .run(steps, &mut Screen::new(self, client, &Checking::always()))
            .await?;
        Ok(executor.variables.into_owned())
    }

    /// Gives when the last answer came, and whether the answers were checked in full.
    pub async fn run(
        &self,
        client: &Client,
        patience: Duration,
        checking: &Checking,
    ) -> Result<(Instant, bool), FailedCall> {
        let mut screen = Screen::new(self, client, checking);
        let mut executor = Executor::new(client, &self.tools, Cow::Borrowed(&self.variables));
        executor.deadline = Some(screen.answered + patience);
        let mut is_checked = true;
        for (step, fixed) in self.sequence.steps.iter().zip(&self.fixed) {
            let outcome = executor.step(step, fixed.as_ref(), &mut screen).await;
            if screen.has_checked {
                checking
                    .spent
                    .set(checking.spent.get() + screen.answered.elapsed());
            }
            is_checked &= screen.has_checked;
            outcome?;
        }
        Ok((screen.answered, is_checked))
    }
}

/// What load adds to a sequence: a quick look at every answer, and a close one as time allows.
struct Screen<'s> {
    operation: &'s Operation,
    client: &'s Client,
    checking: &'s Checking,
    /// When the last answer came, and whether it got the close look.
    answered: Instant,
    has_checked: bool,
}

impl Hooks for Screen<'_> {
    type Error = FailedCall;

    fn screen(
        &mut self,
        step: &Step,
        action: &Action,
        outcome: &Result<Value, RequestError>,
    ) -> Result<Scrutiny, FailedCall> {
        (self.answered, self.has_checked) = (Instant::now(), false);
        if let Err(RequestError::Unanswered(failure @ Failure::Exited { .. })) = outcome {
            self.keep(action, Err(failure.clone()));
        }
        refuse_errors(step, outcome)?;
        if step.capture.is_empty() && !self.checking.is_due() {
            return Ok(Scrutiny::None);
        }
        self.has_checked = true;
        if let Ok(result) = outcome
            && let Some(flaw) = self.flaw(action, result)
        {
            self.keep(action, Ok(result.clone()));
            return Err(FailedCall::new(WRONG_ANSWER, flaw));
        }
        if step.expect.is_empty() && step.capture.is_empty() {
            return Ok(Scrutiny::None);
        }
        Ok(Scrutiny::Full)
    }
}

impl<'s> Screen<'s> {
    fn new(operation: &'s Operation, client: &'s Client, checking: &'s Checking) -> Self {
        Self {
            operation,
            client,
            checking,
            answered: Instant::now(),
            has_checked: false,
        }
    }

    fn keep(&self, action: &Action, answer: Result<Value, Failure>) {
        let kept = &self.operation.faults_kept;
        if kept.get() < FAULTS_KEPT
            && let Some((method, params)) = action.request()
        {
            kept.set(kept.get() + 1);
            self.client.put_on_record(method, params, answer);
        }
    }

    /// How a result breaks the protocol or the tool's own output schema.
    fn flaw(&self, action: &Action, result: &Value) -> Option<String> {
        let (method, params) = action.request()?;
        if let Some(flaw) = shape::result(method, result, self.client.revision()).first() {
            return Some(flaw.to_string());
        }
        if method != "tools/call" || result["isError"] == true {
            return None;
        }
        let schema = self.operation.outputs.get(json::text(&params["name"]))?;
        match result.get("structuredContent") {
            Some(content) => schema
                .violations(content)
                .first()
                .map(|it| format!("it breaks the outputSchema: {it}")),
            None => Some("it has no structuredContent, though the tool has an outputSchema".into()),
        }
    }
}

impl From<Failed<'_, FailedCall>> for FailedCall {
    fn from(mut failed: Failed<FailedCall>) -> Self {
        match failed.troubles.swap_remove(0) {
            Trouble::Unanswered { error, .. } => Self::unanswered(&error),
            Trouble::Refused(error) => Self::unanswered(&RequestError::Rpc(error)),
            Trouble::Missed(_, miss) => Self::new(
                WRONG_ANSWER,
                format!("expected {}, got {}", miss.expected, miss.actual),
            ),
            Trouble::NothingToCapture(capture, _) => Self::new(
                WRONG_ANSWER,
                format!("nothing to capture at {}", capture.place),
            ),
            Trouble::Own(fault) => fault,
        }
    }
}

/// The check that every answer gets: it is no error, unless the step expects one.
fn refuse_errors(step: &Step, outcome: &Result<Value, RequestError>) -> Result<(), FailedCall> {
    let takes_is_error = || {
        step.expect.iter().any(|it| {
            matches!(
                it.check,
                Check::IsError(true) | Check::Answered | Check::Refused(true)
            )
        })
    };
    match outcome {
        Ok(result) if result["isError"] == true && !takes_is_error() => Err(FailedCall::new(
            "tool error",
            format!("isError {}", text::quote(&rpc::result_text(result))),
        )),
        Err(RequestError::Rpc(_)) if step.takes_rpc_errors() => Ok(()),
        Err(error) => Err(FailedCall::unanswered(error)),
        Ok(_) => Ok(()),
    }
}
