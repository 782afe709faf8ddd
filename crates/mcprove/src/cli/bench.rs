//! `bench`: its flags, as a request for the engine.

use std::{path::PathBuf, time::Duration};

use mcprove_base::text::{parse_bytes, parse_duration};
use mcprove_model::{load::Bounds, report::millis};
use mcprove_runner::{
    Glob, baseline,
    bench::{self, Pace},
    config::Config,
    engine::{
        Job,
        request::{Bench, Mix},
    },
};
use serde_json::Value;

use super::{
    Outcome, Usage,
    connection::{Connection, json_object},
    reporting::{Reporting, percentage},
};

#[derive(clap::Args)]
#[command(
    after_help = "With neither --tool nor --suite, the load is the server's lists.

Examples:
  mcprove bench -- node server.js
  mcprove bench --tool search --args '{\"query\": \"tea\"}' --concurrency 32 http://localhost:3000/mcp
  mcprove bench --suite mcp-tests --rate 200 --duration 1m --max-p99 50ms --report bench.html"
)]
#[command(mut_args(super::help::everyday(
    "tool args suite concurrency sessions rate duration max-p99 report"
)))]
pub struct Args {
    /// A URL, a target in mcprove.yaml, or FILE#NAME in a client's configuration
    target: Option<String>,
    /// Call this tool (repeatable, for an even mix)
    #[arg(long, value_name = "NAME", conflicts_with = "suite")]
    tool: Vec<String>,
    /// Arguments as a JSON object, once for each --tool [default: from mcprove.yaml, or generated]
    #[arg(long, value_name = "JSON", value_parser = json_object, requires = "tool")]
    args: Vec<Value>,
    /// Mix the tests of this file or folder, by their `weight`
    #[arg(long, value_name = "PATH")]
    suite: Option<PathBuf>,
    /// Only tests whose name or file contains this, or matches it as a glob (repeatable)
    #[arg(long, value_name = "TEXT", requires = "suite")]
    filter: Vec<String>,
    /// Only tests with any of these tags
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "suite")]
    tag: Vec<String>,
    /// Also call tools that match, although they are not marked read-only (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = Glob::parse)]
    allow: Vec<Glob>,
    /// Fixes the order of the mix, and generated arguments
    #[arg(long, value_name = "N", env = "MCPROVE_SEED")]
    seed: Option<u64>,
    /// Watch the memory of this process and its children, for a server at a URL
    #[arg(long, value_name = "PID")]
    pid: Option<u32>,
    #[command(flatten)]
    pace: PaceFlags,
    #[command(flatten)]
    bounds: BoundFlags,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
struct PaceFlags {
    /// Requests in flight; with --rate, the most [default: 8, or 256 with --rate]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    concurrency: Option<u32>,
    /// Spread the requests over this many sessions, as so many clients would. For HTTP
    #[arg(long, value_name = "N", default_value_t = 1)]
    sessions: usize,
    /// Start this many requests a second, however slowly they are answered
    #[arg(long, value_name = "N", value_parser = rate)]
    rate: Option<f64>,
    /// Climb to the full load over this long. It is not measured
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    ramp: Duration,
    /// Full load before measuring begins
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = parse_duration)]
    warmup: Duration,
    /// How long to measure
    #[arg(long, short, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    duration: Duration,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Bounds on load")]
pub struct BoundFlags {
    /// Fail if the median latency is higher
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    max_p50: Option<Duration>,
    /// Fail if the 95th percentile is higher
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    max_p95: Option<Duration>,
    /// Fail if the 99th percentile is higher
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    max_p99: Option<Duration>,
    /// Fail with fewer good answers a second
    #[arg(long, value_name = "N", value_parser = rate)]
    min_throughput: Option<f64>,
    /// The share of requests that may fail. A wrong answer always fails the run [default: 0]
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    max_errors: Option<f64>,
    /// Fail if the server ever holds more memory
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    max_memory: Option<usize>,
    /// How much worse than in the baseline throughput and latency may be
    #[arg(long, value_name = "PERCENT", default_value_t = baseline::TOLERANCE, value_parser = percentage)]
    pub tolerance: f64,
}

impl BoundFlags {
    pub fn bounds(&self) -> Bounds {
        Bounds {
            max_p50_ms: self.max_p50.map(millis),
            max_p95_ms: self.max_p95.map(millis),
            max_p99_ms: self.max_p99.map(millis),
            min_throughput: self.min_throughput,
            max_error_percent: self.max_errors,
            max_memory_bytes: self.max_memory.map(|bytes| bytes as u64),
        }
    }
}

fn rate(given: &str) -> Result<f64, String> {
    let number = given.trim_end_matches("/s").parse().ok();
    number
        .filter(|number| *number > 0.0 && *number <= 1e6)
        .ok_or_else(|| "expected a number above 0, up to a million".into())
}

pub async fn run(args: Args) -> Outcome {
    let mut config = args.connection.config()?;
    config.settings.allow.extend(args.allow.clone());
    config.settings.seed = args.seed.or(config.settings.seed);
    let PaceFlags {
        concurrency,
        sessions,
        rate,
        ramp,
        warmup,
        duration,
    } = args.pace;
    let concurrency = concurrency.unwrap_or(if rate.is_some() { 256 } else { 8 }) as usize;
    let plan = bench::Plan {
        pace: Pace {
            rate,
            concurrency,
            sessions,
            ramp,
            warmup,
            duration,
        },
        bounds: args.bounds.bounds(),
        pid: args.pid,
    };
    let job = Job::Bench(Bench {
        mix: mix(&args, &config)?,
        plan,
    });
    let mut request = args.reporting.request(job, config);
    request.policy.tolerance = args.bounds.tolerance;
    Ok(args.reporting.run(&request).await?.exit_code())
}

fn mix(args: &Args, config: &Config) -> Result<Mix, Usage> {
    let target = args.target.as_deref();
    if let Some(path) = &args.suite {
        return Ok(Mix::Tests(mcprove_suite::Plan {
            suite: path.clone(),
            filters: args.filter.clone(),
            tags: args.tag.clone(),
            ..args.connection.plan(target, config)?
        }));
    }
    if !args.args.is_empty() && args.args.len() != args.tool.len() {
        return Err("give --args once for each --tool, in the same order".into());
    }
    let given = args
        .args
        .iter()
        .cloned()
        .map(Some)
        .chain(std::iter::repeat(None));
    Ok(Mix::Tools {
        server: args.connection.server(target, config)?,
        tools: args.tool.iter().cloned().zip(given).collect(),
    })
}
