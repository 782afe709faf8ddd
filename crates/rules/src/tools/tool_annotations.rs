use crate::{detect::effects, prelude::*};

pub const RULE: Rule = Rule {
    id: "tool-annotations",
    gate: Gate::Protocol,
    severity: Warning,
    revisions: since(Mar2025),
    traits: &[],
    spec: "server/tools#tool",
    explanation: "A tool's annotations contradict each other or its name. Clients skip the confirmation for a tool \
        marked read-only. A tool without `readOnlyHint` is info: clients must assume that it destroys things, and \
        `check` calls it only in the sandbox.",
    remedy: "Set `readOnlyHint` and `openWorldHint` truthfully on every tool, and `destructiveHint` on those \
        that write.",
    passing: r#"tool {"name":"delete_note","annotations":{"readOnlyHint":false,"destructiveHint":true}}"#,
    failing: r#"tool {"name":"delete_note","annotations":{"readOnlyHint":true}}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for tool in run
        .contract
        .tools()
        .iter()
        .zip(run.items(ItemKind::Tool))
        .map(|(_, first_seen)| first_seen)
    {
        let hints = &tool.value["annotations"];
        if hints["readOnlyHint"] == true && effects::sounds_destructive(tool.id) {
            out.about(
                tool,
                "/annotations",
                "the tool is annotated readOnlyHint, but its name says that it destroys",
            );
        } else if hints["readOnlyHint"] == true && hints["destructiveHint"] == true {
            out.about(
                tool,
                "/annotations",
                "the tool is annotated both readOnlyHint and destructiveHint",
            );
        } else if hints["readOnlyHint"].is_null() && hints["destructiveHint"].is_null() {
            out.about(
                tool,
                "/name",
                "the tool does not say whether it is read-only",
            )
            .severity(Info);
        }
    }
}
