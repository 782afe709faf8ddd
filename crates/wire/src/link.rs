//! One connection to a server, on any transport: send a frame, get what comes back.

use std::{
    sync::{Arc, Mutex, OnceLock, Weak},
    time::Duration,
};

use mcprove_base::{json, lock};
use mcprove_host::Starvation;
use mcprove_model::{
    Probe, Transport, rpc,
    transcript::{EventKind, Failure},
};
use serde_json::Value;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
    task::{JoinHandle, JoinSet},
    time::timeout,
};

use crate::{
    Abilities, Frame,
    effects::EffectLog,
    fair_wait,
    http::{self, Http},
    inbox::{Answer, Inbox},
    inside::InsideLog,
    pace::{Pace, Rebuff},
    service::Lease,
    stdio::{Stdio, Tail},
};

/// How long a side matter, such as ending a session, may hold us up.
pub const BRIEFLY: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Reply {
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// The whole JSON-RPC response; null when none was awaited.
    pub answer: Answer,
}

impl Reply {
    fn failed(failure: Failure) -> Self {
        let status = match failure {
            Failure::Http { status } => Some(status),
            _ => None,
        };
        Self {
            status,
            retry_after: None,
            answer: Err(failure),
        }
    }
}

pub enum Pipe {
    Stdio(Stdio),
    /// With a lease where the server is ours.
    Http(Arc<Http>, Option<Lease>),
}

impl Pipe {
    /// What a server that we started has printed.
    pub fn printed(&self) -> Option<Arc<Mutex<Tail>>> {
        match self {
            Self::Stdio(stdio) => Some(stdio.stderr.clone()),
            Self::Http(_, lease) => lease.as_ref().map(Lease::tail),
        }
    }
}

pub struct Link {
    pub transport: Transport,
    pub inbox: Arc<Inbox>,
    pub pipe: Pipe,
    effects: Option<EffectLog>,
    pub inside: Option<InsideLog>,
    /// Present if we are patient.
    pace: Option<Arc<Pace>>,
    /// Shared by the requests in flight, so that watching many costs no more than watching one.
    starvation: OnceLock<Mutex<Starvation>>,
    /// Aborted when the link is dropped.
    tasks: Mutex<JoinSet<()>>,
}

impl Link {
    pub fn new(
        transport: Transport,
        inbox: Arc<Inbox>,
        pipe: Pipe,
        (effects, inside): (Option<EffectLog>, Option<InsideLog>),
        pace: Option<Arc<Pace>>,
        requests: mpsc::UnboundedReceiver<Value>,
        abilities: Abilities,
    ) -> Arc<Self> {
        let link = Arc::new(Self {
            transport,
            inbox,
            pipe,
            effects,
            inside,
            pace,
            starvation: OnceLock::new(),
            tasks: Mutex::default(),
        });
        link.spawn(answer_requests(Arc::downgrade(&link), requests, abilities));
        link
    }

    pub fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        let mut tasks = lock(&self.tasks);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(async move { drop(task.await) });
    }

    pub fn http(&self) -> Option<&Arc<Http>> {
        match &self.pipe {
            Pipe::Http(http, _) => Some(http),
            Pipe::Stdio(_) => None,
        }
    }

    /// Whether the server has ever asked us to slow down.
    pub fn is_held_back(&self) -> bool {
        self.pace.as_ref().is_some_and(|pace| pace.has_waited())
    }

    pub fn effects(&self) -> Option<&EffectLog> {
        self.effects.as_ref()
    }

    fn lease(&self) -> Option<&Lease> {
        match &self.pipe {
            Pipe::Http(_, lease) => lease.as_ref(),
            Pipe::Stdio(_) => None,
        }
    }

    /// Of a server that we started.
    pub fn pid(&self) -> Option<u32> {
        match &self.pipe {
            Pipe::Stdio(stdio) => Some(stdio.pid),
            Pipe::Http(..) => self.lease().map(Lease::pid),
        }
    }

    pub fn stderr(&self) -> String {
        match &self.pipe {
            Pipe::Stdio(stdio) => stdio.stderr(),
            Pipe::Http(..) => self.lease().map(Lease::log).unwrap_or_default(),
        }
    }

    pub async fn exchange(&self, frame: &Frame, patience: Duration) -> Reply {
        // On stdio, only a request whose answer we wait for can be seen to be turned away.
        let can_be_paced = frame.id.is_some() || self.http().is_some();
        let (Some(pace), true) = (&self.pace, can_be_paced) else {
            return self.exchange_once(frame, patience).await;
        };
        let (mut turn, mut renumbered) = (pace.turn(frame), None);
        loop {
            if let Err(failure) = turn.wait().await {
                return Reply::failed(failure);
            }
            let sent = renumbered.as_ref().unwrap_or(frame);
            let reply = Box::pin(self.exchange_once(sent, patience)).await;
            let rebuff = Rebuff::of_reply(&reply, frame);
            match turn.was_turned_away(rebuff, reply.retry_after) {
                Ok(true) if rebuff == Some(Rebuff::Answer) => {
                    renumbered = Some(pace.renumbered(frame))
                }
                Ok(true) => {}
                Ok(false) => return reply,
                Err(failure) => return Reply::failed(failure),
            }
        }
    }

    /// Opens the stream of an HTTP+SSE server.
    pub async fn open_endpoint(
        &self,
        http: &Http,
        patience: Duration,
    ) -> Result<http::Stream, Failure> {
        let frame = Frame::http("GET", Some(Probe::Detect));
        let mut turn = self.pace.as_ref().map(|pace| pace.turn(&frame));
        loop {
            if let Some(turn) = &turn {
                turn.wait().await?;
            }
            let opened = timeout(patience, http.open_endpoint()).await;
            let opened = opened.unwrap_or(Err(Failure::timeout(patience)));
            let (Some(turn), Err(Failure::Http { status })) = (&mut turn, &opened) else {
                return opened;
            };
            if !turn.was_turned_away(Rebuff::of_status(*status), http.last_retry_after())? {
                return opened;
            }
        }
    }

    async fn exchange_once(&self, frame: &Frame, patience: Duration) -> Reply {
        let mut reply = Reply {
            status: None,
            retry_after: None,
            answer: Ok(Value::Null),
        };
        if let Some(failure) = self.inbox.closed() {
            reply.answer = Err(Failure::NotSent {
                detail: failure.to_string(),
            });
            return reply;
        }
        let seq = self.inbox.recorder.next_seq();
        let awaited = frame.id.as_ref().map(|id| self.inbox.expect(id));
        let watched = match self.effects() {
            Some(log) if frame.is_use && !self.inbox.is_under_load() => Some(log.watch(seq, frame)),
            Some(log) => {
                log.pass_over();
                None
            }
            None => None,
        };
        let _turn = match &self.inside {
            Some(log) if frame.is_use => Some(log.begin(seq)),
            _ => None,
        };
        let mut guard = frame.id.as_ref().map(|id| GiveUp {
            inbox: &self.inbox,
            id,
            unfinished: Some(seq),
        });
        if awaited.is_none() {
            self.allow_late_answers(frame);
        }
        self.lease().into_iter().for_each(Lease::note_use);
        let carried = Box::pin(self.carry(seq, frame, awaited, &mut reply));
        let outcome = match self.pid() {
            Some(pid) if self.pace.is_some() => {
                let starvation = self.starvation.get_or_init(|| Starvation::of(pid).into());
                let (outcome, starved) = fair_wait::within(patience, starvation, carried).await;
                let ms = starved.as_millis() as u64;
                if ms > 0 {
                    self.inbox.record_routine(|| EventKind::Starved { seq, ms });
                }
                outcome
            }
            _ => timeout(patience, carried).await.ok(),
        };
        if let Some(guard) = &mut guard {
            guard.unfinished = None;
        }
        reply.answer = outcome.unwrap_or(Err(Failure::timeout(patience)));
        if let (Err(Failure::Dropped { .. }), Some(lease)) = (&reply.answer, self.lease())
            && let Some(status) = Box::pin(lease.has_crashed()).await
        {
            reply.answer = Err(Failure::Exited { status });
        }
        if let Err(failure) = &reply.answer {
            self.inbox.record_routine(|| EventKind::Unanswered {
                seq,
                failure: failure.clone(),
            });
        }
        if let Some(watched) = watched {
            watched.end_with(&reply.answer);
        }
        reply
    }

    fn allow_late_answers(&self, frame: &Frame) {
        let sent = json::try_parse(&frame.text).unwrap_or_default();
        let messages = json::items(&sent).iter().chain([&sent]);
        messages
            .filter(|message| rpc::is_request(message))
            .for_each(|request| self.inbox.give_up(&request["id"]));
    }

    async fn carry(
        &self,
        seq: u64,
        frame: &Frame,
        awaited: Option<oneshot::Receiver<Answer>>,
        reply: &mut Reply,
    ) -> Answer {
        let expects_answer = awaited.is_some();
        let answer = async {
            let Some(awaited) = awaited else {
                return Ok(Value::Null);
            };
            awaited.await.unwrap_or_else(|_| {
                Err(Failure::Dropped {
                    detail: "the request was given up".into(),
                })
            })
        };
        let http = match &self.pipe {
            Pipe::Http(http, _) => http,
            Pipe::Stdio(stdio) => {
                self.inbox.record_routine(|| EventKind::Send {
                    seq,
                    text: frame.text.clone(),
                    probe: frame.probe,
                    http: None,
                });
                stdio.write(&self.inbox.for_server(&frame.text));
                return answer.await;
            }
        };
        let response = http.send(seq, frame).await?;
        reply.status = Some(response.status().as_u16());
        if !response.status().is_success() {
            reply.retry_after = http::api::retry_after(&response);
            if let Some(failure) = Box::pin(http.refusal(&response, frame)).await {
                return Err(failure);
            }
        }
        let answered_elsewhere = self.transport == Transport::Sse && response.status().is_success();
        if frame.verb != "POST" || answered_elsewhere {
            return answer.await;
        }
        let mut body =
            Box::pin(
                http.clone()
                    .read_body(response, seq, frame.id.clone(), frame.resumable),
            );
        if !expects_answer {
            let _ = timeout(BRIEFLY, body).await;
            return Ok(Value::Null);
        }
        tokio::pin!(answer);
        tokio::select! {
            biased;
            failure = &mut body => {
                frame.id.iter().for_each(|id| self.inbox.settle(id, Err(failure.clone())));
                answer.await
            }
            answer = &mut answer => {
                // Reading to the end records what follows the answer, and frees the socket for reuse.
                self.spawn(timeout(BRIEFLY, body));
                answer
            }
        }
    }

    /// `patience` is how long a process may take to exit by itself.
    pub async fn close(&self, patience: Duration) {
        match &self.pipe {
            Pipe::Stdio(stdio) => stdio.stop(patience).await,
            Pipe::Http(http, _) if http.has_session() => drop(
                self.exchange_once(&Frame::http("DELETE", Some(Probe::EndSession)), BRIEFLY)
                    .await,
            ),
            Pipe::Http(..) => {}
        }
        self.inbox.close(Failure::NotSent {
            detail: "the connection is closed".into(),
        });
        lock(&self.tasks).abort_all();
        if let Some(lease) = self.lease() {
            lease.release(patience).await;
        }
        self.inside.iter().for_each(InsideLog::finish);
    }
}

static FAREWELLS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// A run that is interrupted drops its links, and their sessions must still be ended.
impl Drop for Link {
    fn drop(&mut self) {
        let (Some(http), Ok(runtime)) = (self.http().cloned(), Handle::try_current()) else {
            return;
        };
        if !http.has_session() || self.inbox.closed().is_some() {
            return;
        }
        let seq = self.inbox.recorder.next_seq();
        let mut farewells = lock(&FAREWELLS);
        farewells.retain(|task| !task.is_finished());
        farewells.push(runtime.spawn(async move {
            let _ = timeout(
                BRIEFLY,
                http.send(seq, &Frame::http("DELETE", Some(Probe::EndSession))),
            )
            .await;
        }));
    }
}

/// Waits until the sessions of dropped links have been ended.
pub async fn farewells() {
    let pending = std::mem::take(&mut *lock(&FAREWELLS));
    futures_util::future::join_all(pending).await;
}

/// Stops waiting for an id however the wait ends, a dropped future included.
struct GiveUp<'l> {
    inbox: &'l Inbox,
    id: &'l Value,
    /// The request, until it has had its answer or its time.
    unfinished: Option<u64>,
}

impl Drop for GiveUp<'_> {
    fn drop(&mut self) {
        if self.inbox.is_waiting(self.id) {
            self.inbox.give_up(self.id);
        }
        if let Some(seq) = self.unfinished {
            self.inbox.record_routine(|| EventKind::GivenUp { seq });
        }
    }
}

async fn answer_requests(
    link: Weak<Link>,
    mut requests: mpsc::UnboundedReceiver<Value>,
    abilities: Abilities,
) {
    while let Some(request) = requests.recv().await {
        let reply = abilities.reply_to(&request).await;
        let Some(link) = link.upgrade() else { return };
        link.exchange(&Frame::of(&reply, None), BRIEFLY).await;
    }
}
