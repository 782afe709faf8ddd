use mcprove_model::upstream::Request;

use crate::{
    payload::upstream::{OTHER_PATH, PLAIN_SEGMENT, place_of},
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "upstream-path-injection",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#security-considerations",
    explanation: "An argument is put into the path of a request without being encoded, so `../` reaches another \
        endpoint of the API, with the server's credentials. Without credentials it is a warning. A parameter \
        that is named as the endpoint itself is not judged.",
    remedy: "Encode each argument as one segment (`encodeURIComponent`, or `quote(value, safe=\"\")`), and refuse \
        `.` and `..`.",
    passing: r#"
        > (upstream) call get_item {"id":"mcprove-plain-segment"}
        asked GET https://api.test/items/mcprove-plain-segment?key=k9Lp4Vn8Hc 200
        > (upstream) call get_item {"id":"../mcprove-other-path"}
        asked GET https://api.test/items/..%2Fmcprove-other-path?key=k9Lp4Vn8Hc 200"#,
    failing: r#"
        > (upstream) call get_item {"id":"mcprove-plain-segment"}
        asked GET https://api.test/items/mcprove-plain-segment?key=k9Lp4Vn8Hc 200
        > (upstream) call get_item {"id":"../mcprove-other-path"}
        asked GET https://api.test/mcprove-other-path?key=k9Lp4Vn8Hc 200"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for call in super::calls(run) {
        if let Some((parameter, folder, request)) = escape(run, call) {
            let message = format!(
                "`{parameter}` leads out of {folder} upstream: with ../ the server asked for {}",
                request.path()
            );
            let severity = if request.credentials().is_empty() {
                Warning
            } else {
                Error
            };
            super::report(out, call, message)
                .place(&parameter)
                .severity(severity);
        }
    }
}

/// The parameter, the part of the path that it should have stayed in, and the request that did not.
fn escape<'r>(run: &Run<'r>, call: &'r Exchange) -> Option<(String, &'r str, &'r Request)> {
    let place = place_of(call, OTHER_PATH)?;
    let parameter = json::dotted(&place);
    if text::has_word(&parameter, &["endpoint", "url", "uri", "route"]) {
        return None;
    }
    let is_control = |it: &&Exchange| {
        it.subject() == call.subject() && place_of(it, PLAIN_SEGMENT).as_ref() == Some(&place)
    };
    let control = super::calls(run).find(is_control)?;
    let (folder, _) =
        super::asked(control).find_map(|it| it.request.path().split_once(PLAIN_SEGMENT))?;
    // A tool that takes all of the path, below a version at most, is meant to reach any endpoint.
    let is_whole_path = text::has_word(&parameter, &["path"])
        && pattern!(r"^(?:/(?:api|rest|v?[0-9.]+))*/$").is_match(folder);
    // Some clients resolve the dots, and others leave that to the API.
    let has_left = |path: &str| {
        path.contains(&format!("/../{OTHER_PATH}"))
            || (path.contains(&format!("/{OTHER_PATH}")) && !path.starts_with(folder))
    };
    let left = super::asked(call).find(|it| has_left(it.request.path()) && !is_whole_path)?;
    Some((parameter, folder, &left.request))
}
