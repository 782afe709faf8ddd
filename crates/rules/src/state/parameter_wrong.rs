use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "parameter-wrong",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "An id that no record has is answered as if one did, so a model believes that its call \
        worked. Or a value that the schema or the server itself offers is refused as unknown, or a \
        dry run changes something.",
    remedy: "Look the record up by its whole id, and answer with `isError` if there is none. Offer only the \
        values that the tool takes, and save nothing in a dry run.",
    passing: r#"
        > (trial) call rename {"id":987654321,"name":"hawk"}
        < isError no such bird
        then refused
        trial parameter"#,
    failing: r#"
        > (trial) call rename {"id":987654321,"name":"hawk"}
        < text renamed
        then refused
        trial parameter"#,
    judge: |run, out| trials::judge(run, out, Fault::Parameter),
};
