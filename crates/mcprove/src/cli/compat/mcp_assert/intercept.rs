//! `intercept`: the recording proxy, with the calls checked against a trajectory when it ends.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcprove_base::{json, lock, redact, text};
use mcprove_host::Host;
use mcprove_model::{
    Endpoint,
    finding::Call,
    report::Status,
    rpc,
    transcript::{Event, EventKind},
};
use mcprove_report::terminal;
use mcprove_suite::Suite;
use mcprove_wire::proxy::Tap;

use crate::cli::{Outcome, compat::native, connection::Connection, console, record};

#[derive(clap::Args)]
pub struct Args {
    /// The command to stand in front of
    #[arg(long)]
    server: String,
    /// A test with a `trajectory`
    #[arg(long, value_name = "FILE")]
    trajectory: PathBuf,
    /// End the session after this long; 0 for never
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = text::parse_duration)]
    timeout: Duration,
}

pub async fn run(args: Args) -> Outcome {
    let mut connection: Connection = native::defaults()?;
    connection.server = Some(args.server);
    let config = connection.config()?;
    let host = Host::new(&connection.server(None, &config)?)?;
    let (endpoint, options) = (host.endpoint(), config.settings.wire);
    if matches!(endpoint, Endpoint::Url(_)) {
        return Err("intercept works on stdio, so --server must be a command".into());
    }
    let tests = Suite::load(&args.trajectory, None, &options.limits)?.tests;
    if tests.iter().all(|test| test.check_calls(&[]).is_none()) {
        return Err(format!(
            "{} has no `trajectory`, so nothing would be checked",
            args.trajectory.display()
        )
        .into());
    }
    let calls: Arc<Mutex<Vec<Option<Call>>>> = Arc::default();
    let seen = calls.clone();
    let tap = Tap::new(endpoint, move |event| lock(&seen).extend(calls_in(event)));
    let patience = if args.timeout.is_zero() {
        Duration::MAX
    } else {
        args.timeout
    };
    let ended = tokio::time::timeout(
        patience,
        record::relay_until_stopped(&host, 0, None, &options, tap),
    )
    .await;
    let has_server_failed = ended.ok().transpose()?.is_some_and(|code| code > 0);

    // Stdout belongs to the client, which takes all of it for messages.
    let Some(calls) = std::mem::take(&mut *lock(&calls))
        .into_iter()
        .collect::<Option<Vec<Call>>>()
    else {
        return Err(
            "a message was too large or too broken to read, so a call may have gone uncounted"
                .into(),
        );
    };
    let cases: Vec<_> = tests
        .iter()
        .filter_map(|test| test.check_calls(&calls))
        .collect();
    let mut page = format!("Captured {}\n", text::count(calls.len(), "tool call"));
    for (number, call) in (1..).zip(&calls) {
        let shown = text::clip(
            &redact::text(&format!("{} {}", call.tool, call.arguments)),
            400,
        );
        page += &format!("  [{number}] {}\n", terminal::safe(&shown));
    }
    page.extend(
        cases
            .iter()
            .map(|case| terminal::case(case, &console::view(false))),
    );
    console::note(&page);
    if has_server_failed {
        return Err("the server did not end well".into());
    }
    Ok(cases.iter().any(|case| case.status == Status::Fail).into())
}

/// `None` stands for what may have been a call.
fn calls_in(event: &Event) -> Vec<Option<Call>> {
    let text = match &event.kind {
        EventKind::Send { text, .. } => text,
        EventKind::Limit { .. } => return vec![None],
        _ => return Vec::new(),
    };
    let Some(frame) = json::try_parse(text) else {
        return Vec::from_iter(text.contains("tools").then_some(None));
    };
    let messages = rpc::messages_in(&frame);
    let params = messages
        .iter()
        .filter(|message| message["method"] == "tools/call")
        .map(|message| &message["params"]);
    params
        .map(|it| Call {
            tool: json::text(&it["name"]).to_owned(),
            arguments: it["arguments"].clone(),
        })
        .map(Some)
        .collect()
}
