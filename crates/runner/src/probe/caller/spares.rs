//! Servers that are started ahead of need, so that confirming a fault seldom waits for a start.
//!
//! None is started before the first trial, so a correct server pays nothing for them. From then on
//! each fresh start is in a new sandbox, warm or not. Their transcripts stand in the order in which
//! they are taken, which is thus the same however many were warm.

use std::{collections::VecDeque, sync::Arc};

use mcprove_model::Recorder;
use mcprove_wire::{Connector, Session};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::{JoinHandle, JoinSet},
};

/// Most faults are confirmed in two starts.
const MOST_WARM: usize = 2;

#[derive(Default)]
pub(super) struct Spares {
    /// A permit for each sandbox that may run. Jobs that wait for one are served first.
    room: Option<Arc<Semaphore>>,
    /// What the spares are copies of, from the first trial on. It is never started itself.
    original: Option<Connector>,
    warm: VecDeque<Spare>,
    closing: JoinSet<()>,
}

struct Spare {
    starting: JoinHandle<Session>,
    recorder: Recorder,
    is_used: bool,
    _room: OwnedSemaphorePermit,
}

impl Drop for Spare {
    /// One that was never needed leaves no trace.
    fn drop(&mut self) {
        if !self.is_used {
            self.starting.abort();
            self.recorder.drain();
        }
    }
}

impl Spares {
    pub fn within(room: Arc<Semaphore>) -> Self {
        Self {
            room: Some(room),
            ..Self::default()
        }
    }

    /// A fault is being confirmed, so more fresh starts will follow.
    pub fn expect_need(&mut self, present: &Connector) {
        if self.room.is_some() && self.original.is_none() {
            self.original = present.fork().ok();
        }
    }

    /// Starts as many as there is room for.
    pub fn top_up(&mut self) {
        while let (Some(room), Some(original)) = (&self.room, &self.original)
            && self.warm.len() < MOST_WARM
            && let Ok(permit) = room.clone().try_acquire_owned()
            && let Ok(connector) = original.fork()
        {
            let recorder = connector.recorder().clone();
            let starting = tokio::spawn(async move {
                let mut session = Session::new(connector);
                session.client().await;
                session
            });
            self.warm.push_back(Spare {
                starting,
                recorder,
                is_used: false,
                _room: permit,
            });
        }
    }

    /// A server that has had no call, if fresh starts are made in new sandboxes.
    pub async fn take(&mut self) -> Option<Session> {
        match self.warm.pop_front() {
            Some(mut spare) => {
                let session = (&mut spare.starting).await.ok()?;
                spare.is_used = true;
                Some(session)
            }
            None => self.original.as_ref()?.fork().ok().map(Session::new),
        }
    }

    /// Ends a server without waiting for it.
    pub fn retire(&mut self, mut used: Session) {
        self.closing.spawn(async move { used.discard().await });
    }

    pub async fn dismiss(mut self) {
        for spare in &mut self.warm {
            spare.starting.abort();
            // Its events are forgotten only once no more can come.
            if let Ok(mut session) = (&mut spare.starting).await {
                session.discard().await;
            }
        }
        self.closing.join_all().await;
    }
}
