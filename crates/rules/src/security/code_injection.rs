use crate::{
    detect::injection::{self, Sent},
    prelude::*,
};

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
    let multiplication = pattern!(r"mul\(([0-9]+),([0-9]+)\)");
    let mut report = |calls: &[Sent], effect: String| {
        let declares_code = pattern!(r"(?i)\b(?:python|javascript) (?:code|source|function|script)");
        let severity = if calls[0].is_declared_as(run, &["code", "script"], declares_code) { Warning } else { Error };
        injection::report_all(out, calls, format!("code injection through `{}`: {effect}", calls[0].parameter))
            .severity(severity);
    };
    for (sent, product) in injection::computed(run, multiplication) {
        let effect = format!("{} came back as {product}", text::quote(&sent.text));
        report(&[sent], effect);
    }
    // Three calls in a row: the code, its product written out, and another number as a control.
    for calls in injection::sent(run, pattern!(r"mul\(|^[0-9]{7,}$")).windows(3) {
        let [code, product, control] = calls else { continue };
        let answer =
            |sent: &Sent| sent.exchange.success().map(|result| rpc::result_text(result).replace(&sent.text, ""));
        let is_set = injection::product(multiplication, &code.text).is_some_and(|it| it.to_string() == product.text)
            && code.is_beside(product)
            && code.is_beside(control);
        if is_set
            && answer(code).is_some()
            && answer(code) == answer(product)
            && answer(control).is_some_and(|other| Some(other) != answer(code))
        {
            report(calls, format!("{} is answered just as {} is", text::quote(&code.text), product.text));
        }
    }
}
