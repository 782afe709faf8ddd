//! Probes with two clients of one HTTP server: one in the other's session, and both with one id.

use std::time::Duration;

use mcprove_model::{Probe, Transport, report::SkipCause, transcript::Failure};
use mcprove_wire::{Client, Frame, Reply};
use serde_json::{Value, json};

use super::{Prober, protocol::harmless};

const MOST_READERS: usize = 3;
/// Requests collide only if the second comes while the first is being worked on.
const ROUNDS: usize = 3;
/// No real client counts this far, so no answer of theirs can be led astray.
const FIRST_ID: u64 = 1_900_000_000;
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

/// A method with its parameters.
type Request = (String, Value);

fn frame(client: &Client, (method, params): &Request, id: u64, probe: Probe) -> Frame {
    let mut message = client.message(method, params.clone());
    message["id"] = id.into();
    client.frame(&message, Some(probe))
}

/// Two clients that each send one request at the same moment.
struct Pair<'c> {
    clients: [&'c Client; 2],
    last_id: u64,
}

impl Pair<'_> {
    async fn send(&mut self, requests: [&Request; 2], probe: Probe, wait: Duration) -> [Reply; 2] {
        self.last_id += 2;
        let ids = [
            self.last_id - u64::from(probe != Probe::SameId),
            self.last_id,
        ];
        let [first, second] =
            [0, 1].map(|at| frame(self.clients[at], requests[at], ids[at], probe));
        let (first, second) = tokio::join!(
            self.clients[0].send_within(&first, wait),
            self.clients[1].send_within(&second, wait)
        );
        [first, second]
    }

    /// Whether an answer is lost or goes to the other, where it does not with different ids.
    async fn collides(&mut self, requests: [&Request; 2]) -> Result<bool, Failure> {
        let (timeout, began) = (self.clients[0].options().timeout, std::time::Instant::now());
        let [first, second] = self.send(requests, Probe::OwnId, timeout).await;
        let usual = [first.answer?, second.answer?];
        let wait = (10 * began.elapsed()).max(LEAST_PATIENCE).min(timeout);
        for _ in 0..ROUNDS {
            let replies = self.send(requests, Probe::SameId, wait).await;
            let is_astray = |at: usize| match &replies[at].answer {
                Ok(answer) => {
                    answer["result"] != usual[at]["result"]
                        && answer["result"] == usual[1 - at]["result"]
                }
                Err(_) => true,
            };
            if is_astray(0) || is_astray(1) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Prober<'_> {
    /// Requests that only read, may be repeated and work now. The last is no call of a tool.
    async fn reading_requests(&mut self) -> Vec<Request> {
        let mut indexes = self.repeatable_operations();
        indexes.retain(|&index| !self.caller.tools[self.tool_of(index)].writes);
        let mut requests = Vec::new();
        for index in indexes.into_iter().take(MOST_READERS) {
            let tool = self.prepare(index).await;
            if let Some(arguments) = tool.for_repeating()
                && self.caller.permit(&tool, &arguments).is_ok()
            {
                let (method, params) = tool.request(&arguments);
                requests.push((method.to_owned(), params));
            }
        }
        if let Some(client) = self.caller.session.client().await {
            let method = mcprove_base::json::text(&harmless(&client)["method"]).to_owned();
            requests.push((method, json!({})));
        }
        requests
    }

    /// Each other user asks in their own session, and then with their token in the first user's.
    pub(super) async fn probe_foreign_session(&mut self) {
        let spec = self.caller.session.connector().host().spec().clone();
        for identity in spec.other_identities() {
            let requests = self.reading_requests().await;
            let Some(owner) = self.caller.session.client().await else {
                return;
            };
            let (Some(session), Ok(other)) = (
                owner.session_id(),
                self.caller.client_as(Some(&identity.name)).await,
            ) else {
                continue;
            };
            for (method, params) in requests {
                let frame =
                    |probe| other.frame(&other.message(&method, params.clone()), Some(probe));
                other.send(&frame(Probe::OwnSession)).await;
                let foreign = frame(Probe::ForeignSession).header("Mcp-Session-Id", &session);
                other.send(&foreign).await;
            }
        }
    }

    /// A collision counts only if it shows again with new connections.
    pub(super) async fn probe_same_ids(&mut self) {
        self.announce("two clients at once");
        for _ in 0..2 {
            if self
                .caller
                .has_no_time_for("two clients", "requests with the same id")
            {
                return;
            }
            match self.ids_collide().await {
                Ok(false) => return,
                Ok(true) => self.caller.session.discard().await,
                Err(why) => {
                    self.skip(SkipCause::NotPossible, "two clients at once", &why, None);
                    return self.caller.session.discard().await;
                }
            }
        }
    }

    async fn ids_collide(&mut self) -> Result<bool, String> {
        let requests = self.reading_requests().await;
        let first = self.caller.session.client().await;
        let Some(first) = first.filter(|it| it.transport() != Transport::Stdio) else {
            return Ok(false);
        };
        let second = self.caller.session.connector().connect_as(first.revision());
        let second = (second.await).map_err(|it| format!("the second could not connect: {it}"))?;
        let mut pair = Pair {
            clients: [&first, &second],
            last_id: FIRST_ID,
        };
        let mut outcome = Ok(false);
        for (request, next) in requests.iter().zip(requests.iter().cycle().skip(1)) {
            outcome = pair.collides([request, next]).await;
            if outcome != Ok(false) {
                break;
            }
        }
        second.close().await;
        outcome.map_err(|failure| format!("even with different ids, one got no answer: {failure}"))
    }
}
