//! Turns a description's schema into JSON Schema 2020-12 that stands by itself.
//!
//! Published descriptions are loose, so only the keywords that are well formed are kept.

use mcprove_base::json;
use mcprove_schema::walk;
use serde_json::{Map, Value, json};

use crate::references::followed;

const TYPES: [&str; 7] = [
    "object", "array", "string", "integer", "number", "boolean", "null",
];
const NUMBERS: [&str; 11] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];
/// In some descriptions each schema leads to all the others. The farthest then allow anything.
const MOST_DEFINITIONS: usize = 200;

#[derive(Clone, Copy)]
pub enum Direction {
    Request,
    Reply,
}

pub fn standalone(root: &Value, schema: &Value, direction: Direction) -> Value {
    let mut converter = Converter {
        root,
        direction,
        references: Vec::new(),
    };
    let mut converted = converter.schema(schema);
    let mut definitions = Map::new();
    while let Some(&reference) = converter.references.get(definitions.len()) {
        let target = walk::resolve(root, reference).unwrap_or(&Value::Null);
        definitions.insert(definitions.len().to_string(), converter.schema(target));
    }
    if converted.is_object() && !definitions.is_empty() {
        converted["$defs"] = definitions.into();
    }
    converted
}

struct Converter<'d> {
    root: &'d Value,
    direction: Direction,
    /// Each becomes the definition that is named by its place here.
    references: Vec<&'d str>,
}

impl<'d> Converter<'d> {
    fn schema(&mut self, written: &'d Value) -> Value {
        if written.is_boolean() {
            return written.clone();
        }
        let mut schema = json!({});
        for (key, value) in json::members(written) {
            if let Some(kept) = self.keyword(key, value, written) {
                // The branches of a `oneOf` often overlap, and only a discriminator tells them apart.
                schema[if key == "oneOf" { "anyOf" } else { key }] = kept;
            }
        }
        for (flag, bound) in [
            ("exclusiveMinimum", "minimum"),
            ("exclusiveMaximum", "maximum"),
        ] {
            if written[flag] == true && written[bound].is_number() {
                schema[flag] = written[bound].clone();
            }
        }
        match written["nullable"] == true || written["x-nullable"] == true {
            true => or_null(schema),
            false => schema,
        }
    }

    fn keyword(&mut self, key: &str, value: &'d Value, holder: &'d Value) -> Option<Value> {
        match (key, value) {
            ("$ref", Value::String(reference)) => self.reference(reference),
            ("type", _) => {
                let types = walk::types(holder);
                let is_known = !types.is_empty() && types.iter().all(|it| TYPES.contains(it));
                is_known.then(|| value.clone())
            }
            ("properties", Value::Object(properties)) => {
                let mut kept = json!({});
                for (name, property) in properties {
                    // A client may send back what it has read.
                    if matches!(self.direction, Direction::Request) || self.travels(property) {
                        kept[name] = self.schema(property);
                    }
                }
                Some(kept)
            }
            ("required", Value::Array(_)) => {
                let mut names: Vec<&str> = walk::required(holder).collect();
                names.retain(|&name| self.travels(&holder["properties"][name]));
                names.sort_unstable();
                names.dedup();
                Some(names.into())
            }
            ("patternProperties", Value::Object(patterns)) => {
                let converted = patterns.iter().map(|(name, it)| (name, self.schema(it)));
                Some(converted.collect())
            }
            ("items" | "additionalProperties", Value::Object(_) | Value::Bool(_)) => {
                Some(self.schema(value))
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(parts))
                if !parts.is_empty() =>
            {
                Some(parts.iter().map(|part| self.schema(part)).collect())
            }
            ("enum" | "examples", Value::Array(values)) if !values.is_empty() => {
                Some(value.clone())
            }
            ("pattern" | "format", Value::String(_))
            | ("uniqueItems", Value::Bool(_))
            | ("const" | "default" | "example", _) => Some(value.clone()),
            (_, Value::Number(_)) if NUMBERS.contains(&key) => Some(value.clone()),
            _ => None,
        }
    }

    fn reference(&mut self, reference: &'d str) -> Option<Value> {
        let known = self.references.iter().position(|it| *it == reference);
        let place = known.unwrap_or(self.references.len());
        if place >= MOST_DEFINITIONS {
            return None;
        }
        if known.is_none() {
            self.references.push(reference);
        }
        Some(format!("#/$defs/{place}").into())
    }

    /// Whether a property belongs in a message that goes this way.
    fn travels(&self, property: &Value) -> bool {
        let flag = match self.direction {
            Direction::Request => "readOnly",
            Direction::Reply => "writeOnly",
        };
        property[flag] != true && followed(self.root, property)[flag] != true
    }
}

fn or_null(mut schema: Value) -> Value {
    let is_composed = ["$ref", "allOf", "anyOf"]
        .iter()
        .any(|key| schema.get(key).is_some());
    let mut types = walk::types(&schema);
    if is_composed || types.is_empty() {
        return json!({"anyOf": [schema, {"type": "null"}]});
    }
    if !types.contains(&"null") {
        types.push("null");
    }
    schema["type"] = types.into();
    if let Some(Value::Array(values)) = schema.get_mut("enum")
        && !values.contains(&Value::Null)
    {
        values.push(Value::Null);
    }
    schema
}
