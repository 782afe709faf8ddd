//! Runs a suite: hands its tests to workers, and gathers the report.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures_util::future::join_all;
use mcprove_base::{files, lock, text};
use mcprove_doc::DocError;
use mcprove_model::{
    Recorder, Report, Revision,
    evals::Evals,
    report::{Case, Command, Difference, Status, Trials, percent},
};
use mcprove_wire::Options;

use super::{
    Plan, Suite, Test,
    execute::{Context, Judge},
    job::Job,
    pool::Pool,
    snapshot::Snapshots,
    stand_in, unsteady,
};
use crate::{agent::Agents, sequence::mask::without_volatile};

/// What a run needs from whoever asks for it.
pub struct Inputs<'c> {
    pub wire: &'c Options,
    /// Gets the traffic of every test.
    pub recorder: &'c Recorder,
    /// For `passes_rules`.
    pub judge: &'c Judge<'c>,
    pub agents: &'c Agents<'c>,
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
    /// The recorded conversations of each test that passed with a model.
    pub conversations: BTreeMap<PathBuf, String>,
}

/// How many tests are looked at for servers to start early.
const LOOK_AHEAD: usize = 16;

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
        jobs.extend(Job::all_of(test, plan, inputs)?);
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
        agents: inputs.agents,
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
            let finished = job.run(plan, &context, &mut pool).await;
            (inputs.on_end)(&finished.case);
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
    let (mut runs, mut conversations) = (Vec::new(), BTreeMap::new());
    for (index, finished) in std::mem::take(&mut *lock(&done)) {
        let Job { test, revision, .. } = &jobs[index];
        let (case, attempt) = (finished.case, finished.attempt);
        runs.extend(finished.runs);
        report.real_calls |= finished.made_real_calls;
        if let Some(recording) = finished.recording.filter(|_| case.status == Status::Pass) {
            let file = conversations.entry(test.recording_path());
            file.or_insert_with(|| recording.text());
        }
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
    report.evals = Evals::of(runs);
    report.shard = plan.shard.map(String::from);
    report.target = Some(files::portable(&suite.path));
    Ok(Outcome {
        report,
        snapshot_updates,
        conversations,
        recordings: stand_in::recordings(recorded, &inputs.wire.limits)?,
    })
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
    // Tests may have their own numbers of trials, and a trial may not have been run.
    let k = tried.first()?.len();
    tried.iter().all(|it| it.len() == k).then(|| Trials {
        k,
        pass_at_k: share(|trials| trials.contains(&true)),
        pass_all_k: share(|trials| !trials.contains(&false)),
    })
}
