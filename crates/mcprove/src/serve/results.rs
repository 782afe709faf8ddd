//! Reports and rules, cut down to what a model needs.

use mcprove_base::{json, text};
use mcprove_model::{
    Finding, Report, Severity,
    report::{Skipped, Status},
};
use mcprove_report::{one_line, summary};
use mcprove_rules::parse_rule;
use serde_json::{Value, json};

const A_PAGE: usize = 20;

/// Without `offset`, the first errors and warnings. With it, a page of everything, and the evidence.
pub fn of_report(id: &str, report: &Report, offset: Option<usize>) -> Value {
    let from = offset.unwrap_or_default();
    let findings: Vec<&Finding> = report
        .findings
        .iter()
        .filter(|it| offset.is_some() || it.severity > Severity::Info)
        .collect();
    let failed: Vec<_> = report
        .cases
        .iter()
        .filter(|case| case.status == Status::Fail)
        .collect();
    let finding = |it: &&Finding| {
        let further = it.further_evidence();
        let evidence = (mcprove_report::steps::lines(&it.steps).iter())
            .map(|line| text::clip(line, 400))
            .chain(further.map(|it| format!("{}: {}", it.kind, text::clip(&it.text, 400))))
            .collect::<Vec<_>>();
        without_blanks(json!({
            "rule": it.rule, "severity": it.severity, "subject": it.subject, "location": it.location.as_ref().map(ToString::to_string),
            "message": it.message, "remedy": it.remedy, "evidence": offset.map(|_| evidence),
        }))
    };
    let failure = |it: &mcprove_model::report::Mismatch| {
        let place = it
            .location
            .as_ref()
            .map_or(String::new(), |location| format!("{location}: "));
        format!(
            "{place}{}{}",
            one_line(it),
            it.hint
                .as_ref()
                .map_or(String::new(), |hint| format!(" ({hint})"))
        )
    };
    let case = |it: &&mcprove_model::report::Case| json!({"name": it.name, "failures": it.failures.iter().take(5).map(failure).collect::<Vec<_>>()});
    let said = std::iter::once(summary::counts(report)).chain(summary::further_reasons(report));
    let mut said = said.collect::<Vec<_>>().join("; ");
    if let Some(opening) = summary::opening(report) {
        said = format!("{opening} {said}");
    }
    let mut result = without_blanks(json!({
        "report_id": id,
        "verdict": report.verdict,
        "summary": said,
        "failed_tests": failed.iter().skip(from).take(A_PAGE).map(case).collect::<Vec<_>>(),
        "not_checked": not_checked(report).into_iter().take(A_PAGE).collect::<Vec<_>>(),
        "next_offset": Some(from + A_PAGE).filter(|next| *next < findings.len().max(failed.len())),
    }));
    result["findings"] = findings
        .iter()
        .skip(from)
        .take(A_PAGE)
        .map(finding)
        .collect();
    // What a checked server hid from people must not reach a model by way of us.
    json::map_strings(&result, &text::escape_block)
}

/// These tools take no flags, so the advice must not read as if they did.
fn not_checked(report: &Report) -> Vec<String> {
    let for_the_user = |it: &Skipped| Skipped {
        flag: (it.flag.as_ref()).map(|advice| match advice.contains("--") {
            true => format!("the command line, where the user can give {advice}"),
            false => advice.clone(),
        }),
        ..it.clone()
    };
    let told = Report {
        skipped: report.skipped.iter().map(for_the_user).collect(),
        ..Report::default()
    };
    summary::not_checked(&told, 5)
}

fn without_blanks(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    object
}

pub fn of_rules(arguments: &Value) -> Result<Value, String> {
    let named = arguments["rule"].as_str();
    if named.is_some_and(|id| parse_rule(id).is_err()) {
        let hint = text::did_you_mean(
            named.unwrap_or_default(),
            mcprove_rules::all().map(|rule| rule.id),
        );
        return Err(format!(
            "There is no such rule. Call this without `rule` for the list{hint}"
        ));
    }
    let wanted = mcprove_rules::all().filter(|rule| {
        named.map_or(
            arguments
                .get("gate")
                .is_none_or(|gate| gate.as_f64() == Some(rule.gate.number().into())),
            |id| id == rule.id,
        )
    });
    let described = wanted.map(|rule| {
        // The whole list is only an index, or it would crowd out the work.
        let explanation = if named.is_some() { Some(rule.explanation) } else { arguments.get("gate").map(|_| rule.summary()) };
        without_blanks(json!({"id": rule.id, "gate": rule.gate, "severity": rule.severity, "explanation": explanation, "remedy": named.map(|_| rule.remedy)}))
    });
    Ok(json!({"rules": described.collect::<Value>()}))
}
