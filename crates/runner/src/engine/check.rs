//! `check` as a whole: files, then a server or its recording, then a model, then a person.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use mcprove_ai::{
    judge,
    llm::{ModelSpec, Replies},
};
use mcprove_doc::Source;
use mcprove_model::{
    Contract, Gate, Report, ServerSpec,
    report::{Checked, Command, GateOutcome, Skipped, Status, millis},
    traffic::Traffic,
};
use mcprove_suite::Suite;

use super::{
    Outcome, Request, Target, Usage, ending,
    request::{Check, Review},
};
use crate::{Control, Settings, artifacts, check, judging, merge, written};

/// Submits a redacted report for gate 5, and adds to it where the review stands.
pub type Reviewer = Box<dyn FnOnce(&mut Report) -> Result<(), Usage>>;
pub type Reviews = fn(&Review) -> Result<Reviewer, Usage>;

struct Checking<'c> {
    job: &'c Check,
    settings: &'c Settings,
    control: &'c Control,
    /// Present where gate 4 is to run.
    judge: Option<judge::Plan>,
    /// Present where a model is to write tests.
    writer: Option<written::Plan>,
}

pub async fn run(
    job: &Check,
    request: &Request,
    control: &Control,
    reviews: Reviews,
) -> Result<Outcome, Usage> {
    let settings = &request.settings;
    let is_wanted = settings.gates.iter().any(|gate| !gate.is_for_files());
    let target = if is_wanted { job.target.as_ref() } else { None };
    let files = files_of(job);
    if target.is_none() && files.paths.is_empty() {
        return Err(match job.target {
            Some(_) => "`gates` in mcprove.yaml names no gate for a server; choose with --gates",
            None => "there is nothing to check: give a server or a path",
        }
        .into());
    }
    if job.review.auto_approve.is_some()
        && !Gate::ALL[..5].iter().all(|&gate| settings.has_gate(gate))
    {
        return Err("--auto-approve needs gates 1 to 5; name them with --gates 1,2,3,4,5".into());
    }
    // The model, the database and the files come first, so that a slip in them costs no waiting.
    let will_run = |gate| target.is_some() && !job.dry_run && settings.has_gate(gate);
    if job.ai.is_some() && !(will_run(Gate::Behaviour) && matches!(target, Some(Target::Server(_))))
    {
        return Err("--ai needs a live server and gate 3, and no --dry-run".into());
    }
    let writer = job
        .ai
        .as_ref()
        .map(|it| written::Plan::new(&it.model, &it.sources, &settings.wire));
    let writer = writer.transpose()?;
    let judge = will_run(Gate::Judge)
        .then(|| judge_plan(job, writer.as_ref(), settings))
        .transpose()?;
    let reviewer = will_run(Gate::Review)
        .then(|| reviews(&job.review))
        .transpose()?;
    let mut of_files = None;
    if !files.paths.is_empty() {
        of_files = Some(artifacts::check(&files, settings, control).await?);
    }

    let checking = Checking {
        job,
        settings,
        control,
        judge,
        writer,
    };
    let mut outcome = match target {
        None => Outcome::default(),
        Some(Target::Path(path)) => checking.recording(path).await?,
        Some(Target::Server(server)) => {
            let mut outcome = checking.server(server).await?;
            ending::emit_tests(&mut outcome, server, request, control);
            outcome
        }
    };
    let of_target = target.map(|_| std::mem::take(&mut outcome.report));
    let reports: Vec<Report> = of_target.into_iter().chain(of_files).collect();
    let target = reports.iter().find_map(|report| report.target.clone());
    outcome.report = Report {
        target,
        ..merge::merge(reports)
    };
    if settings.stop_at_failed_gate {
        stop_at_failed_gate(&mut outcome.report);
    }
    if let Some(reviewer) = reviewer {
        crate::reach::add_to(&mut outcome.report);
        outcome.report = mcprove_report::redacted(&outcome.report);
        let reviewed = reviewer(&mut outcome.report);
        // What the other gates found is still told, but it is no pass.
        outcome.report.partial |= reviewed.is_err();
        outcome.note_saving(reviewed);
    }
    outcome.llm_log = checking.judge.map(|plan| plan.model.log());
    Ok(outcome)
}

fn files_of(job: &Check) -> artifacts::Request {
    let lists: [(&Vec<PathBuf>, _); 4] = [
        (&job.paths, None),
        (&job.skill_paths, Some(Gate::Skills)),
        (&job.extension_paths, Some(Gate::Extensions)),
        (&job.package_paths, Some(Gate::Packages)),
    ];
    let paths = lists
        .into_iter()
        .flat_map(|(paths, gate)| paths.iter().map(move |path| (path.clone(), gate)));
    artifacts::Request {
        paths: paths.collect(),
        profile: job.profile,
        audit: job.audit,
    }
}

fn judge_plan(
    job: &Check,
    writer: Option<&written::Plan>,
    settings: &Settings,
) -> Result<judge::Plan, Usage> {
    let (asked, wire) = (&job.judge, &settings.wire);
    let tasks = asked
        .tasks
        .as_deref()
        .map(|path| load_tasks(path, settings));
    Ok(judge::Plan {
        tasks: tasks.transpose()?,
        model: match writer {
            Some(writer) => writer.model.clone(),
            None => asked
                .model
                .model(Replies::Short, wire.limits, wire.ca_cert.as_deref())?
                .into(),
        },
        trials: asked.trials.max(1).into(),
        threshold: asked.threshold,
    })
}

fn load_tasks(path: &Path, settings: &Settings) -> Result<Suite, Usage> {
    let suite = Suite::read(Source::read(path, &settings.wire.limits)?)?;
    match suite.tests.iter().find(|it| it.task_and_tool().is_none()) {
        Some(test) => Err(format!(
            "{}: --llm-tasks takes `tasks`, each with a `task` and its `tool`",
            test.source.location(test.at)
        )
        .into()),
        None => Ok(suite),
    }
}

impl Checking<'_> {
    async fn server(&self, server: &ServerSpec) -> Result<Outcome, Usage> {
        let mut server = server.clone();
        let asked = self.job.ai.as_ref().map(|it| &it.model);
        let asked = asked.or(self.judge.as_ref().map(|_| &self.job.judge.model));
        server
            .withheld
            .extend(asked.and_then(ModelSpec::key_variable));
        let (report, transcript) = check::server(
            &server,
            self.settings,
            self.job.dry_run,
            self.writer.as_ref(),
            self.control,
        )
        .await?;
        let mut outcome = Outcome {
            report,
            transcript,
            ..Outcome::default()
        };
        if let Some((ai, writer)) = self.job.ai.as_ref().zip(self.writer.as_ref()) {
            outcome.note_saving(ai.model.save_transcript(&writer.model));
        }
        if self.job.dry_run && !outcome.report.servers.is_empty() {
            let of_definitions = |it: &&mut GateOutcome| {
                it.number <= Gate::Security && self.settings.has_gate(it.number)
            };
            for gate in outcome.report.gates.iter_mut().filter(of_definitions) {
                gate.checked = Some(Checked::Definitions);
            }
        }
        if let Some(plan) = self.judge_for(&mut outcome.report) {
            let traffic = Traffic::of(&outcome.transcript);
            let contract = Contract::seen_in(&traffic);
            if !self.job.dry_run && !outcome.report.real_calls {
                outcome.report.evals =
                    judging::do_tasks(&server, &contract, plan, self.settings, self.control).await;
            }
            self.ask_model(plan, &mut outcome, &contract, &traffic)
                .await;
        }
        Ok(outcome)
    }

    /// A contract or a transcript.
    async fn recording(&self, path: &Path) -> Result<Outcome, Usage> {
        let (path, settings) = (path.to_owned(), self.settings.clone());
        let judge = move || -> Result<_, Usage> {
            let source = Source::read(&path, &settings.wire.limits)?;
            Ok((check::file(&source, &settings)?, source))
        };
        let Some(judged) = self.control.unless_stopped_blocking(judge).await else {
            return Ok(Report::interrupted(Command::Check).into());
        };
        let (report, source) = judged?;
        let mut outcome = Outcome::from(report);
        if let Some(plan) = self.judge_for(&mut outcome.report) {
            let (contract, traffic) = check::contents(&source)?;
            self.ask_model(plan, &mut outcome, &contract, &traffic)
                .await;
        }
        Ok(outcome)
    }

    /// Gate 4's plan, unless what the gates before it found leaves no point in asking.
    fn judge_for(&self, report: &mut Report) -> Option<&judge::Plan> {
        let plan = self.judge.as_ref()?;
        if self.settings.stop_at_failed_gate
            && let Some(failed) = first_failed(report)
            && failed < Gate::Judge
        {
            report.skipped.push(Skipped::gate(Gate::Judge, failed));
            return None;
        }
        (!report.partial && !report.servers.is_empty()).then_some(plan)
    }

    async fn ask_model(
        &self,
        plan: &judge::Plan,
        outcome: &mut Outcome,
        contract: &Contract,
        traffic: &Traffic,
    ) {
        let began = Instant::now();
        judging::add_to(
            &mut outcome.report,
            traffic,
            contract,
            plan,
            self.settings,
            self.control,
        )
        .await;
        outcome.report.duration_ms += millis(began.elapsed());
        outcome.note_saving(self.job.judge.model.save_transcript(&plan.model));
    }
}

fn first_failed(report: &Report) -> Option<Gate> {
    let failed = report.gates.iter().find(|gate| gate.status == Status::Fail);
    failed.map(|gate| gate.number)
}

/// The gates for files cost nothing to run, so they are run, and then left out.
fn stop_at_failed_gate(report: &mut Report) {
    let Some(failed) = first_failed(report) else {
        return;
    };
    let is_later = |gate: Gate| gate > failed && gate.is_for_files();
    report.findings.retain(|finding| !is_later(finding.gate));
    for gate in &mut report.gates {
        if is_later(gate.number) && gate.status != Status::Skip {
            gate.status = Status::Skip;
            report.skipped.push(Skipped::gate(gate.number, failed));
        }
    }
}
