use mcprove_schema::{Schema, walk};

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "parameter-type",
    gate: Gate::Protocol,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#tool",
    explanation: "A parameter cannot be filled in from its schema: it is required but not defined, its bounds \
        leave no value, or its default breaks them. One with no type at all is info.",
    remedy: "Define every required name under `properties`, give it a type, and keep defaults within the \
        constraints.",
    passing: r#"tool {"name":"get","inputSchema":{"properties":{"id":{"type":"string"}},"required":["id"]}}"#,
    failing: r#"tool {"name":"get","inputSchema":{"properties":{"id":{"type":"string"}},"required":["key"]}}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for tool in run.items(ItemKind::Tool) {
        let root = &tool.value["inputSchema"];
        let flat = walk::flatten(root, root, &mut |_| None);
        let defined_elsewhere = ["anyOf", "oneOf", "patternProperties"]
            .iter()
            .any(|key| flat.get(key).is_some());
        for name in walk::required(&flat)
            .filter(|name| flat["properties"].get(name).is_none() && !defined_elsewhere)
        {
            out.about(
                tool,
                "/inputSchema/required",
                format!("`{name}` is required, but is not among the properties"),
            )
            .place(name);
        }
        for (name, schema) in json::members(&root["properties"]) {
            let is_empty_range = [
                ("minimum", "maximum"),
                ("minLength", "maxLength"),
                ("minItems", "maxItems"),
            ]
            .iter()
            .any(|(low, high)| {
                schema[low]
                    .as_f64()
                    .zip(schema[high].as_f64())
                    .is_some_and(|(low, high)| low > high)
            });
            // Pydantic writes a default of null for any parameter that may be left out.
            let default = schema.get("default").filter(|default| !default.is_null());
            let typed_by = ["type", "$ref", "enum", "const", "anyOf", "oneOf", "allOf"];
            let (problem, severity) =
                if is_empty_range || schema["enum"].as_array().is_some_and(Vec::is_empty) {
                    ("has constraints that no value can meet", Warning)
                } else if default.is_some_and(|default| {
                    Schema::compile_any(schema).is_ok_and(|schema| !schema.accepts(default))
                }) {
                    ("has a default that breaks its own schema", Warning)
                } else if typed_by.iter().all(|key| schema.get(key).is_none()) {
                    ("has no type", Info)
                } else {
                    continue;
                };
            out.about(
                tool,
                &json::child("/inputSchema/properties", name),
                format!("the parameter `{name}` {problem}"),
            )
            .place(name)
            .sign(problem)
            .severity(severity);
        }
    }
}
