//! Takes in whatever a server sends: records it, then hands it to whoever waits for it.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use mcprove_base::{Limits, json, lock, text};
use mcprove_host::Spelling;
use mcprove_model::{
    Recorder, rpc,
    transcript::{EventKind, Failure, Limit},
};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

use crate::{
    Options,
    room::{self, Claim, Room},
};

pub type Answer = Result<Value, Failure>;

/// How many frames that are not JSON go on record under load.
const ODDITIES_KEPT: usize = 10;
const LONGEST_ODDITY: usize = 1 << 20;

pub struct Inbox {
    pub recorder: Recorder,
    pub conn: u32,
    pub limits: Limits,
    pub room: Room,
    pub notifications: watch::Sender<Vec<Arc<Value>>>,
    requests: mpsc::UnboundedSender<Value>,
    state: Mutex<State>,
    under_load: AtomicBool,
    /// A frame did not go on record.
    pub has_left_out: AtomicBool,
    keeps_notifications: bool,
    /// For a server that has its files under other names. Only our own go on record.
    spelling: Option<Arc<Spelling>>,
}

#[derive(Default)]
struct State {
    waiting: HashMap<String, oneshot::Sender<Answer>>,
    /// Ids that nobody waits for, though an answer may still come.
    given_up: HashSet<String>,
    last_answered: Option<String>,
    closed: Option<Failure>,
    frames_unasked: usize,
    bytes_unasked: usize,
    oddities: usize,
}

impl Inbox {
    /// Also returns the requests that the server sends to us.
    pub fn new(
        recorder: Recorder,
        conn: u32,
        options: &Options,
        spelling: Option<Arc<Spelling>>,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Value>) {
        let (requests, from_server) = mpsc::unbounded_channel();
        let notifications = watch::Sender::new(Vec::new());
        let (state, under_load, room, has_left_out) = Default::default();
        let (limits, keeps_notifications) = (options.limits, options.keeps_notifications);
        (
            Arc::new(Self {
                recorder,
                conn,
                limits,
                room,
                notifications,
                requests,
                state,
                under_load,
                has_left_out,
                keeps_notifications,
                spelling,
            }),
            from_server,
        )
    }

    /// A frame's text as it must go to the server.
    pub fn for_server<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.spelling
            .as_ref()
            .map_or(text.into(), |it| it.for_server(text))
    }

    fn for_us(&self, text: String) -> String {
        match &self.spelling {
            Some(spelling) => spelling.for_us(text),
            None => text,
        }
    }

    pub fn record(&self, mut kind: EventKind) {
        if let EventKind::Stderr { text, .. } = &mut kind {
            *text = self.for_us(std::mem::take(text));
        }
        self.recorder.record(self.conn, kind);
    }

    /// For the events that each request brings, which load would pile up.
    pub fn record_routine(&self, kind: impl FnOnce() -> EventKind) {
        if !self.is_under_load() {
            self.record(kind());
        }
    }

    pub fn begin_load(&self) {
        self.under_load.store(true, Relaxed);
    }

    pub fn is_under_load(&self) -> bool {
        self.under_load.load(Relaxed)
    }

    pub fn closed(&self) -> Option<Failure> {
        lock(&self.state).closed.clone()
    }

    pub fn expect(&self, id: &Value) -> oneshot::Receiver<Answer> {
        let (sender, receiver) = oneshot::channel();
        let mut state = lock(&self.state);
        match state.closed.clone() {
            Some(failure) => drop(sender.send(Err(failure))),
            None => drop(state.waiting.insert(json::compact(id), sender)),
        }
        receiver
    }

    pub fn give_up(&self, id: &Value) {
        let mut state = lock(&self.state);
        state.waiting.remove(&json::compact(id));
        if !self.is_under_load() {
            state.given_up.insert(json::compact(id));
        }
    }

    pub fn is_waiting(&self, id: &Value) -> bool {
        lock(&self.state).waiting.contains_key(&json::compact(id))
    }

    pub fn settle(&self, id: &Value, answer: Answer) {
        if let Some(waiter) = lock(&self.state).waiting.remove(&json::compact(id)) {
            let _ = waiter.send(answer);
        }
    }

    /// Fails everything in flight, and everything sent from now on. The first cause stands.
    pub fn close(&self, failure: Failure) {
        let mut state = lock(&self.state);
        let failure = state.closed.get_or_insert(failure).clone();
        state
            .waiting
            .drain()
            .for_each(|(_, waiter)| drop(waiter.send(Err(failure.clone()))));
        drop(state);
        self.notifications.send_modify(|_| {});
    }

    pub fn exceed(&self, limit: Limit, message: String) {
        self.record(EventKind::Limit {
            limit,
            message: message.clone(),
        });
        self.close(Failure::Limit { message });
    }

    pub fn too_large(&self) {
        self.exceed(Limit::MessageSize, self.limits.too_large());
    }

    /// Whether a message may have grown to `bytes`. If not, the connection has ended.
    pub fn admits(&self, claim: &mut Claim, bytes: usize) -> bool {
        let fits = claim.resize(bytes, self.limits.message_bytes);
        if !fits && self.closed().is_none() {
            let size = text::bytes(room::total(self.limits.message_bytes) as u64);
            let message = format!(
                "the answers in flight are too large: over {size} in all (raise the limit with --max-message-size)"
            );
            self.exceed(Limit::MessageSize, message);
        }
        fits
    }

    /// Takes one frame, and returns its message if it was a single one.
    pub fn deliver(self: &Arc<Self>, bytes: Vec<u8>, seq: Option<u64>) -> Option<Value> {
        if self.is_flooded(bytes.len()) {
            return None;
        }
        let (text, invalid_utf8) = match String::from_utf8(bytes) {
            Ok(text) => (text, Vec::new()),
            Err(error) => (
                String::from_utf8_lossy(error.as_bytes()).into_owned(),
                invalid_runs(error.as_bytes()),
            ),
        };
        let text = self.for_us(text);
        let parsed = json::parse(&text, self.limits.depth);
        if let Err(error @ json::ParseError::TooDeep(_)) = &parsed {
            self.exceed(
                Limit::Depth,
                format!("a message's {error}; it starts {}", text::quote(&text)),
            );
            return None;
        }
        let is_oddity = parsed.is_err() && seq.is_none();
        let kept = if is_oddity {
            &text[..text.floor_char_boundary(LONGEST_ODDITY)]
        } else {
            &text
        };
        let has_room = |kind| self.recorder.has_room_for(kind, kept.len(), &self.limits);
        let is_kept = match &parsed {
            _ if self.is_under_load() => is_oddity && self.has_room_for_oddity(),
            Ok(message) => kind_of_notification(message).is_none_or(has_room),
            Err(_) => !is_oddity || has_room("lines that are not JSON"),
        };
        if is_kept {
            self.record(EventKind::Receive {
                seq,
                text: kept.into(),
                invalid_utf8,
            });
        } else {
            self.has_left_out.store(true, Relaxed);
        }
        match parsed {
            Ok(Value::Array(batch)) => batch
                .into_iter()
                .for_each(|message| drop(self.dispatch(message))),
            Ok(message) => return self.dispatch(message),
            Err(_) => self.suspect_garbled(&text),
        }
        None
    }

    fn has_room_for_oddity(&self) -> bool {
        let mut state = lock(&self.state);
        state.oddities += 1;
        state.oddities <= ODDITIES_KEPT
    }

    fn is_flooded(&self, bytes: usize) -> bool {
        let mut state = lock(&self.state);
        if matches!(state.closed, Some(Failure::Limit { .. })) {
            return true;
        }
        state.frames_unasked += 1;
        let (frames, earlier_bytes) = (state.frames_unasked, state.bytes_unasked);
        state.bytes_unasked += bytes;
        drop(state);
        // One more than the limit, for the frame that turns out to be the answer.
        let message = if frames - 1 > self.limits.notifications {
            format!(
                "a flood: over {} messages in a row that answer nothing (raise the limit with --max-notifications)",
                self.limits.notifications
            )
        } else if earlier_bytes > self.limits.message_bytes {
            format!(
                "a flood: {} in a row that answer nothing (raise the limit with --max-message-size)",
                text::bytes(earlier_bytes as u64)
            )
        } else {
            return false;
        };
        self.exceed(Limit::Flood, message);
        true
    }

    /// Returns a response that nobody was waiting for.
    fn dispatch(&self, message: Value) -> Option<Value> {
        if rpc::is_request(&message) {
            let _ = self.requests.send(message);
            return None;
        }
        if !rpc::is_response(&message) {
            let is_wanted =
                |method: &Value| self.keeps_notifications || method == rpc::ACKNOWLEDGED;
            if message.get("method").is_some_and(is_wanted) && !self.is_under_load() {
                self.notifications
                    .send_modify(|all| all.push(Arc::new(message)));
            }
            return None;
        }
        let (id, key) = (&message["id"], json::compact(&message["id"]));
        let mut state = lock(&self.state);
        if let Some(waiter) = state.waiting.remove(&key) {
            (
                state.frames_unasked,
                state.bytes_unasked,
                state.last_answered,
            ) = (0, 0, Some(key));
            let _ = waiter.send(Ok(message));
            return None;
        }
        // Waiting out the time-out would tell nobody that the id was the trouble.
        let is_stray = !id.is_null()
            && !state.given_up.contains(&key)
            && state.last_answered.as_ref() != Some(&key);
        if is_stray
            && state.waiting.len() == 1
            && state
                .waiting
                .keys()
                .all(|sent| sent.starts_with('"') != id.is_string())
        {
            state.waiting.drain().for_each(|(_, waiter)| {
                drop(waiter.send(Err(Failure::WrongId { id: id.clone() })))
            });
        }
        Some(message)
    }

    /// Fails a request whose answer came with a log line glued to it, or with `NaN` in it.
    fn suspect_garbled(self: &Arc<Self>, text: &str) {
        // It may be only a log of the answer, with the real one right behind.
        const GRACE: Duration = Duration::from_millis(300);
        if !text.contains("\"jsonrpc\"")
            || !(text.contains("\"result\"") || text.contains("\"error\""))
        {
            return;
        }
        let squeezed = text.replace(' ', "");
        let is_named = |id: &&String| {
            [',', '}']
                .iter()
                .any(|end| squeezed.contains(&format!("\"id\":{id}{end}")))
        };
        let named = lock(&self.state)
            .waiting
            .keys()
            .find(is_named)
            .and_then(|id| json::try_parse(id));
        if let Some(id) = named {
            let inbox = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(GRACE).await;
                inbox.settle(&id, Err(Failure::Garbled));
            });
        }
    }
}

/// Kinds have room of their own, so that logs cannot crowd out the notice of a change.
fn kind_of_notification(message: &Value) -> Option<&'static str> {
    Some(
        match json::find(message, "method")
            .filter(|_| json::find(message, "id").is_none())?
            .as_str()?
        {
            "notifications/message" => "log messages",
            "notifications/progress" => "progress notifications",
            _ => "notifications",
        },
    )
}

/// In hex, each run of bytes that is not UTF-8.
fn invalid_runs(bytes: &[u8]) -> Vec<String> {
    let runs = bytes
        .utf8_chunks()
        .map(|chunk| chunk.invalid())
        .filter(|run| !run.is_empty())
        .take(1000);
    runs.map(json::hex).collect()
}
