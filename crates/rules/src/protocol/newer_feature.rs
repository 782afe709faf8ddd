use mcprove_model::shape;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "newer-feature",
    gate: Gate::Protocol,
    severity: Warning,
    revisions: Nov2024..=Mar2025,
    traits: &[],
    spec: "basic/lifecycle#version-negotiation",
    explanation: "The server used something that the agreed revision does not have. Old clients ignore an unknown \
        field, but may reject an unknown content type.",
    remedy: "Check the negotiated protocol version, and fall back on a text block for older clients.",
    passing: r#"
        @ stdio 2025-06-18
        > call find
        < {"content":[{"type":"resource_link","uri":"lib://1","name":"one"}]}"#,
    failing: r#"
        @ stdio 2025-03-26
        > call find
        < {"content":[{"type":"resource_link","uri":"lib://1","name":"one"}]}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for exchange in run.regular() {
        let Some((result, revision)) = exchange.result().zip(exchange.revision) else {
            continue;
        };
        for flaw in shape::result(exchange.method(), result, revision)
            .iter()
            .filter(|flaw| flaw.too_new)
        {
            out.on(exchange, format!("under {revision}, {flaw}"))
                .unrepeatable();
        }
        let tools = json::items(&result["tools"]);
        if let Some(field) = ["outputSchema", "title"]
            .into_iter()
            .find(|field| tools.iter().any(|tool| tool.get(field).is_some()))
        {
            out.on(
                exchange,
                format!("tools have `{field}` under {revision}, which came later"),
            )
            .cause("field")
            .severity(Info);
        }
    }
}
