//! A compiled schema. It never fetches anything, and refuses what would take too long.

use std::{
    collections::HashMap,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use jsonschema::{
    Draft, JsonType, PatternOptions, ValidationError, Validator,
    error::{TypeKind, ValidationErrorKind},
};
use mcprove_base::{json, text};
use serde_json::Value;

use crate::{meter, walk};

pub struct Schema {
    plain: Validator,
    /// Where validating could run away.
    metered: Option<Box<Metered>>,
    /// One for each pattern that was given up on. A whole validation that was counts as the most.
    setbacks: AtomicUsize,
    /// Patterns that are too large for our engine, and so hold nothing back.
    unchecked_patterns: Vec<String>,
}

struct Metered {
    source: (Value, Draft, bool),
    /// Most schemas are only checked, and never validate anything.
    built: OnceLock<Option<Validator>>,
}

/// Why a schema cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Defect {
    #[error("{}{message}", at(pointer))]
    Invalid { pointer: String, message: String },
    #[error("$ref {} points at nothing in the schema", text::quote(.0))]
    DanglingRef(String),
    #[error("$ref {} points outside the schema", text::quote(.0))]
    RemoteRef(String),
    #[error("$schema names an unknown dialect, {}", text::quote(.0))]
    UnknownDialect(String),
    #[error("its $refs and combinators expand to more than {MOST_STEPS} checks for one value")]
    TooCostly,
}

const MOST_STEPS: usize = 100_000;
const MOST_SETBACKS: usize = 5;

/// One way in which a value breaks a schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", at(pointer))]
pub struct Violation {
    pub pointer: String,
    pub keyword: String,
    /// The keyword is `type`, and a list would have met it.
    pub wants_list: bool,
    pub message: String,
}

impl Violation {
    pub fn is_about_type(&self) -> bool {
        ["type", "anyOf", "oneOf"].contains(&self.keyword.as_str())
    }
}

fn at(pointer: &str) -> String {
    if pointer.is_empty() {
        String::new()
    } else {
        format!("`{}`: ", json::dotted(pointer))
    }
}

impl Schema {
    /// In the schema's own dialect, or 2020-12. Formats are not asserted, as the dialects advise.
    pub fn compile(schema: &Value) -> Result<Self, Defect> {
        Self::build(schema, Draft::Draft202012, false)
    }

    /// Like [`Self::compile`], but falls back on draft 7, which older revisions allowed unnamed.
    pub fn compile_any(schema: &Value) -> Result<Self, Defect> {
        Self::compile(schema)
            .or_else(|defect| Self::build(schema, Draft::Draft7, false).map_err(|_| defect))
    }

    /// For values of our own making, which should also hold up where formats are asserted.
    pub fn compile_with_formats(schema: &Value) -> Result<Self, Defect> {
        Self::build(schema, Draft::Draft202012, true)
            .or_else(|_| Self::build(schema, Draft::Draft7, true))
    }

    fn build(schema: &Value, default: Draft, formats: bool) -> Result<Self, Defect> {
        check_references(schema)?;
        let draft = default.detect(schema);
        if draft == Draft::Unknown {
            return Err(Defect::UnknownDialect(
                json::text(&schema["$schema"]).to_owned(),
            ));
        }
        let metered = meter::is_needed(schema).then(|| {
            Box::new(Metered {
                source: (schema.clone(), draft, formats),
                built: OnceLock::new(),
            })
        });
        let mut unchecked_patterns = Vec::new();
        let built = validator(schema, draft, formats, &mut unchecked_patterns);
        built
            .map(|plain| Self {
                plain,
                metered,
                setbacks: 0.into(),
                unchecked_patterns,
            })
            .map_err(|error| {
                let pointer = error.instance_path().to_string();
                let message = match json::segments(&pointer).next_back().as_deref() {
                    Some("type") => format!(
                        "{} is not a JSON Schema type",
                        text::clip(&error.instance().to_string(), 60)
                    ),
                    _ if error
                        .instance()
                        .as_str()
                        .is_some_and(crate::javascript::outgrows_any_string) =>
                    {
                        "no string is long enough to match this pattern".to_owned()
                    }
                    _ => text::clip(&error.to_string(), 200),
                };
                Defect::Invalid { pointer, message }
            })
    }

    /// Whether validating has taken too long. Every value is accepted from then on, since the next would too.
    pub fn has_given_up(&self) -> bool {
        self.setbacks.load(Relaxed) >= MOST_SETBACKS
    }

    /// Why a value with no violation may still break the schema, if so.
    pub fn why_unsure(&self) -> Option<String> {
        if let Some(pattern) = self.unchecked_patterns.first() {
            let pattern = text::quote(pattern);
            return Some(format!("the pattern {pattern} is too large to check"));
        }
        let has_setbacks = self.setbacks.load(Relaxed) > 0;
        has_setbacks.then(|| "the schema is too costly to check".to_owned())
    }

    fn run<T>(&self, value: &Value, work: impl FnOnce(&Validator) -> T) -> Option<T> {
        let Some(Metered {
            source: (schema, draft, formats),
            built,
        }) = self.metered.as_deref()
        else {
            return Some(work(&self.plain));
        };
        let with_steps = built.get_or_init(|| {
            let mut schema = schema.clone();
            meter::add_steps(
                &mut schema,
                matches!(draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7),
            );
            validator(&schema, *draft, *formats, &mut Vec::new()).ok()
        });
        let usable = with_steps.as_ref().filter(|_| !self.has_given_up());
        let outcome = usable.and_then(|validator| meter::within_budget(value, || work(validator)));
        self.setbacks
            .fetch_max(if outcome.is_none() { MOST_SETBACKS } else { 0 }, Relaxed);
        outcome
    }

    pub fn accepts(&self, value: &Value) -> bool {
        self.run(value, |validator| validator.is_valid(value))
            .unwrap_or(true)
    }

    pub fn violations(&self, value: &Value) -> Vec<Violation> {
        if self.accepts(value) {
            return Vec::new();
        }
        // A pattern that we gave up on says nothing about the value.
        let is_decided = |error: &ValidationError| {
            let is_undecided = matches!(
                error.kind(),
                ValidationErrorKind::BacktrackLimitExceeded { .. }
            );
            self.setbacks.fetch_add(is_undecided.into(), Relaxed);
            // These fail for a value that matches too much, as all do where a pattern is left out.
            let may_be_ours = !self.unchecked_patterns.is_empty()
                && ["not", "oneOf"].contains(&error.kind().keyword());
            !is_undecided && !may_be_ours
        };
        let violation = |error: ValidationError| Violation {
            pointer: error.instance_path().to_string(),
            keyword: error.kind().keyword().to_owned(),
            wants_list: wants_list(error.kind()),
            message: text::clip(
                &error
                    .masked_with(text::clip(&error.instance().to_string(), 60))
                    .to_string(),
                240,
            ),
        };
        let find = |validator: &Validator| {
            validator
                .iter_errors(value)
                .filter(is_decided)
                .take(20)
                .map(violation)
                .collect()
        };
        self.run(value, find).unwrap_or_default()
    }
}

fn wants_list(error: &ValidationErrorKind) -> bool {
    match error {
        ValidationErrorKind::Type {
            kind: TypeKind::Single(wanted),
        } => *wanted == JsonType::Array,
        ValidationErrorKind::Type {
            kind: TypeKind::Multiple(wanted),
        } => wanted.contains(JsonType::Array),
        _ => false,
    }
}

/// A pattern that JavaScript takes and our engine does not is rewritten, or else left unchecked.
/// One that no string could match stays a defect.
fn validator(
    schema: &Value,
    draft: Draft,
    formats: bool,
    unchecked_patterns: &mut Vec<String>,
) -> Result<Validator, ValidationError<'static>> {
    const MOST_MENDS: usize = 50;
    let mut schema = std::borrow::Cow::Borrowed(schema);
    for _ in 0..MOST_MENDS {
        let built = validator_as_written(&schema, draft, formats);
        let Err(error) = &built else { return built };
        let Some(pattern) = error
            .instance()
            .as_str()
            .filter(|it| crate::javascript::objection_to(it).is_none())
            .filter(|it| !crate::javascript::outgrows_any_string(it))
        else {
            return built;
        };
        let holder = walk::subschemas(&schema)
            .into_iter()
            .find(|(_, it)| it["pattern"] == pattern);
        let Some((pointer, _)) = holder else {
            return built;
        };
        let rewritten = pattern
            .contains("[^]")
            .then(|| pattern.replace("[^]", r"[\s\S]").into());
        if rewritten.is_none() {
            unchecked_patterns.push(pattern.to_owned());
        }
        schema = std::borrow::Cow::Owned(json::with(
            &schema,
            &format!("{pointer}/pattern"),
            rewritten,
        ));
    }
    validator_as_written(&schema, draft, formats)
}

fn validator_as_written(
    schema: &Value,
    draft: Draft,
    formats: bool,
) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options()
        .offline()
        .with_draft(draft)
        .should_validate_formats(formats)
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(100_000))
        .with_keyword(meter::KEYWORD, |_, _, _| Ok(Box::new(meter::Step)))
        .build(schema)
}

fn check_references(root: &Value) -> Result<(), Defect> {
    let subschemas = walk::subschemas(root);
    let has_own_ids = subschemas
        .iter()
        .any(|(_, schema)| schema["$id"].is_string());
    let mut costs = HashMap::new();
    for (_, schema) in &subschemas {
        match schema["$ref"].as_str() {
            Some(reference)
                if reference.starts_with("#/")
                    && !has_own_ids
                    && walk::resolve(root, reference).is_none() =>
            {
                return Err(Defect::DanglingRef(reference.to_owned()));
            }
            Some(reference)
                if !reference.starts_with('#')
                    && !has_own_ids
                    && !reference.contains("://json-schema.org/") =>
            {
                return Err(Defect::RemoteRef(reference.to_owned()));
            }
            _ if cost(schema, root, &mut costs, 0) > MOST_STEPS => return Err(Defect::TooCostly),
            _ => {}
        }
    }
    Ok(())
}

/// How many subschemas apply to one value. Others descend into the value, so its size bounds them.
fn cost(
    schema: &Value,
    root: &Value,
    known: &mut HashMap<*const Value, usize>,
    depth: usize,
) -> usize {
    if let Some(&cost) = known.get(&std::ptr::from_ref(schema)) {
        return cost;
    }
    if depth > mcprove_base::Limits::DEEPEST {
        return usize::MAX;
    }
    known.insert(schema, 1);
    let lists = ["allOf", "anyOf", "oneOf"]
        .into_iter()
        .flat_map(|key| json::items(&schema[key]));
    let singles = ["not", "if", "then", "else"]
        .into_iter()
        .filter_map(|key| schema.get(key));
    let target = schema["$ref"]
        .as_str()
        .and_then(|reference| walk::resolve(root, reference));
    let total = lists
        .chain(singles)
        .chain(target)
        .fold(1usize, |sum, next| {
            sum.saturating_add(cost(next, root, known, depth + 1))
        });
    known.insert(schema, total);
    total
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn references_that_double_at_each_step_are_refused() {
        let mut schema = json!({"$ref": "#/$defs/d60", "$defs": {"d0": {"type": "string"}}});
        for level in 1..=60 {
            let below = json!({"$ref": format!("#/$defs/d{}", level - 1)});
            schema["$defs"][format!("d{level}")] = json!({"allOf": [below, below]});
        }
        assert_eq!(Schema::compile(&schema).err(), Some(Defect::TooCostly));
    }

    #[test]
    fn work_that_doubles_with_each_level_of_a_value_is_given_up() {
        let branch = json!({"type": "object", "properties": {"key": {"$ref": "#"}}});
        let schema = Schema::compile(&json!({"anyOf": [branch, branch]})).unwrap();
        let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!({"key": inner}));
        assert_eq!(
            (schema.violations(&nested(5)).len(), schema.has_given_up()),
            (1, false)
        );
        assert_eq!(
            (schema.violations(&nested(60)).len(), schema.has_given_up()),
            (0, true)
        );
    }

    #[test]
    fn counting_steps_changes_no_verdict() {
        let mut schema = json!({
            "properties": {"enum": {"$ref": "#/definitions/a", "maxLength": 1}, "b": {"const": {"$ref": "#"}}},
            "definitions": {"a": {"pattern": "^(?!x)"}},
        });
        let values = [
            json!({"enum": "a", "b": {"$ref": "#"}}),
            json!({"enum": "x"}),
            json!({"enum": "ab"}),
        ];
        let verdicts = |schema: &Value| {
            values
                .each_ref()
                .map(|value| Schema::compile(schema).unwrap().accepts(value))
        };
        assert_eq!(verdicts(&schema), [true, false, false]);
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        assert_eq!(verdicts(&schema), [true, false, true]);
    }

    #[test]
    fn a_reference_to_itself_does_not_recurse_for_ever() {
        let outcome = Schema::compile(&json!({"allOf": [{"$ref": "#"}], "type": "string"}));
        assert!(outcome.is_err() || !outcome.unwrap().accepts(&json!(1)));
    }

    #[test]
    fn a_property_called_ref_is_not_a_reference() {
        let schema = json!({"properties": {"$ref": {"type": "string"}}, "default": {"$ref": "http://host.test"}});
        assert!(Schema::compile(&schema).is_ok());
    }

    #[test]
    fn a_violation_tells_whether_a_list_was_wanted() {
        let wants_list = |types: Value| {
            let schema = Schema::compile(&json!({"type": types})).unwrap();
            schema.violations(&json!("array"))[0].wants_list
        };
        assert!(wants_list(json!("array")) && wants_list(json!(["null", "array"])));
        assert!(!wants_list(json!("number")));
    }

    #[test]
    fn a_large_pattern_is_a_defect_only_if_nothing_could_match_it() {
        let defect = |pattern: &str| Schema::compile(&json!({"pattern": pattern})).err();
        assert_eq!(defect("^((.{0,9999}){0,9999}){0,9999}$"), None);
        let endless = defect("^((.{9999}){9999}){9999}$").unwrap();
        assert!(endless.to_string().contains("no string is long enough"));
    }

    #[test]
    fn the_dialect_decides() {
        let tuple = json!({"type": "array", "items": [{"type": "string"}]});
        assert!(Schema::compile(&tuple).is_err());
        assert!(!Schema::compile_any(&tuple).unwrap().accepts(&json!([1])));
    }
}
