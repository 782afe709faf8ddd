//! One test on one revision with one model: its trials, and what they come to.

use std::{sync::Arc, time::Instant};

use mcprove_base::text;
use mcprove_doc::DocError;
use mcprove_model::{
    Revision, ServerSpec, evals,
    report::{Case, Status, millis},
};

use super::{
    Inputs, Plan, Test,
    execute::{Attempt, Context, execute},
    pool::{Pool, StartFailure},
    spares::Key,
};
use crate::{
    agent::{Agent, Recording, Replay, Speaker, Voice, trials::Trial},
    upstream::{Player, Stub},
};

#[derive(Clone)]
pub struct Job<'j> {
    pub test: &'j Test,
    pub server: Option<ServerSpec>,
    pub revision: Option<Revision>,
    stubs: Vec<Stub>,
    /// For `agent` steps. With no model, the recording is replayed.
    model: Option<&'j dyn Speaker>,
    recording: Option<Recording>,
    /// That of its case.
    name: String,
}

#[derive(Default)]
pub struct Finished {
    pub case: Case,
    /// The trial that the case shows.
    pub attempt: Attempt,
    /// Of a test with an `agent` step, every trial.
    pub runs: Vec<evals::Run>,
    /// The conversations of a trial that passed with a model.
    pub recording: Option<Recording>,
    pub made_real_calls: bool,
}

impl<'j> Job<'j> {
    pub fn all_of(test: &'j Test, plan: &Plan, inputs: &Inputs<'j>) -> Result<Vec<Self>, DocError> {
        let (agents, limits) = (inputs.agents, &inputs.wire.limits);
        let mut job = Self {
            test,
            server: plan.server_for(test)?,
            revision: None,
            stubs: test.stubs(plan.record_upstream, limits)?,
            model: None,
            recording: None,
            name: test.name.clone(),
        };
        let Some(server) = &mut job.server else {
            return Ok(vec![job]);
        };
        if let Some(file) = &server.openapi {
            // A slip in it is the user's, and no failure of the server to start.
            mcprove_openapi::Description::load(file, limits)?;
        }
        server
            .withheld
            .extend(agents.withheld.iter().chain(&plan.server.withheld).cloned());
        let mut models = vec![None];
        if test.agent_step().is_some() {
            server.sandbox = Some(server.sandbox_or(agents.sandbox));
            if agents.models.is_empty() {
                job.recording = Recording::load(&test.recording_path(), limits)?;
            } else {
                models = agents.models.iter().copied().map(Some).collect();
            }
        }
        let revisions = match plan.every_revision {
            true => Revision::ALL.map(Some).to_vec(),
            false => vec![None],
        };
        let mut jobs = Vec::new();
        for &model in &models {
            for &revision in &revisions {
                let mut job = Self {
                    model,
                    revision,
                    ..job.clone()
                };
                if let Some(model) = model.filter(|_| models.len() > 1) {
                    job.name += &format!(" [{}]", model.name());
                }
                job.name.extend(revision.map(|it| format!(" [{it}]")));
                jobs.push(job);
            }
        }
        Ok(jobs)
    }

    pub fn on_server(&self) -> Option<(Key, &Test)> {
        let server = self
            .server
            .as_ref()
            .filter(|_| self.test.why_skipped().is_none())?;
        Some(((server.clone(), self.revision), self.test))
    }

    fn listed(&self) -> Case {
        Case {
            name: self.name.clone(),
            ..self.test.listed()
        }
    }

    fn trials(&self, plan: &Plan) -> usize {
        match plan.trials {
            // A replay says the same each time.
            _ if self.test.agent_step().is_some() && self.model.is_none() => 1,
            0 => self.test.trials.unwrap_or(1),
            asked => asked,
        }
    }

    pub async fn run(&self, plan: &Plan, context: &Context<'_>, pool: &mut Pool<'_>) -> Finished {
        let mut finished = Finished::default();
        if let Some(reason) = self.test.why_skipped() {
            finished.case = Case {
                note: Some(reason),
                ..self.listed()
            };
            return finished;
        }
        let mut trials = Vec::new();
        for nth in 0..self.trials(plan) {
            let replay = || Voice::Replay(Replay::new(self.recording.clone()));
            let voice = self.model.map_or_else(replay, Voice::Model);
            let agent = Agent::new(voice, context.agents.policy, &self.test.manner, nth);
            let (mut trial, began) = (Trial::new(agent), Instant::now());
            let (mut case, attempt) = self.run_once(plan, context, pool, &mut trial).await;
            if case.note.is_some() && case.revision.is_none() {
                return Finished {
                    case,
                    attempt,
                    ..finished
                };
            }
            case.duration_ms = millis(began.elapsed());
            finished.made_real_calls |= trial.agent.made_real_calls;
            // A set-up that failed says nothing of the model.
            if !trial.agent.conversations.is_empty() {
                finished.runs.push(trial.reported(&case));
            }
            if case.status == Status::Pass && self.model.is_some() {
                finished.recording.get_or_insert(trial.agent.recording);
            }
            trials.push((case, attempt));
        }
        (finished.case, finished.attempt) = conclude(trials, self.test.pass_rate);
        finished
    }

    async fn run_once(
        &self,
        plan: &Plan,
        context: &Context<'_>,
        pool: &mut Pool<'_>,
        trial: &mut Trial<'_>,
    ) -> (Case, Attempt) {
        let (test, mut case) = (self.test, self.listed());
        let mut attempt = match &self.server {
            Some(server) => {
                let player = test.player(&self.stubs, plan.record_upstream.then_some(context.wire));
                let key = (server.clone(), self.revision);
                let mut attempt =
                    run_on_server(&key, test, &player, context, pool, &mut case, trial).await;
                // These come first, as they are usually the cause of the others.
                attempt
                    .failures
                    .splice(..0, test.unmatched_requests(&player, plan.record_upstream));
                Attempt {
                    recorded: player.take_forwarded(),
                    ..attempt
                }
            }
            None => Attempt::default(),
        };
        if let Some(reason) = &trial.not_run {
            (case.note, case.stderr) = (Some(format!("not run: {reason}")), None);
        }
        if trial.not_run.is_some() || (case.note.is_some() && case.revision.is_none()) {
            return (case, attempt);
        }
        if let Some(trajectory) = &test.trajectory {
            let mut variables = test.variables.clone();
            variables.set_fixture(plan.fixture());
            attempt
                .failures
                .extend(trajectory.verify(test, &variables, &context.wire.limits));
        }
        case.failures = std::mem::take(&mut attempt.failures);
        case.status = if case.failures.is_empty() {
            Status::Pass
        } else {
            Status::Fail
        };
        (case, attempt)
    }
}

/// The first trial that ended as the whole test does. One that was not run counts neither way.
fn conclude(mut trials: Vec<(Case, Attempt)>, pass_rate: Option<f64>) -> (Case, Attempt) {
    let with = |status| trials.iter().filter(|it| it.0.status == status).count();
    let is_enough = |passes: usize| {
        passes > 0 && passes as f64 / trials.len() as f64 >= pass_rate.unwrap_or(1.0)
    };
    let status = if is_enough(with(Status::Pass)) {
        Status::Pass
    } else if is_enough(with(Status::Pass) + with(Status::Skip)) {
        Status::Skip
    } else {
        Status::Fail
    };
    let cases = || trials.iter().map(|(case, _)| case);
    let ran = cases().filter(|case| trials.len() > 1 && case.status != Status::Skip);
    let passes = ran.map(|case| case.status == Status::Pass).collect();
    let duration_ms = cases().map(|case| case.duration_ms).sum::<f64>() / trials.len() as f64;
    let retried = trials.iter().position(|it| it.1.shared_failure.is_some());
    let first = cases().position(|case| case.status == status);
    let shown = match status {
        Status::Pass => retried.or(first),
        _ => first,
    };
    let (case, attempt) = trials.swap_remove(shown.unwrap_or(0));
    let case = Case {
        duration_ms: (duration_ms * 1e3).round() / 1e3,
        trials: passes,
        ..case
    };
    (case, attempt)
}

async fn run_on_server(
    key: &Key,
    test: &Test,
    player: &Arc<Player>,
    context: &Context<'_>,
    pool: &mut Pool<'_>,
    case: &mut Case,
    trial: &mut Trial<'_>,
) -> Attempt {
    let (mut began, mut shared_failure) = (Instant::now(), None);
    let mut taken = pool.take(key, test, player).await;
    loop {
        let mut instance = match taken {
            Ok(instance) => instance,
            Err(StartFailure { refused: true, .. }) if key.1.is_some() => {
                case.note = Some("the server does not speak this revision".into());
                return Attempt::default();
            }
            Err(failure) => {
                (case.stderr, case.note) = (Some(failure.stderr).filter(|it| !it.is_empty()), None);
                return Attempt {
                    failures: vec![test.mismatch(failure.at.unwrap_or(test.at), failure.message)],
                    ..Attempt::default()
                };
            }
        };
        (case.transport, case.revision) = (
            Some(instance.client.transport()),
            Some(instance.client.revision()),
        );
        began += pool.take_time_spent_on_data();
        let mut attempt = execute(context, test, &mut instance, trial, began).await;
        let is_in_doubt =
            !attempt.failures.is_empty() && !instance.is_fresh && pool.reruns_failures();
        // Closing first lets the last of its stderr arrive.
        if is_in_doubt
            || attempt.left_hanging
            || (!attempt.failures.is_empty() && pool.reruns_failures())
        {
            instance.client.close().await;
        }
        if !is_in_doubt {
            if !attempt.failures.is_empty() {
                (case.stderr, case.note) = (
                    Some(text::last_lines(
                        &without_banner(&instance.client.stderr()),
                        10,
                    ))
                    .filter(|it| !it.is_empty()),
                    None,
                );
            } else {
                attempt.shared_failure = shared_failure;
            }
            pool.give_back(key, test, instance).await;
            return attempt;
        }
        case.note = Some("failed on the shared process, then passed on a fresh one".into());
        shared_failure = attempt.failures.into_iter().next();
        began = Instant::now();
        taken = pool.start(key, test, player).await;
    }
}

/// Leaves out a box that stderr opens with. A later one may be a traceback.
fn without_banner(stderr: &str) -> String {
    let boxed = stderr
        .trim_start()
        .strip_prefix('╭')
        .and_then(|rest| rest.split_once('╯'));
    boxed
        .filter(|(inside, _)| !inside.contains("Traceback"))
        .map_or(stderr, |(_, after)| after.trim_start())
        .to_owned()
}
