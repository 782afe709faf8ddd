use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "structured-without-text",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: since(Jun2025),
    traits: &[],
    spec: "server/tools#structured-content",
    explanation: "A result has `structuredContent` and no other content. Clients that read only `content` show the \
        model nothing.",
    remedy: "Also put the same JSON in a text block.",
    passing: r#"
        tool {"name":"count"}
        > call count
        < {"content":[{"type":"text","text":"{\"total\":2}"}],"structuredContent":{"total":2}}"#,
    failing: r#"
        tool {"name":"count"}
        > call count
        < {"content":[],"structuredContent":{"total":2}}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for (call, _) in run.calls() {
        let Some(result) = call
            .success()
            .filter(|result| json::items(&result["content"]).is_empty())
        else {
            continue;
        };
        // An empty list or a null has nothing to show.
        let mut has_data = false;
        json::each_leaf(&result["structuredContent"], &mut |_, leaf| {
            has_data |= !leaf.is_null()
        });
        if has_data {
            out.on(call, "structuredContent is not repeated in a text block");
        }
    }
}
