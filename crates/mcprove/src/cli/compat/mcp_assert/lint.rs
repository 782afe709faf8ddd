//! `lint`: our findings under mcp-assert's codes.

use mcprove_base::text;
use mcprove_model::{Finding, Gate, Report, Severity};
use serde_json::{Value, json};

use super::{Server, defaults, explain_failure, stdout};
use crate::cli::{
    Outcome, Usage, check,
    compat::{pretty, refuse},
    console,
};

/// A rule that is not here keeps its own id as its code.
const CODES: [(&str, &str); 10] = [
    ("E101", "tool-description"),
    ("E102", "parameter-type"),
    ("E103", "parameter-description"),
    ("E113", "tool-name"),
    ("E201", "crash"),
    ("E202", "hang"),
    ("E203", "connection-failed"),
    ("E301", "large-response"),
    ("W107", "answer-varies"),
    ("W108", "tool-annotations"),
];
/// These never appear, so skipping them is done already.
const NEVER_GIVEN: [&str; 16] = [
    "E105", "E107", "E112", "W101", "W102", "W103", "W104", "W105", "W106", "W109", "W110", "W111",
    "W112", "W114", "W115", "W116",
];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: Server,
    /// Count warnings as errors
    #[arg(long)]
    strict: bool,
    /// Fail on more findings than this; 0 for no limit
    #[arg(long, value_name = "N", default_value = "0")]
    threshold: usize,
    /// Codes or rule ids to leave out
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    skip_rules: Vec<String>,
    /// Also call the read-only tools, and fail on a large answer
    #[arg(long)]
    call_tools: bool,
    /// How large that is
    #[arg(long, value_name = "N", default_value = "100")]
    max_response_kb: usize,
    /// Also call the read-only tools, and warn of answers that vary
    #[arg(long)]
    detect_nondeterminism: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true)]
    fix: bool,
}

pub async fn run(args: Args) -> Outcome {
    refuse(
        args.fix,
        "--fix",
        "mcprove writes no patches, but each finding says how to fix it",
    )?;
    let makes_calls = args.call_tools || args.detect_nondeterminism;
    let gates = [Gate::Protocol, Gate::Security, Gate::Behaviour];
    let mut native: check::Args = defaults()?;
    args.server.apply(&mut native.connection);
    native.gates = gates.to_vec();
    native.dry_run = !makes_calls;
    native.reporting.format = stdout(args.json);
    let mut config = native.connection.config()?;
    let settings = &mut config.settings;
    if !makes_calls {
        settings.forgo_sandbox();
    }
    if args.strict {
        settings.strict_gates.extend(gates);
    }
    settings.thresholds.response_tokens = args.max_response_kb.saturating_mul(1024) / 4;
    settings.thresholds.describe_all_required = true;
    settings.severities.extend(
        args.call_tools
            .then(|| ("large-response".into(), Some(Severity::Error))),
    );
    settings.severities.extend(
        args.detect_nondeterminism
            .then(|| ("answer-varies".into(), Some(Severity::Warning))),
    );
    for code in &args.skip_rules {
        settings
            .severities
            .extend(rule_for(code.trim())?.map(|rule| (rule, None)));
    }
    let finished = check::perform(native, config).await?;
    let report = &finished.report;
    if args.json {
        console::out(&pretty(&as_json(report)))?;
        explain_failure(report);
    }
    let count = counted(report).count();
    if args.threshold > 0 && count > args.threshold {
        return Err(format!(
            "{}, over the threshold of {}",
            text::count(count, "finding"),
            args.threshold
        )
        .into());
    }
    Ok(finished.exit_code())
}

fn rule_for(code: &str) -> Result<Option<String>, Usage> {
    let upper = code.to_uppercase();
    match CODES.iter().find(|(known, _)| *known == upper) {
        Some((_, rule)) => Ok(Some((*rule).to_owned())),
        None if NEVER_GIVEN.contains(&upper.as_str()) => Ok(None),
        None => Ok(Some(
            mcprove_rules::parse_rule(code).map_err(|error| format!("--skip-rules: {error}"))?,
        )),
    }
}

fn counted(report: &Report) -> impl Iterator<Item = &Finding> {
    report
        .findings
        .iter()
        .filter(|finding| finding.severity > Severity::Info)
}

fn as_json(report: &Report) -> Value {
    let finding = |it: &Finding| {
        let code = CODES
            .iter()
            .find(|(_, rule)| *rule == it.rule)
            .map_or(it.rule.as_str(), |(code, _)| code);
        json!({"tool": it.subject.as_deref().unwrap_or_default(), "code": code, "severity": it.severity, "message": it.message})
    };
    json!({
        "server": report.target, "tools": report.tools.len(), "findings": counted(report).map(finding).collect::<Value>(),
        "errors": report.findings_of(Severity::Error).count(), "warnings": report.findings_of(Severity::Warning).count(),
    })
}

#[test]
fn each_code_stands_for_a_rule_that_exists() {
    assert_eq!(
        CODES
            .iter()
            .find(|(_, rule)| mcprove_rules::find(rule).is_none()),
        None
    );
}
