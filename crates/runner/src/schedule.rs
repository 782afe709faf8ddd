//! The order of `check`'s probes, and how its time is divided among them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use mcprove_model::{Finding, Gate, Severity, report::SkipCause};
use tokio::{sync::Semaphore, time::error::Elapsed};

use crate::{
    assess,
    probe::{Prober, Share, UpstreamLane},
};

/// How many jobs and spare servers have a sandbox running at one time.
const SANDBOXES: usize = 4;
/// For the calls that are under way when the budget ends.
const OVERTIME: Duration = Duration::from_secs(6);

pub async fn run_gates(prober: &mut Prober<'_>, began: Instant, gates_run: &mut Vec<Gate>) {
    let settings = prober.settings;
    if !prober.is_fit() {
        return prober.skip(
            SkipCause::EarlierFailure,
            "further checks",
            "the server did not finish listing what it offers",
            None,
        );
    }
    let end = began.checked_add(settings.budget);
    let prober = &mut *prober.within(end.map_or(Share::All, Share::Until));
    if [Gate::Protocol, Gate::Security, Gate::Behaviour, Gate::Judge]
        .into_iter()
        .any(|gate| settings.has_gate(gate))
    {
        prober.reach().await;
    }
    let copies = match settings.stop_at_failed_gate {
        true => None,
        false => Copies::of(prober),
    };
    let Some(copies) = copies else {
        return one_by_one(prober, gates_run).await;
    };
    gates_run.extend(
        Gate::FOR_SERVERS
            .into_iter()
            .filter(|&gate| settings.has_gate(gate)),
    );
    let recorder = prober.recorder().clone();
    if within_overtime(end, work_off_queue(prober, copies))
        .await
        .is_err()
    {
        recorder.skip(
            SkipCause::Limit,
            "the last probes",
            "they were still under way when the time was up",
            Some("a larger --budget"),
        );
    }
}

pub async fn finish(prober: Prober<'_>, began: Instant) {
    let end = match prober.is_sandboxed() {
        true => began.checked_add(prober.settings.budget),
        false => None,
    };
    // Closing is given its own time, since it shows whether the server exits when it should.
    let _ = within_overtime(end.map(|end| end.max(Instant::now())), prober.finish()).await;
}

async fn within_overtime(
    end: Option<Instant>,
    work: impl Future<Output = ()>,
) -> Result<(), Elapsed> {
    match end {
        Some(end) => tokio::time::timeout_at((end + OVERTIME).into(), work).await?,
        None => work.await,
    }
    Ok(())
}

/// The judge compares what tools say with what they do.
fn wants_behaviour(prober: &Prober) -> bool {
    prober.settings.has_gate(Gate::Behaviour) || prober.settings.has_gate(Gate::Judge)
}

/// The sandboxes of the jobs. Their events stand in the transcript in this order, whenever they run.
struct Copies<'p> {
    for_injection: Prober<'p>,
    for_edges: Prober<'p>,
    for_state: Prober<'p>,
}

impl<'p> Copies<'p> {
    /// Starts no server yet.
    fn of(prober: &Prober<'p>) -> Option<Self> {
        Some(Self {
            for_injection: prober.fork()?,
            for_edges: prober.fork()?,
            for_state: prober.fork()?,
        })
    }
}

/// Each has a server of its own, so that what it sends does not depend on what ran before it.
enum Job<'j, 'p> {
    State(Prober<'p>),
    /// With resources and prompts, on the server that was started first.
    Protocol(&'j mut Prober<'p>),
    Injection(Prober<'p>),
    Upstream(UpstreamLane<'p>),
    Edges(Prober<'p>),
}

/// A job that is done makes room for the next, or else for a spare server of the walker's.
async fn work_off_queue<'p>(prober: &mut Prober<'p>, copies: Copies<'p>) {
    let (settings, wants_behaviour) = (prober.settings, wants_behaviour(prober));
    if [Gate::Security, Gate::Resources, Gate::Prompts]
        .into_iter()
        .any(|gate| settings.has_gate(gate))
    {
        prober.read_features().await;
    }
    let wants_walk = wants_behaviour || !prober.users_to_keep_apart().is_empty();
    let upstream = prober.upstream_lane();
    // The likeliest to find a fault come first.
    let queue = [
        wants_walk.then_some(Job::State(copies.for_state)),
        Some(Job::Protocol(prober)),
        settings
            .has_gate(Gate::Security)
            .then_some(Job::Injection(copies.for_injection)),
        upstream.map(Job::Upstream),
        wants_behaviour.then_some(Job::Edges(copies.for_edges)),
    ];
    let room = Arc::new(Semaphore::new(SANDBOXES));
    let mut jobs = Vec::new();
    for job in queue.into_iter().flatten() {
        jobs.push(Box::pin(job.run(&room)));
    }
    join_all(jobs).await;
}

impl Job<'_, '_> {
    async fn run(self, room: &Arc<Semaphore>) {
        // Permits are given in the order in which they were asked for.
        let _permit = room.acquire().await;
        match self {
            Self::State(mut prober) => {
                prober.caller.keep_spares_in(room.clone());
                prober.probe_state(false).await;
                prober.caller.dismiss().await;
            }
            Self::Protocol(prober) => {
                // The protocol's probes end the first process, so all else is done before them.
                for gate in [Gate::Resources, Gate::Prompts] {
                    if prober.settings.has_gate(gate) {
                        probe(prober, gate).await;
                    }
                }
                prober.list_again().await;
                if prober.settings.has_gate(Gate::Protocol) {
                    prober.probe_protocol().await;
                }
                prober.try_combinations().await;
            }
            Self::Injection(mut prober) => {
                prober.probe_origin_and_sessions().await;
                prober.probe_injection().await;
                prober.list_again().await;
                prober.caller.dismiss().await;
            }
            Self::Upstream(lane) => lane.run().await,
            Self::Edges(mut prober) => {
                // Memory is measured while the process is new.
                prober.within(Share::OneIn(4)).probe_memory().await;
                prober.probe_edges_and_stability().await;
                prober.caller.dismiss().await;
            }
        }
    }
}

async fn probe(prober: &mut Prober<'_>, gate: Gate) {
    match gate {
        Gate::Protocol => prober.probe_protocol().await,
        Gate::Security => prober.probe_security().await,
        Gate::Behaviour => {
            prober.within(Share::OneIn(4)).try_combinations().await;
            prober.probe_edges_and_stability().await;
            prober.probe_state(false).await;
        }
        Gate::Resources => prober.probe_resources().await,
        _ => prober.probe_prompts().await,
    }
}

async fn one_by_one(prober: &mut Prober<'_>, gates_run: &mut Vec<Gate>) {
    let settings = prober.settings;
    let mut failed = None;
    for gate in Gate::FOR_SERVERS
        .into_iter()
        .filter(|&gate| settings.has_gate(gate))
    {
        if let Some(failed) = failed {
            prober.skip(
                SkipCause::EarlierFailure,
                &format!("gate {gate}"),
                &format!("gate {failed} failed"),
                Some("--mode lenient"),
            );
            continue;
        }
        // Gate 2 leaves half of the time that there is to gate 3.
        let share = match gate == Gate::Security && wants_behaviour(prober) {
            true => Share::OneIn(2),
            false => Share::All,
        };
        probe(&mut prober.within(share), gate).await;
        if gate == Gate::Protocol
            && settings.has_gate(Gate::Behaviour)
            && !settings.stop_at_failed_gate
        {
            // The next process is a fresh one anyway, so measuring it now saves starting another.
            prober.probe_memory().await;
        }
        gates_run.push(gate);
        let fails_gate = |it: &Finding| {
            it.gate <= gate
                && it.severity == Severity::Error
                && assess::ignore_reason(it, settings).is_none()
        };
        if settings.stop_at_failed_gate && prober.findings_so_far().iter().any(fails_gate) {
            failed = Some(gate);
        }
    }
    if failed.is_none() {
        if wants_behaviour(prober) && !settings.has_gate(Gate::Behaviour) {
            probe(prober, Gate::Behaviour).await;
        } else if !wants_behaviour(prober) && !prober.users_to_keep_apart().is_empty() {
            prober.probe_state(false).await;
        }
        if let Some(lane) = prober.upstream_lane() {
            if prober
                .caller
                .session
                .connector()
                .host()
                .spec()
                .has_fixed_port()
            {
                prober.caller.session.close().await;
            }
            Box::pin(lane.run()).await;
        }
        // Only after everything has been used can a definition be said to have stayed the same.
        prober.list_again().await;
    }
}
