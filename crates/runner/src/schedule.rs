//! The order of `check`'s probes, and how its time is divided among them.

use std::time::{Duration, Instant};

use mcprove_model::{Finding, Gate, Severity, report::SkipCause};

use crate::{assess, probe::Prober};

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
    prober.deadline = began.checked_add(settings.budget);
    if [Gate::Protocol, Gate::Security, Gate::Behaviour, Gate::Judge]
        .into_iter()
        .any(|gate| settings.has_gate(gate))
    {
        prober.reach().await;
    }
    let lanes = (!settings.stop_at_failed_gate)
        .then(|| Some([prober.fork()?, prober.fork()?, prober.fork()?]));
    match lanes.flatten() {
        Some(lanes) => {
            gates_run.extend(
                Gate::FOR_SERVERS
                    .into_iter()
                    .filter(|&gate| settings.has_gate(gate)),
            );
            let (recorder, deadline) = (prober.recorder().clone(), prober.deadline);
            if within_overtime(deadline, side_by_side(prober, lanes))
                .await
                .is_none()
            {
                recorder.skip(
                    SkipCause::Limit,
                    "the last probes",
                    "they were still under way when the time was up",
                    Some("a larger --budget"),
                );
            }
        }
        None => one_by_one(prober, gates_run).await,
    }
}

pub async fn finish(prober: Prober<'_>, began: Instant) {
    let deadline = began
        .checked_add(prober.settings.budget)
        .filter(|_| prober.is_sandboxed());
    // Closing is given its own time, since it shows whether the server exits when it should.
    within_overtime(
        deadline.map(|deadline| deadline.max(Instant::now())),
        prober.finish(),
    )
    .await;
}

async fn within_overtime(deadline: Option<Instant>, work: impl Future<Output = ()>) -> Option<()> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at((deadline + OVERTIME).into(), work)
            .await
            .ok(),
        None => {
            work.await;
            Some(())
        }
    }
}

/// The judge compares what tools say with what they do.
fn wants_behaviour(prober: &Prober) -> bool {
    prober.settings.has_gate(Gate::Behaviour) || prober.settings.has_gate(Gate::Judge)
}

/// Each lane has a server in a sandbox of its own.
async fn side_by_side(prober: &mut Prober<'_>, lanes: [Prober<'_>; 3]) {
    let [mut for_security, mut for_edges, mut for_state] = lanes;
    let (settings, wants_behaviour) = (prober.settings, wants_behaviour(prober));
    if [Gate::Security, Gate::Resources, Gate::Prompts]
        .into_iter()
        .any(|gate| settings.has_gate(gate))
    {
        prober.read_features().await;
    }
    let upstream = prober.upstream_lane();
    let upstream = async {
        if let Some(lane) = upstream {
            lane.run().await;
        }
    };
    let main = async {
        // The protocol's probes end the first process, so all else is done before them.
        for gate in [Gate::Resources, Gate::Prompts] {
            if settings.has_gate(gate) {
                probe(prober, gate).await;
            }
        }
        prober.list_again().await;
        if settings.has_gate(Gate::Protocol) {
            prober.probe_protocol().await;
        }
    };
    let security = async {
        if settings.has_gate(Gate::Security) {
            for_security.probe_origin_and_sessions().await;
            for_security.probe_injection().await;
            for_security.list_again().await;
        }
        for_security.dismiss().await;
    };
    let edges = async {
        if wants_behaviour {
            // Memory is measured while the process is new.
            let end = for_edges.deadline;
            for_edges.deadline = for_edges.share_of_time(4);
            for_edges.probe_memory().await;
            for_edges.deadline = end;
            for_edges.probe_edges_and_stability().await;
        }
        for_edges.dismiss().await;
    };
    let state = async {
        if wants_behaviour {
            for_state.probe_state(false).await;
        }
        for_state.dismiss().await;
    };
    tokio::join!(
        Box::pin(main),
        Box::pin(security),
        Box::pin(edges),
        Box::pin(state),
        Box::pin(upstream)
    );
}

async fn probe(prober: &mut Prober<'_>, gate: Gate) {
    match gate {
        Gate::Protocol => prober.probe_protocol().await,
        Gate::Security => prober.probe_security().await,
        Gate::Behaviour => {
            prober.probe_edges_and_stability().await;
            prober.probe_state(false).await;
        }
        Gate::Resources => prober.probe_resources().await,
        _ => prober.probe_prompts().await,
    }
}

async fn one_by_one(prober: &mut Prober<'_>, gates_run: &mut Vec<Gate>) {
    let (settings, end) = (prober.settings, prober.deadline);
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
        prober.deadline = end;
        if gate == Gate::Security && wants_behaviour(prober) {
            prober.deadline = prober.share_of_time(2);
        }
        probe(prober, gate).await;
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
        }
        if let Some(lane) = prober.upstream_lane() {
            if prober.session.connector().host().spec().has_fixed_port() {
                prober.session.close().await;
            }
            Box::pin(lane.run()).await;
        }
        // Only after everything has been used can a definition be said to have stayed the same.
        prober.list_again().await;
    }
}
