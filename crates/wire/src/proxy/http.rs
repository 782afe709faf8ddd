//! The proxy for a URL, on either HTTP transport.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures_util::stream;
use hyper::{HeaderMap, body::Bytes};
use mcprove_base::{Limits, credentials, json, lock, redact, secrets};
use mcprove_model::{
    Transport, rpc,
    target::Remote,
    transcript::{EventKind, Headers, HttpRequest},
};

use super::{Tap, sign_in::SignIn};
use crate::{
    Options,
    auth::Web,
    http::agent,
    room::{self, Room},
    server::{self, Body, Request, Response},
    sse,
};

/// These describe one hop, or an encoding that would hide the frames from us.
const NOT_FORWARDED: [&str; 7] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "keep-alive",
    "upgrade",
];

pub struct HttpProxy {
    authorizer: Option<Arc<crate::auth::Authorizer>>,
    sign_in: SignIn,
    remote: Remote,
    /// The path that clients are told, which stands for the server's own.
    path: String,
    agent: reqwest::Client,
    limits: Limits,
    room: Room,
    tap: Arc<Tap>,
    /// By session id, by HTTP+SSE endpoint, or under "" for clients with neither.
    connections: Mutex<HashMap<String, u32>>,
}

impl HttpProxy {
    pub fn new(
        remote: &Remote,
        path: &str,
        options: &Options,
        tap: Arc<Tap>,
    ) -> Result<Arc<Self>, String> {
        let agent = agent::build(&remote.url, options.ca_cert.as_deref())?;
        Ok(Arc::new(Self {
            remote: remote.clone(),
            path: path.to_owned(),
            agent,
            authorizer: crate::http::authorizer_for(remote, options),
            sign_in: SignIn::new(Web {
                server: remote.url.clone(),
                ca_cert: options.ca_cert.clone(),
                timeout: None,
            }),
            limits: options.limits,
            room: Room::default(),
            tap,
            connections: Mutex::default(),
        }))
    }

    pub async fn respond(self: Arc<Self>, request: Request) -> Response {
        self.forward(request)
            .await
            .unwrap_or_else(|(status, message)| {
                let body = rpc::failure(&serde_json::Value::Null, rpc::INTERNAL_ERROR, &message)
                    .to_string();
                hyper::Response::builder()
                    .status(status)
                    .header("content-type", "application/json")
                    .body(body.into())
                    .unwrap_or_default()
            })
    }

    async fn forward(self: Arc<Self>, request: Request) -> Result<Response, (u16, String)> {
        let (head, body) = request.into_parts();
        let body = Bytes::from(
            server::read_body(body, self.limits.message_bytes, "--max-message-size").await?,
        );
        if SignIn::takes(&head) {
            return self.sign_in.respond(&head, &body).await;
        }
        let mut url = self.remote.url.clone();
        if !["", "/mcp", self.path.trim_end_matches('/')]
            .contains(&head.uri.path().trim_end_matches('/'))
        {
            url.set_path(head.uri.path());
            url.set_query(head.uri.query());
        }
        let mut headers = passed_on(&head.headers);
        headers.retain(|(name, _)| {
            !self
                .remote
                .headers
                .iter()
                .any(|(ours, _)| ours.eq_ignore_ascii_case(name))
        });
        headers.extend(self.remote.headers.clone());
        let session = head
            .headers
            .get("mcp-session-id")
            .and_then(|id| id.to_str().ok());
        let conn = self.connection(session, &head.uri.to_string(), head.method == "GET", &body);
        let seq = self.tap.sent(
            conn,
            &body,
            Some(HttpRequest {
                method: head.method.to_string(),
                headers: of_client(&headers),
            }),
        );

        let request = || {
            let request = self
                .agent
                .request(head.method.clone(), url.clone())
                .body(body.clone());
            headers
                .iter()
                .fold(request, |it, (name, value)| it.header(name, value))
        };
        let sent = match self
            .authorizer
            .as_ref()
            .filter(|_| !head.headers.contains_key("authorization"))
        {
            Some(authorizer) => authorizer.send(request).await,
            None => request().send().await,
        };
        let response = sent.map_err(|error| {
            (
                502,
                format!("The server cannot be reached: {}", agent::explain(&error)),
            )
        })?;
        let (status, mut headers) = (response.status().as_u16(), passed_on(response.headers()));
        self.tap.record(
            conn,
            EventKind::Status {
                seq,
                status,
                headers: redacted(&headers),
            },
        );
        lock(&self.connections)
            .extend(crate::http::api::header(&response, "mcp-session-id").map(|id| (id, conn)));
        self.sign_in.redirect_challenge(&head, &mut headers);
        let reply = headers.iter().fold(
            hyper::Response::builder().status(status),
            |it, (name, value)| it.header(name, value),
        );
        let body = if crate::http::is_event_stream(&response) {
            self.stream(response, conn, seq)
        } else {
            self.whole(response, conn, seq).await?
        };
        reply.body(body).map_err(|error| (502, error.to_string()))
    }

    fn connection(&self, session: Option<&str>, uri: &str, is_get: bool, body: &[u8]) -> u32 {
        let mut connections = lock(&self.connections);
        let opens = || {
            json::try_parse(&String::from_utf8_lossy(body))
                .is_some_and(|message| message["method"] == "initialize")
        };
        match connections.get(session.unwrap_or(uri)) {
            Some(&conn) => conn,
            None if is_get && session.is_none() => self.tap.open(Transport::Sse),
            None if opens() => self.tap.open(Transport::Http),
            None => *connections
                .entry(session.unwrap_or_default().to_owned())
                .or_insert_with(|| self.tap.open(Transport::Http)),
        }
    }

    async fn whole(
        &self,
        mut response: reqwest::Response,
        conn: u32,
        seq: u64,
    ) -> Result<Body, (u16, String)> {
        let (mut body, mut claim) = (Vec::new(), self.room.claim());
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| (502, agent::explain(&error)))?
        {
            room::append(&mut body, &chunk);
            if body.len() > self.limits.message_bytes
                || !claim.resize(body.len(), self.limits.message_bytes)
            {
                return Err((
                    502,
                    "The answer is too large (raise the limit with --max-message-size)".into(),
                ));
            }
        }
        if !body.is_empty() {
            self.tap.received(conn, Some(seq), &body);
        }
        Ok(body.into())
    }

    fn stream(self: Arc<Self>, response: reqwest::Response, conn: u32, seq: u64) -> Body {
        let parser = sse::Parser::new(self.limits.message_bytes);
        server::streamed(stream::try_unfold(
            (self, response, parser),
            move |(proxy, mut response, mut parser)| async move {
                let Some(mut chunk) = response.chunk().await? else {
                    return Ok::<_, reqwest::Error>(None);
                };
                let events = parser
                    .feed(&chunk)
                    .inspect_err(|_| proxy.tap.left_out(conn, &proxy.limits));
                for event in events.unwrap_or_default() {
                    match event.name.as_str() {
                        "endpoint" => {
                            let named = String::from_utf8_lossy(&event.data);
                            // A client would refuse the server's origin, or go round us to it.
                            let origin = proxy.remote.url.origin().ascii_serialization();
                            let relative = named
                                .strip_prefix(&origin)
                                .filter(|it| it.starts_with('/'))
                                .unwrap_or(&named);
                            if relative != named {
                                chunk = String::from_utf8_lossy(&chunk)
                                    .replacen(&*named, relative, 1)
                                    .into();
                            }
                            lock(&proxy.connections).insert(relative.to_owned(), conn);
                        }
                        _ => proxy.tap.received(conn, Some(seq), &event.data),
                    }
                }
                Ok(Some((chunk, (proxy, response, parser))))
            },
        ))
    }
}

fn passed_on(headers: &HeaderMap) -> Headers {
    let kept = headers
        .iter()
        .filter(|(name, _)| !NOT_FORWARDED.contains(&name.as_str()));
    kept.map(|(name, value)| {
        (
            name.to_string(),
            String::from_utf8_lossy(value.as_bytes()).into_owned(),
        )
    })
    .collect()
}

/// Any header but the ordinary ones may be a client's credential.
fn of_client(headers: &Headers) -> Headers {
    // A request id looks like a token too, and each value kept slows all redaction.
    const MOST_GUESSES: usize = 16;
    static GUESSES: AtomicUsize = AtomicUsize::new(0);
    let shown = |(name, value): &(String, String)| {
        if credentials::is_ordinary_header(name) {
            return (name.clone(), value.clone());
        }
        let is_new_guess = || {
            secrets::looks_random(value)
                && !redact::is_protected(value)
                && GUESSES.fetch_add(1, Relaxed) < MOST_GUESSES
        };
        if secrets::is_secret_name(name) || is_new_guess() {
            credentials::in_header(name, value);
        }
        (name.clone(), redact::REDACTED.to_owned())
    };
    headers.iter().map(shown).collect()
}

/// Credentials are also protected, in case the server repeats them.
fn redacted(headers: &Headers) -> Headers {
    let shown = |(name, value): &(String, String)| {
        if !secrets::is_secret_name(name) {
            return (name.clone(), value.clone());
        }
        value
            .rsplit(' ')
            .take(1)
            .filter(|token| token.len() >= 8)
            .for_each(redact::protect);
        (name.clone(), redact::REDACTED.to_owned())
    };
    headers.iter().map(shown).collect()
}
