//! `call`: one call of one tool, and what the rules make of its answer.

use mcprove_base::text;
use mcprove_model::{
    Contract, ItemKind, Recorder, Report,
    report::{Command, Verdict},
    traffic::Traffic,
};
use mcprove_suite::hint;

use mcprove_wire::Connector;
use serde_json::Value;

use super::{Answer, Outcome, Product, Usage, ending, request::Call};
use crate::{Control, Settings, assess};

pub async fn run(job: &Call, settings: &Settings, control: &Control) -> Result<Outcome, Usage> {
    let (mut report, recorder) = (Report::begin(Command::Call), Recorder::default());
    let connector = Connector::new(&job.server, settings.wire.clone(), recorder.clone())?;
    let called = control
        .unless_stopped(call(job, &connector))
        .await
        .flatten()
        .transpose()?;
    let transcript = recorder.transcript();
    let Some((answer, contract)) = called else {
        report.partial = control.is_stopped();
        return Ok(ending::untested(report, transcript, settings));
    };
    let mut findings = assess::findings(&Traffic::of(&transcript), &contract, settings);
    findings.retain(|finding| assess::is_about_behaviour(finding) && finding.pointer.is_none());
    assess::add_findings(&mut report, findings, settings);
    let verdict = match &answer.result {
        Ok(result) if result["isError"] != true => Verdict::Passed,
        Err(error) if error.is_unauthorized() => Verdict::Untested,
        _ => Verdict::Failed,
    };
    Ok(Outcome {
        transcript,
        ..Outcome::of_product(Product::Answer(answer), verdict, report)
    })
}

async fn call(job: &Call, connector: &Connector) -> Option<Result<(Answer, Contract), String>> {
    let client = connector.connect().await.ok()?;
    let mut contract = Contract::default();
    *contract.items_mut(ItemKind::Tool) = client.list(ItemKind::Tool, None).await.0;
    let schema = contract
        .find(ItemKind::Tool, &job.tool)
        .map_or(&Value::Null, |tool| &tool["inputSchema"]);
    let mut arguments = Value::from(job.arguments.clone());
    if let Err(slip) = crate::typed::add_to(&mut arguments, &job.typed, schema) {
        client.close().await;
        return Some(Err(slip));
    }
    if let Some(copy) = connector.host().fixture() {
        arguments = mcprove_doc::variables::Variables::with_fixture(Some(copy)).value(&arguments);
    }
    let hint = hint(&job.tool, &arguments, &contract);
    let result = client.call_tool(&job.tool, arguments).await;
    let unrounded = result
        .as_ref()
        .ok()
        .and_then(|it| client.unrounded_frame(it));
    client.close().await;
    // If a service has died meanwhile, that is the news, and not the answer.
    connector.prepare().await.ok()?;
    let stderr = text::last_lines(&client.stderr(), 12);
    Some(Ok((
        Answer {
            result,
            unrounded,
            hint,
            stderr,
        },
        contract,
    )))
}
