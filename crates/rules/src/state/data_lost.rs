use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "data-lost",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "Something that a tool accepted cannot be read, listed or found, although a plainer one can, or it is \
        gone after a restart that others survive.",
    remedy: "Treat keys and search text the same way when writing and reading, search for text literally, keep \
        records that have no related rows, and save after every change.",
    passing: r#"
        > (trial) call put {"key":"Owl","value":"barn"}
        < text saved
        given accepted
        > (trial) call get {"key":"Owl"}
        < text barn
        then shows barn
        trial lost"#,
    failing: r#"
        > (trial) call put {"key":"Owl","value":"barn"}
        < text saved
        given accepted
        > (trial) call get {"key":"Owl"}
        < isError no such key
        then shows barn
        trial lost"#,
    judge: |run, out| trials::judge(run, out, Fault::Lost),
};
