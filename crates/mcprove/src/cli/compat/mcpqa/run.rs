//! `mcpqa run`: the flags laid over the configuration, and both turned into a `check`.

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use mcprove_base::redact;
use mcprove_model::{Endpoint, Gate, report::Verdict, target::split_command};
use mcprove_report::terminal::safe;
use mcprove_runner::config::parse_mode;

use super::{
    USUAL_DB_DIR, compare,
    config::{Config, TRANSPORTS},
    report, validators,
};
use crate::cli::{
    Outcome, Usage, check,
    compat::{native, refuse},
    connection::Connection,
    console,
};

const PROVIDER_VARIABLE: &str = "MCPROVE_LLM_PROVIDER";

#[derive(clap::Args)]
pub struct Args {
    /// Gatekeeper's YAML
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The server's command
    #[arg(long, value_name = "COMMAND", conflicts_with = "server_url")]
    server_cmd: Option<String>,
    /// Its arguments
    #[arg(long, value_name = "A,B,…", allow_hyphen_values = true)]
    server_args: Option<String>,
    /// The server's URL
    #[arg(long, value_name = "URL")]
    server_url: Option<String>,
    #[arg(long, value_parser = TRANSPORTS)]
    transport: Option<String>,
    /// HTTP headers, as a JSON object
    #[arg(long, value_name = "JSON")]
    headers: Option<String>,
    /// For gate 6
    #[arg(long, value_name = "PATH")]
    skill_path: Option<String>,
    /// For gate 7
    #[arg(long, value_name = "PATH")]
    extension_path: Option<String>,
    /// For gate 8
    #[arg(long, value_name = "PATH")]
    package_path: Option<String>,
    /// [default: 1,2,3 for a server, and the gate of each path]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = Gate::parse)]
    gates: Vec<Gate>,
    /// [default: strict]
    #[arg(long, value_parser = ["strict", "lenient"])]
    mode: Option<String>,
    /// [default: ./reports]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<String>,
    /// Ask gate 4's questions N times
    #[arg(long, value_name = "N")]
    trials: Option<u64>,
    /// Save this run as the baseline of its server
    #[arg(long)]
    save_baseline: bool,
    /// Fail if a validator that passed in the baseline no longer does
    #[arg(long)]
    check_regression: bool,
    /// Show what would run, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// Show info and evidence
    #[arg(long)]
    verbose: bool,
    /// The same
    #[arg(long)]
    debug: bool,
    #[arg(long, hide = true)]
    enable_write_tests: bool,
}

pub async fn run(args: Args) -> Outcome {
    let why = "name the tools that may be called under `allow` in mcprove.yaml";
    refuse(args.enable_write_tests, "--enable-write-tests", why)?;
    let config = args.lay_over(
        args.config
            .as_deref()
            .map(Config::load)
            .transpose()?
            .unwrap_or_default(),
    )?;
    refuse_mock(&config)?;
    let mut native = as_check(&config)?;
    native.reporting.verbose = args.verbose || args.debug;
    config.llm.key.iter().for_each(|key| redact::protect(key));
    (native.opinions.llm.model.key, native.time_limit) =
        (config.llm.key.clone(), Some(time_limit(&config)));
    let mut ours = native.connection.config()?;
    ours.settings.strict_gates.extend(&config.strict_gates);
    ours.settings
        .severities
        .extend(rules_turned_off(&config).map(|rule| (rule.to_owned(), None)));
    if args.dry_run {
        console::out(&format!(
            "{}Nothing was run, because of --dry-run.\n",
            plan(&config)
        ))?;
        return Ok(0);
    }
    let finished = check::perform(native, ours).await?;
    let folder = Path::new(config.output_dir.as_deref().unwrap_or("./reports"));
    let pipeline = report::write(&finished, &config, &gates(&config), folder)?;
    let baselines = compare::Baselines::of(&pipeline, folder);
    let is_untested = finished.report.verdict == Verdict::Untested;
    let has_regressed =
        args.check_regression && !is_untested && baselines.has_regressed(args.save_baseline)?;
    if args.save_baseline {
        baselines.save(finished.report.verdict, has_regressed)?;
    }
    Ok(finished.exit_code().max(has_regressed.into()))
}

impl Args {
    fn lay_over(&self, mut config: Config) -> Result<Config, Usage> {
        let server = &mut config.server;
        if self.server_cmd.is_some() || self.server_url.is_some() {
            (server.command, server.url) = (self.server_cmd.clone(), self.server_url.clone());
            server
                .transport
                .take_if(|it| self.server_cmd.is_some() || !["http", "sse"].contains(&it.as_str()));
        }
        server.transport = self.transport.clone().or(server.transport.take());
        if let Some(args) = &self.server_args {
            server.args = args.split(',').map(str::to_owned).collect();
        }
        if let Some(headers) = &self.headers {
            let parsed = serde_json::from_str::<BTreeMap<String, String>>(headers);
            server.headers = parsed.or(Err(
                "--headers takes a JSON object whose values are strings",
            ))?;
        }
        if !self.gates.is_empty() {
            config.gates = Some(self.gates.clone());
        }
        for (index, given) in [&self.skill_path, &self.extension_path, &self.package_path]
            .into_iter()
            .enumerate()
        {
            server.paths[index] = given.clone().or(server.paths[index].take());
            config
                .gates
                .iter_mut()
                .for_each(|gates| gates.extend(given.as_ref().map(|_| Gate::FOR_FILES[index])));
        }
        match endpoint(&config)? {
            Some(Endpoint::Url(_)) | None if self.server_args.is_some() => {
                Err("--server-args is for a command")?
            }
            Some(Endpoint::Command(_)) | None if self.headers.is_some() => {
                Err("--headers is for a URL")?
            }
            _ => {}
        }
        config.mode = self.mode.clone().or(config.mode);
        config.output_dir = self.output_dir.clone().or(config.output_dir);
        config.trials = self.trials.or(config.trials);
        Ok(config)
    }
}

pub fn refuse_mock(config: &Config) -> Result<(), Usage> {
    let why = "for a built-in server, run `mcprove check --demo`";
    refuse(
        config.server.transport.as_deref() == Some("mock"),
        "the transport `mock`",
        why,
    )
}

fn endpoint(config: &Config) -> Result<Option<Endpoint>, String> {
    let server = &config.server;
    let command = |line: &String| {
        let program = if Path::new(line).is_file() {
            vec![line.clone()]
        } else {
            split_command(line)?
        };
        Endpoint::command(&[program, server.args.clone()].concat())
    };
    match (server.transport.as_deref(), &server.command, &server.url) {
        (Some("null"), ..) | (_, None, None) => Ok(None),
        (Some("http" | "sse"), _, Some(url)) | (_, None, Some(url)) => Endpoint::url(url).map(Some),
        (_, Some(line), _) => command(line).map(Some),
    }
}

fn gates(config: &Config) -> Vec<Gate> {
    let of_paths = Gate::FOR_FILES
        .into_iter()
        .zip(&config.server.paths)
        .filter_map(|(gate, path)| path.as_ref().and(Some(gate)));
    let of_paths: Vec<Gate> = of_paths.collect();
    let is_of_files_alone =
        !of_paths.is_empty() && endpoint(config).is_ok_and(|server| server.is_none());
    let mut gates = match &config.gates {
        Some(gates) => gates.clone(),
        None if is_of_files_alone => of_paths,
        None => [
            vec![Gate::Protocol, Gate::Security, Gate::Behaviour],
            of_paths,
        ]
        .concat(),
    };
    gates.retain(|gate| !config.disabled_gates.contains(gate));
    gates.sort();
    gates.dedup();
    gates
}

fn numbers(gates: &[Gate]) -> String {
    gates
        .iter()
        .map(Gate::to_string)
        .collect::<Vec<_>>()
        .join(",")
}

/// The gates share their probes, so they share their time too.
fn time_limit(config: &Config) -> Duration {
    let of_gates = config.seconds_per_gate.unwrap_or(300) * gates(config).len() as u64;
    Duration::from_secs(config.seconds.unwrap_or(1800).min(of_gates))
}

fn as_check(config: &Config) -> Result<check::Args, Usage> {
    let (server, gates) = (&config.server, gates(config));
    if gates.is_empty() {
        return Err("no gate is enabled, so nothing would be checked".into());
    }
    let timeouts = [config.call_timeout_ms, server.request_timeout_ms];
    let timeout = timeouts
        .into_iter()
        .flatten()
        .min()
        .map(Duration::from_millis);
    let start_timeout = server.connect_timeout_ms.map(Duration::from_millis);
    let overridden = [
        timeout.and(Some(native::TIMEOUT)),
        start_timeout.and(Some(native::START_TIMEOUT)),
        gates.contains(&Gate::Judge).then_some(PROVIDER_VARIABLE),
    ];
    let overridden: Vec<&str> = overridden.into_iter().flatten().collect();
    let mut native: check::Args = native::defaults_without(&overridden)?;
    native.mode = Some(parse_mode(config.mode())?);
    native.connection.timeout = timeout.or(native.connection.timeout);
    native.connection.start_timeout = start_timeout.or(native.connection.start_timeout);
    name_server(config, &mut native.connection)?;
    let files = &mut native.files;
    let lists = [
        &mut files.skill_path,
        &mut files.extension_path,
        &mut files.package_path,
    ];
    for ((list, gate), path) in lists.into_iter().zip(Gate::FOR_FILES).zip(&server.paths) {
        if let Some(path) = path
            && gates.contains(&gate)
        {
            list.push(path.into());
        }
    }
    if gates.contains(&Gate::Judge) {
        name_model(config, &mut native)?;
    }
    if gates.contains(&Gate::Review) {
        let review = &mut native.opinions.review;
        review.db_dir = std::env::var("MCPROVE_DB_DIR")
            .unwrap_or(USUAL_DB_DIR.into())
            .into();
        if Gate::ALL[..4].iter().all(|gate| gates.contains(gate)) {
            review.auto_approve = Some(config.auto_approve.unwrap_or(4.5));
        }
    }
    native.gates = gates;
    Ok(native)
}

fn name_server(config: &Config, connection: &mut Connection) -> Result<(), Usage> {
    let server = &config.server;
    for (name, value) in &server.env {
        connection.env.push(format!("{name}={value}"));
    }
    for (name, value) in &server.headers {
        connection.header.push(format!("{name}: {value}"));
    }
    if matches!(server.transport.as_deref(), Some("http" | "sse")) {
        connection.transport = server.transport.clone();
    }
    match endpoint(config)? {
        Some(Endpoint::Command(launch)) => {
            connection.command = [vec![launch.program], launch.args].concat()
        }
        Some(Endpoint::Url(remote)) => connection.server = Some(remote.url.into()),
        None if server.paths.iter().any(Option::is_some) => {}
        None => {
            return Err(
                "nothing to check: give --server-cmd, --server-url, --config or a path".into(),
            );
        }
    }
    Ok(())
}

/// The configuration beats our variables, which beat Gatekeeper's defaults.
fn name_model(config: &Config, native: &mut check::Args) -> Result<(), Usage> {
    let (given, opinions) = (&config.llm, &mut native.opinions);
    let llm = &mut opinions.llm.model;
    let provider = given
        .provider
        .clone()
        .or(std::env::var(PROVIDER_VARIABLE).ok());
    llm.llm_provider = Some(provider.as_deref().unwrap_or("anthropic").parse()?);
    let model = given.model.clone().or(llm.llm_model.take());
    // Gatekeeper's own default has been retired, as any that we chose would be.
    llm.llm_model = Some(model.ok_or(
        "gate 4 needs a model: name it as `llm.model` in the configuration, or in MCPROVE_LLM_MODEL",
    )?);
    llm.llm_base_url = given.base_url.clone().or(llm.llm_base_url.take());
    if let Some(most) = given.most_tokens {
        llm.llm_max_tokens = Some(NonZeroUsize::try_from(usize::try_from(most)?)?);
    }
    opinions.llm_threshold = given.threshold;
    match config.trials {
        Some(trials @ 1..=20) => opinions.trials = trials as u8,
        Some(_) => return Err("--trials takes a number from 1 to 20".into()),
        None => {}
    }
    Ok(())
}

/// A rule that two validators share stays on for either.
fn rules_turned_off(config: &Config) -> impl Iterator<Item = &'static str> {
    let all = Gate::ALL.into_iter().flat_map(validators::of_gate);
    let (off, on): (Vec<_>, Vec<_>) = all.partition(|it| {
        config
            .disabled_validators
            .iter()
            .any(|name| name == it.name)
    });
    off.into_iter()
        .flat_map(|validator| validator.rules)
        .filter(move |rule| !on.iter().any(|it| it.rules.contains(rule)))
}

pub fn plan(config: &Config) -> String {
    let server = endpoint(config)
        .ok()
        .flatten()
        .inspect(Endpoint::protect_secrets);
    let mut rows = vec![
        ("Gates", numbers(&gates(config))),
        ("Mode", config.mode().to_owned()),
    ];
    rows.extend(server.map(|server| ("Server", server.to_string())));
    let paths = ["Skill", "Extension", "Package"]
        .into_iter()
        .zip(&config.server.paths);
    rows.extend(paths.filter_map(|(label, path)| Some((label, path.clone()?))));
    rows.iter()
        .map(|(label, value)| format!("  {label:<10} {}\n", safe(value)))
        .collect()
}
