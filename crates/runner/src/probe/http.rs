//! Probes that only make sense over HTTP.

use mcprove_model::{ItemKind, Probe, Revision, Transport};
use mcprove_schema::headers;
use mcprove_wire::{Client, Frame};
use serde_json::json;

use super::{
    Prober,
    protocol::{UNKNOWN_NAME, UNKNOWN_VERSION, harmless},
};

const VERSION: &str = "MCP-Protocol-Version";

impl Prober<'_> {
    /// Sends a harmless request with its headers spoilt.
    async fn spoil(&mut self, probe: Probe, change: impl FnOnce(Frame) -> Frame) {
        self.try_probe(probe, |client: &Client| {
            change(client.frame(&harmless(client), Some(probe)))
        })
        .await;
    }

    pub(super) async fn probe_http(&mut self) {
        let Some(client) = self.caller.session.client().await else {
            return;
        };
        if client.revision() >= Revision::Jun2025 {
            self.spoil(Probe::BadVersionHeader, |frame| {
                frame.header(VERSION, UNKNOWN_VERSION)
            })
            .await;
        }
        if !client.revision().is_stateless() {
            return;
        }
        self.spoil(Probe::NoVersionHeader, |frame| {
            frame.without_header(VERSION)
        })
        .await;
        self.spoil(Probe::WrongMirrorHeader, |frame| {
            frame.without_header("Mcp-Method")
        })
        .await;
        self.spoil(Probe::WrongMirrorHeader, |frame| {
            frame.header("Mcp-Method", "completion/complete")
        })
        .await;
        // Should the check be missing, the call goes through, so it must be one that the policy allows.
        let mut spoilt_calls = Vec::new();
        if client.declares("tools") {
            spoilt_calls.push((
                json!({"name": UNKNOWN_NAME, "arguments": {}}),
                "Mcp-Name".to_owned(),
            ));
        }
        let mirrored = self
            .caller
            .tools
            .iter()
            .filter(|tool| tool.kind == ItemKind::Tool)
            .find_map(|tool| {
                let (good, parameters) = (
                    tool.good.as_ref()?,
                    headers::mirrored(tool.generator.root()).ok()?,
                );
                let sent = parameters
                    .into_iter()
                    .find(|parameter| good.pointer(&parameter.pointer).is_some())?;
                Some((tool.request(good).1, format!("Mcp-Param-{}", sent.name)))
            });
        for (params, header) in spoilt_calls.into_iter().chain(mirrored) {
            let frame = |client: &Client| {
                client.frame(
                    &client.message("tools/call", params),
                    Some(Probe::WrongMirrorHeader),
                )
            };
            self.try_probe(Probe::WrongMirrorHeader, |client| {
                frame(client).header(&header, "something-else")
            })
            .await;
        }
        for (verb, probe) in [("GET", Probe::EventStream), ("DELETE", Probe::EndSession)] {
            self.try_probe(probe, |client| {
                Frame::http(verb, Some(probe)).header(VERSION, client.revision().as_str())
            })
            .await;
        }
    }

    pub async fn probe_origin_and_sessions(&mut self) {
        let Some(client) = self
            .caller
            .session
            .client()
            .await
            .filter(|client| client.transport() != Transport::Stdio)
        else {
            return;
        };
        self.probe_auth().await;
        self.probe_same_ids().await;
        self.announce("origin and sessions");
        self.spoil(Probe::ForeignOrigin, |frame| {
            frame.header("Origin", "http://mcprove.invalid")
        })
        .await;
        // A server of both eras may route each through different code.
        if client.revision().is_stateless() && self.settings.wire.revision.is_none() {
            self.caller
                .session
                .switch_to(Some(Revision::LATEST_WITH_HANDSHAKE))
                .await;
            self.spoil(Probe::ForeignOrigin, |frame| {
                frame.header("Origin", "http://mcprove.invalid")
            })
            .await;
        }
        if self
            .caller
            .session
            .client()
            .await
            .is_some_and(|client| client.has_session())
        {
            self.probe_foreign_session().await;
            self.spoil(Probe::NoSession, |frame| {
                frame.without_header("Mcp-Session-Id")
            })
            .await;
            let ended = self
                .try_probe(Probe::EndSession, |_| {
                    Frame::http("DELETE", Some(Probe::EndSession))
                })
                .await;
            if ended.is_some_and(|reply| matches!(reply.status, Some(200..300))) {
                self.spoil(Probe::EndedSession, |frame| frame).await;
            }
        }
        self.caller.session.switch_to(None).await;
    }
}
