//! Values that fit a schema. The one generator behind probes, fuzzing, `init` and mock data.

use std::{
    collections::HashMap,
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use fastrand::Rng;
use mcprove_base::json;
use regex::Regex;
use serde_json::{Map, Value};

use crate::{Schema, pattern, walk, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Required members only, with the values likeliest to be accepted.
    Minimal,
    /// The same, with every optional member too.
    Full,
    /// Any mix of members and of plausible values.
    Random,
    /// Every member, with varied and plausible values.
    Realistic,
}

/// Offers a value for a field, given its name and its schema.
pub type Hint<'h> = dyn Fn(&str, &Value) -> Option<Value> + 'h;

pub struct Generator {
    root: Value,
    schema: Option<Schema>,
    /// By style: every try ran out of room, so the next would too.
    is_hopeless: [AtomicBool; 4],
}

impl Generator {
    pub fn new(schema: &Value) -> Self {
        Self {
            root: schema.clone(),
            schema: Schema::compile_with_formats(schema).ok(),
            is_hopeless: Default::default(),
        }
    }

    pub fn root(&self) -> &Value {
        &self.root
    }

    /// Absent when the schema does not compile.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    pub fn accepts(&self, value: &Value) -> bool {
        self.schema
            .as_ref()
            .is_none_or(|schema| schema.accepts(value))
    }

    /// Whether the schema asks for more work than is reasonable.
    pub fn has_given_up(&self) -> bool {
        self.schema.as_ref().is_some_and(Schema::has_given_up)
            || self.is_hopeless[Style::Minimal as usize].load(Relaxed)
    }

    /// A value that validates, or none if a few dozen tries found no such thing.
    pub fn value(&self, style: Style, rng: &mut Rng, hint: &Hint) -> Option<Value> {
        self.draw(style, rng, hint, None)
    }

    /// Sample data in which a field's value depends only on `key` and the field's name, whatever the schema around it.
    pub fn realistic(&self, key: &str, hint: &Hint) -> Option<Value> {
        self.draw(Style::Realistic, &mut seeded(key), hint, Some(key))
    }

    fn draw(&self, style: Style, rng: &mut Rng, hint: &Hint, key: Option<&str>) -> Option<Value> {
        const MOST_OVERRUNS: usize = 6;
        let (is_hopeless, mut overruns) = (&self.is_hopeless[style as usize], 0);
        for attempt in (0..48).take_while(|_| !is_hopeless.load(Relaxed) && !self.has_given_up()) {
            let hint: &Hint = if attempt < 2 { hint } else { &|_, _| None };
            // Optional members may exclude each other, and a union's first branch may be a dead end.
            let style = if attempt < 8 && overruns == 0 {
                style
            } else {
                Style::Random
            };
            let mut draw = Draw {
                root: &self.root,
                style,
                rng,
                hint,
                retrying: attempt > 2,
                budget: 2_000,
                is_too_deep: false,
                key: if attempt <= 2 { key } else { None },
                seen: HashMap::new(),
            };
            let value = draw.value(&self.root, "", 0);
            let has_overrun = draw.budget == 0 || draw.is_too_deep;
            // With no validator, nothing would refuse the nulls that stand for what did not fit.
            if (self.schema.is_some() || !has_overrun)
                && self.accepts(&value)
                && !self.has_given_up()
            {
                return Some(value);
            }
            overruns += usize::from(has_overrun);
            is_hopeless.fetch_or(overruns >= MOST_OVERRUNS && overruns > attempt, Relaxed);
        }
        None
    }
}

struct Draw<'d> {
    root: &'d Value,
    style: Style,
    rng: &'d mut Rng,
    hint: &'d Hint<'d>,
    retrying: bool,
    budget: usize,
    is_too_deep: bool,
    key: Option<&'d str>,
    /// How often each field name has come up.
    seen: HashMap<String, usize>,
}

fn seeded(key: &str) -> Rng {
    Rng::with_seed(u64::from_str_radix(&json::checksum(key), 16).unwrap_or_default())
}

impl Draw<'_> {
    fn varies(&self) -> bool {
        self.retrying || matches!(self.style, Style::Random | Style::Realistic)
    }

    fn pick<'v, T>(&mut self, choices: &'v [T]) -> Option<&'v T> {
        if self.varies() {
            self.rng.choice(choices)
        } else {
            choices.first()
        }
    }

    fn value(&mut self, schema: &Value, name: &str, depth: usize) -> Value {
        self.budget = self.budget.saturating_sub(1);
        self.is_too_deep |= depth > 24;
        if self.budget == 0 || depth > 24 {
            return Value::Null;
        }
        if let Some(key) = self.key {
            let nth = self
                .seen
                .entry(name.to_owned())
                .and_modify(|nth| *nth += 1)
                .or_default();
            *self.rng = seeded(&format!("{key} {name} {nth}"));
        }
        let any_branch = self.retrying || self.style == Style::Random || depth > 6;
        let schema = walk::flatten(schema, self.root, &mut |branches| {
            if any_branch {
                Some(self.rng.usize(..branches.len()))
            } else {
                walk::first_real_branch(branches)
            }
        });
        if let Some(fixed) = schema
            .get("const")
            .cloned()
            .or_else(|| (self.hint)(name, &schema))
        {
            return fixed;
        }
        let kind = self.kind(&schema);
        let trust_samples = !self.retrying && (self.style != Style::Random || self.rng.bool());
        let samples = if trust_samples {
            self.samples(&schema, name, kind)
        } else {
            Vec::new()
        };
        if let Some(sample) = self
            .pick(&samples)
            .or_else(|| self.pick(json::items(&schema["enum"])))
        {
            return sample.clone();
        }
        match kind {
            "object" => self.object(&schema, depth),
            "array" => self.array(&schema, name, depth),
            "integer" | "number" => self.number(&schema, name, kind == "integer"),
            "boolean" => Value::Bool(self.varies() && self.rng.bool()),
            "null" => Value::Null,
            _ => self.string(&schema, name).into(),
        }
    }

    fn kind<'s>(&mut self, schema: &'s Value) -> &'s str {
        let mut types = walk::types(schema);
        if types.len() > 1 && self.style != Style::Random {
            types.retain(|name| *name != "null");
        }
        let has = |keys: &[&str]| keys.iter().any(|key| schema.get(key).is_some());
        match self.pick(&types) {
            Some(name) => name,
            None if has(&["properties", "required"]) => "object",
            None if has(&["items", "prefixItems"]) => "array",
            None if has(&["minimum", "maximum"]) => "number",
            None => "string",
        }
    }

    /// What the schema's author offers: examples, a default, or an example in the description.
    fn samples(&self, schema: &Value, name: &str, kind: &str) -> Vec<Value> {
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)(?:e\.g\.?|for example|such as|example)[,:]? *(?:['"`]([^'"`\n]{1,80})['"`]|([0-9](?:[0-9A-Za-z.:/-]{0,30}[0-9A-Za-z])?))"#)
                .expect("a valid pattern")
        });
        let offered = json::items(&schema["examples"])
            .iter()
            .chain(schema.get("example"))
            .chain(schema.get("default"));
        let is_long_wait = |value: &Value| {
            self.style != Style::Realistic && words::is_duration(name) && value.as_f64() > Some(1.0)
        };
        let mut samples: Vec<Value> = offered
            .filter(|value| !value.is_null() && !is_long_wait(value))
            .cloned()
            .collect();
        if samples.is_empty() && kind == "string" && schema.get("enum").is_none() {
            samples.extend(
                QUOTED
                    .captures(json::text(&schema["description"]))
                    .and_then(|found| found.get(1).or(found.get(2)))
                    .map(|found| found.as_str().into()),
            );
        }
        samples
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Value {
        let fewest = bound(schema, "minProperties").unwrap_or(0).min(100);
        let mut members = Map::new();
        for (name, property) in json::members(&schema["properties"]) {
            let wanted = match self.style {
                Style::Minimal => false,
                Style::Random => self.rng.bool(),
                Style::Full | Style::Realistic => true,
            };
            // A full value reaches the objects of a list within a list.
            let deepest = if self.style == Style::Full { 4 } else { 3 };
            let optional_fits = depth <= deepest && self.budget > 1_000 && *property != false;
            if walk::required(schema).any(|required| required == name)
                || members.len() < fewest
                || (wanted && optional_fits)
            {
                members.insert(name.clone(), self.value(property, name, depth + 1));
            }
        }
        let invented = (0..fewest.saturating_sub(members.len())).map(|index| format!("key{index}"));
        for name in walk::required(schema).map(str::to_owned).chain(invented) {
            if !members.contains_key(&name) {
                let value = self.value(&schema["additionalProperties"], &name, depth + 1);
                members.insert(name, value);
            }
        }
        members.into()
    }

    fn array(&mut self, schema: &Value, name: &str, depth: usize) -> Value {
        let tuple = json::items(&schema["prefixItems"])
            .len()
            .max(json::items(&schema["items"]).len());
        let wanted = match self.style {
            _ if tuple > 0 => tuple,
            _ if depth > 4 => 0,
            Style::Minimal | Style::Full => 1,
            Style::Random => self.rng.usize(..4),
            Style::Realistic => self.rng.usize(2..4),
        };
        let length = wanted
            .min(bound(schema, "maxItems").unwrap_or(usize::MAX))
            .max(bound(schema, "minItems").unwrap_or(0));
        let mut items: Vec<Value> = Vec::new();
        let was_retrying = self.retrying;
        for _ in 0..length.min(500) * 4 {
            if items.len() == length {
                break;
            }
            let item_schema = match schema.get("contains") {
                Some(contained) if items.is_empty() => contained,
                _ => walk::item_schema(schema, items.len()),
            };
            let item = self.value(item_schema, name, depth + 1);
            if schema["uniqueItems"] == true && items.contains(&item) {
                self.retrying = true;
            } else {
                items.push(item);
            }
        }
        self.retrying = was_retrying;
        items.into()
    }

    fn number(&mut self, schema: &Value, name: &str, integer: bool) -> Value {
        let (low, high) = bounds(schema, integer);
        let usual = words::range_for(name);
        // A number with no maximum may be a duration, so it stays small unless nothing will act on it.
        let wanted = match self.style {
            Style::Realistic => usual.start() + self.rng.f64() * (usual.end() - usual.start()),
            _ if words::is_duration(name) => 1.0,
            _ if self.varies() => self.rng.f64() * 10.0,
            _ if *usual.start() > 1.0 => *usual.end(),
            _ => 1.0,
        };
        let (low, high) = (low.unwrap_or(f64::MIN), high.unwrap_or(f64::MAX));
        let spread = self.varies()
            && !(low..=high).contains(&wanted)
            && (high - low) < 1e6
            && !words::is_duration(name);
        let wanted = if spread {
            low + self.rng.f64() * (high - low)
        } else {
            wanted
        };
        let chosen = match schema["multipleOf"].as_f64().filter(|step| *step > 0.0) {
            Some(step) => {
                ((wanted / step)
                    .round()
                    .min((high / step).floor())
                    .max((low / step).ceil())
                    * step
                    * 1e9)
                    .round()
                    / 1e9
            }
            None if integer => wanted.round().min(high).max(low),
            None => ((wanted * 100.0).round() / 100.0).min(high).max(low),
        };
        json::number(chosen)
    }

    fn string(&mut self, schema: &Value, name: &str) -> String {
        let shortest = bound(schema, "minLength").unwrap_or(0).min(100_000);
        let longest = bound(schema, "maxLength").unwrap_or(usize::MAX);
        let format = schema["format"]
            .as_str()
            .or(schema["contentEncoding"].as_str())
            .unwrap_or_default();
        let varies = self.varies();
        let word = words::string_for(name, format, varies.then_some(&mut *self.rng));
        let padded: String = word
            .chars()
            .cycle()
            .take(word.chars().count().max(shortest).min(longest))
            .collect();
        let Some(pattern) = schema["pattern"].as_str() else {
            return padded;
        };
        if Regex::new(pattern).is_ok_and(|regex| regex.is_match(&padded))
            || (!format.is_empty() && !self.retrying)
        {
            return padded;
        }
        let stretches = [
            2,
            4,
            1,
            0,
            8,
            shortest.min(4_000) as u32,
            2 * shortest.min(4_000) as u32,
        ];
        let mut samples = stretches
            .into_iter()
            .filter_map(|stretch| pattern::sample(pattern, self.rng, stretch));
        samples
            .find(|sample| (shortest..=longest).contains(&sample.chars().count()))
            .unwrap_or(padded)
    }
}

pub(super) fn bound(schema: &Value, key: &str) -> Option<usize> {
    schema[key].as_f64().map(|bound| bound as usize)
}

/// The least and the greatest number that a schema allows.
pub(super) fn bounds(schema: &Value, integer: bool) -> (Option<f64>, Option<f64>) {
    let step = if integer { 1.0 } else { 0.001 };
    let low = schema["exclusiveMinimum"]
        .as_f64()
        .map(|low| low + step)
        .into_iter()
        .chain(schema["minimum"].as_f64());
    let high = schema["exclusiveMaximum"]
        .as_f64()
        .map(|high| high - step)
        .into_iter()
        .chain(schema["maximum"].as_f64());
    let (low, high) = (low.reduce(f64::max), high.reduce(f64::min));
    if integer {
        (low.map(f64::ceil), high.map(f64::floor))
    } else {
        (low, high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn every_style_and_seed_gives_a_valid_value() {
        let schemas = [
            json!({"type": "string", "pattern": "^[A-Z]{3}-\\d{4,6}$"}),
            json!({"type": "string", "pattern": "^(?!\\.)[a-z.]+$", "minLength": 30}),
            json!({"type": "string", "format": "date-time"}),
            json!({"type": "string", "maxLength": 2, "examples": ["too long"]}),
            json!({"type": "integer", "exclusiveMinimum": 10, "maximum": 20, "multipleOf": 7}),
            json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}),
            json!({"type": "array", "items": {"enum": [1, 2, 3]}, "minItems": 3, "uniqueItems": true}),
            json!({"type": "array", "prefixItems": [{"type": "integer"}, {"type": "boolean"}], "items": false}),
            json!({"allOf": [{"properties": {"a": {"minimum": 5}}, "required": ["a"]}, {"properties": {"a": {"maximum": 6}}}]}),
            json!({"properties": {"a": {}, "b": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
            json!({"properties": {"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}, "required": ["next"], "type": "object"}),
        ];
        for schema in &schemas {
            let (generator, judge) = (
                Generator::new(schema),
                Schema::compile_with_formats(schema).unwrap(),
            );
            for (seed, style) in (0..100).zip(
                [Style::Minimal, Style::Full, Style::Random, Style::Realistic]
                    .iter()
                    .cycle(),
            ) {
                let value = generator.value(*style, &mut Rng::with_seed(seed), &|_, _| None);
                assert!(
                    value.as_ref().is_some_and(|value| judge.accepts(value)),
                    "{schema} {style:?} {seed}: {value:?}"
                );
            }
        }
    }

    #[test]
    fn a_long_default_wait_is_not_sent() {
        let schema = json!({"type": "object", "properties": {"duration": {"type": "number", "default": 10}}});
        let value =
            Generator::new(&schema).value(Style::Full, &mut Rng::with_seed(1), &|_, _| None);
        assert_eq!(value, Some(json!({"duration": 1})));
    }
}
