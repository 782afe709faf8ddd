//! The arguments of a call: their schema, and filling in their placeholders.

use mcprove_base::json;
use mcprove_doc::variables::Variables;
use mcprove_schema::walk;
use serde_json::{Value, json};

use crate::{ItemKind, uri_template::UriTemplate};

/// A tool's own schema, or one for the arguments of a prompt or the variables of a template.
pub fn schema(kind: ItemKind, item: &Value) -> Value {
    if kind == ItemKind::Tool {
        return item["inputSchema"].clone();
    }
    let template = UriTemplate::parse(kind.id_of(item))
        .ok()
        .filter(|_| kind == ItemKind::Template);
    let variables: Vec<Value> = template
        .iter()
        .flat_map(UriTemplate::variables)
        .map(|name| json!({"name": name, "required": true}))
        .collect();
    let arguments = || json::items(&item["arguments"]).iter().chain(&variables);
    let property = |it: &Value| {
        (
            json::text(&it["name"]).to_owned(),
            json!({"type": "string", "description": json::text(&it["description"])}),
        )
    };
    let required: Value = arguments()
        .filter(|argument| argument["required"] == true)
        .map(|argument| argument["name"].clone())
        .collect();
    json!({"type": "object", "properties": arguments().map(property).collect::<Value>(), "required": required})
}

/// `schema` lets a number go to a parameter that wants text, and the reverse.
pub fn filled(arguments: &Value, variables: &Variables, schema: &Value) -> Value {
    let mut filled = variables.value(arguments);
    for slot in walk::slots(schema, &filled) {
        let written = arguments.pointer(&slot.pointer).map_or("", json::text);
        if let Some(value) = converted(&slot, written, variables) {
            filled = json::with(&filled, &slot.pointer, Some(value));
        }
    }
    filled
}

/// A variable's value in the type that its parameter wants, where `written` is only a placeholder.
fn converted(slot: &walk::Slot, written: &str, variables: &Variables) -> Option<Value> {
    let (value, types) = (variables.whole(written)?, walk::types(&slot.schema));
    if types == ["string"] {
        return Some(json::plain(value).into());
    }
    // A row of `cases` may hold "7" on purpose, to see it refused.
    if types.contains(&"string") || !variables.is_captured(written) {
        return None;
    }
    let number = json::try_parse(value.as_str()?).filter(Value::is_number)?;
    let fits =
        types.contains(&"number") || (types.contains(&"integer") && json::is_integer(&number));
    (fits && json::rounded_integer(value.as_str()?).is_none()).then_some(number)
}
