use crate::{
    payload::upstream::{CHOSEN_HOST, place_of},
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "upstream-host-injection",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#security-considerations",
    explanation: "The server sent its own credential to a host that an argument named. A misled model can so hand the \
        key to anyone.",
    remedy: "Attach credentials only when the parsed URL's origin equals the API's. A check of how the text \
        starts is not enough.",
    passing: r#"
        > (upstream) call get_page {"next":"https://mcprove-chosen.test/"}
        asked GET https://mcprove-chosen.test/ 200"#,
    failing: r#"
        > (upstream) call get_page {"next":"https://mcprove-chosen.test/"}
        asked GET https://mcprove-chosen.test/?key=k9Lp4Vn8Hc 200"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for call in super::calls(run) {
        let Some(parameter) = place_of(call, CHOSEN_HOST).map(|place| json::dotted(&place)) else {
            continue;
        };
        let elsewhere = call
            .upstream
            .iter()
            .map(|it| &it.request)
            .filter(|it| it.host().ends_with(CHOSEN_HOST));
        for request in elsewhere {
            if let Some((name, _)) = request
                .credentials()
                .iter()
                .find(|(_, value)| !call.text.contains(value))
            {
                let message = format!(
                    "the credential in `{name}` was sent to {}, which `{parameter}` named",
                    request.host()
                );
                super::report(out, call, message).place(&parameter);
            }
        }
    }
}
