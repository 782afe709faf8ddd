//! Reads a library's options. They have the names and the meaning of the keys of a `server` and of `mcprove.yaml`.

use mcprove_base::json;
use mcprove_doc::{Fields, Node, Source};
use mcprove_model::{ServerSpec, server};
use mcprove_runner::{
    config::{self, Config},
    engine::Target,
};
use mcprove_suite::Plan;
use serde_json::Value;

use super::Failure;
use crate::cli::{
    compat::native,
    connection::{self, Connection},
};

/// What the command line has flags for, and neither file a key.
const FLAGS: [&str; 7] = [
    "server",
    "target",
    "config",
    "auth",
    "ca_cert",
    "clean_env",
    "roots",
];

pub fn tree_of(value: &Value) -> Result<Node, Failure> {
    Ok(Source::new("options", json::compact(value))
        .document()
        .map_err(|error| error.message)?)
}

pub struct Options {
    pub config: Config,
    /// What the `MCPROVE_*` variables say, which the options beat.
    environment: Connection,
    target: Option<String>,
    server: ServerSpec,
}

impl Options {
    /// Also gives the fields, from which the caller reads its `own` keys.
    pub fn read<'n>(tree: &'n Node, own: &[&str]) -> Result<(Self, Fields<'n>), Failure> {
        let settings = config::KEYS
            .into_iter()
            .filter(|key| !["version", "targets", "serve", "sandbox"].contains(key));
        let known: Vec<&str> = server::KEYS
            .into_iter()
            .chain(FLAGS)
            .chain(own.iter().copied())
            .chain(settings)
            .collect();
        let fields = tree.fields(&known)?;

        let mut environment: Connection = native::defaults()?;
        let path = |key| fields.read(key, |path| Ok(path.string()?.into()));
        environment.config = path("config")?.or(environment.config);
        environment.ca_cert = path("ca_cert")?.or(environment.ca_cert);
        environment.auth = fields.read("auth", Node::string)?.or(environment.auth);
        environment.server = fields.read("server", Node::string)?.or(environment.server);
        let mut config = environment.config()?;
        config.overlay(fields)?;

        let mut server = ServerSpec::from_fields(fields)?;
        // A program has its own way to read a variable, so a `$` in these is only a `$`.
        server.env = fields.read_or_default("env", Node::string_map)?;
        server.headers = fields
            .read_or_default("headers", Node::string_map)?
            .into_iter()
            .collect();
        server.identities = fields.read_or_default("identities", |all| {
            server::Identity::read_all(all, Node::string_map)
        })?;
        server.clean_env = fields.read_or_default("clean_env", Node::boolean)?;
        if let Some(roots) = fields.read("roots", Node::strings)? {
            server.client_capabilities.roots = Some(roots);
        }
        let target = fields.read("target", Node::string)?;
        Ok((
            Self {
                config,
                environment,
                target,
                server,
            },
            fields,
        ))
    }

    pub fn target(&self) -> Result<Target, Failure> {
        let named = self
            .environment
            .named_target(self.target.as_deref(), &self.config)?;
        let replaces_default = self.server.names_a_server()
            || (named.is_some() && !connection::is_configured(self.target.as_deref()));
        let default = || connection::default_target(&self.config).map(Target::Server);
        let base = match named.or_else(default) {
            _ if self.server.names_a_server() => ServerSpec::default(),
            Some(Target::Server(server)) => server,
            Some(path) => return Ok(path),
            None => {
                return Err(
                    "no server was given: give `command` or `url`, or a target in mcprove.yaml"
                        .to_owned()
                        .into(),
                );
            }
        };
        let mut server = base
            .overlaid(&self.environment.server_flags(&self.config)?)
            .overlaid(&self.server);
        if replaces_default {
            server = connection::in_place_of_default(server, &self.config);
        }
        server.protect_secrets();
        Ok(Target::Server(server))
    }

    pub fn server(&self) -> Result<ServerSpec, Failure> {
        Ok(connection::live(self.target()?)?)
    }

    /// For a suite, whose files name servers of their own.
    pub fn plan(&self) -> Result<Plan, Failure> {
        let mut plan = self
            .environment
            .plan(self.target.as_deref(), &self.config)?;
        plan.server = plan.server.overlaid(&self.server);
        Ok(plan)
    }
}
