//! `fuzz`, with its findings counted by tool.

use std::path::PathBuf;

use mcprove_base::{files, json, text};
use mcprove_model::{
    Finding, Report,
    report::{Case, Mismatch, Status, ToolOutcome},
    traffic::Traffic,
};
use mcprove_report::github;
use mcprove_runner::Glob;
use serde_json::{Value, json};

use super::{
    Server, errors_about, explain_failure, is_call_of, results, stdout, transport_of, whole_millis,
};
use crate::cli::{
    Outcome,
    compat::{native, pretty, without_nulls},
    console, fuzz,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: Server,
    /// Calls of each tool
    #[arg(long, value_name = "N", default_value = "50")]
    runs: usize,
    /// Makes the input repeat; 0 picks one
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Only this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Add a summary to this file
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Outcome {
    let has_seed = args.seed != 0;
    let mut overridden = vec![native::TIMEOUT, native::START_TIMEOUT];
    overridden.extend(has_seed.then_some("MCPROVE_SEED"));
    let mut native: fuzz::Args = native::defaults_without(&overridden)?;
    args.server.apply(&mut native.connection);
    native.runs = Some(args.runs);
    if let Some(tool) = &args.tool {
        native.tool.push(Glob::parse(tool)?);
    }
    if has_seed {
        native.calls.seed = Some(args.seed);
    }
    native.reporting.format = stdout(args.json);
    let finished = fuzz::perform(native, args.json || args.junit.is_some()).await?;
    let (report, traffic) = (&finished.report, Traffic::of(&finished.transcript));
    if args.json {
        console::out(&pretty(&as_json(report, &traffic, args.runs)))?;
        explain_failure(report);
    }
    args.junit.iter().try_for_each(|path| {
        files::write_atomic(path, &results::junit(&as_cases(report, &traffic)))
    })?;
    results::add_markdown(
        args.markdown.or(github::step_summary()).as_deref(),
        report,
        !args.json,
    )?;
    Ok(finished.exit_code())
}

fn called(report: &Report) -> impl Iterator<Item = &ToolOutcome> {
    report.tools.iter().filter(|tool| tool.calls > 0)
}

fn millis_in(tool: &ToolOutcome, traffic: &Traffic) -> u64 {
    whole_millis(
        traffic
            .exchanges
            .iter()
            .filter(|exchange| is_call_of(&tool.name, exchange)),
    )
}

fn status_of(fault: &Finding) -> &'static str {
    match fault.rule.as_str() {
        "crash" => "crash",
        "hang" => "timeout",
        _ => "protocol",
    }
}

/// A cause is listed once, with its simplest input, but counts as often as it was seen.
fn as_json(report: &Report, traffic: &Traffic, runs: usize) -> Value {
    let failures_of = |tool: &ToolOutcome, status: Option<&str>| {
        let faults = errors_about(&tool.name, report)
            .filter(|fault| status.is_none_or(|it| it == status_of(fault)));
        faults
            .map(|fault| fault.count)
            .sum::<usize>()
            .min(tool.calls)
    };
    let result = |tool: &ToolOutcome| {
        let failure = |fault: &Finding| {
            let arguments = fault.calls.last().map(|call| &call.arguments);
            let sent = traffic
                .exchanges
                .iter()
                .find(|it| is_call_of(&tool.name, it) && Some(it.arguments()) == arguments);
            let label = arguments.map_or(fault.rule.clone(), |arguments| {
                text::clip(&json::compact(arguments), 200)
            });
            json!({"label": label, "status": status_of(fault), "detail": fault.message, "duration_ms": whole_millis(sent)})
        };
        let failures: Vec<Value> = errors_about(&tool.name, report).map(failure).collect();
        without_nulls(json!({
            "tool": tool.name, "runs": tool.calls, "passed": tool.calls - failures_of(tool, None),
            "failures": Some(failures).filter(|failures| !failures.is_empty()), "duration_ms": millis_in(tool, traffic),
        }))
    };
    let total = |status| {
        called(report)
            .map(|tool| failures_of(tool, status))
            .sum::<usize>()
    };
    let total_runs: usize = called(report).map(|tool| tool.calls).sum();
    json!({
        "server": report.target, "transport": transport_of(report), "seed": report.seed, "runs_per_tool": runs,
        "tools": called(report).map(result).collect::<Value>(),
        "summary": {
            "tools_tested": called(report).count(), "total_runs": total_runs, "total_passed": total_runs - total(None),
            "total_failures": total(None), "crashes": total(Some("crash")), "timeouts": total(Some("timeout")),
            "protocol_errors": total(Some("protocol")),
        },
    })
}

/// The report with a case for each tool.
fn as_cases(report: &Report, traffic: &Traffic) -> Report {
    let case = |tool: &ToolOutcome| {
        let failure = |fault: &Finding| Mismatch {
            message: fault.message.clone(),
            ..Mismatch::default()
        };
        let failures: Vec<Mismatch> = errors_about(&tool.name, report).map(failure).collect();
        let status = match (tool.calls, failures.is_empty()) {
            (0, _) => Status::Skip,
            (_, true) => Status::Pass,
            (_, false) => Status::Fail,
        };
        Case {
            name: tool.name.clone(),
            status,
            failures,
            duration_ms: millis_in(tool, traffic) as f64,
            ..Case::default()
        }
    };
    Report {
        cases: report.tools.iter().map(case).collect(),
        ..report.clone()
    }
}
