//! Has the rules of gates 6 to 8 judge skills, extensions and packages. Nothing of them is run.

mod audit;

use std::{path::PathBuf, time::Instant};

use mcprove_artifacts::{
    Artifacts, Profile,
    read::{self, nothing_found, shown},
};
use mcprove_base::text;
use mcprove_doc::DocError;
use mcprove_model::{
    Contract, Gate, Report,
    report::{self, Command, SkipCause, millis},
    traffic::Traffic,
};
use mcprove_rules::Run;

use crate::{Control, Settings, assess};

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Each with the gate that the user said it is for.
    pub paths: Vec<(PathBuf, Option<Gate>)>,
    pub profile: Option<Profile>,
    pub audit: bool,
}

pub async fn check(
    request: &Request,
    settings: &Settings,
    control: &Control,
) -> Result<Report, DocError> {
    let (report, began) = (Report::begin(Command::Check), Instant::now());
    let target = request
        .paths
        .iter()
        .map(|(path, _)| shown(path))
        .collect::<Vec<_>>()
        .join(" ");
    control.progress(&target);
    let work = async {
        let (wanted, limits) = (request.clone(), settings.wire.limits);
        let mut artifacts = match control
            .unless_stopped_blocking(move || read::all(&wanted.paths, wanted.profile, &limits))
            .await?
        {
            Ok(artifacts) => artifacts,
            Err(error) => return Some(Err(error)),
        };
        if settings.has_gate(Gate::Packages) {
            note_what_is_out_of_sight(&mut artifacts, request.audit);
        }
        if request.audit && settings.has_gate(Gate::Packages) {
            control.progress("auditing dependencies");
            control.unless_stopped(audit::all(&mut artifacts)).await?;
        }
        let (settings, target) = (settings.clone(), target.clone());
        control
            .unless_stopped_blocking(move || judge(artifacts, &settings, report, target))
            .await
            .map(Ok)
    };
    let report = work
        .await
        .unwrap_or(Ok(Report::interrupted(Command::Check)))?;
    Ok(Report {
        target: Some(target),
        duration_ms: millis(began.elapsed()),
        ..report
    })
}

fn judge(artifacts: Artifacts, settings: &Settings, mut report: Report, target: String) -> Report {
    let (traffic, contract) = (Traffic::default(), Contract::default());
    let run = Run::new(&traffic, &contract, settings.thresholds).with_artifacts(&artifacts);
    assess::add_findings(&mut report, assess::findings_in(&run, settings), settings);
    let judged = || {
        artifacts
            .all
            .iter()
            .filter(|it| settings.has_gate(it.kind.gate()))
    };
    assess::add_gates(&mut report, &Gate::FOR_FILES, |gate| {
        judged().any(|it| it.kind.gate() == gate)
    });
    report.artifacts = judged()
        .map(|it| report::Artifact {
            kind: it.kind,
            name: it.name.clone(),
            file: it.manifest.document.file.start().file,
        })
        .collect();
    report.skipped = artifacts.skipped;
    if report.artifacts.is_empty()
        && report
            .skipped
            .iter()
            .all(|skipped| skipped.cause != SkipCause::NothingFound)
    {
        report.skipped.push(nothing_found(&target));
    }
    report
}

fn note_what_is_out_of_sight(artifacts: &mut Artifacts, audits: bool) {
    let listed = artifacts
        .of(mcprove_artifacts::Kind::ServerJson)
        .flat_map(|listing| listing.manifest.get("packages").items());
    let unseen: Vec<_> = listed
        .filter(|entry| artifacts.listed_by(entry).is_none())
        .collect();
    for entry in unseen.iter().filter(|entry| {
        mcprove_artifacts::Kind::of_registry(entry.get("registryType").text()).is_some()
    }) {
        let subject = format!(
            "the ownership of {}",
            text::clip(entry.get("identifier").text(), 100)
        );
        artifacts.skip(
            subject,
            "that package was not among the files",
            Some("--package-path"),
        );
    }
    if !audits
        && artifacts
            .packages()
            .any(|(_, package)| !package.dependencies.is_empty())
    {
        artifacts.skip(
            "known vulnerabilities".into(),
            "looking them up needs the network",
            Some("--audit"),
        );
    }
}
