//! The caller as the server that the explorer uses.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use mcprove_explore::{Found, Reply, Server, Standing, Stop};
use mcprove_model::{ItemKind, Probe, answer, transcript::EventKind, trial::Move};
use mcprove_state::name::Name;
use serde_json::json;

use super::{Answer, Callable, Caller};

impl Server for Caller<'_> {
    fn send<'f>(
        &'f mut self,
        calls: &'f [Move],
        probe: Probe,
    ) -> BoxFuture<'f, Result<Vec<Reply>, Stop>> {
        Box::pin(async move {
            let Some(first) = calls.first() else {
                return Ok(Vec::new());
            };
            if self.is_out_of_time() {
                return Err(Stop::OutOfTime);
            }
            if probe == Probe::Trial {
                self.spares.expect_need(self.session.connector());
            }
            self.spares.top_up();
            let (place, mut callable) = match (&first.uri, self.places.get(&first.tool)) {
                (None, Some(&at)) => (Some(at), self.tools[at].clone()),
                (uri, _) => (
                    None,
                    Callable::new(ItemKind::Resource, &json!({"uri": uri})),
                ),
            };
            callable.user.clone_from(&first.user);
            let arguments: Vec<_> = calls.iter().map(|it| &it.arguments).collect();
            // The explorer says for itself what a call that is ruled out leaves unchecked.
            self.admit(&callable, &arguments)?;
            let answers = match arguments[..] {
                [only] => self
                    .call(&mut callable, probe, only)
                    .await
                    .map(|it| vec![it]),
                _ => self.call_together(&mut callable, probe, &arguments).await,
            };
            if let Some(at) = place {
                callable.user = None;
                self.tools[at] = callable;
            }
            answers?.into_iter().map(reply_of).collect()
        })
    }

    fn restart(&mut self) -> BoxFuture<'_, Result<(), Stop>> {
        let deadline = self.deadline;
        Box::pin(in_time(deadline, async {
            if self.session.connector().host().process().is_none() {
                return Err(Stop::NotOursToRestart);
            }
            self.session
                .restart()
                .await
                .map(drop)
                .or(Err(Stop::NoAnswer))
        }))
    }

    fn start_afresh(&mut self) -> BoxFuture<'_, Result<(), Stop>> {
        let deadline = self.deadline;
        Box::pin(in_time(deadline, async {
            match self.spares.take().await {
                Some(spare) => {
                    let used = self.move_to(spare);
                    self.spares.retire(used);
                }
                None => self.session.start_afresh().await.or(Err(Stop::NoAnswer))?,
            }
            self.session.client().await.map(drop).ok_or(Stop::NoAnswer)
        }))
    }

    fn drop_other_users(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            // Only on stdio does each have a process. Those end with the first user's.
            if !self.session.connector().host().spec().is_over_http() {
                let _ = self.session.restart().await;
            }
        })
    }

    fn pause(&mut self, time: Duration) -> BoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(time))
    }

    fn standing(&self, tool: &str) -> Standing {
        match self.tool(tool) {
            Some(tool) if tool.is_broken() => Standing::Broken,
            Some(tool) if tool.open_world => Standing::Costly,
            Some(tool) if tool.is_sparing() => Standing::Slow,
            _ => Standing::Free,
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    fn read_file(&self, path: &str) -> Option<Vec<u8>> {
        self.session
            .connector()
            .host()
            .read_file(Path::new(path))
            .ok()
    }

    fn note_found(&mut self, source: &Name, found: &[Found]) {
        let is_sandboxed = self.is_sandboxed();
        self.ownership.note(source, found, is_sandboxed);
    }

    fn record(&self, event: EventKind) {
        self.recorder().record(0, event);
    }

    fn announce(&self, activity: &str) {
        self.control.progress(activity);
    }
}

/// A slow start is given up soon after the deadline, while there is still time to record what was tested.
async fn in_time(
    deadline: Option<Instant>,
    start: impl Future<Output = Result<(), Stop>>,
) -> Result<(), Stop> {
    const GRACE: Duration = Duration::from_secs(2);
    match deadline {
        Some(end) => tokio::time::timeout_at((end + GRACE).into(), start)
            .await
            .unwrap_or(Err(Stop::OutOfTime)),
        None => start.await,
    }
}

fn reply_of(answer: Answer) -> Result<Reply, Stop> {
    let is_error = answer.body.get("code").is_some();
    let (reading, read) = match is_error {
        true => (
            answer::Reading::of_error(&answer.body),
            mcprove_state::answer::Answer::of_error(&answer.body),
        ),
        false if answer.is_real => (
            answer::Reading::Real,
            mcprove_state::answer::Answer::of_result(&answer.body),
        ),
        false => (
            answer::Reading::of_result(&answer.body),
            mcprove_state::answer::Answer::of_result(&answer.body),
        ),
    };
    match reading {
        answer::Reading::Busy => Err(Stop::Busy),
        _ => Ok(Reply {
            answer: read,
            effects: answer.effects,
        }),
    }
}
