//! Puts what a server does in the sandbox, and asks of the stand-in upstream, on record, under the request during which it did it.

use std::sync::{Arc, Mutex};

use mcprove_base::lock;
use mcprove_host::Host;
use mcprove_model::{Effect, transcript::EventKind, upstream::Exchange};

use serde_json::Value;

use crate::{
    frame::Frame,
    inbox::{Answer, Inbox},
    upstream::Upstream,
};

pub struct EffectLog {
    host: Arc<Host>,
    upstream: Option<Arc<Upstream>>,
    inbox: Arc<Inbox>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    in_flight: usize,
    /// Requests have overlapped, so no effect can be put down to one of them.
    is_crowded: bool,
    last_seq: u64,
    /// Nothing has been sent since the effects were last taken.
    is_current: bool,
    has_lost_a_service: bool,
    latest: (Vec<Effect>, Vec<Exchange>),
}

/// A request that is under way. Its effects are noted when this is dropped.
pub struct Watched<'l> {
    log: &'l EffectLog,
    seq: u64,
    request: &'l str,
    answer: Option<Value>,
}

impl Watched<'_> {
    pub fn end_with(mut self, answer: &Answer) {
        self.answer = answer
            .as_ref()
            .ok()
            .filter(|_| self.log.upstream.is_some())
            .cloned();
    }

    /// The name of a credential that went upstream and is in the answer, but did not come from us.
    fn credential_shown(&self, exchange: &Exchange) -> Option<String> {
        let answer = self.answer.as_ref()?.to_string();
        let mut credentials = exchange.request.credentials().into_iter();
        credentials
            .find(|(_, value)| answer.contains(value) && !self.request.contains(value))
            .map(|(name, _)| name)
    }
}

impl EffectLog {
    /// There is none where nothing could be seen.
    pub fn start(
        host: &Arc<Host>,
        upstream: Option<Arc<Upstream>>,
        inbox: &Arc<Inbox>,
    ) -> Option<Self> {
        if let Some(sandbox) = host.sandbox_kind() {
            inbox.record(EventKind::Sandboxed { sandbox });
        } else if upstream.is_none() {
            return None;
        }
        Some(Self {
            host: host.clone(),
            upstream,
            inbox: inbox.clone(),
            state: Mutex::default(),
        })
    }

    pub fn watch<'l>(&'l self, seq: u64, frame: &'l Frame) -> Watched<'l> {
        let mut state = lock(&self.state);
        state.is_crowded = state.in_flight > 0;
        state.in_flight += 1;
        state.last_seq = seq;
        if !state.is_crowded {
            let earlier = match state.is_current {
                true => self.host.take_effects_in_passing(),
                false => self.host.take_effects(),
            };
            self.record(earlier, None, None);
            if !frame.is_further_round {
                state.latest = Default::default();
            }
        }
        let request = &frame.text;
        self.host.plant_for(request);
        Watched {
            log: self,
            seq,
            request,
            answer: None,
        }
    }

    /// For a frame that is not watched. What it leads to must not be put down to the next request.
    pub fn pass_over(&self) {
        lock(&self.state).is_current = false;
    }

    /// Goes on watching the last request, which was answered with a task.
    pub fn resume(&self) -> Watched<'_> {
        let mut state = lock(&self.state);
        state.is_crowded |= state.in_flight > 0;
        state.in_flight += 1;
        Watched {
            log: self,
            seq: state.last_seq,
            request: "",
            answer: None,
        }
    }

    /// Of the last request, with its earlier rounds, or of all that overlapped with it.
    pub fn latest(&self) -> Option<Vec<Effect>> {
        self.host
            .is_sandboxed()
            .then(|| lock(&self.state).latest.0.clone())
    }

    pub fn sandbox_kind(&self) -> Option<mcprove_model::SandboxKind> {
        self.host.sandbox_kind()
    }

    pub fn latest_upstream(&self) -> Vec<Exchange> {
        lock(&self.state).latest.1.clone()
    }

    /// Puts these on record, with all that the upstream was asked since the last time.
    fn record(
        &self,
        mut effects: Vec<Effect>,
        seq: Option<u64>,
        ended: Option<&Watched>,
    ) -> (Vec<Effect>, Vec<Exchange>) {
        let mut asked = self
            .upstream
            .as_ref()
            .map(|it| it.take_log())
            .unwrap_or_default();
        for exchange in &mut asked {
            exchange.credential_shown = ended.and_then(|it| it.credential_shown(exchange));
            // A connection that is kept alive shows no new `connect`.
            let connected = Effect::Connected {
                address: exchange.request.address(),
            };
            if !effects.contains(&connected) {
                effects.push(connected);
            }
            self.inbox.record(EventKind::Upstream {
                seq,
                exchange: exchange.clone().into(),
            });
        }
        if !effects.is_empty() {
            self.inbox.record(EventKind::Effects {
                seq,
                effects: effects.clone(),
            });
        }
        (effects, asked)
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.log.state);
        state.in_flight -= 1;
        if !state.has_lost_a_service
            && let Some(failure) = self.log.host.service_failure()
        {
            state.has_lost_a_service = true;
            self.log
                .inbox
                .record(EventKind::surroundings_failed(failure));
        }
        if state.in_flight == 0 {
            let seq = if state.is_crowded {
                None
            } else {
                Some(self.seq)
            };
            let effects = self.log.host.take_effects();
            let (effects, asked) = self.log.record(effects, seq, Some(self));
            state.is_current = true;
            state.latest.0.extend(effects);
            state.latest.1.extend(asked);
        }
    }
}
