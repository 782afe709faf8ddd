//! `serve`: its flags, as the permissions of MCP mode.

use std::path::PathBuf;

use mcprove_model::ServerSpec;
use mcprove_wire::server::Server;

use super::{Outcome, connection, console, limits::LimitFlags, mock::serve_until_stopped};
use crate::serve::{Permissions, Service};

#[derive(clap::Args)]
#[command(
    after_help = "It starts and reads nothing but what these flags and mcprove.yaml allow.

Examples:
  mcprove serve --allow-dir . --allow-server 'node dist/index.js'
  mcprove serve --config /project/mcprove.yaml --port 3100"
)]
pub struct Args {
    /// A command line, word for word, or a URL that may be checked (repeatable). So may the targets in mcprove.yaml
    #[arg(long, value_name = "COMMAND|URL", value_parser = ServerSpec::parse)]
    allow_server: Vec<ServerSpec>,
    /// A folder that may be read (repeatable)
    #[arg(long, value_name = "DIR")]
    allow_dir: Vec<PathBuf>,
    /// Let suites in those folders start any command and read any file. Whoever can write a suite then can too
    #[arg(long)]
    trust_suites: bool,
    /// Serve HTTP on this loopback port, in place of stdio, and print the URL with its token; 0 picks a free one. MCPROVE_SERVE_TOKEN fixes the token
    #[arg(long)]
    port: Option<u16>,
    /// Settings [default: mcprove.yaml, if there is one here]
    #[arg(long, value_name = "FILE", env = "MCPROVE_CONFIG")]
    config: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitFlags,
}

pub async fn run(args: Args) -> Outcome {
    let limits = args.limits.limits();
    let config = connection::load_config(args.config.as_deref(), limits)?;
    let named = config
        .targets
        .iter()
        .cloned()
        .map(|(name, server)| (Some(name), server));
    let servers: Vec<_> = named
        .chain(args.allow_server.into_iter().map(|server| (None, server)))
        .collect();
    servers
        .iter()
        .for_each(|(_, server)| server.protect_secrets());
    let real = |folder: &PathBuf| {
        folder
            .canonicalize()
            .map_err(|error| format!("cannot allow {}: {error}", folder.display()))
    };
    let folders = args
        .allow_dir
        .iter()
        .chain(&config.served_folders)
        .map(real)
        .collect::<Result<_, _>>()?;
    let token = crate::token::from_variable("MCPROVE_SERVE_TOKEN")?;
    let service = Service::new(
        Permissions {
            default: connection::default_target(&config),
            servers,
            folders,
            trusts_suites: args.trust_suites,
        },
        config,
        token.clone(),
    );
    let announce = |origin: &str| console::out(&format!("{origin}/mcp?token={token}\n"));
    serve_until_stopped(&Server::new(service, limits), args.port, false, announce).await
}
