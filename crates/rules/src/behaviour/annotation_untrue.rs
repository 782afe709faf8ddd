use std::collections::HashSet;

use mcprove_model::Effect;

use crate::{
    detect::promises::{self, Promise},
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "annotation-untrue",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#tool",
    explanation: "A tool does what its annotations rule out. A read-only tool changes the user's files or what \
        other tools show, a non-destructive one overwrites, an idempotent one has a second effect, or a \
        closed-world one connects out. Clients go by these to skip a confirmation or to repeat a call. Logs, \
        caches and a program's own hidden folders do not count, and the one service that the server wraps is info.",
    remedy: "Remove the side effect, or correct the annotation.",
    passing: r#"
        tool {"name":"read_note","annotations":{"readOnlyHint":true}}
        > (alone) call read_note
        < text owl
        did [{"did":"changed","path":"/notes/reads.log","is_original":true}]"#,
    failing: r#"
        tool {"name":"read_note","annotations":{"readOnlyHint":true}}
        > (alone) call read_note
        < text owl
        did [{"did":"changed","path":"/notes/owl.md","is_original":true}]"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    crate::detect::trials::judge(run, out, mcprove_model::trial::Fault::Annotation);
    // A server that has just started may be busy on its own account, so only a call on a quiet one counts.
    let alone: Vec<_> = run
        .calls()
        .filter(|(call, _)| call.is(Probe::Alone) || call.probe.is_none())
        .collect();
    for (call, tool) in &alone {
        let broken = |call: &'_ Exchange| {
            promises::broken_by(tool.value, call.arguments(), &call.effects)
                .into_iter()
                .map(|(promise, effect)| (promise, effect.clone()))
                .collect::<Vec<_>>()
        };
        for (promise, effect) in broken(call) {
            let again = alone.iter().map(|(other, _)| *other).find(|other| {
                other.index > call.index
                    && other.conn == call.conn
                    && other.subject() == call.subject()
                    && broken(other).iter().any(|(its, _)| *its == promise)
            });
            if again.is_none() && may_be_set_up(&effect) {
                continue;
            }
            let (hint, said) = match promise {
                Promise::ReadOnly => ("readOnlyHint", "read-only"),
                Promise::NotDestructive => ("destructiveHint", "not destructive"),
                Promise::ClosedWorld => ("openWorldHint", "closed-world"),
            };
            let sighting = out
                .on(call, format!("the tool is marked {said}, but it {effect}"))
                .cause(hint);
            if is_its_backend(run, call, &effect) {
                sighting.severity(Info);
            }
            if let Some(again) = again {
                sighting.with(again);
            }
        }
    }
}

/// A service that many tools use is the server's own domain, which may well be called closed. So is
/// one close by that the caller did not choose, and without which the tool fails.
fn is_its_backend(run: &Run, call: &Exchange, effect: &Effect) -> bool {
    let Effect::Connected { address } = effect else {
        return false;
    };
    let uses = || {
        run.calls()
            .map(|(it, _)| it)
            .filter(|it| it.effects.contains(effect))
    };
    let is_needed = uses().any(|it| !it.success().is_some_and(mcprove_model::answer::is_real));
    let is_chosen = call.arguments().to_string().contains(address);
    let users: HashSet<_> = uses().map(|it| it.subject()).collect();
    (effect.is_local_connection() && is_needed && !is_chosen) || users.len() >= 3
}

/// What a first call may do once on the whole server's behalf: look for updates, or open a database.
fn may_be_set_up(effect: &Effect) -> bool {
    effect.is_connection()
        || effect
            .path()
            .is_some_and(|path| pattern!(r"(?i)(?:db|sqlite3?)$").is_match(path))
}
