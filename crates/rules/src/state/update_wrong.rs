use mcprove_model::trial::Fault;

use crate::{detect::trials, prelude::*};

pub const RULE: Rule = Rule {
    id: "update-wrong",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#calling-tools",
    explanation: "An update changed a field that it was not sent, or did not change one that it was. A tool that says \
        that it replaces the whole record may empty what is left out.",
    remedy: "Change exactly the fields that are present. Test for absence (`is None`, `=== undefined`), since 0, \
        false and an empty text are values.",
    passing: r#"
        > (trial) call add_note {"title":"owl","body":"barn"}
        < text note 1
        given accepted
        > (trial) call edit_note {"id":1,"title":"hawk"}
        < text saved
        given accepted
        > (trial) call read_note {"id":1}
        < text hawk: barn
        given shows hawk
        then shows barn
        trial update"#,
    failing: r#"
        > (trial) call add_note {"title":"owl","body":"barn"}
        < text note 1
        given accepted
        > (trial) call edit_note {"id":1,"title":"hawk"}
        < text saved
        given accepted
        > (trial) call read_note {"id":1}
        < text hawk:
        given shows hawk
        then shows barn
        trial update"#,
    judge: |run, out| trials::judge(run, out, Fault::Update),
};
