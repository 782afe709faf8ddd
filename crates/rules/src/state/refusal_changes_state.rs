use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "refusal-changes-state",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "A call was refused, yet it changed what other tools show. The model is told that nothing happened, \
        and will try again.",
    remedy: "Check everything before changing anything, or roll back when a call fails.",
    passing: r#"
        > (trial) call balance
        < text 5
        given shows 5
        > (trial) call withdraw {"amount":9}
        < isError not enough
        given refused
        > (trial) call balance
        < text 5
        then shows ^5
        trial refusal"#,
    failing: r#"
        > (trial) call balance
        < text 5
        given shows 5
        > (trial) call withdraw {"amount":9}
        < isError not enough
        given refused
        > (trial) call balance
        < text -4
        then shows ^5
        trial refusal"#,
    judge: |run, out| trials::judge(run, out, Fault::Refusal),
};
