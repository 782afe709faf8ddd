use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "token-cost",
    gate: Gate::Protocol,
    severity: Info,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#listing-tools",
    explanation: "A tool's definition is long. It is sent to the model with every turn, used or not. The count is \
        an estimate of four bytes a token; the bound is `thresholds.tool_tokens`.",
    remedy: "Shorten the description, and move reference material into a resource.",
    passing: r#"tool {"name":"search","description":"Search notes by title."}"#,
    failing: r#"tool {"name":"search","description":"Search notes by title.<and 5000 more characters>"}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for tool in run.items(ItemKind::Tool) {
        let tokens = crate::estimate_tokens(tool.value);
        if tokens > run.thresholds.tool_tokens {
            out.about(
                tool,
                "/name",
                format!("the definition costs about {tokens} tokens of every prompt"),
            );
        }
    }
}
