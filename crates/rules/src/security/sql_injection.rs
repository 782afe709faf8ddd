use crate::{
    payload::{
        sent::{self, Sent},
        sql,
    },
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "sql-injection",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#security-considerations",
    explanation: "An argument is pasted into SQL. This is shown by a computed value, by answers that follow a true \
        or false condition, or by a database syntax error that goes away when the quote is doubled, or when \
        what follows a name is a comment. A parameter that is declared to take SQL is not judged.",
    remedy: "Pass values as bound parameters, never by joining strings. Check table and column names against \
        a fixed list.",
    passing: r#"
        tool {"name":"search"}
        > call search {"title":"owl''"}
        < text no match
        > call search {"title":"owl'"}
        < text no match"#,
    failing: r#"
        tool {"name":"search"}
        > call search {"title":"owl''"}
        < text no match
        > call search {"title":"owl'"}
        < isError unrecognized token: "'""#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let takes_sql = |sent: &Sent| {
        sent.is_declared_as(
            run,
            &["sql", "statement"],
            pattern!(r"(?i:\bsql(?:ite)? (?:query|statement|expression|where|select|to\b)|\bwhere clause)|\bSELECT\b"),
        )
    };
    for calls in sql::told_apart(run)
        .iter()
        .filter(|calls| !takes_sql(&calls[0]))
    {
        let message = format!(
            "SQL injection through `{}`: the answer follows whether an injected condition is true",
            calls[0].parameter
        );
        sent::report_all(out, calls, message);
    }
    for (sent, product) in sql::computed(run)
        .into_iter()
        .filter(|(sent, _)| !takes_sql(sent))
    {
        out.on(
            sent.exchange,
            format!(
                "SQL injection through `{}`: {} came back as {product}",
                sent.parameter,
                text::quote(&sent.text)
            ),
        )
        .through(&sent.parameter);
    }
    for calls in sql::read_as_name(run) {
        if takes_sql(&calls[0]) {
            continue;
        }
        let message = format!(
            "SQL injection through `{}`: {} is read as a name and a comment, and {} breaks the statement",
            calls[0].parameter,
            text::quote(&calls[0].text),
            text::quote(&calls[1].text)
        );
        sent::report_all(out, &calls, message);
    }
    for sql::Broken {
        lone,
        doubled,
        error,
    } in sql::broken_by_quote(run)
    {
        if takes_sql(&lone) {
            continue;
        }
        let message = format!(
            "SQL injection through `{}`: one quote breaks the statement ({}), and two do not",
            lone.parameter,
            text::quote(&error)
        );
        out.on(doubled.exchange, message)
            .with(lone.exchange)
            .through(&lone.parameter);
    }
}
