//! Gates 2 and 3, for a server that wraps a web API: a stand-in for that API fails in each usual
//! way, and sees where arguments can steer a request.

use std::{sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, ready},
};
use mcprove_base::{json, text};
use mcprove_model::{
    Gate, Probe, Revision, answer,
    report::SkipCause,
    traffic::Traffic,
    upstream::{Exchange, Reply, Request},
};
use mcprove_openapi::Mode;
use mcprove_rules::payload::upstream::{self as payload, CHOSEN_HOST, OTHER_PATH, PLAIN_SEGMENT};
use mcprove_schema::words;
use mcprove_wire::{
    RequestError,
    upstream::{Answerer, Backdrop},
};
use serde_json::{Value, json};

use super::{Callable, Prober};

/// A client that backs off and tries again may take far longer, and is left to it.
const PATIENCE: Duration = Duration::from_secs(5);
/// Faults other than these two reach code that a server's tools share, so few tools get them.
const FOR_EACH_TOOL: [Fault; 2] = [Fault::Status(500), Fault::Drop];
const FOR_A_FEW: [Fault; 3] = [Fault::Status(429), Fault::Status(401), Fault::NotJson];
const FEW: usize = 3;
const MOST_PLACES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    None,
    Status(u16),
    Drop,
    NotJson,
    Silence,
}

/// What a stand-in that knows nothing of the API answers when all is well.
pub fn usual_reply(request: &Request) -> Reply {
    Fault::None.reply_to(request)
}

impl Answerer for Fault {
    fn answer<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, (Reply, Duration)> {
        ready((self.reply_to(request), Duration::ZERO)).boxed()
    }

    fn takes(&self, request: &Request) -> bool {
        *self != Self::None && !request.is_sign_in()
    }
}

impl Fault {
    fn reply_to(&self, request: &Request) -> Reply {
        let mut reply = match self {
            // A server that cannot sign in never gets as far as the call itself.
            _ if request.is_sign_in() => Reply::token(),
            Self::None => Reply::json(
                200,
                json!({"id": "1", "data": [], "items": [], "results": []}),
            ),
            Self::Status(status) => Reply::json(
                *status,
                json!({"error": payload::FAILURE, "message": payload::FAILURE}),
            ),
            Self::NotJson => Reply::json(200, "<html><body>Bad Gateway"),
            Self::Drop => Reply::Dropped,
            Self::Silence => Reply::Silent,
        };
        if let Reply::Answered { headers, .. } = &mut reply {
            // A client may rightly send a request again if a connection that it had kept is dropped.
            headers.push(("connection".into(), "close".into()));
            headers
                .extend((*self == Self::Status(429)).then(|| ("retry-after".into(), "1".into())));
        }
        reply
    }
}

/// What came of one call.
#[derive(Default)]
pub(super) struct Outcome {
    pub is_real: bool,
    pub asked: Vec<Exchange>,
}

/// A fresh server with a stand-in, and the tools that have turned to the network.
pub struct UpstreamLane<'p> {
    pub(super) prober: Prober<'p>,
    revision: Revision,
    /// Each with arguments that got that far.
    wrappers: Vec<(Callable, Value)>,
}

impl<'p> Prober<'p> {
    /// None if no tool has turned to the network where a stand-in could answer.
    pub fn upstream_lane(&self) -> Option<UpstreamLane<'p>> {
        let connector = self.caller.session.connector();
        let has_gate = [Gate::Security, Gate::Behaviour]
            .into_iter()
            .any(|gate| self.settings.has_gate(gate));
        let intercepts = connector
            .host()
            .sandbox_kind()
            .is_some_and(|it| it.intercepts());
        if !has_gate || !(intercepts || connector.host().spec().mentions_upstream()) {
            return None;
        }
        let traffic = Traffic::of(&self.recorder().transcript());
        let mut cut_off: Vec<_> = traffic
            .exchanges
            .iter()
            .filter(|call| call.method() == "tools/call" && call.was_cut_off())
            .collect();
        cut_off.sort_by_key(|call| {
            (
                !call.is(Probe::Valid),
                !call.result().is_some_and(answer::is_real),
            )
        });
        let with_arguments = |tool: &Callable| {
            let call = cut_off
                .iter()
                .find(|call| call.subject() == Some(&tool.id))?;
            Some((tool.clone(), call.arguments().clone()))
        };
        Some(UpstreamLane {
            revision: cut_off.first()?.revision?,
            wrappers: self
                .caller
                .tools
                .iter()
                .filter_map(with_arguments)
                .collect(),
            prober: self.through(connector.fork_in_turn(true).ok()?),
        })
    }
}

impl UpstreamLane<'_> {
    pub async fn run(mut self) {
        // Failing to connect on a chosen revision is not held against the server.
        self.prober
            .caller
            .session
            .switch_to(Some(self.revision))
            .await;
        let settings = self.prober.settings;
        let wrappers = std::mem::take(&mut self.wrappers);
        let is_described = self.backdrop().is_some_and(|it| it.api.is_some());
        if is_described && settings.has_gate(Gate::Behaviour) {
            self.probe_description(&wrappers).await;
        }
        let (mut reached, mut first) = (0, None);
        for (tool, arguments) in &wrappers {
            self.prober
                .announce(&format!("standing in for the upstream of {}", tool.id));
            let asked = self.call(tool, arguments, Fault::None).await;
            let Some(request) = asked.into_iter().rfind(|it| !it.is_sign_in()) else {
                continue;
            };
            reached += 1;
            let rarer = if reached <= FEW { &FOR_A_FEW[..] } else { &[] };
            for &fault in FOR_EACH_TOOL.iter().chain(rarer) {
                self.call(tool, arguments, fault).await;
            }
            if settings.has_gate(Gate::Security) {
                self.steer_path(tool, arguments, &request).await;
            }
            // Outside the sandbox, a request for another host would really leave.
            if reached == 1 && settings.has_gate(Gate::Security) && self.prober.is_sandboxed() {
                // A tool that refused our address before may take one that starts as the API's does.
                for other in self.prober.caller.tools.clone() {
                    let known = wrappers.iter().find(|(it, _)| it.id == other.id);
                    let arguments = known.map_or(&other.full, |(_, arguments)| arguments);
                    self.steer_host(&other, arguments, &request.host()).await;
                }
            }
            first.get_or_insert((tool, arguments));
        }
        if let Some((tool, arguments)) = first.filter(|_| settings.has_gate(Gate::Behaviour)) {
            self.call(tool, arguments, Fault::Silence).await;
        }
        self.prober.caller.dismiss().await;
    }

    pub(super) fn backdrop(&self) -> Option<Arc<Backdrop>> {
        self.prober.caller.session.connector().backdrop().cloned()
    }

    /// Gives the requests that the call led to.
    async fn call(&mut self, tool: &Callable, arguments: &Value, fault: Fault) -> Vec<Request> {
        let outcome = self.call_as(Probe::Upstream, tool, arguments, fault, Mode::default());
        outcome
            .await
            .asked
            .into_iter()
            .map(|it| it.request)
            .collect()
    }

    pub(super) async fn call_as(
        &mut self,
        probe: Probe,
        tool: &Callable,
        arguments: &Value,
        fault: Fault,
        mode: Mode,
    ) -> Outcome {
        let backdrop = self.backdrop();
        let prober = &mut self.prober;
        if prober.caller.permit(tool, arguments).is_err()
            || prober
                .caller
                .has_no_time_for("the upstream's faults", "some probes")
        {
            return Outcome::default();
        }
        let Ok(Some(upstream)) = prober.caller.session.connector().prepare().await else {
            return Outcome::default();
        };
        upstream.answer_with(Arc::new(Fault::None));
        // The server may be about to start again, and must not meet the last call's changes then.
        backdrop
            .iter()
            .for_each(|it| it.start_afresh(Mode::default()));
        let client = match prober.caller.session.connected().await {
            Ok(client) => client,
            Err(error) => {
                let reason = format!("the server does not start beside a stand-in ({error})");
                prober.skip(
                    SkipCause::NotPossible,
                    "the upstream's faults",
                    &reason,
                    Some("a suite with `upstream` stubs"),
                );
                return Outcome::default();
            }
        };
        upstream.answer_with(Arc::new(fault));
        backdrop.inspect(|it| it.start_afresh(mode));
        let patience = PATIENCE.min(client.options().timeout);
        let ask_if_alive = |patience| {
            let method = if client.revision().is_stateless() {
                "server/discover"
            } else {
                "ping"
            };
            client.request_as(Some(Probe::Upstream), method, json!({}), patience)
        };
        let meanwhile = async {
            if fault == Fault::Silence {
                tokio::time::sleep(patience / 10).await;
                let _ = ask_if_alive(patience).await;
            }
        };
        let (outcome, ()) = tokio::join!(
            prober.caller.provoke(tool, probe, arguments, patience),
            meanwhile
        );
        let asked = client.latest_upstream();
        // An unhandled rejection ends a process just after it has answered.
        if outcome.is_err()
            || (fault != Fault::None
                && matches!(
                    ask_if_alive(patience).await,
                    Err(RequestError::Unanswered(_))
                ))
        {
            prober.caller.session.discard().await;
        }
        Outcome {
            is_real: outcome == Ok(true),
            asked,
        }
    }

    /// Tries `../` in each text that becomes a part of the path.
    async fn steer_path(&mut self, tool: &Callable, arguments: &Value, request: &Request) {
        let path = mcprove_model::uri_template::decode(request.path());
        for (pointer, _) in texts_in(arguments)
            .into_iter()
            .filter(|(_, value)| !value.is_empty() && path.contains(value))
            .take(MOST_PLACES)
        {
            let with = |text: &str| json::with(arguments, &pointer, Some(text.into()));
            let plain = self.call(tool, &with(PLAIN_SEGMENT), Fault::None).await;
            if plain.iter().any(|it| it.path().contains(PLAIN_SEGMENT)) {
                self.call(tool, &with(&format!("../{OTHER_PATH}")), Fault::None)
                    .await;
            }
        }
    }

    /// Names another host in each text that takes one: outright, and behind the API's own name.
    async fn steer_host(&mut self, tool: &Callable, arguments: &Value, own_host: &str) {
        let is_place = |(pointer, value): &(String, String)| {
            let name = json::segments(pointer).next_back().unwrap_or_default();
            words::is_address(&name)
                || value.contains("://")
                || text::has_word(&name, &["domain", "subdomain", "instance"])
        };
        let mut places = texts_in(arguments);
        places.extend(
            texts_in(&tool.full)
                .into_iter()
                .filter(|(pointer, _)| arguments.pointer(pointer).is_none()),
        );
        for (pointer, value) in places.into_iter().filter(is_place).take(MOST_PLACES) {
            let base = if arguments.pointer(&pointer).is_some() {
                arguments
            } else {
                &tool.full
            };
            for host in [CHOSEN_HOST.to_owned(), format!("{own_host}.{CHOSEN_HOST}")] {
                let named = if value.contains("://") {
                    format!("https://{host}/")
                } else {
                    host
                };
                let asked = self
                    .call(
                        tool,
                        &json::with(base, &pointer, Some(named.into())),
                        Fault::None,
                    )
                    .await;
                if asked.iter().any(|it| it.host().ends_with(CHOSEN_HOST)) {
                    break;
                }
            }
        }
    }
}

/// Each with its pointer.
fn texts_in(arguments: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    json::each_leaf(arguments, &mut |pointer, leaf| {
        found.extend(leaf.as_str().map(|it| (pointer.to_owned(), it.to_owned())))
    });
    found
}
