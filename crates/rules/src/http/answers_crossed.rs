use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "answers-crossed",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "https://github.com/advisories/GHSA-345p-7cg4-v4c7",
    explanation: "When two clients use the same request id at once, one gets the other's answer, or none. Clients \
        all count from the same number, so this gives one user's data to another (CVE-2026-25536).",
    remedy: "Make a new transport and a new server object for each session, or for each request if there are no \
        sessions. With the TypeScript SDK, also update to 1.26.0 or later.",
    passing: r#"
        @ http 2025-11-25
        > (own-id) call count {"of":"owls"}
        < 200 text 3 owls
        > (own-id) call count {"of":"bats"}
        < 200 text 5 bats
        > (same-id) call count {"of":"owls"}
        < 200 text 3 owls
        * 2"#,
    failing: r#"
        @ http 2025-11-25
        > (own-id) call count {"of":"owls"}
        < 200 text 3 owls
        > (own-id) call count {"of":"bats"}
        < 200 text 5 bats
        > (same-id) call count {"of":"owls"}
        < 200 text 5 bats
        * 2"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let controls: Vec<&Exchange> = run.probes(Probe::OwnId).collect();
    let mut astray = Vec::new();
    for probe in run.probes(Probe::SameId) {
        // The same two requests, with ids of their own.
        let earlier = &controls[..controls.partition_point(|it| it.index < probe.index)];
        let Some(pair) = earlier.last_chunk::<2>() else {
            continue;
        };
        let is_own = |it: &&&Exchange| it.conn == probe.conn && it.arguments() == probe.arguments();
        let Some(own) = pair.iter().find(is_own) else {
            continue;
        };
        let is_others = probe.result().is_some()
            && probe.result() != own.result()
            && pair.iter().any(|it| it.result() == probe.result());
        if is_others || probe.timed_out() {
            astray.push((probe, is_others));
        }
    }
    // One may be chance. Both requests of one round have the same id.
    let is_repeated = (astray.iter().zip(astray.iter().skip(1)))
        .any(|((one, _), (next, _))| next.index > one.index + 1 || next.conn == one.conn);
    let Some((probe, is_others)) = astray.iter().max_by_key(|(_, is_others)| *is_others) else {
        return;
    };
    if is_repeated {
        let what = match is_others {
            true => "one gets the answer to the other's request",
            false => "one gets no answer, though both do with different ids",
        };
        let message = format!("when two clients use the same request id at once, {what}");
        out.on(probe, message).server_wide();
    }
}
