//! Serving Streamable HTTP at `/` and `/mcp`, and HTTP+SSE at `/sse`.

use std::{io, sync::Arc, time::Instant};

use futures_util::stream;
use hyper::http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{ALLOW, AUTHORIZATION, CONTENT_TYPE, HOST, RETRY_AFTER, WWW_AUTHENTICATE},
};
use mcprove_base::{json, lock};
use mcprove_model::{Revision, rpc};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    Body, Handler, HttpCall, Outcome, Request, Response as HttpResponse, Server,
    peer::{Line, Origin},
    protocol::{self, Response},
    session::{Out, Session},
};
use crate::http::mirror;

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// Clients often leave without ending their session, so the longest idle one makes room.
const MOST_SESSIONS: usize = 10_000;
/// Stands in a stream for the point at which it is broken off.
const BREAK: &str = "";

pub(crate) fn reply(status: u16, kind: &'static str, body: Body) -> HttpResponse {
    let mut response = HttpResponse::new(body);
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or_default();
    let extra = match status {
        401 => Some((WWW_AUTHENTICATE, "Bearer")),
        405 => Some((ALLOW, "POST")),
        429 => Some((RETRY_AFTER, "1")),
        _ => None,
    };
    for (name, value) in extra
        .into_iter()
        .chain([(CONTENT_TYPE, kind)])
        .filter(|(_, value)| !value.is_empty())
    {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

fn json_reply(status: u16, body: &Value) -> HttpResponse {
    reply(status, "application/json", json::compact(body).into())
}

pub(crate) fn refuse(status: u16, message: &str) -> HttpResponse {
    json_reply(
        status,
        &rpc::failure(&Value::Null, rpc::INVALID_REQUEST, message),
    )
}

/// `held` lives as long as the client reads, so dropping it is how hanging up cancels.
pub(crate) fn event_stream(
    first: String,
    lines: mpsc::UnboundedReceiver<String>,
    held: impl Send + Sync + 'static,
) -> HttpResponse {
    let events = stream::unfold(
        (Some(first), lines, held),
        async |(first, mut lines, held)| {
            let event = match first {
                Some(first) => Ok(first),
                None => match lines.recv().await? {
                    line if line == BREAK => Err(io::Error::other("dropped on purpose")),
                    line => Ok(message_event(&line)),
                },
            };
            Some((event, (None, lines, held)))
        },
    );
    reply(200, "text/event-stream", super::streamed(events))
}

fn message_event(line: &str) -> String {
    format!("event: message\ndata: {line}\n\n")
}

fn send_last(response: Response, out: &Out) {
    let line = if matches!(response, Response::Fault(Outcome::Drop, _)) {
        Some(BREAK.into())
    } else {
        protocol::as_line(response)
    };
    line.map(|line| out.send(line));
}

pub(crate) fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name).and_then(|value| value.to_str().ok())
}

impl<H: Handler> Server<H> {
    pub async fn respond(self: Arc<Self>, request: Request) -> HttpResponse {
        let (head, body) = request.into_parts();
        let body =
            match super::read_body(body, self.limits.message_bytes, "--max-message-size").await {
                Ok(body) => body,
                Err((status, why)) => return refuse(status, &why),
            };
        let mut asked =
            url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let origin = Arc::new(Origin {
            label: asked
                .find(|(name, _)| name == "client")
                .map(|(_, label)| label.into_owned()),
            headers: head.headers,
        });
        let (body, headers) = (
            std::str::from_utf8(&body).unwrap_or_default(),
            &origin.headers,
        );
        let (verb, path, query) = (
            head.method.as_str(),
            // Some clients add a slash.
            match head.uri.path() {
                "/mcp/" => "/mcp",
                "/sse/" => "/sse",
                path => path,
            },
            head.uri.query().unwrap_or_default(),
        );
        let [host, authorization] = [HOST, AUTHORIZATION].map(|name| {
            headers
                .get(name)
                .and_then(|it| it.to_str().ok())
                .unwrap_or_default()
        });
        let mut response = match (verb, path) {
            _ if let Some(answer) = self.handler.intercept(&HttpCall {
                verb,
                path,
                query,
                host,
                authorization,
                body,
            }) =>
            {
                let mut response = json_reply(answer.status, &answer.body);
                answer.header.and_then(|(name, value)| {
                    response.headers_mut().insert(name, value.try_into().ok()?)
                });
                response
            }
            ("OPTIONS", _) => reply(204, "", Body::default()),
            ("POST", "/" | "/mcp") => self.post(&origin, body).await,
            ("GET" | "DELETE", "/" | "/mcp") if header(headers, SESSION).is_some() => {
                match self.session(header(headers, SESSION)) {
                    None => refuse(404, "Unknown session"),
                    Some(session) if head.method == "GET" => {
                        let (out, lines) = mpsc::unbounded_channel();
                        self.push_changes(session, out);
                        event_stream(": open\n\n".into(), lines, ())
                    }
                    Some(_) => {
                        header(headers, SESSION)
                            .and_then(|id| lock(&self.sessions).remove(id))
                            .inspect(|session| session.close());
                        reply(200, "", Body::default())
                    }
                }
            }
            ("GET", "/sse") => {
                let ((id, session), (out, lines)) =
                    (self.open_session(), mpsc::unbounded_channel());
                lock(&session.state).stream = Some(out.clone());
                self.push_changes(session, out);
                event_stream(
                    format!("event: endpoint\ndata: /messages?session={id}\n\n"),
                    lines,
                    (),
                )
            }
            ("POST", "/messages") => self.post_beside_stream(
                head.uri
                    .query()
                    .and_then(|query| query.strip_prefix("session=")),
                origin.clone(),
                body,
            ),
            (_, "/" | "/mcp" | "/sse") => reply(405, "", Body::default()),
            ("GET", "/health") => json_reply(200, &json!({"status": "ok"})),
            _ => reply(404, "", Body::default()),
        };
        // The guard has let only pages of this machine through.
        if let Some(origin) = headers.get("origin") {
            let asked = headers
                .get("access-control-request-headers")
                .map(|names| ("access-control-allow-headers", names.clone()));
            let fixed = [
                ("access-control-allow-methods", "GET, POST, DELETE"),
                (
                    "access-control-expose-headers",
                    "mcp-session-id, www-authenticate",
                ),
                ("vary", "origin"),
            ];
            for (name, value) in fixed
                .map(|(name, value)| (name, HeaderValue::from_static(value)))
                .into_iter()
                .chain(asked)
            {
                response.headers_mut().insert(name, value);
            }
            response
                .headers_mut()
                .insert("access-control-allow-origin", origin.clone());
        }
        response
    }

    fn open_session(&self) -> (String, Arc<Session>) {
        let (id, session) = (crate::random_id(), Arc::<Session>::default());
        lock(&session.state).last_used = Some(Instant::now());
        lock(&session.state).id = Some(id.clone());
        let mut sessions = lock(&self.sessions);
        if sessions.len() >= MOST_SESSIONS {
            let idlest = sessions
                .iter()
                .min_by_key(|(_, session)| lock(&session.state).last_used)
                .map(|(id, _)| id.clone());
            idlest
                .and_then(|id| sessions.remove(&id))
                .inspect(|session| session.close());
        }
        sessions.insert(id.clone(), session.clone());
        (id, session)
    }

    fn session(&self, id: Option<&str>) -> Option<Arc<Session>> {
        lock(&self.sessions)
            .get(id?)
            .cloned()
            .inspect(|session| lock(&session.state).last_used = Some(Instant::now()))
    }

    fn post_beside_stream(
        self: &Arc<Self>,
        id: Option<&str>,
        origin: Arc<Origin>,
        body: &str,
    ) -> HttpResponse {
        let session = self.session(id);
        let Some((out, session)) =
            session.and_then(|session| Some(({ lock(&session.state).stream.clone() }?, session)))
        else {
            return refuse(404, "Unknown session");
        };
        let (server, frame) = (
            self.clone(),
            mcprove_model::rpc::parse_requests(body, self.limits.depth),
        );
        let line = Line {
            session,
            origin,
            out,
        };
        tokio::spawn(async move { send_last(server.answer_frame(frame, &line).await, &line.out) });
        reply(202, "", Body::default())
    }

    /// The first header that is missing, or that differs from the body.
    fn header_mismatch(&self, headers: &HeaderMap, request: &Value) -> Option<String> {
        let parameters = if request["method"] == "tools/call" {
            self.handler
                .mirrored(json::text(&request["params"]["name"]))
        } else {
            Vec::new()
        };
        let mut expected = mirror::headers(request, &parameters).into_iter();
        expected
            .find(|(name, value)| {
                header(headers, name).and_then(mirror::decode) != mirror::decode(value)
            })
            .map(|(name, _)| name)
    }

    async fn post(self: &Arc<Self>, origin: &Arc<Origin>, body: &str) -> HttpResponse {
        let headers = &origin.headers;
        let frame = mcprove_model::rpc::parse_requests(body, self.limits.depth);
        let message = frame.as_ref().unwrap_or(&Value::Null);
        let version = header(headers, VERSION).map(str::parse::<Revision>);
        let says_stateless = protocol::is_stateless(message);
        let is_stateless = says_stateless
            || version
                .as_ref()
                .is_some_and(|it| it.as_ref().is_ok_and(|it| it.is_stateless()));
        let (mut issued, id) = (None, json::get(message, "id"));
        let session = match header(headers, SESSION) {
            _ if is_stateless && !self.speaks_stateless() => {
                return refuse(400, "Unsupported MCP-Protocol-Version");
            }
            _ if is_stateless && rpc::is_request(message) && !says_stateless => {
                return json_reply(
                    400,
                    &rpc::failure(
                        id,
                        rpc::INVALID_PARAMS,
                        "_meta must have the protocol version and the client's capabilities",
                    ),
                );
            }
            _ if is_stateless => match self
                .header_mismatch(headers, message)
                .filter(|_| rpc::is_request(message))
            {
                Some(name) => {
                    return json_reply(
                        400,
                        &rpc::failure(
                            id,
                            rpc::HEADER_MISMATCH,
                            &format!("{name} is missing or unlike the body"),
                        ),
                    );
                }
                None => Arc::default(),
            },
            _ if json::get(message, "method") == "initialize" => {
                issued.insert(self.open_session()).1.clone()
            }
            _ if matches!(version, Some(Err(_))) => {
                return refuse(400, "Unsupported MCP-Protocol-Version");
            }
            // Naming a version shows a client that has lost its session. One that names neither is curl.
            None if version.is_some() => return refuse(400, "Mcp-Session-Id is required"),
            None => Arc::default(),
            id => match self.session(id) {
                Some(session) => session,
                None => return refuse(404, "Unknown session"),
            },
        };
        let (server, (out, mut lines)) = (self.clone(), mpsc::unbounded_channel());
        let line = Line {
            session,
            origin: origin.clone(),
            out: out.clone(),
        };
        let mut work = Box::pin(async move { server.answer_frame(frame, &line).await });
        let (first, finished) = tokio::select! {
            biased;
            response = &mut work => (lines.try_recv().ok(), Some(response)),
            line = lines.recv() => (line, None),
        };
        let mut response = match (first, finished) {
            (None, Some(response)) => plain_reply(response, is_stateless).await,
            (first, finished) => {
                let mut held = tokio::task::JoinSet::new();
                held.spawn(async move {
                    send_last(
                        if let Some(response) = finished {
                            response
                        } else {
                            work.await
                        },
                        &out,
                    )
                });
                event_stream(
                    first.as_deref().map(message_event).unwrap_or_default(),
                    lines,
                    held,
                )
            }
        };
        issued
            .and_then(|(id, _)| HeaderValue::from_str(&id).ok())
            .map(|id| response.headers_mut().insert(SESSION, id));
        response
    }
}

async fn plain_reply(response: Response, is_stateless: bool) -> HttpResponse {
    match response {
        Response::Nothing => reply(202, "", Body::default()),
        Response::Json(body) => {
            let status = match json::get(&body, "error")["code"].as_i64() {
                Some(_) if body["id"].is_null() => 400,
                Some(rpc::METHOD_NOT_FOUND) if is_stateless => 404,
                Some(rpc::UNSUPPORTED_VERSION..=rpc::HEADER_MISMATCH) => 400,
                Some(rpc::INVALID_PARAMS)
                    if json::text(&body["error"]["message"]).starts_with("_meta") =>
                {
                    400
                }
                _ => 200,
            };
            json_reply(status, &body)
        }
        Response::Fault(Outcome::Status(status), _) => reply(status, "", Body::default()),
        Response::Fault(Outcome::BadJson, id) => {
            reply(200, "application/json", protocol::bad_json(&id).into())
        }
        Response::Fault(Outcome::Drop, _) => {
            let (out, lines) = mpsc::unbounded_channel();
            let _ = out.send(BREAK.into());
            event_stream(": open\n\n".into(), lines, ())
        }
        Response::Fault(..) => std::future::pending().await,
    }
}
