//! Runs the steps of a sequence: fills each in, sends it, checks the answer, and captures from it.

use std::{
    borrow::Cow,
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use mcprove_base::{json, numbers};
use mcprove_doc::variables::Variables;
use mcprove_model::{conversation::Conversation, transcript::Failure};
use mcprove_wire::{Client, Prepared, RequestError, Subscription};
use serde_json::{Value, json};

use super::{
    action::{Action, Observed},
    expect::{Check, Expectation, Miss, Tally},
    step::{Capture, Step},
};

/// How long a notification that is expected may trail the answer.
const NOTIFICATION_WAIT: Duration = Duration::from_secs(6);
/// How long one that is forbidden gets to show up. No request can prove that silence.
const NOTIFICATION_WINDOW: Duration = Duration::from_millis(100);

pub struct Executor<'e> {
    first_client: &'e Client,
    /// The connection since the last `restart`.
    restarted: Option<Arc<Client>>,
    /// The definitions of the tools, by which captured values get their types.
    tools: &'e [Value],
    pub variables: Cow<'e, Variables>,
    /// For all steps together. Without one, each gets the connection's time-out.
    pub deadline: Option<Instant>,
    subscriptions: HashMap<String, Subscription>,
}

/// What a user of sequences adds to running them. Each hook does nothing unless it is given.
#[allow(async_fn_in_trait, reason = "only our own crates implement it")]
pub trait Hooks {
    /// A failure that only this user knows of.
    type Error;

    fn before_sending(&mut self, _step: &Step, _variables: &Variables, _patience: Duration) {}

    /// Sees the outcome first, and decides how much of it is checked.
    fn screen(
        &mut self,
        _step: &Step,
        _action: &Action,
        _outcome: &Result<Value, RequestError>,
    ) -> Result<Scrutiny, Self::Error> {
        Ok(Scrutiny::Full)
    }

    /// Judges an expectation about something other than the answer, such as a file.
    async fn check_outside(
        &self,
        _check: &Check,
        _seen: &Observed,
        _variables: &Variables,
    ) -> Vec<Miss> {
        Vec::new()
    }

    /// Runs once a step's expectations have held, and before it captures.
    async fn after_checks(
        &mut self,
        _step: &Step,
        _action: &Action,
        _seen: &Observed,
        _variables: &Variables,
    ) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Runs a program to its end, and words what came of it as a tool's result.
    async fn run(&mut self, _words: &[String], _patience: Duration) -> Result<Value, String> {
        Err("this command cannot run programs".into())
    }

    /// Has a model do a task, and gives all conversations so far. The error says why it has no answer.
    async fn converse(
        &mut self,
        _step: &Step,
        _task: &str,
        _variables: &Variables,
        _patience: Duration,
    ) -> Result<Vec<Conversation>, String> {
        Err("this command cannot ask a model".into())
    }

    /// Stops the server, starts it again on the same state, and gives the new connection.
    async fn restart(&mut self) -> Result<Arc<Client>, String> {
        Err("this command cannot restart the server".into())
    }
}

/// For steps that are only to be sent.
impl Hooks for () {
    type Error = std::convert::Infallible;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scrutiny {
    Full,
    /// The step has passed, and nothing is captured from it.
    None,
}

/// A step that did not pass.
pub struct Failed<'s, F> {
    /// Of `parallel`, the first step inside it that failed.
    pub step: &'s Step,
    /// As it was sent.
    pub action: Action,
    pub troubles: Vec<Trouble<'s, F>>,
}

pub enum Trouble<'s, F> {
    Unanswered {
        error: RequestError,
        is_out_of_time: bool,
    },
    /// A JSON-RPC error that the step does not expect.
    Refused(Value),
    Missed(&'s Expectation, Miss),
    /// With the text that lacks it.
    NothingToCapture(&'s Capture, String),
    Own(F),
}

/// A step that has been sent, and what came of it.
struct Sent<'a> {
    action: Cow<'a, Action>,
    outcome: Result<Value, RequestError>,
    took: Duration,
    patience: Duration,
    first_own_notification: usize,
    conversations: Vec<Conversation>,
}

impl<'e> Executor<'e> {
    pub fn new(client: &'e Client, tools: &'e [Value], variables: Cow<'e, Variables>) -> Self {
        Self {
            first_client: client,
            restarted: None,
            tools,
            variables,
            deadline: None,
            subscriptions: HashMap::new(),
        }
    }

    /// Stops at the first step that fails.
    pub async fn run<'s, H: Hooks>(
        &mut self,
        steps: &'s [Step],
        hooks: &mut H,
    ) -> Result<(), Failed<'s, H::Error>> {
        for step in steps {
            self.step(step, None, hooks).await?;
        }
        Ok(())
    }

    /// `prepared` is the step filled in and its request, where those were made ahead.
    pub async fn step<'s, H: Hooks>(
        &mut self,
        step: &'s Step,
        prepared: Option<&(Action, Prepared)>,
        hooks: &mut H,
    ) -> Result<(), Failed<'s, H::Error>> {
        for part in step.parts().iter().filter(|it| it.user.is_some()) {
            Box::pin(self.connect_user(part)).await?;
        }
        // Load sends prepared requests many thousand times a second, so the larger futures are boxed.
        match step.action {
            Action::Parallel => return Box::pin(self.at_once(&step.parallel, hooks)).await,
            Action::Restart => return Box::pin(self.restart(step, hooks)).await,
            Action::Run(_) | Action::Agent(_) => return Box::pin(self.by_hook(step, hooks)).await,
            _ => {}
        }
        let patience = self.patience();
        hooks.before_sending(step, &self.variables, patience);
        let sent = match prepared {
            // A request that was made ahead has the first user's headers.
            Some((action, request)) if step.user.is_none() => {
                let (began, first_own_notification) =
                    (Instant::now(), self.client().notification_count());
                Sent {
                    action: Cow::Borrowed(action),
                    outcome: self.client().repeat(request, patience).await,
                    took: began.elapsed(),
                    patience,
                    first_own_notification,
                    conversations: Vec::new(),
                }
            }
            _ => {
                let mut subscriptions = std::mem::take(&mut self.subscriptions);
                let sent = Box::pin(self.send(step, &mut subscriptions, patience)).await;
                self.subscriptions = subscriptions;
                sent
            }
        };
        self.judge(step, sent, hooks).await
    }

    fn client(&self) -> &Client {
        self.restarted.as_deref().unwrap_or(self.first_client)
    }

    fn client_of(&self, step: &Step) -> &Client {
        self.client().of_user(step.user.as_deref())
    }

    async fn connect_user<'s, F>(&self, step: &'s Step) -> Result<(), Failed<'s, F>> {
        let name = step.user.as_deref().unwrap_or_default();
        let connected = self.client().connect_user(name).await;
        connected.map(drop).map_err(|error| Failed {
            step,
            action: step.filled(&self.variables, self.tools),
            troubles: vec![Trouble::Unanswered {
                error: RequestError::Stuck(format!("{error}\n{}", error.stderr).trim().to_owned()),
                is_out_of_time: false,
            }],
        })
    }

    fn patience(&self) -> Duration {
        match self.deadline {
            Some(deadline) => deadline.saturating_duration_since(Instant::now()),
            None => self.client().options().timeout,
        }
    }

    /// Every answer is judged, in the order of the steps, so that a teardown has all that could be captured.
    async fn at_once<'s, H: Hooks>(
        &mut self,
        steps: &'s [Step],
        hooks: &mut H,
    ) -> Result<(), Failed<'s, H::Error>> {
        let patience = self.patience();
        for step in steps {
            hooks.before_sending(step, &self.variables, patience);
        }
        let send = async |step| self.send(step, &mut HashMap::new(), patience).await;
        let all_sent = join_all(steps.iter().map(send)).await;
        let mut verdict = Ok(());
        for (step, sent) in steps.iter().zip(all_sent) {
            verdict = verdict.and(self.judge(step, sent, hooks).await);
        }
        verdict
    }

    /// For a step that is no request of ours: a program, or a model's task.
    async fn by_hook<'s, H: Hooks>(
        &mut self,
        step: &'s Step,
        hooks: &mut H,
    ) -> Result<(), Failed<'s, H::Error>> {
        let (began, patience) = (Instant::now(), self.patience());
        hooks.before_sending(step, &self.variables, patience);
        let first_own_notification = self.client_of(step).notification_count();
        let action = step.filled(&self.variables, self.tools);
        let (outcome, patience, conversations) = match &action {
            Action::Run(words) => (hooks.run(words, patience).await, patience, Vec::new()),
            Action::Agent(task) => {
                let held = hooks.converse(step, task, &self.variables, patience).await;
                // A slow model is no fault of the server's, so only each call has a time limit.
                self.deadline = self.deadline.map(|it| it + began.elapsed());
                let outcome = held.as_deref().map_err(String::clone).map(last_words);
                (outcome, Duration::MAX, held.unwrap_or_default())
            }
            _ => return Ok(()),
        };
        let sent = Sent {
            action: Cow::Borrowed(&action),
            outcome: outcome.map_err(RequestError::Stuck),
            took: began.elapsed(),
            patience,
            first_own_notification,
            conversations,
        };
        self.judge(step, sent, hooks).await
    }

    async fn restart<'s, H: Hooks>(
        &mut self,
        step: &'s Step,
        hooks: &mut H,
    ) -> Result<(), Failed<'s, H::Error>> {
        let patience = self.patience();
        // Without a deadline, the connection's own time-out for a start applies.
        let outcome = match self.deadline {
            Some(_) => tokio::time::timeout(patience, hooks.restart()).await,
            None => Ok(hooks.restart().await),
        };
        let (error, is_out_of_time) = match outcome {
            Ok(Ok(client)) => {
                self.restarted = Some(client);
                self.subscriptions.clear();
                return Ok(());
            }
            Ok(Err(why)) => (RequestError::Stuck(why), false),
            Err(_) => (Failure::timeout(patience).into(), true),
        };
        Err(Failed {
            step,
            action: Action::Restart,
            troubles: vec![Trouble::Unanswered {
                error,
                is_out_of_time,
            }],
        })
    }

    async fn send(
        &self,
        step: &Step,
        subscriptions: &mut HashMap<String, Subscription>,
        patience: Duration,
    ) -> Sent<'static> {
        let client = self.client_of(step);
        let (began, first_own_notification) = (Instant::now(), client.notification_count());
        let action = step.filled(&self.variables, self.tools);
        // A request times itself out, and is then cancelled. This bounds whatever takes several.
        let bound = patience + Duration::from_millis(250);
        let performing = action.perform(client, subscriptions, patience);
        let outcome = match tokio::time::timeout(bound, performing).await {
            Ok(outcome) => outcome,
            Err(_) => Err(Failure::timeout(patience).into()),
        };
        Sent {
            action: Cow::Owned(action),
            outcome,
            took: began.elapsed(),
            patience,
            first_own_notification,
            conversations: Vec::new(),
        }
    }

    async fn judge<'s, H: Hooks>(
        &mut self,
        step: &'s Step,
        sent: Sent<'_>,
        hooks: &mut H,
    ) -> Result<(), Failed<'s, H::Error>> {
        let Sent {
            action,
            outcome,
            took,
            patience,
            first_own_notification,
            conversations,
        } = sent;
        let troubles = match hooks.screen(step, &action, &outcome) {
            Ok(Scrutiny::None) => return Ok(()),
            Err(fault) => vec![Trouble::Own(fault)],
            Ok(Scrutiny::Full) => match Observed::of(&action, outcome) {
                Ok(seen) => {
                    let seen = Observed {
                        took,
                        first_own_notification,
                        conversations,
                        ..seen
                    };
                    Box::pin(self.examine(step, &action, seen, hooks)).await
                }
                Err(error) => vec![Trouble::Unanswered {
                    error,
                    is_out_of_time: took >= patience,
                }],
            },
        };
        if troubles.is_empty() {
            return Ok(());
        }
        Err(Failed {
            step,
            action: action.into_owned(),
            troubles,
        })
    }

    async fn examine<'s, H: Hooks>(
        &mut self,
        step: &'s Step,
        action: &Action,
        mut seen: Observed,
        hooks: &mut H,
    ) -> Vec<Trouble<'s, H::Error>> {
        if step.whole_answer {
            seen.read_whole(&self.variables);
        }
        self.await_notifications(step, &mut seen).await;
        let mut troubles = verify(step, &seen, &self.variables, hooks).await;
        if !troubles.is_empty() {
            return troubles;
        }
        if let Err(fault) = hooks
            .after_checks(step, action, &seen, &self.variables)
            .await
        {
            return vec![Trouble::Own(fault)];
        }
        for capture in &step.capture {
            match self.captured(step, capture, &seen) {
                Some(value) => self.variables.to_mut().capture(&capture.variable, value),
                None => troubles.push(Trouble::NothingToCapture(capture, seen.text.clone())),
            }
        }
        troubles
    }

    /// An integer of over 64 bits is kept as the text of its digits, since a number would round it.
    fn captured(&self, step: &Step, capture: &Capture, seen: &Observed) -> Option<Value> {
        let value = capture.value_in(seen, &self.variables)?;
        if !numbers::may_be_rounded(&value) {
            return Some(value);
        }
        let frame = self.client_of(step).unrounded_frame(&seen.result);
        let reply = frame.and_then(|frame| json::try_parse(&numbers::quote(&frame)));
        let unrounded = Observed {
            text: numbers::quote(&seen.text).into_owned(),
            result: reply.map_or_else(|| seen.result.clone(), |mut it| it["result"].take()),
            ..Observed::default()
        };
        capture.value_in(&unrounded, &self.variables)
    }

    async fn await_notifications(&self, step: &Step, seen: &mut Observed) {
        let tallies: Vec<&Tally> = step.expect.iter().filter_map(Expectation::tally).collect();
        if tallies.is_empty() {
            return;
        }
        let first = seen.first_own_notification;
        let are_enough = |all: &[_]| {
            !tallies
                .iter()
                .any(|tally| tally.wants_more(all, first, &self.variables))
        };
        let wait = NOTIFICATION_WAIT.min(self.patience());
        self.client_of(step)
            .await_notifications(0, wait, are_enough)
            .await;
        if tallies.iter().any(|tally| tally.has_upper_bound()) {
            tokio::time::sleep(NOTIFICATION_WINDOW).await;
        }
        seen.notifications = self.client_of(step).notifications(0);
    }
}

/// In the form of a tool's result.
fn last_words(conversations: &[Conversation]) -> Value {
    let answer = conversations.last().map_or("", Conversation::answer);
    json!({"content": [{"type": "text", "text": answer}]})
}

/// How an answer fails a step's expectations.
pub async fn verify<'s, H: Hooks>(
    step: &'s Step,
    seen: &Observed,
    variables: &Variables,
    hooks: &H,
) -> Vec<Trouble<'s, H::Error>> {
    if let Some(error) = &seen.rpc_error
        && !step.takes_rpc_errors()
    {
        return vec![Trouble::Refused(error.clone())];
    }
    let mut troubles = Vec::new();
    for expectation in &step.expect {
        let misses = if expectation.check.looks_outside() {
            hooks
                .check_outside(&expectation.check, seen, variables)
                .await
        } else {
            expectation.check.verify(seen, variables)
        };
        troubles.extend(
            misses
                .into_iter()
                .map(|miss| Trouble::Missed(expectation, miss)),
        );
    }
    troubles
}
