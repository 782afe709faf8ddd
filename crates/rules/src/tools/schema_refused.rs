use mcprove_schema::walk;

use crate::{clients::Bound, prelude::*};

pub const RULE: Rule = Rule {
    id: "schema-refused",
    gate: Gate::Protocol,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#tool",
    explanation: "An input schema is legal, but several major clients refuse it, and with it every tool of the \
        server. An array without `items` is refused by OpenAI (github.com/ruvnet/ruflo/issues/1294) and VS Code \
        (github.com/nhost/nhost/issues/3686). A combinator at the top level is refused by the Anthropic and OpenAI \
        APIs (github.com/makenotion/notion-mcp-server/issues/340). So is an odd parameter name by the first, and `not` or \
        `enum` at the top level by the second. What is common and only one API refuses is info, unless --client names it.",
    remedy: "Give every array an `items` schema, if only {}. Keep the top level a plain object, and move \
        alternatives into a property or into the description.",
    passing: r#"tool {"name":"tag","inputSchema":{"type":"object","properties":{"tags":{"type":"array","items":{"type":"string"}}}}}"#,
    failing: r#"tool {"name":"tag","inputSchema":{"type":"object","properties":{"tags":{"type":"array"}}}}"#,
    judge,
};

const OTHERS: [(Bound, &str, mcprove_model::Severity); 4] = [
    (Bound::ParameterNames, "Anthropic", Warning),
    (Bound::AtTopLevel(&["not", "enum"]), "OpenAI", Warning),
    (Bound::NoProperties, "OpenAI", Info),
    (
        Bound::Anywhere(&["exclusiveMinimum", "exclusiveMaximum"]),
        "Gemini",
        Info,
    ),
];

fn judge(run: &Run, out: &mut Findings) {
    for (tool, member, root) in super::schemas(run) {
        for (pointer, schema) in walk::subschemas(root) {
            if let Some(why) = schema["pattern"]
                .as_str()
                .and_then(mcprove_schema::javascript::objection_to)
            {
                let message = format!(
                    "JavaScript cannot compile the pattern {} with the `u` flag, as clients do: {why}",
                    schema["pattern"]
                );
                out.about(tool, &format!("/{member}{pointer}/pattern"), message)
                    .place(&format!("{member}{pointer}/pattern"))
                    .sign("pattern")
                    .remedy(
                        "Escape only the characters that have a meaning in a pattern, and use no \
                        syntax of another language, such as (?i) or (?P<name>).",
                    );
            }
        }
    }
    for tool in run.items(ItemKind::Tool) {
        let root = &tool.value["inputSchema"];
        for keyword in ["anyOf", "oneOf", "allOf"]
            .into_iter()
            .filter(|keyword| root.get(keyword).is_some())
        {
            let message = format!(
                "inputSchema has {keyword} at its top level, which the Anthropic and OpenAI APIs refuse"
            );
            out.about(tool, &format!("/inputSchema/{keyword}"), message)
                .cause("combinator");
        }
        for (bound, by, severity) in OTHERS {
            if let Some(place) = bound.place_in(tool.value) {
                out.about(tool, &place, format!("the {by} API refuses {bound}"))
                    .cause(&bound.to_string())
                    .severity(severity);
            }
        }
        // A root that is no object is an error of `message-shape`.
        for (pointer, schema) in walk::subschemas(root)
            .into_iter()
            .filter(|(pointer, _)| !pointer.is_empty())
        {
            if walk::types(schema).contains(&"array") && schema.get("items").is_none() {
                let name = walk::parameter_name(&pointer);
                let message =
                    format!("the array `{name}` has no `items`, which OpenAI and VS Code refuse");
                out.about(tool, &format!("/inputSchema{pointer}"), message)
                    .place(&name);
            }
        }
    }
}
