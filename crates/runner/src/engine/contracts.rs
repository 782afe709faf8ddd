//! `dump` and `diff`: what a server offers, and how that or a report has changed.

use mcprove_doc::Source;
use mcprove_model::{
    Contract, Recorder, Report, ServerSpec, Severity,
    contract::diff,
    recording,
    report::{Command, Verdict},
    traffic::Traffic,
};
use mcprove_wire::Connector;

use super::{Outcome, Product, Request, Target, Usage, ending, request::Diff};
use crate::{Control, Settings, baseline, check};

/// The outcome has no product unless the contract is whole.
pub async fn dump(
    target: &Target,
    settings: &Settings,
    control: &Control,
) -> Result<Outcome, Usage> {
    let path = match target {
        Target::Server(server) => return list(server, settings, control).await,
        Target::Path(path) => path,
    };
    let source = Source::read(path, &settings.wire.limits)?;
    let contract = match recording::load(&source)? {
        Some(transcript) => recording::contract(&Traffic::of(&transcript)),
        None => Contract::load(&source)?,
    };
    Ok(dumped(contract))
}

fn dumped(contract: Contract) -> Outcome {
    Outcome::of_product(
        Product::Contract(contract),
        Verdict::Passed,
        Report::begin(Command::Dump),
    )
}

async fn list(
    server: &ServerSpec,
    settings: &Settings,
    control: &Control,
) -> Result<Outcome, Usage> {
    let (mut report, recorder) = (Report::begin(Command::Dump), Recorder::default());
    let connector = Connector::new(server, settings.wire.clone(), recorder.clone())?;
    let endpoint = server.endpoint(None)?;
    let work = async {
        let client = connector.connect().await.ok()?;
        let (mut contract, errors) = client.contract().await;
        contract.reached_by(&endpoint, client.transport());
        client.close().await;
        Some((contract, errors))
    };
    let Some((contract, errors)) = control.unless_stopped(work).await.flatten() else {
        report.partial = control.is_stopped();
        return Ok(ending::untested(report, recorder.transcript(), settings));
    };
    // Half a contract would later read as things having been removed.
    report.verdict = match errors.first() {
        None => return Ok(dumped(contract)),
        Some((_, error)) if error.is_unauthorized() => Verdict::Untested,
        Some(_) => Verdict::Failed,
    };
    for (kind, error) in errors {
        report
            .reasons
            .push(format!("{} failed: {error}", kind.list_method()).into());
    }
    Ok(mcprove_report::redacted(&report).into())
}

pub async fn diff(job: &Diff, request: &Request, control: &Control) -> Result<Outcome, Usage> {
    let settings = &request.settings;
    match (
        as_report(&job.before, settings)?,
        as_report(&job.after, settings)?,
    ) {
        (Some(before), Some(after)) => return Ok(of_reports(&before, &after, request)),
        (None, None) => {}
        _ => {
            return Err(
                "one of these is a report and the other is not; give two reports, or two contracts"
                    .into(),
            );
        }
    }
    let sides = [&job.before, &job.after];
    let has_live_side = sides
        .iter()
        .any(|target| matches!(target, Target::Server(_)));
    let mut contracts = Vec::new();
    for target in sides {
        let outcome = dump(target, settings, control).await?;
        let Some(Product::Contract(mut contract)) = outcome.product else {
            return Ok(outcome);
        };
        // A live server shows only the revision that was agreed, not all that it speaks.
        if has_live_side {
            contract.revisions.clear();
        }
        contracts.push(contract);
    }
    let (before, after) = (&contracts[0], &contracts[1]);
    let mut changes = diff::changes(&before.restored_from(after), &after.restored_from(before));
    changes.extend(answers_that_differ(job, settings)?);
    let is_breaking = changes.iter().any(|change| change.breaking);
    Ok(compared(Product::Changes(changes), is_breaking))
}

/// Of two recordings. An id or a time differs too, so none of these breaks anything.
fn answers_that_differ(job: &Diff, settings: &Settings) -> Result<Vec<diff::Change>, Usage> {
    let (Target::Path(before), Target::Path(after)) = (&job.before, &job.after) else {
        return Ok(Vec::new());
    };
    let traffic_in = |path| -> Result<Traffic, Usage> {
        Ok(check::contents(&Source::read(path, &settings.wire.limits)?)?.1)
    };
    let found = mcprove_compare::recordings::differences(&traffic_in(before)?, &traffic_in(after)?);
    let change = |(subject, how)| diff::Change {
        subject,
        item: None,
        message: format!("the same call got another answer: {how}"),
        breaking: false,
        bump: diff::Bump::None,
    };
    Ok(found.into_iter().map(change).collect())
}

fn as_report(target: &Target, settings: &Settings) -> Result<Option<Report>, Usage> {
    let Target::Path(path) = target else {
        return Ok(None);
    };
    let source = Source::read(path, &settings.wire.limits)?;
    if recording::load(&source)?.is_some() || !baseline::is_report(&source.value()?) {
        return Ok(None);
    }
    Ok(Some(baseline::load(path, &settings.wire.limits)?))
}

fn of_reports(before: &Report, after: &Report, request: &Request) -> Outcome {
    let found = baseline::compare(before, after, request.policy.tolerance, |_| false);
    let least = if request.policy.strict {
        Severity::Warning
    } else {
        Severity::Error
    };
    let has_new_fault = after
        .findings
        .iter()
        .any(|it| it.severity >= least && found.new_findings.contains(&it.fingerprint));
    let is_worse = has_new_fault || !found.regressions.is_empty();
    compared(Product::Comparison(found), is_worse)
}

fn compared(product: Product, is_worse: bool) -> Outcome {
    let verdict = if is_worse {
        Verdict::Failed
    } else {
        Verdict::Passed
    };
    Outcome::of_product(product, verdict, Report::begin(Command::Diff))
}
