use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "upstream-key-leak",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[Trait::FindsSecrets],
    spec: "server/tools#security-considerations",
    explanation: "A key or token that the server sent to its upstream came back in its own answer, usually because an \
        error quotes the request. From there it reaches the model, its vendor and the chat history.",
    remedy: "Build error messages from the status and the body alone. Libraries often put the URL or the headers \
        into theirs.",
    passing: r#"
        > call get_item {"id":"7"}
        asked GET https://api.test/items/7?key=k9Lp4Vn8Hc 500
        < isError the shop answered 500"#,
    failing: r#"
        > call get_item {"id":"7"}
        asked GET https://api.test/items/7?key=k9Lp4Vn8Hc 500 shown
        < isError 500 for https://api.test/items/7?key=k9Lp4Vn8Hc"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for call in run.exchanges() {
        if let Some(name) = call
            .upstream
            .iter()
            .find_map(|it| it.credential_shown.as_ref())
        {
            super::report(
                out,
                call,
                format!("the answer holds the credential that was sent upstream as `{name}`"),
            );
        }
    }
}
