//! Reads `mcprove.yaml`.

use std::path::{Path, PathBuf};

use mcprove_base::{Limits, text};
use mcprove_doc::{DocError, Fields, Node, Parsed, Source};
use mcprove_model::{Gate, Revision, ServerSpec, Severity};
use mcprove_rules::{Thresholds, parse_rule};

use crate::{Glob, Ignore, Settings};

pub const FILE_NAME: &str = mcprove_suite::CONFIG_FILE_NAME;

pub const KEYS: [&str; 29] = [
    "version",
    "targets",
    "fixture",
    "protocol",
    "timeout",
    "discovery_timeout",
    "start_timeout",
    "retry",
    "retry_delay",
    "sandbox",
    "allow",
    "reads",
    "active",
    "instrument",
    "seed",
    "budget",
    "gates",
    "clients",
    "mode",
    "strict",
    "arguments",
    "values",
    "map",
    "stubs",
    "thresholds",
    "severities",
    "ignore",
    "base_build",
    "serve",
];

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub settings: Settings,
    pub strict: bool,
    pub targets: Vec<(String, ServerSpec)>,
    /// The folder that `{{fixture}}` is a copy of, unless `--fixture` names another.
    pub fixture: Option<PathBuf>,
    /// The shell command that builds the checkout of `compare --base-ref`.
    pub base_build: Option<String>,
    /// What `serve` may read.
    pub served_folders: Vec<PathBuf>,
}

impl Config {
    pub fn load(path: &Path, limits: &Limits) -> Result<Self, DocError> {
        let source = Source::read(path, limits)?;
        if source.documents()?.is_empty() {
            return Ok(Self::default());
        }
        let mut config =
            Self::read(&source.document()?).map_err(|problem| source.error(problem))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        config.fixture = config.fixture.map(|fixture| folder.join(fixture));
        config.settings.map = config.settings.map.map(|map| folder.join(map));
        config.settings.stubs = config.settings.stubs.map(|stubs| folder.join(stubs));
        for (_, server) in &mut config.targets {
            server.find_openapi_beside(path);
        }
        Ok(config)
    }

    fn read(root: &Node) -> Parsed<Self> {
        let fields = root.fields(&KEYS)?;
        fields.require_version_one()?;
        let target = |(name, server): &(Node, Node)| {
            Ok((name.string()?, usable(ServerSpec::read(server)?, server)?))
        };
        let folders = fields.read_or_default("serve", |serve| {
            serve
                .fields(&["folders"])?
                .read_or_default("folders", Node::strings)
        })?;
        let mut config = Self {
            targets: fields
                .read_or_default("targets", |map| map.entries()?.iter().map(target).collect())?,
            base_build: fields.read("base_build", Node::string)?,
            served_folders: folders.into_iter().map(PathBuf::from).collect(),
            ..Self::default()
        };
        config.overlay(fields)?;
        Ok(config)
    }

    /// Takes each setting that `fields` gives, and keeps the others.
    pub fn overlay(&mut self, fields: Fields) -> Parsed<()> {
        let globs = |list: &Node| list.each(|glob| glob.parse(Glob::parse));
        let settings = &mut self.settings;
        settings
            .allow
            .extend(fields.read_or_default("allow", globs)?);
        settings
            .reads
            .extend(fields.read_or_default("reads", globs)?);
        settings
            .ignores
            .extend(fields.read_or_default("ignore", |list| list.each(read_ignore))?);
        let severities: Vec<_> = fields.read_or_default("severities", |map| {
            map.entries()?.iter().map(read_severity).collect()
        })?;
        settings.severities.extend(severities);
        set(
            &mut settings.instrument,
            fields.read("instrument", Node::boolean)?,
        );
        set(&mut settings.active, fields.read("active", Node::boolean)?);
        set(
            &mut settings.seed,
            fields.read("seed", |seed| Ok(Some(seed.count()? as u64)))?,
        );
        set(
            &mut settings.stop_at_failed_gate,
            fields.read("mode", |mode| mode.parse(parse_mode))?,
        );
        set(
            &mut settings.arguments,
            fields.read("arguments", read_arguments)?,
        );
        set(&mut settings.values, fields.read("values", Node::object)?);
        set(
            &mut settings.map,
            fields.read("map", |path| Ok(Some(path.string()?.into())))?,
        );
        set(
            &mut settings.stubs,
            fields.read("stubs", |path| Ok(Some(path.string()?.into())))?,
        );
        set(
            &mut settings.thresholds,
            fields.read("thresholds", read_thresholds)?,
        );
        set(
            &mut settings.gates,
            fields.read("gates", |list| list.each(|gate| gate.parse(Gate::parse)))?,
        );
        set(
            &mut settings.sandbox,
            fields.read("sandbox", |mode| mode.parse(str::parse))?,
        );
        set(&mut settings.budget, fields.read("budget", Node::duration)?);

        set(
            &mut settings.clients,
            fields.read("clients", |list| list.each(|name| name.parse(str::parse)))?,
        );
        let wire = &mut settings.wire;
        set(
            &mut wire.revision,
            fields.read("protocol", |name| name.parse(parse_protocol))?,
        );
        set(&mut wire.timeout, fields.read("timeout", Node::duration)?);
        set(
            &mut wire.discovery_timeout,
            fields.read("discovery_timeout", |span| span.duration().map(Some))?,
        );
        set(
            &mut wire.start_timeout,
            fields.read("start_timeout", Node::duration)?,
        );
        set(
            &mut wire.retries,
            fields.read("retry", |count| {
                Ok(count.count()?.try_into().unwrap_or(u32::MAX))
            })?,
        );
        set(
            &mut wire.retry_delay,
            fields.read("retry_delay", Node::duration)?,
        );

        set(&mut self.strict, fields.read("strict", Node::boolean)?);
        set(
            &mut self.fixture,
            fields.read("fixture", |path| Ok(Some(path.string()?.into())))?,
        );
        Ok(())
    }
}

fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(value) = given {
        *setting = value;
    }
}

pub fn parse_protocol(name: &str) -> Result<Option<Revision>, String> {
    if name == "auto" {
        Ok(None)
    } else {
        name.parse().map(Some)
    }
}

/// Whether to stop at the first failed gate.
pub fn parse_mode(name: &str) -> Result<bool, String> {
    match name {
        "strict" => Ok(true),
        "lenient" => Ok(false),
        _ => Err(format!("the modes are strict and lenient, not `{name}`")),
    }
}

fn read_arguments(by_tool: &Node) -> Parsed<serde_json::Value> {
    by_tool
        .entries()?
        .iter()
        .map(|(tool, arguments)| Ok((tool.string()?, arguments.object()?)))
        .collect()
}

fn read_thresholds(node: &Node) -> Parsed<Thresholds> {
    let fields = node.fields(&[
        "discovery",
        "tool_call",
        "memory_per_call",
        "tool_tokens",
        "response_tokens",
    ])?;
    let usual = Thresholds::default();
    let memory = fields.read("memory_per_call", |size| size.parse(text::parse_bytes))?;
    Ok(Thresholds {
        discovery: fields
            .read("discovery", Node::duration)?
            .unwrap_or(usual.discovery),
        tool_call: fields
            .read("tool_call", Node::duration)?
            .unwrap_or(usual.tool_call),
        memory_bytes_per_call: memory.map_or(usual.memory_bytes_per_call, |bytes| bytes as u64),
        tool_tokens: fields
            .read("tool_tokens", Node::count)?
            .unwrap_or(usual.tool_tokens),
        response_tokens: fields
            .read("response_tokens", Node::count)?
            .unwrap_or(usual.response_tokens),
        ..usual
    })
}

fn read_severity((rule, level): &(Node, Node)) -> Parsed<(String, Option<Severity>)> {
    let severity = match level.str()? {
        "error" => Some(Severity::Error),
        "warning" => Some(Severity::Warning),
        "info" => Some(Severity::Info),
        "off" => None,
        _ => return Err(level.problem("the severities are error, warning, info and off")),
    };
    Ok((rule.parse(parse_rule)?, severity))
}

fn read_ignore(node: &Node) -> Parsed<Ignore> {
    if let Ok(rule) = node.str() {
        return Err(node.problem(format!(
            "give a reason too, as in {{rule: {rule}, reason: …}}"
        )));
    }
    let fields = node.fields(&["rule", "subject", "message", "reason"])?;
    Ok(Ignore {
        rule: fields.require("rule")?.parse(parse_rule)?,
        subject: fields.read("subject", |subject| subject.parse(Glob::parse))?,
        message: fields.read("message", Node::string)?,
        reason: fields.require("reason")?.string()?,
    })
}

pub(crate) fn usable(spec: ServerSpec, written: &Node) -> Parsed<ServerSpec> {
    spec.endpoint(None)
        .map_err(|message| written.problem(message))?;
    Ok(spec)
}
