use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "call-breaks-server",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "After a call that was accepted, reads and writes that worked before fail. Mostly the store has been \
        left corrupt.",
    remedy: "Write the whole store to a new file and rename it into place, and encode values with a real \
        serialiser.",
    passing: r#"
        > (trial) call list_notes
        < text owl, hawk
        given accepted
        > (trial) call delete_note {"id":1}
        < text deleted
        given accepted
        > (trial) call list_notes
        < text hawk
        then accepted
        trial breakage"#,
    failing: r#"
        > (trial) call list_notes
        < text owl, hawk
        given accepted
        > (trial) call delete_note {"id":1}
        < text deleted
        given accepted
        > (trial) call list_notes
        < isError Extra data: line 1 column 9
        then accepted
        trial breakage"#,
    judge: |run, out| trials::judge(run, out, Fault::Breakage),
};
