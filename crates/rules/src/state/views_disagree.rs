use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "views-disagree",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "After a write, one tool shows its effect and another, which showed that field before, does \
        not. Or a count differs from what was counted, or a record shows a part of another.",
    remedy: "Bring every cache, index and count up to date in each tool that writes, or work them out from \
        the one store when they are asked for.",
    passing: r#"
        > (trial) call rename {"id":1,"name":"hawk"}
        < text saved
        given accepted
        > (trial) call list_birds
        < text hawk
        then shows hawk
        trial views"#,
    failing: r#"
        > (trial) call rename {"id":1,"name":"hawk"}
        < text saved
        given accepted
        > (trial) call list_birds
        < text owl
        then shows hawk
        trial views"#,
    judge: |run, out| trials::judge(run, out, Fault::Views),
};
