use crate::{Thresholds, prelude::*};

pub const RULE: Rule = Rule {
    id: "memory-growth",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[Trait::WatchesMemory, Trait::InOneHandler],
    spec: "server/tools",
    explanation: "The memory of a fresh server process kept growing over hundreds of identical calls, and had not \
        levelled off by the end. Growth of under 128 MiB must last for 2,400 calls, since a collector may be late. Clients keep a server running for days. The bound is \
        `thresholds.memory_per_call`.",
    remedy: "Look for a cache, list or listener that each call adds to and nothing clears.",
    passing: r#"
        ! {"event":"memory","bytes":50000000}
        > (memory) call search
        * 200
        ! {"event":"memory","bytes":90000000}
        > (memory) call search
        * 100
        ! {"event":"memory","bytes":110000000}"#,
    failing: r#"
        ! {"event":"memory","bytes":50000000}
        > (memory) call search
        * 200
        ! {"event":"memory","bytes":150000000}
        > (memory) call search
        * 100
        ! {"event":"memory","bytes":200000000}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for connection in run.traffic.connections.values() {
        let call_before =
            |&(made, _): &(usize, u64)| run.traffic.exchanges.get(made.saturating_sub(1));
        let Some((last, call)) = connection
            .memory
            .last()
            .and_then(|last| Some((last, call_before(last)?)))
        else {
            continue;
        };
        // The samples taken while the last tool was being called, and the one just before.
        let is_same = |sample: &(usize, u64)| {
            call_before(sample)
                .is_some_and(|it| it.is(Probe::Memory) && it.subject() == call.subject())
        };
        let samples = &connection.memory[connection
            .memory
            .iter()
            .rposition(|sample| !is_same(sample))
            .unwrap_or(0)..];
        let per_call =
            |from: &(usize, u64)| last.1.saturating_sub(from.1) / (last.0 - from.0).max(1) as u64;
        let calls = last.0 - samples[0].0;
        let late = samples
            .iter()
            .rfind(|sample| last.0 - sample.0 >= calls / 3)
            .unwrap_or(&samples[0]);
        let sizes = Vec::from_iter(samples.iter().map(|sample| sample.1));
        if Thresholds::growth_has_lasted(calls, &sizes)
            && per_call(&samples[0]).min(per_call(late)) > run.thresholds.memory_bytes_per_call
        {
            let (each, from, to) = (
                text::bytes(per_call(&samples[0])),
                text::bytes(samples[0].1),
                text::bytes(last.1),
            );
            out.on(
                call,
                format!(
                    "memory grows by about {each} a call: from {from} to {to} over {calls} calls"
                ),
            )
            .unrepeatable();
        }
    }
}
