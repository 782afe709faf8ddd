//! A transcript sorted into connections, requests and their answers.

mod hindrance;
mod sorter;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use mcprove_base::json;
use serde_json::Value;

use crate::{
    Effect, Probe, Revision, SandboxKind, Transport,
    inside::{CodeCoverage, Raised},
    report::Skipped,
    rpc, task,
    transcript::{ConnectCause, Exit, Failure, Headers, HttpRequest, Limit, is_busy},
    trial::{SetUp, Trial},
};

#[derive(Debug, Default)]
pub struct Traffic {
    /// The tools that exploration found to change nothing.
    pub readers: Vec<String>,
    /// Each with the exchange of each of its moves.
    pub trials: Vec<(Trial, Vec<usize>)>,
    /// One for each walk.
    pub tested: Vec<crate::tested::Tested>,
    pub failed_tests: Vec<crate::written::Failure>,
    pub written: Option<crate::written::Written>,
    pub changes: Vec<crate::change::Change>,
    pub connections: BTreeMap<u32, Connection>,
    pub exchanges: Vec<Exchange>,
    pub frames: Vec<Frame>,
    pub connect_failures: Vec<(ConnectCause, String)>,
    /// If the last of those was in the sandbox: what the server was refused there.
    pub refused_at_start: Option<Vec<Effect>>,
    pub refusals: hindrance::Refusals,
    pub discoveries: Vec<crate::oauth::Discovery>,
    pub callbacks: Vec<String>,
    pub skipped: Vec<Skipped>,
    pub code_coverage: Option<CodeCoverage>,
}

#[derive(Debug)]
pub struct Connection {
    pub transport: Transport,
    pub target: String,
    /// Absent when the two sides never agreed on one.
    pub revision: Option<Revision>,
    /// The exchange that holds the server's capabilities.
    pub opening: Option<usize>,
    pub last_exchange: Option<usize>,
    pub sandbox: Option<SandboxKind>,
    /// It is that of another identity than the first.
    pub is_other_user: bool,
    /// The earlier connection whose state it found.
    pub resumes: Option<u32>,
    /// Those that belong to no one request.
    pub effects: Vec<Effect>,
    pub exit: Option<Exit>,
    pub stderr: String,
    pub stderr_bytes: u64,
    pub limits: Vec<(Limit, String)>,
    /// Resident bytes, each with the number of exchanges that the run had made by then.
    pub memory: Vec<(usize, u64)>,
}

/// Something we sent, and what came of it.
#[derive(Debug)]
pub struct Exchange {
    pub index: usize,
    pub conn: u32,
    pub transport: Transport,
    pub revision: Option<Revision>,
    pub probe: Option<Probe>,
    pub text: Arc<str>,
    /// Null when what we sent was not JSON.
    pub request: Value,
    pub http: Option<HttpRequest>,
    pub status: Option<u16>,
    pub headers: Headers,
    /// The first frame of the HTTP response.
    pub body: Option<Arc<str>>,
    pub reply: Option<Arc<Value>>,
    /// The task that the call was answered with. Once that has ended, `reply` is what it ended with.
    pub task: Option<Box<Value>>,
    pub failure: Option<Failure>,
    /// The reply refuses it for a rate limit.
    names_rate_limit: bool,
    /// We stopped waiting for the reply before it was due.
    is_given_up: bool,
    /// Seen only in the sandbox.
    pub effects: Vec<Effect>,
    /// What it asked of the stand-in for its upstream meanwhile.
    pub upstream: Vec<crate::upstream::Exchange>,
    /// It is a use of something that the stand-in gave made-up data, now or at another time.
    uses_stand_in: bool,
    /// The programming errors that it ran into, where those could be seen.
    pub raised: Vec<Raised>,
    /// The calls that made what it names.
    pub set_up: Option<Arc<SetUp>>,
    pub sent_us: u64,
    pub ended_us: Option<u64>,
    /// How much of that time a loaded machine kept the server from running.
    pub starved: Duration,
}

/// Something the server sent. A batch counts as one frame for each message in it.
#[derive(Debug)]
pub struct Frame {
    pub conn: u32,
    pub revision: Option<Revision>,
    pub us: u64,
    pub text: Arc<str>,
    /// Absent when the text is not JSON.
    pub message: Option<Arc<Value>>,
    pub invalid_utf8: bool,
    pub batched: bool,
    /// The exchange whose HTTP response carried it, or else the newest one in flight.
    pub during: Option<usize>,
    pub answers: Option<usize>,
}

impl Exchange {
    pub fn method(&self) -> &str {
        json::text(&self.request["method"])
    }

    pub fn params(&self) -> &Value {
        &self.request["params"]
    }

    pub fn arguments(&self) -> &Value {
        &self.params()["arguments"]
    }

    pub fn is_request(&self) -> bool {
        rpc::is_request(&self.request)
    }

    pub fn is(&self, probe: Probe) -> bool {
        self.probe == Some(probe)
    }

    pub fn is_regular(&self) -> bool {
        // A request that was turned away at the door says nothing about the server.
        !matches!(self.failure, Some(Failure::Unauthorized { .. }))
            && !self.was_too_busy()
            && !self.probe.is_some_and(Probe::is_irregular)
    }

    pub fn was_too_busy(&self) -> bool {
        // A limit that the stand-in upstream made up is a probe, and its answer is to be judged.
        let is_staged = self.is(Probe::Upstream) || !self.upstream.is_empty();
        self.status.is_some_and(is_busy) || (self.names_rate_limit && !is_staged)
    }

    /// Whether it shows anything of the server: it was not turned away, and we did not cut it off.
    pub fn had_its_chance(&self) -> bool {
        // A listener is always ended by us.
        let was_cut =
            self.is_given_up && self.reply.is_none() && self.method() != "subscriptions/listen";
        !was_cut && !self.was_too_busy()
    }

    pub fn is_stateless(&self) -> bool {
        self.revision.is_some_and(Revision::is_stateless)
    }

    /// The tool, prompt or resource that the request names.
    pub fn subject(&self) -> Option<&str> {
        self.params()[rpc::name_member(self.method())?].as_str()
    }

    pub fn result(&self) -> Option<&Value> {
        self.reply
            .as_deref()
            .filter(|reply| rpc::error_of(reply).is_none())?
            .get("result")
            .filter(|result| self.task.is_none() || task::handle_in(result).is_none())
    }

    pub fn error(&self) -> Option<&Value> {
        rpc::error_of(self.reply.as_deref()?)
    }

    pub fn error_code(&self) -> Option<i64> {
        self.error()?["code"].as_i64()
    }

    /// A final result that is not flagged as an error.
    pub fn success(&self) -> Option<&Value> {
        self.result()
            .filter(|result| result["isError"] != true && !rpc::is_input_required(result))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    pub fn duration(&self) -> Option<Duration> {
        self.ended_us
            .map(|ended| Duration::from_micros(ended.saturating_sub(self.sent_us)))
    }

    /// Without the time that was the machine's fault.
    pub fn own_duration(&self) -> Option<Duration> {
        Some(self.duration()?.saturating_sub(self.starved))
    }

    /// The server rightly asks for a capability, or a step by the user, that we did not offer.
    pub fn wants_more_of_client(&self) -> bool {
        matches!(
            self.error_code(),
            Some(rpc::MISSING_CAPABILITY | rpc::URL_ELICITATION_REQUIRED)
        )
    }

    /// The server wanted the network for it, which the sandbox does not have.
    pub fn was_cut_off(&self) -> bool {
        self.effects.iter().any(Effect::is_connection)
    }

    /// Its answer may rest on data of the stand-in's, and so shows nothing of the real thing. A
    /// server may have kept that data from an earlier call.
    pub fn shows_made_up_data(&self) -> bool {
        let was_given_data = self.upstream.iter().any(|it| it.gave_made_up_data());
        (was_given_data && self.reply.is_some()) || (self.uses_stand_in && self.success().is_some())
    }

    pub fn timed_out(&self) -> bool {
        self.failure.as_ref().is_some_and(Failure::is_timeout)
    }
}

impl Traffic {
    pub fn is_sandboxed(&self, exchange: &Exchange) -> bool {
        self.connections
            .get(&exchange.conn)
            .is_some_and(|it| it.sandbox.is_some())
    }

    /// The result of `initialize` or `server/discover` on a connection.
    pub fn opening(&self, conn: u32) -> Option<&Value> {
        self.exchanges[self.connections.get(&conn)?.opening?].result()
    }

    pub fn capabilities(&self, conn: u32) -> &Value {
        self.opening(conn)
            .map_or(&Value::Null, |opening| &opening["capabilities"])
    }
}
