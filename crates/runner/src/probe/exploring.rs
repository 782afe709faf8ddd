//! Lets the explorer use a live server, with every call on the path that holds the policy.

use std::{
    path::Path,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use futures_util::future::{BoxFuture, join_all};
use mcprove_explore::{Explorer, Found, Operation, Reply, Server, Standing, Stop, Workflow};
use mcprove_model::{
    Gate, ItemKind, Probe, answer,
    report::{SkipCause, Skipped},
    transcript::EventKind,
    trial::Move,
};
use mcprove_state::name::Name;
use serde_json::json;

use super::{Answer, Callable, Prober};

/// Each is a running copy of the server.
const MOST_COPIES: usize = 8;

impl Server for Prober<'_> {
    fn send<'f>(
        &'f mut self,
        calls: &'f [Move],
        probe: Probe,
    ) -> BoxFuture<'f, Result<Vec<Reply>, Stop>> {
        Box::pin(async move {
            let Some(first) = calls.first() else {
                return Ok(Vec::new());
            };
            let place = self
                .places
                .get(&first.tool)
                .copied()
                .filter(|_| first.uri.is_none());
            let mut callable = match place {
                Some(at) => self.tools[at].clone(),
                None => Callable::new(ItemKind::Resource, &json!({"uri": first.uri})),
            };
            if self.is_out_of_time() || callable.allowance < calls.len() {
                return Err(Stop::OutOfTime);
            }
            let is_barred = |it: &Move| self.could_harm(&callable, &it.arguments);
            if calls.iter().any(is_barred) || callable.is_private_file() {
                return Err(Stop::NotAllowed);
            }
            if callable.is_broken() || self.has_heard_enough(&callable) {
                return Err(Stop::Refused(callable.id));
            }
            let arguments: Vec<_> = calls.iter().map(|it| &it.arguments).collect();
            let answers = match arguments[..] {
                [only] => self
                    .call(&mut callable, probe, only)
                    .await
                    .map(|it| vec![it]),
                _ => self.call_together(&mut callable, probe, &arguments).await,
            };
            if let Some(at) = place {
                self.tools[at] = callable;
            }
            answers
                .ok_or(Stop::NoAnswer)?
                .into_iter()
                .map(reply_of)
                .collect()
        })
    }

    fn restart(&mut self) -> BoxFuture<'_, Result<(), Stop>> {
        Box::pin(async {
            if self.session.connector().host().process().is_none() {
                return Err(Stop::NotOursToRestart);
            }
            self.session
                .restart()
                .await
                .map(drop)
                .or(Err(Stop::NoAnswer))
        })
    }

    fn start_afresh(&mut self) -> BoxFuture<'_, Result<(), Stop>> {
        Box::pin(async {
            self.session.start_afresh().await.or(Err(Stop::NoAnswer))?;
            self.session.client().await.map(drop).ok_or(Stop::NoAnswer)
        })
    }

    fn pause(&mut self, time: Duration) -> BoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(time))
    }

    fn standing(&self, tool: &str) -> Standing {
        match self.places.get(tool).map(|&at| &self.tools[at]) {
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

impl Prober<'_> {
    /// The operations of tools come before those of resources.
    pub fn operations(&self) -> &[Operation] {
        let all = &self.explorer.operations;
        &all[..all.partition_point(|it| it.kind == ItemKind::Tool)]
    }

    /// The place among the tools of an operation's own.
    pub fn tool_of(&self, operation: usize) -> usize {
        self.places[&self.explorer.operations[operation].id]
    }

    /// Finds a call that works for each tool.
    pub async fn reach(&mut self) {
        let mut explorer = std::mem::take(&mut self.explorer);
        let is_sandboxed = self.is_sandboxed();
        let left = explorer.reach(self, is_sandboxed).await;
        if !left.is_empty() {
            self.call_side_by_side(&mut explorer, &left).await;
            explorer.reach(self, false).await;
        }
        self.explorer = explorer;
        self.note_reach();
    }

    /// For a server with more tools than there is time to try one by one.
    async fn call_side_by_side(&mut self, explorer: &mut Explorer, titles: &[String]) {
        let copies: Vec<_> = (0..MOST_COPIES.min(titles.len().div_ceil(8)))
            .map_while(|_| self.fork())
            .collect();
        let (next, known) = (&AtomicUsize::new(0), &*explorer);
        let work = async |mut copy: Self| {
            let (mut own, mut called) = (known.clone(), Vec::new());
            while let Some(title) = titles.get(next.fetch_add(1, Relaxed)) {
                own.call_once(&mut copy, title).await;
                called.push(title);
            }
            copy.dismiss().await;
            (own, called)
        };
        let mut working = Vec::new();
        for copy in copies {
            working.push(work(copy));
        }
        for (own, called) in join_all(working).await {
            called
                .into_iter()
                .for_each(|title| explorer.adopt_from(&own, title));
        }
    }

    fn note_reach(&mut self) {
        let mut by_tool: Vec<Vec<&Operation>> = vec![Vec::new(); self.tools.len()];
        for operation in self
            .explorer
            .operations
            .iter()
            .filter(|it| it.kind == ItemKind::Tool)
        {
            by_tool[self.places[&operation.id]].push(operation);
        }
        for (at, operations) in by_tool.iter().enumerate() {
            let working = operations.iter().find(|it| it.has_worked());
            self.tools[at].good = working.and_then(|it| it.example.clone());
            let only_reads = operations
                .iter()
                .all(|it| it.has_worked() && it.only_reads());
            if self.is_sandboxed() && only_reads && self.tools[at].writes {
                self.tools[at].writes = false;
                self.record(EventKind::OnlyReads {
                    tool: self.tools[at].id.clone(),
                });
            }
            let tool = &self.tools[at];
            if working.is_none() && !tool.is_broken() {
                self.note_why_unreached(tool, operations);
            }
            if let Some(reason) = tool.why_spared() {
                self.skip(SkipCause::Spared, &tool.id, reason, Some("mcprove fuzz"));
            }
        }
    }

    fn note_why_unreached(&self, tool: &Callable, operations: &[&Operation]) {
        let (reason, remedy) = if operations.iter().any(|it| !it.has_arguments) {
            (
                "its inputSchema is too costly to make arguments for",
                "`arguments` in mcprove.yaml",
            )
        } else if operations.iter().any(|it| it.was_cut_off) {
            return self.skip_for_want_of_network(&tool.id);
        } else if operations.iter().all(|it| !it.was_called)
            && self.has_no_time_for(&tool.id, "any call")
        {
            return;
        } else {
            (
                "no generated arguments got a real answer",
                "--verbose to see why, and `arguments` in mcprove.yaml",
            )
        };
        self.skip(SkipCause::NoAnswer, &tool.id, reason, Some(remedy));
    }

    /// Whether a tool got no answer for want of the network.
    pub fn was_cut_off(&self, tool: usize) -> bool {
        let tool = &self.tools[tool];
        tool.good.is_none()
            && self
                .operations()
                .iter()
                .any(|it| it.id == tool.id && it.was_cut_off)
    }

    /// An operation's tool, with arguments that work now: what they name has just been made.
    pub async fn prepare(&mut self, index: usize) -> Callable {
        let mut explorer = std::mem::take(&mut self.explorer);
        let prepared = explorer.prepare(self, index).await;
        self.explorer = explorer;
        if let (Some(set_up), Some(client)) = (prepared.set_up, self.session.connected_now()) {
            self.recorder()
                .record(client.conn(), EventKind::SetUp(Box::new(set_up)));
        }
        let mut tool = self.tools[self.tool_of(index)].clone();
        tool.good = prepared
            .least
            .clone()
            .filter(|_| self.explorer.operations[index].has_worked());
        (tool.least, tool.full, tool.fresh) = (prepared.least, prepared.full, prepared.fresh);
        tool
    }

    /// Keeps what a prepared tool's calls have shown.
    pub fn put_back(&mut self, index: usize, mut tool: Callable) {
        let at = self.tool_of(index);
        tool.good = tool.good.or(self.tools[at].good.take());
        self.tools[at] = tool;
    }

    /// Gate 3: what the server stores and gives back, and whether its annotations are true.
    pub async fn probe_state(&mut self, is_shuffled: bool) {
        let spared = self.spare_none_that_is_allowed();
        let mut explorer = std::mem::take(&mut self.explorer);
        let tested = explorer.walk(self, is_shuffled).await;
        self.explorer = explorer;
        self.tools
            .iter_mut()
            .zip(spared)
            .for_each(|(tool, was)| tool.open_world = was);
        if tested.is_cut_short && self.deadline.is_some() {
            let reason = "some checks, for lack of time";
            self.skip_in(
                Gate::Behaviour,
                Skipped::new(
                    SkipCause::Limit,
                    "what it stores",
                    reason,
                    Some("a larger --budget"),
                ),
            );
        }
        self.record(EventKind::Tested(Box::new(tested)));
    }

    /// Few servers say whether they reach outside, so there the user's --allow decides. Gives how each tool stood.
    fn spare_none_that_is_allowed(&mut self) -> Vec<bool> {
        let spared = self.tools.iter().map(|tool| tool.open_world).collect();
        let hint = |it: &Operation| it.definition["annotations"]["openWorldHint"].as_bool();
        if self
            .operations()
            .iter()
            .any(|it| !it.is_read_only && hint(it) != Some(true))
        {
            for index in 0..self.operations().len() {
                let at = self.tool_of(index);
                self.tools[at].open_world &= hint(&self.operations()[index]).is_some();
            }
        }
        spared
    }

    /// For `init`: one for each kind of record, and for each of these operations that those leave out.
    pub async fn workflows(&mut self, titles: &[String]) -> Vec<Workflow> {
        let mut explorer = std::mem::take(&mut self.explorer);
        let workflows = explorer.workflows(self, titles).await;
        self.explorer = explorer;
        workflows
    }
}
