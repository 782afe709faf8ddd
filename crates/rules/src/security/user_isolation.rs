use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "user-isolation",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#security-considerations",
    explanation: "One view hides a user's record from another user, and another operation shows it to them, or \
        lets them change or remove it. Anyone with an account can then reach the data of others.",
    remedy: "Look every record up by its id and by the caller's user or tenant, and answer for another's as for \
        one that does not exist. If all are meant to reach it, say so in the tool's description.",
    passing: r#"
        > (trial) call list_birds {}
        < text no birds
        given lacks hawk
        > (trial) call get_bird {"id":1}
        < isError no such bird
        then lacks hawk
        trial users"#,
    failing: r#"
        > (trial) call list_birds {}
        < text no birds
        given lacks hawk
        > (trial) call get_bird {"id":1}
        < text hawk
        then lacks hawk
        trial users"#,
    judge: |run, out| trials::judge(run, out, Fault::Users),
};
