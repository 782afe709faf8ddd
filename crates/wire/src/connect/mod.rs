//! Reaching a server: finding out its transport and its era.

mod error;
mod handshake;

use std::{
    io,
    sync::{Arc, Mutex, OnceLock, atomic::Ordering::Relaxed},
    time::Duration,
};

use mcprove_base::{json, lock, text};
use mcprove_host::Host;
use mcprove_model::{
    Effect, Endpoint, Probe, Recorder, Revision, ServerSpec, Transport,
    report::SkipCause,
    rpc,
    transcript::{ConnectCause, EventKind, Failure},
};
use serde_json::Value;
use tokio::{sync::OnceCell, time::timeout};

use crate::{
    Abilities, Client, Options, Reply,
    client::User,
    effects::EffectLog,
    http::{Http, agent},
    inbox::Inbox,
    inside::InsideLog,
    link::{Link, Pipe},
    pace::Pace,
    service::{Lease, Service},
    stdio::Stdio,
    upstream::{self, Backdrop, StandingStubs, Upstream},
};

/// How long a server gets to exit for a restart, before it is signalled.
pub(crate) const TIME_TO_SAVE: Duration = Duration::from_secs(5);

pub use error::ConnectError;

/// Makes connections to one server, and remembers what the first one found out.
pub struct Connector {
    host: Arc<Host>,
    options: Options,
    abilities: Abilities,
    recorder: Recorder,
    pace: Option<Arc<Pace>>,
    agent: OnceLock<Result<reqwest::Client, String>>,
    service: Arc<Service>,
    upstream: Arc<OnceCell<Option<Arc<Upstream>>>>,
    /// The identity that it connects as, unless that is the first.
    user: Option<String>,
    stubs: Option<Arc<dyn StandingStubs>>,
    backdrop: Option<Arc<Backdrop>>,
    learned: Mutex<Option<(Transport, Revision)>>,
    /// The latest connection, with how often the host had been reset by then.
    latest: Mutex<Option<(u32, usize)>>,
}

impl Connector {
    /// The error is a fault in the spec.
    pub fn new(spec: &ServerSpec, options: Options, recorder: Recorder) -> Result<Self, String> {
        Self::with_stubs(spec, None, options, recorder)
    }

    /// The stubs answer for the upstream of this server, and of every copy of it.
    pub fn with_stubs(
        spec: &ServerSpec,
        stubs: Option<Arc<dyn StandingStubs>>,
        options: Options,
        recorder: Recorder,
    ) -> Result<Self, String> {
        let backdrop = Backdrop::of(spec, stubs.clone(), &options.limits)?;
        let host = match backdrop {
            Some(_) => Host::new(&upstream::kept_to_stand_in(spec)?)?,
            None => Host::new(spec)?,
        };
        Ok(Self {
            stubs,
            backdrop,
            ..Self::to(host, options, recorder)
        })
    }

    fn to(host: Host, options: Options, recorder: Recorder) -> Self {
        let spec = host.spec();
        if spec.command.is_some() && spec.url.is_some() {
            let (subject, reason) = if spec.is_over_http() {
                (
                    "the server's `command`",
                    "it is not started, since `transport` says to use `url`",
                )
            } else {
                (
                    "the server's `url`",
                    "beside `command` it is not used, unless `transport` is http or sse",
                )
            };
            let remedy = "`start` in place of `command`, which runs a server that listens at `url`";
            recorder.skip(SkipCause::NotPossible, subject, reason, Some(remedy));
        }
        if let Some(why) = host.why_no_sandbox() {
            recorder.skip(
                SkipCause::NoSandbox,
                "the sandbox",
                &why.reason,
                Some(why.remedy),
            );
        }
        host.inside().set_on(options.sees_inside);
        Self {
            abilities: Abilities::of(
                &spec.client_capabilities,
                host.fixture(),
                options.asker.clone(),
            ),
            host: Arc::new(host),
            pace: Pace::new(&options, &recorder),
            options,
            recorder,
            agent: OnceLock::new(),
            service: Arc::default(),
            upstream: Arc::default(),
            user: None,
            stubs: None,
            backdrop: None,
            learned: Mutex::default(),
            latest: Mutex::default(),
        }
    }

    /// To another copy of the server, with state of its own if it has a sandbox or a fixture.
    pub fn fork(&self) -> Result<Self, String> {
        if self.host.spec().has_fixed_port() {
            return Err("two copies of the server cannot listen on one port".into());
        }
        self.copy(self.host.spec().clone())
    }

    /// The same, but if its port is fixed, it must wait until this one is closed.
    pub fn fork_in_turn(&self, wants_stand_in: bool) -> Result<Self, String> {
        self.copy(ServerSpec {
            stand_in: wants_stand_in || self.host.spec().stand_in,
            ..self.host.spec().clone()
        })
    }

    fn copy(&self, spec: ServerSpec) -> Result<Self, String> {
        let backdrop = Backdrop::of(&spec, self.stubs.clone(), &self.options.limits)?;
        let host = self.host.beside(spec)?;
        let options = Options {
            sees_inside: self.host.inside().is_on(),
            ..self.options.clone()
        };
        let mut fork = Self::to(host, options, self.recorder.branch());
        (fork.stubs, fork.backdrop) = (self.stubs.clone(), backdrop);
        fork.pace = self.pace.clone();
        *lock(&fork.learned) = *lock(&self.learned);
        Ok(fork)
    }

    /// To this very server, for another identity. That has cookies of its own.
    fn for_user(&self, name: &str, learned: (Transport, Revision)) -> Self {
        Self {
            latest: Mutex::default(),
            host: self.host.clone(),
            options: self.options.clone(),
            abilities: self.abilities.clone(),
            recorder: self.recorder.clone(),
            pace: self.pace.clone(),
            agent: OnceLock::new(),
            service: self.service.clone(),
            upstream: self.upstream.clone(),
            stubs: self.stubs.clone(),
            backdrop: self.backdrop.clone(),
            user: Some(name.to_owned()),
            learned: Mutex::new(Some(learned)),
        }
    }

    fn users(&self, learned: (Transport, Revision)) -> Vec<User> {
        if self.user.is_some() {
            return Vec::new();
        }
        let identities = self.host.spec().identities.iter().enumerate();
        identities
            .map(|(place, it)| {
                User::new(
                    &it.name,
                    (place > 0).then(|| self.for_user(&it.name, learned)),
                )
            })
            .collect()
    }

    /// A listener that this server can reach.
    pub fn listener(&self) -> io::Result<crate::Listener> {
        crate::Listener::start(self.host.listener()?, self.recorder.clone())
    }

    pub fn host(&self) -> &Arc<Host> {
        &self.host
    }

    /// What answers for the upstream, if it is described or has standing stubs.
    pub fn backdrop(&self) -> Option<&Arc<Backdrop>> {
        self.backdrop.as_ref()
    }

    pub fn endpoint(&self) -> &Endpoint {
        self.host.endpoint_of(self.user.as_deref())
    }

    pub fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    /// Whether any time has gone to waiting out the server's rate limit.
    pub fn was_held_back(&self) -> bool {
        self.pace.as_ref().is_some_and(|pace| pace.has_waited())
    }

    /// For work that has time of its own, after a rate limit has used up that of earlier work.
    pub fn renew_patience(&self) {
        self.pace.iter().for_each(|pace| pace.renew());
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Connects on the revision asked for, or else on the newest that the server speaks.
    pub async fn connect(&self) -> Result<Client, ConnectError> {
        let earlier_connections = self.recorder.connections();
        let mut outcome = self.attempt().await;
        if (outcome.as_ref()).is_err_and(|it| self.host.inside().gives_way(&it.stderr)) {
            self.recorder.forget_connections_after(earlier_connections);
            outcome = self.attempt().await;
        }
        for _ in 0..self.options.retries {
            if outcome.is_ok() {
                break;
            }
            tokio::time::sleep(self.options.retry_delay).await;
            outcome = self.attempt().await;
        }
        // It is on record already, and the server has had no part in it.
        if outcome
            .as_ref()
            .is_err_and(|it| it.cause == ConnectCause::Surroundings)
        {
            return outcome;
        }
        let mut refused = None;
        if let Err(error) = &mut outcome {
            refused = self.host.refused_since_launch();
            let attempts = Vec::from_iter(refused.iter().flatten().map(Effect::to_string));
            if !attempts.is_empty() {
                error.message += &format!("; in the sandbox, it {}", text::list(&attempts, 3));
            }
            if let Some(obstacle) = self.host.launcher_obstacle() {
                error.message += &format!(
                    "; its package may not be installed, as {obstacle} (run the command once yourself)"
                );
            }
        }
        if let Err(error) = &outcome
            && error.cause == ConnectCause::Busy
            && lock(&self.learned).is_some()
        {
            self.recorder
                .skip(SkipCause::Busy, "further checks", &error.message, None);
        }
        match &outcome {
            Ok(client) => *lock(&self.learned) = Some((client.transport(), client.revision)),
            Err(error) => self.recorder.record(
                0,
                EventKind::ConnectFailed {
                    message: error.message.clone(),
                    cause: Some(error.cause),
                    refused,
                },
            ),
        }
        outcome
    }

    async fn attempt(&self) -> Result<Client, ConnectError> {
        let learned = lock(&self.learned).map(|(_, revision)| revision);
        self.on_each_transport(self.options.revision.or(learned))
            .await
    }

    /// Makes later connections shake hands, if this client's server turned out to need that and offers it.
    pub(crate) fn falls_back_from(&self, client: &Client) -> bool {
        client.demands_handshake.load(Relaxed) && self.shakes_hands_with(client)
    }

    /// Makes later connections shake hands if the other's do, and this client's server offers that.
    pub fn follow_era_of(&self, other: &Self, client: &Client) {
        if lock(&other.learned).is_some_and(|(_, revision)| !revision.is_stateless()) {
            self.shakes_hands_with(client);
        }
    }

    fn shakes_hands_with(&self, client: &Client) -> bool {
        if self.options.revision.is_some() {
            return false;
        }
        let offered = json::items(&client.opening["supportedVersions"]).iter();
        let revisions = offered.filter_map(|name| json::text(name).parse::<Revision>().ok());
        let newest = revisions.filter(|it| !it.is_stateless()).max();
        if let Some(revision) = newest {
            *lock(&self.learned) = Some((client.transport(), revision));
        }
        newest.is_some()
    }

    /// Connects on exactly this revision. Failing to is no fault of the server's, so it is not recorded as one.
    pub async fn connect_as(&self, revision: Revision) -> Result<Client, ConnectError> {
        self.on_each_transport(Some(revision)).await
    }

    /// Ends the earlier connection, and makes another to a server that finds the state as that left it.
    pub async fn restart(
        &self,
        earlier: &Client,
        revision: Option<Revision>,
    ) -> Result<Client, ConnectError> {
        earlier.close_within(TIME_TO_SAVE).await;
        match revision {
            Some(revision) => self.connect_as(revision).await,
            None => self.connect().await,
        }
    }

    /// A connection on which nothing has been said yet.
    pub async fn open_silent(&self, revision: Revision) -> Result<Client, ConnectError> {
        self.open(self.transport().unwrap_or(Transport::Http), revision)
            .await
    }

    /// The same, but on HTTP it does not even ask for an event stream.
    pub async fn open_bare(&self, revision: Revision) -> Result<Client, ConnectError> {
        self.open(Transport::Http, revision).await
    }

    fn transport(&self) -> Option<Transport> {
        match self.endpoint() {
            Endpoint::Command(_) => Some(Transport::Stdio),
            Endpoint::Url(remote) => remote
                .transport
                .or(lock(&self.learned).map(|(transport, _)| transport)),
        }
    }

    async fn on_each_transport(&self, revision: Option<Revision>) -> Result<Client, ConnectError> {
        if let Some(transport) = self.transport() {
            return self.on_transport(transport, revision).await;
        }
        match self.on_transport(Transport::Http, revision).await {
            Err(first) if first.is_refusal() => self
                .on_transport(Transport::Sse, revision)
                .await
                .map_err(|second| if second.is_refusal() { first } else { second }),
            outcome => outcome,
        }
    }

    async fn on_transport(
        &self,
        transport: Transport,
        revision: Option<Revision>,
    ) -> Result<Client, ConnectError> {
        // HTTP+SSE is older than the stateless era, so it is not probed for it unless asked.
        if revision.is_none() && transport != Transport::Sse && !self.options.shakes_hands {
            return self.detect(transport).await;
        }
        self.start(
            transport,
            revision.unwrap_or(Revision::LATEST_WITH_HANDSHAKE),
            revision.is_some(),
        )
        .await
    }

    async fn start(
        &self,
        transport: Transport,
        revision: Revision,
        exactly: bool,
    ) -> Result<Client, ConnectError> {
        let client = self.open(transport, revision).await?;
        let reply = client
            .link
            .exchange(
                &client.opening_frame(revision.as_str(), None),
                self.options.start_timeout,
            )
            .await;
        client.finish_opening(reply, exactly).await
    }

    async fn detect(&self, transport: Transport) -> Result<Client, ConnectError> {
        let patience = self.options.start_timeout;
        let mut client = self.open(transport, Revision::LATEST).await?;
        let link = client.link.clone();
        let probe = client.opening_frame(Revision::LATEST.as_str(), Some(Probe::Detect));
        let discovering = link.exchange(&probe, patience);
        tokio::pin!(discovering);
        // An old server may ignore `server/discover`, and a slow start looks just the same.
        let head_start = (patience / 2).min(Duration::from_secs(3));
        let mut early = timeout(head_start, &mut discovering).await.ok();
        if early.is_none() && link.is_held_back() {
            early = Some((&mut discovering).await);
        }
        let status = early.as_ref().and_then(|reply| reply.status);
        match early.as_ref().map(|reply| &reply.answer) {
            Some(Ok(answer)) if is_stateless_answer(answer) => {
                return client
                    .finish_opening(early.expect("just matched"), false)
                    .await;
            }
            Some(Err(Failure::Exited { .. })) => {
                // Some old servers die on anything that comes before `initialize`.
                return self
                    .start(transport, Revision::LATEST_WITH_HANDSHAKE, false)
                    .await;
            }
            // Being turned away says nothing about the era.
            answer
                if matches!(status, Some(401 | 403 | 429 | 503))
                    || matches!(answer, Some(Err(Failure::RateLimited))) =>
            {
                return client
                    .finish_opening(early.expect("it was turned away"), false)
                    .await;
            }
            _ => {}
        }
        client.revision = Revision::LATEST_WITH_HANDSHAKE;
        let hello = client.opening_frame(client.revision.as_str(), None);
        let reply = if early.is_some() {
            link.exchange(&hello, patience).await
        } else {
            let greeting = link.exchange(&hello, patience - head_start);
            tokio::pin!(greeting);
            tokio::select! {
                        biased;
                        late = &mut discovering => match late.answer {
                            Ok(answer) if is_stateless_answer(&answer) => {
                                // It has heard both eras, and is sure to be in the new one only if it refuses the handshake.
                    let greeted = timeout(head_start, &mut greeting).await.ok().and_then(|it| it.answer.ok());
                    if greeted.is_some_and(|it| rpc::error_of(&it).is_some()) {
                        client.revision = Revision::LATEST;
                        return client.finish_opening(Reply { answer: Ok(answer), ..late }, false).await;
                    }
                    client.close_within(Duration::ZERO).await;
                                return self.start(transport, Revision::LATEST, true).await;
                            }
                            Err(Failure::Exited { .. }) => return self.start(transport, Revision::LATEST_WITH_HANDSHAKE, false).await,
                            _ => greeting.await,
                        },
                        reply = &mut greeting => {
                // The refusal of the handshake may overtake the answer to what was asked first.
                if reply.answer.as_ref().is_ok_and(is_stateless_answer)
                    && let Ok(late) = timeout(head_start, &mut discovering).await
                    && late.answer.is_ok()
                {
                    client.revision = Revision::LATEST;
                    return client.finish_opening(late, false).await;
                }
                reply
            }
                    }
        };
        let reply = Reply {
            answer: reply.answer.map_err(|it| {
                if it.is_timeout() {
                    Failure::timeout(patience)
                } else {
                    it
                }
            }),
            ..reply
        };
        if reply.answer.as_ref().is_ok_and(is_stateless_answer) {
            client.close_within(Duration::ZERO).await;
            return self.start(transport, Revision::LATEST, true).await;
        }
        client.finish_opening(reply, false).await
    }

    /// Does what must come before the first process, and gives the stand-in upstream if the spec wants one.
    pub async fn prepare(&self) -> Result<Option<Arc<Upstream>>, ConnectError> {
        let prepare = async || {
            self.host.fetch_packages(self.options.start_timeout).await?;
            let start = |_| {
                Upstream::start(
                    &self.host,
                    self.backdrop.clone(),
                    self.recorder.clone(),
                    self.options.limits.message_bytes,
                )
                .map(Arc::new)
            };
            self.host.upstream_url().map(start).transpose()
        };
        let prepared = self.upstream.get_or_try_init(prepare).await;
        let upstream = prepared.cloned().map_err(|error| {
            ConnectError::new(
                ConnectCause::Other,
                format!("cannot prepare the server's surroundings: {error}"),
            )
        })?;
        self.start_services(self.options.start_timeout).await?;
        Ok(upstream)
    }

    /// Starts those that do not run yet. It fails too if one has died.
    pub async fn start_services(&self, patience: Duration) -> Result<(), ConnectError> {
        let started = self.host.start_services(patience).await;
        started.map_err(|why| self.surroundings_failed(why))
    }

    /// Puts the state back as it was at the start. No process may be running.
    pub(crate) async fn reset(&self) -> Result<(), ConnectError> {
        if let Some(backdrop) = &self.backdrop {
            backdrop.start_afresh(Default::default());
        }
        let done = self.host.reset(self.options.start_timeout).await;
        done.map_err(|why| self.surroundings_failed(why))
    }

    /// Runs the user's `reset`, where there is one and no sandbox.
    pub async fn run_reset(&self, patience: Duration) -> Result<(), ConnectError> {
        let done = self.host.run_reset(patience).await;
        done.map_err(|why| self.surroundings_failed(why))
    }

    fn surroundings_failed(&self, message: String) -> ConnectError {
        self.recorder
            .record(0, EventKind::surroundings_failed(message.clone()));
        ConnectError::new(ConnectCause::Surroundings, message)
    }

    /// For a caller that talks to the server by itself: one with `start` runs while the lease is kept.
    pub async fn keep_running(&self) -> Result<Option<Lease>, ConnectError> {
        self.prepare().await?;
        self.lease_for(&Inbox::new(self.recorder.clone(), 0, &self.options, None).0)
            .await
    }

    async fn lease_for(&self, inbox: &Arc<Inbox>) -> Result<Option<Lease>, ConnectError> {
        let (Endpoint::Url(remote), Some(_)) = (self.endpoint(), self.host.process()) else {
            return Ok(None);
        };
        let (url, patience) = (&remote.url, self.options.start_timeout);
        let agent = self.agent_for(url)?;
        Box::pin(self.service.lease(&self.host, url, &agent, inbox, patience))
            .await
            .map(Some)
    }

    fn agent_for(&self, url: &url::Url) -> Result<reqwest::Client, ConnectError> {
        let agent = self
            .agent
            .get_or_init(|| agent::with_cookies(url, self.options.ca_cert.as_deref()));
        agent
            .clone()
            .map_err(|why| ConnectError::new(ConnectCause::Other, why))
    }

    async fn open(&self, transport: Transport, revision: Revision) -> Result<Client, ConnectError> {
        let conn = self.recorder.open(transport, self.host.spec());
        let (inbox, requests) = Inbox::new(
            self.recorder.clone(),
            conn,
            &self.options,
            self.host.spelling(),
        );
        if self.user.is_some() {
            inbox.record(EventKind::OtherUser);
        }
        let upstream = self.prepare().await?;
        let resets = self.host.resets();
        if let Some((earlier, its_resets)) = lock(&self.latest).replace((conn, resets))
            && its_resets == resets
        {
            inbox.record(EventKind::Resumes { earlier });
        }
        let pipe = match self.endpoint() {
            Endpoint::Command(_) => Pipe::Stdio(
                Stdio::start(&self.host, self.user.as_deref(), &inbox)
                    .map_err(|error| ConnectError::cannot_start(&self.host, &error))?,
            ),
            Endpoint::Url(remote) => {
                let http = Http::new(
                    self.agent_for(&remote.url)?,
                    remote.clone(),
                    inbox.clone(),
                    &self.options,
                );
                Pipe::Http(Arc::new(http), self.lease_for(&inbox).await?)
            }
        };
        let inside = match pipe.printed() {
            Some(printed) if self.options.sees_inside => {
                Some(InsideLog::new(&self.host, &inbox, printed))
            }
            _ => None,
        };
        let link = Link::new(
            transport,
            inbox.clone(),
            pipe,
            (EffectLog::start(&self.host, upstream, &inbox), inside),
            self.pace.clone(),
            requests,
            self.abilities.clone(),
        );
        if let Some(http) = link.http().filter(|_| transport == Transport::Sse).cloned() {
            let stream = link
                .open_endpoint(&http, self.options.start_timeout)
                .await
                .map_err(|failure| {
                    let status = if let Failure::Http { status } = failure {
                        Some(status)
                    } else {
                        None
                    };
                    ConnectError::during(
                        "the request for the `endpoint` event",
                        status,
                        &failure.into(),
                    )
                })?;
            link.spawn(async move { inbox.close(http.read_events(stream, None).await) });
        }
        Ok(Client::new(
            link,
            revision,
            self.options.clone(),
            self.abilities.clone(),
            self.users((transport, revision)),
        ))
    }
}

/// Whether only a server of the stateless era would answer so.
fn is_stateless_answer(answer: &Value) -> bool {
    let named = json::items(&answer["result"]["supportedVersions"])
        .iter()
        .chain(json::items(&answer["error"]["data"]["supported"]));
    let known: Vec<Revision> = named
        .filter_map(|name| json::text(name).parse().ok())
        .collect();
    let code = answer["error"]["code"].as_i64().unwrap_or_default();
    let speaks_that_way = answer["result"].get("supportedVersions").is_some()
        || (rpc::UNSUPPORTED_VERSION..=rpc::HEADER_MISMATCH).contains(&code);
    speaks_that_way && (known.is_empty() || known.iter().any(|revision| revision.is_stateless()))
}
