use std::collections::HashMap;

use mcprove_model::written::Ground;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "promise-broken",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#tool",
    explanation: "A test that a model wrote for `--ai` failed twice, each time on a fresh server. It contradicts words \
        that stand in the server's own text, or shows data lost or an escape from the server's folders.",
    remedy: "Make the tool do what it says, or correct what it says.",
    passing: r#"
        tool {"name":"recent","description":"Gives at most 3 rows."}
        ! {"event":"failed_test","subject":"recent","cause":"It gives no rows for an empty table"}"#,
    failing: r#"
        tool {"name":"recent","description":"Gives at most 3 rows."}
        ! {"event":"failed_test","subject":"recent","cause":"It gives 4 rows","ground":{"quote":"at most 3 rows"}}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let mut seen: HashMap<(&str, &str), usize> = HashMap::new();
    for failure in &run.traffic.failed_tests {
        // A model words the same fault anew each time, so a fingerprint rests on its ground.
        let (ground, told) = match &failure.ground {
            None => continue,
            Some(Ground::Quote(quote)) => {
                (quote.as_str(), format!("it says {}", text::quote(quote)))
            }
            Some(Ground::DataLost) => ("lost", "data is lost".to_owned()),
            Some(Ground::Escape) => ("escape", "it reaches outside its folders".to_owned()),
        };
        // One promise may be broken in several ways.
        let nth = seen.entry((&failure.subject, ground)).or_default();
        *nth += 1;
        let cause = failure.cause.trim_end_matches('.');
        out.add(format!("{cause} ({told})"))
            .subject(Some(&failure.subject))
            .cause(&format!("{ground} {nth}"))
            .by_model(&failure.model, &failure.fix)
            .failed_test(failure);
    }
}
