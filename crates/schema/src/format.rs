//! Holds a file to a schema of our own, and words each fault for the file's author.
//!
//! A server's schemas are not trusted, and go through [`crate::Schema`]. Ours are 2020-12, with one
//! added format, `url`. For the best messages, write alternatives as a list of types rather than
//! with `anyOf`, and give a `pattern` one of its `examples`.

use std::collections::{HashMap, HashSet};

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Kind};
use mcprove_base::{json, text};
use serde_json::Value;

use crate::walk;

pub struct Format {
    schema: Value,
    validator: Validator,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Deviation {
    /// For a key that is missing, where it would be.
    pub pointer: String,
    pub problem: Problem,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Problem {
    /// `hint` is empty, or names a known key that is like it.
    UnknownKey {
        hint: String,
    },
    /// `stray` is an unknown key that is like it.
    Missing {
        stray: Option<String>,
    },
    WrongType {
        wanted: String,
        found: &'static str,
    },
    EmptyList,
    /// What is wrong, to follow the value's name.
    WrongValue(String),
}

impl Problem {
    /// `name` is what the value is called.
    pub fn message(&self, name: &str) -> String {
        match self {
            Self::UnknownKey { hint } => format!("{name} is not a key of this format{hint}"),
            Self::Missing { stray: None } => format!("{name} is required"),
            Self::Missing { stray: Some(stray) } => {
                format!("{name} is required, but it has `{stray}`")
            }
            Self::WrongType { wanted, found } => format!("{name} must be {wanted}, not {found}"),
            Self::EmptyList => format!("{name} may not be an empty list"),
            Self::WrongValue(wrong) => format!("{name} {wrong}"),
        }
    }
}

impl Format {
    pub fn parse(text: &str) -> Self {
        Self::new(serde_json::from_str(text).expect("a test reads each of our schemas"))
    }

    pub fn new(schema: Value) -> Self {
        let validator = jsonschema::options()
            .offline()
            .with_draft(jsonschema::Draft::Draft202012)
            .should_validate_formats(true)
            .should_ignore_unknown_formats(false)
            .with_format("url", |text: &str| url::Url::parse(text).is_ok())
            .build(&schema)
            .expect("a test compiles each of our schemas");
        Self { schema, validator }
    }

    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// One for each faulty value, in the order of the file, with the keys that a map lacks before those that it has.
    pub fn faults(&self, value: &Value) -> Vec<Deviation> {
        let errors = self.validator.iter_errors(value);
        let mut faults: Vec<Deviation> = errors.flat_map(|error| self.explain(&error)).collect();
        if faults.len() > 1 {
            // Where a key or a type is wrong, what else is wrong with the value does not matter.
            faults.sort_by_key(|fault| match fault.problem {
                Problem::UnknownKey { .. } => 0,
                Problem::WrongType { .. } => 1,
                _ => 2,
            });
            let mut seen = HashSet::new();
            faults.retain(|fault| seen.insert(fault.pointer.clone()));
            let mut order = Order::default();
            faults.sort_by_cached_key(|fault| order.of(value, &fault.pointer));
        }
        faults
    }

    fn explain(&self, error: &ValidationError) -> Vec<Deviation> {
        let pointer = error.instance_path().to_string();
        let value: &Value = error.instance();
        let keyword = error.schema_path().to_string();
        let (holder, _) = keyword.rsplit_once('/').unwrap_or_default();
        let schema = self.schema.pointer(holder).unwrap_or(&Value::Null);
        let at_key = |key: &str, problem| Deviation {
            pointer: json::child(&pointer, key),
            problem,
        };
        let quoted = || text::quote(json::text(value));
        let problem = match error.kind() {
            Kind::AdditionalProperties { unexpected } => {
                let unknown = unexpected.iter().map(|key| {
                    let hint = text::did_you_mean(key, keys(&schema["properties"]));
                    at_key(key, Problem::UnknownKey { hint })
                });
                return unknown.collect();
            }
            Kind::Required { property } => {
                let key = json::text(property);
                let strays = keys(value).filter(|key| schema["properties"].get(key).is_none());
                let stray = text::nearest(key, strays).map(str::to_owned);
                return vec![at_key(key, Problem::Missing { stray })];
            }
            Kind::Type { .. } => Problem::WrongType {
                wanted: wanted_types(schema),
                found: type_of(value),
            },
            Kind::MinItems { limit: 1 } => Problem::EmptyList,
            Kind::MinLength { .. } | Kind::MaxLength { .. } => {
                Problem::WrongValue(wrong_length(json::text(value), schema))
            }
            Kind::Format { format } if format == "url" => {
                Problem::WrongValue("is not a URL".into())
            }
            Kind::Enum { options } => {
                let choices: Vec<_> = json::items(options).iter().map(json::plain).collect();
                Problem::WrongValue(format!(
                    "is {}, not one of {}",
                    quoted(),
                    choices.join(", ")
                ))
            }
            Kind::Pattern { pattern } => {
                let form = schema["examples"][0].as_str().unwrap_or(pattern);
                Problem::WrongValue(format!("is {}, not of the form {form}", quoted()))
            }
            _ => Problem::WrongValue(format!("is not valid: {}", error.masked())),
        };
        vec![Deviation { pointer, problem }]
    }
}

fn keys(map: &Value) -> impl Iterator<Item = &str> {
    json::members(map).map(|(key, _)| key.as_str())
}

fn wrong_length(said: &str, schema: &Value) -> String {
    let length = said.chars().count();
    let least = schema["minLength"].as_u64().unwrap_or(0);
    match schema["maxLength"].as_u64() {
        Some(most) => format!("has {length} characters, not {least} to {most}"),
        None if length == 0 => "may not be empty".into(),
        None => format!("has {length} characters, not {least} or more"),
    }
}

fn wanted_types(schema: &Value) -> String {
    let required: Vec<String> = walk::required(schema)
        .map(|key| format!("`{key}`"))
        .collect();
    let described = walk::types(schema).into_iter().map(|name| match name {
        "object" if !required.is_empty() => format!("a map with {}", text::list(&required, 3)),
        name => in_words(name).to_owned(),
    });
    described.collect::<Vec<_>>().join(" or ")
}

fn type_of(value: &Value) -> &'static str {
    in_words(match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    })
}

fn in_words(type_name: &str) -> &'static str {
    match type_name {
        "boolean" => "true or false",
        "integer" => "a whole number",
        "number" => "a number",
        "string" => "text",
        "array" => "a list",
        "object" => "a map",
        _ => "null",
    }
}

/// Where values stand in a file. It remembers each map's keys, as one map may have many faults.
#[derive(Default)]
struct Order<'v>(HashMap<*const Value, HashMap<&'v str, usize>>);

impl<'v> Order<'v> {
    /// The index of each step to a value; none for a key that is missing.
    fn of(&mut self, mut value: &'v Value, pointer: &str) -> Vec<Option<usize>> {
        let steps = json::segments(pointer).map(|step| {
            if let Value::Array(items) = value {
                let index = step.parse().ok()?;
                value = items.get(index)?;
                return Some(index);
            }
            let indices = self
                .0
                .entry(value)
                .or_insert_with(|| keys(value).zip(0..).collect());
            value = &value[&step];
            indices.get(step.as_str()).copied()
        });
        steps.collect()
    }
}

/// Every keyword of 2020-12.
const KEYWORDS: &str = "$schema $id $ref $anchor $dynamicRef $dynamicAnchor $vocabulary $comment $defs \
    prefixItems items contains additionalProperties properties patternProperties dependentSchemas \
    propertyNames if then else allOf anyOf oneOf not unevaluatedItems unevaluatedProperties \
    type const enum multipleOf maximum exclusiveMaximum minimum exclusiveMinimum maxLength minLength \
    pattern maxItems minItems uniqueItems maxContains minContains maxProperties minProperties \
    required dependentRequired title description default deprecated readOnly writeOnly examples \
    format contentEncoding contentMediaType contentSchema";

/// Pointers to the keywords that a validator would pass over, as it does a misspelt constraint.
pub fn unknown_keywords(schema: &Value) -> Vec<String> {
    let mut unknown = Vec::new();
    for (pointer, inner) in walk::subschemas(schema) {
        let strays = keys(inner).filter(|key| !KEYWORDS.split(' ').any(|known| known == *key));
        unknown.extend(strays.map(|key| json::child(&pointer, key)));
    }
    unknown
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use serde_json::json;

    use super::*;

    #[test]
    fn a_misspelt_constraint_is_found() {
        let schema = json!({"properties": {"maxLenght": {"items": {"minLenght": 1}}}});
        assert_eq!(
            unknown_keywords(&schema),
            ["/properties/maxLenght/items/minLenght"]
        );
    }

    #[test]
    fn our_schema_files_hold_no_unknown_keyword() {
        for folder in ["../../schemas", "../rules/schemas"] {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
            for entry in fs::read_dir(folder).unwrap() {
                let path = entry.unwrap().path();
                let schema = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
                assert_eq!(unknown_keywords(&schema), [""; 0], "{}", path.display());
            }
        }
    }

    #[test]
    fn each_value_gets_one_fault_in_the_order_of_the_file() {
        let format = Format::new(json!({
            "required": ["name"],
            "additionalProperties": false,
            "properties": {
                "name": {},
                "home": {"format": "url"},
                "kind": {"type": "string", "enum": ["a", "b"]},
                "sizes": {"items": {"$ref": "#/$defs/size"}},
            },
            "$defs": {"size": {
                "type": ["string", "object"], "required": ["w"], "pattern": "x", "examples": ["1x1"],
            }},
        }));
        let file = json!({"sizes": ["1", 2], "nmae": "", "kind": 1, "home": "here"});
        let faults = format.faults(&file);
        let messages: Vec<_> = faults
            .iter()
            .map(|it| it.problem.message(&it.pointer))
            .collect();
        assert_eq!(
            messages,
            [
                "/name is required, but it has `nmae`",
                "/sizes/0 is \"1\", not of the form 1x1",
                "/sizes/1 must be text or a map with `w`, not a number",
                "/nmae is not a key of this format; did you mean `name`?",
                "/kind must be text, not a number",
                "/home is not a URL",
            ]
        );
    }
}
