//! Slows down for a server that limits our rate, and gives up on one that lets nothing through.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcprove_base::{json, lock};
use mcprove_model::{
    Gate, Probe, Recorder, answer,
    report::{SkipCause, Skipped},
    rpc,
    transcript::{EventKind, Failure, is_busy},
};
use tokio::time::{Instant, sleep_until};

use crate::{Frame, Options, Reply};

/// How often a request is sent while nothing else gets through.
const TRIES: u32 = 4;
/// After so many requests were given up in a row, the limit is taken to cover all of their kind.
const STRIKES: usize = 3;

/// Ids for requests that are sent again start here, far from those that clients count up to.
const FIRST_SPARE_ID: u64 = 1_000_000_000;

/// How a server said that it is too busy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rebuff {
    Status(u16),
    /// A JSON-RPC error or a result that names a rate limit.
    Answer,
}

impl Rebuff {
    pub fn of_status(status: u16) -> Option<Self> {
        is_busy(status).then_some(Self::Status(status))
    }

    pub fn of_reply(reply: &Reply, frame: &Frame) -> Option<Self> {
        // The stand-in upstream makes up rate limits, which the server rightly passes on.
        let names_limit = frame.probe != Some(Probe::Upstream)
            && reply.answer.as_ref().is_ok_and(answer::is_busy);
        (reply.status.and_then(Self::of_status)).or(names_limit.then_some(Self::Answer))
    }
}

/// Shared by all connections to one server, since its limit is too.
pub struct Pace {
    first_delay: Duration,
    /// For all waits together.
    allowance: Duration,
    /// What would allow more waiting.
    way_to_wait_longer: &'static str,
    recorder: Recorder,
    state: Mutex<State>,
}

struct State {
    /// Nothing is sent before this.
    resume_at: Instant,
    time_left: Duration,
    has_waited: bool,
    /// What asked for more waiting than was left.
    stopped_by: Option<Rebuff>,
    spare_ids: u64,
    got_through: u64,
    /// For the protocol's own requests, and for calls.
    strikes: [Vec<Rebuff>; 2],
    given_up: HashSet<(String, Rebuff)>,
    noted: HashSet<(String, Gate)>,
}

/// The tries of one request.
pub struct Turn<'t> {
    pace: &'t Pace,
    frame: &'t Frame,
    refusals: u32,
    got_through: u64,
}

impl Pace {
    pub fn new(options: &Options, recorder: &Recorder) -> Option<Arc<Self>> {
        let by_timeout = (options.timeout.saturating_mul(4))
            .clamp(Duration::from_secs(30), Duration::from_secs(86_400));
        let (time_left, way_to_wait_longer) = match options.budget {
            Some(budget) if budget / 2 < by_timeout => (budget / 2, "a larger --budget"),
            _ => (by_timeout, "a longer --timeout"),
        };
        let state = State {
            resume_at: Instant::now(),
            time_left,
            spare_ids: FIRST_SPARE_ID,
            has_waited: false,
            stopped_by: None,
            got_through: 0,
            strikes: Default::default(),
            given_up: HashSet::new(),
            noted: HashSet::new(),
        };
        options.is_patient.then(|| {
            Arc::new(Self {
                first_delay: options.retry_delay,
                allowance: time_left,
                way_to_wait_longer,
                recorder: recorder.clone(),
                state: Mutex::new(state),
            })
        })
    }

    pub fn has_waited(&self) -> bool {
        lock(&self.state).has_waited
    }

    /// Forgets what was given up, and allows the whole time for waiting again.
    pub fn renew(&self) {
        let mut state = lock(&self.state);
        (state.time_left, state.stopped_by) = (self.allowance, None);
        state.strikes = Default::default();
        state.given_up.clear();
    }

    /// The same request under a new id, since one that has been answered must not be used again.
    pub fn renumbered(&self, frame: &Frame) -> Frame {
        let mut state = lock(&self.state);
        state.spare_ids += 1;
        let id: serde_json::Value = match frame.id {
            Some(serde_json::Value::String(_)) => state.spare_ids.to_string().into(),
            _ => state.spare_ids.into(),
        };
        let request = json::try_parse(&frame.text).unwrap_or_default();
        Frame {
            text: json::compact(&json::with(&request, "/id", Some(id.clone()))).into(),
            id: Some(id),
            ..frame.clone()
        }
    }

    pub fn turn<'t>(&'t self, frame: &'t Frame) -> Turn<'t> {
        Turn {
            pace: self,
            frame,
            refusals: 0,
            got_through: lock(&self.state).got_through,
        }
    }
}

impl Turn<'_> {
    /// Returns when the request may go out. The error is for one that is not worth sending.
    pub async fn wait(&self) -> Result<(), Failure> {
        loop {
            let resume_at = {
                let mut state = lock(&self.pace.state);
                if let Some(rebuff) = self.known_refusal(&state) {
                    return Err(self.give_up(&mut state, rebuff));
                }
                state.resume_at
            };
            if resume_at <= Instant::now() {
                return Ok(());
            }
            sleep_until(resume_at).await;
        }
    }

    /// Whether the request must be sent again. The error is for one that has had its tries.
    pub fn was_turned_away(
        &mut self,
        rebuff: Option<Rebuff>,
        retry_after: Option<Duration>,
    ) -> Result<bool, Failure> {
        let mut state = lock(&self.pace.state);
        let kind = usize::from(self.frame.is_use);
        let Some(rebuff) = rebuff else {
            state.got_through += 1;
            state.strikes[kind].clear();
            return Ok(false);
        };
        // Losing a place to our own other requests says nothing against this one.
        if std::mem::replace(&mut self.got_through, state.got_through) != state.got_through {
            self.refusals = 0;
        }
        let backoff = self.pace.first_delay.saturating_mul(1 << self.refusals);
        self.refusals += 1;
        if self.refusals < TRIES || retry_after.is_some() {
            state.hold_back(retry_after.unwrap_or(backoff), rebuff);
        }
        if self.refusals < TRIES {
            return Ok(true);
        }
        // One tool may answer 503 because its own upstream is down, while the others work.
        if state.given_up.insert((self.name(), rebuff)) && rebuff != Rebuff::Status(503) {
            state.strikes[kind].push(rebuff);
        }
        Err(self.give_up(&mut state, rebuff))
    }

    fn known_refusal(&self, state: &State) -> Option<Rebuff> {
        if state.stopped_by.is_some() || state.given_up.is_empty() {
            return state.stopped_by;
        }
        let strikes = &state.strikes[usize::from(self.frame.is_use)];
        if strikes.len() >= STRIKES {
            return strikes.last().copied();
        }
        let name = self.name();
        let same = state.given_up.iter().find(|(other, _)| *other == name);
        same.map(|(_, rebuff)| *rebuff)
    }

    /// What a report calls the request: its tool, or else its purpose.
    fn name(&self) -> String {
        let request = json::try_parse(&self.frame.text).unwrap_or_default();
        let method = json::text(&request["method"]);
        let subject = rpc::name_member(method).and_then(|key| request["params"][key].as_str());
        match (self.frame.probe, subject) {
            (Some(probe), _) if probe.is_irregular() || probe.gate() == Some(Gate::Protocol) => {
                format!("the {} probe", probe.name())
            }
            (_, Some(subject)) => subject.to_owned(),
            _ if method.is_empty() => self.frame.verb.to_owned(),
            _ => method.to_owned(),
        }
    }

    fn gate(&self) -> Gate {
        let request = json::try_parse(&self.frame.text).unwrap_or_default();
        let by_method = match json::text(&request["method"]) {
            "tools/call" => Gate::Behaviour,
            "resources/read" => Gate::Resources,
            "prompts/get" => Gate::Prompts,
            _ => Gate::Protocol,
        };
        self.frame.probe.and_then(Probe::gate).unwrap_or(by_method)
    }

    fn give_up(&self, state: &mut State, rebuff: Rebuff) -> Failure {
        let (name, gate) = (self.name(), self.gate());
        if state.noted.insert((name.clone(), gate)) {
            let reason = match rebuff {
                Rebuff::Status(status) => format!("the server was too busy (HTTP {status})"),
                Rebuff::Answer => "the server was too busy (a rate limit)".to_owned(),
            };
            let flag = match state.stopped_by {
                Some(_) => self.pace.way_to_wait_longer,
                None => "a longer --retry-delay, or lift its limit",
            };
            let skipped = Skipped {
                gate: Some(gate),
                ..Skipped::new(SkipCause::Busy, &name, &reason, Some(flag))
            };
            self.pace.recorder.record(0, EventKind::Skipped(skipped));
        }
        match rebuff {
            Rebuff::Status(status) => Failure::Http { status },
            Rebuff::Answer => Failure::RateLimited,
        }
    }
}

impl State {
    fn hold_back(&mut self, wanted: Duration, rebuff: Rebuff) {
        // `Retry-After: 0` must not make a busy loop.
        let wanted = wanted.max(Duration::from_millis(50));
        let now = Instant::now();
        let further = wanted.saturating_sub(self.resume_at.saturating_duration_since(now));
        match self.time_left.checked_sub(further) {
            Some(left) => {
                (self.time_left, self.has_waited) = (left, true);
                self.resume_at = self.resume_at.max(now + wanted);
            }
            None => self.stopped_by = Some(rebuff),
        }
    }
}
