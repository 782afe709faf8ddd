//! `init` as a whole: drafts a suite, and writes the files that are missing.

use mcprove_base::files;
use mcprove_doc::{DocError, Source};
use mcprove_model::{
    Report, recording,
    report::{Command, Verdict},
};

use super::{Outcome, Product, Target, Usage, Written, ending, request::Init};
use crate::{
    Control, Settings,
    init::{self, Existing},
    verdict, written,
};

pub async fn run(job: &Init, settings: &Settings, control: &Control) -> Result<Outcome, Usage> {
    let mut report = Report::begin(Command::Init);
    let writer = job
        .ai
        .as_ref()
        .map(|it| written::Plan::new(&it.model, &it.sources, &settings.wire));
    let mut writer = writer.transpose()?;
    if let Some(writer) = &mut writer {
        writer.wants_evals = true;
    }
    let draft = match &job.target {
        Target::Server(server) => {
            let mut server = server.clone();
            server
                .withheld
                .extend(job.ai.as_ref().and_then(|it| it.model.key_variable()));
            let existing = match writer.is_some() && !job.force {
                true => Existing::in_suite(&job.output, &settings.wire.limits)?,
                false => Existing::default(),
            };
            match init::draft(
                &server,
                job.target_name.as_deref(),
                writer.as_ref().map(|it| (it, existing)),
                settings,
                control,
            )
            .await?
            {
                Ok(draft) => draft,
                Err(transcript) => {
                    report.partial = control.is_stopped();
                    return Ok(ending::untested(report, transcript, settings));
                }
            }
        }
        Target::Path(_) if writer.is_some() => {
            return Err("--ai needs a live server, not a recording".into());
        }
        Target::Path(path) => {
            let transcript = recording::load(&Source::read(path, &settings.wire.limits)?)?
                .ok_or_else(|| {
                    DocError::new(path, "not a recording; to run it, put it after `--`")
                })?;
            init::from_recording(&transcript, settings)
        }
    };
    let mut written = Written {
        files: 0,
        kept: 0,
        tests: draft.tests,
        stubs: draft.stubs,
    };
    for (name, contents) in &draft.files {
        let path = job.output.join(name);
        if path.exists() && !job.force {
            written.kept += 1;
        } else {
            files::write_atomic(&path, contents)?;
            written.files += 1;
        }
    }
    if let Some((ai, writer)) = job.ai.as_ref().zip(writer) {
        ai.model.save_transcript(&writer.model)?;
    }
    if let Some((written, skipped)) = draft.written {
        report
            .reasons
            .extend(verdict::why_no_tests(&written).map(Into::into));
        (report.written, report.skipped) = (Some(written), skipped);
    }
    if draft.files.is_empty() {
        report
            .reasons
            .push("the server offers nothing to test".into());
    }
    let verdict = match report.reasons.is_empty() {
        true => Verdict::Passed,
        false => Verdict::Untested,
    };
    Ok(Outcome::of_product(
        Product::Suite(written),
        verdict,
        report,
    ))
}
