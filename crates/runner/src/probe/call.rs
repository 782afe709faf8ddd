//! Makes one generated call, and deals with a server that does not answer it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use mcprove_base::json;
use mcprove_model::{
    Effect, Gate, ItemKind, Probe, answer, report::SkipCause, transcript::Failure,
};
use mcprove_wire::{Client, RequestError, Session};
use serde_json::Value;

use super::{
    Callable, Prober,
    callable::{BULKY, MOST_CRASHES},
};

/// After this long the sandbox is left to wait for the answer by itself, and the work goes on in another.
const STALL: Duration = Duration::from_secs(5);
/// Each is a running copy of the server, twice.
const MOST_STALLED: usize = 3;

pub struct Answer {
    /// The result, or the JSON-RPC error.
    pub body: Value,
    pub is_real: bool,
    pub took: Duration,
    pub effects: Vec<Effect>,
}

impl Answer {
    pub fn of(
        outcome: Result<Value, RequestError>,
        took: Duration,
        effects: Vec<Effect>,
    ) -> Result<Self, RequestError> {
        let (is_real, body) = match outcome {
            Ok(result) => (answer::is_real(&result), result),
            Err(RequestError::Rpc(error)) => (false, error),
            Err(error) => return Err(error),
        };
        Ok(Self {
            body,
            is_real,
            took,
            effects,
        })
    }
}

type Outcome = Result<Value, RequestError>;

async fn request(client: Arc<Client>, probe: Probe, method: &str, params: Value) -> Outcome {
    client
        .request_as(Some(probe), method, params, client.options().timeout)
        .await
}

impl Prober<'_> {
    /// Whether more of its answers would be too much to hold until they are judged.
    pub fn has_heard_enough(&self, callable: &Callable) -> bool {
        callable.received_bytes > self.settings.wire.limits.message_bytes as u64 / 2
    }

    /// After a time-out or a dropped connection this starts the server again and tries once more,
    /// since only a failure that is seen twice counts.
    pub async fn call(
        &mut self,
        callable: &mut Callable,
        probe: Probe,
        arguments: &Value,
    ) -> Option<Answer> {
        if callable.is_private_file() {
            let reason = "it looks like a private file";
            self.skip(
                SkipCause::NotPossible,
                &callable.id,
                reason,
                Some("mcprove test"),
            );
            return None;
        }
        if self.could_harm(callable, arguments) {
            return None;
        }
        let (method, params) = callable.request(&self.with_new_markers(callable, probe, arguments));
        for is_second_try in [false, true] {
            if callable.is_broken() || callable.allowance == 0 {
                break;
            } else if self.has_heard_enough(callable) {
                let gate = probe.gate().unwrap_or(Gate::Behaviour);
                self.spare(
                    gate,
                    callable,
                    "some probes, since its answers are so large",
                );
                break;
            }
            callable.allowance -= 1;
            let client = self.session.client().await?;
            let (began, received_before) = (Instant::now(), self.recorder().received_bytes());
            let Some(outcome) = self.unless_stalled(&client, probe, method, &params).await else {
                callable.hangs = true;
                self.skip(
                    SkipCause::Limit,
                    &callable.id,
                    "some probes, since one of its calls took very long",
                    Some("mcprove fuzz"),
                );
                break;
            };
            let (took, received) = (
                began.elapsed(),
                self.recorder().received_bytes() - received_before,
            );
            callable.spent += took;
            callable.needs_task =
                callable.kind == ItemKind::Tool && client.needs_task(&callable.id);
            callable.received_bytes += received;
            callable.is_bulky |= probe == Probe::Valid && received > BULKY;
            match Answer::of(outcome, took, client.latest_effects().unwrap_or_default()) {
                Ok(answer) => {
                    if answer.is_real && matches!(probe, Probe::Valid | Probe::Story) {
                        callable.quickest_answer = Some(
                            callable
                                .quickest_answer
                                .map_or(took, |quickest| quickest.min(took)),
                        );
                    }
                    return Some(answer);
                }
                Err(RequestError::Unanswered(
                    failure @ (Failure::Timeout { .. } | Failure::Dropped { .. }),
                )) => {
                    callable.hangs = is_second_try && failure.is_timeout();
                    callable.crashes += usize::from(is_second_try);
                    if callable.hangs {
                        let reason = "further probes, since a call timed out twice";
                        let remedy = Some("a longer --timeout");
                        self.skip(SkipCause::EarlierFailure, &callable.id, reason, remedy);
                    }
                    self.session.discard().await;
                }
                Err(RequestError::Unanswered(Failure::Limit { .. })) => {
                    callable.crashes = MOST_CRASHES;
                    break;
                }
                Err(_) => {
                    callable.crashes += usize::from(!client.is_open());
                    break;
                }
            }
        }
        None
    }

    /// Sends the calls at once. There are no answers unless each has one.
    pub async fn call_together(
        &mut self,
        callable: &mut Callable,
        probe: Probe,
        all: &[&Value],
    ) -> Option<Vec<Answer>> {
        if all.iter().any(|it| self.could_harm(callable, it)) {
            return None;
        }
        callable.allowance = callable.allowance.checked_sub(all.len())?;
        let (client, began) = (self.session.client().await?, Instant::now());
        let mut pending = Vec::new();
        for (method, params) in all.iter().map(|it| callable.request(it)) {
            pending.push(request(client.clone(), probe, method, params));
        }
        let outcomes = join_all(pending).await.into_iter();
        let answers: Result<Vec<_>, _> = outcomes
            .map(|it| Answer::of(it, began.elapsed(), Vec::new()))
            .collect();
        if answers.is_err() {
            self.session.discard().await;
        }
        answers.ok()
    }

    /// A tool that makes things would refuse each probe after the first for naming one that exists.
    fn with_new_markers(&mut self, callable: &Callable, probe: Probe, arguments: &Value) -> Value {
        let mut arguments = arguments.clone();
        if matches!(
            probe,
            Probe::Injection | Probe::Boundary | Probe::Invalid | Probe::Repeat
        ) {
            for pointer in &callable.fresh {
                let prepared = callable.full.pointer(pointer);
                if let Some(place) = arguments
                    .pointer_mut(pointer)
                    .filter(|it| it.is_string() && Some(&**it) == prepared)
                {
                    *place = self.explorer.with_new_markers(json::text(place)).into();
                }
            }
        }
        arguments
    }

    async fn unless_stalled(
        &mut self,
        client: &Arc<Client>,
        probe: Probe,
        method: &'static str,
        params: &Value,
    ) -> Option<Outcome> {
        let mut pending = Box::pin(request(client.clone(), probe, method, params.clone()));
        if self.deadline.is_none() || !self.is_sandboxed() || client.options().timeout <= 2 * STALL
        {
            return Some(pending.await);
        }
        if let Ok(outcome) = tokio::time::timeout(STALL, &mut pending).await {
            return Some(outcome);
        }
        // The time may have gone to our own waiting.
        if self.session.connector().was_held_back() {
            return Some(pending.await);
        }
        let (Some(next), Some(second)) = (self.other_sandbox(), self.other_sandbox()) else {
            return Some(pending.await);
        };
        let mut first = std::mem::replace(&mut self.session, Session::new(next));
        self.listener = None;
        if self.stalled.len() < MOST_STALLED {
            let (mut second, params) = (Session::new(second), params.clone());
            self.stalled.spawn(async move {
                let again =
                    async { Some(request(second.client().await?, probe, method, params).await) };
                let _ = tokio::join!(pending, again);
                tokio::join!(first.discard(), second.discard());
            });
        }
        None
    }
}
