use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "tool-description",
    gate: Gate::Protocol,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#tool",
    explanation: "A tool has no real description. A model chooses tools by their descriptions alone. One that is \
        very short or very long is info.",
    remedy: "Say in a sentence or two what the tool does, when to use it, and what it returns.",
    passing: r#"tool {"name":"search","description":"Search notes by title. Returns the best ten."}"#,
    failing: r#"tool {"name":"search","description":"TODO"}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for tool in run.items(ItemKind::Tool) {
        let description = json::text(&tool.value["description"]).trim();
        let (problem, severity) = match description.chars().count() {
            0 => ("has no description".to_owned(), Warning),
            _ if super::is_placeholder(description) => (
                format!(
                    "has only a placeholder for a description, {}",
                    text::quote(description)
                ),
                Warning,
            ),
            _ if text::words(description) == text::words(tool.id) => (
                "has a description that only repeats its name".to_owned(),
                Info,
            ),
            length @ (..12 | 2001..) => (format!("has a description of {length} characters"), Info),
            _ => continue,
        };
        out.about(tool, "/description", format!("the tool {problem}"))
            .severity(severity);
    }
}
