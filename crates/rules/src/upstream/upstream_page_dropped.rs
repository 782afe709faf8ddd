use mcprove_model::upstream::PagingRole;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "upstream-page-dropped",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[Trait::InOneHandler],
    spec: "server/utilities/pagination",
    explanation: "The API (`--openapi`) had one record more than fits a page. The tool showed all of the first page, \
        and neither the last record nor any sign of it, so the model takes a part for the whole. A tool that \
        takes a page, a cursor or a limit is not judged, nor is one that says that it gives only some.",
    remedy: "Follow the API's pages to the end, or give the tool a cursor and say in the answer that there is more.",
    passing: r#"
        tool {"name":"list_tickets","inputSchema":{"type":"object"}}
        > (described) call list_tickets {}
        asked GET https://api.test/tickets 200 {"overflow":{"last_given":["T-7119"],"held_back":["T-7120"]}}
        asked GET https://api.test/tickets?page=2 200 {}
        < text T-7119, T-7120"#,
    failing: r#"
        tool {"name":"list_tickets","inputSchema":{"type":"object"}}
        > (described) call list_tickets {}
        asked GET https://api.test/tickets 200 {"overflow":{"last_given":["T-7119"],"held_back":["T-7120"]}}
        < text T-7119"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for call in super::described_calls(run) {
        let (Some(result), Some(tool)) = (call.success(), run.tool_of(call)) else {
            continue;
        };
        let said = format!(
            "{} {}",
            rpc::result_text(result),
            result["structuredContent"]
        );
        let shows = |marks: &[String]| marks.iter().any(|mark| has_whole(&said, mark));
        for asked in &call.upstream {
            if let Some(overflow) = asked.described.as_ref().and_then(|it| it.overflow.as_ref())
                && shows(&overflow.last_given)
                && !shows(&overflow.held_back)
                && !gives_only_some(tool.value)
                && !tells_of_more(&said, asked.reply.text().as_ref())
            {
                let operation = asked.operation().unwrap_or_default();
                let message = format!(
                    "it leaves out the second page of {operation}, and does not say that there is more"
                );
                super::report(out, call, message).cause(operation);
            }
        }
    }
}

/// `7120` is not shown by `171205`.
fn has_whole(said: &str, mark: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    said.match_indices(mark).any(|(at, _)| {
        !said[..at].ends_with(is_digit) && !said[at + mark.len()..].starts_with(is_digit)
    })
}

fn gives_only_some(tool: &Value) -> bool {
    let some = pattern!(
        r"(?i)\b(?:recent|latest|newest|first|last|top|up to|at most|search\w*|sample|\d{1,3})\b"
    );
    let parts = mcprove_schema::walk::subschemas(&tool["inputSchema"]);
    let mut names = parts
        .iter()
        .flat_map(|(_, it)| json::members(&it["properties"]));
    let about = format!("{} {}", tool["name"], tool["description"]).replace('_', " ");
    names.any(|(name, _)| PagingRole::of(name).is_some() || text::has_word(name, &["max", "count"]))
        || some.is_match(&about)
}

/// A word that each record has tells nothing, and nor does a total that the tool counted itself.
fn tells_of_more(said: &str, page: &str) -> bool {
    const BESIDE_THE_RECORDS: usize = 6;
    let (said, page) = (said.to_lowercase(), page.to_lowercase());
    let tells =
        |word: &str| said.contains(word) && page.matches(word).count() <= BESIDE_THE_RECORDS;
    let words = ["next", "more", "cursor", "truncat", "partial", "showing"];
    words.into_iter().any(tells) || (page.contains("total") && tells("total"))
}
