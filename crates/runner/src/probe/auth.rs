//! Probes for a server that wants a token: without one, with a made-up one, and the way to a real one.

use mcprove_model::{
    Endpoint, Probe, Revision, Transport, oauth::Challenge, report::SkipCause,
    transcript::EventKind,
};
use mcprove_wire::{Client, Connector, Frame};

use super::{Prober, caller::USERS, protocol::harmless};

const PROBES: [Probe; 2] = [Probe::NoToken, Probe::BadToken];

fn spoilt(frame: Frame, probe: Probe) -> Frame {
    match probe {
        Probe::NoToken => frame.without_header("Authorization"),
        _ => frame.header("Authorization", "Bearer mcprove-invalid"),
    }
}

/// Needs no token, so it is done even where the server has let us no further.
pub async fn probe_the_door(connector: &Connector, known: Option<(Transport, Revision)>) {
    let Endpoint::Url(remote) = connector.endpoint() else {
        return;
    };
    let (transport, revision) = known.unwrap_or((
        remote.transport.unwrap_or(Transport::Http),
        Revision::LATEST_WITH_HANDSHAKE,
    ));
    let is_sse =
        transport == Transport::Sse || (known.is_none() && remote.url.path().ends_with("/sse"));
    for probe in PROBES {
        let Ok(client) = connector.open_bare(revision).await else {
            return;
        };
        let frame = if is_sse {
            Frame::http("GET", Some(probe))
        } else {
            client.opening_frame(revision.as_str(), Some(probe))
        };
        client.send(&spoilt(frame, probe)).await;
        client.close().await;
    }
    let events = connector.recorder().transcript().events;
    let refusals = events.iter().filter_map(|event| match &event.kind {
        EventKind::Status {
            status: 401,
            headers,
            ..
        } => Some(headers),
        _ => None,
    });
    let challenges: Vec<Challenge> = refusals
        .map(|headers| {
            headers
                .iter()
                .filter(|(name, _)| name == "www-authenticate")
                .find_map(|(_, it)| Challenge::parse(it))
                .unwrap_or_default()
        })
        .collect();
    let challenge = challenges
        .iter()
        .find(|it| it.resource_metadata.is_some())
        .or(challenges.first());
    let options = connector.options();
    let authorizer = options
        .auth
        .for_server(&remote.url, options.ca_cert.as_deref());
    let found = authorizer
        .discover(challenge.unwrap_or(&Challenge::default()))
        .await;
    // Metadata shows that OAuth is meant, even by a server that refuses with the wrong status.
    if challenge.is_some() || !found.resource.is_null() {
        found.obstacle.iter().for_each(|why| {
            connector
                .recorder()
                .skip(SkipCause::NotPossible, "the OAuth metadata", why, None)
        });
        connector
            .recorder()
            .record(0, EventKind::Discovery(found.into()));
    }
}

impl Prober<'_> {
    pub(super) async fn probe_auth(&mut self) {
        let Some(client) = self.caller.session.client().await else {
            return;
        };
        if !client.involves_tokens().await {
            return;
        }
        if self.users_to_keep_apart().is_empty() {
            let remedy = Some("--identity NAME=TOKEN for each of two");
            self.skip(
                SkipCause::NotPossible,
                USERS,
                "there is only one user",
                remedy,
            );
        }
        self.announce("tokens");
        // Some servers list to anyone, and guard only their calls. This is a call that the policy allows.
        let call = self
            .caller
            .tools
            .iter()
            .find_map(|tool| Some(tool.request(tool.good.as_ref()?)));
        for probe in PROBES {
            self.try_probe(probe, |client: &Client| {
                spoilt(client.frame(&harmless(client), Some(probe)), probe)
            })
            .await;
            if let Some((method, params)) = call.clone() {
                self.try_probe(probe, |client| {
                    spoilt(
                        client.frame(&client.message(method, params), Some(probe)),
                        probe,
                    )
                })
                .await;
            }
        }
        probe_the_door(
            self.caller.session.connector(),
            Some((client.transport(), client.revision())),
        )
        .await;
        self.skip(
            SkipCause::NotPossible,
            "tokens that have expired or are for another audience",
            "only the authorization server can make those",
            None,
        );
    }
}
