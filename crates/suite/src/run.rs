//! Runs a suite: hands its tests to workers, and gathers the report.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use futures_util::future::join_all;
use mcprove_base::{files, lock, text};
use mcprove_doc::DocError;
use mcprove_model::{
    Recorder, Report, Revision, ServerSpec,
    report::{Case, Command, Difference, Status, Trials, millis, percent},
};
use mcprove_wire::Options;

use super::{
    Plan, Suite, Test,
    execute::{Attempt, Context, Judge, execute},
    pool::{Pool, StartFailure},
    snapshot::Snapshots,
    spares::Key,
    stand_in, unsteady,
};
use crate::{
    sequence::mask::without_volatile,
    upstream::{Player, Stub},
};

/// What a run needs from whoever asks for it.
pub struct Inputs<'c> {
    pub wire: &'c Options,
    /// Gets the traffic of every test.
    pub recorder: &'c Recorder,
    /// For `passes_rules`.
    pub judge: &'c Judge<'c>,
    pub on_start: &'c (dyn Fn(&Test) + Sync),
    pub on_end: &'c (dyn Fn(&Case) + Sync),
}

pub struct Outcome {
    /// Its cases. The caller has the traffic judged.
    pub report: Report,
    /// For the caller to write, if it finds that the run passed.
    pub snapshot_updates: BTreeMap<PathBuf, String>,
    /// The same, for recordings of the upstream.
    pub recordings: BTreeMap<PathBuf, String>,
}

struct Job<'j> {
    test: &'j Test,
    server: Option<ServerSpec>,
    stubs: Vec<Stub>,
    revision: Option<Revision>,
}

/// How many tests are looked at for servers to start early.
const LOOK_AHEAD: usize = 16;

impl Job<'_> {
    fn on_server(&self) -> Option<(Key, &Test)> {
        let server = self
            .server
            .as_ref()
            .filter(|_| self.test.why_skipped().is_none())?;
        Some(((server.clone(), self.revision), self.test))
    }
}

/// If `stopped` ends first, the report is partial.
pub async fn run(
    suite: &Suite,
    plan: &Plan,
    inputs: &Inputs<'_>,
    stopped: impl Future<Output = ()>,
) -> Result<Outcome, DocError> {
    let mut report = Report::begin(Command::Test);
    if let Some(missing) = plan.fixture().filter(|fixture| !fixture.exists()) {
        return Err(DocError::new(
            missing,
            "the --fixture folder does not exist",
        ));
    }
    let mut jobs = Vec::new();
    for test in plan.select(suite) {
        let server = plan.server_for(test)?;
        if let Some(file) = server.as_ref().and_then(|it| it.openapi.as_ref()) {
            // A slip in it is the user's, and no failure of the server to start.
            mcprove_openapi::Description::load(file, &inputs.wire.limits)?;
        }
        let stubs = test.stubs(plan.record_upstream, &inputs.wire.limits)?;
        let revisions = if plan.every_revision && server.is_some() {
            Revision::ALL.map(Some).to_vec()
        } else {
            vec![None]
        };
        jobs.extend(revisions.into_iter().map(|revision| Job {
            test,
            server: server.clone(),
            stubs: stubs.clone(),
            revision,
        }));
    }
    // Each revision gets the whole suite in order, as a run of its own would.
    jobs.sort_by_key(|job| job.revision);
    let snapshots = Snapshots::new(
        suite,
        plan.update_snapshots,
        plan.require_snapshots,
        inputs.wire.limits,
    )?;
    let context = Context {
        wire: inputs.wire,
        judge: inputs.judge,
        recorder: inputs.recorder,
        snapshots: &snapshots,
        mutates: plan.mutate,
    };
    let (next, done) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let worker = async || {
        let mut pool = Pool::new(inputs.wire, inputs.recorder, plan.isolation, plan.coverage);
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(job) = jobs.get(index) else { break };
            (inputs.on_start)(job.test);
            // Several workers keep the processors busy as it is.
            if plan.jobs <= 1 {
                let coming = jobs[index..].iter().take(LOOK_AHEAD);
                pool.look_ahead(coming.filter_map(Job::on_server));
            }
            let finished = run_job(job, plan, &context, &mut pool).await;
            (inputs.on_end)(&finished.0);
            lock(&done).insert(index, finished);
        }
        pool.close_all().await;
    };
    // One test's `reset` would take the data from under another.
    let mut servers = jobs.iter().flat_map(|job| &job.server);
    let takes_turns = servers.any(|it| !it.reset.is_empty() && !it.requires_sandbox());
    let most = if takes_turns { 1 } else { jobs.len().max(1) };
    let workers = (0..plan.jobs.clamp(1, most)).map(|_| worker());
    // Dropping the workers is what ends their processes.
    report.partial = tokio::select! {
        biased;
        () = stopped => true,
        _ = join_all(workers) => false,
    };

    let (mut snapshot_updates, mut recorded) = (BTreeMap::new(), Vec::new());
    let mut outcomes: BTreeMap<(String, &str), BTreeMap<Revision, String>> = BTreeMap::new();
    for (index, (case, attempt)) in std::mem::take(&mut *lock(&done)) {
        let Job { test, revision, .. } = &jobs[index];
        if let Some(revision) = revision.filter(|_| case.status != Status::Skip) {
            let outcome = if case.status == Status::Pass {
                format!(
                    "pass: {}",
                    without_volatile(&text::clip(&attempt.answer, 2_000))
                )
            } else {
                "fail".to_owned()
            };
            outcomes
                .entry((case.file.clone().unwrap_or_default(), &test.name))
                .or_default()
                .insert(revision, outcome);
        }
        if plan.mutate && case.status == Status::Pass {
            report
                .mutation
                .get_or_insert_default()
                .add(attempt.mutants_caught, attempt.survivors);
        }
        let unsteady = attempt
            .shared_failure
            .map(|it| unsteady::finding(&case, it));
        report.findings.extend(unsteady);
        snapshot_updates.extend(attempt.snapshot_updates);
        recorded.extend(attempt.recorded.map(|exchanges| (*test, exchanges)));
        report.cases.push(case);
    }
    let differing = outcomes
        .into_iter()
        .filter(|(_, outcomes)| outcomes.values().collect::<BTreeSet<_>>().len() > 1);
    report.differences = differing
        .map(|((_, name), outcomes)| Difference {
            test: name.to_owned(),
            outcomes,
        })
        .collect();
    report.trials = summarise_trials(&report.cases);
    report.shard = plan.shard.map(String::from);
    report.target = Some(files::portable(&suite.path));
    Ok(Outcome {
        report,
        snapshot_updates,
        recordings: stand_in::recordings(recorded, &inputs.wire.limits)?,
    })
}

async fn run_job(
    job: &Job<'_>,
    plan: &Plan,
    context: &Context<'_>,
    pool: &mut Pool<'_>,
) -> (Case, Attempt) {
    let test = job.test;
    let name = job.revision.map_or(test.name.clone(), |revision| {
        format!("{} [{revision}]", test.name)
    });
    let listed = Case {
        name,
        ..test.listed()
    };
    if let Some(reason) = test.why_skipped() {
        return (
            Case {
                note: Some(reason),
                ..listed
            },
            Attempt::default(),
        );
    }
    let began = Instant::now();
    let mut trials = Vec::new();
    for _ in 0..plan.trials.max(1) {
        let mut case = listed.clone();
        let mut attempt = match &job.server {
            Some(server) => {
                let player = test.player(&job.stubs, plan.record_upstream.then_some(context.wire));
                let key = (server.clone(), job.revision);
                let mut attempt =
                    run_on_server(&key, test, &player, context, pool, &mut case).await;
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
        if case.note.is_some() && case.revision.is_none() {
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
        trials.push((case, attempt));
    }
    let passes: Vec<bool> = trials
        .iter()
        .map(|(case, _)| case.status == Status::Pass)
        .collect();
    // A test passes only if every trial does, and shows its first failure.
    let failed = passes.iter().position(|passed| !passed);
    let retried = || trials.iter().position(|it| it.1.shared_failure.is_some());
    let (case, attempt) = trials.swap_remove(failed.or_else(retried).unwrap_or(0));
    let duration_ms = millis(began.elapsed() / passes.len() as u32);
    (
        Case {
            duration_ms,
            trials: if passes.len() > 1 { passes } else { Vec::new() },
            ..case
        },
        attempt,
    )
}

async fn run_on_server(
    key: &Key,
    test: &Test,
    player: &Arc<Player>,
    context: &Context<'_>,
    pool: &mut Pool<'_>,
    case: &mut Case,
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
        let mut attempt = execute(context, test, &mut instance, began).await;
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

pub fn summarise_trials(cases: &[Case]) -> Option<Trials> {
    let tried: Vec<&Vec<bool>> = cases
        .iter()
        .map(|case| &case.trials)
        .filter(|trials| !trials.is_empty())
        .collect();
    let share = |holds: fn(&[bool]) -> bool| {
        percent(
            tried.iter().filter(|trials| holds(trials)).count(),
            tried.len(),
        )
    };
    Some(Trials {
        k: tried.first()?.len(),
        pass_at_k: share(|trials| trials.contains(&true)),
        pass_all_k: share(|trials| !trials.contains(&false)),
    })
}
