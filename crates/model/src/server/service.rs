//! What runs beside a server in the sandbox, as `--service` and `services` say it.

use std::{fmt, path::PathBuf, str::FromStr};

use mcprove_base::{files, redact, text};
use mcprove_doc::{Node, Parsed};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::read_command;
use crate::{Effect, target::expand_variables};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Service {
    Postgres(Database),
    Redis(Database),
    Custom { command: Vec<String>, ready: Ready },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Database {
    /// Where the server looks for it, if its command and variables do not tell.
    pub url: Option<String>,
    /// A command that sets it up. It runs before the seeds.
    pub migrate: Vec<String>,
    /// Files of statements, or folders of them.
    pub seed: Vec<PathBuf>,
}

/// How to tell that a service has started.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ready {
    /// It takes connections there.
    Port(u16),
    /// This succeeds.
    Command(Vec<String>),
}

impl Service {
    /// The flag's value for what usually listens where a connection was refused.
    pub fn wanted_by(effect: &Effect) -> Option<&'static str> {
        let Effect::Connected { address } = effect else {
            return None;
        };
        // The name of PostgreSQL's socket ends in its port too.
        match address.rsplit([':', '.']).next()? {
            "5432" => Some("postgres:SCHEMA.sql"),
            "6379" => Some("redis"),
            _ => None,
        }
    }

    pub fn database(&self) -> Option<&Database> {
        match self {
            Self::Postgres(database) | Self::Redis(database) => Some(database),
            Self::Custom { .. } => None,
        }
    }

    /// Its kind, or the program of a custom one.
    pub fn name(&self) -> &str {
        match self {
            Self::Postgres(_) => "postgres",
            Self::Redis(_) => "redis",
            Self::Custom { command, .. } => command.first().map_or("", String::as_str),
        }
    }

    fn named(name: &str, database: Database) -> Result<Self, String> {
        match name {
            "postgres" | "postgresql" => Ok(Self::Postgres(database)),
            "redis" => Ok(Self::Redis(database)),
            _ => Err(format!(
                "the services are postgres and redis, not {}; give any other as \
                 {{command, ready}} under `services` in mcprove.yaml",
                text::quote(name)
            )),
        }
    }

    /// `postgres:schema.sql`, `postgres: {…}` or `{command, ready}`.
    pub(super) fn read(node: &Node) -> Parsed<Self> {
        if !node.is_map() {
            return node.parse(str::parse);
        }
        match node.entries()? {
            [(name, settings)] if !["command", "ready"].contains(&name.key()) => {
                let database = Database::read(settings)?;
                name.parse(|name| Self::named(name, database))
            }
            _ => {
                let fields = node.fields(&["command", "ready"])?;
                Ok(Self::Custom {
                    command: read_command(fields.require("command")?)?,
                    ready: Ready::read(fields.require("ready")?)?,
                })
            }
        }
    }

    /// The value of `--service` that says all of it, if one can.
    pub(super) fn as_flag(&self) -> Option<String> {
        let Database { url, migrate, seed } = self.database()?;
        match (url, &migrate[..], &seed[..]) {
            (None, [], []) => Some(self.name().to_owned()),
            (None, [], [file]) => Some(format!("{}:{}", self.name(), files::portable(file))),
            _ => None,
        }
    }

    /// As `read` takes it.
    pub(super) fn written(&self) -> Value {
        if let Some(short) = self.as_flag() {
            return short.into();
        }
        match self {
            Self::Postgres(database) | Self::Redis(database) => {
                json!({self.name(): database.written()})
            }
            Self::Custom { command, ready } => json!({
                "command": redact::words(command),
                "ready": match ready {
                    Ready::Port(port) => json!(port),
                    Ready::Command(words) => json!(redact::words(words)),
                },
            }),
        }
    }
}

impl FromStr for Service {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let (name, file) = given.split_once(':').unwrap_or((given, ""));
        if file.starts_with("//") {
            return Err(
                "a service takes a seed, as in postgres:schema.sql; give the connection \
                string to the server, as with --env DATABASE_URL=…"
                    .into(),
            );
        }
        let mut database = Database::default();
        if !file.is_empty() {
            database.seed.push(file.into());
        }
        Self::named(name, database)
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the service {}", text::quote(self.name()))
    }
}

impl Database {
    /// Its settings, or just its seeds.
    fn read(node: &Node) -> Parsed<Self> {
        if node.is_null() {
            return Ok(Self::default());
        }
        if !node.is_map() {
            return Ok(Self {
                seed: read_seeds(node)?,
                ..Self::default()
            });
        }
        let fields = node.fields(&["seed", "migrate", "url"])?;
        Ok(Self {
            url: fields.read("url", |url| url.str().map(expand_variables))?,
            migrate: fields.read_or_default("migrate", read_command)?,
            seed: fields.read_or_default("seed", read_seeds)?,
        })
    }

    fn written(&self) -> Value {
        let mut written = json!({});
        if let Some(url) = &self.url {
            written["url"] = super::yaml::written_url(url).into();
        }
        if !self.migrate.is_empty() {
            written["migrate"] = redact::words(&self.migrate).into();
        }
        if !self.seed.is_empty() {
            written["seed"] = self.seed.iter().map(|it| files::portable(it)).collect();
        }
        written
    }
}

fn read_seeds(node: &Node) -> Parsed<Vec<PathBuf>> {
    let path = |node: &Node| node.str().map(PathBuf::from);
    match node.list() {
        Ok(_) => node.each(path),
        Err(_) => Ok(vec![path(node)?]),
    }
}

impl Ready {
    fn read(node: &Node) -> Parsed<Self> {
        if node.str().is_ok_and(crate::target::is_url) {
            return Err(node.problem("`ready` is a port, or a command such as `curl -f URL`"));
        }
        match node.integer().map(u16::try_from) {
            Ok(Ok(port @ 1..)) => Ok(Self::Port(port)),
            Ok(_) => Err(node.problem("a port is a number from 1 to 65535")),
            Err(_) => read_command(node).map(Self::Command),
        }
    }
}
