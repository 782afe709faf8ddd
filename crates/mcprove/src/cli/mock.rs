//! `mock`: its flags, and serving until it is stopped.

use std::{fs::File, io, num::NonZeroUsize, path::PathBuf, sync::Arc, time::Duration};

use hyper::Uri;
use mcprove_base::text;
use mcprove_mock::{Files, Mock, Options, Protection, Speaks};
use mcprove_model::Transport;
use mcprove_wire::{
    descriptors,
    server::{self, Handler, Server},
};

use super::{Outcome, console, limits::LimitFlags, signals};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("protected").multiple(true))]
#[command(after_help = "Examples:
  mcprove mock contract.json
  mcprove mock contract.json --stubs stubs.yaml --port 0
  mcprove mock recording.jsonl --strict
  mcprove mock --stubs stubs.yaml --per-client --port 0")]
#[command(mut_args(super::help::everyday("stubs port strict per-client journal protocol")))]
pub struct Args {
    /// A contract (mcpdesc), and recordings (our transcripts, mcpmock's JSONL or mcptest logs). Without any, the stubs say what there is
    #[arg(required_unless_present_any = ["stubs", "port", "replay"], value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// A further recording (repeatable)
    #[arg(long, value_name = "FILE")]
    pub replay: Vec<PathBuf>,
    /// Answers and faults for the calls that match (repeatable)
    #[arg(long, value_name = "FILE")]
    stubs: Vec<PathBuf>,
    /// A folder of answers, as `mock-data` writes it
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// Serve HTTP on this loopback port, and print the URL; 0 picks a free one
    #[arg(long)]
    pub port: Option<u16>,
    /// [default: http with --port, else stdio]
    #[arg(long, value_name = "stdio|http|sse")]
    pub transport: Option<Transport>,
    /// Fixes generated data, and which calls a fault with a `rate` hits
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
    /// Give lists in pages of this many items
    #[arg(long, value_name = "N")]
    pub page_size: Option<NonZeroUsize>,
    /// How similar a recorded call must be to stand in for another
    #[arg(long, value_name = "PERCENT", default_value = "70", value_parser = clap::value_parser!(u8).range(1..=100))]
    pub similarity_threshold: u8,
    /// Refuse a call that no stub and no exact recording answers, and exit with 1 in the end
    #[arg(long)]
    strict: bool,
    /// Also refuse a recorded call that comes out of its order
    #[arg(long)]
    in_order: bool,
    /// Exit with 1 in the end if a recorded call was never made
    #[arg(long)]
    use_all: bool,
    /// Give each client its own state, and its own place in sequences and recordings
    #[arg(long)]
    per_client: bool,
    /// Speak only this revision, or `any` [default: auto, which follows a recording]
    #[arg(long, value_name = "auto|any|REVISION")]
    pub protocol: Option<Speaks>,
    /// Show how each recorded call scored
    #[arg(long, alias = "verbose")]
    pub debug: bool,
    /// Write each call to this file, which a trajectory test can use as its audit_log. On stdio, earlier calls stay
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// Demand a bearer token, and serve an authorization server that gives one to any client
    #[arg(long, group = "protected")]
    oauth: bool,
    /// The same, and also accept this token (repeatable)
    #[arg(long, value_name = "TOKEN", group = "protected")]
    require_token: Vec<String>,
    /// A scope that a token must have (repeatable)
    #[arg(long, value_name = "SCOPE", requires = "protected", value_parser = scope)]
    require_scope: Vec<String>,
    /// How long a token lasts; one of --require-token, from its first use [default: 1h]
    #[arg(long, value_name = "DURATION", requires = "protected", value_parser = text::parse_duration)]
    token_lifetime: Option<Duration>,
    /// Any path is the endpoint.
    #[arg(skip)]
    pub on_every_path: bool,
    #[command(flatten)]
    limits: LimitFlags,
}

fn scope(given: &str) -> Result<String, &'static str> {
    let is_legal = !given.is_empty()
        && given
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    is_legal
        .then(|| given.to_owned())
        .ok_or("a scope is one word, with no quotes or backslashes")
}

pub async fn run(args: Args) -> Outcome {
    let port = match (args.transport, args.port) {
        (Some(Transport::Stdio), Some(_)) => {
            return Err("--port means HTTP, so it cannot go with --transport stdio".into());
        }
        (Some(Transport::Http | Transport::Sse), None) => Some(3000),
        (_, port) => port,
    };
    let is_protected = args.oauth || !args.require_token.is_empty();
    if is_protected && port.is_none() {
        return Err("only HTTP has tokens, so add --port".into());
    }
    // On stdio each connection is a process, so the earlier calls may be of this run.
    if let Some(path) = args
        .journal
        .as_ref()
        .filter(|path| port.is_none() && path.metadata().is_ok_and(|file| file.len() > 0))
    {
        console::notice(&format!(
            "adding to {}, which has earlier calls; delete it to start afresh",
            path.display()
        ));
    }
    let lifetime = args.token_lifetime.unwrap_or(Duration::from_secs(3600));
    let options = Options {
        protection: is_protected
            .then(|| Protection::new(args.require_token, args.require_scope, lifetime)),
        seed: args.seed,
        page_size: args.page_size.map(NonZeroUsize::get),
        similarity: args.similarity_threshold,
        strict: args.strict,
        in_order: args.in_order,
        per_client: args.per_client,
        speaks: args.protocol.unwrap_or_default(),
        debug: args.debug,
        journal_file: args.journal.clone(),
        limits: args.limits.limits(),
        notice: Box::new(console::notice),
    };
    let mock = Mock::load(
        Files {
            sources: [args.files, args.replay].concat(),
            stubs: args.stubs,
            data: args.data,
        },
        options,
    )?;
    tokio::spawn(mcprove_mock::keep_current(mock.clone()));
    let path = if args.transport == Some(Transport::Sse) && !args.on_every_path {
        "sse"
    } else {
        "mcp"
    };
    let announce = |origin: &str| {
        // Only now, since a port that is taken may be that of a mock which still writes there.
        if let Some(journal) = args.journal.filter(|journal| journal.is_file()) {
            File::create(journal)?;
        }
        console::out(&format!("{origin}/{path}\n"))
    };
    if serve_until_stopped(&mock, port, args.on_every_path, announce).await? > 0 {
        return Ok(1);
    }
    let misses = mock.handler.misses();
    if misses > 0 {
        console::error(&format!(
            "{} had no recorded answer",
            text::count(misses, "call")
        ));
    }
    let unused = if args.use_all {
        mock.handler.unused()
    } else {
        Vec::new()
    };
    if !unused.is_empty() {
        console::error(&format!(
            "{} never made: {}",
            text::count(unused.len(), "recorded call"),
            text::list(&unused, 5)
        ));
    }
    Ok((misses > 0 || !unused.is_empty()).into())
}

/// On stdio, or with a port on HTTP. `announce` gets the origin once it listens, before any request is served.
pub async fn serve_until_stopped(
    server: &Arc<Server<impl Handler>>,
    port: Option<u16>,
    on_every_path: bool,
    announce: impl FnOnce(&str) -> io::Result<()>,
) -> Outcome {
    let interrupted = signals::interruption();
    let serve = async {
        let Some(port) = port else {
            return server.serve_stdio().await;
        };
        descriptors::raise_limit();
        let serving = server.clone();
        let respond = move |mut request: server::Request| {
            if on_every_path {
                *request.uri_mut() = Uri::from_static("/mcp");
            }
            serving.clone().respond(request)
        };
        let (port, listening) = server::listen(port, respond).await?;
        announce(&format!("http://127.0.0.1:{port}"))?;
        listening.await
    };
    tokio::select! {
        biased;
        () = server.crashed() => {
            console::notice("exiting, as a stub asks");
            Ok(1)
        }
        served = serve => Ok(served.map(|()| 0)?),
        () = interrupted => Ok(0),
    }
}
