//! Makes one generated call, and deals with a server that does not answer it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use mcprove_explore::Stop;
use mcprove_model::{
    Effect, Gate, ItemKind, Probe, answer,
    report::{SkipCause, Skipped},
    transcript::Failure,
};
use mcprove_wire::{Client, RequestError, Session};
use serde_json::Value;

use super::{Callable, Caller, USERS};
use crate::probe::callable::{BULKY, MOST_CRASHES};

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

/// Waits just long enough for the request to leave. Giving up closes its socket, and cancels it.
pub async fn abandon(client: &Client, message: &Value) {
    let frame = client.frame(message, Some(Probe::Abandoned));
    client.send_within(&frame, Duration::from_millis(1)).await;
}

impl Caller<'_> {
    /// Whether more of its answers would be too much to hold until they are judged.
    pub fn has_heard_enough(&self, callable: &Callable) -> bool {
        callable.received_bytes > self.settings.wire.limits.message_bytes as u64 / 2
    }

    /// Whether the policy, the allowance and the tool's health let these calls be made.
    pub(super) fn admit(&self, callable: &Callable, all: &[&Value]) -> Result<(), Stop> {
        if callable.allowance < all.len() {
            return Err(Stop::OutOfTime);
        }
        all.iter().try_for_each(|it| self.permit(callable, it))?;
        match callable.is_broken() || self.has_heard_enough(callable) {
            true => Err(Stop::Refused(callable.id.clone())),
            false => Ok(()),
        }
    }

    fn note_ruled_out(&self, callable: &Callable, probe: Probe, stop: &Stop) {
        if callable.is_private_file() {
            let reason = "it looks like a private file";
            self.skip(
                SkipCause::NotPossible,
                &callable.id,
                reason,
                Some("mcprove test"),
            );
        } else if matches!(stop, Stop::Refused(_)) && !callable.is_broken() {
            let gate = probe.gate().unwrap_or(Gate::Behaviour);
            self.spare(
                gate,
                callable,
                "some probes, since its answers are so large",
            );
        }
    }

    async fn client(&mut self) -> Result<Arc<Client>, Stop> {
        self.session.client().await.ok_or(Stop::NoAnswer)
    }

    /// The connection of an identity. If it cannot be had, the report says why.
    pub async fn client_as(&mut self, user: Option<&str>) -> Result<Arc<Client>, Stop> {
        let first = self.client().await?;
        match first.as_user(user).await {
            Ok(client) if client.is_open() || user.is_none() => Ok(client),
            // It comes back with the first user's.
            Ok(_) => {
                self.session.discard().await;
                Err(Stop::NoAnswer)
            }
            Err(error) => {
                let skipped = Skipped::new(SkipCause::NoAnswer, USERS, &error.message, None);
                self.skip_in(Gate::Security, skipped);
                Err(Stop::NoUser)
            }
        }
    }

    /// After a time-out or a dropped connection this starts the server again and tries once more,
    /// since only a failure that is seen twice counts.
    pub async fn call(
        &mut self,
        callable: &mut Callable,
        probe: Probe,
        arguments: &Value,
    ) -> Result<Answer, Stop> {
        let (method, params) = callable.request(arguments);
        for is_second_try in [false, true] {
            if let Err(stop) = self.admit(callable, &[arguments]) {
                self.note_ruled_out(callable, probe, &stop);
                return Err(if is_second_try { Stop::NoAnswer } else { stop });
            }
            callable.allowance -= 1;
            let client = self.client_as(callable.user.as_deref()).await?;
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
                    return Ok(answer);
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
        Err(Stop::NoAnswer)
    }

    /// Sends the calls at once. There are no answers unless each has one.
    pub async fn call_together(
        &mut self,
        callable: &mut Callable,
        probe: Probe,
        all: &[&Value],
    ) -> Result<Vec<Answer>, Stop> {
        self.admit(callable, all)?;
        callable.allowance -= all.len();
        let client = self.client_as(callable.user.as_deref()).await?;
        let began = Instant::now();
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
        answers.or(Err(Stop::NoAnswer))
    }

    /// For a call that is meant to go wrong. The policy holds, but a tool that has failed is still
    /// called, nothing is tried again, and nothing counts against the tool. Says whether the
    /// answer was a real one.
    pub async fn provoke(
        &mut self,
        callable: &Callable,
        probe: Probe,
        arguments: &Value,
        patience: Duration,
    ) -> Result<bool, Stop> {
        self.permit(callable, arguments)?;
        let (client, (method, params)) = (self.client().await?, callable.request(arguments));
        match client
            .request_as(Some(probe), method, params, patience)
            .await
        {
            Err(RequestError::Unanswered(_)) => Err(Stop::NoAnswer),
            outcome => Ok(outcome.is_ok_and(|result| answer::is_real(&result))),
        }
    }

    /// Sends a call, and gives it up at once.
    pub async fn abandon(&mut self, callable: &Callable, arguments: &Value) -> Result<(), Stop> {
        self.permit(callable, arguments)?;
        let (client, (method, params)) = (self.client().await?, callable.request(arguments));
        abandon(&client, &client.message(method, params)).await;
        Ok(())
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
        let mut first = self.move_to(Session::new(next));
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
