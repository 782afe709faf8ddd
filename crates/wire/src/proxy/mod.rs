//! Passes a client's traffic to a server untouched, and reports each frame as a transcript event.

mod http;
mod sign_in;
mod stdio;
mod to_command;

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use mcprove_base::{Limits, json, lock};
use mcprove_model::{
    Endpoint, Revision, Transport, rpc,
    transcript::{Event, EventKind, HttpRequest, Limit},
};

pub use http::HttpProxy;
pub use stdio::stdio;
pub use to_command::CommandProxy;

pub struct Tap {
    write: Box<dyn Fn(&Event) + Send + Sync>,
    target: String,
    began: Instant,
    /// Starts at random, so that several recorders can add to one file.
    last_number: AtomicU64,
    ready: Mutex<std::collections::HashSet<u32>>,
}

impl Tap {
    pub fn new(endpoint: &Endpoint, write: impl Fn(&Event) + Send + Sync + 'static) -> Arc<Self> {
        let start = u64::from_str_radix(&crate::random_id()[..12], 16).unwrap_or_default();
        Arc::new(Self {
            write: Box::new(write),
            target: endpoint.to_string(),
            began: Instant::now(),
            last_number: start.into(),
            ready: Mutex::default(),
        })
    }

    fn record(&self, conn: u32, kind: EventKind) {
        kind.inform_redaction();
        (self.write)(&Event {
            us: self.began.elapsed().as_micros() as u64,
            conn,
            kind,
        });
    }

    /// It was passed on, but is too large to keep.
    fn left_out(&self, conn: u32, limits: &Limits) {
        self.record(
            conn,
            EventKind::Limit {
                limit: Limit::MessageSize,
                message: limits.too_large(),
            },
        );
    }

    fn open(&self, transport: Transport) -> u32 {
        let conn = (self.last_number.fetch_add(1, Relaxed) as u32).max(1);
        self.record(
            conn,
            EventKind::Open {
                transport,
                target: self.target.clone(),
            },
        );
        conn
    }

    fn sent(&self, conn: u32, bytes: &[u8], http: Option<HttpRequest>) -> u64 {
        let seq = self.last_number.fetch_add(1, Relaxed);
        self.record(
            conn,
            EventKind::Send {
                seq,
                text: String::from_utf8_lossy(bytes).into(),
                probe: None,
                http,
            },
        );
        seq
    }

    fn received(&self, conn: u32, seq: Option<u64>, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        self.record(
            conn,
            EventKind::Receive {
                seq,
                text: text.as_ref().into(),
                invalid_utf8: Vec::new(),
            },
        );
        if lock(&self.ready).contains(&conn) {
            return;
        }
        let result = json::try_parse(&text)
            .unwrap_or_default()
            .get("result")
            .cloned()
            .unwrap_or_default();
        // A client may discover, and then shake hands after all; only that settles a connection for good.
        if let Ok(revision) = json::text(&result["protocolVersion"]).parse() {
            lock(&self.ready).insert(conn);
            self.record(conn, EventKind::Ready { revision });
        } else if result.get("supportedVersions").is_some()
            || (result
                .get("resultType")
                .or(result["_meta"].get(rpc::META_SERVER_INFO))
                .is_some()
                && lock(&self.ready).insert(conn))
        {
            self.record(
                conn,
                EventKind::Ready {
                    revision: Revision::LATEST,
                },
            );
        }
    }
}
