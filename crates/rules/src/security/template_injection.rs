use crate::{payload::template, prelude::*};

pub const RULE: Rule = Rule {
    id: "template-injection",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#security-considerations",
    explanation: "An argument is evaluated as a template, which in most engines leads to running code. For a \
        parameter that is declared to take a template, it is a warning.",
    remedy: "Pass user text to the template as a variable, never as part of the template. Render users' own \
        templates only in a sandbox.",
    passing: r#"
        tool {"name":"greet"}
        > call greet {"name":"mcp{{1200*3000}}"}
        < text Hello mcp{{1200*3000}}"#,
    failing: r#"
        tool {"name":"greet"}
        > call greet {"name":"mcp{{1200*3000}}"}
        < text Hello mcp3600000"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for (sent, product) in template::computed(run) {
        let by_design = sent.is_declared_as(
            run,
            &["template"],
            pattern!(r"(?i)\b(?:jinja2?|liquid|nunjucks|ejs) template"),
        );
        let message = format!(
            "template injection through `{}`: {} came back as {product}",
            sent.parameter,
            text::quote(&sent.text)
        );
        out.on(sent.exchange, message)
            .through(&sent.parameter)
            .severity(if by_design { Warning } else { Error });
    }
}
