//! Takes in whatever a server sends: records it, then hands it to whoever waits for it.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use mcprove_model::{
    Limits, json, rpc, text,
    transcript::{EventKind, Failure, Limit},
};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

use crate::{Recorder, lock};

pub type Answer = Result<Value, Failure>;

pub struct Inbox {
    pub recorder: Recorder,
    pub conn: u32,
    pub limits: Limits,
    pub notifications: watch::Sender<Vec<Arc<Value>>>,
    requests: mpsc::UnboundedSender<Value>,
    state: Mutex<State>,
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
}

impl Inbox {
    /// Also returns the requests that the server sends to us.
    pub fn new(recorder: Recorder, conn: u32, limits: Limits) -> (Arc<Self>, mpsc::UnboundedReceiver<Value>) {
        let (requests, from_server) = mpsc::unbounded_channel();
        let notifications = watch::Sender::new(Vec::new());
        (Arc::new(Self { recorder, conn, limits, notifications, requests, state: Mutex::default() }), from_server)
    }

    pub fn record(&self, kind: EventKind) {
        self.recorder.record(self.conn, kind);
    }

    pub fn closed(&self) -> Option<Failure> {
        lock(&self.state).closed.clone()
    }

    pub fn expect(&self, id: &Value) -> oneshot::Receiver<Answer> {
        let (sender, receiver) = oneshot::channel();
        let mut state = lock(&self.state);
        match state.closed.clone() {
            Some(failure) => drop(sender.send(Err(failure))),
            None => drop(state.waiting.insert(id.to_string(), sender)),
        }
        receiver
    }

    pub fn give_up(&self, id: &Value) {
        let mut state = lock(&self.state);
        state.waiting.remove(&id.to_string());
        state.given_up.insert(id.to_string());
    }

    pub fn is_waiting(&self, id: &Value) -> bool {
        lock(&self.state).waiting.contains_key(&id.to_string())
    }

    pub fn settle(&self, id: &Value, answer: Answer) {
        if let Some(waiter) = lock(&self.state).waiting.remove(&id.to_string()) {
            let _ = waiter.send(answer);
        }
    }

    /// Fails everything in flight, and everything sent from now on. The first cause stands.
    pub fn close(&self, failure: Failure) {
        let mut state = lock(&self.state);
        let failure = state.closed.get_or_insert(failure).clone();
        state.waiting.drain().for_each(|(_, waiter)| drop(waiter.send(Err(failure.clone()))));
        drop(state);
        self.notifications.send_modify(|_| {});
    }

    pub fn exceed(&self, limit: Limit, message: String) {
        self.record(EventKind::Limit { limit, message: message.clone() });
        self.close(Failure::Limit { message });
    }

    pub fn too_large(&self) {
        let size = text::bytes(self.limits.message_bytes as u64);
        self.exceed(
            Limit::MessageSize,
            format!("a message is too large: over {size} (raise the limit with --max-message-size)"),
        );
    }

    /// Takes one frame, and returns its message if it was a single one.
    pub fn deliver(self: &Arc<Self>, bytes: Vec<u8>, seq: Option<u64>) -> Option<Value> {
        if self.is_flooded(bytes.len()) {
            return None;
        }
        let invalid = bytes.utf8_chunks().map(|chunk| chunk.invalid()).filter(|run| !run.is_empty()).take(1000);
        let invalid_utf8 = invalid.map(|run| run.iter().map(|byte| format!("{byte:02x}")).collect()).collect();
        let text: Arc<str> = String::from_utf8_lossy(&bytes).into();
        drop(bytes);
        let parsed = json::parse(&text, self.limits.depth);
        if let Err(error @ json::ParseError::TooDeep(_)) = &parsed {
            self.exceed(Limit::Depth, format!("a message's {error}; it starts {}", text::quote(&text)));
            return None;
        }
        self.record(EventKind::Receive { seq, text: text.clone(), invalid_utf8 });
        match parsed {
            Ok(Value::Array(batch)) => batch.into_iter().for_each(|message| drop(self.dispatch(message))),
            Ok(message) => return self.dispatch(message),
            Err(_) => self.suspect_garbled(&text),
        }
        None
    }

    fn is_flooded(&self, bytes: usize) -> bool {
        let mut state = lock(&self.state);
        if matches!(state.closed, Some(Failure::Limit { .. })) {
            return true;
        }
        state.frames_unasked += 1;
        state.bytes_unasked += bytes;
        let (frames, bytes) = (state.frames_unasked, state.bytes_unasked);
        drop(state);
        // One more than the limit, for the frame that turns out to be the answer.
        let message = if frames - 1 > self.limits.notifications {
            format!(
                "a flood: over {} messages in a row that answer nothing (raise the limit with --max-notifications)",
                self.limits.notifications
            )
        } else if bytes / 2 > self.limits.message_bytes {
            format!(
                "a flood: {} in a row that answer nothing (raise the limit with --max-message-size)",
                text::bytes(bytes as u64)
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
            if message.get("method").is_some() {
                self.notifications.send_modify(|all| all.push(Arc::new(message)));
            }
            return None;
        }
        let (id, key) = (&message["id"], message["id"].to_string());
        let mut state = lock(&self.state);
        if let Some(waiter) = state.waiting.remove(&key) {
            (state.frames_unasked, state.bytes_unasked, state.last_answered) = (0, 0, Some(key));
            let _ = waiter.send(Ok(message));
            return None;
        }
        // Waiting out the time-out would tell nobody that the id was the trouble.
        let is_stray = !id.is_null() && !state.given_up.contains(&key) && state.last_answered.as_ref() != Some(&key);
        if is_stray
            && state.waiting.len() == 1
            && state.waiting.keys().all(|sent| sent.starts_with('"') != id.is_string())
        {
            state.waiting.drain().for_each(|(_, waiter)| drop(waiter.send(Err(Failure::WrongId { id: id.clone() }))));
        }
        Some(message)
    }

    /// Fails a request whose answer came with a log line glued to it, or with `NaN` in it.
    fn suspect_garbled(self: &Arc<Self>, text: &str) {
        // It may be only a log of the answer, with the real one right behind.
        const GRACE: Duration = Duration::from_millis(300);
        if !text.contains("\"jsonrpc\"") || !(text.contains("\"result\"") || text.contains("\"error\"")) {
            return;
        }
        let squeezed = text.replace(' ', "");
        let is_named = |id: &&String| [',', '}'].iter().any(|end| squeezed.contains(&format!("\"id\":{id}{end}")));
        let named = lock(&self.state).waiting.keys().find(is_named).and_then(|id| json::try_parse(id));
        if let Some(id) = named {
            let inbox = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(GRACE).await;
                inbox.settle(&id, Err(Failure::Garbled));
            });
        }
    }
}
