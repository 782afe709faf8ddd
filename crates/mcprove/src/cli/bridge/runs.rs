//! The bridge's methods that end in a report, and the texts that a test runner shows of one.

use std::path::{Path, PathBuf};

use mcprove_base::{files, json, redact, text};
use mcprove_doc::Node;
use mcprove_model::{Finding, Gate, Report, Transcript, traffic::Traffic, transcript::EventKind};
use mcprove_report::{Format, terminal};
use mcprove_runner::{
    Control, Glob,
    config::Config,
    engine::{Job, Outcome, Request, Target, request::Check},
};
use mcprove_suite::Plan;
use serde_json::{Value, json};

use super::{
    Failure, agent,
    options::{Options, tree_of},
};
use crate::cli::compat::mcp_tester::{self, Suite};

const FRAMES_SHOWN: usize = 12;
const STDERR_LINES_SHOWN: usize = 20;

pub async fn answer(method: &str, params: &Value) -> Result<Value, Failure> {
    match method {
        "check" => check(params).await,
        "test" => test(params).await,
        "mcp_tester" => as_mcp_tester(params).await,
        "save" => save(params),
        _ => Err(Failure::unknown(method)),
    }
}

fn request_for(job: Job, config: Config) -> Request {
    let mut request = Request::new(job, config.settings);
    request.policy.strict = config.strict;
    request
}

async fn perform(request: &Request) -> Result<Outcome, Failure> {
    let mut outcome = crate::engine::run(request, &Control::default()).await?;
    outcome
        .unsaved
        .take()
        .map_or(Ok(outcome), |why| Err(why.into()))
}

async fn check(params: &Value) -> Result<Value, Failure> {
    let tree = tree_of(params)?;
    let (mut options, fields) = Options::read(&tree, &["paths", "tools", "min_reach"])?;
    let paths = fields.read_or_default("paths", Node::strings)?;
    let mut job = Check {
        paths: paths.into_iter().map(PathBuf::from).collect(),
        ..Check::default()
    };
    let names_server = ["server", "target", "command", "url"]
        .iter()
        .any(|key| fields.get(key).is_some());
    if job.paths.is_empty() || names_server {
        job.target = Some(options.target()?);
    }
    options.config.settings.tools =
        fields.read_or_default("tools", |list| list.each(|glob| glob.parse(Glob::parse)))?;
    let mut request = request_for(Job::Check(job), options.config);
    request.policy.min_reach = fields.read("min_reach", |share| {
        share.parse(crate::cli::reporting::percentage)
    })?;
    Ok(as_json(&perform(&request).await?.report))
}

async fn test(params: &Value) -> Result<Value, Failure> {
    let tree = tree_of(params)?;
    let own = [
        "suite",
        "filter",
        "tags",
        "skip_tags",
        "shard",
        "list",
        "update_snapshots",
        "llm",
        "trials",
        "record_conversations",
    ];
    let (options, fields) = Options::read(&tree, &own)?;
    let plan = Plan {
        suite: fields.require("suite")?.string()?.into(),
        filters: fields.read_or_default("filter", Node::strings)?,
        tags: fields.read_or_default("tags", Node::strings)?,
        skip_tags: fields.read_or_default("skip_tags", Node::strings)?,
        shard: fields.read("shard", |shard| shard.parse(str::parse))?,
        list: fields.read_or_default("list", Node::boolean)?,
        update_snapshots: fields.read_or_default("update_snapshots", Node::boolean)?,
        trials: fields.read_or_default("trials", Node::count)?,
        record_conversations: fields.read_or_default("record_conversations", Node::boolean)?,
        coverage: true,
        ..options.plan()?
    };
    let mut request = request_for(Job::Test(plan), options.config);
    request.model = Some(agent::model_in(fields)?);
    let outcome = perform(&request).await?;
    let mut result = as_json(&outcome.report);
    // A failed case has its own stderr.
    result["log"] = log(&outcome.transcript, "").into();
    Ok(result)
}

/// mcp-tester's built-in tests, as its report has them.
async fn as_mcp_tester(params: &Value) -> Result<Value, Failure> {
    let tree = tree_of(params)?;
    let (mut options, fields) = Options::read(&tree, &["suites"])?;
    let suite_named = |name: &str| match name {
        "discovery" => Ok(Suite::Discovery),
        "stability" => Ok(Suite::Stability),
        "compliance" => Ok(Suite::Compliance),
        "performance" => Ok(Suite::Performance),
        "error_handling" => Ok(Suite::ErrorHandling),
        _ => Err(format!("mcp-tester has no suite `{name}`")),
    };
    let suites = fields
        .require("suites")?
        .each(|name| name.parse(suite_named))?;
    let tests = mcp_tester::tests_of(&suites);
    let job = Check {
        target: Some(Target::Server(options.server()?)),
        dry_run: suites == [Suite::Discovery],
        ..Check::default()
    };
    let settings = &mut options.config.settings;
    settings.gates = vec![Gate::Protocol, Gate::Behaviour];
    if job.dry_run {
        settings.forgo_sandbox();
    }
    mcp_tester::keep_only_rules_of(&tests, settings);
    let mut outcome = perform(&request_for(Job::Check(job), options.config)).await?;
    outcome.report.split_findings();
    if let Some(failure) = outcome
        .report
        .findings
        .iter()
        .find(|it| it.is_connection_failure())
    {
        return Err(Failure::connection(&failure.message));
    }
    Ok(
        mcp_tester::tests_as_json(&outcome.report, &Traffic::of(&outcome.transcript), &tests)
            .into(),
    )
}

fn save(params: &Value) -> Result<Value, Failure> {
    let path = Path::new(json::text(&params["path"]));
    let format = Format::of_path(path).map_err(|why| format!("{}: {why}", path.display()))?;
    let report: Report = serde_json::from_value(params["report"].clone())
        .map_err(|error| format!("not a report: {error}"))?;
    files::write_atomic(path, &format.render(&report)).map_err(|error| error.to_string())?;
    Ok(Value::Null)
}

/// The report, with the whole of it and each finding and case as a terminal would show them.
pub fn as_json(report: &Report) -> Value {
    let view = terminal::View {
        verbose: true,
        ..Default::default()
    };
    let plain = |shown: &str| {
        anstream::adapter::strip_str(shown)
            .to_string()
            .trim()
            .to_owned()
    };
    let finding = |finding: &Finding| {
        let mut page = terminal::Page::new(&view);
        let alone = Report {
            findings: vec![finding.clone()],
            ..Report::default()
        };
        terminal::findings(&mut page, &alone, &view);
        plain(&page.text)
    };
    json!({
        "report": report,
        "text": Format::Text.render(report),
        "findings": report.findings.iter().map(finding).collect::<Value>(),
        "cases": report.cases.iter().map(|case| plain(&terminal::case(case, &view))).collect::<Value>(),
    })
}

/// The end of a server's stderr, made safe to print.
pub fn shown(stderr: &str) -> String {
    text::escape_block(&redact::text(&text::last_lines(stderr, STDERR_LINES_SHOWN)))
}

/// The latest frames, and the end of the server's stderr.
pub fn log(transcript: &Transcript, stderr: &str) -> String {
    let frames = transcript
        .events
        .iter()
        .rev()
        .filter_map(|event| match &event.kind {
            EventKind::Send { text, .. } if !text.is_empty() => Some(("sent", text)),
            EventKind::Receive { text, .. } => Some(("received", text)),
            _ => None,
        });
    let line = |(way, frame): (&str, &std::sync::Arc<str>)| {
        format!(
            "{way:8} {}",
            text::clip(
                &text::escape_line(&without_envelope(&redact::frame(frame))),
                600
            )
        )
    };
    let mut lines: Vec<String> = frames.take(FRAMES_SHOWN).map(line).collect();
    lines.reverse();
    lines.extend(shown(stderr).lines().map(|said| format!("stderr   {said}")));
    lines.join("\n")
}

/// These members are the same in every frame, and would crowd out what differs.
fn without_envelope(frame: &str) -> String {
    let Some(message) = json::try_parse(frame) else {
        return frame.to_owned();
    };
    let routine = [
        "/jsonrpc",
        "/params/_meta",
        "/result/_meta",
        "/result/resultType",
    ];
    let trimmed =
        routine
            .into_iter()
            .fold(message, |message, pointer| match message.pointer(pointer) {
                Some(_) => json::with(&message, pointer, None),
                None => message,
            });
    trimmed.to_string()
}
