//! Has the explorer use the live server, and keeps what it learns for the other probes.

use futures_util::future::join_all;
use mcprove_explore::{Operation, Server, Workflow};
use mcprove_model::{
    Gate, ItemKind,
    report::{SkipCause, Skipped},
    transcript::EventKind,
};

use super::{Callable, Prober, caller::USERS};

/// Each is a running copy of the server.
const MOST_COPIES: usize = 8;

impl Prober<'_> {
    /// The operations of tools come before those of resources.
    pub fn operations(&self) -> &[Operation] {
        let all = &self.explorer.operations;
        &all[..all.partition_point(|it| it.kind == ItemKind::Tool)]
    }

    /// The place among the tools of an operation's own.
    pub fn tool_of(&self, operation: usize) -> usize {
        self.caller
            .place_of(&self.explorer.operations[operation].id)
    }

    /// Finds a call that works for each tool, and notes why for those that have none.
    pub async fn reach(&mut self) {
        self.search_calls().await;
        self.note_reach();
    }

    /// Once only.
    pub async fn search_calls(&mut self) {
        if std::mem::replace(&mut self.has_searched, true) {
            return;
        }
        self.caller.reset_before_calls().await;
        let is_sandboxed = self.is_sandboxed();
        let left = self.explorer.reach(&mut self.caller, is_sandboxed).await;
        if !left.is_empty() {
            self.call_side_by_side(&left).await;
            self.explorer.reach(&mut self.caller, false).await;
        }
    }

    /// For a server with more tools than there is time to try one by one.
    async fn call_side_by_side(&mut self, titles: &[String]) {
        let copies: Vec<_> = (0..MOST_COPIES.min(titles.len().div_ceil(8)))
            .map_while(|_| self.fork())
            .collect();
        // They are dealt out beforehand, so that the transcript is the same whichever is quicker.
        let count = copies.len();
        let mut working = Vec::new();
        for (first, mut copy) in copies.into_iter().enumerate() {
            let own: Vec<_> = titles.iter().skip(first).step_by(count).collect();
            working.push(async move {
                for title in &own {
                    copy.explorer.call_once(&mut copy.caller, title).await;
                }
                copy.caller.dismiss().await;
                (copy.explorer, own)
            });
        }
        for (explorer, called) in join_all(working).await {
            for title in called {
                self.explorer.adopt_from(&explorer, title);
            }
        }
    }

    fn note_reach(&mut self) {
        let mut by_tool: Vec<Vec<&Operation>> = vec![Vec::new(); self.caller.tools.len()];
        for operation in self
            .explorer
            .operations
            .iter()
            .filter(|it| it.kind == ItemKind::Tool)
        {
            by_tool[self.caller.place_of(&operation.id)].push(operation);
        }
        for (at, operations) in by_tool.iter().enumerate() {
            let working = operations.iter().find(|it| it.has_worked());
            self.caller.tools[at].good = working.and_then(|it| it.example.clone());
            self.caller.tools[at].uses_stand_in =
                self.has_stand_in() && operations.iter().any(|it| it.was_cut_off);
            let only_reads = operations
                .iter()
                .all(|it| it.has_worked() && it.only_reads() && !it.was_cut_off);
            if self.is_sandboxed() && only_reads && self.caller.tools[at].writes {
                self.caller.tools[at].writes = false;
                self.caller.record(EventKind::OnlyReads {
                    tool: self.caller.tools[at].id.clone(),
                });
            }
            let tool = &self.caller.tools[at];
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
        } else if operations.iter().any(|it| it.was_cut_off) && !self.has_stand_in() {
            return self.skip_for_want_of_network(&tool.id);
        } else if operations.iter().all(|it| !it.was_called)
            && self.caller.has_no_time_for(&tool.id, "any call")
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
        let tool = &self.caller.tools[tool];
        tool.good.is_none()
            && self
                .operations()
                .iter()
                .any(|it| it.id == tool.id && it.was_cut_off)
    }

    /// An operation's tool, with arguments that work now: what they name has just been made.
    pub async fn prepare(&mut self, index: usize) -> Callable {
        let prepared = self.explorer.prepare(&mut self.caller, index).await;
        if let (Some(set_up), Some(client)) = (prepared.set_up, self.caller.session.connected_now())
        {
            self.recorder()
                .record(client.conn(), EventKind::SetUp(Box::new(set_up)));
        }
        let mut tool = self.caller.tools[self.tool_of(index)].clone();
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
        tool.good = tool.good.or(self.caller.tools[at].good.take());
        self.caller.tools[at] = tool;
    }

    /// Gate 3: what the server stores and gives back, and whether its annotations are true.
    pub async fn probe_state(&mut self, is_shuffled: bool) {
        let spared = self.spare_none_that_is_allowed();
        let tested = self.explorer.walk(&mut self.caller, is_shuffled).await;
        self.caller
            .tools
            .iter_mut()
            .zip(spared)
            .for_each(|(tool, was)| tool.open_world = was);
        if tested.is_cut_short && self.caller.deadline().is_some() {
            let reason = "some checks, for lack of time";
            self.caller.skip_in(
                Gate::Behaviour,
                Skipped::new(
                    SkipCause::Limit,
                    "what it stores",
                    reason,
                    Some("a larger --budget"),
                ),
            );
        }
        if tested.kinds.is_empty() && !self.users_to_keep_apart().is_empty() {
            let (subject, reason) = (USERS, "no record could be made and then found in a view");
            let remedy = (!self.is_sandboxed()).then_some("the sandbox, or --allow");
            let skipped = Skipped::new(SkipCause::NotPossible, subject, reason, remedy);
            self.caller.skip_in(Gate::Security, skipped);
        }
        self.caller.record(EventKind::Tested(Box::new(tested)));
    }

    /// For `map`: the first part of `probe_state`, with all of the time.
    pub async fn survey_state(&mut self) -> mcprove_state::map::Map {
        self.spare_none_that_is_allowed();
        self.explorer.survey(&mut self.caller, 1).await
    }

    /// Few servers say whether they reach outside, so there the user's --allow decides. Gives how each tool stood.
    fn spare_none_that_is_allowed(&mut self) -> Vec<bool> {
        let spared = self
            .caller
            .tools
            .iter()
            .map(|tool| tool.open_world)
            .collect();
        let hint = |it: &Operation| it.definition["annotations"]["openWorldHint"].as_bool();
        if self
            .operations()
            .iter()
            .any(|it| !it.is_read_only && hint(it) != Some(true))
        {
            for index in 0..self.operations().len() {
                let at = self.tool_of(index);
                self.caller.tools[at].open_world &= hint(&self.operations()[index]).is_some();
            }
        }
        spared
    }

    /// For `init`: one for each kind of record, and for each of these operations that those leave out.
    pub async fn workflows(&mut self, titles: &[String]) -> Vec<Workflow> {
        self.explorer.workflows(&mut self.caller, titles).await
    }
}
