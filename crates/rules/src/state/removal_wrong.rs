use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "removal-wrong",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "A removed thing is still listed or found, others went with it, or a new thing was given the id of \
        one that is in use. Views of history, and things that are shown as deleted, do not count.",
    remedy: "Remove by the thing's own id, leave removed things out of every list, search and cache, and take new \
        ids from a counter that never goes back.",
    passing: r#"
        > (trial) call add_note {"title":"owl"}
        < text note 1
        given accepted
        > (trial) call delete_note {"id":1}
        < text deleted
        given accepted
        > (trial) call list_notes
        < text none
        then lacks owl
        trial removal"#,
    failing: r#"
        > (trial) call add_note {"title":"owl"}
        < text note 1
        given accepted
        > (trial) call delete_note {"id":1}
        < text deleted
        given accepted
        > (trial) call list_notes
        < text 1 owl
        then lacks owl
        trial removal"#,
    judge: |run, out| trials::judge(run, out, Fault::Removal),
};
