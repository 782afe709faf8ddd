use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "paging-wrong",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "Small pages joined together differ from one large page, or a limit or a filter has no effect.",
    remedy: "Start each page just after the last item of the one before, in a fixed order, and pass each limit \
        and filter on to the query.",
    passing: r#"
        > (trial) call list_notes {"limit":1}
        < text owl
        given shows owl
        > (trial) call list_notes {"limit":1,"offset":1}
        < text hawk
        then lacks owl
        trial paging"#,
    failing: r#"
        > (trial) call list_notes {"limit":1}
        < text owl
        given shows owl
        > (trial) call list_notes {"limit":1,"offset":1}
        < text owl
        then lacks owl
        trial paging"#,
    judge: |run, out| trials::judge(run, out, Fault::Paging),
};
