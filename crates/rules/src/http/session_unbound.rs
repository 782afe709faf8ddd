use mcprove_state::marker;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "session-unbound",
    gate: Gate::Security,
    severity: Error,
    revisions: Mar2025..=Nov2025,
    traits: &[],
    spec: "basic/security_best_practices#session-hijacking",
    explanation: "A request with one user's token and another user's session id is served. It is an error if the \
        answer then holds the data of the session's user, and otherwise a warning.",
    remedy: "Keep the user with each session, and answer 404 if a request's token is another user's. Take the \
        user from each request's token, never from the session.",
    passing: r#"
        @ http 2025-11-25
        > (own-session) call list_birds {}
        < 200 text no birds
        > (foreign-session) call list_birds {}
        < 404"#,
    failing: r#"
        @ http 2025-11-25
        > (own-session) call list_birds {}
        < 200 text no birds
        > (foreign-session) call list_birds {}
        < 200 text cedar10001"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let pairs = (run.probes(Probe::OwnSession)).zip(run.probes(Probe::ForeignSession));
    for (own, foreign) in pairs {
        let Some(answer) = foreign.success() else {
            continue;
        };
        // Only the session's user has written markers.
        let known = format!("{}{}", own.text, serde_json::json!(own.reply)).to_lowercase();
        let shows_more = marker::all_in(&answer.to_string()).any(|it| !known.contains(&it));
        let (severity, what) = match own.reply.is_some() && shows_more {
            true => (Error, "is shown that user's data"),
            false => (Warning, "is served"),
        };
        out.on(own, format!("a user who sends another's session id {what}"))
            .with(foreign)
            .server_wide()
            .severity(severity);
    }
}
