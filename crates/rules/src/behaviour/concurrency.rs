use std::collections::{HashMap, HashSet};

use crate::{detect::failure::is_throttled, prelude::*};

pub const RULE: Rule = Rule {
    id: "concurrency",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[Trait::InOneHandler],
    spec: "basic#requests",
    explanation: "Calls made at once got other answers than the same calls made one by one. Models call tools in \
        parallel, so one user's data can end up in another's answer.",
    remedy: "Keep per-call state in local variables, not in globals or on a shared object, and guard what \
        must be shared.",
    passing: r#"
        tool {"name":"cite"}
        > (one-by-one) call cite {"title":"Owls"}
        < text Owls (2020)
        * 2
        > (at-once) call cite {"title":"Owls"}
        < text Owls (2020)"#,
    failing: r#"
        tool {"name":"cite"}
        > (one-by-one) call cite {"title":"Owls"}
        < text Owls (2020)
        * 2
        > (at-once) call cite {"title":"Owls"}
        < text Bats (2020)"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let alone: Vec<&Exchange> = run
        .probes(Probe::OneByOne)
        .filter(|call| call.reply.is_some())
        .collect();
    // One set of arguments may agree with itself by chance, so any that does not marks the whole tool as varying.
    let (mut first_answers, mut varying) = (HashMap::new(), HashSet::new());
    for call in &alone {
        let first = first_answers
            .entry((call.method(), call.subject(), call.arguments()))
            .or_insert_with(|| answer(call));
        if *first != answer(call) {
            varying.insert((call.method(), call.subject()));
        }
    }
    let together: Vec<&Exchange> = run.probes(Probe::AtOnce).collect();
    for call in together
        .iter()
        .filter(|call| (call.reply.is_some() || call.timed_out()) && !is_throttled(call))
    {
        let is_same_target =
            |other: &Exchange| other.method() == call.method() && other.subject() == call.subject();
        let controls: Vec<_> = alone
            .iter()
            .filter(|other| is_same_target(other) && other.arguments() == call.arguments())
            .collect();
        let Some(control) = controls.first() else {
            continue;
        };
        // A server may take calls one at a time, so slow ones can time out in the queue.
        let was_queued = call.timed_out()
            && control
                .duration()
                .zip(call.duration())
                .is_some_and(|(one, all)| one * 20 > all);
        let is_stable = controls.len() > 1
            && !varying.contains(&(call.method(), call.subject()))
            && control.success().is_some();
        let mut others = together
            .iter()
            .filter(|other| is_same_target(other) && other.arguments() != call.arguments());
        // Where answers vary anyway, only another call's own argument in this one's answer proves a mix-up.
        let leaks = |other: &&&Exchange| {
            let mut leaked = false;
            json::each_leaf(other.arguments(), &mut |pointer, theirs| {
                let (theirs, ours) = (
                    json::text(theirs),
                    call.arguments().pointer(pointer).map_or("", json::text),
                );
                let shows_only = |exchange: &Exchange, shown: &str, hidden: &str| {
                    answer(exchange).contains(shown) && !answer(exchange).contains(hidden)
                };
                leaked |= theirs.len() >= 6
                    && shows_only(call, theirs, ours)
                    && shows_only(control, ours, theirs);
            });
            leaked
        };
        if let Some(other) = others.find(leaks) {
            out.on(call, "concurrent calls get each other's data")
                .with(other)
                .with(control)
                .unrepeatable();
        } else if is_stable && !was_queued && answer(call) != answer(control) {
            out.on(
                call,
                format!(
                    "made concurrently, {} gets another answer than it does alone",
                    call.method()
                ),
            )
            .with(control)
            .unrepeatable();
        }
    }
}

fn answer(exchange: &Exchange) -> String {
    exchange
        .result()
        .or(exchange.error())
        .map(|answer| json::with(answer, "/_meta", None).to_string())
        .unwrap_or_default()
}
