//! `audit`: gate 3, with a verdict on each tool.

use std::path::PathBuf;

use mcprove_base::json;
use mcprove_model::{
    Contract, Gate, ItemKind, Probe, Report,
    report::{ToolOutcome, percent},
    rpc,
    traffic::Traffic,
};
use mcprove_runner::Glob;
use serde_json::{Value, json};

use super::{
    Server, defaults, errors_about, explain_failure, is_call_of, stdout, transport_of, whole_millis,
};
use crate::cli::{
    Outcome, check,
    compat::{pretty, refuse, without_nulls},
    console, init,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: Server,
    /// Also write a suite to this folder
    #[arg(long, value_name = "DIR")]
    output: Option<String>,
    /// With no sandbox, also call tools that are not marked read-only, each several times
    #[arg(long)]
    include_writes: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true)]
    docker: Option<String>,
}

pub async fn run(args: Args) -> Outcome {
    let why = "to audit inside a container, give --server 'docker run --rm -i IMAGE COMMAND' and --include-writes";
    refuse(args.docker.is_some(), "--docker", why)?;
    let mut native: check::Args = defaults()?;
    args.server.apply(&mut native.connection);
    native.gates = vec![Gate::Behaviour];
    if args.include_writes {
        native.calls.policy.allow.push(Glob::parse("*")?);
    }
    native.reporting.format = stdout(args.json);
    let config = native.connection.config()?;
    let finished = check::perform(native, config).await?;
    let (report, mut code) = (&finished.report, finished.exit_code());
    let mut written = None;
    if let Some(folder) = args.output
        && !report.servers.is_empty()
        && !report.partial
    {
        let mut native: init::Args = defaults()?;
        args.server.apply(&mut native.connection);
        native.output = PathBuf::from(&folder);
        let tell = |said: &str| {
            console::note(said);
            written = Some(folder.clone());
            Ok(())
        };
        code = code.max(init::perform(native, tell).await?);
    }
    if args.json {
        console::out(&pretty(&as_json(
            report,
            &Traffic::of(&finished.transcript),
            written,
        )))?;
        explain_failure(report);
    }
    if code == 0 && report.tools.iter().all(|tool| tool.calls == 0) {
        return Err(
            "no tool was called; mark tools with readOnlyHint, or add --include-writes".into(),
        );
    }
    Ok(code)
}

fn as_json(report: &Report, traffic: &Traffic, written: Option<String>) -> Value {
    let contract = Contract::seen_in(traffic);
    let result = |tool: &ToolOutcome| {
        let ordinary = || {
            traffic
                .exchanges
                .iter()
                .filter(|it| it.is(Probe::Valid) && is_call_of(&tool.name, it))
        };
        let shown = ordinary()
            .find(|call| call.success().is_some())
            .or(ordinary().next());
        let skipped = report
            .skipped
            .iter()
            .find(|skipped| skipped.subject == tool.name);
        let (status, code, detail) = match errors_about(&tool.name, report).next() {
            Some(fault) if fault.rule == "hang" => ("timeout", Some("E202"), Some(&fault.message)),
            Some(fault) => ("crash", Some("E201"), Some(&fault.message)),
            None if tool.calls == 0 => ("skipped", None, skipped.map(|skipped| &skipped.reason)),
            None => ("healthy", Some("E000"), None),
        };
        let answer = shown.and_then(|call| call.result());
        without_nulls(json!({
            "tool": tool.name,
            "description": contract.find(ItemKind::Tool, &tool.name).map(|definition| &definition["description"]),
            "status": status, "error_code": code, "detail": detail,
            "is_error": shown.is_some_and(|call| call.reply.is_some() && call.success().is_none()),
            "has_content": answer.is_some_and(|result| !rpc::result_text(result).is_empty()),
            "duration_ms": whole_millis(shown),
        }))
    };
    let results: Value = report.tools.iter().map(result).collect();
    let with = |status: &str| {
        json::items(&results)
            .iter()
            .filter(|result| result["status"] == status)
            .count()
    };
    json!({
        "server": report.target, "transport": transport_of(report), "tool_count": report.tools.len(), "results": results,
        "score": percent(with("healthy"), report.tools.len() - with("skipped")) as u64,
        "generated_at": written.unwrap_or_default(),
    })
}
