//! The flags that say which server to reach, and how. Flag beats environment beats `mcprove.yaml`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use mcprove_base::{
    Limits, json,
    text::{self, parse_duration},
};
use mcprove_model::{
    Endpoint, ServerSpec, Transport,
    server::{ClientCapabilities, Identity, SandboxMode, Service},
    target::{is_url, split_command},
};
use mcprove_runner::{
    Glob,
    config::{self, Config},
    engine::Target,
};
use mcprove_suite::Plan;
use mcprove_wire::auth::{self, Auth, Store};
use serde_json::Value;

use super::{Usage, limits::LimitFlags, sign_in::SignIn};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Server")]
pub struct Connection {
    /// The server as one string: a URL, or a command split as a shell would
    #[arg(
        long,
        value_name = "COMMAND|URL",
        env = "MCPROVE_SERVER",
        hide_env_values = true
    )]
    pub server: Option<String>,
    /// The command that makes the server listen at its URL, which may hold {{port}}
    #[arg(
        long,
        value_name = "COMMAND",
        env = "MCPROVE_START",
        hide_env_values = true
    )]
    pub start: Option<String>,
    /// [default: auto]
    #[arg(long, value_name = "auto|stdio|http|sse", env = "MCPROVE_TRANSPORT")]
    pub transport: Option<String>,
    /// A revision such as 2025-11-25; `test` also takes `all` [default: auto]
    #[arg(long, value_name = "auto|REVISION", env = "MCPROVE_PROTOCOL")]
    pub protocol: Option<String>,
    /// An HTTP header (repeatable)
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    pub header: Vec<String>,
    /// A bearer token
    #[arg(
        long,
        value_name = "TOKEN",
        env = "MCPROVE_AUTH",
        hide_env_values = true
    )]
    pub auth: Option<String>,
    /// A user and their bearer token. With two, `check` tries the first's data as the second (repeatable)
    #[arg(long, value_name = "NAME=TOKEN")]
    identity: Vec<String>,
    /// A variable for the server's environment (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    pub env: Vec<String>,
    /// Give the server only PATH, HOME and the like, not the whole environment
    #[arg(long)]
    clean_env: bool,
    /// A folder that the server gets a throwaway copy of, as {{fixture}}
    #[arg(long, value_name = "DIR")]
    pub fixture: Option<PathBuf>,
    /// Run the server where all that it writes is thrown away, and it has no network
    #[arg(long, value_name = "auto|require|off", env = "MCPROVE_SANDBOX", num_args = 0..=1, require_equals = true, default_missing_value = "require")]
    pub sandbox: Option<SandboxMode>,
    /// Start a database in the sandbox, where the server looks for its own (repeatable)
    #[arg(
        long,
        value_name = "postgres[:SEED.sql]|redis[:SEED]",
        hide_short_help = true
    )]
    service: Vec<Service>,
    /// With no sandbox: the server's data may be lost, so call every tool
    #[arg(long, hide_short_help = true)]
    disposable: bool,
    /// With no sandbox: the command that puts the server's data back. Implies --disposable
    #[arg(long, value_name = "COMMAND", hide_short_help = true)]
    reset: Option<String>,
    /// Stand in for the API that the server wraps, from this OpenAPI description
    #[arg(long, value_name = "FILE")]
    openapi: Option<PathBuf>,
    /// Do not watch a Node or Python server's exceptions and lines, as `check`, `test` and `compare` would
    #[arg(long)]
    no_instrument: bool,
    /// Run the server's command in this Docker image, or with no command its entry point
    #[arg(long, value_name = "IMAGE")]
    pub docker: Option<String>,
    /// Offer the server this folder as a root (repeatable)
    #[arg(long, value_name = "PATH")]
    root: Vec<String>,
    /// Answer the server's sampling requests with this text
    #[arg(long, value_name = "TEXT")]
    sampling: Option<String>,
    /// Accept the server's elicitation requests with this content
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    elicitation: Option<Value>,
    /// Declare MCP Apps, so that tools for hosts with pages appear. `check` always does
    #[arg(long)]
    apps: bool,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", env = "MCPROVE_CA_CERT")]
    pub ca_cert: Option<PathBuf>,
    /// For each request [default: 30s]
    #[arg(long, value_name = "DURATION", env = "MCPROVE_TIMEOUT", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// For each page of a list [default: --timeout]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    discovery_timeout: Option<Duration>,
    /// From launch to the first answer [default: 30s]
    #[arg(long, value_name = "DURATION", env = "MCPROVE_START_TIMEOUT", value_parser = parse_duration)]
    pub start_timeout: Option<Duration>,
    /// Further tries at connecting, and after HTTP 429 or 503 [default: 0]
    #[arg(long, value_name = "N", env = "MCPROVE_RETRY")]
    pub retry: Option<u32>,
    /// [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    retry_delay: Option<Duration>,
    /// Settings [default: mcprove.yaml, if there is one here]
    #[arg(long, value_name = "FILE", env = "MCPROVE_CONFIG")]
    pub config: Option<PathBuf>,
    /// The command that starts the server
    #[arg(last = true, value_name = "COMMAND", help_heading = None::<&str>)]
    pub command: Vec<String>,
    #[command(flatten)]
    pub sign_in: SignIn,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Generated calls")]
pub struct Calls {
    #[command(flatten)]
    pub policy: CallPolicy,
    /// Makes generated values repeat
    #[arg(long, value_name = "N", env = "MCPROVE_SEED")]
    pub seed: Option<u64>,
    /// A map that `mcprove map --output` saved, to use in place of finding one
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// Stand in for the API that the server wraps, from these stubs or this recording
    #[arg(long, value_name = "FILE")]
    stubs: Option<PathBuf>,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Generated calls")]
pub struct CallPolicy {
    /// Outside the sandbox, also call tools that match although they may write. They really run (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = Glob::parse)]
    pub allow: Vec<Glob>,
    /// Outside the sandbox, treat unannotated tools that match as read-only (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = Glob::parse)]
    pub reads: Vec<Glob>,
    /// With no sandbox, send injection probes and a model's calls to open-world tools and to other machines too
    #[arg(long)]
    active: bool,
}

/// `--sandbox` for the commands that use it unasked, where it mostly comes with a value.
pub fn sandbox_by_default(flag: clap::Arg) -> clap::Arg {
    flag.require_equals(false).help("Call every tool, in a sandbox that throws away what it writes and has no network [default: auto]")
}

impl CallPolicy {
    pub fn apply(self, config: &mut Config) {
        let settings = &mut config.settings;
        settings.allow.extend(self.allow);
        settings.reads.extend(self.reads);
        settings.active |= self.active;
    }
}

impl Calls {
    pub fn apply(self, config: &mut Config) {
        self.policy.apply(config);
        let settings = &mut config.settings;
        settings.seed = self.seed.or(settings.seed);
        settings.map = self.map.or(settings.map.take());
        settings.stubs = self.stubs.or(settings.stubs.take());
    }
}

impl Connection {
    /// The configuration file with the flags laid over it.
    pub fn config(&self) -> Result<Config, Usage> {
        let mut config = load_config(self.config.as_deref(), self.limits.limits())?;
        config.settings.instrument &= !self.no_instrument;
        let wire = &mut config.settings.wire;
        wire.revision = self
            .protocol
            .as_deref()
            .map(config::parse_protocol)
            .transpose()?
            .unwrap_or(wire.revision);
        wire.timeout = self.timeout.unwrap_or(wire.timeout);
        wire.discovery_timeout = self.discovery_timeout.or(wire.discovery_timeout);
        wire.start_timeout = self.start_timeout.unwrap_or(wire.start_timeout);
        wire.retries = self.retry.unwrap_or(wire.retries);
        wire.retry_delay = self.retry_delay.unwrap_or(wire.retry_delay);
        wire.ca_cert = self.ca_cert.clone();
        wire.auth = Auth::new(self.sign_in.settings()?);
        self.ca_cert
            .as_deref()
            .map(mcprove_wire::read_certificates)
            .transpose()?;
        Ok(config)
    }

    /// What the flags say about any server.
    pub fn server_flags(&self, config: &Config) -> Result<ServerSpec, Usage> {
        let variable = |pair: &String| {
            pair.split_once('=')
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .ok_or("--env takes KEY=VALUE")
        };
        let mut headers = self
            .header
            .iter()
            .map(|header| parse_header(header))
            .collect::<Result<Vec<_>, _>>()?;
        if let Some(token) = self
            .auth
            .as_deref()
            .map(str::trim)
            .filter(|token| !token.is_empty())
        {
            headers.push(parse_header(&format!(
                "Authorization: Bearer {}",
                token.strip_prefix("Bearer ").unwrap_or(token)
            ))?);
        }
        let mut identities: Vec<Identity> = Vec::new();
        for pair in &self.identity {
            let identity = Identity::parse(pair)?;
            if identities.iter().any(|it| it.name == identity.name) {
                return Err("two --identity flags have the same NAME".into());
            }
            identities.push(identity);
        }
        Ok(ServerSpec {
            identities,
            transport: self
                .transport
                .as_deref()
                .filter(|name| *name != "auto")
                .map(str::parse)
                .transpose()?,
            env: self.env.iter().map(variable).collect::<Result<_, _>>()?,
            headers,
            start: command_of("--start", self.start.as_deref())?,
            services: self.service.clone(),
            disposable: self.disposable,
            reset: command_of("--reset", self.reset.as_deref())?,
            clean_env: self.clean_env,
            docker: self.docker.clone(),
            openapi: self.openapi.clone(),
            sandbox: self.sandbox,
            fixture: self.fixture.clone().or(config.fixture.clone()),
            client_capabilities: ClientCapabilities {
                roots: (!self.root.is_empty()).then(|| self.root.clone()),
                sampling: self
                    .sampling
                    .clone()
                    .map(|text| ClientCapabilities::sampled(Some(text), None, None)),
                elicitation: self.elicitation.clone().map(ClientCapabilities::accepted),
                apps: self.apps,
            },
            ..ServerSpec::default()
        })
    }

    /// For a suite, whose files name servers of their own.
    pub fn plan(&self, positional: Option<&str>, config: &Config) -> Result<Plan, Usage> {
        let target = self
            .named_target(positional, config)?
            .map(live)
            .transpose()?;
        Ok(Plan {
            server: target
                .unwrap_or_default()
                .overlaid(&self.server_flags(config)?),
            default_server: default_target(config).filter(|_| !is_configured(positional)),
            targets: config.targets.clone(),
            ..Plan::default()
        })
    }

    /// What the command line names, before any flags are applied to it.
    pub fn named_target(
        &self,
        positional: Option<&str>,
        config: &Config,
    ) -> Result<Option<Target>, Usage> {
        let is_flag = self.server.is_some() && self.server != std::env::var("MCPROVE_SERVER").ok();
        if usize::from(positional.is_some())
            + usize::from(!self.command.is_empty())
            + usize::from(is_flag)
            > 1
        {
            return Err("give the server once: as TARGET, after `--`, or with --server".into());
        }
        Ok(match (positional, &self.server) {
            (Some(word), _) => Some(resolve(word, config)?),
            _ if !self.command.is_empty() => {
                Some(Target::Server(Endpoint::command(&self.command)?.into()))
            }
            (_, Some(line)) => Some(Target::Server(ServerSpec::parse(line)?)),
            _ => None,
        })
    }

    pub fn target(&self, positional: Option<&str>, config: &Config) -> Result<Target, Usage> {
        let Some(named) = self.named_target(positional, config)? else {
            // An image has an entry point of its own.
            let in_image = || self.docker.is_some().then(ServerSpec::default);
            let default = default_target(config).or_else(in_image).ok_or(
                "no server was given: add a URL, or `-- command args…` at the end of the line",
            )?;
            return self.with_flags(Target::Server(default), config);
        };
        Ok(match self.with_flags(named, config)? {
            Target::Server(server) if !is_configured(positional) => {
                Target::Server(in_place_of_default(server, config))
            }
            other => other,
        })
    }

    pub fn with_flags(&self, target: Target, config: &Config) -> Result<Target, Usage> {
        let flags = self.server_flags(config)?;
        let Target::Server(server) = target else {
            return Ok(target);
        };
        match flags.transport {
            Some(Transport::Stdio) if server.command.is_none() => {
                return Err("--transport stdio needs a command, not a URL".into());
            }
            Some(other @ (Transport::Http | Transport::Sse)) if server.url.is_none() => {
                return Err(format!("--transport {other} needs a URL").into());
            }
            _ => {}
        }
        let server = server.overlaid(&flags);
        server.protect_secrets();
        Ok(Target::Server(server))
    }

    /// For the commands that need a live server.
    pub fn server(&self, positional: Option<&str>, config: &Config) -> Result<ServerSpec, Usage> {
        live(self.target(positional, config)?)
    }

    pub fn names_a_server(&self) -> bool {
        !self.command.is_empty() || self.server.is_some()
    }
}

pub fn load_config(given: Option<&Path>, limits: Limits) -> Result<Config, Usage> {
    let path = given.or(Some(Path::new(config::FILE_NAME)).filter(|path| path.exists()));
    let mut config = path
        .map(|path| Config::load(path, &limits))
        .transpose()?
        .unwrap_or_default();
    config.settings.wire.limits = limits;
    config.settings.wire.auth = Auth::new(auth::Settings {
        store: Store::usual(),
        ..Default::default()
    });
    Ok(config)
}

pub fn live(target: Target) -> Result<ServerSpec, Usage> {
    match target {
        Target::Server(server) => Ok(server),
        Target::Path(path) => Err(format!(
            "{0} is a file, but a server is needed; to run it, write `-- {0}`",
            path.display()
        )
        .into()),
    }
}

/// The target called `default`, or the only one.
pub fn default_target(config: &Config) -> Option<ServerSpec> {
    let named = config.targets.iter().find(|(name, _)| name == "default");
    named
        .or(config.targets.first().filter(|_| config.targets.len() == 1))
        .map(|(_, server)| server.clone())
}

/// Whether TARGET is the name of a server that a file describes in full.
pub fn is_configured(positional: Option<&str>) -> bool {
    positional.is_some_and(|word| !is_url(word))
}

pub fn in_place_of_default(server: ServerSpec, config: &Config) -> ServerSpec {
    match default_target(config) {
        Some(default) => server.in_place_of(&default),
        None => server,
    }
}

pub fn resolve(word: &str, config: &Config) -> Result<Target, Usage> {
    if is_url(word) {
        return Ok(Target::Server(ServerSpec::parse(word)?));
    }
    if let Some((_, server)) = config.targets.iter().find(|(name, _)| name == word) {
        return Ok(Target::Server(server.clone()));
    }
    if Path::new(word).exists() {
        return Ok(Target::Path(word.into()));
    }
    if let Some((file, name)) = word
        .rsplit_once('#')
        .filter(|(file, _)| Path::new(file).is_file())
    {
        return Ok(Target::Server(mcprove_runner::client_entry::read(
            Path::new(file),
            name,
            &config.settings.wire.limits,
        )?));
    }
    let hint = match text::did_you_mean(word, config.targets.iter().map(|(name, _)| name.as_str()))
    {
        hint if hint.is_empty() => {
            "; a command goes after `--`, and a URL starts with http:// or https://".to_owned()
        }
        hint => hint,
    };
    Err(format!("`{word}` is not a URL, a file or a target in mcprove.yaml{hint}").into())
}

fn command_of(flag: &str, line: Option<&str>) -> Result<Vec<String>, String> {
    match line.map(split_command).transpose()? {
        Some(words) if words.is_empty() => Err(format!("{flag} needs a command")),
        words => Ok(words.unwrap_or_default()),
    }
}

/// The error never repeats the header, which may be a credential.
fn parse_header(header: &str) -> Result<(String, String), &'static str> {
    let (name, value) = header
        .split_once([':', '='])
        .ok_or("--header takes NAME: VALUE")?;
    let is_legal = !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && !value.contains(char::is_control);
    if is_legal {
        Ok((name.to_owned(), value.trim().to_owned()))
    } else {
        Err("a header has characters that HTTP does not allow")
    }
}

pub fn json_object(given: &str) -> Result<Value, String> {
    let value =
        json::parse(given, mcprove_base::Limits::DEEPEST).map_err(|error| error.to_string())?;
    match json::rounded_integer(given) {
        Some((_, message)) => Err(message),
        None if value.is_object() => Ok(value),
        None => Err("expected a JSON object".into()),
    }
}
