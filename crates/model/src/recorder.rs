//! Collects the transcript as traffic happens.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use mcprove_base::{Limits, lock, text};

use crate::{
    ServerSpec, Transcript, Transport,
    report::{SkipCause, Skipped},
    transcript::{Event, EventKind},
};

/// Clones add to the same transcript.
#[derive(Clone, Default)]
pub struct Recorder(Arc<Shared>);

#[derive(Default)]
struct Shared {
    run: Arc<WholeRun>,
    events: Mutex<Vec<Event>>,
    branches: Mutex<Vec<Recorder>>,
    /// What has gone on record of each kind of message that answers nothing.
    chatter: Mutex<HashMap<&'static str, usize>>,
    received_bytes: AtomicU64,
}

/// What a recorder shares with its branches.
struct WholeRun {
    began: Instant,
    /// The server of each connection. Only this tells apart two that give the same name.
    servers: Mutex<HashMap<u32, ServerSpec>>,
    connections: AtomicU32,
    sends: AtomicU64,
}

impl Default for WholeRun {
    fn default() -> Self {
        Self {
            began: Instant::now(),
            servers: Mutex::default(),
            connections: 0.into(),
            sends: 0.into(),
        }
    }
}

impl Recorder {
    /// For work that goes on beside ours. Its events come after ours in the transcript, so that their
    /// order does not depend on which of the two was quicker.
    pub fn branch(&self) -> Self {
        let branch = Self(Arc::new(Shared {
            run: self.0.run.clone(),
            ..Shared::default()
        }));
        lock(&self.0.branches).push(branch.clone());
        branch
    }

    pub fn record(&self, conn: u32, kind: EventKind) {
        kind.inform_redaction();
        if let EventKind::Receive { text, .. } = &kind {
            self.0.received_bytes.fetch_add(text.len() as u64, Relaxed);
        }
        let mut events = lock(&self.0.events);
        events.push(Event {
            us: self.0.run.began.elapsed().as_micros() as u64,
            conn,
            kind,
        });
    }

    /// How much of the servers' messages has gone on record so far.
    pub fn received_bytes(&self) -> u64 {
        self.0.received_bytes.load(Relaxed)
    }

    /// Whether one more message that answers nothing fits. A server may send any number, and a report must say when
    /// some were left out.
    pub fn has_room_for(&self, kind: &'static str, bytes: usize, limits: &Limits) -> bool {
        // About what a message costs when it is judged, besides its text.
        const OVERHEAD: usize = 256;
        let (mut chatter, room) = (lock(&self.0.chatter), limits.message_bytes / 16);
        let used = chatter.entry(kind).or_default();
        if *used >= room {
            return false;
        }
        *used += bytes + OVERHEAD;
        if *used >= room {
            let reason = format!("only the first {} were kept", text::bytes(room as u64));
            self.skip(
                SkipCause::Limit,
                &format!("further {kind}"),
                &reason,
                Some("a larger --max-message-size"),
            );
        }
        true
    }

    /// Gives messages that answer nothing their whole room again.
    pub fn renew_room(&self) {
        lock(&self.0.chatter).clear();
    }

    /// Notes something that was not checked.
    pub fn skip(&self, cause: SkipCause, subject: &str, reason: &str, flag: Option<&str>) {
        self.record(
            0,
            EventKind::Skipped(Skipped::new(cause, subject, reason, flag)),
        );
    }

    pub fn open(&self, transport: Transport, server: &ServerSpec) -> u32 {
        let conn = self.0.run.connections.fetch_add(1, Relaxed) + 1;
        lock(&self.0.run.servers).insert(conn, server.clone());
        let target = server.to_string();
        self.record(conn, EventKind::Open { transport, target });
        conn
    }

    /// How many connections have been opened.
    pub fn connections(&self) -> u32 {
        self.0.run.connections.load(Relaxed)
    }

    pub fn forget_connections_after(&self, count: u32) {
        lock(&self.0.events).retain(|event| event.conn <= count);
    }

    pub fn next_seq(&self) -> u64 {
        self.0.run.sends.fetch_add(1, Relaxed) + 1
    }

    pub fn transcript(&self) -> Transcript {
        let mut events = lock(&self.0.events).clone();
        for branch in lock(&self.0.branches).iter() {
            events.extend(branch.transcript().events);
        }
        Transcript { events }
    }

    /// A transcript for each server. The first holds what belongs to none: the events of the whole
    /// run, and connections that never opened.
    pub fn transcripts_by_server(&self) -> Vec<Transcript> {
        let (events, servers) = (lock(&self.0.events), lock(&self.0.run.servers));
        let mut place_of_server = HashMap::new();
        let mut place_of_conn = HashMap::new();
        for event in events
            .iter()
            .filter(|event| matches!(event.kind, EventKind::Ready { .. }))
        {
            let next = place_of_server.len() + 1;
            let place = place_of_server
                .entry(servers.get(&event.conn))
                .or_insert(next);
            place_of_conn.insert(event.conn, *place);
        }
        let mut transcripts = vec![Transcript::default(); place_of_server.len() + 1];
        for event in events.iter() {
            let place = place_of_conn.get(&event.conn).copied().unwrap_or(0);
            transcripts[place].events.push(event.clone());
        }
        transcripts
    }

    /// The newest frame of a connection of which `read` makes something.
    pub fn find_received<T>(&self, conn: u32, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let events = lock(&self.0.events);
        events.iter().rev().find_map(|event| match &event.kind {
            EventKind::Receive { text, .. } if event.conn == conn => read(text),
            _ => None,
        })
    }

    /// Of one connection, with what concerns the whole run.
    pub fn transcript_of(&self, conn: u32) -> Transcript {
        Transcript {
            events: lock(&self.0.events)
                .iter()
                .filter(|it| [0, conn].contains(&it.conn))
                .cloned()
                .collect(),
        }
    }

    /// Hands over what was recorded since the last time, so that a long run holds little.
    pub fn drain(&self) -> Vec<Event> {
        self.renew_room();
        let mut events = std::mem::take(&mut *lock(&self.0.events));
        for branch in lock(&self.0.branches).iter() {
            events.extend(branch.drain());
        }
        events
    }
}
