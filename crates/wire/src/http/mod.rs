//! The two HTTP transports. Both POST each message; they differ in where answers come back.

pub mod agent;
pub mod api;
pub mod mirror;
pub mod trust;

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use mcprove_base::{lock, redact, secrets, text};
use mcprove_model::{
    Probe,
    report::SkipCause,
    rpc,
    target::Remote,
    transcript::{ConnectCause, EventKind, Failure, Headers, HttpRequest},
};
use reqwest::{
    Method, Response,
    header::{CONTENT_TYPE, HeaderMap},
};
use serde_json::Value;
use url::Url;

use crate::{
    Frame, Options,
    auth::{self, Authorizer},
    inbox::Inbox,
    room::{self, Claim},
    sse,
};

const SESSION: &str = "Mcp-Session-Id";

pub struct Http {
    agent: reqwest::Client,
    remote: Remote,
    inbox: Arc<Inbox>,
    /// Where to POST, which an HTTP+SSE server announces.
    post_url: Mutex<Url>,
    /// The session id and protocol version, once they are known.
    standing: Mutex<Headers>,
    /// Absent where the user has given an Authorization header.
    authorizer: Option<Arc<Authorizer>>,
    was_turned_away: AtomicBool,
    /// Of the last stream that was refused.
    retry_after: Mutex<Option<Duration>>,
}

/// An open event stream.
pub struct Stream {
    response: Response,
    parser: sse::Parser,
    claim: Claim,
    seq: Option<u64>,
}

impl Http {
    pub fn new(
        agent: reqwest::Client,
        remote: Remote,
        inbox: Arc<Inbox>,
        options: &Options,
    ) -> Self {
        let (post_url, authorizer) = (
            Mutex::new(remote.url.clone()),
            authorizer_for(&remote, options),
        );
        Self {
            agent,
            post_url,
            remote,
            inbox,
            standing: Mutex::default(),
            authorizer,
            was_turned_away: false.into(),
            retry_after: Mutex::default(),
        }
    }

    pub async fn involves_tokens(&self) -> bool {
        match &self.authorizer {
            Some(authorizer) => {
                self.was_turned_away.load(Relaxed) || authorizer.token().await.is_some()
            }
            None => true,
        }
    }

    /// The failure of a request that got a challenge, which by now could not be met.
    pub async fn refusal(&self, response: &Response, frame: &Frame) -> Option<Failure> {
        let challenge = auth::challenge_of(response).filter(|_| !frame.sets_own_token())?;
        let message = match &self.authorizer {
            Some(authorizer) => authorizer.explain(&challenge).await,
            None if challenge.wants_more_scope() => {
                let wanted = challenge
                    .scopes
                    .iter()
                    .map(String::as_str)
                    .collect::<Vec<_>>()
                    .join(" ");
                format!(
                    "the token that was given lacks a scope (HTTP 403); the server wants {}",
                    mcprove_base::text::quote(&wanted)
                )
            }
            None => format!(
                "the server {}, and refuses those that were given",
                auth::WANTS_CREDENTIALS
            ),
        };
        // A probe that breaks the protocol may be turned away for that.
        if frame.probe.is_none_or(|probe| !probe.is_irregular())
            && !self.was_turned_away.swap(true, Relaxed)
        {
            match challenge.wants_more_scope() {
                true => self.inbox.recorder.skip(
                    SkipCause::NotPossible,
                    "some requests",
                    &message,
                    None,
                ),
                false => self.inbox.recorder.record(
                    0,
                    EventKind::ConnectFailed {
                        message: message.clone(),
                        cause: Some(ConnectCause::NotSignedIn),
                        refused: None,
                    },
                ),
            }
        }
        Some(Failure::Unauthorized {
            message,
            needs_scope: challenge.wants_more_scope(),
        })
    }

    pub fn send_always(&self, name: &str, value: &str) {
        lock(&self.standing).push((name.to_owned(), value.to_owned()));
    }

    pub fn last_retry_after(&self) -> Option<Duration> {
        *lock(&self.retry_after)
    }

    pub fn has_session(&self) -> bool {
        self.session_id().is_some()
    }

    pub fn session_id(&self) -> Option<String> {
        let standing = lock(&self.standing);
        let header = standing.iter().find(|(name, _)| name == SESSION);
        header.map(|(_, id)| id.clone())
    }

    /// Records and sends a frame, and waits for the head of the response.
    pub async fn send(&self, seq: u64, frame: &Frame) -> Result<Response, Failure> {
        self.inbox.record_routine(|| {
            let shown = |header: &(String, String)| match self.remote.headers.contains(header) {
                true => (header.0.clone(), redact::REDACTED.into()),
                false => header.clone(),
            };
            let http = Some(HttpRequest {
                method: frame.verb.to_owned(),
                headers: self.headers_for(frame).iter().map(shown).collect(),
            });
            EventKind::Send {
                seq,
                text: frame.text.clone(),
                probe: frame.probe,
                http,
            }
        });

        let url = if frame.verb == "POST" {
            lock(&self.post_url).clone()
        } else {
            self.remote.url.clone()
        };
        let request = || {
            let request = self.agent.request(
                Method::from_bytes(frame.verb.as_bytes()).unwrap_or_default(),
                url.clone(),
            );
            let request = match &frame.ready_headers {
                Some(ready) => request.headers(HeaderMap::clone(ready)),
                None => self
                    .headers_for(frame)
                    .iter()
                    .fold(request, |request, (name, value)| {
                        request.header(name, value)
                    }),
            };
            // A cookie must not stand in for the token that a probe leaves out.
            let request = if frame.sets_own_token() {
                request.header("Cookie", "")
            } else {
                request
            };
            if frame.verb == "POST" {
                request.body(self.inbox.for_server(&frame.text).into_owned())
            } else {
                request
            }
        };
        let sent = match self.authorizer.as_ref().filter(|_| !frame.sets_own_token()) {
            Some(authorizer) => authorizer.send(request).await,
            None => request().send().await,
        };
        let response = sent.map_err(|error| match agent::explain(&error) {
            detail if error.is_builder() => Failure::NotSent { detail },
            detail => Failure::Dropped { detail },
        })?;

        let received = response.headers().iter().map(|(name, value)| {
            let is_secret = secrets::is_secret_name(name.as_str());
            (
                name.to_string(),
                if is_secret {
                    redact::REDACTED.into()
                } else {
                    String::from_utf8_lossy(value.as_bytes()).into()
                },
            )
        });
        self.inbox.record_routine(|| EventKind::Status {
            seq,
            status: response.status().as_u16(),
            headers: received.collect(),
        });
        if frame.opens_session
            && !self.has_session()
            && let Some(session) = api::header(&response, SESSION)
        {
            self.send_always(SESSION, &session);
        }
        Ok(response)
    }

    /// None if a header cannot be sent.
    pub fn header_map(&self, frame: &Frame) -> Option<HeaderMap> {
        self.headers_for(frame)
            .iter()
            .map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)))
            .collect()
    }

    fn headers_for(&self, frame: &Frame) -> Headers {
        let basic: &[(&str, &str)] = match frame.verb {
            "POST" => &[
                ("Content-Type", "application/json"),
                ("Accept", "application/json, text/event-stream"),
            ],
            "GET" => &[("Accept", "text/event-stream")],
            _ => &[],
        };
        let mut headers: Headers = basic
            .iter()
            .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
            .collect();
        let settled = lock(&self.standing)
            .iter()
            .chain(&self.remote.headers)
            .cloned()
            .collect::<Vec<_>>();
        for (name, value) in settled
            .into_iter()
            .map(|(name, value)| (name, Some(value)))
            .chain(frame.headers.clone())
        {
            headers.retain(|(other, _)| !other.eq_ignore_ascii_case(&name));
            headers.extend(value.map(|value| (name, value)));
        }
        headers
    }

    /// Delivers a response's body, and says why the request `id` is unanswered in case it is.
    pub async fn read_body(
        self: Arc<Self>,
        mut response: Response,
        seq: u64,
        id: Option<Value>,
        resumable: bool,
    ) -> Failure {
        let status = response.status().as_u16();
        if is_event_stream(&response) {
            return Box::pin(self.read_events(
                self.stream(response, Some(seq)),
                id.as_ref().filter(|_| resumable),
            ))
            .await;
        }
        let (mut body, mut claim) = (Vec::new(), self.inbox.room.claim());
        loop {
            match response.chunk().await {
                Ok(Some(chunk)) if !self.inbox.admits(&mut claim, body.len() + chunk.len()) => {
                    return Failure::Http { status };
                }
                Ok(Some(chunk)) if body.len() + chunk.len() <= self.inbox.limits.message_bytes => {
                    room::append(&mut body, &chunk)
                }
                Ok(Some(_)) => {
                    self.inbox.too_large();
                    return Failure::Http { status };
                }
                Ok(None) => break,
                Err(error) => {
                    return Failure::Dropped {
                        detail: agent::explain(&error),
                    };
                }
            }
        }
        let unclaimed = if body.is_empty() {
            None
        } else {
            self.inbox.deliver(body, Some(seq))
        };
        match (unclaimed, id) {
            (Some(reply), Some(id)) if status >= 400 && reply["error"].is_object() => {
                self.inbox.settle(&id, Ok(reply))
            }
            (Some(reply), _) if status < 300 && rpc::is_response(&reply) => {
                return Failure::WrongId {
                    id: reply["id"].clone(),
                };
            }
            _ => {}
        }
        Failure::Http { status }
    }

    fn stream(&self, response: Response, seq: Option<u64>) -> Stream {
        Stream {
            response,
            parser: sse::Parser::new(self.inbox.limits.message_bytes),
            claim: self.inbox.room.claim(),
            seq,
        }
    }

    /// Delivers events until the stream ends. A server may end it early and expect us back for `resume_for`.
    pub async fn read_events(&self, mut stream: Stream, resume_for: Option<&Value>) -> Failure {
        loop {
            let ended = match self.next_events(&mut stream).await {
                Ok(events) => {
                    events
                        .into_iter()
                        .for_each(|event| self.deliver(event, stream.seq));
                    continue;
                }
                Err(ended) => ended,
            };
            let unanswered = resume_for.is_some_and(|id| self.inbox.is_waiting(id));
            let Some(last_id) = stream.parser.last_id.clone().filter(|_| unanswered) else {
                return ended;
            };
            let retry = stream.parser.retry;
            tokio::time::sleep(retry.unwrap_or(Duration::from_millis(100))).await;
            let Ok(resumed) = self
                .open_stream(Frame::http("GET", None).header("Last-Event-ID", &last_id))
                .await
            else {
                return ended;
            };
            stream = Stream {
                seq: stream.seq,
                ..resumed
            };
            stream.parser.retry = retry;
        }
    }

    fn deliver(&self, event: sse::Event, seq: Option<u64>) {
        if event.name.is_empty() || event.name == "message" {
            self.inbox.deliver(event.data, seq);
        }
    }

    async fn next_events(&self, stream: &mut Stream) -> Result<Vec<sse::Event>, Failure> {
        let dropped = |detail| Failure::Dropped { detail };
        if let Some(failure) = self.inbox.closed() {
            return Err(failure);
        }
        let chunk = stream
            .response
            .chunk()
            .await
            .map_err(|error| dropped(agent::explain(&error)))?;
        let chunk = chunk.ok_or_else(|| dropped("the event stream ended".into()))?;
        let events = stream
            .parser
            .feed(&chunk)
            .inspect_err(|_| self.inbox.too_large());
        self.inbox.admits(&mut stream.claim, stream.parser.held());
        Ok(events.unwrap_or_default())
    }

    pub async fn open_stream(&self, frame: Frame) -> Result<Stream, Failure> {
        let response = self.send(self.inbox.recorder.next_seq(), &frame).await?;
        *lock(&self.retry_after) = api::retry_after(&response);
        match response.status().as_u16() {
            200 if is_event_stream(&response) => Ok(self.stream(response, None)),
            status => Err(Box::pin(self.refusal(&response, &frame))
                .await
                .unwrap_or(Failure::Http { status })),
        }
    }

    /// Opens the stream of an HTTP+SSE server, and learns from it where to POST.
    pub async fn open_endpoint(&self) -> Result<Stream, Failure> {
        let mut stream = self
            .open_stream(Frame::http("GET", Some(Probe::Detect)))
            .await?;
        let mut events = Vec::new();
        while events.is_empty() {
            events = self.next_events(&mut stream).await?;
        }
        let first = events.remove(0);
        let named = String::from_utf8_lossy(&first.data);
        let refuse = |detail| Err(Failure::NotSent { detail });
        match self.remote.url.join(named.trim()) {
            _ if first.name != "endpoint" => {
                return refuse("the event stream did not start with an `endpoint` event".into());
            }
            Ok(url) if url.origin() == self.remote.url.origin() => *lock(&self.post_url) = url,
            _ => {
                return refuse(format!(
                    "the `endpoint` event names another origin, {}",
                    text::quote(&named)
                ));
            }
        }
        events
            .into_iter()
            .for_each(|event| self.deliver(event, None));
        Ok(stream)
    }
}

pub fn authorizer_for(remote: &Remote, options: &Options) -> Option<Arc<Authorizer>> {
    let is_given = remote
        .headers
        .iter()
        .any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    (!is_given).then(|| {
        options
            .auth
            .for_server(&remote.url, options.ca_cert.as_deref())
    })
}

pub fn is_event_stream(response: &Response) -> bool {
    const KIND: &[u8] = b"text/event-stream";
    let start = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.as_bytes().get(..KIND.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(KIND))
}
