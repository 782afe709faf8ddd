use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "writes-collide",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "Writes that were sent at once all reported success, but some are lost, although the same writes in \
        turn are all kept. Models often call tools in parallel.",
    remedy: "Hold a lock, or use a transaction, from reading the store until it is saved.",
    passing: r#"
        > (trial) call add_note {"title":"owl"}
        < text saved
        given accepted
        > (trial) call add_note {"title":"hawk"}
        < text saved
        given accepted
        > (trial) call list_notes
        < text owl, hawk
        then shows owl
        then shows hawk
        trial at_once"#,
    failing: r#"
        > (trial) call add_note {"title":"owl"}
        < text saved
        given accepted
        > (trial) call add_note {"title":"hawk"}
        < text saved
        given accepted
        > (trial) call list_notes
        < text hawk
        then shows owl
        then shows hawk
        trial at_once"#,
    judge: |run, out| trials::judge(run, out, Fault::AtOnce),
};
