//! A server, and how to talk to it.

use std::{path::PathBuf, time::Duration};

use mcprove_model::{
    Endpoint, Recorder, ServerSpec,
    report::Command,
    server::{ClientCapabilities, Identity},
    target::Launch,
};
use mcprove_runner::{
    Glob, Settings,
    engine::{self, Job, Target, request::Check},
};
use mcprove_wire::{Connector, auth::Auth};
use serde_json::Value;

use super::{Client, Error, ErrorKind, OAuth, Report, Request, Result};

/// A server, and how to talk to it. The transport and the protocol revision are detected.
#[derive(Clone)]
#[must_use]
pub struct Server {
    pub(crate) spec: ServerSpec,
    pub(crate) settings: Settings,
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.spec.protect_secrets();
        write!(f, "Server({})", self.spec)
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::Config, message)
}

impl Server {
    fn at(endpoint: Endpoint) -> Self {
        mcprove_base::credentials::in_environment();
        Self {
            spec: endpoint.into(),
            settings: Settings::default(),
        }
    }

    /// A program to start, with no shell, and to talk to over stdio.
    pub fn command(
        program: impl Into<String>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self::at(Endpoint::Command(Launch {
            program: program.into(),
            args: args.into_iter().map(Into::into).collect(),
            ..Launch::default()
        }))
    }

    /// A server on Streamable HTTP or on HTTP+SSE.
    pub fn url(url: &str) -> Result<Self> {
        Endpoint::url(url).map(Self::at).map_err(invalid)
    }

    /// Adds to the environment of a command. A URL has no use for it.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.spec.env.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Adds a header to every request to a URL. A command has no use for it.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.spec.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sends `Authorization: Bearer …`.
    pub fn bearer(self, token: &str) -> Self {
        self.header("Authorization", &format!("Bearer {token}"))
    }

    /// Adds a user of a URL, with a bearer token. The first is the one that [`Self::connect`] connects as.
    pub fn identity(mut self, name: &str, token: &str) -> Self {
        self.spec.set_identity(Identity::with_token(name, token));
        self
    }

    /// Gives a user of a URL a header, and adds the user if there is none of that name.
    pub fn identity_header(mut self, user: &str, name: &str, value: &str) -> Self {
        let mut identity = self.identity_named(user);
        identity.headers.insert(name.to_owned(), value.to_owned());
        self.spec.set_identity(identity);
        self
    }

    /// The same for a command, which each user starts with variables of their own.
    pub fn identity_env(mut self, user: &str, name: &str, value: &str) -> Self {
        let mut identity = self.identity_named(user);
        identity.env.insert(name.to_owned(), value.to_owned());
        self.spec.set_identity(identity);
        self
    }

    fn identity_named(&self, name: &str) -> Identity {
        self.spec.identity(name).cloned().unwrap_or(Identity {
            name: name.to_owned(),
            ..Identity::default()
        })
    }

    /// Signs in when the server asks, and refreshes the token. A [`Self::bearer`] token is used in its place.
    pub fn oauth(mut self, oauth: OAuth) -> Self {
        self.settings.wire.auth = Auth::new(oauth.0);
        self
    }

    /// Gives the server a throwaway copy of this folder, wherever its command says `{{fixture}}`.
    pub fn fixture(mut self, folder: impl Into<PathBuf>) -> Self {
        self.spec.fixture = Some(folder.into());
        self
    }

    /// Starts a database beside it in the sandbox: `postgres`, `postgres:schema.sql` or `redis`.
    pub fn service(mut self, service: &str) -> Result<Self> {
        self.spec.services.push(service.parse().map_err(invalid)?);
        Ok(self)
    }

    /// Says that its data may be lost, so that [`Self::check`] calls every tool with no sandbox too.
    pub fn disposable(mut self) -> Self {
        self.spec.disposable = true;
        self
    }

    /// The same, with the command that puts the data back. It is started with no shell.
    pub fn reset(mut self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.reset = command.into_iter().map(Into::into).collect();
        self
    }

    /// Offers the server this folder as its root.
    pub fn root(mut self, folder: &str) -> Self {
        self.spec.client_capabilities.roots = Some(vec![folder.to_owned()]);
        self
    }

    /// Answers the server's sampling requests with this text.
    pub fn sampling(mut self, reply: &str) -> Self {
        self.spec.client_capabilities.sampling = Some(ClientCapabilities::sampled(
            Some(reply.to_owned()),
            None,
            None,
        ));
        self
    }

    /// Accepts the server's forms with this content, and their defaults.
    pub fn elicitation(mut self, content: Value) -> Self {
        self.spec.client_capabilities.elicitation = Some(ClientCapabilities::accepted(content));
        self
    }

    /// Also trusts the certificates in a PEM file.
    pub fn ca_cert(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.wire.ca_cert = Some(path.into());
        self
    }

    /// Speaks exactly this revision, such as `"2025-06-18"`.
    pub fn protocol(mut self, revision: &str) -> Result<Self> {
        self.settings.wire.revision = Some(revision.parse().map_err(invalid)?);
        Ok(self)
    }

    /// For each request. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.wire.timeout = timeout;
        self
    }

    /// From launch to the first answer. The default is 30 s.
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.settings.wire.start_timeout = timeout;
        self
    }

    /// Tries again after a failure to connect, and after HTTP 429 or 503.
    pub fn retry(mut self, times: u32, delay: Duration) -> Self {
        (self.settings.wire.retries, self.settings.wire.retry_delay) = (times, delay);
        self
    }

    /// Lets [`Self::check`] call the tools that match a glob, although they are not marked read-only.
    pub fn allow(mut self, glob: &str) -> Result<Self> {
        self.settings
            .allow
            .push(Glob::parse(glob).map_err(invalid)?);
        Ok(self)
    }

    /// Starts or reaches the server.
    pub async fn connect(&self) -> Result<Client> {
        let connected = self.connector(Recorder::default())?.connect().await;
        Ok(Client(connected.map_err(Error::of_connecting)?.into()))
    }

    pub(crate) fn connector(&self, recorder: Recorder) -> Result<Connector> {
        Connector::new(&self.spec, self.settings.wire.clone(), recorder).map_err(invalid)
    }

    /// Does what `mcprove check` does. A server that cannot be reached gives a report that says so.
    pub async fn check(&self) -> Report {
        let job = Job::Check(Check {
            target: Some(Target::Server(self.spec.clone())),
            ..Check::default()
        });
        let request = Request(engine::Request::new(job, self.settings.clone()));
        super::run(request, drop)
            .await
            .unwrap_or_else(|error| Report::not_started(Command::Check, &error))
    }
}
