use crate::{detect::injection, prelude::*};

pub const RULE: Rule = Rule {
    id: "code-injection",
    gate: 2,
    severity: Error,
    revisions: ALL,
    spec: "server/tools#security-considerations",
    explanation: "An argument is run as Python or JavaScript, with access to imports or globals. For a parameter \
        that is declared to take code, it is a warning.",
    remedy: "Replace eval with a parser for the little language that you mean to accept.",
    passing: r#"
        tool {"name":"calculate"}
        > call calculate {"formula":"'mcp%d'%__import__('operator').mul(1200,3000)"}
        < isError not a formula"#,
    failing: r#"
        tool {"name":"calculate"}
        > call calculate {"formula":"'mcp%d'%__import__('operator').mul(1200,3000)"}
        < text mcp3600000"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for (sent, product) in injection::computed(run, pattern!(r"mul\(([0-9]+),([0-9]+)\)")) {
        let by_design = sent.is_declared_as(
            run,
            &["code", "script"],
            pattern!(r"(?i)\b(?:python|javascript) (?:code|source|function|script)"),
        );
        let message = format!("code injection through `{}`: eval computed {product}", sent.parameter);
        out.on(sent.exchange, message).cause(&sent.parameter).severity(if by_design { Warning } else { Error });
    }
}
