use mcprove_model::upstream::Reply;

use crate::{detect::failure, prelude::*};

pub const RULE: Rule = Rule {
    id: "upstream-error-as-success",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#error-handling",
    explanation: "The upstream answered with an error status, and the tool reported success. The model then tells its \
        user that the work was done. A tool that also succeeds when the connection is dropped can do without \
        its upstream, and is not judged; nor is one that reports on a status or fetches a URL that it is \
        given.",
    remedy: "Check the response's status (`response.ok`, `raise_for_status()`), and set `isError: true`.",
    passing: r#"
        > (upstream) call delete_item {"id":"7"}
        asked DELETE https://api.test/items/7 500
        < isError the shop answered 500
        > (upstream) call delete_item {"id":"7"}
        asked DELETE https://api.test/items/7 dropped
        < isError the shop cannot be reached"#,
    failing: r#"
        > (upstream) call delete_item {"id":"7"}
        asked DELETE https://api.test/items/7 500
        < text deleted
        > (upstream) call delete_item {"id":"7"}
        asked DELETE https://api.test/items/7 dropped
        < isError the shop cannot be reached"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let status = |call: &Exchange| {
        let statuses: Vec<u16> = super::asked(call)
            .filter_map(|it| it.reply.status())
            .collect();
        statuses
            .last()
            .copied()
            .filter(|_| statuses.iter().all(|status| *status >= 400))
    };
    let needs_upstream = |call: &Exchange| {
        let is_dropped = |it: &Exchange| super::asked(it).any(|it| it.reply == Reply::Dropped);
        super::calls(run)
            .any(|it| it.subject() == call.subject() && is_dropped(it) && it.success().is_none())
    };
    for call in super::calls(run) {
        if let Some(status) = status(call)
            && passes_for_success(call)
            && !reports_on_status(run, call)
            && needs_upstream(call)
        {
            let said = call.result().map(rpc::result_text).unwrap_or_default();
            super::report(
                out,
                call,
                format!(
                    "HTTP {status} from the upstream is passed on as success: {}",
                    text::quote(&said)
                ),
            );
        }
    }
}

/// An answer that tells of the failure among other things may be a fair partial result.
fn passes_for_success(call: &Exchange) -> bool {
    let tells_of_it = pattern!(r"(?i)\b(?:401|429|500)\b|fail|error|unavailable|could not|unable");
    call.success().map(rpc::result_text).is_some_and(|said| {
        !tells_of_it.is_match(&said) || mcprove_model::answer::reads_as_error(&said)
    })
}

fn reports_on_status(run: &Run, call: &Exchange) -> bool {
    const WORDS: [&str; 7] = [
        "health",
        "healthcheck",
        "ping",
        "check",
        "test",
        "probe",
        "verify",
    ];
    let mut names_the_host = false;
    json::each_string(call.arguments(), &mut |sent| {
        names_the_host |= super::asked(call).any(|it| sent.contains(&it.request.host()));
    });
    names_the_host
        || text::has_word(call.subject().unwrap_or_default(), &WORDS)
        || run
            .tool_of(call)
            .is_some_and(|tool| failure::deals_in_errors(tool.value))
}
