use crate::{
    payload::{
        code,
        sent::{self, Sent},
    },
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "code-injection",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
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
    let mut report = |calls: &[Sent], effect: String| {
        let declares_code =
            pattern!(r"(?i)\b(?:python|javascript) (?:code|source|function|script)");
        let severity = if calls[0].is_declared_as(run, &["code", "script"], declares_code) {
            Warning
        } else {
            Error
        };
        sent::report_all(
            out,
            calls,
            format!("code injection through `{}`: {effect}", calls[0].parameter),
        )
        .severity(severity);
    };
    for (sent, product) in code::computed(run) {
        let effect = format!("{} came back as {product}", text::quote(&sent.text));
        report(&[sent], effect);
    }
    for calls in code::taken_as_number(run) {
        let (code, product) = (text::quote(&calls[0].text), &calls[1].text);
        report(&calls, format!("{code} is answered just as {product} is"));
    }
}
