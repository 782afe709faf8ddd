//! `dashboard`: its flags, and serving until it is stopped.

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
};

use mcprove_wire::{
    descriptors,
    server::{self, Exposure},
};

use super::{Outcome, console, limits::LimitFlags, llm, signals};
use crate::review::{dashboard::Dashboard, store::Store};

#[derive(clap::Args)]
#[command(
    after_help = "It prints a link with a new token. To keep one token, set MCPROVE_DASHBOARD_TOKEN.

Examples:
  mcprove dashboard
  mcprove dashboard --port 9000 --db-dir reviews"
)]
pub struct Args {
    /// 0 picks a free one
    #[arg(long, default_value = "8080")]
    pub port: u16,
    /// The address to listen on. For other machines, put a proxy with TLS in front
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind: IpAddr,
    /// A host name by which it may be reached, besides this machine's (repeatable)
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    #[command(flatten)]
    pub review: ReviewFlags,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Review")]
pub struct ReviewFlags {
    /// The folder of the review database
    #[arg(
        long,
        value_name = "DIR",
        default_value = ".mcprove",
        env = "MCPROVE_DB_DIR"
    )]
    pub db_dir: PathBuf,
    /// Approve a run with no errors in gates 1 to 3 and no security warning, if gate 4's mean score is at least this, from 1 to 5
    #[arg(long, value_name = "SCORE", value_parser = llm::score)]
    pub auto_approve: Option<f64>,
}

pub async fn run(args: Args) -> Outcome {
    let token = crate::token::from_variable("MCPROVE_DASHBOARD_TOKEN")?;
    if !args.bind.is_loopback() && args.allow_host.is_empty() {
        return Err(
            "--bind opens it to other machines, so say by which name they will call it, with --allow-host".into()
        );
    }
    Store::open(&args.review.db_dir)?;
    let dashboard = Dashboard::new(
        args.review.db_dir,
        token.clone(),
        args.review.auto_approve,
        args.limits.limits(),
    );
    let interrupted = signals::interruption();
    let name = if args.bind.is_loopback() {
        None
    } else {
        args.allow_host.first().cloned()
    };
    descriptors::raise_limit();
    let exposure = Exposure {
        address: SocketAddr::new(args.bind, args.port),
        hosts: args.allow_host,
    };
    let (port, serving) =
        server::listen_on(exposure, move |request| dashboard.clone().respond(request)).await?;
    let place = name.map_or(SocketAddr::new(args.bind, port).to_string(), |name| {
        format!("{name}:{port}")
    });
    console::out(&format!("http://{place}/?token={token}\n"))?;
    tokio::select! {
        served = serving => served?,
        () = interrupted => {}
    }
    Ok(0)
}
