//! What the TypeScript and Python libraries talk to: JSON lines on stdio, as `docs/bridge.md` describes.
//!
//! A process serves one server, one mock or one run, and ends with its stdin. So a test runner that is
//! killed leaves nothing behind.

mod agent;
mod callbacks;
mod connection;
mod failure;
mod mock;
mod options;
mod runs;

use std::{
    cell::OnceCell,
    io::{self, BufRead, Write},
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use mcprove_base::{Limits, json};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{Outcome, signals};
use callbacks::Callbacks;
use connection::Connection;
use failure::Failure;

/// Goes up only when a library of an earlier release would misunderstand us.
const PROTOCOL: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// The version that the library speaks
    #[arg(long)]
    protocol: u32,
}

#[derive(Default)]
struct Bridge {
    callbacks: Callbacks,
    connection: OnceCell<Connection>,
    mock: OnceCell<mock::Running>,
}

pub async fn run(args: Args) -> Outcome {
    if args.protocol != PROTOCOL {
        return Err(format!(
            "the library speaks version {} of the bridge, and this mcprove version {PROTOCOL}; install both from one release",
            args.protocol
        )
        .into());
    }
    let bridge = Bridge::default();
    tokio::select! {
        () = signals::interruption() => {}
        () = bridge.serve(lines_of_stdin()) => {}
    }
    if let Some(connection) = bridge.connection.get() {
        connection.close().await;
    }
    mcprove_wire::farewells().await;
    Ok(0)
}

fn lines_of_stdin() -> mpsc::UnboundedReceiver<String> {
    let (sender, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin()
            .lock()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    lines
}

/// If the library has gone, stdin ends too.
fn send(message: &Value) {
    let _ = io::stdout()
        .lock()
        .write_all((json::compact(message) + "\n").as_bytes());
}

impl Bridge {
    async fn serve(&self, mut lines: mpsc::UnboundedReceiver<String>) {
        let mut under_way = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(()) = under_way.next() => {}
                line = lines.recv() => match line {
                    Some(line) => under_way.push(self.take(line)),
                    None => return,
                },
            }
        }
    }

    async fn take(&self, line: String) {
        let (id, outcome) = match json::parse(&line, Limits::DEEPEST) {
            Ok(message) if message.get("answer").is_some() => {
                return self.callbacks.settle(&message);
            }
            Ok(message) => {
                let outcome = match json::rounded_integer(&line) {
                    Some((_, too_large)) => Err(too_large.into()),
                    None => {
                        self.answer(json::text(&message["method"]), &message["params"])
                            .await
                    }
                };
                (message["id"].clone(), outcome)
            }
            // The id comes first on a line, so that even one that cannot be read gets its answer.
            Err(error) => {
                let id = json::numbers(&line)
                    .next()
                    .and_then(|(_, id)| json::try_parse(id));
                (
                    id.unwrap_or_default(),
                    Err(format!("the request cannot be sent: {error}").into()),
                )
            }
        };
        send(&match outcome {
            Ok(result) => json::object([("id", id), ("result", result)]),
            Err(Failure(error)) => json::object([("id", id), ("error", error)]),
        });
    }

    async fn answer(&self, method: &str, params: &Value) -> Result<Value, Failure> {
        match (method, self.connection.get(), self.mock.get()) {
            ("connect", None, _) => {
                let (connection, stubs) = Connection::new(params, &self.callbacks)?;
                Box::pin(self.connection.get_or_init(|| connection).open(stubs)).await
            }
            ("mock", _, None) => {
                let running = Box::pin(mock::Running::start(params)).await?;
                Ok(self.mock.get_or_init(|| running).describe())
            }
            (_, Some(connection), _) => connection.answer(method, params).await,
            (_, _, Some(mock)) => mock.answer(method, params),
            _ => Box::pin(runs::answer(method, params)).await,
        }
    }
}
