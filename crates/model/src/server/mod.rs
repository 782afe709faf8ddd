//! `ServerSpec`: all that a user can say about a server, wherever they say it.
//!
//! Flags, suites, `mcprove.yaml` and clients' configurations all become one of these. The `host`
//! crate runs it.

mod identity;
mod service;
mod start;
mod state;
mod yaml;

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use mcprove_base::{redact, secrets, text::shell_word};
use mcprove_doc::variables::{FIXTURE, PORT, Variables, mentions};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Endpoint, Transport,
    target::{Launch, Remote, is_url},
};

pub use identity::Identity;
pub use service::{Database, Ready, Service};
pub use yaml::{KEYS, read_command};

/// Its text is final but for `{{fixture}}`: environment variables were filled in when it was read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSpec {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The command inherits only PATH, HOME and the like.
    pub clean_env: bool,
    /// Variables that it does not inherit, since they hold a key that was not meant for it.
    #[serde(skip)]
    pub withheld: Vec<String>,
    pub cwd: Option<String>,
    /// The image to run the command in.
    pub docker: Option<String>,
    /// The folder that the server gets a copy of, as `{{fixture}}`.
    pub fixture: Option<PathBuf>,
    /// Where absent, the command decides: `check`, `fuzz` and `init` take `auto`, and the others `off`.
    pub sandbox: Option<SandboxMode>,
    /// The command that makes a server listen at `url`.
    pub start: Vec<String>,
    /// In the sandbox, a stand-in answers wherever it connects. Naming `{{upstream}}` asks for that too.
    pub stand_in: bool,
    /// What runs beside it in the sandbox, which they make required.
    pub services: Vec<Service>,
    /// Where there is no sandbox, its data may be lost.
    pub disposable: bool,
    /// The command that puts that data back.
    pub reset: Vec<String>,
    /// The description of the API that it wraps, from which the stand-in then answers.
    pub openapi: Option<PathBuf>,
    pub url: Option<String>,
    pub headers: Vec<(String, String)>,
    /// Its users. The first makes every call that names no other.
    pub identities: Vec<Identity>,
    /// Detected when absent.
    pub transport: Option<Transport>,
    pub client_capabilities: ClientCapabilities,
}

/// In order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxMode {
    Off,
    /// Used where it can be had.
    Auto,
    /// The server is never started outside it.
    Require,
}

impl std::str::FromStr for SandboxMode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "require" | "true" | "yes" | "on" => Ok(Self::Require),
            "off" | "false" | "no" => Ok(Self::Off),
            _ => Err(format!("the sandbox is auto, require or off, not `{name}`")),
        }
    }
}

/// What we offer the server as its client.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClientCapabilities {
    /// Folders or URIs.
    pub roots: Option<Vec<String>>,
    /// The result of every sampling request.
    pub sampling: Option<Value>,
    /// The result of every elicitation request.
    pub elicitation: Option<Value>,
    /// Declare MCP Apps, as a host that shows pages would. `check` always does.
    pub apps: bool,
}

impl ClientCapabilities {
    /// A sampling result, with stock values for what is not given.
    pub fn sampled(
        text: Option<String>,
        model: Option<String>,
        stop_reason: Option<String>,
    ) -> Value {
        json!({
            "role": "assistant",
            "content": {"type": "text", "text": text.as_deref().unwrap_or("mock response")},
            "model": model.as_deref().unwrap_or("mock"),
            "stopReason": stop_reason.as_deref().unwrap_or("end_turn"),
        })
    }

    /// An elicitation result that accepts the form with this content.
    pub fn accepted(content: Value) -> Value {
        json!({"action": "accept", "content": content})
    }
}

impl From<Endpoint> for ServerSpec {
    fn from(endpoint: Endpoint) -> Self {
        match endpoint {
            Endpoint::Command(launch) => Self {
                command: Some(launch.program),
                args: launch.args,
                env: launch.env,
                cwd: launch.cwd.map(|cwd| cwd.to_string_lossy().into_owned()),
                ..Self::default()
            },
            Endpoint::Url(remote) => Self {
                url: Some(remote.url.into()),
                headers: remote.headers,
                transport: remote.transport,
                ..Self::default()
            },
        }
    }
}

impl ServerSpec {
    /// A URL, or a command line split as a shell would split it.
    pub fn parse(line: &str) -> Result<Self, String> {
        if is_url(line) && mentions(line, PORT) {
            return Ok(Self::default().with_url(Some(line.to_owned())));
        }
        Endpoint::parse(line).map(Self::from)
    }

    /// Whether it says what to start or reach, and not only how.
    pub fn names_a_server(&self) -> bool {
        self.command.is_some() || self.url.is_some()
    }

    /// This with `top` laid over it. If `top` names a server, that one replaces ours.
    pub fn overlaid(mut self, top: &Self) -> Self {
        self.overlay_state(top);
        let top = top.clone();
        if top.names_a_server() {
            // Any header may be a credential, which is meant for the origin that it was written for.
            if let Some(own) = &self.url
                && !top.url.as_ref().is_some_and(|new| is_same_origin(own, new))
            {
                self.headers.clear();
                self.identities.clear();
            }
            (self.command, self.args, self.url) = (top.command, top.args, top.url);
            (self.start, self.transport) = (top.start, top.transport);
            self.docker = top.docker.or(self.docker);
        } else {
            self.transport = top.transport.or(self.transport);
            if !top.start.is_empty() {
                self.start = top.start;
            }
            // An image alone is for the servers that name none.
            self.docker = self.docker.or(top.docker);
        }
        self.env.extend(top.env);
        self.headers.extend(top.headers);
        for identity in top.identities {
            self.set_identity(identity);
        }
        // Calls that are safe only in the sandbox must not lose it to a flag.
        if self.sandbox != Some(SandboxMode::Require) {
            self.sandbox = top.sandbox.or(self.sandbox);
        }
        self.clean_env |= top.clean_env;
        self.stand_in |= top.stand_in;
        self.openapi = top.openapi.or(self.openapi);
        self.cwd = top.cwd.or(self.cwd);
        self.fixture = top.fixture.or(self.fixture);
        let (own, offered) = (self.client_capabilities, top.client_capabilities);
        self.client_capabilities = ClientCapabilities {
            roots: offered.roots.or(own.roots),
            sampling: offered.sampling.or(own.sampling),
            elicitation: offered.elicitation.or(own.elicitation),
            apps: offered.apps || own.apps,
        };
        self
    }

    /// For a command that is run in place of a configured one. Where it says nothing itself, it keeps
    /// what holds that one away from real data, but gets none of its credentials.
    pub fn in_place_of(mut self, configured: &Self) -> Self {
        if !self.is_ours_to_start() {
            return self;
        }
        let asked = configured.sandbox.filter(|mode| *mode != SandboxMode::Off);
        self.sandbox = self.sandbox.or(asked);
        self.clean_env |= configured.clean_env;
        if self.sandbox != Some(SandboxMode::Off) {
            self.services = state::overlaid(&configured.services, &self.services);
        }
        self.openapi = self.openapi.or(configured.openapi.clone());
        configured.protect_secrets();
        for (name, value) in &configured.env {
            if secrets::is_secret_name(name) || redact::hides_variable(name, value) {
                // The value that it was set to replace may be that of a real account.
                if std::env::var(name).is_ok_and(|inherited| inherited != *value) {
                    self.withheld.push(name.clone());
                }
            } else if self.mentions_port() || !mentions(value, PORT) {
                self.env.entry(name.clone()).or_insert(value.clone());
            }
        }
        self
    }

    pub fn with_sandbox(&self, mode: SandboxMode) -> Self {
        Self {
            sandbox: Some(mode),
            ..self.clone()
        }
    }

    pub fn mentions_fixture(&self) -> bool {
        let mut roots = self.client_capabilities.roots.iter().flatten();
        self.tells_process(FIXTURE) || roots.any(|root| mentions(root, FIXTURE))
    }

    /// Whether the process gets this placeholder's value.
    fn tells_process(&self, placeholder: &str) -> bool {
        let words = self.command.iter().chain(&self.args).chain(&self.start);
        words
            .chain(self.env.values())
            .chain(&self.cwd)
            .any(|text| mentions(text, placeholder))
    }

    pub fn is_over_http(&self) -> bool {
        match self.transport {
            Some(transport) => transport != Transport::Stdio,
            None => self.command.is_none() && self.url.is_some(),
        }
    }

    /// What to start or reach. `copy` is the copy of the fixture; without it, `{{fixture}}` is left as it is.
    pub fn endpoint(&self, copy: Option<&Path>) -> Result<Endpoint, String> {
        self.check_start()?;
        self.check_services()?;
        if let Some(first) = self.identities.first() {
            // Where there is no server, that is the thing to say.
            let endpoint = self.reached_by(first).endpoint(copy)?;
            return self.check_identities().map(|()| endpoint);
        }
        if self.is_over_http() {
            let url = self.url.as_ref().ok_or("this transport needs a `url`")?;
            // The real port is known only once a host has picked it.
            let mut any_port = Variables::default();
            any_port.set(PORT, 0.into());
            return Ok(Endpoint::Url(Remote {
                headers: self.headers.clone(),
                transport: self.transport,
                ..Remote::parse(&any_port.text(url))?
            }));
        }

        let mut words = match &self.docker {
            Some(image) => self.docker_run(image, copy),
            None if self.command.is_some() => Vec::new(),
            None => {
                return Err(
                    "no server: give `server.command` or `server.url`, a default target in \
                mcprove.yaml, or a TARGET on the command line"
                        .into(),
                );
            }
        };
        words.extend(self.command.iter().chain(&self.args).cloned());
        self.launch_of(&words, copy)
            .map(Endpoint::Command)
            .ok_or_else(|| "the server command is empty".into())
    }

    fn launch_of(&self, words: &[String], copy: Option<&Path>) -> Option<Launch> {
        let variables = Variables::with_fixture(copy);
        let filled = |(name, value): (&String, &String)| (name.clone(), variables.text(value));
        let mut words = words.iter().map(|word| variables.text(word));
        Some(Launch {
            program: words.next()?,
            args: words.collect(),
            env: self.env.iter().map(filled).collect(),
            cwd: self.cwd.as_ref().map(|cwd| variables.text(cwd).into()),
        })
    }

    fn docker_run(&self, image: &str, fixture: Option<&Path>) -> Vec<String> {
        let mut words = Vec::from(["docker", "run", "--rm", "-i"].map(str::to_owned));
        if let Some(path) = fixture {
            words.extend(["-v".to_owned(), format!("{0}:{0}", path.display())]);
        }
        // By name only: docker takes the value from our environment, so no process list shows it.
        for name in self.env.keys() {
            words.extend(["-e".to_owned(), name.clone()]);
        }
        words.push(image.to_owned());
        words
    }

    /// Registers for redaction every credential that reaching this server involves.
    pub fn protect_secrets(&self) {
        self.identities.iter().for_each(Identity::protect_secrets);
        let starter = self.starter(None).map(Endpoint::Command);
        for endpoint in self.endpoint(None).into_iter().chain(starter) {
            endpoint.protect_secrets();
        }
    }

    /// The end of a command line that reaches this server as this does.
    pub fn as_arguments(&self) -> String {
        if let Some(first) = self.identities.first() {
            return self.reached_by(first).as_arguments();
        }
        let mut words = Vec::new();
        if self.requires_sandbox() {
            words.push("--sandbox".to_owned());
        }
        words.extend(self.state_arguments());
        if self.is_ours_to_start() {
            for (name, value) in &self.env {
                words.push(if !redact::hides_variable(name, value) {
                    format!("--env {}", shell_word(&format!("{name}={value}")))
                } else {
                    // A secret is left to the shell's environment.
                    format!("--env {0}=\"${0}\"", shell_word(name))
                });
            }
        }
        if let Some(fixture) = &self.fixture {
            words.push(format!(
                "--fixture {}",
                shell_word(&fixture.to_string_lossy())
            ));
        }
        if let Some(file) = &self.openapi {
            words.push(format!("--openapi {}", shell_word(&file.to_string_lossy())));
        }
        let offered = &self.client_capabilities;
        for root in offered.roots.iter().flatten() {
            words.push(format!("--root {}", shell_word(root)));
        }
        if let Some(text) = offered
            .sampling
            .as_ref()
            .and_then(|it| it["content"]["text"].as_str())
        {
            words.push(format!("--sampling {}", shell_word(text)));
        }
        if let Some(answer) = offered
            .elicitation
            .as_ref()
            .filter(|it| it["action"] == "accept")
        {
            words.push(format!(
                "--elicitation {}",
                shell_word(&answer["content"].to_string())
            ));
        }
        if offered.apps {
            words.push("--apps".to_owned());
        }
        if let Some(image) = &self.docker {
            words.push(format!("--docker {}", shell_word(image)));
        }
        if let (Some(starter), Some(url)) = (self.starter(None), &self.url) {
            let line = Endpoint::Command(starter).to_string();
            words.push(format!(
                "--start {} {}",
                shell_word(&line),
                shell_word(&redact::text(url))
            ));
            return words.join(" ");
        }
        let bare = Self {
            docker: None,
            ..self.clone()
        };
        words.extend(bare.endpoint(None).map(|endpoint| endpoint.as_arguments()));
        words.join(" ")
    }
}

/// A URL with `{{port}}` does not parse, and shares an origin only with itself.
fn is_same_origin(one: &str, other: &str) -> bool {
    match (Remote::parse(one), Remote::parse(other)) {
        (Ok(one), Ok(other)) => one.url.origin() == other.url.origin(),
        _ => one == other,
    }
}

/// Its command line or URL, with secrets redacted.
impl fmt::Display for ServerSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self
            .starter(None)
            .map(Endpoint::Command)
            .map_or_else(|| self.endpoint(None), Ok)
        {
            Ok(endpoint) => endpoint.fmt(f),
            Err(_) => f.write_str("no server"),
        }
    }
}
