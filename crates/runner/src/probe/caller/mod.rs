//! The one path of a generated call. It holds the policy and the budget, for probes, exploring,
//! fuzzing and shrinking alike.

mod call;
mod explored;
mod guard;
mod spares;
mod time;

use std::{collections::HashMap, sync::Arc, time::Instant};

use mcprove_explore::Ownership;
use mcprove_model::{
    Gate, Recorder,
    report::{SkipCause, Skipped},
    transcript::EventKind,
};
use mcprove_wire::{Connector, Listener, Session};
use tokio::{sync::Semaphore, task::JoinSet};

use super::Callable;
use crate::{Control, Settings};
use spares::Spares;

pub use call::{Answer, abandon};
pub use time::Share;

/// The subject of a note on what was not checked.
pub const USERS: &str = "keeping users apart";

pub struct Caller<'c> {
    settings: &'c Settings,
    control: &'c Control,
    pub session: Session,
    /// The tools that may be called.
    pub tools: Vec<Callable>,
    /// By name, each tool's place in `tools`.
    places: HashMap<String, usize>,
    ownership: Ownership,
    /// No new probe is begun after this. Only `Prober::within` changes it.
    deadline: Option<Instant>,
    /// One that the present sandbox can reach.
    pub listener: Option<Listener>,
    /// Calls that are waited for in sandboxes of their own.
    stalled: JoinSet<()>,
    spares: Spares,
    owes_reset: bool,
}

impl<'c> Caller<'c> {
    pub fn new(session: Session, settings: &'c Settings, control: &'c Control) -> Self {
        Self {
            settings,
            control,
            session,
            tools: Vec::new(),
            places: HashMap::new(),
            ownership: Ownership::default(),
            deadline: None,
            listener: None,
            stalled: JoinSet::new(),
            spares: Spares::default(),
            owes_reset: false,
        }
    }

    /// One with the same tools, policy and time, for another copy of the server.
    pub fn through(&self, connector: Connector) -> Self {
        Self {
            tools: self.tools.clone(),
            places: self.places.clone(),
            ownership: self.ownership.clone(),
            deadline: self.deadline,
            ..Self::new(Session::new(connector), self.settings, self.control)
        }
    }

    pub fn set_tools(&mut self, tools: Vec<Callable>) {
        let names = tools.iter().map(|tool| tool.id.clone());
        self.places = names.zip(0..).collect();
        self.tools = tools;
    }

    /// The place in `tools` of one that is known to be there.
    pub fn place_of(&self, tool: &str) -> usize {
        self.places[tool]
    }

    pub fn tool(&self, name: &str) -> Option<&Callable> {
        self.places.get(name).map(|&at| &self.tools[at])
    }

    /// Lets it keep spare servers in the room that no job needs.
    pub fn keep_spares_in(&mut self, room: Arc<Semaphore>) {
        self.spares = Spares::within(room);
    }

    /// For work that will need one fresh start after another.
    pub fn warm_spares(&mut self) {
        self.spares.expect_need(self.session.connector());
        self.spares.top_up();
    }

    pub fn is_sandboxed(&self) -> bool {
        self.session.connector().host().is_sandboxed()
    }

    /// Whether a fresh start finds the data as the first one did.
    pub fn can_put_data_back(&self) -> bool {
        self.is_sandboxed() || self.session.connector().host().has_reset()
    }

    pub fn is_disposable(&self) -> bool {
        self.session.connector().host().is_disposable()
    }

    /// Runs the user's `reset`, so that the first calls find what those after a fresh start will.
    pub async fn reset_before_calls(&mut self) {
        self.owes_reset = self.session.connector().host().has_reset();
        if self.owes_reset {
            // A failure goes on record, and stops all calls.
            let _ = self.session.start_afresh().await;
        }
    }

    /// Runs it again, unless the run has made no call.
    pub async fn reset_after_calls(&mut self) {
        if std::mem::take(&mut self.owes_reset) {
            let _ = self.session.start_afresh().await;
        }
    }

    pub fn other_sandbox(&self) -> Option<Connector> {
        match self.is_sandboxed() {
            true => self.session.connector().fork().ok(),
            false => None,
        }
    }

    /// Gives the server that later calls no longer go to.
    fn move_to(&mut self, next: Session) -> Session {
        self.listener = None;
        std::mem::replace(&mut self.session, next)
    }

    pub fn recorder(&self) -> &Recorder {
        self.session.connector().recorder()
    }

    pub fn skip(&self, cause: SkipCause, subject: &str, reason: &str, flag: Option<&str>) {
        self.recorder().skip(cause, subject, reason, flag);
    }

    /// Notes that one tool would take more than its share, whatever the budget.
    pub fn spare(&self, gate: Gate, tool: &Callable, reason: &str) {
        let remedy = Some("mcprove fuzz");
        self.skip_in(
            gate,
            Skipped::new(SkipCause::Spared, &tool.id, reason, remedy),
        );
    }

    pub fn skip_in(&self, gate: Gate, skipped: Skipped) {
        let gate = Some(gate);
        self.recorder()
            .record(0, EventKind::Skipped(Skipped { gate, ..skipped }));
    }

    /// Closes the server, and sees whether it exits by itself.
    pub async fn close(mut self) {
        self.session.close().await;
        self.reset_after_calls().await;
        self.dismiss().await;
    }

    /// Ends a server whose way of closing tells nothing new.
    pub async fn dismiss(mut self) {
        tokio::join!(self.session.discard(), self.spares.dismiss());
        self.stalled.join_all().await;
    }
}
