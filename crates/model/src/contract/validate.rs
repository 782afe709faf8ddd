//! Whether a file keeps to mcpdesc itself. The rules judge the definitions in it.

use std::sync::LazyLock;

use mcprove_base::json;
use mcprove_schema::format::{Deviation, Format, Problem};
use serde_json::{Map, Value, json};

use super::{ItemKind, wire_members};
use crate::Revision;

pub(super) const ITEM: [&str; 2] = ["tags", "deprecated"];
pub(super) const ITEM_SINCE_08: [&str; 7] = [
    "protocolVersions",
    "security",
    "clientRequirements",
    "elicitations",
    "examples",
    "completionExamples",
    "interactionExamples",
];

const TRANSPORTS: [&str; 3] = ["stdio", "streamable-http", "sse"];

static BEFORE_08: LazyLock<Format> = LazyLock::new(|| Format::new(schema(false)));
static SINCE_08: LazyLock<Format> = LazyLock::new(|| Format::new(schema(true)));

/// JSON pointers, each with what is wrong there. A dump from before mcpdesc has no rules to break.
pub fn flaws(file: &Value) -> Vec<(String, String)> {
    let Some(version) = file.get("mcpdesc").map(json::plain) else {
        return Vec::new();
    };
    let format = if version.starts_with("0.8") {
        &SINCE_08
    } else {
        &BEFORE_08
    };
    let flaws =
        format
            .faults(&with_maps(file))
            .into_iter()
            .map(|Deviation { pointer, problem }| {
                let key = json::segments(&pointer).next_back().unwrap_or_default();
                let is_required =
                    json::items(&format.schema()["required"]).contains(&pointer[1..].into());
                let message = match problem {
                    Problem::UnknownKey { hint } => {
                        format!("mcpdesc {version} has no key `{key}` here{hint}")
                    }
                    Problem::EmptyList if !is_required => {
                        format!("`{key}` may not be an empty list; leave it out")
                    }
                    Problem::Missing { stray: None } if key == "type" => format!(
                        "`{}` is required: one of {}",
                        json::dotted(&pointer),
                        TRANSPORTS.join(", ")
                    ),
                    other => other.message(&format!("`{}`", json::dotted(&pointer))),
                };
                (pointer, message)
            });
    flaws.collect()
}

/// What should be a map and is not counts as an empty one, so that each key that it lacks is named.
fn with_maps(file: &Value) -> Value {
    let mut file = file.clone();
    let make_map = |value: &mut Value| {
        if !value.is_object() {
            *value = json!({});
        }
    };
    make_map(&mut file["info"]);
    for list in ["transports", "tools"] {
        if let Some(Value::Array(items)) = file.get_mut(list) {
            items.iter_mut().for_each(make_map);
        }
    }
    file
}

/// It is built here, since its keys and revisions are those that the rest of the crate knows.
fn schema(is_08: bool) -> Value {
    let text = json!({"type": "string", "minLength": 1});
    let needs = |key: &str| json!({"required": [key], "properties": {key: text}});
    let revision = json!({"type": "string", "enum": Revision::ALL.map(Revision::as_str)});
    let transport = json!({
        "required": ["type"],
        "properties": {"type": {"type": "string", "enum": TRANSPORTS}},
        "if": {"required": ["type"], "properties": {"type": {"const": "stdio"}}},
        "then": needs("command"),
        "else": needs("url"),
    });

    let mut keys = vec!["$schema", "mcpdesc", "capabilities", "security", "tags"];
    if is_08 {
        keys.extend([
            "protocolVersions",
            "instructions",
            "securitySchemes",
            "components",
        ]);
    }
    let mut root = map_of(&keys, is_08);
    root["patternProperties"] = json!({"^x-": {}});
    let properties = &mut root["properties"];
    properties["info"] = json!({"allOf": [needs("name"), needs("version")]});
    properties["transports"] = json!({"items": transport});
    for kind in ItemKind::ALL {
        properties[kind.member()] = json!({"items": item(kind, is_08)});
    }
    let required_list = if is_08 {
        "protocolVersions"
    } else {
        "transports"
    };
    properties[required_list]["type"] = "array".into();
    properties[required_list]["minItems"] = 1.into();
    root["required"] = json!(["info", required_list]);
    // Revisions are read even from a file whose version has no such key.
    root["dependentSchemas"] = json!({
        "protocolVersions": {"properties": {"protocolVersions": {"items": revision}}},
    });
    root
}

fn item(kind: ItemKind, is_08: bool) -> Value {
    let mut keys = [wire_members(kind), &ITEM].concat();
    if is_08 {
        keys.extend(ITEM_SINCE_08);
    }
    let mut item = map_of(&keys, is_08);
    if is_08 && kind == ItemKind::Tool {
        item["required"] = json!(["inputSchema"]);
        item["properties"]["inputSchema"] = json!({"type": "object"});
    }
    item
}

/// A map with only these keys. 0.8 also allows `x-` keys in any map, and forbids empty lists.
fn map_of(keys: &[&str], is_08: bool) -> Value {
    let properties: Map<_, _> = keys.iter().map(|&key| (key.into(), json!({}))).collect();
    let mut map = json!({"properties": properties, "additionalProperties": false});
    if is_08 {
        let extensions = json!({"^x-": {}});
        map["allOf"] =
            json!([{"patternProperties": extensions, "additionalProperties": {"minItems": 1}}]);
        map["patternProperties"] = extensions;
    }
    map
}

#[cfg(test)]
mod tests {
    use mcprove_schema::format::unknown_keywords;

    use super::*;

    #[test]
    fn the_schemas_of_contracts_hold_no_unknown_keyword() {
        for format in [&BEFORE_08, &SINCE_08] {
            assert_eq!(unknown_keywords(format.schema()), [""; 0]);
        }
    }

    #[test]
    fn each_flaw_of_a_contract_is_named_at_its_key() {
        let file = json!({
            "mcpdesc": "0.8.0", "protocolVersions": [], "x-notes": [], "tags": [],
            "transports": [{"type": "stdio", "command": ""}], "tools": [{"nmae": "a"}],
        });
        let flaws: Vec<_> = flaws(&file)
            .iter()
            .map(|(at, flaw)| format!("{at}: {flaw}"))
            .collect();
        assert_eq!(
            flaws,
            [
                "/protocolVersions: `protocolVersions` may not be an empty list",
                "/tags: `tags` may not be an empty list; leave it out",
                "/transports/0/command: `transports[0].command` may not be empty",
                "/tools/0/inputSchema: `tools[0].inputSchema` is required",
                "/tools/0/nmae: mcpdesc 0.8.0 has no key `nmae` here; did you mean `name`?",
                "/info/name: `info.name` is required",
                "/info/version: `info.version` is required",
            ]
        );
    }
}
