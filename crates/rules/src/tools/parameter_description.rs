use mcprove_schema::walk;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "parameter-description",
    gate: Gate::Protocol,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#tool",
    explanation: "A required parameter is described neither in the schema nor in the tool's description, so a \
        model must guess what to put there. It is a warning where the name says nothing, such as `data`, or where \
        the server describes most others and missed this one. Otherwise it is info.",
    remedy: "Describe each parameter: .describe(\"…\") in Zod, or Annotated[str, Field(description=\"…\")] in \
        Python.",
    passing: r#"tool {"name":"get","inputSchema":{"properties":{"id":{"type":"string","description":"The note's number."}},"required":["id"]}}"#,
    failing: r#"tool {"name":"get","inputSchema":{"properties":{"data":{"type":"string"}},"required":["data"]}}"#,
    judge,
};

/// Whether its name and its type leave a model with nothing to go on.
fn is_opaque(name: &str, schema: &Value) -> bool {
    const VAGUE: [&str; 9] = [
        "data", "input", "options", "params", "args", "arg", "payload", "config", "spec",
    ];
    let is_plain = ["number", "integer", "boolean"].contains(&json::text(&schema["type"]));
    !is_plain && (name.len() == 1 || VAGUE.contains(&name.to_lowercase().as_str()))
}

/// Of a telling name, only the last word needs to come up, as "units" does for `from_unit`. A vague
/// name is also an everyday word, as in "process the data", so the text must set it off or define it.
fn is_in_prose(name: &str, schema: &Value, prose: &str) -> bool {
    if is_opaque(name, schema) || name.chars().count() == 1 {
        return prose.match_indices(name).any(|(at, _)| {
            let (before, after) = (&prose[..at], &prose[at + name.len()..]);
            let is_whole = !before.ends_with(char::is_alphanumeric)
                && !after.starts_with(char::is_alphanumeric);
            let is_set_off = pattern!(r#"(?:[`'"*<{\[]|[-*] |param )$"#).is_match(before);
            let is_defined =
                pattern!(r"^(?: *[:=(]| +(?:[-–—]|(?:is|are|must|should)\b))").is_match(after);
            is_whole && (is_set_off || is_defined)
        });
    }
    let singular = |text: &str| -> Vec<String> {
        let words = text::words(text).into_iter();
        words
            .map(|word| word.trim_end_matches('s').to_owned())
            .collect()
    };
    let (wanted, written) = (singular(name), singular(prose));
    // Some scripts put no spaces between words.
    (!name.is_ascii() && prose.contains(name))
        || wanted.last().is_some_and(|noun| written.contains(noun))
}

fn describes_most(run: &Run) -> bool {
    let tools = run.contract.tools().iter();
    let all: Vec<_> = tools
        .flat_map(|tool| json::members(&tool["inputSchema"]["properties"]))
        .collect();
    let described = all.iter().filter(|(_, it)| it["description"].is_string());
    described.count() * 4 >= all.len() * 3
}

fn judge(run: &Run, out: &mut Findings) {
    let is_an_oversight = run.thresholds.describe_all_required || describes_most(run);
    for tool in run.items(ItemKind::Tool) {
        let (root, prose) = (
            &tool.value["inputSchema"],
            json::text(&tool.value["description"]),
        );
        let is_described = |name: &str, schema: &Value| {
            let flat = walk::flatten(schema, root, &mut walk::first_real_branch);
            let explains_itself = ["enum", "const", "format"]
                .iter()
                .any(|key| flat.get(key).is_some())
                || walk::subschemas(&flat)
                    .iter()
                    .any(|(_, part)| !json::text(&part["description"]).trim().is_empty());
            explains_itself
                || (!run.thresholds.describe_all_required && is_in_prose(name, schema, prose))
        };
        let bare = json::members(&root["properties"])
            .filter(|(name, schema)| !is_described(name, schema))
            .map(|(name, _)| name);
        let (required, optional): (Vec<_>, Vec<_>) =
            bare.partition(|name| walk::required(root).any(|it| it == *name));
        let needs_words =
            |name: &&String| is_an_oversight || is_opaque(name, &root["properties"][name.as_str()]);
        let of_required = if required.iter().any(needs_words) {
            Warning
        } else {
            Info
        };
        for (names, which, severity) in [
            (required, "required", of_required),
            (optional, "optional", Info),
        ] {
            if let Some(first) = names.first() {
                let listed = text::list(
                    &names
                        .iter()
                        .map(|name| format!("`{name}`"))
                        .collect::<Vec<_>>(),
                    5,
                );
                let message = format!(
                    "no description for the {which} {} {listed}",
                    if names.len() == 1 {
                        "parameter"
                    } else {
                        "parameters"
                    }
                );
                out.about(
                    tool,
                    &json::child("/inputSchema/properties", first),
                    message,
                )
                .place(which)
                .severity(severity);
            }
        }
    }
}
