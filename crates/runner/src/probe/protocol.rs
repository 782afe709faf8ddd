//! Gate 1: the protocol's requirements, on each revision that the server speaks.

use std::time::Duration;

use futures_util::future::join_all;
use mcprove_base::json;
use mcprove_model::{
    Endpoint, ItemKind, Probe, Revision, Transport, rpc,
    transcript::{ConnectCause, Failure},
};
use mcprove_wire::{Client, Frame, Reply};
use serde_json::{Value, json};

use super::Prober;

pub const UNKNOWN_VERSION: &str = "2099-01-01";
pub const UNKNOWN_NAME: &str = "mcprove_no_such_name";

impl Prober<'_> {
    pub async fn probe_protocol(&mut self) {
        let Some(newest) = self
            .caller
            .session
            .client()
            .await
            .map(|client| client.revision())
        else {
            return;
        };
        self.probe_revision().await;
        let is_wanted =
            |revision: &Revision| *revision < newest && self.settings.wire.revision.is_none();
        let older: Vec<Revision> = Revision::ALL.into_iter().rev().filter(is_wanted).collect();
        self.caller.session.switch_to(None).await;
        let started = self.start_together(&older, newest).await;
        let mut openings = if started.is_some() {
            Vec::new()
        } else {
            vec![newest]
        };
        let mut started = started.map(Vec::into_iter);
        let mut needs_handshake_opening = newest.is_stateless();
        for revision in older {
            match started.as_mut().and_then(Iterator::next) {
                Some(Some(client)) => self.caller.session.adopt(client).await,
                Some(None) => continue,
                None => self.caller.session.switch_to(Some(revision)).await,
            }
            let Some(client) = self.caller.session.client().await else {
                continue;
            };
            openings.extend(std::mem::take(&mut needs_handshake_opening).then_some(revision));
            client.contract().await;
            self.probe_revision().await;
            self.call_each_tool_once().await;
        }
        self.caller.session.switch_to(None).await;
        for revision in openings {
            self.probe_opening(revision).await;
        }
    }

    /// Starting processes takes most of a check's time, so those for the older revisions start together,
    /// beside the probe of the newest one's opening. Gives a client for each revision that is spoken.
    ///
    /// Copies of a server may fight over a port or a lock. At any sign of that this gives nothing, and
    /// leaves no trace in the transcript, since the trouble was of our making.
    async fn start_together(
        &self,
        older: &[Revision],
        newest: Revision,
    ) -> Option<Vec<Option<Client>>> {
        let connector = self.caller.session.connector();
        if older.is_empty() || matches!(connector.endpoint(), Endpoint::Url(_)) {
            return None;
        }
        let earlier = connector.recorder().connections();
        let starting = join_all(older.iter().map(|revision| connector.connect_as(*revision)));
        let (outcomes, ()) = tokio::join!(starting, self.probe_opening(newest));
        if outcomes.iter().all(|outcome| {
            outcome.as_ref().map_or_else(
                |error| error.cause == ConnectCause::Refused,
                Client::is_open,
            )
        }) {
            return Some(outcomes.into_iter().map(Result::ok).collect());
        }
        join_all(outcomes.iter().flatten().map(Client::close)).await;
        connector.recorder().forget_connections_after(earlier);
        None
    }

    /// The same answer may be legal in one revision and not in another.
    async fn call_each_tool_once(&mut self) {
        for index in self.repeatable_operations() {
            let known = &self.caller.tools[self.tool_of(index)];
            if !known.writes
                && !self
                    .caller
                    .has_no_time_for(&known.id, "calls on older revisions")
            {
                let mut tool = self.prepare(index).await;
                if let Some(arguments) = tool.for_repeating() {
                    self.call(&mut tool, Probe::Valid, &arguments).await;
                }
                self.put_back(index, tool);
            }
        }
    }

    /// Sends the frame that `build` makes. Where no answer is due, a follow-up shows that it was dealt with.
    pub(super) async fn try_probe(
        &mut self,
        probe: Probe,
        build: impl FnOnce(&Client) -> Frame,
    ) -> Option<Reply> {
        if self.spent_probes.contains(&probe) {
            return None;
        }
        let client = self.caller.session.client().await?;
        let reply = client.send(&build(&client)).await;
        let follow_up = match reply.answer {
            Ok(Value::Null) if client.transport() != Transport::Http => {
                client
                    .send(&client.frame(&harmless(&client), Some(Probe::FollowUp)))
                    .await
                    .answer
            }
            ref answer => answer.clone(),
        };
        if matches!(
            follow_up,
            Err(Failure::Timeout { .. } | Failure::Exited { .. } | Failure::NotSent { .. })
        ) {
            self.spent_probes.insert(probe);
            self.caller.session.discard().await;
        }
        Some(reply)
    }

    pub(super) async fn try_request(&mut self, probe: Probe, method: &str, params: Value) {
        self.try_probe(probe, |client| {
            client.frame(&client.message(method, params), Some(probe))
        })
        .await;
    }

    async fn probe_revision(&mut self) {
        let Some(client) = self.caller.session.client().await else {
            return;
        };
        let revision = client.revision();
        self.announce(&format!("protocol {revision}"));
        self.probe_declared_features().await;
        for kind in [ItemKind::Tool, ItemKind::Resource, ItemKind::Prompt]
            .into_iter()
            .filter(|kind| !client.declares(kind.capability()))
        {
            self.try_request(Probe::UndeclaredFeature, kind.list_method(), json!({}))
                .await;
        }
        if client.declares("tools") {
            self.try_request(
                Probe::BadCursor,
                "tools/list",
                json!({"cursor": UNKNOWN_NAME}),
            )
            .await;
            self.try_request(
                Probe::UnknownTool,
                "tools/call",
                json!({"name": UNKNOWN_NAME, "arguments": {}}),
            )
            .await;
            self.try_request(Probe::NamelessCall, "tools/call", json!({}))
                .await;
        }
        if revision >= Revision::Nov2025 && has_tasks_in(client.capabilities(), revision) {
            self.try_request(
                Probe::UnknownTask,
                "tasks/get",
                json!({"taskId": UNKNOWN_NAME}),
            )
            .await;
        }
        self.try_request(Probe::UnknownMethod, "mcprove/no-such-method", json!({}))
            .await;
        // Some servers turn a string of digits into a number, and others any string into 0.
        for id in ["900001", "mcprove-a"] {
            let with_id = |client: &Client| json::with(&harmless(client), "/id", Some(id.into()));
            self.try_probe(Probe::StringId, |client| {
                client.frame(&with_id(client), Some(Probe::StringId))
            })
            .await;
        }
        if revision.is_stateless() {
            for key in [rpc::META_CAPABILITIES, rpc::META_VERSION] {
                let without = |client: &Client| {
                    json::with(&harmless(client), &json::child("/params/_meta", key), None)
                };
                self.try_probe(Probe::MissingMeta, |client| {
                    client.frame(&without(client), Some(Probe::MissingMeta))
                })
                .await;
            }
        }
        for (method, params) in [
            ("notifications/mcprove_unknown", json!({})),
            ("notifications/cancelled", json!({"requestId": 900_002})),
        ] {
            let note = rpc::notification(method, params);
            self.try_probe(Probe::UnknownNotification, |client| {
                client.frame(&note, Some(Probe::UnknownNotification))
            })
            .await;
        }
        if client.transport() == Transport::Http {
            self.probe_http().await;
        }
        if revision == Revision::Mar2025 {
            let batch =
                |client: &Client| json!([harmless(client), client.message("ping", json!({}))]);
            self.try_probe(Probe::Batch, |client| {
                Frame::of(&batch(client), Some(Probe::Batch))
            })
            .await;
        }
        // Half a message would leave a streaming parser, such as Go's, waiting for the rest.
        for text in [r#"{"jsonrpc":"2.0","method":}"#, "42"] {
            self.try_probe(Probe::Malformed, |_| {
                Frame::raw(text, Some(Probe::Malformed))
            })
            .await;
        }
    }

    /// Makes the basic request of each capability that listing has not covered.
    async fn probe_declared_features(&mut self) {
        let Some(client) = self.caller.session.client().await else {
            return;
        };
        let capabilities = client.capabilities();
        let resource = self
            .contract
            .ids(ItemKind::Resource)
            .next()
            .filter(|_| capabilities["resources"]["subscribe"] == true);
        if client.revision().is_stateless() {
            let changing = ["tools", "prompts", "resources"]
                .into_iter()
                .filter(|feature| capabilities[feature]["listChanged"] == true);
            let changes = changing.map(|feature| (format!("{feature}ListChanged"), json!(true)));
            let filter: Value = changes
                .chain(resource.map(|uri| ("resourceSubscriptions".to_owned(), json!([uri]))))
                .collect();
            if filter != json!({})
                && let Ok(subscription) = client.listen(filter).await
            {
                let _ = client.unsubscribe(subscription).await;
            }
            return;
        }
        // A ping that hangs once is not tried on each further revision.
        if !self.spent_probes.contains(&Probe::FollowUp)
            && client
                .send(&client.frame(&client.message("ping", json!({})), None))
                .await
                .answer
                .is_err()
        {
            self.spent_probes.insert(Probe::FollowUp);
        }
        if client.declares("logging") {
            let _ = client.set_log_level("info").await;
        }
        if let Some(uri) = resource
            && let Ok(subscription) = client.subscribe(uri).await
        {
            let _ = client.unsubscribe(subscription).await;
        }
    }

    /// On a process of its own, since one keeps to whatever it is told first.
    async fn probe_opening(&self, revision: Revision) {
        self.announce("version negotiation");
        let connector = self.caller.session.connector();
        let patience = connector.options().start_timeout;
        let Ok(mut client) = connector.open_silent(revision).await else {
            return;
        };
        let is_stdio_handshake = client.transport() == Transport::Stdio && !revision.is_stateless();
        if is_stdio_handshake {
            // Not awaited: a server may rightly hold it back until the handshake is done.
            let early = client.frame(
                &client.message("tools/list", json!({})),
                Some(Probe::BeforeInitialize),
            );
            client.send(&early.unawaited()).await;
        }
        let ask = async |client: &Client| {
            client
                .send_within(
                    &client.opening_frame(UNKNOWN_VERSION, Some(Probe::UnknownVersion)),
                    patience,
                )
                .await
        };
        let mut reply = ask(&client).await;
        if is_stdio_handshake && !client.is_open() {
            // Hanging up on the early request was its right, and says nothing about versions.
            let Ok(second) = connector.open_silent(revision).await else {
                return;
            };
            client = second;
            reply = ask(&client).await;
        }
        if is_stdio_handshake && reply.result().is_ok() {
            client
                .send(
                    &client
                        .opening_frame(revision.as_str(), Some(Probe::SecondInitialize))
                        .unawaited(),
                )
                .await;
        }
        client.close_within(Duration::from_millis(300)).await;
    }
}

/// A server may declare both forms, whatever the era.
fn has_tasks_in(capabilities: &Value, revision: Revision) -> bool {
    match revision.is_stateless() {
        true => capabilities["extensions"][mcprove_model::task::EXTENSION].is_object(),
        false => capabilities["tasks"]["requests"].is_object(),
    }
}

/// A request that changes nothing, and that the server has shown it answers.
pub fn harmless(client: &Client) -> Value {
    let listed = ItemKind::ALL
        .into_iter()
        .find(|kind| client.declares(kind.capability()));
    let fallback = if client.revision().is_stateless() {
        "server/discover"
    } else {
        "ping"
    };
    client.message(listed.map_or(fallback, ItemKind::list_method), json!({}))
}
