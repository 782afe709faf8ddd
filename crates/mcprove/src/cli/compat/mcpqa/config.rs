//! Gatekeeper's YAML. A setting that cannot be honoured is accepted only at its old default, which asks for nothing.

use std::{collections::BTreeMap, ops::RangeInclusive, path::Path};

use mcprove_ai::llm::Dialect;
use mcprove_base::Limits;
use mcprove_doc::{DocError, Fields, Node, Parsed, Source};
use mcprove_model::Gate;
use mcprove_runner::config::parse_mode;

use super::validators::{self, REVIEW, SUMMARY};

pub const TRANSPORTS: [&str; 5] = ["stdio", "sse", "http", "mock", "null"];

#[derive(Default)]
pub struct Config {
    pub mode: Option<String>,
    pub gates: Option<Vec<Gate>>,
    pub seconds: Option<u64>,
    pub seconds_per_gate: Option<u64>,
    pub server: Server,
    pub disabled_gates: Vec<Gate>,
    pub strict_gates: Vec<Gate>,
    pub disabled_validators: Vec<String>,
    pub call_timeout_ms: Option<u64>,
    pub llm: Llm,
    pub formats: Option<Vec<String>>,
    pub output_dir: Option<String>,
    pub transcript_dir: Option<String>,
    pub trials: Option<u64>,
    pub auto_approve: Option<f64>,
}

#[derive(Default)]
pub struct Server {
    pub transport: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub connect_timeout_ms: Option<u64>,
    pub request_timeout_ms: Option<u64>,
    /// For gates 6, 7 and 8.
    pub paths: [Option<String>; 3],
}

#[derive(Default)]
pub struct Llm {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub key: Option<String>,
    pub base_url: Option<String>,
    pub most_tokens: Option<u64>,
    pub threshold: Option<f64>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, DocError> {
        let source = Source::read(path, &Limits::default())?;
        Self::read(&source.document()?).map_err(|problem| source.error(problem))
    }

    pub fn mode(&self) -> &str {
        self.mode.as_deref().unwrap_or("strict")
    }

    fn read(root: &Node) -> Parsed<Self> {
        let top = root.fields(&["pipeline", "server", "gates", "reporting", "semantic"])?;
        let mut config = Self {
            server: top.read_or_default("server", read_server)?,
            ..Self::default()
        };
        let section = |name, keys: &[&str]| top.read(name, |node| node.fields(keys));
        if let Some(pipeline) = section(
            "pipeline",
            &[
                "mode",
                "enabledGates",
                "timeoutSeconds",
                "gateTimeoutSeconds",
            ],
        )? {
            config.mode =
                pipeline.read("mode", |mode| mode.parse(parse_mode).and(mode.string()))?;
            config.gates = pipeline.read("enabledGates", |list| list.each(gate_number))?;
            config.seconds = pipeline.read("timeoutSeconds", within(1..=u32::MAX.into()))?;
            config.seconds_per_gate =
                pipeline.read("gateTimeoutSeconds", within(1..=u32::MAX.into()))?;
        }
        if let Some(reporting) = section("reporting", &["formats", "outputDir", "transcriptDir"])? {
            config.formats = reporting.read("formats", |list| {
                list.each(one_of(&["console", "json", "html", "sarif"]))
            })?;
            config.output_dir = reporting.read("outputDir", Node::string)?;
            config.transcript_dir = reporting.read("transcriptDir", Node::string)?;
        }
        if let Some(semantic) = section("semantic", &["trials", "autoApproveThreshold"])? {
            config.trials = semantic.read("trials", within(1..=20))?;
            config.auto_approve = semantic.read("autoApproveThreshold", score)?;
        }
        for (number, gate) in top.read_or_default("gates", Node::entries)? {
            config.read_gate(
                gate_number(number)?,
                gate.fields(&["enabled", "failOnWarn", "validators"])?,
            )?;
        }
        Ok(config)
    }

    fn read_gate(&mut self, number: Gate, gate: Fields) -> Parsed<()> {
        self.disabled_gates
            .extend(is_disabled(gate)?.then_some(number));
        self.strict_gates.extend(
            gate.read_or_default("failOnWarn", Node::boolean)?
                .then_some(number),
        );
        let Some(validators) = gate.get("validators") else {
            return Ok(());
        };
        let names = validators::of_gate(number)
            .into_iter()
            .map(|validator| validator.name);
        validators.fields(
            &names
                .chain((number == Gate::Judge).then_some("llm"))
                .collect::<Vec<_>>(),
        )?;
        validators
            .entries()?
            .iter()
            .try_for_each(|(name, options)| self.read_validator(name.key(), options))
    }

    fn read_validator(&mut self, name: &str, node: &Node) -> Parsed<()> {
        let own: &[&str] = match name {
            "description-quality" => &["minLength", "maxLength"],
            "idempotency" => &["repeatCount"],
            "timeout" => &["timeoutMs"],
            "description-accuracy" => &["threshold"],
            "llm" => &[
                "provider",
                "model",
                "apiKey",
                "baseUrl",
                "temperature",
                "maxTokens",
            ],
            _ => &[],
        };
        let options = node.fields(&[&["enabled"], own].concat())?;
        let by_content = "descriptions are judged by what they say, not by their length";
        only_at(options, "minLength", 20.0, by_content)?;
        only_at(options, "maxLength", 2000.0, by_content)?;
        only_at(
            options,
            "repeatCount",
            3.0,
            "the number of repeats is fixed",
        )?;
        only_at(
            options,
            "temperature",
            0.0,
            "mcprove does not set a temperature",
        )?;
        self.call_timeout_ms = options
            .read("timeoutMs", within(1..=u32::MAX.into()))?
            .or(self.call_timeout_ms);
        self.llm.threshold = options.read("threshold", score)?.or(self.llm.threshold);
        if name == "llm" {
            self.llm = Llm {
                provider: options.read("provider", |it| {
                    it.parse(str::parse::<Dialect>).and(it.string())
                })?,
                model: options.read("model", Node::string)?,
                key: options.read("apiKey", Node::string)?,
                base_url: options.read("baseUrl", Node::string)?,
                most_tokens: options.read("maxTokens", within(1..=u32::MAX.into()))?,
                threshold: self.llm.threshold,
            };
        }
        if is_disabled(options)? {
            if ["llm", SUMMARY, REVIEW].contains(&name) {
                return Err(node.problem(format!(
                    "turning `{name}` off is not supported: turn its whole gate off"
                )));
            }
            self.disabled_validators.push(name.to_owned());
        }
        Ok(())
    }
}

fn read_server(node: &Node) -> Parsed<Server> {
    let keys = "transport command args env url headers sessionId connectTimeout requestTimeout skillPath extensionPath packagePath";
    let fields = node.fields(&keys.split(' ').collect::<Vec<_>>())?;
    if let Some(session) = fields.get("sessionId") {
        return Err(session
            .problem("`sessionId` is not supported: mcprove opens and ends sessions of its own"));
    }
    let path = |key| fields.read(key, Node::string);
    Ok(Server {
        transport: fields.read("transport", one_of(&TRANSPORTS))?,
        command: fields.read("command", Node::string)?,
        args: fields.read_or_default("args", Node::strings)?,
        env: fields.read_or_default("env", Node::string_map)?,
        url: fields.read("url", Node::string)?,
        headers: fields.read_or_default("headers", Node::string_map)?,
        connect_timeout_ms: fields.read("connectTimeout", within(1..=u32::MAX.into()))?,
        request_timeout_ms: fields.read("requestTimeout", within(1..=u32::MAX.into()))?,
        paths: [
            path("skillPath")?,
            path("extensionPath")?,
            path("packagePath")?,
        ],
    })
}

fn is_disabled(fields: Fields) -> Parsed<bool> {
    Ok(fields.read("enabled", Node::boolean)? == Some(false))
}

fn gate_number(node: &Node) -> Parsed<Gate> {
    node.parse(Gate::parse)
}

fn score(node: &Node) -> Parsed<f64> {
    node.parse(crate::cli::llm::score)
}

fn within(range: RangeInclusive<u64>) -> impl Fn(&Node) -> Parsed<u64> {
    move |node| {
        let number = Some(node.count()? as u64).filter(|number| range.contains(number));
        number.ok_or_else(|| {
            node.problem(format!(
                "expected a number from {} to {}",
                range.start(),
                range.end()
            ))
        })
    }
}

fn one_of(choices: &[&str]) -> impl Fn(&Node) -> Parsed<String> {
    |node| match node.str()? {
        given if choices.contains(&given) => Ok(given.to_owned()),
        _ => Err(node.problem(format!("expected one of {}", choices.join(", ")))),
    }
}

fn only_at(fields: Fields, key: &str, usual: f64, why: &str) -> Parsed<()> {
    match fields.get(key) {
        Some(node) if node.json()?.as_f64() != Some(usual) => {
            Err(node.problem(format!("`{key}` is not supported: {why}; remove it")))
        }
        _ => Ok(()),
    }
}
