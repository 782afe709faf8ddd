//! Collects the transcript as traffic happens.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use mcprove_model::{
    Transcript, Transport,
    report::Skipped,
    transcript::{Event, EventKind},
};

use crate::lock;

/// Clones add to the same transcript.
#[derive(Clone)]
pub struct Recorder(Arc<Shared>);

struct Shared {
    began: Instant,
    events: Mutex<Vec<Event>>,
    connections: AtomicU32,
    sends: AtomicU64,
}

impl Default for Recorder {
    fn default() -> Self {
        Self(Arc::new(Shared {
            began: Instant::now(),
            events: Mutex::default(),
            connections: 0.into(),
            sends: 0.into(),
        }))
    }
}

impl Recorder {
    pub fn record(&self, conn: u32, kind: EventKind) {
        let mut events = lock(&self.0.events);
        events.push(Event { us: self.0.began.elapsed().as_micros() as u64, conn, kind });
    }

    /// Notes something that was not checked.
    pub fn skip(&self, subject: &str, reason: &str, flag: Option<String>) {
        self.record(0, EventKind::Skipped(Skipped { subject: subject.to_owned(), reason: reason.to_owned(), flag }));
    }

    pub(crate) fn open(&self, transport: Transport, target: String) -> u32 {
        let conn = self.0.connections.fetch_add(1, Relaxed) + 1;
        self.record(conn, EventKind::Open { transport, target });
        conn
    }

    /// How many connections have been opened.
    pub fn connections(&self) -> u32 {
        self.0.connections.load(Relaxed)
    }

    pub fn forget_connections_after(&self, count: u32) {
        lock(&self.0.events).retain(|event| event.conn <= count);
    }

    pub(crate) fn next_seq(&self) -> u64 {
        self.0.sends.fetch_add(1, Relaxed) + 1
    }

    pub fn transcript(&self) -> Transcript {
        Transcript { events: lock(&self.0.events).clone() }
    }

    /// Hands over what was recorded since the last time, so that a long run holds little.
    pub fn drain(&self) -> Vec<Event> {
        std::mem::take(&mut lock(&self.0.events))
    }
}
