//! Puts what is seen inside a server on record: each programming error under the request that raised it.

use std::sync::{Arc, Mutex};

use mcprove_base::lock;
use mcprove_host::{Host, raised_in_traces};
use mcprove_model::{inside::Raised, report::SkipCause, transcript::EventKind};

use crate::{inbox::Inbox, stdio::Tail};

/// Of one request. The last ones are nearest to its answer.
const MOST_RAISED: usize = 5;

pub struct InsideLog {
    host: Arc<Host>,
    inbox: Arc<Inbox>,
    stderr: Arc<Mutex<Tail>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    in_flight: usize,
    /// The latest request, unless others overlapped with it.
    only_suspect: Option<u64>,
    was_used: bool,
    stderr_read: u64,
    latest: Option<Raised>,
}

/// A request that is under way.
pub struct Turn<'l>(&'l InsideLog);

impl InsideLog {
    pub fn new(host: &Arc<Host>, inbox: &Arc<Inbox>, stderr: Arc<Mutex<Tail>>) -> Self {
        Self {
            host: host.clone(),
            inbox: inbox.clone(),
            stderr,
            state: Mutex::default(),
        }
    }

    pub fn begin(&self, seq: u64) -> Turn<'_> {
        let mut state = lock(&self.state);
        self.host.inside().admit_no_more();
        // A trace on stderr can arrive after the answer that it belongs to.
        self.record_raised(&mut state);
        state.only_suspect = (state.in_flight == 0).then_some(seq);
        (state.was_used, state.latest) = (true, None);
        state.in_flight += 1;
        Turn(self)
    }

    /// The last error that the latest request raised.
    pub fn latest(&self) -> Option<Raised> {
        lock(&self.state).latest.clone()
    }

    /// For a connection that is closed.
    pub fn finish(&self) {
        let (mut state, inside) = (lock(&self.state), self.host.inside());
        self.record_raised(&mut state);
        let files = inside.take_lines();
        if !files.is_empty() {
            self.inbox.record(EventKind::Lines { files });
        }
        if state.was_used {
            for (what, why) in inside.take_blind_spots() {
                (self.inbox.recorder).skip(SkipCause::NotPossible, &what, &why, None);
            }
        }
    }

    fn record_raised(&self, state: &mut State) {
        let mut errors = self.host.inside().take_raised();
        if !self.host.inside().has_begun() {
            errors = raised_in_traces(&lock(&self.stderr).text_after(&mut state.stderr_read));
        }
        errors.dedup();
        errors.drain(..errors.len().saturating_sub(MOST_RAISED));
        if let (Some(seq), Some(last)) = (state.only_suspect, errors.last()) {
            state.latest = Some(last.clone());
            self.inbox.record(EventKind::Raised { seq, errors });
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.in_flight -= 1;
        if self.0.host.inside().has_begun() {
            self.0.record_raised(&mut state);
        }
    }
}
